//! Finds this instance's database, and makes, moves or sets aside files on the way.

use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;

use super::connection::{Database, Fault};
use super::files::{DAMAGED, Files};
use super::import::import;
use super::view::View;
use crate::fs::Disk;

/// An open database, as this instance sees it.
pub(super) struct Opened {
    pub database: Database,
    pub view: View,
    files: Files,
}

pub(super) struct Opener {
    pub disk: Arc<Disk>,
    /// The notice that a damaged database was set aside, until a caller takes it.
    pub notice: Mutex<Option<String>>,
}

impl Opener {
    /// `None` if there is no database and none is to be made.
    pub fn open(&self, create: bool) -> Result<Option<Opened>, Fault> {
        let (disk, tree) = (&self.disk, self.disk.work_tree());
        let old = tree.as_ref().and_then(|_| self.store_in_root());
        let create = create || old.is_some();
        let found = match create {
            true => Some(disk.make_store(tree.as_ref())?),
            false => disk.find_store(tree.as_ref())?,
        };
        let Some(files) = found.map(Files::new) else { return Ok(None) };
        // An empty file is one that another process is making, or was killed making.
        let lock = match files.status()?.is_some_and(|status| status.size > 0) {
            true => None,
            false if create => Some(files.lock()?),
            false => return Ok(None),
        };
        lock.iter().try_for_each(|lock| lock.create())?;
        let id = files.status()?.ok_or(Fault::Replaced)?.id;
        let database = Database::open(files.database(), id, disk.io.sync);
        drop(lock);
        let database = database.map_err(|fault| self.mend(&files, id, fault))?;
        let base = tree.map_or_else(|| disk.roots.first().into(), |tree| tree.top);
        let opened = Opened { database, view: View { disk: disk.clone(), base }, files };
        old.map(|old| self.move_in(&old, &opened)).transpose()?;
        Ok(Some(opened))
    }

    /// The first root's own store: one of format 1, or one from before `git init`.
    fn store_in_root(&self) -> Option<Files> {
        let files = Files::new(self.disk.find_state(self.disk.roots.first()).ok()??);
        files.status().ok()?.map(|_| files)
    }

    fn move_in(&self, files: &Files, new: &Opened) -> Result<(), Fault> {
        let unmoved = |fault| Fault::Unmoved(files.path.clone(), Box::new(fault));
        let lock = files.lock().map_err(|cause| unmoved(cause.into()))?;
        let Some(status) = files.status()? else { return Ok(()) };
        let moved =
            Database::open(files.database(), status.id, self.disk.io.sync).and_then(|old| {
                old.require_writable()?;
                import(&new.database, &old, &lock, &new.view).map_err(|fault| {
                    // The error does not say which of the two databases is damaged.
                    match fault.is_damage() && !new.database.is_intact() {
                        true => self.mend_opened(new, fault),
                        false => fault,
                    }
                })
            });
        match moved {
            Err(fault) if fault.is_damage() => {
                lock.set_aside(status.id)?;
                Err(self.tell(files, &fault))
            }
            Err(Fault::Replaced) => Err(Fault::Replaced),
            moved => moved.map_err(unmoved),
        }
    }

    /// Sets the database aside if `fault` shows that it is damaged, and then returns `Replaced`.
    pub fn mend_opened(&self, opened: &Opened, fault: Fault) -> Fault {
        self.mend(&opened.files, opened.database.id, fault)
    }

    fn mend(&self, files: &Files, id: (u64, u64), fault: Fault) -> Fault {
        if !fault.is_damage() {
            return fault;
        }
        match files.lock().and_then(|lock| lock.set_aside(id)) {
            Ok(()) => self.tell(files, &fault),
            Err(cause) => Fault::Damaged(cause),
        }
    }

    fn tell(&self, files: &Files, fault: &Fault) -> Fault {
        let notice = format!(
            "The store was damaged ({fault}), and was set aside as {}. A new one was started: \
             earlier changes cannot be undone, and files must be read again.",
            files.path.join(DAMAGED).display()
        );
        tracing::warn!("{notice}");
        *self.notice.lock() = Some(notice);
        Fault::Replaced
    }

    /// The store's folder, for a message.
    pub fn folder(&self) -> PathBuf {
        let tree = self.disk.work_tree();
        match (self.disk.find_store(tree.as_ref()), tree) {
            (Ok(Some((_, path))), _) => path,
            (_, Some(tree)) => tree.git_folder.join("fileward"),
            (_, None) => self.disk.state_path(),
        }
    }
}
