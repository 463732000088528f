//! The files that the agents race on, and the marks by which their edits are counted.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use fileward::{Error, Result};
use memchr::memmem;
use walkdir::{DirEntry, WalkDir};

/// An edit adds `~fwN~` to a line. No anchor has a `~`, or is short enough to be found between
/// two, so marks never make an anchor ambiguous.
const MARK_START: &str = "~fw";
const MARK_END: u8 = b'~';
const ANCHOR_BYTES: std::ops::Range<usize> = 12..200;

const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_FILES: usize = 500;
const BUILT_IN_FILES: usize = 40;

pub struct Tree {
    pub files: Vec<SourceFile>,
}

pub struct SourceFile {
    pub path: PathBuf,
    bytes: Vec<u8>,
    /// The lines that agents edit. Each occurs once in the file, and there is at least one.
    pub anchors: Vec<String>,
}

pub fn mark(edit: u32) -> String {
    format!("{MARK_START}{edit}{}", char::from(MARK_END))
}

impl Tree {
    /// Up to `wanted` generated files.
    pub fn built_in(agents: u32, wanted: usize) -> Self {
        let files = (0..BUILT_IN_FILES.min(wanted)).filter_map(|module| {
            let functions =
                (0..64).map(|n| format!("pub fn step_{n}() -> u32 {{\n    {n}\n}}\n\n"));
            let text: String = functions.collect();
            SourceFile::new(format!("src/module_{module}.rs").into(), text.into(), agents)
        });
        Self { files: files.collect() }
    }

    /// Up to `wanted` text files below `folder`. Links, hidden entries and whatever cannot be read
    /// are passed over.
    pub fn load(folder: &Path, agents: u32, wanted: usize) -> Result<Self> {
        let shown = folder.display();
        fs::read_dir(folder)
            .map_err(|cause| Error::invalid(format!("Cannot read --from {shown}: {cause}.")))?;
        let hidden = |entry: &DirEntry| entry.file_name().as_encoded_bytes().starts_with(b".");
        let entries = WalkDir::new(folder).min_depth(1).sort_by_file_name().into_iter();
        let files = entries.filter_entry(|entry| !hidden(entry)).flatten().filter_map(|entry| {
            entry.metadata().ok().filter(|meta| meta.is_file() && meta.len() <= MAX_FILE_BYTES)?;
            let path = entry.path().strip_prefix(folder).ok()?.to_str()?;
            SourceFile::new(path.into(), fs::read(entry.path()).ok()?, agents)
        });
        let files: Vec<_> = files.take(MAX_FILES.min(wanted)).collect();
        if files.is_empty() {
            let message = format!("{shown} has no text file to edit. Give --from a source tree.");
            return Err(Error::invalid(message));
        }
        Ok(Self { files })
    }

    pub fn write_to(&self, root: &Path) -> io::Result<()> {
        self.files.iter().try_for_each(|file| {
            let path = root.join(&file.path);
            fs::create_dir_all(path.parent().unwrap_or(root))?;
            fs::write(path, &file.bytes)
        })
    }

    /// Returns the ids of the edits whose marks are in the copy at `root`, and the number of files
    /// that differ from the originals by anything other than marks.
    pub fn inspect(&self, root: &Path) -> io::Result<(Vec<u32>, usize)> {
        let (mut found, mut damaged) = (Vec::new(), 0);
        for file in &self.files {
            let unmarked = strip_marks(&fs::read(root.join(&file.path))?, &mut found);
            damaged += usize::from(unmarked != file.bytes);
        }
        Ok((found, damaged))
    }
}

impl SourceFile {
    /// `None` for a file that is binary or has no line to anchor an edit on.
    fn new(path: PathBuf, bytes: Vec<u8>, agents: u32) -> Option<Self> {
        if bytes.contains(&0) || memmem::find(&bytes, MARK_START.as_bytes()).is_some() {
            return None;
        }
        let usable = |line: &&[u8]| {
            ANCHOR_BYTES.contains(&line.len())
                && line.iter().all(|&byte| (b' '..MARK_END).contains(&byte))
                && memmem::find(&bytes, line) == memmem::rfind(&bytes, line)
        };
        let lines = bytes.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii).filter(usable);
        let anchors: Vec<_> =
            lines.take(agents as usize).map(|line| String::from_utf8_lossy(line).into()).collect();
        (!anchors.is_empty()).then_some(Self { path, bytes, anchors })
    }
}

fn strip_marks(mut bytes: &[u8], found: &mut Vec<u32>) -> Vec<u8> {
    let mut unmarked = Vec::with_capacity(bytes.len());
    while let Some(start) = memmem::find(bytes, MARK_START.as_bytes()) {
        let rest = &bytes[start + MARK_START.len()..];
        let Some(end) = memchr::memchr(MARK_END, rest) else { break };
        found.extend(str::from_utf8(&rest[..end]).ok().and_then(|edit| edit.parse::<u32>().ok()));
        unmarked.extend_from_slice(&bytes[..start]);
        bytes = &rest[end + 1..];
    }
    unmarked.extend_from_slice(bytes);
    unmarked
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn inspection_finds_marks_and_damage() {
        let (tree, root) = (Tree::built_in(1, 2), tempfile::tempdir().unwrap());
        tree.write_to(root.path()).unwrap();
        assert_eq!(tree.inspect(root.path()).unwrap(), (vec![], 0));

        let [marked, torn] = &tree.files[..] else { unreachable!() };
        let bytes = [mark(7).as_bytes(), &marked.bytes, mark(12).as_bytes()].concat();
        fs::write(root.path().join(&marked.path), bytes).unwrap();
        fs::write(root.path().join(&torn.path), &torn.bytes[1..]).unwrap();
        assert_eq!(tree.inspect(root.path()).unwrap(), (vec![7, 12], 1));
    }
}
