//! Members that die, leave or come late.

use std::sync::Once;
use std::time::Duration;

use tindra::cluster::Cluster;
use tindra::prelude::*;

use super::{forest, kmeans, pagerank, sample};
use crate::cluster::farm::Farm;
use crate::processes::*;
use crate::support::*;

/// A session that freezes a process when a job reaches a step, and kills it when a task has had time to reach it.
fn killing(farm: &Farm, victim: &Process, label: &'static str, step: usize) -> Session {
    let (victim, once) = (victim.child.id(), Once::new());
    let kill = move || {
        signal("STOP", victim);
        std::thread::spawn(move || {
            std::thread::sleep(Duration::from_millis(500));
            signal("KILL", victim);
        });
    };
    let builder = Session::builder().on_progress(move |event| {
        if event.label == label && event.done == step {
            once.call_once(kill);
        }
    });
    Cluster::new(farm.url()).connect(builder).unwrap()
}

#[test]
fn killing_an_executor_changes_no_result_and_a_late_one_is_used() {
    type Job = fn(&DataFrame) -> Result<DataFrame>;
    let jobs: [(Job, _, _); 3] =
        [(forest, "growing trees", 0), (kmeans, "k-means rounds", 3), (pagerank, "PageRank rounds", 3)];
    let mut farm = Farm::new(1);
    for (job, label, step) in jobs {
        farm.add("");
        // The older one dies, so the result rests on the one that has just joined.
        let mut victim = farm.executors.remove(0);
        let found = rows(&job(&sample(&killing(&farm, &victim, label, step))).unwrap());
        assert!(
            !victim.child.wait().unwrap().success() && found == rows(&job(&sample(&session())).unwrap()),
            "{label}"
        );
    }
}

#[test]
fn an_executor_that_joins_during_a_session_gets_its_share() {
    let mut farm = Farm::new(1);
    let frame = sample(&farm.session()).cache();
    let expected = rows(&kmeans(&frame).unwrap());
    farm.add("");
    eventually("the driver has heard", || frame.session().machines().unwrap() == 2);
    assert!(rows(&kmeans(&frame).unwrap()) == expected);
    eventually("it holds partitions", || farm.loads(|load| load.held as u64)[1] > 0);
}

#[test]
fn a_dead_scheduler_is_an_error_and_ends_the_executors() {
    let mut farm = Farm::new(2);
    let frame = sample(&killing(&farm, &farm.scheduler, "k-means rounds", 2));
    assert_fails(kmeans(&frame), ["the scheduler at", "is gone"]);
    assert_fails(frame.count(), ["is gone"]);
    assert_fails(Session::connect(farm.url()), ["cannot reach a scheduler"]);
    farm.executors.iter_mut().for_each(|executor| assert!(!executor.child.wait().unwrap().success()));
}

#[test]
fn a_scheduler_that_falls_silent_is_an_error() {
    let farm = Farm::new(1);
    let frame = sample(&farm.session());
    signal("STOP", farm.scheduler.child.id());
    assert_fails(frame.count(), ["is gone"]);
    signal("CONT", farm.scheduler.child.id());
}

#[test]
fn losing_the_last_executor_is_an_error() {
    let farm = Farm::new(1);
    assert_fails(kmeans(&sample(&killing(&farm, &farm.executors[0], "k-means rounds", 2))), ["has no executor"]);
}

#[test]
fn a_driver_that_exits_at_once_leaves_no_results_behind() {
    let farm = Farm::new(2);
    let at_rest = farm.file_count();
    for _ in 0..3 {
        output(tindra(&format!("sql --cluster {}", farm.url())).arg("SELECT count(*) FROM range(9)")).unwrap();
    }
    eventually("the disk is free", || farm.file_count() == at_rest);
}

#[test]
fn ctrl_c_cancels_the_job_and_frees_what_it_held() {
    let (farm, folder) = (Farm::new(2), Folder::new());
    let at_rest = farm.file_count();
    sample(&session()).write_csv(folder.path("rows.csv")).unwrap();
    let stages = r#"{"stages": [{"type": "VectorAssembler", "params": {"input_cols": ["a", "b"], "output_col": "features"}},
        {"type": "RandomForestRegressor", "params": {"label_col": "weight", "num_trees": 100000, "max_depth": 30}}]}"#;
    folder.file("spec.json", stages);
    let line = format!("fit spec.json --data rows.csv --out model --cluster {}", farm.url());
    let mut driver = Process::start(tindra(&line).current_dir(folder.path("")));
    eventually("both executors grow trees", || farm.loads(|load| load.held as u64).iter().all(|&held| held > 0));
    signal("INT", driver.child.id());
    assert!(!driver.child.wait().unwrap().success() && !folder.path("model").exists());
    eventually("the job is over", || matches!(farm.status(), status if status.jobs + status.drivers == 0));
    eventually("the memory is free", || farm.loads(|load| load.held as u64) == [0, 0]);
    eventually("the disk is free", || farm.file_count() == at_rest);
    assert_eq!(sample(&farm.session()).count().unwrap(), 4000);
}
