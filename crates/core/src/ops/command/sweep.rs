//! The files in which git may have brought in or wiped out lines during a command.
//!
//! Only the files' states before and after the command are known. So where git may have had a part
//! in a file, naming the file does not make its change the session's.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::scan::Name;

/// With these, a merge and its like leave or take back lines that no move of HEAD accounts for.
const HALFWAY_FLAGS: [&str; 7] =
    ["--abort", "--continue", "--no-commit", "--quit", "--skip", "--squash", "-n"];
/// With these, a checkout does to files only what it does without them.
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

/// What git may have changed, apart from taking files along with HEAD.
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
    /// Takes in a git command that changes files. `name` makes a path of one of its words.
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
                // A branch's name is taken for a path too, as the words do not tell them apart.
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
