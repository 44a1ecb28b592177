//! Totals over the vertices of one superstep.

/// What some numbers come to.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Aggregate {
    /// How many there were.
    pub count: u64,
    /// Their sum.
    pub sum: f64,
    /// The least; infinity if there were none.
    pub min: f64,
    /// The greatest; minus infinity if there were none.
    pub max: f64,
}

const NOTHING: Aggregate = Aggregate { count: 0, sum: 0.0, min: f64::INFINITY, max: f64::NEG_INFINITY };

/// Named totals that start empty in each superstep.
#[derive(Clone, Debug, Default)]
pub struct Aggregates(Vec<(&'static str, Aggregate)>);

impl Aggregates {
    /// Adds a number under a name.
    #[inline]
    pub fn add(&mut self, name: &'static str, value: f64) {
        self.join(name, Aggregate { count: 1, sum: value, min: value, max: value });
    }

    /// What was added under a name.
    pub fn get(&self, name: &str) -> Aggregate {
        self.0.iter().find(|(known, _)| *known == name).map_or(NOTHING, |(_, total)| *total)
    }

    #[inline]
    fn join(&mut self, name: &'static str, more: Aggregate) {
        match self.0.iter_mut().find(|(known, _)| *known == name) {
            Some((_, Aggregate { count, sum, min, max })) => {
                (*count, *sum, *min, *max) =
                    (*count + more.count, *sum + more.sum, min.min(more.min), max.max(more.max))
            }
            None => self.0.push((name, more)),
        }
    }

    pub(super) fn merge(&mut self, later: Self) {
        later.0.into_iter().for_each(|(name, more)| self.join(name, more));
    }
}
