//! The files that are edited, and the check of their bytes afterwards.
//!
//! A *lane* is one caller. It owns one line of one file, and each of its edits adds one to the
//! number on that line. So the disk shows exactly how many of the edits reported done were kept.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fs, io};

use serde::Serialize;
use tempfile::TempDir;
use walkdir::WalkDir;

/// A folder that, unlike `/tmp`, is on a disk on nearly every system.
pub const DISK: &str = "/var/tmp";
/// A folder that is in memory on Linux.
pub const TMPFS: &str = "/dev/shm";
/// A kibibyte.
pub const KB: usize = 1 << 10;
/// A mebibyte.
pub const MB: usize = 1 << 20;
/// Numbers have a fixed width, so that files keep their size.
pub(crate) const DIGITS: usize = 9;

/// How many files there are, how large, and how many callers each has.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    /// The number of files.
    pub files: usize,
    /// The size of each, to within a line.
    pub bytes: usize,
    /// The edits in flight on each.
    pub lanes_per_file: usize,
}

impl Shape {
    /// One file, edited one call at a time.
    pub const fn single(bytes: usize) -> Self {
        Self::files(1, bytes)
    }

    /// Several files with one caller each.
    pub const fn files(files: usize, bytes: usize) -> Self {
        Self { files, bytes, lanes_per_file: 1 }
    }

    /// One file with several callers.
    pub const fn busy(lanes_per_file: usize, bytes: usize) -> Self {
        Self { files: 1, bytes, lanes_per_file }
    }
}

/// When a lane stops.
#[derive(Clone, Copy, Debug)]
pub enum Until {
    /// At this time, but not before its first edit.
    Deadline(Instant),
    /// After this many edits.
    Edits(u64),
}

impl Until {
    /// A deadline this far from now.
    pub fn after(time: Duration) -> Self {
        Self::Deadline(Instant::now() + time)
    }

    /// Whether a lane that has made `edits` is finished.
    pub fn reached(self, edits: u64) -> bool {
        match self {
            Self::Deadline(deadline) => edits > 0 && Instant::now() >= deadline,
            Self::Edits(wanted) => edits >= wanted,
        }
    }
}

/// One caller's line in one file.
#[derive(Clone, Debug, Serialize)]
pub struct Lane {
    /// The file, as an absolute path.
    pub path: PathBuf,
    /// What precedes the number. It occurs once in the file.
    pub prefix: String,
    /// The edits that were reported done.
    pub done: u64,
}

impl Lane {
    fn text(&self, count: u64) -> String {
        format!("{}{count:0DIGITS$}", self.prefix)
    }

    /// The old and the new text of the next edit.
    pub fn next_edit(&self) -> (String, String) {
        (self.text(self.done), self.text(self.done + 1))
    }

    /// The same as whole lines, without their ends.
    pub fn next_lines(&self) -> (String, String) {
        (self.line(self.done), self.line(self.done + 1))
    }

    /// The whole function that holds the line, if this is lane number `index` of its file.
    pub(crate) fn function(&self, index: usize) -> String {
        format!("fn task_{index}() {{\n{}\n}}\n", self.line(self.done))
    }

    fn line(&self, count: u64) -> String {
        format!("    {}\";", self.text(count))
    }

    /// The number that the lane's line has in these bytes of its file.
    pub(crate) fn count_in(&self, bytes: &[u8]) -> Option<u64> {
        let start = memchr::memmem::find(bytes, self.prefix.as_bytes())? + self.prefix.len();
        str::from_utf8(bytes.get(start..start + DIGITS)?).ok()?.parse().ok()
    }
}

/// What the disk shows after a run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Audit {
    /// Edits that were reported done.
    pub done: u64,
    /// Those of them that are not in their file.
    pub lost: u64,
    /// Files that are wrong in any other way.
    pub damaged_files: usize,
}

impl Audit {
    /// Whether every file holds exactly what it should.
    pub fn is_clean(&self) -> bool {
        self.lost == 0 && self.damaged_files == 0
    }
}

/// A scratch folder with files to edit. Dropping it removes the folder.
pub struct Work {
    /// The callers, file by file.
    pub lanes: Vec<Lane>,
    /// What the files are like.
    pub shape: Shape,
    folder: TempDir,
    /// The text around the lanes' lines. If it is empty, that text is generated.
    filler: Arc<str>,
}

impl Work {
    /// Writes the files to a new folder in `parent`.
    pub fn create(parent: &Path, shape: Shape) -> io::Result<Self> {
        Self::with_filler(parent, shape, "".into())
    }

    /// Writes files that consist of `filler`, apart from the lanes' own functions.
    pub fn with_filler(parent: &Path, shape: Shape, filler: Arc<str>) -> io::Result<Self> {
        let folder = TempDir::with_prefix_in("fileward-bench-", parent.canonicalize()?)?;
        let lane = |index: usize| Lane {
            path: folder.path().join(format!("file_{}.rs", index / shape.lanes_per_file)),
            prefix: format!("let counter_{index:06} = \""),
            done: 0,
        };
        let lanes = (0..shape.files * shape.lanes_per_file).map(lane).collect();
        let work = Self { lanes, shape, folder, filler };
        for lanes in work.by_file() {
            fs::write(&lanes[0].path, work.text(lanes))?;
        }
        Ok(work)
    }

    /// The folder.
    pub fn root(&self) -> &Path {
        self.folder.path()
    }

    /// The files.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.by_file().map(|lanes| &*lanes[0].path)
    }

    /// What the file of these lanes should hold now.
    pub fn text(&self, lanes: &[Lane]) -> String {
        source(&self.filler, self.shape.bytes, lanes)
    }

    fn by_file(&self) -> impl Iterator<Item = &[Lane]> {
        self.lanes.chunks(self.shape.lanes_per_file)
    }

    /// The edits reported done so far.
    pub fn done(&self) -> u64 {
        self.lanes.iter().map(|lane| lane.done).sum()
    }

    /// Compares every byte on disk with what the edits reported done should have left.
    pub fn audit(&self) -> io::Result<Audit> {
        let mut audit = Audit { done: self.done(), ..Audit::default() };
        for lanes in self.by_file() {
            let bytes = fs::read(&lanes[0].path)?;
            if bytes == self.text(lanes).as_bytes() {
                continue;
            }
            let mut kept = lanes.to_vec();
            for lane in &mut kept {
                let count = lane.count_in(&bytes).unwrap_or(0).min(lane.done);
                audit.lost += lane.done - count;
                lane.done = count;
            }
            audit.damaged_files += usize::from(bytes != self.text(&kept).as_bytes());
        }
        Ok(audit)
    }

    /// Fails unless the audit is clean.
    pub fn verify(&self) -> anyhow::Result<()> {
        let audit = self.audit()?;
        anyhow::ensure!(audit.is_clean(), "the files are wrong afterwards: {audit:?}");
        Ok(())
    }
}

/// About `bytes` of source code, with the lanes' lines evenly spread, each in its own function.
/// The other lines are those of `filler`, repeated as needed, or are generated if it has none.
pub fn source(filler: &str, bytes: usize, lanes: &[Lane]) -> String {
    let mut text = String::with_capacity(bytes + KB);
    // Real text may go on inside a block, which would then seem to belong to the lane's function.
    let after_function = if filler.is_empty() { "" } else { "end_of_task();\n" };
    let (mut line, mut filler) = (0, filler.split_inclusive('\n').cycle());
    let mut fill = |text: &mut String, end: usize| {
        while text.len() < end {
            if let Some(real) = filler.next() {
                text.push_str(real);
                continue;
            }
            line += 1;
            let _ = writeln!(text, "static ITEM_{line}: Item = item({}, true);", line * 37 % 1000);
        }
    };
    for (index, lane) in lanes.iter().enumerate() {
        fill(&mut text, bytes * (2 * index + 1) / (2 * lanes.len()));
        text += &lane.function(index);
        text += after_function;
    }
    fill(&mut text, bytes);
    text
}

/// The files in a folder and below it, in a fixed order and without git's own.
pub(crate) fn files_in(folder: &Path) -> impl Iterator<Item = PathBuf> {
    (WalkDir::new(folder).sort_by_file_name().into_iter())
        .filter_entry(|it| !it.file_name().as_encoded_bytes().starts_with(b".git"))
        .flatten()
        .filter(|it| it.file_type().is_file())
        .map(|it| it.into_path())
}

/// Whether these bytes look like source code of an ordinary size that a person wrote.
pub(crate) fn is_usual_text(bytes: &[u8]) -> bool {
    (4_000..40_000).contains(&bytes.len())
        && bytes.ends_with(b"\n")
        && bytes.iter().all(|byte| matches!(byte, b'\t' | b'\n' | b' '..=b'~'))
        && bytes.split(|byte| *byte == b'\n').all(|line| line.len() < 200)
}

/// Joins the usual text files of a folder, until they have `bytes` or none is left.
pub(crate) fn real_text(folder: &Path, bytes: usize) -> anyhow::Result<String> {
    let mut text = String::new();
    for file in files_in(folder).flat_map(fs::read).filter(|it| is_usual_text(it)) {
        text += str::from_utf8(&file)?;
        if text.len() >= bytes {
            break;
        }
    }
    anyhow::ensure!(!text.is_empty(), "{} has no text files of 4 to 40 KB", folder.display());
    Ok(text)
}
