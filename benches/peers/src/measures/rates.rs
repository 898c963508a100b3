//! Advances a second, beside a peer's or a limit's. Starting each run is part of the time.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use countersign::Engine;
use countersign::store::PostgresStore;
use countersign_benches::{Player, Script, TypedScript};

use super::{AT_ONCE, Taken, ratio_of_rates, reading};
use crate::bench::Bench;
use crate::peers::duroxide::Duroxide;
use crate::peers::graph_flow::GraphFlow;
use crate::timing::{medians, seconds, seconds_for, share_out};

const POSTGRES_CLIENTS: usize = 16;

/// The rate of `runs` calls of `play`, one after another.
fn rate<T>(script: &Script, runs: usize, play: impl FnMut() -> Result<T>) -> Result<f64> {
    Ok((runs * script.turns.len()) as f64 / seconds_for(runs, play)?)
}

/// The rate of `runs` calls of `play`, shared among the clients.
fn shared_rate<C: Send>(
    script: &Script,
    runs: usize,
    clients: &mut [C],
    play: impl Fn(&mut C) -> Result<()> + Sync,
) -> Result<f64> {
    Ok((runs * script.turns.len()) as f64 / seconds(|| share_out(runs, clients, play))?)
}

fn engine_rate(engine: &Engine, script: &Script, runs: usize) -> Result<f64> {
    rate(script, runs, || Ok(Player::play(engine, script)))
}

fn shared_engine_rate(
    engine: &Engine,
    script: &Script,
    runs: usize,
    at_once: usize,
) -> Result<f64> {
    shared_rate(script, runs, &mut vec![(); at_once], |()| {
        Player::play(engine, script);
        Ok(())
    })
}

/// duroxide's rate over so many `batches` of runs in lock step. It is stopped afterwards.
fn duroxide_rate(peer: Duroxide, script: &Script, batches: usize, at_once: usize) -> Result<f64> {
    let mut ids = (0..).map(|number| format!("run-{number}"));
    let play = || peer.play(&ids.by_ref().take(at_once).collect::<Vec<_>>(), script);
    Ok(rate(script, batches, play)? * at_once as f64)
}

pub fn machine_vs_graph_flow(bench: &mut Bench) -> Taken {
    let script = &bench.script;
    let (typed, peer) = (TypedScript::new(script), GraphFlow::new(script)?);
    let [ours, theirs, from_json] = medians(201, || {
        Ok([
            rate(script, 50, || Ok(typed.play(drop)))?,
            rate(script, 50, || peer.play_typed())?,
            rate(script, 50, || peer.play_json())?,
        ])
    })?;
    let from = format!("{ours:.0} ÷ {theirs:.0} a second ({from_json:.0} if it parses the JSON)");
    reading(ours / theirs, from)
}

pub fn memory_vs_duroxide(bench: &mut Bench) -> Taken {
    let script = &bench.script;
    ratio_of_rates(medians(7, || {
        let ours = engine_rate(&Engine::in_memory(), script, 1000)?;
        Ok([ours, duroxide_rate(Duroxide::in_memory()?, script, 8, 1)?])
    })?)
}

pub fn journal_vs_limit(bench: &mut Bench) -> Taken {
    let engine = Engine::builder().store_folder(bench.folder()?).pages(false).build()?;
    let mut file = File::create_new(bench.folder()?.join("limit.jsonl"))?;
    let (copies, script) = (bench.folder()?, &bench.script);
    let lines: Vec<String> = script.turns.iter().map(|turn| format!("{}\n", turn.reply)).collect();
    let mut append =
        |line: &String| file.write_all(line.as_bytes()).and_then(|()| file.sync_data());
    let played = Player::play(&engine, script);
    let workspace = played.view().workspace().context("the run has no workspace")?;
    let journal = std::fs::read_to_string(workspace.join("journal.jsonl"))?;
    let mut folders = (0..).map(|number| copies.join(number.to_string()));
    let [ours, limit, floor] = medians(51, || {
        let limit = rate(script, 5, || Ok(lines.iter().try_for_each(&mut append)?))?;
        let floor = rate(script, 5, || write_durably(&folders.next().unwrap(), &journal))?;
        Ok([engine_rate(&engine, script, 5)?, limit, floor])
    })?;
    let from = format!("{ours:.0} ÷ {limit:.0} a second ({floor:.0} to write our journals alone)");
    reading(ours / limit, from)
}

/// The least that a journal in a new folder takes of the disk, with no engine and no lock.
fn write_durably(folder: &Path, journal: &str) -> Result<()> {
    std::fs::create_dir(folder)?;
    let mut file = File::create_new(folder.join("journal.jsonl"))?;
    for (index, line) in journal.split_inclusive('\n').enumerate() {
        file.write_all(line.as_bytes())?;
        file.sync_data()?;
        if index == 0 {
            folder.ancestors().take(2).try_for_each(|folder| File::open(folder)?.sync_all())?;
        }
    }
    Ok(())
}

pub fn default_vs_duroxide(bench: &mut Bench) -> Taken {
    let engine = Engine::open(bench.folder()?)?;
    ratio_of_rates(medians(9, || {
        let ours = engine_rate(&engine, &bench.script, 30)?;
        Ok([ours, duroxide_rate(Duroxide::synced(&bench.folder()?)?, &bench.script, 4, 1)?])
    })?)
}

pub fn concurrent_vs_duroxide(bench: &mut Bench) -> Taken {
    let engine = Engine::open(bench.folder()?)?;
    ratio_of_rates(medians(3, || {
        let ours = shared_engine_rate(&engine, &bench.script, 4 * AT_ONCE, AT_ONCE)?;
        Ok([ours, duroxide_rate(Duroxide::synced(&bench.folder()?)?, &bench.script, 1, AT_ONCE)?])
    })?)
}

pub fn postgres_vs_limit(bench: &mut Bench) -> Taken {
    let Some(url) = &bench.postgres else { return Ok(None) };
    // The limit's clients speak no TLS, so neither does the store.
    let url = format!("{url}{}sslmode=disable", if url.contains('?') { '&' } else { '?' });
    let schema = format!("countersign_peers_{}", std::process::id());
    let connect = || postgres::Client::connect(&url, postgres::NoTls);
    let mut owner = connect()?;
    owner.batch_execute(&format!(
        "CREATE SCHEMA {schema};
         CREATE TABLE {schema}.inserts (id bigserial PRIMARY KEY, line text NOT NULL)"
    ))?;
    let measure = || {
        let store = Arc::new(PostgresStore::connect_in(&url, &schema)?);
        let (engine, script) = (Engine::builder().store(store).build()?, &bench.script);
        let mut clients = Vec::new();
        for _ in 0..POSTGRES_CLIENTS {
            let mut client = connect()?;
            client.batch_execute("SET synchronous_commit = on")?;
            let insert =
                client.prepare(&format!("INSERT INTO {schema}.inserts (line) VALUES ($1)"))?;
            clients.push((client, insert));
        }
        let runs = 16 * POSTGRES_CLIENTS;
        medians(7, || {
            let limit = shared_rate(script, runs, &mut clients, |(client, insert)| {
                let mut turns = script.turns.iter();
                Ok(turns.try_for_each(|turn| client.execute(insert, &[&turn.reply]).map(drop))?)
            })?;
            Ok([shared_engine_rate(&engine, script, runs, POSTGRES_CLIENTS)?, limit])
        })
    };
    let rates = measure();
    owner.batch_execute(&format!("DROP SCHEMA {schema} CASCADE"))?;
    ratio_of_rates(rates?)
}
