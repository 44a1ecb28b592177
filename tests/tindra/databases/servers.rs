//! Servers on loopback, each with its data in a temporary folder, and with a user whose password is [`PASSWORD`].

use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use crate::processes::*;
use crate::support::*;

pub const PASSWORD: &str = "s3cr@t";
/// Whom PostgreSQL runs as when the tests run as root, which it refuses.
const NOBODY: u32 = 65534;

pub struct Server {
    /// The database `shop`.
    pub url: String,
    /// The server's own client, which takes a statement next.
    client: Vec<String>,
    _process: Option<Process>,
    pub folder: Folder,
}

fn words(line: &str) -> Vec<String> {
    line.split_whitespace().map(String::from).collect()
}

fn command(words: &[String]) -> Command {
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]);
    command
}

fn serve(mut server: Command) -> Option<Process> {
    Some(Process::start(server.stdout(Stdio::null()).stderr(Stdio::null())))
}

impl Server {
    /// Runs statements with the server's own client.
    pub fn execute(&self, statements: &str) -> tindra::Result<String> {
        output(command(&self.client).arg(statements).env("PGPASSWORD", PASSWORD))
    }

    pub fn table(&self, name: &str) -> String {
        format!("{}#{name}", self.url)
    }

    /// With a certificate for `localhost` that `ca.pem` has signed.
    pub fn postgres() -> Self {
        let (folder, port) = (Folder::new(), free_port());
        let is_root = folder.file("password", PASSWORD).metadata().unwrap().uid() == 0;
        if is_root {
            chown(folder.path(""), Some(NOBODY), None).unwrap();
        }
        let program = |line: &str| {
            let mut command = command(&words(line));
            if is_root {
                command.uid(NOBODY);
            }
            command.current_dir(folder.path(""));
            command
        };
        let new_key = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
        let steps = [
            "initdb --pgdata data --username owner --pwfile password --auth scram-sha-256 --encoding UTF8 --no-sync"
                .into(),
            format!("{new_key} -subj /CN=ca -keyout ca.key -out ca.pem"),
            format!(
                "{new_key} -subj /CN=localhost -CA ca.pem -CAkey ca.key -keyout data/server.key -out data/server.crt \
                 -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE"
            ),
        ];
        steps.iter().for_each(|step: &String| _ = output(&mut program(step)).unwrap());
        let settings = "-c unix_socket_directories= -c ssl=on -c fsync=off -c timezone=Asia/Tokyo";
        let process = serve(program(&format!("postgres -D data -h 127.0.0.1 -p {port} {settings}")));
        let client = words(&format!("psql -h 127.0.0.1 -p {port} -U owner -d postgres -X -At -v ON_ERROR_STOP=1 -c"));
        let mut server =
            Self { url: format!("postgres://owner:s3cr%40t@127.0.0.1:{port}/shop"), client, _process: process, folder };
        eventually("PostgreSQL answers", || server.execute("CREATE DATABASE shop").is_ok());
        server.client[8] = "shop".into();
        server
    }

    pub fn mariadb() -> Self {
        let (folder, port) = (Folder::new(), free_port());
        let user = if folder.path("").metadata().unwrap().uid() == 0 { "--user=root" } else { "" };
        let (data, socket) = (folder.path("data").display().to_string(), folder.path("socket").display().to_string());
        let shared = format!("--no-defaults {user} --datadir={data} --innodb-log-file-size=8M");
        output(&mut command(&words(&format!(
            "mariadb-install-db {shared} --auth-root-authentication-method=normal --skip-test-db"
        ))))
        .unwrap();
        let settings =
            format!("--bind-address=127.0.0.1 --port={port} --socket={socket} --default-time-zone=+09:00 --sql-mode=");
        let process = serve(command(&words(&format!("mariadbd {shared} {settings}"))));
        let client = words(&format!(
            "mariadb --no-defaults --socket={socket} --user=root --default-character-set=utf8mb4 -N -e"
        ));
        let mut server =
            Self { url: format!("mysql://owner:s3cr%40t@127.0.0.1:{port}/shop"), client, _process: process, folder };
        let setup =
            format!("CREATE DATABASE shop; GRANT ALL ON shop.* TO owner@'127.0.0.1' IDENTIFIED BY '{PASSWORD}'");
        eventually("MariaDB answers", || server.execute(&setup).is_ok());
        server.client.insert(2, "--database=shop".into());
        server
    }

    pub fn sqlite() -> Self {
        let folder = Folder::new();
        let path = folder.path("shop.db").display().to_string();
        let script = "import sqlite3, sys; sqlite3.connect(sys.argv[1]).executescript(sys.argv[2])";
        let client = ["python3", "-c", script, &path].map(String::from).into();
        Self { url: format!("sqlite://{path}"), client, _process: None, folder }
    }

    /// It asks for no password.
    pub fn mongodb() -> Self {
        let (folder, port) = (Folder::new(), free_port());
        let line =
            format!("mongod --dbpath {} --bind_ip 127.0.0.1 --port {port} --nounixsocket", folder.path("").display());
        let process = serve(command(&words(&line)));
        eventually("MongoDB answers", || std::net::TcpStream::connect(("127.0.0.1", port)).is_ok());
        let script = "import sys, pymongo, bson.json_util as j; \
                      pymongo.MongoClient('127.0.0.1', int(sys.argv[1])).shop.command(j.loads(sys.argv[2]))";
        let client = ["python3", "-c", script, &port.to_string()].map(String::from).into();
        Self { url: format!("mongodb://127.0.0.1:{port}/shop"), client, _process: process, folder }
    }
}
