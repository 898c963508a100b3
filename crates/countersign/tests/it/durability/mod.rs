//! What survives: simulated crashes, killed and racing processes, and upgrades.

mod contents;
mod crashes;
mod fixture_writer;
mod fixtures;
mod fixtures_with_contents;
mod processes;
mod project;
mod relocation;
mod schema;

use countersign::Run;

/// What took effect in a run, in order. A crash adds claims, and notes of what an attempt had changed.
fn story(run: &Run) -> Vec<String> {
    let lines = run.log().unwrap().into_iter();
    let left_out = ["call", "claimed", "released", "taken_over"];
    let effects = lines.filter(|line| !left_out.contains(&line.kind));
    let mut story: Vec<_> = effects.map(|line| format!("{} {:?}", line.kind, line.step)).collect();
    story.dedup_by(|line, before| line == before && line.starts_with("files "));
    // Those notes come before the call that a crash made necessary, so the calls are only counted.
    story.push(format!("{} calls", run.view().unwrap().spent().calls));
    story
}

/// A number below `bound` that follows from `seed` and `question`, by SplitMix64's finaliser.
fn pick(seed: u64, question: u64, bound: u64) -> u64 {
    let mut bits = (seed << 32 | question).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    (bits ^ bits >> 31) % bound
}
