//! The messages of one superstep. When few vertices are active they push along their own lists, and when many are,
//! every vertex pulls along its own. Either way a vertex hears its senders in ascending order.

use std::sync::Arc;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use tindra_core::pass::{Partition, Pass, Reduce};
use tindra_model::{Error, Result};

use super::{Messages, Pregel, Triplet};
use crate::algorithms::Frontier;
use crate::build::{Lists, Order, Traversable, Weights};
use crate::{EdgeDirection, Graph, PathDirection};

/// Vertices pull when the active ones have more than one in this many of the vertices and edges.
const DENSE: u64 = 16;

/// What every block needs to know.
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub(super) struct Round<P: Messages> {
    pub program: P,
    pub values: Vec<P::Vertex>,
    pub is_active: Vec<bool>,
    pub active: Frontier,
    pulls: bool,
    is_forward: bool,
}

impl<P: Messages> Round<P> {
    #[inline(always)]
    fn send(&self, sender: u32, edge: P::Edge, receiver: u32) -> Option<P::Message> {
        let (sender, receiver) = (&self.values[sender as usize], &self.values[receiver as usize]);
        self.program.send(Triplet { sender, edge, receiver, is_forward: self.is_forward })
    }

    #[inline(always)]
    fn merged(&self, earlier: Option<P::Message>, message: P::Message) -> Option<P::Message> {
        Some(match earlier {
            Some(earlier) => self.program.merge(earlier, message),
            None => message,
        })
    }

    #[inline(always)]
    fn pull(&self, lists: &Lists<P::Edge>, sends: impl Fn(u32) -> bool) -> Vec<(u32, P::Message)> {
        let mut mail = Vec::with_capacity(lists.vertices().len());
        for receiver in lists.vertices() {
            let heard = lists
                .of(receiver)
                .iter()
                .filter(|from| sends(from.vertex))
                .filter_map(|from| self.send(from.vertex, from.weight, receiver));
            mail.extend(heard.reduce(|a, b| self.program.merge(a, b)).map(|message| (receiver, message)));
        }
        mail
    }
}

impl<P: Messages> Reduce for Round<P> {
    /// The index of a block, and the receivers and messages that came of it.
    type Output = Vec<(usize, Vec<(u32, P::Message)>)>;

    fn zero(&self) -> Self::Output {
        vec![]
    }

    fn merge(&self, mail: &mut Self::Output, later: Self::Output) -> Result<()> {
        mail.extend(later);
        Ok(())
    }
}

impl<P: Messages> Pass for Round<P> {
    type Block = Lists<P::Edge>;
    type Scratch = ();
    const ANY_ORDER: bool = true;

    fn add(&self, mail: &mut Self::Output, lists: &Self::Block, at: Partition, _: &mut ()) -> Result<()> {
        let mut sent = vec![];
        match (self.pulls, self.active.size() == self.values.len()) {
            (true, true) => sent = self.pull(lists, |_| true),
            (true, false) => sent = self.pull(lists, |sender| self.is_active[sender as usize]),
            (false, _) => lists.visit(self.active.of_block(at.index), |sender, receivers| {
                sent.extend(
                    receivers.iter().filter_map(|to| Some((to.vertex, self.send(sender, to.weight, to.vertex)?))),
                );
            }),
        }
        mail.push((at.index, sent));
        Ok(())
    }

    fn partitions(&self) -> Option<&[usize]> {
        (!self.pulls).then(|| self.active.blocks())
    }

    fn is_light(&self) -> bool {
        self.active.is_light(1)
    }
}

/// A program's state between supersteps.
pub(super) struct Post<'a, P: Messages> {
    graph: &'a Graph,
    weights: Option<Weights>,
    direction: EdgeDirection,
    /// The lists of edges out, and of edges in, once they are needed.
    lists: [Option<Arc<Traversable<P::Edge>>>; 2],
    /// The number of edges that each vertex sends along, and of all vertices and such edges.
    degrees: (Vec<u64>, u64),
    pub round: Round<P>,
    pub inbox: Vec<Option<P::Message>>,
}

impl<'a, P: Messages> Post<'a, P> {
    pub fn new(graph: &'a Graph, program: P, values: Vec<P::Vertex>, params: &Pregel) -> Result<Self> {
        let weights = match (size_of::<P::Edge>(), params.edge_col.as_deref()) {
            (0, None) => None,
            (0, Some(_)) => return Err(Error::parameter("edge_col is set, but the program's Edge is (); make it f64")),
            (_, column) => Some(Weights { is_signed: true, ..Weights::of(column.unwrap_or("weight")) }),
        };
        let indexed = graph.indexed()?;
        let count = indexed.vertices.count();
        if values.len() != count {
            return Err(Error::parameter(format!(
                "there are {} values for {count} vertices; give one for each, in order of id",
                values.len()
            )));
        }
        let starting = params
            .active
            .as_ref()
            .map_or_else(|| Ok((0..count as u32).collect()), |ids| indexed.vertices.set_of(ids, "active vertex"))?;
        let (mut is_active, mut active) =
            (vec![false; count], Frontier::of(indexed.vertices.ranges(), indexed.edge_count as usize / count.max(1)));
        starting.iter().for_each(|&vertex| is_active[vertex as usize] = true);
        active.refill(starting);
        let round = Round { program, values, is_active, active, pulls: false, is_forward: true };
        let inbox = std::iter::repeat_with(|| None).take(count).collect();
        Ok(Self {
            graph,
            weights,
            direction: params.direction,
            lists: [None, None],
            degrees: (vec![], 0),
            round,
            inbox,
        })
    }

    fn is_dense(&mut self) -> Result<bool> {
        let (active, count) = (&self.round.active, self.inbox.len());
        if 2 * active.size() > count {
            return Ok(true);
        }
        if self.degrees.0.is_empty() {
            let degrees = self.graph.count_edges(self.direction)?;
            self.degrees.1 = degrees.iter().sum::<u64>() + count as u64;
            self.degrees.0 = degrees;
        }
        Ok(DENSE * active.vertices().map(|vertex| 1 + self.degrees.0[vertex as usize]).sum::<u64>() > self.degrees.1)
    }

    /// Fills the inbox. Returns the vertices that got a message, unless there were too many senders to list them.
    pub fn deliver(&mut self) -> Result<Option<Vec<u32>>> {
        let (pulls, mut receivers) = (self.is_dense()?, vec![]);
        for (is_forward, unless) in [(true, EdgeDirection::In), (false, EdgeDirection::Out)] {
            if self.direction == unless {
                continue;
            }
            (self.round.pulls, self.round.is_forward) = (pulls, is_forward);
            let (direction, slot) = if is_forward == pulls {
                (PathDirection::To, &mut self.lists[1])
            } else {
                (PathDirection::From, &mut self.lists[0])
            };
            let lists = match slot {
                Some(lists) => lists,
                None => slot.insert(self.graph.lists(self.weights.clone(), direction, Order::Sorted)?),
            };
            let (mut mail, round) = (lists.blocks.run(&self.round)?, &self.round);
            mail.sort_unstable_by_key(|(block, _)| *block);
            if pulls {
                let size = lists.vertices.ranges().block_size();
                self.inbox.par_chunks_mut(size).zip(mail).for_each(|(inbox, (block, sent))| {
                    for (receiver, message) in sent {
                        let slot = &mut inbox[receiver as usize - block * size];
                        *slot = round.merged(slot.take(), message);
                    }
                });
                continue;
            }
            for (receiver, message) in mail.into_iter().flat_map(|(_, sent)| sent) {
                let slot = &mut self.inbox[receiver as usize];
                receivers.extend(slot.is_none().then_some(receiver));
                *slot = round.merged(slot.take(), message);
            }
        }
        Ok((!pulls).then_some(receivers))
    }
}
