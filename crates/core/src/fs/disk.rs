//! The files under a set of roots. The other files of `fs` and `commit` give it its methods.

use super::Roots;
use crate::sys::Io;

pub(crate) struct Disk {
    pub roots: Roots,
    pub io: Io,
    pub links: super::Links,
    pub max_file_bytes: usize,
}
