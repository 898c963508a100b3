use countersign_engine::host::{Launch, LaunchEnd, Launcher};

/// Runs commands on this machine, and ends what a check or an agent leaves running. This needs a Unix system.
#[derive(Debug, Clone, Copy, Default)]
pub struct LocalLauncher;

impl Launcher for LocalLauncher {
    #[cfg(unix)]
    fn launch(&self, launch: &Launch<'_>) -> LaunchEnd {
        crate::process::run(launch)
    }

    #[cfg(not(unix))]
    fn launch(&self, launch: &Launch<'_>) -> LaunchEnd {
        LaunchEnd::CannotStart(format!("running `{}` needs a Unix system", launch.command))
    }
}
