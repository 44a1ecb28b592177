//! The loss of a batch and its derivatives, in one pass.
//!
//! Dense rows are centred into a panel that stays in cache, from which the margins, the gradient and the Hessian are
//! all taken, so memory is read once.

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};
use serde::{Deserialize, Serialize};

use super::Loss;
use crate::algebra::add_scaled;
use crate::columns::Columns;
use crate::cpu::vectorised;
use crate::gram::{PANEL_ROWS, Panel};
use crate::view::{Csr, View};

/// Coefficients at which to measure a loss.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Predictor {
    /// The loss.
    pub loss: Loss,
    /// The number of margins.
    pub outputs: usize,
    /// For each feature and then for the intercept, a coefficient for each margin.
    pub coefficients: Vec<f64>,
    /// What is taken from each dense feature first, so that a large mean costs no precision.
    pub origin: Vec<f64>,
    /// Whether to sum second derivatives, which needs dense rows and one margin.
    pub with_hessian: bool,
}

/// Weighted sums over rows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sums {
    /// The loss.
    pub loss: f64,
    /// Its slope in each coefficient.
    pub gradient: Vec<f64>,
    /// Its curvature in each pair of coefficients, in the lower triangle of a column-major square.
    pub hessian: Vec<f64>,
    /// Each row's squared slope over its curvature, which is Pearson's statistic. It comes with the Hessian.
    pub pearson: f64,
}

impl Sums {
    /// Adds the sums of other rows.
    pub fn merge(&mut self, other: &Self) {
        self.loss += other.loss;
        self.pearson += other.pearson;
        add_scaled(&mut self.gradient, 1.0, &other.gradient);
        add_scaled(&mut self.hessian, 1.0, &other.hessian);
    }
}

impl Predictor {
    /// The sums of no rows.
    pub fn zero(&self) -> Sums {
        let size = self.coefficients.len();
        let hessian = vec![0.0; if self.with_hessian { size * size } else { 0 }];
        Sums { loss: 0.0, gradient: vec![0.0; size], hessian, pearson: 0.0 }
    }

    /// Adds rows. An offset is added to its row's first margin.
    pub fn add(
        &self,
        sums: &mut Sums,
        features: &View,
        labels: &[f64],
        weights: Option<&[f64]>,
        offsets: Option<&[f64]>,
    ) {
        let (mut margins, mut curvatures) = (vec![0.0; PANEL_ROWS * self.outputs], [0.0; PANEL_ROWS]);
        let mut panel = Panel::new(if let View::Dense(columns) = features { columns.len() + 1 } else { 0 });
        for (start, labels) in (0..).step_by(PANEL_ROWS).zip(labels.chunks(PANEL_ROWS)) {
            let rows = labels.len();
            let (margins, curvatures) = (&mut margins[..rows * self.outputs], &mut curvatures[..rows]);
            match features {
                View::Dense(columns) => self.dense_margins(&mut panel, columns, start, margins),
                View::Sparse(csr) => self.sparse_margins(*csr, start, margins),
            }
            offsets.into_iter().for_each(|offsets| add_scaled(margins, 1.0, &offsets[start..start + rows]));
            let weights = weights.map_or(&[1.0; PANEL_ROWS][..rows], |weights| &weights[start..start + rows]);
            sums.loss += self.loss.differentiate(margins, labels, weights, curvatures);
            match features {
                View::Dense(columns) => self.dense_derivatives(&mut panel, (columns, start), margins, curvatures, sums),
                View::Sparse(csr) => self.sparse_gradient(*csr, start, margins, &mut sums.gradient),
            }
        }
        for (j, products) in panel.products().enumerate() {
            add_scaled(&mut sums.hessian[j * (j + products.len()) + j..], 1.0, products);
        }
    }

    fn dense_margins(&self, panel: &mut Panel, columns: &Columns, start: usize, margins: &mut [f64]) {
        let rows = margins.len() / self.outputs;
        panel.fill(columns, &self.origin, start, &[1.0; PANEL_ROWS][..rows]);
        let coefficients = MatRef::from_row_major_slice(&self.coefficients, columns.len() + 1, self.outputs);
        let margins = MatMut::from_column_major_slice_mut(margins, rows, self.outputs);
        matmul(margins, Accum::Replace, panel.matrix(rows), coefficients, 1.0, Par::Seq);
    }

    fn dense_derivatives(
        &self,
        panel: &mut Panel,
        (columns, start): (&Columns, usize),
        slopes: &[f64],
        curvatures: &mut [f64],
        sums: &mut Sums,
    ) {
        let (rows, size) = (curvatures.len(), sums.gradient.len() / self.outputs);
        let gradient = MatMut::from_row_major_slice_mut(&mut sums.gradient, size, self.outputs);
        let by_class = MatRef::from_column_major_slice(slopes, rows, self.outputs);
        matmul(gradient, Accum::Add, panel.matrix(rows).transpose(), by_class, 1.0, Par::Seq);
        if !self.with_hessian {
            return;
        }
        vectorised(
            #[inline(always)]
            || {
                let term = |slope: f64, bend: f64| if bend > 0.0 { slope * slope / bend } else { 0.0 };
                sums.pearson += crate::algebra::sum_pairs(slopes, curvatures, term);
                curvatures.iter_mut().for_each(|curvature| *curvature = curvature.sqrt());
                for column in panel.columns_mut() {
                    column.iter_mut().zip(&*curvatures).for_each(|(value, root)| *value *= root);
                }
            },
        );
        panel.add_products(columns, start + PANEL_ROWS);
    }

    fn sparse_margins(&self, csr: Csr, start: usize, margins: &mut [f64]) {
        let (outputs, rows) = (self.outputs, margins.len() / self.outputs);
        let (intercepts, mut sums) = (&self.coefficients[csr.width * outputs..], vec![0.0; outputs]);
        for row in 0..rows {
            let entries = csr.entries(start + row);
            if outputs == 1 {
                margins[row] =
                    entries.fold(intercepts[0], |sum, (index, value)| sum + value * self.coefficients[index]);
                continue;
            }
            sums.copy_from_slice(intercepts);
            entries.for_each(|(index, value)| add_scaled(&mut sums, value, &self.coefficients[index * outputs..]));
            margins[row..].iter_mut().step_by(rows).zip(&sums).for_each(|(margin, sum)| *margin = *sum);
        }
    }

    fn sparse_gradient(&self, csr: Csr, start: usize, slopes: &[f64], gradient: &mut [f64]) {
        let (outputs, rows, mut of_row) = (self.outputs, slopes.len() / self.outputs, vec![0.0; self.outputs]);
        for row in 0..rows {
            let entries = csr.entries(start + row).chain([(csr.width, 1.0)]);
            if outputs == 1 {
                entries.for_each(|(index, value)| gradient[index] += value * slopes[row]);
                continue;
            }
            of_row.iter_mut().zip(slopes[row..].iter().step_by(rows)).for_each(|(out, slope)| *out = *slope);
            entries.for_each(|(index, value)| add_scaled(&mut gradient[index * outputs..], value, &of_row));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::linear::{Family, Glm, Link};
    use crate::random::{Purpose, Stream};

    const ROWS: usize = PANEL_ROWS + 44;

    fn draws(key: u64, count: usize) -> Vec<f64> {
        (0..count).map(|at| Stream::new(key, Purpose::Split).unit(at as u64)).collect()
    }

    #[test]
    fn derivatives_match_finite_differences() {
        let (x, y, weights) = (draws(1, ROWS), draws(2, ROWS), draws(3, ROWS));
        let (offsets, indices): (Vec<i32>, Vec<i32>) =
            ((0..=ROWS as i32).map(|row| 2 * row).collect(), [0, 1].repeat(ROWS));
        let values = crate::columns::to_rows(&[&x, &y]);
        let views = [
            View::Dense(vec![&x, &y]),
            View::Sparse(Csr { width: 2, offsets: &offsets, indices: &indices, values: &values }),
        ];
        let classes = |count: f64| draws(4, ROWS).iter().map(|draw| (draw * count).floor()).collect::<Vec<_>>();
        let glm = |family, link| Loss::Glm(Glm { family, link });
        // With the last item, the expected curvature is the true one.
        let cases = [
            (Loss::Squared, 1, draws(4, ROWS), true),
            (Loss::Logistic, 1, classes(2.0), true),
            (Loss::SoftHinge(0.3), 1, classes(2.0), true),
            (Loss::Softmax, 3, classes(3.0), false),
            (glm(Family::Binomial, Link::Logit), 1, draws(4, ROWS), true),
            (glm(Family::Binomial, Link::Probit), 1, classes(2.0), false),
            (glm(Family::Binomial, Link::CLogLog), 1, classes(2.0), false),
            (glm(Family::Tweedie(0.0), Link::Power(0.0)), 1, draws(4, ROWS), false),
            (glm(Family::Tweedie(1.0), Link::Power(0.0)), 1, classes(5.0), true),
            (glm(Family::Tweedie(1.0), Link::Power(0.5)), 1, classes(5.0), false),
            (glm(Family::Tweedie(2.0), Link::Power(-1.0)), 1, draws(4, ROWS), true),
            (glm(Family::Tweedie(1.5), Link::Power(-0.5)), 1, classes(5.0), true),
        ];
        for ((loss, outputs, labels, is_exact), view) in
            cases.iter().flat_map(|case| views.iter().map(move |view| (case, view)))
        {
            let (size, with_hessian) = (3 * outputs, *is_exact && matches!(view, View::Dense(_)));
            let at = |moved: usize, by: f64| {
                let mut coefficients = draws(5, size);
                coefficients[moved] += by;
                let predictor =
                    Predictor { loss: *loss, outputs: *outputs, coefficients, origin: vec![0.0; 2], with_hessian };
                let mut sums = predictor.zero();
                predictor.add(&mut sums, view, labels, Some(&weights), Some(&x));
                sums
            };
            let close = |found: f64, change: f64| (found - change / 2e-4).abs() < 1e-5 * (1.0 + found.abs());
            for j in 0..size {
                let (here, above, below) = (at(j, 0.0), at(j, 1e-4), at(j, -1e-4));
                assert!(close(here.gradient[j], above.loss - below.loss), "{loss:?}");
                for i in (j..size).filter(|_| with_hessian) {
                    assert!(close(here.hessian[j * size + i], above.gradient[i] - below.gradient[i]), "{loss:?}");
                }
            }
        }
    }
}
