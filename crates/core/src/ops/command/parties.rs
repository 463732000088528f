//! Rates how strongly a command is tied to a file. If several commands ran at the same time, the
//! one with the strongest tie is taken to have changed it.

use std::collections::BTreeSet;

use super::register::Open;
use super::scan::Name;
use super::snapshot::Snapshot;
use crate::api::Result;
use crate::engine::Engine;
use crate::store::{Credit, PathRow, Records};

/// A command's tie to a file, from the weakest to the strongest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Tie {
    None,
    /// The session has read or changed the file.
    Read,
    /// The command lets git change files.
    Git,
    Named,
    /// The command lets git change files, and this file now matches HEAD.
    Wiped,
}

impl Tie {
    pub fn credit(self) -> Credit {
        match self {
            Self::None => Credit::Unclaimed,
            Self::Read | Self::Named => Credit::Own,
            Self::Git | Self::Wiped => Credit::Git,
        }
    }
}

/// A command that may have changed files.
pub(super) struct Party<'a> {
    pub command: &'a Open,
    pub snapshot: Snapshot,
    /// Whether HEAD or the stash has moved although no command line explains it, as when a script
    /// runs git.
    pub hides_git: bool,
    pub read: BTreeSet<Name>,
    names: Box<dyn Fn(&Name) -> bool + 'a>,
}

impl<'a> Party<'a> {
    pub fn new(
        engine: &Engine,
        store: &dyn Records,
        command: &'a Open,
        snapshot: Snapshot,
    ) -> Result<Self> {
        let stored = command.session.as_deref().map(|it| store.stamped_paths(it)).transpose()?;
        let read = stored.iter().flatten().map(|it| Name::of(&engine.absolute_path(it))).collect();
        Ok(Self {
            command,
            snapshot,
            hides_git: false,
            read,
            names: Box::new(command.reach.matcher()),
        })
    }

    pub fn runs_git(&self) -> bool {
        self.command.reach.runs_git || self.hides_git
    }

    /// Whether the file is among those that this command's end will look at.
    pub fn watches(&self, name: &Name) -> bool {
        name.is_within(&self.command.roots) && !name.is_within(&self.snapshot.hidden)
    }

    /// The command's tie to a file. `rows` are the file's latest changes, and `is_clean` says
    /// whether it matches HEAD.
    pub fn tie(&self, name: &Name, rows: &[PathRow], is_clean: bool) -> Tie {
        let session = self.command.session.as_deref();
        let is_own = |row: &PathRow| {
            session.is_some() && row.by.as_deref() == session && row.credit == Credit::Own
        };
        if (self.names)(name) && !(self.hides_git && is_clean) {
            Tie::Named
        } else if self.runs_git() {
            if is_clean { Tie::Wiped } else { Tie::Git }
        } else if self.read.contains(name)
            || self.command.read.contains(name)
            || rows.iter().any(is_own)
        {
            Tie::Read
        } else {
            Tie::None
        }
    }
}
