//! The counts at the nodes of the finest grid in one coordinate, in arrays. Most scores go here, and hashing a node
//! would cost more than reading its row.
//!
//! Nodes are numbered as they rise. They lie at a *distance* above 0, below 1 or above 1, and the leading bits of that
//! distance count the nodes from there.

/// The binary digits of a node's distance, and the least distance other than 0.
pub const DIGITS: u32 = 6;
pub const OCTAVES: u32 = 44;
const NEAREST: f64 = 1.0 / (1u64 << OCTAVES) as f64;
const DROPPED_BITS: u32 = 52 - DIGITS;
/// The numbers of the nodes at ½ and at 1.
const HALF: usize = 1 + ((OCTAVES as usize - 1) << DIGITS);
const ONE: usize = 2 * HALF;
const PAGE: usize = 64;

/// Only the pages that hold a count take memory.
#[derive(Clone, Debug, Default)]
pub struct Line {
    pages: Vec<Option<Box<[f64; PAGE]>>>,
}

/// The nodes nearer to and further from its origin than `value`, and the further one's share of it.
#[inline(always)]
fn around(value: f64) -> (usize, usize, f64) {
    let distance = if value < 0.5 { value } else { value - 1.0 }.abs();
    let (steps, share) = match distance.to_bits().checked_sub(NEAREST.to_bits()) {
        Some(bits) => {
            let dropped = (bits & ((1 << DROPPED_BITS) - 1)).cast_signed();
            (1 + (bits >> DROPPED_BITS) as usize, dropped as f64 / (1u64 << DROPPED_BITS) as f64)
        }
        None => (0, distance / NEAREST),
    };
    let origin = if value < 0.5 { 0 } else { ONE };
    let direction = std::hint::select_unpredictable((0.5..1.0).contains(&value), -1, 1);
    let near = origin.wrapping_add_signed(direction * steps.cast_signed());
    (near, near.wrapping_add_signed(direction), share)
}

fn value_of(node: usize) -> f64 {
    let distance = |steps: usize| match steps {
        0 => 0.0,
        _ => f64::from_bits(NEAREST.to_bits() + ((steps as u64 - 1) << DROPPED_BITS)),
    };
    match node {
        ..HALF => distance(node),
        HALF..ONE => 1.0 - distance(ONE - node),
        _ => 1.0 + distance(node - ONE),
    }
}

impl Line {
    #[inline(always)]
    fn add_at(&mut self, node: usize, count: f64) {
        match self.pages.get_mut(node / PAGE) {
            Some(Some(page)) => page[node % PAGE] += count,
            _ => self.new_page(node / PAGE)[node % PAGE] += count,
        }
    }

    #[cold]
    fn new_page(&mut self, index: usize) -> &mut [f64; PAGE] {
        if self.pages.len() <= index {
            self.pages.resize(index + 1, None);
        }
        self.pages[index].get_or_insert_with(|| Box::new([0.0; PAGE]))
    }

    /// Shares a `score` between the nodes around it.
    #[inline(always)]
    pub fn add(&mut self, score: f64) {
        let (near, far, share) = around(score);
        self.add_at(near, 1.0 - share);
        self.add_at(far, share);
    }

    /// Adds to the count of the node with this `value`.
    pub fn add_to_node(&mut self, value: f64, count: f64) {
        // Past 2⁵³, 1 plus a node's distance has been rounded.
        let (near, far, share) = around(value);
        self.add_at(if share < 0.5 { near } else { far }, count);
    }

    pub fn merge(&mut self, other: &Self) {
        for (index, page) in other.pages.iter().enumerate().rev() {
            let Some(page) = page else { continue };
            self.new_page(index).iter_mut().zip(page.iter()).for_each(|(count, other)| *count += other);
        }
    }

    /// The value and the count of each node that has one.
    pub fn nodes(&self) -> impl Iterator<Item = (f64, f64)> {
        let pages = self.pages.iter().enumerate().filter_map(|(index, page)| Some((index, page.as_ref()?)));
        let counts = pages.flat_map(|(index, page)| (index * PAGE..).zip(page.iter()));
        counts.filter(|(_, count)| **count > 0.0).map(|(node, count)| (value_of(node), *count))
    }
}
