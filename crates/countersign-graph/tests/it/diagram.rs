use countersign_graph::Flow;
use proptest::prelude::*;

use crate::support::runner;

/// `mirrored` with `text` as its name, a stage's title and an edge's label.
fn saying(text: &str) -> Flow {
    let mut spec = Flow::mirrored().spec().clone();
    spec.name = text.to_owned();
    spec.stages[0].title = text.to_owned();
    spec.nodes[0].edges[0].label = Some(text.to_owned());
    Flow::unvalidated(spec).unwrap()
}

#[test]
fn both_formats_show_stages_guards_labels_and_interrupts() {
    let flow = Flow::robust_task();
    let (mermaid, dot) = (flow.to_mermaid(), flow.to_dot());
    for line in [
        r#"  subgraph s3 ["Step Review"]"#,
        r#"    n2["review-plan<br>review (plan)"]"#,
        r#"  n2 -->|"repair<br>guard plan_rounds"| n3"#,
        r#"  i0>"at any point of<br>Execute, Step Review, Final Review"]"#,
        r#"  i0 -.->|"jump<br>guard replans<br>a jump to replanning"| n1"#,
    ] {
        assert!(mermaid.lines().any(|drawn| drawn == line), "{line}\n{mermaid}");
    }
    for line in [
        "  subgraph cluster_3 {",
        r#"    n2 [shape=box, label="review-plan\nreview (plan)"];"#,
        r#"  n10 -> n15 [label="pass\ncursor advance"];"#,
        r#"  i1 -> n1 [label="amend\nan amended contract", style=dashed];"#,
    ] {
        assert!(dot.lines().any(|drawn| drawn == line), "{line}\n{dot}");
    }
    let edges = flow.nodes().flat_map(|node| node.edges()).count();
    assert_eq!((mermaid.matches("-->").count(), dot.matches(" -> ").count()), (edges, edges + 2));
}

#[test]
fn markup_in_a_label_is_shown_and_not_obeyed() {
    for (text, mermaid, dot) in [
        (r#"a"]; x"#, "a#34;#93;#59; x", r#"a\"]; x"#),
        (r"\N\", "#92;N#92;", r"\\N\\"),
        ("<b>&lt;#35;", "#60;b#62;#38;lt#59;#35;35#59;", "<b>&amp;lt;#35;"),
        ("`_a_` $$", "#96;#95;a#95;#96; #36;#36;", "`_a_` $$"),
        ("1) direction TB", "1#41; direction#32;TB", "1) direction TB"),
        ("a\nend\u{1b}[0m", "a end #91;0m", "a end [0m"),
        ("Проверка 確認", "Проверка 確認", "Проверка 確認"),
    ] {
        let flow = saying(text);
        assert!(
            flow.to_mermaid().contains(&format!("s0 [\"{mermaid}\"]\n")),
            "{}",
            flow.to_mermaid()
        );
        assert!(flow.to_dot().contains(&format!("label=\"{dot}\";\n")), "{}", flow.to_dot());
    }
    assert!(saying(&"é".repeat(50_000)).to_dot().contains(&format!("\"{}…\"", "é".repeat(120))));
}

#[test]
fn no_text_changes_anything_outside_its_quotes() {
    let skeleton = |flow: &Flow| {
        let dot = flow.to_dot().replace(r"\\", "").replace(r#"\""#, "");
        [flow.to_mermaid(), dot].map(|text| text.split('"').step_by(2).collect::<String>())
    };
    let plain = skeleton(&saying("plain"));
    let result = runner(200).run(&r#"(["\\\n\r|\]%;{}<>`]|.){0,12}"#, |text| {
        prop_assert_eq!(&skeleton(&saying(&text)), &plain);
        Ok(())
    });
    result.unwrap();
}
