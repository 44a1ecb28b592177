//! The part of a PageRank round that is done for each vertex.

use super::Weight;
use crate::cpu::vectorised;
use crate::fixed::Scale;

/// What turns the sums that vertices received into their next ranks.
#[derive(Clone, Copy, Debug)]
pub struct RankStep {
    /// The rank of a jump to a source.
    pub jump: f64,
    /// The rank of one unit that was received.
    pub unit: f64,
    /// The units in which rank is sent.
    pub scale: Scale,
    /// The largest change that counts as none.
    pub tol: f64,
}

impl RankStep {
    /// Updates the ranks, and what each vertex sends given its share. Returns whether any rank changed.
    pub fn apply<W: Weight>(
        self,
        received: &[u64],
        shares: &[f64],
        is_source: &[bool],
        ranks: &mut [f64],
        sent: &mut [u64],
    ) -> bool {
        vectorised(
            #[inline(always)]
            move || {
                let (Self { jump, unit, scale, tol }, mut changed) = (self, false);
                for ((&received, &is_source), rank) in received.iter().zip(is_source).zip(&mut *ranks) {
                    let next = if is_source { jump } else { 0.0 } + unit * received as i64 as f64;
                    changed |= (next - std::mem::replace(rank, next)).abs() > tol;
                }
                for ((sent, rank), share) in sent.iter_mut().zip(ranks).zip(shares) {
                    *sent = W::offer(*rank * share, scale);
                }
                changed
            },
        )
    }
}
