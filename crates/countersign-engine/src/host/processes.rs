use camino::Utf8Path;

/// A lock among the processes of one machine. It lasts until it is dropped, or its process dies.
pub type ProcessLock = Box<dyn Send + Sync>;

/// This process, and the others on its machine.
pub trait Processes: Send + Sync + 'static {
    /// A token for this process, which goes into its claims.
    fn own_token(&self) -> String;

    /// Whether the process with this token is known to be dead, so that its claims need not be waited out.
    fn is_gone(&self, token: &str) -> bool;

    /// Whether this process descends from a check or an agent that was launched with this
    /// [`Launch::store`](super::Launch::store).
    fn descends_from_a_launch(&self, store: &str) -> bool;

    /// Takes the lock of this name, unless someone has it. Where there are no locks, it never fails.
    fn try_lock(&self, name: &str) -> Option<ProcessLock>;

    /// Whether anyone is known to have the lock of this name.
    fn is_locked(&self, name: &str) -> bool;

    /// Like [`try_lock`](Self::try_lock), for a folder, by whichever path it is reached.
    fn try_lock_folder(&self, folder: &Utf8Path) -> Option<ProcessLock>;

    /// This process's environment variables, whose values are kept out of bundles.
    fn environment(&self) -> Vec<(String, String)>;
}
