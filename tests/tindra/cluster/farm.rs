use tindra::cluster::{Cluster, Status};
use tindra::prelude::*;

use crate::processes::{Process, tindra};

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
