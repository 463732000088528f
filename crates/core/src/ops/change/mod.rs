//! `edit`, `write`, `apply_patch` and every other change: the steps of a transaction.
//!
//! `request` checks the steps and resolves their paths, and `run` takes them through the rules.

mod request;
mod run;
mod spellings;

pub(super) use spellings::keep_apart;
