//! The lines of a diff that name the file and say what happened to it.

use std::fmt::Write;

const ABSENT: &str = "/dev/null";

/// A file before or after a change.
#[derive(Clone, Copy, Debug)]
pub struct DiffSide<'a> {
    /// The path to show, relative to where the diff would be applied.
    pub path: &'a [u8],
    /// The file's bytes, or a symbolic link's target.
    pub bytes: &'a [u8],
    /// The mode as git has it: `0o100644`, `0o100755` or `0o120000`.
    pub mode: u32,
    /// Whether the path starts at the top of the work tree, and not at the current folder. git
    /// reads it that way only after a `diff --git` line.
    pub from_top: bool,
}

pub(super) struct Header {
    old_name: String,
    new_name: String,
    /// The `diff --git` line and what follows it. Empty for an update that needs none.
    extended: String,
}

impl Header {
    /// `None` if the file is absent on both sides.
    pub fn new(old: Option<DiffSide>, new: Option<DiffSide>) -> Option<Header> {
        let (from, to) = (old.or(new)?, new.or(old)?);
        let (a, b) = (quoted("a/", from.path), quoted("b/", to.path));
        let mut extended = match (old, new) {
            (None, _) => format!("new file mode {:o}\n", to.mode),
            (_, None) => format!("deleted file mode {:o}\n", from.mode),
            _ if from.mode != to.mode => {
                format!("old mode {:o}\nnew mode {:o}\n", from.mode, to.mode)
            }
            _ => String::new(),
        };
        if from.path != to.path {
            let (from, to) = (quoted("", from.path), quoted("", to.path));
            let _ = write!(extended, "rename from {from}\nrename to {to}\n");
        }
        if !extended.is_empty() || (to.from_top && from.bytes != to.bytes) {
            extended.insert_str(0, &format!("diff --git {a} {b}\n"));
        }
        Some(Header {
            old_name: if old.is_some() { a } else { ABSENT.into() },
            new_name: if new.is_some() { b } else { ABSENT.into() },
            extended,
        })
    }

    /// The whole diff when the content did not change.
    pub fn alone(mut self) -> String {
        if !self.extended.is_empty() {
            // Without an empty line, git would take the `---` line of a following diff as part of
            // this header.
            self.extended.push('\n');
        }
        self.extended
    }

    /// One line in place of a diff.
    pub fn summary(self, what: &str, how: &str) -> String {
        format!("{what} {} and {} {how}\n", self.old_name, self.new_name)
    }

    pub fn before_hunks(self) -> String {
        let mut out = self.extended;
        for (marker, name) in [("--- ", &self.old_name), ("+++ ", &self.new_name)] {
            // A tab shows where a name with spaces ends.
            let end = if name.contains(' ') { "\t\n" } else { "\n" };
            out.extend([marker, name, end]);
        }
        out
    }
}

/// `prefix` and `path`, in git's C-style quotes if they need them.
fn quoted(prefix: &str, path: &[u8]) -> String {
    let needs_escape = |it: char| it.is_control() || it == '"' || it == '\\';
    let plain = str::from_utf8(path).ok();
    if let Some(path) = plain.filter(|it| !it.contains(needs_escape) && it.trim() == *it) {
        return [prefix, path].concat();
    }
    let mut out = format!("\"{prefix}");
    for &byte in path {
        let _ = match byte {
            b'"' | b'\\' => write!(out, "\\{}", char::from(byte)),
            b' '..=b'~' => write!(out, "{}", char::from(byte)),
            _ => write!(out, "\\{byte:03o}"),
        };
    }
    out + "\""
}
