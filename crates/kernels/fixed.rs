//! Fixed-point scaling. Integer sums are exact, so they come out the same in any order or grouping
//! and can be undone by subtraction, which floating-point sums cannot.

use serde::{Deserialize, Serialize};

/// Adding this leaves a small number's nearest integer in the low bits.
pub(crate) const ROUND: f64 = 1.5 * (1u64 << 52) as f64;

#[inline(always)]
fn integer(shifted: f64) -> i64 {
    shifted.to_bits().wrapping_sub(ROUND.to_bits()) as i64
}

/// A power of two that turns doubles into integers.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Scale(f64);

impl Scale {
    /// The finest scale at which `largest` stays within `bits` bits.
    pub fn new(largest: f64, bits: i32) -> Self {
        let exponent = ((largest.abs().to_bits() >> 52) as i32) - 1022;
        Self(2f64.powi((bits - exponent).clamp(-1000, 1000)))
    }

    /// `value` in units of this scale, rounded towards zero.
    #[inline(always)]
    pub fn to_units(self, value: f64) -> i64 {
        (value * self.0) as i64
    }

    /// `value`, of up to 51 bits in this scale, in the nearest number of units. Unlike a cast, this vectorises.
    #[inline(always)]
    pub fn to_nearest(self, value: f64) -> i64 {
        integer(value * self.0 + ROUND)
    }

    /// `value`, of up to 62 bits in this scale, as `high * 2^31 + low`. Unlike a cast, this vectorises.
    #[inline(always)]
    pub fn to_halves(self, value: f64) -> (i64, i64) {
        let (units, half) = (value * self.0, (1u64 << 31) as f64);
        let high = units / half + ROUND;
        (integer(high), integer(units - (high - ROUND) * half + ROUND))
    }

    /// The value of a number of units.
    #[inline(always)]
    pub fn value_of(self, units: f64) -> f64 {
        units / self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_largest_value_fits_and_survives() {
        for largest in [1.0, 0.1, 1.999, 1.7e12, 3e-200, 1e300] {
            let scale = Scale::new(largest, 62);
            let units = scale.to_units(largest);
            assert!((1 << 61..1 << 62).contains(&units), "{largest}");
            assert_eq!(scale.value_of(units as f64), largest);
            let (high, low) = scale.to_halves(-largest);
            assert_eq!((high << 31) + low, -units);
        }
    }
}
