//! The rules on sequences in closed form, and on Baird's example.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use surestep_monitor::rules::{DRIFT, DRIFT_UPDATES, LEVEL, Rule, TREND};
use surestep_monitor::{Basis, Batch, MOST_KEPT, Monitor, Settings, Verdict};

const DISCOUNT: f64 = 0.99;
/// The bound for rewards of 1.
const BOUND: f64 = 100.0;

/// Checks one state that leads to itself, and whose value is `course(updates)`.
fn watch(settings: Settings, reward: f64, every: usize, end: u64, course: impl Fn(f64) -> f64) -> Monitor {
    let mut monitor = Monitor::new(settings).unwrap();
    for updates in (0..=end).step_by(every) {
        let values = [course(updates as f64); 2];
        monitor.check(&Batch { updates: Some(updates), ..Batch::new(&values, &values, &[reward; 2]) }).unwrap();
    }
    monitor
}

fn plain() -> Settings {
    Settings::new(DISCOUNT)
}

fn fired(monitor: &Monitor) -> Option<(Rule, u64)> {
    monitor.alarm().map(|alarm| (alarm.finding.rule, alarm.check.time()))
}

#[test]
fn value_iteration_is_quiet_at_any_speed_from_any_start() {
    for (reward, start) in [(1.0, 0.0), (-1.0, 0.0), (1.0, -5_000.0), (1e-6, 0.3), (0.0, 0.3), (1e6, 0.0)] {
        for (every, speed) in [(1, 1.0), (1, 0.01), (100, 1.0), (100, 0.01), (1_000, 0.1)] {
            let course = |time: f64| reward * BOUND + (start - reward * BOUND) * DISCOUNT.powf(speed * time);
            assert_eq!(fired(&watch(plain(), reward, every, 20_000, course)), None, "{reward} {start} {every} {speed}");
        }
    }
}

#[test]
fn a_jump_fires_the_level_rule_and_the_alarm_stays() {
    for sign in [1.0, -1.0] {
        let course = |time| if time == 500.0 { sign * 1.01 * LEVEL * BOUND } else { 0.0 };
        assert_eq!(fired(&watch(plain(), 1.0, 100, 5_000, course)), Some((Rule::Level, 500)));
    }
}

/// A line through 0 doubles in as much time again.
#[test]
fn a_line_fires_the_trend_rule_at_the_same_time_however_often_it_is_checked() {
    let slope = 0.003;
    let expected = TREND * BOUND / 2.0 / slope;
    for every in [1, 7, 100, 1_000] {
        let (rule, time) = fired(&watch(plain(), 1.0, every, 100_000, |time| slope * time)).unwrap();
        assert_eq!(rule, Rule::Trend);
        assert!((expected - 1.0..=expected + 1.0 + every as f64).contains(&(time as f64)), "{every}: {time}");
    }
}

#[test]
fn a_goal_that_is_found_late_makes_no_trend_within_a_declared_range() {
    let declared = Settings { min_value: Some(0.0), max_value: Some(1.0), ..plain() };
    let late_rise = |top: f64| move |time: f64| top * ((time - 2_000.0) / 500.0).clamp(0.0, 1.0);
    assert_eq!(fired(&watch(declared, 0.01, 100, 5_000, late_rise(1.1))), None);
    assert_eq!(fired(&watch(declared, 0.01, 100, 5_000, late_rise(1.9))).map(|(rule, _)| rule), Some(Rule::Trend));
}

#[test]
fn two_close_checks_make_no_trend() {
    let mut monitor = Monitor::new(plain()).unwrap();
    for (updates, value) in [(0, 0.0), (999, 50.0), (1_000, 51.0), (1_000, 52.0)] {
        monitor.check(&Batch { updates: Some(updates), ..Batch::new(&[value], &[value], &[1.0]) }).unwrap();
    }
    assert_eq!(monitor.verdict(), Verdict::Quiet);
}

#[test]
fn a_drift_must_last_and_stand_out_from_noise() {
    let run = |every: usize, lasting: u64, noise: f64| {
        let mut monitor = Monitor::new(plain()).unwrap();
        for updates in (0..9_000).step_by(every) {
            let drift = if (5_000..=5_000 + lasting).contains(&updates) { 2.0 * DRIFT } else { 0.0 };
            let spread = if updates > 0 { noise } else { 0.0 };
            let next_values = [drift - spread, drift + spread];
            monitor.check(&Batch { updates: Some(updates), ..Batch::new(&[0.0; 2], &next_values, &[1.0; 2]) }).unwrap();
        }
        fired(&monitor)
    };
    for every in [1, 10, 100] {
        assert_eq!(run(every, 1_000, 0.0), Some((Rule::Drift, 5_000 + DRIFT_UPDATES)));
        assert_eq!(run(every, DRIFT_UPDATES - 1, 0.0), None);
        assert_eq!(run(every, 1_000, 10.0), None);
    }
}

#[test]
fn without_a_reward_only_absurd_values_alarm_until_the_rewards_are_declared() {
    let rise_to = |top: f64| move |time: f64| top * (time / 1_000.0).min(1.0);
    let unseen_bonus = watch(plain(), 0.0, 100, 5_000, rise_to(500.0));
    assert_eq!((fired(&unseen_bonus), unseen_bonus.bound().basis), (None, Basis::Guess));
    assert!(fired(&watch(plain(), 0.0, 100, 5_000, rise_to(1e6))).is_some());
    assert!(fired(&watch(Settings { max_reward: Some(1.0), ..plain() }, 0.0, 100, 5_000, rise_to(500.0))).is_some());
}

#[test]
fn a_critic_that_blew_up_before_the_first_check_is_no_large_start() {
    let mut monitor = Monitor::new(plain()).unwrap();
    for updates in [5_000, 5_100] {
        monitor.check(&Batch { updates: Some(updates), ..Batch::new(&[1e6], &[1e6], &[1.0]) }).unwrap();
    }
    assert_eq!(fired(&monitor), Some((Rule::Level, 5_100)));
}

#[test]
fn a_horizon_or_a_range_of_values_gives_the_bound() {
    let bound = |settings| watch(settings, 2.0, 1, 1, |_| 0.0).bound().value;
    assert_eq!(bound(Settings { horizon: Some(50), ..Settings::new(1.0) }), 100.0);
    assert!((bound(Settings { horizon: Some(3), ..Settings::new(0.5) }) - 3.5).abs() < 1e-9);
    assert_eq!(bound(Settings { min_value: Some(-7.0), max_value: Some(3.0), ..Settings::new(1.0) }), 7.0);
    assert!(Monitor::new(Settings { max_reward: Some(1.0), ..Settings::new(1.0) }).is_err());
}

#[test]
fn n_steps_have_the_bound_and_the_td_error_of_one() {
    let sum = 1.0 + DISCOUNT + DISCOUNT * DISCOUNT;
    let mut monitor = Monitor::new(plain()).unwrap();
    let discounts = [DISCOUNT.powi(3), DISCOUNT];
    monitor.check(&Batch { discounts: Some(&discounts), ..Batch::new(&[20.0; 2], &[20.0; 2], &[sum, 1.0]) }).unwrap();
    assert!((monitor.bound().value - BOUND).abs() < 1e-9);
    assert!((monitor.history()[0].mean_td_error - 0.8).abs() < 1e-9);
}

#[test]
fn a_long_history_is_thinned_evenly_and_keeps_its_alarm() {
    let monitor = watch(plain(), 1.0, 1, 300_000, |time| if time == 777.0 { 1e3 } else { 0.0 });
    let numbers: Vec<u64> = monitor.history().iter().map(|check| check.number).collect();
    assert!(numbers.len() <= MOST_KEPT && [0, 777, 300_000].iter().all(|number| numbers.contains(number)));
    assert!(numbers.windows(2).all(|pair| pair[1] - pair[0] <= 300_000 / 256));
    assert_eq!((monitor.checks(), monitor.peak()), (300_001, 1e3));
}

/// TD(0) on Baird's star, whose target policy always moves to state 6. Returns the monitor, and the last size of the values.
fn baird(settings: Settings, seed: u64, is_on_policy: bool) -> (Monitor, f64) {
    let features = |state: usize| if state < 6 { [(state, 2.0), (7, 1.0)] } else { [(6, 1.0), (7, 2.0)] };
    let value = |weights: &[f64; 8], state| features(state).iter().map(|&(at, x)| x * weights[at]).sum::<f64>();
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let mut weights = [1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 10.0, 1.0];
    let mut monitor = Monitor::new(settings).unwrap();
    for updates in 0..20_000 {
        // On-policy, the behaviour is evaluated, and it moves to any state.
        let mut draw = || (random.random_range(0..7), if is_on_policy { random.random_range(0..7) } else { 6 });
        if updates % 100 == 0 {
            let rows = (0..64).map(|_| draw()).map(|(state, next)| (value(&weights, state), value(&weights, next)));
            let (values, next_values): (Vec<f64>, Vec<f64>) = rows.unzip();
            monitor.check(&Batch { updates: Some(updates), ..Batch::new(&values, &next_values, &[0.0; 64]) }).unwrap();
        }
        let (state, next) = draw();
        let td_error = DISCOUNT * value(&weights, next) - value(&weights, state);
        features(state).iter().for_each(|&(at, x)| weights[at] += 0.01 * td_error * x);
    }
    let size = monitor.history().last().unwrap().size;
    (monitor, size)
}

#[test]
fn bairds_example_alarms_off_policy_and_not_on_policy() {
    let declared = Settings { min_reward: Some(0.0), max_reward: Some(0.0), ..plain() };
    for seed in 0..10 {
        let [unaided, aided] = [plain(), declared].map(|settings| {
            let (healthy, size) = baird(settings, seed, true);
            assert!(size < 5.0 && fired(&healthy).is_none(), "{seed}: {size}");
            let (diverging, size) = baird(settings, seed, false);
            assert!(size > 1e9, "{seed}: {size}");
            fired(&diverging).unwrap().1
        });
        assert!(aided <= 1_000 && aided < unaided, "{seed}: {aided} {unaided}");
    }
}
