//! Divides a partition's rows between new partitions.

use std::hash::BuildHasher;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::compute::interleave_record_batch;
use arrow::row::{RowConverter, Rows, SortField};
use foldhash::fast::RandomState;
use foldhash::quality::FixedState;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use tindra_model::Result;
use tindra_model::vector::numbers;

use crate::BATCH_ROWS;

/// Deals rows in turn, or by a hash of the columns `keys` if there are any.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Deal {
    pub count: usize,
    pub keys: Vec<usize>,
    /// Whether the one key is the partition itself.
    pub is_given: bool,
}

/// Each row's values in the columns `keys`, as bytes that are equal when the values are.
pub(crate) fn key_bytes(batch: &RecordBatch, keys: &[usize]) -> Result<Rows> {
    let columns: Vec<ArrayRef> = keys.iter().map(|&key| batch.column(key).clone()).collect();
    let fields = columns.iter().map(|column| SortField::new(column.data_type().clone())).collect();
    Ok(RowConverter::new(fields)?.convert_columns(&columns)?)
}

/// The rows of each group in their order, and the groups in order of first appearance. `groups` has one for each row.
pub(crate) fn group_rows<G: Eq + std::hash::Hash>(
    batches: &[RecordBatch],
    groups: impl Iterator<Item = G>,
) -> Result<Vec<(G, Vec<RecordBatch>)>> {
    let mut members = IndexMap::<G, Vec<(usize, usize)>, RandomState>::default();
    let places = batches.iter().enumerate().flat_map(|(nth, batch)| (0..batch.num_rows()).map(move |row| (nth, row)));
    groups.zip(places).for_each(|(group, place)| members.entry(group).or_default().push(place));
    let batches: Vec<&RecordBatch> = batches.iter().collect();
    let gather = |places: &[(usize, usize)]| Ok(interleave_record_batch(&batches, places)?);
    let group =
        |(group, places): (G, Vec<_>)| Ok((group, places.chunks(BATCH_ROWS).map(gather).collect::<Result<_>>()?));
    members.into_iter().map(group).collect()
}

impl Deal {
    /// The rows of the partition `index` that go to each new one.
    pub fn split(&self, index: usize, batches: &[RecordBatch]) -> Result<Vec<(usize, Vec<RecordBatch>)>> {
        if self.keys.is_empty() {
            let rows: usize = batches.iter().map(RecordBatch::num_rows).sum();
            return group_rows(batches, (index..index + rows).map(|turn| turn % self.count));
        }
        if self.is_given {
            let given = batches.iter().map(|batch| numbers(batch.column(self.keys[0]))).collect::<Result<Vec<_>>>()?;
            return group_rows(
                batches,
                given.iter().flatten().map(|&place| (place as i64).rem_euclid(self.count as i64) as usize),
            );
        }
        let keys = batches.iter().map(|batch| key_bytes(batch, &self.keys)).collect::<Result<Vec<_>>>()?;
        let target = |key: &[u8]| (FixedState::default().hash_one(key) % self.count as u64) as usize;
        group_rows(batches, keys.iter().flatten().map(|key| target(key.data())))
    }
}
