//! `edit`, `write`, `apply_patch` and every other change that is made of a transaction's steps.
//!
//! `request` checks the steps and resolves their paths, and `run` takes them through the rules.
//! `spellings` handles file systems that treat several spellings of a name as one.

mod request;
mod run;
mod spellings;

pub(super) use spellings::keep_apart;
