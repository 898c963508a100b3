//! The flows that the manual and the examples show are held to the same rules as any other.

use std::fs;

use countersign_budget::Budgets;
use countersign_contract::Mode;
use countersign_graph::Flow;

use crate::support::File;

fn read(path: &str) -> String {
    let text = fs::read_to_string(format!("{}/../../{path}", env!("CARGO_MANIFEST_DIR")));
    text.unwrap().replace("\r\n", "\n")
}

fn blocks(page: &str, language: &str) -> Vec<String> {
    let blocks = page.split("```").skip(1).step_by(2);
    blocks
        .filter_map(|block| block.strip_prefix(language))
        .map(|text| text.trim().to_owned())
        .collect()
}

#[test]
fn every_whole_flow_in_the_manual_is_sound_and_every_part_is_from_a_sound_one() {
    let pages = read("docs/writing-flows.md") + &read("docs/choosing-a-flow.md");
    let (whole, parts): (Vec<_>, Vec<_>) =
        blocks(&pages, "toml").into_iter().partition(|block| block.starts_with("name = "));
    assert!(!whole.is_empty());
    whole.into_iter().for_each(|flow| _ = File(flow).sound());
    let sources = read("examples/flows/software-development.toml") + &File::of("robust-task").0;
    parts.iter().for_each(|part| assert!(sources.contains(part), "{part}"));
}

#[test]
fn the_manual_shows_a_real_refusal() {
    let page = read("docs/writing-flows.md");
    let flow = File(blocks(&page, "toml").remove(0));
    let problems = flow.edit_node("repair", "to = \"check\"", "to = \"review\"").problems();
    assert_eq!(blocks(&page, "text"), problems.iter().map(ToString::to_string).collect::<Vec<_>>());
}

#[test]
fn the_manual_gives_the_bound_of_every_built_in_flow() {
    let page = read("docs/choosing-a-flow.md");
    let row = |name: &&str| {
        let calls = |steps| {
            Flow::built_in(name).unwrap().most_agent_calls(steps, &Budgets::default()).calls
        };
        format!("| `{name}` | {} | {} | {} |\n", calls(1), calls(5), calls(20))
    };
    let table: String = Flow::BUILT_IN.iter().map(row).collect();
    assert!(page.contains(&table), "{table}");
}

#[test]
fn the_software_development_example_is_sound() {
    let flow = File(read("examples/flows/software-development.toml")).sound();
    assert!(
        flow.shape(Mode::Interactive).result_approval
            && !flow.shape(Mode::Autonomous).result_approval
    );
    assert!(!flow.most_agent_calls(1, &Budgets::default()).between_waits);
}
