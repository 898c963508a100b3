//! Problems of the graph as a whole: what cannot be reached, endless loops and skipped gates.

use crate::support::File;

fn robust() -> File {
    File::of("robust-task")
}

fn ask(role: &str, edges: &str) -> String {
    format!("activity = \"ask\"\nrole = \"{role}\"\ninstruction = \"Well?\"\nedges = [\n{edges}\n]")
}

/// `mirrored` with a node before the job, which can `go` on to it.
fn before_job(node: &str) -> File {
    let node = node.replace("edges = [", "edges = [{ on = \"go\", to = \"job\" },");
    File::of("mirrored").edit("to = \"job\"", "to = \"extra\"").node("extra", "job", &node)
}

#[test]
fn of_nodes_that_no_run_reaches_the_first_is_named() {
    File::of("mirrored")
        .node("first", "job", &ask("user", "{ on = 'a', to = 'second' }"))
        .node("second", "job", &ask("user", "{ on = 'a', to = 'first' }, { on = 'b', to = 'job' }"))
        .has(&[("first", "no run can reach `first`")]);
}

#[test]
fn a_node_that_only_an_interrupt_leads_to_is_reached() {
    File::of("handoff")
        .edit("on = \"amend\", to = \"execute\"", "on = \"amend\", to = \"sure\"")
        .node(
            "sure",
            "execute",
            &format!("until = 'sure'\n{}", ask("user", "{ on = 'yes', to = 'execute' }")),
        )
        .sound();
}

#[test]
fn a_node_with_no_way_to_an_end_is_refused() {
    before_job(&ask("user", "{ on = 'stay', to = 'trap' }"))
        .node("trap", "job", &ask("user", "{ on = 'again', to = 'trap' }"))
        .has(&[("trap", "no end can be reached from `trap`")]);
    File::of("mirrored")
        .edit("outcome = \"complete\"\notherwise = \"failed\"", "outcome = \"done\"")
        .edit("edges = [{ on = \"stale\", to = \"failed\" }]", "")
        .has(&[("[[nodes]]", "no run can end `complete`")]);
}

#[test]
fn a_loop_needs_both_a_guard_and_a_spend() {
    let again = |effects: &str| {
        let fallback = if effects.contains("guard") { "{ on = 'again', to = 'job' }" } else { "" };
        before_job(&ask(
            "planner",
            &format!("{{ on = 'again', to = 'extra'{effects} }},\n{fallback}"),
        ))
    };
    again(", guard = 'retries', spend = 'retries'").sound();
    again("").has(&[("to = 'extra'", "no budget bounds this loop: extra (again) → extra.")]);
    again(", spend = 'retries'").has(&[("spend", "Add `guard = \"retries\"`")]);
    again(", guard = 'retries'").has(&[("guard", "Add `spend = \"retries\"`")]);
    again(", guard = 'retries', spend = 'replans'").has(&[("guard", "Add `spend = \"retries\"`")]);
    again(", guard = 'retries', spend = 'retries', reset = 'retries'")
        .has(&[("reset", "refills `retries`")]);
    again(", guard = 'retries', spend = 'retries', grant = 'retries'")
        .has(&[("grant", "refills `retries`")]);
}

#[test]
fn a_guard_on_one_way_into_a_repair_does_not_bound_another() {
    robust()
        .edit_node("review-step", ", guard = \"retries\" },\n  { on = \"repair\", to = \"decide-step\", notify = \"retries_spent\" }", " }")
        .has(&[("{ on = \"repair\", to = \"repair-result\" }", "review-step (repair) → repair-result")]);
}

#[test]
fn budgets_that_refill_each_other_bound_nothing() {
    let edges = |refill| {
        format!(
            "{{ on = 'a', to = 'extra', guard = 'retries', spend = 'retries', reset = 'plan_rounds' }},\n\
         {{ on = 'b', to = 'extra', guard = 'plan_rounds', spend = 'plan_rounds', reset = [{refill}] }},\n\
         {{ on = ['a', 'b'], to = 'job' }}"
        )
    };
    before_job(&ask("planner", &edges(""))).sound();
    before_job(&ask("planner", &edges("'retries'")))
        .has(&[("reset", "inside a loop that nothing else bounds")]);
}

#[test]
fn reopening_steps_needs_a_budget_of_its_own() {
    File::of("managed")
        .edit(
            "guard = \"evidence_repairs\", spend = \"evidence_repairs\", cursor = \"reopen\", label = \"files changed after the review\" },\n  { on = \"stale\", to = \"failed\" }",
            "cursor = \"reopen\", label = \"again\" }",
        )
        .has(&[("again", "this edge reopens steps")]);
}

#[test]
fn a_jump_needs_a_budget() {
    robust()
        .edit(
            "on = \"jump\", to = \"plan\", guard = \"replans\", spend = \"replans\"",
            "on = \"jump\", to = \"plan\"",
        )
        .has(&[("jump", "(jump) → plan")]);
}

#[test]
fn a_user_or_a_wait_bounds_a_loop_but_the_engine_answering_for_them_does_not() {
    before_job(&ask("user", "{ on = 'again', to = 'extra' }")).sound();
    before_job("activity = 'wait'\ninstruction = 'CI'\ntimeout = '5m'\nedges = [{ on = 'timeout', to = 'extra' }]").sound();
    before_job(&format!(
        "needs = 'deploy'\n{}",
        ask("user", "{ on = 'unauthorized', to = 'extra' }")
    ))
    .has(&[("unauthorized", "no budget bounds this loop")]);
}

#[test]
fn a_decision_loops_freely_only_while_a_user_makes_it() {
    File::of("quick-task").edit(", guard = \"extensions\", spend = \"extensions\"", "").has(&[(
        "retry",
        "in autonomous mode, no budget bounds this loop: plan (blocked) → decide-plan",
    )]);
    // Only an interactive run comes to this decision, but its user can then make it autonomous.
    File::of("task-breakdown")
        .edit("{ on = \"blocked\", to = \"recovery\", label = \"no plan is possible\" }", "{ on = \"blocked\", to = \"recover-plan\" }")
        .edit("on = \"retry\", to = \"resume-plan\"", "on = \"again\", to = \"decide-plan\", label = \"think\" },\n{ on = \"retry\", to = \"resume-plan\"")
        .has(&[("think", "in autonomous mode, no budget bounds this loop")]);
}

#[test]
fn a_flow_with_no_review_is_refused_with_the_path() {
    let file = File::of("mirrored")
        .edit("to = \"review\"", "to = \"complete\", cursor = \"advance\", label = \"ok\"");
    file.has(&[
        ("ok", "independent review since the last change: intake (ready) → job (done) → check (pass) → complete."),
        ("id = \"review\"", "no run can reach"),
    ]);
}

#[test]
fn a_shortcut_past_any_gate_is_refused_at_its_edge() {
    for (flow, node, old, new, said) in [
        (
            "robust-task",
            "repair-final",
            "to = \"check-final\"",
            "to = \"review-final\"",
            "the contract's checks",
        ),
        (
            "robust-task",
            "repair-result",
            "to = \"check-step\"",
            "to = \"review-step\"",
            "has not passed its checks",
        ),
        (
            "robust-task",
            "repair-plan",
            "to = \"review-plan\"",
            "to = \"plan-mode\"",
            "has not passed its review",
        ),
        (
            "robust-task",
            "review-step",
            "to = \"more-steps\"",
            "to = \"check-final\", label = \"x\"",
            "may be unfinished",
        ),
        (
            "robust-task",
            "review-step",
            "to = \"more-steps\"",
            "to = \"execute\", label = \"x\"",
            "needs a current step",
        ),
        (
            "robust-task",
            "resume-step",
            "to = \"check-step\"",
            "to = \"more-steps\", cursor = \"advance\"",
            "is not verified",
        ),
        ("robust-task", "resume-step", "to = \"execute\"", "to = \"check-step\"", "no new work"),
        (
            "robust-task",
            "resume-final",
            "to = \"check-final\"",
            "to = \"deliver\", label = \"x\"",
            "the last change",
        ),
        ("robust-task", "intake", "to = \"plan\"", "to = \"execute\"", "needs a plan"),
        (
            "robust-task",
            "incomplete",
            "on = \"amend\", to = \"plan\"",
            "on = \"amend\", to = \"execute\"",
            "needs a plan",
        ),
        (
            "robust-task",
            "approve-plan",
            "to = \"plan\"",
            "to = \"execute\", label = \"x\"",
            "the user has not approved",
        ),
        (
            "handoff",
            "decide-final",
            "to = \"incomplete\"",
            "to = \"complete\"",
            "the coordinator's acceptance",
        ),
        (
            "task-breakdown",
            "decide-final",
            "to = \"limited\"",
            "to = \"complete\"",
            "the user's approval",
        ),
    ] {
        let file = File::of(flow).edit_node(node, old, new);
        let problems = file.problems();
        let found = problems.iter().any(|problem| {
            let line = file.0.lines().nth(problem.line.unwrap() - 1).unwrap();
            problem.message.contains(said) && line.contains(new)
        });
        assert!(found, "{flow} {node} {new}: {problems:#?}");
    }
}

#[test]
fn giving_up_cannot_lead_to_complete() {
    robust().edit_node("decide-final", "to = \"incomplete\"", "to = \"complete\"").has(&[
        ("exhausted", "decide-final (exhausted) → complete (stale) → decide-final"),
        ("exhausted", "in autonomous mode, this path has not passed the contract's checks"),
        ("exhausted", "in autonomous mode, this path has not passed an independent review"),
    ]);
}

#[test]
fn work_after_the_review_must_be_reviewed_again() {
    let after_review = |role| {
        robust().edit("on = \"pass\", to = \"deliver\"", "on = \"pass\", to = \"polish\"").node(
            "polish",
            "deliver",
            &ask(role, "{ on = 'done', to = 'deliver' }"),
        )
    };
    after_review("coordinator").sound();
    after_review("executor").has(&[
        ("'done'", "checks since the last change"),
        ("'done'", "review-final (pass) → polish (done) → deliver"),
    ]);
}

#[test]
fn a_review_happens_in_both_modes() {
    let by_mode = "activity = 'mode'\nedges = [{ on = 'interactive', to = 'review-plan' }, { on = 'autonomous', to = 'plan-mode' }]";
    File::of("task-breakdown")
        .edit("to = \"review-plan\"", "to = \"maybe\"")
        .node("maybe", "plan", by_mode)
        .has(&[(
            "id = \"review-plan\"",
            "the plan review `review-plan` happens only in interactive mode",
        )]);
}

#[test]
fn a_gate_that_did_not_pass_counts_for_nothing() {
    let mirrored = |edge: &str| {
        File::of("mirrored")
            .edit("{ on = [\"repair\", \"evidence\", \"blocked\"], to = \"failed\"", edge)
    };
    mirrored("{ on = 'blocked', to = 'review' },\n{ on = ['repair', 'evidence'], to = 'failed'")
        .has(&[("'blocked'", "has not passed its checks")]);
    mirrored("{ on = 'evidence', to = 'review' },\n{ on = ['repair', 'blocked'], to = 'failed'")
        .has(&[("'evidence'", "no new work")]);
    robust()
        .edit_node("complete", "to = \"repair-final\"", "to = \"deliver\"")
        .has(&[("stale", "checks since the last change"), ("stale", "independent review")]);

    let second = "activity = 'review'\nsubject = 'final'\nedges = [\n\
        { on = 'blocked', to = 'deliver', label = 'anyway' },\n\
        { on = 'pass', to = 'deliver', label = 'twice verified' },\n\
        { on = ['repair', 'evidence', 'stale', 'replan'], to = 'decide-final' }]";
    robust()
        .edit("on = \"pass\", to = \"deliver\"", "on = \"pass\", to = \"second\"")
        .node("second", "final-review", second)
        .has(&[("anyway", "independent review")]);
}

#[test]
fn a_blocked_review_can_be_asked_again_without_new_checks() {
    let again =
        "{ on = 'blocked', to = 'review', guard = 'retries', spend = 'retries' },\n{ on = [";
    File::of("mirrored").edit_node("review", "{ on = [", again).sound();
}

#[test]
fn checks_alone_do_not_verify_a_step_in_a_flow_that_reviews_steps() {
    let quick = "{ on = 'pass', to = 'complete', cursor = 'advance', guard = 'retries', label = 'quick' },\n{ on = \"pass\"";
    File::of("mirrored").edit("{ on = \"pass\"", quick).has(&[("quick", "is not verified")]);
}

#[test]
fn an_unaccepted_step_is_reported_with_only_the_gates_that_it_also_lacks() {
    let mirrored = || File::of("mirrored");
    let (unfinished, unchecked, unreviewed) =
        ("may be unfinished", "contract's checks", "independent review");
    mirrored().edit(", cursor = \"advance\"", "").has(&[("pass", unfinished)]);
    let shortcut = |node, exit| {
        let edge = format!(
            "edges = [\n{{ on = '{exit}', to = 'complete', guard = 'retries', label = 'early' }},"
        );
        mirrored().edit_node(node, "edges = [", &edge)
    };
    shortcut("check", "pass").has(&[("early", unfinished), ("early", unreviewed)]);
    shortcut("job", "done").has(&[
        ("early", unfinished),
        ("early", unchecked),
        ("early", unreviewed),
    ]);
}

#[test]
fn a_cursor_node_leaves_only_by_the_exits_that_are_possible_there() {
    robust().edit_node("repair-result", "to = \"check-step\"", "to = \"more-steps\"").sound();
    File::of("mirrored")
        .edit("to = \"complete\"", "to = \"next\"")
        .node(
            "next",
            "deliver",
            "activity = 'cursor'\nedges = [{ on = ['more', 'done'], to = 'complete' }]",
        )
        .sound();
    let edges = "[{ on = 'more', to = 'job' }, { on = 'done', to = 'complete', label = 'never' }]";
    File::of("mirrored")
        .edit("to = \"job\"", "to = \"first\"")
        .node("first", "job", &format!("activity = 'cursor'\nedges = {edges}"))
        .sound();
    let quick = || File::of("quick-task");
    quick()
        .edit("on = \"more\", to = \"execute\"", "on = \"more\", to = \"check-final\"")
        .has(&[("more", "may be unfinished")]);
    quick()
        .edit("on = \"more\",", "on = \"more\", cursor = \"skip\",")
        .has(&[("more", "needs a current step")]);
    let problems = quick()
        .edit(
            "on = \"done\", to = \"check-final\"",
            "on = \"done\", cursor = \"skip\", to = \"check-final\"",
        )
        .problems();
    assert!(problems.iter().any(|problem| problem.message.contains("needs a current step")));
}

#[test]
fn nothing_but_planning_comes_before_a_plan() {
    for target in ["review-plan", "execute", "more-steps"] {
        let edge = format!(
            "edges = [{{ on = 'ready', to = '{target}', guard = 'retries', label = 'early' }},\n"
        );
        robust().edit("edges = [", &edge).has(&[("early", "needs a plan before one is made")]);
    }
}

#[test]
fn a_resume_node_leaves_only_by_what_can_be_owed_there() {
    let resuming = |from: &str, edges: &str| {
        let back = "{ on = 'blocked', to = 'resume', guard = 'retries', spend = 'retries', label = 'again' },\n{ on = [";
        let resume =
            format!("activity = 'resume'\nsubject = 'step'\nuntil = 'done'\nedges = [\n{edges}]");
        File::of("mirrored").edit_node(from, "{ on = [", back).node("resume", "job", &resume)
    };
    let rest = "{ on = ['gate', 'repair', 'evidence'], to = 'check', label = 'rest' }";
    resuming("job", &format!("{{ on = 'work', to = 'job' }},\n{rest}")).sound();
    resuming("job", &format!("{{ on = 'work', to = 'check', label = 'idle' }},\n{rest}"))
        .has(&[("idle", "no new work")]);
    robust()
        .edit_node("resume-step", "to = \"repair-result\"", "to = \"check-step\"")
        .has(&[("grant", "no new work")]);
    robust()
        .edit_node("resume-plan", "to = \"review-plan\"", "to = \"plan-mode\"")
        .has(&[("gate", "has not passed its review")]);
}
