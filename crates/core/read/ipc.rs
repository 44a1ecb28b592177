//! Arrow IPC. A file is divided between its batches; a stream, which has no index, is one partition.

use std::io::{Read, Seek};
use std::path::Path;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{Schema, SchemaRef};
use arrow::error::ArrowError;
use arrow::ipc::reader::{FileReader, StreamReader};
use tindra_model::{Error, Result};

use super::files::Split;
use super::opened::Snapshot;
use super::tables::{SPLIT_BYTES, projection, unreadable};
use crate::plan::{Batches, chain, run_of, slices};

const FILE_MAGIC: &[u8] = b"ARROW1";

fn failed(path: &Path, cause: ArrowError) -> Error {
    unreadable(path, "Arrow IPC", cause)
}

fn batches(path: &Path, reader: impl Iterator<Item = Result<RecordBatch, ArrowError>> + Send + 'static) -> Batches {
    let path = path.to_owned();
    chain(
        reader.map(move |batch| Ok(Box::new(slices(batch.map_err(|cause| failed(&path, cause))?).map(Ok)) as Batches)),
    )
}

pub(super) fn open(path: &Path, index: usize) -> Result<(SchemaRef, Vec<Split>)> {
    let (snapshot, mut file) = Snapshot::take(path)?;
    let (snapshot, mut magic) = (Arc::new(snapshot), vec![]);
    let sniffed = (&mut file).take(FILE_MAGIC.len() as u64).read_to_end(&mut magic).and_then(|_| file.rewind());
    sniffed.map_err(|cause| Error::file(path, cause))?;

    if magic != FILE_MAGIC {
        let schema = StreamReader::try_new_buffered(file, None).map_err(|cause| failed(path, cause))?.schema();
        let (columns, rows) = (schema.clone(), snapshot.bytes() as usize / 8 / schema.fields().len().max(1));
        let read = move |wanted: &Schema| {
            let reader = StreamReader::try_new_buffered(snapshot.reopen()?, Some(projection(&columns, wanted)));
            Ok(batches(&snapshot.path, reader.map_err(|cause| failed(&snapshot.path, cause))?))
        };
        return Ok((schema, vec![Split::new(index, rows, read)]));
    }

    let reader = FileReader::try_new(file, None).map_err(|cause| failed(path, cause))?;
    let (schema, stored) = (reader.schema(), reader.num_batches());
    let count = stored.min(snapshot.bytes().div_ceil(SPLIT_BYTES) as usize);
    let rows = snapshot.bytes() as usize / 8 / schema.fields().len().max(1) / count.max(1);
    let split = |nth| {
        let (snapshot, columns, run) = (snapshot.clone(), schema.clone(), run_of(stored, count, nth));
        Split::new(index, rows, move |wanted: &Schema| {
            let reader = FileReader::try_new(snapshot.reopen()?, Some(projection(&columns, wanted)));
            let reader = reader.and_then(|mut reader| reader.set_index(run.start).map(|()| reader.take(run.len())));
            Ok(batches(&snapshot.path, reader.map_err(|cause| failed(&snapshot.path, cause))?))
        })
    };
    Ok((schema.clone(), (0..count).map(split).collect()))
}
