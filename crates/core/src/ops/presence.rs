//! Tracks which sessions are live, in files named `presence/HASH` in the store's folder.
//!
//! A host's hooks touch the session's file at each event. `HASH.helpers` lists the session's
//! sub-agents that have ended, one on each line.

use std::collections::BTreeSet;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::api::{Error, Result};
use crate::commit::Claims;
use crate::engine::Engine;
use crate::hash::Hash;
use crate::stamp::ago;
use crate::store::Filter;
use crate::sys;

const FOLDER: &str = "presence";
const HELPERS: &str = "helpers";
/// A session that has acted this recently is live, whatever is known of its process.
const RECENT: Duration = Duration::from_secs(10 * 60);
/// A session that has been silent for this long is not live, because its process id may have been
/// reused.
const SILENT: Duration = Duration::from_secs(24 * 60 * 60);

/// What a host's hooks know of a session.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Presence {
    /// The id of the host's process.
    pub process: Option<u32>,
    /// For a sub-agent, the session that started it. The parent takes over the sub-agent's work
    /// when the sub-agent ends.
    pub parent: Option<String>,
    /// Whether the host has said that the session is over.
    pub has_ended: bool,
    /// The session name in the host's own environment, which all of its agents' shells inherit.
    pub inherited_name: Option<String>,
}

fn file_name(session: &str) -> String {
    Hash::of(session.as_bytes()).to_string()
}

fn age(path: &Path) -> Option<Duration> {
    Some(fs::metadata(path).ok()?.modified().ok()?.elapsed().unwrap_or_default())
}

/// Notes that the session has just acted, or has ended.
pub fn announce(engine: &Engine, session: &str, presence: &Presence) -> Result<()> {
    let failed = |cause| Error::system("write", "the store's folder", cause);
    let (_, folder) = engine.disk.store_subfolder(FOLDER).map_err(failed)?;
    let path = folder.join(file_name(session));
    let json = serde_json::json!(presence).to_string().into_bytes();
    // If the content is the same, only touch the file. Rewriting would leave it empty for a moment,
    // and some file systems would flush it.
    let written = match fs::read(&path).is_ok_and(|old| old == json) {
        true => fs::File::open(&path).and_then(|it| it.set_modified(std::time::SystemTime::now())),
        false => fs::write(&path, json),
    };
    if let Some(parent) = presence.parent.as_ref().filter(|_| presence.has_ended) {
        let list = folder.join(file_name(parent)).with_extension(HELPERS);
        let list = fs::File::options().append(true).create(true).open(list);
        list.and_then(|mut it| it.write_all(format!("{session}\n").as_bytes())).map_err(failed)?;
    } else if presence.has_ended {
        let max_age = Some(engine.limits().store_age);
        let files = fs::read_dir(folder).into_iter().flatten().flatten().map(|it| it.path());
        files.filter(|it| age(it) > max_age).for_each(|it| drop(fs::remove_file(it)));
    }
    written.map_err(failed)
}

/// What was last announced of the session, and how long ago. This writes nothing.
pub fn of(engine: &Engine, session: &str) -> Option<(Presence, Duration)> {
    let path = path_of(engine, session)?;
    Some((serde_json::from_slice(&fs::read(&path).ok()?).ok()?, age(&path)?))
}

fn path_of(engine: &Engine, session: &str) -> Option<PathBuf> {
    Some(engine.disk.store_folders().first()?.join(FOLDER).join(file_name(session)))
}

/// The session's sub-agents that have ended. Their work now counts as the session's own.
pub(super) fn helpers(engine: &Engine, session: &str) -> BTreeSet<String> {
    let list =
        path_of(engine, session).and_then(|it| fs::read_to_string(it.with_extension(HELPERS)).ok());
    let has_not_resumed = |name: &&str| of(engine, name).is_none_or(|it| it.0.has_ended);
    list.unwrap_or_default().lines().filter(has_not_resumed).map(String::from).collect()
}

/// Whether the session may still be at work. For a sub-agent that has ended, this asks about its
/// parent.
pub(super) fn is_live(engine: &Engine, session: &str) -> bool {
    match of(engine, session) {
        Some((Presence { has_ended: true, parent, .. }, _)) => {
            parent.is_some_and(|it| it.len() < session.len() && is_live(engine, &it))
        }
        Some((Presence { process, .. }, age)) => {
            age < RECENT || age < SILENT && process.is_some_and(sys::is_running)
        }
        None => {
            let recent =
                Filter { by: Some(session), since: ago(RECENT), limit: 1, ..Filter::default() };
            Claims::is_claimed(&engine.disk, session)
                || engine
                    .history()
                    .is_some_and(|it| it.changes(&recent).is_ok_and(|it| !it.is_empty()))
        }
    }
}
