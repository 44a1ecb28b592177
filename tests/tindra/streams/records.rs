//! Malformed records, and sockets.

use std::io::Write;
use std::net::TcpListener;

use super::*;

fn dead_letters(folder: &Folder) -> Vec<String> {
    let letters = session().read().load(folder.path("dead")).unwrap();
    let place = |line: String| line.rsplit('/').next().unwrap().to_owned();
    lines(&letters.select(["position", "record"]).unwrap()).into_iter().map(place).collect()
}

#[test]
fn a_malformed_record_stops_the_query_or_is_set_aside() {
    let files = [
        (
            "a.csv",
            "Sales\n\nn;text\n1;\"two\nlines\"\nx;b\n3;c\n4;d;e\n5;f\n",
            ["a.csv, line 6|x;b", "a.csv, line 8|4;d;e"],
        ),
        (
            "a.jsonl",
            "{\"n\": 1}\n\n{\"n\": \"x\"}\n{\"n\": 3}\n{\"n\": 4\n{\"n\": 5}",
            ["a.jsonl, line 3|{\"n\": \"x\"}", "a.jsonl, line 5|{\"n\": 4"],
        ),
    ];
    for (name, text, expected) in files {
        let (folder, session) = (Folder::new(), session());
        folder.file(&format!("in/{name}"), text);
        let stream =
            session.read_stream().schema(session.parse_schema("n BIGINT").unwrap()).load(folder.path("in")).unwrap();
        let writer = stream.write_stream().checkpoint(folder.path("c"));
        assert_fails(drain(writer.clone()), [expected[0].split('|').next().unwrap(), "dead_letters"]);
        let (batches, progress) = drain(writer.dead_letters(folder.path("dead"))).unwrap();
        assert_eq!((batches, progress.malformed), (vec![vec!["1".to_owned(), "3".into(), "5".into()]], 2));
        assert_eq!(dead_letters(&folder), expected);
    }
}

#[test]
fn a_file_that_is_wrong_as_a_whole_is_one_dead_letter() {
    let folder = Folder::new();
    frame([("n", column([1]))]).write_parquet(folder.path("in/a.parquet")).unwrap();
    let stream = session().read_stream().load(folder.path("in")).unwrap();
    folder.file("in/b.parquet", "damaged");
    assert_fails(drain(stream.write_stream()), ["b.parquet"]);
    assert_eq!(drain(stream.write_stream().dead_letters(folder.path("dead"))).unwrap().0, [["1"]]);
    assert_eq!(dead_letters(&folder), ["b.parquet|null"]);
}

#[test]
fn lines_from_a_socket_are_handled_as_they_come() {
    let (folder, session, listener) = (Folder::new(), session(), TcpListener::bind("127.0.0.1:0").unwrap());
    let url = format!("tcp://{}", listener.local_addr().unwrap());
    let reader = session.read_stream().format(Format::Csv);
    assert_fails(reader.load(&url), ["need both a schema"]);
    let stream = reader.schema(session.parse_schema("n BIGINT, text STRING").unwrap()).load(&url).unwrap();
    let (query, batches) =
        collecting(stream.write_stream().trigger(Trigger::Continuous).dead_letters(folder.path("dead"))).unwrap();
    let mut sender = listener.accept().unwrap().0;
    sender.write_all(b"1,a;b\r\n2,\"hal").unwrap();
    eventually("the first line is done", || query.progress().inputs == 1);
    sender.write_all(b"f, and half\"\n\nx,y\n4,\xff\n5").unwrap();
    sender.write_all(b",last").unwrap();
    drop(sender);
    query.await_termination().unwrap();
    assert_eq!(batches.lock().unwrap().concat(), ["1|a;b", "2|half, and half", "5|last"]);
    let letters = dead_letters(&folder);
    assert!(
        letters.len() == 2 && letters[0].ends_with("line 4|x,y") && letters[1].ends_with(r"line 5|4,\xff"),
        "{letters:?}"
    );
    drop(listener);
    assert_fails(stream.write_stream().console(), [&url, "listening"]);
}
