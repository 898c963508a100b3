//! The MCP server, as a client sees it: the built binary, over raw JSON-RPC, with scripted agents.

mod background;
mod batches;
mod bounds;
mod client;
mod decisions;
mod files;
mod flow;
mod forms;
mod http;
mod ignored;
mod judging;
mod protocol;
mod runs;
