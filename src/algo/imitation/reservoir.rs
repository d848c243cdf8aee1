//! An even sample of all the steps that were ever offered to it.

use serde::{Deserialize, Serialize};

use crate::algo::Transitions;
use crate::env::Spec;
use crate::seed::Rng;

/// A sample of a fixed size, by Vitter's algorithm R.
#[derive(Serialize, Deserialize)]
pub struct Reservoir {
    pub held: Transitions,
    capacity: usize,
    offered: usize,
    draws: Rng,
}

impl Reservoir {
    pub fn new(spec: &Spec, capacity: usize, draws: Rng) -> Self {
        Self { held: Transitions::new(spec), capacity, offered: 0, draws }
    }

    pub fn offer(&mut self, steps: &Transitions) {
        for from in 0..if self.capacity > 0 { steps.rows() } else { 0 } {
            self.offered += 1;
            let place = if self.offered <= self.capacity { self.held.rows() } else { self.draws.below(self.offered) };
            if place < self.capacity {
                self.held.put(place, steps, from);
            }
        }
    }
}
