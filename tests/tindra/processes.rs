//! The programs that `cargo test` has built beside the tests.

#![allow(dead_code, reason = "each feature's tests use a part of this")]

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use tindra::prelude::*;

/// A program with these arguments, which are apart by spaces, and with none of the user's settings.
pub fn program(name: &str, line: &str) -> Command {
    let path = std::env::current_exe().unwrap().ancestors().map(|above| above.join(name)).find(|path| path.is_file());
    let path = path.unwrap_or_else(|| panic!("{name} is not built; run `cargo test --all-features` for all packages"));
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

/// A port on loopback that was free a moment ago.
pub fn free_port() -> u16 {
    std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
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
