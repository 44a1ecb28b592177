//! Reports, recordings and cancelling.

use std::process::Command;
use std::sync::{Arc, OnceLock};

use tindra::ErrorKind;
use tindra::prelude::*;

use crate::processes::output;
use crate::support::*;

const HOSTILE: &str = "<i>&amp;</svg>";

fn page(learner: Pipeline, rows: &DataFrame) -> Report {
    let recording = rows.session().record();
    let model = learner.fit(rows).unwrap();
    let (run, predictions) = (recording.finish(), model.transform(rows).unwrap());
    Report::new(HOSTILE)
        .predictions(HOSTILE, &model, &predictions)
        .unwrap()
        .model(&model)
        .unwrap()
        .run(&run)
        .plan(&predictions)
        .unwrap()
}

fn hostile_page() -> Report {
    let x = uniform(1, 200);
    let classes = texts(x.iter().zip(uniform(2, 200)).map(|(x, noise)| if *x > noise { HOSTILE } else { "plain" }));
    let pipeline = assembling([HOSTILE]).stage(StringIndexer::new("class", "label")).stage(LogisticRegression::new());
    let graph = Graph::from_edges(frame([("src", texts([HOSTILE])), ("dst", texts(["plain"]))])).unwrap();
    let page = page(pipeline, &frame([(HOSTILE, column(x)), ("class", classes)]));
    page.vertices(&graph.pagerank(PageRank::new()).unwrap()).unwrap().graph(&graph).unwrap()
}

#[test]
fn a_page_shows_what_suits_the_model() {
    let birds = penguins(&session()).with_column("label", col("body_mass_g") * 1.0).unwrap();
    let features = || assembling(["bill_length_mm", "bill_depth_mm"]);
    let grid = ParamGrid::new().add("max_depth", [1, 4]);
    let search = TrainValidationSplit::new(RandomForestRegressor::new(), grid, RegressionEvaluator::rmse());
    let pages = [
        (
            hostile_page(),
            &["ROC curve", "Precision and recall", "area_under_pr", "Coefficients", "Highest degrees"][..],
        ),
        (page(features().stage(search), &birds), &["Residuals", "Importances", "bill_depth_mm", "<tr><td>4</td>"]),
        (page(features().stage(KMeans::new().k(3)), &birds), &["silhouette", "Cluster sizes", "principal component"]),
    ];
    for (page, parts) in pages {
        let html = page.to_html();
        parts.iter().for_each(|part| assert!(html.contains(part), "{part}"));
        assert!(!html.contains("<i>"));
    }
}

#[test]
fn a_page_takes_any_model_and_any_vertex_columns() {
    let birds = penguins(&session()).with_column("label", col("body_mass_g") * 1.0).unwrap();
    let learner = assembling(["bill_length_mm"]).stage(DecisionTreeRegressor::new());
    let search = CrossValidator::new(learner, ParamGrid::new().add("max_depth", [1, 4]), RegressionEvaluator::new());
    let (model, graph) = (search.fit(&birds).unwrap(), Graph::grid(&session(), 2, 2).unwrap());
    let graph = Graph::new(graph.connected_components().unwrap(), graph.edges().unwrap()).unwrap();
    let page = Report::new("").predictions("", &model, &model.transform(&birds).unwrap()).unwrap();
    let html = page.model(&model).unwrap().graph(&graph).unwrap().to_html();
    assert!(["Residuals", "<tr><td>4</td>", "Highest degrees"].iter().all(|part| html.contains(part)));
}

#[test]
fn flat_huge_and_single_values_are_drawn() {
    for (x, label) in [
        (vec![1.0, 2.0, 3.0], vec![5.0; 3]),
        (vec![1.0], vec![0.0]),
        (vec![1e-200, 0.0, 1.0], vec![1e12, 1e12 + 1e-3, 1e12]),
    ] {
        let rows = frame([("x", column(x)), ("label", column(label))]);
        assert!(page(assembling(["x"]).stage(DecisionTreeRegressor::new()), &rows).to_html().contains("Residuals"));
    }
}

#[test]
#[ignore = "needs Chromium"]
fn a_browser_draws_the_charts_and_takes_names_for_text() {
    let (folder, page) = (Folder::new(), hostile_page().to_html());
    // The page allows no script, so the one that measures it stands in a page around it.
    let probe = "const page = frames[0].document, all = name => [...page.querySelectorAll(name)];
        const drawn = all('svg').filter(chart => chart.getBBox().width > 100 && chart.getBBox().height > 20);
        document.title = [drawn.length, all('i').length, all('h1')[0].textContent.length,
            all('svg text').filter(text => text.textContent.trim() == all('h1')[0].textContent).length].join()";
    folder.file("report.html", &page);
    let around = folder.file("around.html", format!("<iframe src=report.html width=1200 onload=\"{probe}\"></iframe>"));
    let mut browser = Command::new("chromium");
    browser.args("--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking".split(' '));
    browser.args("--disable-component-update --disable-sync --allow-file-access-from-files --dump-dom".split(' '));
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::uid(&around.metadata().unwrap()) == 0 {
        browser.arg("--no-sandbox");
    }
    let shown =
        output(browser.arg(format!("--user-data-dir={}", folder.path("profile").display())).arg(around)).unwrap();
    let expected = format!("<title>{},0,{},3</title>", page.matches("<svg").count(), HOSTILE.len());
    assert!(shown.contains(&expected), "{expected} is not in {shown}");
}

#[test]
fn a_recording_has_each_stage_with_its_passes() {
    let session = Session::builder().memory_limit(1).build().unwrap();
    let (birds, recording) = (penguins(&session).cache(), session.record());
    assembling(["body_mass_g"])
        .stage(StringIndexer::new("species", "kind"))
        .stage(KMeans::new().max_iter(3).tol(0.0))
        .fit(&birds)
        .unwrap();
    let run = recording.finish();
    let stages: Vec<_> =
        run.steps.iter().filter(|step| step.path.len() == 1).map(|step| (step.path[0].as_str(), step.rows)).collect();
    assert_eq!(
        stages,
        [("stage 1 (VectorAssembler)", None), ("stage 2 (StringIndexer)", Some(342)), ("stage 3 (KMeans)", Some(342))]
    );
    assert!(run.steps.iter().any(|step| step.path.len() == 2 && step.path[0].contains("KMeans") && step.runs >= 3));
    assert!(run.cache_misses == 1 && run.cache_hits > 0 && run.spilled_bytes > 0, "{run:?}");
}

#[test]
fn a_fit_or_a_query_can_be_cancelled() {
    let handle = Arc::new(OnceLock::<Session>::new());
    let theirs = handle.clone();
    let builder = Session::builder().on_progress(move |event| {
        if event.label == "growing trees" && event.done == 2 && !event.finished {
            theirs.get().unwrap().cancel();
        }
    });
    let session = handle.get_or_init(|| builder.build().unwrap());
    let (birds, forest) = (penguins(session), RandomForestRegressor::new().label_col("body_mass_g").num_trees(10_000));
    assert_eq!(assembling(["year"]).stage(forest).fit(&birds).unwrap_err().kind(), ErrorKind::Cancelled);
    assert_fails(birds.count(), ["cancelled"]);
    session.resume();
    assert_eq!(birds.count().unwrap(), 342);
    std::thread::scope(|scope| {
        let endless = scope.spawn(|| session.sql("SELECT max(value) FROM range(1000000000000000)")?.collect());
        std::thread::sleep(std::time::Duration::from_millis(200));
        session.cancel();
        assert_fails(endless.join().unwrap(), ["cancelled"]);
    });
}
