//! The launcher around the host's own, through which every check, agent and notification goes.

use std::sync::Arc;

use countersign_contract::Role;

use super::commands::is_masked;
use super::watcher::MaskingWatcher;
use super::{Masker, Secrets, mask_command};
use crate::host::{Launch, LaunchEnd, Launcher, OutputWatcher, Purpose};

/// Withholds the store's credentials, runs the real form of a masked command, and masks what it prints.
pub(crate) struct MaskingLauncher {
    pub inner: Arc<dyn Launcher>,
    pub secrets: Arc<Secrets>,
}

impl Launcher for MaskingLauncher {
    fn launch(&self, launch: &Launch<'_>) -> LaunchEnd {
        let run = launch.environment.iter().find(|(name, _)| *name == "COUNTERSIGN_RUN");
        let run = run.map(|(_, run)| *run);
        let mut command = launch.command.clone();
        if is_masked(&command) {
            match self.secrets.real_command(launch, run) {
                Some(real) => command = real,
                None => return LaunchEnd::CannotStart(secret_is_missing(launch)),
            }
        }

        let withheld = self.secrets.withheld_variables();
        let mut without_variables = launch.without_variables.to_vec();
        without_variables.extend(withheld.iter().map(String::as_str));
        // A scratch copy's variables are made from this process's, and may repeat a withheld one.
        let mut environment = launch.environment.to_vec();
        environment.retain(|(name, _)| {
            *name == super::STORE_ADDRESS || !withheld.iter().any(|withheld| withheld == name)
        });
        let masker = || self.secrets.masker(launch.folder, run, Some(&command));
        let watcher = launch.watcher.map(|it| MaskingWatcher::new(it, masker(), launch.purpose));
        let end = self.inner.launch(&Launch {
            watcher: watcher.as_ref().map(|watcher| watcher as &dyn OutputWatcher),
            command: &command,
            environment: &environment,
            without_variables: &without_variables,
            ..*launch
        });
        if let Some(watcher) = watcher {
            watcher.finish();
        }

        if let LaunchEnd::Exited { output, errors, .. } = &end
            && output.is_empty()
            && errors.is_empty()
        {
            return end;
        }
        // The command may have written a `.env` file, so they are read now.
        let masker = masker();
        let mask = |output: &str| masker.mask(&masker.trim_at_cuts(output)).into_owned();
        match end {
            LaunchEnd::Exited { status, output, errors } => {
                let output = match launch.purpose {
                    Purpose::Agent(role) if status == 0 => mask_answer(&masker, role, &output),
                    _ => mask(&output),
                };
                LaunchEnd::Exited { status, output, errors: mask(&errors) }
            }
            LaunchEnd::TimedOut(output) => LaunchEnd::TimedOut(mask(&output)),
            LaunchEnd::CannotStart(why) => {
                let why = why.replace(&command.to_string(), &mask_command(&command).to_string());
                LaunchEnd::CannotStart(mask(&why))
            }
            LaunchEnd::Stopped => LaunchEnd::Stopped,
        }
    }
}

/// A reply may hold files, whose example URLs must stay as they are, and an exam must stay exact.
/// The rest of a reply is masked when it is submitted.
pub(super) fn mask_answer(masker: &Masker, role: Role, output: &str) -> String {
    match role {
        Role::Examiner => output.to_owned(),
        _ => masker.mask_known_values(&masker.trim_at_cuts(output)).into_owned(),
    }
}

fn secret_is_missing(launch: &Launch<'_>) -> String {
    format!(
        "`{}` holds a secret that the record does not keep, and this machine does not have. Put \
         the command in countersign.toml as it was, or have it read the secret from a variable \
         and pin it again",
        launch.command
    )
}
