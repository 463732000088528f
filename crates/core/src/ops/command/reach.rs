//! Works out a command line's reach: the files that it names, and whether it runs a git command
//! that adds or removes lines in the work tree.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use serde::{Deserialize, Serialize};

use super::guard::Threat;
use super::hazard;
use super::scan::Name;
use super::sweep::Sweep;
use super::words::{self, SimpleCommand};
use crate::fs::Roots;

/// The git commands whose changes are nobody's work.
const GIT_MOVES: [&str; 13] = [
    "am",
    "bisect",
    "checkout",
    "cherry-pick",
    "clean",
    "merge",
    "pull",
    "rebase",
    "reset",
    "restore",
    "revert",
    "stash",
    "switch",
];
const SHELLS: [&str; 6] = ["bash", "dash", "fish", "ksh", "sh", "zsh"];
/// Words that come before the program.
const PREFIXES: [&str; 17] = [
    "!", "command", "do", "elif", "else", "env", "exec", "if", "nice", "nohup", "sudo", "then",
    "time", "timeout", "while", "xargs", "{",
];
/// Programs that only read. In a line that lets git change files, their arguments do not count as
/// named. In other lines they do, because the output may be piped to a program that writes.
const READERS: [&str; 13] = [
    "[", "cat", "diff", "echo", "find", "grep", "head", "ls", "printf", "rg", "tail", "test", "wc",
];
/// Programs that print the files that they name. `sed -n` counts as one too.
const VIEWERS: [&str; 7] = ["bat", "cat", "head", "less", "more", "nl", "tail"];
/// How many levels of `sh -c` are followed.
const MAX_DEPTH: usize = 8;
const MAX_PATCH_BYTES: u64 = 16 << 20;

/// What a command's words say about the files that it changes.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Reach {
    pub runs_git: bool,
    #[serde(default)]
    pub sweep: Sweep,
    #[serde(default)]
    pub commits: bool,
    /// The named files and folders. A folder includes everything below it.
    pub paths: BTreeSet<Name>,
    /// Paths found inside longer words, such as an inline script. They count only as files, never
    /// as folders.
    files: BTreeSet<Name>,
    /// The globs, each with the folder that it starts from.
    globs: Vec<(Name, String)>,
    /// What the line's git commands could do to uncommitted work, in the order in which they run.
    #[serde(skip)]
    pub threats: Vec<Threat>,
    /// The folders that the line starts in or changes to.
    #[serde(default)]
    pub folders: BTreeSet<Name>,
    /// The files that the line prints in whole or in part.
    #[serde(default)]
    pub viewed: BTreeSet<Name>,
}

struct Reader<'a> {
    roots: &'a Roots,
    reach: Reach,
    /// The commands of [`READERS`], each with its folder.
    looks: Vec<(PathBuf, SimpleCommand)>,
}

impl Reach {
    pub fn of(line: &str, folder: &Path, roots: &Roots) -> Self {
        let mut reader = Reader { roots, reach: Self::default(), looks: Vec::new() };
        reader.reach.folders.insert(Name::of(folder));
        reader.line(line, folder.into(), 0);
        if !reader.reach.runs_git {
            for (folder, command) in std::mem::take(&mut reader.looks) {
                command.words.iter().skip(1).for_each(|word| reader.name(word, &folder));
            }
        }
        reader.reach
    }

    /// Returns a function that says whether the line names a file.
    pub fn matcher(&self) -> impl Fn(&Name) -> bool {
        let compile = |(folder, glob): &(Name, String)| {
            let mut builder = GitignoreBuilder::new(".");
            builder.add_line(None, &format!("/{glob}")).ok()?;
            Some((folder.clone(), builder.build().ok()?))
        };
        let globs: Vec<(Name, Gitignore)> = self.globs.iter().filter_map(compile).collect();
        move |file| {
            self.files.contains(file)
                || file.is_within(&self.paths)
                || globs.iter().any(|(folder, glob)| {
                    let rest = file.path().strip_prefix(folder.path());
                    rest.is_ok_and(|it| glob.matched_path_or_any_parents(it, false).is_ignore())
                })
        }
    }
}

impl Reader<'_> {
    fn line(&mut self, line: &str, mut folder: PathBuf, depth: usize) {
        // The folders outside each open parenthesis, and those that `cd` has left.
        let (mut outer, mut earlier) = (Vec::new(), Vec::new());
        for mut command in words::split(line) {
            if let Some(left) = outer.get(command.depth) {
                folder.clone_from(left);
            }
            outer.resize(command.depth, folder.clone());
            command.outputs.iter().for_each(|word| self.name(word, &folder));
            let is_prefix = |word: &&String| {
                PREFIXES.contains(&word.as_str())
                    || word.contains('=')
                    || word.starts_with(|it: char| it == '-' || it.is_ascii_digit())
            };
            let prefixes: Vec<_> =
                command.words.drain(..command.words.iter().take_while(is_prefix).count()).collect();
            prefixes.iter().for_each(|word| self.mention(word, &folder));
            let Some((program, arguments)) = command.words.split_first() else { continue };
            let is_script_flag = |it: &String| it.starts_with('-') && it.ends_with('c');
            let program = program.rsplit('/').next().unwrap_or_default();
            let is_quiet_sed = program == "sed" && arguments.iter().any(|it| it == "-n");
            if (VIEWERS.contains(&program) || is_quiet_sed) && !command.is_redirected() {
                let files = arguments.iter().map(|it| join(&folder, it)).filter(|it| it.is_file());
                self.reach.viewed.extend(files.map(|it| Name::of(&it)));
            }
            match program {
                "cd" | "pushd" | "popd" => {
                    let next = match arguments.last().map_or("", String::as_str) {
                        word if word == "-" || program == "popd" => earlier.pop(),
                        word => Some(join(&folder, word)),
                    };
                    let left = next.map(|next| std::mem::replace(&mut folder, next));
                    earlier.extend(left.filter(|_| program != "popd"));
                    self.reach.folders.insert(Name::of(&folder));
                }
                "git" => {
                    let has_hidden_words =
                        command.has_substitution || prefixes.iter().any(|it| it == "xargs");
                    self.git(arguments, &command.input, folder.clone(), has_hidden_words);
                }
                program
                    if READERS.contains(&program)
                        && !arguments.iter().any(|it| it == "-exec" || it == "-delete") =>
                {
                    self.looks.push((folder.clone(), command));
                }
                program if SHELLS.contains(&program) && depth < MAX_DEPTH => {
                    let mut rest = arguments.iter();
                    let script = rest.position(is_script_flag).and_then(|_| rest.next());
                    self.line(script.unwrap_or(&command.input), folder.clone(), depth + 1);
                    let named = if script.is_some() { rest.as_slice() } else { arguments };
                    named.iter().for_each(|word| self.name(word, &folder));
                }
                _ => {
                    arguments.iter().for_each(|word| self.name(word, &folder));
                    self.mention(&command.input, &folder);
                }
            }
        }
    }

    fn git(&mut self, words: &[String], input: &str, mut folder: PathBuf, has_hidden_words: bool) {
        let mut words = words.iter().map(String::as_str);
        while let Some(word) = words.next() {
            if !word.starts_with('-') {
                self.threats(word, &Vec::from_iter(words.clone()), &folder, has_hidden_words);
            }
            match word {
                "-C" => {
                    folder = join(&folder, words.next().unwrap_or_default());
                    self.reach.folders.insert(Name::of(&folder));
                }
                "-c" | "--git-dir" | "--work-tree" => drop(words.next()),
                _ if word.starts_with('-') => {}
                "mv" | "rm" => return words.for_each(|word| self.name(word, &folder)),
                "apply" => return self.patches(words, input, &folder),
                "stash" if matches!(words.clone().next(), Some("list" | "show")) => return,
                _ if GIT_MOVES.contains(&word) => {
                    let (sweep, words) = (&mut self.reach.sweep, Vec::from_iter(words));
                    sweep.all |= has_hidden_words && matches!(word, "checkout" | "restore");
                    sweep.read(word, &words, |it| Name::of(&join(&folder, it)));
                    return self.reach.runs_git = true;
                }
                _ => return self.reach.commits |= word == "commit",
            }
        }
    }

    fn threats(&mut self, verb: &str, words: &[&str], folder: &Path, has_hidden_words: bool) {
        for hazard::Hazard { harm, kind, paths } in hazard::of(verb, words, has_hidden_words) {
            let mut reader =
                Reader { roots: self.roots, reach: Reach::default(), looks: Vec::new() };
            for path in &paths {
                reader.name(path, folder);
                // git's `*` also matches a slash.
                let (above, last) = path.split_at(path.rfind('/').map_or(0, |at| at + 1));
                last.starts_with('*').then(|| reader.name(&format!("{above}**/{last}"), folder));
            }
            // If the folder has a variable in it, git may be running anywhere.
            let is_known = !paths.is_empty() && !folder.to_string_lossy().contains('$');
            let named = is_known.then_some(reader.reach);
            self.reach.threats.push(Threat {
                verb: verb.into(),
                harm,
                kind,
                folder: folder.into(),
                named,
            });
        }
    }

    /// Adds the files that the headers of these patches name. A patch that comes from a pipe cannot
    /// be read, so it counts as naming the whole folder.
    fn patches<'a>(&mut self, files: impl Iterator<Item = &'a str>, input: &str, folder: &Path) {
        let read = |word| {
            let path = join(folder, word);
            path.metadata().ok().filter(|it| it.is_file() && it.len() <= MAX_PATCH_BYTES)?;
            Some(String::from_utf8_lossy(&std::fs::read(path).ok()?).into_owned())
        };
        let patches: Vec<_> = files.filter_map(read).chain([input.into()]).collect();
        let headers = ["--- a/", "+++ b/", "rename from ", "rename to "];
        let lines = patches.iter().flat_map(|it| it.lines());
        let paths: Vec<_> =
            lines.filter_map(|line| headers.iter().find_map(|it| line.strip_prefix(it))).collect();
        if paths.is_empty() {
            self.name(".", folder);
        }
        for path in paths.iter().filter_map(|it| it.split('\t').next()) {
            let starts = [folder.join(path), self.roots.git_path(path.as_ref())];
            self.reach.files.extend(starts.iter().map(|it| Name::of(it)));
        }
    }

    /// Treats a word as the name of a file or a folder, or as a glob.
    fn name(&mut self, word: &str, folder: &Path) {
        self.mention(word, folder);
        let word = word.strip_prefix('-').map_or(Some(word), |flag| Some(flag.split_once('=')?.1));
        let Some(word) = word.filter(|it| !it.is_empty() && !it.contains('\n')) else { return };
        if let Some(special) = word.find(['*', '?', '[', '{']) {
            let (plain, glob) = word.split_at(word[..special].rfind('/').map_or(0, |at| at + 1));
            self.reach.globs.push((Name::of(&real(join(folder, plain))), glob.into()));
        }
        let path = join(folder, word);
        // Ignore paths outside the roots. A folder above them is more likely a lone `/` in some
        // expression.
        let inside =
            [real(path.clone()), path].into_iter().filter(|it| self.roots.split(it).is_some());
        self.reach.paths.extend(inside.map(|it| Name::of(&it)));
    }

    /// Treats each part of a text as a possible file name, as in `open("a.txt", "w")`.
    fn mention(&mut self, text: &str, folder: &Path) {
        let parts = text.split(|it: char| it.is_whitespace() || "'\"`(),;:=<>".contains(it));
        let parts = parts.filter(|it| !it.is_empty() && *it != text);
        self.reach.files.extend(parts.map(|it| Name::of(&join(folder, it))));
    }
}

/// The path with its links followed, or the path as it is if it does not exist.
fn real(path: PathBuf) -> PathBuf {
    path.canonicalize().unwrap_or(path)
}

fn join(folder: &Path, word: &str) -> PathBuf {
    let mut path = PathBuf::new();
    for part in folder.join(word).components() {
        match part {
            Component::ParentDir => drop(path.pop()),
            part => path.push(part),
        }
    }
    path
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Which of some files `line` names, and `git` if it lets git change files.
    fn named(line: &str) -> String {
        let root = tempfile::tempdir().unwrap();
        let roots = Roots::new(&[root.path().into()], None).unwrap();
        let reach = Reach::of(line, roots.first(), &roots);
        let names = reach.matcher();
        let files = ["a.rs", "b c", "src/d.rs"].into_iter();
        let files = files.filter(|file| names(&Name::of(&roots.first().join(file))));
        files.chain(reach.runs_git.then_some("git")).collect::<Vec<_>>().join(",")
    }

    #[test]
    fn words_name_files_folders_and_globs() {
        for (line, expected) in [
            ("cargo fmt # a.rs", ""),
            ("sed -i 's/ . / /' ./a.rs b\\ c", "a.rs,b c"),
            ("prettier --write .", "a.rs,b c,src/d.rs"),
            ("tr / _ 2>&1 >\"b c\"", "b c"),
            ("X=1 bash -lc 'cd src && rm *.rs ../a.rs'", "a.rs,src/d.rs"),
            ("fmt --dir=src/ '{b,x} ?'", "b c,src/d.rs"),
            ("python3 -c \"open('a.rs', 'w')\"", "a.rs"),
            ("cat > a.rs <<'END'\nit's git stash .\nEND\nrm src/*", "a.rs,src/d.rs"),
            ("grep -rl x src | xargs sed -i s/x/y/", "src/d.rs"),
            ("cd src && git -C .. checkout . && ls . && git add .", "git"),
            ("timeout 5 git stash pop; echo x >> a.rs", "a.rs,git"),
            ("git stash list; git commit -m 'git reset' a.rs", ""),
            ("git mv a.rs src", "a.rs,src/d.rs"),
            ("git apply <<END\n--- a/a.rs\n+++ b/a.rs\nEND", "a.rs"),
        ] {
            assert_eq!(named(line), expected, "{line}");
        }
    }
}
