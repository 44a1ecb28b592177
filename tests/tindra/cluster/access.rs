//! Who may start, and who may connect.

use std::io::{Read, Write};
use std::net::TcpStream;

use tindra::cluster::Cluster;
use tindra::prelude::*;

use super::{pagerank, sample};
use crate::cluster::farm::Farm;
use crate::processes::*;
use crate::support::*;

#[test]
fn nothing_leaves_loopback_without_credentials() {
    let farm = Farm::new(0);
    assert_fails(output(&mut tindra("cluster scheduler --bind 0.0.0.0:0")), ["needs credentials"]);
    let executor = format!("cluster executor --bind 0.0.0.0:0 --cluster {}", farm.url());
    assert_fails(output(&mut tindra(&executor)), ["needs credentials"]);
    assert_fails(
        output(&mut tindra(&format!("cluster status --cluster {}", farm.url().replace("http", "https")))),
        ["credentials"],
    );
    assert_fails(Session::connect("127.0.0.1"), ["not the URL of a scheduler"]);
}

/// Whether a port answers the opening of HTTP/2 with its settings.
fn speaks_plainly(url: &str) -> bool {
    let (mut stream, mut answer) = (TcpStream::connect(url.split_once("://").unwrap().1).unwrap(), [0; 4]);
    stream.write_all(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0").unwrap();
    stream.read_exact(&mut answer).is_ok() && answer[3] == 4
}

#[test]
fn with_credentials_each_port_admits_members_alone() {
    let folder = Folder::new();
    let run = |line: &str| {
        let mut command = tindra(line);
        command.current_dir(folder.path(""));
        command
    };
    ["ours", "theirs"].iter().for_each(|name| drop(output(&mut run(&format!("cluster credentials {name}"))).unwrap()));
    assert_fails(output(&mut run("cluster credentials ours")), ["exists"]);
    // An outsider who trusts our authority, so that it is the server that must refuse.
    std::fs::copy(folder.path("ours/ca.pem"), folder.path("theirs/ca.pem")).unwrap();
    let scheduler = Process::serve(&mut run("cluster scheduler --bind 127.0.0.1:0 --credentials ours"));
    let joining = format!("cluster executor --threads 1 --cluster {} --credentials", scheduler.url);
    let executors = [0; 2].map(|_| Process::serve(&mut run(&format!("{joining} ours"))));

    let member = Cluster::new(&scheduler.url).credentials(folder.path("ours")).connect(Session::builder()).unwrap();
    assert!(rows(&pagerank(&sample(&member)).unwrap()) == rows(&pagerank(&sample(&session())).unwrap()));

    assert!(speaks_plainly(Farm::new(0).url()));
    assert_fails(output(&mut run(&format!("{joining} theirs"))), ["cannot reach a scheduler"]);
    for Process { url, .. } in executors.iter().chain([&scheduler]) {
        assert!(!speaks_plainly(url));
        let ask = |name: &str| {
            Cluster::new(url)
                .credentials(folder.path(name))
                .status()
                .map_or_else(|error| error.to_string(), |_| "served".into())
        };
        // An executor serves a member too, by saying that it has no such call.
        assert!(["served", "not implemented"].iter().any(|word| ask("ours").contains(word)), "{}", ask("ours"));
        assert!(!["served", "not implemented"].iter().any(|word| ask("theirs").contains(word)), "{}", ask("theirs"));
    }
}

#[test]
fn another_build_is_refused_by_name() {
    let farm = Farm::new(0);
    for command in ["cluster executor", "sql SELECT(1)"] {
        let outcome = output(tindra(&format!("{command} --cluster {}", farm.url())).env("TINDRA_BUILD", "mine 2"));
        assert_fails(outcome, ["this is build", "mine 2", "but the cluster is build"]);
    }
}

#[test]
fn a_local_cluster_runs_commands_and_ends_with_its_executors() {
    let folder = Folder::new();
    let local = Process::serve(tindra("cluster local --executors 2 --bind 127.0.0.1:0").env("TMPDIR", folder.path("")));
    let ask = |line: &str| output(tindra(line).args(["--cluster", &local.url]).current_dir(repository())).unwrap();
    assert!(ask("sql SELECT(count(*))FROM`p` --table p=data/penguins.csv").contains("| 344 "));
    assert_eq!(ask("cluster status").matches("| 127.0.0.1:").count(), 2);
    drop(local);
    eventually("all have removed their files", || folder.entries() == 0);
}
