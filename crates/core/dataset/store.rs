//! Items kept as bytes, which the budget can count and a disk can hold.

use std::ops::Range;
use std::sync::Arc;

use tindra_model::{Error, Result};

use crate::engine::{Budget, Lease, SpillFile};
use crate::pass::Portable;
use crate::{Session, StorageLevel};

pub(super) struct Store {
    budget: Arc<Budget>,
    level: StorageLevel,
    spill: SpillFile,
}

pub(super) enum Stored {
    Memory { bytes: Vec<u8>, _lease: Lease },
    Disk(Range<u64>),
}

fn failed<T>(cause: impl std::fmt::Display) -> Error {
    Error::data(format!(
        "{} does not survive being serialised ({cause}); check its serde attributes",
        std::any::type_name::<T>()
    ))
}

impl Store {
    pub fn new(session: &Session, level: StorageLevel) -> Self {
        Self { budget: session.engine.storage.clone(), level, spill: SpillFile::default() }
    }

    /// `None` if only memory may hold the items and it is full.
    pub fn put<T: Portable>(&self, items: &[T]) -> Result<Option<Stored>> {
        let mut bytes = postcard::to_stdvec(items).map_err(failed::<T>)?;
        bytes.shrink_to_fit();
        match (self.level, self.budget.lease(bytes.len())) {
            (StorageLevel::MemoryOnly, None) => Ok(None),
            (StorageLevel::DiskOnly, _) | (_, None) => Ok(Some(Stored::Disk(self.spill.append(&bytes)?))),
            (_, Some(lease)) => Ok(Some(Stored::Memory { bytes, _lease: lease })),
        }
    }

    pub fn get<T: Portable>(&self, stored: &Stored) -> Result<Vec<T>> {
        match stored {
            Stored::Memory { bytes, .. } => postcard::from_bytes(bytes),
            Stored::Disk(range) => postcard::from_bytes(&self.spill.read(range)?),
        }
        .map_err(failed::<T>)
    }
}
