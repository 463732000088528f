//! The threads that all instances of a process share.
//!
//! There are at most 24: one for the actors, 19 for I/O (`workers`), one that closes files, and
//! three that help with large transactions (`commit/parallel.rs` in the core).

use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Weak};

use actix::{ArbiterHandle, System};
use fileward_core::api::Result;
use parking_lot::Mutex;

use crate::closer::ClosingThread;
use crate::pending::stopped;
use crate::threads::Threads;
use crate::workers::Workers;

/// The shared threads, which start when first needed and end when this is dropped. Each running
/// instance holds a reference.
pub(crate) struct Runtime {
    pub threads: Arc<Threads>,
    pub workers: Arc<Workers>,
    pub closing: Arc<ClosingThread>,
    system: Mutex<Option<System>>,
}

impl Runtime {
    /// Returns the process's runtime, and creates it if there is none.
    pub fn shared() -> Arc<Self> {
        static CURRENT: Mutex<Weak<Runtime>> = Mutex::new(Weak::new());
        let mut current = CURRENT.lock();
        current.upgrade().unwrap_or_else(|| {
            let threads = Arc::<Threads>::default();
            let runtime = Arc::new(Self {
                workers: Workers::new("fileward-io", threads.clone()),
                closing: ClosingThread::new(threads.clone()),
                system: Mutex::default(),
                threads,
            });
            *current = Arc::downgrade(&runtime);
            runtime
        })
    }

    /// The actors' thread.
    pub fn arbiter(&self) -> Result<ArbiterHandle> {
        let mut system = self.system.lock();
        // A caller's code on that thread can stop the system. Later instances then get a new one.
        if let Some(system) = system.as_ref().filter(|it| it.arbiter().alive()) {
            return Ok(system.arbiter().clone());
        }
        system.take().iter().for_each(System::stop);
        Ok(system.insert(self.start_system()?).arbiter().clone())
    }

    fn start_system(&self) -> Result<System> {
        let (sender, receiver) = crossbeam_channel::bounded(1);
        self.threads.start("fileward-actors", move || {
            // Callers' futures run here too, and may need timers and sockets.
            match tokio::runtime::Builder::new_current_thread().enable_all().build() {
                Ok(runtime) => {
                    let runner = System::with_tokio_rt(|| runtime);
                    let _ = sender.send(Ok(System::current()));
                    let _ = runner.run();
                }
                Err(cause) => drop(sender.send(Err(cause))),
            }
        })?;
        Ok(receiver.recv().map_err(|_| stopped())??)
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        self.system.get_mut().iter().for_each(System::stop);
        self.workers.close();
        self.closing.stop();
        self.threads.are_ending.store(true, SeqCst);
    }
}
