//! Spark's vectors and matrices as it stores them.

use serde::Deserialize;
use tindra_model::Result;
use tindra_model::schema::Features;
use tindra_model::sparse::MAX_WIDTH;

use super::damaged;

/// Dense unless it has indices.
#[derive(Deserialize)]
pub(super) struct Vector {
    size: Option<usize>,
    indices: Option<Vec<usize>>,
    values: Vec<f64>,
}

impl Vector {
    pub fn dense(self) -> Result<Vec<f64>> {
        let Some(indices) = self.indices else { return Ok(self.values) };
        let mut dense = vec![0.0; self.size.filter(|&size| size <= MAX_WIDTH).ok_or_else(|| damaged("a vector"))?];
        for (index, value) in indices.into_iter().zip(self.values) {
            *dense.get_mut(index).ok_or_else(|| damaged("a vector"))? = value;
        }
        Ok(dense)
    }
}

/// Column by column, or row by row if it is transposed. Dense unless it has pointers.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Matrix {
    num_rows: usize,
    num_cols: usize,
    col_ptrs: Option<Vec<usize>>,
    row_indices: Option<Vec<usize>>,
    values: Vec<f64>,
    is_transposed: bool,
}

impl Matrix {
    pub fn rows(self) -> Result<Vec<Vec<f64>>> {
        if self.num_rows.saturating_mul(self.num_cols.max(1)) > MAX_WIDTH {
            return Err(damaged("a matrix"));
        }
        let inner = if self.is_transposed { self.num_cols } else { self.num_rows }.max(1);
        let mut rows = vec![vec![0.0; self.num_cols]; self.num_rows];
        for (nth, &value) in self.values.iter().enumerate() {
            let mut put = || {
                let (outer, within) = match (&self.col_ptrs, &self.row_indices) {
                    (Some(starts), Some(indices)) => {
                        (starts.partition_point(|&start| start <= nth).checked_sub(1)?, *indices.get(nth)?)
                    }
                    _ => (nth / inner, nth % inner),
                };
                let (row, column) = if self.is_transposed { (outer, within) } else { (within, outer) };
                rows.get_mut(row)?.get_mut(column).map(|cell| *cell = value)
            };
            put().ok_or_else(|| damaged("a matrix"))?;
        }
        Ok(rows)
    }

    pub fn columns(self) -> Result<Vec<Vec<f64>>> {
        Self { num_rows: self.num_cols, num_cols: self.num_rows, is_transposed: !self.is_transposed, ..self }.rows()
    }
}

/// Spark does not save the names of features.
pub(super) fn feature_names(width: usize) -> Vec<String> {
    Features::numbered("feature", width).names(width)
}
