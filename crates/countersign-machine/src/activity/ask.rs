//! A flow's own questions and waits.

use std::sync::Arc;

use countersign_contract::{Problems, Refusal};
use serde_json::Value;

use super::ReplyContext;
use crate::transition::{Conclusion, NextMove};
use crate::{Answer, Event, RunState};

impl RunState {
    pub(super) fn answer_node(
        &self,
        exit: String,
        answer: Value,
        context: &mut ReplyContext<'_>,
    ) -> Result<Conclusion, Refusal> {
        self.check_choice(&exit, "exit", context);
        if let Some(schema) = &self.node().spec().schema {
            check_answer(schema, Some(&answer), "answer", &mut context.problems);
        }
        context.refuse_if_faulty()?;
        Ok(self.leave_by(exit, answer))
    }

    /// Records `answer` for the current node, and leaves by `exit`.
    pub(crate) fn leave_by(&self, exit: String, answer: Value) -> Conclusion {
        let answer = Answer { node: self.node().name().to_string(), exit: exit.clone(), answer };
        Conclusion { facts: vec![Event::Answer(Arc::new(answer))], next: NextMove::Chosen(exit) }
    }

    pub(super) fn holds_authority_for_node(&self) -> bool {
        let holds = |need| {
            self.ledger.contract().is_some_and(|contract| contract.authority().contains(need))
        };
        self.node().spec().needs.iter().all(holds)
    }

    /// Reports the nodes of `flow` whose JSON Schemas this build cannot check answers against.
    pub fn check_answer_schemas(flow: &countersign_graph::Flow) -> Result<(), Refusal> {
        let mut problems = Problems::new();
        for (index, node) in flow.nodes().enumerate() {
            if let Some(schema) = &node.spec().schema {
                check_answer(schema, None, &format!("nodes[{index}].schema"), &mut problems);
            }
        }
        problems.finish("the flow")
    }
}

/// Reports a schema that cannot be used, and what is wrong with `answer` if there is one.
#[cfg(feature = "answer-schemas")]
fn check_answer(schema: &Value, answer: Option<&Value>, place: &str, problems: &mut Problems) {
    match jsonschema::options().offline().build(schema) {
        Ok(validator) => {
            let Some(answer) = answer else { return };
            for error in validator.iter_errors(answer).take(100) {
                let inner = error.instance_path().as_str().replace('/', ".");
                let message = format!("{:.500}", error.masked_with("this").to_string());
                problems.push(countersign_contract::Problem::new(
                    format!("{place}{inner}"),
                    message,
                    "Follow the directive's schema.",
                ));
            }
        }
        Err(error) => problems.add(
            place,
            format!("the node's JSON Schema is not usable: {error}"),
            "Mend it. A `$ref` can only point within the schema.",
        ),
    }
}

#[cfg(not(feature = "answer-schemas"))]
fn check_answer(_: &Value, _: Option<&Value>, place: &str, problems: &mut Problems) {
    problems.classify(countersign_contract::ErrorCode::Unavailable);
    problems.add(
        place,
        "this program cannot check answers against a JSON Schema",
        "Turn on the `answer-schemas` feature of `countersign`.",
    );
}
