//! Starts the runtime's threads, and keeps what is needed to join them.

use std::cell::Cell;
use std::io;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::thread::JoinHandle;

use parking_lot::Mutex;
use tokio::sync::watch;

thread_local! {
    /// Whether the current thread is one of the runtime's.
    pub static IS_SHARED: Cell<bool> = const { Cell::new(false) };
}

#[derive(Default)]
pub(crate) struct Threads {
    handles: Mutex<Vec<JoinHandle<()>>>,
    /// Each thread holds a receiver until its work is done.
    working: watch::Sender<()>,
    /// Set once all have been told to end.
    pub are_ending: AtomicBool,
}

impl Threads {
    pub fn start(&self, name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
        let (mut handles, working) = (self.handles.lock(), self.working.subscribe());
        handles.extract_if(.., |it| it.is_finished()).for_each(|it| drop(it.join()));
        handles.push(std::thread::Builder::new().name(name.into()).spawn(move || {
            IS_SHARED.set(true);
            work();
            drop(working);
        })?);
        Ok(())
    }

    /// If the threads are ending, waits until they are gone.
    pub async fn join_if_ending(&self) {
        if self.are_ending.load(SeqCst) {
            // After this wait the threads have only to exit, so joining them does not block long.
            self.working.closed().await;
            self.handles.lock().drain(..).for_each(|it| drop(it.join()));
        }
    }
}
