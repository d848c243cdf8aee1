//! Networks, distributions and optimisers, and the only bridge to dfdx.
//!
//! A network call is one op on dfdx's tape, and so is a distribution. Losses are written in dfdx on top of them.
//! Gradients accumulate in each [`Parameter`] until an optimiser consumes them.

mod adam;
mod buffer;
pub mod categorical;
mod encoder;
pub mod gaussian;
pub mod kernels;
mod layer;
mod network;
mod normalizer;
mod parameter;
mod pass;
pub mod squashed;
pub mod tape;
#[cfg(test)]
pub(crate) mod tests;
mod vision;

pub use adam::Adam;
pub(crate) use buffer::clear_buffer_pool;
pub use kernels::Activation;
pub use network::{Init, Network, Weights, orthogonal};
pub use normalizer::Normalizer;
pub use parameter::Parameter;
pub use pass::Pass;
pub use vision::{Convolution, Picture, Vision};
