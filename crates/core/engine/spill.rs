//! Bytes that do not fit in memory.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;

use parking_lot::Mutex;
use tindra_model::{Error, Result};

/// A temporary file, made on first use. It has no name on disk, so it cannot outlive the process.
#[derive(Default)]
pub(crate) struct SpillFile(Mutex<Option<File>>);

impl SpillFile {
    /// Returns where the bytes are.
    pub fn append(&self, bytes: &[u8]) -> Result<Range<u64>> {
        self.with(|file| {
            let start = file.seek(SeekFrom::End(0))?;
            file.write_all(bytes).map(|()| start..start + bytes.len() as u64)
        })
    }

    pub fn read(&self, range: &Range<u64>) -> Result<Vec<u8>> {
        let mut bytes = vec![0; (range.end - range.start) as usize];
        self.with(|file| file.seek(SeekFrom::Start(range.start)).and_then(|_| file.read_exact(&mut bytes)))?;
        Ok(bytes)
    }

    fn with<T>(&self, action: impl FnOnce(&mut File) -> io::Result<T>) -> Result<T> {
        let mut slot = self.0.lock();
        let outcome = slot.take().map_or_else(tempfile::tempfile, Ok).and_then(|file| action(slot.insert(file)));
        outcome.map_err(|cause| {
            let advice = "free some space, point TMPDIR elsewhere or raise the memory limit";
            Error::file(&std::env::temp_dir(), format!("cannot spill a partition ({cause}); {advice}"))
        })
    }
}
