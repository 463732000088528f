//! Lets the disk work on many files of one transaction at once.

const MAX_THREADS: usize = 8;
/// Below this, starting a thread costs more than it saves.
const ITEMS_PER_THREAD: usize = 8;

/// Maps `items` in order, on several threads if they are many. Gives the first error, once all
/// threads have stopped.
pub(crate) fn try_map<'a, T: Sync, U: Send, E: Send>(
    items: &'a [T],
    work: impl Fn(&'a T) -> Result<U, E> + Sync,
) -> Result<Vec<U>, E> {
    let run = |share: &'a [T]| share.iter().map(&work).collect::<Result<Vec<U>, E>>();
    let mut shares = items.chunks(items.len().div_ceil(MAX_THREADS).max(ITEMS_PER_THREAD));
    let first = shares.next().unwrap_or_default();
    std::thread::scope(|scope| {
        let start =
            |share| (share, std::thread::Builder::new().spawn_scoped(scope, move || run(share)));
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
