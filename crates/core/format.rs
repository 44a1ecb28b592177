//! File formats and their suffixes.

use std::io::{self, Read};
use std::path::Path;

use serde::{Deserialize, Serialize};
use tindra_model::{Error, Result};

tindra_model::choices! {
    /// A file format.
    #[derive(Serialize, Deserialize)]
    pub enum Format {
        /// Delimited text with a header: `.csv`, `.tsv`.
        Csv = "csv",
        /// One JSON object a line, or for reading an array of them: `.jsonl`, `.ndjson`, `.json`.
        Json = "jsonl",
        /// Apache Parquet: `.parquet`, `.pq`.
        Parquet = "parquet",
        /// Arrow IPC: a file as `.arrow`, `.feather` or `.ipc`, and a stream as `.arrows`.
        Arrow = "arrow",
        /// Apache Avro: `.avro`.
        Avro = "avro",
        /// Apache ORC: `.orc`.
        Orc = "orc",
        /// A `label` and sparse `features` on each line: `.libsvm`, `.svm`, `.svmlight`.
        Libsvm = "libsvm",
        /// A row for each line, in the column `value`. No suffix stands for it.
        Text = "text",
        /// `src dst [weight]` on each line, apart by white space, with `#` or `%` comments. For reading only.
        EdgeList = "edge-list",
        /// A Delta Lake table: a folder with a Delta log, or a new one that ends in `.delta`. It needs the feature `delta`.
        Delta = "delta",
    }
}

/// The compression of a text file.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Compression {
    Gzip,
    Zstd,
}

pub(crate) fn decompressed<'a>(
    bytes: impl Read + 'a,
    compression: Option<Compression>,
) -> io::Result<Box<dyn Read + 'a>> {
    Ok(match compression {
        None => Box::new(bytes),
        Some(Compression::Gzip) => Box::new(flate2::read::MultiGzDecoder::new(bytes)),
        Some(Compression::Zstd) => Box::new(zstd::Decoder::new(bytes)?),
    })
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

pub(crate) fn refuse_archive(path: &Path) -> Result<()> {
    if ["zip", "7z", "bz2", "xz", "tar", "tgz"].contains(&suffixes(path).1.as_str()) {
        return Err(Error::file(path, "such archives are not supported; unpack it, or use .gz or .zst"));
    }
    Ok(())
}

impl Format {
    /// [`Self::EdgeList`] for a `.txt` file that is known to hold a graph.
    pub fn of_edges(path: &Path) -> Option<Self> {
        (suffixes(path).1 == "txt").then_some(Self::EdgeList)
    }

    /// The format that a file's suffix stands for, looking past `.gz` and `.zst`.
    pub fn of_path(path: &Path) -> Result<Self> {
        refuse_archive(path)?;
        match suffixes(path).1.as_str() {
            "csv" | "tsv" => Ok(Self::Csv),
            "jsonl" | "ndjson" | "json" => Ok(Self::Json),
            "parquet" | "pq" => Ok(Self::Parquet),
            "arrow" | "arrows" | "feather" | "ipc" => Ok(Self::Arrow),
            "avro" => Ok(Self::Avro),
            "delta" => Ok(Self::Delta),
            "orc" => Ok(Self::Orc),
            "libsvm" | "svm" | "svmlight" => Ok(Self::Libsvm),
            _ => Err(Error::file(
                path,
                "the suffix does not tell the format; set format to csv, jsonl, parquet, arrow, avro, orc, libsvm, text or delta",
            )),
        }
    }

    /// Whether the files are lines of text, which do not store their columns' types.
    pub(crate) fn is_text(self) -> bool {
        !matches!(self, Self::Parquet | Self::Arrow | Self::Avro | Self::Orc | Self::Delta)
    }
}
