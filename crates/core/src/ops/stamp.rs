//! `stamp` marks a file as read, for an embedder that reads files with its own code.

use std::path::Path;
use std::sync::Arc;

use super::call_path::{Access, CallPath};
use super::context::Context;
use super::operation::{Operation, Prepared, within};
use crate::api::Result;
use crate::engine::Engine;
use crate::fs::Intent;
use crate::hash::Content;
use crate::stamp::Stamp;

/// Records that the session has seen these bytes as the whole content of a file.
pub struct SetStamp(Arc<Vec<u8>>);

impl SetStamp {
    /// Checks the size and resolves the path.
    pub fn prepare(engine: &Engine, path: &Path, bytes: Vec<u8>) -> Result<Prepared<Self>> {
        within(bytes.len(), engine.limits().file_bytes, "bytes")?;
        let paths = vec![CallPath::resolve(engine, path.into(), Intent::Read)?];
        Ok(Prepared { bytes: bytes.len(), ..Prepared::new(Self(bytes.into()), paths) })
    }
}

impl Operation for SetStamp {
    type Output = ();

    fn access(&self) -> Access {
        Access::Read
    }

    fn run(&mut self, context: &mut Context) -> Result<()> {
        let content = Content::new(self.0.clone());
        context.note_read(context.ids[0], Stamp::new(content.hash, true), Some(content));
        Ok(())
    }
}
