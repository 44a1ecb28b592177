//! Lines from a TCP connection. What has been read cannot be read again.

use std::io::{ErrorKind, Read};
use std::net::{TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tindra_core::Format;
use tindra_core::connect::Records;
use tindra_model::{Error, Result, storage};

use super::parse::Parsed;
use super::{BATCH_MESSAGES, Feed, Input, Polled};
use crate::read::Unbounded;

const PATIENCE: Duration = Duration::from_secs(10);
/// The longest line, and the most bytes that wait here.
const LINE_BYTES: usize = 64 << 20;

pub struct Socket {
    stream: Arc<Unbounded>,
    connection: TcpStream,
    /// What has arrived and is not in a batch yet.
    pending: Vec<u8>,
    lines: usize,
    is_closed: bool,
}

impl Socket {
    pub fn connect(stream: Arc<Unbounded>) -> Result<Self> {
        if stream.settings.skips_existing {
            return Err(Error::parameter("skip_existing does not apply to a socket"));
        }
        let address = stream.path.to_string_lossy()["tcp://".len()..].trim_end_matches('/').to_owned();
        let connect =
            |last: std::io::Result<_>, address| last.or_else(|_| TcpStream::connect_timeout(&address, PATIENCE));
        let connection =
            address.to_socket_addrs().and_then(|found| found.fold(Err(ErrorKind::NotFound.into()), connect));
        let connection = connection.map_err(|cause| {
            Error::file(&stream.path, format!("{cause}; is something listening at tcp://host:port?"))
        })?;
        Ok(Self { stream, connection, pending: vec![], lines: 0, is_closed: false })
    }

    /// Waits for the first bytes, and then takes all that are there.
    fn receive(&mut self, wait: Duration) -> std::io::Result<()> {
        let is_idle = |cause: &std::io::Error| {
            matches!(cause.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut | ErrorKind::Interrupted)
        };
        if !self.pending.contains(&b'\n') {
            self.connection.set_nonblocking(false)?;
            self.connection.set_read_timeout(Some(wait))?;
            self.connection
                .peek(&mut [0])
                .map(drop)
                .or_else(|cause| if is_idle(&cause) { Ok(()) } else { Err(cause) })?;
        }
        self.connection.set_nonblocking(true)?;
        let room = LINE_BYTES.saturating_sub(self.pending.len());
        match (&self.connection).take(room as u64).read_to_end(&mut self.pending) {
            Ok(bytes) => self.is_closed = bytes < room,
            Err(cause) if is_idle(&cause) => {}
            Err(cause) => return Err(cause),
        }
        Ok(())
    }
}

impl Feed for Socket {
    fn identity(&self) -> String {
        "a socket".into()
    }

    fn start(&mut self, _: Option<Value>) -> Result<()> {
        Ok(())
    }

    fn position(&self) -> Value {
        Value::Null
    }

    /// Its end is when the other side closes it.
    fn end_here(&mut self) -> Result<()> {
        Ok(())
    }

    fn poll(&mut self, wait: Duration, salvages: bool) -> Result<Polled> {
        if !self.is_closed {
            self.receive(wait).map_err(|cause| Error::file(&self.stream.path, cause))?;
        }
        let (settings, shown) = (&self.stream.settings, storage::shown(&self.stream.path));
        let (most, is_text) =
            (settings.max_per_batch.unwrap_or(BATCH_MESSAGES), settings.reader.settings()?.1 == Some(Format::Text));
        let (mut records, mut numbers, mut used) = (Records::default(), vec![], 0);
        let lines = self.pending.split_inclusive(|&byte| byte == b'\n');
        for line in lines.filter(|line| line.ends_with(b"\n") || self.is_closed).take(most) {
            (self.lines, used) = (self.lines + 1, used + line.len());
            if is_text || !line.trim_ascii().is_empty() {
                records.push(line);
                numbers.push(self.lines);
            }
        }
        self.pending.drain(..used);
        match used {
            0 if self.pending.len() >= LINE_BYTES => {
                return Err(Error::data(format!(
                    "{shown}, line {}: this is longer than {} MB",
                    self.lines + 1,
                    LINE_BYTES >> 20
                )));
            }
            0 if self.is_closed => return Ok(Polled::Ended),
            _ if numbers.is_empty() => return Ok(Polled::Idle),
            _ => {}
        }
        let mut parsed = Parsed::new(&self.stream, salvages);
        parsed.add(&records, 0..numbers.len(), None, &mut |record| format!("{shown}, line {}", numbers[record]))?;
        let ((rows, rejects), is_cut) = (parsed.finish()?, settings.max_per_batch.is_none() && numbers.len() == most);
        Ok(Polled::Batch(Input { range: Value::Null, rows, count: numbers.len(), rejects, is_cut }))
    }

    fn replay(&mut self, range: Value, salvages: bool) -> Result<Input> {
        tindra_core::warning!("a batch from the socket had not finished; its lines cannot be read again");
        let (rows, rejects) = Parsed::new(&self.stream, salvages).finish()?;
        Ok(Input { range, rows, count: 0, rejects, is_cut: false })
    }
}
