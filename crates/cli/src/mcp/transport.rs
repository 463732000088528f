//! What rmcp reads from and writes to.
//!
//! It stands in for rmcp's own stdio transport, which leaves the order of handlers to the
//! scheduler, gives calls five seconds to finish when the input ends, and leaves a request
//! unanswered when its line is malformed or too long.

use std::convert::Infallible;
use std::io;
use std::sync::Arc;

use rmcp::RoleServer;
use rmcp::model::{ClientJsonRpcMessage, GetExtensions, ServerJsonRpcMessage};
use tokio::io::AsyncWriteExt;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, watch};

use super::lines::{Line, Lines};
use super::message::{self, Parsed};
use crate::sys::stdio::{Input, Output};

/// Room in a line for what surrounds the request's text.
const FRAMING_BYTES: usize = 64 << 10;
/// Past this many bytes of replies that the client has not taken, no more requests are read.
const BACKLOG_BYTES: usize = 64 << 20;

/// Travels with a request. The next one is not handed to rmcp until this is dropped, so a handler
/// that queues its call first and drops this second queues it in the order of arrival.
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
    request_limit: usize,
    arrivals: Arc<Semaphore>,
    /// `None` once the input has ended.
    in_flight: Option<InFlight>,
    all_done: mpsc::Receiver<Infallible>,
    /// Replies that are not written yet.
    outbox: watch::Sender<Vec<u8>>,
    outbox_filled: mpsc::Sender<()>,
}

/// The transport, and the future that writes its replies until it is dropped.
pub fn new(
    input: Input,
    mut output: Output,
    request_limit: usize,
) -> (Transport, impl Future<Output = io::Result<()>>) {
    let (in_flight, all_done) = mpsc::channel(1);
    let (outbox_filled, mut filled) = mpsc::channel(1);
    let outbox = watch::Sender::new(Vec::new());
    let transport = Transport {
        lines: Lines::new(input, request_limit.saturating_add(FRAMING_BYTES)),
        request_limit,
        arrivals: Arc::new(Semaphore::new(1)),
        in_flight: Some(InFlight { _sender: in_flight }),
        all_done,
        outbox: outbox.clone(),
        outbox_filled,
    };
    let writing = async move {
        while filled.recv().await.is_some() {
            // The replies of a batch leave in one write.
            output.write_all(&outbox.send_replace(Vec::new())).await?;
            output.flush().await?;
        }
        Ok(())
    };
    (transport, writing)
}

impl Transport {
    fn post(&self, message: &ServerJsonRpcMessage) -> io::Result<()> {
        let mut line = serde_json::to_vec(message)?;
        line.push(b'\n');
        self.outbox.send_modify(|outbox| outbox.append(&mut line));
        // When the channel is full, the writer is about to look anyway.
        let _ = self.outbox_filled.try_send(());
        Ok(())
    }

    /// The next message, or `None` at the end of the input. Bad lines are answered on the way.
    async fn next_message(&mut self) -> io::Result<Option<ClientJsonRpcMessage>> {
        loop {
            if self.outbox.borrow().len() > BACKLOG_BYTES {
                let _ = self.outbox.subscribe().wait_for(Vec::is_empty).await;
            }
            let refusal = match self.lines.next().await? {
                None => return Ok(None),
                Some(Line::TooLong(envelope)) => {
                    message::refuse_too_long(&envelope, self.request_limit)
                }
                Some(Line::Whole(line)) => match message::parse(&line) {
                    Parsed::Message(message) => return Ok(Some(message)),
                    Parsed::Refusal(refusal) => refusal,
                    Parsed::Nothing => continue,
                },
            };
            self.post(&refusal)?;
        }
    }
}

impl rmcp::transport::Transport<RoleServer> for Transport {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        std::future::ready(self.post(&message))
    }

    /// rmcp drops this future whenever a reply is ready, so nothing is awaited after a line is taken.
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
