//! Files that store their own schema, as executors read them. Each opens only the files that it has partitions of.

use std::sync::Arc;

use arrow::datatypes::Schema;
use serde::{Deserialize, Serialize};
use tindra_model::{Result, storage};

use super::files::{FileSource, Listing, Split, Stamps};
use super::opened::changed;
use super::tables;
use crate::engine::Once;
use crate::plan::Opener;
use crate::remote::{Recipe, Site};

#[derive(Serialize, Deserialize)]
pub(super) struct Reopen {
    pub listing: Listing,
    pub files: Stamps,
    /// The file of each partition.
    pub splits: Vec<usize>,
}

impl Recipe for Reopen {
    type Made = Opener;

    fn make(self, site: &Site) -> Result<Opener> {
        let (format, opened) =
            (self.listing.format, Arc::<[Once<Arc<[Split]>>]>::from_iter(self.files.iter().map(|_| Once::default())));
        let split = |(file, nth): (usize, usize)| {
            let (files, opened) = (self.files.clone(), opened.clone());
            Split::new(file, 0, move |wanted: &Schema| {
                let (path, stamp) = &files[file];
                let open = || match storage::stamp(path) {
                    Ok(found) if found == *stamp => Ok(tables::open_one(format, path, file, files.len())?.1.into()),
                    Ok(_) => Err(changed(path)),
                    Err(error) => Err(error.context("an executor must reach each file by the driver's path")),
                };
                (opened[file].get_or_make(open)?[nth].read)(wanted)
            })
        };
        let places = self.splits.chunk_by(usize::eq).flat_map(|same| same.iter().copied().zip(0..));
        let source = Arc::new(FileSource::of(site.engine(), self.listing.clone(), places.map(split).collect()));
        Ok(Arc::new(move |columns| source.clone().reader(columns)))
    }
}

crate::register! { recipe: Reopen; }
