//! Writes that either finish or leave the earlier file as it was.

use std::fs::{self, File};
use std::io::Seek;
use std::path::Path;

use crate::{Error, Result, storage};

/// Has `write` fill a hidden file beside `path`, then renames that over it. Creates missing folders.
pub fn write_file(path: &Path, write: impl FnOnce(&mut File) -> Result<()>) -> Result<()> {
    write_draft(path, true, write)
}

/// The same, but fails rather than replace a file that another writer has made meanwhile.
pub fn create_file(path: &Path, write: impl FnOnce(&mut File) -> Result<()>) -> Result<()> {
    write_draft(path, false, write)
}

/// Makes a new folder, which appears only once `fill` has filled a hidden one beside it.
pub fn create_folder(path: &Path, fill: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    let failed = |cause: std::io::Error| Error::file(path, cause);
    if path.exists() || storage::is_file(path)? || storage::is_folder(path)? {
        return Err(Error::file(path, "this exists already; remove it or choose another path"));
    }
    if let Some(objects) = storage::objects(path)? {
        let draft = tempfile::tempdir().map_err(failed)?;
        fill(draft.path())?;
        let mut files: Vec<_> = fs::read_dir(draft.path()).and_then(Iterator::collect).map_err(failed)?;
        // The smallest goes last: a reader looks first for the one that marks the folder.
        files.sort_by_key(|file: &fs::DirEntry| std::cmp::Reverse(file.metadata().map_or(0, |found| found.len())));
        let upload =
            |file: fs::DirEntry| objects.write(&path.join(file.file_name()), &mut File::open(file.path())?, false);
        return files.into_iter().try_for_each(upload).map_err(failed);
    }
    let target = std::path::absolute(path).map_err(failed)?;
    let parent = target.parent().unwrap_or(&target);
    let hidden = fs::create_dir_all(parent)
        .and_then(|()| tempfile::Builder::new().prefix(".tindra-").tempdir_in(parent))
        .map_err(failed)?;
    let draft = hidden.path().join("new");
    fs::create_dir(&draft).map_err(failed).and_then(|()| fill(&draft))?;
    fs::rename(draft, &target).map_err(failed)
}

fn write_draft(path: &Path, replace: bool, write: impl FnOnce(&mut File) -> Result<()>) -> Result<()> {
    let failed = |cause: std::io::Error| Error::file(path, cause);
    if let Some(objects) = storage::objects(path)? {
        let mut draft = tempfile::tempfile().map_err(failed)?;
        write(&mut draft)?;
        return draft.rewind().and_then(|()| objects.write(path, &mut draft, replace)).map_err(failed);
    }
    let existing = fs::metadata(path).ok();
    match &existing {
        Some(found) if found.is_dir() => return Err(Error::file(path, "this is a folder; give the path of a file")),
        // A pipe or a device is written through: renaming would replace it.
        Some(found) if !found.is_file() => return write(&mut File::options().write(true).open(path).map_err(failed)?),
        _ => {}
    }
    // A link keeps pointing at its file.
    let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path)).map_err(failed)?;
    let folder = target.parent().unwrap_or(&target);
    fs::create_dir_all(folder).map_err(failed)?;
    let create = |path: &Path| File::options().write(true).create_new(true).open(path);
    let mut draft = tempfile::Builder::new().prefix(".tindra-").make_in(folder, create).map_err(failed)?;
    if let Some(existing) = existing {
        draft.as_file().set_permissions(existing.permissions()).map_err(failed)?;
    }
    write(draft.as_file_mut())?;
    draft.as_file().sync_data().map_err(failed)?;
    if replace { draft.persist(&target) } else { draft.persist_noclobber(&target) }
        .map_err(|error| failed(error.error))?;
    Ok(())
}
