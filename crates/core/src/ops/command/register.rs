//! Keeps the list of running commands, as files in `commands/` in the store's folder.
//!
//! | file | content |
//! | --- | --- |
//! | `lock` | held by one half at a time, so that no two record the same difference |
//! | `HASH.open` | an [`Open`]; written last, and locked if the command expires with its process |
//! | `HASH.files`, `HASH.index` | the command's [`Snapshot`], and a hard link of git's index |
//! | `last` | the snapshot of the command that ended last, which saves reading files again |
//! | `closed` | a list of [`Closed`] |

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::PathBuf;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::reach::Reach;
use super::scan::Name;
use super::snapshot::Snapshot;
use super::sweep::Sweep;
use crate::api::{Error, Result};
use crate::caller::Caller;
use crate::engine::Engine;
use crate::hash::Hash;
use crate::stamp::now;

const FOLDER: &str = "commands";

/// A command that has begun.
#[derive(Serialize, Deserialize)]
pub(super) struct Open {
    /// The `HASH` in the names of the command's files.
    pub name: String,
    pub session: Option<String>,
    /// The command line. It is kept only for a guarded command, so that a fileward call inside it
    /// can find its session.
    #[serde(default)]
    pub line: Option<String>,
    pub started: u64,
    /// When the command expires. With `None`, it expires when its process ends.
    pub expires: Option<u64>,
    /// The id of the newest change when the command began.
    pub newest: u64,
    pub roots: BTreeSet<Name>,
    pub reach: Reach,
    /// The files that the session had stamps for in memory, which other processes cannot see.
    pub read: BTreeSet<Name>,
}

/// A command that has ended. It is remembered for the commands that ran at the same time.
#[derive(Serialize, Deserialize)]
pub(super) struct Closed {
    pub started: u64,
    pub ended: u64,
    pub ran_git: bool,
    #[serde(default)]
    pub sweep: Sweep,
    pub changes: Vec<u64>,
}

/// The folder of commands, which stays locked until this value is dropped.
pub(super) struct Register<'a> {
    engine: &'a Engine,
    folder: PathBuf,
    _lock: File,
}

pub(super) fn name_of(caller: &Caller, id: &str) -> String {
    Hash::of(format!("{}\0{id}", caller.name().unwrap_or_default()).as_bytes()).to_string()
}

/// Lists the running commands without taking the lock or writing anything.
pub(super) fn peek(engine: &Engine) -> Vec<Open> {
    let folders = engine.disk.store_folders();
    let entries = folders.iter().flat_map(|it| fs::read_dir(it.join(FOLDER))).flatten().flatten();
    let files =
        entries.map(|it| it.path()).filter(|it| it.extension().is_some_and(|it| it == "open"));
    files.filter_map(|it| serde_json::from_slice(&fs::read(it).ok()?).ok()).collect()
}

impl Open {
    /// Whether this instance's roots cover all the files that the command watches.
    pub fn is_inside(&self, engine: &Engine) -> bool {
        self.roots.iter().all(|root| engine.disk.roots.split(root.path()).is_some())
    }
}

fn failed(cause: io::Error) -> Error {
    Error::system("write", "the list of commands in the store's folder", cause)
}

impl<'a> Register<'a> {
    /// Opens the register that has the command `name`, or else the current one. Returns `None` if
    /// another half holds its lock.
    pub fn try_open(engine: &'a Engine, name: Option<&str>) -> Result<Option<Self>> {
        // The command may be in an earlier register, because `git init` moves the store.
        let earlier = name.and_then(|name| {
            let mut folders = engine.disk.store_folders().into_iter().map(|it| it.join(FOLDER));
            folders.find(|it| it.join(name).with_extension("open").exists())
        });
        let current = || engine.disk.store_subfolder(FOLDER).map(|it| it.1);
        let folder = earlier.map_or_else(current, Ok).map_err(failed)?;
        let lock =
            File::options().append(true).create(true).open(folder.join("lock")).map_err(failed)?;
        let is_locked = engine.disk.io.try_lock(&lock, true).map_err(failed)?;
        Ok(is_locked.then_some(Self { engine, folder, _lock: lock }))
    }

    /// A file that a crash has left incomplete counts as missing.
    fn read<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_slice(&fs::read(self.folder.join(name)).ok()?).ok()
    }

    fn write(&self, name: &str, value: &impl Serialize) -> Result<()> {
        let json = serde_json::to_vec(value).map_err(io::Error::from);
        json.and_then(|json| fs::write(self.folder.join(name), json)).map_err(failed)
    }

    pub fn command(&self, name: &str) -> Option<Open> {
        self.read(&format!("{name}.open"))
    }

    /// All open commands, the oldest first. This also clears away what killed halves have left.
    pub fn commands(&self) -> Result<Vec<Open>> {
        let entries = fs::read_dir(&self.folder).map_err(failed)?.flatten();
        let names: Vec<_> = entries.filter_map(|it| it.file_name().into_string().ok()).collect();
        let mut commands: Vec<_> =
            names.iter().filter_map(|it| self.command(it.strip_suffix(".open")?)).collect();
        for name in names.iter().filter(|it| it.contains('.')) {
            if !commands.iter().any(|it| name.starts_with(&it.name)) {
                let _ = fs::remove_file(self.folder.join(name));
            }
        }
        commands.sort_by_key(|it| it.started);
        Ok(commands)
    }

    pub fn snapshot(&self, command: &Open) -> Result<Snapshot> {
        let snapshot = self.read(&format!("{}.files", command.name));
        snapshot.ok_or_else(|| {
            Error::system("read", "the state before the command", io::ErrorKind::InvalidData.into())
        })
    }

    pub fn last_snapshot(&self) -> Snapshot {
        self.read("last").unwrap_or_default()
    }

    /// Where git's index from before the command is kept.
    pub fn index(&self, command: &Open) -> PathBuf {
        self.file(command, "index")
    }

    fn file(&self, command: &Open, kind: &str) -> PathBuf {
        self.folder.join(&command.name).with_extension(kind)
    }

    /// Registers a command. If it expires with its process, this returns the locked file that must
    /// stay open until the command ends.
    pub fn add(&self, command: &Open, snapshot: &Snapshot) -> Result<Option<File>> {
        self.write(&format!("{}.files", command.name), snapshot)?;
        self.write(&format!("{}.open", command.name), command)?;
        command.expires.map_or_else(|| self.try_lock(command).map_err(failed), |_| Ok(None))
    }

    fn try_lock(&self, command: &Open) -> io::Result<Option<File>> {
        let file = File::options().append(true).open(self.file(command, "open"))?;
        Ok(self.engine.disk.io.try_lock(&file, true)?.then_some(file))
    }

    pub fn has_expired(&self, command: &Open) -> bool {
        let is_dead = || matches!(self.try_lock(command), Ok(Some(_)));
        command.expires.map_or_else(is_dead, |time| time <= now())
    }

    pub fn remove(&self, command: &Open) {
        let _ = fs::remove_file(self.file(command, "open"));
        let _ = fs::remove_file(self.index(command));
        // Remove the old file first, because some file systems flush a file that is renamed over
        // another.
        let _ = fs::remove_file(self.folder.join("last"));
        let _ = fs::rename(self.file(command, "files"), self.folder.join("last"));
    }

    /// The commands that have ended since `time`.
    pub fn closed_since(&self, time: u64) -> Vec<Closed> {
        let all: Vec<Closed> = self.read("closed").unwrap_or_default();
        all.into_iter().filter(|it| it.ended >= time).collect()
    }

    /// Records that a command has ended, for the commands that are still open.
    pub fn close(&self, closed: Closed, still_open: &[Open]) -> Result<()> {
        let Some(oldest) = still_open.first() else { return Ok(()) };
        let mut list = self.closed_since(oldest.started);
        list.push(closed);
        self.write("closed", &list)
    }
}
