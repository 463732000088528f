//! The files and stamps of a batch in memory, as its calls change them one after another.

use std::collections::HashMap;
use std::sync::Arc;

use super::call::{Call, Op};
use super::caller::Kind;
use super::{Caller, Engine, NamedSessions, Reply};
use crate::Stamp;
use crate::api::{Error, Result};
use crate::disk::{Identity, Key, Loaded, Opened, Rewrite, Wanted, is_executable, is_link};
use crate::hash::{Content, Hash};
use crate::store::{Entries, Side};

/// The mode that a new file is taken to have until it is made.
pub(super) const USUAL_MODE: u32 = 0o100_644;

/// Stamps by session (its `run`) and slot. `None` is a stamp that was cleared.
pub(super) type Stamps = HashMap<(u64, usize), Option<Stamp>>;

/// A file or a link.
#[derive(Clone)]
pub(super) struct Node {
    pub content: Content,
    pub mode: u32,
    pub identity: Identity,
}

impl Node {
    pub fn side(&self) -> Side {
        Side { hash: self.content.hash, mode: self.mode }
    }

    pub fn is_link(&self) -> bool {
        is_link(self.mode)
    }
}

/// One path of the batch.
pub(super) struct Slot {
    pub key: Key,
    /// The path as the store has it, and as results give it.
    pub path: Vec<u8>,
    pub shown: String,
    /// What the disk holds.
    pub loaded: Option<Node>,
    /// What the calls so far have made of it.
    pub now: Option<Node>,
}

pub(super) struct Sheet<'a> {
    pub engine: &'a Engine,
    pub slots: Vec<Slot>,
    /// A large file that is only read in pages, and so was not loaded.
    pub unloaded: Option<Opened>,
    given: &'a Stamps,
    /// The stamps that the calls have set, which count only once the batch is committed.
    pub stamped: HashMap<(u64, usize), (Arc<Caller>, Option<Stamp>)>,
    pub entries: Entries,
    /// The bytes of files to be removed, which the store must have first.
    pub to_keep: Vec<Content>,
    /// Why a lasting session's stamps could not be looked up.
    pub store_fault: Option<Error>,
    /// What the markers say, when the batch starts a held turn.
    pub turn_id: String,
}

impl<'a> Sheet<'a> {
    pub fn new(
        engine: &'a Engine,
        keys: &[Key],
        files: Vec<Option<Loaded>>,
        given: &'a Stamps,
    ) -> Self {
        let mut likely: Vec<Option<&Stamp>> = vec![None; keys.len()];
        for (&(_, slot), stamp) in given {
            likely[slot] = likely[slot].into_iter().chain(stamp).max_by_key(|stamp| stamp.at);
        }
        let slots = keys.iter().zip(files).enumerate().map(|(index, (key, loaded))| {
            let loaded = loaded.map(|loaded| Node {
                mode: loaded.mode(),
                content: engine.texts.identify(loaded.bytes, likely[index].map(|stamp| stamp.hash)),
                identity: Identity::Loaded(index),
            });
            let path = engine.stored_path(key);
            Slot {
                key: key.clone(),
                shown: String::from_utf8_lossy(&path).into(),
                path,
                now: loaded.clone(),
                loaded,
            }
        });
        let (stamped, entries, to_keep, turn_id) = Default::default();
        Self {
            engine,
            slots: slots.collect(),
            unloaded: None,
            given,
            stamped,
            entries,
            to_keep,
            store_fault: None,
            turn_id,
        }
    }

    /// Runs one call. One that fails or panics leaves the files as they were.
    pub fn run(&mut self, call: &mut Call) -> Result<Reply> {
        let slots: Vec<_> = call
            .targets
            .iter()
            .map(|target| self.slot_of(&target.key).unwrap_or(usize::MAX))
            .collect();
        let author =
            Author { caller: &call.caller, pass: call.pass.as_deref(), dry_run: call.dry_run };
        match &mut call.op {
            Op::Read(request) => self.read(&author, slots[0], request).map(Reply::Read),
            Op::Stamp(bytes) => {
                let content = Content::new(bytes.clone());
                self.note_read(&author, slots[0], Stamp::new(content.hash, true), Some(content));
                Ok(Reply::Done)
            }
            Op::Check { explain } => self.check(&author, slots[0], *explain).map(|()| Reply::Done),
            Op::Change(plan) => self.change(&author, plan, &slots, &call.targets).map(Reply::Files),
            Op::Undo(change) => self.undo(&author, change, &slots).map(Reply::Files),
            Op::BeginTurn => Ok(Reply::Turn(self.begin_turn(&author))),
            Op::EndTurn(turn) => self.end_turn(&author, turn).map(Reply::Files),
        }
    }

    pub fn slot_of(&self, key: &Key) -> Option<usize> {
        self.slots.binary_search_by(|slot| slot.key.cmp(key)).ok()
    }

    pub fn hash(&self, slot: usize) -> Option<Hash> {
        self.slots[slot].now.as_ref().map(|node| node.content.hash)
    }

    /// An earlier text of the file in `slot`.
    pub fn recall(&self, slot: usize, hash: Hash) -> Option<Content> {
        let slot = &self.slots[slot];
        self.engine.recall(&slot.path, hash, slot.loaded.as_ref().map(|node| &node.content))
    }

    /// The author's stamp, as the calls so far have left it.
    pub fn stamp(&mut self, author: &Author<'_>, slot: usize) -> Option<Stamp> {
        let (caller, id) = (author.caller, (author.caller.run, slot));
        caller.name()?;
        let stamp = match (self.stamped.get(&id), self.given.get(&id)) {
            (Some((_, stamp)), _) => stamp.clone(),
            // Other processes move a shared session's stamps, so only the store has the truth.
            (_, Some(stamp))
                if caller.kind != Kind::Named(NamedSessions::Shared)
                    || self.engine.store.is_none() =>
            {
                stamp.clone()
            }
            (_, given) => self.stored_stamp(caller, slot).unwrap_or_else(|fault| {
                self.store_fault = Some(fault);
                given.cloned().flatten()
            }),
        }?;
        // What the holder of a turn did to the file by itself is its own change.
        let own =
            author.pass.is_some_and(|pass| pass.vouches_for(caller, &self.slots[slot].key, &stamp));
        match self.hash(slot) {
            now if own && now != Some(stamp.hash) && self.unloaded.is_none() => {
                now.map(|hash| Stamp::new(hash, false))
            }
            _ => Some(stamp),
        }
    }

    fn stored_stamp(&self, caller: &Caller, slot: usize) -> Result<Option<Stamp>> {
        let (Some(name), Some(store)) = (caller.lasting_name(self.engine), &self.engine.store)
        else {
            return Ok(None);
        };
        let stamp = store.stamp(name, &self.slots[slot].path)?;
        Ok(match caller.kind {
            Kind::Named(NamedSessions::Exclusive) => {
                stamp.map(|stamp| stamp.restated(stamp.hash, false))
            }
            _ => stamp,
        })
    }

    pub fn set_stamp(&mut self, author: &Author<'_>, slot: usize, stamp: Option<Stamp>) {
        if author.caller.name().is_some() {
            self.stamped.insert((author.caller.run, slot), (author.caller.clone(), stamp));
        }
    }

    /// What the disk must change to hold the calls' outcome.
    pub fn rewrites(&self) -> Vec<Rewrite> {
        let state = |node: &Option<Node>| node.as_ref().map(|it| (it.side(), it.identity));
        let changed = self
            .slots
            .iter()
            .enumerate()
            .filter(|(_, slot)| state(&slot.now) != state(&slot.loaded));
        let wanted = |node: &Node| {
            let inherited = match node.identity {
                Identity::Loaded(index) => self.slots[index].loaded.as_ref().map(|it| it.mode),
                Identity::New(mode) => mode,
            };
            let executable = Some(is_executable(node.mode))
                .filter(|wanted| *wanted != inherited.is_some_and(is_executable));
            Wanted { bytes: node.content.bytes.clone(), identity: node.identity, executable }
        };
        changed.map(|(index, slot)| (index, slot.now.as_ref().map(wanted))).collect()
    }
}

/// Who a call is from, and under what terms.
pub(super) struct Author<'a> {
    pub caller: &'a Arc<Caller>,
    pub pass: Option<&'a super::TurnPass>,
    pub dry_run: bool,
}
