//! The programs that `cargo test` has built beside the tests, and clusters of them.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use tindra::cluster::{Cluster, Status};
use tindra::prelude::*;

/// A program with these arguments, which are apart by spaces, and with none of the user's settings.
pub fn program(name: &str, line: &str) -> Command {
    let path = std::env::current_exe().unwrap().ancestors().nth(2).map(PathBuf::from).unwrap().join(name);
    assert!(path.exists(), "{} is not built; run `cargo test --all-features` for all packages", path.display());
    let mut command = Command::new(path);
    for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("AWS_") || name.starts_with("TINDRA_")) {
        command.env_remove(name);
    }
    command.args(line.split_whitespace());
    command
}

pub fn tindra(line: &str) -> Command {
    program("tindra", line)
}

/// What a command prints, or its error.
pub fn output(command: &mut Command) -> Result<String> {
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(Error::data(text(output.stderr))) }
}

/// Fails if `holds` does not come true. The limit only keeps a fault from hanging the tests.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(120), "never: {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}

pub fn signal(name: &str, process: u32) {
    output(Command::new("sh").args(["-c", &format!("kill -{name} {process}")])).unwrap();
}

/// A process that is ended when this is dropped.
pub struct Process {
    pub child: Child,
    pub url: String,
}

impl Process {
    pub fn start(command: &mut Command) -> Self {
        Self { child: command.spawn().unwrap(), url: String::new() }
    }

    /// Waits for the line in which a server tells its URL.
    pub fn serve(command: &mut Command) -> Self {
        let (mut process, mut line) =
            (Self::start(command.stdout(Stdio::piped()).stderr(Stdio::null())), String::new());
        BufReader::new(process.child.stdout.take().unwrap()).read_line(&mut line).unwrap();
        process.url = line.split_whitespace().last().expect("the server did not start").into();
        process
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if self.child.try_wait().unwrap().is_none() {
            signal("TERM", self.child.id());
            let start = Instant::now();
            while self.child.try_wait().unwrap().is_none() && start.elapsed() < Duration::from_secs(3) {
                std::thread::sleep(Duration::from_millis(20));
            }
            self.child.kill().and_then(|()| self.child.wait()).unwrap();
        }
    }
}

/// A scheduler and one-thread executors, whose temporary files go with them even if they are killed.
pub struct Farm {
    pub executors: Vec<Process>,
    pub scheduler: Process,
    pub files: tempfile::TempDir,
}

impl Farm {
    pub fn new(executors: usize) -> Self {
        let files = tempfile::tempdir().unwrap();
        let scheduler = Process::serve(tindra("cluster scheduler --bind 127.0.0.1:0").env("TMPDIR", files.path()));
        let mut farm = Self { executors: vec![], scheduler, files };
        (0..executors).for_each(|_| farm.add(""));
        farm
    }

    pub fn url(&self) -> &str {
        &self.scheduler.url
    }

    pub fn add(&mut self, flags: &str) {
        let line = format!("cluster executor --threads 1 --cluster {} {flags}", self.url());
        self.executors.push(Process::serve(tindra(&line).env("TMPDIR", self.files.path())));
    }

    pub fn session(&self) -> Session {
        Session::connect(self.url()).unwrap()
    }

    pub fn status(&self) -> Status {
        Cluster::new(self.url()).status().unwrap()
    }

    /// Each executor's count of something.
    pub fn loads(&self, count: fn(&tindra::cluster::Load) -> u64) -> Vec<u64> {
        self.status().executors.iter().map(|executor| count(&executor.load)).collect()
    }

    /// The files of the shared storage and of the executors' shuffles.
    pub fn file_count(&self) -> usize {
        fn count(path: &std::path::Path) -> usize {
            path.read_dir().map_or(1, |entries| entries.flatten().map(|entry| count(&entry.path())).sum())
        }
        count(self.files.path())
    }
}
