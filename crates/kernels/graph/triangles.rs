//! Triangles, each found once from its corner of lowest degree (Chiba and Nishizeki, 1985).

use super::whole::share_out;
use super::{Weight, Whole};
use crate::cpu::prefetch;

/// A cell has the worth of a link in its top bits, and counts in the others.
const COUNT_BITS: u32 = 30;
/// The vertices that a thread takes at once.
const BATCH: usize = 128;

impl<W: Weight> Whole<W> {
    /// For each vertex, the total worth of the links between its neighbours. The graph must be simple, with each link
    /// only in the list of its lower end, and worth 1 or 2.
    pub fn links_among_neighbours(&self) -> Vec<u64> {
        let (count, worth) = (self.count(), |weight: W| weight.value() as u32);
        let search = |(cells, totals): &mut (Vec<u32>, Vec<u64>), batch: usize| {
            for first in batch * BATCH..count.min((batch + 1) * BATCH) {
                let own = self.of(first as u32);
                own.iter().for_each(|next| cells[next.vertex as usize] = worth(next.weight) << COUNT_BITS);
                for pair in own.windows(2) {
                    let ahead = self.of(pair[1].vertex);
                    (0..4).for_each(|line| prefetch(ahead, 16 * line));
                    let (mut facing_first, mut facing_second) = (0, 0);
                    for third in self.of(pair[0].vertex) {
                        let cell = &mut cells[third.vertex as usize];
                        let closing = *cell >> COUNT_BITS;
                        let closes = if size_of::<W>() == 0 { closing } else { closing.min(1) };
                        facing_first += closes * worth(third.weight);
                        facing_second += closing;
                        *cell += closes * worth(pair[0].weight);
                    }
                    totals[first] += u64::from(facing_first);
                    totals[pair[0].vertex as usize] += u64::from(facing_second);
                }
                for third in own.iter().map(|next| next.vertex as usize) {
                    totals[third] += u64::from(std::mem::take(&mut cells[third]) & ((1 << COUNT_BITS) - 1));
                }
            }
        };
        let mut all = vec![0; count];
        for (_, totals) in share_out(count.div_ceil(BATCH), || (vec![0; count], vec![0; count]), search) {
            all.iter_mut().zip(totals).for_each(|(ours, theirs)| *ours += theirs);
        }
        all
    }
}
