//! Advancement, validation, projection and replay. None of them touches a disk.

use std::hint::black_box;
use std::sync::Arc;

use countersign::store::MemoryStore;
use countersign::{Engine, Flow, Limits};
use countersign_benches::{Player, Script, TypedScript};
use countersign_machine::RunState;
use criterion::{BatchSize, BenchmarkId, Criterion, Throughput};

/// Plan lengths. The time for each advance should be the same at all of them.
const STEPS: [usize; 3] = [10, 200, 2000];

fn advances(script: &Script) -> Throughput {
    Throughput::Elements(script.turns.len() as u64)
}

fn advancement(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("advancement");
    for steps in STEPS {
        let script = Script::with_steps(steps);
        let typed = TypedScript::new(&script);
        group.throughput(advances(&script));
        group.bench_function(BenchmarkId::new("typed", steps), |b| b.iter(|| typed.play(drop)));
        group.bench_function(BenchmarkId::new("json", steps), |b| {
            let play = |engine: &mut Engine| Player::play(engine, &script);
            b.iter_batched_ref(Engine::in_memory, play, BatchSize::PerIteration);
        });
    }
}

fn validation(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("validation");
    let limits = Limits::default();
    for name in Flow::BUILT_IN {
        let source = Flow::built_in_source(name).expect("the flow is built in");
        let parse = || Flow::parse(black_box(source), &limits).expect("the flow is sound");
        group.bench_function(BenchmarkId::new("file", name), |b| b.iter(parse));

        // A flow remembers that it is sound, so each round needs a new one.
        let flow = parse();
        let fresh = || Flow::unvalidated(flow.spec().clone()).expect("its names resolve");
        let validate = |flow: &mut Flow| flow.validate(&limits).expect("the flow is sound");
        group.bench_function(BenchmarkId::new("graph", name), |b| {
            b.iter_batched_ref(fresh, validate, BatchSize::SmallInput);
        });
    }
}

fn projection(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("projection");
    for steps in STEPS {
        let script = Script::with_steps(steps);
        let mut player = Player::start(&Engine::in_memory());
        player.advance(&script.turns[..=script.turns_before(steps / 2)]);
        let run = player.run();
        group.bench_function(BenchmarkId::new("view", steps), |b| {
            b.iter(|| serde_json::to_string(&run.view().expect("it is read")).expect("it is JSON"));
        });
        group.bench_function(BenchmarkId::new("stages", steps), |b| {
            b.iter(|| run.progress().expect("it is read"));
        });
        let ended = TypedScript::new(&script).play(drop);
        group.bench_function(BenchmarkId::new("pages", steps), |b| {
            b.iter(|| countersign_text::pages(&ended, 0));
        });
    }
}

fn replay(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("replay");
    for steps in STEPS {
        let script = Script::with_steps(steps);
        group.throughput(advances(&script));

        let mut changes = Vec::new();
        let played = TypedScript::new(&script).play(|change| changes.push(change));
        let apply = || {
            let mut state = RunState::from_first(&changes[0]).expect("it starts a run");
            changes[1..].iter().for_each(|change| state.apply(change).expect("it applies"));
            state
        };
        assert!(apply() == played);
        group.bench_function(BenchmarkId::new("changes", steps), |b| b.iter(apply));

        let store = Arc::new(MemoryStore::new());
        let new_engine = || Engine::builder().store(store.clone()).build().expect("it opens");
        let id = Player::play(&new_engine(), &script).run().id().clone();
        let reopen = || new_engine().run(id.as_str()).and_then(|run| run.view());
        group.bench_function(BenchmarkId::new("journal", steps), |b| {
            b.iter(|| assert!(reopen().expect("it is read").is_complete()));
        });
    }
}

fn main() {
    let mut criterion = Criterion::default().sample_size(20).configure_from_args();
    for benchmarks in [advancement, validation, projection, replay] {
        benchmarks(&mut criterion);
    }
    criterion.final_summary();
}
