//! Turning what is wrong with an earlier run's result into criteria of the run that continues it.

use countersign_contract::{ContractDraft, ErrorCode};
use countersign_machine::RunState;

use crate::{Error, Result};

/// `contract` with a criterion for each of `given`, and for each finding of a recheck that was turned down.
pub(super) fn with_findings(
    mut contract: ContractDraft,
    given: &[String],
    earlier: Option<&RunState>,
) -> Result<ContractDraft> {
    let Some(earlier) = earlier else {
        if given.is_empty() {
            return Ok(contract);
        }
        let message = "a finding is about an earlier run, and none is continued";
        return Err(Error::new(ErrorCode::InvalidInput, message, "Make it a criterion."));
    };
    if given.iter().any(|finding| finding.trim().is_empty()) {
        let hint = "Say what is wrong with the result.";
        return Err(Error::new(ErrorCode::InvalidInput, "a finding is empty", hint));
    }
    let ledger = earlier.ledger();
    let of_recheck = ledger.refused_recheck().into_iter().flat_map(|one| &one.verdict.findings);
    let findings: Vec<&String> = of_recheck.map(|finding| &finding.detail).chain(given).collect();
    if !findings.is_empty() && contract.criteria.is_none() {
        for kept in ledger.contract().into_iter().flat_map(|contract| contract.criteria()) {
            contract = contract.named_criterion(kept.id.clone(), kept.text.clone());
        }
    }
    for finding in findings {
        contract = contract.criterion(format!("This finding is mended: {}", finding.trim()));
    }
    Ok(contract)
}
