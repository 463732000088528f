//! Tracks the files in which git itself may have added or removed lines during a command.
//!
//! Only the files' states before and after the command are known. So if git may have changed a
//! file, the change does not count as the session's even if the command names that file.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::scan::Name;

/// With these flags, a merge, rebase or similar command adds or removes lines without a matching
/// move of HEAD.
const HALFWAY_FLAGS: [&str; 7] =
    ["--abort", "--continue", "--no-commit", "--quit", "--skip", "--squash", "-n"];
/// The flags that do not make a checkout change any more files than it would without them.
const PLAIN_FLAGS: [&str; 15] = [
    "-",
    "--",
    "--create",
    "--detach",
    "--ours",
    "--quiet",
    "--staged",
    "--theirs",
    "--track",
    "--worktree",
    "-B",
    "-C",
    "-b",
    "-c",
    "-t",
];

/// The files that git may have changed, apart from those that changed because HEAD moved.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Sweep {
    /// Any file.
    pub all: bool,
    /// Any file that had uncommitted work.
    pub unclean: bool,
    /// Files, and folders with all that is below them.
    paths: BTreeSet<Name>,
}

impl Sweep {
    /// Adds the files that `git VERB WORDS` may change. `name` turns one of the words into a path.
    pub fn read(&mut self, verb: &str, words: &[&str], name: impl Fn(&str) -> Name) {
        let has = |wanted: &[&str]| words.iter().any(|it| wanted.contains(it));
        match verb {
            "stash" if has(&["pop", "apply", "branch"]) => self.all = true,
            "stash" => self.unclean |= !matches!(words.first(), Some(&("drop" | "clear"))),
            "clean" => self.unclean = true,
            "reset" => self.unclean |= has(&["--hard", "--merge", "--keep"]),
            "checkout" | "switch" | "restore" => {
                let (flags, operands): (Vec<&str>, Vec<&str>) =
                    words.iter().partition(|it| it.starts_with('-'));
                let is_plain = |flag: &&str| {
                    PLAIN_FLAGS.contains(flag) || PLAIN_FLAGS.contains(&&*flag.replacen('q', "", 1))
                };
                let is_pattern = |word: &&str| word.contains(['$', '`', '*', '?', '[', '{', ':']);
                self.all |= !flags.iter().all(is_plain) || operands.iter().any(is_pattern);
                // A branch name is treated as a path too, because the two cannot be told apart
                // here.
                if verb != "switch" && !flags.iter().any(|it| it.ends_with(['b', 'B'])) {
                    self.paths.extend(operands.into_iter().map(name));
                }
            }
            _ => self.all |= has(&HALFWAY_FLAGS),
        }
    }

    pub fn add(&mut self, other: &Self) {
        self.all |= other.all;
        self.unclean |= other.unclean;
        self.paths.extend(other.paths.iter().cloned());
    }

    pub fn covers(&self, name: &Name, was_clean: bool) -> bool {
        self.all || self.unclean && !was_clean || name.is_within(&self.paths)
    }
}
