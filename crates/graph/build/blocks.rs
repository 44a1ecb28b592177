//! Shuffles edges into blocks by vertex range.

use std::marker::PhantomData;

use serde::{Deserialize, Serialize};
use tindra_core::pass::{Layout, Shuffle};
use tindra_kernels::graph::{Adjacency, EdgeList, Link, Ranges, Tiles, Weight};

use crate::PathDirection;

#[derive(Serialize, Deserialize)]
pub(super) struct IntoTiles(pub Ranges);

impl Layout for IntoTiles {
    type Block = Tiles;

    fn bytes(tiles: &Tiles) -> usize {
        tiles.bytes()
    }
}

impl Shuffle for IntoTiles {
    type Input = EdgeList;
    type Piece = Vec<Link<()>>;

    fn blocks(&self) -> usize {
        self.0.blocks()
    }

    fn split(&self, edges: &EdgeList) -> Vec<Self::Piece> {
        self.0.scatter(edges, false, true)
    }

    fn join(&self, index: usize, pieces: Vec<Self::Piece>) -> Tiles {
        Tiles::new(self.0.span(index), self.0.vertices(), &pieces)
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct IntoAdjacency<W> {
    ranges: Ranges,
    forward: bool,
    backward: bool,
    weight: PhantomData<W>,
}

impl<W> IntoAdjacency<W> {
    /// Paths to a vertex are found by walking the edges backwards from it.
    pub fn new(ranges: Ranges, direction: PathDirection) -> Self {
        Self {
            ranges,
            forward: direction != PathDirection::To,
            backward: direction != PathDirection::From,
            weight: PhantomData,
        }
    }
}

impl<W: Weight> Layout for IntoAdjacency<W> {
    type Block = Adjacency<W>;

    fn bytes(adjacency: &Adjacency<W>) -> usize {
        adjacency.bytes()
    }
}

impl<W: Weight> Shuffle for IntoAdjacency<W> {
    type Input = EdgeList;
    type Piece = Vec<Link<W>>;

    fn blocks(&self) -> usize {
        self.ranges.blocks()
    }

    fn split(&self, edges: &EdgeList) -> Vec<Self::Piece> {
        self.ranges.scatter(edges, self.forward, self.backward)
    }

    fn join(&self, index: usize, pieces: Vec<Self::Piece>) -> Adjacency<W> {
        Adjacency::new(self.ranges.span(index), &pieces)
    }
}
