//! The `requestState` that goes out with a form and comes back with its answer, from revision
//! 2026-07-28 on.
//!
//! It is a random id, so a client has nothing to forge. What it stands for stays in a file, which
//! outlasts the server. That file's name is a digest of the id, the caller and the call, so the id
//! leads nowhere when another caller sends it, or sends it with another call.

use std::fs;
use std::io::ErrorKind;

use countersign::{Error, ErrorCode, Result, RunId, Ticket};
use rmcp::model::CallToolRequestParams;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::caller::Caller;
use crate::tools::Receipt;
use crate::{form, private_file};

const FOLDER: &str = "asked";

/// The directive that a form showed, and the move that led to it.
#[derive(Serialize, Deserialize)]
pub struct Asked {
    pub run: RunId,
    pub ticket: Ticket,
    pub receipt: Receipt,
}

/// A digest of a call's tool and arguments. The call that brings a form's answer has the same one.
#[derive(Clone)]
pub struct CallDigest(String);

impl CallDigest {
    pub fn of(call: &CallToolRequestParams) -> Self {
        let mut parts = json!([call.name, call.arguments.clone().unwrap_or_default()]);
        parts.sort_all_objects();
        Self(hex::encode(Sha256::digest(parts.to_string())))
    }
}

impl Asked {
    /// Saves it, and returns the `requestState` that stands for it.
    pub fn save(&self, caller: &Caller, call: &CallDigest) -> Result<String> {
        let state = uuid::Uuid::new_v4().to_string();
        let save = || {
            let folder = caller.server.attempts.make_folder(FOLDER)?;
            private_file::remove_expired(&folder, form::LIFETIME)?;
            private_file::replace(&folder.join(file_name(&state, caller, call)), self)
        };
        save().map_err(|error| Error::io("save the form's state", &error))?;
        Ok(state)
    }

    /// What `state` stands for. It may be sent more than once, since its ticket decides only once.
    pub fn load(state: &str, caller: &Caller, call: &CallDigest) -> Result<Self> {
        let path = caller.server.attempts.folder(FOLDER).join(file_name(state, caller, call));
        if private_file::has_expired(&path, form::LIFETIME) {
            return Err(unknown());
        }
        match fs::read(&path) {
            Ok(bytes) => serde_json::from_slice(&bytes).map_err(|_| unknown()),
            Err(error) if error.kind() == ErrorKind::NotFound => Err(unknown()),
            Err(error) => Err(Error::io("read the form's state", &error)),
        }
    }
}

fn file_name(state: &str, caller: &Caller, call: &CallDigest) -> String {
    caller.server.attempts.file_name(caller.key(), &format!("{}\0{state}", call.0))
}

/// The refusal of a state that cannot be used. It does not say why, which would tell of others' forms.
pub fn unknown() -> Error {
    Error::new(
        ErrorCode::InvalidInput,
        "this `requestState` has expired, or was not given to this caller for this call, so nothing was decided",
        "Call `step` with only processId, and the form is shown again.",
    )
}
