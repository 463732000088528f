//! Parses a line into a message, or makes the error reply for a bad line.
//!
//! A client waits for ever on a request that is dropped, so the answer has the request's id
//! whenever that can be found.

use fileward::tools::{self, Reply};
use fileward::{Detail, Error};
use rmcp::model::{
    CallToolRequest, CallToolResult, ClientJsonRpcMessage, ContentBlock, ErrorData, JsonRpcRequest,
    RequestId, ServerJsonRpcMessage,
};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::input;

const CALL: &str = "tools/call";
const BOM: &[u8] = "\u{feff}".as_bytes();
const ENVELOPE_BYTES: usize = 4096;

pub enum Parsed {
    Message(ClientJsonRpcMessage),
    Refusal(ServerJsonRpcMessage),
    /// A blank line, or a notification that makes no sense: neither gets an answer.
    Nothing,
}

pub fn parse(line: &[u8]) -> Parsed {
    let line = line.strip_prefix(BOM).unwrap_or(line).trim_ascii();
    if line.is_empty() {
        return Parsed::Nothing;
    }
    let mut json: Value = match tools::parse_json(line) {
        Ok(json) => json,
        Err(cause) if cause.is_data() => {
            let error = Error::TooLarge(Detail::new(format!("Cannot take this request: {cause}.")));
            return Parsed::Refusal(refuse(&Envelope::of(line), error));
        }
        // This is valid JSON, so report it as a tool's error, which the model gets to see.
        Err(_) if has_lone_surrogate(line) => {
            let error = Error::invalid(
                "An argument holds half of a surrogate pair, such as a cut emoji, which is not \
                 text. Send the whole character.",
            );
            return Parsed::Refusal(refuse(&Envelope::of(line), error));
        }
        Err(cause) => {
            let error = ErrorData::parse_error(format!("The line is not JSON: {cause}"), None);
            let id = Envelope::of(line).head().id;
            return Parsed::Refusal(ServerJsonRpcMessage::error(error, id));
        }
    };
    if let Some(call) = tool_call(&mut json) {
        return Parsed::Message(call);
    }
    match ClientJsonRpcMessage::deserialize(&json) {
        // This server sends no requests, and rmcp would quit if the first message were a response.
        Ok(ClientJsonRpcMessage::Response(_) | ClientJsonRpcMessage::Error(_)) => Parsed::Nothing,
        Ok(message) => Parsed::Message(message),
        Err(_) if json["method"].is_string() && json.get("id").is_none() => Parsed::Nothing,
        Err(_) => {
            let error =
                ErrorData::invalid_request("The line is not one JSON-RPC 2.0 request", None);
            let id = RequestId::deserialize(&json["id"]).ok();
            Parsed::Refusal(ServerJsonRpcMessage::error(error, id))
        }
    }
}

/// The messages of a JSON-RPC batch, each as a line of its own. `None` if the line is no batch.
pub fn split_batch(line: &[u8], limit: usize) -> Option<Result<Vec<Vec<u8>>, ErrorData>> {
    let line = line.strip_prefix(BOM).unwrap_or(line).trim_ascii();
    let items = line.strip_prefix(b"[")?.strip_suffix(b"]")?;
    let count = serde_json::from_slice::<Vec<IgnoredAny>>(line).ok()?.len();
    if !(1..=limit).contains(&count) {
        let message = format!("A batch must have 1 to {limit} messages");
        return Some(Err(ErrorData::invalid_request(message, None)));
    }
    let mut scanner = Envelope::default();
    let items = items.split(|byte| {
        scanner.feed(&[*byte]);
        *byte == b',' && scanner.depth == 0 && !scanner.in_string
    });
    Some(Ok(items.map(Vec::from).collect()))
}

fn has_lone_surrogate(json: &[u8]) -> bool {
    let mut rest = json;
    // Anything but a `\u` escape stands as a 0, since only the surrogates and their order matter.
    let units = std::iter::from_fn(|| {
        let (unit, len) = match rest {
            [] => return None,
            [b'\\', b'u', digits @ ..] if digits.len() >= 4 => {
                (u16::from_str_radix(str::from_utf8(&digits[..4]).ok()?, 16).ok()?, 6)
            }
            [b'\\', _, ..] => (0, 2),
            _ => (0, 1),
        };
        rest = &rest[len..];
        Some(unit)
    });
    char::decode_utf16(units).any(|character| character.is_err())
}

/// Parses a tool call directly. rmcp finds a request's kind by trying each kind in turn on copies
/// of the message. Tool calls are nearly all the traffic, so they skip that, and their arguments
/// are moved instead of copied.
fn tool_call(json: &mut Value) -> Option<ClientJsonRpcMessage> {
    if json["method"] != CALL {
        return None;
    }
    let params = json.get_mut("params")?.as_object_mut()?;
    let arguments = match params.get("arguments") {
        Some(Value::Object(_) | Value::Null) | None => params.remove("arguments"),
        Some(_) => return None,
    };
    let mut call = JsonRpcRequest::<CallToolRequest>::deserialize(&*json).ok()?;
    if let Some(Value::Object(arguments)) = arguments {
        call.request.params.arguments = Some(arguments);
    }
    Some(ClientJsonRpcMessage::request(call.request.into(), call.id))
}

/// The answer to a line past the limit.
pub fn refuse_too_long(envelope: &Envelope, limit: usize) -> ServerJsonRpcMessage {
    refuse(envelope, input::too_large("this request", limit))
}

/// The answer to a message of a batch whose replies take too much memory already.
pub fn refuse_overloaded(line: &[u8]) -> Parsed {
    let (envelope, message) = (Envelope::of(line), "The batch has too many replies. Split it.");
    match envelope.head().id {
        Some(_) => Parsed::Refusal(refuse(&envelope, Error::Overloaded(Detail::new(message)))),
        None => parse(line),
    }
}

/// Makes the reply that refuses a request. A tool call gets a tool's error, which its model sees.
fn refuse(envelope: &Envelope, error: Error) -> ServerJsonRpcMessage {
    match envelope.head() {
        Head { id: Some(id), method } if method == CALL => {
            let result = rmcp::model::ServerResult::CallToolResult(tool_result(Reply::from(error)));
            ServerJsonRpcMessage::response(result, id)
        }
        Head { id, .. } => {
            ServerJsonRpcMessage::error(ErrorData::invalid_request(error.to_string(), None), id)
        }
    }
}

#[derive(Default, Deserialize)]
struct Head {
    id: Option<RequestId>,
    method: String,
}

/// A message with its nested objects and lists emptied, gathered piece by piece. It gives the id of
/// a line that is too long to hold or cannot be parsed, even if the id comes last, which is where
/// the TypeScript SDK puts it.
#[derive(Default)]
pub struct Envelope {
    kept: Vec<u8>,
    depth: usize,
    in_string: bool,
    escaped: bool,
}

impl Envelope {
    pub fn of(bytes: &[u8]) -> Self {
        let mut envelope = Self::default();
        envelope.feed(bytes);
        envelope
    }

    pub fn feed(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            let depth_before = self.depth;
            match byte {
                _ if self.escaped => self.escaped = false,
                b'\\' if self.in_string => self.escaped = true,
                b'"' => self.in_string = !self.in_string,
                b'{' | b'[' if !self.in_string => self.depth += 1,
                b'}' | b']' if !self.in_string => self.depth = self.depth.saturating_sub(1),
                _ => {}
            }
            if depth_before.min(self.depth) <= 1 && self.kept.len() < ENVELOPE_BYTES {
                self.kept.push(byte);
            }
        }
    }

    fn head(&self) -> Head {
        serde_json::from_slice(&self.kept).unwrap_or_default()
    }
}

pub fn tool_result(reply: Reply) -> CallToolResult {
    let mut result = CallToolResult::success(vec![ContentBlock::text(reply.text)]);
    result.structured_content = Some(reply.json);
    result.is_error = Some(reply.is_error);
    result
}
