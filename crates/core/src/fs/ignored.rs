//! Checks whether git ignores a file. Ignored files often hold secrets, so the store keeps less of
//! them.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use ignore::gitignore::{Gitignore, GitignoreBuilder, gitconfig_excludes_path};
use lru::LruCache;
use parking_lot::Mutex;

use super::Roots;
use super::work_tree::WorkTree;
use crate::sys::{FileType, Status};

const CACHED: NonZeroUsize = NonZeroUsize::new(64).unwrap();
/// A file that was changed this recently could change again without getting a new time.
const SETTLED_AFTER: Duration = Duration::from_secs(2);

/// The top of a work tree, and the device and inode of its `.git`.
type Repository = (PathBuf, (u64, u64));

/// git's ignore rules. The files that hold them are checked each time, so a new rule counts at
/// once.
pub(super) struct IgnoreRules {
    /// The compiled lists, by their text.
    compiled: Mutex<LruCache<Vec<String>, Arc<Gitignore>>>,
    /// The text of each file of rules, with the status that the file had when it was read.
    texts: Mutex<LruCache<PathBuf, (Status, Arc<str>)>>,
    /// The path of each repository's own list.
    excludes: Mutex<LruCache<Repository, PathBuf>>,
    /// The user's own list, as `core.excludesFile` names it.
    global: OnceLock<Option<PathBuf>>,
}

impl Default for IgnoreRules {
    fn default() -> Self {
        Self {
            compiled: LruCache::new(CACHED).into(),
            texts: LruCache::new(CACHED).into(),
            excludes: LruCache::new(CACHED).into(),
            global: OnceLock::new(),
        }
    }
}

impl IgnoreRules {
    fn text(&self, file: &Path) -> Option<Arc<str>> {
        let status = Status::of(file).ok()?;
        if let Some((_, text)) = self.texts.lock().get(file).filter(|it| it.0 == status) {
            return Some(text.clone());
        }
        let bytes = file.is_file().then(|| std::fs::read(file).ok())??;
        let text: Arc<str> = String::from_utf8_lossy(&bytes).into();
        // The status of a link says nothing about the file behind it.
        if status.kind == FileType::RegularFile && status.is_older_than(SETTLED_AFTER) {
            self.texts.lock().put(file.into(), (status, text.clone()));
        }
        Some(text)
    }

    /// The top of the work tree that holds `folder`, and the path of its `info/exclude`.
    fn work_tree<'a>(&self, folder: &'a Path) -> Option<(&'a Path, PathBuf)> {
        let dot_git = |top: &'a Path| Some((top, Status::of(&top.join(".git")).ok()?));
        let (top, status) = folder.ancestors().find_map(dot_git)?;
        let key = (top.to_owned(), status.id);
        if let Some(exclude) = self.excludes.lock().get(&key) {
            return Some((top, exclude.clone()));
        }
        let exclude =
            WorkTree::around(top).filter(|it| it.top == top)?.common_folder().join("info/exclude");
        // A `.git` that is a file or a link may be pointed elsewhere at any time.
        if status.kind == FileType::Directory {
            self.excludes.lock().put(key, exclude.clone());
        }
        Some((top, exclude))
    }

    /// Compiles the rules in `file` that could match `path`. Compiling all of them would take
    /// longer than an edit.
    fn load(&self, file: &Path, path: &str) -> Option<Arc<Gitignore>> {
        let text = self.text(file)?;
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

/// A quick filter: whether `path` contains the literal parts of `rule`, up to the rule's first
/// character class, escape or alternation.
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
        let tree = path.parent().and_then(|folder| self.work_tree(folder));
        let root = roots.split(path).map(|(root, _)| root);
        let Some(top) = tree.as_ref().map(|tree| tree.0).or(root) else { return false };
        // Each list with the folder that its rules start from. A later one overrides an earlier.
        let (mut lists, spelled) = (Vec::new(), path.to_string_lossy());
        if let Some((_, exclude)) = tree {
            let global = self.global.get_or_init(gitconfig_excludes_path).clone();
            let files = global.into_iter().chain([exclude]);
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
