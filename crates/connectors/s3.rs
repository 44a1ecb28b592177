//! S3 and the stores that speak its protocol, configured by the usual `AWS_` variables.

use std::collections::HashMap;
use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use futures::{StreamExt, TryStreamExt};
use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::path::Path as Key;
use object_store::{GetOptions, ObjectStore, ObjectStoreExt, PutMode, RetryConfig, WriteMultipart};
use parking_lot::Mutex;
use tindra_model::storage::{Objects, Stamp};

/// A longer object goes up in parts of this size, of which S3 takes 10,000.
const PART_BYTES: usize = 32 << 20;
/// Requests that one call has under way.
const AT_ONCE: usize = 8;
/// How long a store that does not answer is tried.
const PATIENCE: Duration = Duration::from_secs(30);

struct S3;

inventory::submit!(&S3 as &'static dyn Objects);

/// The bucket of a URL, and the key in it.
pub fn locate(url: &Path) -> io::Result<(Arc<AmazonS3>, Key)> {
    static BUCKETS: LazyLock<Mutex<HashMap<String, Arc<AmazonS3>>>> = LazyLock::new(Mutex::default);
    let rest = url.to_str().and_then(|url| url.split_once("://")).unwrap_or_default().1;
    let (name, key) = rest.split_once('/').unwrap_or((rest, ""));
    if name.is_empty() {
        return Err(io::Error::other("the URL names no bucket; write s3://bucket/key"));
    }
    let mut buckets = BUCKETS.lock();
    if !buckets.contains_key(name) {
        let retry = RetryConfig { max_retries: 6, retry_timeout: PATIENCE, ..RetryConfig::default() };
        let bucket = AmazonS3Builder::from_env().with_bucket_name(name).with_retry(retry).build().map_err(explain)?;
        buckets.insert(name.into(), Arc::new(bucket));
    }
    Ok((buckets[name].clone(), Key::parse(key).map_err(io::Error::other)?))
}

fn explain(error: object_store::Error) -> io::Error {
    use object_store::Error::{AlreadyExists, NotFound, PermissionDenied, Precondition, Unauthenticated};
    let settings = "AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_REGION, AWS_ENDPOINT and AWS_ALLOW_HTTP";
    match error {
        _ if error.to_string().contains("NoSuchBucket") => io::Error::other("there is no such bucket; make it first"),
        NotFound { .. } => io::Error::new(io::ErrorKind::NotFound, "there is no such object"),
        AlreadyExists { .. } => io::Error::new(io::ErrorKind::AlreadyExists, "this exists; choose another path"),
        Precondition { .. } => io::Error::other("the object has changed since it was opened; read it again"),
        // A refused listing has no variant of its own.
        _ if matches!(error, PermissionDenied { .. } | Unauthenticated { .. })
            || error.to_string().contains("403 Forbidden") =>
        {
            io::Error::other(format!("access is denied; check {settings}"))
        }
        other => io::Error::other(format!("{other}; check {settings}")),
    }
}

fn wait<T: Send + 'static>(request: impl Future<Output = object_store::Result<T>> + Send + 'static) -> io::Result<T> {
    crate::runtime::wait(request)?.map_err(explain)
}

fn next_part(content: &mut dyn Read) -> io::Result<Vec<u8>> {
    let mut part = vec![];
    content.take(PART_BYTES as u64).read_to_end(&mut part).map(|_| part)
}

impl Objects for S3 {
    fn serves(&self, scheme: &str) -> bool {
        ["s3", "s3a"].contains(&scheme)
    }

    fn stamp(&self, url: &Path) -> io::Result<Stamp> {
        let (bucket, key) = locate(url)?;
        if key.as_ref().is_empty() || url.to_string_lossy().ends_with('/') {
            return Err(io::Error::new(io::ErrorKind::NotFound, "this is a folder, not an object"));
        }
        let found = wait(async move { bucket.head(&key).await })?;
        Ok(Stamp { bytes: found.size, version: found.e_tag.unwrap_or_default() })
    }

    fn list(&self, url: &Path) -> io::Result<Vec<PathBuf>> {
        let (bucket, key) = locate(url)?;
        let (depth, found) = (key.parts().count(), wait(bucket.list(Some(&key)).try_collect::<Vec<_>>())?);
        // Consoles mark a folder by an empty object, whose key ends in a slash that is lost here.
        let folders: std::collections::HashSet<&Path> =
            found.iter().flat_map(|object| Path::new(object.location.as_ref()).ancestors().skip(1)).collect();
        let files =
            found.iter().filter(|object| object.size > 0 || !folders.contains(Path::new(object.location.as_ref())));
        let below = files.map(|object| Vec::from_iter(object.location.as_ref().split('/').skip(depth)).join("/"));
        Ok(below.filter(|rest| !rest.is_empty()).map(|rest| url.join(rest)).collect())
    }

    fn read(&self, url: &Path, part: Option<(Range<u64>, &Stamp)>) -> io::Result<Vec<u8>> {
        let ((bucket, key), mut options) = (locate(url)?, GetOptions::default());
        if let Some((range, stamp)) = part {
            if range.is_empty() {
                return Ok(vec![]);
            }
            (options.range, options.if_match) =
                (Some(range.into()), Some(stamp.version.clone()).filter(|tag| !tag.is_empty()));
        }
        wait(async move { bucket.get_opts(&key, options).await?.bytes().await }).map(Vec::from)
    }

    fn write(&self, url: &Path, content: &mut dyn Read, replace: bool) -> io::Result<()> {
        let ((bucket, key), mut part) = (locate(url)?, next_part(content)?);
        if part.len() < PART_BYTES {
            let mode = if replace { PutMode::Overwrite } else { PutMode::Create };
            return wait(async move { bucket.put_opts(&key, part.into(), mode.into()).await }).map(drop);
        }
        let mut upload =
            WriteMultipart::new_with_chunk_size(wait(async move { bucket.put_multipart(&key).await })?, PART_BYTES);
        let mut outcome = Ok(());
        while !part.is_empty() {
            let sent;
            (sent, upload) = wait(async move {
                upload.put(part.into());
                Ok((upload.wait_for_capacity(AT_ONCE).await, upload))
            })?;
            (part, outcome) = match sent.map_err(explain).and_then(|()| next_part(content)) {
                Ok(next) => (next, Ok(())),
                Err(cause) => (vec![], Err(cause)),
            };
        }
        // An upload in parts cannot be made to depend on there being no object.
        if outcome.is_ok() && !replace && self.stamp(url).is_ok() {
            outcome = Err(io::ErrorKind::AlreadyExists.into());
        }
        match outcome {
            Ok(()) => wait(upload.finish()).map(drop),
            // The store would keep the parts, and charge for them.
            Err(cause) => {
                _ = wait(upload.abort());
                Err(cause)
            }
        }
    }

    fn copy(&self, pairs: &[(PathBuf, PathBuf)]) -> io::Result<()> {
        let request = |(from, to): &(PathBuf, PathBuf)| {
            let ((bucket, from), (_, to)) = (locate(from)?, locate(to)?);
            Ok(async move { bucket.copy(&from, &to).await })
        };
        let requests = pairs.iter().map(request).collect::<io::Result<Vec<_>>>()?;
        wait(futures::stream::iter(requests).buffer_unordered(AT_ONCE).try_collect())
    }

    fn remove(&self, urls: &[PathBuf]) -> io::Result<()> {
        let Some((bucket, _)) = urls.first().map(|url| locate(url)).transpose()? else { return Ok(()) };
        let keys = urls.iter().map(|url| locate(url).map(|(_, key)| Ok(key))).collect::<io::Result<Vec<_>>>()?;
        wait(bucket.delete_stream(futures::stream::iter(keys).boxed()).map_ok(drop).try_collect())
    }
}
