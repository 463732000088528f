//! Tells subscribers about changes to files.
//!
//! While an instance has subscribers, its `tail` task finds new events and puts them in each
//! subscriber's `queue`. To see other programs' writes, `outside` registers the instance's folders
//! with the process's one `watcher`, which reports to the instance's `inbox`.

mod event;
#[cfg(feature = "outside")]
mod inbox;
#[cfg(feature = "outside")]
mod outside;
mod queue;
mod source;
mod tail;
#[cfg(feature = "outside")]
mod watcher;

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use actix::Recipient;
use fileward_core::api::{Error, WatchRequest};
use fileward_core::ops::watch::{Audience, Reader};
use futures_util::{Stream, StreamExt};

pub use self::event::Event;
use self::queue::Queue;
pub(crate) use self::tail::Subscriptions;
use self::tail::{Stamps, Subscriber};
use crate::dispatch::Identity;
use crate::handle::Fileward;
use crate::instance::Instance;
use crate::pending::Pending;
use crate::task::Task;

impl Fileward {
    /// Subscribes to the changes that any fileward process makes to the files that this handle may
    /// read. Once the call has answered, every later change arrives as an event, unless
    /// [`Event::Missed`] warns of a gap. The changes made under a lock arrive as one event, when
    /// the lock is released.
    ///
    /// The call fails with `invalid_request` if it asks for `only_read` without a session, or for
    /// `outside` without the cargo feature of that name. It fails with `io` if the history cannot
    /// be read or the system cannot watch all the folders.
    pub fn watch(&self, request: WatchRequest) -> Pending<Events> {
        let identity = self.0.identity.clone();
        self.0.query("watch", false, |call| async move {
            let stamps = match identity {
                _ if !request.only_read => None,
                Identity::Named(name) => Some(Stamps::Named(call.instance.sessions.clone(), name)),
                Identity::Connection(session) => Some(Stamps::Connection(Arc::downgrade(&session))),
                Identity::Bare(_) => {
                    return Err(Error::invalid(
                        "Watching only what was read needs a `session`: without one, no reads are remembered.",
                    ));
                }
            };
            let reader = call.caller.name().filter(|_| request.only_read).map(|name| Reader {
                name: name.into(),
                is_lasting: call.caller.lasting_name().is_some(),
            });
            let terms = call.settings.terms.clone();
            let audience = Audience { terms, outside: request.outside, reader };
            let (queue, instance) = (Arc::new(Queue::new(request.buffer)), call.instance.clone());
            let subscriber = Subscriber { audience, stamps, queue: queue.clone() };
            instance.subscriptions.add(&instance, subscriber, request.after).await?;
            Ok(Events { queue, instance })
        })
    }
}

/// A subscription: a stream of [`Event`]s, in the order of the changes.
///
/// A slow subscriber never delays a call. If the buffer is full, the oldest events are replaced by
/// one [`Event::Missed`].
///
/// Like a handle, a subscription keeps the instance running until it is dropped, but it keeps no
/// session open. On [`shutdown`](Fileward::shutdown), the stream ends after the events of the last
/// calls.
#[must_use = "dropping it ends the subscription"]
pub struct Events {
    queue: Arc<Queue>,
    instance: Arc<Instance>,
}

impl Events {
    /// Sends the events to an actor, until the actor stops or the instance is shut down.
    ///
    /// Each event is sent only after the previous one has been handled. So the events stay in order
    /// and take only one place in the mailbox. An actor that falls behind gets [`Event::Missed`].
    pub fn send_to(mut self, recipient: Recipient<Event>) {
        let probe = recipient.clone();
        self.queue.close_when(move || !probe.connected());
        Task::start(async move {
            while let Some(event) = self.next().await {
                if recipient.send(event).await.is_err() && !recipient.connected() {
                    break;
                }
            }
        });
    }
}

impl Stream for Events {
    type Item = Event;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Event>> {
        self.queue.poll_next(context)
    }
}

impl Drop for Events {
    fn drop(&mut self) {
        self.queue.close();
        self.instance.subscriptions.wake();
    }
}

impl fmt::Debug for Events {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Events").finish_non_exhaustive()
    }
}
