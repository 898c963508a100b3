//! `ui`: the live page on loopback, with a worker for the runs that the user hands to it.

use std::io;
use std::net::{Ipv4Addr, TcpListener};

use axum::Router;
use clap::Args;
use countersign::{Error, Result, StopSignal};
use countersign_ui::{AccessToken, LivePage, Visitor};
use serde_json::json;

use super::work::show_event;
use crate::cli::Caller;
use crate::context::Context;
use crate::exit::Exit;
use crate::output::note;

#[derive(Debug, Args)]
pub struct Ui {
    /// Only print the address, and open no browser
    #[arg(long)]
    no_open: bool,
    /// The port on 127.0.0.1 [default: any that is free]
    #[arg(long)]
    port: Option<u16>,
    /// Your name, for the record of the moves that you make [default: anonymous]
    #[arg(long = "as", value_name = "NAME")]
    name: Option<String>,
}

impl Ui {
    /// Serves until a signal comes.
    pub fn run(self, context: &Context) -> Result<Exit> {
        context.refuse_if_launched()?;
        let (engine, stop) = (context.engine()?, context.stop());
        let port = self.port.unwrap_or(0);
        let cannot_listen = |error| {
            Error::io(format!("listen on port {port}"), &error)
                .with_hint("Name another with `--port`, or leave that out for any free one.")
        };
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map_err(cannot_listen)?;
        let url = format!("http://{}/", listener.local_addr().map_err(cannot_listen)?);

        // Whoever starts the page gets its token, so a move there is worth no more than one of theirs here.
        let user = Caller { name: self.name, user: true }.person();
        if user.is_unconfirmed_user() {
            note("note: there is no terminal, so moves in the page are recorded as unconfirmed");
        }
        let token = AccessToken::new(Visitor::for_all_owners(user));
        let address = token.address(&url);
        context
            .out
            .show(&json!({ "url": address }), || format!("The live page is at {address}"))?;
        note("Whoever has this address can decide for you. Ctrl-C stops the page.");
        if !self.no_open && open::that_detached(token.address_for_one_browser(&url)).is_err() {
            note("No browser could be started, so open the address yourself.");
        }

        // The user asks for each run that is driven, so none queues behind another.
        let worker = engine
            .worker()
            .only_when_woken()
            .jobs(usize::MAX)
            .stopping_on(stop)
            .on_event(show_event);
        let page = LivePage::new(engine, token)
            .worker(worker.waker())
            .plan_driver(|plan| plan.plan_driver().on_event(show_event).drive())
            .stopping_on(stop);
        let served = std::thread::scope(|threads| {
            threads.spawn(|| worker.run());
            let served = serve(listener, page.into_router(), stop);
            stop.stop();
            served
        });
        served.map_err(|error| Error::io("serve the page", &error))?;
        Ok(Exit::Done)
    }
}

/// Once `stop` is given, this waits for the moves that are under way, and closes every connection.
fn serve(listener: TcpListener, router: Router, stop: &StopSignal) -> io::Result<()> {
    listener.set_nonblocking(true)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(async {
        let listener = tokio::net::TcpListener::from_std(listener)?;
        tokio::select! {
            served = axum::serve(listener, router).into_future() => served,
            () = stop.stopped() => Ok(()),
        }
    })
}
