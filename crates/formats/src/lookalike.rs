//! The other names that people give to a role. A column with such a name is never passed over in silence.
//!
//! A name looks like a role when one of its words says the role and the others add nothing, as in `episode_id` or
//! `oldLogProb`. So `episode_length` and `click_probability` are plain context.

use std::collections::BTreeSet;

const SHORTEST_DISTINCTIVE_NAME: usize = 7;

/// What a cell must hold for its column to play a role.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    Anything,
    Number,
    Truth,
}

/// The names of one role. Each list is of words without a plural's s, between spaces.
pub struct Likeness {
    /// What such a column may hold, to follow "may hold".
    pub meaning: &'static str,
    pub content: Content,
    /// Words that say the role.
    telling: &'static str,
    /// Words that say it whatever stands beside them.
    decisive: &'static str,
    /// Words that add nothing to this role.
    neutral: &'static str,
    /// Long words that also count when they are misspelt.
    misspelt: &'static str,
}

const ALWAYS_NEUTRAL: &str = "info is was has the of in per current logged raw value val col flag bool float int";

const NOTHING: Likeness =
    Likeness { meaning: "", content: Content::Number, telling: "", decisive: "", neutral: "", misspelt: "" };

pub const EPISODE: Likeness = Likeness {
    meaning: "the episode",
    content: Content::Anything,
    telling: "episode ep epi trajectory trajectorie traj rollout session run trial trip game sequence seq unroll",
    neutral: "id idx ix i index number num no nr name key uid uuid unique counter count n env eval train test",
    misspelt: "episode trajectory",
    ..NOTHING
};

/// Parallel simulators, whose rows alternate in a log.
pub const SIMULATOR: Likeness = Likeness {
    meaning: "the simulator that made each row, so that the rows of several episodes alternate",
    telling: "env environment worker lane actor agent rank",
    neutral: "id idx ix i index number num no nr name",
    misspelt: "",
    ..EPISODE
};

pub const EPISODE_START: Likeness = Likeness {
    meaning: "the starts of episodes",
    content: Content::Truth,
    telling: "first start reset new begin init initial",
    neutral: "episode ep step",
    ..NOTHING
};

/// dm_env marks each step as the first, one in the middle or the last.
pub const STEP_TYPE: Likeness = Likeness {
    meaning: "the starts and ends of episodes",
    content: Content::Anything,
    decisive: "steptype",
    ..NOTHING
};

pub const ACTION_MASK: Likeness = Likeness {
    meaning: "the actions that are available",
    content: Content::Truth,
    telling: "mask valid invalid available allowed legal illegal feasible forbidden",
    neutral: "action",
    ..NOTHING
};

pub const STEP: Likeness = Likeness {
    meaning: "the step's number",
    telling: "step timestep t tick turn stage frame",
    neutral: "time episode ep env id idx ix i index number num no nr counter count elapsed",
    misspelt: "timestep",
    ..NOTHING
};

pub const ENDING: Likeness = Likeness {
    meaning: "the endings",
    content: Content::Truth,
    telling: "terminated terminal termination terminate term done end ended ending finished absorbing absorbed last \
              final over goal d",
    neutral: "episode ep step state game next env reached no max real true",
    misspelt: "terminated termination",
    ..NOTHING
};

pub const CONTINUATION: Likeness = Likeness {
    meaning: "the opposite of the endings",
    content: Content::Number,
    telling: "not non mask continue continuation cont discount gamma alive bootstrap",
    neutral: "done terminal terminated final end next episode no max",
    misspelt: "continues",
    ..NOTHING
};

pub const TRUNCATION: Likeness = Likeness {
    meaning: "the steps at which a time limit cut an episode off",
    content: Content::Truth,
    telling: "truncated truncation truncate trunc timeout timed",
    neutral: "time limit timelimit out episode",
    misspelt: "truncated",
    ..NOTHING
};

pub const PROBABILITY: Likeness = Likeness {
    meaning: "a probability",
    telling: "probability probabilitie prob proba p pr pi mu chance likelihood density logp logprob logpi logmu lp",
    decisive: "propensity propensitie pscore",
    neutral: "log ln neg action act a s b e t chosen taken selected given under policy pol behavior behav beh logger \
              logging old prod production baseline data sample sampled sampling uniform target tgt candidate cand new eval evaluation \
              score transition trans next state start initial",
    misspelt: "probability",
    ..NOTHING
};

pub const RATIO: Likeness = Likeness {
    meaning: "the importance ratio",
    telling: "rho ratio importance ip ips iw ipw",
    neutral: "weight w sampling log likelihood prob probability policy",
    ..NOTHING
};

pub const WEIGHT: Likeness = Likeness {
    meaning: "a weight for each row",
    telling: "weight w wt count frequency freq multiplicity",
    neutral: "sample sampling row episode state transition",
    ..NOTHING
};

pub const ACTION: Likeness = Likeness {
    meaning: "the action",
    content: Content::Anything,
    telling: "action act a",
    neutral: "next prime id idx index taken chosen greedy",
    ..NOTHING
};

pub const REWARD: Likeness = Likeness {
    meaning: "the reward",
    telling: "reward rew rwd r payoff utility gain profit",
    neutral: "step immediate expected",
    misspelt: "reward",
    ..NOTHING
};

pub const COST: Likeness = Likeness { meaning: "a cost", telling: "c", decisive: "cost", ..NOTHING };

pub const FEATURE: Likeness = Likeness {
    meaning: "a feature",
    telling: "feature feat bias intercept",
    decisive: "phi",
    neutral: "next prime term",
    ..NOTHING
};

pub const IDENTIFIER: Likeness =
    Likeness { meaning: "a row's number", telling: "id idx index", neutral: "state row", ..NOTHING };

pub const TIME: Likeness = Likeness {
    meaning: "the time",
    content: Content::Anything,
    telling: "time timestamp ts date datetime day at dt when",
    neutral: "event log request stamp utc unix epoch ms wall clock start started created recorded inserted received \
              updated served",
    ..NOTHING
};

/// The words of a name in lower case, without digits and plurals: `oldLogProbs2` is `old`, `log` and `prob`.
pub fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut follows_lower_case = false;
    for letter in name.chars() {
        if !letter.is_alphabetic() || (follows_lower_case && letter.is_uppercase()) {
            spaced.push(' ');
        }
        if letter.is_alphabetic() {
            spaced.extend(letter.to_lowercase());
        }
        follows_lower_case = letter.is_lowercase();
    }
    let singular = |word: &str| match word.strip_suffix('s') {
        Some(stem) if stem.len() > 1 && !["bias", "has", "was"].contains(&word) => stem.to_owned(),
        _ => word.to_owned(),
    };
    spaced.replace("behaviour", "behavior").split_whitespace().map(singular).collect()
}

fn is_among(word: &str, list: &str) -> bool {
    list.split_whitespace().any(|listed| listed == word)
}

impl Likeness {
    fn is_neutral(&self, word: &str) -> bool {
        is_among(word, self.neutral) || is_among(word, ALWAYS_NEUTRAL)
    }

    fn is_telling(&self, word: &str) -> bool {
        // Two words run together, as in `episodeid` or `notdone`. Single letters would match too much.
        let is_compound = |telling: &str| {
            let rest = word.strip_prefix(telling).or_else(|| word.strip_suffix(telling));
            telling.len() > 2 && rest.is_some_and(|rest| rest.len() > 1 && self.is_neutral(rest))
        };
        let is_misspelt = |long: &str| strsim::damerau_levenshtein(word, long) <= long.len() / 5;
        self.telling.split_whitespace().any(|telling| telling == word || is_compound(telling))
            || self.misspelt.split_whitespace().any(is_misspelt)
    }

    /// Whether `name` looks like this role.
    pub fn matches(&self, name: &str) -> bool {
        let words = words(name);
        words.iter().chain([&words.concat()]).any(|word| is_among(word, self.decisive))
            || (words.iter().any(|word| self.is_telling(word))
                && words.iter().all(|word| self.is_telling(word) || self.is_neutral(word)))
    }
}

/// Whether a name looks like that of a cost, as `cost_heat` and `totalCosts` do.
pub fn looks_like_cost(name: &str) -> bool {
    COST.matches(name)
}

/// Whether two names differ by one slip of the hand. Names such as `cost_1` and `cost_2` are a series, and do not.
pub fn is_one_slip_apart(one: &str, other: &str) -> bool {
    let letters = |name: &str| name.to_lowercase().chars().filter(|it| it.is_alphanumeric()).collect::<String>();
    let stem = |name: &str| match name.rsplit_once('_') {
        Some((stem, last)) if last.chars().count() == 1 => Some(stem.to_owned()),
        _ => Some(name.trim_end_matches(|it: char| it.is_ascii_digit()).to_owned()).filter(|stem| stem != name),
    };
    let is_series = stem(one).is_some() && stem(one) == stem(other) && letters(one) != letters(other);
    // One letter makes another word of a short name, as it makes `host` of `cost`.
    let alphabet = |name: &str| letters(name).chars().collect::<BTreeSet<char>>();
    let is_short = letters(one).len().min(letters(other).len()) < SHORTEST_DISTINCTIVE_NAME;
    let are_named_costs = one.starts_with("cost_") && other.starts_with("cost_");
    let is_another_word = is_short && !are_named_costs && alphabet(one) != alphabet(other);
    one != other && !is_series && !is_another_word && strsim::damerau_levenshtein(&letters(one), &letters(other)) <= 1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_from_common_libraries_are_recognised() {
        for (likeness, names) in [
            (
                &EPISODE,
                "episode_id,EpisodeID,eps_id,traj,epsiode,episodeid,episode_index,Trajectory No,eval_episode,unroll_id",
            ),
            (&STEP, "t,timestep,time_step,step_idx,episode_step,steps,step_count,elapsed_steps,frame_index"),
            (
                &ENDING,
                "done,dones,terminals,is_terminal,is_last,terminted,next.done,isDone,game_over,done_bool,done_no_max,d",
            ),
            (&CONTINUATION, "not_done,notdone,masks,nonterminal,discount,not_dones_no_max"),
            (&STEP_TYPE, "step_type,stepType"),
            (&ACTION_MASK, "action_masks,valid_actions,mask"),
            (&TIME, "timestamp,logged_at,created_at,Date,event_time"),
            (&TRUNCATION, "timeouts,truncations,info.TimeLimit.truncated"),
            (
                &PROBABILITY,
                "behavior_prob,p_logger,pscore,propensity_score,action_logp,oldLogProbs,pi_b,probabilty,sample_log_prob",
            ),
            (&RATIO, "importance_weight,rhos,is_ratio,ips_weight"),
            (&WEIGHT, "sample_weight,weights,count"),
            (&ACTION, "actions,next_action,a"),
            (&FEATURE, "phi0,bias,feature_3,next_phi_x"),
        ] {
            names.split(',').for_each(|name| assert!(likeness.matches(name), "{name}"));
        }
    }

    #[test]
    fn plain_context_is_like_no_role() {
        let roles =
            [&EPISODE, &STEP, &ENDING, &CONTINUATION, &TRUNCATION, &PROBABILITY, &RATIO, &WEIGHT, &ACTION, &FEATURE];
        let context = "user_id,item_id,timestamp,time,latency,country,position,height,weight_kg,episode_length,price,\
                       global_step,click_probability,temperature,notes,device,request_id,speed,id,date,seed,obs_0,x,y";
        for name in context.split(',') {
            assert!(!roles.iter().any(|role| role.matches(name)), "{name}");
        }
    }

    #[test]
    fn a_slip_is_told_from_a_series() {
        assert!(["costs", "cots", "Cost", "coost"].iter().all(|other| is_one_slip_apart("cost", other)));
        for other in ["cost_haet", "cost_hea", "cost_heats", "cost_Heat", "costheat", "cots_heat"] {
            assert!(is_one_slip_apart("cost_heat", other), "{other}");
        }
        for (one, other) in [
            ("cost_1", "cost_2"),
            ("cost_x", "cost_y"),
            ("cost_arm1", "cost_arm2"),
            ("cost", "cost_fuel"),
            ("cost", "host"),
            ("cost", "cos_x"),
        ] {
            assert!(!is_one_slip_apart(one, other), "{other}");
        }
    }
}
