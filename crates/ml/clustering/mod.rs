//! Fits the clusterers.

mod kmeans;
mod picks;
mod points;
mod seeding;
