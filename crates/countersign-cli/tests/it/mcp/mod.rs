//! The MCP server, as a client sees it: the built binary, over raw JSON-RPC, with scripted agents.

mod background;
mod bounds;
mod client;
mod decisions;
mod files;
mod flow;
mod http;
mod judging;
mod protocol;
mod runs;
