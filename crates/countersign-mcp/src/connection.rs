//! The protocol's side of one client's connection.

use std::time::Duration;

use countersign::error::choose_from;
use countersign::{Error, ErrorCode};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use tokio::time::{Instant, timeout};

use crate::call::{Call, Response};
use crate::caller::Caller;
use crate::catalogue::TOOLS;
use crate::open_forms::OpenForms;
use crate::progress::Progress;
use crate::request_state::CallDigest;
use crate::tool_result::ToolResult;

/// When a call returns even if the store or the disk has not.
const LONGEST_CALL: Duration = Duration::from_secs(44);

/// Codex gives its model both the text and the data of a result. Each says all, so it gets only the text.
const SHOWS_BOTH_PARTS: &str = "codex-mcp-client";

pub struct Connection {
    caller: Caller,
    forms: OpenForms,
}

impl Connection {
    pub fn new(caller: Caller) -> Self {
        Self { caller, forms: OpenForms::default() }
    }
}

impl ServerHandler for Connection {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("countersign", env!("CARGO_PKG_VERSION")))
            .with_instructions(include_str!("help/overview.md"))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tools = TOOLS.iter().map(|tool| {
            Tool::new(tool.name, tool.description, tool.schema())
                .with_annotations(tool.annotations())
        });
        Ok(ListToolsResult::with_all_items(tools.collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let Some(tool) = TOOLS.iter().find(|tool| tool.name == request.name) else {
            let hint = choose_from(&request.name, TOOLS.iter().map(|tool| tool.name));
            let message = format!("There is no tool `{:.100}`. {hint}", request.name);
            return Err(ErrorData::invalid_params(message, None));
        };
        let deadline = Instant::now() + self.caller.server.wait;
        let call = Call {
            caller: &self.caller,
            forms: &self.forms,
            context: &context,
            digest: CallDigest::of(&request),
            progress: Progress::default(),
            deadline,
        };
        let response = match timeout(LONGEST_CALL, call.make(tool, request)).await {
            Ok(response) => response,
            Err(_) => Err(Error::new(
                ErrorCode::Unavailable,
                "the call has not finished in time, and may still take effect",
                "Read the run before you go on.",
            )),
        };
        let result = match response {
            Ok(Response::AsksTheUser(request)) => return Ok(request.into()),
            Ok(Response::Complete(result)) => result,
            Err(error) => ToolResult::fitted(self.caller.limits().view_bytes, |room| {
                ToolResult::refusal(&error, &self.caller, room)
            }),
        };
        let mut sent = CallToolResult::success(vec![ContentBlock::text(result.text)]);
        if context.client_info().is_none_or(|client| client.name != SHOWS_BOTH_PARTS) {
            sent.structured_content = Some(result.data);
        }
        sent.is_error = Some(result.is_error);
        Ok(sent.into())
    }
}
