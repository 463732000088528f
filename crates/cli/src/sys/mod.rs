//! All that the command does differently from one system to another.

pub mod process;
pub mod signals;
pub mod stdio;
