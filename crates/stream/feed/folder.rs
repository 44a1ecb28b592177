//! A watched folder. Each file is read once, whole, so it must be complete when it appears.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow::datatypes::Schema;
use serde_json::{Value, json};
use tindra_core::connect::{DELTA_LOG, list};
use tindra_core::{DataFrame, DataFrameReader, Format};
use tindra_model::storage::{self, Stamp};
use tindra_model::{Error, Result};

use super::parse::Parsed;
use super::{BATCH_BYTES, Feed, Input, Polled, Reject, restored};
use crate::read::Unbounded;

/// The most files of a batch, unless the user sets a number.
const BATCH_FILES: usize = 1000;

/// Files by their paths below the folder.
type Files = BTreeMap<String, Stamp>;

/// The path up to its first wildcard.
pub fn root(path: &Path) -> &Path {
    let is_plain = |part: &&Path| part.exists() || !part.to_string_lossy().contains(['*', '?', '[']);
    path.ancestors().find(is_plain).unwrap_or(path)
}

/// Whether it has a name that is usual for a file that is still being written.
fn is_draft(file: &Path) -> bool {
    file.extension().is_some_and(|suffix| ["tmp", "part"].iter().any(|draft| suffix.eq_ignore_ascii_case(draft)))
}

/// But for drafts, a pattern takes all that it matches, and a folder the files that have the format's suffix or none.
fn is_wanted(path: &Path, file: &Path, format: Format) -> bool {
    let has_suffix = file.extension().is_none() || Format::of_path(file).ok() == Some(format);
    !is_draft(file) && (format == Format::Text || root(path) != path || has_suffix)
}

/// The format and the columns, where they are not set, from the files that are there.
pub fn survey(reader: &DataFrameReader, path: &Path) -> Result<(Format, Schema)> {
    if storage::is_file(path)? {
        return Err(Error::file(path, "this is a file; a stream watches a folder, or a pattern such as in/*.csv"));
    }
    if reader.settings()?.1 == Some(Format::Delta) || storage::is_folder(&path.join(DELTA_LOG))? {
        return Err(Error::file(path, "a Delta table cannot be the source of a stream; watch a folder of files"));
    }
    let ((_, format, given), mut files) = (reader.settings()?, list(path)?);
    let format =
        format.or_else(|| files.iter().map(PathBuf::as_path).chain([path]).find_map(|file| Format::of_path(file).ok()));
    let format = format.ok_or_else(|| Error::file(path, "no file here tells the format yet; set format"))?;
    files.retain(|file| is_wanted(path, file, format));
    match given {
        Some(given) => Ok((format, given.clone())),
        None if files.is_empty() => Err(Error::file(path, "no file here tells the columns yet; set schema")),
        None => Ok((format, Arc::unwrap_or_clone(reader.clone().format(format).load_files(path, &files)?.schema()))),
    }
}

pub struct Folder {
    stream: Arc<Unbounded>,
    /// Those that have been read and are still there.
    done: Files,
    /// Those that were found and are not read yet, the next one last.
    waiting: Vec<(String, Stamp)>,
    is_ending: bool,
    warned_of: HashSet<PathBuf>,
}

impl Folder {
    pub fn new(stream: Arc<Unbounded>) -> Self {
        Self { stream, done: Files::new(), waiting: vec![], is_ending: false, warned_of: HashSet::new() }
    }

    fn path_of(&self, name: &str) -> PathBuf {
        root(&self.stream.path).join(name)
    }

    fn look(&mut self) -> Result<()> {
        let (path, mut found) = (&self.stream.path, Files::new());
        let format = self.stream.settings.reader.settings()?.1.unwrap_or(Format::Text);
        for file in list(path)? {
            if !is_wanted(path, &file, format) {
                if !is_draft(&file) && self.warned_of.insert(file.clone()) {
                    tindra_core::warning!(
                        "{} is not read, because its suffix is not that of {}",
                        file.display(),
                        format.name()
                    );
                }
                continue;
            }
            let below = root(path).strip_prefix(".").unwrap_or(root(path));
            let name = file.strip_prefix(root(path)).or(file.strip_prefix(below)).unwrap_or(&file);
            let name = name.to_str().ok_or_else(|| Error::file(&file, "the name is not UTF-8; rename it"))?;
            match storage::stamp(&file) {
                Ok(stamp) if self.done.get(name).is_some_and(|read| *read != stamp) => {
                    let cause = "the file has changed since the stream read it; move it out of the folder, and give \
                                 new rows a new file that is complete before it gets its name";
                    return Err(Error::file(&file, cause));
                }
                // A file is empty for a moment while it is being copied.
                Ok(stamp) => found.extend((stamp.bytes > 0).then(|| (name.into(), stamp))),
                Err(_) if !storage::is_file(&file)? => {}
                Err(error) => return Err(error),
            }
        }
        self.done.retain(|name, _| found.contains_key(name));
        self.waiting = found.into_iter().rev().filter(|(name, _)| !self.done.contains_key(name)).collect();
        Ok(())
    }

    /// Adds a file to a batch's as it is now, and returns its size.
    fn note(&self, name: String, files: &mut Files) -> Result<u64> {
        let file = self.path_of(&name);
        if !storage::is_file(&file)? {
            tindra_core::warning!("{} was removed before its batch had finished, and is left out", file.display());
            return Ok(0);
        }
        Ok(files.entry(name).or_insert(storage::stamp(&file)?).bytes)
    }

    /// Text shows its faults only when it is parsed, so that happens now.
    fn load(&self, files: &[PathBuf], checks_all: bool) -> Result<DataFrame> {
        let (reader, root) = (&self.stream.settings.reader, &self.stream.path);
        let rows = reader.load_files(root, files)?;
        if !checks_all && !matches!(reader.settings()?.1, Some(Format::Csv | Format::Json | Format::Text)) {
            return Ok(rows);
        }
        let rows = rows.cache();
        rows.count().map(|_| rows)
    }

    fn salvage(&self, files: &[PathBuf], salvages: bool) -> Result<(DataFrame, Vec<Reject>)> {
        let (reader, mut parsed) = (&self.stream.settings.reader, Parsed::new(&self.stream, salvages));
        for file in files {
            let error = match self.load(std::slice::from_ref(file), true).and_then(|rows| rows.collect()) {
                Ok(batches) => {
                    parsed.batches.extend(batches);
                    continue;
                }
                Err(error) => error,
            };
            // If the header is at fault, so is every record.
            let records = reader.records(file).ok().flatten();
            let Some(records) =
                records.filter(|records| reader.parse(records, 0..0, Some([&self.stream.path, file])).is_ok())
            else {
                parsed.reject(file.display().to_string(), &error, None)?;
                continue;
            };
            let (mut line, mut counted) = (1, 0);
            let mut position = |record: usize| {
                let start = records.places[record].start;
                line += records.text[std::mem::replace(&mut counted, start)..start]
                    .iter()
                    .filter(|&&byte| byte == b'\n')
                    .count();
                format!("{}, line {line}", file.display())
            };
            parsed.add(&records, 0..records.places.len(), Some(file), &mut position)?;
        }
        parsed.finish()
    }

    fn read(&mut self, names: Files, salvages: bool) -> Result<Input> {
        let files: Vec<PathBuf> = names.keys().map(|name| self.path_of(name)).collect();
        let (rows, rejects) = match (!files.is_empty()).then(|| self.load(&files, salvages)) {
            Some(Ok(rows)) => (rows, vec![]),
            _ => self.salvage(&files, salvages)?,
        };
        let range = json!(Vec::from_iter(names.keys()));
        self.done.extend(names);
        Ok(Input { range, rows, count: files.len(), rejects, is_cut: false })
    }
}

impl Feed for Folder {
    fn identity(&self) -> String {
        // Its own name is enough, so that it may be moved or mounted elsewhere.
        let (path, root) = (&self.stream.path, root(&self.stream.path));
        let real = std::fs::canonicalize(Path::new(".").join(root)).unwrap_or_else(|_| root.into());
        let name = Path::new(real.file_name().unwrap_or_default()).join(path.strip_prefix(root).unwrap_or(path));
        format!("the folder {}", name.components().as_path().display())
    }

    fn start(&mut self, position: Option<Value>) -> Result<()> {
        if let Some(position) = position {
            self.done = restored(position)?;
        } else if self.stream.settings.skips_existing {
            self.look()?;
            self.done.extend(self.waiting.drain(..));
        }
        Ok(())
    }

    fn position(&self) -> Value {
        json!(self.done)
    }

    fn end_here(&mut self) -> Result<()> {
        self.is_ending = true;
        self.look()
    }

    fn poll(&mut self, wait: Duration, salvages: bool) -> Result<Polled> {
        let start = Instant::now();
        if self.waiting.is_empty() && !self.is_ending {
            self.look()?;
        }
        let (most, mut names, mut bytes) = (self.stream.settings.max_per_batch, Files::new(), 0);
        while names.len() < most.unwrap_or(BATCH_FILES)
            && bytes < BATCH_BYTES as u64
            && let Some((name, _)) = self.waiting.pop()
        {
            bytes += self.note(name, &mut names)?;
        }
        if !names.is_empty() {
            let is_cut = most.is_none() && !self.waiting.is_empty();
            return self.read(names, salvages).map(|input| Polled::Batch(Input { is_cut, ..input }));
        }
        if self.is_ending {
            return Ok(Polled::Ended);
        }
        // Listing a large folder should not take most of a core.
        std::thread::park_timeout(wait.max(4 * start.elapsed()));
        Ok(Polled::Idle)
    }

    fn replay(&mut self, range: Value, salvages: bool) -> Result<Input> {
        let mut names = Files::new();
        for name in restored::<Vec<String>>(range)? {
            self.note(name, &mut names)?;
        }
        let input = self.read(names, salvages)?;
        self.waiting.retain(|(name, _)| !self.done.contains_key(name));
        Ok(input)
    }
}
