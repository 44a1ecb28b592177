//! The command line, run as a user runs it.

use std::path::Path;
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

/// A folder to run in, with the repository's `data` and `models` files copied into it.
struct Shell(TempDir);

impl Shell {
    fn new() -> Self {
        let (shell, root) = (Self(tempfile::tempdir().unwrap()), Path::new(env!("CARGO_MANIFEST_DIR")).join("../.."));
        for entry in ["data", "models"]
            .iter()
            .flat_map(|folder| std::fs::read_dir(root.join(folder)).unwrap())
            .map(Result::unwrap)
        {
            std::fs::copy(entry.path(), shell.0.path().join(entry.file_name())).unwrap();
        }
        shell
    }

    fn write(&self, name: &str, text: &str) {
        std::fs::write(self.0.path().join(name), text).unwrap();
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    /// Words are apart by spaces; `~` stands for a space within one.
    fn call(&self, line: &str) -> Output {
        let words = line.split(' ').map(|word| word.replace('~', " "));
        Command::new(env!("CARGO_BIN_EXE_tindra")).args(words).current_dir(self.0.path()).output().unwrap()
    }

    #[track_caller]
    fn run(&self, line: &str) -> String {
        let output = self.call(line);
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.run(line)).unwrap()
    }

    #[track_caller]
    fn fails(&self, line: &str, expected: &str) {
        let output = self.call(line);
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && output.stdout.is_empty() && message.contains(expected), "{message}");
    }
}

#[test]
fn a_model_is_fitted_inspected_scored_and_applied() {
    let shell = Shell::new();
    assert_eq!(
        shell.run(
            "fit penguin-species.toml --data penguins.csv --out model --threads 3 --memory-limit 64MB --timings t.json"
        ),
        ""
    );
    let timings: Value = serde_json::from_str(&shell.read("t.json")).unwrap();
    assert_eq!(timings.as_object().unwrap().keys().collect::<Vec<_>>(), ["read", "fit", "write"]);
    assert_eq!(shell.json("inspect model --json"), shell.json("inspect penguin-species.tindra --json"));
    assert!(shell.run("inspect model").contains("\"bill_length_mm\": 0."));

    let scores = shell.json("evaluate model --data penguins.csv --json");
    assert!(scores["accuracy"].as_f64().unwrap() > 0.98 && scores["f1"].is_f64());
    assert!(
        shell.json("evaluate model --data penguins.csv --json --metric logLoss")["logLoss"].as_f64().unwrap() < 0.2
    );
    assert!(shell.run("evaluate penguin-mass.tindra --data penguins.csv").starts_with("rmse: "));

    shell.write("new.csv", "island;bill_length_mm;bill_depth_mm;flipper_length_mm;body_mass_g\nBiscoe;47,5;14;215;5000\nDream;38;18,5;188;\n");
    shell.run("predict model --data new.csv --select island,predicted_species --out out.csv");
    assert_eq!(shell.read("out.csv"), "island,predicted_species\nBiscoe,Gentoo\nDream,Adelie\n");
    assert!(shell.run("predict model --data new.csv").contains("| probability"));
}

#[test]
fn graph_algorithms_take_their_flags() {
    let shell = Shell::new();
    shell.write("edges.txt", "# a comment\n-1 2 0.5\n2 3 2\n");
    shell.write("vertices.csv", "name,id\nc,3\nb,2\na,-1\nz,9\n");
    let run = |algorithm: &str| {
        shell.run(&format!(
            "graph {algorithm} --edges edges.txt --vertices vertices.csv --out out.csv --mode overwrite"
        ));
        shell.read("out.csv")
    };
    assert_eq!(run("connected-components"), "id,name,component\n-1,a,-1\n2,b,-1\n3,c,-1\n9,z,9\n");
    assert_eq!(run("shortest-paths --landmarks -1,3"), "id,name,hops_-1,hops_3\n-1,a,0,2\n2,b,,1\n3,c,,0\n9,z,,\n");
    assert_eq!(run("bfs --source 2 --direction undirected"), "id,name,hops\n-1,a,1\n2,b,0\n3,c,1\n9,z,\n");
    assert_eq!(run("sssp --source -1"), "id,name,distance\n-1,a,0.0\n2,b,0.5\n3,c,2.5\n9,z,\n");
    assert_eq!(
        run("pagerank --source -1 --max-iter 1 --reset-probability 0.5"),
        "id,name,pagerank\n-1,a,0.5\n2,b,0.5\n3,c,0.0\n9,z,0.0\n"
    );
    shell.fails("graph pagerank --edges edges.txt --reset-probability 0", "reset_probability");
}

#[test]
fn sql_reads_and_writes_every_format() {
    let shell = Shell::new();
    shell.run("sql SELECT~species,~count(*)~AS~n~FROM~p~GROUP~BY~species --table p=penguins.csv --out counts.parquet");
    shell.run("sql SELECT~*~FROM~c~ORDER~BY~n~LIMIT~1 --table c=counts.parquet --out fewest.jsonl");
    assert_eq!(shell.read("fewest.jsonl"), "{\"species\":\"Chinstrap\",\"n\":68}\n");
    shell.write("export", "1:2\n");
    assert!(
        shell
            .run("sql SELECT~_c1~FROM~t --table t=export --format csv --option header=false --option delimiter=:")
            .contains("| 2 ")
    );
}

#[test]
fn flags_set_types_and_the_layout_of_the_output() {
    let shell = Shell::new();
    shell.write("t.csv", "zip,n\n420,1\n421,2\n");
    shell.run("sql SELECT~*~FROM~t --table t=t.csv --types zip~STRING --out out.jsonl --partition-by n");
    assert_eq!(shell.read("out.jsonl/n=2/part-000000.jsonl"), "{\"zip\":\"421\"}\n");
    shell.run("sql SELECT~*~FROM~t~LIMIT~1 --table t=t.csv --schema n~DOUBLE --out n.csv --spreadsheet");
    assert_eq!(shell.read("n.csv"), "\u{feff}n\n1.0\n");
}

/// A limit on the size of files stands in for a full disk.
#[test]
#[cfg(unix)]
fn a_full_disk_is_an_error_and_leaves_nothing() {
    let shell = Shell::new();
    let entries = || std::fs::read_dir(shell.0.path()).unwrap().count();
    let (before, rows) = (entries(), "SELECT * FROM range(1500000) ORDER BY value % 1000");
    for (flags, expected) in
        [("--out big.csv", "big.csv"), ("--memory-limit 16MB --out big.csv", "point TMPDIR elsewhere")]
    {
        let line = format!("trap '' XFSZ; ulimit -f 64; TMPDIR=. \"$0\" sql '{rows}' {flags}");
        let output = Command::new("sh")
            .args(["-c", &line, env!("CARGO_BIN_EXE_tindra")])
            .current_dir(shell.0.path())
            .output()
            .unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && message.contains(expected), "{message}");
        assert_eq!(entries(), before);
    }
}

#[test]
fn a_failure_goes_to_standard_error_and_harms_no_file() {
    let shell = Shell::new();
    let penguins = shell.read("penguins.csv");
    shell.write("typo.toml", "[[stages]]\ntype = \"KMeans\"\nparams = { maxItr = 3 }");
    shell.fails("fit typo.toml --data absent.csv --out model", "did you mean \"max_iter\"");
    shell.fails("fit penguin-mass.toml --data absent.csv --out model", "absent.csv");
    shell.fails("fit penguin-mass.toml --data penguins.csv --out penguins.csv", "not a Tindra model");
    shell.fails("predict penguin-mass.tindra --data penguins.csv --out penguins.csv", "exists");
    shell.fails("predict penguins.csv --data penguins.csv", "not a Tindra model");
    shell.fails("predict penguin-mass.tindra --data penguins.csv --select predicton", "\"prediction\"");
    shell.fails("evaluate penguin-mass.tindra --data penguins.csv --metric accuracy", "\"rmse\"");
    shell.fails("sql SELECT~1 --threads 0", "threads");
    assert_eq!(shell.read("penguins.csv"), penguins);
}

#[test]
fn a_doubtful_fit_warns() {
    let shell = Shell::new();
    shell.write("points.jsonl", "{\"features\":[0,0]}\n{\"features\":[4,4]}\n{\"features\":[4,4]}\n");
    shell.write("spec.json", r#"{"stages": [{"type": "KMeans", "params": {"k": 3}}]}"#);
    let output = shell.call("fit spec.json --data points.jsonl --out model");
    assert_eq!(
        String::from_utf8(output.stderr).unwrap(),
        "warning: KMeans found only 2 distinct clusters, fewer than k = 3\n"
    );
    assert!(output.status.success());
}

#[test]
fn scoring_does_not_depend_on_the_other_rows_of_the_file() {
    let shell = Shell::new();
    shell.write("fit.csv", "region,y\nNA,a\nNA,a\n1,b\nEU,b\n");
    let indexer = r#"{"type": "StringIndexer", "params": {"input_cols": ["region", "y"], "output_cols": ["i", "label"], "handle_invalid": "skip"}}"#;
    shell.write("spec.json", &format!(r#"{{"stages": [{indexer}]}}"#));
    shell.run("fit spec.json --data fit.csv --out model");
    shell.write("new.csv", "region,y\nNA,\n1,\n2,\n");
    let output = shell.call("predict model --data new.csv --out out.csv");
    assert_eq!(shell.read("out.csv"), "region,y,i\nNA,,0.0\n1,,1.0\n");
    assert_eq!(String::from_utf8(output.stderr).unwrap(), "warning: the model skips 1 of the 3 rows as invalid\n");
}

#[test]
fn ids_that_look_like_fractions_stay_apart() {
    let shell = Shell::new();
    shell.write("edges.csv", "src,dst\n1.10,1.1\n");
    shell.write("vertices.txt", "1.1\n1.10\n2.0\n");
    shell.run("graph bfs --source 1.10 --edges edges.csv --vertices vertices.txt --out out.csv");
    assert_eq!(shell.read("out.csv"), "id,hops\n1.1,1\n1.10,0\n2.0,\n");
}

#[test]
fn ratings_are_fitted_scored_and_turned_into_recommendations() {
    let shell = Shell::new();
    shell.write("als.toml", "[[stages]]\ntype = \"ALS\"\nparams = { itemCol = \"film\", rank = 3 }");
    shell.run("fit als.toml --data ratings.csv --out als");
    assert!(shell.json("evaluate als --data ratings.csv --json")["rmse"].as_f64().unwrap() < 0.5);
    shell.run("recommend als --count 2 --out best.csv");
    assert!(shell.read("best.csv").starts_with("user,film,rating\n1,"));
    assert_eq!(shell.read("best.csv").lines().count(), 1 + 2 * 150);
    shell.fails("recommend penguin-mass.tindra", "ALS");
}

#[test]
fn every_graph_algorithm_runs_on_a_triangle_with_a_tail() {
    let shell = Shell::new();
    shell.write("edges.txt", "a b 1\nb c 1\nc a 5\nc d 1\n");
    for (command, line) in [
        ("strongly-connected-components", "c,a"),
        ("degrees --direction out", "c,2"),
        ("triangle-count", "b,1"),
        ("clustering-coefficient", "a,1.0"),
        ("k-core", "d,1"),
        ("label-propagation --max-iter 1", "d,c"),
        ("louvain", "d,c"),
        ("betweenness --undirected", "c,2.0"),
        ("nearest --sources b,d --weight-col weight", "a,b,6.0,c"),
        ("path --source d --target a --weight-col weight --undirected", "b,2.0"),
        ("shortest-paths --landmarks a --weight-col weight", "b,6.0"),
        ("pagerank --source d --source a --by-source --spread-sinks", "id,pagerank_d,pagerank_a"),
        ("motif (x)-[e]->(y);!(y)-[]->() --where e.weight=1", "c,c,d,1,d"),
    ] {
        shell.run(&format!("graph {command} --edges edges.txt --out out.csv --mode overwrite"));
        assert!(shell.read("out.csv").lines().any(|found| found == line), "{command}: {}", shell.read("out.csv"));
    }
    let params = r#"{"edges": "les_miserables.csv", "id_col": "src", "features": ["core"]}"#;
    shell.write("spec.json", &format!(r#"{{"stages": [{{"type": "GraphFeatures", "params": {params}}}]}}"#));
    shell.run("fit spec.json --data les_miserables.csv --out model");
    assert!(shell.run("predict model --data les_miserables.csv").contains("core"));
}

#[test]
fn the_types_of_the_edges_do_not_apply_to_a_file_of_sources() {
    let shell = Shell::new();
    shell.write("edges.csv", "src,dst\na,b\nb,c\n");
    shell.write("sources.csv", "id\nb\n");
    let flags = "--schema src~STRING,dst~STRING";
    shell.run(&format!("graph nearest --sources-file sources.csv --edges edges.csv {flags} --out out.csv"));
    assert!(shell.read("out.csv").contains("\nc,b,"), "{}", shell.read("out.csv"));
}

#[test]
fn ids_mean_the_same_at_both_ends_however_they_were_saved() {
    let shell = Shell::new();
    shell.write("vertices.csv", "id\n1\n2\n3\n");
    for (edges, flags, expected) in [
        ("1.0,2\n2.0,3", "", "1,1\n2,2\n3,1"),
        ("1,2\n3,3", " --undirected --vertices vertices.csv --types src~STRING,id~STRING", "1,1\n2,1\n3,2"),
        ("US,1\n1,NA\nNA,2", "", "1,2\n2,1\nNA,2\nUS,1"),
    ] {
        shell.write("edges.csv", &format!("src,dst\n{edges}\n"));
        shell.run(&format!("graph degrees --edges edges.csv --out out.csv --mode overwrite{flags}"));
        assert_eq!(shell.read("out.csv").replace('"', ""), format!("id,degree\n{expected}\n"));
    }
}

#[test]
fn stages_tables_and_commands_describe_themselves() {
    let shell = Shell::new();
    assert!(
        ["RandomForestClassifier", "GraphFeatures", "RegressionEvaluator"]
            .iter()
            .all(|name| shell.run("stages").contains(name))
    );
    let forest = shell.run("stages random_forest_classifier");
    assert!(forest.contains("params.num_trees = 20") && forest.contains("# The number of trees"), "{forest}");
    shell.fails("stages RandomForest", "RandomForest");
    assert!(shell.run("stages GraphFeatures").contains("# The column of vertex ids"));
    shell
        .write("defaults.toml", &format!("[[stages]]\n{}", shell.run("stages Tokenizer").replace("\"\"\n", "\"x\"\n")));
    shell.fails("fit defaults.toml --data penguins.csv --out model", "no column \"x\"");

    let described = shell.run("describe penguins.csv");
    let mass = described.lines().find(|line| line.contains("body_mass_g")).unwrap().replace(' ', "");
    assert!(described.starts_with("344 rows"));
    assert_eq!(mass, "|body_mass_g|Int64|2|4201.75|801.955|2700.0|3550.0|4050.0|4750.0|6300.0|");
    assert!(shell.run("completions bash").contains("--test-share"));
}

#[test]
fn a_fit_holds_out_test_rows_and_reports() {
    let shell = Shell::new();
    let metrics =
        shell.run("fit penguin-species.toml --data penguins.csv --out model --test-share 0.25 --report fit.html");
    let accuracy: f64 = metrics.lines().next().unwrap().strip_prefix("accuracy: ").unwrap().parse().unwrap();
    assert!(
        accuracy > 0.9
            && ["Test rows", "Confusion matrix", "Gentoo", "stage 1"]
                .iter()
                .all(|part| shell.read("fit.html").contains(part))
    );
    shell.fails("fit penguin-species.toml --data penguins.csv --out model --test-share 20", "between 0 and 1");
    shell.fails("fit penguin-species.toml --data penguins.csv --out model --report penguins.csv", ".html");
    shell.run("evaluate penguin-mass.tindra --data penguins.csv --report mass.html");
    assert!(shell.read("mass.html").contains("Residuals"));
    shell.run("graph pagerank --edges les_miserables.csv --report graph.html");
    assert!(
        ["Top vertices by pagerank", "Valjean", "Sizes of components"]
            .iter()
            .all(|part| shell.read("graph.html").contains(part))
    );
}

#[test]
#[cfg(unix)]
fn ctrl_c_and_a_closed_pipe_end_quietly() {
    use std::os::unix::process::ExitStatusExt;
    use std::process::Stdio;

    let folder = tempfile::tempdir().unwrap();
    let endless = |flags: &[&str]| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tindra"));
        command.args(["sql", "SELECT * FROM range(1000000000000)", "--out-format", "csv", "--out"]).args(flags);
        command.current_dir(folder.path()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    };
    let entries = || std::fs::read_dir(folder.path()).unwrap().count();
    for path in ["file.csv", "folder/"] {
        let mut writer = endless(&[path]);
        while entries() == 0 {
            assert!(writer.try_wait().unwrap().is_none());
            std::thread::yield_now();
        }
        Command::new("sh").args(["-c", &format!("kill -INT {}", writer.id())]).status().unwrap();
        let output = writer.wait_with_output().unwrap();
        assert_eq!((output.status.signal(), output.stderr.len(), entries()), (Some(2), 0, 0));
    }
    let mut writer = endless(&["/dev/stdout"]);
    drop(writer.stdout.take());
    let output = writer.wait_with_output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
}
