//! Keeps a plan's partitions once they have been computed. They go when the last frame that uses them does.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use parking_lot::Mutex;
use tindra_model::Result;

use super::deal::Deal;
use super::{Batches, Plan, Reader, Source, chain};
use crate::StorageLevel;
use crate::engine::{Once, Store, Stored};

/// Why partitions are kept.
pub(crate) enum Keep {
    /// As they are computed. If `canonical`, rows that come out of a shuffle are sorted first.
    Cached { level: StorageLevel, canonical: bool },
    /// To be the hashed side of joins.
    Broadcast,
    /// Because the rows of a partitioned plan have been dealt anew.
    Dealt(Deal),
}

/// The pieces of a partition.
type Pieces = Vec<Arc<Stored<Vec<RecordBatch>>>>;

struct Partitions {
    store: Store,
    slots: Vec<Mutex<Option<Pieces>>>,
    /// Computes one partition. A plan that shuffles has none: its slots are all filled at once.
    compute: Option<Reader>,
}

impl Partitions {
    fn lazy(plan: &Plan, level: StorageLevel) -> Result<Self> {
        let (count, read) = plan.partitions()?;
        let slots = (0..count).map(|_| Mutex::new(None)).collect();
        Ok(Self { store: Store::new(&plan.engine, level), slots, compute: Some(read) })
    }

    /// Runs the plan now. What it gives cannot be computed again in part, so memory alone will not do.
    fn eager(plan: &Plan, level: StorageLevel, deal: Option<&Deal>) -> Result<Self> {
        let level = if level == StorageLevel::MemoryOnly { StorageLevel::MemoryAndDisk } else { level };
        let (store, mut slots) = (Store::new(&plan.engine, level), vec![vec![]; deal.map_or(0, |deal| deal.count)]);
        let split = |(index, part): (usize, Result<Batches>)| {
            let batches = part?.collect::<Result<Vec<_>>>()?;
            let pieces = match deal {
                Some(deal) => deal.split(index, &batches)?,
                None => vec![(index, batches)],
            };
            pieces.into_iter().map(|(target, piece)| Ok((target, store.put_batches(piece)?))).collect()
        };
        plan.engine.for_each_ordered(plan.parts()?.enumerate(), split, |pieces: Vec<_>| {
            for (target, piece) in pieces {
                slots.resize(slots.len().max(target + 1), Pieces::new());
                slots[target].extend(piece.map(Arc::new));
            }
            Ok(())
        })?;
        Ok(Self { store, slots: slots.into_iter().map(|pieces| Mutex::new(Some(pieces))).collect(), compute: None })
    }

    fn read(&self, partition: usize, columns: Vec<usize>) -> Result<Batches> {
        // Held while computing, so that two readers of one partition read its source once.
        let mut slot = self.slots[partition].lock();
        if let (None, Some(compute)) = (&*slot, &self.compute) {
            let batches = compute(partition)?.collect::<Result<Vec<_>>>()?;
            *slot = self.store.put_batches(batches.clone())?.map(|stored| vec![Arc::new(stored)]);
            return Ok(Box::new(batches.into_iter().map(move |batch| Ok(batch.project(&columns)?))));
        }
        let pieces = slot.clone().into_iter().flatten();
        Ok(chain(pieces.map(move |piece| Ok(Box::new(piece.batches(&columns)?.into_iter().map(Ok)) as Batches))))
    }

    fn reader(self: Arc<Self>, columns: Vec<usize>) -> Reader {
        Arc::new(move |partition| self.read(partition, columns.clone()))
    }
}

pub(crate) struct CachedSource {
    plan: Plan,
    keep: Keep,
    partitions: Once<Arc<Partitions>>,
}

impl CachedSource {
    pub fn new(plan: Plan, keep: Keep) -> Self {
        Self { plan, keep, partitions: Once::default() }
    }

    fn prepared(&self) -> Result<Arc<Partitions>> {
        let (level, canonical) = match self.keep {
            Keep::Cached { level, canonical } => (level, canonical),
            _ => (StorageLevel::MemoryAndDisk, true),
        };
        self.partitions.get_or_make(|| {
            Ok(Arc::new(match &self.keep {
                Keep::Dealt(deal) => Partitions::eager(&self.plan, level, Some(deal))?,
                _ if self.plan.is_partitioned() => Partitions::lazy(&self.plan, level)?,
                _ if canonical => Partitions::eager(&self.plan.in_canonical_order()?, level, None)?,
                _ => Partitions::eager(&self.plan, level, None)?,
            }))
        })
    }
}

impl Source for CachedSource {
    fn describe(&self) -> String {
        self.plan.described_as(&match &self.keep {
            Keep::Cached { level, .. } => format!("a cache ({})", level.name()),
            Keep::Broadcast => "a broadcast".into(),
            Keep::Dealt(deal) => format!("{} partitions", deal.count),
        })
    }

    fn schema(&self) -> SchemaRef {
        self.plan.schema()
    }

    fn partitions(&self) -> Result<usize> {
        Ok(self.prepared()?.slots.len())
    }

    fn rows(&self) -> Option<usize> {
        if matches!(self.keep, Keep::Broadcast) { Some(1) } else { self.plan.input_rows() }
    }

    fn open(self: Arc<Self>, columns: Vec<usize>) -> Result<Reader> {
        Ok(self.prepared()?.reader(columns))
    }

    fn is_original(&self) -> bool {
        false
    }

    fn release(&self) -> Option<Plan> {
        matches!(self.keep, Keep::Cached { .. }).then(|| {
            self.partitions.forget();
            self.plan.clone()
        })
    }
}

/// A plan's rows on disk, without the plan.
pub(crate) struct Checkpoint {
    schema: SchemaRef,
    rows: Option<usize>,
    partitions: Arc<Partitions>,
}

impl Checkpoint {
    pub fn new(plan: &Plan) -> Result<Self> {
        let partitions = Partitions::eager(&plan.in_canonical_order()?, StorageLevel::DiskOnly, None)?;
        Ok(Self { schema: plan.schema(), rows: plan.input_rows(), partitions: Arc::new(partitions) })
    }
}

impl Source for Checkpoint {
    fn describe(&self) -> String {
        "a checkpoint".into()
    }

    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn partitions(&self) -> Result<usize> {
        Ok(self.partitions.slots.len())
    }

    fn rows(&self) -> Option<usize> {
        self.rows
    }

    fn open(self: Arc<Self>, columns: Vec<usize>) -> Result<Reader> {
        Ok(self.partitions.clone().reader(columns))
    }

    fn is_original(&self) -> bool {
        false
    }
}
