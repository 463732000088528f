//! The `version` string in results. It is a read stamp that the caller keeps and passes back.

use std::fmt;

use crate::api::{Error, Result};
use crate::hash::Hash;

/// Names a file's bytes, and says what its holder knows of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Version {
    pub hash: Hash,
    pub whole: bool,
    /// Set in a version that a refused `write` offers: a digest of that write's content. It lets
    /// fileward refuse a blind retry of the same content, with or without a session.
    pub refused: Option<u32>,
    /// Set in a version from a dry run: the [`short`](Self::short) hash of what the file held then.
    /// The real change must find the same content, or it would differ from the one that was shown.
    pub shown_on: Option<u64>,
}

/// Stands for the bytes of a file that does not exist.
const MISSING: Hash = Hash([0; 16]);

impl Version {
    pub fn new(hash: Hash, whole: bool) -> Self {
        Self { hash, whole, refused: None, shown_on: None }
    }

    /// The version that a dry run gives. Its change rested on `seen`, and the file held `now`.
    pub fn of_dry_run(seen: Option<Hash>, whole: bool, now: Option<Hash>) -> Self {
        Self { shown_on: Some(Self::short(now)), ..Self::new(seen.unwrap_or(MISSING), whole) }
    }

    pub fn short(content: Option<Hash>) -> u64 {
        content.unwrap_or(MISSING).short()
    }

    /// Whether this is the version of a missing file.
    pub fn is_missing(&self) -> bool {
        self.hash == MISSING
    }

    pub fn parse(text: &str) -> Result<Self> {
        let parse = || {
            let (hash, rest) = text.split_at_checked(Hash::DIGITS)?;
            let (extent, suffix) = rest.split_at_checked(1)?;
            let version = Self {
                hash: Hash::from_hex(hash)?,
                whole: extent == "w",
                refused: u32::from_str_radix(suffix, 16).ok().filter(|_| suffix.len() == 8),
                shown_on: u64::from_str_radix(suffix, 16).ok().filter(|_| suffix.len() == 16),
            };
            (version.to_string() == text).then_some(version)
        };
        parse().ok_or_else(|| {
            Error::invalid(
                "The argument `version` is not one that fileward gave out. Pass it exactly as a \
                 read or a change returned it, or leave it out.",
            )
        })
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.hash, if self.whole { 'w' } else { 'p' })?;
        self.shown_on.iter().try_for_each(|content| write!(f, "{content:016x}"))?;
        self.refused.map_or(Ok(()), |refused| write!(f, "{refused:08x}"))
    }
}

/// Parses a version and prints it again. For fuzzing.
#[cfg(feature = "test-hooks")]
pub fn parse_for_fuzzing(text: &str) -> Option<String> {
    Version::parse(text).ok().map(|version| version.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_exact_spelling_parses() {
        let version = Version { refused: Some(7), ..Version::new(Hash::of(b"a"), true) };
        let text = version.to_string();
        assert_eq!(Version::parse(&text), Ok(version));
        for wrong in
            ["", "é", &text[..32], &text[..36], &text.replace('w', "x"), &format!("{text}0")]
        {
            assert_eq!(Version::parse(wrong).unwrap_err().code(), "invalid_request", "{wrong}");
        }
    }
}
