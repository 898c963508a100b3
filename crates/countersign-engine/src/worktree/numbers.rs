//! Tells each command that runs in a worktree the worktree's number.

use std::sync::Arc;

use crate::host::{Host, Launch};

const VARIABLE: &str = "COUNTERSIGN_WORKTREE";
const BUILD_FOLDER: &str = "CARGO_TARGET_DIR";

/// The same host, whose launcher adds the number to the environment, and keeps their builds apart.
pub(crate) fn with_worktree_numbers(host: Host) -> Host {
    let Some(checkouts) = host.checkouts.clone() else { return host };
    let launcher = host.launcher.clone();
    let processes = host.processes.clone();
    let numbering = move |launch: &Launch<'_>| {
        // A check in a scratch copy has the real work folder among its other folders.
        let mut folders = launch.folder.into_iter().chain(launch.other_folders.iter().copied());
        let Some(worktree) = folders.find_map(|folder| checkouts.worktree_around(folder)) else {
            return launcher.launch(launch);
        };
        let number = worktree.number.to_string();
        let mut added = vec![(VARIABLE, number.as_str())];
        // Cargo goes by modification times, so in a shared folder it would run another worktree's build.
        let shared = processes.environment().into_iter().find(|(name, _)| name == BUILD_FOLDER);
        let own_builds = shared.map(|(_, folder)| format!("{folder}/worktree-{number}"));
        added.extend(own_builds.as_deref().map(|folder| (BUILD_FOLDER, folder)));
        let environment = [&added, launch.environment].concat();
        launcher.launch(&Launch { environment: &environment, ..*launch })
    };
    Host { launcher: Arc::new(numbering), ..host }
}
