//! Gives a contract's criteria their ids. An id names one criterion for the whole life of a run.

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::{
    Contract, Criterion, CriterionDraft, CriterionId, Defaults, ErrorCode, Problems, Topic,
    folder_name_fault,
};

/// The ids that earlier versions used and that `criteria` no longer has.
pub(crate) fn retired_ids(
    previous: Option<&Contract>,
    criteria: &[Criterion],
) -> BTreeSet<CriterionId> {
    let Some(previous) = previous else { return BTreeSet::new() };
    let active: HashSet<&CriterionId> = criteria.iter().map(|criterion| &criterion.id).collect();
    let dropped =
        previous.criteria.iter().map(|criterion| &criterion.id).filter(|id| !active.contains(id));
    previous.retired.iter().chain(dropped).cloned().collect()
}

/// Turns drafts into criteria, and reports what is wrong with them.
pub(crate) fn name_criteria(
    drafts: Vec<CriterionDraft>,
    previous: Option<&Contract>,
    defaults: &Defaults,
    problems: &mut Problems,
) -> Vec<Criterion> {
    if drafts.is_empty() {
        let hint = "List at least one observable thing that must be true at the end.";
        problems.add("criteria", "there is no criterion", hint);
    } else if drafts.len() > defaults.most_criteria {
        problems.classify(ErrorCode::LimitExceeded);
        let message = format!(
            "{} criteria are over the limit `criteria` of {}",
            drafts.len(),
            defaults.most_criteria
        );
        problems.add(
            "criteria",
            message,
            "Split the task, or have the owner raise it under [limits].",
        );
        return Vec::new();
    }
    let mut ids = Ids::new(&drafts, previous);
    let mut criteria = Vec::with_capacity(drafts.len());
    for (index, draft) in drafts.into_iter().enumerate() {
        let (id, text, field) = match draft {
            CriterionDraft::Text(text) => (ids.for_text(text.trim()), text, ""),
            CriterionDraft::Named { id, text } => {
                if let Err(fault) = ids.take_chosen(&id) {
                    let hint = "Choose another short id, or give the text alone to have one made.";
                    problems.add(
                        format!("criteria[{index}].id"),
                        format!("the id `{id}` {fault}"),
                        hint,
                    );
                }
                (ids.as_spelled_before(id), text, ".text")
            }
        };
        let hint = "Say what must be true at the end.";
        problems.require_text(&text, format_args!("criteria[{index}]{field}"), hint);
        criteria.push(Criterion { id, text: text.trim().to_owned() });
    }
    criteria
}

/// Which ids are in use. Ids ignore case, so these sets hold them in lower case.
#[derive(Default)]
struct Ids<'a> {
    /// The ids that the writer gave in this draft.
    chosen: HashSet<String>,
    /// Those of them that a criterion has taken so far.
    taken: HashSet<String>,
    retired: HashSet<String>,
    /// The ids of the previous version, each with its spelling there.
    previous: HashMap<String, &'a CriterionId>,
    /// The previous version's ids that the writer did not give, by their criterion's text.
    by_text: HashMap<&'a str, Vec<&'a CriterionId>>,
    /// The number in the last id that was made up.
    last_number: usize,
}

fn lower_case(id: &CriterionId) -> String {
    id.as_str().to_lowercase()
}

impl<'a> Ids<'a> {
    fn new(drafts: &[CriterionDraft], previous: Option<&'a Contract>) -> Self {
        let mut ids = Self::default();
        for draft in drafts {
            if let CriterionDraft::Named { id, .. } = draft {
                ids.chosen.insert(lower_case(id));
            }
        }
        let Some(previous) = previous else { return ids };
        ids.retired = previous.retired.iter().map(lower_case).collect();
        // Backwards, so that criteria with the same text get their ids back in order.
        for criterion in previous.criteria.iter().rev() {
            let key = lower_case(&criterion.id);
            if !ids.chosen.contains(&key) {
                ids.by_text.entry(&criterion.text).or_default().push(&criterion.id);
            }
            ids.previous.insert(key, &criterion.id);
        }
        ids
    }

    /// The id that the same text had before, or else one that was never used.
    fn for_text(&mut self, text: &str) -> CriterionId {
        if let Some(id) = self.by_text.get_mut(text).and_then(Vec::pop) {
            return id.clone();
        }
        loop {
            self.last_number += 1;
            let id = format!("c{}", self.last_number);
            if !self.chosen.contains(&id)
                && !self.retired.contains(&id)
                && !self.previous.contains_key(&id)
            {
                return id.into();
            }
        }
    }

    /// Takes an id that the writer gave, or says why it cannot be used.
    fn take_chosen(&mut self, id: &CriterionId) -> Result<(), &'static str> {
        if let Some(fault) = folder_name_fault(id.as_str()) {
            Err(fault)
        } else if id.as_str().parse::<Topic>().is_ok() {
            Err("is a word that findings use")
        } else if self.retired.contains(&lower_case(id)) {
            Err("belonged to a criterion that was removed")
        } else if !self.taken.insert(lower_case(id)) {
            Err("is used twice")
        } else {
            Ok(())
        }
    }

    /// Another spelling of an earlier id names that same criterion.
    fn as_spelled_before(&self, id: CriterionId) -> CriterionId {
        match self.previous.get(&lower_case(&id)) {
            Some(&earlier) => earlier.clone(),
            None => id,
        }
    }
}
