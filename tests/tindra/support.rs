use std::fmt::Debug;
use std::path::{Path, PathBuf};

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use tempfile::TempDir;
use tindra::arrow::array::{ArrayRef, RecordBatch};
use tindra::arrow::compute::concat_batches;
use tindra::arrow::util::display::{ArrayFormatter, FormatOptions};
use tindra::prelude::*;

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// The variable by which the cluster's tests run other suites there.
#[cfg(feature = "cluster")]
pub const CLUSTER: &str = "TINDRA_TEST_CLUSTER";

pub fn session() -> Session {
    #[cfg(feature = "cluster")]
    if let Ok(url) = std::env::var(CLUSTER) {
        // Frames that a test combines must share a connection.
        thread_local!(static CONNECTED: std::cell::OnceCell<Session> = const { std::cell::OnceCell::new() });
        return CONNECTED.with(|session| session.get_or_init(|| Session::connect(&url).unwrap()).clone());
    }
    Session::builder().threads(2).build().unwrap()
}

pub fn penguins(session: &Session) -> DataFrame {
    session.read_csv(repository().join("data/penguins.csv")).unwrap().drop_nulls().unwrap()
}

pub fn texts<S: ToString>(values: impl IntoIterator<Item = S>) -> ArrayRef {
    column(values.into_iter().map(|value| value.to_string()))
}

pub fn table<const N: usize>(columns: [(&str, ArrayRef); N]) -> RecordBatch {
    RecordBatch::try_from_iter(columns).unwrap()
}

pub fn frame<const N: usize>(columns: [(&str, ArrayRef); N]) -> DataFrame {
    session().from_columns(columns).unwrap()
}

/// The rows in `count` partitions; when there are several, the first is empty.
pub fn partitioned(session: &Session, rows: &RecordBatch, count: usize) -> DataFrame {
    let edge = |part: usize| {
        if count == 1 { part * rows.num_rows() } else { rows.num_rows() * part.saturating_sub(1) / (count - 1) }
    };
    let parts = (0..count).map(|part| vec![rows.slice(edge(part), edge(part + 1) - edge(part))]);
    session.from_partitions(rows.schema(), parts.collect()).unwrap()
}

/// The rows in 1, 3 and 16 partitions.
pub fn layouts<const N: usize>(columns: [(&str, ArrayRef); N]) -> [DataFrame; 3] {
    let (session, rows) = (session(), table(columns));
    [1, 3, 16].map(|count| partitioned(&session, &rows, count))
}

pub fn rows(frame: &DataFrame) -> RecordBatch {
    concat_batches(&frame.schema(), &frame.collect().unwrap()).unwrap()
}

/// Each row as text, in an order that depends only on the values.
pub fn lines(frame: &DataFrame) -> Vec<String> {
    let (all, options) = (rows(frame), FormatOptions::new().with_null("null"));
    let columns: Vec<_> =
        all.columns().iter().map(|column| ArrayFormatter::try_new(column, &options).unwrap()).collect();
    let line = |row| Vec::from_iter(columns.iter().map(|column| column.value(row).to_string())).join("|");
    let mut lines: Vec<String> = (0..all.num_rows()).map(line).collect();
    lines.sort();
    lines
}

#[track_caller]
pub fn values<T: tindra::Cell + Send + 'static>(frame: &DataFrame, name: &str) -> Vec<T> {
    frame.values(name).unwrap()
}

/// A pipeline that starts by assembling these columns.
pub fn assembling<const N: usize>(columns: [&str; N]) -> Pipeline {
    Pipeline::new().stage(VectorAssembler::new(columns, "features"))
}

pub fn uniform(seed: u64, count: usize) -> Vec<f64> {
    let mut rng = StdRng::seed_from_u64(seed);
    (0..count).map(|_| rng.random_range(-1.0..1.0)).collect()
}

#[track_caller]
pub fn assert_close<'a>(found: impl IntoIterator<Item = &'a f64>, expected: &[f64], tolerance: f64) {
    let found: Vec<f64> = found.into_iter().copied().collect();
    let close = |(found, expected): (&f64, &f64)| (found - expected).abs() <= tolerance * (1.0 + expected.abs());
    assert!(found.len() == expected.len() && found.iter().zip(expected).all(close), "{found:?} is not {expected:?}");
}

#[track_caller]
pub fn assert_fails<T: Debug, const N: usize>(result: Result<T>, words: [&str; N]) {
    let message = result.unwrap_err().to_string();
    words.iter().for_each(|word| assert!(message.contains(word), "{word:?} is not in: {message}"));
}

pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn file(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), contents).unwrap();
        self.path(name)
    }

    pub fn read(&self, name: &str, contents: impl AsRef<[u8]>) -> Result<DataFrame> {
        session().read().load(self.file(name, contents))
    }

    pub fn entries(&self) -> usize {
        std::fs::read_dir(self.0.path()).unwrap().count()
    }
}
