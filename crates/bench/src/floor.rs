//! The floor, which is the least that an atomic edit can cost. It makes only the system calls of a
//! commit, with no lock, check, diff or history.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::thread;

use crate::work::{Lane, Until, Work};

/// The floor gets as many threads as fileward's own pool has.
const THREADS: usize = 16;

/// Reads the file, replaces `old`, and commits: temp file, sync, rename, sync of the folder.
pub fn edit(path: &Path, old: &str, new: &str, sync: bool) -> io::Result<()> {
    let mut bytes = fs::read(path)?;
    let start = memchr::memmem::find(&bytes, old.as_bytes())
        .ok_or_else(|| io::Error::other(format!("{} lacks {old}", path.display())))?;
    bytes.splice(start..start + old.len(), new.bytes());

    let temp_path = path.with_extension("tmp");
    let mut temp = File::create_new(&temp_path)?;
    temp.write_all(&bytes)?;
    if sync {
        temp.sync_all()?;
    }
    fs::rename(&temp_path, path)?;
    match path.parent() {
        Some(folder) if sync => File::open(folder)?.sync_all(),
        _ => Ok(()),
    }
}

/// Runs all lanes, one commit for each edit. The lanes of one file take turns on one thread.
pub fn run(work: &mut Work, sync: bool, until: Until) -> io::Result<()> {
    let lanes_per_thread = work.shape.files.div_ceil(THREADS) * work.shape.lanes_per_file;
    thread::scope(|scope| {
        let threads: Vec<_> = (work.lanes.chunks_mut(lanes_per_thread))
            .map(|lanes| scope.spawn(move || take_turns(lanes, sync, until)))
            .collect();
        threads.into_iter().try_for_each(|thread| thread.join().expect("the loop does not panic"))
    })
}

fn take_turns(lanes: &mut [Lane], sync: bool, until: Until) -> io::Result<()> {
    for _ in (0..).take_while(|&edits| !until.reached(edits)) {
        for lane in &mut *lanes {
            let (old, new) = lane.next_edit();
            edit(&lane.path, &old, &new, sync)?;
            lane.done += 1;
        }
    }
    Ok(())
}
