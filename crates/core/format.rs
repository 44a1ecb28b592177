//! File formats and their suffixes.

use std::path::Path;

use tindra_model::{Error, Result};

tindra_model::choices! {
    /// A file format.
    pub enum Format {
        /// Delimited text with a header: `.csv`, `.tsv`.
        Csv = "csv",
        /// One JSON object a line: `.jsonl`, `.ndjson`, `.json`.
        Json = "jsonl",
        /// Apache Parquet: `.parquet`, `.pq`.
        Parquet = "parquet",
        /// A row for each line, in the column `value`. No suffix stands for it.
        Text = "text",
        /// `src dst [weight]` on each line, apart by white space, with `#` or `%` comments. For reading only.
        EdgeList = "edge-list",
    }
}

/// The compression of a text file.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Compression {
    Gzip,
    Zstd,
}

/// A file's compression, and its suffix in lower case before that of the compression.
pub(crate) fn suffixes(path: &Path) -> (Option<Compression>, String) {
    let suffix = |path: &Path| path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    match suffix(path).as_str() {
        "gz" => (Some(Compression::Gzip), suffix(&path.with_extension(""))),
        "zst" => (Some(Compression::Zstd), suffix(&path.with_extension(""))),
        other => (None, other.into()),
    }
}

impl Format {
    /// The format that a file's suffix stands for, looking past `.gz` and `.zst`.
    pub fn of_path(path: &Path) -> Result<Self> {
        match suffixes(path).1.as_str() {
            "csv" | "tsv" => Ok(Self::Csv),
            "jsonl" | "ndjson" | "json" => Ok(Self::Json),
            "parquet" | "pq" => Ok(Self::Parquet),
            _ => Err(Error::file(path, "the suffix does not tell the format; set format to csv, jsonl or parquet")),
        }
    }
}
