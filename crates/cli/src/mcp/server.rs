//! The MCP requests that fileward answers: its description, the list of tools, and their calls.

use std::sync::{Arc, OnceLock};

use fileward::tools::{self, Definition};
use fileward::{CancellationToken, Fileward};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, Implementation, ListToolsResult, MetaObject,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool, ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::{Value, json};

use super::message::tool_result;
use super::transport::Arrival;

const INSTRUCTIONS: &str = "Use these tools for every change to the project's files: other agents \
    may be working on the same files, and these tools keep anyone's work from being overwritten. \
    Read a file with `read` before you change it. Choose one `session` name that no other agent \
    would pick, and give it in every call.";

/// pi cuts the middle out of a longer reply, and no setting changes that.
const PI_REPLY_BYTES: usize = 20_000;

pub struct Server {
    ward: Fileward,
    label: Option<String>,
    structured: bool,
    connection: OnceLock<Fileward>,
}

impl Server {
    /// `label` names the connection's own session, in place of the client's name.
    pub fn new(ward: Fileward, label: Option<&str>, structured: bool) -> Self {
        Self { ward, label: label.map(Into::into), structured, connection: OnceLock::new() }
    }

    /// The handle for calls that name no session.
    fn caller(&self, context: &RequestContext<RoleServer>) -> Fileward {
        let stateful = context.protocol_version().is_some_and(|version| version.has_initialize());
        let Some(client) = context.peer.peer_info().filter(|_| stateful) else {
            return self.ward.stateless();
        };
        let label = self.label.as_ref().unwrap_or(&client.client_info.name);
        let connect = || match &*client.client_info.name {
            "pi" => self.ward.connection(label).with_reply_limit(PI_REPLY_BYTES),
            _ => self.ward.connection(label),
        };
        self.connection.get_or_init(connect).clone()
    }

    fn tool(&self, definition: &Definition) -> Tool {
        let hints = ToolAnnotations::new()
            .read_only(definition.read_only)
            .destructive(definition.destructive)
            .open_world(false);
        // Without these keys, Claude Code hides a tool behind a search. It also shows only the
        // start of a long reply, although all of the reply would count as read.
        let longest =
            self.ward.limits().reply_bytes.saturating_mul(1 + usize::from(self.structured));
        let meta = [
            ("anthropic/alwaysLoad", json!(true)),
            ("anthropic/maxResultSizeChars", json!(longest)),
        ];
        let mut tool =
            Tool::new(definition.name, definition.description, definition.input_schema.clone())
                .with_annotations(hints)
                .with_meta(MetaObject(
                    meta.into_iter().map(|(key, value)| (key.into(), value)).collect(),
                ));
        tool.output_schema = self.structured.then(|| Arc::new(definition.output_schema.clone()));
        tool
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("fileward", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _page: Option<PaginatedRequestParams>,
        _context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(
            tools::definitions().iter().map(|it| self.tool(it)).collect(),
        ))
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        mut context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        if !tools::NAMES.contains(&&*call.name) {
            return Err(ErrorData::invalid_params(
                format!("Unknown tool: {:.100}", call.name),
                None,
            ));
        }
        let mut arguments = call.arguments.unwrap_or_default();
        if arguments.get("session").is_none_or(|name| name.is_null() || name == "")
            && let Some(thread) = context.meta.get("threadId").and_then(Value::as_str)
            && !thread.is_empty()
        {
            arguments.insert("session".into(), session_of(thread).into());
        }
        // Use the transport's token. rmcp cancels its own when the server stops, but accepted calls
        // must still finish then.
        let token = context.extensions.remove::<CancellationToken>().unwrap_or_default();
        let caller = self.caller(&context).with_cancellation(&token);
        let reply = tools::call(&caller, &call.name, arguments.into());
        // The call has its place in the queue, so the next request may come in.
        context.extensions.remove::<Arrival>();
        Ok(tool_result(reply.await).into())
    }
}

/// Makes a session name from a hash of the thread's id. The id itself is long, and a prefix would
/// not do, because ids that are made from the time start alike.
fn session_of(thread: &str) -> String {
    format!("thread-{}", &blake3::hash(thread.as_bytes()).to_hex()[..10])
}
