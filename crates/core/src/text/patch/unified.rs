//! Reads unified diffs, as `diff -u`, git and fileward print them and as models write them.
//!
//! The parsers on crates.io trust the counts in `@@` lines. They refuse a hunk whose count is too
//! high, and silently drop the end of one whose count is too low.

use super::hunk::{Role, side};
use super::reader::Reader;
use super::{Action, Hunk, Patch, Section};
use crate::text::Refusal;

const GIT_HEADER: &str = "diff --git ";
const ABSENT: &[u8] = b"/dev/null";

/// Whether the text is meant as a unified diff. A commit message may come first.
pub(super) fn is_diff(reader: &Reader) -> bool {
    let telling = reader.filled().find(|line| {
        [GIT_HEADER, "+++ ", "@@", "*** "].iter().any(|start| line.starts_with(start))
    });
    telling.is_some_and(|line| line.starts_with(['d', '+']))
}

pub(super) fn is_at_header(reader: &Reader) -> bool {
    reader.peek().is_some_and(|line| line.starts_with(GIT_HEADER)) || reader.is_at_file_names()
}

pub(super) fn read_all(reader: &mut Reader, patch: &mut Patch) -> Result<(), Refusal> {
    while let Some(line) = reader.peek() {
        if is_at_header(reader) {
            read_section(reader, patch)?;
            reader.skip_blank_lines();
            if !reader.peek().is_none_or(|line| separates(line) || stands_for_change(line)) {
                return Err(reader.expected("a line that starts with a space, `-`, `+` or `@@`"));
            }
        } else if stands_for_change(line) {
            return Err(cannot(reader, "a change to a binary file or to an encoding"));
        } else if line.starts_with("@@") || line.starts_with("+++ ") {
            return Err(reader.expected("a `---` line, a `+++` line and a hunk, in that order"));
        } else {
            reader.advance();
        }
    }
    Ok(())
}

/// Whether a line is one that tools print between two files' diffs. The lines after it are skipped,
/// so a context line that has lost its leading space must not be mistaken for one.
fn separates(line: &str) -> bool {
    let after_word = ["commit ", "From "].iter().find_map(|word| line.strip_prefix(word));
    let hash_len = after_word.map(|rest| rest.bytes().take_while(u8::is_ascii_hexdigit).count());
    hash_len.is_some_and(|len| len >= 7)
        || ["diff -", "--- ", "-- ", "Index: ", "Only in "].iter().any(|it| line.starts_with(it))
}

/// Whether a line says that a file changed but its diff cannot be shown, as for a binary file.
fn stands_for_change(line: &str) -> bool {
    line == "GIT binary patch"
        || (line.starts_with("Binary files ") && line.ends_with(" differ"))
        || (line.starts_with("Files ") && line.ends_with(" differ only in their encoding"))
}

fn cannot(reader: &Reader, what: &str) -> Refusal {
    reader.invalid(&format!(
        "asks for {what}, which a patch cannot make here. Leave that file out, and change it in \
         another way."
    ))
}

/// What the lines above a file's hunks say.
#[derive(Default)]
struct Header {
    old: Option<Vec<u8>>,
    new: Option<Vec<u8>>,
    adds: bool,
    deletes: bool,
    is_link: bool,
    executable: Option<bool>,
}

pub(super) fn read_section(reader: &mut Reader, patch: &mut Patch) -> Result<(), Refusal> {
    // If the headers end in CRLF too, the whole patch was saved that way, and its endings say
    // nothing about the file's.
    let exact_endings = !reader.has_cr();
    patch.has_git_headers |= reader.peek().is_some_and(|line| line.starts_with(GIT_HEADER));
    let header = Header::read(reader)?;
    let mut hunks = Vec::new();
    while reader.filled().next().is_some_and(|line| line.starts_with("@@")) {
        hunks.extend(Hunk::read(reader, exact_endings)?);
    }
    let (Some(old), Some(new)) = (header.old, header.new) else {
        return Err(reader.expected("`---` and `+++` lines that name the file"));
    };
    let is_all = |role| hunks.iter().flat_map(|hunk| &hunk.lines).all(|line| line.0 == role);
    if (header.adds && !is_all(Role::Added)) || (header.deletes && !is_all(Role::Removed)) {
        return Err(reader.invalid(
            "ends the diff of a file that is added or deleted, whose lines must all start with `+`, \
             or all with `-`. Correct it and send the whole patch again.",
        ));
    }
    let action = if header.deletes {
        if reader.peek().is_some_and(stands_for_change) {
            reader.advance();
        }
        let lines: Vec<_> = hunks.into_iter().flat_map(|hunk| hunk.lines).collect();
        let listing = Hunk { lines, exact_endings, is_whole_file: true, ..Hunk::default() };
        Action::Delete(Some(listing).filter(|it| !it.lines.is_empty() && !header.is_link))
    } else if header.adds {
        let mut content: String = hunks.iter().map(|it| side(&it.lines, Role::Removed)).collect();
        if hunks.last().is_some_and(|hunk| hunk.final_newline == Some(false)) {
            content.pop();
        }
        Action::Add(content)
    } else {
        Action::Update { hunks, move_to: (old != new).then(|| new.clone()) }
    };
    let path = if header.adds { new } else { old };
    patch.sections.push(Section { path, action, executable: header.executable });
    Ok(())
}

/// Skips a `---` and `+++` header that only repeats the `path` of a `***` line. Returns whether
/// there was one.
pub(super) fn skip_header_of(reader: &mut Reader, path: &str) -> Result<bool, Refusal> {
    if !is_at_header(reader) {
        return Ok(false);
    }
    let other_file = reader.expected(&format!("a header for {path}, the file of this section"));
    let Header { old, new, deletes, .. } = Header::read(reader)?;
    let is_same =
        |name: &Vec<u8>| name.ends_with(path.as_bytes()) || path.as_bytes().ends_with(name);
    if !deletes && old.iter().chain(&new).any(is_same) { Ok(true) } else { Err(other_file) }
}

impl Header {
    fn read(reader: &mut Reader) -> Result<Header, Refusal> {
        let mut header = Header::default();
        if let Some(names) = reader.take_after(GIT_HEADER) {
            header.old = name_in_git_header(names);
            header.new = header.old.clone();
            while header.read_git_line(reader)? {
                reader.advance();
            }
        }
        if reader.is_at_file_names() {
            let other_file = reader.expected("the file that the `diff --git` line names");
            let lines = ["--- ", "+++ "].map(|it| reader.take_after(it).unwrap_or(""));
            let ([old, new], ranges) = (lines.map(name), reader.peek().unwrap_or(""));
            header.adds |= old == ABSENT || (is_undated(lines[0]) && ranges.contains(" -0,0 "));
            header.deletes |= new == ABSENT || (is_undated(lines[1]) && ranges.contains(" +0,0 "));
            let agrees = |name: &[u8], known: &Option<Vec<u8>>| {
                name == ABSENT || known.as_ref().is_none_or(|known| name.ends_with(known))
            };
            if !agrees(&old, &header.old) || !agrees(&new, &header.new) {
                return Err(other_file);
            }
            if header.old.is_none() {
                let (old, new) = without_prefixes(&old, &new);
                (header.old, header.new) = (Some(old.into()), Some(new.into()));
            }
        }
        Ok(header)
    }

    /// Reads the next line if it is one of those that follow `diff --git`, and returns whether it
    /// was.
    fn read_git_line(&mut self, reader: &Reader) -> Result<bool, Refusal> {
        let line = reader.peek().unwrap_or("");
        let after = |prefix: &str| line.strip_prefix(prefix);
        let is_special = line.ends_with(" 120000") || line.ends_with(" 160000");
        if let Some(path) = after("rename from ") {
            self.old = Some(name(path));
        } else if let Some(path) = after("rename to ") {
            self.new = Some(name(path));
        } else if after("deleted file mode ").is_some() {
            (self.deletes, self.is_link) = (true, is_special);
        } else if after("copy from ").is_some() {
            return Err(cannot(reader, "a copy"));
        } else if is_special {
            return Err(cannot(reader, "a symbolic link or a submodule"));
        } else if let Some(mode) = after("new file mode ") {
            (self.adds, self.executable) = (true, (mode == "100755").then_some(true));
        } else if let Some(mode) = after("new mode ") {
            self.executable = Some(mode == "100755");
        } else {
            let passed = ["index ", "old mode ", "similarity index ", "dissimilarity index "];
            return Ok(passed.iter().any(|prefix| line.starts_with(prefix)));
        }
        Ok(true)
    }
}

/// Whether the time after a name is the start of 1970, which `diff -N` gives a missing file.
fn is_undated(line: &str) -> bool {
    line.contains("\t1970-01-01 ") || line.contains("\t1969-12-31 ")
}

/// Extracts NAME from `a/NAME b/NAME`. For a rename it gives `None`, and the names are on later
/// lines.
fn name_in_git_header(names: &str) -> Option<Vec<u8>> {
    let (old, new) = names.split_at_checked(names.len() / 2)?;
    let (old, new) = (name(old), name(new.strip_prefix(' ')?));
    let below = |name| after_first_folder(name).filter(|_| old != new).unwrap_or(name);
    (below(&old) == below(&new)).then(|| below(&old).into())
}

fn after_first_folder(path: &[u8]) -> Option<&[u8]> {
    path.iter().position(|byte| *byte == b'/').map(|at| &path[at + 1..])
}

/// The paths that the names on a `---` and a `+++` line stand for.
fn without_prefixes<'a>(old: &'a [u8], new: &'a [u8]) -> (&'a [u8], &'a [u8]) {
    let (bare_old, bare_new) = (old.strip_prefix(b"a/"), new.strip_prefix(b"b/"));
    let below =
        after_first_folder(old).filter(|it| old != new && Some(*it) == after_first_folder(new));
    let path = match (bare_old, bare_new, below) {
        (Some(old), Some(new), _) => return (old, new),
        _ if old == ABSENT => bare_new.unwrap_or(new),
        _ if new == ABSENT => bare_old.unwrap_or(old),
        // `diff -ru before after`
        (_, _, Some(path)) => path,
        // `diff -u f f.new`, or `diff -u f.orig f`
        _ if new.starts_with(old) => old,
        _ => new,
    };
    (path, path)
}

/// A file name with its timestamp removed and git's C-style quoting undone.
fn name(text: &str) -> Vec<u8> {
    let text = text.split('\t').next().unwrap_or("").trim_end();
    let Some(quoted) = text.strip_prefix('"').and_then(|it| it.strip_suffix('"')) else {
        return text.into();
    };
    let (mut rest, mut name) = (quoted.as_bytes(), Vec::new());
    while !rest.is_empty() {
        let byte;
        (byte, rest) = match rest {
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', rest @ ..] => {
                ((a - b'0') << 6 | (b - b'0') << 3 | (c - b'0'), rest)
            }
            // The escapes `\a` to `\r` stand for the control codes 7 to 13, in this order.
            [b'\\', letter, rest @ ..] => {
                let control = b"abtnvfr".iter().position(|it| it == letter);
                (control.map_or(*letter, |at| 7 + at as u8), rest)
            }
            _ => (rest[0], &rest[1..]),
        };
        name.push(byte);
    }
    name
}
