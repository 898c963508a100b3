//! The agents and the caps in a first configuration.

use countersign::agents::Preset;

/// The tables for the agents and `[spend]`. With no agent chosen, they are offered, commented out.
pub fn tables(chosen: Option<Preset>) -> String {
    let preset = chosen.unwrap_or(Preset::Claude);
    let off = if chosen.is_some() { "" } else { "# " };
    let presets: Vec<String> = Preset::ALL.iter().map(|preset| format!("\"{preset}\"")).collect();
    let presets = presets.join(", ");
    format!(
        r#"# The executor may edit files and run the checks, and every other role only reads. Each takes a
# preset ({presets}) with an optional `model` and `args`, or a
# command of your own in `run`.
{off}[agents.executor]
{off}preset = "{preset}"
{off}[agents.reviewer]
{off}preset = "{preset}"

# An examiner writes tests from the contract alone. The executor never sees them, and the result
# must pass them.
# [agents.examiner]
# preset = "{preset}"

# At a cap the run stops, and `countersign resume` goes on with as much again. By default there
# is only a cap on calls: 20, and 10 more for each step.
# [spend]
# max_cost = 10
# max_time = "2h"
"#
    )
}
