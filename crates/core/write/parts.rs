//! The files of a folder: one for each partition and each value of the partitioning columns.

use std::path::PathBuf;
use std::sync::Arc;

use arrow::array::{Array, RecordBatch, new_null_array};
use arrow::datatypes::SchemaRef;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use tindra_model::feature::label_texts;
use tindra_model::{Error, Result, atomic, schema, storage};

use super::encode::{Encoding, Output};
use super::{DataFrameWriter, SaveMode};
use crate::Phase;
use crate::engine::Engine;
use crate::format::Compression;
use crate::plan::{Batches, Visit, group_rows, key_bytes};
use crate::read::paths::NULL_FOLDER;
use crate::remote::wire;

/// What is escaped in a folder's name.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b' ');

/// The folders for the values in the first row of `keys`.
fn subfolder(keys: &RecordBatch) -> Result<PathBuf> {
    // Spark reads an escape as one character, so only ASCII may be escaped.
    let escape = |text: &str| -> String {
        let piece = |c: char| utf8_percent_encode(c.encode_utf8(&mut [0; 4]), ESCAPED).to_string();
        text.chars().map(|c| if c.is_ascii() { piece(c) } else { c.into() }).collect()
    };
    let mut folder = PathBuf::new();
    for (field, column) in keys.schema_ref().fields().iter().zip(keys.columns()) {
        let (texts, name) = (label_texts(&column.slice(0, 1))?, escape(field.name()));
        let value = if texts.is_null(0) { NULL_FOLDER.into() } else { escape(texts.value(0)) };
        let name = name.strip_prefix('.').map_or(name.clone(), |rest| format!("%2E{rest}"));
        folder.push(format!("{name}={value}"));
    }
    Ok(folder)
}

#[derive(Serialize, Deserialize)]
struct Parts {
    encoding: Encoding,
    #[serde(with = "wire::schema")]
    schema: SchemaRef,
    keys: Vec<usize>,
    others: Vec<usize>,
    /// What errors call the folder.
    shown: PathBuf,
    draft: PathBuf,
    /// What goes before the number in each name.
    prefix: String,
    /// A cluster may write a file twice. Elsewhere that would mean two values with one folder, as where case is ignored.
    may_repeat: bool,
}

impl Parts {
    fn write(&self, folder: PathBuf, index: usize, batches: &[RecordBatch]) -> Result<PathBuf> {
        let compression =
            self.encoding.compression.map_or("", |kind| if kind == Compression::Gzip { ".gz" } else { ".zst" });
        let name = folder.join(format!("{}{index:06}.{}{compression}", self.prefix, self.encoding.suffix));
        let batches = batches.iter().map(|batch| batch.project(&self.others)).collect::<Result<Vec<_>, _>>()?;
        let (schema, shown, path) =
            (Arc::new(self.schema.project(&self.others)?), self.shown.join(&name), self.draft.join(&name));
        let write = |file: &mut _| self.encoding.write(Output::batches(schema, &batches, &shown), file);
        if self.may_repeat { atomic::write_file(&path, write) } else { atomic::create_file(&path, write) }
            .map(|()| name)
    }
}

impl Visit for Parts {
    /// The files' paths within the draft.
    type Reply = Vec<PathBuf>;

    fn visit(&self, engine: &Engine, index: usize, batches: Batches) -> Result<Vec<PathBuf>> {
        if storage::objects(&self.draft)?.is_none() && !self.draft.parent().is_some_and(|hidden| hidden.is_dir()) {
            let cause = "an executor cannot reach this folder; write to one that all machines share, or to s3://";
            return Err(Error::file(&self.shown, cause));
        }
        let batches = batches.collect::<Result<Vec<_>>>()?;
        engine.stopwatch.busy(Phase::Write, || match (batches.is_empty(), self.keys.is_empty()) {
            (true, _) => Ok(vec![]),
            (_, true) => Ok(vec![self.write(PathBuf::new(), index, &batches)?]),
            _ => {
                let values = batches.iter().map(|batch| key_bytes(batch, &self.keys)).collect::<Result<Vec<_>>>()?;
                let groups = group_rows(&batches, values.iter().flatten())?;
                groups
                    .iter()
                    .map(|(_, rows)| self.write(subfolder(&rows[0].project(&self.keys)?)?, index, rows))
                    .collect()
            }
        })
    }
}

crate::register! { visit: Parts; }

/// Writes the files into `draft`, whose parent exists, and returns their paths within it. `tag` tells it from others.
pub(super) fn fill(
    writer: &DataFrameWriter,
    encoding: Encoding,
    [shown, draft]: [PathBuf; 2],
    tag: &str,
    with_empty: bool,
) -> Result<Vec<PathBuf>> {
    let (plan, all) = (&writer.frame.plan, writer.frame.schema());
    let key = |name: &String| match schema::find(&all, name)? {
        field if field.data_type().is_nested() => Err(schema::wrong_type(field, "single values")),
        _ => Ok(all.index_of(name)?),
    };
    let keys = writer.options.partition_by.iter().map(key).collect::<Result<Vec<_>>>()?;
    let others: Vec<usize> = (0..all.fields().len()).filter(|column| !keys.contains(column)).collect();
    if others.is_empty() || others.len() + keys.len() > all.fields().len() {
        return Err(Error::parameter("partition_by must name each column at most once, and leave one for the files"));
    }
    // Names sort in the order of writing, so that appended rows read back last.
    let prefix = match writer.options.mode {
        SaveMode::Append => format!("part-t{}-{tag}-", std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros()),
        _ => "part-".into(),
    };
    let parts = Parts {
        encoding,
        schema: all.clone(),
        keys,
        others,
        shown,
        draft,
        prefix,
        may_repeat: plan.engine.remote.is_some(),
    };
    let mut names = plan.visit_parts("writing", &parts)?.concat();
    // One file without rows still tells a reader the columns.
    if names.is_empty() && with_empty {
        let nulls = all.fields().iter().map(|field| new_null_array(field.data_type(), 1)).collect();
        names.push(parts.write(subfolder(&RecordBatch::try_new(all, nulls)?.project(&parts.keys)?)?, 0, &[])?);
    }
    Ok(names)
}
