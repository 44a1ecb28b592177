//! Partitions in the form that kernels read, under the memory budget.

use std::sync::Arc;

use tindra_model::Result;

use super::away::{self, Away};
use super::exchange::exchange;
use super::{Partition, Prepare, Refine, Shuffle, View};
use crate::engine::{Engine, Lease};
use crate::plan::{Batches, Partitioned, Rows, starts};
use crate::{DataFrame, StorageLevel};

type Rebuild<B> = Arc<dyn Fn(usize) -> Result<B> + Send + Sync>;

pub(super) enum Slot<B> {
    Resident { block: B, bytes: usize, _lease: Lease },
    Dropped(Rebuild<B>),
}

impl<B> Slot<B> {
    fn new(engine: &Engine, block: B, bytes: usize, rebuild: Option<&Rebuild<B>>) -> Self {
        match (engine.storage.lease(bytes), rebuild) {
            (None, Some(rebuild)) => Self::Dropped(rebuild.clone()),
            (lease, _) => {
                Self::Resident { block, bytes, _lease: lease.unwrap_or_else(|| engine.storage.insist(bytes)) }
            }
        }
    }

    pub fn with<R>(&self, index: usize, work: impl FnOnce(&B) -> Result<R>) -> Result<R> {
        match self {
            Self::Resident { block, .. } => work(block),
            Self::Dropped(rebuild) => work(&rebuild(index)?),
        }
    }

    pub fn resident(&self) -> Option<&B> {
        if let Self::Resident { block, .. } = self { Some(block) } else { None }
    }

    fn into_block(self, index: usize) -> Result<B> {
        match self {
            Self::Resident { block, .. } => Ok(block),
            Self::Dropped(rebuild) => rebuild(index),
        }
    }
}

/// One block for each partition. Its memory is freed when it is dropped.
pub struct Prepared<B> {
    pub(super) engine: Arc<Engine>,
    pub(super) slots: Vec<Slot<B>>,
    pub(super) partitions: Arc<[Partition]>,
    /// `None` after a shuffle: blocks that are refined from its own all stay in memory.
    pub(super) rebuild: Option<Rebuild<B>>,
    /// On a cluster, this stands for the slots.
    pub(super) away: Option<Away<B>>,
}

/// A partition's block, and its number of rows.
pub(super) fn prepare_block<P: Prepare>(layout: &P, batches: Batches) -> Result<(P::Block, usize)> {
    let mut rows = 0;
    let block =
        layout.prepare(&mut batches.inspect(|batch| rows += batch.as_ref().map_or(0, |batch| batch.num_rows())));
    Ok((block?, rows))
}

impl DataFrame {
    /// Reads every partition and turns it into a block.
    pub fn prepare<P: Prepare>(&self, layout: P) -> Result<Prepared<P::Block>> {
        let mut step = self.plan.engine.step_of::<P>("prepare")?;
        self.blocks(layout).inspect(|blocks| step.rows = Some(blocks.rows()))
    }

    fn blocks<P: Prepare>(&self, layout: P) -> Result<Prepared<P::Block>> {
        let frame = if self.plan.is_partitioned() {
            self.clone()
        } else {
            self.stored(StorageLevel::MemoryAndDisk, !P::ANY_ORDER)
        };
        let Partitioned { engine, count, rows } = frame.plan.partitions()?;
        let read = match rows {
            Rows::Here(read) => read,
            Rows::Away(remote, rows) => return away::prepare((&engine, &remote), (count, rows), layout),
        };
        let layout = engine.backend.carry(layout)?;
        let build = Arc::new(move |index| prepare_block(&layout, read(index)?));
        let again = build.clone();
        let rebuild: Rebuild<P::Block> = Arc::new(move |index| again(index).map(|(block, _)| block));
        let progress = engine.progress("reading", count);
        let built = engine.map_ordered(0..count, |index| {
            let (block, rows) = build(index)?;
            let bytes = P::bytes(&block);
            progress.advance(1);
            Ok((Slot::new(&engine, block, bytes, Some(&rebuild)), rows))
        })?;
        let (slots, rows): (Vec<_>, Vec<usize>) = built.into_iter().unzip();
        Ok(Prepared { engine, slots, partitions: number(&rows), rebuild: Some(rebuild), away: None })
    }
}

pub(super) fn number(rows: &[usize]) -> Arc<[Partition]> {
    let partition = |(index, (first_row, &rows))| Partition { index, first_row, rows };
    starts(rows).into_iter().zip(rows).enumerate().map(partition).collect()
}

impl<B: Send + Sync + 'static> Prepared<B> {
    pub(super) fn away(engine: &Arc<Engine>, partitions: Arc<[Partition]>, away: Away<B>) -> Self {
        Self { engine: engine.clone(), slots: vec![], partitions, rebuild: None, away: Some(away) }
    }

    /// The number of rows that the blocks were made from; 0 after a shuffle.
    pub fn rows(&self) -> u64 {
        self.partitions.last().map_or(0, |last| last.first_row + last.rows as u64)
    }

    /// Turns each block into another, freeing the old one as it goes.
    pub fn refine<R: Refine<Input = B>>(self, layout: R) -> Result<Prepared<R::Block>> {
        let _step = self.engine.step_of::<R>("refine")?;
        if let Some(away) = &self.away {
            return away.refine(&self, layout);
        }
        let Self { engine, slots, partitions, rebuild, .. } = self;
        let (layout, at) = (engine.backend.carry(layout)?, partitions.clone());
        let refine = Arc::new(move |input, index: usize| layout.refine(input, at[index]));
        let again = refine.clone();
        let rebuild = rebuild.map(|input| Arc::new(move |index| again(input(index)?, index)) as Rebuild<R::Block>);
        let slots = engine.map_ordered(slots.into_iter().enumerate(), |(index, slot)| {
            let block = refine(slot.into_block(index)?, index)?;
            let bytes = R::bytes(&block);
            Ok(Slot::new(&engine, block, bytes, rebuild.as_ref()))
        })?;
        Ok(Prepared { engine, slots, partitions, rebuild, away: None })
    }

    /// Blocks that take no memory, since each is made from one of these whenever a pass needs it.
    pub fn view<V: View<Input = B>>(self: &Arc<Self>, view: V) -> Result<Prepared<V::Block>> {
        if let Some(away) = &self.away {
            return away.view(self, view);
        }
        let (whole, view) = (self.clone(), self.engine.backend.carry(view)?);
        let rebuild: Rebuild<V::Block> =
            Arc::new(move |index| whole.slots[index].with(index, |block| Ok(view.view(block))));
        let slots = self.slots.iter().map(|_| Slot::Dropped(rebuild.clone())).collect();
        Ok(Prepared {
            engine: self.engine.clone(),
            slots,
            partitions: self.partitions.clone(),
            rebuild: Some(rebuild),
            away: None,
        })
    }

    /// Makes new blocks, each from a piece of every block. What does not fit the budget goes to disk.
    pub fn shuffle<S: Shuffle<Input = B>>(&self, layout: S) -> Result<Prepared<S::Block>> {
        let _step = self.engine.step_of::<S>("shuffle")?;
        match &self.away {
            Some(away) => away.shuffle(self, layout),
            None => exchange(&self.engine, self.slots.iter(), &layout),
        }
    }

    /// The same, freeing each old block as soon as it is split, so that its memory serves for the pieces.
    pub fn into_shuffled<S: Shuffle<Input = B>>(self, layout: S) -> Result<Prepared<S::Block>> {
        if self.away.is_some() {
            return self.shuffle(layout);
        }
        let _step = self.engine.step_of::<S>("shuffle")?;
        exchange(&self.engine, self.slots.into_iter(), &layout)
    }
}
