//! Bytes on the storage that a cluster shares.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use tindra_model::{Error, Result, storage};

use super::Remote;

/// A folder that lasts until the driver drops its last copy.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Space {
    path: PathBuf,
    #[serde(skip)]
    _claim: Option<Arc<Claim>>,
}

struct Claim {
    path: PathBuf,
    _remote: Arc<Remote>,
}

impl Drop for Claim {
    fn drop(&mut self) {
        // Whatever is left goes when the session ends.
        let _ = storage::remove_folder(&self.path);
    }
}

impl Remote {
    pub fn space(self: &Arc<Self>) -> Space {
        let path = self.cluster.folder().join(self.spaces.fetch_add(1, Relaxed).to_string());
        Space { _claim: Some(Arc::new(Claim { path: path.clone(), _remote: self.clone() })), path }
    }
}

impl Space {
    /// Writes a file whole or not at all.
    pub fn put(&self, name: &str, pieces: &[impl AsRef<[u8]>]) -> Result<()> {
        let pieces: Vec<_> = pieces.iter().map(|piece| serde_bytes::Bytes::new(piece.as_ref())).collect();
        let mut bytes = Vec::with_capacity(pieces.iter().map(|piece| piece.len() + 10).sum::<usize>() + 10);
        let path = self.path.join(name);
        postcard::to_extend(&pieces, &mut bytes).map_err(|cause| Error::file(&path, cause))?;
        storage::write(&path, &bytes)
    }

    pub fn get(&self, name: &str) -> Result<Vec<Bytes>> {
        let path = self.path.join(name);
        let bytes = Bytes::from(storage::read(&path, u64::MAX)?);
        let pieces: Vec<&[u8]> = postcard::from_bytes_exact(&bytes).map_err(|cause| Error::file(&path, cause))?;
        Ok(pieces.into_iter().map(|piece| bytes.slice_ref(piece)).collect())
    }
}

/// Partitions that each have a file of pieces, unless they are empty.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Pieces {
    pub space: Space,
    pub files: Arc<[Option<String>]>,
}

impl Pieces {
    pub fn get(&self, partition: usize) -> Result<Vec<Bytes>> {
        self.files[partition].as_ref().map_or(Ok(vec![]), |name| self.space.get(name))
    }
}

/// Bytes that go through the scheduler only if they are few.
#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Parcel {
    Inline(Arc<ByteBuf>),
    Stored(Space),
}

const PARCEL: &str = "parcel";

impl Parcel {
    pub fn new(remote: &Arc<Remote>, bytes: Vec<u8>, most_inline: usize) -> Result<Self> {
        if bytes.len() <= most_inline {
            return Ok(Self::Inline(Arc::new(bytes.into())));
        }
        let space = remote.space();
        space.put(PARCEL, &[bytes]).map(|()| Self::Stored(space))
    }

    pub fn open<R>(&self, read: impl FnOnce(&[u8]) -> Result<R>) -> Result<R> {
        match self {
            Self::Inline(bytes) => read(bytes),
            Self::Stored(space) => read(&space.get(PARCEL)?.pop().unwrap_or_default()),
        }
    }
}
