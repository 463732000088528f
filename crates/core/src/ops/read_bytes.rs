//! `read_bytes` returns the bytes of any file, and stamps the file as seen by the session.

use std::path::Path;

use super::call_path::{Access, CallPath};
use super::context::Context;
use super::operation::{Operation, Output, Prepared};
use crate::api::{BytesResult, Result};
use crate::engine::Engine;
use crate::fs::Intent;
use crate::stamp::Stamp;
use crate::version::Version;

/// Reads a file as it is stored.
pub struct ReadBytes;

impl ReadBytes {
    /// Resolves the path.
    pub fn prepare(engine: &Engine, path: &Path) -> Result<Prepared<Self>> {
        Ok(Prepared::new(Self, vec![CallPath::resolve(engine, path.into(), Intent::Read)?]))
    }
}

impl Operation for ReadBytes {
    type Output = BytesResult;

    fn access(&self) -> Access {
        Access::Read
    }

    fn run(&mut self, context: &mut Context) -> Result<BytesResult> {
        let (file, entry) = (context.ids[0], &context.work.files[context.ids[0]]);
        let (path, content) =
            (entry.shown.clone(), entry.now.as_ref().map(|it| it.content.clone()));
        let content = content.ok_or_else(|| context.read_nothing(file))?;
        let (version, bytes) =
            (Version::new(content.hash, true).to_string(), content.bytes.to_vec());
        // Keep the bytes only if they are text, because they are needed only for diffs and merges.
        let is_text = crate::text::decode(&bytes, None).is_ok();
        context.note_read(file, Stamp::new(content.hash, true), is_text.then_some(content));
        Ok(BytesResult { path, version, bytes, notices: Vec::new() })
    }
}

impl Output for BytesResult {
    fn complete(&mut self, notices: Vec<String>, _: Option<u64>) {
        self.notices.extend(notices);
    }

    fn size(&self) -> usize {
        self.bytes.len()
    }
}
