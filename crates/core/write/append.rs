//! Adds rows to a file, by writing a new one that has the old rows and then the new.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use arrow::datatypes::{DataType, Schema};
use tindra_model::storage::{self, Stamp};
use tindra_model::{Error, Result, atomic, names};

use super::encode::{Encoding, Output};
use crate::expr::col;
use crate::format::{decompressed, suffixes};
use crate::read::{common_type, paths};
use crate::{DataFrame, Format, ReadOptions};

const OTHERWISE: &str =
    "this is laid out otherwise than the new rows would be; read it, add them with union and overwrite it";

/// Fails unless the rows of `new` can be read together with those of `old`, in its types.
pub fn check_columns(old: &Schema, new: &Schema, check_types: bool, path: &Path) -> Result<()> {
    let list = |schema: &Schema| names::list(&schema.fields().iter().map(|field| field.name()).collect::<Vec<_>>());
    for field in new.fields() {
        let (name, ours) = (field.name(), field.data_type());
        let Some(theirs) = old.field_with_name(name).ok().filter(|_| old.fields().len() == new.fields().len()) else {
            let cause =
                format!("this has the columns {}, but the new rows have {}; select the same", list(old), list(new));
            return Err(Error::file(path, cause));
        };
        if check_types && common_type(theirs.data_type(), ours).is_none() {
            let cause = format!("column {name:?} is {} here, but {ours} in the new rows; cast it", theirs.data_type());
            return Err(Error::file(path, cause));
        }
    }
    Ok(())
}

/// Fails unless new rows of a text format would be read back as they are, and leave the old ones so. Returns the old
/// rows, if it had to open them.
pub(super) fn check_text(
    frame: &DataFrame,
    format: Format,
    path: &Path,
    folder_keys: &[String],
) -> Result<Option<DataFrame>> {
    let (reader, ours) = (|| frame.session().read().format(format), frame.schema());
    let is_empty = |file: &PathBuf| {
        // No compressed stream of nothing is this long.
        let start = storage::read(file, 4096).unwrap_or(vec![0]);
        decompressed(&start[..], suffixes(file).0).and_then(|mut text| text.read(&mut [0])).is_ok_and(|read| read == 0)
    };
    let earlier = match format {
        _ if paths::expand(path, None)?.iter().all(is_empty) => return Ok(None),
        Format::Csv | Format::Json => reader().load(path),
        Format::Libsvm => reader().options(ReadOptions::default().zero_based(false)).load(path),
        _ => return Ok(None),
    };
    let earlier = earlier
        .map_err(|error| error.context(format!("{}: {OTHERWISE}, with the options that it needs", path.display())))?;
    if format == Format::Csv {
        check_columns(&earlier.schema(), &ours, false, path)?;
    }
    for field in
        earlier.schema().fields().iter().filter(|field| format != Format::Libsvm && !folder_keys.contains(field.name()))
    {
        let (name, theirs) = (field.name(), field.data_type());
        let shape = |data_type: &DataType| (data_type.is_nested(), data_type.is_list());
        if let Ok(new) = ours.field_with_name(name).map(|new| new.data_type())
            && format == Format::Json
            && !theirs.is_null()
            && !new.is_null()
            && shape(theirs) != shape(new)
        {
            return Err(Error::file(
                path,
                format!("column {name:?} is {theirs} here, but {new} in the new rows; cast it"),
            ));
        }
        if theirs.is_temporal() {
            let spelt = reader().column_type(name, DataType::Utf8).load(path)?.select([col(name).alias("day")])?;
            if spelt.filter("day RLIKE '^ *[0-9]' AND day NOT RLIKE '^ *[0-9]{4}-'")?.first()?.is_some() {
                return Err(Error::file(path, format!("column {name:?}: {OTHERWISE}")));
            }
        }
    }
    Ok(Some(earlier))
}

/// The file, locked against other appenders. One that has just finished leaves another file under the name.
fn lock(path: &Path) -> io::Result<File> {
    loop {
        let file = File::options().read(true).write(true).open(path)?;
        file.lock()?;
        if Stamp::from(file.metadata()?) == fs::metadata(path)?.into() {
            return Ok(file);
        }
    }
}

pub(super) fn to_file(frame: &DataFrame, encoding: &Encoding, path: &Path) -> Result<()> {
    let failed = |cause: io::Error| Error::file(path, cause);
    if storage::objects(path)?.is_some() {
        return Err(Error::file(path, "an object cannot be added to; append to a folder, whose path ends in /"));
    }
    let mut old = lock(path).map_err(failed)?;
    if old.metadata().map_err(failed)?.len() == 0 {
        return atomic::write_file(path, |file| encoding.write(Output::frame(frame, path), file));
    }

    if !encoding.format.is_text() {
        let earlier = frame.session().read().format(encoding.format).load(path)?;
        let (ours, theirs) = (frame.schema(), earlier.schema());
        check_columns(&theirs, &ours, true, path)?;
        let widened = |rows: &DataFrame| {
            rows.select(theirs.fields().iter().map(|field| {
                let other = ours.field_with_name(field.name()).map_or(field.data_type(), |other| other.data_type());
                let common = common_type(field.data_type(), other).unwrap_or_else(|| other.clone());
                col(field.name()).cast(common)
            }))
        };
        let both = widened(&earlier)?.union(&widened(&frame.stable())?)?;
        return atomic::write_file(path, |file| encoding.write(Output::frame(&both, path), file));
    }

    // The old text is copied, not parsed, so that it stays as it was spelt.
    let mut frame = frame.clone();
    if let Some(earlier) = check_text(&frame, encoding.format, path, &[])?.filter(|_| encoding.format == Format::Csv) {
        frame = frame.select(earlier.columns())?;
    }
    let (header, mut start) = (encoding.header(&frame.schema()), vec![]);
    let text = decompressed(&old, encoding.compression);
    text.and_then(|text| text.take(header.len().max(256) as u64).read_to_end(&mut start)).map_err(failed)?;
    let is_array =
        encoding.format == Format::Json && start.trim_ascii_start().first().is_some_and(|&first| first != b'{');
    if !start.starts_with(header.trim_ascii_end()) || start.contains(&0) || is_array {
        return Err(Error::file(path, OTHERWISE));
    }
    let mut last = *b"\n";
    match encoding.compression {
        None => old.seek(SeekFrom::End(-1)).and_then(|_| old.read_exact(&mut last)),
        Some(_) => old.rewind().and_then(|()| {
            let text = io::BufReader::new(decompressed(&old, encoding.compression)?);
            text.bytes().try_for_each(|byte| byte.map(|byte| last = [byte]))
        }),
    }
    .map_err(failed)?;
    atomic::write_file(path, |file| {
        old.rewind().and_then(|()| io::copy(&mut old, file)).map_err(failed)?;
        encoding.write_text(&Output::frame(&frame, path), if last == *b"\n" { vec![] } else { vec![b'\n'] }, file)
    })
}
