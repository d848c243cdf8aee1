//! Trainable values and their accumulated gradient.

use std::cell::{RefCell, RefMut};
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::buffer::Buffer;

/// Trainable values. Each backward pass adds to their gradient, until an optimiser consumes it.
#[derive(Serialize, Deserialize)]
#[serde(from = "Vec<f32>", into = "Vec<f32>")]
pub struct Parameter {
    // Shared with the tape, whose ops may not borrow.
    pub(super) values: Rc<Buffer>,
    pub(super) gradient: Rc<RefCell<Buffer>>,
    /// Where its last rows start if they are mostly padding, as a narrow layer's are, and how many values each holds.
    pub(super) narrow: Option<[usize; 2]>,
}

impl Parameter {
    /// The values.
    pub fn values(&self) -> &[f32] {
        &self.values
    }

    /// The values, to change. A pass that is still alive keeps the old ones.
    pub fn values_mut(&mut self) -> &mut [f32] {
        Rc::<Buffer>::make_mut(&mut self.values)
    }

    /// The gradient accumulated so far.
    pub fn gradient(&self) -> RefMut<'_, [f32]> {
        RefMut::map(self.gradient.borrow_mut(), |buffer| &mut **buffer)
    }

    /// Adds the gradient of half the squared values, times `weight`. A value near zero adds none, or it would shrink
    /// until it was subnormal.
    pub fn decay(&self, weight: f32) {
        let pulls = self.values.iter().map(|&value| if value.abs() > 1e-8 { weight * value } else { 0.0 });
        self.gradient().iter_mut().zip(pulls).for_each(|(sum, pull)| *sum += pull);
    }

    /// The gradient accumulated so far, leaving zeros.
    pub fn take_gradient(&self) -> Vec<f32> {
        self.gradient().iter_mut().map(std::mem::take).collect()
    }
}

impl Clone for Parameter {
    /// The clone starts with a gradient of its own.
    fn clone(&self) -> Self {
        Self { values: self.values.clone(), gradient: Rc::new(RefCell::new(Buffer::zeros(self.values.len()))), ..*self }
    }
}

impl From<Vec<f32>> for Parameter {
    fn from(values: Vec<f32>) -> Self {
        Self {
            values: Rc::new(Buffer::copy_of(&values)),
            gradient: Rc::new(RefCell::new(Buffer::zeros(values.len()))),
            narrow: None,
        }
    }
}

impl From<Parameter> for Vec<f32> {
    fn from(parameter: Parameter) -> Self {
        parameter.values.to_vec()
    }
}
