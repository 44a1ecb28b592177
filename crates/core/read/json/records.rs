//! Finds the records in JSON text.

use std::ops::Range;

/// How a file's records are laid out.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Layout {
    /// One on each line.
    Lines,
    /// As the items of an array.
    Array,
    /// One after another, each over several lines.
    Spread,
}

impl Layout {
    pub fn of(head: &[u8]) -> Self {
        let head = head.trim_ascii_start();
        match head.split(|&byte| byte == b'\n').next().map(<[u8]>::trim_ascii) {
            Some([b'[', ..]) => Self::Array,
            Some([b'{'] | [b'{', .., b',']) => Self::Spread,
            _ => Self::Lines,
        }
    }

    /// Where each record is, in text that starts between two. The last may be unfinished.
    pub fn records(self, text: &[u8]) -> impl Iterator<Item = Range<usize>> {
        let mut end = 0;
        std::iter::from_fn(move || {
            let is_between = |byte: &u8| byte.is_ascii_whitespace() || self == Self::Array && b"[,]".contains(byte);
            let start = end + text[end..].iter().position(|byte| !is_between(byte))?;
            let length = match self {
                Self::Lines => memchr::memchr(b'\n', &text[start..]),
                _ => object_length(&text[start..]),
            };
            end = length.map_or(text.len(), |length| start + length);
            Some(start..end)
        })
    }

    /// The end of the last record that is surely whole.
    pub fn last_end(self, text: &[u8]) -> Option<usize> {
        match self {
            Self::Lines => memchr::memrchr(b'\n', text).map(|end| end + 1),
            _ => self.records(text).map(|record| record.end).filter(|&end| end < text.len()).last(),
        }
    }
}

/// The bytes up to the brace that closes the first one. Anything but an object is one byte long, and so refused.
fn object_length(text: &[u8]) -> Option<usize> {
    let (mut depth, mut at) = (0usize, 0);
    loop {
        match text.get(at)? {
            b'{' => depth += 1,
            _ if depth == 0 => {}
            b'}' => depth -= 1,
            b'"' => loop {
                at += 1 + memchr::memchr2(b'"', b'\\', text.get(at + 1..)?)?;
                if text[at] == b'"' {
                    break;
                }
                at += 1;
            },
            _ => {}
        }
        at += 1;
        if depth == 0 {
            return Some(at);
        }
    }
}
