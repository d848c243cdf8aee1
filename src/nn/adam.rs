//! The Adam optimiser (Kingma and Ba 2015).

use serde::{Deserialize, Serialize};

use super::Parameter;
use super::buffer::Buffer;
use super::kernels::{AdamStep, LANES, copy_columns, dot};

const DECAY: [f32; 2] = [0.9, 0.999];

/// Adam's state for one list of parameters.
#[derive(Clone, Serialize, Deserialize)]
pub struct Adam {
    epsilon: f32,
    max_gradient_norm: f32,
    /// Each decay to the power of the step count.
    decayed: [f64; 2],
    moments: Vec<[Buffer; 2]>,
}

impl Default for Adam {
    fn default() -> Self {
        Self::new(1e-8, 0.0)
    }
}

impl Adam {
    /// An optimiser that first scales the whole gradient down to `max_gradient_norm`, unless that is 0.
    pub fn new(epsilon: f32, max_gradient_norm: f32) -> Self {
        Self { epsilon, max_gradient_norm, decayed: [1.0; 2], moments: Vec::new() }
    }

    /// Takes one step down the accumulated gradients, and zeroes them. Each call must list the same parameters.
    pub fn step(&mut self, learning_rate: f32, parameters: &mut [&mut Parameter]) {
        if self.moments.is_empty() {
            self.moments = parameters.iter().map(|p| [(); 2].map(|()| Buffer::zeros(p.values().len()))).collect();
        }
        assert_eq!(self.moments.len(), parameters.len(), "Adam was given other parameters");
        let mut gradient_scale = 1.0;
        if self.max_gradient_norm > 0.0 {
            let norm = parameters.iter().map(|p| p.gradient()).map(|g| dot(&g, &g)).sum::<f32>().sqrt();
            gradient_scale = (self.max_gradient_norm / (norm + 1e-6)).min(1.0);
        }
        // Kept above zero, since the powers would otherwise end as subnormal numbers.
        self.decayed = [0, 1].map(|i| (self.decayed[i] * f64::from(DECAY[i])).max(1e-30));
        let step = AdamStep {
            step_size: (f64::from(learning_rate) / (1.0 - self.decayed[0])) as f32,
            second_correction: (1.0 / (1.0 - self.decayed[1])) as f32,
            decay: DECAY,
            epsilon: self.epsilon,
            gradient_scale,
        };
        for (parameter, [first, second]) in parameters.iter_mut().zip(&mut self.moments) {
            let (gradient, narrow) = (parameter.gradient.clone(), parameter.narrow);
            let (values, gradient) = (parameter.values_mut(), &mut **gradient.borrow_mut());
            let [start, width] = narrow.unwrap_or([values.len(), 0]);
            step.apply(&mut values[..start], &mut gradient[..start], &mut first[..start], &mut second[..start]);
            if width > 0 {
                // Its roots and quotients cost more than taking the padding out does. The moments never have it.
                let (padded, count) =
                    ([&mut values[start..], &mut gradient[start..]], (first.len() - start) / LANES * width);
                let mut packed = Buffer::scratch(2 * count);
                padded
                    .iter()
                    .zip(packed.chunks_exact_mut(count))
                    .for_each(|(from, to)| copy_columns((from, LANES), (to, width), width));
                let (values, gradient) = packed.split_at_mut(count);
                step.apply(values, gradient, &mut first[start..][..count], &mut second[start..][..count]);
                padded
                    .into_iter()
                    .zip([values, gradient])
                    .for_each(|(to, from)| copy_columns((from, width), (to, LANES), width));
            }
        }
    }
}
