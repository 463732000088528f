//! Who makes a call, which decides the rules that it meets.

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

/// Where the stamps of named sessions live.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum NamedSessions {
    /// In this process, until the session is closed.
    #[default]
    InMemory,
    /// In the store too, for a server. Another server that uses the name meanwhile is `busy`.
    /// Models reuse names, so a stamp from another process is never whole.
    Exclusive,
    /// In the store, for short-lived commands that together are one agent.
    Shared,
}

/// Tells the stamps and changes of one use of a name from those of earlier ones.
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
    /// Tells this value from every other.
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

    /// A caller with no session, whose changes must rest on a version.
    pub fn stateless() -> Self {
        Self::new(CallerKind::Stateless, None)
    }

    /// The own session of a connection.
    pub fn connection(label: &str) -> Self {
        let label = &label[..label.floor_char_boundary(MAX_NAME_BYTES / 2)];
        Self::new(CallerKind::Connection, Some(format!("{label}-{:08x}", unique() as u32)))
    }

    /// The session of one agent. A server's goes on with its `run`, also after a time out of memory.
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

    /// The session's name. Exactly the callers with a name have stamps.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// The session's name, if its stamps are in the store.
    pub fn lasting_name(&self) -> Option<&str> {
        self.name().filter(|_| self.storage != NamedSessions::InMemory)
    }

    /// What it has been told. A lasting session first looks that up in the store.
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

    /// What the store should have of that, if it lacks something.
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

    /// Forgets what it has read and has been told.
    pub fn forget(&self) {
        *self.told.lock() = None;
    }

    /// Remembers that it has made a change which the history lacks.
    pub(crate) fn note_unrecorded(&self, engine: &Engine) {
        self.unrecorded.store(now(), Relaxed);
        self.lasting_name().into_iter().for_each(|name| Unrecorded::keep(&engine.disk, name));
    }

    /// The latest time at which it may have made such a change. That is at least `floor`.
    pub(crate) fn last_unrecorded(&self, engine: &Engine, floor: u64) -> Result<u64> {
        let own = self.unrecorded.load(Relaxed);
        let Some(name) = self.lasting_name() else { return Ok(own) };
        Unrecorded::after_dead_server(&engine.disk, name)?;
        Ok(own.max(Unrecorded::latest(&engine.disk, name, floor)?))
    }

    /// On a session's first call, takes over from a dead server, and for a server claims the name.
    pub(crate) fn claim(&self, engine: &Engine) -> Result<()> {
        if let Some(name) = self.lasting_name().filter(|_| !self.has_called.swap(true, Relaxed)) {
            // An undo looks again, and fails if it cannot.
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
            // Then the store cannot be used either, and the call's notice says so.
            Some(Err(cause)) => tracing::warn!(%cause, "cannot claim the session's name"),
        }
        Ok(())
    }

    /// Gives up that claim.
    pub fn release(&self) {
        self.claim.lock().take();
    }
}
