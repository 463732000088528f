//! The decisions, as pure functions: nothing here touches a file, the store or a lock.

pub(crate) mod apply;
pub(crate) mod authors;
pub(crate) mod freshness;
pub(crate) mod plan;
pub(crate) mod undo;
pub(crate) mod verdict;
pub(crate) mod working_set;
