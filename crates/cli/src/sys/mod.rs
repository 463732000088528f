//! Everything that the command does differently from one operating system to another.

pub mod process;
pub mod reader;
pub mod signals;
pub mod stdio;
