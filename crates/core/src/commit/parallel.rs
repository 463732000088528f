//! Lets the disk work on many files of one transaction at once.

use parking_lot::Mutex;

/// How many more threads the process may start for this. All transactions share them.
static SPARE_THREADS: Mutex<usize> = Mutex::new(3);
/// Below this, starting a thread costs more than it saves.
const ITEMS_PER_THREAD: usize = 8;

/// The right to start this many threads, until it is dropped.
struct Permits(usize);

impl Permits {
    fn up_to(wanted: usize) -> Self {
        let mut spare = SPARE_THREADS.lock();
        let taken = wanted.min(*spare);
        *spare -= taken;
        Self(taken)
    }
}

impl Drop for Permits {
    fn drop(&mut self) {
        *SPARE_THREADS.lock() += self.0;
    }
}

/// Maps `items` in order, on several threads if they are many. Gives the first error, once all
/// threads have stopped.
pub(crate) fn try_map<'a, T: Sync, U: Send, E: Send>(
    items: &'a [T],
    work: impl Fn(&'a T) -> Result<U, E> + Sync,
) -> Result<Vec<U>, E> {
    let run = |share: &'a [T]| share.iter().map(&work).collect::<Result<Vec<U>, E>>();
    let permits = Permits::up_to(items.len().saturating_sub(1) / ITEMS_PER_THREAD);
    let mut shares = items.chunks(items.len().div_ceil(permits.0 + 1).max(ITEMS_PER_THREAD));
    let first = shares.next().unwrap_or_default();
    std::thread::scope(|scope| {
        let start = |share| {
            let thread = std::thread::Builder::new().name("fileward-commit".into());
            (share, thread.spawn_scoped(scope, move || run(share)))
        };
        let others: Vec<_> = shares.map(start).collect();
        let mut all = run(first)?;
        for (share, thread) in others {
            all.extend(match thread {
                Ok(thread) => {
                    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
                }
                Err(_) => run(share),
            }?);
        }
        Ok(all)
    })
}
