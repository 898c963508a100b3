//! The rules that hold in every flow.

mod amendments;
mod asked_once;
mod bad_input;
mod budgets;
mod checks;
mod children;
mod continuing;
mod contracts;
mod dependencies;
mod driving;
mod driving_async;
mod embedding;
mod failover;
mod files;
mod lookup;
mod notices;
mod pins;
mod presets;
mod recheck;
mod record;
mod review;
mod secrets;
mod sharing_a_folder;
mod spending;
mod tickets;
mod users;
