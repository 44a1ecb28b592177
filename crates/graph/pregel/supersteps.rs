//! The loop of supersteps.

use rayon::prelude::*;
use tindra_model::{Error, Result};

use super::delivery::{Post, Round};
use super::{Aggregates, Messages, Pregel, Program};
use crate::Graph;

/// Vertices whose aggregates are summed together; a constant, so that no sum depends on the threads.
const CHUNK: usize = 4096;

/// Updates the active vertices and the `receivers`, or all that have a message. Returns whether to go on.
fn update<P: Program>(post: &mut Post<P>, receivers: Option<Vec<u32>>) -> bool {
    let (Round { program, values, is_active, active, .. }, mut aggregates) = (&mut post.round, Aggregates::default());
    let any_active = if let Some(mut due) = receivers {
        due.retain(|&vertex| !is_active[vertex as usize]);
        due.extend(active.vertices());
        due.sort_unstable();
        due.retain(|&vertex| {
            let at = vertex as usize;
            is_active[at] = program.update(&mut values[at], post.inbox[at].take(), &mut aggregates);
            is_active[at]
        });
        active.refill(due)
    } else {
        let chunks = (values.par_chunks_mut(CHUNK), is_active.par_chunks_mut(CHUNK), post.inbox.par_chunks_mut(CHUNK));
        let parts = chunks.into_par_iter().map(|(values, is_active, inbox)| {
            let (mut part, mut changed) = (Aggregates::default(), false);
            for ((value, is_active), message) in values.iter_mut().zip(is_active).zip(inbox) {
                let stays = (*is_active || message.is_some()) && program.update(value, message.take(), &mut part);
                changed |= std::mem::replace(is_active, stays) != stays;
            }
            (part, changed)
        });
        let (parts, changed): (Vec<_>, Vec<bool>) = parts.unzip();
        parts.into_iter().for_each(|part| aggregates.merge(part));
        if changed.contains(&true) {
            active.refill((0..is_active.len() as u32).filter(|&vertex| is_active[vertex as usize]));
        }
        active.size() > 0
    };
    program.conclude(&aggregates) && any_active
}

impl Graph {
    /// Sends messages along the edges once, and returns what each vertex received. Both `values` and the result have
    /// one item for each vertex, in order of id.
    pub fn aggregate_messages<M: Messages>(
        &self,
        messages: M,
        values: Vec<M::Vertex>,
        params: Pregel,
    ) -> Result<Vec<Option<M::Message>>> {
        if params.max_iter.is_some() {
            return Err(Error::parameter("aggregate_messages sends once; leave max_iter unset, or use pregel"));
        }
        let mut post = Post::new(self, messages, values, &params)?;
        self.session().install(|| post.deliver())?;
        Ok(post.inbox)
    }

    /// Runs a program. In each superstep the active vertices send, and then those and the receivers are updated. It
    /// costs in proportion to them and their edges. Both `values` and the result have one item for each vertex, in
    /// order of id.
    pub fn pregel<P: Program>(&self, program: P, values: Vec<P::Vertex>, params: Pregel) -> Result<Vec<P::Vertex>> {
        let (mut post, most) = (Post::new(self, program, values, &params)?, params.max_iter.unwrap_or(usize::MAX));
        let progress = self.session().progress("supersteps", params.max_iter.unwrap_or(0));
        self.session().install(|| {
            for _ in 0..most {
                let receivers = post.deliver()?;
                progress.advance(1);
                if !update(&mut post, receivers) {
                    break;
                }
            }
            Ok(post.round.values)
        })
    }
}
