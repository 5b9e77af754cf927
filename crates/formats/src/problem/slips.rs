//! Names that are probably slips for one another, and would split one cost or one state in two.

use foldhash::HashMap;
use surestep_model::{Faults, Mdp, Place, support};
use surestep_numeric::Number;

use crate::Reading;
use crate::lookalike::is_one_slip_apart;
use crate::roles::typed;

/// Refuses a cost with no limit that is one slip from a cost with a limit, which part of it would then escape.
pub fn check_costs<N: Number>(mdp: &Mdp<N>, limited: &[usize], place: &Place) -> Result<(), Faults> {
    let limited: Vec<&str> = limited.iter().map(|&cost| mdp.costs().get(cost)).collect();
    let mut faults = Faults::default();
    for free in mdp.costs().iter().filter(|name| !limited.contains(name)) {
        faults.extend(limited.iter().find(|name| is_one_slip_apart(free, name)).map(|name| {
            place.fault(
                format!("the cost {free:?} has no limit, and is one slip from {name:?}, which has one"),
                format!(
                    "correct its name, or give it a limit of its own; only if it plays no part, pass `--ignore {}`",
                    typed(free)
                ),
            )
        }));
    }
    faults.or(())
}

/// A name without its case and punctuation. Signs and the breaks between numbers stay: "-1" is not "1", nor "1,0" "10".
fn bare(name: &str) -> String {
    let letters: Vec<char> = name.to_lowercase().chars().collect();
    let mut bare = String::new();
    for (at, &letter) in letters.iter().enumerate() {
        let follows_word = at > 0 && letters[at - 1].is_alphanumeric();
        let precedes_digit = letters.get(at + 1).is_some_and(char::is_ascii_digit);
        if letter.is_ascii_digit() && !follows_word && bare.ends_with(|last: char| last.is_ascii_digit()) {
            bare.push(' ');
        }
        if letter.is_alphanumeric() || letter == '+' || (letter == '-' && precedes_digit && !follows_word) {
            bare.push(letter);
        }
    }
    bare
}

/// Whether two names have the same characters in other places, as the boards `x.o` and `xo.` do.
fn is_rearranged(one: &str, other: &str) -> bool {
    let sorted = |name: &str| {
        let mut letters: Vec<char> = name.chars().collect();
        letters.sort_unstable();
        letters
    };
    sorted(one) == sorted(other)
}

/// Refuses a state that nothing enters and that differs from another only in case or punctuation.
pub fn check_states<N: Number>(
    mdp: &Mdp<N>,
    start: Option<&[N]>,
    reading: &Reading,
    place: &Place,
) -> Result<(), Faults> {
    let mut is_entered = vec![false; mdp.size()];
    support(start.unwrap_or_default()).for_each(|state| is_entered[state] = true);
    for (state, choice) in mdp.pairs() {
        let next_states = mdp.outcomes(choice).map(|outcome| mdp.named_next(outcome));
        next_states.filter(|&next| next != state).for_each(|next| is_entered[next] = true);
    }
    let mut unentered: HashMap<String, Vec<usize>> = HashMap::default();
    for state in mdp.acting_states().filter(|&state| !is_entered[state]) {
        unentered.entry(bare(mdp.states().get(state))).or_default().push(state);
    }
    unentered.remove("");
    let mut faults = Faults::default();
    if unentered.is_empty() {
        return Ok(());
    }
    for (state, name) in mdp.states().iter().enumerate() {
        // A few are enough to name the fault, and boards of marks may share one bare name by the thousand.
        for &twin in unentered.get(&bare(name)).into_iter().flatten().filter(|&&twin| twin != state).take(3) {
            let twin = mdp.states().get(twin);
            if !is_rearranged(name, twin) && !reading.dismisses(twin) && !reading.dismisses(name) {
                faults.push(place.fault(
                    format!("nothing enters state {twin:?}, which differs from {name:?} only in case or punctuation"),
                    format!("spell the state one way; only if they are two states, pass `--ignore {}`", typed(twin)),
                ));
            }
        }
    }
    faults.or(())
}

#[cfg(test)]
mod tests {
    use super::bare;

    #[test]
    fn case_and_punctuation_go_and_numbers_stay_apart() {
        for (one, other) in
            [("Road", "road"), ("s_1", "s1"), ("s-1", "S 1"), ("(1, 0)", "1,0"), ("far away.", "far_away")]
        {
            assert_eq!(bare(one), bare(other));
        }
        for (one, other) in [("-1", "1"), ("1,0", "10"), ("(1, 12)", "(11, 2)"), ("(0, -1)", "(0, 1)"), ("A+", "A")] {
            assert_ne!(bare(one), bare(other));
        }
    }
}
