//! The algorithm that trains a fresh policy on another's recovered reward.

use super::Labelled;
use super::grid::Context;
use super::variants::{Variant, World};
use crate::error::Error;

impl Context<'_> {
    /// The algorithm that a variant's section names as `retrain`, if it names one.
    pub fn retrainer(&self, variant: &Variant, world: &World) -> Result<Option<Labelled>, Error> {
        let Some((section, label)) = &variant.retrain else { return Ok(None) };
        let at = ["algorithms", section, "retrain"];
        let refuse = |message: String| self.source.error(&at, message);
        if !variant.needs.recovers_reward {
            return Err(refuse(format!("`{}` recovers no reward to train on", variant.algorithm.choice.name)));
        }
        let Ok([fresh]) = <[Variant; 1]>::try_from(self.resolve(label, &at, world, None)?) else {
            return Err(refuse(format!("`{label}` has a sweep, and `retrain` needs one algorithm")));
        };
        let needs = self.needs(&fresh.algorithm, &at, world)?;
        if needs.demonstrations || !self.registry.algorithms()[&fresh.algorithm.choice.name].sees_reward {
            return Err(refuse(format!(
                "`retrain` needs an algorithm that learns from a reward alone, and `{label}` does not"
            )));
        }
        Ok(Some(fresh.algorithm))
    }
}
