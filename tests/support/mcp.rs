//! A small MCP client that can keep many calls in flight and send broken lines.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use serde_json::{Value, json};

/// Only turns a hang into a failure: no test depends on how long anything takes.
const PATIENCE: Duration = Duration::from_secs(120);

/// A running `fileward mcp`, which is killed when this is dropped.
pub struct Client {
    server: Child,
    lines: Receiver<String>,
    /// Messages that came while another was awaited.
    unclaimed: Vec<Value>,
    last_id: u64,
}

impl Client {
    /// Starts the server with `--structured`, and shakes hands with it.
    pub fn connect(mut server: Command) -> Self {
        server.arg("--structured");
        Self::greet(server, "2025-06-18")
    }

    /// Starts the server as it is given, and shakes hands with it under the client name `tests`.
    pub fn greet(server: Command, revision: &str) -> Self {
        let mut client = Self::spawn(server);
        let hello = json!({
            "protocolVersion": revision,
            "capabilities": {},
            "clientInfo": {"name": "tests", "version": "1"},
        });
        let id = client.request("initialize", hello);
        assert_eq!(client.response(id)["result"]["serverInfo"]["name"], "fileward");
        client.notify("notifications/initialized", json!({}));
        client
    }

    /// Starts the server and says nothing.
    pub fn spawn(mut server: Command) -> Self {
        let mut server = server.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let output = BufReader::new(server.stdout.take().unwrap());
        let (sender, lines) = mpsc::channel();
        std::thread::spawn(move || {
            output.lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
        });
        Self { server, lines, unclaimed: Vec::new(), last_id: 0 }
    }

    /// The server's process id.
    pub fn pid(&self) -> u32 {
        self.server.id()
    }

    /// Calls a tool and waits for its result.
    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        let id = self.start(tool, arguments);
        self.result(id)
    }

    /// Calls a tool without waiting, and returns the request's id.
    pub fn start(&mut self, tool: &str, arguments: Value) -> u64 {
        self.request("tools/call", json!({"name": tool, "arguments": arguments}))
    }

    /// Waits for the result of a request that must not end in a protocol error.
    pub fn result(&mut self, id: u64) -> Value {
        let mut response = self.response(id);
        assert!(response["error"].is_null(), "{response}");
        response["result"].take()
    }

    /// Sends a request, and returns its id.
    pub fn request(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        let request =
            json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params});
        self.send(format!("{request}\n"));
        self.last_id
    }

    /// Sends a notification.
    pub fn notify(&mut self, method: &str, params: Value) {
        self.send(format!("{}\n", json!({"jsonrpc": "2.0", "method": method, "params": params})));
    }

    /// Sends bytes as they are.
    pub fn send(&mut self, bytes: impl AsRef<[u8]>) {
        self.server.stdin.as_mut().expect("open input").write_all(bytes.as_ref()).unwrap();
    }

    /// Waits for the whole response with this id. `Value::Null` finds one that has none,
    /// and the list that answers a batch.
    pub fn response(&mut self, id: impl Into<Value>) -> Value {
        let id = id.into();
        if let Some(index) = self.unclaimed.iter().position(|message| message["id"] == id) {
            return self.unclaimed.remove(index);
        }
        loop {
            match self.receive().unwrap_or_else(|| panic!("the server left {id} unanswered")) {
                message if message["id"] == id => return message,
                message => self.unclaimed.push(message),
            }
        }
    }

    /// Ends the server's input. Responses can still be awaited.
    pub fn end_input(&mut self) {
        self.server.stdin = None;
    }

    /// Waits for the server to exit. Returns how it did, and the messages that nobody awaited.
    pub fn wait(mut self) -> (ExitStatus, Vec<Value>) {
        let mut messages = std::mem::take(&mut self.unclaimed);
        messages.extend(std::iter::from_fn(|| self.receive()));
        (self.server.wait().unwrap(), messages)
    }

    /// Ends the input, and asserts that the server exits well with nothing more to say.
    pub fn close(mut self) {
        self.end_input();
        let (status, unclaimed) = self.wait();
        assert!(status.success() && unclaimed.is_empty(), "{status}, {unclaimed:?}");
    }

    fn receive(&self) -> Option<Value> {
        match self.lines.recv_timeout(PATIENCE) {
            Ok(line) => Some(serde_json::from_str(&line).expect("only JSON on standard output")),
            Err(RecvTimeoutError::Disconnected) => None,
            Err(RecvTimeoutError::Timeout) => panic!("the server hangs"),
        }
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}

/// The operation's result in a tool's result, or its error object.
pub fn body(result: &Value) -> &Value {
    let structured = &result["structuredContent"];
    structured.get("error").unwrap_or(structured)
}

/// The error's code, if a tool's result is a failure.
pub fn error_code(result: &Value) -> Option<&str> {
    (result["isError"] == true).then(|| body(result)["code"].as_str().expect("a code"))
}
