//! Reading input that arrives in a request, as [`files`](crate::files) reads what people save.
//!
//! Each function reports every problem at once, in the engine's own words.

use countersign_contract::input::Document;
use countersign_machine::ReplyForm;
use serde_json::Value;

use crate::{ContractDraft, Control, Limits, Refusal, Reply};

/// Parses JSON, bare or in one fenced block. It refuses a key that is given twice, and nesting beyond
/// `limits`. `what` names the text in a refusal.
pub fn json(text: &str, what: &str, limits: &Limits) -> Result<Value, Refusal> {
    Ok(Document::json(text, what, limits)?.into_value())
}

/// Reads the fields of a contract, in JSON or TOML. Starting a run checks what they mean.
pub fn contract(text: &str, limits: &Limits) -> Result<ContractDraft, Refusal> {
    Document::parse(text.as_bytes(), "the contract", limits)?.read(|draft: ContractDraft, _| draft)
}

/// Reads a move of a managed run's controller, for [`Run::control`](crate::Run::control).
pub fn control(json: &Value) -> Result<Control, Refusal> {
    match ReplyForm::Control.parse(json)? {
        Reply::Control(control) => Ok(control),
        _ => unreachable!("the form of a controller's move reads no other reply"),
    }
}
