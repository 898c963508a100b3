//! Problems of one field, edge or node, each alone and on its line.

use countersign_contract::{ErrorCode, Limits};
use countersign_graph::Flow;

use crate::support::File;

fn robust() -> File {
    File::of("robust-task")
}

/// `mirrored` with one more node between the intake and the job.
fn before_job(fields: &str) -> File {
    File::of("mirrored").edit("to = \"job\"", "to = \"extra\"").node("extra", "job", fields)
}

const ASK: &str = "activity = \"ask\"\ninstruction = \"Go?\"";
const WAIT: &str = "activity = \"wait\"\ninstruction = \"Go?\"";
const GO: &str = "edges = [{ on = \"go\", to = \"job\" }]";

#[test]
fn one_misspelt_name_is_one_problem() {
    for (old, new, said) in [
        ("to = \"review-step\"", "to = \"reviw-step\"", "Did you mean `review-step`?"),
        ("to = \"review-step\"", "to = \"zzz\"", "there is no node `zzz`"),
        ("to = \"plan-mode\"", "to = \"planmode\"", "Did you mean `plan-mode`?"),
        ("on = \"planned\"", "on = \"planed\"", "Did you mean `planned`?"),
        ("on = \"planned\"", "on = \"zzz\"", "The choices are `planned`, `blocked`, `unchanged`."),
        ("on = \"interactive\"", "on = \"interactiv\"", "Did you mean `interactive`?"),
        ("stage = \"execute\"", "stage = \"exeucte\"", "is in no stage"),
        ("activity = \"review\"", "activity = \"reveiw\"", "Did you mean `review`?"),
        ("activity = \"review\"", "activity = \"zzz\"", "`zzz` is not a known value"),
        ("subject = \"step\"", "subject = \"zzz\"", "`zzz` is not a known value"),
        ("guard = \"retries\"", "guard = \"retrys\"", "Did you mean `retries`?"),
        ("guard = \"retries\"", "guard = \"zzz\"", "`zzz` is not a known value"),
        ("guard = \"retries\"", "gaurd = \"retries\"", "Did you mean `guard`?"),
        ("cursor = \"advance\"", "cursor = \"zzz\"", "`zzz` is not a known value"),
        ("outcome = \"complete\"", "outcome = \"completed\"", "could be taken for `complete`"),
        ("on = \"jump\"", "on = \"jmup\"", "Did you mean `jump`?"),
        ("from = [\"execute\"", "from = [\"exec\"", "Did you mean `execute`?"),
    ] {
        robust().edit(old, new).has(&[(new, said)]);
    }
    File::of("handoff").edit("plan = \"none\"", "plan = \"zzz\"").has(&[("zzz", "not a known")]);
}

#[test]
fn unrelated_problems_come_all_at_once_in_the_order_of_the_file() {
    robust()
        .edit("to = \"decide-plan\"", "to = \"decide-pln\"")
        .edit(", label = \"evidence for the step\"", "")
        .edit_node(
            "review-step",
            ", guard = \"retries\"",
            ", guard = \"retries\", grant = \"replans\"",
        )
        .edit_node("repair-result", ", spend = \"retries\"", "")
        .edit("to = \"check-final\"", "to = \"review-final\"")
        .node("orphan", "deliver", "activity = \"end\"\noutcome = \"lost\"")
        .has(&[
            ("decide-pln", "there is no node"),
            ("to = \"check-step\"", "has no label"),
            ("guard = \"retries\"", "no budget bounds this loop"),
            ("grant = \"replans\"", "nothing refills it"),
            ("to = \"review-final\"", "has not passed the contract's checks"),
            ("orphan", "no run can reach"),
        ]);
}

#[test]
fn a_json_flow_has_its_problems_on_their_lines_too() {
    let json = serde_json::to_string_pretty(&Flow::mirrored()).unwrap();
    File(json)
        .edit("\"to\": \"check\"", "\"to\": \"chek\"")
        .has(&[("chek", "Did you mean `check`?")]);
}

#[test]
fn every_required_exit_needs_an_edge() {
    let gone = |id, edge| robust().edit_node(id, edge, "");
    gone("plan", "{ on = \"blocked\", to = \"decide-plan\" },")
        .has(&[("edges = [", "`plan` has no edge for its exit `blocked`")]);
    gone(
        "decide-step",
        "{ on = \"exhausted\", to = \"incomplete\", label = \"every budget is spent\" },",
    )
    .has(&[(
        "edges = [",
        "in autonomous mode, `decide-step` has no edge for its exit `exhausted`",
    )]);
    File::of("mirrored")
        .edit("edges = [{ on = \"stale\", to = \"failed\" }]", "")
        .has(&[("[[nodes]]", "`complete` has no edge for its exit `stale`")]);
    before_job(&format!("{ASK}\nneeds = \"deploy\"\n{GO}")).has(&[("go", "exit `unauthorized`")]);
    before_job(&format!("{WAIT}\ntimeout = \"1h\"\n{GO}")).has(&[("go", "exit `timeout`")]);
}

#[test]
fn an_exit_that_never_happens_is_refused() {
    let with = |exit| format!("edges = [{{ on = [\"go\", \"{exit}\"], to = \"job\" }}]");
    before_job(&format!("{ASK}\n{}", with("unauthorized"))).has(&[("go", "Say in `needs`")]);
    before_job(&format!("{WAIT}\n{}", with("timeout"))).has(&[("go", "a `timeout`")]);
    before_job(&format!("{ASK}\n{}", with("not now"))).has(&[("go", "with one word")]);
    before_job(&format!("{ASK}\nedges = [{{ on = [], to = \"job\" }}]")).has(&[("[]", "no exit")]);
    before_job(ASK).has(&[("[[nodes]]", "has no exit to choose")]);
    File::of("mirrored")
        .edit(
            "outcome = \"lost\"",
            "outcome = \"lost\"\nedges = [{ on = \"stale\", to = \"failed\" }]",
        )
        .has(&[("stale", "Only a `complete` end has an edge")]);
}

#[test]
fn a_guard_needs_a_fallback_unless_its_exit_is_only_offered() {
    robust()
        .edit("{ on = \"repair\", to = \"decide-step\", notify = \"retries_spent\" },", "")
        .has(&[("guard = \"retries\"", "`repair` has nowhere to go")]);
    robust()
        .edit("on = \"amend\",", "on = \"amend\", guard = \"retries\",")
        .has(&[("amend", "`amend` has nowhere to go")]);
    robust()
        .edit("on = \"finish_incomplete\",", "on = \"finish_incomplete\", guard = \"retries\",")
        .has(&[("edges = [", "has no option left")]);
}

#[test]
fn an_edge_behind_one_that_is_open_whenever_it_is_is_refused() {
    let with = |first: &str, second: &str| {
        before_job(&format!(
            "{ASK}\nedges = [\n{{ on = \"go\", to = \"job\", guard = [{first}] }},\n\
             {{ on = \"go\", to = \"job\", guard = [{second}], label = \"second\" }},\n\
             {{ on = \"go\", to = \"job\", label = \"third\" }}]"
        ))
    };
    let (one, two) = ("'retries'", "'retries', 'replans'");
    with(two, one).sound();
    with(one, two).has(&[("second", "`go` never takes this edge")]);
    with("", one).has(&[("second", "never takes"), ("third", "never takes")]);
}

#[test]
fn edges_between_stages_and_returns_explain_themselves() {
    robust().edit(", label = \"a settled contract\"", "").has(&[("ready", "leaves its stage")]);
    robust().edit("\"the next step\"", "\" \"").has(&[("more", "has no label to give its cause")]);
    robust().edit(", label = \"a jump to replanning\"", "").has(&[("jump", "give its cause")]);
    robust()
        .edit(", label = \"one more attempt, with something new\"", "")
        .has(&[("retry", "this option has no label")]);
    robust()
        .edit("until = \"a new plan passes its review\"", "")
        .has(&[("[[nodes]]", "returns to `plan`, which has no exit condition")]);
}

#[test]
fn a_field_that_its_activity_would_ignore_is_refused() {
    for field in [
        "role = \"user\"",
        "needs = \"deploy\"",
        "schema = {}",
        "timeout = \"1h\"",
        "outcome = \"lost\"",
        "otherwise = \"lost\"",
        "instruction = \"Look hard.\"",
    ] {
        let activity = "activity = \"check\"";
        robust().edit(activity, &format!("{activity}\n{field}")).has(&[(field, "has no meaning")]);
    }
    robust()
        .edit("activity = \"review\"", "activity = \"review\"\ninstruction = \"Look.\"")
        .sound();
}

#[test]
fn a_subject_is_given_where_there_is_a_choice() {
    robust().edit("subject = \"plan\"", "").has(&[("[[nodes]]", "one of `plan`, `step`, `final`")]);
    robust()
        .edit_node("check-step", "subject = \"step\"", "subject = \"plan\"")
        .has(&[("subject", "`check` cannot have the subject `plan`")]);
    robust()
        .edit("activity = \"mode\"", "activity = \"mode\"\nsubject = \"plan\"")
        .has(&[("subject", "Remove `subject`")]);
}

#[test]
fn a_question_is_one_that_somebody_can_answer() {
    before_job(&format!("{ASK}\nrole = \"user\"\nschema = {{ type = \"string\" }}\n{GO}")).sound();
    before_job(&format!("activity = \"wait\"\n{GO}")).has(&[("[[nodes]]", "there is no question")]);
    before_job(&format!("{ASK}\nrole = \"engine\"\n{GO}"))
        .has(&[("engine", "answers no questions")]);
    before_job(&format!("{ASK}\nschema = \"text\"\n{GO}")).has(&[("text", "not a JSON Schema")]);
    let edges = "edges = [{ on = [\"go\", \"timeout\"], to = \"job\" }]";
    before_job(&format!("{WAIT}\ntimeout = \"0s\"\n{edges}")).has(&[("0s", "no wait")]);
}

#[test]
fn no_outcome_can_pass_for_another() {
    for (name, said) in [
        ("cancelled", "is kept for"),
        ("complete_enough", "could be taken for"),
        ("Complete", "not one short word"),
        ("c\u{43e}mplete", "not one short word"),
        ("", "not one short word"),
    ] {
        for field in ["outcome", "otherwise"] {
            let new = format!("{field} = \"{name}\"");
            File::of("mirrored").edit(&format!("{field} = \"failed\""), &new).has(&[(&new, said)]);
        }
    }
    let mirrored = |old, new| File::of("mirrored").edit(old, new);
    mirrored("otherwise = \"failed\"", "otherwise = \"complete\"").has(&[("otherwise", "ledger")]);
    mirrored("outcome = \"lost\"", "").has(&[("[[nodes]]", "this end has no outcome")]);
}

#[test]
fn the_first_node_is_the_only_intake() {
    let intake = "activity = \"intake\"\nedges = [{ on = \"ready\", to = \"job\" }]";
    File::of("mirrored").node("again", "job", intake).has(&[("intake", "only the first node")]);
    File::of("mirrored")
        .edit("activity = \"intake\"", ASK)
        .has(&[("ask", "the first node, which is not an intake")]);
    File::of("mirrored")
        .edit("activity = \"intake\"", "activity = \"intake\"\nuntil = \"ever\"")
        .edit("on = \"stale\", to = \"failed\"", "on = \"stale\", to = \"intake\", label = \"x\"")
        .has(&[("to = \"intake\"", "cannot go back to intake")]);
}

#[test]
fn names_are_given_once_and_used() {
    let stage = |id| format!("stages = [\n{{ id = \"{id}\", title = \"T\", purpose = \"P\" }},");
    robust().edit("stages = [", &stage("spare")).has(&[("spare", "has no node")]);
    robust().edit("stages = [", &stage("intake")).has(&[("Settle", "is given twice")]);
    robust().edit("title = \"Plan\"", "title = \"\"").has(&[("\"plan\"", "title: is empty")]);
    robust()
        .edit("\"robust-task\"", "\" \"\nmax_steps = 0")
        .has(&[("name", "empty"), ("max", "0 steps")]);
    robust().edit("\"plan_ready\"", "\"\"").has(&[("notify", "is empty")]);
    let end = "activity = \"end\"\noutcome = \"lost\"";
    robust().node("incomplete", "deliver", end).has(&[("incomplete", "is used twice")]);
    File(robust().0.replace("\"more-steps\"", "\"../steps\""))
        .has(&[("id = ", "holds a character")]);
    File("name = 'x'\nstages = []\nnodes = []".into()).has(&[("nodes", "there are none")]);
}

#[test]
fn interrupts_and_cursor_moves_are_ones_that_can_happen() {
    let handoff = |old, new| File::of("handoff").edit(old, new);
    handoff("on = \"amend\"", "on = \"jump\"").has(&[("jump", "the flow has no plan")]);
    handoff("on = \"amend\"", "on = \"amend\", cursor = \"skip\"").has(&[("skip", "cannot move")]);
    handoff("[\"execute\", \"verify\", \"accept\", \"deliver\"]", "[]")
        .has(&[("from", "no stage")]);
    handoff("on = \"reject\", to = \"repair-result\"", "on = \"reject\", to = \"execute\"")
        .has(&[("reject", "must be repaired next")]);
    robust()
        .edit(
            "on = \"amend\", to = \"plan\", reset = [",
            "on = \"amend\", to = \"plan\", reset = [\"extensions\", ",
        )
        .has(&[("amend", "`extensions` spans the whole run")]);
    File::of("todo-list")
        .edit("plan = \"supplied\"", "plan = \"none\"")
        .has(&[("activity = \"plan\"", "the flow has none")]);
}

/// `mirrored` with a ring of questions, which the budget `retries` bounds, before the job.
pub fn ring(questions: usize) -> File {
    let mut file = File::of("mirrored").edit("to = \"job\"", "to = \"q0\"");
    for at in 0..questions - 1 {
        let edges = format!("edges = [{{ on = [\"a\", \"b\"], to = \"q{}\" }}]", at + 1);
        file.0 += &File(String::new()).node(&format!("q{at}"), "job", &format!("{ASK}\n{edges}")).0;
    }
    let edges = "edges = [{ on = 'a', to = 'q0', guard = 'retries', spend = 'retries' }, { on = 'a', to = 'job' }]";
    file.node(&format!("q{}", questions - 1), "job", &format!("{ASK}\n{edges}"))
}

#[test]
fn a_flow_may_have_as_many_nodes_as_the_limit_and_no_more() {
    let flow = ring(1993).sound();
    assert_eq!(flow.nodes().len(), 2000);
    let refusal = Flow::parse(ring(1994).0, &Limits::default()).unwrap_err();
    assert_eq!(refusal.code, ErrorCode::LimitExceeded);
    assert!(refusal.message.contains("2001 nodes"), "{refusal}");

    let mut fewer = Limits::default();
    fewer.nodes = 1999;
    assert_eq!(flow.validate(&fewer).unwrap_err().code, ErrorCode::LimitExceeded);
    assert_eq!(flow.validate(&Limits::default()), Ok(()));
}

#[test]
fn a_refusal_stays_small_however_large_the_flow() {
    let endless =
        ring(1993).edit(", guard = 'retries', spend = 'retries' }, { on = 'a'", " }, { on = 'b'");
    endless.has(&[("q0", "loop: … → q1981")]);
    let refusal = Flow::parse(ring(1993).0.replace("to = \"q", "to = \"p"), &Limits::default());
    let text = refusal.unwrap_err().to_string();
    assert!(text.contains("1993 problems") && text.len() < 40_000, "{text:.200}");
}

#[test]
fn a_flow_that_was_read_without_validation_is_still_refused_by_it() {
    let json = serde_json::to_string(&Flow::mirrored()).unwrap();
    let forced: Flow =
        serde_json::from_str(&json.replace("\"to\":\"check\"", "\"to\":\"complete\"")).unwrap();
    let refusal = forced.validate(&Limits::default()).unwrap_err();
    assert!(refusal.to_string().contains("independent review"), "{refusal}");
    assert_eq!(forced.clone().validate(&Limits::default()), Err(refusal));
}
