//! What the iterative learners with coefficients share: their prepared rows, and a penalised objective over those.

mod objective;
mod training;

pub(crate) use objective::{Objective, Penalty};
pub(crate) use training::{Labels, Training};
