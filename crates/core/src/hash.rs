//! The hashes that identify a file's content.

use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// The first 128 bits of the BLAKE3 hash of a file's bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(crate) struct Hash(pub [u8; 16]);

impl Hash {
    pub const DIGITS: usize = 32;

    pub fn of(bytes: &[u8]) -> Self {
        blake3::hash(bytes).into()
    }

    pub fn from_hex(hex: &str) -> Option<Self> {
        let well_formed =
            hex.len() == Self::DIGITS && hex.bytes().all(|byte| byte.is_ascii_hexdigit());
        u128::from_str_radix(hex, 16)
            .ok()
            .filter(|_| well_formed)
            .map(|number| Self(number.to_be_bytes()))
    }

    /// The first 64 bits, for uses where an accidental collision costs little.
    pub fn short(self) -> u64 {
        (u128::from_be_bytes(self.0) >> 64) as u64
    }
}

impl From<blake3::Hash> for Hash {
    fn from(hash: blake3::Hash) -> Self {
        Self(std::array::from_fn(|at| hash.as_bytes()[at]))
    }
}

impl fmt::Display for Hash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", u128::from_be_bytes(self.0))
    }
}

impl From<Hash> for String {
    fn from(hash: Hash) -> Self {
        hash.to_string()
    }
}

impl TryFrom<String> for Hash {
    type Error = &'static str;

    fn try_from(hex: String) -> Result<Self, Self::Error> {
        Self::from_hex(&hex).ok_or("not a hash")
    }
}

/// Bytes and their hash, cheap to clone.
#[derive(Clone)]
pub(crate) struct Content {
    pub bytes: Arc<Vec<u8>>,
    pub hash: Hash,
}

impl Content {
    pub fn new(bytes: impl Into<Arc<Vec<u8>>>) -> Self {
        let bytes = bytes.into();
        Self { hash: Hash::of(&bytes), bytes }
    }

    /// The content, if `bytes` are what `hash` names.
    pub fn checked(bytes: Vec<u8>, hash: Hash) -> Option<Self> {
        Some(Self::new(bytes)).filter(|content| content.hash == hash)
    }
}

/// A random number that no other process or thread comes up with.
pub(crate) fn unique() -> u64 {
    RandomState::new().hash_one(std::process::id())
}
