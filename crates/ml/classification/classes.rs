//! The labels of a classifier.

use serde::{Deserialize, Serialize};
use tindra_core::DataFrame;
use tindra_model::{Error, Result, schema};

const MAX_CLASSES: usize = 10_000;

/// A column of classes.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Classes {
    pub column: String,
    /// Every class is below this.
    pub bound: usize,
    /// Their names, if the column was indexed.
    pub names: Option<Vec<String>>,
}

impl Classes {
    pub fn of(frame: &DataFrame, column: &str) -> Result<Self> {
        let names = schema::levels(schema::find(&frame.schema(), column)?);
        match names.as_ref().map_or(MAX_CLASSES, |names| names.len().max(1)) {
            bound @ ..=MAX_CLASSES => Ok(Self { column: column.into(), bound, names }),
            count => Err(Error::schema(format!(
                "the label {column:?} has {count} classes, but the limit is {MAX_CLASSES}; merge the rare ones"
            ))),
        }
    }

    /// The class that a label stands for.
    #[inline]
    pub fn index(&self, label: f64) -> Result<usize> {
        match label as u32 {
            class if f64::from(class) == label && (class as usize) < self.bound => Ok(class as usize),
            _ => Err(Error::data(format!(
                "the label column {:?} has {label}, but classes must be whole numbers from 0 to {}; \
                 index it with a StringIndexer, or use a regressor",
                self.column,
                self.bound - 1
            ))),
        }
    }

    /// Labels such as 1 and 2 make a model with a class that nothing is in. `weights` are those of the classes.
    pub fn warn_of_gaps(&self, weights: &[f64]) {
        if let Some(absent) =
            weights.iter().position(|&weight| weight == 0.0).filter(|_| self.names.is_none() && weights.len() > 2)
        {
            let (column, count) = (&self.column, weights.len());
            tindra_core::warning!(
                "the label {column:?} makes {count} classes, counted from 0, but no row has class {absent}; index it with a StringIndexer"
            );
        }
    }

    /// The number of classes, when the rows show those below `seen`.
    pub fn count(&self, seen: usize) -> usize {
        self.names.as_ref().map_or(seen, Vec::len).max(2)
    }
}

/// Adds to one of some totals, which grow to have it.
#[inline]
pub(crate) fn add_at(totals: &mut Vec<f64>, index: usize, amount: f64) {
    if index >= totals.len() {
        totals.resize(index + 1, 0.0);
    }
    totals[index] += amount;
}
