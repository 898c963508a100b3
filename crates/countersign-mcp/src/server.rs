//! The server, and how it is set up.

use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use countersign::store::Location;
use countersign::{Engine, Error, Result, Utf8PathBuf};

use crate::attempts::Attempts;
use crate::background::Background;
use crate::caller::Caller;
use crate::connection::Connection;
use crate::{Http, Identify, stdio};

/// The MCP tools for one engine. Clones share everything.
///
/// Checks and launched reviews outlast the call that led to them, and run on threads of the server.
/// [`shut_down`](Self::shut_down) ends them and waits. Dropping the server and its routers ends them too.
#[derive(Clone)]
pub struct Server(Arc<Shared>);

/// What every caller of one server shares.
pub(crate) struct Shared {
    pub engine: Engine,
    pub attempts: Attempts,
    pub background: Background,
    /// How long a call waits for checks, a launched review or the user.
    pub wait: Duration,
    /// The refusal that every move gets, if the server only reads.
    pub read_only: Option<Error>,
    /// The start of a command line that reaches the same runs, if the user has one.
    pub users_command: Option<String>,
    /// Whether each start reads the project's configuration anew.
    pub rereads_config: bool,
}

/// Sets a [`Server`] up.
#[derive(Debug)]
#[must_use]
pub struct ServerBuilder {
    engine: Engine,
    wait: Duration,
    state_folder: Option<Utf8PathBuf>,
    read_only: Option<Error>,
    users_command: Option<String>,
    rereads_config: bool,
}

impl Server {
    /// The longest that a call may wait. Clients commonly give up after a minute.
    pub const LONGEST_WAIT: Duration = Duration::from_secs(40);

    /// Begins a server for the runs of `engine`.
    pub fn builder(engine: Engine) -> ServerBuilder {
        ServerBuilder {
            engine,
            wait: Self::LONGEST_WAIT,
            state_folder: None,
            read_only: None,
            users_command: None,
            rereads_config: false,
        }
    }

    /// Serves one client on standard input and output, until it closes the input.
    ///
    /// Its agent names itself in each call, and whoever fills in its forms counts as the user.
    pub async fn serve_stdio(&self) -> io::Result<()> {
        stdio::serve(Connection::new(Caller::local(self.0.clone()))).await
    }

    /// The same tools over streamable HTTP, for the callers that `identify` knows.
    pub fn http<I: Identify>(&self, identify: I) -> Http<I> {
        Http::new(self.0.clone(), identify)
    }

    /// Ends every check and launched reviewer, and blocks until their claims are released, for at most
    /// 30 seconds. Nothing is lost: the next server takes the work up when it is called.
    pub fn shut_down(&self) {
        self.0.background.shut_down();
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").field("engine", &self.0.engine).finish_non_exhaustive()
    }
}

impl ServerBuilder {
    /// Sets how long a call waits for checks, a launched review or the user. The default is
    /// [`Server::LONGEST_WAIT`], which is also the most.
    pub fn wait(self, time: Duration) -> Self {
        Self { wait: time.min(Server::LONGEST_WAIT), ..self }
    }

    /// Sets the folder that keeps prepared starts and unanswered forms across restarts. The default is the store's folder.
    /// With any other store it is a temporary folder, which lasts as long as the server.
    pub fn state_folder(self, folder: impl Into<Utf8PathBuf>) -> Self {
        Self { state_folder: Some(folder.into()), ..self }
    }

    /// Lets callers only read. Every move is answered with `refusal`.
    pub fn read_only(self, refusal: Error) -> Self {
        Self { read_only: Some(refusal), ..self }
    }

    /// Says that the user has a command line for the same runs, and how it begins, such as
    /// `countersign --owner red`. Where only the user can go on, results then give the whole command.
    pub fn users_command(self, program: impl Into<String>) -> Self {
        Self { users_command: Some(program.into()), ..self }
    }

    /// Has each new run take the project's configuration file as it is then, in place of the engine's
    /// configuration. A check that is added while the server runs then counts from the next run on.
    pub fn rereading_config(self) -> Self {
        Self { rereads_config: true, ..self }
    }

    /// Makes the server, and starts its background thread. It touches no run until it is called.
    pub fn build(self) -> Result<Server> {
        let work_folder = self.engine.work_folder();
        let attempts = match (&self.state_folder, self.engine.location()) {
            (Some(folder), _) | (None, Location::Folder(folder)) => {
                Attempts::within(folder, work_folder)
            }
            (None, _) => Attempts::temporary(work_folder)?,
        };
        Ok(Server(Arc::new(Shared {
            attempts,
            background: Background::start(&self.engine)?,
            engine: self.engine,
            wait: self.wait,
            read_only: self.read_only,
            users_command: self.users_command,
            rereads_config: self.rereads_config,
        })))
    }
}
