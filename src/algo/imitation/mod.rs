//! Imitators. None of them can see the true reward.

mod absorbing;
mod adversarial;
mod bc;
mod discriminator;
mod endings;
mod gail;
mod supervised;

pub use adversarial::{Adversarial, AdversarialSettings, Adversary, RewardForm};
pub use bc::Bc;
pub use discriminator::{Discriminator, DiscriminatorSettings};
pub use gail::Gail;
pub use supervised::{Examples, Fit, FitSettings};
