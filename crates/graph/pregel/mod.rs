//! Programs of the user's own, in which vertices send messages along edges.

mod aggregates;
mod delivery;
mod supersteps;

pub use aggregates::{Aggregate, Aggregates};
use tindra_core::pass::Portable;
use tindra_core::remote::{Entries, kinds};
use tindra_kernels::graph::Weight;

use crate::{EdgeDirection, VertexId};

/// What an edge carries into a program: `()`, or an `f64` from one of its columns.
pub trait EdgeValue: Weight {}

impl EdgeValue for () {}

impl EdgeValue for f64 {}

/// An edge with the values at its ends, as seen by a message that is about to travel along it.
#[derive(Debug)]
#[non_exhaustive]
pub struct Triplet<'a, V, E> {
    /// The value of the vertex that sends.
    pub sender: &'a V,
    /// The edge's value.
    pub edge: E,
    /// The value of the vertex that would receive.
    pub receiver: &'a V,
    /// Whether the sender is the edge's `src`.
    pub is_forward: bool,
}

/// How messages are made and combined; see [`Graph::aggregate_messages`](crate::Graph::aggregate_messages).
///
/// A vertex's messages are merged in an order that only the graph decides, so that even sums of floats repeat.
pub trait Messages: Portable {
    /// The value of a vertex.
    type Vertex: Portable;
    /// The value of an edge.
    type Edge: EdgeValue;
    /// What is sent.
    type Message: Portable;

    /// The message along one edge, if there is one.
    fn send(&self, triplet: Triplet<Self::Vertex, Self::Edge>) -> Option<Self::Message>;

    /// Combines two messages to one vertex. It should be associative and commutative.
    fn merge(&self, a: Self::Message, b: Self::Message) -> Self::Message;
}

/// A vertex program; see [`Graph::pregel`](crate::Graph::pregel).
pub trait Program: Messages {
    /// Updates a vertex that is active or has a message, and returns whether it is active in the next superstep.
    fn update(&self, vertex: &mut Self::Vertex, message: Option<Self::Message>, aggregates: &mut Aggregates) -> bool;

    /// Sees what a superstep's updates aggregated, and may keep it for the next. Returns whether to go on.
    fn conclude(&mut self, _aggregates: &Aggregates) -> bool {
        true
    }
}

/// The parameters of [`Graph::pregel`](crate::Graph::pregel) and
/// [`Graph::aggregate_messages`](crate::Graph::aggregate_messages).
#[derive(Clone, Debug)]
#[must_use]
pub struct Pregel {
    direction: EdgeDirection,
    edge_col: Option<String>,
    active: Option<Vec<VertexId>>,
    max_iter: Option<usize>,
}

impl Default for Pregel {
    fn default() -> Self {
        Self { direction: EdgeDirection::Out, edge_col: None, active: None, max_iter: None }
    }
}

impl Pregel {
    /// Every vertex starts active and sends along its edges out, until none is active.
    pub fn new() -> Self {
        Self::default()
    }

    /// The edges along which an active vertex sends.
    pub fn direction(self, direction: EdgeDirection) -> Self {
        Self { direction, ..self }
    }

    /// The column of finite numbers that an `f64` edge value comes from. The default is `weight`.
    pub fn edge_col(self, edge_col: &str) -> Self {
        Self { edge_col: Some(edge_col.into()), ..self }
    }

    /// Only these vertices start active.
    pub fn active<T: Into<VertexId>>(self, ids: impl IntoIterator<Item = T>) -> Self {
        Self { active: Some(ids.into_iter().map(Into::into).collect()), ..self }
    }

    /// The most supersteps.
    pub fn max_iter(self, max_iter: usize) -> Self {
        Self { max_iter: Some(max_iter), ..self }
    }
}

/// What executors need to send these messages.
#[doc(hidden)]
pub const fn program<M: Messages>() -> Entries {
    kinds::pass::<delivery::Round<M>>()
}
