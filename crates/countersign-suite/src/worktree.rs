//! What a linked git worktree needs, so that its tests run its own code.

use crate::ecosystems::python;
use crate::scratch::move_search_paths;
use crate::{Environment, Helper};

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

/// Adds to a [`worktree_environment`] what a command needs that is no check, such as an agent which
/// runs the tests itself. Write the helper that this gives in `folder`, whose path has no `:` in it.
pub fn point_python_at_worktree(environment: &mut Environment, folder: &str) -> Helper {
    let search_path = match environment.get("PYTHONPATH") {
        Some(own) if !own.is_empty() => format!("{folder}:{own}"),
        _ => folder.to_owned(),
    };
    environment.insert("PYTHONPATH".to_owned(), search_path);
    let (path, text) = python::START_UP;
    Helper { path: path.to_owned(), text: text.to_owned(), is_program: false }
}
