//! Passes: how learners and graph algorithms compute.
//!
//! A pass is serialisable state. It goes to every partition, a kernel runs there, and the partial results
//! merge in partition order, so the answer does not depend on the number of threads. A learner is a loop over
//! passes on the driver, and sees its rows in no other way.
//!
//! - A [`Scan`] reads a frame once, batch by batch as it is decoded.
//! - [`Prepare`] turns each partition into a block that kernels like. The [`Prepared`] blocks stay in memory
//!   while the budget allows, and are otherwise rebuilt for each pass.
//! - A [`Pass`] runs on those blocks, with per-partition [`Scratch`] that it must be able to do without.
//! - [`Refine`] and [`Shuffle`] make new blocks from old ones, in place or across partitions.
//! - [`Tasks`] are independent jobs that each see all blocks.
//!
//! To run on a cluster, a type that implements one of these must be named in `tindra::register!`.

mod backend;
mod exchange;
mod prepared;
mod run;

pub(crate) mod away;

use arrow::array::RecordBatch;
pub use backend::Backend;
pub use prepared::Prepared;
pub use run::Scratch;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tindra_model::Result;

/// A value that could travel to another machine.
pub trait Portable: Serialize + DeserializeOwned + Send + Sync + 'static {}

impl<T: Serialize + DeserializeOwned + Send + Sync + 'static> Portable for T {}

/// The result of a [`Scan`] or a [`Pass`], and how partial results combine.
pub trait Reduce: Portable {
    /// The result.
    type Output: Portable;

    /// The result of no rows.
    fn zero(&self) -> Self::Output;

    /// Adds the result of later partitions.
    fn merge(&self, output: &mut Self::Output, later: Self::Output) -> Result<()>;
}

type Sink<'a, T> = &'a mut (dyn FnMut(T) -> Result<()> + Send);

/// All outputs that `produce` hands to its sink, merged in that order.
fn merged<R: Reduce>(reducer: &R, produce: impl FnOnce(Sink<R::Output>) -> Result<()>) -> Result<R::Output> {
    let mut merged = None;
    produce(&mut |output| match &mut merged {
        Some(merged) => reducer.merge(merged, output),
        None => {
            merged = Some(output);
            Ok(())
        }
    })?;
    Ok(merged.unwrap_or_else(|| reducer.zero()))
}

/// One pass over the batches of a frame; see [`DataFrame::run_scan`](crate::DataFrame::run_scan).
pub trait Scan: Reduce {
    /// Adds a batch, which is never empty.
    fn add(&self, output: &mut Self::Output, batch: &RecordBatch) -> Result<()>;
}

/// Where a block stands in its data set.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Partition {
    /// Its index.
    pub index: usize,
    /// The number of rows before it.
    pub first_row: u64,
    /// The number of rows that it was made from.
    pub rows: usize,
}

/// One pass over prepared blocks.
pub trait Pass: Reduce {
    /// The block that it reads.
    type Block: Send + Sync + 'static;
    /// What it keeps beside a block to save work in the next pass. This may be reset at any time.
    type Scratch: Default + Send + 'static;

    /// Promises that the outcome is the same in any order and grouping of the partitions, as with integer sums.
    /// Each thread then keeps one output for all its partitions.
    const ANY_ORDER: bool = false;

    /// Adds a block.
    fn add(
        &self,
        output: &mut Self::Output,
        block: &Self::Block,
        at: Partition,
        scratch: &mut Self::Scratch,
    ) -> Result<()>;

    /// The partitions that have work, ascending, if not all do.
    fn partitions(&self) -> Option<&[usize]> {
        None
    }

    /// Whether the work is too little to be worth waking other threads.
    fn is_light(&self) -> bool {
        false
    }

    /// How many blocks a thread should take at once, if each has little work and any order will do.
    fn blocks_at_once(&self) -> usize {
        1
    }

    /// Sees such blocks, with their indices, before any is added, so that their cache misses can overlap.
    fn fetch<'a>(&self, _blocks: impl Iterator<Item = (&'a Self::Block, usize)> + Clone) {}
}

/// The form in which a partition is kept between passes.
pub trait Layout: Portable {
    /// The form.
    type Block: Send + Sync + 'static;

    /// The heap bytes that a block holds.
    fn bytes(block: &Self::Block) -> usize;
}

/// Makes a block from a partition of a frame; see [`DataFrame::prepare`](crate::DataFrame::prepare).
pub trait Prepare: Layout {
    /// Whether passes give the same result in any order of the rows, so that a shuffle needs no sort after it.
    const ANY_ORDER: bool = false;

    /// Makes the block from non-empty batches.
    fn prepare(&self, batches: &mut dyn Iterator<Item = Result<RecordBatch>>) -> Result<Self::Block>;
}

/// Makes a block from another; see [`Prepared::refine`].
pub trait Refine: Layout {
    /// The block that it consumes.
    type Input: Send + Sync + 'static;

    /// Makes the block.
    fn refine(&self, input: Self::Input, at: Partition) -> Result<Self::Block>;
}

/// Shows a block as another; see [`Prepared::view`].
pub trait View: Portable {
    /// The block that it reads.
    type Input: Send + Sync + 'static;
    /// The block that it makes.
    type Block: Send + Sync + 'static;

    /// Makes the block.
    fn view(&self, input: &Self::Input) -> Self::Block;
}

/// Makes each new block from a piece of every old one; see [`Prepared::shuffle`].
pub trait Shuffle: Layout<Block: Portable> {
    /// The block that it reads.
    type Input: Send + Sync + 'static;
    /// What a piece is a list of. It must hold nothing on the heap.
    type Item: Portable;

    /// The number of new blocks.
    fn blocks(&self) -> usize;

    /// One piece for each new block.
    fn split(&self, input: &Self::Input) -> Vec<Vec<Self::Item>>;

    /// Makes a new block from its pieces, which are in the order of the old blocks. Empty ones may be left out.
    fn join(&self, index: usize, pieces: Vec<Vec<Self::Item>>) -> Self::Block;
}

/// Independent jobs that each need all the data; see [`Prepared::run_tasks`].
pub trait Tasks: Portable {
    /// The block that they read.
    type Block: Portable;
    /// The form in which the tasks of one machine share the blocks.
    type Shared: Sync;
    /// The result of one task.
    type Output: Portable;

    /// The number of tasks.
    fn count(&self) -> usize;

    /// The bytes that a running task needs beside the shared data.
    fn working_bytes(&self) -> usize;

    /// Joins all blocks, into about as many bytes.
    fn share(&self, blocks: &[&Self::Block]) -> Self::Shared;

    /// Runs one task.
    fn run(&self, shared: &Self::Shared, task: usize) -> Result<Self::Output>;
}
