//! Takes back a transaction whose process died, without overwriting what anyone did since.

use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind};
use std::path::Path;

use super::attempt::Attempt;
use super::journal::{self, Header, Location, Phase, Planned, Pointer};
use super::lockfile::{self, Owner};
use crate::api::{Detail, Error};
use crate::fs::{Disk, Failure, Intent, Key, OpenPath, Reason, Sibling, is_state_name};
use crate::hash::Hash;
use crate::mode::is_link;
use crate::sys::{self, Folder, Status, is_denied, unless};

const KEPT_FOLDER: &str = "recovered";

impl Disk {
    fn journal_folder(&self, state: &Path) -> io::Result<Option<Folder>> {
        match unless(ErrorKind::NotFound, self.io.folder(state))? {
            Some(state) => state.child(journal::FOLDER.as_ref()),
            None => Ok(None),
        }
    }

    /// The journal that a dead marker names. `None` if it is known to be gone.
    pub(crate) fn find_journal(
        &self,
        path: &OpenPath,
        pointer: &Pointer,
    ) -> Result<Option<Location>, Failure> {
        let named = pointer.state.to_path();
        let out_of_reach = |why: String| {
            let message = format!(
                "File {} is part of an interrupted change, whose journal {} {why}. Read the file \
                 with fileward on that root, as the user who owns the journal. If that journal is \
                 gone for good, remove {} beside the file.",
                path.shown,
                named.join(journal::FOLDER).join(Phase::Applying.name(&pointer.id)).display(),
                path.sibling(Sibling::Transaction).display(),
            );
            Failure::from(Error::Io(Detail::about(&path.shown, message)))
        };
        let (Some(named_root), Some(name)) =
            (named.parent(), named.file_name().filter(|name| is_state_name(name)))
        else {
            return Ok(None);
        };
        // The tree may have been moved, or be mounted elsewhere in this container.
        let mut seen_its_root = false;
        for root in path
            .key
            .path()
            .ancestors()
            .skip(1)
            .chain(self.roots.all().iter().map(|root| &**root))
            .chain([named_root])
        {
            let Ok(folder) = self.io.folder(root) else { continue };
            let is_its_root =
                folder.own_status().map_err(path.failed("recover"))?.id.1 == pointer.root_inode;
            let state = root.join(name);
            let holds_journal = self.journal_folder(&state).and_then(|folder| {
                let Some(folder) = folder else { return Ok(false) };
                Phase::ALL.iter().try_fold(false, |found, phase| {
                    Ok(found || folder.status(&phase.name(&pointer.id))?.is_some())
                })
            });
            match holds_journal {
                Ok(true) if self.roots.split(root).is_some() => {
                    return Ok(Some(Location { state, id: pointer.id.clone() }));
                }
                Ok(true) => return Err(out_of_reach("is outside the roots".into())),
                Ok(false) => seen_its_root |= is_its_root,
                Err(cause)
                    if is_its_root || self.roots.split(root).is_some() && !is_denied(&cause) =>
                {
                    return Err(out_of_reach(format!("cannot be opened: {cause}")));
                }
                Err(_) => {}
            }
        }
        if seen_its_root { Ok(None) } else { Err(out_of_reach("cannot be seen from here".into())) }
    }

    /// Finds an unfinished journal that may have half rewritten one of these files, which the
    /// caller has locked. A search is needed because the caller's name for the file may have no
    /// marker.
    pub(crate) fn journal_that_rewrites(
        &self,
        ids: &[(u64, u64)],
    ) -> Result<Option<Location>, Failure> {
        let search = |root: &Path| -> io::Result<Option<Location>> {
            let found = unless(ErrorKind::PermissionDenied, self.find_state(root));
            let Some((state_folder, state)) =
                unless(ErrorKind::NotADirectory, found)?.flatten().flatten()
            else {
                return Ok(None);
            };
            let Some(folder) = state_folder.child(journal::FOLDER.as_ref())? else {
                return Ok(None);
            };
            for id in journal_ids(&folder)? {
                let Some(file) = folder.open(&Phase::Applying.name(&id))? else { continue };
                let mut line = Vec::new();
                BufReader::new(file).read_until(b'\n', &mut line)?;
                let members =
                    journal::parse_header(&line).map(|header| header.files).unwrap_or_default();
                let mut shared = members.iter().filter(|member| member.shared);
                if shared.any(|member| {
                    let status = Status::of(&root.join(member.path.to_path()));
                    status.is_ok_and(|status| ids.contains(&status.id))
                }) {
                    return Ok(Some(Location { state, id }));
                }
            }
            Ok(None)
        };
        for root in self.roots.all().iter().filter(|_| !ids.is_empty()) {
            let found = search(root)
                .map_err(|cause| Error::system("look for journals in", root.display(), cause))?;
            if found.is_some() {
                return Ok(found);
            }
        }
        Ok(None)
    }

    /// Recovers the journals of dead processes whose files nobody has asked for since.
    pub(crate) fn sweep_journals(&self, folder: &Folder, state: &Path, attempt: &mut Attempt) {
        for id in journal_ids(folder).unwrap_or_default() {
            let _ = self.recover(&Location { state: state.into(), id }, attempt);
        }
    }

    /// Brings the files of a journal to all old or all new, and removes what it left.
    pub(crate) fn recover(
        &self,
        location: &Location,
        attempt: &mut Attempt,
    ) -> Result<(), Failure> {
        self.try_recover(location, attempt).map_err(|cause| {
            if cause.kind() == ErrorKind::WouldBlock {
                return Reason::Recovery.into();
            }
            let message = format!(
                "Cannot take back an interrupted change from its journal {}: {cause}. Remove the \
                 cause, then try again.",
                location.path(&Phase::Applying.name(&location.id)).display()
            );
            Error::Io(Detail::new(message)).into()
        })
    }

    fn try_recover(&self, location: &Location, attempt: &mut Attempt) -> io::Result<()> {
        let id = &location.id;
        let Some(folder) = self.journal_folder(&location.state)? else { return Ok(()) };
        let Some((file, mut phase)) = take_over(&folder, id)? else { return Ok(()) };
        let status = self.io.status(&file)?;
        let bytes = self.io.read(&file, status.size, u64::MAX)?;
        let header = match journal::parse_header(&bytes) {
            Ok(header) => header,
            // The process died before it had written the first line.
            Err(_) if phase == Phase::Preparing => return folder.remove(&phase.name(id)),
            Err(why) => return Err(io::Error::other(why)),
        };
        let paths = self.paths_of(&header, location, status.owner.0)?;

        if phase == Phase::Applying {
            let mut restored = Vec::new();
            for planned in
                journal::parse_entries(&bytes, &header).map_err(io::Error::other)?.iter().rev()
            {
                let Some(path) = &paths[planned.0.file] else { continue };
                let _lock =
                    if planned.1.is_some() { self.lock_in_place(path, attempt)? } else { None };
                if self.restore(path, planned, location, attempt)? {
                    restored.insert(0, path.shown.clone());
                }
            }
            if !restored.is_empty() {
                attempt.notices.push(format!(
                    "An interrupted change was taken back in {}.",
                    restored.join(", ")
                ));
            }
            folder.rename(&phase.name(id), &Phase::Finished.name(id))?;
            phase = Phase::Finished;
        }
        // Sync before removing the siblings. If a power cut brought back the earlier phase,
        // recovery would need them.
        folder.sync()?;

        for (path, member) in paths.iter().zip(&header.files) {
            if let (Some(path), true) = (path, member.marked) {
                path.remove_marker(Sibling::Transaction)?;
            }
        }
        for made in header.folders.iter().rev() {
            if let Ok(key) = self.member_key(location, &made.to_path())
                && let Ok(Some(path)) = self.open_path(&key, None)
            {
                path.folder.remove_empty_folder(path.name());
            }
        }
        folder.remove(&phase.name(id))
    }

    /// A journal may come with a cloned tree, so its paths are checked like any caller's.
    fn member_key(&self, location: &Location, path: &Path) -> io::Result<Key> {
        let resolved = self.roots.resolve(&location.root().join(path), Intent::ChangeLiteral);
        resolved.map(|(key, _)| key).map_err(io::Error::other)
    }

    /// The paths of the files that are still the journal's. Without its marker a file may have
    /// been changed by other calls since, so it is left alone.
    fn paths_of(
        &self,
        header: &Header,
        location: &Location,
        author: u32,
    ) -> io::Result<Vec<Option<OpenPath>>> {
        let mut paths: Vec<Option<OpenPath>> = Vec::new();
        for member in &header.files {
            let key = self.member_key(location, &member.path.to_path())?;
            let neighbour = paths.last().and_then(Option::as_ref);
            let mut path = self.open_path_near(&key, neighbour, None).map_err(into_io)?;
            if let (Some(found), true) = (&path, member.marked) {
                let marker = found.folder.open(&found.sibling(Sibling::Transaction))?;
                let pointer = marker.map(|marker| Pointer::read(&self.io, &marker)).transpose()?;
                if pointer.flatten().is_none_or(|pointer| pointer.id != location.id) {
                    path = None;
                }
            }
            // Root can open anyone's journal, but must not do anything for it that its author could
            // not.
            if let Some(path) = path.as_ref().filter(|_| author != sys::user()) {
                let proof = if member.marked {
                    path.sibling(Sibling::Transaction)
                } else {
                    path.name().into()
                };
                if path.folder.status(&proof)?.is_some_and(|status| status.owner.0 != author) {
                    return Err(io::Error::other(format!(
                        "only user {author}, who wrote it, can do that"
                    )));
                }
            }
            paths.push(path);
        }
        Ok(paths)
    }

    fn lock_in_place(&self, path: &OpenPath, attempt: &Attempt) -> io::Result<Option<File>> {
        let Ok(Some(mut file)) = path.folder.open(path.name()) else { return Ok(None) };
        let locked = path.folder.lock(path.name(), &mut file)? != sys::Lock::Refused
            || attempt.is_under_lock();
        if locked { Ok(Some(file)) } else { Err(ErrorKind::WouldBlock.into()) }
    }

    /// Durably gives one file its old state, and says whether that changed it. A file that holds
    /// neither state is someone's later work, and stays. Safe to repeat after a crash.
    pub(crate) fn restore(
        &self,
        path: &OpenPath,
        (entry, in_place): &Planned<'_>,
        location: &Location,
        attempt: &mut Attempt,
    ) -> io::Result<bool> {
        let (folder, old) = (&path.folder, path.sibling(Sibling::Old));
        let now = match self.open(path) {
            Ok(opened) => Some(
                opened.map(|opened| self.load(&path.key, &opened)).transpose().map_err(into_io)?,
            ),
            Err(Failure::Fatal(Error::NotAFile(_) | Error::TooLarge(_))) => None,
            Err(failure) => return Err(into_io(failure)),
        };
        let hash = now.as_ref().map(|now| now.as_ref().map(|loaded| Hash::of(&loaded.bytes)));
        let restored = match (in_place, now.flatten()) {
            (Some((old, new)), Some(now))
                if is_mix_of(&now.bytes, old, new) && !is_link(now.mode()) =>
            {
                // Write it even if it reads as the old bytes, since those may not have reached the
                // disk.
                self.io.overwrite(&folder.open_to_write(path.name())?, old)?;
                return Ok(hash != Some(entry.old));
            }
            (None, _) if hash == Some(entry.new) && entry.old.is_none() => {
                folder.remove(path.name()).map(|()| true)?
            }
            // The name of a file that was removed may be taken under another spelling.
            (None, _)
                if hash == Some(entry.new)
                    && folder.status(&old)?.is_some()
                    && (entry.new.is_some() || !path.is_respelled()) =>
            {
                folder.rename(&old, path.name()).map(|()| true)?
            }
            _ if hash == Some(entry.old) => false,
            _ => {
                self.keep_bytes(path, in_place.map(|(old, _)| old), location, entry.file, attempt)?;
                false
            }
        };
        folder.sync().map(|()| restored)
    }

    /// Saves what the transaction had of a file that someone has changed since, and says where.
    fn keep_bytes(
        &self,
        path: &OpenPath,
        in_journal: Option<&[u8]>,
        location: &Location,
        number: usize,
        attempt: &mut Attempt,
    ) -> io::Result<()> {
        let mut notice = format!(
            "An interrupted change was taken back, but {} was changed since and is left as it is.",
            path.shown
        );
        let sibling = |kind| -> io::Result<_> {
            let name = path.sibling(kind);
            match path.folder.status(&name)? {
                Some(status) if is_link(status.mode) => path.folder.read_link(&name).map(Some),
                // If the sibling is still a hard link of the file, it has the later change too.
                Some(status) if !path.folder.leads_to(path.name(), status.id)? => path
                    .folder
                    .open(&name)?
                    .map(|file| self.io.read(&file, status.size, u64::MAX))
                    .transpose(),
                _ => Ok(None),
            }
        };
        let (old, new) = (sibling(Sibling::Old)?, sibling(Sibling::New)?);
        // For a moment after its exchange, `.new` is the old file.
        let new = new.filter(|new| Some(new) != old.as_ref());
        let versions = [
            ("before", "from before that change", in_journal.or(old.as_deref())),
            ("after", "as that change meant them", new.as_deref()),
        ];
        for (ending, meaning, bytes) in versions {
            let Some(bytes) = bytes else { continue };
            let kept = self.keep_copy(&format!("{}-{number}.{ending}", location.id), bytes)?;
            notice += &format!(" Its bytes {meaning} are kept in {kept}.");
        }
        attempt.notices.push(notice);
        Ok(())
    }

    /// Durably saves bytes that have lost their file, and gives their path for a notice.
    pub(super) fn keep_copy(&self, name: &str, bytes: &[u8]) -> io::Result<String> {
        let (folder, path) = self.state_subfolder(KEPT_FOLDER)?;
        folder.remove(name.as_ref())?;
        self.io.overwrite(&folder.create(name.as_ref(), 0o600)?, bytes)?;
        folder.sync()?;
        self.sync_state()?;
        Ok(self.roots.relative(&path.join(name)).display().to_string())
    }
}

fn journal_ids(folder: &Folder) -> io::Result<Vec<String>> {
    let names = folder.names()?;
    let ids = names.iter().filter_map(|name| Some(name.split_once('.')?.0));
    Ok(ids.filter(|id| journal::is_id(id)).map(String::from).collect())
}

/// Locks a dead process's journal. The phases are tried in their order, so that the journal is
/// found even if it is renamed meanwhile.
fn take_over(folder: &Folder, id: &str) -> io::Result<Option<(File, Phase)>> {
    for phase in Phase::ALL {
        match lockfile::inspect(folder, &phase.name(id))? {
            Owner::Nobody => {}
            Owner::Live => return Err(ErrorKind::WouldBlock.into()),
            Owner::Dead(file) => return Ok(Some((file, phase))),
        }
    }
    Ok(None)
}

/// Whether `bytes` could result from an interrupted write of `new` over `old`, or of `old` back
/// over that. Blocks past the shorter one's end may have been added to the file but not yet filled.
fn is_mix_of(bytes: &[u8], old: &[u8], new: &[u8]) -> bool {
    let shorter = old.len().min(new.len());
    (shorter..=old.len().max(new.len())).contains(&bytes.len())
        && bytes.iter().enumerate().all(|(at, byte)| {
            old.get(at) == Some(byte) || new.get(at) == Some(byte) || (at >= shorter && *byte == 0)
        })
}

fn into_io(failure: Failure) -> io::Error {
    match failure {
        Failure::Retry(_) => ErrorKind::WouldBlock.into(),
        Failure::Fatal(error) => io::Error::other(error),
    }
}
