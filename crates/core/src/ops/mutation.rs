//! What all operations that change files have in common. Each first plans an outcome, which hooks
//! may inspect. The outcome is then applied, shown as a dry run, or returned as a proposal.

use std::marker::PhantomData;

use super::call_path::{Access, CallPath};
use super::context::Context;
use super::operation::{Operation, Output, Prepared};
use super::outcome::Outcome;
use super::staged::Staged;
use crate::api::{FilesResult, Result, WriteResult};
use crate::engine::Engine;

/// Works out what a call would do to the files in memory.
pub(super) trait Plan: Send + 'static {
    /// The access that the change needs to its files.
    fn access(&self) -> Access;

    /// See [`Operation::before_locking`].
    fn before_locking(&mut self, _: &Engine, _: &[CallPath]) {}

    /// Works out the outcome. This must not change the files, the stamps or the history.
    fn plan(&mut self, context: &mut Context) -> Result<Outcome>;

    /// Whether the hooks have seen the outcome already.
    fn is_reviewed(&self) -> bool {
        false
    }
}

/// An operation that changes files, all or none, and answers with an `R`.
pub struct Mutation<R> {
    plan: Box<dyn Plan>,
    dry_run: bool,
    output: PhantomData<R>,
}

/// What a caller wants back from a change.
#[expect(private_interfaces, reason = "only this crate has outcomes")]
pub trait ChangeOutput: Output {
    /// Whether this output is only a proposal, so that the files stay unchanged.
    const IS_PROPOSAL: bool = false;

    /// Finishes the call with this outcome, and builds its output.
    fn of(outcome: Outcome, context: &mut Context, dry_run: bool) -> Self;
}

#[expect(private_interfaces, reason = "only this crate has outcomes")]
impl ChangeOutput for FilesResult {
    fn of(outcome: Outcome, context: &mut Context, dry_run: bool) -> Self {
        outcome.conclude(context, dry_run)
    }
}

#[expect(private_interfaces, reason = "only this crate has outcomes")]
impl ChangeOutput for WriteResult {
    fn of(outcome: Outcome, context: &mut Context, dry_run: bool) -> Self {
        single_file(outcome.conclude(context, dry_run))
    }
}

/// Converts the result of a change to one file into the form that `edit` and `write` return.
pub fn single_file(
    FilesResult { mut files, notices, change, differs, .. }: FilesResult,
) -> WriteResult {
    let file = files.pop().map(|file| (file.path, file.version.unwrap_or_default(), file.diff));
    let (path, version, diff) = file.unwrap_or_default();
    WriteResult { path, version, diff, notices, change, differs }
}

impl<R> Mutation<R> {
    pub(super) fn of(prepared: Prepared<impl Plan>, dry_run: bool) -> Prepared<Self> {
        let Prepared { operation, paths, also_queued, bytes } = prepared;
        let operation = Self { plan: Box::new(operation), dry_run, output: PhantomData };
        Prepared { operation, paths, also_queued, bytes }
    }

    pub(super) fn into_plan(self) -> Box<dyn Plan> {
        self.plan
    }
}

#[expect(private_interfaces, reason = "only this crate runs operations")]
impl<R: ChangeOutput> Operation for Mutation<R> {
    type Output = R;

    fn access(&self) -> Access {
        if self.dry_run || R::IS_PROPOSAL { Access::Read } else { self.plan.access() }
    }

    fn before_locking(&mut self, engine: &Engine, paths: &[CallPath]) {
        self.plan.before_locking(engine, paths);
    }

    fn needs_review(&self) -> bool {
        !self.plan.is_reviewed()
    }

    fn stage(&mut self, context: &mut Context) -> Result<Staged> {
        Ok(Staged::new(self.plan.plan(context)?, context))
    }

    fn run(&mut self, context: &mut Context) -> Result<R> {
        context.findings.is_dry_run = self.dry_run;
        Ok(R::of(self.plan.plan(context)?, context, self.dry_run))
    }

    fn run_staged(&mut self, context: &mut Context, staged: &Staged) -> Result<R> {
        context.findings.is_dry_run = self.dry_run;
        Ok(R::of(staged.outcome(context)?, context, self.dry_run))
    }
}
