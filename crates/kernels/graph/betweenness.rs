//! Betweenness by Brandes's method (2001): a search from each source, and a sweep back over it.

use super::Whole;
use super::whole::share_out;

const UNSEEN: u32 = u32::MAX;
/// Dependencies are summed in units of this fraction, so that the sum does not depend on the threads.
pub const UNITS: f64 = (1u64 << 31) as f64;

struct Search {
    depths: Vec<u32>,
    /// The number of shortest paths to each vertex, and how much the source depends on it.
    counts: Vec<(f64, f64)>,
    order: Vec<u32>,
    totals: Vec<u128>,
}

impl Search {
    /// Paths are counted by their logarithms if `LOG`. Without, it adds nothing and fails if a count overflows, as
    /// on a large grid.
    fn run<const LOG: bool>(&mut self, graph: &Whole<()>, source: u32) -> bool {
        let Self { depths, counts, order, totals } = self;
        let add = |a: f64, b: f64| if LOG { a.max(b) + (-(a - b).abs()).exp().ln_1p() } else { a + b };
        order.drain(..).for_each(|vertex| depths[vertex as usize] = UNSEEN);
        order.push(source);
        (depths[source as usize], counts[source as usize].0) = (0, if LOG { 0.0 } else { 1.0 });
        let mut done = 0;
        while let Some(&vertex) = order.get(done) {
            let (deeper, paths) = (depths[vertex as usize] + 1, counts[vertex as usize].0);
            if paths.is_infinite() {
                return false;
            }
            for next in graph.of(vertex).iter().map(|next| next.vertex as usize) {
                if depths[next] == UNSEEN {
                    (depths[next], counts[next].0) = (deeper, paths);
                    order.push(next as u32);
                } else if depths[next] == deeper {
                    counts[next].0 = add(counts[next].0, paths);
                }
            }
            done += 1;
        }
        let deepest = depths[order[done - 1] as usize];
        for &vertex in order[1..].iter().rev() {
            let (depth, paths, mut dependency) = (depths[vertex as usize], counts[vertex as usize].0, 0.0);
            let list = if depth == deepest { &[] } else { graph.of(vertex) };
            for next in list.iter().map(|next| next.vertex as usize).filter(|&next| depths[next] == depth + 1) {
                let (theirs, beyond) = counts[next];
                dependency += (1.0 + beyond) * if LOG { (paths - theirs).exp() } else { paths / theirs };
            }
            counts[vertex as usize].1 = dependency;
            totals[vertex as usize] += u128::from((dependency * UNITS + 0.5) as u64);
        }
        true
    }
}

impl Whole<()> {
    /// For each vertex of a simple graph, its share of the shortest paths from each source to each other vertex,
    /// summed in [`BETWEENNESS_UNITS`](super::BETWEENNESS_UNITS). `on_search` is called after each source.
    pub fn betweenness(&self, sources: &[u32], on_search: impl Fn() + Sync) -> Vec<u128> {
        let count = self.count();
        let start = || Search {
            depths: vec![UNSEEN; count],
            counts: vec![(0.0, 0.0); count],
            order: vec![],
            totals: vec![0; count],
        };
        let searches = share_out(sources.len(), start, |search, nth| {
            let _ = search.run::<false>(self, sources[nth]) || search.run::<true>(self, sources[nth]);
            on_search();
        });
        (0..count).map(|vertex| searches.iter().map(|search| search.totals[vertex]).sum()).collect()
    }
}
