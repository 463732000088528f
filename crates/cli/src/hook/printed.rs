//! Checks whether a shell command has really printed some of a file. The command line alone does
//! not prove it, because a sandbox may have denied the `cat`.

use std::collections::HashSet;
use std::fs::File;
use std::io::Read;
use std::path::Path;

/// How much of a file is searched.
const MAX_BYTES: u64 = 4 << 20;
/// The shortest line that counts as evidence. A shorter one, such as a brace, could come from any
/// file.
const TELLING_LEN: usize = 16;

pub fn shows_some_of(output: &str, path: &Path) -> bool {
    let mut bytes = Vec::new();
    if File::open(path).and_then(|it| it.take(MAX_BYTES).read_to_end(&mut bytes)).is_err() {
        return false;
    }
    let mut printed = output.lines().map(bare).filter(|it| !it.is_empty());
    let first = printed.next();
    let telling: HashSet<_> = printed.filter(|it| it.len() >= TELLING_LEN).chain(first).collect();
    bytes.is_empty() || String::from_utf8_lossy(&bytes).lines().any(|it| telling.contains(bare(it)))
}

/// A line without the number that `nl` or `cat -n` puts before it.
fn bare(line: &str) -> &str {
    let numbered = line.split_once('\t').filter(|it| it.0.trim().parse::<u64>().is_ok());
    numbered.map_or(line, |it| it.1).trim_start_matches('\u{feff}').trim()
}
