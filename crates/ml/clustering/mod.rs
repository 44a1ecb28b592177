//! Fits the clusterers.

mod bisecting_kmeans;
mod gaussian_mixture;
mod kmeans;
mod picks;
mod points;
mod rows;
mod seeding;
