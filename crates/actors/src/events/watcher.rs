//! The process's one watcher of folders, on one thread, which lasts while any instance uses it.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use notify::event::EventKindMask as Kinds;
use notify::{Config, Event, RecommendedWatcher, RecursiveMode, Watcher as _};
use parking_lot::Mutex;

use super::inbox::Inbox;

/// For each watched folder, the inboxes that get its reports.
type Routes = Mutex<HashMap<PathBuf, Vec<Arc<Inbox>>>>;

pub(super) struct Watcher {
    /// The methods of this watcher wait for its thread, and that thread locks `routes`. Calling one
    /// of them with `routes` locked could deadlock.
    system: Mutex<RecommendedWatcher>,
    routes: Arc<Routes>,
}

impl Watcher {
    pub fn shared() -> notify::Result<Arc<Self>> {
        static SHARED: Mutex<Weak<Watcher>> = Mutex::new(Weak::new());
        let mut shared = SHARED.lock();
        if let Some(watcher) = shared.upgrade() {
            return Ok(watcher);
        }
        let routes = Arc::<Routes>::default();
        let (kinds, known) = (
            Kinds::CREATE | Kinds::REMOVE | Kinds::MODIFY_DATA | Kinds::MODIFY_NAME,
            routes.clone(),
        );
        let config = Config::default().with_event_kinds(kinds).with_follow_symlinks(false);
        let system = RecommendedWatcher::new(move |event| route(&known, event), config)?.into();
        let watcher = Arc::new(Self { system, routes });
        *shared = Arc::downgrade(&watcher);
        Ok(watcher)
    }

    /// Reports what happens directly in `folder`. A recursive watch could not skip ignored folders.
    pub fn add(&self, folder: &Path, inbox: &Arc<Inbox>) -> notify::Result<()> {
        let mut system = self.system.lock();
        let mut routes = self.routes.lock();
        let inboxes = routes.entry(folder.into()).or_default();
        if !inboxes.iter().any(|it| Arc::ptr_eq(it, inbox)) {
            inboxes.push(inbox.clone());
        }
        drop(routes);
        // Watch it even if it is watched already, as it may be a new folder with the same name.
        system.watch(folder, RecursiveMode::NonRecursive)
    }

    pub fn remove(&self, folder: &Path, inbox: &Arc<Inbox>) {
        let mut system = self.system.lock();
        let mut routes = self.routes.lock();
        let Some(inboxes) = routes.get_mut(folder) else { return };
        inboxes.retain(|it| !Arc::ptr_eq(it, inbox));
        if inboxes.is_empty() {
            routes.remove(folder);
            drop(routes);
            // The watch of a folder that is gone has ended by itself.
            let _ = system.unwatch(folder);
        }
    }
}

fn route(routes: &Routes, event: notify::Result<Event>) {
    let routes = routes.lock();
    match event {
        Ok(event) if !event.need_rescan() => {
            for path in &event.paths {
                let inboxes = path.parent().and_then(|folder| routes.get(folder));
                inboxes.into_iter().flatten().for_each(|inbox| inbox.report(path, event.kind));
            }
        }
        _ => routes.values().flatten().for_each(|inbox| inbox.overflow()),
    }
}
