//! Learns tastes from ratings, and recommends three films to each user.
//!
//! `cargo run --example recommendations`

use tindra::prelude::*;

fn main() -> Result<()> {
    let session = Session::local();
    let [train, test] = session.read_csv("data/ratings.csv")?.random_split([0.8, 0.2], 42)?;

    let als = ALS::new().item_col("film").rank(4).reg_param(0.05).cold_start_strategy(ColdStart::Drop);
    let model = als.fit(&train)?;

    let rmse = RegressionEvaluator::rmse().label_col("rating").evaluate(&model.transform(&test)?)?;
    println!("Root-mean-square error: {rmse:.3}");
    model.recommend_for_all_users(&session, 3)?.limit(5)?.show()
}
