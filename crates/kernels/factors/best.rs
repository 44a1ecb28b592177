//! The best matches between two sets of factors.

use pulp::{Simd, WithSimd};

use super::{Factors, LANES, Strip, TILE, add_scaled};

impl Factors {
    /// The same vectors with 16 side by side, as [`Self::best`] reads them.
    pub fn across(&self) -> Across {
        let mut strips = vec![[0.0; LANES]; self.count().div_ceil(LANES) * self.rank];
        for index in 0..self.count() {
            let block = &mut strips[index / LANES * self.rank..];
            block.iter_mut().zip(self.row(index)).for_each(|(strip, &value)| strip[index % LANES] = value);
        }
        Across { count: self.count(), strips }
    }

    /// For each of the `chosen` vectors, the `count` of `others` with the largest products, the largest first.
    pub fn best(&self, chosen: &[usize], others: &Across, count: usize) -> Vec<Vec<(u32, f32)>> {
        let (count, mut all) = (count.min(others.count), vec![vec![]; chosen.len()]);
        for (chosen, found) in chosen.chunks(TILE).zip(all.chunks_mut(TILE)) {
            let own: &[_] = &Vec::from_iter(
                (0..self.rank).map(|k| std::array::from_fn(|nth| self.row(chosen[nth % chosen.len()])[k])),
            );
            with_simd!(simd, (others: &'a Across, own: &'a [[f32; TILE]], count: usize, found: &'a mut [Vec<(u32, f32)>]) => others.search(simd, own, count, found));
        }
        all
    }
}

/// See [`Factors::across`].
#[derive(Debug)]
pub struct Across {
    count: usize,
    strips: Vec<Strip>,
}

impl Across {
    /// Finds the best for a tile of vectors, whose factors are side by side.
    #[inline(always)]
    fn search(&self, simd: impl Simd, own: &[[f32; TILE]], count: usize, found: &mut [Vec<(u32, f32)>]) {
        let trim = |found: &mut Vec<(u32, f32)>| {
            found.sort_by(|a, b| b.1.total_cmp(&a.1));
            found.truncate(count);
        };
        let mut bars = [f32::NEG_INFINITY; TILE];
        for (block, strips) in self.strips.chunks_exact(own.len()).enumerate() {
            let mut products = [[0.0; LANES]; TILE];
            for (strip, own) in strips.iter().zip(own) {
                for nth in 0..TILE {
                    add_scaled(simd, &mut products[nth], own[nth], strip);
                }
            }
            for ((products, bar), found) in products.into_iter().zip(&mut bars).zip(&mut *found) {
                if products.iter().fold(false, |any, product| any | (product > bar)) {
                    let indexed = (block * LANES..self.count).zip(products);
                    found.extend(
                        indexed.filter(|(_, product)| product > bar).map(|(index, product)| (index as u32, product)),
                    );
                    if found.len() >= 2 * count {
                        trim(found);
                        *bar = found.last().map_or(f32::INFINITY, |last| last.1);
                    }
                }
            }
        }
        found.iter_mut().for_each(trim);
    }
}
