//! Shuffles edges into blocks by vertex range.

use std::marker::PhantomData;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tindra_core::pass::{Layout, Shuffle, View};
use tindra_kernels::graph::{Adjacency, EdgeList, Link, Ranges, Tiles, Weight};

use crate::PathDirection;

#[derive(Serialize, Deserialize)]
pub(super) struct IntoTiles<W>(Ranges, PhantomData<W>);

impl<W> IntoTiles<W> {
    pub fn new(ranges: Ranges) -> Self {
        Self(ranges, PhantomData)
    }
}

impl<W: Weight> Layout for IntoTiles<W> {
    type Block = Tiles<W>;

    fn bytes(tiles: &Tiles<W>) -> usize {
        tiles.bytes()
    }
}

impl<W: Weight> Shuffle for IntoTiles<W> {
    type Input = EdgeList;
    type Item = Link<W>;

    fn blocks(&self) -> usize {
        self.0.blocks()
    }

    fn split(&self, edges: &EdgeList) -> Vec<Vec<Link<W>>> {
        self.0.scatter(edges, false, true)
    }

    fn join(&self, index: usize, pieces: Vec<Vec<Link<W>>>) -> Tiles<W> {
        Tiles::new(self.0.span(index), self.0.vertices(), &pieces)
    }
}

/// The adjacency lists of one block.
pub(crate) type Lists<W> = Arc<Adjacency<W>>;

/// What is known of each list.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Order {
    Any,
    Sorted,
    /// Sorted, without loops or parallel links.
    Simple,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct IntoAdjacency<W> {
    ranges: Ranges,
    forward: bool,
    backward: bool,
    order: Order,
    /// If not empty, a new number for each vertex, and each edge then leads from the lower to the higher.
    ranks: Vec<u32>,
    weight: PhantomData<W>,
}

impl<W> IntoAdjacency<W> {
    /// Paths to a vertex are found by walking the edges backwards from it.
    pub fn new(ranges: Ranges, direction: PathDirection, order: Order) -> Self {
        let (forward, backward) = (direction != PathDirection::To, direction != PathDirection::From);
        Self { ranges, forward, backward, order, ranks: vec![], weight: PhantomData }
    }

    /// A simple graph of the ranks, whose edges all lead upward.
    pub fn upward(ranges: Ranges, ranks: Vec<u32>) -> Self {
        Self { ranks, ..Self::new(ranges, PathDirection::From, Order::Simple) }
    }
}

impl<W: Weight> Layout for IntoAdjacency<W> {
    type Block = Lists<W>;

    fn bytes(lists: &Lists<W>) -> usize {
        lists.bytes()
    }
}

impl<W: Weight> Shuffle for IntoAdjacency<W> {
    type Input = EdgeList;
    type Item = Link<W>;

    fn blocks(&self) -> usize {
        self.ranges.blocks()
    }

    fn split(&self, edges: &EdgeList) -> Vec<Vec<Link<W>>> {
        let turned = (!self.ranks.is_empty()).then(|| edges.upward(&self.ranks, size_of::<W>() > 0));
        self.ranges.scatter(turned.as_ref().unwrap_or(edges), self.forward, self.backward)
    }

    fn join(&self, index: usize, pieces: Vec<Vec<Link<W>>>) -> Lists<W> {
        let mut lists = Adjacency::new(self.ranges.span(index), &pieces);
        match self.order {
            Order::Any => {}
            Order::Sorted => lists.sort(),
            Order::Simple => lists.simplify(),
        }
        Arc::new(lists)
    }
}

impl<W: Weight> View for IntoTiles<W> {
    type Input = Tiles<W>;
    type Block = EdgeList;

    fn view(&self, tiles: &Tiles<W>) -> EdgeList {
        tiles.to_edges()
    }
}

impl<W: Weight> View for IntoAdjacency<W> {
    type Input = Lists<W>;
    type Block = EdgeList;

    fn view(&self, lists: &Lists<W>) -> EdgeList {
        if self.forward { lists.to_edges() } else { lists.to_edges().reversed() }
    }
}

tindra_core::register! {
    shuffle: IntoTiles<()>, IntoTiles<f64>, IntoAdjacency<()>, IntoAdjacency<u8>, IntoAdjacency<f64>;
    view: IntoTiles<()>, IntoTiles<f64>, IntoAdjacency<()>, IntoAdjacency<f64>;
}
