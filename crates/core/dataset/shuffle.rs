//! Moves items between partitions. Each new partition holds its items in the order of the old partitions, so no
//! timing affects it. The pieces are kept, in memory or on disk, for as long as the dataset is.

use std::hash::{BuildHasher, Hash};
use std::sync::Arc;

use foldhash::quality::FixedState;
use tindra_model::Result;

use super::{Dataset, Partitions, chain, check_partitions, items};
use crate::engine::{Store, Stored};
use crate::pass::Portable;
use crate::{Session, StorageLevel};

/// `route` gives an item's new partition from the item, its old partition and its place there.
pub(super) fn shuffle<T: Portable>(
    session: &Session,
    input: &Partitions<T>,
    count: usize,
    route: impl Fn(&T, usize, usize) -> usize + Sync,
) -> Result<Partitions<T>> {
    let (store, progress) =
        (Store::new(&session.engine, StorageLevel::MemoryAndDisk), session.progress("shuffling", input.count));
    let split = |index: usize| {
        input.with(index, |items| {
            let mut pieces: Vec<Vec<T>> = (0..count).map(|_| vec![]).collect();
            for (place, item) in items.enumerate() {
                let item = item?;
                pieces[route(&item, index, place)].push(item);
            }
            let filled = pieces.iter().enumerate().filter(|(_, piece)| !piece.is_empty());
            filled.map(|(target, piece)| Ok((target, store.put_items(piece)?))).collect::<Result<Vec<_>>>()
        })
    };
    let mut inboxes: Vec<Vec<_>> = (0..count).map(|_| vec![]).collect();
    session.engine.for_each_ordered(0..input.count, split, |pieces| {
        pieces.into_iter().for_each(|(target, piece)| inboxes[target].extend(piece));
        progress.advance(1);
        Ok(())
    })?;
    Ok(gathered(inboxes))
}

/// Partitions that are each read from their pieces.
pub(super) fn gathered<T: Portable>(pieces: Vec<Vec<Stored<Vec<u8>>>>) -> Partitions<T> {
    let pieces = Arc::new(pieces);
    Partitions::new(pieces.len(), move |index| {
        let pieces = pieces.clone();
        Ok(chain((0..pieces[index].len()).map(move |piece| pieces[index][piece].items().map(items))))
    })
}

impl<T: Portable> Dataset<T> {
    /// The items dealt evenly into this many partitions.
    pub fn repartition(&self, partitions: usize) -> Result<Self> {
        check_partitions(partitions)?;
        Ok(self
            .derive(move |session, input| {
                shuffle(session, &input, partitions, |_, from, place| (from + place) % partitions)
            })
            .opened_once())
    }
}

impl<K: Portable + Hash, V: Portable> Dataset<(K, V)> {
    /// As many partitions, with all the items of a key in one.
    pub(super) fn by_key(&self) -> Self {
        let hashed = self.derive(|session, input| {
            shuffle(session, &input, input.count, |(key, _), _, _| {
                (FixedState::default().hash_one(key) % input.count as u64) as usize
            })
        });
        hashed.opened_once()
    }
}
