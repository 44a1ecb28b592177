//! How names are matched and how a wrong one is reported.

/// The most names that a message lists.
const LISTED: usize = 12;

fn fold(name: &str) -> String {
    name.chars().filter(|c| !matches!(c, '_' | '-')).flat_map(char::to_lowercase).collect()
}

/// Whether two spellings name the same stage, parameter or choice: `max_depth`, `maxDepth` and `max-depth` do.
/// Column names are never matched this way.
pub fn same(a: &str, b: &str) -> bool {
    fold(a) == fold(b)
}

/// The end of a message about an unknown name: the nearest known names, or else the first few.
pub fn suggest<S: AsRef<str>>(unknown: &str, known: impl IntoIterator<Item = S>) -> String {
    let known: Vec<S> = known.into_iter().collect();
    let unknown = fold(unknown);
    let mut near: Vec<(f64, &str)> =
        known.iter().map(|name| (strsim::jaro_winkler(&unknown, &fold(name.as_ref())), name.as_ref())).collect();
    near.sort_by(|a, b| b.0.total_cmp(&a.0));
    let close = |score: f64| score > 0.8 && score > near[0].0 - 0.05;
    let nearest: Vec<String> =
        near.iter().take(3).filter(|near| close(near.0)).map(|near| format!("{:?}", near.1)).collect();
    if known.is_empty() {
        "there are none".into()
    } else if nearest.is_empty() {
        format!("choose from {}", list(&known))
    } else {
        format!("did you mean {}?", nearest.join(" or "))
    }
}

/// The first few names, quoted.
pub fn list<S: AsRef<str>>(names: &[S]) -> String {
    let shown: Vec<String> = names.iter().take(LISTED).map(|name| format!("{:?}", name.as_ref())).collect();
    match names.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
