//! The MCP server: `mcp` on stdio, `serve` over HTTP, and `token` for the callers of `serve`.
//!
//! It translates tool calls into the engine's, and holds no rule about runs.

mod answer;
mod arguments;
mod attempts;
mod background;
mod call;
mod caller;
mod catalogue;
mod form;
mod http;
mod server;
mod standing;
mod token_command;
mod tools;

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use clap::Args;
use countersign::store::Location;
use countersign::{CommandLine, Engine, Error, ErrorCode, Period, Project, Result, Utf8PathBuf};
use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;
use serde_json::json;

use self::attempts::Attempts;
use self::background::Background;
use self::caller::{Caller, Service};
use self::http::TokenFile;
use self::server::{LONGEST_WAIT, Server};
pub use self::token_command::Tokens;
use crate::cli::period;
use crate::context::Context;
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
    #[arg(long, value_name = "ORIGIN", value_parser = http::origin)]
    allow_origin: Vec<String>,
    #[command(flatten)]
    tokens: TokensOption,
    #[command(flatten)]
    calls: CallOptions,
}

#[derive(Debug, Args)]
struct TokensOption {
    /// The tokens file [default: one for each work folder, in ~/.config/countersign/tokens]
    #[arg(long, value_name = "FILE", env = "COUNTERSIGN_TOKENS", global = true)]
    tokens: Option<Utf8PathBuf>,
}

impl TokensOption {
    fn file(&self, context: &Context) -> Result<TokenFile> {
        TokenFile::locate(self.tokens.as_deref(), &context.project()?.work_folder)
    }
}

fn wait(text: &str) -> Result<Duration, String> {
    let time = period(text)?;
    (time <= LONGEST_WAIT)
        .then_some(time)
        .ok_or_else(|| format!("the most is {}", Period(LONGEST_WAIT)))
}

impl Mcp {
    /// Serves one client until it closes standard input.
    pub fn run(self, context: &Context) -> Result<Exit> {
        let elsewhere = self.folder.map(|folder| context.in_folder(&folder));
        self.calls.serve(elsewhere.as_ref().unwrap_or(context), async |service| match Server::new(
            Caller::local(service),
        )
        .serve(rmcp::transport::stdio())
        .await
        {
            Ok(running) => Ok(running.waiting().await.map(drop)?),
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(error) => Err(io::Error::other(error)),
        })
    }
}

impl CallOptions {
    /// Runs `transport` until it ends or a signal comes, and then stops the background work.
    fn serve(
        &self,
        context: &Context,
        transport: impl AsyncFnOnce(Arc<Service>) -> io::Result<()>,
    ) -> Result<Exit> {
        let (engine, project) = (context.engine()?, context.project()?);
        let store_folder = match engine.location() {
            Location::Folder(folder) => folder,
            _ => &project.store_folder,
        };
        let service = Arc::new(Service {
            engine: engine.clone(),
            attempts: Attempts::new(store_folder, &project.work_folder),
            background: Background::default(),
            wait: self.wait,
            only_reads: context.refuse_if_launched().err(),
            program: program(context, &engine, &project),
        });
        let failed = |error| Error::io("serve MCP", &error);
        let runtime =
            tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(failed)?;
        let served = runtime.block_on(async {
            tokio::select! {
                biased;
                signalled = termination() => signalled,
                served = transport(service.clone()) => served,
            }
        });
        service.background.close();
        // A read of standard input cannot be interrupted, so it is not waited for.
        runtime.shutdown_background();
        served.map(|()| Exit::Done).map_err(failed)
    }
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
        let listener = std::net::TcpListener::bind(self.listen)
            .map_err(|error| Error::io(format!("listen on {}", self.listen), &error))?;
        self.calls.serve(context, async |service| {
            listener.set_nonblocking(true)?;
            let (address, mut hosts) = (listener.local_addr()?, self.allow_host);
            hosts.extend((!address.ip().is_unspecified()).then(|| address.to_string()));
            let router = http::router(service, tokens, hosts, self.allow_origin);
            let url = format!("http://{address}/mcp");
            let shown =
                context.out.show(&json!({ "url": url }), || format!("Serving MCP at {url}"));
            shown.map_err(io::Error::other)?;
            axum::serve(tokio::net::TcpListener::from_std(listener)?, router).await
        })
    }
}

/// The user's terminal has neither the server's environment nor its current folder, so a store that is
/// not the project's is named in full. A URL may hold a password, and is left to their variable.
fn program(context: &Context, engine: &Engine, project: &Project) -> String {
    let mut words = vec!["countersign"];
    if let Location::Folder(store) = engine.location()
        && *store != project.store_folder
    {
        words.extend(["--store", store.as_str()]);
    }
    words.extend(context.owner().into_iter().flat_map(|owner| ["--owner", owner]));
    CommandLine::Arguments(words.into_iter().map(str::to_owned).collect()).to_string()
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
