use countersign_contract::{
    Actor, ActorName, Digest, Independence, Role, RunId, StepId, folder_name_fault,
};
use proptest::prelude::*;
use serde_json::json;

#[test]
fn an_id_is_a_safe_folder_name_on_every_system() {
    for name in
        ["s1", "T001", "1.2", "a_b-c", "шаг", "चरण", "console", "com", "com10", &"x".repeat(100)]
    {
        assert_eq!(folder_name_fault(name), None, "{name}");
    }
    let unsafe_names = [
        "",
        ".",
        "..",
        ".git",
        "-rf",
        "a.",
        "a/b",
        "a\\b",
        "a b",
        "a:b",
        "a*",
        "a\n",
        "a\u{85}",
        "a\u{9f}",
        "a\u{a0}",
        "a\u{200b}",
        "a\u{202e}",
        "CON",
        "prn",
        "Aux",
        "nul.txt",
        "com1",
        "LPT9.a",
        &"x".repeat(101),
    ];
    for name in unsafe_names {
        assert!(folder_name_fault(name).is_some(), "{name:?}");
    }
    assert_eq!(StepId::from(" s1 ").to_string(), "s1");
    assert!("x".repeat(200).parse::<RunId>().is_ok() && "x".repeat(201).parse::<RunId>().is_err());
    assert!(serde_json::from_value::<RunId>(json!("../other")).is_err());
}

#[test]
fn spellings_of_one_name_are_one_caller() {
    for (folded, spellings) in [
        (
            "critic",
            &[" Critic ", "CRITIC", "cri\u{200b}tic", "critic\u{7}", "\u{feff}critic\n"][..],
        ),
        ("code critic", &["Code \t Critic", "code\u{a0}critic"]),
        ("strasse", &["Straße", "STRASSE", "STRAẞE"]),
        ("οδοσ", &["ΟΔΟΣ", "οδος"]),
        (ActorName::ANONYMOUS, &["", "  ", "\u{200b}"]),
    ] {
        spellings.iter().for_each(|given| assert_eq!(Actor::agent(given).name().as_str(), folded));
    }
    assert_eq!(ActorName::from(&*"x".repeat(129)).as_str().len(), 128);
}

#[test]
fn no_agent_is_a_user_and_nobody_is_the_engine() {
    let roles = |actor: Actor| {
        let stored: Actor = serde_json::from_value(json!(actor)).unwrap();
        assert_eq!(stored, actor);
        let open = Role::ALL.iter().filter(|role| actor.may_act_as(**role));
        (actor.is_user(), open.map(|role| role.as_str()).collect::<Vec<_>>().join(" "))
    };
    assert_eq!(
        roles(Actor::agent("a")),
        (false, "planner executor reviewer coordinator examiner".into())
    );
    assert_eq!(
        roles(Actor::user("u").authenticated()),
        (true, "planner executor reviewer coordinator user examiner".into())
    );
    let limited =
        Actor::agent("a").launched().with_roles([Role::Reviewer, Role::User, Role::Engine]);
    assert_eq!(roles(limited), (false, "reviewer".into()));

    let agent = || Actor::agent("a");
    let grades =
        [agent(), agent().launched(), agent().authenticated()].map(|actor| actor.independence());
    assert_eq!(
        grades,
        [Independence::Declared, Independence::Launched, Independence::Authenticated]
    );
    assert!(grades.is_sorted());
}

#[test]
fn a_digest_is_sha_256_and_frames_its_parts() {
    let text = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
    assert_eq!(
        (Digest::of("abc").to_string(), text.parse()),
        (text.to_owned(), Ok(Digest::of("abc")))
    );
    assert!(text[1..].parse::<Digest>().is_err());
    assert_ne!(Digest::of_parts(["ab", "c"]), Digest::of_parts(["a", "bc"]));
    assert_ne!(Digest::of_parts(["a"]), Digest::of_parts(["b"]));
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_stored_name_is_the_same_caller_when_read_back(given in "(.|[ ßİıŉǰΐﬃς\u{200b}]){0,140}") {
        let name = ActorName::from(&*given);
        prop_assert_eq!(ActorName::from(name.as_str()), name);
    }
}
