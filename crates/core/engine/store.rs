//! Keeps values in memory while the budget allows, and otherwise on disk.

use std::io::Cursor;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use tindra_model::{Error, Result};

use super::{Budget, Engine, Extent, Lease, Spill};
use crate::StorageLevel;
use crate::pass::Portable;

/// Values that go together. Their disk space is free once all are dropped.
pub(crate) struct Store {
    budget: Arc<Budget>,
    level: StorageLevel,
    spill: Spill,
}

pub(crate) enum Stored<T> {
    Memory { value: T, _lease: Lease },
    Disk(Extent),
}

/// The bytes that batches hold.
pub(crate) fn bytes_of(batches: &[RecordBatch]) -> usize {
    let columns = batches.iter().flat_map(RecordBatch::columns);
    columns
        .map(|column| column.to_data().get_slice_memory_size().unwrap_or_else(|_| column.get_buffer_memory_size()))
        .sum()
}

fn unserialisable<T>(cause: postcard::Error) -> Error {
    let name = std::any::type_name::<T>();
    Error::data(format!("{name} does not survive being serialised ({cause}); check its serde attributes"))
}

impl Store {
    pub fn new(engine: &Engine, level: StorageLevel) -> Self {
        Self { budget: engine.storage.clone(), level, spill: Spill::default() }
    }

    /// `None` if only memory may hold the value and it is full.
    fn put<T>(&self, value: T, bytes: usize, encode: impl FnOnce(T) -> Result<Vec<u8>>) -> Result<Option<Stored<T>>> {
        Ok(match (self.level, self.budget.lease(bytes)) {
            (StorageLevel::MemoryOnly, None) => None,
            (StorageLevel::DiskOnly, _) | (_, None) => Some(Stored::Disk(self.spill.append(&encode(value)?)?)),
            (_, Some(lease)) => Some(Stored::Memory { value, _lease: lease }),
        })
    }

    pub fn put_batches(&self, batches: Vec<RecordBatch>) -> Result<Option<Stored<Vec<RecordBatch>>>> {
        let Some(schema) = batches.first().map(RecordBatch::schema) else {
            return Ok(Some(Stored::Memory { value: batches, _lease: self.budget.insist(0) }));
        };
        let bytes = bytes_of(&batches);
        self.put(batches, bytes, |batches| {
            let mut writer = StreamWriter::try_new(Vec::with_capacity(bytes + bytes / 8), &schema)?;
            batches.into_iter().try_for_each(|batch| writer.write(&batch))?;
            Ok(writer.into_inner()?)
        })
    }

    /// Items are kept as bytes, which the budget can count.
    pub fn put_items<T: Portable>(&self, items: &[T]) -> Result<Option<Stored<Vec<u8>>>> {
        let mut bytes = postcard::to_stdvec(items).map_err(unserialisable::<T>)?;
        bytes.shrink_to_fit();
        let length = bytes.len();
        self.put(bytes, length, Ok)
    }
}

impl Stored<Vec<RecordBatch>> {
    pub fn batches(&self, columns: &[usize]) -> Result<Vec<RecordBatch>> {
        let batches: Result<_, _> = match self {
            Self::Memory { value, .. } => value.iter().map(|batch| batch.project(columns)).collect(),
            Self::Disk(extent) => StreamReader::try_new(Cursor::new(extent.read()?), Some(columns.into()))?.collect(),
        };
        Ok(batches?)
    }
}

impl Stored<Vec<u8>> {
    pub fn items<T: Portable>(&self) -> Result<Vec<T>> {
        match self {
            Self::Memory { value, .. } => postcard::from_bytes(value),
            Self::Disk(extent) => postcard::from_bytes(&extent.read()?),
        }
        .map_err(unserialisable::<T>)
    }
}
