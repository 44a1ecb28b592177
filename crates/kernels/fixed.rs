//! Fixed-point scaling. Integer sums are exact, so they come out the same in any order or grouping
//! and can be undone by subtraction, which floating-point sums cannot.

use serde::{Deserialize, Serialize};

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
        }
    }
}
