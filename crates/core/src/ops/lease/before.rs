//! Keeps what a lease's files held when it began, in `leases/SESSION.CALL` in the store's folder.
//!
//! That file has one line of JSON, followed by the bytes of each leased file. It is not synced,
//! because after a crash the host never reports the end of its change.

use std::fs;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::caller::Caller;
use crate::commit::{Identity, LEASE_MICROS};
use crate::engine::Engine;
use crate::fs::{Intent, Key};
use crate::hash::{Content, Hash};
use crate::rules::working_set::{File, PerFile, WorkingSet};
use crate::stamp::now;
use crate::sys::{path_bytes, path_from};

const FOLDER: &str = "leases";
/// After this long, the host that began a change is taken to have died.
const MAX_AGE: Duration = Duration::from_secs(24 * 60 * 60);

/// Names one change of one session.
pub(super) struct LeaseName {
    /// The lease's id. It is the same for all changes of a session, because a host may announce
    /// several changes to a file before it makes the first.
    pub id: u64,
    call: u64,
}

/// A stored path, with its file's mode and size unless that was missing.
type Kept = (Vec<u8>, Option<(u32, u64)>);

#[derive(Serialize, Deserialize)]
struct Header {
    id: u64,
    started: u64,
    files: Vec<Kept>,
    /// The folders that were made for markers, the outermost first.
    made: Vec<Vec<u8>>,
}

/// The files at the start of a lease.
pub(super) struct Before {
    pub started: u64,
    pub files: PerFile<Option<File>>,
}

impl LeaseName {
    pub fn new(session: &str, call: &str) -> Self {
        let [id, call] = [session, call].map(|it| Hash::of(it.as_bytes()).short());
        Self { id, call }
    }

    fn path(&self, engine: &Engine) -> io::Result<PathBuf> {
        let (_, folder) = engine.disk.store_subfolder(FOLDER)?;
        Ok(folder.join(format!("{:016x}.{:016x}", self.id, self.call)))
    }

    pub fn save(&self, engine: &Engine, files: &WorkingSet, made: &[PathBuf]) -> io::Result<()> {
        let size = |file: &File| (file.mode, file.content.bytes.len() as u64);
        let header = Header {
            id: self.id,
            started: now(),
            files: files.0.iter().map(|it| (it.path.clone(), it.now.as_ref().map(size))).collect(),
            made: made.iter().map(|it| path_bytes(it).into()).collect(),
        };
        let mut kept = fs::File::create(self.path(engine)?)?;
        kept.write_all((serde_json::to_string(&header)? + "\n").as_bytes())?;
        files.0.iter().flat_map(|it| &it.now).try_for_each(|it| kept.write_all(&it.content.bytes))
    }

    /// Loads what `BeginChange` kept. Returns `None` unless it kept exactly these files.
    pub fn load(&self, engine: &Engine, files: &WorkingSet) -> Option<Before> {
        let (header, mut rest) = open(&self.path(engine).ok()?)?;
        header.files.iter().map(|it| &it.0).eq(files.0.iter().map(|it| &it.path)).then_some(())?;
        let mut before = Vec::new();
        for (index, (_, found)) in header.files.into_iter().enumerate() {
            let mut bytes = Vec::new();
            let size = found.map_or(0, |it| it.1);
            (rest.by_ref().take(size).read_to_end(&mut bytes).ok()? as u64 == size).then_some(())?;
            before.push(found.map(|(mode, _)| File {
                content: Content::new(bytes),
                mode,
                identity: Identity::Loaded(index),
            }));
        }
        Some(Before { started: header.started, files: PerFile(before) })
    }
}

fn open(path: &Path) -> Option<(Header, BufReader<fs::File>)> {
    let (mut kept, mut line) = (BufReader::new(fs::File::open(path).ok()?), String::new());
    kept.read_line(&mut line).ok()?;
    Some((serde_json::from_str(&line).ok()?, kept))
}

/// Ends the session's lease for one `call`, or all of its leases, and removes the files and folders
/// that they left behind.
pub fn release(engine: &Engine, caller: &Caller, call: Option<&str>) {
    let name = LeaseName::new(caller.name().unwrap_or_default(), call.unwrap_or_default());
    let Ok(path) = name.path(engine) else { return };
    if call.is_some() {
        return remove(engine, &path);
    }
    for kept in all(engine) {
        let age =
            kept.metadata().and_then(|it| it.modified()).ok().and_then(|it| it.elapsed().ok());
        if kept.file_stem() == path.file_stem() || age > Some(MAX_AGE) {
            remove(engine, &kept);
        }
    }
}

/// Waits for other sessions' current leases on the `wanted` files to end, and ends the session's
/// own.
pub(in crate::ops) fn outwait(engine: &Engine, caller: &Caller, wanted: impl Fn(&Path) -> bool) {
    let own = LeaseName::new(caller.name().unwrap_or_default(), "").id;
    let leases: Vec<_> = all(engine).filter_map(|kept| Some((open(&kept)?.0, kept))).collect();
    for (header, kept) in leases {
        for key in keys(engine, &header).filter(|key| wanted(key.path())) {
            if header.id == own {
                engine.disk.end_lease(&key, own);
            }
            let is_young = || now().abs_diff(header.started) < LEASE_MICROS;
            while engine.disk.lease_on(&key) == Some(header.id) && kept.exists() && is_young() {
                std::thread::sleep(Duration::from_millis(2));
            }
        }
    }
}

fn all(engine: &Engine) -> impl Iterator<Item = PathBuf> {
    let folder = engine.disk.store_folders().into_iter().next();
    let entries = folder.and_then(|it| fs::read_dir(it.join(FOLDER)).ok());
    entries.into_iter().flatten().flatten().map(|it| it.path())
}

fn key(engine: &Engine, path: &Path) -> Option<Key> {
    engine.disk.roots.resolve(path, Intent::ChangeEntry).ok().map(|it| it.0)
}

fn keys(engine: &Engine, header: &Header) -> impl Iterator<Item = Key> {
    header.files.iter().filter_map(|it| key(engine, &engine.absolute_path(&it.0)))
}

fn remove(engine: &Engine, kept: &Path) {
    if let Some((header, _)) = open(kept) {
        keys(engine, &header).for_each(|key| engine.disk.end_lease(&key, header.id));
        // This removes only folders that are still empty, as they are if the change was turned
        // down.
        for folder in header.made.iter().rev().filter_map(|it| key(engine, path_from(it))) {
            let _ = fs::remove_dir(folder.path());
        }
    }
    let _ = fs::remove_file(kept);
}
