//! The MCP requests that fileward answers: its description, the list of tools, and their calls.

use std::sync::{Arc, OnceLock};

use fileward::Fileward;
use fileward::tools::{self, Definition};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool, ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::Value;

use super::message::tool_result;
use super::transport::Arrival;

const INSTRUCTIONS: &str = "Use these tools for every change to the project's files: other agents \
    may be working on the same files, and these tools keep anyone's work from being overwritten. \
    Read a file with `read` before you change it. Choose one `session` name that no other agent \
    would pick, and give it in every call.";

pub struct Server {
    ward: Fileward,
    label: Option<String>,
    connection: OnceLock<Fileward>,
}

impl Server {
    /// `label` names the connection's own session, in place of the client's name.
    pub fn new(ward: Fileward, label: Option<&str>) -> Self {
        Self { ward, label: label.map(Into::into), connection: OnceLock::new() }
    }

    /// The handle for calls that name no session.
    fn caller(&self, context: &RequestContext<RoleServer>) -> Fileward {
        let stateful = context.protocol_version().is_some_and(|version| version.has_initialize());
        let Some(client) = context.peer.peer_info().filter(|_| stateful) else {
            return self.ward.stateless();
        };
        let label = self.label.as_ref().unwrap_or(&client.client_info.name);
        self.connection.get_or_init(|| self.ward.connection(label)).clone()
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
        Ok(ListToolsResult::with_all_items(tools::definitions().iter().map(tool).collect()))
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        mut context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        if !tools::NAMES.contains(&&*call.name) {
            return Err(ErrorData::invalid_params(format!("Unknown tool: {}", call.name), None));
        }
        let arguments = call.arguments.map_or(Value::Null, Value::Object);
        let reply = tools::call(&self.caller(&context), &call.name, arguments);
        // The call has its place in the queue, so the next request may come in.
        context.extensions.remove::<Arrival>();
        Ok(tool_result(reply.await).into())
    }
}

fn tool(definition: &Definition) -> Tool {
    let hints = ToolAnnotations::new()
        .read_only(definition.read_only)
        .destructive(definition.destructive)
        .open_world(false);
    Tool::new(definition.name, definition.description, definition.input_schema.clone())
        .with_raw_output_schema(Arc::new(definition.output_schema.clone()))
        .with_annotations(hints)
}
