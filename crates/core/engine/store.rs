//! Keeps values in memory while the budget allows, and otherwise on disk.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use serde::Serialize;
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

fn unserialisable<T: ?Sized>(cause: impl std::fmt::Display) -> Error {
    let name = std::any::type_name::<T>();
    Error::data(format!("{name} does not survive being serialised ({cause}); check its serde attributes"))
}

/// A compact form, for data in bulk.
pub(crate) fn to_bytes<T: Serialize + ?Sized>(value: &T) -> Result<Vec<u8>> {
    postcard::to_vec(value).map_err(unserialisable::<T>)
}

pub(crate) fn from_bytes<T: Portable>(bytes: &[u8]) -> Result<T> {
    postcard::from_bytes_exact(bytes).map_err(unserialisable::<T>)
}

/// One or more batches as an Arrow stream.
pub(crate) fn batches_to_bytes(batches: Vec<RecordBatch>) -> Result<Vec<u8>> {
    let bytes = bytes_of(&batches);
    let mut writer = StreamWriter::try_new(Vec::with_capacity(bytes + bytes / 8), batches[0].schema_ref())?;
    batches.into_iter().try_for_each(|batch| writer.write(&batch))?;
    Ok(writer.into_inner()?)
}

/// These columns of such a stream, or all.
pub(crate) fn batches_from(bytes: &[u8], columns: Option<Vec<usize>>) -> Result<Vec<RecordBatch>> {
    Ok(StreamReader::try_new(bytes, columns)?.collect::<Result<_, _>>()?)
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
        if batches.is_empty() {
            return Ok(Some(Stored::Memory { value: batches, _lease: self.budget.insist(0) }));
        }
        let bytes = bytes_of(&batches);
        self.put(batches, bytes, batches_to_bytes)
    }

    /// Items are kept as bytes, which the budget can count.
    pub fn put_items<T: Portable>(&self, items: &[T]) -> Result<Option<Stored<Vec<u8>>>> {
        let mut bytes = to_bytes(items)?;
        bytes.shrink_to_fit();
        let length = bytes.len();
        self.put(bytes, length, Ok)
    }
}

impl Stored<Vec<RecordBatch>> {
    pub fn batches(&self, columns: &[usize]) -> Result<Vec<RecordBatch>> {
        match self {
            Self::Memory { value, .. } => value.iter().map(|batch| Ok(batch.project(columns)?)).collect(),
            Self::Disk(extent) => batches_from(&extent.read()?, Some(columns.into())),
        }
    }
}

impl Stored<Vec<u8>> {
    pub fn items<T: Portable>(&self) -> Result<Vec<T>> {
        match self {
            Self::Memory { value, .. } => from_bytes(value),
            Self::Disk(extent) => from_bytes(&extent.read()?),
        }
    }
}
