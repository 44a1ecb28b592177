//! A folder of files, laid out as Hive and Spark do. It is filled under a hidden name and then moved into place.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::{Array, RecordBatch, new_null_array};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use tindra_model::feature::label_texts;
use tindra_model::{Error, Result, names, schema};

use super::append::{check_columns, check_text};
use super::encode::{Encoding, Output};
use super::{DataFrameWriter, SaveMode};
use crate::format::Compression;
use crate::plan::{Batches, group_rows, key_bytes};
use crate::read::paths::{self, NULL_FOLDER};
use crate::{Format, Phase};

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

/// The first entry of `folder` that a writer of data would not have made.
fn foreign_entry(folder: &Path) -> io::Result<Option<PathBuf>> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        let is_data =
            name.starts_with("part-") || name.ends_with(".crc") || ["_SUCCESS", ".DS_Store"].contains(&&*name);
        let foreign = match entry.file_type()?.is_dir() {
            true if name.contains('=') => foreign_entry(&entry.path())?,
            is_folder => (is_folder || !is_data).then(|| entry.path()),
        };
        if foreign.is_some() {
            return Ok(foreign);
        }
    }
    Ok(None)
}

/// Fails unless the new files will read together with those that are there.
fn check_append(writer: &DataFrameWriter, format: Format, path: &Path) -> Result<()> {
    let files = paths::expand(path, None)?;
    let (keys, found): (Vec<String>, _) = (
        paths::partition_values(path, &files[0]).into_iter().map(|(key, _)| key).collect(),
        Format::of_path(&files[0]),
    );
    if keys != writer.partition_by {
        let cause = format!("this is partitioned by [{}]; set partition_by to the same", names::list(&keys));
        return Err(Error::file(path, cause));
    }
    if let Some(found) = found.ok().filter(|&found| found != format) {
        return Err(Error::file(path, format!("this holds {}, not {}; set format", found.name(), format.name())));
    }
    if format.is_text() {
        check_text(&writer.frame, format, path, &keys)?;
    } else {
        let earlier = writer.frame.session().read().format(format).load(path)?.drop(&keys)?;
        check_columns(&earlier.schema(), &writer.frame.drop(&keys)?.schema(), true, path)?;
    }
    Ok(())
}

/// Writes the files into `draft`, and returns their paths within it.
fn fill(
    writer: &DataFrameWriter,
    encoding: &Encoding,
    path: &Path,
    draft: &Path,
    with_empty: bool,
) -> Result<Vec<PathBuf>> {
    let (frame, all) = (&writer.frame, writer.frame.schema());
    let key = |name: &String| match schema::find(&all, name)? {
        field if field.data_type().is_nested() => Err(schema::wrong_type(field, "single values")),
        _ => Ok(all.index_of(name)?),
    };
    let keys = writer.partition_by.iter().map(key).collect::<Result<Vec<_>>>()?;
    let others: Vec<usize> = (0..all.fields().len()).filter(|column| !keys.contains(column)).collect();
    if others.is_empty() || others.len() + keys.len() > all.fields().len() {
        return Err(Error::parameter("partition_by must name each column at most once, and leave one for the files"));
    }
    let compression = encoding.compression.map_or("", |kind| if kind == Compression::Gzip { ".gz" } else { ".zst" });
    // Names sort in the order of writing, so that appended rows read back last.
    let tag = match writer.mode {
        SaveMode::Append => {
            let now = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros();
            format!("t{now}-{}-", draft.parent().and_then(Path::extension).unwrap_or_default().to_string_lossy())
        }
        _ => String::new(),
    };
    let write = |folder: PathBuf, index: usize, batches: &[RecordBatch]| {
        let name = folder.join(format!("part-{tag}{index:06}.{}{compression}", encoding.suffix));
        let (shown, batches) = (path.join(&name), batches.iter().map(|batch| Ok(batch.project(&others)?)));
        let failed = |cause| Error::file(&shown, cause);
        let mut file = fs::create_dir_all(draft.join(folder))
            .and_then(|()| File::create_new(draft.join(&name)))
            .map_err(failed)?;
        let batches = batches.collect::<Result<Vec<_>>>()?;
        encoding.write(Output::batches(Arc::new(all.project(&others)?), &batches, &shown), &mut file)?;
        file.sync_data().map_err(failed).map(|()| name)
    };

    let (engine, parts) = (&frame.plan.engine, frame.plan.parts()?);
    let progress = engine.progress("writing", parts.size_hint().0);
    let write_part = |(index, part): (usize, Result<Batches>)| {
        let batches = part?.collect::<Result<Vec<_>>>()?;
        progress.advance(1);
        engine.stopwatch.busy(Phase::Write, || match (batches.is_empty(), keys.is_empty()) {
            (true, _) => Ok(vec![]),
            (_, true) => Ok(vec![write(PathBuf::new(), index, &batches)?]),
            _ => {
                let values = batches.iter().map(|batch| key_bytes(batch, &keys)).collect::<Result<Vec<_>>>()?;
                let groups = group_rows(&batches, values.iter().flatten())?;
                groups.iter().map(|(_, rows)| write(subfolder(&rows[0].project(&keys)?)?, index, rows)).collect()
            }
        })
    };
    let mut names = engine.map_ordered(parts.enumerate(), write_part)?.concat();
    // One file without rows still tells a reader the columns.
    if names.is_empty() && with_empty {
        let nulls =
            RecordBatch::try_new(all.clone(), all.fields().iter().map(|f| new_null_array(f.data_type(), 1)).collect())?;
        names.push(write(subfolder(&nulls.project(&keys)?)?, 0, &[])?);
    }
    Ok(names)
}

/// Moves the files of `draft` into `target`: all of them, or on failure none.
fn add_files(draft: &Path, target: &Path, names: &[PathBuf]) -> io::Result<()> {
    for (moved, name) in names.iter().enumerate() {
        let to = target.join(name);
        if let Err(cause) =
            fs::create_dir_all(to.parent().unwrap_or(target)).and_then(|()| fs::rename(draft.join(name), &to))
        {
            names[..moved].iter().try_for_each(|name| fs::remove_file(target.join(name)))?;
            return Err(cause);
        }
    }
    Ok(())
}

pub(super) fn write(writer: &DataFrameWriter, encoding: &Encoding, path: &Path) -> Result<()> {
    let failed = |cause: io::Error| Error::file(path, cause);
    let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path)).map_err(failed)?;
    let (target, has_files) = (target.components().as_path(), path.is_dir() && paths::expand(path, None).is_ok());
    if target.exists() && !target.is_dir() {
        return Err(Error::file(path, "this is a file, but the output is a folder; remove it or choose another path"));
    }
    let appends = writer.mode == SaveMode::Append;
    if appends && (has_files || path.join("_delta_log").exists()) {
        check_append(writer, encoding.format, path)?;
    } else if !appends
        && let Some(foreign) = target.exists().then(|| foreign_entry(target)).transpose().map_err(failed)?.flatten()
    {
        let cause =
            format!("overwriting would delete {}, which is not a part file; remove it first", foreign.display());
        return Err(Error::file(path, cause));
    }

    let parent = target.parent().unwrap_or(target);
    let hidden =
        fs::create_dir_all(parent).and_then(|()| tempfile::Builder::new().prefix(".tindra-draft.").tempdir_in(parent));
    let hidden = hidden.map_err(failed)?;
    let (draft, earlier) = (hidden.path().join("new"), hidden.path().join("old"));
    let names = fill(writer, encoding, path, &draft, !(appends && has_files))?;
    match writer.mode {
        SaveMode::Append => add_files(&draft, target, &names),
        SaveMode::Overwrite if target.exists() => fs::rename(target, &earlier)
            .and_then(|()| fs::rename(&draft, target).or_else(|cause| fs::rename(&earlier, target).and(Err(cause)))),
        _ => fs::rename(&draft, target),
    }
    .map_err(failed)
}
