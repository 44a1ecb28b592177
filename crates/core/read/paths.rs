//! From what the user typed to a list of files.

use std::fs;
use std::path::{Component, Path, PathBuf};

use tindra_model::storage::{self, Objects};
use tindra_model::{Error, Result};

use crate::Format;
use crate::connect::DELTA_LOG;

/// What stands for null in the name of a folder.
pub(crate) const NULL_FOLDER: &str = "__HIVE_DEFAULT_PARTITION__";
/// Marks a folder of objects whose files are being replaced.
pub(crate) const INCOMPLETE: &str = "_INCOMPLETE";
const WILDCARDS: [char; 3] = ['*', '?', '['];
/// The deepest folder that is searched, which also ends a loop of links.
const MAX_DEPTH: usize = 32;

/// The files that `path` stands for, in the order of their names; at least one.
pub(crate) fn expand(path: &Path, format: Option<Format>) -> Result<Vec<PathBuf>> {
    let mut files = list(path)?;
    // A folder of data may also hold a README, or data of other kinds when a format is asked for.
    let wanted = |file: &PathBuf| Format::of_path(file).is_ok_and(|found| format.is_none_or(|format| format == found));
    let is_folder = path.is_dir() || storage::objects(path)?.is_some() && !path.to_string_lossy().contains(WILDCARDS);
    if is_folder && format != Some(Format::Text) && files.iter().any(wanted) {
        for file in files.extract_if(.., |file| !wanted(file)) {
            crate::warning!("{} is not read, because its suffix is not that of the other files", file.display());
        }
    }
    if files.is_empty() {
        return Err(Error::file(path, "there is no file to read here"));
    }
    Ok(files)
}

/// All files that `path` stands for, but for hidden ones, in the order of their names.
pub fn list(path: &Path) -> Result<Vec<PathBuf>> {
    let (mut files, pattern) = (vec![], path.to_string_lossy());
    match fs::metadata(path) {
        _ if let Some(objects) = storage::objects(path)? => files = list_objects(objects, path)?,
        Ok(found) if !found.is_dir() => return Ok(vec![path.into()]),
        Ok(_) => check_outside_tables(path).and_then(|()| walk(path, 0, &mut files))?,
        Err(_) if pattern.contains(WILDCARDS) => {
            for found in glob::glob(&pattern).map_err(|cause| Error::file(path, cause))? {
                let found = found.map_err(|cause| Error::file(path, cause))?;
                check_outside_tables(&found).and_then(|()| visit(found, 0, &mut files))?;
            }
        }
        Err(cause) => return Err(Error::file(path, cause)),
    }
    Ok(files)
}

/// What Spark and editors leave beside data, such as `_SUCCESS`.
fn is_hidden(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with('.') || name.starts_with('_') && !name.contains('=')
}

fn delta_table(folder: &Path) -> Error {
    Error::file(
        folder,
        "this is a Delta table, whose files make sense only with its log; give its own path, and no other format",
    )
}

/// Among a Delta table's files are those that it has dropped.
fn check_outside_tables(path: &Path) -> Result<()> {
    let is_below = |table: &&Path| {
        table.join(DELTA_LOG).exists()
            && !path.strip_prefix(table).is_ok_and(|below| below.iter().any(|part| is_hidden(part.as_ref())))
    };
    path.ancestors().skip(1).find(is_below).map_or(Ok(()), |table| Err(delta_table(table)))
}

/// The objects that a URL stands for, by the rules for files.
fn list_objects(objects: &dyn Objects, url: &Path) -> Result<Vec<PathBuf>> {
    if storage::is_file(url)? {
        return Ok(vec![url.into()]);
    }
    let has_wildcards = |url: &&Path| url.to_string_lossy().contains(WILDCARDS);
    let root = url.ancestors().find(|url| !has_wildcards(url)).unwrap_or(url);
    let pattern =
        glob::Pattern::new(url.to_string_lossy().trim_end_matches('/')).map_err(|cause| Error::file(url, cause))?;
    let options = glob::MatchOptions { require_literal_separator: true, ..glob::MatchOptions::new() };
    let mut files = objects.list(root).map_err(|cause| Error::file(url, cause))?;
    files.retain(|file| {
        root == url
            || file.ancestors().any(|part| pattern.matches_path_with(part, options))
            || file.ends_with(INCOMPLETE)
    });
    files.sort();
    let below = |file: &PathBuf| Vec::from_iter(file.ancestors().take_while(|part| *part != root).map(PathBuf::from));
    for part in files.iter().flat_map(below) {
        let folder = part.parent().unwrap_or(root);
        if part.ends_with(DELTA_LOG) {
            return Err(delta_table(folder));
        } else if part.ends_with(INCOMPLETE) {
            let cause = format!(
                "a write here is unfinished; wait for it or overwrite the folder. {INCOMPLETE} names the new files"
            );
            return Err(Error::file(folder, cause));
        }
    }
    files.retain(|file| !below(file).iter().any(|part| is_hidden(part)));
    Ok(files)
}

fn visit(path: PathBuf, depth: usize, files: &mut Vec<PathBuf>) -> Result<()> {
    if is_hidden(&path) {
        return Ok(());
    }
    if path.is_dir() {
        return walk(&path, depth + 1, files);
    }
    files.push(path);
    Ok(())
}

fn walk(folder: &Path, depth: usize, files: &mut Vec<PathBuf>) -> Result<()> {
    if depth > MAX_DEPTH {
        return Err(Error::file(folder, format!("folders are nested more than {MAX_DEPTH} deep")));
    }
    if folder.join(DELTA_LOG).exists() {
        return Err(delta_table(folder));
    }
    let entries = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut entries: Vec<PathBuf> = entries.map_err(|cause| Error::file(folder, cause))?;
    entries.sort();
    entries.into_iter().try_for_each(|entry| visit(entry, depth, files))
}

/// The format that all the files' suffixes stand for.
pub(super) fn common_format(files: &[PathBuf]) -> Result<Format> {
    let format = Format::of_path(&files[0])?;
    match files.iter().find(|file| Format::of_path(file).ok() != Some(format)) {
        Some(other) => {
            Err(Error::file(other, format!("this is not {}, as {} is; set format", format.name(), files[0].display())))
        }
        None => Ok(format),
    }
}

/// The `key=value` folders between `root`, or its first wildcard, and `file`. Hive's marker for null gives `None`.
pub(crate) fn partition_values(root: &Path, file: &Path) -> Vec<(String, Option<String>)> {
    let is_plain = |part: &Component| root.exists() || !part.as_os_str().to_string_lossy().contains(WILDCARDS);
    let root: PathBuf = root.components().filter(|part| *part != Component::CurDir).take_while(is_plain).collect();
    let folders = file
        .strip_prefix(".")
        .unwrap_or(file)
        .parent()
        .and_then(|parent| parent.strip_prefix(&root).ok())
        .into_iter()
        .flat_map(Path::iter);
    let decode = |text: &str| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
    let pairs = folders.filter_map(|folder| folder.to_str()?.split_once('='));
    pairs.map(|(key, value)| (decode(key), (value != NULL_FOLDER).then(|| decode(value)))).collect()
}
