//! What rmcp reads from and writes to.
//!
//! It stands in for rmcp's own stdio transport, which leaves the order of handlers to the
//! scheduler, gives calls five seconds to finish when the input ends, and leaves a request
//! unanswered when its line is malformed or too long.

use std::convert::Infallible;
use std::sync::Arc;
use std::{io, vec};

use fileward::Limits;
use rmcp::RoleServer;
use rmcp::model::{
    ClientJsonRpcMessage, ClientNotification, ErrorData, GetExtensions, ProtocolVersion,
    ServerJsonRpcMessage, ServerResult,
};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};

use super::lines::{Line, Lines};
use super::message::{self, Parsed};
use super::replies::{BatchId, Replies};
use crate::sys::stdio::Input;

/// Room in a line for what surrounds the request's text.
const FRAMING_BYTES: usize = 64 << 10;

/// Keeps calls in their order of arrival. It travels with a request, and rmcp does not get the next
/// request until it is dropped. So a handler drops it only after queueing its call.
#[derive(Clone)]
pub struct Arrival {
    _permit: Arc<OwnedSemaphorePermit>,
}

/// Travels with a request. rmcp does not learn that the input has ended until all are dropped.
#[derive(Clone)]
struct InFlight {
    _sender: mpsc::Sender<Infallible>,
}

pub struct Transport {
    lines: Lines,
    limits: Limits,
    arrivals: Arc<Semaphore>,
    /// `None` once the input has ended.
    in_flight: Option<InFlight>,
    all_done: mpsc::Receiver<Infallible>,
    replies: Replies,
    /// Whether the agreed revision of MCP has JSON-RPC batches. Only one does.
    takes_batches: bool,
    /// The messages of the latest batch that are yet to be taken in.
    batch: Option<(BatchId, vec::IntoIter<Vec<u8>>)>,
}

impl Transport {
    pub fn new(input: Input, replies: Replies, limits: &Limits) -> Self {
        let (in_flight, all_done) = mpsc::channel(1);
        Self {
            lines: Lines::new(input, limits.request_bytes.saturating_add(FRAMING_BYTES)),
            limits: limits.clone(),
            arrivals: Arc::new(Semaphore::new(1)),
            in_flight: Some(InFlight { _sender: in_flight }),
            all_done,
            replies,
            takes_batches: false,
            batch: None,
        }
    }

    /// The next message, or `None` at the end of the input. Bad lines are answered on the way.
    async fn next_message(&mut self) -> io::Result<Option<ClientJsonRpcMessage>> {
        loop {
            self.replies.room().await;
            let batch = self.batch.as_ref().map(|(id, _)| *id);
            let parsed = match self.batch.as_mut().map(|(id, rest)| (*id, rest.next())) {
                Some((id, Some(line))) if self.replies.is_full(id) => {
                    message::refuse_overloaded(&line)
                }
                Some((_, Some(line))) => message::parse(&line),
                Some((_, None)) => {
                    self.batch = None;
                    self.replies.settle(batch);
                    continue;
                }
                None => match self.lines.next().await? {
                    None => return Ok(None),
                    Some(line) => self.parse(line),
                },
            };
            let refusal = match parsed {
                Parsed::Message(mut message) => match self.take_in(&mut message, batch) {
                    None => return Ok(Some(message)),
                    Some(refusal) => refusal,
                },
                Parsed::Refusal(refusal) => refusal,
                Parsed::Nothing => continue,
            };
            self.replies.post(refusal, batch)?;
        }
    }

    /// Parses a line. For a batch, this only splits it, and `next_message` takes the parts in turn.
    fn parse(&mut self, line: Line) -> Parsed {
        let line = match line {
            Line::Whole(line) => line,
            Line::TooLong(envelope) => {
                return Parsed::Refusal(message::refuse_too_long(
                    &envelope,
                    self.limits.request_bytes,
                ));
            }
        };
        match self.takes_batches.then(|| message::split_batch(&line, self.limits.pending_calls)) {
            Some(Some(Ok(messages))) => {
                self.batch = Some((self.replies.open_batch(), messages.into_iter()));
                Parsed::Nothing
            }
            Some(Some(Err(error))) => Parsed::Refusal(ServerJsonRpcMessage::error(error, None)),
            _ => message::parse(&line),
        }
    }

    /// Notes a request or a cancellation. Gives the refusal if rmcp is not to see the message.
    fn take_in(
        &mut self,
        message: &mut ClientJsonRpcMessage,
        batch: Option<BatchId>,
    ) -> Option<ServerJsonRpcMessage> {
        match message {
            ClientJsonRpcMessage::Request(request) => {
                let Some(token) = self.replies.expect(&request.id, batch) else {
                    let error = ErrorData::invalid_request("Another request has this id", None);
                    return Some(ServerJsonRpcMessage::error(error, Some(request.id.clone())));
                };
                request.request.extensions_mut().insert(token);
            }
            ClientJsonRpcMessage::Notification(message) => {
                if let ClientNotification::CancelledNotification(cancelled) = &message.notification
                {
                    cancelled.params.request_id.iter().for_each(|id| self.replies.cancel(id));
                }
            }
            _ => {}
        }
        None
    }
}

impl rmcp::transport::Transport<RoleServer> for Transport {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        if let ServerJsonRpcMessage::Response(response) = &message
            && let ServerResult::InitializeResult(hello) = &response.result
        {
            self.takes_batches = hello.protocol_version == ProtocolVersion::V_2025_03_26;
        }
        std::future::ready(self.replies.answer(message))
    }

    /// rmcp drops this future whenever a reply is ready, so nothing is awaited after a line is
    /// taken.
    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        if let Some(in_flight) = self.in_flight.clone() {
            let permit = self.arrivals.clone().acquire_owned().await.ok()?;
            match self.next_message().await {
                Ok(Some(mut message)) => {
                    if let ClientJsonRpcMessage::Request(request) = &mut message {
                        let extensions = request.request.extensions_mut();
                        extensions.insert(Arrival { _permit: Arc::new(permit) });
                        extensions.insert(in_flight);
                    }
                    return Some(message);
                }
                Ok(None) => {}
                Err(cause) => tracing::error!(%cause, "cannot read standard input"),
            }
            self.in_flight = None;
        }
        self.all_done.recv().await.map(|never| match never {})
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}
