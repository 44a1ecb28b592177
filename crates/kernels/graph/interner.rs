//! Numbers distinct byte strings in order of first appearance.
//!
//! A table of millions of ids does not fit in cache, so keys are taken in batches whose slots are fetched together.
//! No general-purpose map offers that.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::fast::RandomState;
use serde::{Deserialize, Serialize};

use crate::cpu::prefetch;

const BATCH: usize = 64;
/// The bits of a long key's word that say where it starts. The others are from its hash.
const START: u64 = (1 << 40) - 1;

/// Byte strings, end to end.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Keys {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Keys {
    /// Their number.
    pub fn count(&self) -> usize {
        self.ends.len()
    }

    /// Those from the `first` on.
    pub fn starting_at(&self, first: usize) -> impl Iterator<Item = &[u8]> {
        let start = first.checked_sub(1).map_or(0, |before| self.ends[before]);
        self.ends[first..].iter().scan(start, |start, &end| Some(&self.bytes[std::mem::replace(start, end)..end]))
    }
}

#[derive(Clone, Copy, Debug, Default)]
struct Slot {
    /// A key of up to 8 bytes, or else see [`START`].
    word: u64,
    length: u32,
    /// One more than the code; 0 if the slot is free.
    number: u32,
}

/// A key with its hash and as much of its word as follows from it alone.
#[derive(Clone, Copy, Default)]
struct Hashed<'a> {
    key: &'a [u8],
    hash: usize,
    word: u64,
}

/// See the module.
#[derive(Debug)]
pub struct Interner {
    slots: Vec<Slot>,
    keys: Arc<Keys>,
    hasher: RandomState,
}

impl Default for Interner {
    fn default() -> Self {
        Self { slots: vec![Slot::default(); 4 * BATCH], keys: Arc::default(), hasher: RandomState::default() }
    }
}

#[inline(always)]
fn hashed<'a>(hasher: &RandomState, key: &'a [u8]) -> Hashed<'a> {
    // With the length, the two ends of a short key tell all of it.
    let word = match (key.len(), key.first_chunk().zip(key.last_chunk())) {
        (9.., _) => {
            let hash = hasher.hash_one(key);
            return Hashed { key, hash: hash as usize, word: hash & !START };
        }
        (_, Some((&first, &last))) => u64::from(u32::from_le_bytes(first)) << 32 | u64::from(u32::from_le_bytes(last)),
        _ => key.iter().fold(0, |word, &byte| word << 8 | u64::from(byte)),
    };
    Hashed { key, hash: hasher.hash_one((word, key.len())) as usize, word }
}

/// Takes the next keys, and fetches what finding them will read. Returns how many there were.
#[inline(always)]
fn fetch<'a>(
    slots: &[Slot],
    bytes: &[u8],
    keys: impl Iterator<Item = Hashed<'a>>,
    batch: &mut [Hashed<'a>; BATCH],
) -> usize {
    let (mask, mut count) = (slots.len() - 1, 0);
    for (place, key) in batch.iter_mut().zip(keys) {
        prefetch(slots, key.hash & mask);
        (*place, count) = (key, count + 1);
    }
    for long in batch[..count].iter().filter(|hashed| hashed.key.len() > 8) {
        prefetch(bytes, (slots[long.hash & mask].word & START) as usize);
    }
    count
}

/// The slot that has the key, or the free one where it belongs.
#[inline(always)]
fn probe(slots: &[Slot], bytes: &[u8], Hashed { key, hash, word }: Hashed) -> usize {
    let mut at = hash & (slots.len() - 1);
    loop {
        let slot = slots[at];
        let is_same = || match key.len() {
            ..=8 => slot.word == word,
            length => slot.word & !START == word && bytes[(slot.word & START) as usize..][..length] == *key,
        };
        if slot.number == 0 || slot.length as usize == key.len() && is_same() {
            return at;
        }
        at = (at + 1) & (slots.len() - 1);
    }
}

#[inline(always)]
fn slot_of(Hashed { key, word, .. }: Hashed, start: usize, code: usize) -> Slot {
    Slot {
        word: if key.len() > 8 { word | start as u64 } else { word },
        length: key.len() as u32,
        number: code as u32 + 1,
    }
}

impl Interner {
    /// The keys so far, in the order of their codes.
    pub fn keys(&self) -> &Arc<Keys> {
        &self.keys
    }

    /// Appends the code of each key.
    pub fn intern<'a>(&mut self, keys: impl Iterator<Item = &'a [u8]>, codes: &mut Vec<u32>) {
        let Self { slots, keys: known, hasher } = self;
        let (mut keys, mut batch) = (keys.map(|key| hashed(hasher, key)), [Hashed::default(); BATCH]);
        let known = Arc::make_mut(known);
        loop {
            if 2 * (known.count() + BATCH) > slots.len() {
                *slots = table(known, hasher, 2 * slots.len());
            }
            let count @ 1.. = fetch(slots, &known.bytes, &mut keys, &mut batch) else { return };
            codes.extend(batch[..count].iter().map(|&key| {
                let at = probe(slots, &known.bytes, key);
                if slots[at].number == 0 {
                    slots[at] = slot_of(key, known.bytes.len(), known.count());
                    known.bytes.extend_from_slice(key.key);
                    known.ends.push(known.bytes.len());
                }
                slots[at].number - 1
            }));
        }
    }

    /// Appends the code of each key, or `u32::MAX` if it has none.
    pub fn find<'a>(&self, keys: impl Iterator<Item = &'a [u8]>, codes: &mut Vec<u32>) {
        let (mut keys, mut batch) = (keys.map(|key| hashed(&self.hasher, key)), [Hashed::default(); BATCH]);
        while let count @ 1.. = fetch(&self.slots, &self.keys.bytes, &mut keys, &mut batch) {
            codes.extend(
                batch[..count]
                    .iter()
                    .map(|&key| self.slots[probe(&self.slots, &self.keys.bytes, key)].number.wrapping_sub(1)),
            );
        }
    }
}

/// A table of `size` slots for distinct keys.
fn table(known: &Keys, hasher: &RandomState, size: usize) -> Vec<Slot> {
    let (mut slots, mut start, mut code) = (vec![Slot::default(); size], 0, 0);
    let (mut keys, mut batch) = (known.starting_at(0).map(|key| hashed(hasher, key)), [Hashed::default(); BATCH]);
    while let count @ 1.. = fetch(&slots, &known.bytes, &mut keys, &mut batch) {
        for &key in &batch[..count] {
            let at = probe(&slots, &known.bytes, key);
            (slots[at], start, code) = (slot_of(key, start, code), start + key.key.len(), code + 1);
        }
    }
    slots
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_of_every_length_get_the_codes_of_a_plain_search() {
        let keys: Vec<Vec<u8>> =
            (0..5000u32).map(|n| (0..n % 13).map(|at| ((n * n % 251) >> at) as u8 & 3).collect()).collect();
        let (mut interner, mut codes, mut distinct) = (Interner::default(), vec![], vec![]);
        interner.intern(keys.iter().map(Vec::as_slice), &mut codes);
        for (key, &code) in keys.iter().zip(&codes) {
            distinct.extend((!distinct.contains(&key)).then_some(key));
            assert_eq!(distinct[code as usize], key);
        }
        assert!(interner.keys().starting_at(0).eq(distinct.iter().map(|key| key.as_slice())));
        interner.find([&keys[77][..], b"absent"].into_iter(), &mut codes);
        assert_eq!(codes[5000..], [codes[77], u32::MAX]);
    }
}
