//! Named random streams.
//!
//! Each use of randomness derives its own ChaCha stream from the run's seed and a name, so drawing more from one
//! stream never shifts another.

use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng as _, SeedableRng};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::math;

/// A node in a tree of seeds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Seed([u8; 32]);

impl Seed {
    /// The root of a run's tree.
    pub fn new(seed: u64) -> Self {
        Self(Sha256::digest(seed.to_le_bytes()).into())
    }

    /// The child with this name.
    pub fn child(self, name: &str) -> Self {
        self.derive(b'/', name.as_bytes())
    }

    /// The child with this number, such as an episode's.
    pub fn nth(self, index: usize) -> Self {
        self.derive(b'#', &(index as u64).to_le_bytes())
    }

    /// The stream of the child with this name.
    pub fn stream(self, name: &str) -> Rng {
        Rng(ChaCha8Rng::from_seed(self.child(name).0))
    }

    fn derive(self, tag: u8, bytes: &[u8]) -> Self {
        Self(Sha256::new().chain_update(self.0).chain_update([tag]).chain_update(bytes).finalize().into())
    }
}

/// A random stream whose samplers give the same bits everywhere.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rng(ChaCha8Rng);

impl Rng {
    /// The stream for a number drawn from another stream. This is cheaper than [`Seed::stream`].
    pub fn from_bits(bits: u64) -> Self {
        Self(ChaCha8Rng::seed_from_u64(bits))
    }

    /// 64 random bits.
    pub fn bits(&mut self) -> u64 {
        self.0.next_u64()
    }

    /// Uniform on [0, 1).
    pub fn unit(&mut self) -> f32 {
        (self.0.next_u32() >> 8) as f32 / (1 << 24) as f32
    }

    /// Uniform on [low, high).
    pub fn uniform(&mut self, low: f64, high: f64) -> f64 {
        low + (high - low) * ((self.bits() >> 11) as f64 / (1u64 << 53) as f64)
    }

    /// Uniform on 0..count, with a bias below count / 2⁶⁴.
    pub fn below(&mut self, count: usize) -> usize {
        ((u128::from(self.bits()) * count as u128) >> 64) as usize
    }

    /// Standard normal.
    pub fn normal(&mut self) -> f32 {
        self.normal_pair()[0]
    }

    /// Fills `values` with standard normals.
    pub fn fill_normal(&mut self, values: &mut [f32]) {
        for pair in values.chunks_mut(2) {
            pair.iter_mut().zip(self.normal_pair()).for_each(|(value, normal)| *value = normal);
        }
    }

    /// Marsaglia's polar method.
    fn normal_pair(&mut self) -> [f32; 2] {
        loop {
            let (x, y) = (2.0 * self.unit() - 1.0, 2.0 * self.unit() - 1.0);
            let square = x * x + y * y;
            if square > 0.0 && square < 1.0 {
                let scale = (-2.0 * math::lnf(square) / square).sqrt();
                return [x * scale, y * scale];
            }
        }
    }

    /// The numbers 0..count in a random order.
    pub fn permutation(&mut self, count: usize) -> Vec<usize> {
        let mut order: Vec<usize> = (0..count).collect();
        for last in (1..count).rev() {
            order.swap(last, self.below(last + 1));
        }
        order
    }

    /// `size` draws from 0..count, with replacement.
    pub fn choose(&mut self, size: usize, count: usize) -> Vec<usize> {
        (0..size).map(|_| self.below(count)).collect()
    }
}

#[cfg(test)]
mod tests {
    use statrs::distribution::{ContinuousCDF, Normal};

    use super::*;

    #[test]
    fn streams_depend_on_seed_and_name_alone() {
        let draw = |seed, name| Seed::new(seed).stream(name).bits();
        assert_eq!(draw(1, "a"), draw(1, "a"));
        assert_ne!(draw(1, "a"), draw(1, "b"));
        assert_ne!(draw(1, "a"), draw(2, "a"));
        assert_ne!(Seed::new(1).child("a").child("b"), Seed::new(1).child("ab"));
    }

    #[test]
    fn normals_pass_kolmogorov_smirnov() {
        let mut values = vec![0.0; 20_001];
        Seed::new(0).stream("test").fill_normal(&mut values);
        values.sort_by(f32::total_cmp);
        let count = values.len() as f64;
        let gaps = values.iter().enumerate().map(|(i, &x)| (Normal::standard().cdf(x.into()) - i as f64 / count).abs());
        assert!(gaps.fold(0.0, f64::max) < 1.63 / count.sqrt());
    }

    #[test]
    fn every_permutation_is_equally_likely() {
        let mut rng = Seed::new(0).stream("test");
        let mut counts = std::collections::BTreeMap::new();
        (0..6000).for_each(|_| *counts.entry(rng.permutation(3)).or_insert(0) += 1);
        assert_eq!(counts.len(), 6);
        assert!(counts.values().all(|count| (900..1100).contains(count)), "{counts:?}");
    }
}
