//! Puts a draft's files in place among objects, which cannot be renamed.

use std::io;
use std::path::{Path, PathBuf};

use tindra_model::storage::Objects;

use crate::read::paths::INCOMPLETE;

/// Copies the files of `draft` into `target` and removes the `earlier` ones. While that goes on, a mark in `target`
/// makes readers refuse it, and the draft stays whole.
pub(super) fn publish(
    objects: &dyn Objects,
    draft: &Path,
    target: &Path,
    names: &[PathBuf],
    earlier: Vec<PathBuf>,
) -> io::Result<()> {
    let (mark, pairs) =
        (target.join(INCOMPLETE), Vec::from_iter(names.iter().map(|name| (draft.join(name), target.join(name)))));
    objects.write(&mark, &mut draft.as_os_str().as_encoded_bytes(), true)?;
    objects.copy(&pairs)?;
    let kept: std::collections::HashSet<&PathBuf> = pairs.iter().map(|(_, to)| to).chain([&mark]).collect();
    objects.remove(&Vec::from_iter(earlier.into_iter().filter(|file| !kept.contains(file))))?;
    objects.remove(&[mark])?;
    objects.remove(&objects.list(draft)?)
}
