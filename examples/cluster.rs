//! A program with a dataset function and a Pregel program of its own, which is therefore its own executor too.
//!
//! ```text
//! cluster executor URL    joins the scheduler at URL
//! cluster driver URL      runs the jobs there
//! cluster                 tries both in one process
//! ```

use serde::{Deserialize, Serialize};
use tindra::cluster::{Cluster, Executor, Scheduler};
use tindra::prelude::*;

/// Counts the words that are long enough, the commonest first.
#[derive(Serialize, Deserialize)]
struct CountWords {
    least_length: usize,
}

impl DatasetFunction for CountWords {
    type Input = String;
    type Output = (String, i64);

    fn apply(&self, lines: Dataset<String>) -> Result<Dataset<(String, i64)>> {
        let least_length = self.least_length;
        let counts = lines
            .flat_map(|line| line.split_whitespace().map(str::to_lowercase).collect::<Vec<_>>())
            .filter(move |word| word.len() >= least_length)
            .map(|word| (word, 1))
            .reduce_by_key(|a, b| a + b);
        Ok(counts.map(|(word, count)| ((-count, word), ())).sort_by_key(true).map(|((count, word), ())| (word, -count)))
    }
}

/// Spreads the largest value along the edges.
#[derive(Serialize, Deserialize)]
struct Largest;

impl Messages for Largest {
    type Vertex = i64;
    type Edge = ();
    type Message = i64;

    fn send(&self, triplet: Triplet<i64, ()>) -> Option<i64> {
        (triplet.sender > triplet.receiver).then_some(*triplet.sender)
    }

    fn merge(&self, a: i64, b: i64) -> i64 {
        a.max(b)
    }
}

impl Program for Largest {
    fn update(&self, vertex: &mut i64, message: Option<i64>, _: &mut Aggregates) -> bool {
        *vertex = message.unwrap_or(*vertex);
        message.is_some()
    }
}

tindra::register! {
    function: CountWords;
    program: Largest;
}

fn drive(session: &Session) -> Result<()> {
    let lines = ["the quick brown fox", "jumps over the lazy dog", "over and over"].map(String::from);
    let words = session.parallelize(lines).transform(CountWords { least_length: 3 })?;
    println!("commonest: {:?}", words.take(2)?);

    let grid = Graph::grid(session, 2, 3)?;
    println!("largest upstream: {:?}", grid.pregel(Largest, vec![1, 5, 2, 3, 0, 9], Pregel::new())?);
    Ok(())
}

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match &arguments[..] {
        [role, url] if role == "executor" => {
            let executor = Executor::new(Cluster::new(url)).start()?;
            println!("the executor is at {}", executor.url());
            executor.wait()
        }
        [role, url] if role == "driver" => drive(&Session::connect(url)?),
        [] => {
            let scheduler = Scheduler::new().bind(([127, 0, 0, 1], 0).into()).start()?;
            let _executor = Executor::new(Cluster::new(scheduler.url())).start()?;
            drive(&Session::connect(scheduler.url())?)
        }
        _ => Err(Error::parameter("give `executor URL`, `driver URL` or nothing")),
    }
}
