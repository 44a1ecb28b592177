//! Exponentials and logarithms as polynomials, which vectorise where the system's do not. They are accurate to a few
//! units in the last place, and give the same bits on every processor.

use std::f64::consts::LOG2_E;

use crate::cpu::vectorised;

/// Below this an exponential counts as 0, which keeps products of such values clear of slow subnormal numbers.
const NEGLIGIBLE: f64 = -230.0;

const INVERSE_FACTORIALS: [f64; 14] = {
    let (mut terms, mut n) = ([1.0; 14], 1);
    while n < terms.len() {
        terms[n] = terms[n - 1] / n as f64;
        n += 1;
    }
    terms
};

const INVERSE_ODDS: [f64; 17] = {
    let (mut terms, mut n) = ([1.0; 17], 1);
    while n < terms.len() {
        terms[n] = 1.0 / (2 * n + 1) as f64;
        n += 1;
    }
    terms
};

#[inline(always)]
fn polynomial<const N: usize>(coefficients: &[f64; N], x: f64) -> f64 {
    coefficients[..N - 1].iter().rev().fold(coefficients[N - 1], |sum, coefficient| sum * x + coefficient)
}

/// `e^x`, for `x` of at most 0.
#[inline(always)]
pub(crate) fn exp_negative(x: f64) -> f64 {
    // The logarithm of 2, in a part whose small multiples are exact and the rest.
    const LN_2: (f64, f64) = (0.693_147_180_369_123_8, 1.908_214_929_270_587_7e-10);
    let shifted = x * LOG2_E + crate::fixed::ROUND;
    let halvings = shifted - crate::fixed::ROUND;
    let rest = (x - halvings * LN_2.0) - halvings * LN_2.1;
    let power = f64::from_bits(shifted.to_bits().wrapping_add(1023) << 52);
    if x < NEGLIGIBLE { 0.0 } else { polynomial(&INVERSE_FACTORIALS, rest) * power }
}

/// `ln(1 + x)`, for `x` from 0 to 1, by the series of `atanh`.
#[inline(always)]
fn ln_1p(x: f64) -> f64 {
    let ratio = x / (2.0 + x);
    2.0 * ratio * polynomial(&INVERSE_ODDS, ratio * ratio)
}

/// `ln(1 + e^x)` and its first two derivatives.
#[inline(always)]
pub(crate) fn softplus(x: f64) -> (f64, f64, f64) {
    let small = exp_negative(-x.abs());
    let larger_share = 1.0 / (1.0 + small);
    let (line, slope) = if x > 0.0 { (x, larger_share) } else { (0.0, small * larger_share) };
    (line + ln_1p(small), slope, small * larger_share * larger_share)
}

/// Fills `outputs` with a function of `inputs`, row by row. Going through small arrays of its own shows the compiler
/// that nothing overlaps, without which it does not vectorise a long function.
#[inline(always)]
pub(crate) fn map_rows<const I: usize, const O: usize>(
    inputs: [&[f64]; I],
    mut outputs: [&mut [f64]; O],
    function: impl Fn([f64; I]) -> [f64; O],
) {
    const STEP: usize = 64;
    vectorised(
        #[inline(always)]
        move || {
            let (mut given, mut made) = ([[0.0; STEP]; I], [[0.0; STEP]; O]);
            for start in (0..inputs[0].len()).step_by(STEP) {
                let count = STEP.min(inputs[0].len() - start);
                given
                    .iter_mut()
                    .zip(inputs)
                    .for_each(|(given, input)| given[..count].copy_from_slice(&input[start..start + count]));
                for row in 0..STEP {
                    let results = function(std::array::from_fn(|nth| given[nth][row]));
                    (0..O).for_each(|nth| made[nth][row] = results[nth]);
                }
                outputs
                    .iter_mut()
                    .zip(&made)
                    .for_each(|(output, made)| output[start..start + count].copy_from_slice(&made[..count]));
            }
        },
    );
}

/// Turns scores, held one class after another, into each row's shares. Returns the logarithm of each row's total.
pub(crate) fn softmax(scores: &mut [f64], rows: usize) -> Vec<f64> {
    let (mut largest, mut totals) = (vec![f64::NEG_INFINITY; rows], vec![0.0; rows]);
    vectorised(
        #[inline(always)]
        || {
            for class in scores.chunks_exact(rows) {
                for (most, &score) in largest.iter_mut().zip(class) {
                    *most = if score > *most { score } else { *most };
                }
            }
            for class in scores.chunks_exact_mut(rows) {
                for ((score, most), total) in class.iter_mut().zip(&largest).zip(&mut totals) {
                    *score = exp_negative(*score - most);
                    *total += *score;
                }
            }
            for class in scores.chunks_exact_mut(rows) {
                class.iter_mut().zip(&totals).for_each(|(score, total)| *score /= total);
            }
        },
    );
    largest.iter().zip(totals).map(|(most, total)| most + total.ln()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn they_agree_with_the_system() {
        for x in (-2290..2290).map(|step| f64::from(step) / 10.0 + 0.013) {
            let expected = [x.exp().ln_1p(), 1.0 / (1.0 + (-x).exp()), 1.0 / (2.0 + x.exp() + (-x).exp())];
            let found: [f64; 3] = softplus(x).into();
            assert!(found.iter().zip(expected).all(|(found, expected)| (found / expected - 1.0).abs() < 2e-15), "{x}");
        }
        assert_eq!((exp_negative(0.0), exp_negative(f64::NEG_INFINITY)), (1.0, 0.0));
    }
}
