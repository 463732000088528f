//! The hashes that identify a file's content.

use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use blake3::hazmat::{self, ChainingValue, HasherExt, Mode};
use serde::{Deserialize, Serialize};

use crate::text::delta;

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
    /// BLAKE3 hashes a tree. For a large text, these are the hashes of its lowest large subtrees.
    pub subtrees: Option<Arc<[ChainingValue]>>,
}

/// The size of a subtree, which has to be a power of two.
const SUBTREE_BYTES: usize = 64 << 10;

impl Content {
    pub fn new(bytes: impl Into<Arc<Vec<u8>>>) -> Self {
        Self::like(bytes.into(), None)
    }

    /// Hashes only the subtrees of `bytes` that differ from those of `other`. After an edit, that
    /// spares at least the text before it.
    pub fn like(bytes: Arc<Vec<u8>>, other: Option<&Self>) -> Self {
        if bytes.len() <= SUBTREE_BYTES {
            return Self { hash: Hash::of(&bytes), bytes, subtrees: None };
        }
        let known =
            other.and_then(|it| Some(it.bytes.chunks(SUBTREE_BYTES).zip(it.subtrees.as_deref()?)));
        let mut known = known.into_iter().flatten();
        let hash = |(index, piece): (usize, &[u8])| match known.next() {
            Some((old, hash)) if old == piece => *hash,
            _ => blake3::Hasher::new()
                .set_input_offset((index * SUBTREE_BYTES) as u64)
                .update(piece)
                .finalize_non_root(),
        };
        let subtrees: Arc<[_]> = bytes.chunks(SUBTREE_BYTES).enumerate().map(hash).collect();
        let [left, right] = children(&subtrees);
        let hash = hazmat::merge_subtrees_root(&left, &right, Mode::Hash).into();
        Self { bytes, hash, subtrees: Some(subtrees) }
    }

    /// Takes `hash` on trust.
    pub fn known(bytes: Vec<u8>, hash: Hash) -> Self {
        Self { bytes: bytes.into(), hash, subtrees: None }
    }

    /// The content, if `bytes` are what `hash` names.
    pub fn checked(bytes: Vec<u8>, hash: Hash) -> Option<Self> {
        Some(Self::new(bytes)).filter(|content| content.hash == hash)
    }

    /// The content before the change that `delta` records, if that is what `hash` names.
    pub fn before(&self, delta: &[u8], hash: Hash) -> Option<Self> {
        let bytes = delta::backward(delta, &self.bytes)?;
        Some(Self::like(bytes.into(), Some(self))).filter(|content| content.hash == hash)
    }
}

/// The two children of the node above these subtrees, of which there are at least two.
fn children(subtrees: &[ChainingValue]) -> [ChainingValue; 2] {
    let halves = subtrees.split_at(subtrees.len().next_power_of_two() / 2);
    <[_; 2]>::from(halves).map(|half| match half {
        [only] => *only,
        several => {
            let [left, right] = children(several);
            hazmat::merge_subtrees_non_root(&left, &right, Mode::Hash)
        }
    })
}

/// A random number that no other process or thread comes up with.
pub(crate) fn unique() -> u64 {
    RandomState::new().hash_one(std::process::id())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hash_from_subtrees_is_the_plain_hash_whatever_text_they_come_from() {
        let sizes =
            (0..10).flat_map(|n| [0, 1, 1024, SUBTREE_BYTES - 1].map(|it| n * SUBTREE_BYTES + it));
        let mut last = Content::new(Vec::new());
        for size in sizes.clone().chain(sizes.rev()) {
            let mut bytes: Vec<_> = (0..size).map(|at| (at % 251) as u8).collect();
            bytes.iter_mut().skip(size / 2).take(1).for_each(|byte| *byte = 255);
            last = Content::like(bytes.into(), Some(&last));
            assert_eq!(last.hash, Hash::of(&last.bytes), "{size}");
        }
    }
}
