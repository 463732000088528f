//! `propose` works out a change without making it. Committing the proposal later makes exactly that
//! change, or is refused.

use super::call_path::{Access, CallPath};
use super::context::Context;
use super::mutation::{ChangeOutput, Mutation, Plan};
use super::operation::{Output, Prepared};
use super::outcome::Outcome;
use super::staged::Staged;
use crate::api::{FilesResult, ProposedFile, Result};

/// A change that has not been made.
#[derive(Clone)]
pub struct Proposed {
    /// The result that a dry run of the change gives.
    pub preview: FilesResult,
    staged: Staged,
    paths: Vec<CallPath>,
    dry_run: bool,
}

#[expect(private_interfaces, reason = "only this crate has outcomes")]
impl ChangeOutput for Proposed {
    const IS_PROPOSAL: bool = true;

    fn of(outcome: Outcome, context: &mut Context, dry_run: bool) -> Self {
        let mut preview = outcome.clone().conclude(context, true);
        preview.notices.extend(outcome.merges(context));
        Self {
            preview,
            staged: Staged::new(outcome, context),
            paths: context.paths.into(),
            dry_run,
        }
    }
}

impl Output for Proposed {
    const TELLS_NEWS: bool = false;

    fn complete(&mut self, notices: Vec<String>, _: Option<u64>) {
        self.preview.complete(notices, None);
    }

    fn size(&self) -> usize {
        self.preview.size()
            + self.files().iter().flat_map(ProposedFile::new_bytes).map(<[u8]>::len).sum::<usize>()
    }
}

impl Proposed {
    /// The files that the proposal would change.
    pub fn files(&self) -> &[ProposedFile] {
        &self.staged.files
    }

    /// Whether the request was a dry run. Committing the proposal is then a dry run too.
    pub fn is_dry_run(&self) -> bool {
        self.dry_run
    }

    /// The operation that makes the change.
    pub fn commit(self) -> Prepared<Mutation<FilesResult>> {
        Mutation::of(Prepared::new(Commit(self.staged), self.paths), self.dry_run)
    }
}

struct Commit(Staged);

impl Plan for Commit {
    fn access(&self) -> Access {
        self.0.access()
    }

    fn plan(&mut self, context: &mut Context) -> Result<Outcome> {
        Ok(Outcome { was_proposed: true, ..self.0.outcome(context)? })
    }

    fn is_reviewed(&self) -> bool {
        true
    }
}
