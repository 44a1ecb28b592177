//! Edge lists, and their division into blocks by vertex range.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::cpu::vectorised;
use crate::fixed::Scale;

/// Edges in no particular order.
#[derive(Debug, Default)]
pub struct EdgeList {
    /// Where each edge starts.
    pub src: Vec<u32>,
    /// Where each edge ends.
    pub dst: Vec<u32>,
    /// The weight of each edge, or nothing.
    pub weights: Vec<f64>,
}

impl EdgeList {
    /// Heap bytes held.
    pub fn bytes(&self) -> usize {
        4 * (self.src.capacity() + self.dst.capacity()) + 8 * self.weights.capacity()
    }

    /// Replaces each endpoint `v` by `table[v]`.
    pub fn rename(&mut self, table: &[u32]) {
        self.src.iter_mut().chain(&mut self.dst).for_each(|vertex| *vertex = table[*vertex as usize]);
    }

    /// Each edge turned round.
    #[must_use]
    pub fn reversed(self) -> Self {
        Self { src: self.dst, dst: self.src, ..self }
    }

    /// The edges between the `ranks` of their ends, each from the lower. If `with_ways`, their weights say which were turned.
    #[must_use]
    pub fn upward(&self, ranks: &[u32], with_ways: bool) -> Self {
        let [mut src, mut dst] =
            [&self.src, &self.dst].map(|ends| Vec::from_iter(ends.iter().map(|&vertex| ranks[vertex as usize])));
        let weights = src
            .iter()
            .zip(&dst)
            .take_while(|_| with_ways)
            .map(|(src, dst)| if src < dst { 1.0 } else { 2.0 })
            .collect();
        src.iter_mut().zip(&mut dst).for_each(|(src, dst)| (*src, *dst) = (u32::min(*src, *dst), u32::max(*src, *dst)));
        Self { src, dst, weights }
    }

    /// Drops the edges that touch `vertex`.
    pub fn drop_touching(&mut self, vertex: u32) {
        let mut kept = 0;
        for edge in 0..self.src.len() {
            if self.src[edge] != vertex && self.dst[edge] != vertex {
                (self.src[kept], self.dst[kept]) = (self.src[edge], self.dst[edge]);
                if !self.weights.is_empty() {
                    self.weights[kept] = self.weights[edge];
                }
                kept += 1;
            }
        }
        self.src.truncate(kept);
        self.dst.truncate(kept);
        self.weights.truncate(kept);
    }
}

/// Appends the low 32 bits of each id and returns the largest id, read as unsigned.
pub fn narrow_into(ids: &[i64], out: &mut Vec<u32>) -> u64 {
    vectorised(
        #[inline(always)]
        || {
            out.extend(ids.iter().map(|&id| id as u32));
            ids.iter().fold(0, |most, &id| most.max(id as u64))
        },
    )
}

/// Which of the numbers below a bound occur.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Presence(Vec<u8>);

impl Presence {
    /// None yet. A byte for each number lets marking be a store that waits for nothing.
    pub fn new(bound: usize) -> Self {
        Self(vec![0; bound])
    }

    /// Notes that these numbers occur.
    pub fn mark(&mut self, numbers: &[u32]) {
        numbers.iter().for_each(|&number| self.0[number as usize] = 1);
    }

    /// Adds those of `other`.
    pub fn merge(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(ours, theirs)| *ours |= theirs);
    }

    /// The numbers that occur, ascending.
    pub fn numbers(&self) -> Vec<i64> {
        self.0.iter().enumerate().filter(|(_, seen)| **seen != 0).map(|(number, _)| number as i64).collect()
    }
}

/// What a [`Link`] carries: nothing, a weight, or as a `u8` a bit for each way that it runs.
pub trait Weight: Copy + Default + Send + Sync + Serialize + DeserializeOwned + 'static {
    /// The weight of an edge of the list.
    fn of(edges: &EdgeList, edge: usize) -> Self;

    /// What it counts for.
    fn value(self) -> f64;

    /// Orders parallel links.
    #[inline(always)]
    fn sort_key(self) -> u64 {
        0
    }

    /// The one link that stands for two parallel ones.
    #[inline(always)]
    #[must_use]
    fn join(self, _: Self) -> Self {
        self
    }

    /// An amount for each unit of weight, in the form that [`Self::carry`] takes.
    #[inline(always)]
    fn offer(amount: f64, scale: Scale) -> u64 {
        (amount * (1.0 / scale.value_of(1.0))).to_bits()
    }

    /// The whole amount that this weight carries.
    #[inline(always)]
    fn carry(self, offer: u64) -> u64 {
        (f64::from_bits(offer) * self.value()) as i64 as u64
    }
}

impl Weight for () {
    #[inline(always)]
    fn of(_: &EdgeList, _: usize) {}

    #[inline(always)]
    fn value(self) -> f64 {
        1.0
    }

    #[inline(always)]
    fn offer(amount: f64, scale: Scale) -> u64 {
        // A cast would not vectorise.
        let (high, low) = scale.to_halves(amount);
        ((high << 31) + low) as u64
    }

    #[inline(always)]
    fn carry(self, offer: u64) -> u64 {
        offer
    }
}

impl Weight for f64 {
    #[inline(always)]
    fn of(edges: &EdgeList, edge: usize) -> f64 {
        edges.weights[edge]
    }

    #[inline(always)]
    fn value(self) -> f64 {
        self
    }

    #[inline(always)]
    fn sort_key(self) -> u64 {
        self.to_bits()
    }
}

impl Weight for u8 {
    #[inline(always)]
    fn of(edges: &EdgeList, edge: usize) -> u8 {
        edges.weights[edge] as u8
    }

    #[inline(always)]
    fn value(self) -> f64 {
        self.div_ceil(2).into()
    }

    #[inline(always)]
    fn join(self, other: u8) -> u8 {
        self | other
    }
}

/// An edge as seen from the vertex whose block holds it.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[repr(C, packed(2))]
pub struct Link<W: Copy> {
    /// The vertex's offset in the block.
    pub(super) key: u16,
    /// The other end.
    pub(super) other: u32,
    pub(super) weight: W,
}

/// Vertices divided into blocks of one power-of-two size.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Ranges {
    vertices: usize,
    bits: u32,
}

impl Ranges {
    /// About 64 blocks, but none so large that its per-vertex values leave the second-level cache.
    pub fn new(vertices: usize) -> Self {
        Self { vertices, bits: (vertices / 64).next_power_of_two().ilog2().clamp(6, 15) }
    }

    /// The number of vertices.
    pub fn vertices(self) -> usize {
        self.vertices
    }

    /// The number of blocks.
    pub fn blocks(self) -> usize {
        self.vertices.div_ceil(1 << self.bits)
    }

    /// The vertices in each block but the last.
    pub fn block_size(self) -> usize {
        1 << self.bits
    }

    /// The block of a vertex.
    #[inline(always)]
    pub fn block_of(self, vertex: u32) -> usize {
        (vertex >> self.bits) as usize
    }

    /// The vertices of a block.
    pub fn span(self, block: usize) -> std::ops::Range<usize> {
        block << self.bits..self.vertices.min((block + 1) << self.bits)
    }

    /// Each edge as a link in the block of its source (if `forward`) and of its destination (if `backward`).
    pub fn scatter<W: Weight>(self, edges: &EdgeList, forward: bool, backward: bool) -> Vec<Vec<Link<W>>> {
        let views = [forward.then_some((&edges.src, &edges.dst)), backward.then_some((&edges.dst, &edges.src))];
        let mut counts = vec![0usize; self.blocks()];
        for (keys, _) in views.iter().flatten() {
            keys.iter().for_each(|&key| counts[self.block_of(key)] += 1);
        }
        let mut pieces: Vec<Vec<Link<W>>> = counts.into_iter().map(Vec::with_capacity).collect();
        for (keys, others) in views.into_iter().flatten() {
            for (edge, (&key, &other)) in keys.iter().zip(others).enumerate() {
                let offset = key as usize & (self.block_size() - 1);
                pieces[self.block_of(key)].push(Link { key: offset as u16, other, weight: W::of(edges, edge) });
            }
        }
        pieces
    }
}

/// Groups links by `bucket`, keeping `keep` of each. Returns where each bucket starts, and the end.
pub(super) fn counting_sort<W: Weight, T: Copy + Default>(
    pieces: &[Vec<Link<W>>],
    buckets: usize,
    bucket: impl Fn(&Link<W>) -> usize,
    keep: impl Fn(&Link<W>) -> T,
) -> (Vec<usize>, Vec<T>) {
    // Shifted by one, the counts become each bucket's cursor and end up as the next bucket's start.
    let mut starts = vec![0usize; buckets + 2];
    pieces.iter().for_each(|piece| piece.iter().for_each(|link| starts[bucket(link) + 2] += 1));
    (2..starts.len()).for_each(|index| starts[index] += starts[index - 1]);
    let mut sorted = vec![T::default(); starts.pop().unwrap_or(0)];
    for piece in pieces {
        for link in piece {
            let cursor = &mut starts[bucket(link) + 1];
            sorted[*cursor] = keep(link);
            *cursor += 1;
        }
    }
    (starts, sorted)
}
