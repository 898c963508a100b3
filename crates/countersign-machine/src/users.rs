//! Who may make a user's move.

use countersign_contract::{Actor, ErrorCode, NextAction, Refusal};

use crate::RunState;

impl RunState {
    /// Refuses a move that only a user makes, unless `actor` is one and has no author's name. `what`
    /// follows "only a user can", and `hint` is for an agent.
    pub fn require_user(&self, actor: &Actor, what: &str, hint: &str) -> Result<(), Refusal> {
        if !actor.is_user() {
            return Err(Refusal::new(
                ErrorCode::WrongRole,
                format!("only a user can {what}"),
                hint,
            ));
        }
        self.refuse_author_as_user(actor, what)
    }

    /// Refuses a user whose name has planned, executed or repaired anything in this run.
    ///
    /// `anonymous` is let through. An agent and its user may both give no name, and refusing them
    /// would stop nobody, since any other name would do.
    pub(crate) fn refuse_author_as_user(&self, actor: &Actor, what: &str) -> Result<(), Refusal> {
        let (name, ledger) = (actor.name(), &self.ledger);
        let is_author = ledger.plan.authors.contains(name) || ledger.result_authors.contains(name);
        if !actor.is_user() || !is_author || name.is_anonymous() {
            return Ok(());
        }
        let message =
            format!("`{name}` is an author of this work, and so cannot {what} as its user");
        let hint = "An agent stops here, and asks the user. A person who also did the work makes the move under a name that did none of it.";
        Err(Refusal::new(ErrorCode::WrongRole, message, hint)
            .with_next_action(NextAction::UseAnotherName))
    }
}
