//! `s3://` paths, against a SeaweedFS that each test starts on loopback. Its settings are variables, so the commands run
//! as processes of their own.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Command, Stdio};

use tindra::prelude::*;

use crate::processes::*;
use crate::support::*;

struct Store {
    _server: Process,
    port: u16,
    folder: Folder,
}

impl Store {
    fn start() -> Self {
        let folder = Folder::new();
        let identities = r#"{"identities": [{"name": "test", "actions": ["Admin", "Read", "Write", "List"],
            "credentials": [{"accessKey": "test", "secretKey": "the-secret"}]}]}"#;
        folder.file("server/s3.json", identities);
        let names = ["s3", "master", "volume", "filer"]
            .into_iter()
            .flat_map(|part| [format!("{part}.port"), format!("{part}.port.grpc")]);
        let free: Vec<_> = names.map(|name| (name, TcpListener::bind("127.0.0.1:0").unwrap())).collect();
        let ports: Vec<_> =
            free.into_iter().map(|(name, listener)| (name, listener.local_addr().unwrap().port())).collect();
        let mut command = Command::new("weed");
        command.args([
            "server",
            "-s3",
            "-s3.config=s3.json",
            "-s3.port.iceberg=0",
            "-ip=127.0.0.1",
            "-dir=.",
            "-master.telemetry=false",
        ]);
        command
            .args(["-master.volumeSizeLimitMB=256", "-volume.max=64"])
            .args(ports.iter().map(|(name, port)| format!("-{name}={port}")));
        let server =
            Process::start(command.current_dir(folder.path("server")).stdout(Stdio::null()).stderr(Stdio::null()));
        std::fs::copy(repository().join("data/penguins.csv"), folder.path("penguins.csv")).unwrap();
        let store = Self { _server: server, port: ports[0].1, folder };
        // A bucket is a folder of its filer's.
        let make_bucket = || {
            let mut filer = TcpStream::connect(("127.0.0.1", ports[6].1))?;
            filer
                .write_all(b"POST /buckets/data/ HTTP/1.0\r\nContent-Length: 0\r\n\r\n")
                .and_then(|()| filer.read_to_end(&mut vec![]))
        };
        eventually("the store takes a write", || {
            make_bucket().is_ok() && store.sql("SELECT 1", "--out s3://data/first.csv --mode overwrite").is_ok()
        });
        store
    }

    fn command(&self, line: &str) -> Command {
        let mut command = tindra(line);
        let endpoint = format!("http://127.0.0.1:{}", self.port);
        command.envs([("AWS_ENDPOINT", &*endpoint), ("AWS_ALLOW_HTTP", "true"), ("AWS_REGION", "us-east-1")]);
        command.envs([("AWS_ACCESS_KEY_ID", "test"), ("AWS_SECRET_ACCESS_KEY", "the-secret")]);
        command.current_dir(self.folder.path("")).env("TMPDIR", self.folder.path(""));
        command
    }

    fn run(&self, line: &str) -> Result<String> {
        output(&mut self.command(line))
    }

    fn sql(&self, query: &str, flags: &str) -> Result<String> {
        output(self.command(&format!("sql {flags}")).arg(query))
    }

    fn copy(&self, from: &str, to: &str) -> Result<String> {
        self.sql("SELECT * FROM t", &format!("--table t={from} --out {to}"))
    }

    fn summary(&self, path: &str) -> Result<String> {
        let query =
            "SELECT species, count(*), sum(body_mass_g), max(bill_length_mm) FROM t GROUP BY species ORDER BY species";
        self.sql(query, &format!("--table t={path}"))
    }

    fn check_formats(&self) {
        let expected = self.summary("penguins.csv").unwrap();
        for suffix in ["csv", "csv.gz", "jsonl", "parquet", "arrow", "arrows", "avro", "orc"] {
            let url = format!("s3://data/formats/penguins.{suffix}");
            self.copy("penguins.csv", &url).unwrap();
            assert_eq!(self.summary(&url).unwrap(), expected, "{suffix}");
        }
        assert_fails(self.copy("penguins.csv", "s3://data/formats/penguins.csv"), ["exists"]);
        assert_fails(self.copy("penguins.csv", "s3://data/formats/penguins.csv --mode append"), ["append to a folder"]);
        assert_fails(self.summary("s3://data/formats/none.csv"), ["s3://data/formats/none.csv", "no file"]);
        assert_fails(self.summary("s3://none/penguins.csv"), ["no such bucket"]);
        let outcome = output(
            self.command("sql SELECT(1) --table t=s3://data/first.csv").env("AWS_SECRET_ACCESS_KEY", "wrong-secret"),
        );
        assert!(!outcome.clone().unwrap_err().to_string().contains("wrong-secret"));
        assert_fails(outcome, ["s3://data/first.csv", "denied"]);
    }

    /// An object of several parts, read back by ranges.
    fn check_large(&self) {
        let (ids, total) = ("SELECT value AS id, sin(value) AS x FROM range(3000000)", "SELECT sum(id), max(x) FROM t");
        ["large.arrow", "s3://data/large.arrow"]
            .iter()
            .for_each(|path| drop(self.sql(ids, &format!("--out {path}")).unwrap()));
        assert_eq!(
            self.sql(total, "--table t=s3://data/large.arrow").unwrap(),
            self.sql(total, "--table t=large.arrow").unwrap()
        );
    }

    /// `flags` say where the work runs.
    fn check_folders_and_models(&self, name: &str, flags: &str) {
        let (expected, folder) = (self.summary("penguins.csv").unwrap(), format!("s3://data/{name}"));
        let write = |from: &str, mode: &str| {
            self.copy(from, &format!("{folder}/ --out-format parquet --partition-by species --mode {mode} {flags}"))
        };
        let count = |path: &str| self.sql("SELECT count(*) FROM t", &format!("--table t={path} {flags}")).unwrap();
        write("s3://data/formats/penguins.parquet", "error").unwrap();
        assert_eq!(self.summary(&format!("{folder} {flags}")).unwrap(), expected);
        assert!(count(&format!("{folder}/species=A*/*.parquet")).contains("| 152 "));
        assert_fails(write("penguins.csv", "error"), ["exists"]);
        write("penguins.csv", "append").unwrap();
        write(&folder, "overwrite").unwrap();
        assert!(count(&folder).contains("| 688 "));
        write("penguins.csv", "overwrite").unwrap();
        assert_eq!(self.summary(&folder).unwrap(), expected);
        assert_fails(
            self.copy("penguins.csv", "s3://data/formats/ --out-format csv --mode overwrite"),
            ["would delete"],
        );

        let stages = r#"{"stages": [{"type": "StringIndexer", "params": {"input_col": "species", "output_col": "label"}},
            {"type": "VectorAssembler", "params": {"input_cols": ["bill_length_mm"], "output_col": "features", "handle_invalid": "skip"}},
            {"type": "RandomForestClassifier"}]}"#;
        self.folder.file("spec.json", stages);
        self.run("fit spec.json --data penguins.csv --out model").unwrap();
        self.run(&format!("fit spec.json --data s3://data/formats/penguins.parquet --out {folder}.model {flags}"))
            .unwrap();
        assert_eq!(
            self.run(&format!("inspect {folder}.model --json")).unwrap(),
            self.run("inspect model --json").unwrap()
        );
        assert_fails(self.run("fit spec.json --data penguins.csv --out s3://data/first.csv"), ["not a Tindra model"]);
    }
}

#[test]
#[ignore = "needs SeaweedFS's `weed` on the PATH"]
fn objects_serve_as_files_do_with_and_without_a_cluster() {
    let store = Store::start();
    store.check_formats();
    store.check_large();
    store.check_folders_and_models("local", "");
    let cluster = Process::serve(&mut store.command("cluster local --bind 127.0.0.1:0 --storage s3://data/work"));
    store.check_folders_and_models("cluster", &format!("--cluster {}", cluster.url));
    drop(cluster);
    assert_fails(store.summary("s3://data/work --format text"), ["no file"]);
}

#[test]
#[ignore = "needs SeaweedFS"]
#[cfg(feature = "delta")]
fn a_delta_table_lives_in_a_bucket() {
    let store = Store::start();
    for mode in ["error", "append"] {
        store
            .sql(
                "SELECT * FROM p",
                &format!("--table p=penguins.csv --out s3://data/lake --out-format delta --mode {mode}"),
            )
            .unwrap();
    }
    assert!(store.run("delta delete s3://data/lake --where species<>'Gentoo'").unwrap().contains("version 2"));
    assert!(store.sql("SELECT count(body_mass_g) FROM t", "--table t=s3://data/lake").unwrap().contains("246"));
}
