//! Element-wise work on a dense matrix held as one slice a column.

use crate::cpu::vectorised;

/// A dense matrix as one slice a column, all of one length.
pub type Columns<'a> = [&'a [f64]];

/// Rows moved together when transposing, so that both sides stay in the first-level cache.
const TRANSPOSE_ROWS: usize = 64;

/// The number of rows, or 0 when there are no columns.
pub fn row_count(columns: &Columns) -> usize {
    columns.first().map_or(0, |column| column.len())
}

/// The position of the first NaN or infinity.
pub fn first_non_finite(values: &[f64]) -> Option<usize> {
    let finite = vectorised(
        #[inline(always)]
        || values.iter().fold(true, |all, value| all & value.is_finite()),
    );
    if finite { None } else { values.iter().position(|value| !value.is_finite()) }
}

/// The smallest and largest value, ignoring NaN; `(inf, -inf)` when there is none.
pub fn extent(values: &[f64]) -> (f64, f64) {
    vectorised(
        #[inline(always)]
        || {
            let (mut low, mut high) = ([f64::INFINITY; 16], [f64::NEG_INFINITY; 16]);
            let (groups, rest) = values.as_chunks::<16>();
            for group in groups {
                for lane in 0..16 {
                    low[lane] = if group[lane] < low[lane] { group[lane] } else { low[lane] };
                    high[lane] = if group[lane] > high[lane] { group[lane] } else { high[lane] };
                }
            }
            (
                low.iter().chain(rest).copied().fold(f64::INFINITY, f64::min),
                high.iter().chain(rest).copied().fold(f64::NEG_INFINITY, f64::max),
            )
        },
    )
}

/// For each probability, the value of rank `ceil(probability * count)`, which reorders `values`; `None` if there are none.
pub fn quantiles(values: &mut [f64], probabilities: &[f64]) -> Option<Vec<f64>> {
    /// Puts the values of some ascending ranks in their places. `values` starts at rank `first`.
    fn select(values: &mut [f64], first: usize, ranks: &[usize]) {
        if let Some(&middle) = ranks.get(ranks.len() / 2) {
            let (below, _, above) = values.select_nth_unstable_by(middle - first, f64::total_cmp);
            select(below, first, &ranks[..ranks.len() / 2]);
            select(above, middle + 1, &ranks[ranks.len() / 2 + 1..]);
        }
    }
    let (count, last) = (values.len() as f64, values.len().checked_sub(1)?);
    let ranks =
        || probabilities.iter().map(|probability| ((probability * count).ceil() as usize).saturating_sub(1).min(last));
    select(values, 0, &ranks().collect::<std::collections::BTreeSet<_>>().into_iter().collect::<Vec<_>>());
    Some(ranks().map(|rank| values[rank]).collect())
}

/// The matrix row by row.
pub fn to_rows(columns: &Columns) -> Vec<f64> {
    let width = columns.len();
    let mut rows = vec![0.0; width * row_count(columns)];
    for (index, block) in rows.chunks_mut(TRANSPOSE_ROWS * width.max(1)).enumerate() {
        // Whole cache lines are written at once, since the rows of a wide matrix can share a cache set.
        let (first, count, (eights, rest)) = (index * TRANSPOSE_ROWS, block.len() / width, columns.as_chunks::<8>());
        for (nth, eight) in eights.iter().enumerate() {
            let eight = eight.map(|column| &column[first..first + count]);
            for (at, row) in block.chunks_exact_mut(width).enumerate() {
                row[8 * nth..8 * nth + 8].copy_from_slice(&eight.map(|column| column[at]));
            }
        }
        for (column, j) in rest.iter().zip(8 * eights.len()..) {
            block.chunks_exact_mut(width).zip(&column[first..]).for_each(|(row, value)| row[j] = *value);
        }
    }
    rows
}

/// A row-major matrix column by column, in one buffer.
pub fn from_rows(rows: &[f64], width: usize) -> Vec<f64> {
    let mut columns = vec![0.0; rows.len()];
    if rows.is_empty() {
        return columns;
    }
    for (index, block) in rows.chunks(TRANSPOSE_ROWS * width).enumerate() {
        for (j, column) in columns.chunks_exact_mut(rows.len() / width).enumerate() {
            for (value, row) in column[index * TRANSPOSE_ROWS..].iter_mut().zip(block.chunks_exact(width)) {
                *value = row[j];
            }
        }
    }
    columns
}

/// `(x - subtract) * multiply + add`, for one column.
#[derive(Clone, Copy, Debug)]
pub struct Affine {
    /// Applied first, so that a large mean costs no precision.
    pub subtract: f64,
    /// Applied second.
    pub multiply: f64,
    /// Applied last.
    pub add: f64,
}

/// The matrix with one map applied to each column, row by row.
pub fn rescale_to_rows(columns: &Columns, maps: &[Affine]) -> Vec<f64> {
    let mut rows = to_rows(columns);
    for row in rows.chunks_exact_mut(maps.len().max(1)) {
        for (value, map) in row.iter_mut().zip(maps) {
            *value = (*value - map.subtract) * map.multiply + map.add;
        }
    }
    rows
}

/// The matrix with every row scaled to length 1, or `None` if a row is all zeros.
pub fn unit_rows(columns: &Columns) -> Option<Vec<Vec<f64>>> {
    // Dividing by the largest entry first keeps the squares from overflowing or vanishing.
    let mut largest = vec![0.0f64; row_count(columns)];
    for column in columns {
        largest.iter_mut().zip(*column).for_each(|(most, value)| *most = most.max(value.abs()));
    }
    if largest.contains(&0.0) {
        return None;
    }
    let mut scaled: Vec<Vec<f64>> =
        columns.iter().map(|column| column.iter().zip(&largest).map(|(value, most)| value / most).collect()).collect();
    let mut lengths = vec![0.0f64; largest.len()];
    for column in &scaled {
        lengths.iter_mut().zip(column).for_each(|(sum, value)| *sum += value * value);
    }
    lengths.iter_mut().for_each(|sum| *sum = sum.sqrt());
    for column in &mut scaled {
        column.iter_mut().zip(&lengths).for_each(|(value, length)| *value /= length);
    }
    Some(scaled)
}

/// The squared distance from every row to `point`.
pub fn squared_distances(columns: &Columns, point: &[f64]) -> Vec<f64> {
    let mut out = vec![0.0; row_count(columns)];
    weighted_distances(columns, point, &vec![1.0; point.len()], &mut out);
    out
}

/// Adds to `out` the squared distance from every row to `point`, with each position's term times its factor.
pub fn weighted_distances(columns: &Columns, point: &[f64], factors: &[f64], out: &mut [f64]) {
    vectorised(
        #[inline(always)]
        || {
            for ((column, coordinate), factor) in columns.iter().zip(point).zip(factors) {
                for (sum, value) in out.iter_mut().zip(*column) {
                    *sum += (value - coordinate) * (value - coordinate) * factor;
                }
            }
        },
    );
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn transposing_twice_is_the_identity() {
        let rows: Vec<f64> = (0..3 * 130).map(f64::from).collect();
        let flat = from_rows(&rows, 3);
        let columns: Vec<&[f64]> = flat.chunks(130).collect();
        assert_eq!(columns[1][129], 388.0);
        assert_eq!(to_rows(&columns), rows);
    }

    #[test]
    fn extent_ignores_nan() {
        let mut values = vec![1.0; 40];
        (values[3], values[7], values[39]) = (f64::NAN, -2.0, 5.0);
        assert_eq!(extent(&values), (-2.0, 5.0));
        assert_eq!(first_non_finite(&values), Some(3));
    }
}
