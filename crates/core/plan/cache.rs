//! Keeps a plan's partitions once they have been computed. They go when the last frame that uses them does.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tindra_model::Result;
use tindra_model::format::TableVersion;

use super::deal::Deal;
use super::{Batches, Opener, Plan, Reader, Rows, Shipped, Source, chain, stored};
use crate::StorageLevel;
use crate::engine::{Engine, Journal, Once, Store, Stored, batches_to_bytes};
use crate::remote::{Recipe, Remote, Site, Splitter, Ticket};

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
    journal: Arc<Journal>,
    slots: Vec<Mutex<Option<Pieces>>>,
    /// Computes one partition. A plan that shuffles has none: its slots are all filled at once.
    compute: Option<Reader>,
}

impl Partitions {
    fn lazy(engine: &Engine, count: usize, read: Reader, level: StorageLevel) -> Self {
        let slots = (0..count).map(|_| Mutex::new(None)).collect();
        Self { store: Store::new(engine, level), journal: engine.journal.clone(), slots, compute: Some(read) }
    }

    /// What the plan gives cannot be computed again in part, so memory alone will not do.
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
        Ok(Self {
            store,
            journal: plan.engine.journal.clone(),
            slots: slots.into_iter().map(|pieces| Mutex::new(Some(pieces))).collect(),
            compute: None,
        })
    }

    fn read(&self, partition: usize, columns: Vec<usize>) -> Result<Batches> {
        // Held while computing, so that two readers of one partition read its source once.
        let mut slot = self.slots[partition].lock();
        self.journal.count_cache(slot.is_some());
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

#[derive(Serialize, Deserialize)]
struct Cache(Ticket<Reader>, usize, StorageLevel);

impl Recipe for Cache {
    type Made = Opener;

    fn make(self, site: &Site) -> Result<Opener> {
        let kept = Arc::new(Partitions::lazy(site.engine(), self.1, Reader::clone(&*site.get(&self.0)?), self.2));
        Ok(Arc::new(move |columns| Ok(kept.clone().reader(columns))))
    }
}

#[derive(Serialize, Deserialize)]
struct Dealer(Ticket<Reader>, Deal);

impl Recipe for Dealer {
    type Made = Splitter;

    fn make(self, site: &Site) -> Result<Splitter> {
        let read = site.get(&self.0)?;
        Ok(Arc::new(move |index| {
            let pieces = self.1.split(index, &read(index)?.collect::<Result<Vec<_>>>()?)?;
            pieces.into_iter().map(|(target, piece)| Ok((target, batches_to_bytes(piece)?))).collect()
        }))
    }
}

crate::register! { recipe: Cache, Dealer; }

/// Partitions that this machine or a cluster keeps.
#[derive(Clone)]
enum Kept {
    Here(Arc<Partitions>),
    Away(Shipped),
}

impl Kept {
    /// Keeps each partition where it is first computed.
    fn lazy(engine: &Engine, count: usize, rows: Rows, level: StorageLevel) -> Result<Self> {
        match rows {
            Rows::Here(read) => Ok(Self::Here(Arc::new(Partitions::lazy(engine, count, read, level)))),
            Rows::Away(remote, rows) => Shipped::new(&remote, count, Cache(rows, count, level)).map(Self::Away),
        }
    }

    /// Runs the plan now. On a cluster the rows go to the shared storage, and executors cache them from there.
    fn eager(plan: &Plan, level: StorageLevel, deal: Option<&Deal>) -> Result<Self> {
        let Some(remote) = &plan.engine.remote else {
            return Ok(Self::Here(Arc::new(Partitions::eager(plan, level, deal)?)));
        };
        let shipped = stored::ship(remote, deal.map_or_else(|| plan.store(remote), |deal| dealt(remote, plan, deal))?)?;
        if level == StorageLevel::DiskOnly {
            return Ok(Self::Away(shipped));
        }
        Self::lazy(
            &plan.engine,
            shipped.count,
            shipped.open((0..plan.schema().fields().len()).collect())?,
            StorageLevel::MemoryOnly,
        )
    }

    fn count(&self) -> usize {
        match self {
            Self::Here(partitions) => partitions.slots.len(),
            Self::Away(shipped) => shipped.count,
        }
    }

    fn open(&self, columns: Vec<usize>) -> Result<Rows> {
        match self {
            Self::Here(partitions) => Ok(Rows::Here(partitions.clone().reader(columns))),
            Self::Away(shipped) => shipped.open(columns),
        }
    }
}

fn dealt(remote: &Arc<Remote>, plan: &Plan, deal: &Deal) -> Result<crate::remote::Pieces> {
    let input = plan.partitions()?;
    remote.exchange(remote.define(Dealer(input.rows.ticket(), deal.clone()))?, input.count, deal.count)
}

pub(crate) struct CachedSource {
    plan: Plan,
    keep: Keep,
    partitions: Once<Kept>,
}

impl CachedSource {
    pub fn new(plan: Plan, keep: Keep) -> Self {
        Self { plan, keep, partitions: Once::default() }
    }

    fn prepared(&self) -> Result<Kept> {
        let (level, canonical) = match self.keep {
            Keep::Cached { level, canonical } => (level, canonical),
            _ => (StorageLevel::MemoryAndDisk, true),
        };
        self.partitions.get_or_make(|| match &self.keep {
            Keep::Dealt(deal) => Kept::eager(&self.plan, level, Some(deal)),
            _ if self.plan.is_partitioned() => {
                self.plan.partitions().and_then(|input| Kept::lazy(&input.engine, input.count, input.rows, level))
            }
            _ if canonical => Kept::eager(&self.plan.in_canonical_order()?, level, None),
            _ => Kept::eager(&self.plan, level, None),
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

    fn versions(&self) -> Vec<TableVersion> {
        self.plan.versions()
    }

    fn schema(&self) -> SchemaRef {
        self.plan.schema()
    }

    fn partitions(&self) -> Result<usize> {
        Ok(self.prepared()?.count())
    }

    fn rows(&self) -> Option<usize> {
        if matches!(self.keep, Keep::Broadcast) { Some(1) } else { self.plan.input_rows() }
    }

    fn open(self: Arc<Self>, columns: Vec<usize>) -> Result<Rows> {
        self.prepared()?.open(columns)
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
    versions: Vec<TableVersion>,
    partitions: Kept,
}

impl Checkpoint {
    pub fn new(plan: &Plan) -> Result<Self> {
        let partitions = Kept::eager(&plan.in_canonical_order()?, StorageLevel::DiskOnly, None)?;
        Ok(Self { schema: plan.schema(), rows: plan.input_rows(), versions: plan.versions(), partitions })
    }
}

impl Source for Checkpoint {
    fn describe(&self) -> String {
        "a checkpoint".into()
    }

    fn versions(&self) -> Vec<TableVersion> {
        self.versions.clone()
    }

    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn partitions(&self) -> Result<usize> {
        Ok(self.partitions.count())
    }

    fn rows(&self) -> Option<usize> {
        self.rows
    }

    fn open(self: Arc<Self>, columns: Vec<usize>) -> Result<Rows> {
        self.partitions.open(columns)
    }

    fn is_original(&self) -> bool {
        false
    }
}
