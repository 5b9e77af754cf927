//! What RLlib's sample batches call things.

use super::{Sought, Table};
use crate::is_cost;

const ROLES: [(&str, &str); 9] = [
    ("eps_id", "episode"),
    ("t", "step"),
    ("rewards", "reward"),
    ("actions", "action"),
    ("action_prob", "behavior_probability"),
    ("action_logp", "behavior_log_probability"),
    // Not `dones`, which is also true at a time limit.
    ("terminateds", "terminated"),
    ("truncateds", "truncated"),
    (TIME_LIMIT, "truncated"),
];
/// Gym puts this key only into the last info of an episode that its time limit ended.
pub const TIME_LIMIT: &str = "infos.TimeLimit.truncated";
/// A `MultiAgentBatch` has each policy's columns under this key and the policy's name.
pub const POLICY_BATCHES: &str = "policy_batches.";

pub fn has_its_names(table: &Table) -> bool {
    table.has("eps_id") && table.has("rewards") && (table.has("terminateds") || table.has("dones"))
}

/// Since it has told `terminateds` from `truncateds`, the sampler stores the info that came with the observation.
pub fn shifts_infos(table: &Table, sought: &Sought<'_>) -> bool {
    table.has("terminateds") && table.has("unroll_id") && !sought.reading.dismisses("unroll_id")
}

/// Why such an info cannot be used, and what to do.
pub fn shifted_info(header: &str) -> (String, &'static str) {
    (
        format!(
            "{header:?} is incomplete: RLlib's sampler stores each info with the next step, and loses an episode's last"
        ),
        "give the batches a column of its own for it; only if you built them yourself, with each step's own info, pass \
         `--ignore unroll_id`",
    )
}

pub fn name_roles(table: &mut Table, sought: &Sought<'_>) {
    ROLES.iter().for_each(|(header, role)| table.alias(header, role, sought));
    table.alias("costs", "cost", sought);
    for header in table.written_headers.clone() {
        if let Some(cost) = header.strip_prefix("infos.").filter(|key| is_cost(key)) {
            table.alias(&header, cost, sought);
        }
    }
    table.how_to_add_target = Some(
        "RLlib logs only the logger's probabilities, so give each batch a column target_log_probability with the \
         candidate's of each action taken, as its compute_log_likelihoods returns them",
    );
}
