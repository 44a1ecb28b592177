//! A folder that gains files. A batch is written whole into a hidden folder, and its files are then moved out. That
//! folder stays until the batch is committed, so a second attempt only finishes the moves.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use tindra_core::connect::{check_columns, list};
use tindra_core::{DataFrame, Format};
use tindra_model::{Error, Result, storage};

use super::{Sink, Turn};
use crate::checkpoint::sync_folder;

pub struct Files {
    folder: PathBuf,
    format: Format,
    partition_by: Vec<String>,
}

fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    if folder.exists() { list(folder) } else { Ok(vec![]) }
}

impl Files {
    pub fn new(folder: &Path, format: Option<Format>, partition_by: Vec<String>) -> Result<Self> {
        if storage::scheme(folder).is_some() || folder.is_file() {
            return Err(Error::file(
                folder,
                "a stream writes to a folder on a file system, a Delta table or kafka://; for others use foreach_batch",
            ));
        }
        let found = files_in(folder)?.iter().find_map(|file| Format::of_path(file).ok());
        let format = format.or(Format::of_path(folder).ok()).or(found).unwrap_or(Format::Parquet);
        if let Some(found) = found.filter(|&found| found != format) {
            return Err(Error::file(
                folder,
                format!("this holds {}, not {}; set format, or choose another folder", found.name(), format.name()),
            ));
        }
        Ok(Self { folder: folder.into(), format, partition_by })
    }

    /// Fails unless these rows will read together with the files that are there.
    pub fn check(&self, rows: &DataFrame) -> Result<()> {
        let earlier = files_in(&self.folder)?;
        let is_typed = matches!(self.format, Format::Parquet | Format::Arrow | Format::Avro | Format::Orc);
        let Some(file) = earlier.iter().rfind(|file| is_typed && Format::of_path(file).ok() == Some(self.format))
        else {
            return Ok(());
        };
        let (theirs, ours) = (rows.session().read().load(file)?.schema(), rows.drop(&self.partition_by)?.schema());
        check_columns(&theirs, &ours, true, &self.folder)
            .map_err(|error| Error::schema(format!("{error}, or set the stream's schema")))
    }

    fn drafts(&self, query: &str) -> PathBuf {
        self.folder.join(format!(".tindra-stream-{query}"))
    }
}

impl Sink for Files {
    fn write(&mut self, Turn { query, batch }: Turn, rows: &DataFrame) -> Result<()> {
        // The folder's own suffix may ask for compression.
        let name = self.folder.file_name().unwrap_or_default().to_string_lossy();
        let draft = self.drafts(query).join(format!("{batch}-{name}/"));
        let failed = |cause: io::Error| Error::file(&self.folder, cause);
        if !draft.exists() {
            rows.write().format(self.format).partition_by(self.partition_by.clone()).save(&draft)?;
            sync_folder(&self.drafts(query)).map_err(failed)?;
        }
        for file in list(&draft)? {
            let (below, name) =
                (file.strip_prefix(&draft).unwrap_or(&file), file.file_name().unwrap_or_default().to_string_lossy());
            let target = self.folder.join(below).with_file_name(name.replacen(
                "part-",
                &format!("part-{batch:010}-{query}-"),
                1,
            ));
            let parent = target.parent().unwrap_or(&self.folder);
            fs::create_dir_all(parent)
                .and_then(|()| fs::rename(&file, &target))
                .and_then(|()| sync_folder(parent))
                .map_err(failed)?;
        }
        Ok(())
    }

    fn is_exactly_once(&self) -> bool {
        true
    }

    fn settle(&mut self, next: Turn) -> Result<()> {
        let drafts = self.drafts(next.query);
        for entry in fs::read_dir(&drafts).into_iter().flatten().flatten() {
            if !entry.file_name().to_string_lossy().starts_with(&format!("{}-", next.batch)) {
                storage::remove_folder(&entry.path())?;
            }
        }
        // It stays if the next batch is in it.
        let _ = fs::remove_dir(drafts);
        Ok(())
    }
}
