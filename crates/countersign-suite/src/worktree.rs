//! What a linked git worktree needs, so that its tests run its own code.

use crate::Environment;
use crate::scratch::move_search_paths;

/// The environment for a check in the linked worktree at `top`, made from the user's.
///
/// An editable install or a search path usually leads to one of the `other_checkouts`, where the code
/// is unchanged. Pass this on to [`Request::new`](crate::Request::new), whose helpers point Python
/// at the worktree, and report an [`original_import`](crate::Results::original_import) where that fails.
pub fn worktree_environment(own: &Environment, top: &str, other_checkouts: &[&str]) -> Environment {
    let mut environment = own.clone();
    // One checkout may lie inside another, so the innermost must be tried first.
    let mut others = other_checkouts.to_vec();
    others.sort_by_key(|other| std::cmp::Reverse(other.len()));
    for other in &others {
        move_search_paths(&mut environment, other, top);
    }
    environment.insert("COUNTERSIGN_CHECKOUT".to_owned(), top.to_owned());
    environment.insert("COUNTERSIGN_OTHER_CHECKOUTS".to_owned(), others.join("\n"));
    environment
}
