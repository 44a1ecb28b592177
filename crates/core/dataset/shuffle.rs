//! Moves items between partitions. Each new partition holds its items in the order of the old partitions, so no
//! timing affects it. The pieces are kept, in memory or on disk, for as long as the dataset is.

use std::hash::{BuildHasher, Hash};
use std::sync::Arc;

use foldhash::quality::FixedState;
use tindra_model::Result;

use super::function::Stage;
use super::{Dataset, Items, Partitions, chain, check_partitions, items};
use crate::engine::{Store, Stored, from_bytes, to_bytes};
use crate::pass::Portable;
use crate::{Session, StorageLevel};

/// `route` gives an item's new partition from the item, its old partition and its place there.
pub(super) fn shuffle<T: Portable>(
    session: &Session,
    input: &Partitions<T>,
    count: usize,
    route: impl Fn(&T, usize, usize) -> usize + Send + Sync + 'static,
) -> Result<Partitions<T>> {
    let source = input.clone();
    let pieces = move |index: usize| {
        source.with(index, |items| {
            let mut pieces: Vec<Vec<T>> = (0..count).map(|_| vec![]).collect();
            for (place, item) in items.enumerate() {
                let item = item?;
                pieces[route(&item, index, place)].push(item);
            }
            Ok(pieces.into_iter().enumerate().filter(|(_, piece)| !piece.is_empty()))
        })
    };
    if let Some(replay) = &session.replay {
        let splitter =
            Arc::new(move |index| pieces(index)?.map(|(target, piece)| Ok((target, to_bytes(&piece)?))).collect());
        let done = replay.next(Stage::Shuffle { sources: input.count, targets: count, splitter })?;
        let read =
            move |index| Ok(chain(done.get(index)?.into_iter().map(|piece| from_bytes::<Vec<T>>(&piece).map(items))));
        return Ok(Partitions::new(count, read));
    }
    let (store, progress) =
        (Store::new(&session.engine, StorageLevel::MemoryAndDisk), session.progress("shuffling", input.count));
    let split = |index| {
        pieces(index)?.map(|(target, piece)| Ok((target, store.put_items(&piece)?))).collect::<Result<Vec<_>>>()
    };
    let mut inboxes: Vec<Vec<_>> = (0..count).map(|_| vec![]).collect();
    session.engine.for_each_ordered(0..input.count, split, |pieces| {
        pieces.into_iter().for_each(|(target, piece)| inboxes[target].extend(piece));
        progress.advance(1);
        Ok(())
    })?;
    Ok(gathered(inboxes))
}

/// What `job` makes of each partition. It is a shuffle to one partition, so that every executor learns it.
pub(super) fn survey<T: 'static, R: Portable>(
    session: &Session,
    input: &Partitions<T>,
    job: fn(Items<T>) -> Result<R>,
) -> Result<Vec<R>> {
    let source = input.clone();
    let results = Partitions::new(input.count, move |index| Ok(items([job((source.read)(index)?)?])));
    (shuffle(session, &results, 1, |_, _, _| 0)?.read)(0)?.collect()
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
                shuffle(session, &input, partitions, move |_, from, place| (from + place) % partitions)
            })
            .opened_once())
    }
}

impl<K: Portable + Hash, V: Portable> Dataset<(K, V)> {
    /// As many partitions, with all the items of a key in one.
    pub(super) fn by_key(&self) -> Self {
        let hashed = self.derive(|session, input| {
            shuffle(session, &input, input.count, move |(key, _), _, _| {
                (FixedState::default().hash_one(key) % input.count as u64) as usize
            })
        });
        hashed.opened_once()
    }
}
