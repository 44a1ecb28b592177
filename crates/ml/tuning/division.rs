//! Puts each row in one of some parts, from which the folds are made.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Schema};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use tindra_core::{DataFrame, MakeSteps};
use tindra_kernels::random::{Purpose, Stream};
use tindra_model::feature::label_texts;
use tindra_model::vector::{finite_numbers, numbers};
use tindra_model::{Error, Result, Step};

/// What decides a row's part.
pub(super) enum By {
    Chance,
    Given(String),
    Strata(String),
    Groups(String),
    Time(String),
}

pub(super) struct Division {
    pub by: By,
    pub seed: u64,
    /// In proportion to the rows of each part.
    pub shares: Vec<f64>,
    /// Each part from this one on is the validation rows of a fold.
    pub first_validated: usize,
}

/// The part of each row, from a column of positions or of given parts.
#[derive(Serialize, Deserialize)]
enum Parts {
    /// Each run of this many rows is dealt one to a part, from a random start.
    Dealt(Stream, usize),
    /// The first part with this chance, or else the second.
    Drawn(Stream, f64),
    /// The column's name, and the number of parts.
    Given(String, usize),
    Listed(Vec<u16>),
}

impl Parts {
    fn of(&self, column: &ArrayRef) -> Result<Vec<usize>> {
        let by_position =
            |part: &dyn Fn(usize) -> usize| Ok(numbers(column)?.iter().map(|&row| part(row as usize)).collect());
        match self {
            Self::Dealt(draws, count) => by_position(&|row| (row + draws.below((row / count) as u64, *count)) % count),
            Self::Drawn(draws, share) => by_position(&|row| usize::from(draws.unit(row as u64) >= *share)),
            Self::Listed(parts) => by_position(&|row| parts[row].into()),
            Self::Given(name, count) => {
                let given = |&fold: &f64| match fold as usize {
                    index if index as f64 == fold && index < *count => Ok(index),
                    _ => Err(Error::data(format!(
                        "the fold column {name:?} has {fold}, but with num_folds {count} it must be from 0 to {}",
                        count - 1
                    ))),
                };
                finite_numbers(column, "fold", name)?.iter().map(given).collect()
            }
        }
    }
}

/// Keeps the training or the validation rows of one fold.
#[derive(Serialize, Deserialize)]
struct Fold {
    parts: Arc<Parts>,
    column: String,
    fold: usize,
    validates: bool,
    in_time: bool,
}

impl MakeSteps for Fold {
    fn steps(self: Arc<Self>, _: &Schema) -> Result<Vec<Step>> {
        let Self { fold, validates, in_time, .. } = *self;
        let is_kept = move |part: usize| if validates { part == fold } else { part < fold || part > fold && !in_time };
        Ok(vec![Step::filter(vec![self.column.clone()], move |inputs| {
            Ok(Arc::new(self.parts.of(&inputs[0])?.into_iter().map(is_kept).collect::<BooleanArray>()))
        })])
    }
}

tindra_core::register! { steps: Fold; }

/// The rows that have each value of a column, in order of first appearance. Null is a value too.
fn members(frame: &DataFrame, column: &str) -> Result<Vec<Vec<usize>>> {
    let (mut places, mut nulls, mut members, mut rows) = (HashMap::<String, usize>::default(), None, vec![], 0..);
    for batch in frame.select([column])?.batches()? {
        for (value, row) in label_texts(batch?.column(0))?.iter().zip(&mut rows) {
            let place = match value {
                Some(value) => {
                    places.get(value).copied().unwrap_or_else(|| *places.entry(value.into()).or_insert(members.len()))
                }
                None => *nulls.get_or_insert(members.len()),
            };
            members.resize(members.len().max(place + 1), vec![]);
            members[place].push(row);
        }
    }
    Ok(members)
}

impl Division {
    fn draws(&self) -> Stream {
        Stream::new(self.seed, Purpose::Fold)
    }

    /// Gives each set of rows in turn to the part that is furthest below its share.
    fn deal<'a>(&self, sets: impl Iterator<Item = &'a [usize]>, rows: usize) -> Vec<u16> {
        // The bits of a positive double order as it does.
        let fullness =
            |part: usize, held: usize| Reverse((((held as f64 + 0.5) / self.shares[part]).to_bits(), part, held));
        let (mut parts, mut emptiest): (_, BinaryHeap<_>) =
            (vec![0; rows], (0..self.shares.len()).map(|part| fullness(part, 0)).collect());
        for set in sets {
            let Some(Reverse((_, part, held))) = emptiest.pop() else { break };
            set.iter().for_each(|&row| parts[row] = part as u16);
            emptiest.push(fullness(part, held + set.len()));
        }
        parts
    }

    /// Rows of one time stay together.
    fn by_time(&self, frame: &DataFrame, column: &str) -> Result<Vec<u16>> {
        let mut times = vec![];
        for batch in frame.select([column])?.batches()? {
            let array = batch?.column(0).clone();
            let array = if array.data_type().is_temporal() { cast(&array, &DataType::Int64)? } else { array };
            times.extend_from_slice(&finite_numbers(&array, "time", column)?);
        }
        let (mut sorted, total, mut share) = (times.clone(), self.shares.iter().sum::<f64>(), 0.0);
        sorted.sort_unstable_by(f64::total_cmp);
        let firsts: Vec<usize> = (0..sorted.len()).filter(|&row| row == 0 || sorted[row - 1] < sorted[row]).collect();
        let (parts, mut cut) = (self.shares.len(), 0);
        if firsts.len() < parts {
            return Err(Error::data(format!(
                "column {column:?} has {} distinct times, but the folds need {parts}; use fewer folds, or finer times",
                firsts.len()
            )));
        }
        // Each part ends at the first change of time past its share, and has at least one time.
        let start_of_next = |(part, own): (usize, &f64)| {
            share += own;
            let goal = share / total * sorted.len() as f64;
            cut = firsts
                .partition_point(|&first| (first as f64) < goal)
                .max(cut + 1)
                .min(firsts.len() - parts + part + 1);
            sorted[firsts[cut]]
        };
        let starts: Vec<f64> = self.shares[..parts - 1].iter().enumerate().map(start_of_next).collect();
        Ok(times.iter().map(|time| starts.partition_point(|start| start <= time) as u16).collect())
    }

    fn parts(&self, frame: &DataFrame) -> Result<Parts> {
        let (count, draws, first_share) = (self.shares.len(), self.draws(), self.shares[0]);
        let listed = match &self.by {
            By::Chance if first_share == 1.0 => return Ok(Parts::Dealt(draws, count)),
            By::Chance => return Ok(Parts::Drawn(draws, first_share)),
            By::Given(name) => return Ok(Parts::Given(name.clone(), count)),
            By::Strata(column) => {
                let mut strata = members(frame, column)?;
                strata.iter_mut().for_each(|rows| rows.sort_by_cached_key(|&row| draws.bits(row as u64)));
                self.deal(strata.iter().flat_map(|rows| rows.chunks(1)), strata.iter().map(Vec::len).sum())
            }
            By::Groups(column) => {
                let mut groups = members(frame, column)?;
                groups.sort_by_cached_key(|rows| (Reverse(rows.len()), draws.bits(rows[0] as u64)));
                self.deal(groups.iter().map(Vec::as_slice), groups.iter().map(Vec::len).sum())
            }
            By::Time(column) => self.by_time(frame, column)?,
        };
        Ok(Parts::Listed(listed))
    }

    /// The training and the validation rows of each fold.
    pub fn split(&self, frame: &DataFrame) -> Result<Vec<[DataFrame; 2]>> {
        let (frame, index, in_time) = (frame.stable(), frame.unused_name("row"), matches!(self.by, By::Time(_)));
        let (parts, numbered, column) = match &self.by {
            By::Given(column) => (self.parts(&frame)?, frame, column),
            _ => (self.parts(&frame)?, frame.with_row_index(&index)?, &index),
        };
        let parts = Arc::new(parts);
        let rows = |fold: usize, validates: bool| {
            let fold = Fold { parts: parts.clone(), column: column.clone(), fold, validates, in_time };
            numbered.apply_all("fold", fold)?.drop((*column == index).then_some(column))
        };
        (self.first_validated..self.shares.len()).map(|fold| Ok([rows(fold, false)?, rows(fold, true)?])).collect()
    }
}
