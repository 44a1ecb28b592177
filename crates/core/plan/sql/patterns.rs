//! Spark's date patterns, which are Java's, as those of chrono.

use tindra_model::Result;

use super::refusal;

/// Translates a pattern such as `dd/MM/yyyy`.
pub(super) fn to_chrono(pattern: &str) -> Result<String> {
    let (mut out, mut quoted) = (String::new(), false);
    let characters: Vec<char> = pattern.chars().collect();
    for run in characters.chunk_by(|a, b| a == b) {
        let text: String = run.iter().collect();
        if run[0] == '\'' {
            out += &"'".repeat(run.len() / 2);
            quoted ^= run.len() % 2 == 1;
        } else if quoted || !(run[0].is_ascii_alphabetic() || "[]{}#".contains(run[0])) {
            out += &text.replace('%', "%%");
        } else {
            out += field(&text).ok_or_else(|| {
                refusal(format!("{text:?} in the date pattern {pattern:?} is not supported; put text in single quotes"))
            })?;
        }
    }
    Ok(out)
}

/// Adds to a pattern for parsing the parts that Java assumes and chrono needs, and returns their text.
pub(super) fn complete(chrono: &mut String) -> Result<String> {
    if chrono.contains("%y") {
        return Err(refusal(
            "a year of two digits cannot be parsed, since its century is not known; put the century in front",
        ));
    }
    let has = |fields: &[&str]| fields.iter().any(|field| chrono.contains(field));
    let missing = [
        (" %m", " 01", !has(&["%m", "%-m", "%b", "%B", "%j", "%-j"])),
        (" %d", " 01", !has(&["%d", "%-d", "%j", "%-j"])),
        (" %M", " 00", has(&["%H", "%-H", "%I", "%-I"]) && !has(&["%M", "%-M"])),
    ];
    let (fields, defaults): (String, String) =
        missing.into_iter().filter(|part| part.2).map(|(field, text, _)| (field, text)).unzip();
    *chrono += &fields;
    Ok(defaults)
}

fn field(letters: &str) -> Option<&'static str> {
    Some(match letters {
        "y" | "yyyy" => "%Y",
        "yy" => "%y",
        "Q" => "%q",
        "M" => "%-m",
        "MM" => "%m",
        "MMM" => "%b",
        "MMMM" => "%B",
        "d" => "%-d",
        "dd" => "%d",
        "D" => "%-j",
        "DDD" => "%j",
        "E" | "EE" | "EEE" => "%a",
        "EEEE" => "%A",
        "H" => "%-H",
        "HH" => "%H",
        "h" => "%-I",
        "hh" => "%I",
        "a" => "%p",
        "m" => "%-M",
        "mm" => "%M",
        "s" => "%-S",
        "ss" => "%S",
        "SSS" => "%3f",
        "SSSSSS" => "%6f",
        _ => return None,
    })
}
