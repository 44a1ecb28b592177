//! Opening a table's log, and committing to it.

use std::path::Path;
use std::time::Duration;

use arrow::array::timezone::Tz;
use arrow::compute::kernels::cast_utils::string_to_datetime;
use chrono::{DateTime, Utc};
use datafusion::execution::{SessionState, SessionStateBuilder};
use deltalake_core::delta_datafusion::DeltaSessionContext;
use deltalake_core::kernel::transaction::TransactionError;
use deltalake_core::kernel::{Action, CommitInfo};
use deltalake_core::{DeltaResult, DeltaTable, DeltaTableBuilder, DeltaTableError};
use futures::{StreamExt, TryStreamExt};
use tindra_core::connect::{DELTA_LOG, runtime_env};
use tindra_core::{ReadOptions, Session};
use tindra_model::{Error, ErrorKind, Result, storage};
use url::Url;

/// The most runs of a change that other writers keep coming before.
const ATTEMPTS: u32 = 30;

pub fn explain(error: DeltaTableError) -> Error {
    use DeltaTableError::Transaction;
    use TransactionError::{CommitConflict, MaxCommitAttempts, VersionAlreadyExists};
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |cause| cause.source());
    if let Some(ours) = causes.filter_map(|cause| cause.downcast_ref::<Error>()).next() {
        return ours.clone();
    }
    match error {
        Transaction { source: CommitConflict(_) | MaxCommitAttempts(_) | VersionAlreadyExists(_) }
        | DeltaTableError::VersionAlreadyExists(_) => {
            Error::new(ErrorKind::Conflict, "other writers keep changing the table, so this one has not; try again")
        }
        other => {
            // Each layer of the library puts its name in front of the cause.
            let text = other.to_string();
            let cause = ["DeltaTable error: ", "External error: ", "caused by\n"]
                .iter()
                .fold(&*text, |text, layer| text.rsplit(layer).next().unwrap_or(text));
            let unsaid = "the log cannot record this condition; use a merge for subqueries and random choices";
            Error::new(ErrorKind::Io, if cause.starts_with("Unable to convert expression") { unsaid } else { cause })
        }
    }
}

pub fn wait<T: Send + 'static>(work: impl Future<Output = DeltaResult<T>> + Send + 'static) -> Result<T> {
    crate::runtime::wait(work)?.map_err(explain)
}

/// The library's planner on the session's memory. One stream keeps the order of the rows.
pub fn state(session: &Session) -> SessionState {
    let state = DeltaSessionContext::with_runtime_env(runtime_env(session)).state();
    let config = state.config().clone().with_target_partitions(1);
    SessionStateBuilder::new_from_existing(state).with_config(config).build()
}

#[cfg(feature = "s3")]
fn on_s3(path: &Path) -> Result<DeltaTableBuilder> {
    use deltalake_core::logstore::logstore_factories;
    let url = |text: &str| Url::parse(text).map_err(|cause| Error::file(path, cause));
    let (bucket, table) = (crate::s3::locate(path)?.0, url(&path.to_string_lossy())?);
    // The log of a local table commits by a write that must not replace anything, and S3 has those too.
    let plain = logstore_factories().get(&url("file://")?).map(|factory| factory.clone());
    let scheme = url(&format!("{}://", table.scheme()))?;
    if let Some(factory) = plain {
        logstore_factories().insert(scheme, factory);
    }
    Ok(DeltaTableBuilder::from_url(table.clone()).map_err(explain)?.with_storage_backend(bucket, table))
}

/// The latest version, or a table without one if nothing has been committed. The folder must exist.
pub fn latest(path: &Path) -> Result<DeltaTable> {
    let builder = match storage::objects(path)? {
        #[cfg(feature = "s3")]
        Some(_) => on_s3(path)?,
        _ => {
            let url = Url::from_directory_path(path.canonicalize()?);
            DeltaTableBuilder::from_url(url.map_err(|()| Error::file(path, "this path has no URL"))?)
                .map_err(explain)?
        }
    };
    wait(async move {
        let mut table = builder.build()?;
        if table.verify_deltatable_existence().await? {
            table.load().await?;
        }
        Ok(table)
    })
}

/// The latest version of a table that must have one.
pub fn existing(path: &Path) -> Result<DeltaTable> {
    if !storage::is_folder(&path.join(DELTA_LOG))? {
        return Err(Error::file(path, format!("this is not a Delta table: it has no folder {DELTA_LOG}")));
    }
    let unfinished =
        || Error::file(path, "the first write of this Delta table has not finished; wait, or write it again");
    Some(latest(path)?).filter(|table| table.version().is_some()).ok_or_else(unfinished)
}

/// The commits that are still in the log, latest first, each with its version.
pub fn commits(table: &DeltaTable, limit: usize) -> Result<Vec<(u64, CommitInfo)>> {
    let (store, latest) = (table.log_store(), table.version().unwrap_or_default());
    let read = move |version| {
        let store = store.clone();
        async move { Ok(store.read_commit_entry(version).await?.map(|entry| (version, entry))) }
    };
    let entries = futures::stream::iter((0..=latest).rev().take(limit)).map(read).buffered(16);
    let entries =
        wait(entries.try_take_while(|entry| std::future::ready(Ok(entry.is_some()))).try_collect::<Vec<_>>())?;
    let info = |action| if let Ok(Action::CommitInfo(info)) = action { Some(info) } else { None };
    let parse =
        |entry: &[u8]| serde_json::Deserializer::from_slice(entry).into_iter().find_map(info).unwrap_or_default();
    Ok(entries.into_iter().flatten().map(|(version, entry)| (version, parse(&entry))).collect())
}

/// The version that the options ask for.
pub fn as_of(path: &Path, options: &ReadOptions) -> Result<DeltaTable> {
    let mut table = existing(path)?;
    let latest = table.version().unwrap_or_default();
    match (options.version_as_of.map(|version| version as u64), &options.timestamp_as_of) {
        (None, None) => Ok(table),
        (Some(_), Some(_)) => Err(Error::parameter("set version_as_of or timestamp_as_of, not both")),
        (Some(version), _) if version > latest => {
            Err(Error::parameter(format!("the table has no version {version}; its latest is {latest}")))
        }
        (Some(version), _) => wait(async move { table.load_version(version).await.map(|()| table) }),
        (_, Some(text)) => {
            let time = string_to_datetime(&"UTC".parse::<Tz>()?, text).map(|time| time.with_timezone(&Utc));
            let time = time.map_err(|_| {
                Error::parameter(format!("timestamp_as_of must be like 2027-01-02 15:00:00, not {text:?}"))
            })?;
            let table = wait(async move { table.load_with_datetime(time).await.map(|()| table) })?;
            // For a time before every version, the library gives the first.
            let made = commits(&table, 1)?.pop().and_then(|(_, info)| info.in_commit_timestamp.or(info.timestamp));
            match made.and_then(DateTime::from_timestamp_millis).filter(|made| *made > time + Duration::from_secs(1)) {
                Some(made) => {
                    Err(Error::parameter(format!("the table has no version as old as {time}; the first is of {made}")))
                }
                None => Ok(table),
            }
        }
    }
}

/// Runs a change, from a fresh look at the table each time that it conflicts with another.
pub fn until_committed<T>(mut change: impl FnMut() -> Result<T>) -> Result<T> {
    for attempt in 1..ATTEMPTS {
        match change() {
            Err(error) if error.kind() == ErrorKind::Conflict => {
                // Writers that wait equally long would meet again.
                let jitter = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().subsec_nanos() % 1009;
                std::thread::sleep(Duration::from_micros(20) * jitter * attempt);
            }
            outcome => return outcome,
        }
    }
    change()
}
