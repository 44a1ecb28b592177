//! Avro container files. A partition is a run of blocks, decoded behind a copy of the file's header.

use std::io::{self, BufReader, Cursor, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use arrow::datatypes::{Field, Schema, SchemaRef};
use arrow_avro::reader::{ReaderBuilder, read_header_info};
use tindra_model::Result;

use super::files::Split;
use super::opened::{Opened, Snapshot};
use super::tables::{SPLIT_BYTES, projection, unreadable};
use crate::plan::Batches;
use crate::{BATCH_ROWS, PARTITION_ROWS};

/// A count, which Avro stores doubled, seven bits to a byte.
fn read_count(bytes: &mut impl Read) -> io::Result<u64> {
    let (mut doubled, mut byte) = (0u64, [0]);
    for shift in (0..63).step_by(7) {
        bytes.read_exact(&mut byte)?;
        doubled |= u64::from(byte[0] & 0x7f) << shift;
        if byte[0] < 0x80 && doubled % 2 == 0 {
            return Ok(doubled / 2);
        }
    }
    Err(io::Error::other("a block has a negative length"))
}

/// The bytes and the rows of each run of blocks. The decoder would pass over a block that is cut short.
fn runs(file: &mut BufReader<Opened>, bytes: Range<u64>, sync: [u8; 16]) -> io::Result<Vec<(Range<u64>, usize)>> {
    let (mut runs, mut start, mut rows) = (vec![], file.seek(SeekFrom::Start(bytes.start))?, 0);
    while start < bytes.end {
        rows += read_count(file)? as usize;
        let (length, mut marker) = (read_count(file)?, [0; 16]);
        file.seek_relative(length as i64)?;
        file.read_exact(&mut marker)?;
        if marker != sync {
            return Err(io::Error::other("a block does not end where it should"));
        }
        let end = file.stream_position()?;
        if end == bytes.end || rows >= PARTITION_ROWS || end - start >= SPLIT_BYTES {
            runs.push((std::mem::replace(&mut start, end)..end, std::mem::take(&mut rows)));
        }
    }
    Ok(runs)
}

pub(super) fn open(path: &Path, index: usize) -> Result<(SchemaRef, Vec<Split>)> {
    let (snapshot, file) = Snapshot::take(path)?;
    let (snapshot, mut file) = (Arc::new(snapshot), BufReader::new(file));
    let mut survey = || -> Result<_, Box<dyn std::error::Error>> {
        let info = read_header_info(&mut file)?;
        let mut header = vec![0; info.header_len() as usize];
        file.rewind().and_then(|()| file.read_exact(&mut header))?;
        let schema = ReaderBuilder::new().build(header.as_slice())?.schema();
        Ok((schema, runs(&mut file, info.header_len()..snapshot.bytes(), info.sync())?, Arc::<[u8]>::from(header)))
    };
    let (schema, runs, header) = survey().map_err(|cause| unreadable(path, "Avro", cause))?;

    let split = |(run, rows): (Range<u64>, usize)| {
        let (snapshot, schema, header) = (snapshot.clone(), schema.clone(), header.clone());
        Split::new(index, rows, move |wanted: &Schema| {
            let (mut file, path) = (snapshot.reopen()?, snapshot.path.clone());
            file.seek(SeekFrom::Start(run.start))?;
            let bytes =
                BufReader::with_capacity(1 << 16, Cursor::new(header.clone()).chain(file.take(run.end - run.start)));
            // The decoder needs a column to count rows by.
            let columns = Some(projection(&schema, wanted)).filter(|columns| !columns.is_empty()).unwrap_or(vec![0]);
            let reader = ReaderBuilder::new().with_batch_size(BATCH_ROWS).with_projection(columns).build(bytes);
            let reader = reader.map_err(|cause| unreadable(&path, "Avro", cause))?;
            Ok(Box::new(reader.map(move |batch| batch.map_err(|cause| unreadable(&path, "Avro", cause)))) as Batches)
        })
    };
    let plain = |field: &Arc<Field>| Field::new(field.name(), field.data_type().clone(), true);
    let fields: Vec<Field> = schema.fields().iter().map(plain).collect();
    Ok((Arc::new(Schema::new(fields)), runs.into_iter().map(split).collect()))
}
