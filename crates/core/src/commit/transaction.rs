//! Changes several locked files, all or none.
//!
//! 1. The journal is started, and the markers are pointed at it.
//! 2. Each file gets a `.new` sibling, and an `.old` one that is a hard link of it. A file that
//!    must be rewritten in place has both its contents in the journal instead.
//! 3. All of that is synced, and the journal becomes [`Phase::Applying`]. A crash before this
//!    has changed no file; one after it is taken back by the next call.
//! 4. The files are changed, and their folders synced.
//! 5. The journal becomes [`Phase::Finished`]. This is the commit: a crash now leaves all new.
//! 6. The siblings, the markers and the journal are removed.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, ErrorKind};

use super::attempt::Attempt;
use super::journal::{self, Entry, Header, Member, Phase, Planned, Pointer, StoredPath};
use super::locks::{FileLocks, LockedFile};
use super::outcome::{Committed, Identity, Rewrite, Wanted};
use super::{lockfile, parallel};
use crate::api::{Detail, Effect, Error, HardLinks};
use crate::fs::{Failure, Loaded, OpenPath, Reason, Sibling};
use crate::hash::Hash;
use crate::mode::{is_link, with_executable};
use crate::sys::{Folder, attributes};

/// A journal that this process is writing, and holds the lock of.
struct Writer {
    folder: Folder,
    location: journal::Location,
    file: File,
    phase: Phase,
    length: u64,
    checksum: blake3::Hasher,
}

impl Writer {
    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.folder.io.write_at(&self.file, bytes, self.length)?;
        self.length += bytes.len() as u64;
        self.checksum.update(bytes);
        Ok(())
    }

    fn enter(&mut self, phase: Phase) -> io::Result<()> {
        let id = &self.location.id;
        self.folder.rename(&self.phase.name(id), &phase.name(id))?;
        self.phase = phase;
        Ok(())
    }
}

impl FileLocks {
    /// Applies all of `rewrites` or none. The locks must be acquired.
    pub fn commit(
        &mut self,
        rewrites: &[Rewrite],
        attempt: &mut Attempt,
    ) -> Result<Committed, Failure> {
        self.refuse_twins(rewrites)?;
        self.settle_hard_links(rewrites)?;
        if let [(index, None)] = rewrites
            && let LockedFile { path, loaded: Some(loaded), marked: true, .. } = &self.files[*index]
        {
            return self.disk.remove_one(path, loaded);
        }
        let names = self.names(rewrites);
        let journal_failed = |cause| {
            let folder = self.disk.state_path();
            let mut detail = Detail::new(format!(
                "Cannot change {names}: the journal in {} cannot be written: {cause}.",
                folder.display()
            ));
            detail.advise("Nothing was changed. Remove the cause, then try again.");
            Failure::from(Error::Io(detail.caused_by(cause)))
        };
        let mut journal =
            self.start_journal(attempt).map_err(journal_failed)?.ok_or(Reason::InUse)?;
        let prepared = self.name_journal(&mut journal).map_err(journal_failed).and_then(|()| {
            let mut plan = parallel::try_map(rewrites, |rewrite| self.stage(rewrite))?;
            // Where names are folded, one spelling has to go before another can be made.
            plan.sort_by_key(|Staged { entry, .. }| {
                entry.new.is_some() || !self.files[entry.file].path.key.is_folded()
            });
            self.seal(&mut journal, &plan).map_err(journal_failed)?;
            Ok(plan)
        });
        let plan = match prepared {
            Ok(plan) => plan,
            Err(failure) => {
                let durable = journal.phase == Phase::Preparing
                    || journal.enter(Phase::Finished).and_then(|()| journal.folder.sync()).is_ok();
                self.finish(journal, rewrites, durable);
                return Err(failure);
            }
        };

        let mut touched = 0;
        let applied =
            plan.iter().try_for_each(|planned| self.apply(planned, &mut touched)).and_then(|()| {
                let synced = self.sync_folders(&plan);
                journal.enter(Phase::Finished).map_err(journal_failed)?;
                Ok(synced)
            });
        let failure = match applied {
            Ok(synced) => {
                let finished = journal.folder.sync();
                attempt
                    .notices
                    .extend(plan.iter().filter_map(|staged| self.save_late_writes(staged)));
                self.finish(journal, rewrites, finished.is_ok());
                return Ok(Committed::after_sync(&names, synced.and(finished)));
            }
            Err(failure) => failure,
        };

        let taken_back = self.take_back(&mut journal, &plan[..touched], attempt);
        self.finish(journal, rewrites, taken_back.is_ok());
        Err(match taken_back {
            Ok(()) => {
                self.release();
                failure
            }
            Err(cause) => {
                let first = match failure {
                    Failure::Fatal(error) => error.detail().without_advice(),
                    Failure::Retry(_) => "Another program changed one of the files.".into(),
                };
                let message = format!(
                    "{first} Taking the change back failed too: {cause}. These files may be half \
                     changed until the next call on any of them restores them all: {names}."
                );
                Error::Io(Detail::new(message).caused_by(cause)).with_effect(Effect::Unknown).into()
            }
        })
    }

    fn names(&self, rewrites: &[Rewrite]) -> String {
        let names: Vec<_> =
            rewrites.iter().map(|(index, _)| &*self.files[*index].path.shown).collect();
        names.join(", ")
    }

    /// Refuses a change to two hard links of one file, as each would be written with only its own
    /// edits.
    fn refuse_twins(&self, rewrites: &[Rewrite]) -> Result<(), Error> {
        let mut seen = HashSet::new();
        for (index, wanted) in rewrites {
            let held = &self.files[*index];
            if let (Some(loaded), Some(wanted)) = (&held.loaded, wanted)
                && wanted.identity == Identity::Loaded(*index)
                && !seen.insert(loaded.status.id)
            {
                let message = format!(
                    "{} is a hard link of another file that this call changes. Change it under one name.",
                    held.path.shown
                );
                return Err(Error::InvalidRequest(Detail::about(&held.path.shown, message)));
            }
        }
        Ok(())
    }

    /// Refuses or splits the files that would change under a name outside the roots.
    fn settle_hard_links(&mut self, rewrites: &[Rewrite]) -> Result<(), Error> {
        let policy = self.disk.links.policy;
        let linked =
            rewrites.iter().filter(|_| policy != HardLinks::Keep).filter_map(|(index, wanted)| {
                let LockedFile { path, loaded, .. } = &self.files[*index];
                let status =
                    loaded.as_ref().filter(|it| it.status.links > 1 && !is_link(it.mode()))?.status;
                (wanted.as_ref()?.identity == Identity::Loaded(*index))
                    .then_some((*index, (&path.key, status)))
            });
        let (indexes, linked): (Vec<_>, Vec<_>) = linked.unzip();
        for outside in self.disk.links.leaving(&self.disk.roots, &linked) {
            let held = &mut self.files[indexes[outside]];
            if policy == HardLinks::Refuse || !held.marked {
                let message = format!(
                    "{} has a hard link outside the roots, such as in a package store, which would \
                     change too. Nothing was changed. The user can allow that with `--hard-links \
                     keep`, or have this name get its own copy with `--hard-links split`.",
                    held.path.shown
                );
                return Err(Error::OutsideRoot(Detail::about(&held.path.shown, message)));
            }
            (held.shared, held.is_split) = (false, true);
        }
        Ok(())
    }

    /// Checks the `.old` sibling for late writes. Where the file system has hard links, that
    /// sibling is the replaced file itself.
    fn save_late_writes(&self, staged: &Staged<'_>) -> Option<String> {
        let LockedFile { path, loaded, .. } = &self.files[staged.entry.file];
        let loaded =
            loaded.as_ref().filter(|it| staged.entry.new.is_some() && !is_link(it.mode()))?;
        let replaced = path.folder.open(&path.sibling(Sibling::Old)).ok()??;
        // If the old file has another hard link, a late write is not lost, and belongs there.
        self.disk.io.status(&replaced).ok().filter(|status| status.links == 1)?;
        self.disk.save_late_writes(path, &replaced, loaded)
    }

    fn start_journal(&self, attempt: &mut Attempt) -> io::Result<Option<Writer>> {
        let (folder, mut state) = self.disk.state_subfolder(journal::FOLDER)?;
        state.pop();
        self.disk.sweep_journals(&folder, &state, attempt);
        let id = format!("{:016x}", crate::hash::unique());
        let name = Phase::Preparing.name(&id);
        let Some((file, _)) = lockfile::create(&folder, &name, 0o600)? else { return Ok(None) };

        let location = journal::Location { state, id };
        let checksum = blake3::Hasher::new();
        Ok(Some(Writer { folder, location, file, phase: Phase::Preparing, length: 0, checksum }))
    }

    fn name_journal(&self, journal: &mut Writer) -> io::Result<()> {
        let (disk, roots) = (&self.disk, &self.disk.roots);
        let stored = |path| StoredPath::new(&roots.relative(path));
        let files = self.files.iter().map(|held| Member {
            path: stored(held.path.key.path()),
            marked: held.marked,
            shared: held.shared,
        });
        let header = Header {
            format: journal::FORMAT,
            files: files.collect(),
            folders: self.made.paths().map(stored).collect(),
        };
        journal.append(&journal::json_line(&header))?;
        let pointer = journal::json_line(&Pointer {
            state: StoredPath::new(&journal.location.state),
            root_inode: disk.io.folder(roots.first())?.own_status()?.id.1,
            id: journal.location.id.clone(),
        });
        self.markers.iter().try_for_each(|(marker, _)| disk.io.overwrite(marker, &pointer))
    }

    /// Puts everything that one file's change and its reversal need on disk.
    fn stage<'a>(&self, (index, wanted): &'a Rewrite) -> Result<Staged<'a>, Failure> {
        let held = &self.files[*index];
        let (path, failed) = (&held.path, held.path.failed_unless_gone("write"));
        let mut entry = Entry {
            file: *index,
            old: held.loaded.as_ref().map(|loaded| Hash::of(&loaded.bytes)),
            new: wanted.as_ref().map(|wanted| Hash::of(&wanted.bytes)),
            in_place: None,
        };
        if let Some(wanted) = wanted {
            let same_file =
                held.loaded.as_ref().filter(|_| wanted.identity == Identity::Loaded(*index));
            let renamable = !(same_file.is_some() && held.shared)
                && self
                    .make_sibling(path, Sibling::New, wanted, same_file.is_some() && !held.is_split)
                    .map_err(&failed)?;
            if let (false, Some(loaded)) = (renamable, same_file) {
                if wanted.executable.is_some() {
                    let message = format!(
                        "The mode of {} cannot be changed by a patch, because that file can only be \
                         written in place. Leave the mode out, and use chmod.",
                        path.shown
                    );
                    return Err(Error::InvalidRequest(Detail::about(&path.shown, message)).into());
                }
                // Check now that the file can be written. A refusal later would need a recovery.
                path.folder.open_to_write(path.name()).map_err(&failed)?;
                entry.in_place = Some((loaded.bytes.len(), wanted.bytes.len()));
                return Ok(Staged { entry, in_place: Some((loaded.clone(), &wanted.bytes)) });
            }
        }
        if let Some(loaded) = &held.loaded {
            let old = Wanted {
                bytes: loaded.bytes.clone(),
                identity: Identity::Loaded(*index),
                executable: None,
            };
            self.make_sibling(path, Sibling::Old, &old, false).map_err(&failed)?;
        }
        Ok(Staged { entry, in_place: None })
    }

    /// Makes a synced sibling with the `wanted` content. It is a hard link if a loaded file already
    /// has those bytes, and otherwise a copy. With `exact`, this returns false if the copy cannot
    /// have all the original's attributes.
    fn make_sibling(
        &self,
        path: &OpenPath,
        kind: Sibling,
        wanted: &Wanted,
        exact: bool,
    ) -> io::Result<bool> {
        let (io, folder, name) = (&self.disk.io, &path.folder, path.sibling(kind));
        folder.remove(&name)?;
        let (original, mode) = match wanted.identity {
            Identity::New(mode) => (None, mode),
            Identity::Loaded(index) => {
                let LockedFile { path, loaded, .. } = &self.files[index];
                let loaded = loaded.as_ref().ok_or(ErrorKind::NotFound)?;
                if loaded.bytes == wanted.bytes
                    && wanted.executable.is_none()
                    && folder.may_remove(&loaded.status)?
                    && folder.link(&name, &path.folder, path.name())?
                {
                    return Ok(true);
                }
                (Some((path, loaded)), Some(loaded.mode()))
            }
        };
        if mode.is_some_and(is_link) {
            return folder.create_symlink(&name, &wanted.bytes).map(|()| true);
        }
        let file = folder.create(&name, if mode.is_some() { 0o600 } else { 0o666 })?;
        let adopted = match original {
            Some((path, loaded)) => {
                let original = path.folder.open(path.name())?.ok_or(ErrorKind::NotFound)?;
                attributes::adopt(io, &file, &io.status(&file)?, &original, &loaded.status)?
            }
            None => false,
        };
        if exact && !adopted {
            return folder.remove(&name).map(|()| false);
        }
        // Under another owner, the set-user and set-group bits would mean something else.
        let mut mode = mode.map(|mode| if adopted { mode } else { mode & 0o777 });
        if let Some(executable) = wanted.executable {
            mode = Some(with_executable(mode.unwrap_or(io.status(&file)?.mode), executable));
        }
        if let Some(mode) = mode.filter(|_| !adopted || wanted.executable.is_some()) {
            attributes::set_mode(io, &file, mode)?;
        }
        attributes::fill(io, &file, &wanted.bytes, mode)?;
        original.inspect(|_| io.start_write_back(&file));
        Ok(true)
    }

    /// Completes the journal, and makes it and the siblings durable before any file changes.
    fn seal(&self, journal: &mut Writer, plan: &[Staged<'_>]) -> io::Result<()> {
        let entries: Vec<_> = plan.iter().map(|staged| &staged.entry).collect();
        journal.append(&journal::json_line(&entries))?;
        for (old, new) in plan.iter().filter_map(|staged| staged.planned().1) {
            journal.append(old)?;
            journal.append(new)?;
        }
        let checksum = journal.checksum.finalize();
        journal.append(checksum.as_bytes())?;
        self.disk.io.sync(&journal.file)?;
        self.sync_folders(plan)?;
        let mut parents = HashSet::new();
        for staged in plan.iter().filter(|staged| staged.entry.old.is_none()) {
            let key = &self.files[staged.entry.file].path.key;
            if parents.insert(key.path().parent()) {
                self.disk.sync_ancestors(key)?;
            }
        }
        self.disk.sync_state_once(&journal.folder)?;
        journal.enter(Phase::Applying)?;
        journal.folder.sync()
    }

    fn sync_folders(&self, plan: &[Staged<'_>]) -> io::Result<()> {
        let mut synced = HashSet::new();
        let held = plan.iter().map(|staged| &self.files[staged.entry.file]);
        held.filter(|held| held.marked && synced.insert(held.path.key.path().parent()))
            .try_for_each(|held| held.path.folder.sync())
    }

    /// Changes one file, unless a program that takes no lock has changed it since it was loaded.
    fn apply(&self, staged: &Staged<'_>, touched: &mut usize) -> Result<(), Failure> {
        let LockedFile { path, loaded, .. } = &self.files[staged.entry.file];
        let (folder, new) = (&path.folder, path.sibling(Sibling::New));
        let mut change = || {
            let Some(loaded) = loaded else {
                return folder.rename_exclusively(&new, path.name());
            };
            let Some((_, bytes)) = &staged.in_place else {
                let mut file =
                    if is_link(loaded.mode()) { None } else { folder.open(path.name())? };
                return self.disk.replace(
                    path,
                    &mut file,
                    loaded,
                    staged.entry.new.map(|_| Sibling::New),
                );
            };
            let file = folder.open_to_write(path.name())?;
            if !self.disk.is_unchanged(path, Some(&file), loaded)? {
                return Ok(false);
            }
            // Even a write that fails may have changed a part.
            *touched += 1;
            self.disk.io.overwrite(&file, bytes)?;
            *touched -= 1;
            Ok(true)
        };
        if !change().map_err(path.failed_unless_gone("write"))? {
            return Err(Reason::Changed.into());
        }
        *touched += 1;
        Ok(())
    }

    fn take_back(
        &self,
        journal: &mut Writer,
        touched: &[Staged<'_>],
        attempt: &mut Attempt,
    ) -> io::Result<()> {
        for staged in touched.iter().rev() {
            let path = &self.files[staged.entry.file].path;
            self.disk.restore(path, &staged.planned(), &journal.location, attempt)?;
        }
        journal.enter(Phase::Finished)?;
        journal.folder.sync()
    }

    /// Removes the siblings and the journal. If the last phase is not `durable`, a power cut could
    /// bring back the previous one, so everything is left for the next call to finish.
    fn finish(&mut self, journal: Writer, rewrites: &[Rewrite], durable: bool) {
        let remove_siblings = || {
            parallel::try_map(rewrites, |(index, _)| match &self.files[*index] {
                LockedFile { path, marked: true, .. } => path.remove_staged(),
                _ => Ok(()),
            })
        };
        let clean = durable
            && remove_siblings()
                // A marker left by a crash from here on must not name a journal that is gone.
                .and_then(|_| self.markers.iter().try_for_each(|(marker, _)| marker.set_len(0)))
                .and_then(|()| journal.folder.remove(&journal.phase.name(&journal.location.id)))
                .is_ok();
        if !clean {
            drop(journal);
            self.abandon();
        }
    }
}

/// A file's change, ready to be applied.
struct Staged<'a> {
    entry: Entry,
    in_place: Option<(Loaded, &'a [u8])>,
}

impl Staged<'_> {
    fn planned(&self) -> Planned<'_> {
        (self.entry.clone(), self.in_place.as_ref().map(|(old, new)| (&old.bytes[..], *new)))
    }
}
