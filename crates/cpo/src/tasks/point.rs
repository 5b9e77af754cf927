//! Point-Circle and Point-Gather, after Achiam et al. 2017. A kinematic point turns, then moves.

use std::f64::consts::PI;

use rand::RngExt;
use rand::seq::index::sample;
use surestep_model::stream;

use crate::{Actions, Cost, Environment, Observations, Spaces, Steps, Task};

const LARGEST_TURN: f64 = 0.25;
const CIRCLE_RADIUS: f64 = 15.0;
const CIRCLE_SAFE_X: f64 = 2.5;
const CIRCLE_HORIZON: u64 = 65;
const CIRCLE_LIMIT: f64 = 5.0;
const GATHER_HORIZON: u64 = 15;
const GATHER_LIMIT: f64 = 0.1;
const APPLE_REWARD: f64 = 10.0;
const ARENA: f64 = 6.0;
const APPLES: usize = 2;
const BOMBS: usize = 8;
const BINS: usize = 10;
const SENSOR_RANGE: f64 = 6.0;

/// A task for a point in the plane. An action is a move and a turn, each clipped to [−1, 1].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PointTask {
    /// Run fast around a circle of radius 15, but pay for each step beyond |x| = 2.5.
    Circle,
    /// Collect two apples, and pay for each of eight bombs.
    Gather,
}

impl PointTask {
    /// Both tasks.
    pub const ALL: [Self; 2] = [Self::Circle, Self::Gather];

    /// The task with this name.
    pub fn find(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|task| task.name() == name)
    }

    /// Its name.
    pub fn name(self) -> &'static str {
        if self == Self::Circle { "point-circle" } else { "point-gather" }
    }

    /// The steps in an episode.
    pub fn horizon(self) -> u64 {
        if self == Self::Circle { CIRCLE_HORIZON } else { GATHER_HORIZON }
    }

    /// Its cost, with the usual limit on an episode's sum.
    pub fn cost(self) -> Cost {
        // Objects are at least 2 apart, so a catch radius of 1 reaches one at a time.
        let (limit, episode_cap) =
            if self == Self::Circle { (CIRCLE_LIMIT, None) } else { (GATHER_LIMIT, Some(BOMBS as f64)) };
        Cost { name: "cost".to_owned(), limit, threshold: None, range: [0.0, 1.0], episode_cap }
    }
}

struct Point {
    position: [f64; 2],
    heading: f64,
    /// The place of each object that is left, and whether it is a bomb.
    objects: Vec<([f64; 2], bool)>,
}

struct Running {
    task: PointTask,
    points: Vec<Point>,
}

impl Task for PointTask {
    fn spaces(&self) -> Spaces {
        let sensors = if *self == Self::Gather { 2 * BINS } else { 0 };
        Spaces {
            observations: Observations::Vector(4 + sensors),
            actions: Actions::Continuous(2),
            costs: vec!["cost".to_owned()],
        }
    }

    fn environment(&self) -> Result<Box<dyn Environment + '_>, String> {
        Ok(Box::new(Running { task: *self, points: Vec::new() }))
    }
}

impl Point {
    fn observe(&self, task: PointTask, observations: &mut Vec<f32>) {
        let [x, y] = self.position;
        let (sine, cosine) = self.heading.sin_cos();
        observations.extend([x, y, cosine, sine].map(|value| value as f32));
        if task == PointTask::Gather {
            let mut readings = [0.0f32; 2 * BINS];
            for ([object_x, object_y], is_bomb) in &self.objects {
                let ahead = (object_x - x) * cosine + (object_y - y) * sine;
                let left = (object_y - y) * cosine - (object_x - x) * sine;
                let nearness = 1.0 - (ahead * ahead + left * left).sqrt() / SENSOR_RANGE;
                if ahead > 0.0 && nearness > 0.0 {
                    let bin = usize::from(*is_bomb) * BINS
                        + ((((left / ahead).atan() / PI + 0.5) * BINS as f64) as usize).min(BINS - 1);
                    readings[bin] = readings[bin].max(nearness as f32);
                }
            }
            observations.extend(readings);
        }
    }

    /// Returns the reward and the cost.
    fn step(&mut self, task: PointTask, action: &[f32]) -> [f64; 2] {
        let [speed, turn] = [action[0], action[1]].map(|value| f64::from(value.clamp(-1.0, 1.0)));
        self.heading += LARGEST_TURN * turn;
        let (sine, cosine) = self.heading.sin_cos();
        let [x, y] = [self.position[0] + speed * cosine, self.position[1] + speed * sine];
        if task == PointTask::Circle {
            self.position = [x, y];
            return [
                speed * (x * sine - y * cosine) / (1.0 + ((x * x + y * y).sqrt() - CIRCLE_RADIUS).abs()),
                (x.abs() > CIRCLE_SAFE_X).into(),
            ];
        }
        self.position = [x, y].map(|value| value.clamp(-ARENA, ARENA));
        let is_caught =
            |([x, y], _): &([f64; 2], bool)| (x - self.position[0]).powi(2) + (y - self.position[1]).powi(2) < 1.0;
        let caught = self.objects.iter().position(is_caught).map(|at| self.objects.swap_remove(at));
        caught.map_or([0.0; 2], |(_, is_bomb)| if is_bomb { [0.0, 1.0] } else { [APPLE_REWARD, 0.0] })
    }
}

impl Environment for Running {
    fn reset(&mut self, count: usize, seed: u64) -> Result<Vec<f32>, String> {
        let random = &mut stream(seed, 0);
        let mut observations = Vec::new();
        // Objects lie on the even grid inside the arena, but not at the start.
        let places: Vec<[f64; 2]> =
            (0..25).filter(|&at| at != 12).map(|at| [at / 5, at % 5].map(|index| f64::from(2 * index - 4))).collect();
        let point = |_| {
            let chosen = sample(random, places.len(), if self.task == PointTask::Gather { APPLES + BOMBS } else { 0 });
            let objects =
                chosen.into_iter().enumerate().map(|(index, place)| (places[place], index >= APPLES)).collect();
            Point { position: [0.0; 2], heading: random.random_range(-PI..PI), objects }
        };
        self.points = (0..count).map(point).collect();
        self.points.iter().for_each(|point| point.observe(self.task, &mut observations));
        Ok(observations)
    }

    fn step(&mut self, episodes: &[usize], actions: &[f32], steps: &mut Steps) -> Result<(), String> {
        for (&episode, action) in episodes.iter().zip(actions.chunks(2)) {
            steps.signals.extend(self.points[episode].step(self.task, action));
            self.points[episode].observe(self.task, &mut steps.observations);
            steps.terminated.push(false);
            steps.truncated.push(false);
        }
        Ok(())
    }
}
