//! Makes the handle an actix actor.
//!
//! actix's own context would break three of the handle's promises. It lets the senders to a full
//! mailbox continue in any order. It skips a message whose sender has stopped waiting. And it needs
//! a thread, on which one root's slow disk would hold up the others.
//!
//! So this mailbox has no bound, and is emptied by whoever sends to it.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;

use actix::dev::channel::channel;
use actix::dev::{Envelope, EnvelopeProxy, MessageResponse, OneshotSender, ToEnvelope};
use actix::{Actor, ActorContext, ActorState, Addr, Handler};
use futures_util::StreamExt;
use futures_util::future::BoxFuture;

use super::Operation;
use crate::handle::Fileward;
use crate::scope::Scope;
use crate::task::Task;

impl Fileward {
    /// Returns an actix address for this handle, which accepts the [`messages`](super). The address
    /// works from any thread and any runtime. Like a handle, it keeps the instance running.
    pub fn address(&self) -> Addr<Self> {
        let ((sender, mut mailbox), mut ward) = (channel::<Self>(0), self.clone());
        let task = Task::start(poll_fn(move |waker| {
            // Dropping the last sender wakes this task but does not end the stream, so check here.
            let is_connected = mailbox.connected();
            while let Poll::Ready(Some(mut envelope)) = mailbox.poll_next_unpin(waker) {
                envelope.handle(&mut ward, &mut Context(()));
            }
            if is_connected && !mailbox.connected() {
                waker.waker().wake_by_ref();
            }
            if is_connected { Poll::Pending } else { Poll::Ready(()) }
        }));
        self.0.instance.mailboxes.add(&task);
        Addr::new(sender)
    }
}

/// The actix context of an `Addr<Fileward>`. It has nothing to set.
#[derive(Debug)]
pub struct Context(());

impl ActorContext for Context {
    fn stop(&mut self) {}

    fn terminate(&mut self) {}

    fn state(&self) -> ActorState {
        ActorState::Running
    }
}

impl Actor for Fileward {
    type Context = Context;
}

/// The answer to a message whose call has been made.
pub struct Answer<T>(BoxFuture<'static, T>);

impl<M: Operation> Handler<M> for Fileward {
    type Result = Answer<M::Result>;

    fn handle(&mut self, message: M, _: &mut Context) -> Self::Result {
        Answer(message.call(self))
    }
}

impl<M: Operation> MessageResponse<Fileward, M> for Answer<M::Result> {
    fn handle(self, _: &mut Context, sender: Option<OneshotSender<M::Result>>) {
        Task::start(async move {
            let result = self.0.await;
            sender.map(|sender| sender.send(result));
        });
    }
}

struct Letter<M: Operation> {
    content: Option<(M, Option<OneshotSender<M::Result>>)>,
    /// The lock that the sender's task is in.
    scope: Option<Arc<Scope>>,
}

impl<M: Operation> ToEnvelope<Fileward, M> for Context {
    fn pack(message: M, sender: Option<OneshotSender<M::Result>>) -> Envelope<Fileward> {
        Envelope::with_proxy(Box::new(Letter {
            content: Some((message, sender)),
            scope: Scope::nearest(None),
        }))
    }
}

impl<M: Operation> EnvelopeProxy<Fileward> for Letter<M> {
    fn handle(&mut self, ward: &mut Fileward, context: &mut Context) {
        let Some((message, sender)) = self.content.take() else { return };
        let answer = Scope::within(self.scope.take(), || Handler::handle(ward, message, context));
        MessageResponse::<Fileward, M>::handle(answer, context, sender);
    }
}
