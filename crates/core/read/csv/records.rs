//! From text to cells.
//!
//! The parser takes every `"` as opening or closing a quote. In files that people save, one in the middle of
//! a cell (`5" disk`) is just a character, so those are found first and hidden from it.

use simd_csv::{ZeroCopyReader, ZeroCopyReaderBuilder};

/// Stands in for a quote that is just a character. It cannot occur in UTF-8.
const HIDDEN_QUOTE: u8 = 0xFF;

/// How a file divides its records and cells.
#[derive(Clone, Copy, Debug)]
pub(super) struct Syntax {
    pub delimiter: u8,
    pub line_end: u8,
    /// Cells are apart by any white space, and `#` and `%` start comments.
    pub is_edge_list: bool,
}

/// What is wrong with the text, and at which offset.
pub(super) type Fault = (usize, &'static str);

/// What the quotes of some text amount to.
#[derive(Default)]
struct Quotes {
    plain: Vec<usize>,
    /// The end of the last record that ends outside quotes.
    last_end: Option<usize>,
    fault: Option<Fault>,
}

impl Syntax {
    fn ends_cell(self, byte: u8) -> bool {
        byte == self.delimiter || byte == b'\n' || byte == b'\r'
    }

    fn quotes(self, text: &[u8]) -> Quotes {
        let (mut found, mut outside) = (Quotes::default(), 0);
        let at_edge = |mut bytes: &mut dyn Iterator<Item = &u8>| {
            (&mut bytes).find(|&&byte| byte != b' ' || byte == self.delimiter).is_none_or(|&byte| self.ends_cell(byte))
        };
        let mut note_ends = |found: &mut Quotes, end: usize, resume: usize| {
            found.last_end =
                memchr::memrchr(self.line_end, &text[outside..end]).map(|at| outside + at + 1).or(found.last_end);
            outside = resume;
        };
        let mut quotes = memchr::memchr_iter(b'"', if self.is_edge_list { &[] } else { text }).peekable();
        while let Some(open) = quotes.next() {
            if !at_edge(&mut text[..open].iter().rev()) {
                found.plain.push(open);
                continue;
            }
            let close = loop {
                match quotes.next() {
                    Some(quote) if quotes.next_if_eq(&(quote + 1)).is_some() => {}
                    other => break other,
                }
            };
            note_ends(&mut found, open, close.unwrap_or(text.len()));
            let Some(close) = close else {
                found.fault.get_or_insert((open, "a quote opens here and never closes; close it or remove it"));
                break;
            };
            if !at_edge(&mut text[close + 1..].iter()) {
                // As in `"Bud" Smith`, unless the quotes would swallow the end of a cell.
                if text[open..close].iter().any(|&byte| self.ends_cell(byte)) {
                    found.fault.get_or_insert((
                        open,
                        "a quote opens here and closes in the middle of a cell; write a quote inside quotes as \"\"",
                    ));
                }
                found.plain.extend(memchr::memchr_iter(b'"', &text[open..=close]).map(|at| open + at));
            }
        }
        note_ends(&mut found, text.len(), text.len());
        found
    }

    /// The end of the last whole record.
    pub fn last_end(self, text: &[u8]) -> Option<usize> {
        self.quotes(text).last_end
    }

    /// Readies whole records for [`Records`]. Lines keep their numbers.
    pub fn normalise(self, text: &mut Vec<u8>) -> Result<(), Fault> {
        let quotes = self.quotes(text);
        quotes.plain.into_iter().for_each(|at| text[at] = HIDDEN_QUOTE);
        if self.line_end == b'\r' {
            text.iter_mut().filter(|byte| **byte == b'\r').for_each(|byte| *byte = b'\n');
        }
        if self.is_edge_list {
            squeeze(text, self.delimiter);
        }
        quotes.fault.map_or(Ok(()), Err)
    }
}

/// Drops comments and leaves one `delimiter` between the words of a line.
fn squeeze(text: &mut Vec<u8>, delimiter: u8) {
    let (mut kept, mut in_line, mut gap, mut comment) = (0, false, false, false);
    for at in 0..text.len() {
        match text[at] {
            b'\n' => (in_line, gap, comment) = (false, false, false),
            _ if comment => continue,
            b'#' | b'%' if !in_line => {
                comment = true;
                continue;
            }
            b' ' | b'\t' | b'\r' => {
                gap = in_line;
                continue;
            }
            _ => {
                text[kept] = if gap { delimiter } else { text[kept] };
                (kept, in_line, gap) = (kept + usize::from(gap), true, false);
            }
        }
        text[kept] = if text[at] == b'"' { HIDDEN_QUOTE } else { text[at] };
        kept += 1;
    }
    text.truncate(kept);
}

/// One cell as it stands in the file.
#[derive(Clone, Copy)]
pub(super) struct Cell<'a>(pub &'a [u8]);

impl<'a> Cell<'a> {
    /// What stands between the cell's quotes, if it has them.
    #[inline]
    pub fn quoted(self) -> Option<&'a [u8]> {
        self.0.trim_ascii().strip_prefix(b"\"")?.strip_suffix(b"\"")
    }

    /// The cell without quotes or surrounding space, for reading it as anything but text.
    #[inline]
    pub fn bare(self) -> &'a [u8] {
        match (self.0.first(), self.0.last()) {
            (Some(&first), Some(&last)) if first > b'"' && last > b'"' => self.0,
            _ => self.quoted().unwrap_or(self.0).trim_ascii(),
        }
    }

    /// Appends the cell's text.
    #[inline]
    pub fn push_text(self, trim: bool, out: &mut Vec<u8>) {
        match self.quoted() {
            Some(inner) => out.extend_from_slice(&simd_csv::unescape(inner, b'"')),
            None => out.extend_from_slice(if trim { self.0.trim_ascii() } else { self.0 }),
        }
    }

    /// The cell's text without surrounding space.
    pub fn to_text(self) -> String {
        let mut text = vec![];
        self.push_text(true, &mut text);
        reveal_quotes(&mut text);
        String::from_utf8_lossy(&text).into_owned()
    }
}

/// Undoes the hiding of quotes.
pub(super) fn reveal_quotes(text: &mut [u8]) {
    if memchr::memchr(HIDDEN_QUOTE, text).is_some() {
        text.iter_mut().filter(|byte| **byte == HIDDEN_QUOTE).for_each(|byte| *byte = b'"');
    }
}

/// The records of normalised text.
pub(super) struct Records<'a> {
    text: &'a [u8],
    delimiter: u8,
    parser: ZeroCopyReader<&'a [u8]>,
    next: usize,
    /// The rows so far that had several cells, all empty.
    pub empty_rows: usize,
}

impl<'a> Records<'a> {
    pub fn new(text: &'a [u8], delimiter: u8) -> Self {
        // The parser would drop a byte order mark, as where files were joined end to end, and shift our offsets.
        let next = if text.starts_with(b"\xEF\xBB\xBF") { 3 } else { 0 };
        let parser = ZeroCopyReaderBuilder::with_capacity(1 << 16)
            .delimiter(delimiter)
            .has_headers(false)
            .flexible(true)
            .from_reader(text);
        Self { text, delimiter, parser, next, empty_rows: 0 }
    }

    /// Appends the cells of the next record that is not blank, and returns the offset at which it starts.
    #[inline]
    pub fn next_into(&mut self, cells: &mut Vec<Cell<'a>>) -> Option<usize> {
        loop {
            let record = self.parser.read_byte_record().ok()??;
            let start =
                self.next + self.text[self.next..].iter().take_while(|&&byte| byte == b'\n' || byte == b'\r').count();
            self.next = start + record.as_slice().len();
            if record.as_slice().iter().any(|&byte| byte != self.delimiter && !byte.is_ascii_whitespace()) {
                let mut at = start;
                cells.extend(record.iter().map(|cell| {
                    at += cell.len() + 1;
                    Cell(&self.text[at - 1 - cell.len()..at - 1])
                }));
                return Some(start);
            }
            self.empty_rows += usize::from(record.len() > 1);
        }
    }
}
