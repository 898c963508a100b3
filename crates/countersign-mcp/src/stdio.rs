//! The server on standard input and output.
//!
//! Lines pass through here on their way to and from the protocol's SDK, so that a batch can be taken
//! apart, and its responses be put together again.

use std::io;
use std::sync::Mutex;

use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;
use rmcp::transport::async_rw::DEFAULT_MAX_LINE_LENGTH;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, DuplexStream, Stdout};

use crate::batch::{self, Member};
use crate::connection::Connection;
use crate::lock;

const PIPE_BYTES: usize = 64 << 10;

/// Serves `connection` until the client closes standard input.
pub async fn serve(connection: Connection) -> io::Result<()> {
    let (to_sdk, sdk_input) = tokio::io::duplex(PIPE_BYTES);
    let (sdk_output, from_sdk) = tokio::io::duplex(PIPE_BYTES);
    let relay = Relay { output: tokio::io::stdout().into(), batches: Mutex::default() };
    let serving = async {
        match connection.serve((sdk_input, sdk_output)).await {
            Ok(running) => running.waiting().await.map(drop).map_err(io::Error::from),
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(error) => Err(io::Error::other(error)),
        }
    };
    let reading = async {
        if let Err(error) = relay.pass_input(to_sdk).await {
            tracing::debug!(%error, "no more input is read");
        }
        // The SDK now sees the end of its input, and finishes the calls that it has.
        std::future::pending().await
    };
    let writing = async {
        if let Err(error) = relay.pass_output(from_sdk).await {
            tracing::debug!(%error, "no more output is written");
        }
    };
    tokio::select! {
        (served, ()) = async { tokio::join!(serving, writing) } => served,
        never = reading => never,
    }
}

struct Relay {
    output: tokio::sync::Mutex<Stdout>,
    batches: Mutex<Vec<OpenBatch>>,
}

/// A batch that is not answered yet.
#[derive(Default)]
struct OpenBatch {
    /// The ids of the requests that have no response so far.
    awaited: Vec<Value>,
    responses: Vec<Value>,
}

impl Relay {
    async fn pass_input(&self, mut sdk: DuplexStream) -> io::Result<()> {
        let mut input = BufReader::new(tokio::io::stdin());
        // It is unknown until the client has said which revision it speaks.
        let mut takes_batches = None;
        let mut is_at_line_start = true;
        loop {
            let mut line = Vec::new();
            let mut bounded = (&mut input).take(DEFAULT_MAX_LINE_LENGTH as u64);
            if bounded.read_until(b'\n', &mut line).await? == 0 {
                return Ok(());
            }
            let is_whole = is_at_line_start && line.ends_with(b"\n");
            is_at_line_start = line.ends_with(b"\n");
            if is_whole && batch::is_batch(&line) {
                self.pass_batch(&line, takes_batches == Some(true), &mut sdk).await?;
                continue;
            }
            // The SDK refuses a line that is too long or is not JSON.
            sdk.write_all(&line).await?;
            if is_whole && let Ok(message) = serde_json::from_slice(&line) {
                takes_batches = takes_batches.or(batch::allowed_by(&message));
                self.note_cancellation(&message).await?;
            }
        }
    }

    async fn pass_batch(
        &self,
        line: &[u8],
        is_allowed: bool,
        sdk: &mut DuplexStream,
    ) -> io::Result<()> {
        let members = match batch::split(line, is_allowed) {
            Ok(members) => members,
            Err(refusal) => return self.write(format!("{refusal}\n").as_bytes()).await,
        };
        let (mut open, mut messages) = (OpenBatch::default(), Vec::new());
        for member in members {
            match member {
                Member::Request { id, message } => {
                    open.awaited.push(id);
                    messages.push(message);
                }
                Member::Unanswered(message) => messages.push(message),
                Member::Refused(refusal) => open.responses.push(refusal),
            }
        }
        lock(&self.batches).push(open);
        for message in messages {
            sdk.write_all(format!("{message}\n").as_bytes()).await?;
            self.note_cancellation(&message).await?;
        }
        self.answer_finished_batches().await
    }

    /// A cancelled request gets no response, so its batch must not wait for one.
    async fn note_cancellation(&self, message: &Value) -> io::Result<()> {
        if message["method"] != "notifications/cancelled" {
            return Ok(());
        }
        for open in lock(&self.batches).iter_mut() {
            open.awaited.retain(|id| *id != message["params"]["requestId"]);
        }
        self.answer_finished_batches().await
    }

    async fn pass_output(&self, sdk: DuplexStream) -> io::Result<()> {
        let mut lines = BufReader::new(sdk).lines();
        while let Some(line) = lines.next_line().await? {
            if self.keep_for_its_batch(&line) {
                self.answer_finished_batches().await?;
            } else {
                self.write(format!("{line}\n").as_bytes()).await?;
            }
        }
        Ok(())
    }

    /// Keeps `line` if it is a response that a batch awaits, and says whether it is.
    fn keep_for_its_batch(&self, line: &str) -> bool {
        let mut batches = lock(&self.batches);
        if batches.is_empty() {
            return false;
        }
        let message: Value = serde_json::from_str(line).unwrap_or_default();
        // The server's own requests have ids too.
        if message.get("method").is_some() {
            return false;
        }
        let Some(open) = batches.iter_mut().find(|open| open.awaited.contains(&message["id"]))
        else {
            return false;
        };
        open.awaited.retain(|id| *id != message["id"]);
        open.responses.push(message);
        true
    }

    async fn answer_finished_batches(&self) -> io::Result<()> {
        let finished: Vec<OpenBatch> =
            lock(&self.batches).extract_if(.., |open| open.awaited.is_empty()).collect();
        for OpenBatch { responses, .. } in finished {
            // JSON-RPC has no empty response. A batch of notifications gets none.
            if !responses.is_empty() {
                self.write(format!("{}\n", Value::Array(responses)).as_bytes()).await?;
            }
        }
        Ok(())
    }

    async fn write(&self, line: &[u8]) -> io::Result<()> {
        let mut output = self.output.lock().await;
        output.write_all(line).await?;
        output.flush().await
    }
}
