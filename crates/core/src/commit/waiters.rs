//! Serves the processes that wait for one file in the order that they came.
//!
//! Each waiter has a slot in a hidden sibling, where it writes when it arrived and when it last
//! looked. Nobody tries the lock while an earlier waiter is listed. The list only sets the order,
//! and the lock still keeps others out. So the list needs no lock, and any failure here is ignored.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::sync::Arc;

use crate::fs::{OpenPath, Reason, Sibling};
use crate::stamp::now;
use crate::sys::{Folder, attributes};

const SLOTS: usize = 256;
const SLOT_BYTES: usize = 16;
/// A waiter that has not looked for this many microseconds is dead or stopped, and is passed over.
const SILENCE: u64 = 50_000;

/// A batch's place among the waiters. Dropping it gives the place up.
#[derive(Default)]
pub(crate) struct Waiter {
    /// When it first had to wait.
    arrived: Option<u64>,
    listed: Option<Listing>,
}

struct Listing {
    folder: Arc<Folder>,
    name: OsString,
    arrived: u64,
}

/// The list as it was read: when each slot's waiter arrived, or `None` if the slot is free.
struct List {
    file: File,
    slots: Vec<Option<u64>>,
}

impl Waiter {
    /// Notes that the file was busy. The next check adds this waiter to the list.
    pub fn start(&mut self) {
        self.arrived.get_or_insert_with(now);
    }

    /// Fails while another process has waited for longer.
    pub fn check(&mut self, path: &OpenPath) -> Result<(), Reason> {
        let (folder, name) = (&path.folder, path.sibling(Sibling::Waiters));
        let Ok(Some(list)) = List::read(folder, &name, self.arrived.is_some()) else {
            return Ok(());
        };
        let Some(arrived) = self.arrived else {
            return if list.remove_if_unused(folder, &name, None) {
                Ok(())
            } else {
                Err(Reason::NotNext)
            };
        };
        // Start at a varying slot, or two that arrive together would both take the first free one.
        let free = (0..SLOTS)
            .map(|n| (arrived as usize % 16 + n) % SLOTS)
            .find(|n| list.get(*n).is_none());
        if let Some(slot) = list.slot_of(arrived).or(free) {
            let _ = list.write(folder, slot, [arrived, now()]);
        }
        // If the folder was replaced during the wait, there is a list to leave in each of the two.
        let id = |folder: &Folder| folder.own_status().ok().map(|status| status.id);
        self.listed.take_if(|listed| id(&listed.folder) != id(folder));
        self.listed.get_or_insert_with(|| Listing { folder: folder.clone(), name, arrived });
        if list.slots.iter().flatten().any(|other| *other < arrived) {
            Err(Reason::NotNext)
        } else {
            Ok(())
        }
    }
}

/// Removes a list that holds only dead waiters, which could not remove it themselves.
pub(super) fn remove_abandoned_list(path: &OpenPath) {
    let name = path.sibling(Sibling::Waiters);
    if let Ok(Some(list)) = List::read(&path.folder, &name, false) {
        list.remove_if_unused(&path.folder, &name, None);
    }
}

impl Drop for Listing {
    fn drop(&mut self) {
        if let Ok(Some(list)) = List::read(&self.folder, &self.name, false) {
            if let Some(slot) = list.slot_of(self.arrived) {
                let _ = list.write(&self.folder, slot, [0, 0]);
            }
            // Read again, or two that leave together would each leave the list to the other.
            if let Ok(Some(list)) = List::read(&self.folder, &self.name, false) {
                list.remove_if_unused(&self.folder, &self.name, Some(self.arrived));
            }
        }
    }
}

impl List {
    fn read(folder: &Folder, name: &OsString, create: bool) -> io::Result<Option<List>> {
        let file = match folder.status(name)? {
            // A link that someone has put here must not get another file written to.
            Some(status) if status.links > 1 => return Ok(None),
            Some(_) => folder.open_to_write(name)?,
            None if create => {
                let file = folder.create(name, 0o666)?;
                attributes::set_mode(&folder.io, &file, 0o666)?;
                file
            }
            None => return Ok(None),
        };
        let size = (SLOTS * SLOT_BYTES) as u64;
        let (bytes, now) = (folder.io.read(&file, size, size)?, now());
        let (numbers, _) = bytes.as_chunks();
        let slots = numbers.chunks_exact(2).map(|slot| {
            let [arrived, looked] = [slot[0], slot[1]].map(u64::from_le_bytes);
            (looked.abs_diff(now) < SILENCE).then_some(arrived)
        });
        Ok(Some(List { file, slots: slots.collect() }))
    }

    fn get(&self, slot: usize) -> Option<u64> {
        self.slots.get(slot).copied().flatten()
    }

    fn slot_of(&self, arrived: u64) -> Option<usize> {
        self.slots.iter().position(|slot| *slot == Some(arrived))
    }

    fn write(&self, folder: &Folder, slot: usize, times: [u64; 2]) -> io::Result<()> {
        let bytes = times.map(u64::to_le_bytes);
        folder.io.write_at(&self.file, bytes.as_flattened(), (slot * SLOT_BYTES) as u64)
    }

    /// Removes the list if nobody but `own` is on it, and says whether that was so.
    fn remove_if_unused(&self, folder: &Folder, name: &OsString, own: Option<u64>) -> bool {
        let is_unused = self.slots.iter().all(|slot| slot.is_none() || *slot == own);
        if is_unused {
            let _ = folder.remove(name);
        }
        is_unused
    }
}
