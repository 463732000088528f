//! The caller of a call: its kind of session, which decides the rules for the call, and its state.
//!
//! A *lasting* session is one whose stamps are kept in the store, so that it outlives the process.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};

use crate::api::{Detail, Error, Result};
use crate::commit::{Claim, Unrecorded};
use crate::engine::Engine;
use crate::hash::unique;
use crate::rules::freshness::CallerKind;
use crate::stamp::now;
use crate::store::ToldRecord;
use crate::told::Told;

const MAX_NAME_BYTES: usize = 256;

/// Where the read stamps of named sessions are kept.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum NamedSessions {
    /// In this process, until the session is closed.
    #[default]
    InMemory,
    /// In memory and in the store, for a server. While one server uses a name, another that tries
    /// it gets `busy`. Models reuse names, so a stamp from another process never counts as a read
    /// of the whole file.
    Exclusive,
    /// In the store, for short-lived commands that together are one agent.
    Shared,
}

/// One use of a session name. It separates that use's stamps and changes from earlier ones.
#[derive(Clone, Copy, Debug)]
pub struct Run {
    pub(crate) id: u64,
    pub(crate) started: u64,
}

impl Run {
    /// Commands have no run of their own.
    pub(crate) const COMMANDS: Run = Run { id: 0, started: 0 };

    /// A run that starts now.
    pub fn start() -> Self {
        Self { id: unique(), started: now() }
    }
}

/// A session, or the lack of one.
pub struct Caller {
    /// A unique id for this value.
    pub(crate) id: u64,
    pub(crate) kind: CallerKind,
    pub(crate) storage: NamedSessions,
    pub(crate) run: Run,
    /// When it last made a change that the history could not record, or 0.
    pub(crate) unrecorded: AtomicU64,
    has_called: AtomicBool,
    name: Option<String>,
    claim: Mutex<Option<Claim>>,
    told: Mutex<Option<Box<Told>>>,
}

impl Caller {
    fn new(kind: CallerKind, name: Option<String>) -> Self {
        let (storage, unrecorded, has_called, claim, told) = Default::default();
        Self {
            id: unique(),
            kind,
            storage,
            run: Run::start(),
            unrecorded,
            has_called,
            name,
            claim,
            told,
        }
    }

    /// A caller with no session.
    pub fn anonymous() -> Self {
        Self::new(CallerKind::Anonymous, None)
    }

    /// A caller with no session, which must give a version to change an existing file.
    pub fn stateless() -> Self {
        Self::new(CallerKind::Stateless, None)
    }

    /// The session of a connection, for the calls on it that name no session.
    pub fn connection(label: &str) -> Self {
        let label = &label[..label.floor_char_boundary(MAX_NAME_BYTES / 2)];
        Self::new(CallerKind::Connection, Some(format!("{label}-{:08x}", unique() as u32)))
    }

    /// The session of one agent. In a server it continues `run`, even if it has expired from memory
    /// in between.
    pub fn named(engine: &Engine, name: &str, storage: NamedSessions, run: Run) -> Result<Self> {
        if name.is_empty() || name.len() > MAX_NAME_BYTES {
            let message = format!("The argument `session` must have 1 to {MAX_NAME_BYTES} bytes.");
            return Err(Error::invalid(message));
        }
        let caller = Self::new(CallerKind::Named, Some(name.into()));
        Ok(match storage {
            NamedSessions::Exclusive if engine.has_store() => Self { storage, run, ..caller },
            NamedSessions::Shared if engine.has_store() => {
                Self { storage, run: Run::COMMANDS, ..caller }
            }
            _ => caller,
        })
    }

    /// The session's name. A caller has stamps if and only if it has a name.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// The session's name, if its stamps are in the store.
    pub fn lasting_name(&self) -> Option<&str> {
        self.name().filter(|_| self.storage != NamedSessions::InMemory)
    }

    /// What the session has been told of others' changes. A lasting session loads that from the
    /// store on first use.
    pub(crate) fn told(&self, engine: &Engine) -> MappedMutexGuard<'_, Told> {
        let stored = || {
            let is_server = self.storage == NamedSessions::Exclusive;
            let json = engine.store.as_ref()?.told(self.lasting_name()?, is_server).ok()??;
            let mut told: Told = serde_json::from_str(&json).unwrap_or_default();
            told.was_stored = true;
            Some(told)
        };
        MutexGuard::map(self.told.lock(), |told| {
            &mut **told.get_or_insert_with(|| stored().unwrap_or_default().into())
        })
    }

    /// Returns what a lasting session has been told, if the store's copy is out of date.
    pub(crate) fn unsaved_told(&self) -> Option<ToldRecord> {
        let (session, mut told) = (self.lasting_name()?, self.told.lock());
        let told = told.as_mut().filter(|told| told.is_unsaved)?;
        (told.is_unsaved, told.passed) = (false, 0);
        let is_server = self.storage == NamedSessions::Exclusive;
        Some(ToldRecord {
            session: session.into(),
            is_server,
            state: serde_json::to_string(told).ok()?,
        })
    }

    /// Forgets what the session has read and has been told.
    pub fn forget(&self) {
        *self.told.lock() = None;
    }

    /// Remembers that the session has made a change which the history lacks.
    pub(crate) fn note_unrecorded(&self, engine: &Engine) {
        self.unrecorded.store(now(), Relaxed);
        self.lasting_name().into_iter().for_each(|name| Unrecorded::keep(&engine.disk, name));
    }

    /// The latest time at which the session may have made an unrecorded change. For a lasting
    /// session, the result is at least `floor`.
    pub(crate) fn last_unrecorded(&self, engine: &Engine, floor: u64) -> Result<u64> {
        let own = self.unrecorded.load(Relaxed);
        let Some(name) = self.lasting_name() else { return Ok(own) };
        Unrecorded::after_dead_server(&engine.disk, name)?;
        Ok(own.max(Unrecorded::latest(&engine.disk, name, floor)?))
    }

    /// On a session's first call, takes over from a dead server, and for a server claims the name.
    pub(crate) fn claim(&self, engine: &Engine) -> Result<()> {
        if let Some(name) = self.lasting_name().filter(|_| !self.has_called.swap(true, Relaxed)) {
            // A failure can be ignored here, because an undo checks again and reports it.
            let _ = Unrecorded::after_dead_server(&engine.disk, name);
        }
        let Some(name) = self.name().filter(|_| self.storage == NamedSessions::Exclusive) else {
            return Ok(());
        };
        let mut claim = self.claim.lock();
        match claim.is_none().then(|| engine.claims.claim(&engine.disk, name)) {
            None => {}
            Some(Ok(Some(new))) => *claim = Some(new),
            Some(Ok(None)) => {
                let message = format!(
                    "Another fileward server is using the session {name}. Use another name."
                );
                return Err(Error::Busy(Detail::new(message)));
            }
            // If this fails, the store cannot be used either, and the call's notice says so.
            Some(Err(cause)) => tracing::warn!(%cause, "cannot claim the session's name"),
        }
        Ok(())
    }

    /// Gives up the claim on the session's name.
    pub fn release(&self) {
        self.claim.lock().take();
    }
}
