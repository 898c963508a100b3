//! Tickets, revisions and claims.

use crate::harness::*;

fn a_repeated_reply_has_one_effect_even_after_the_end(scene: &Scene) {
    scene.check("tests", sh("true"));
    let task = scene.autonomous(Flow::handoff());
    let (ticket, reply) = (task.ticket(), honest_reply(&task.now()));
    let submit = || scene.reopen(&task).submit_json(&author(), &ticket, &reply).unwrap();
    let (first, second) = (submit(), submit());
    assert_eq!((first.replayed, second.replayed, second.revision), (false, true, first.revision));
    task.complete();
    assert!(submit().replayed && submit().is_complete());
    assert_eq!(scene.times_run("tests"), 1);
}

fn another_reply_or_actor_on_a_used_ticket_is_a_conflict(scene: &Scene) {
    let (task, other) = (scene.autonomous(Flow::handoff()), scene.autonomous(Flow::handoff()));
    let (ticket, reply) = (task.ticket(), honest_reply(&task.now()));
    task.refuses_call(TicketConflict, |run| run.submit_json(&author(), &other.ticket(), &reply));
    task.reply(reply.clone());
    for (actor, reply) in [(lead(), reply), (author(), setback("blocked", "On second thoughts"))] {
        let error =
            task.refuses_call(TicketConflict, |run| run.submit_json(&actor, &ticket, &reply));
        assert_eq!(position(error.current().unwrap()), "review task");
    }
}

fn an_approval_of_an_earlier_plan_cannot_approve_a_later_one(scene: &Scene) {
    let task = scene.interactive(Flow::robust_task());
    let shown = task.go_to("approve plan").ticket();
    task.amended(json!({ "constraints": ["Be brief"] }), "Shorter").go_to("approve plan");
    task.refuses_call(TicketConflict, |run| {
        run.submit(&user(), &shown, countersign::Reply::approve())
    });
}

fn every_move_can_name_the_revision_that_it_expects(scene: &Scene) {
    let task = scene.autonomous(Flow::robust_task());
    let stale = task.at_revision(task.now().revision);
    task.go_to("execute s1");
    task.refuses_call(RevisionConflict, |_| stale.jump(&author(), "Why not"));
    task.refuses_call(RevisionConflict, |_| stale.cancel(&user(), "Why not"));
    task.refuses_call(RevisionConflict, |_| stale.advance());
    let error = refused(
        stale.submit_json(&author(), &task.ticket(), &setback("blocked", "Down")),
        RevisionConflict,
    );
    Task(task.at_revision(error.current().unwrap().revision)).comply().awaits("review s1");
}

fn of_several_replies_at_once_exactly_one_is_heard(scene: &Scene) {
    let task = scene.autonomous(Flow::handoff());
    let ticket = task.comply().ticket();
    let rivals = [0, 1, 2, 3].map(|n| (scene.reopen(&task), Actor::agent(&format!("critic-{n}"))));
    let results = std::thread::scope(|threads| {
        let started = rivals
            .each_ref()
            .map(|(run, actor)| threads.spawn(move || run.submit_json(actor, &ticket, &pass())));
        started.map(|thread| thread.join().unwrap())
    });
    let refusals: Vec<_> =
        results.iter().filter_map(|result| Some(result.as_ref().err()?.code())).collect();
    assert_eq!(refusals, [TicketConflict; 3]);
    assert_eq!(task.logged("verdict").len(), 1);
}

fn a_claim_holds_until_it_expires_and_a_takeover_retires_the_ticket(scene: &Scene) {
    let task = scene.autonomous(Flow::handoff());
    let (ticket, reply) = (task.ticket(), honest_reply(&task.now()));
    task.claim(&author(), &ticket, MINUTE).unwrap();
    scene.let_pass(MINUTE / 2);
    task.claim(&author(), &ticket, MINUTE).unwrap();
    scene.let_pass(MINUTE - Duration::from_millis(1));
    task.refuses_call(Claimed, |run| run.claim(&lead(), &ticket, MINUTE));
    task.refuses_call(Claimed, |run| run.release(&lead(), &ticket));
    task.refuses_from(&lead(), reply.clone(), Claimed);
    assert!(!task.directive().interrupted);

    scene.let_pass(Duration::from_millis(1));
    task.claim(&lead(), &ticket, MINUTE).unwrap();
    assert!(task.directive().interrupted);
    task.refuses_call(TicketConflict, |run| run.submit_json(&author(), &ticket, &reply));
    assert!(!task.reply_as(&lead(), reply).directive().interrupted);
}

fn a_slow_holder_may_still_answer_if_nobody_took_over(scene: &Scene) {
    let task = scene.autonomous(Flow::handoff());
    task.claim(&author(), &task.ticket(), MINUTE).unwrap();
    scene.let_pass(MINUTE * 10);
    task.comply().awaits("review task");
}

fn a_released_directive_says_that_it_was_interrupted(scene: &Scene) {
    let task = scene.autonomous(Flow::handoff());
    let fresh = task.instruction();
    task.claim(&author(), &task.ticket(), MINUTE).unwrap();
    task.release(&author(), &task.ticket()).unwrap();
    assert!(task.directive().interrupted && task.instruction().len() > fresh.len());
    task.reply_as(&lead(), honest_reply(&task.now()));
}

on_every_store!(
    a_repeated_reply_has_one_effect_even_after_the_end,
    another_reply_or_actor_on_a_used_ticket_is_a_conflict,
    an_approval_of_an_earlier_plan_cannot_approve_a_later_one,
    every_move_can_name_the_revision_that_it_expects,
    of_several_replies_at_once_exactly_one_is_heard,
    a_claim_holds_until_it_expires_and_a_takeover_retires_the_ticket,
    a_slow_holder_may_still_answer_if_nobody_took_over,
    a_released_directive_says_that_it_was_interrupted,
);
