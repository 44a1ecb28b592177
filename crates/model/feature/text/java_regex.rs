//! Regular expressions as Java reads them, where its classes are ASCII and Rust's are Unicode.

use fancy_regex::Regex;

use crate::{Error, Result};

/// Java's `\p{...}` classes that are POSIX's.
const POSIX: [&str; 13] = [
    "Lower", "Upper", "ASCII", "Alpha", "Digit", "Alnum", "Punct", "Graph", "Print", "Blank", "Cntrl", "XDigit",
    "Space",
];

pub(super) fn compile(pattern: &str) -> Result<Regex> {
    // This flag makes Java's classes Unicode too; to Rust it would mean something else.
    let (is_unicode, mut rest) = pattern.strip_prefix("(?U)").map_or((false, pattern), |rest| (true, rest));
    let mut translated = String::new();
    while let Some((before, escaped)) = rest.split_once('\\') {
        translated += before;
        let letter = escaped.chars().next().unwrap_or_default();
        rest = escaped.get(letter.len_utf8()..).unwrap_or_default();
        let braced =
            rest.strip_prefix('{').and_then(|rest| rest.split_once('}')).filter(|(name, _)| POSIX.contains(name));
        let class = match (letter.to_ascii_lowercase(), braced) {
            _ if is_unicode => None,
            ('w', _) => Some("word".into()),
            ('d', _) => Some("digit".into()),
            ('s', _) => Some("space".into()),
            ('p', Some((name, after))) => {
                rest = after;
                Some(name.to_lowercase())
            }
            _ => None,
        };
        match (class, letter) {
            (Some(class), _) => translated += &format!("[[:{}{class}:]]", if letter.is_uppercase() { "^" } else { "" }),
            (None, 'Q') => {
                let (quoted, after) = rest.split_once("\\E").unwrap_or((rest, ""));
                translated += &fancy_regex::escape(quoted);
                rest = after;
            }
            (None, 'h' | 'H' | 'v' | 'V') => {
                let spaces =
                    if letter.eq_ignore_ascii_case(&'h') { r"\t\p{Zs}" } else { r"\n-\r\x{85}\x{2028}\x{2029}" };
                translated += &format!("[{}{spaces}]", if letter.is_uppercase() { "^" } else { "" });
            }
            (None, '<' | '>') => translated.push(letter),
            _ => translated.extend(['\\'].into_iter().chain(escaped.chars().next())),
        }
    }
    Regex::new(&(translated + rest))
        .map_err(|cause| Error::parameter(format!("pattern {pattern:?} is not a regular expression: {cause}")))
}
