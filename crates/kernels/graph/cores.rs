//! Core numbers, by peeling one level at a time (Kabir and Madduri, 2017).

use super::Whole;

impl Whole<()> {
    /// For each vertex of a simple undirected graph, the largest `k` whose `k`-core has it.
    pub fn cores(&self) -> Vec<u32> {
        let mut left: Vec<u32> = (0..self.count() as u32).collect();
        let (mut degrees, mut peeled): (Vec<u32>, _) =
            (left.iter().map(|&vertex| self.of(vertex).len() as u32).collect(), vec![]);
        while let Some(level) = left.iter().map(|&vertex| degrees[vertex as usize]).min() {
            peeled.extend(left.iter().filter(|&&vertex| degrees[vertex as usize] == level));
            while let Some(vertex) = peeled.pop() {
                for next in self.of(vertex) {
                    let degree = &mut degrees[next.vertex as usize];
                    if *degree == level + 1 {
                        peeled.push(next.vertex);
                    }
                    *degree -= u32::from(*degree > level);
                }
            }
            left.retain(|&vertex| degrees[vertex as usize] > level);
        }
        degrees
    }
}
