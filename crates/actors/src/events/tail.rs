//! The task that brings an instance's events to its subscribers. It runs only while there are any.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Arc, Weak};

use fileward_core::Engine;
use fileward_core::api::Result;
use fileward_core::ops::watch::{Audience, Entry, Tail};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::queue::Queue;
use super::source::Source;
use crate::instance::Instance;
use crate::pending::{Pending, Responder};
use crate::session::{Registry, Session};

/// Sends requests to an instance's event task, and starts that task when needed.
#[derive(Default)]
pub(crate) struct Subscriptions {
    /// `None` while no task runs.
    requests: Mutex<Option<UnboundedSender<Request>>>,
    wake: Arc<Notify>,
}

enum Request {
    Add(Subscriber, Option<u64>, Responder<()>),
    Finish(Responder<()>),
}

pub(super) struct Subscriber {
    pub audience: Audience,
    pub stamps: Option<Stamps>,
    pub queue: Arc<Queue>,
}

/// Finds a session's stamps in memory, without keeping the session open.
pub(super) enum Stamps {
    Named(Arc<Registry>, Arc<str>),
    Connection(Weak<Session>),
}

impl Subscriptions {
    /// Adds a subscriber, and starts the task if needed. Call this on the actors' thread.
    pub(super) fn add(
        &self,
        instance: &Arc<Instance>,
        subscriber: Subscriber,
        after: Option<u64>,
    ) -> Pending<()> {
        let (responder, pending) = Pending::channel();
        let mut requests = self.requests.lock();
        requests.take_if(|sender| sender.is_closed());
        let sender = requests.get_or_insert_with(|| {
            let ((sender, receiver), wake) = (unbounded_channel(), self.wake.clone());
            Tail::listen(&instance.executor.engine, move || wake.notify_one());
            let instance = instance.clone();
            let task = Task { instance, source: Arc::default(), subscribers: Vec::new() };
            tokio::spawn(task.run(receiver));
            sender
        });
        let _ = sender.send(Request::Add(subscriber, after, responder));
        self.wake();
        pending
    }

    pub(super) fn wake(&self) {
        self.wake.notify_one();
    }

    /// Queues the last events and ends the streams. It waits for no subscriber.
    pub async fn finish(&self) {
        let (responder, pending) = Pending::channel();
        drop(self.requests.lock().as_ref().map(move |it| it.send(Request::Finish(responder))));
        self.wake();
        let _ = pending.await;
    }
}

struct Task {
    /// Keeps the pool open until the folders have been unwatched there.
    instance: Arc<Instance>,
    source: Arc<Mutex<Source>>,
    subscribers: Vec<Arc<Subscriber>>,
}

impl Task {
    async fn run(mut self, mut requests: UnboundedReceiver<Request>) {
        loop {
            let request = requests.try_recv().ok();
            self.subscribers.retain(|subscriber| subscriber.queue.is_wanted());
            let must_look = request.is_some();
            let has_outside = self.subscribers.iter().any(|it| it.audience.outside);
            let read = self.with_source(move |source, engine| {
                if !has_outside {
                    source.unwatch_outside();
                }
                Ok((source.read(engine, must_look), source.pause()))
            });
            let Ok((entries, pause)) = read.await else { return };
            self.deliver(entries, &self.subscribers).await;
            let mut finished = None;
            match request {
                Some(Request::Add(subscriber, after, answer)) => {
                    answer.send(self.add(subscriber, after).await);
                }
                Some(Request::Finish(answer)) => {
                    self.subscribers.clear();
                    finished = Some(answer);
                }
                None => {}
            }
            if self.subscribers.is_empty() {
                let cleared = self.with_source(|source, _| {
                    *source = Source::default();
                    Ok(())
                });
                let _ = cleared.await;
                // `Subscriptions::add` takes this lock too, so no request can arrive unseen.
                let mut sender = self.instance.subscriptions.requests.lock();
                if requests.is_empty() {
                    Tail::stop_listening(&self.instance.executor.engine);
                    *sender = None;
                    return;
                }
            }
            drop(finished);
            if requests.is_empty() {
                let _ =
                    tokio::time::timeout(pause, self.instance.subscriptions.wake.notified()).await;
            }
        }
    }

    async fn add(&mut self, subscriber: Subscriber, after: Option<u64>) -> Result<()> {
        let (outside, wake) =
            (subscriber.audience.outside, self.instance.subscriptions.wake.clone());
        let earlier = self.with_source(move |source, engine| {
            // Follow the history first, so that it explains every commit that the watcher reports.
            let earlier = source.replay(engine, after)?;
            outside.then(|| source.watch_outside(engine, &wake)).transpose()?;
            Ok(earlier)
        });
        let added = [Arc::new(subscriber)];
        self.deliver(earlier.await?, &added).await;
        self.subscribers.extend(added);
        Ok(())
    }

    async fn deliver(&self, entries: Vec<Entry>, subscribers: &[Arc<Subscriber>]) {
        if entries.is_empty() {
            return;
        }
        let mut readers = Vec::new();
        for subscriber in subscribers {
            readers.push((subscriber.clone(), subscriber.paths_read().await));
        }
        let delivered = self.instance.executor.blocking(move |engine| {
            for (subscriber, read) in readers {
                let events = subscriber.audience.events(engine, &entries, read);
                subscriber.queue.extend(events.into_iter().map(Into::into));
            }
            Ok(())
        });
        let _ = delivered.await;
    }

    fn with_source<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Source, &Engine) -> Result<T> + Send + 'static,
    ) -> Pending<T> {
        let (source, executor) = (self.source.clone(), self.instance.executor.clone());
        self.instance.executor.pool.poll(move || work(&mut source.lock(), &executor.engine))
    }
}

impl Subscriber {
    async fn paths_read(&self) -> BTreeSet<PathBuf> {
        let session = self.stamps.as_ref().and_then(|stamps| match stamps {
            Stamps::Named(sessions, name) => sessions.find(name),
            Stamps::Connection(session) => session.upgrade(),
        });
        let Some(session) = session else { return BTreeSet::new() };
        let stamps = session.mailbox.all_stamps().await.unwrap_or_default();
        stamps.iter().map(|(key, _)| key.path().into()).collect()
    }
}

impl Drop for Subscriber {
    fn drop(&mut self) {
        self.queue.close();
    }
}
