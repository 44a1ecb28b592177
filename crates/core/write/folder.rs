//! A folder of files, laid out as Hive and Spark do. It is filled under a hidden name and then moved into place.

use std::fs;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::path::{Path, PathBuf};

use tindra_model::storage::{self, Objects};
use tindra_model::{Error, Result, names};

use super::append::{check_columns, check_text};
use super::encode::Encoding;
use super::objects::publish;
use super::parts::fill;
use super::{DataFrameWriter, SaveMode};
use crate::Format;
use crate::connect::DELTA_LOG;
use crate::read::paths::{self, INCOMPLETE};

const DRAFT: &str = ".tindra-draft.";

/// Whether a writer of data would have made a file of this name.
fn is_data(name: &str) -> bool {
    name.starts_with("part-")
        || name.starts_with(".tindra-")
        || name.ends_with(".crc")
        || ["_SUCCESS", INCOMPLETE, ".DS_Store"].contains(&name)
}

fn would_delete(path: &Path, foreign: &Path) -> Error {
    Error::file(
        path,
        format!("overwriting would delete {}, which is not a part file; remove it first", foreign.display()),
    )
}

/// The first entry of `folder` that a writer of data would not have made.
fn foreign_entry(folder: &Path) -> io::Result<Option<PathBuf>> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        let foreign = match entry.file_type()?.is_dir() {
            true if name.contains('=') => foreign_entry(&entry.path())?,
            is_folder => (is_folder || !is_data(&name)).then(|| entry.path()),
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
    if keys != writer.options.partition_by {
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

fn write_objects(writer: &DataFrameWriter, encoding: Encoding, path: &Path, objects: &dyn Objects) -> Result<()> {
    let (failed, appends) = (|cause: io::Error| Error::file(path, cause), writer.options.mode == SaveMode::Append);
    let mut earlier = objects.list(path).map_err(failed)?;
    let names = |file: &Path| {
        Vec::from_iter(file.strip_prefix(path).into_iter().flatten().map(|part| part.to_string_lossy().into_owned()))
    };
    earlier.retain(|file| !names(file).first().is_some_and(|top| top.starts_with(DRAFT)));
    let is_foreign = |file: &&PathBuf| {
        names(file)
            .split_last()
            .is_some_and(|(name, folders)| !is_data(name) || folders.iter().any(|folder| !folder.contains('=')))
    };
    if appends && !earlier.is_empty() {
        check_append(writer, encoding.format, path)?;
    } else if let Some(foreign) = earlier.iter().find(is_foreign) {
        return Err(would_delete(path, foreign));
    }
    let tag = format!("{:x}", RandomState::new().hash_one(0));
    let draft = path.join(format!("{DRAFT}{tag}"));
    let filled = fill(writer, encoding, [path.into(), draft.clone()], &tag, !appends || earlier.is_empty());
    let written = filled.inspect_err(|_| drop(storage::remove_folder(&draft)))?;
    publish(objects, &draft, path, &written, if appends { vec![] } else { earlier }).map_err(failed)
}

pub(super) fn write(writer: &DataFrameWriter, encoding: Encoding, path: &Path) -> Result<()> {
    if storage::is_file(path)? || path.components().as_path().is_file() {
        return Err(Error::file(path, "this is a file, but the output is a folder; remove it or choose another path"));
    }
    if let Some(objects) = storage::objects(path)? {
        return write_objects(writer, encoding, path, objects);
    }
    let failed = |cause: io::Error| Error::file(path, cause);
    let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path)).map_err(failed)?;
    let (target, has_files) = (target.components().as_path(), path.is_dir() && paths::expand(path, None).is_ok());
    let appends = writer.options.mode == SaveMode::Append;
    if appends && (has_files || path.join(DELTA_LOG).exists()) {
        check_append(writer, encoding.format, path)?;
    } else if !appends
        && let Some(foreign) = target.exists().then(|| foreign_entry(target)).transpose().map_err(failed)?.flatten()
    {
        return Err(would_delete(path, &foreign));
    }
    let parent = target.parent().unwrap_or(target);
    let hidden = fs::create_dir_all(parent).and_then(|()| tempfile::Builder::new().prefix(DRAFT).tempdir_in(parent));
    let hidden = hidden.map_err(failed)?;
    let (draft, earlier) = (hidden.path().join("new"), hidden.path().join("old"));
    let tag = hidden.path().extension().unwrap_or_default().to_string_lossy();
    let names = fill(writer, encoding, [path.into(), draft.clone()], &tag, !(appends && has_files))?;
    match writer.options.mode {
        SaveMode::Append => add_files(&draft, target, &names),
        SaveMode::Overwrite if target.exists() => fs::rename(target, &earlier).and_then(|()| {
            fs::rename(&draft, target).map_err(|cause| match fs::rename(&earlier, target) {
                Ok(()) => cause,
                Err(_) => io::Error::other(format!("{cause}; the earlier files are in {}", hidden.keep().display())),
            })
        }),
        _ => fs::rename(&draft, target),
    }
    .map_err(failed)
}
