//! Counter-based randomness: each draw is a hash of (seed, purpose, position), so it does not depend
//! on which thread or machine makes it, nor on the draws before it.
//!
//! The hash is the finaliser of SplitMix64 (Steele, Lea and Flood, 2014).

use serde::{Deserialize, Serialize};

/// What the draws are for. One seed gives unrelated streams for different purposes.
#[derive(Clone, Copy, Debug)]
pub enum Purpose {
    /// `random_split` and sampling.
    Split = 1,
    /// Cross-validation folds.
    Fold,
    /// The rows that each tree sees.
    Bootstrap,
    /// The features that each node sees.
    Features,
    /// The rows from which bin edges are found.
    Bins,
    /// Starting centres.
    Centres,
    /// The rows from which quantiles are found.
    Quantiles,
    /// Starting factors.
    Factors,
    /// The candidates of a random search.
    Candidates,
    /// The sources of sampled searches.
    Sources,
    /// The edges of a generated graph.
    Edges,
}

/// An endless sequence of draws, any of which can be read directly.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Stream(u64);

impl Stream {
    /// The stream of a user's seed.
    pub fn new(seed: u64, purpose: Purpose) -> Self {
        Self(0).fork(seed).fork(purpose as u64)
    }

    /// An unrelated stream for each `key`.
    pub fn fork(self, key: u64) -> Self {
        Self(self.bits(key))
    }

    /// 64 uniform bits.
    #[inline(always)]
    pub fn bits(self, position: u64) -> u64 {
        let step = position.wrapping_add(1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        let mut z = self.0.wrapping_add(step);
        z = (z ^ (z >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        z = (z ^ (z >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
        z ^ (z >> 31)
    }

    /// Uniform in `[0, 1)`.
    #[inline(always)]
    pub fn unit(self, position: u64) -> f64 {
        (self.bits(position) >> 11) as f64 / (1u64 << 53) as f64
    }

    /// Uniform in `0..bound`.
    #[inline(always)]
    pub fn below(self, position: u64, bound: usize) -> usize {
        ((u128::from(self.bits(position)) * bound as u128) >> 64) as usize
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hash_is_splitmix64() {
        // The generator's first two outputs from state 0. Saved seeds must keep their meaning.
        assert_eq!(Stream(0).bits(0), 0xE220_A839_7B1D_CDAF);
        assert_eq!(Stream(0).bits(1), 0x6E78_9E6A_A1B9_65F4);
    }

    #[test]
    fn purposes_are_uncorrelated() {
        let (a, b) = (Stream::new(1, Purpose::Split), Stream::new(1, Purpose::Fold));
        let both = (0..100_000).filter(|&i| a.unit(i) < 0.5 && b.unit(i) < 0.5).count();
        assert!((24_300..25_700).contains(&both), "{both}");
    }
}
