//! Sums of features within each class.

use crate::columns::Columns;
use crate::moments::Moments;
use crate::view::View;

/// Hands `each` a class, its rows of each column in turn side by side, and their weights.
fn gather(
    columns: &Columns,
    classes: &[usize],
    weights: Option<&[f64]>,
    mut each: impl FnMut(usize, &Columns, Option<&[f64]>),
) {
    /// Rows whose columns stay in cache while every class picks from them.
    const BLOCK: usize = 2048;
    let mut gathered = vec![];
    for (start, classes) in (0..).step_by(BLOCK).zip(classes.chunks(BLOCK)) {
        let mut order: Vec<usize> = (0..classes.len()).collect();
        order.sort_by_key(|&row| classes[row]);
        for rows in order.chunk_by(|&a, &b| classes[a] == classes[b]) {
            gathered.clear();
            columns
                .iter()
                .chain(&weights)
                .for_each(|column| gathered.extend(rows.iter().map(|&row| column[start + row])));
            let mut columns: Vec<&[f64]> = gathered.chunks_exact(rows.len()).collect();
            let weights = weights.and_then(|_| columns.pop());
            each(classes[rows[0]], &columns, weights);
        }
    }
}

/// Adds each weighted vector to its class's part of `sums`.
pub fn add_by_class(vectors: &View, classes: &[usize], weights: Option<&[f64]>, sums: &mut [f64]) {
    let width = vectors.width();
    match vectors {
        View::Dense(columns) => gather(columns, classes, weights, |class, columns, weights| {
            let total = |column: &[f64]| {
                weights.map_or_else(
                    || crate::algebra::sum_pairs(column, column, |a, _| a),
                    |weights| crate::algebra::dot(column, weights),
                )
            };
            sums[class * width..].iter_mut().zip(columns).for_each(|(sum, column)| *sum += total(column));
        }),
        View::Sparse(_) => vectors.for_each(|row, index, value| {
            sums[classes[row] * width + index] += value * weights.map_or(1.0, |weights| weights[row])
        }),
    }
}

/// Adds each row to its class's moments.
pub fn moments_by_class(columns: &Columns, classes: &[usize], weights: Option<&[f64]>, moments: &mut [Moments]) {
    gather(columns, classes, weights, |class, columns, weights| moments[class].add(columns, weights));
}
