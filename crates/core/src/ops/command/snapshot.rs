//! Before a command runs, keeps the texts of the files that git could not give back.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::gap::load;
use super::register::{Open, Register};
use super::scan::{Name, Scan};
use crate::api::{Error, Result};
use crate::engine::Engine;
use crate::git::{Git, Position, link_index};
use crate::hash::Hash;
use crate::stamp::{ago, now};
use crate::store::{Entries, Records, Text};
use crate::sys::{FileType, Status};

/// How many bytes are held in memory before they go to the store.
const BATCH_BYTES: usize = 4 << 20;
/// A text that was stored longer ago than this is stored again, because the store drops its oldest
/// texts first.
const KEPT_AGE: Duration = Duration::from_secs(60 * 60);

/// The state of the tree before a command, except for the files that git's index describes.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Snapshot {
    pub files: BTreeMap<Name, Seen>,
    /// The files whose index entry differed from HEAD.
    pub staged: BTreeSet<Name>,
    /// Ignored files and folders, and nested repositories. A file that is found there later may not
    /// be new.
    pub hidden: BTreeSet<Name>,
    /// `None` outside git.
    pub position: Option<Position>,
}

/// One file of a snapshot.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) enum Seen {
    Missing,
    /// The store has the file's text. There is no signature if the file was written so recently
    /// that another write might not change its timestamps.
    Kept {
        hash: Hash,
        mode: u32,
        signature: Option<u64>,
    },
    /// The file was too large or could not be read.
    Unkept {
        signature: u64,
    },
}

impl Seen {
    /// Whether a file with this status is certainly unchanged since the snapshot.
    pub fn holds_for(self, status: Option<&Status>) -> bool {
        match self {
            Self::Missing => status.is_none(),
            Self::Kept { signature, .. } => {
                signature.is_some() && signature == status.map(signature_of)
            }
            Self::Unkept { signature } => Some(signature) == status.map(signature_of),
        }
    }
}

/// The status of a file or a link. Anything else counts as missing.
pub(super) fn status_of(name: &Name) -> Option<Status> {
    let status = Status::of(name.path()).ok();
    status.filter(|it| matches!(it.kind, FileType::RegularFile | FileType::Symlink))
}

fn signature_of(status: &Status) -> u64 {
    let Status { id, mode, size, modified, changed, .. } = *status;
    let times = [modified.0, modified.1, changed.0, changed.1].map(|it| it as u64);
    let numbers = [[id.0, id.1, mode.into(), size], times];
    Hash::of(numbers.map(|it| it.map(u64::to_le_bytes)).as_flattened().as_flattened()).short()
}

/// Whether the file system's clock has ticked since the last write, so that another write would
/// change the timestamps.
fn is_settled(status: &Status, time: u64) -> bool {
    let (seconds, nanoseconds) = status.changed;
    let tick = if nanoseconds == 0 { 2_100_000 } else { 50_000 };
    seconds.saturating_mul(1_000_000).saturating_add(nanoseconds / 1000 + tick) < time as i64
}

impl Snapshot {
    pub fn take(
        engine: &Engine,
        store: &dyn Records,
        register: &Register,
        command: &Open,
    ) -> Result<Self> {
        let (git, index) = (Git::of(&engine.disk), register.index(command));
        if let Some(git) = &git {
            link_index(&git.folder.join("index"), &index)
                .map_err(|cause| Error::system("keep", "git's index", cause))?;
        }
        let scan = Scan::of(&command.roots, git.as_ref().map(|git| (git, &*index)))?;
        let (time, mut files, mut found) = (now(), BTreeMap::new(), Vec::new());
        for name in scan.dirty.into_keys() {
            match status_of(&name) {
                Some(status) => found.push((name, status)),
                None => drop(files.insert(name, Seen::Missing)),
            }
        }
        // Take small files first, so that as few as possible are left out if there is not room for
        // all.
        found.sort_by_key(|(_, status)| status.size);
        let unchanged = still_kept(engine, store, &register.last_snapshot(), &found)?;

        let (mut total, mut texts, mut held) = (0usize, Vec::new(), 0);
        let save = |texts: Vec<Text>| match texts.is_empty() {
            true => Ok(()),
            false => {
                store.save(&Arc::new(Entries { texts, ..Entries::default() }), false).map(drop)
            }
        };
        for (name, status) in found {
            total = total.saturating_add(status.size as usize);
            let seen = if !engine.keeps(total) {
                Seen::Unkept { signature: signature_of(&status) }
            } else if let Some(seen) = unchanged.get(&name) {
                *seen
            } else {
                match load(engine, &name) {
                    Ok(Some(file)) => {
                        let signature = is_settled(&status, time).then(|| signature_of(&status));
                        let seen =
                            Seen::Kept { hash: file.content.hash, mode: file.mode, signature };
                        held += file.content.bytes.len();
                        texts.push(Text::BeforeCommand(file.content));
                        seen
                    }
                    Ok(None) => Seen::Missing,
                    Err(_) => Seen::Unkept { signature: signature_of(&status) },
                }
            };
            files.insert(name, seen);
            if held > BATCH_BYTES {
                held = 0;
                save(std::mem::take(&mut texts))?;
            }
        }
        save(texts)?;
        let (staged, position) = (scan.staged.into_keys().collect(), git.map(|_| scan.position));
        Ok(Self { files, staged, hidden: scan.hidden, position })
    }

    /// Whether the file matched both the index and HEAD, or was missing from all three.
    pub fn was_clean(&self, name: &Name) -> bool {
        !self.files.contains_key(name) && !self.staged.contains(name)
    }
}

/// Finds the files that are unchanged since the `last` snapshot and whose texts the store still
/// has, so that they need not be read again.
fn still_kept(
    engine: &Engine,
    store: &dyn Records,
    last: &Snapshot,
    files: &[(Name, Status)],
) -> Result<BTreeMap<Name, Seen>> {
    let (hashes, same): (Vec<_>, Vec<_>) = files
        .iter()
        .filter_map(|(name, status)| match *last.files.get(name)? {
            seen @ Seen::Kept { hash, .. } if seen.holds_for(Some(status)) => {
                Some((hash, (name.clone(), seen)))
            }
            _ => None,
        })
        .unzip();
    let kept = store.are_kept(&hashes, ago(KEPT_AGE.min(engine.limits().store_age / 7)))?;
    Ok(same.into_iter().zip(kept).filter_map(|(file, is_kept)| is_kept.then_some(file)).collect())
}
