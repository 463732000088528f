//! Works out from a git command's arguments which uncommitted work it would destroy or commit.

/// A kind of file with uncommitted work.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    /// Any file that git does not ignore.
    Any,
    Tracked,
    Untracked,
    Ignored,
    Staged,
}

/// What a git command does to files of one kind.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Harm {
    Destroys,
    Commits,
    /// Staging does no harm unless a commit follows.
    Stages,
}

/// What a git command does to the files of one kind at or below `paths`. If `paths` is empty, it
/// affects such files anywhere.
#[derive(Debug, PartialEq)]
pub(super) struct Hazard<'a> {
    pub harm: Harm,
    pub kind: Kind,
    pub paths: Vec<&'a str>,
}

/// The long options whose value may be the next word.
const WITH_VALUE: [&str; 14] = [
    "--author",
    "--cleanup",
    "--create",
    "--date",
    "--exclude",
    "--file",
    "--fixup",
    "--message",
    "--orphan",
    "--reedit-message",
    "--reuse-message",
    "--source",
    "--squash",
    "--trailer",
];

/// A command's words, sorted into options and the rest.
#[derive(Default)]
struct Arguments<'a> {
    letters: String,
    long: Vec<&'a str>,
    operands: Vec<&'a str>,
}

impl<'a> Arguments<'a> {
    /// `with_value` has the short options that take a value.
    fn new(words: &[&'a str], with_value: &str) -> Self {
        let (mut sorted, mut words) = (Self::default(), words.iter().copied());
        while let Some(word) = words.next() {
            if word == "--" {
                sorted.operands.extend(&mut words);
            } else if word.starts_with("--") {
                sorted.long.extend(word.split('=').next());
                WITH_VALUE.contains(&word).then(|| words.next());
            } else if let Some(letters) = word.strip_prefix('-') {
                let value = letters.find(|it| with_value.contains(it)).map(|at| at + 1);
                sorted.letters += &letters[..value.unwrap_or(letters.len())];
                (value == Some(letters.len())).then(|| words.next());
            } else {
                sorted.operands.push(word);
            }
        }
        sorted
    }

    fn has(&self, letters: &str, long: &[&str]) -> bool {
        self.letters.contains(|it| letters.contains(it))
            || self.long.iter().any(|it| long.contains(it))
    }
}

/// The hazards of `git VERB WORDS`. `has_hidden_words` is true if the shell adds more operands, as
/// `xargs` does.
pub(super) fn of<'a>(verb: &str, words: &[&'a str], has_hidden_words: bool) -> Vec<Hazard<'a>> {
    let with_value = match verb {
        "commit" => "mFCct",
        "checkout" | "switch" => "bBcC",
        _ => "mes",
    };
    let mut arguments = Arguments::new(words, with_value);
    let action = words.first().copied().filter(|it| verb == "stash" && !it.starts_with('-'));
    if matches!(action, Some("push" | "save")) {
        let count = if action == Some("push") { 1 } else { arguments.operands.len() };
        arguments.operands.drain(..count);
    }
    let has = |letters, long: &[&str]| arguments.has(letters, long);
    let is_unknown = has_hidden_words
        || has("", &["--pathspec-from-file"])
        || arguments
            .operands
            .iter()
            .any(|it| it.contains(['$', '`']) || it.starts_with([':', '~']));
    let has_paths = is_unknown || !arguments.operands.is_empty();
    let anywhere = |harm, kind| Hazard { harm, kind, paths: Vec::new() };
    let at_paths = |harm, kind| Hazard {
        paths: if is_unknown { Vec::new() } else { arguments.operands.clone() },
        ..anywhere(harm, kind)
    };
    let is_forced = has("f", &["--force", "--discard-changes"]);
    let names_files = words.contains(&"--") || arguments.operands.len() > 1;

    use {Harm::*, Kind::*};
    match verb {
        _ if has("h", &["--help", "--dry-run"]) => Vec::new(),
        "add" | "clean" | "rm" if has("n", &[]) => Vec::new(),
        "add" | "stage" if has("u", &["--update"]) => vec![at_paths(Stages, Tracked)],
        "add" | "stage" => vec![at_paths(Stages, Any)],
        "commit" if has("a", &["--all"]) => vec![anywhere(Commits, Tracked)],
        // Parts of a quoted message may have been mistaken for paths, so assume that the index is
        // committed too.
        "commit" if has_paths && !words.contains(&"--") || has("i", &["--include"]) => {
            vec![at_paths(Commits, Tracked), anywhere(Commits, Staged)]
        }
        "commit" if has_paths => vec![at_paths(Commits, Tracked)],
        "commit" => vec![anywhere(Commits, Staged)],
        "checkout" | "switch" if is_forced && !names_files => vec![anywhere(Destroys, Tracked)],
        "checkout" if has("bB", &["--orphan", "--detach"]) => Vec::new(),
        // A branch name is treated as a path too, because the two cannot be told apart here.
        "checkout" if has_paths => vec![at_paths(Destroys, Tracked)],
        "restore" if has("S", &["--staged"]) && !has("W", &["--worktree"]) => Vec::new(),
        "restore" => vec![at_paths(Destroys, Tracked)],
        "rm" if is_forced && !has("", &["--cached"]) => vec![at_paths(Destroys, Tracked)],
        "reset" if has("", &["--hard"]) => vec![anywhere(Destroys, Tracked)],
        "rebase" if has("", &["--abort", "--skip"]) => vec![anywhere(Destroys, Tracked)],
        "reset" if has("", &["--merge"]) => vec![anywhere(Destroys, Staged)],
        "am" | "cherry-pick" | "merge" | "rebase" | "revert" if has("", &["--continue"]) => {
            vec![anywhere(Commits, Staged)]
        }
        "am" | "cherry-pick" | "merge" | "revert" if has("", &["--abort", "--skip"]) => {
            vec![anywhere(Destroys, Staged)]
        }
        "checkout-index" if is_forced => vec![at_paths(Destroys, Tracked)],
        "clean" => {
            let kinds = [(!has("X", &[])).then_some(Untracked), has("xX", &[]).then_some(Ignored)];
            let hazard = |kind| match has_paths {
                true => at_paths(Destroys, kind),
                false => Hazard { paths: vec!["."], ..anywhere(Destroys, kind) },
            };
            kinds.into_iter().flatten().map(hazard).collect()
        }
        "stash" if action.is_some_and(|it| !matches!(it, "push" | "save")) => Vec::new(),
        "stash" if has("a", &["--all"]) => {
            vec![at_paths(Destroys, Any), at_paths(Destroys, Ignored)]
        }
        "stash" if has("u", &["--include-untracked"]) => vec![at_paths(Destroys, Any)],
        "stash" => vec![at_paths(Destroys, Tracked)],
        _ => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_command_takes_the_files_that_git_would() {
        for (line, expected) in [
            ("status", ""),
            ("commit -m -a", "Commits Staged []"),
            ("commit -qam x", "Commits Tracked []"),
            ("commit -mall -- a", "Commits Tracked [a]"),
            ("commit --dry-run -a", ""),
            ("add -A", "Stages Any []"),
            ("add -u src", "Stages Tracked [src]"),
            ("checkout .", "Destroys Tracked [.]"),
            ("checkout HEAD~1 -- a", "Destroys Tracked [HEAD~1, a]"),
            ("checkout -- $files", "Destroys Tracked []"),
            ("checkout -b topic", ""),
            ("checkout -f main", "Destroys Tracked []"),
            ("switch main", ""),
            ("switch --discard-changes main", "Destroys Tracked []"),
            ("restore --staged .", ""),
            ("restore -SW -s HEAD :/", "Destroys Tracked []"),
            ("reset HEAD~1", ""),
            ("reset --hard", "Destroys Tracked []"),
            ("clean -nfd", ""),
            ("clean -fd", "Destroys Untracked [.]"),
            ("clean -fdX", "Destroys Ignored [.]"),
            ("merge --continue", "Commits Staged []"),
            ("merge --abort", "Destroys Staged []"),
            ("rm a", ""),
            ("rm -rf a", "Destroys Tracked [a]"),
            ("stash", "Destroys Tracked []"),
            ("stash -m pop", "Destroys Tracked []"),
            ("stash push -u -- a", "Destroys Any [a]"),
            ("stash -u -- a", "Destroys Any [a]"),
            ("stash save work", "Destroys Tracked []"),
            ("stash pop", ""),
        ] {
            let words: Vec<_> = line.split(' ').collect();
            let found = of(words[0], &words[1..], false);
            let found =
                found.iter().map(|it| format!("{:?} {:?} {:?}", it.harm, it.kind, it.paths));
            assert_eq!(found.collect::<String>().replace('"', ""), expected, "{line}");
        }
    }
}
