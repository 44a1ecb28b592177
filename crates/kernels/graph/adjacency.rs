//! The adjacency lists (CSR) of one block.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::edges::{EdgeList, Link, Weight, counting_sort};
use crate::cpu::prefetch;

/// How many vertices of a frontier have their lists fetched together.
const FETCHED: usize = 24;

/// The far end of a link.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[repr(C, packed(4))]
pub struct Neighbour<W: Copy> {
    /// The vertex.
    pub vertex: u32,
    /// The link's weight.
    pub weight: W,
}

/// The links of one block, grouped by their key.
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub struct Adjacency<W: Weight> {
    first: usize,
    starts: Vec<usize>,
    pub(super) neighbours: Vec<Neighbour<W>>,
}

impl<W: Weight> Adjacency<W> {
    /// From the links whose key is in `span`.
    pub fn new(span: Range<usize>, pieces: &[Vec<Link<W>>]) -> Self {
        let keep = |link: &Link<W>| Neighbour { vertex: link.other, weight: link.weight };
        let (starts, neighbours) = counting_sort(pieces, span.len(), |link| link.key.into(), keep);
        Self { first: span.start, starts, neighbours }
    }

    /// Heap bytes held.
    pub fn bytes(&self) -> usize {
        size_of_val(self.starts.as_slice()) + size_of_val(self.neighbours.as_slice())
    }

    /// The vertices of the block.
    pub fn vertices(&self) -> Range<u32> {
        self.first as u32..(self.first + self.starts.len() - 1) as u32
    }

    /// The list of a vertex of the block.
    #[inline(always)]
    pub fn of(&self, vertex: u32) -> &[Neighbour<W>] {
        let local = vertex as usize - self.first;
        &self.neighbours[self.starts[local]..self.starts[local + 1]]
    }

    /// Hands `each` the list of every vertex of `frontier`, which must lie in the block.
    #[inline(always)]
    pub fn visit(&self, frontier: &[u32], each: impl FnMut(u32, &[Neighbour<W>])) {
        self.visit_fetching(frontier, |_| {}, each);
    }

    /// The same, calling `fetch` beforehand on each vertex and on its first neighbours.
    #[inline(always)]
    pub(super) fn visit_fetching(
        &self,
        frontier: &[u32],
        fetch: impl Fn(u32),
        mut each: impl FnMut(u32, &[Neighbour<W>]),
    ) {
        for vertices in frontier.chunks(FETCHED) {
            Self::fetch_all(std::iter::once((self, vertices)), &fetch);
            vertices.iter().for_each(|&vertex| each(vertex, self.of(vertex)));
        }
    }

    /// Fetches the lists of some vertices of several blocks, calling `fetch` on each vertex and its first neighbours.
    #[inline(always)]
    pub fn fetch_all<'a, 'b>(frontiers: impl Iterator<Item = (&'a Self, &'b [u32])> + Clone, fetch: impl Fn(u32)) {
        let all =
            || frontiers.clone().flat_map(|(block, vertices)| vertices.iter().map(move |&vertex| (block, vertex)));
        all().for_each(|(block, vertex)| {
            block.fetch(vertex);
            fetch(vertex);
        });
        all().for_each(|(block, vertex)| prefetch(block.of(vertex), 0));
        all().for_each(|(block, vertex)| block.of(vertex).iter().take(4).for_each(|next| fetch(next.vertex)));
    }

    /// Fetches where a vertex's list is.
    #[inline(always)]
    pub(super) fn fetch(&self, vertex: u32) {
        prefetch(&self.starts, vertex as usize - self.first);
    }

    /// Puts each list in order, so that nothing depends on the order in which the edges came.
    pub fn sort(&mut self) {
        for ends in self.starts.windows(2) {
            self.neighbours[ends[0]..ends[1]].sort_unstable_by_key(|next| (next.vertex, { next.weight }.sort_key()));
        }
    }

    /// Sorts the lists, drops loops and joins parallel links.
    pub fn simplify(&mut self) {
        self.sort();
        let (mut kept, mut start) = (0, 0);
        for (vertex, end) in self.vertices().zip(&mut self.starts[1..]) {
            let first = kept;
            for at in std::mem::replace(&mut start, *end)..*end {
                let next = self.neighbours[at];
                match self.neighbours[first..kept].last_mut() {
                    _ if next.vertex == vertex => {}
                    Some(last) if last.vertex == next.vertex => last.weight = { last.weight }.join(next.weight),
                    _ => (self.neighbours[kept], kept) = (next, kept + 1),
                }
            }
            *end = kept;
        }
        self.neighbours.truncate(kept);
    }

    /// Each link as an edge from its key, without its weight.
    pub fn to_edges(&self) -> EdgeList {
        let mut src = Vec::with_capacity(self.neighbours.len());
        self.vertices().zip(&self.starts[1..]).for_each(|(vertex, &end)| src.resize(end, vertex));
        EdgeList { src, dst: self.neighbours.iter().map(|next| next.vertex).collect(), weights: vec![] }
    }
}

impl Adjacency<()> {
    /// For each vertex, the commonest label of its neighbours and the smallest of several; its own if it has none.
    pub fn commonest(&self, labels: &[u32]) -> Vec<u32> {
        let mut heard: Vec<u32> = self.neighbours.iter().map(|next| labels[next.vertex as usize]).collect();
        let choose = |(vertex, ends): (u32, &[usize])| {
            let heard = &mut heard[ends[0]..ends[1]];
            let middle = heard.get(heard.len() / 2).copied().unwrap_or(labels[vertex as usize]);
            // Once labels have spread most vertices hear a majority, which needs no sort to find.
            if 2 * heard.iter().filter(|&&label| label == middle).count() > heard.len() {
                return middle;
            }
            heard.sort_unstable();
            heard.chunk_by(|a, b| a == b).rev().max_by_key(|same| same.len()).map_or(middle, |same| same[0])
        };
        self.vertices().zip(self.starts.windows(2)).map(choose).collect()
    }
}
