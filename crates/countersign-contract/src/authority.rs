use crate::words;

words! {
    /// A side effect that a run may cause only if its contract holds the authority for it.
    #[non_exhaustive]
    pub enum Authority {
        /// Deleting or overwriting what cannot be restored.
        Destructive = "destructive",
        /// Sending mail, chat or comments to people.
        ExternalMessage = "external_message",
        /// Changing a live system.
        ProductionChange = "production_change",
        /// Making something public.
        Publication = "publication",
        /// Spending or moving money.
        Financial = "financial",
        /// Changing accounts, rights or settings.
        Administrative = "administrative",
        /// Reading personal or confidential data.
        PrivateData = "private_data",
        /// Committing to version control.
        Commit = "commit",
        /// Pushing commits.
        Push = "push",
        /// Merging a branch.
        Merge = "merge",
        /// Deploying.
        Deploy = "deploy",
        /// Sending notifications of the agent's own.
        Notify = "notify",
    }
}
