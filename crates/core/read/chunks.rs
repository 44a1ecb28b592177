//! Cuts a text file into chunks of whole records, each of which can be read again on its own.

use std::fmt::Display;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use parking_lot::Mutex;
use tindra_model::{Error, Result};

use super::opened::{Opened, Snapshot};
use crate::format::{decompressed, refuse_archive, suffixes};

/// The size of a chunk, and so of a partition.
const CHUNK_BYTES: usize = 8 << 20;
/// The longest record.
const MAX_RECORD_BYTES: usize = 128 << 20;

pub(super) const NOT_UTF8: &str =
    "this is not UTF-8 text; save it as UTF-8, or set the option encoding, for example to windows-1252";

/// UTF-8 text that can be read from any offset.
pub(super) struct TextFile {
    path: PathBuf,
    content: Content,
    start: u64,
    end: u64,
}

enum Content {
    File(Snapshot),
    /// The text, in a nameless temporary file, if the file itself is compressed, in another encoding or a pipe.
    Decoded(Mutex<Opened>),
    Memory(Vec<u8>),
}

/// Whole records of a [`TextFile`].
#[derive(Clone)]
pub(super) struct Chunk {
    pub file: Arc<TextFile>,
    offset: u64,
    length: usize,
    first_line: usize,
}

impl TextFile {
    pub fn open(path: &Path, encoding: Option<&str>) -> Result<Arc<Self>> {
        let unknown =
            |label| Error::parameter(format!("{label:?} is not an encoding; try \"windows-1252\" or \"utf-16le\""));
        let encoding =
            encoding.map(|label| Encoding::for_label(label.as_bytes()).ok_or_else(|| unknown(label))).transpose()?;
        refuse_archive(path)?;
        let (snapshot, mut file) = Snapshot::take(path)?;
        let open = || {
            let mut head = vec![];
            (&mut file).take(3).read_to_end(&mut head)?;
            let (marked, mark) = Encoding::for_bom(&head).unwrap_or((encoding.unwrap_or(UTF_8), 0));
            let compression = suffixes(path).0;
            if compression.is_none() && marked == UTF_8 && file.can_seek()? {
                return Ok(Self {
                    path: path.into(),
                    end: snapshot.bytes(),
                    content: Content::File(snapshot),
                    start: mark as u64,
                });
            }
            let bytes = decompressed(head.as_slice().chain(file), compression)?;
            let mut text =
                DecodeReaderBytesBuilder::new().encoding(encoding).utf8_passthru(true).strip_bom(true).build(bytes);
            let mut decoded = tempfile::tempfile()?;
            let end = std::io::copy(&mut text, &mut std::io::BufWriter::with_capacity(1 << 20, &mut decoded))?;
            Ok(Self { path: path.into(), content: Content::Decoded(Mutex::new(Opened::File(decoded))), start: 0, end })
        };
        open().map(Arc::new).map_err(|cause: std::io::Error| Error::file(path, cause))
    }

    /// Text that errors say is from `path`.
    pub fn in_memory(path: &Path, text: Vec<u8>) -> Arc<Self> {
        Arc::new(Self { path: path.into(), start: 0, end: text.len() as u64, content: Content::Memory(text) })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The number of chunks, roughly.
    pub fn chunk_count(&self) -> usize {
        self.end.div_ceil(CHUNK_BYTES as u64) as usize
    }

    fn read(&self, offset: u64, length: usize) -> Result<Vec<u8>> {
        let length = length.min(usize::try_from(self.end - offset).unwrap_or(usize::MAX));
        let mut bytes = Vec::with_capacity(length);
        let outcome = match &self.content {
            Content::Memory(text) => (&text[offset as usize..][..length]).read_to_end(&mut bytes),
            Content::Decoded(decoded) => decoded.lock().read_at(offset, length, &mut bytes),
            Content::File(snapshot) => snapshot.reopen()?.read_at(offset, length, &mut bytes),
        };
        match outcome {
            Ok(count) if count == length => Ok(bytes),
            Ok(_) => Err(Error::file(self.path(), "the file became shorter while it was read")),
            Err(cause) => Err(Error::file(self.path(), cause)),
        }
    }

    /// Up to `length` bytes from the start, and whether they are all.
    pub fn head(&self, length: usize) -> Result<(Vec<u8>, bool)> {
        Ok((self.read(self.start, length)?, self.end - self.start <= length as u64))
    }

    /// The chunks of files whose records are lines, each with its file's index.
    pub fn lines_of(files: &[Arc<Self>]) -> impl Iterator<Item = (usize, Result<(Chunk, Vec<u8>)>)> + Send {
        let last_end = |text: &[u8]| memchr::memrchr(b'\n', text).map(|end| end + 1);
        files
            .iter()
            .enumerate()
            .flat_map(move |(index, file)| file.chunks(0, b'\n', last_end).map(move |chunk| (index, chunk)))
    }

    /// Each chunk after the first `skip` bytes, with its text. Lines end in `line_end`, and `last_end`
    /// finds the end of the last whole record in some text.
    pub fn chunks(
        self: &Arc<Self>,
        skip: usize,
        line_end: u8,
        last_end: impl Fn(&[u8]) -> Option<usize> + Send,
    ) -> impl Iterator<Item = Result<(Chunk, Vec<u8>)>> + Send {
        let mut next = Chunk { file: self.clone(), offset: self.start, length: skip, first_line: 1 };
        let mut skipped = false;
        std::iter::from_fn(move || {
            let mut cut = || {
                if !std::mem::replace(&mut skipped, true) {
                    next.advance(&next.text()?, line_end);
                }
                let mut length = CHUNK_BYTES;
                while next.offset < next.file.end {
                    let mut text = next.file.read(next.offset, length)?;
                    let is_last = next.offset + text.len() as u64 == next.file.end;
                    if let Some(end) = if is_last { Some(text.len()) } else { last_end(&text) } {
                        text.truncate(end);
                        let chunk = Chunk { length: end, ..next.clone() };
                        next.advance(&text, line_end);
                        return Ok(Some((chunk, text)));
                    }
                    if length >= MAX_RECORD_BYTES {
                        let limit = MAX_RECORD_BYTES >> 20;
                        return Err(next.error(
                            &[],
                            0,
                            format!("this record is longer than {limit} MB; is a quote left open?"),
                        ));
                    }
                    length *= 2;
                }
                Ok(None)
            };
            let outcome = cut();
            if outcome.is_err() {
                next.offset = next.file.end;
            }
            outcome.transpose()
        })
    }
}

impl Chunk {
    fn advance(&mut self, text: &[u8], line_end: u8) {
        self.offset += text.len() as u64;
        self.first_line += memchr::memchr_iter(line_end, text).count();
    }

    /// Whether the file ends here.
    pub fn is_last(&self) -> bool {
        self.offset + self.length as u64 == self.file.end
    }

    pub fn text(&self) -> Result<Vec<u8>> {
        self.file.read(self.offset, self.length)
    }

    /// The line of the file on which `text[offset]` stands.
    pub fn line(&self, text: &[u8], offset: usize) -> usize {
        self.first_line + memchr::memchr_iter(b'\n', &text[..offset.min(text.len())]).count()
    }

    /// An error at `text[offset]`.
    pub fn error(&self, text: &[u8], offset: usize, cause: impl Display) -> Error {
        Error::data(format!("{}, line {}: {cause}", self.file.path().display(), self.line(text, offset)))
    }

    pub fn check_utf8<'a>(&self, text: &'a [u8]) -> Result<&'a str> {
        std::str::from_utf8(text).map_err(|error| self.error(text, error.valid_up_to(), NOT_UTF8))
    }
}
