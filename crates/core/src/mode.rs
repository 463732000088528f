//! The parts of a file's `st_mode` that the history and diffs care about.

/// The mode that a new file is taken to have until it is made.
pub(crate) const USUAL: u32 = 0o100_644;

pub(crate) fn is_link(mode: u32) -> bool {
    mode & 0o170_000 == 0o120_000
}

pub(crate) fn is_executable(mode: u32) -> bool {
    mode & 0o100 != 0
}

/// `mode` with an execute bit for everyone who may read, or with none.
pub(crate) fn with_executable(mode: u32, executable: bool) -> u32 {
    if executable { mode | 0o100 | (mode & 0o444) >> 2 } else { mode & !0o111 }
}

/// The mode as git has it.
pub(crate) fn for_git(mode: u32) -> u32 {
    match mode {
        _ if is_link(mode) => 0o120_000,
        _ if is_executable(mode) => 0o100_755,
        _ => USUAL,
    }
}
