//! Why a text cannot be read or changed.

use std::fmt;

/// A refused read or change.
///
/// It displays as the cause and the next step, in sentences for a model. It does not name the
/// file, and its size is bounded whatever the input.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    /// The old text is not in the file.
    #[error("{message}")]
    NoMatch {
        /// Shows the closest lines with their numbers.
        message: String,
        /// Which edit or hunk failed, from 1.
        edit: usize,
        /// The numbers of the lines shown.
        lines: Vec<u64>,
    },
    /// The old text occurs more than once.
    #[error("{message}")]
    Ambiguous {
        /// Lists the lines of the matches.
        message: String,
        /// Which edit or hunk failed, from 1.
        edit: usize,
        /// The line on which each of the first matches starts.
        lines: Vec<u64>,
    },
    /// Two edits against the original cover the same text.
    #[error("{message}")]
    Overlap {
        /// Names both edits.
        message: String,
        /// The later of the two edits, from 1.
        edit: usize,
    },
    /// The file holds a NUL character.
    #[error(
        "It is a binary file (it holds NUL bytes), so it can only be replaced as a whole. \
         If it is UTF-16 without a BOM, pass `encoding`."
    )]
    Binary,
    /// The new text holds a NUL character.
    #[error(
        "The new text holds a NUL character, which would make this a binary file that cannot be \
         read or edited. Write it as an escape, or set `verbatim` if the byte is really meant."
    )]
    Nul,
    /// The text cannot be stored in the file's encoding, or the file is not valid in it.
    #[error("{0}")]
    Encoding(String),
    /// The result would pass the size limit.
    #[error("The result would be {size} bytes, which is over the size limit. Make it smaller.")]
    TooLarge {
        /// The size of the result in bytes.
        size: u64,
    },
    /// The request makes no sense.
    #[error("{0}")]
    Invalid(String),
}

impl Refusal {
    /// Appends the message of `other`. Both refusals must be about hunks that could not be placed.
    pub(super) fn and(mut self, other: Refusal) -> Refusal {
        if let Refusal::NoMatch { message, .. } | Refusal::Ambiguous { message, .. } = &mut self {
            *message += &format!("\n{other}");
        }
        self
    }

    /// Refuses new text that would turn a text file into a binary one.
    pub fn check_no_nul(text: &str) -> Result<(), Refusal> {
        if text.contains('\0') { Err(Refusal::Nul) } else { Ok(()) }
    }

    /// Refuses a result of `size` bytes if that is more than `max_len`.
    pub(super) fn check_size(size: usize, max_len: usize) -> Result<(), Refusal> {
        if size > max_len {
            return Err(Refusal::TooLarge { size: size as u64 });
        }
        Ok(())
    }
}

/// The part of a call that a message is about, numbered from 1.
#[derive(Clone, Copy)]
pub(super) enum Subject {
    Edit(usize),
    Hunk(usize),
}

impl Subject {
    pub fn number(self) -> usize {
        let (Subject::Edit(number) | Subject::Hunk(number)) = self;
        number
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Subject::Edit(number) => write!(f, "edit {number}"),
            Subject::Hunk(number) => write!(f, "hunk {number}"),
        }
    }
}

/// The most bytes of one line that a message quotes.
pub(super) const EXCERPT_LEN: usize = 200;

/// The start of `line`, short enough for a message.
pub(super) fn excerpt(line: &[u8]) -> String {
    if line.len() <= EXCERPT_LEN {
        return String::from_utf8_lossy(line).into_owned();
    }
    let end = super::lines::char_start(line, EXCERPT_LEN);
    format!("{}…", String::from_utf8_lossy(&line[..end]))
}
