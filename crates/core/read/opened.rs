//! A file or an object that can be read from any offset.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use indexmap::IndexMap;
use parking_lot::Mutex;
use parquet::file::reader::{ChunkReader, Length};
use tindra_model::storage::{self, Objects, Stamp};
use tindra_model::{Error, Result};

const BLOCK_BYTES: u64 = 256 << 10;
/// The most blocks that a request fetches beyond those asked for.
const MOST_AHEAD: u64 = 32;
/// The blocks that an open object keeps.
const KEPT_BLOCKS: usize = 512;

/// A file as it was when the frame was opened. It is not held open, since there may be thousands.
pub(super) struct Snapshot {
    pub path: PathBuf,
    absolute: PathBuf,
    stamp: Stamp,
}

pub(super) fn changed(path: &Path) -> Error {
    Error::file(path, "the file has changed since it was opened; read it again")
}

/// Opens a file, with its stamp as it is now. An object gets the `known` stamp, which each of its reads must match.
fn open(path: &Path, absolute: &Path, known: Option<&Stamp>) -> Result<(Opened, Stamp)> {
    if let Some(objects) = storage::objects(absolute)? {
        let stamp = known.cloned().map_or_else(|| storage::stamp(absolute), Ok)?;
        let object = Object { objects, url: absolute.into(), stamp: stamp.clone(), blocks: Mutex::default() };
        return Ok((Opened::Object(Arc::new(object), 0), stamp));
    }
    let stamped = |file: File| file.metadata().map(|metadata| (Opened::File(file), metadata.into()));
    File::open(absolute).and_then(stamped).map_err(|cause| Error::file(path, cause))
}

impl Snapshot {
    pub fn take(path: &Path) -> Result<(Self, Opened)> {
        let absolute = storage::absolute(path)?;
        let (opened, stamp) = open(path, &absolute, None)?;
        Ok((Self { path: path.into(), absolute, stamp }, opened))
    }

    pub fn bytes(&self) -> u64 {
        self.stamp.bytes
    }

    pub fn reopen(&self) -> Result<Opened> {
        let (opened, stamp) = open(&self.path, &self.absolute, Some(&self.stamp))?;
        if stamp == self.stamp { Ok(opened) } else { Err(changed(&self.path)) }
    }
}

pub(super) struct Object {
    objects: &'static dyn Objects,
    url: PathBuf,
    stamp: Stamp,
    /// The oldest first.
    blocks: Mutex<IndexMap<u64, Bytes>>,
}

impl Object {
    /// Some of the `wanted` bytes from `start`. The longer a run of blocks has been read, the more are fetched ahead.
    fn bytes(&self, start: u64, wanted: usize) -> io::Result<Bytes> {
        let (first, mut blocks) = (start / BLOCK_BYTES, self.blocks.lock());
        if start >= self.stamp.bytes {
            return Ok(Bytes::new());
        }
        if !blocks.contains_key(&first) {
            let ahead =
                (0..first).rev().take(MOST_AHEAD as usize).take_while(|block| blocks.contains_key(block)).count();
            let most =
                (start + wanted as u64).div_ceil(BLOCK_BYTES).clamp(first + 1, first + MOST_AHEAD) + ahead as u64;
            let end = (first..most).find(|block| blocks.contains_key(block)).unwrap_or(most);
            let range = first * BLOCK_BYTES..(end * BLOCK_BYTES).min(self.stamp.bytes);
            let fetched = Bytes::from(self.objects.read(&self.url, Some((range, &self.stamp)))?);
            let excess = blocks.len().saturating_sub(KEPT_BLOCKS);
            blocks.drain(..excess);
            blocks.extend((first..).zip(fetched.chunks(BLOCK_BYTES as usize).map(|block| fetched.slice_ref(block))));
        }
        let block = blocks.get(&first).ok_or(io::ErrorKind::UnexpectedEof)?;
        let offset = ((start % BLOCK_BYTES) as usize).min(block.len());
        Ok(block.slice(offset..block.len().min(offset + wanted)))
    }
}

pub(super) enum Opened {
    File(File),
    /// With the position.
    Object(Arc<Object>, u64),
}

impl Opened {
    /// False for a pipe.
    pub fn can_seek(&self) -> io::Result<bool> {
        if let Self::File(file) = self { Ok(file.metadata()?.is_file()) } else { Ok(true) }
    }

    /// Appends up to `length` bytes from `offset`, and returns their number.
    pub fn read_at(&mut self, offset: u64, length: usize, bytes: &mut Vec<u8>) -> io::Result<usize> {
        self.seek(SeekFrom::Start(offset))?;
        match self {
            // A file can fill memory that has not been cleared.
            Self::File(file) => file.take(length as u64).read_to_end(bytes),
            Self::Object(..) => self.take(length as u64).read_to_end(bytes),
        }
    }

    fn starting_at(&self, offset: u64) -> io::Result<io::BufReader<Self>> {
        let mut copy = match self {
            Self::File(file) => Self::File(file.try_clone()?),
            Self::Object(object, _) => Self::Object(object.clone(), 0),
        };
        copy.seek(SeekFrom::Start(offset)).map(|_| io::BufReader::new(copy))
    }
}

impl Read for Opened {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::File(file) => file.read(buffer),
            Self::Object(object, position) => {
                let bytes = object.bytes(*position, buffer.len())?;
                buffer[..bytes.len()].copy_from_slice(&bytes);
                *position += bytes.len() as u64;
                Ok(bytes.len())
            }
        }
    }
}

impl Seek for Opened {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        match self {
            Self::File(file) => file.seek(to),
            Self::Object(object, position) => {
                let moved = match to {
                    SeekFrom::Start(offset) => Some(offset),
                    SeekFrom::End(offset) => object.stamp.bytes.checked_add_signed(offset),
                    SeekFrom::Current(offset) => position.checked_add_signed(offset),
                };
                *position = moved.ok_or(io::ErrorKind::InvalidInput)?;
                Ok(*position)
            }
        }
    }
}

impl Length for Opened {
    fn len(&self) -> u64 {
        match self {
            Self::File(file) => Length::len(file),
            Self::Object(object, _) => object.stamp.bytes,
        }
    }
}

impl ChunkReader for Opened {
    type T = io::BufReader<Self>;

    fn get_read(&self, start: u64) -> parquet::errors::Result<Self::T> {
        Ok(self.starting_at(start)?)
    }

    fn get_bytes(&self, start: u64, length: usize) -> parquet::errors::Result<Bytes> {
        match self {
            Self::File(file) => ChunkReader::get_bytes(file, start, length),
            Self::Object(..) => Ok(orc_rust::reader::ChunkReader::get_bytes(self, start, length as u64)?),
        }
    }
}

impl orc_rust::reader::ChunkReader for Opened {
    type T = io::BufReader<Self>;

    fn len(&self) -> u64 {
        Length::len(self)
    }

    fn get_read(&self, start: u64) -> io::Result<Self::T> {
        self.starting_at(start)
    }
}
