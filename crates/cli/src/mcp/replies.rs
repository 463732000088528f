//! Tracks the requests that wait for an answer, and writes the answers to the client.

use std::collections::HashMap;
use std::io;

use fileward::CancellationToken;
use rmcp::model::{RequestId, ServerJsonRpcMessage, ServerResult};
use tokio::io::AsyncWriteExt;
use tokio::sync::{mpsc, watch};

use crate::sys::stdio::Output;

/// Past this many bytes of replies that the client has not taken, no more requests are accepted.
const BACKLOG_BYTES: usize = 64 << 20;

/// Names a JSON-RPC batch.
pub type BatchId = u64;

/// The answers to a batch leave together, as one list.
struct Batch {
    /// Its unanswered requests, and one more until all its messages have been taken in.
    open: usize,
    answers: Vec<u8>,
}

pub struct Replies {
    structured: bool,
    awaited: HashMap<RequestId, (CancellationToken, Option<BatchId>)>,
    batches: HashMap<BatchId, Batch>,
    last_batch: BatchId,
    /// Replies that are not written yet.
    outbox: watch::Sender<Vec<u8>>,
    outbox_filled: mpsc::Sender<()>,
}

/// Returns the `Replies`, and a future that writes their output until they are dropped.
pub fn new(
    mut output: Output,
    structured: bool,
) -> (Replies, impl Future<Output = io::Result<()>>) {
    let (outbox_filled, mut filled) = mpsc::channel(1);
    let outbox = watch::Sender::new(Vec::new());
    let (awaited, batches, last_batch) = Default::default();
    let replies =
        Replies { structured, awaited, batches, last_batch, outbox: outbox.clone(), outbox_filled };
    let writing = async move {
        while filled.recv().await.is_some() {
            // Replies that are ready together leave in one write.
            output.write_all(&outbox.send_replace(Vec::new())).await?;
            output.flush().await?;
        }
        Ok(())
    };
    (replies, writing)
}

impl Replies {
    /// Waits while the client is far behind with reading.
    pub async fn room(&self) {
        if self.outbox.borrow().len() > BACKLOG_BYTES {
            let _ = self.outbox.subscribe().wait_for(Vec::is_empty).await;
        }
    }

    /// Whether a batch's replies are over the limit. Waiting would not help, because they are sent
    /// only when the batch is complete.
    pub fn is_full(&self, batch: BatchId) -> bool {
        self.batches.get(&batch).is_some_and(|batch| batch.answers.len() > BACKLOG_BYTES)
    }

    /// Starts a batch. [`Self::settle`] it once all its messages have been taken in.
    pub fn open_batch(&mut self) -> BatchId {
        self.last_batch += 1;
        self.batches.insert(self.last_batch, Batch { open: 1, answers: Vec::new() });
        self.last_batch
    }

    /// Notes a request, and gives the token that its cancellation sets. `None` if its id is in use.
    pub fn expect(&mut self, id: &RequestId, batch: Option<BatchId>) -> Option<CancellationToken> {
        if self.awaited.contains_key(id) {
            return None;
        }
        if let Some(batch) = batch.and_then(|id| self.batches.get_mut(&id)) {
            batch.open += 1;
        }
        let token = CancellationToken::new();
        self.awaited.insert(id.clone(), (token.clone(), batch));
        Some(token)
    }

    /// Stops a request. It gets no answer, so its batch does not wait for one.
    pub fn cancel(&mut self, id: &RequestId) {
        if let Some((token, batch)) = self.awaited.remove(id) {
            token.cancel();
            self.settle(batch);
        }
    }

    /// Sends one of rmcp's messages, unless it answers a cancelled request.
    pub fn answer(&mut self, message: ServerJsonRpcMessage) -> io::Result<()> {
        let id = match &message {
            ServerJsonRpcMessage::Response(response) => Some(&response.id),
            ServerJsonRpcMessage::Error(error) => error.id.as_ref(),
            _ => None,
        };
        let batch = match id.map(|id| self.awaited.remove(id)) {
            Some(None) => return Ok(()),
            Some(Some((_, batch))) => batch,
            None => None,
        };
        let posted = self.post(message, batch);
        self.settle(batch);
        posted
    }

    /// Sends a message, or adds it to the answers of `batch`.
    pub fn post(
        &mut self,
        mut message: ServerJsonRpcMessage,
        batch: Option<BatchId>,
    ) -> io::Result<()> {
        if let ServerJsonRpcMessage::Response(response) = &mut message
            && let ServerResult::CallToolResult(result) = &mut response.result
            && !self.structured
        {
            result.structured_content = None;
        }
        match batch.and_then(|id| self.batches.get_mut(&id)) {
            Some(Batch { answers, .. }) => {
                answers.push(if answers.is_empty() { b'[' } else { b',' });
                serde_json::to_writer(answers, &message)?;
            }
            None => self.write(serde_json::to_vec(&message)?),
        }
        Ok(())
    }

    /// Lowers the count of what the batch waits for, and sends its answers when that reaches zero.
    pub fn settle(&mut self, batch: Option<BatchId>) {
        let Some((id, batch)) = batch.and_then(|id| Some((id, self.batches.get_mut(&id)?))) else {
            return;
        };
        batch.open -= 1;
        if batch.open == 0
            && let Some(Batch { mut answers, .. }) = self.batches.remove(&id)
            && !answers.is_empty()
        {
            answers.push(b']');
            self.write(answers);
        }
    }

    fn write(&self, mut line: Vec<u8>) {
        line.push(b'\n');
        self.outbox.send_modify(|outbox| outbox.append(&mut line));
        // When the channel is full, the writer is about to look anyway.
        let _ = self.outbox_filled.try_send(());
    }
}
