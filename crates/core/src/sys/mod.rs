//! All code that is specific to Unix or to one kind of Unix. No other module of this crate names
//! `rustix`, `xattr` or `std::os`.

pub(crate) mod attributes;
mod io;
#[cfg(feature = "sqlite")]
mod limits;
pub(crate) mod mount;
mod name_lock;
mod paths;
mod process;
mod status;
mod writers;

pub(crate) use io::{Folder, Io, Lock, is_denied, is_name_race, is_stale, too_many_links, unless};
#[cfg(feature = "test-hooks")]
pub use io::{Probe, Step};
#[cfg(feature = "sqlite")]
pub(crate) use limits::max_open_files;
pub(crate) use paths::{ALWAYS_FOLDS, has_casefold_flag, path_bytes, path_from, stored_name};
pub(crate) use process::is_running;
pub(crate) use rustix::fs::FileType;
pub(crate) use status::{Status, is_mount_point, user};
pub(crate) use writers::Writers;
