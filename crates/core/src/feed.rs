//! Tells the task that makes change events about this instance's own commits.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use parking_lot::Mutex;

use crate::stamp::now;
use crate::store::ChangeRecord;

/// The most changes that are taken in at once. A listener that is further behind misses events.
pub(crate) const MAX_CHANGES: usize = 20_000;

#[derive(Default)]
pub(crate) struct Feed {
    /// Whether there is a listener. Without one, a commit need not take the mutex.
    is_on: AtomicBool,
    listener: Mutex<Option<(Wake, News)>>,
}

pub(crate) type Wake = Box<dyn Fn() + Send>;

/// What was committed since the listener last asked.
#[derive(Default)]
pub(crate) struct News {
    pub has_recorded: bool,
    /// The changes that the history lacks, with no ids and no text.
    pub unrecorded: Vec<ChangeRecord>,
    pub has_overflowed: bool,
}

impl Feed {
    pub fn listen(&self, wake: Option<Wake>) {
        let mut listener = self.listener.lock();
        self.is_on.store(wake.is_some(), SeqCst);
        *listener = wake.map(|wake| (wake, News::default()));
    }

    /// Reports changes. Call this while the files are locked, so that each file's changes are in
    /// order.
    pub fn publish(&self, changes: &[ChangeRecord], are_recorded: bool) {
        if changes.is_empty() || !self.is_on.load(SeqCst) {
            return;
        }
        let Some((wake, news)) = &mut *self.listener.lock() else { return };
        if are_recorded {
            news.has_recorded = true;
        } else if news.unrecorded.len() < MAX_CHANGES {
            news.unrecorded
                .extend(changes.iter().map(|it| ChangeRecord { time: now(), ..it.without_text() }));
        } else {
            news.has_overflowed = true;
        }
        wake();
    }

    pub fn take(&self) -> News {
        self.listener.lock().as_mut().map(|(_, news)| std::mem::take(news)).unwrap_or_default()
    }
}
