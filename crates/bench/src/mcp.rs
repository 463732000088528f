//! The one MCP client that drives every server, with any number of requests in flight.

use std::collections::HashMap;
use std::process::Stdio;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::sync::oneshot;

const PROTOCOL: &str = "2025-11-25";
const EXIT_WAIT: Duration = Duration::from_secs(10);

/// The callers that wait for a reply, by request id. `None` once the server's output has ended.
type Waiting = Arc<Mutex<Option<HashMap<u64, oneshot::Sender<String>>>>>;

/// A running server that has answered `initialize`.
pub struct Connection {
    server: Child,
    input: tokio::sync::Mutex<ChildStdin>,
    waiting: Waiting,
    next_id: AtomicU64,
}

impl Connection {
    /// Starts the server, and returns after its first reply.
    pub async fn open(command: &mut Command) -> Result<Self> {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut server = command.spawn().with_context(|| format!("cannot start {command:?}"))?;
        let (input, output) = server.stdin.take().zip(server.stdout.take()).context("no pipes")?;
        let waiting = Arc::new(Mutex::new(Some(HashMap::new())));
        tokio::spawn(deliver(output, waiting.clone()));

        let connection = Self { server, input: input.into(), waiting, next_id: 1.into() };
        let client = json!({"name": "fileward-bench", "version": env!("CARGO_PKG_VERSION")});
        let hello = json!({"protocolVersion": PROTOCOL, "capabilities": {}, "clientInfo": client});
        connection.request::<Value>("initialize", hello).await?;
        connection.send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"})).await?;
        Ok(connection)
    }

    /// Asks for the tools, as every real client does first.
    pub async fn list_tools(&self) -> Result<Value> {
        self.request("tools/list", json!({})).await
    }

    /// Calls a tool. Only what `T` names is kept of the result, which keeps the driver light.
    pub async fn call<T: DeserializeOwned>(&self, tool: &str, arguments: Value) -> Result<T> {
        self.request("tools/call", json!({"name": tool, "arguments": arguments})).await
    }

    async fn request<T: DeserializeOwned>(&self, method: &str, params: Value) -> Result<T> {
        #[derive(Deserialize)]
        struct Response<T> {
            result: Option<T>,
        }
        let (id, (sender, reply)) =
            (self.next_id.fetch_add(1, Ordering::Relaxed), oneshot::channel());
        if let Some(waiting) = &mut *self.waiting.lock().unwrap() {
            waiting.insert(id, sender);
        } else {
            bail!("the server has ended");
        }
        self.send(json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})).await?;
        let line = reply.await.context("the server ended before its reply")?;
        let response: Response<T> = serde_json::from_str(&line)?;
        response.result.with_context(|| format!("{method} failed: {line}"))
    }

    async fn send(&self, message: Value) -> Result<()> {
        let mut line = serde_json::to_vec(&message)?;
        line.push(b'\n');
        Ok(self.input.lock().await.write_all(&line).await?)
    }

    /// The server's process id.
    pub fn process_id(&self) -> Result<u32> {
        self.server.id().context("the server has ended")
    }

    /// Ends the server's input, and waits for it to exit.
    pub async fn close(self) -> Result<()> {
        let Self { mut server, input, .. } = self;
        drop(input);
        tokio::time::timeout(EXIT_WAIT, server.wait()).await.context("the server hangs")??;
        Ok(())
    }
}

async fn deliver(output: ChildStdout, waiting: Waiting) {
    #[derive(Deserialize)]
    struct Envelope {
        id: u64,
        method: Option<String>,
    }
    let mut lines = BufReader::with_capacity(1 << 16, output).lines();
    while let Ok(Some(line)) = lines.next_line().await {
        if let Ok(Envelope { id, method: None }) = serde_json::from_str(&line)
            && let Some(caller) = waiting.lock().unwrap().as_mut().and_then(|all| all.remove(&id))
        {
            let _ = caller.send(line);
        }
    }
    waiting.lock().unwrap().take();
}
