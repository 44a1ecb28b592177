//! A row that a tree's bootstrap drew.
//!
//! A short row carries its bin codes with it, so that every pass over a node reads memory in sequence. That is
//! twice as fast as fetching rows by index, which only rows too long to move still do.

use std::marker::PhantomData;

use super::rows::{LOW_BITS, Rows};
use crate::cpu::prefetch;

/// What a sample adds to a bin.
pub(super) trait Payload: Copy + Send + Sync {
    /// The integers that it changes, side by side.
    type Lanes: AsRef<[i64]>;

    fn new(rows: &Rows, row: usize, times: u8) -> Self;

    /// Where in a bin it adds, and what.
    fn lanes(self) -> (usize, Self::Lanes);
}

#[derive(Clone, Copy)]
pub(super) struct Counted {
    class: u16,
    times: u16,
}

impl Payload for Counted {
    type Lanes = [i64; 1];

    #[inline(always)]
    fn new(rows: &Rows, row: usize, times: u8) -> Self {
        Self { class: rows.classes[row], times: times.into() }
    }

    #[inline(always)]
    fn lanes(self) -> (usize, [i64; 1]) {
        (self.class.into(), [self.times.into()])
    }
}

#[derive(Clone, Copy)]
#[repr(C, packed(4))]
pub(super) struct Weighted {
    counted: Counted,
    weight: i64,
}

impl Payload for Weighted {
    type Lanes = [i64; 2];

    #[inline(always)]
    fn new(rows: &Rows, row: usize, times: u8) -> Self {
        Self { counted: Counted::new(rows, row, times), weight: rows.weights[row] * i64::from(times) }
    }

    #[inline(always)]
    fn lanes(self) -> (usize, [i64; 2]) {
        (2 * usize::from(self.counted.class), [self.counted.times.into(), self.weight])
    }
}

#[derive(Clone, Copy)]
#[repr(C, packed(4))]
pub(super) struct Valued {
    times: u32,
    weight: i64,
    weighted_label: i64,
}

impl Payload for Valued {
    type Lanes = [i64; 4];

    #[inline(always)]
    fn new(rows: &Rows, row: usize, times: u8) -> Self {
        Self {
            times: times.into(),
            weight: rows.weights[row] * i64::from(times),
            weighted_label: rows.weighted_labels[row],
        }
    }

    #[inline(always)]
    fn lanes(self) -> (usize, [i64; 4]) {
        let (high, low) = (self.weighted_label >> LOW_BITS, self.weighted_label & ((1 << LOW_BITS) - 1));
        (0, [self.times.into(), self.weight, high * i64::from(self.times), low * i64::from(self.times)])
    }
}

/// A bin code.
pub(super) trait Code: Copy + Into<usize> + Send + Sync {
    fn all(rows: &Rows) -> &[Self];
}

impl Code for u8 {
    #[inline(always)]
    fn all(rows: &Rows) -> &[u8] {
        &rows.narrow
    }
}

impl Code for u16 {
    #[inline(always)]
    fn all(rows: &Rows) -> &[u16] {
        &rows.wide
    }
}

pub(super) trait Sample: Copy + Send + Sync {
    type Code: Code;
    type Payload: Payload;

    fn new(rows: &Rows, row: usize, times: u8) -> Self;

    fn codes<'a>(&'a self, rows: &'a Rows) -> &'a [Self::Code];

    fn payload(&self) -> Self::Payload;

    /// Hints that this feature's code will be read soon.
    #[inline(always)]
    fn fetch(&self, _rows: &Rows, _feature: usize) {}
}

/// A row of `N` narrow codes, carried along.
#[derive(Clone, Copy)]
pub(super) struct Carried<P, const N: usize> {
    codes: [u8; N],
    payload: P,
}

impl<P: Payload, const N: usize> Sample for Carried<P, N> {
    type Code = u8;
    type Payload = P;

    #[inline(always)]
    fn new(rows: &Rows, row: usize, times: u8) -> Self {
        Self { codes: rows.narrow.as_chunks().0[row], payload: P::new(rows, row, times) }
    }

    #[inline(always)]
    fn codes<'a>(&'a self, _: &'a Rows) -> &'a [u8] {
        &self.codes
    }

    #[inline(always)]
    fn payload(&self) -> P {
        self.payload
    }
}

/// A row that stays where it is.
#[derive(Clone, Copy)]
pub(super) struct Indexed<P, C> {
    row: u32,
    payload: P,
    code: PhantomData<C>,
}

impl<P: Payload, C: Code> Sample for Indexed<P, C> {
    type Code = C;
    type Payload = P;

    #[inline(always)]
    fn new(rows: &Rows, row: usize, times: u8) -> Self {
        Self { row: row as u32, payload: P::new(rows, row, times), code: PhantomData }
    }

    #[inline(always)]
    fn codes<'a>(&'a self, rows: &'a Rows) -> &'a [C] {
        &C::all(rows)[self.row as usize * rows.pitch..][..rows.pitch]
    }

    #[inline(always)]
    fn payload(&self) -> P {
        self.payload
    }

    #[inline(always)]
    fn fetch(&self, rows: &Rows, feature: usize) {
        prefetch(C::all(rows), self.row as usize * rows.pitch + feature);
    }
}
