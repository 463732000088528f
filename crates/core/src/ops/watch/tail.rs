//! Follows the history as all processes add to it. Ids grow in the order of commits, so one id is
//! enough to mark the position.

use super::audience::{Entry, Kind};
use super::poll::Poll;
use crate::api::Result;
use crate::engine::Engine;
use crate::feed::MAX_CHANGES;
use crate::store::{Filter, Records};

const GAP: &str = "The history no longer has all changes since the last event.";
const TOO_MANY: &str = "There were too many changes at once.";

/// A position in the history. An instance has at most one at a time.
pub struct Tail {
    /// The id of the last change that was read, or 0.
    cursor: u64,
    poll: Poll,
    is_failing: bool,
}

impl Tail {
    /// Arranges for `wake` to be called after each of this instance's commits, while the files are
    /// still locked.
    pub fn listen(engine: &Engine, wake: impl Fn() + Send + 'static) {
        engine.feed.listen(Some(Box::new(wake)));
    }

    /// Removes the callback that [`Self::listen`] set.
    pub fn stop_listening(engine: &Engine) {
        engine.feed.listen(None);
    }

    /// Starts at the end of the history.
    pub fn new(engine: &Engine) -> Result<Self> {
        let cursor = with_history(engine, |store| store.newest_change())?;
        Ok(Self { cursor, poll: Poll::new(), is_failing: false })
    }

    /// Returns what has happened since the last call. Unless `must_look` is set, another process's
    /// change may be left for a later call.
    pub fn read(&mut self, engine: &Engine, must_look: bool) -> Vec<Entry> {
        let (news, mut entries) = (engine.feed.take(), Vec::new());
        let is_due = engine.history().is_some_and(|it| self.poll.is_due(&engine.disk, it));
        if is_due || must_look || news.has_recorded || !news.unrecorded.is_empty() {
            let read = with_history(engine, |store| self.advance(store));
            let was_failing = std::mem::replace(&mut self.is_failing, read.is_err());
            match read {
                Ok(read) => entries = read,
                Err(_) if was_failing => {}
                Err(error) => entries.push(Entry::missed(error.to_string())),
            }
        }
        for change in news.unrecorded {
            let is_later = |it: &&Entry| matches!(&it.0, Kind::Change(it) if it.id > 0 && it.time > change.time);
            let place = entries.len() - entries.iter().rev().take_while(is_later).count();
            entries.insert(place, Entry(Kind::Change(change)));
        }
        entries.extend(news.has_overflowed.then(|| Entry::missed(TOO_MANY)));
        entries
    }

    /// The changes after the id `after`, up to this position.
    pub fn replay(&self, engine: &Engine, after: u64) -> Result<Vec<Entry>> {
        if engine.history().is_none() {
            return Ok(vec![Entry::missed("No history is kept, so earlier changes are unknown.")]);
        }
        with_history(engine, |store| between(store, after, self.cursor))
    }

    fn advance(&mut self, store: &dyn Records) -> Result<Vec<Entry>> {
        let newest = store.newest_change()?;
        // There is nothing new, or an empty store has replaced the old one. In that case its first
        // change will reveal the gap.
        if newest == 0 || newest == self.cursor {
            return Ok(Vec::new());
        }
        let entries = between(store, self.cursor, newest)?;
        self.cursor = newest;
        Ok(entries)
    }
}

/// The changes after `after` and up to `last`, oldest first.
fn between(store: &dyn Records, after: u64, last: u64) -> Result<Vec<Entry>> {
    let after = after.min(i64::MAX as u64);
    let filter = Filter { after, before: Some(last + 1), limit: MAX_CHANGES, ..Filter::default() };
    let changes = store.changes(&filter)?;
    // Ask for a gap after listing the changes, so that a pruning between the two queries is
    // noticed.
    let gap = store.has_gap_after(after)?.then_some(GAP);
    let missed = gap.or((changes.len() == MAX_CHANGES).then_some(TOO_MANY)).map(Entry::missed);
    Ok(missed
        .into_iter()
        .chain(changes.into_iter().rev().map(|it| Entry(Kind::Change(it))))
        .collect())
}

fn with_history<T: Default>(
    engine: &Engine,
    query: impl FnOnce(&dyn Records) -> Result<T>,
) -> Result<T> {
    engine.history().map_or(Ok(T::default()), |store| briefly(store, query))
}

/// Runs a query, and closes the connection again if the query had to open it. Watching an idle root
/// then holds no descriptors.
pub(super) fn briefly<T>(store: &dyn Records, query: impl FnOnce(&dyn Records) -> T) -> T {
    let (before, answer) = (store.connection_id(), query(store));
    if store.connection_id() != before {
        store.close();
    }
    answer
}

#[cfg(all(test, feature = "sqlite"))]
mod tests {
    use super::*;
    use crate::engine::Options;
    use crate::store::{ChangeRecord, Entries, FileRecord};

    #[test]
    fn a_change_just_before_a_replay_is_left_to_the_next_read() {
        let folder = tempfile::tempdir().unwrap();
        let options = Options { roots: vec![folder.path().into()], ..Options::default() };
        let engine = Engine::new(options).unwrap();
        let mut tail = Tail::new(&engine).unwrap();
        let (source, before, after, delta, snapshot) = Default::default();
        let file = FileRecord {
            path: "a".into(),
            source,
            before,
            after,
            delta,
            snapshot,
            ..FileRecord::default()
        };
        let changes = vec![ChangeRecord { files: vec![file], ..ChangeRecord::default() }];
        let entries = Entries { changes, ..Entries::default() };
        engine.history().unwrap().save(&entries.into(), false).unwrap();
        assert_eq!(
            (tail.replay(&engine, 0).unwrap().len(), tail.read(&engine, true).len()),
            (0, 1)
        );
    }
}
