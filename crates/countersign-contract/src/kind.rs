use serde::Serialize;

use crate::words;

words! {
    /// A kind of work, which adds the evidence that such work needs.
    #[non_exhaustive]
    pub enum Kind {
        /// Documentation.
        Docs = "docs",
        /// Services and APIs.
        Backend = "backend",
        /// User interfaces.
        Frontend = "frontend",
        /// Schemas and migrations.
        Database = "database",
        /// Configuration and deployment.
        Infrastructure = "infrastructure",
        /// An agent's skills, prompts and procedures.
        Process = "process",
    }
}

/// One piece of evidence that a kind of work must show, or list as skipped.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct EvidenceItem {
    /// The word that a reply uses for it.
    pub name: &'static str,
    /// What to show.
    pub meaning: &'static str,
}

impl Kind {
    /// The evidence that this kind of work needs.
    pub fn evidence(self) -> &'static [EvidenceItem] {
        macro_rules! items {
            ($($name:literal: $meaning:literal,)+) => { &[$(EvidenceItem { name: $name, meaning: $meaning }),+] };
        }
        match self {
            Self::Docs => items! {
                "diff": "what text changed",
                "consistency": "the text agrees with its sources of truth",
                "links": "the links resolve",
                "secrets_and_size": "no secret and no oversized file was added",
            },
            Self::Backend => items! {
                "tests": "unit and integration tests",
                "api_contract": "the API still matches its contract or OpenAPI description",
                "negative_cases": "bad requests and failures are handled",
                "permissions": "callers without the right are refused",
            },
            Self::Frontend => items! {
                "build": "the production build succeeds",
                "tests": "component or end-to-end tests",
                "browser": "the behaviour in a real browser",
                "visual": "a look at whatever changed visually",
            },
            Self::Database => items! {
                "migration": "the migration applies",
                "invariants": "the data's invariants hold afterwards",
                "isolation": "tenants and concurrent transactions stay apart",
                "rollback": "a restore or rollback works, as far as the risk calls for",
            },
            Self::Infrastructure => items! {
                "config_validation": "the configuration validates",
                "smoke_test": "a health check or smoke test passes",
                "artifact_id": "the exact artifact that would be deployed",
                "rollback": "the way back",
            },
            Self::Process => items! {
                "structure": "the files are structurally valid",
                "triggers": "it starts when it should, and only then",
                "dry_run": "a realistic dry run",
                "boundaries": "a review of what it may and may not do",
            },
        }
    }
}
