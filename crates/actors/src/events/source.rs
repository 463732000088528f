//! Where an instance's events come from. All of this blocks, so it runs on the I/O pool.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use fileward_core::Engine;
use fileward_core::api::Result;
use fileward_core::ops::watch::{Entry, Tail};
use tokio::sync::Notify;

/// How often the store is checked for other processes' changes.
const POLL: Duration = Duration::from_millis(100);
/// The least average time between two checks in the whole process. With very many instances, each
/// one therefore checks less often than `POLL`.
const POLL_SHARE: Duration = Duration::from_millis(1);

/// Counts the instances that poll: each of them holds a clone.
static POLLING: LazyLock<Arc<()>> = LazyLock::new(Arc::default);

#[derive(Default)]
pub(super) struct Source {
    polling: Option<Arc<()>>,
    tail: Option<Tail>,
    #[cfg(feature = "outside")]
    outside: Option<super::outside::Folders>,
}

impl Source {
    /// Returns what has happened since the last call. Only `must_look` ensures that nothing is left
    /// for a later call.
    pub fn read(&mut self, engine: &Engine, must_look: bool) -> Vec<Entry> {
        let Some(tail) = &mut self.tail else { return Vec::new() };
        #[cfg(feature = "outside")]
        if let Some(outside) = &mut self.outside {
            return outside.read(engine, tail, must_look);
        }
        tail.read(engine, must_look)
    }

    /// Starts to follow the history if it does not yet, and gives the changes since `after`.
    pub fn replay(&mut self, engine: &Engine, after: Option<u64>) -> Result<Vec<Entry>> {
        self.polling = Some(POLLING.clone());
        let tail = match &mut self.tail {
            Some(tail) => tail,
            none => none.insert(Tail::new(engine)?),
        };
        after.map_or(Ok(Vec::new()), |after| tail.replay(engine, after))
    }

    /// The longest time until the next read.
    pub fn pause(&self) -> Duration {
        #[cfg(feature = "outside")]
        if let Some(pause) = self.outside.as_ref().and_then(|outside| outside.pause()) {
            return pause;
        }
        POLL.max(POLL_SHARE * self.polling.as_ref().map_or(0, Arc::strong_count) as u32)
    }

    #[cfg(feature = "outside")]
    pub fn watch_outside(&mut self, engine: &Engine, wake: &Arc<Notify>) -> Result<()> {
        if self.outside.is_none() {
            self.outside = Some(super::outside::Folders::watch(engine, wake.clone())?);
        }
        Ok(())
    }

    #[cfg(not(feature = "outside"))]
    pub fn watch_outside(&mut self, _: &Engine, _: &Arc<Notify>) -> Result<()> {
        let message = "Watching outside writers needs fileward's cargo feature `outside`.";
        Err(fileward_core::api::Error::invalid(message))
    }

    pub fn unwatch_outside(&mut self) {
        #[cfg(feature = "outside")]
        self.outside.take();
    }
}
