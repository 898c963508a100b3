//! Tells each command that runs in a worktree the worktree's number.

use std::sync::Arc;

use crate::host::{Host, Launch};

const VARIABLE: &str = "COUNTERSIGN_WORKTREE";

/// The same host, whose launcher adds the number to the environment.
pub(crate) fn with_worktree_numbers(host: Host) -> Host {
    let Some(checkouts) = host.checkouts.clone() else { return host };
    let launcher = host.launcher.clone();
    let numbering = move |launch: &Launch<'_>| {
        // A check in a scratch copy has the real work folder among its other folders.
        let mut folders = launch.folder.into_iter().chain(launch.other_folders.iter().copied());
        let Some(worktree) = folders.find_map(|folder| checkouts.worktree_around(folder)) else {
            return launcher.launch(launch);
        };
        let number = worktree.number.to_string();
        let environment = [launch.environment, &[(VARIABLE, number.as_str())]].concat();
        launcher.launch(&Launch { environment: &environment, ..*launch })
    };
    Host { launcher: Arc::new(numbering), ..host }
}
