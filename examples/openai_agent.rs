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
use std::time::{Duration, SystemTime};

use countersign::agents::Usage;
use countersign::{
    Agent, AgentError, Agents, ContractDraft, DriveEvent, Engine, Flow, Response, StartOptions,
    StopReason, Turn, plain,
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
        let mut response = request.send_json(body).map_err(transport_failure)?;
        let body = response.body_mut().read_to_string().map_err(transport_failure)?;
        if !response.status().is_success() {
            return Err(refusal(&response, &body));
        }

        let answer: Value = serde_json::from_str(&body).unwrap_or_default();
        let mut usage = Usage::default();
        usage.input_tokens = answer["usage"]["prompt_tokens"].as_u64();
        usage.output_tokens = answer["usage"]["completion_tokens"].as_u64();
        // Some gateways also say what the call cost.
        if let Some(dollars) = answer["usage"]["cost"].as_f64() {
            usage = usage.with_cost(dollars);
        }
        match answer["choices"][0]["message"]["content"].as_str() {
            Some(text) => Ok(Response::Text(text.to_owned()).with_usage(usage)),
            None => Err(AgentError::fatal(format!("the answer has no message: {body:.1000}"))
                .with_usage(usage)),
        }
    }
}

/// A connection that drops or stalls is tried again. A wrong address is not.
fn transport_failure(error: ureq::Error) -> AgentError {
    match &error {
        ureq::Error::Io(cause) if cause.kind() == std::io::ErrorKind::ConnectionRefused => {
            AgentError::fatal(error)
        }
        ureq::Error::Io(_) | ureq::Error::Timeout(_) | ureq::Error::BodyStalled => {
            AgentError::transient(error)
        }
        _ => AgentError::fatal(error),
    }
}

/// The driver waits out a rate limit or an outage. An empty account has the same status, and will not pass.
fn refusal(response: &ureq::http::Response<ureq::Body>, body: &str) -> AgentError {
    let message = format!("{}: {body:.1000}", response.status());
    let may_pass = matches!(response.status().as_u16(), 408 | 429 | 500..);
    if !may_pass || body.contains("insufficient_quota") {
        return AgentError::fatal(message);
    }
    match response.headers().get("retry-after").and_then(|value| retry_after(value.to_str().ok()?))
    {
        Some(time) => AgentError::transient(message).with_retry_after(time),
        None => AgentError::transient(message),
    }
}

/// Reads a `Retry-After` header, which holds a number of seconds or a date.
fn retry_after(value: &str) -> Option<Duration> {
    match value.parse() {
        Ok(seconds) => Some(Duration::from_secs(seconds)),
        Err(_) => httpdate::parse_http_date(value).ok()?.duration_since(SystemTime::now()).ok(),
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
            // The body of an error says why.
            .http_status_as_error(false)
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
    let agents = Agents::new().executor(model.clone()).reviewer(model).on_event(|event| {
        if let DriveEvent::Retrying { error, after, .. } = event {
            eprintln!("Trying again in {after:?}: {}", plain(&error.to_string()));
        }
    });
    if let StopReason::GaveUp(error) = run.drive(agents)?.reason {
        return Err(plain(&error.to_string()).into());
    }
    println!("{}", plain(&run.delivery()?));
    Ok(())
}
