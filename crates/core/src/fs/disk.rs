//! The files under a set of roots. The other files of `fs` and `commit` give it its methods.

use super::exclude::Excluded;
use super::ignored::IgnoreRules;
use super::{Links, Roots};
use crate::sys::Io;

pub(crate) struct Disk {
    pub roots: Roots,
    pub io: Io,
    pub links: Links,
    pub max_file_bytes: usize,
    pub(super) excluded: Excluded,
    pub(super) ignore_rules: IgnoreRules,
}

impl Disk {
    pub fn new(roots: Roots, io: Io, links: Links, max_file_bytes: usize) -> Self {
        let (excluded, ignore_rules) = Default::default();
        Self { roots, io, links, max_file_bytes, excluded, ignore_rules }
    }
}
