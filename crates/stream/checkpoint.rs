//! What a query needs to go on after a crash. `docs/streaming.md` specifies the files.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use arrow::array::RecordBatch;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tindra_model::{Error, ErrorKind, Result, atomic, storage};

/// The version that this release writes, and the newest that it reads.
const VERSION: u32 = 1;
const MAGIC: &str = "tindra-checkpoint";
const COMMITTED: &str = "committed";
const PLANNED: &str = "planned";
const LOCK: &str = "lock";

/// Where a query stands after the batches that it has finished.
#[derive(Serialize, Deserialize)]
pub struct Committed {
    /// Tells this query's output from any other's.
    pub id: String,
    pub source: String,
    pub aggregation: Option<String>,
    /// The number of the next batch.
    pub batch: u64,
    pub position: Value,
    pub watermark: Option<i64>,
}

/// What a batch reads. It is saved before the batch writes anything.
#[derive(Serialize, Deserialize)]
struct Planned {
    batch: u64,
    range: Value,
}

pub struct Checkpoint {
    folder: PathBuf,
    /// Held while the query runs. The system lets go of it when the process dies.
    _lock: File,
}

/// Waits until a folder's names are on the disk.
pub fn sync_folder(folder: &Path) -> io::Result<()> {
    if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) }
}

impl Checkpoint {
    pub fn open(folder: &Path) -> Result<Self> {
        if storage::scheme(folder).is_some() {
            return Err(Error::file(
                folder,
                "a checkpoint needs a folder that can be locked; give one on a file system",
            ));
        }
        let failed = |cause: io::Error| Error::file(folder, cause);
        let entries: Vec<fs::DirEntry> =
            fs::create_dir_all(folder).and_then(|()| fs::read_dir(folder)?.collect()).map_err(failed)?;
        if !entries.is_empty() && !folder.join(LOCK).exists() && !folder.join(COMMITTED).exists() {
            return Err(Error::file(folder, "this holds other files than a checkpoint's; give a new folder"));
        }
        let lock = File::options().append(true).create(true).open(folder.join(LOCK)).map_err(failed)?;
        lock.try_lock().map_err(|cause| match cause {
            TryLockError::WouldBlock => {
                Error::file(folder, "another query is running with this checkpoint; stop it first")
            }
            TryLockError::Error(cause) => failed(cause),
        })?;
        let drafts = entries.iter().filter(|entry| entry.file_name().to_string_lossy().starts_with(".tindra-"));
        drafts.for_each(|draft| _ = fs::remove_file(draft.path()));
        Ok(Self { folder: folder.into(), _lock: lock })
    }

    pub fn refusal(&self, cause: impl std::fmt::Display) -> Error {
        Error::new(ErrorKind::Format, format!("{}: {cause}", self.folder.display()))
    }

    fn write(&self, name: &str, head: &impl Serialize, state: Option<&RecordBatch>) -> Result<()> {
        let mut body = serde_json::to_vec(head).map_err(io::Error::from)?;
        body.push(b'\n');
        if let Some(state) = state {
            let mut writer = StreamWriter::try_new(&mut body, state.schema_ref())?;
            writer.write(state).and_then(|()| writer.finish())?;
        }
        let (first, path) = (format!("{MAGIC} {VERSION} {:08x}\n", crc32fast::hash(&body)), self.folder.join(name));
        let failed = |cause: io::Error| Error::file(&path, cause);
        atomic::write_file(&path, |file| {
            file.write_all(first.as_bytes()).and_then(|()| file.write_all(&body)).map_err(failed)
        })?;
        sync_folder(&self.folder).map_err(failed)
    }

    fn read<T: DeserializeOwned>(&self, name: &str) -> Result<Option<(T, Option<RecordBatch>)>> {
        let path = self.folder.join(name);
        if !path.try_exists()? {
            return Ok(None);
        }
        let damaged = || {
            self.refusal(format!(
                "the file {name} is damaged; restore it, or start anew with a new checkpoint and output"
            ))
        };
        let bytes = storage::read(&path, u64::MAX)?;
        let mut parts = bytes.splitn(3, |&byte| byte == b'\n');
        let (first, head, state) =
            (parts.next().unwrap_or_default(), parts.next().ok_or_else(damaged)?, parts.next().ok_or_else(damaged)?);
        let words = String::from_utf8_lossy(first);
        let [MAGIC, version, checksum] = words.split(' ').collect::<Vec<_>>()[..] else { return Err(damaged()) };
        if version.parse::<u32>().map_err(|_| damaged())? > VERSION {
            return Err(self.refusal(format!(
                "the checkpoint has version {version}, but this Tindra reads up to {VERSION}; upgrade Tindra"
            )));
        }
        if u32::from_str_radix(checksum, 16).ok() != Some(crc32fast::hash(&bytes[first.len() + 1..])) {
            return Err(damaged());
        }
        let state = if state.is_empty() { None } else { StreamReader::try_new(state, None)?.next().transpose()? };
        Ok(Some((serde_json::from_slice(head).map_err(|_| damaged())?, state)))
    }

    /// The last commit, and the state of its aggregation.
    pub fn committed(&self) -> Result<Option<(Committed, Option<RecordBatch>)>> {
        let found = self.read(COMMITTED)?;
        if found.is_none() && self.folder.join(PLANNED).exists() {
            return Err(self.refusal(format!(
                "the file {COMMITTED} is missing; restore it, or start anew with a new checkpoint and output"
            )));
        }
        Ok(found)
    }

    pub fn commit(&self, committed: &Committed, state: Option<&RecordBatch>) -> Result<()> {
        self.write(COMMITTED, committed, state)
    }

    /// What this batch was to read, if it had started.
    pub fn planned(&self, batch: u64) -> Result<Option<Value>> {
        Ok(self
            .read::<Planned>(PLANNED)?
            .filter(|(planned, _)| planned.batch == batch)
            .map(|(planned, _)| planned.range))
    }

    pub fn plan(&self, batch: u64, range: Value) -> Result<()> {
        self.write(PLANNED, &Planned { batch, range }, None)
    }
}
