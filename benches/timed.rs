//! One job through the crate, once, for the scripts in `benches/peers`: `timed JOB PATH...` prints its seconds and
//! the number of rows in its result.

use std::time::Instant;

use tindra::prelude::*;

/// Polars and DataFusion's Python package bring such an allocator too.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn query(session: &Session, job: &str, paths: &[String]) -> Result<DataFrame> {
    let table = |nth: usize| session.read().load(&paths[nth]);
    match job {
        "read" => table(0),
        "filter" => table(0)?.filter(col("price").gt(90.0) & col("city").eq("city 7"))?.select(["id", "price"]),
        "few-groups" => table(0)?.group_by(["city"]).agg([avg("price"), sum("quantity"), count_rows()]),
        "many-groups" => table(0)?.group_by(["customer"]).agg([sum("price"), max("quantity")]),
        "join" => table(0)?.join(&table(1)?, ["customer"], JoinType::Inner)?.group_by(["segment"]).agg([sum("price")]),
        "sort" => table(0)?.select(["id", "price"])?.sort(["price"]),
        "top" => table(0)?.sort([col("price").desc()])?.limit(100),
        "window" => {
            let by_customer = Window::new().partition_by(["customer"]).order_by(["id"]);
            table(0)?.select([col("id"), sum("price").over(&by_customer)])
        }
        _ => Err(Error::parameter(format!("there is no job {job:?}"))),
    }
}

fn word_count(session: &Session, path: &str) -> Result<usize> {
    let lines = session.text_file(path)?;
    let words = lines.flat_map(|line| line.split(' ').map(|word| (word.to_owned(), 1u64)).collect::<Vec<_>>());
    Ok(words.reduce_by_key(|a, b| a + b).collect()?.len())
}

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [job, paths @ ..] = arguments.as_slice() else { return Ok(()) };
    if paths.is_empty() {
        eprintln!("skipped: the scripts in benches/peers run this benchmark");
        return Ok(());
    }
    let (session, start) = (Session::local(), Instant::now());
    let (rows, _kept) = match job.as_str() {
        "word-count" => (word_count(&session, &paths[0])?, vec![]),
        _ => query(&session, job, paths)?.collect().map(|all| (all.iter().map(|batch| batch.num_rows()).sum(), all))?,
    };
    println!("{} {rows}", start.elapsed().as_secs_f64());
    Ok(())
}
