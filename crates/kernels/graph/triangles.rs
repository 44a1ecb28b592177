//! Triangles, each found once from its middle corner in order of degree (compare Chiba and Nishizeki, 1985).

use super::whole::share_out;
use super::{Weight, Whole};
use crate::cpu::prefetch;

/// A cell has the worth of a link in its top bits, and counts in the others.
const COUNT_BITS: u32 = 30;
/// The vertices that a thread takes at once.
const BATCH: usize = 16;
/// How many links ahead lists are fetched.
const LOOKAHEAD: usize = 6;

impl<W: Weight> Whole<W> {
    /// The links into each vertex that are not the last of their list, each as its start and its place there; and where
    /// those of each vertex begin.
    fn links_in(&self) -> (Vec<(u32, u32)>, Vec<usize>) {
        let all = || {
            (0..self.count() as u32).flat_map(|first| {
                self.of(first).windows(2).zip(0..).map(move |(pair, place)| (pair[0].vertex as usize, (first, place)))
            })
        };
        let mut starts = vec![0; self.count() + 2];
        all().for_each(|(second, _)| starts[second + 2] += 1);
        (2..starts.len()).for_each(|vertex| starts[vertex] += starts[vertex - 1]);
        let mut links = vec![(0, 0); starts.pop().unwrap_or(0)];
        all().for_each(|(second, link)| {
            links[starts[second + 1]] = link;
            starts[second + 1] += 1;
        });
        (links, starts)
    }

    /// For each vertex, the total worth of the links between its neighbours. The graph must be simple, with each link
    /// only in the list of its lower end, and worth 1 or 2. The results of all `parts` add up to that.
    pub fn links_among_neighbours(&self, part: usize, parts: usize) -> Vec<u64> {
        let (count, worth, (links, starts)) = (self.count(), |weight: W| weight.value() as u32, self.links_in());
        let search = |(cells, totals): &mut (Vec<u32>, Vec<u64>), nth: usize| {
            let batch = nth * parts + part;
            for second in batch * BATCH..count.min((batch + 1) * BATCH) {
                let own = self.of(second as u32);
                own.iter().for_each(|next| cells[next.vertex as usize] = worth(next.weight) << COUNT_BITS);
                for (nth, &(first, place)) in (starts[second]..).zip(&links[starts[second]..starts[second + 1]]) {
                    if let Some(&(far, _)) = links.get(nth + 2 * LOOKAHEAD) {
                        let (near, place) = links[nth + LOOKAHEAD];
                        self.fetch(far);
                        prefetch(totals, near as usize);
                        (0..2).for_each(|line| prefetch(self.of(near), place as usize + 16 * line));
                    }
                    let (list, mut facing_first, mut facing_second) = (&self.of(first)[place as usize..], 0, 0);
                    for third in &list[1..] {
                        let cell = &mut cells[third.vertex as usize];
                        let closing = *cell >> COUNT_BITS;
                        let closes = if size_of::<W>() == 0 { closing } else { closing.min(1) };
                        facing_first += closing;
                        facing_second += closes * worth(third.weight);
                        *cell += closes * worth(list[0].weight);
                    }
                    totals[first as usize] += u64::from(facing_first);
                    totals[second] += u64::from(facing_second);
                }
                for third in own.iter().map(|next| next.vertex as usize) {
                    totals[third] += u64::from(std::mem::take(&mut cells[third]) & ((1 << COUNT_BITS) - 1));
                }
            }
        };
        let mut all = vec![0; count];
        for (_, totals) in share_out(count.div_ceil(BATCH * parts), || (vec![0; count], vec![0; count]), search) {
            all.iter_mut().zip(totals).for_each(|(ours, theirs)| *ours += theirs);
        }
        all
    }
}
