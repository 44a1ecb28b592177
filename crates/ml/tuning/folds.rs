//! The two ways of setting rows aside for validation.

use arrow::datatypes::Schema;
use tindra_core::DataFrame;
use tindra_model::param::{IntoParam, Params};
use tindra_model::{Error, Result, schema};

use super::Search;
use super::division::{By, Division};

/// Divides rows into training and validation parts for a [`Search`].
pub trait Splitter: Params + Clone + Default {
    /// The type name of the search.
    const SEARCH: &'static str;
    /// The type name of its model.
    const MODEL: &'static str;

    /// Checks the columns that it reads.
    fn check_columns(&self, input: &Schema) -> Result<()>;

    /// The training and the validation rows of each fold.
    fn split(&self, frame: &DataFrame) -> Result<Vec<[DataFrame; 2]>>;

    /// The seed, and the number of candidates to draw if the search is random.
    fn draws(&self) -> (u64, Option<usize>);
}

/// Declares a splitter, with the parameters that both have after its own and a builder method for each on its search.
macro_rules! splitter {
    ($(#[$meta:meta])* $name:ident, $search:literal { $($own:tt)* }) => {
        splitter! { @ $(#[$meta])* $name, $search {
            $($own)*
            /// A column whose values each keep their share of the rows in every part.
            stratify_col: Option<String> = None, Named;
            /// A column whose rows stay together when they have one value.
            group_col: Option<String> = None, Named;
            /// A column of times or numbers. Every row is then validated only on a model of earlier ones.
            time_col: Option<String> = None, Named;
            /// The number of candidates to draw from the grid at random. If unset, all are tried.
            num_candidates: Option<usize> = None, Between(1.0, super::grid::MAX_CANDIDATES as f64);
            /// The seed of the parts and of the candidates.
            seed: u64 = 0;
        } }
    };
    (@ $(#[$meta:meta])* $name:ident, $search:literal {
        $($(#[$doc:meta])* $field:ident: $type:ty = $default:expr $(, $rule:expr)?;)*
    }) => {
        tindra_model::params! {
            $(#[$meta])*
            pub struct $name {
                $($(#[$doc])* $field: $type = $default $(, $rule)?;)*
            }
            check = $name::division;
        }

        impl Search<$name> {
            $(
                $(#[$doc])*
                #[must_use]
                pub fn $field(mut self, value: impl IntoParam<$type>) -> Self {
                    self.splitter.$field = value.into_param();
                    self
                }
            )*
        }

        impl $name {
            fn by(&self, given: Option<&String>) -> Result<By> {
                let ways = [
                    (self.stratify_col.as_ref(), By::Strata as fn(String) -> By),
                    (self.group_col.as_ref(), By::Groups),
                    (self.time_col.as_ref(), By::Time),
                    (given, By::Given),
                ];
                let mut chosen = ways.into_iter().filter_map(|(column, by)| column.cloned().map(by));
                match (chosen.next(), chosen.next()) {
                    (by, None) => Ok(by.unwrap_or(By::Chance)),
                    _ => Err(Error::parameter(
                        "rows can be divided by only one column; keep one of those that end in _col",
                    )),
                }
            }
        }

        impl Splitter for $name {
            const SEARCH: &'static str = $search;
            const MODEL: &'static str = concat!($search, "Model");

            fn check_columns(&self, input: &Schema) -> Result<()> {
                match self.division()?.by {
                    By::Chance => Ok(()),
                    By::Given(name) => schema::find_numbers(input, &name).map(drop),
                    By::Time(name) => match schema::find(input, &name)? {
                        field if field.data_type().is_temporal() || schema::is_number(field.data_type()) => Ok(()),
                        field => Err(schema::wrong_type(field, "times or numbers")),
                    },
                    By::Strata(name) | By::Groups(name) => match schema::find(input, &name)? {
                        field if field.data_type().is_nested() => Err(schema::wrong_type(field, "text or numbers")),
                        _ => Ok(()),
                    },
                }
            }

            fn split(&self, frame: &DataFrame) -> Result<Vec<[DataFrame; 2]>> {
                self.check().and_then(|()| self.check_columns(&frame.schema()))?;
                self.division()?.split(frame)
            }

            fn draws(&self) -> (u64, Option<usize>) {
                (self.seed, self.num_candidates)
            }
        }
    };
}

splitter! {
    /// How a [`CrossValidator`](super::CrossValidator) divides rows. Unless a column is named, folds are random and
    /// equal in size to within a row.
    Folds, "CrossValidator" {
        /// The number of folds.
        num_folds: usize = 3, Between(2.0, 1e4);
        /// A column that gives each row's fold, from 0.
        fold_col: Option<String> = None, Named;
    }
}

splitter! {
    /// How a [`TrainValidationSplit`](super::TrainValidationSplit) divides rows.
    Holdout, "TrainValidationSplit" {
        /// The share of the rows to train on.
        train_ratio: f64 = 0.75, Between(0.001, 0.999);
    }
}

impl Folds {
    /// By time there is one more part, the earliest, which is never validated.
    fn division(&self) -> Result<Division> {
        let (by, first) = (self.by(self.fold_col.as_ref())?, usize::from(self.time_col.is_some()));
        Ok(Division { by, seed: self.seed, shares: vec![1.0; first + self.num_folds], first_validated: first })
    }
}

impl Holdout {
    fn division(&self) -> Result<Division> {
        Ok(Division {
            by: self.by(None)?,
            seed: self.seed,
            shares: vec![self.train_ratio, 1.0 - self.train_ratio],
            first_validated: 1,
        })
    }
}
