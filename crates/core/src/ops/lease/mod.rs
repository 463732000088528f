//! Guards and records a change that a host's own tool makes. A host is a program that runs a coding
//! agent, and its hooks call fileward before and after the tool.
//!
//! The first half checks the change and leaves a lease on its files, which is a lock that ends by
//! itself after a few seconds. It has to, because the second half may never come, as when a person
//! turns the change down.
//!
//! | module | job |
//! | --- | --- |
//! | `begin` | checks the change, and takes the lease |
//! | `before` | keeps the files' bytes in the store's folder between the halves |
//! | `end` | records the change, and restores other changes that it erased |
//! | `judge` | separates the host's change from those other changes |

mod before;
mod begin;
mod end;
mod judge;

pub(super) use self::before::outwait;
pub use self::before::release;
pub use self::begin::BeginChange;
pub use self::end::EndChange;
use super::mutation::{Mutation, Plan};
use super::operation::Prepared;
use crate::api::{ChangeRequest, Error, Result, StepKind, Transaction};
use crate::engine::Engine;
use crate::fs::Intent;

/// What the host's tool was asked to do.
struct Intended {
    plan: Box<dyn Plan>,
    is_patch: bool,
    /// Whether the tool replaces a whole file, whatever that holds by then.
    is_write: bool,
}

/// Checks the request and resolves its paths. The files outside the roots are left to the host.
fn prepare<O>(
    engine: &Engine,
    request: ChangeRequest,
    operation: impl FnOnce(Intended) -> O,
) -> Result<Prepared<O>> {
    let is_patch = matches!(request, ChangeRequest::Patch(_));
    let mut transaction: Transaction = match request {
        ChangeRequest::Transaction(transaction) => transaction,
        ChangeRequest::Patch(patch) => patch.try_into()?,
        ChangeRequest::Undo(_) => return Err(Error::invalid("An undo needs no lease.")),
    };
    let mut outside = None;
    transaction.steps.retain(|step| {
        let mut errors =
            step.paths().filter_map(|it| engine.disk.roots.resolve(it, Intent::Change).err());
        errors.find(|it| matches!(it, Error::OutsideRoot(_))).map(|it| outside = Some(it)).is_none()
    });
    if let Some(error) = outside.filter(|_| transaction.steps.is_empty()) {
        return Err(error);
    }
    let is_write = transaction.steps.iter().any(|it| matches!(it.kind, StepKind::Write { .. }));
    let Prepared { operation: mutation, paths, also_queued, bytes } =
        Mutation::<()>::transaction(engine, transaction)?;
    let operation = operation(Intended { plan: mutation.into_plan(), is_patch, is_write });
    Ok(Prepared { operation, paths, also_queued, bytes })
}
