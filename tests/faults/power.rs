//! The power is cut before each system call.
//!
//! A probe watches the real tree and tracks what has been synced. Each cut is then rebuilt
//! several times, keeping none, all or a random part of what was not synced: each change to a
//! folder by itself, in no order, and a file's bytes old, new or torn.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use fileward_core::test_hooks::{Probe, Step};
use fileward_tests::Root;

use crate::recovery::interrupted;
use crate::scenario::{self, ALL, PATCH, Scenario, Tree, files, tree};

const IMAGES_PER_CUT: usize = 12;

type Names = BTreeMap<OsString, u64>;

#[derive(Clone, PartialEq)]
enum Inode {
    File {
        synced: Vec<u8>,
        now: Vec<u8>,
    },
    Link(PathBuf),
    /// With each state that it has had since the synced one, which is first.
    Folder(Vec<Names>),
}

type Disk = BTreeMap<u64, Inode>;

struct Watcher {
    root: PathBuf,
    disk: Disk,
    /// Keeps inode numbers from being used again.
    #[cfg_attr(not(target_os = "linux"), allow(dead_code))]
    pins: Vec<OwnedFd>,
    syncing: Option<u64>,
    cuts: Vec<Disk>,
}

impl Watcher {
    fn start(root: &Root) -> Self {
        let mut watcher = Self {
            root: root.path().into(),
            disk: Disk::new(),
            pins: Vec::new(),
            syncing: None,
            cuts: Vec::new(),
        };
        watcher.scan(root.path());
        watcher.disk.values_mut().for_each(sync);
        watcher
    }

    fn scan(&mut self, path: &Path) -> u64 {
        let metadata = path.symlink_metadata().unwrap();
        if !self.disk.contains_key(&metadata.ino()) {
            // APFS does not use a number again, and macOS has no `O_PATH`.
            #[cfg(target_os = "linux")]
            self.pins.push({
                use rustix::fs::{Mode, OFlags, open};
                open(path, OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty())
                    .unwrap()
            });
        }
        let inode = match self.disk.get(&metadata.ino()).cloned() {
            _ if metadata.is_symlink() => Inode::Link(path.read_link().unwrap()),
            known if metadata.is_dir() => {
                let entries = path.read_dir().unwrap().map(Result::unwrap);
                let names =
                    entries.map(|entry| (entry.file_name(), self.scan(&entry.path()))).collect();
                let mut states = if let Some(Inode::Folder(states)) = known {
                    states
                } else {
                    vec![Names::new()]
                };
                states.push(names);
                states.dedup();
                Inode::Folder(states)
            }
            Some(Inode::File { synced, .. }) => {
                Inode::File { synced, now: fs::read(path).unwrap() }
            }
            _ => Inode::File { synced: Vec::new(), now: fs::read(path).unwrap() },
        };
        self.disk.insert(metadata.ino(), inode);
        metadata.ino()
    }

    /// Notes what the last call did, and what a cut would find now.
    fn observe(&mut self) {
        if let Some(inode) = self.syncing.take() {
            sync(self.disk.get_mut(&inode).unwrap());
        }
        self.scan(&self.root.clone());
        if self.cuts.last() != Some(&self.disk) {
            self.cuts.push(self.disk.clone());
        }
    }
}

fn sync(inode: &mut Inode) {
    match inode {
        Inode::File { synced, now } => *synced = now.clone(),
        Inode::Folder(states) => drop(states.drain(..states.len() - 1)),
        Inode::Link(_) => {}
    }
}

struct Watching(Mutex<Watcher>);

impl Probe for Watching {
    fn before(&self, step: Step, on: BorrowedFd<'_>) -> std::io::Result<()> {
        let mut watcher = self.0.lock().unwrap();
        watcher.observe();
        watcher.syncing = (step == Step::Sync).then(|| rustix::fs::fstat(on).unwrap().st_ino);
        Ok(())
    }
}

/// Writes one possible state of `disk` after a cut into a folder.
struct Image<'a> {
    disk: &'a Disk,
    /// The chance that something unsynced survives.
    survival: f32,
    random: fastrand::Rng,
    made: BTreeMap<u64, PathBuf>,
}

impl Image<'_> {
    fn survives(&mut self) -> bool {
        self.random.f32() < self.survival
    }

    fn write(&mut self, inode: u64, path: &Path) {
        match (&self.disk[&inode], self.made.get(&inode)) {
            (_, Some(first)) => fs::hard_link(first, path).unwrap(),
            (Inode::Link(target), _) => symlink(target, path).unwrap(),
            (Inode::File { synced, now }, _) => {
                let mut bytes = vec![0; if self.survives() { now.len() } else { synced.len() }];
                for (number, block) in bytes.chunks_mut(4).enumerate() {
                    let source = if self.survives() { now } else { synced };
                    let fallback =
                        |at: usize| source.get(at).or(synced.get(at)).copied().unwrap_or(0);
                    block
                        .iter_mut()
                        .enumerate()
                        .for_each(|(at, byte)| *byte = fallback(number * 4 + at));
                }
                fs::write(path, bytes).unwrap();
            }
            (Inode::Folder(states), _) => {
                fs::create_dir_all(path).unwrap();
                let mut names = states[0].clone();
                for [before, after] in states.array_windows() {
                    if self.survives() {
                        names.retain(|name, _| {
                            after.contains_key(name) || !before.contains_key(name)
                        });
                        names.extend(
                            after
                                .clone()
                                .into_iter()
                                .filter(|(name, inode)| before.get(name) != Some(inode)),
                        );
                    }
                }
                names.iter().for_each(|(name, inode)| self.write(*inode, &path.join(name)));
            }
        }
        self.made.entry(inode).or_insert(path.into());
    }
}

/// Rebuilds each cut in `root`, and checks it before and after the next call.
async fn check_cuts(
    scenario: &Scenario,
    root: &Root,
    watching: &Watching,
    (old, new): (&Tree, &Tree),
    end: &Tree,
) {
    let cuts = {
        let mut watcher = watching.0.lock().unwrap();
        watcher.observe();
        std::mem::take(&mut watcher.cuts)
    };
    let (old, new) = (files(old), files(new));
    for (cut, disk) in cuts.iter().enumerate() {
        for number in 0..IMAGES_PER_CUT {
            // The root itself stays, since markers know it by its inode.
            for entry in root.path().read_dir().unwrap().map(|entry| entry.unwrap().path()) {
                fs::remove_file(&entry).or_else(|_| fs::remove_dir_all(&entry)).unwrap();
            }
            let (seed, survival) =
                (cut * IMAGES_PER_CUT + number, [0.0, 1.0].get(number).copied().unwrap_or(0.5));
            let mut image = Image {
                disk,
                survival,
                random: fastrand::Rng::with_seed(seed as u64),
                made: BTreeMap::new(),
            };
            image.write(root.path().metadata().unwrap().ino(), root.path());

            let context = format!("{}, cut {cut} of {}, image {number}", scenario.name, cuts.len());
            let found = files(&tree(root));
            for path in old
                .keys()
                .chain(new.keys())
                .filter(|path| !["linked", "d/alias"].contains(&path.as_str()))
            {
                assert!(
                    [old.get(path), new.get(path)].contains(&found.get(path)),
                    "{context}: {path} in {found:#?}"
                );
            }
            scenario.next_call(root, seed).await;
            let found = files(&tree(root));
            assert!(found == old || found == new, "{context}: {found:#?}");
            assert!(
                cut + 1 < cuts.len() || found == files(end),
                "{context}: what was reported done is lost"
            );
        }
    }
    println!("{}: {} different cuts, {IMAGES_PER_CUT} images of each", scenario.name, cuts.len());
}

#[tokio::test]
async fn a_cut_during_a_change_leaves_all_old_or_all_new() {
    for scenario in ALL {
        let (root, (old, new)) = (scenario::root(), scenario.old_and_new().await);
        let watching = Arc::new(Watching(Mutex::new(Watcher::start(&root))));
        scenario.run(&root, Some(watching.clone())).await.unwrap();
        check_cuts(&scenario, &root, &watching, (&old, &new), &new).await;
    }
}

#[tokio::test]
async fn a_cut_during_a_recovery_is_recovered_too() {
    let (root, (old, new)) = (interrupted("linked").await, PATCH.old_and_new().await);
    let watching = Arc::new(Watching(Mutex::new(Watcher::start(&root))));
    scenario::open(&root, Some(watching.clone())).read("a").await.unwrap();
    check_cuts(&PATCH, &root, &watching, (&old, &new), &old).await;
}
