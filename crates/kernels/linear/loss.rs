//! What a row costs at its margins.

use serde::{Deserialize, Serialize};

use super::Glm;
use crate::algebra::dot;
use crate::cpu::vectorised;
use crate::exp::{softmax, softplus};

/// The cost of one row.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Loss {
    /// Half the squared error.
    Squared,
    /// Minus the logarithm of the chance of the label, 0 or 1, when the margin is the log odds.
    Logistic,
    /// The hinge loss, with its corner rounded over about this width.
    SoftHinge(f64),
    /// Minus the logarithm of the label's share, with a margin for each class. It has no curvature here.
    Softmax,
    /// Half the deviance.
    Glm(Glm),
    /// Half the squared distance from a margin that suits the label, given the mean label.
    GlmStart(Glm, f64),
}

impl Loss {
    /// Replaces the margins, held one class after another, by the weighted slopes of the loss, and fills the weighted
    /// `curvatures`. Returns the weighted sum of the losses.
    pub(crate) fn differentiate(
        self,
        margins: &mut [f64],
        labels: &[f64],
        weights: &[f64],
        curvatures: &mut [f64],
    ) -> f64 {
        let mut rows = Rows { margins, labels, weights, curvatures };
        match self {
            Self::Squared => rows.each(|margin, label| ((margin - label).powi(2) / 2.0, margin - label, 1.0)),
            Self::Logistic => rows.each(
                #[inline(always)]
                |margin, label| {
                    let sign = 1.0 - 2.0 * label;
                    let (loss, slope, curvature) = softplus(sign * margin);
                    (loss, sign * slope, curvature)
                },
            ),
            Self::SoftHinge(width) => rows.each(
                #[inline(always)]
                |margin, label| {
                    let (sign, sharpness) = (1.0 - 2.0 * label, 1.0 / width);
                    let (loss, slope, curvature) = softplus((1.0 + sign * margin) * sharpness);
                    (loss * width, sign * slope, curvature * sharpness)
                },
            ),
            Self::Glm(glm) => rows.each(|margin, label| glm.terms(margin, label)),
            Self::GlmStart(glm, typical) => rows.each(|margin, label| {
                let gap = margin - glm.start(label, typical);
                (gap * gap / 2.0, gap, 1.0)
            }),
            Self::Softmax => rows.softmax(),
        }
    }
}

struct Rows<'a> {
    margins: &'a mut [f64],
    labels: &'a [f64],
    weights: &'a [f64],
    curvatures: &'a mut [f64],
}

impl Rows<'_> {
    #[inline(always)]
    fn each(&mut self, terms: impl Fn(f64, f64) -> (f64, f64, f64)) -> f64 {
        let mut losses = vec![0.0; self.labels.len()];
        vectorised(
            #[inline(always)]
            || {
                let (inputs, outputs) =
                    (self.labels.iter().zip(self.weights), losses.iter_mut().zip(&mut *self.curvatures));
                for ((margin, (&label, &weight)), (loss, curvature)) in self.margins.iter_mut().zip(inputs).zip(outputs)
                {
                    let (value, slope, bend) = terms(*margin, label);
                    (*loss, *margin, *curvature) =
                        if weight > 0.0 { (value, weight * slope, weight * bend) } else { (0.0, 0.0, 0.0) };
                }
                dot(&losses, self.weights)
            },
        )
    }

    fn softmax(&mut self) -> f64 {
        let rows = self.labels.len();
        let own = |row: usize| self.labels[row] as usize * rows + row;
        let chosen: Vec<f64> = (0..rows).map(|row| self.margins[own(row)]).collect();
        let totals = softmax(self.margins, rows);
        (0..rows).for_each(|row| self.margins[own(row)] -= 1.0);
        for class in self.margins.chunks_exact_mut(rows) {
            class.iter_mut().zip(self.weights).for_each(|(slope, weight)| *slope *= weight);
        }
        (0..rows).map(|row| self.weights[row] * (totals[row] - chosen[row])).sum()
    }
}
