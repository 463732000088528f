//! `check_fresh` and `status` check whether files are still as a session last saw them.

use std::path::{Path, PathBuf};

use super::call_path::{Access, CallPath};
use super::context::Context;
use super::explain::Explain;
use super::operation::{Operation, Output, Prepared};
use crate::api::{ChangedFile, Result};
use crate::caller::Caller;
use crate::engine::Engine;
use crate::fs::Intent;
use crate::rules::authors::Authors;
use crate::rules::freshness::{Basis, CallerKind, Unread};
use crate::terms::Terms;

/// Answers `not_read` or `stale` unless the file is as the session saw it.
pub struct CheckFresh;

impl CheckFresh {
    /// Resolves the path.
    pub fn prepare(engine: &Engine, path: &Path) -> Result<Prepared<Self>> {
        Ok(Prepared::new(Self, vec![CallPath::resolve(engine, path.into(), Intent::Read)?]))
    }
}

impl Operation for CheckFresh {
    type Output = ();

    fn access(&self) -> Access {
        Access::Read
    }

    fn run(&mut self, context: &mut Context) -> Result<()> {
        let (file, stamp) = (context.ids[0], context.stamp(context.ids[0]));
        let explain = Explain { context, file, encoding: None };
        match stamp {
            _ if stamp.as_ref().map(|stamp| stamp.hash) == context.work.files[file].hash() => {
                Ok(())
            }
            None => Err(explain.unread(Unread::Any)),
            Some(stamp) => {
                let whole = stamp.whole && context.caller.kind != CallerKind::Connection;
                Err(explain.out_of_date(&Basis { seen: Some(stamp), whole }, None, None))
            }
        }
    }
}

/// Checks one file for `status`. It returns the file if that differs from the session's stamp.
pub struct CheckStatus;

impl CheckStatus {
    /// Prepares the check of one stamped path, or returns `None` if the policy hides the file.
    ///
    /// The first value is the operation, unless the path now leads through a link or cannot be
    /// resolved. The second is the entry to report if the path is no longer a readable file.
    pub fn prepare(
        engine: &Engine,
        terms: &Terms,
        stamped: &Path,
    ) -> Option<(Option<Prepared<Self>>, ChangedFile)> {
        let path =
            CallPath::resolve(engine, stamped.into(), Intent::Read).ok().filter(|path| path.direct);
        let shown = engine.disk.roots.shown_path(stamped);
        let prepared = path.map(|path| Prepared::new(Self, vec![path]));
        terms
            .permissions
            .shows(&engine.disk.roots, stamped)
            .then_some((prepared, ChangedFile { path: shown, by: None }))
    }
}

impl Operation for CheckStatus {
    type Output = Option<ChangedFile>;

    fn access(&self) -> Access {
        Access::Read
    }

    fn run(&mut self, context: &mut Context) -> Result<Option<ChangedFile>> {
        let (file, stamp) = (context.ids[0], context.stamp(context.ids[0]));
        let entry = &context.work.files[file];
        Ok(stamp.filter(|stamp| Some(stamp.hash) != entry.hash()).map(|stamp| {
            let authors =
                Explain { context, file, encoding: None }.authors((Some(stamp.origin()), stamp.at));
            ChangedFile { path: entry.shown.clone(), by: Authors::sessions(&[authors]) }
        }))
    }
}

impl Output for Option<ChangedFile> {
    const TELLS_NEWS: bool = false;
}

/// The files for which the store has stamps of this session.
pub fn stamped_paths(engine: &Engine, caller: &Caller) -> Result<Vec<PathBuf>> {
    let Some((name, store)) = caller.lasting_name().zip(engine.store.as_ref()) else {
        return Ok(Vec::new());
    };
    caller.claim(engine)?;
    Ok(store.stamped_paths(name)?.iter().map(|path| engine.absolute_path(path)).collect())
}
