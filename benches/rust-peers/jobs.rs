//! `rust-peers JOB FILE WIDTH` prints the seconds of one job, from a matrix in memory to the result. The file is that
//! matrix as doubles, row by row: features and then a label, or the two ends of an edge and its weight.

use std::error::Error;
use std::hint::black_box;
use std::time::Instant;

use graph::prelude::{
    DeltaSteppingConfig, DirectedCsrGraph, GraphBuilder, PageRankConfig, WccConfig, delta_stepping, page_rank,
    wcc_afforest,
};
use linfa::traits::Fit as _;
use linfa_08::traits::Fit as _;
use ndarray::{Array2, ArrayView2, s};
use smartcore::ensemble::random_forest_classifier::{RandomForestClassifier, RandomForestClassifierParameters};
use smartcore::linalg::basic::matrix::DenseMatrix;

type Outcome = Result<(), Box<dyn Error>>;

/// Keeps a result from being optimised away.
fn keep<T>(result: T) {
    std::mem::forget(black_box(result));
}

fn learn(job: &str, rows: ArrayView2<f64>) -> Outcome {
    let (x, y) = (rows.slice(s![.., ..-1]).to_owned(), rows.slice(s![.., -1]).to_owned());
    let classes = y.mapv(|label| label as usize);
    match job {
        "linfa linear" => keep(linfa_linear::LinearRegression::new().fit(&linfa_08::Dataset::new(x, y))?),
        "linfa logistic" => keep(linfa_logistic::LogisticRegression::new().fit(&linfa::Dataset::new(x, classes))?),
        "linfa tree" => {
            keep(linfa_trees::DecisionTree::params().max_depth(Some(10)).fit(&linfa_08::Dataset::new(x, classes))?)
        }
        "linfa kmeans" => {
            let start = linfa_clustering::KMeansInit::Random;
            let params = linfa_clustering::KMeans::params(64).init_method(start).n_runs(1).max_n_iterations(20);
            keep(params.fit(&linfa::DatasetBase::from(x))?);
        }
        "smartcore forest" => {
            let matrix = DenseMatrix::new(x.nrows(), x.ncols(), x.t().iter().copied().collect(), true)?;
            let params = RandomForestClassifierParameters::default().with_n_trees(20).with_max_depth(10);
            keep(RandomForestClassifier::fit(
                &matrix,
                &classes.iter().map(|&class| class as u32).collect::<Vec<_>>(),
                params,
            )?);
        }
        _ => return Err(format!("there is no job {job:?}").into()),
    }
    Ok(())
}

fn main() -> Outcome {
    let [_, job, path, width] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("give a job, a file and its width".into());
    };
    let values: Vec<f64> = std::fs::read(path)?.as_chunks().0.iter().map(|&bytes| f64::from_le_bytes(bytes)).collect();
    let rows = Array2::from_shape_vec((values.len() / width.parse::<usize>()?, width.parse()?), values)?;

    let (start, edges) =
        (Instant::now(), || rows.outer_iter().map(|edge| (edge[0] as u32, edge[1] as u32, edge[2] as f32)));
    let csr =
        || -> DirectedCsrGraph<u32> { GraphBuilder::new().edges(edges().map(|(src, dst, _)| (src, dst))).build() };
    let lists = || petgraph::graph::DiGraph::<(), f32>::from_edges(edges());
    match job.as_str() {
        "graph pagerank" => keep(page_rank(&csr(), PageRankConfig::new(20, 0.0, 0.85))),
        "graph components" => keep(wcc_afforest(&csr(), WccConfig::default())),
        "graph sssp" => {
            let weighted: DirectedCsrGraph<u32, (), f32> = GraphBuilder::new().edges_with_values(edges()).build();
            keep(delta_stepping(&weighted, DeltaSteppingConfig::new(0, 3.0)));
        }
        "petgraph components" => keep(petgraph::algo::connected_components(&lists())),
        "petgraph strong-components" => keep(petgraph::algo::kosaraju_scc(&lists())),
        "petgraph sssp" => keep(petgraph::algo::dijkstra(&lists(), 0.into(), None, |edge| *edge.weight())),
        job => learn(job, rows.view())?,
    }
    println!("{} 0", start.elapsed().as_secs_f64());
    Ok(())
}
