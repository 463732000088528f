//! Runs before a host's own tool changes files. It refuses a change that could erase text which the
//! agent has not seen, and otherwise leases the files.

use super::Intended;
use super::before::LeaseName;
use crate::api::{ChangeRequest, Error, Result};
use crate::engine::Engine;
use crate::ops::call_path::Access;
use crate::ops::context::Context;
use crate::ops::operation::{Operation, Prepared};

/// Checks a change that a host is about to make, and keeps others off its files for a few seconds.
pub struct BeginChange {
    intended: Intended,
    name: LeaseName,
}

impl BeginChange {
    /// Prepares the check. `call` is an id that tells this change from the session's others.
    pub fn prepare(
        engine: &Engine,
        session: &str,
        call: &str,
        request: ChangeRequest,
    ) -> Result<Prepared<Self>> {
        let name = LeaseName::new(session, call);
        super::prepare(engine, request, |intended| Self { intended, name })
    }

    /// Whether to let the host try a change that fileward could not make. The host matches text in
    /// its own way and may succeed, but that is safe only if the session has seen the current file.
    fn may_try_anyway(&self, context: &mut Context, error: &Error) -> bool {
        let ids = context.ids;
        let is_about_reads = matches!(
            error,
            Error::Stale(_) | Error::Conflict(_) | Error::NotRead(_) | Error::PartialRead(_)
        );
        // A patch that does not match is still refused. The host would not match it either, and may
        // not report that failure.
        !is_about_reads
            && (!self.intended.is_patch || matches!(error, Error::Binary(_) | Error::Encoding(_)))
            && ids.iter().all(|file| context.fresh_basis(*file).seen.is_some())
    }
}

impl Operation for BeginChange {
    type Output = ();

    fn access(&self) -> Access {
        Access::Lock
    }

    fn lease(&self) -> Option<u64> {
        Some(self.name.id)
    }

    fn run(&mut self, context: &mut Context) -> Result<()> {
        if let Err(error) = self.intended.plan.plan(context)
            && !self.may_try_anyway(context, &error)
        {
            return Err(error);
        }
        let locks = context.locks.take().expect("a batch takes the locks that its access asks for");
        self.name
            .save(context.engine, &context.work.files, &locks.made_folders())
            .and_then(|()| locks.into_lease(self.name.id))
            .map_err(|cause| Error::system("lease", &context.work.files.0[0].shown, cause))?;
        Ok(())
    }
}
