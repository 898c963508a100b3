//! `mcp` and `serve`: the MCP server on standard input and output, and over HTTP.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use axum::Router;
use clap::Args;
use countersign::store::Location;
use countersign::{Engine, Error, ErrorCode, Period, Project, Result, Utf8PathBuf};
use countersign_mcp::{Origin, Server, ServerBuilder};
use serde_json::json;

use super::token::TokensOption;
use crate::cli::period;
use crate::context::{Context, program_with};
use crate::exit::Exit;

#[derive(Debug, Args)]
pub struct Mcp {
    /// The project's folder, for a client that starts its servers elsewhere [default: the current one]
    #[arg(long, value_name = "DIR")]
    folder: Option<Utf8PathBuf>,
    #[command(flatten)]
    calls: CallOptions,
}

#[derive(Debug, Args)]
struct CallOptions {
    /// How long a call waits for checks, a launched review or the user, at most 40s
    #[arg(long, value_name = "TIME", default_value = "40s", value_parser = wait)]
    wait: Duration,
}

#[derive(Debug, Args)]
pub struct Serve {
    /// Where to listen. There is no TLS, so put a proxy in front of anything but loopback
    #[arg(long, value_name = "IP:PORT", default_value = "127.0.0.1:7447")]
    listen: SocketAddr,
    /// Also accept this Host header, besides loopback and the address of --listen
    #[arg(long, value_name = "HOST")]
    allow_host: Vec<String>,
    /// Accept requests from a web page of this origin, such as https://app.example
    #[arg(long, value_name = "ORIGIN", value_parser = origin)]
    allow_origin: Vec<Origin>,
    /// How long a session lasts with no request and no open stream, at most 12h
    #[arg(long, value_name = "TIME", default_value = "2h", value_parser = period)]
    idle: Duration,
    #[command(flatten)]
    tokens: TokensOption,
    #[command(flatten)]
    calls: CallOptions,
}

fn wait(text: &str) -> Result<Duration, String> {
    let time = period(text)?;
    if time > Server::LONGEST_WAIT {
        return Err(format!("the most is {}", Period(Server::LONGEST_WAIT)));
    }
    Ok(time)
}

fn origin(text: &str) -> Result<Origin, &'static str> {
    text.parse().map_err(|_| "write it as https://HOST or http://HOST:PORT")
}

impl Mcp {
    /// Serves one client until it closes standard input.
    pub fn run(self, context: &Context) -> Result<Exit> {
        let builder = match &self.folder {
            Some(folder) => self.calls.server(&context.in_folder(folder))?,
            None => self.calls.server(context)?,
        };
        let server = builder.rereading_config().build()?;
        serve(&server, server.serve_stdio())
    }
}

impl CallOptions {
    fn server(&self, context: &Context) -> Result<ServerBuilder> {
        let engine = context.engine()?;
        let project = context.project()?;
        let mut builder = Server::builder(engine.clone())
            .wait(self.wait)
            .state_folder(context.state_folder()?)
            .users_command(users_command(context, &engine, &project));
        if let Err(refusal) = context.refuse_if_launched() {
            builder = builder.read_only(refusal);
        }
        Ok(builder)
    }
}

/// Runs `transport` until it ends or a signal comes, and then ends the server's background work.
fn serve(server: &Server, transport: impl Future<Output = io::Result<()>>) -> Result<Exit> {
    let failed = |error| Error::io("serve MCP", &error);
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(failed)?;
    let served = runtime.block_on(async {
        tokio::select! {
            biased;
            signalled = termination() => signalled,
            served = transport => served,
        }
    });
    server.shut_down();
    // A read of standard input cannot be interrupted, so it is not waited for.
    runtime.shutdown_background();
    served.map_err(failed)?;
    Ok(Exit::Done)
}

impl Serve {
    /// Serves until a signal comes.
    pub fn run(self, context: &Context) -> Result<Exit> {
        if context.owner().is_some() {
            return Err(Error::new(
                ErrorCode::InvalidInput,
                "`serve` takes no `--owner`, since each token fixes its own",
                "Give it to `countersign token add`.",
            ));
        }
        let tokens = self.tokens.file(context)?;
        if tokens.read()?.is_empty() {
            return Err(Error::new(
                ErrorCode::InvalidInput,
                format!("there is no token in `{}`, so nobody could call", tokens.path()),
                "Make one with `countersign token add NAME --role ROLE`.",
            ));
        }
        let cannot_listen = |error| Error::io(format!("listen on {}", self.listen), &error);
        let listener = std::net::TcpListener::bind(self.listen).map_err(cannot_listen)?;
        listener.set_nonblocking(true).map_err(cannot_listen)?;
        let address = listener.local_addr().map_err(cannot_listen)?;

        // The configuration stays as it is now, since callers who can edit it must not choose their terms.
        let server = self.calls.server(context)?.build()?;
        let mut http = server.http(tokens).idle_time(self.idle).unauthorized_text(
            "Send `Authorization: Bearer TOKEN`, with a token from `countersign token add`.",
        );
        if !address.ip().is_unspecified() {
            http = http.allow_host(address.to_string());
        }
        for host in &self.allow_host {
            http = http.allow_host(host);
        }
        for origin in &self.allow_origin {
            http = http.allow_origin(origin);
        }
        let router = Router::new().nest("/mcp", http.into_router());
        serve(&server, async {
            // Signals are caught by now, so whoever has read this line can stop the server cleanly.
            let url = format!("http://{address}/mcp");
            let shown =
                context.out.show(&json!({ "url": url }), || format!("Serving MCP at {url}"));
            shown.map_err(io::Error::other)?;
            axum::serve(tokio::net::TcpListener::from_std(listener)?, router).await
        })
    }
}

/// The start of a command line that reaches the server's runs from the user's terminal.
///
/// That terminal has neither the server's environment nor its current folder, so a store that is not
/// the project's is named in full. A URL may hold a password, and is left to the user's own variable.
fn users_command(context: &Context, engine: &Engine, project: &Project) -> String {
    let store = match engine.location() {
        Location::Folder(store) if *store != project.records_folder => Some(store.as_str()),
        _ => None,
    };
    program_with(store, context.owner())
}

#[cfg(unix)]
async fn termination() -> io::Result<()> {
    use tokio::signal::unix::{SignalKind, signal};
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hangup = signal(SignalKind::hangup())?;
    tokio::select! {
        _ = interrupt.recv() => Ok(()),
        _ = terminate.recv() => Ok(()),
        _ = hangup.recv() => Ok(()),
    }
}

#[cfg(not(unix))]
async fn termination() -> io::Result<()> {
    tokio::signal::ctrl_c().await
}
