//! Shuffles. A piece or a new block that the budget has no room for waits on disk.

use std::borrow::Borrow;
use std::sync::Arc;

use tindra_model::Result;

use super::prepared::{Slot, number};
use super::{Portable, Prepared, Shuffle};
use crate::engine::{Engine, Extent, Lease, Spill, from_bytes, to_bytes};

enum Parcel<P> {
    Held { piece: P, _lease: Lease },
    Spilled(Extent),
}

fn put(spill: &Spill, value: &impl Portable) -> Result<Extent> {
    spill.append(&to_bytes(value)?)
}

fn get<T: Portable>(extent: &Extent) -> Result<T> {
    from_bytes(&extent.read()?)
}

pub(super) fn exchange<S: Shuffle>(
    engine: &Arc<Engine>,
    slots: impl Iterator<Item: Borrow<Slot<S::Input>>> + Send,
    layout: &S,
) -> Result<Prepared<S::Block>> {
    let (backend, pieces_on_disk, blocks_on_disk) = (engine.backend, Spill::default(), Spill::default());
    let wrap = |piece: Vec<S::Item>| match engine.storage.lease(size_of_val(&piece[..])) {
        Some(lease) => Ok(Parcel::Held { piece, _lease: lease }),
        None => put(&pieces_on_disk, &piece).map(Parcel::Spilled),
    };
    let mut inboxes: Vec<Vec<Parcel<Vec<S::Item>>>> = (0..layout.blocks()).map(|_| vec![]).collect();
    engine.for_each_ordered(
        slots.enumerate(),
        |(index, slot)| {
            let pieces =
                slot.borrow().with(index, |block| backend.with(layout, |layout| backend.carry(layout.split(block))))?;
            drop(slot);
            pieces.into_iter().map(wrap).collect::<Result<Vec<_>>>()
        },
        |parcels| {
            inboxes.iter_mut().zip(parcels).for_each(|(inbox, parcel)| inbox.push(parcel));
            Ok(())
        },
    )?;
    let slots = engine.map_ordered(inboxes.into_iter().enumerate(), |(index, parcels)| {
        let unwrap = |parcel| match parcel {
            Parcel::Held { piece, .. } => Ok(piece),
            Parcel::Spilled(extent) => get(&extent),
        };
        let pieces = parcels.into_iter().map(unwrap).collect::<Result<_>>()?;
        let block = backend.with(layout, |layout| Ok(layout.join(index, pieces)))?;
        let bytes = S::bytes(&block);
        Ok(match engine.storage.lease(bytes) {
            Some(lease) => Slot::Resident { block, bytes, _lease: lease },
            None => put(&blocks_on_disk, &block).map(|extent| Slot::Dropped(Arc::new(move |_| get(&extent))))?,
        })
    })?;
    Ok(Prepared { engine: engine.clone(), partitions: number(&vec![0; slots.len()]), slots, rebuild: None, away: None })
}
