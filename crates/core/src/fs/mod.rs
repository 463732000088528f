//! Users' files: resolving paths inside the roots, opening them without following links, and
//! reading them.

mod disk;
mod exclude;
mod failure;
mod folder_sync;
mod globs;
mod hard_links;
mod ignored;
mod key;
mod load;
mod lookalike;
mod names;
mod open_path;
mod permissions;
mod roots;
mod spelling;
mod state;
mod work_tree;

pub(crate) use disk::Disk;
pub(crate) use failure::Failure;
pub use failure::Reason;
pub(crate) use hard_links::Links;
pub use key::Key;
pub(crate) use load::{Loaded, Opened, Source};
pub(crate) use lookalike::misspelling;
pub(crate) use names::{Sibling, is_private, is_state_name};
pub(crate) use open_path::{MadeFolders, OpenPath};
pub(crate) use permissions::Permissions;
pub(crate) use roots::{Intent, Roots, join_relative};
pub(crate) use work_tree::WorkTree;
