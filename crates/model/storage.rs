//! Files on a file system, or objects under a URL such as `s3://bucket/key`, which stands wherever a path does.

use std::fs::{self, File, Metadata};
use std::io::{self, Read, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// What changes when a file does.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stamp {
    /// Its length.
    pub bytes: u64,
    /// When it was written, in nanoseconds since 1970, or its entity tag.
    pub version: String,
}

impl From<Metadata> for Stamp {
    fn from(metadata: Metadata) -> Self {
        let written = metadata.modified().ok().and_then(|time| time.duration_since(std::time::UNIX_EPOCH).ok());
        Self { bytes: metadata.len(), version: written.unwrap_or_default().as_nanos().to_string() }
    }
}

/// A store of objects. A missing one is [`io::ErrorKind::NotFound`].
pub trait Objects: Sync {
    /// Whether it serves URLs that start so, before `://`.
    fn serves(&self, scheme: &str) -> bool;
    /// The stamp of an object.
    fn stamp(&self, url: &Path) -> io::Result<Stamp>;
    /// All objects below a folder, at any depth.
    fn list(&self, url: &Path) -> io::Result<Vec<PathBuf>>;
    /// An object; or some of its bytes, if it still has the stamp.
    fn read(&self, url: &Path, part: Option<(Range<u64>, &Stamp)>) -> io::Result<Vec<u8>>;
    /// Writes an object whole or not at all. Unless `replace`, it fails if there is one.
    fn write(&self, url: &Path, content: &mut dyn Read, replace: bool) -> io::Result<()>;
    /// Copies each object to a URL in the same bucket.
    fn copy(&self, pairs: &[(PathBuf, PathBuf)]) -> io::Result<()>;
    /// Removes objects of one bucket.
    fn remove(&self, urls: &[PathBuf]) -> io::Result<()>;
}

inventory::collect!(&'static dyn Objects);

/// What stands before `://`, if the path is a URL.
pub fn scheme(path: &Path) -> Option<&str> {
    let scheme = path.to_str()?.split_once("://")?.0;
    (scheme.len() > 1 && scheme.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'+')).then_some(scheme)
}

/// A path for messages. A server's URL loses its user, its password and its parameters.
pub fn shown(path: &Path) -> String {
    let text = path.to_string_lossy();
    match text.split_once("://") {
        Some((scheme, rest)) if !scheme.starts_with("s3") && scheme != "sqlite" => {
            let (place, parameters) = rest.split_once('?').unwrap_or((rest, ""));
            // With both marks, either may be within a password.
            let place = if parameters.contains('@') { "..." } else { place.rsplit('@').next().unwrap_or_default() };
            format!("{scheme}://{place}")
        }
        _ => text.into_owned(),
    }
}

/// The store that has this URL; `None` for the path of a file.
pub fn objects(path: &Path) -> Result<Option<&'static dyn Objects>> {
    let Some(scheme) = scheme(path) else { return Ok(None) };
    match inventory::iter::<&dyn Objects>().find(|objects| objects.serves(scheme)) {
        Some(objects) => Ok(Some(*objects)),
        None if scheme.starts_with("s3") => {
            Err(Error::file(path, "this build cannot reach S3; enable the cargo feature s3"))
        }
        None => Err(Error::file(path, "this kind of URL cannot be used here; give a file or an s3:// URL")),
    }
}

fn at<T>(path: &Path, outcome: io::Result<T>) -> Result<T> {
    outcome.map_err(|cause| Error::file(path, cause))
}

/// A path that means the same in any working folder.
pub fn absolute(path: &Path) -> Result<PathBuf> {
    if scheme(path).is_some() { Ok(path.into()) } else { at(path, std::path::absolute(path)) }
}

/// The stamp of a file or an object.
pub fn stamp(path: &Path) -> Result<Stamp> {
    at(path, objects(path)?.map_or_else(|| fs::metadata(path).map(Stamp::from), |objects| objects.stamp(path)))
}

/// Whether a file or an object is there.
pub fn is_file(path: &Path) -> Result<bool> {
    match objects(path)?.map(|objects| objects.stamp(path)) {
        None => Ok(path.is_file()),
        Some(Err(cause)) if cause.kind() == io::ErrorKind::NotFound => Ok(false),
        Some(found) => at(path, found).map(|_| true),
    }
}

/// Whether a folder is there. Among objects, one exists only while it holds something.
pub fn is_folder(path: &Path) -> Result<bool> {
    objects(path)?.map_or_else(|| Ok(path.is_dir()), |objects| Ok(!at(path, objects.list(path))?.is_empty()))
}

/// The first `limit` bytes, or all if there are fewer.
pub fn read(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let outcome = match objects(path)? {
        Some(objects) if limit == u64::MAX => objects.read(path, None),
        Some(objects) => {
            objects.stamp(path).and_then(|stamp| objects.read(path, Some((0..limit.min(stamp.bytes), &stamp))))
        }
        None if limit == u64::MAX => fs::read(path),
        None => {
            let mut bytes = vec![];
            File::open(path).and_then(|file| file.take(limit).read_to_end(&mut bytes)).map(|_| bytes)
        }
    };
    at(path, outcome)
}

/// Writes working data whole or not at all, without waiting for the disk as [`atomic`](crate::atomic) does.
pub fn write(path: &Path, mut bytes: &[u8]) -> Result<()> {
    if let Some(objects) = objects(path)? {
        return at(path, objects.write(path, &mut bytes, true));
    }
    let folder = path.parent().unwrap_or(path);
    let create = |path: &Path| File::create_new(path);
    let mut draft =
        at(path, fs::create_dir_all(folder).and_then(|()| tempfile::Builder::new().make_in(folder, create)))?;
    at(path, draft.write_all(bytes).and_then(|()| Ok(draft.persist(path).map(drop)?)))
}

/// Removes a folder with all that it holds.
pub fn remove_folder(path: &Path) -> Result<()> {
    let below = |objects: &dyn Objects| objects.remove(&objects.list(path)?);
    at(path, objects(path)?.map_or_else(|| fs::remove_dir_all(path), below))
}
