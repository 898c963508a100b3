/// This process, and the others on its machine.
pub trait Processes: Send + Sync + 'static {
    /// A token for this process, which goes into its claims.
    fn own_token(&self) -> String;

    /// Whether the process with this token is known to be dead, so that its claims need not be waited out.
    fn is_gone(&self, token: &str) -> bool;

    /// This process's environment variables, whose values are kept out of bundles.
    fn environment(&self) -> Vec<(String, String)>;
}
