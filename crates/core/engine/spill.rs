//! Bytes that do not fit in memory. They go to files that have no name, and so cannot outlive the process.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tindra_model::{Error, Result};

use super::journal::{SPILLED_BYTES, TARGET};

/// A file takes no more once it is this long, so that its space returns when its extents are dropped.
const FILE_BYTES: u64 = 1 << 30;

/// Where one owner's bytes go.
#[derive(Debug, Default)]
pub(crate) struct Spill(Mutex<(Weak<Mutex<File>>, u64)>);

/// Bytes on disk.
#[derive(Clone, Debug)]
pub(crate) struct Extent {
    file: Arc<Mutex<File>>,
    start: u64,
    pub length: usize,
}

fn failed(cause: io::Error) -> Error {
    let advice = "free some space, point TMPDIR elsewhere or raise the memory limit";
    Error::file(&std::env::temp_dir(), format!("cannot keep data that does not fit in memory ({cause}); {advice}"))
}

impl Spill {
    pub fn append(&self, bytes: &[u8]) -> Result<Extent> {
        let (current, end) = &mut *self.0.lock();
        let file = match current.upgrade().filter(|_| *end < FILE_BYTES) {
            Some(file) => file,
            None => {
                *end = 0;
                Arc::new(Mutex::new(tempfile::tempfile().map_err(failed)?))
            }
        };
        *current = Arc::downgrade(&file);
        let extent = Extent { file, start: *end, length: bytes.len() };
        extent.with(|file| file.write_all(bytes))?;
        *end += bytes.len() as u64;
        SPILLED_BYTES.fetch_add(bytes.len() as u64, Relaxed);
        tracing::trace!(target: TARGET, bytes = bytes.len(), "spill");
        Ok(extent)
    }
}

impl Extent {
    pub fn read(&self) -> Result<Vec<u8>> {
        let mut bytes = vec![0; self.length];
        self.with(|file| file.read_exact(&mut bytes)).map(|()| bytes)
    }

    fn with(&self, action: impl FnOnce(&mut File) -> io::Result<()>) -> Result<()> {
        let mut file = self.file.lock();
        file.seek(SeekFrom::Start(self.start)).and_then(|_| action(&mut file)).map_err(failed)
    }
}
