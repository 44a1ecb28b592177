//! Keeps a plan's partitions once they have been computed. They go when the last frame that uses them does.

use std::io::Cursor;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use parking_lot::Mutex;
use tindra_model::Result;

use super::{Plan, Reader, Source};
use crate::StorageLevel;
use crate::engine::{Lease, SpillFile};

/// The bytes that batches hold.
pub(crate) fn bytes_of(batches: &[RecordBatch]) -> usize {
    let columns = batches.iter().flat_map(RecordBatch::columns);
    columns
        .map(|column| column.to_data().get_slice_memory_size().unwrap_or_else(|_| column.get_buffer_memory_size()))
        .sum()
}

enum Slot {
    Empty,
    Memory { batches: Vec<RecordBatch>, _lease: Lease },
    Disk(Range<u64>),
}

struct Partitions {
    slots: Vec<Mutex<Slot>>,
    /// Computes one partition. A plan that shuffles has none: its slots are all filled at once.
    compute: Option<Reader>,
}

pub(crate) struct CachedSource {
    plan: Plan,
    level: StorageLevel,
    /// Whether rows that come out of a shuffle are sorted first.
    canonical: bool,
    partitions: OnceLock<Partitions>,
    spill: SpillFile,
}

impl CachedSource {
    pub fn new(plan: Plan, level: StorageLevel, canonical: bool) -> Self {
        Self { plan, level, canonical, partitions: OnceLock::new(), spill: SpillFile::default() }
    }

    /// Two actions that race here both compute; holding a lock across parallel work could deadlock instead.
    fn prepared(&self) -> Result<&Partitions> {
        if let Some(partitions) = self.partitions.get() {
            return Ok(partitions);
        }
        let partitions = if self.plan.is_partitioned() {
            let (count, read) = self.plan.partitions()?;
            Partitions { slots: (0..count).map(|_| Mutex::new(Slot::Empty)).collect(), compute: Some(read) }
        } else {
            let parts = if self.canonical { self.plan.in_canonical_order()?.parts()? } else { self.plan.parts()? };
            let slots = self
                .plan
                .engine
                .map_ordered(parts, |part| self.store(&part?.collect::<Result<Vec<_>>>()?, true).map(Mutex::new))?;
            Partitions { slots, compute: None }
        };
        Ok(self.partitions.get_or_init(|| partitions))
    }

    fn store(&self, batches: &[RecordBatch], must_keep: bool) -> Result<Slot> {
        if self.level != StorageLevel::DiskOnly
            && let Some(lease) = self.plan.engine.storage.lease(bytes_of(batches))
        {
            return Ok(Slot::Memory { batches: batches.to_vec(), _lease: lease });
        }
        if self.level == StorageLevel::MemoryOnly && !must_keep {
            return Ok(Slot::Empty);
        }
        let mut writer = StreamWriter::try_new(vec![], &self.plan.schema())?;
        batches.iter().try_for_each(|batch| writer.write(batch))?;
        self.spill.append(&writer.into_inner()?).map(Slot::Disk)
    }

    fn read(&self, partition: usize) -> Result<Vec<RecordBatch>> {
        let partitions = self.prepared()?;
        // Held while computing, so that two readers of one partition read its source once.
        let mut slot = partitions.slots[partition].lock();
        match &*slot {
            Slot::Memory { batches, .. } => Ok(batches.clone()),
            Slot::Disk(range) => {
                Ok(StreamReader::try_new(Cursor::new(self.spill.read(range)?), None)?.collect::<Result<_, _>>()?)
            }
            Slot::Empty => {
                let computed = partitions.compute.as_ref().map(|compute| compute(partition)).transpose()?;
                let batches = computed.into_iter().flatten().collect::<Result<Vec<_>>>()?;
                *slot = self.store(&batches, false)?;
                Ok(batches)
            }
        }
    }
}

impl Source for CachedSource {
    fn describe(&self) -> String {
        let plan = self.plan.explain().unwrap_or_else(|error| error.to_string());
        format!("a cache ({}) of\n    {}", self.level.name(), plan.trim_end().replace('\n', "\n    "))
    }

    fn schema(&self) -> SchemaRef {
        self.plan.schema()
    }

    fn partitions(&self) -> Result<usize> {
        Ok(self.prepared()?.slots.len())
    }

    fn rows(&self) -> Option<usize> {
        self.plan.input_rows()
    }

    fn open(self: Arc<Self>, columns: Vec<usize>) -> Result<Reader> {
        Ok(Arc::new(move |partition| {
            let columns = columns.clone();
            Ok(Box::new(self.read(partition)?.into_iter().map(move |batch| Ok(batch.project(&columns)?))))
        }))
    }

    fn is_original(&self) -> bool {
        false
    }
}
