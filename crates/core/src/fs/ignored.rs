//! Whether git ignores a file. That is where secrets are kept, so the store takes less of it.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use ignore::gitignore::{Gitignore, GitignoreBuilder, gitconfig_excludes_path};
use lru::LruCache;
use parking_lot::Mutex;

use super::Roots;
use super::work_tree::WorkTree;

const CACHED_LISTS: NonZeroUsize = NonZeroUsize::new(64).unwrap();

/// Compiled lists of rules, by their text. The files are read each time, so a new rule counts at once.
pub(super) struct IgnoreRules {
    compiled: Mutex<LruCache<Vec<String>, Arc<Gitignore>>>,
    /// The user's own list, as `core.excludesFile` names it.
    global: OnceLock<Option<PathBuf>>,
}

impl Default for IgnoreRules {
    fn default() -> Self {
        Self { compiled: Mutex::new(LruCache::new(CACHED_LISTS)), global: OnceLock::new() }
    }
}

impl IgnoreRules {
    /// The rules in `file` that may bear on `path`. Compiling all would take longer than an edit.
    fn load(&self, file: &Path, path: &str) -> Option<Arc<Gitignore>> {
        let text = file.is_file().then(|| std::fs::read(file).ok())??;
        let text = String::from_utf8_lossy(&text);
        let lines =
            text.trim_start_matches('\u{feff}').lines().filter(|line| may_match(line, path));
        let lines: Vec<_> = lines.map(String::from).collect();
        if lines.is_empty() {
            return None;
        }
        if let Some(rules) = self.compiled.lock().get(&lines) {
            return Some(rules.clone());
        }
        let mut builder = GitignoreBuilder::new(".");
        for line in &lines {
            // git passes over a line that it cannot parse, too.
            let _ = builder.add_line(None, line);
        }
        let rules = Arc::new(builder.build().ok()?);
        self.compiled.lock().put(lines, rules.clone());
        Some(rules)
    }
}

/// Whether `path` has the plain text of a rule, up to its first class, escape or choice.
fn may_match(rule: &str, path: &str) -> bool {
    let plain = rule.split(['[', '\\', '{']).next().unwrap_or_default().trim_end();
    !rule.trim_end().is_empty()
        && !rule.starts_with('#')
        && plain.split(['*', '?', '/', '!']).all(|part| path.contains(part))
}

impl IgnoreRules {
    /// Whether the rules of the file's work tree cover it, even if it is tracked. Outside git, the
    /// `.gitignore` files in its root count.
    pub fn cover(&self, roots: &Roots, path: &Path, is_folder: bool) -> bool {
        let tree = path.parent().and_then(WorkTree::around);
        let root = roots.split(path).map(|(root, _)| root);
        let Some(top) = tree.as_ref().map(|tree| &*tree.top).or(root) else { return false };
        // Each list with the folder that its rules start from. A later one overrides an earlier.
        let (mut lists, spelled) = (Vec::new(), path.to_string_lossy());
        if let Some(tree) = &tree {
            let global = self.global.get_or_init(gitconfig_excludes_path).clone();
            let files = global.into_iter().chain([tree.common_folder().join("info/exclude")]);
            lists.extend(
                files.filter_map(|file| Some((top.to_owned(), self.load(&file, &spelled)?))),
            );
        }
        // From the top down, because nothing inside an ignored folder can be let in again.
        let mut reached = top.to_owned();
        for name in path.strip_prefix(top).into_iter().flatten() {
            lists.extend(
                self.load(&reached.join(".gitignore"), &spelled).map(|it| (reached.clone(), it)),
            );
            reached.push(name);
            let mut verdicts = lists.iter().rev().filter_map(|(folder, list)| {
                let found =
                    list.matched(reached.strip_prefix(folder).ok()?, is_folder || reached != path);
                (!found.is_none()).then(|| found.is_ignore())
            });
            // git's own settings may hold credentials as well.
            if name == ".git" || verdicts.next() == Some(true) {
                return true;
            }
        }
        false
    }
}

#[cfg(test)]
mod tests {
    use super::may_match;

    #[test]
    fn only_rules_that_cannot_match_are_left_out() {
        let kept = |rule: &&str| may_match(rule, "/top/a b/key.pyc");
        assert!(["*", "*.py[cod]", "!/a b/", "**/k?y.*  ", "a\\ b", "[k]ey.pyc"].iter().all(kept));
        assert!(!["", "# key", "*.o", "/build/**", "*.rs[ab]"].iter().any(kept));
    }
}
