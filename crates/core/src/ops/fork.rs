//! `fork` starts a new session that counts as having read what another session has read.

use std::collections::HashMap;
use std::sync::Arc;

use crate::api::Result;
use crate::caller::{Caller, NamedSessions};
use crate::engine::Engine;
use crate::fs::Key;
use crate::rules::freshness::{self, CallerKind};
use crate::stamp::{Stamp, now};
use crate::store::{Entries, StampRecord};

/// Gives `child` the stamps of `parent`. `held` are the parent's stamps that are in memory. Returns
/// the stamps that the child must keep in memory, which is none if they went to the store.
pub fn fork(
    engine: &Engine,
    (parent, child): (&Caller, &Caller),
    mut held: Vec<(Key, Stamp)>,
) -> Result<Vec<(Key, Stamp)>> {
    if parent.kind == CallerKind::Connection {
        // The child gets only partial stamps, because another agent on the connection may have done
        // the reading.
        held.iter_mut().for_each(|(_, stamp)| *stamp = stamp.restated(stamp.hash, false));
    }
    let mut told = parent.told(engine).clone();
    (told.is_unsaved, told.was_stored) = (true, child.lasting_name().is_some());
    *child.told(engine) = told;
    let Some((name, store)) = child.lasting_name().zip(engine.store.as_ref()) else {
        return Ok(held);
    };
    child.claim(engine)?;
    let own = held.into_iter().map(|(key, stamp)| (engine.stored_path(&key), Some(stamp)));
    // Clear the stamps of any earlier user of the name, because this agent has not read those
    // files.
    let mut stamps: HashMap<_, _> =
        store.stamped_paths(name)?.into_iter().map(|path| (path, None)).collect();
    stamps.extend(own);
    if let Some(name) = parent.lasting_name() {
        for path in store.stamped_paths(name)? {
            let (stored, stamp) = (store.stamp(name, &path)?, stamps.entry(path).or_default());
            *stamp = match parent.storage {
                NamedSessions::Exclusive => {
                    freshness::of_server(parent.run.id, stamp.take(), stored)
                }
                _ => stored.map(|stored| stored.stamp),
            };
        }
    }
    let (run, time) = (child.run.id, now());
    let record = |(path, stamp)| StampRecord { session: name.into(), run, path, stamp, time };
    let entries = Entries {
        stamps: stamps.into_iter().map(record).collect(),
        told: Vec::from_iter(child.unsaved_told()),
        ..Entries::default()
    };
    store.save(&Arc::new(entries), false).map(|_| Vec::new())
}
