use countersign_contract::input::Document;
use countersign_contract::{
    Contract, ContractDraft, ErrorCode, Limits, Problems, Refusal, Verdict, Writer, choose_from,
};
use proptest::prelude::*;

use crate::{assert_problems, defaults};

fn parse(file: impl AsRef<[u8]>) -> Result<Document, Refusal> {
    Document::parse(file.as_ref(), "the contract", &Limits::default())
}

fn read(file: impl AsRef<[u8]>) -> Result<Contract, Refusal> {
    let settle = |draft: ContractDraft, problems: &mut Problems| {
        draft
            .settle(&defaults(), Writer::Owner, None)
            .map_err(|found| problems.nest("", found))
            .ok()
    };
    parse(file)?.read(settle).map(Option::unwrap)
}

#[track_caller]
fn assert_lines(refusal: &Refusal, expected: &[(usize, &str, &str)]) {
    let mut pairs = refusal.problems.iter().zip(expected);
    let same = pairs.all(|(p, (line, place, said))| {
        (p.line, &*p.place) == (Some(*line), *place) && p.to_string().contains(said)
    });
    assert!(same && refusal.problems.len() == expected.len(), "{refusal}");
}

/// The ways in which editors and shells save `text`.
fn savings(text: &str) -> Vec<Vec<u8>> {
    let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let wide = |bytes: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(bytes).collect();
    vec![
        text.into(),
        marked[3..].into(),
        marked.clone().into(),
        wide(u16::to_le_bytes),
        wide(u16::to_be_bytes),
    ]
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let toml =
        "goal = \"\"\"\nCafé\n確認 🙂\"\"\"\ncriteria = [{ id = 7, text = 'x' }]\nscope = 'src'\n";
    let json = "\n{\"goal\": \"Café\\n確認 🙂\",\n\"criteria\": [{\"id\": \"7\", \"text\": \"x\"}], \"scope\": [\"src\"], \"kind\": null}";
    let clean = read(json).unwrap();
    assert_eq!(clean.goal(), "Café\n確認 🙂");
    for file in savings(toml).into_iter().chain(savings(json)) {
        assert_eq!(read(file).as_ref(), Ok(&clean));
    }
}

#[test]
fn bytes_that_are_not_text_are_refused_with_their_line() {
    assert!(
        read(b"goal = 'g'\ncriteria = ['Caf\xe9']")
            .unwrap_err()
            .message
            .ends_with("not UTF-8 text (line 2)")
    );
    assert!(read(b"g\0o\0a\0l\0").unwrap_err().hint.contains("UTF-8"));
    assert!(read("goal = '\u{fffd}'\ncriteria = ['x']").is_ok());
}

#[test]
fn problems_of_shape_and_meaning_come_together_each_on_its_line() {
    let toml = "\ngaol = 'g'\ncriteria = [\n'fine',\n{ id = 'a' },\n5]\nrisk = 'critcal'\nchecks = ['test']\ndepends_on = ['a/b']\nscope = true";
    let json = "{\n\"gaol\": \"g\",\n\"criteria\": [\n\"fine\",\n{\"id\": \"a\"},\n5],\n\"risk\": \"critcal\",\n\"checks\": [\"test\"],\n\"depends_on\": [\"a/b\"],\n\"scope\": true}";
    for file in savings(toml).into_iter().chain(savings(json)) {
        let refusal = read(file).unwrap_err();
        assert_eq!(
            (refusal.code, &*refusal.message),
            (ErrorCode::InvalidInput, "the contract has 7 problems")
        );
        assert_lines(
            &refusal,
            &[
                (2, "gaol", "Did you mean `goal`?"),
                (5, "criteria[1].text", "this is missing"),
                (6, "criteria[2]", "Give a text, or an object with `id`, `text`."),
                (7, "risk", "Did you mean `critical`?"),
                (8, "checks[0]", "Did you mean `tests`?"),
                (9, "depends_on[0]", "the run id holds a character"),
                (10, "scope", "this is true or false. Give a list."),
            ],
        );
    }
}

#[test]
fn a_key_of_the_top_level_below_a_table_is_sent_above_it() {
    let refusal = read("goal = 'g'\n[[criteria]]\nid = 'a'\ntext = 't'\nrisk = 'low'").unwrap_err();
    assert_lines(&refusal, &[(5, "criteria[0].risk", "move it above the first `[table]`")]);
}

#[test]
fn a_reply_on_one_line_has_places_and_no_lines() {
    let verdict = |text: &str| {
        parse(text).unwrap().read(|verdict: Verdict, problems| verdict.check(problems))
    };
    let refusal = verdict(
        r#"{"verdict": "repair", "summary": "s", "findings": [{"about": "c1", "details": "d"}]}"#,
    )
    .unwrap_err();
    assert_eq!(
        refusal.to_string(),
        "the contract has a problem.\n  - findings[0].details: there is no such field. Did you mean `detail`? \
         The choices are `about`, `cause`, `detail`.\nNothing was changed. Mend what is listed and try again."
    );
    // With no judgement there is no telling whether findings are missing.
    let refusal =
        verdict(r#"{"summary": "s", "findings": [{"about": "c1", "detail": "d"}]}"#).unwrap_err();
    assert_eq!(refusal.problems.iter().map(|p| &*p.place).collect::<Vec<_>>(), ["verdict"]);
}

#[test]
fn a_number_out_of_range_says_what_the_range_is() {
    let refusal = parse("nodes = -1\nsteps = 1.5").unwrap().read(|_: Limits, _| ()).unwrap_err();
    assert_lines(&refusal, &[(1, "nodes", "from 0 to"), (2, "steps", "Give a whole number")]);
}

#[test]
fn syntax_errors_and_repeated_keys_are_refused_on_their_lines() {
    for (file, line, said) in [
        ("goal = 'g'\ngoal = 'h'", 2, "not valid TOML"),
        ("goal = 'g'\nrisk = “low”", 2, "straight quotes"),
        ("{\"goal\": \"g\",\n\"goal\": \"h\"}", 2, "`goal` is given twice"),
        ("{\"goal\": \"g\",\n\n}", 3, "no trailing commas"),
        ("{} {}", 1, "one JSON value"),
    ] {
        assert_lines(&parse(file).unwrap_err(), &[(line, "", said)]);
    }
    assert_lines(&parse("a = \nb = 1\nc = ").unwrap_err(), &[(1, "", "TOML"), (3, "", "TOML")]);
}

#[test]
fn size_and_depth_are_allowed_up_to_their_limits_and_no_further() {
    let over = |file: String, limit: &str| {
        let refusal = parse(file).unwrap_err();
        assert!(
            refusal.code == ErrorCode::LimitExceeded && refusal.message.contains(limit),
            "{refusal}"
        );
    };
    assert!(parse(" ".repeat(1 << 20)).is_ok());
    over(" ".repeat((1 << 20) + 1), "`input_bytes` of 1048576");

    let lists = |depth: usize| "[".repeat(depth - 1) + &"]".repeat(depth - 1);
    let forms: [&dyn Fn(usize) -> String; 5] = [
        &|depth| format!("{{\"a\": {}}}", lists(depth)),
        &|depth| "{\"a\":".repeat(depth) + "1" + &"}".repeat(depth),
        &|depth| format!("a = {}", lists(depth)),
        &|depth| "a.".repeat(depth - 1) + "a = 1",
        &|depth| format!("a = {}1{}", "{a=".repeat(depth - 1), "}".repeat(depth - 1)),
    ];
    for form in forms {
        assert!(parse(form(64)).is_ok(), "{}", form(64));
        over(form(65), "`nesting` of 64");
        over(form(100_000), "`nesting` of 64");
    }
}

/// Each of these has so many parts that work for every pair of them would not finish.
#[test]
fn huge_wrong_files_get_a_small_refusal() {
    let many = |part: &dyn Fn(usize) -> String| (0..30_000).map(part).collect::<String>();
    let deep = format!("{}.", "k".repeat(100)).repeat(60);
    for file in [
        many(&|n| format!("key{n} = 1\n")),
        many(&|n| format!("{n} = = \n")),
        format!("{{{}\"goal\": 1}}", many(&|n| format!("\"key{n}\": 1,\n"))),
        format!("authority = [{}]", many(&|n| format!("'a{n}',"))),
        format!("criteria = [{}]", many(&|_| "{},".to_owned())),
        format!("checks = [{}]", many(&|n| format!("'c{n}',"))),
        format!("scope = [{}]", many(&|n| format!("'folder/{n}',"))),
        format!("{deep}k = [{}]", many(&|_| "1,".to_owned())),
        format!("risk = '{}'", "x".repeat(900_000)),
        format!(
            "scope = ['/{0}']\nchecks = ['{0}']\nartifacts = ['/{0}']\ncriteria = [{{ id = '{0}', text = 'x' }}]",
            "x".repeat(200_000)
        ),
        format!("scope = ['{}a{}']", "{".repeat(100_000), "}".repeat(100_000)),
    ] {
        let refusal = read(&file).unwrap_err();
        assert!(refusal.problems.len() <= 100 && refusal.to_string().len() < 40_000, "{file:.60}");
    }
}

#[test]
fn problems_past_the_hundredth_are_counted_and_a_wrong_place_hides_its_parts() {
    let mut inner = Problems::new();
    (0..150).for_each(|n| inner.add(format!("k{n}"), "is wrong", "Mend it."));
    let mut outer = Problems::new();
    outer.nest("part", inner);
    let refusal = outer.refuse("it");
    assert_eq!(refusal.message, "it has 150 problems, of which the first 100 are listed");
    assert_eq!(refusal.problems[99].place, "part.k99");

    let mut problems = Problems::new();
    ["", "a", "a", "a.b", "a[0]", "ab"]
        .iter()
        .for_each(|place| problems.add(*place, "is wrong", "Mend it."));
    assert_problems(&problems, &[("", "wrong"), ("a", "wrong"), ("ab", "wrong")]);
}

#[test]
fn problems_that_quote_long_values_make_no_long_refusal() {
    let mut problems = Problems::new();
    (0..80).for_each(|at| problems.add(format!("steps[{at}]"), "x".repeat(2900), "Mend it."));
    let refusal = problems.refuse("it");
    assert_eq!(refusal.message, "it has 80 problems, of which the first 9 are listed");
    assert!(refusal.to_string().len() < 32 << 10);
}

#[test]
fn a_hint_offers_the_nearest_name_only_if_it_is_near() {
    assert_eq!(choose_from("TESST", ["tests"]), "Did you mean `tests`?");
    assert_eq!(choose_from("deploy", ["lint", "tests"]), "The choices are `lint`, `tests`.");
    assert!(choose_from("x", []).contains("none to choose from"));
    let long = "y".repeat(10_000);
    let hint = choose_from("x", vec![&*long; 50]);
    assert!(hint.len() < 2200 && hint.ends_with(", …."), "{hint:.200}");
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn any_jumble_is_read_or_refused_with_a_next_step(
        parts in proptest::collection::vec(r#"(goal|criteria|risk|scope|kind|é) = ('x'|''|-1|1e999|\[\]|\[\['x'\], \{\}\]|\{ id = 1 \}|\['x'\]|1979-05-27|")"#, 0..4),
    ) {
        if let Err(refusal) = read(parts.join("\n")) {
            prop_assert!(!refusal.problems.is_empty() && refusal.problems.iter().all(|p| !p.hint.is_empty()));
        }
    }
}
