//! An [`Agent`] for any OpenAI-compatible chat endpoint.
//!
//! ```text
//! cargo run --example openai_agent -- http://127.0.0.1:8080/v1 MODEL "GOAL" "CRITERION"
//! ```
//!
//! `OPENAI_API_KEY` is sent if it is set. The model has no tools, so the run has no work folder: the
//! executor hands in its text as an inline artifact, and the reviewer's prompt includes that text.

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use countersign::{
    Agent, AgentError, Agents, ContractDraft, Engine, Flow, Response, StartOptions, StopReason,
    Turn, plain,
};
use serde_json::{Value, json};

#[derive(Clone)]
struct ChatModel {
    http: ureq::Agent,
    url: String,
    model: String,
    key: Option<String>,
}

impl Agent for ChatModel {
    /// Each call is a new conversation, so a reviewer never sees the executor's reasoning.
    fn respond(&mut self, turn: &Turn) -> Result<Response, AgentError> {
        let mut request = self.http.post(&self.url);
        if let Some(key) = &self.key {
            request = request.header("Authorization", format!("Bearer {key}"));
        }
        let body = json!({ "model": self.model, "messages": [{ "role": "user", "content": turn.prompt(100_000) }] });
        let answer: Value = request
            .send_json(body)
            .and_then(|mut response| response.body_mut().read_json())
            .map_err(|error| match error {
                // The driver waits out a rate limit or an outage, and spends no budget on it.
                ureq::Error::StatusCode(408 | 429 | 500..) | ureq::Error::Timeout(_) => {
                    AgentError::transient(error)
                }
                _ => AgentError::fatal(error),
            })?;
        let text = answer["choices"][0]["message"]["content"].as_str();
        text.map(|text| Response::Text(text.to_owned()))
            .ok_or_else(|| AgentError::fatal("the endpoint's answer has no message"))
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [base, model, goal, criterion] = arguments.as_slice() else {
        return Err("give the endpoint's base URL, a model, a goal and a criterion".into());
    };
    #[expect(
        deprecated,
        reason = "ring builds in a fraction of the time that the default provider takes"
    )]
    let tls = ureq::tls::TlsConfig::builder()
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
    let model = ChatModel {
        http: ureq::Agent::config_builder()
            .tls_config(tls.build())
            .timeout_global(Some(Duration::from_secs(600)))
            .build()
            .into(),
        url: format!("{}/chat/completions", base.trim_end_matches('/')),
        model: model.clone(),
        key: std::env::var("OPENAI_API_KEY").ok(),
    };

    let run = Engine::in_memory().start(
        Flow::quick_task(),
        ContractDraft::new(goal).criterion(criterion),
        StartOptions::autonomous(),
    )?;
    if let StopReason::GaveUp(error) =
        run.drive(Agents::new().executor(model.clone()).reviewer(model))?.reason
    {
        return Err(plain(&error.to_string()).into());
    }
    println!("{}", plain(&run.delivery()?));
    Ok(())
}
