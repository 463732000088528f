//! Plants a rename that collides with a real commit. Ctags says what is defined, so the choice is
//! independent of the rules that are measured.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::process::Command;

use anyhow::Result;

use super::git::{Change, Commit, MAX_FILES, Repository, output};
use super::source::{is_identifier, language, words};

/// Kinds of tags that are not renamed. They still make a name ambiguous.
const NOT_RENAMED: [&str; 13] = [
    "local",
    "parameter",
    "receiver",
    "describe",
    "context",
    "macroparam",
    "label",
    "package",
    "packageName",
    "namespace",
    "module",
    "unknown",
    "heredoc",
];
/// Kinds of tags that repeat a definition.
const REPEATS: [&str; 3] = ["prototype", "externvar", "implementation"];

pub struct Plant {
    pub name: String,
    /// The file that defines the name.
    pub home: String,
    pub rename: Change,
    pub description: String,
}

struct Tag {
    name: String,
    kind: String,
    line: usize,
}

struct Source {
    bytes: Vec<u8>,
    tags: Vec<Tag>,
}

/// Keeps each source file that it has seen, by blob id, as neighbouring commits share most.
#[derive(Default)]
pub struct Planter {
    sources: HashMap<String, Source>,
}

impl Planter {
    /// Picks at random a name that the tree defines once and that the commit uses more often, and
    /// renames it in all the code of the commit's parent.
    pub fn plant(
        &mut self,
        repository: &mut Repository,
        commit: &Commit,
        change: &Change,
    ) -> Result<Option<Plant>> {
        let used = newly_used(change);
        if used.is_empty() {
            return Ok(None);
        }
        let [before, after] = [repository.tree(&commit.parent)?, repository.tree(&commit.id)?];
        self.load(repository, &before)?;
        self.load(repository, &after)?;
        let [old, new] = [&before, &after].map(|tree| self.definitions(tree, &used));
        let candidates: Vec<_> = (old.iter())
            .filter_map(|(name, tags)| match (&tags[..], &new.get(name)?[..]) {
                ([(home, tag)], [(still, _)]) if home == still => Some((*home, *tag)),
                _ => None,
            })
            .filter(|(home, tag)| {
                language(home) == language(used[&*tag.name])
                    && is_renamed(tag, home, &self.line(&before[*home], tag))
            })
            .collect();
        let seed = u64::from_str_radix(&commit.id[..16], 16)?;
        let Some((home, tag)) = fastrand::Rng::with_seed(seed).choice(candidates) else {
            return Ok(None);
        };

        let mut rename = Change::new();
        for (path, id) in before.iter().filter(|(path, _)| language(path) == language(home)) {
            if let Some(source) = self.sources.get(id)
                && let Some(renamed) = renamed(&source.bytes, path, &tag.name)
            {
                rename.insert(path.clone(), [Some(source.bytes.clone()), Some(renamed)]);
            }
        }
        let line = self.line(&before[home], tag);
        let description =
            format!("{} {} of {home}, used in {}: {line}", tag.kind, tag.name, used[&*tag.name]);
        let is_sound = rename.contains_key(home) && rename.len() <= MAX_FILES;
        Ok(is_sound.then(|| Plant {
            name: tag.name.clone(),
            home: home.into(),
            rename,
            description,
        }))
    }

    fn line(&self, blob: &str, tag: &Tag) -> String {
        let text = String::from_utf8_lossy(&self.sources[blob].bytes);
        text.lines().nth(tag.line.saturating_sub(1)).unwrap_or_default().into()
    }

    /// Reads and tags the source files of a tree that are new.
    fn load(&mut self, repository: &mut Repository, tree: &BTreeMap<String, String>) -> Result<()> {
        let (folder, mut files) = (tempfile::tempdir()?, Vec::new());
        for (path, id) in tree {
            if let Some((_, extension)) = language(path).and(path.rsplit_once('.'))
                && !self.sources.contains_key(id)
                && let Some(bytes) = repository.blob(id)?
            {
                let file = format!("{id}.{extension}");
                fs::write(folder.path().join(&file), &bytes)?;
                files.push(file);
                self.sources.insert(id.clone(), Source { bytes, tags: Vec::new() });
            }
        }
        if files.is_empty() {
            return Ok(());
        }
        let arguments =
            ["--options=NONE", "--kinds-all=*", "--sort=no", "-x", "--_xformat=%F %n %K %N"];
        let tags = output(Command::new("ctags").current_dir(&folder).args(arguments).args(files))?;
        for line in tags.lines() {
            if let [file, line, kind, name] = line.split(' ').collect::<Vec<_>>()[..]
                && let Some(source) = file.split_once('.').and_then(|it| self.sources.get_mut(it.0))
                && !REPEATS.contains(&kind)
            {
                let line = line.parse()?;
                source.tags.push(Tag { name: name.into(), kind: kind.into(), line });
            }
        }
        Ok(())
    }

    /// Each definition in a tree of the names in `used`, with its file.
    fn definitions<'a>(
        &'a self,
        tree: &'a BTreeMap<String, String>,
        used: &HashMap<&str, &str>,
    ) -> BTreeMap<&'a str, Vec<(&'a str, &'a Tag)>> {
        let mut found = BTreeMap::<_, Vec<_>>::new();
        for (path, id) in tree {
            let tags = self.sources.get(id).into_iter().flat_map(|source| &source.tags);
            for tag in tags.filter(|tag| used.contains_key(&*tag.name)) {
                found.entry(&*tag.name).or_default().push((&**path, tag));
            }
        }
        found
    }
}

fn is_renamed(tag: &Tag, home: &str, line: &str) -> bool {
    // In these two languages, ctags gives the same kinds to locals and to the keys of any object.
    let is_local = match (language(home), &*tag.kind) {
        (Some("JavaScript"), "property") => true,
        (Some("JavaScript" | "TypeScript"), "constant" | "variable") => {
            line.starts_with([' ', '\t'])
        }
        _ => false,
    };
    !is_local
        && !NOT_RENAMED.contains(&&*tag.kind)
        && language(home)
            .is_some_and(|it| is_identifier(&tag.name, it) && !is_mistagged(tag, it, line))
}

/// Whether ctags has tagged a line that, by the grammar of its language, does not define the name.
fn is_mistagged(tag: &Tag, language: &str, line: &str) -> bool {
    let mut words = words(line.as_bytes(), language).into_iter();
    let Some(word) = words.find(|it| line[it.clone()] == tag.name) else { return true };
    let after = line[word.end..].trim_start();
    match language {
        // A comparison, or a longer name such as `key?`.
        "Ruby" => after.starts_with("==") || line[word.end..].starts_with(['?', '!']),
        "JavaScript" | "TypeScript" => {
            let is_import = line.starts_with("import ") || after.starts_with("= require(");
            let is_key = tag.kind == "class" && after.starts_with(':');
            // `Array.prototype.push.apply(a, b)` is tagged as a class and a method.
            let is_path = after.starts_with('.');
            is_import || is_key || is_path
        }
        _ => false,
    }
}

/// The words that some file's code has more often after the change, each with such a file.
fn newly_used(change: &Change) -> HashMap<&str, &str> {
    let mut used = HashMap::new();
    for (path, sides) in change {
        let Some(language) = language(path) else { continue };
        let mut growth = HashMap::<_, i64>::new();
        for (text, weight) in sides.iter().zip([-1, 1]) {
            let text = text.as_deref().unwrap_or_default();
            for word in words(text, language) {
                *growth.entry(&text[word]).or_default() += weight;
            }
        }
        let grown = growth.into_iter().filter(|(_, growth)| *growth > 0);
        used.extend(grown.filter_map(|(word, _)| Some((str::from_utf8(word).ok()?, &**path))));
    }
    used
}

/// A source file with a suffix on each occurrence of the name in its code, if there is any.
fn renamed(text: &[u8], path: &str, name: &str) -> Option<Vec<u8>> {
    memchr::memmem::find(text, name.as_bytes())?;
    let mut renamed = text.to_vec();
    for word in words(text, language(path)?).into_iter().rev() {
        if text[word.clone()] == *name.as_bytes() {
            renamed.insert(word.end, b'2');
        }
    }
    (renamed.len() > text.len()).then_some(renamed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_real_definitions_of_identifiers_are_renamed() {
        for (home, kind, name, line, expected) in [
            ("a.js", "class", "404", "404: {", false),
            ("a.java", "method", "try", "try (A a = b()) {", false),
            ("a.ts", "constant", "g", "const stars = /a/", false),
            ("a.rb", "constant", "String", "if String === a", false),
            ("a.rb", "alias", "key", "alias key? has_key?", false),
            ("a.js", "variable", "etag", "var etag = require('etag');", false),
            ("a.ts", "alias", "Context", "import {type Context} from 'a';", false),
            ("a.js", "class", "body", "body: {", false),
            ("a.js", "method", "push", "Array.prototype.push.apply(a, b)", false),
            ("a.js", "method", "push", "List.prototype.push = function () {", true),
            ("a.rb", "constant", "LIMIT", "LIMIT = 1", true),
            ("a.go", "type", "H", "type H map[string]any", true),
        ] {
            let tag = Tag { name: name.into(), kind: kind.into(), line: 1 };
            assert_eq!(is_renamed(&tag, home, line), expected, "{line}");
        }
    }
}
