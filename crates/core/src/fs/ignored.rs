//! Whether git ignores a file. That is where secrets are kept, so the store takes less of it.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use ignore::gitignore::{Gitignore, GitignoreBuilder, gitconfig_excludes_path};
use lru::LruCache;
use parking_lot::Mutex;

use super::names::GIT_PATTERNS;
use super::work_tree::WorkTree;
use super::{Disk, Key};

const CACHED_LISTS: NonZeroUsize = NonZeroUsize::new(64).unwrap();

/// Compiled lists of rules, by their text. The files are read each time, so a new rule counts at once.
pub(super) struct IgnoreRules {
    compiled: Mutex<LruCache<Vec<u8>, Arc<Gitignore>>>,
    /// The user's own list, as `core.excludesFile` names it.
    global: OnceLock<Option<PathBuf>>,
}

impl Default for IgnoreRules {
    fn default() -> Self {
        Self { compiled: Mutex::new(LruCache::new(CACHED_LISTS)), global: OnceLock::new() }
    }
}

impl IgnoreRules {
    fn load(&self, file: &Path) -> Option<Arc<Gitignore>> {
        let text = file.is_file().then(|| std::fs::read(file).ok())??;
        if let Some(rules) = self.compiled.lock().get(&text) {
            return Some(rules.clone());
        }
        let mut builder = GitignoreBuilder::new(".");
        let lines = String::from_utf8_lossy(&text);
        // No call reaches fileward's own names, and each rule takes time to compile.
        let lines = lines.trim_start_matches('\u{feff}').lines();
        for line in lines.filter(|line| !GIT_PATTERNS.contains(line)) {
            // git passes over a line that it cannot parse, too.
            let _ = builder.add_line(None, line);
        }
        let rules = Arc::new(builder.build().ok()?);
        self.compiled.lock().put(text, rules.clone());
        Some(rules)
    }
}

impl Disk {
    /// Whether the rules of the file's work tree cover it, even if it is tracked. Outside git, the
    /// `.gitignore` files in its root count.
    pub(crate) fn is_ignored(&self, key: &Key) -> bool {
        let (path, rules) = (key.path(), &self.ignore_rules);
        let tree = path.parent().and_then(WorkTree::around);
        let root = self.roots.split(path).map(|(root, _)| root);
        let Some(top) = tree.as_ref().map(|tree| &*tree.top).or(root) else { return false };
        // Each list with the folder that its rules start from. A later one overrides an earlier.
        let mut lists = Vec::new();
        if let Some(tree) = &tree {
            let global = rules.global.get_or_init(gitconfig_excludes_path).clone();
            let files = global.into_iter().chain([tree.common_folder().join("info/exclude")]);
            lists.extend(files.filter_map(|file| Some((top.to_owned(), rules.load(&file)?))));
        }
        // From the top down, because nothing inside an ignored folder can be let in again.
        let mut reached = top.to_owned();
        for name in path.strip_prefix(top).into_iter().flatten() {
            lists.extend(rules.load(&reached.join(".gitignore")).map(|it| (reached.clone(), it)));
            reached.push(name);
            let mut verdicts = lists.iter().rev().filter_map(|(folder, list)| {
                let found = list.matched(reached.strip_prefix(folder).ok()?, reached != path);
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
