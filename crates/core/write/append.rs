//! Adds rows to a file, by writing a new one that has the old rows and then the new.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use arrow::datatypes::Schema;
use tindra_model::{Error, Result, atomic, names};

use super::encode::{Encoding, Output};
use crate::expr::col;
use crate::read::{common_type, stamp};
use crate::{DataFrame, Format};

/// Fails unless the rows of `new` can be read together with those of `old`, in its types.
pub(super) fn check_columns(old: &Schema, new: &Schema, check_types: bool, path: &Path) -> Result<()> {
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

/// The file, locked against other appenders. One that has just finished leaves another file under the name.
fn lock(path: &Path) -> io::Result<File> {
    loop {
        let file = File::options().read(true).write(true).open(path)?;
        file.lock()?;
        if stamp(&file.metadata()?) == stamp(&fs::metadata(path)?) {
            return Ok(file);
        }
    }
}

pub(super) fn to_file(frame: &DataFrame, encoding: &Encoding, path: &Path) -> Result<()> {
    let failed = |cause: io::Error| Error::file(path, cause);
    let mut old = lock(path).map_err(failed)?;
    if old.metadata().map_err(failed)?.len() == 0 {
        return atomic::write_file(path, |file| encoding.write(Output::frame(frame, path), file));
    }
    let read_old = || frame.session().read().format(encoding.format).load(path);
    if !encoding.format.is_text() {
        let earlier = read_old()?;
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
    if encoding.format == Format::Csv {
        let earlier = read_old()?;
        check_columns(&earlier.schema(), &frame.schema(), false, path)?;
        frame = frame.select(earlier.columns())?;
    }
    let (header, mut start) = (encoding.header(&frame.schema()), vec![]);
    let text = crate::format::decompressed(&old, encoding.compression);
    text.and_then(|text| text.take(header.len().max(256) as u64).read_to_end(&mut start)).map_err(failed)?;
    let is_array =
        encoding.format == Format::Json && start.trim_ascii_start().first().is_some_and(|&first| first != b'{');
    if !start.starts_with(header.trim_ascii_end()) || start.contains(&0) || is_array {
        let cause =
            "this is laid out otherwise than the new rows would be; read it, add them with union and overwrite it";
        return Err(Error::file(path, cause));
    }
    let mut last = [b'\n'];
    match encoding.compression {
        None => old.seek(SeekFrom::End(-1)).and_then(|_| old.read_exact(&mut last)),
        Some(_) => old.rewind().and_then(|()| {
            let text = io::BufReader::new(crate::format::decompressed(&old, encoding.compression)?);
            text.bytes().try_for_each(|byte| byte.map(|byte| last = [byte]))
        }),
    }
    .map_err(failed)?;
    atomic::write_file(path, |file| {
        old.rewind().and_then(|()| io::copy(&mut old, file)).map_err(failed)?;
        encoding.write_text(&Output::frame(&frame, path), if last == [b'\n'] { vec![] } else { vec![b'\n'] }, file)
    })
}
