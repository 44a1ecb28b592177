use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray};
use tindra_core::DataFrame;
use tindra_kernels::random::{Purpose, Stream};
use tindra_model::param::Params;
use tindra_model::vector::{finite_numbers, numbers};
use tindra_model::{Error, Result, Step};

tindra_model::params! {
    /// How rows are divided for cross-validation.
    pub struct Folds {
        /// The number of folds.
        num_folds: usize = 3, Between(2.0, 1e6);
        /// A column that gives each row's fold, from 0. If unset, folds are random and equal in size to within a row.
        fold_col: Option<String> = None, Named;
        /// The seed of random folds.
        seed: u64 = 0;
    }
}

impl Folds {
    /// The training and the validation rows of each fold. Every row is validated in exactly one.
    pub fn split(&self, frame: &DataFrame) -> Result<impl Iterator<Item = Result<[DataFrame; 2]>> + use<>> {
        self.check()?;
        let (folds, index) = (self.clone(), frame.unused_name("row"));
        let (frame, column) = match &self.fold_col {
            Some(column) => (frame.clone(), column.clone()),
            None => (frame.with_row_index(&index)?, index),
        };
        let part = move |fold: usize, validates: bool| {
            let (settings, is_random) = (folds.clone(), folds.fold_col.is_none());
            let keep = move |inputs: &[ArrayRef]| {
                let kept = settings.fold_of_each(&inputs[0])?.into_iter().map(|found| (found == fold) == validates);
                Ok(Arc::new(BooleanArray::from_iter(kept)) as ArrayRef)
            };
            frame.apply("fold", Step::filter(vec![column.clone()], keep))?.drop(is_random.then_some(&column))
        };
        Ok((0..self.num_folds).map(move |fold| Ok([part(fold, false)?, part(fold, true)?])))
    }

    fn fold_of_each(&self, column: &ArrayRef) -> Result<Vec<usize>> {
        let count = self.num_folds;
        let Some(name) = &self.fold_col else {
            // Each run of `count` rows is dealt one to a fold, from a random start.
            let draws = Stream::new(self.seed, Purpose::Fold);
            let deal = |row: usize| (row + draws.below((row / count) as u64, count)) % count;
            return Ok(numbers(column)?.iter().map(|&row| deal(row as usize)).collect());
        };
        let given = |&fold: &f64| match fold as usize {
            index if index as f64 == fold && index < count => Ok(index),
            _ => Err(Error::data(format!(
                "the fold column {name:?} has {fold}, but with num_folds {count} it must be from 0 to {}",
                count - 1
            ))),
        };
        finite_numbers(column, "fold", name)?.iter().map(given).collect()
    }
}
