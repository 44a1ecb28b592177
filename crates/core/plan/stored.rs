//! Rows on a cluster's shared storage, as a file of Arrow streams for each partition.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tindra_model::Result;

use super::{Batches, Opener, Partitioned, Reader, Shipped, Visit, chain};
use crate::engine::{Engine, batches_from, batches_to_bytes};
use crate::remote::{Pieces, Recipe, Remote, Site, Space};

#[derive(Serialize, Deserialize)]
pub(super) struct Put(pub Space);

impl Put {
    /// The file's name, unless there are no rows.
    pub fn put(&self, name: String, batches: Batches) -> Result<Option<String>> {
        let batches = batches.collect::<Result<Vec<_>>>()?;
        (!batches.is_empty()).then(|| self.0.put(&name, &[batches_to_bytes(batches)?]).map(|()| name)).transpose()
    }
}

impl Visit for Put {
    type Reply = Option<String>;

    fn visit(&self, _: &Engine, index: usize, batches: Batches) -> Result<Option<String>> {
        self.put(index.to_string(), batches)
    }
}

/// Has whichever machine computes a partition write it.
pub(super) fn store(remote: &Arc<Remote>, rows: &Partitioned) -> Result<Pieces> {
    let put = Put(remote.space());
    Ok(Pieces { files: rows.visit_all(&put)?.into(), space: put.0 })
}

/// A reader of these columns, or of all.
pub(super) fn reader(pieces: Pieces, columns: Option<Vec<usize>>) -> Reader {
    Arc::new(move |partition| {
        let columns = columns.clone();
        let decode = move |piece: bytes::Bytes| {
            Ok(Box::new(batches_from(&piece, columns.clone())?.into_iter().map(Ok)) as Batches)
        };
        Ok(chain(pieces.get(partition)?.into_iter().map(decode)))
    })
}

#[derive(Serialize, Deserialize)]
struct Get(Pieces);

impl Recipe for Get {
    type Made = Opener;

    fn make(self, _: &Site) -> Result<Opener> {
        Ok(Arc::new(move |columns| Ok(reader(self.0.clone(), Some(columns)))))
    }
}

crate::register! { visit: Put; recipe: Get; }

pub(super) fn ship(remote: &Arc<Remote>, pieces: Pieces) -> Result<Shipped> {
    Shipped::new(remote, pieces.files.len(), Get(pieces))
}
