//! Benchmarks of fileward, alone and beside its peers.
//!
//! - The commands are [`compare`], [`memory`], [`rest`], [`agents`], [`replies`], [`names`],
//!   [`tree`], [`hooks`] and [`window`].
//! - [`work`] makes the files and their edits, and checks the bytes afterwards.
//! - That work is done by a [`client`] (the library, the command line, or a server over `mcp`), by
//!   `pi`, or by the bare system calls in [`floor`].
//! - [`programs`] finds and installs what is run. [`stats`] and `output` present the figures.

pub mod agents;
pub mod client;
pub mod compare;
pub mod floor;
pub mod hooks;
mod mcp;
pub mod memory;
pub mod names;
mod output;
mod pi;
pub mod programs;
pub mod replies;
pub mod rest;
pub mod stats;
pub mod tree;
pub mod window;
pub mod work;
