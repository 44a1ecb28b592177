//! Strongly connected components by Tarjan's search (1972), with a stack of its own in place of recursion.

use super::Whole;

const UNSEEN: u32 = 0;
const DONE: u32 = u32::MAX;

impl Whole<()> {
    /// The smallest vertex of each vertex's strongly connected component.
    pub fn strong_components(&self) -> Vec<u32> {
        // For an open vertex: the lowest place in `open`, from 1, that it is known to reach.
        let (mut low, mut labels, mut open, mut calls) =
            (vec![UNSEEN; self.count()], vec![0; self.count()], vec![], vec![]);
        for root in 0..self.count() as u32 {
            let mut entering = (low[root as usize] == UNSEEN).then_some(root);
            loop {
                if let Some(vertex) = entering {
                    calls.push((open.len(), self.of(vertex)));
                    open.push(vertex);
                    low[vertex as usize] = open.len() as u32;
                }
                let Some((place, rest)) = calls.last_mut() else { break };
                let (place, vertex) = (*place, open[*place] as usize);
                let mut lowest = low[vertex];
                let unseen = rest.iter().position(|next| {
                    let reached = low[next.vertex as usize];
                    lowest = if reached == UNSEEN { lowest } else { lowest.min(reached) };
                    reached == UNSEEN
                });
                low[vertex] = lowest;
                *rest = &rest[unseen.unwrap_or(rest.len())..];
                entering = rest.first().map(|next| next.vertex);
                if entering.is_none() && calls.pop().is_some() && lowest as usize == place + 1 {
                    let smallest = open[place..].iter().copied().min().unwrap_or(root);
                    open.drain(place..)
                        .for_each(|member| (low[member as usize], labels[member as usize]) = (DONE, smallest));
                }
            }
        }
        labels
    }
}
