//! Sends what DataFusion's sorts, joins and aggregations spill to a [`Spill`]. Its own files would survive a kill.

use std::io::{self, BufWriter, Write};
use std::pin::Pin;
use std::sync::Arc;

use bytes::Bytes;
use datafusion::common::Result;
use datafusion::execution::spill_file::{SpillFile, SpillWriter, TempFileFactory};
use futures::Stream;
use parking_lot::Mutex;

use super::{Extent, Spill};
use crate::plan::external;

/// The most bytes that a reader or a writer holds.
const EXTENT_BYTES: usize = 256 << 10;

/// One of DataFusion's files, or the maker of them. The files share the disk's, since there may be thousands.
#[derive(Clone, Default)]
pub(super) struct QuerySpill {
    spill: Arc<Spill>,
    extents: Arc<Mutex<Vec<Extent>>>,
}

impl TempFileFactory for QuerySpill {
    fn create_temp_file(&self, _: &str) -> Result<Arc<dyn SpillFile>> {
        Ok(Arc::new(Self { spill: self.spill.clone(), extents: Arc::default() }))
    }
}

impl SpillFile for QuerySpill {
    fn size(&self) -> Option<u64> {
        Some(self.extents.lock().iter().map(|extent| extent.length as u64).sum())
    }

    fn read_stream(&self) -> Result<Pin<Box<dyn Stream<Item = Result<Bytes>> + Send>>> {
        let extents = self.extents.clone();
        let extents = (0..).map_while(move |nth| extents.lock().get(nth).cloned());
        Ok(Box::pin(futures::stream::iter(extents.map(|extent| extent.read().map(Bytes::from).map_err(external)))))
    }

    fn open_writer(&self) -> Result<Box<dyn SpillWriter>> {
        Ok(Box::new(Writer(BufWriter::with_capacity(EXTENT_BYTES, self.clone()))))
    }
}

impl Write for QuerySpill {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let bytes = &bytes[..bytes.len().min(EXTENT_BYTES)];
        let extent = self.spill.append(bytes).map_err(io::Error::other)?;
        self.extents.lock().push(extent);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct Writer(BufWriter<QuerySpill>);

impl Write for Writer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

impl SpillWriter for Writer {
    fn finish(&mut self) -> Result<()> {
        Ok(self.flush()?)
    }
}
