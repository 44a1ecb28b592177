//! Databases. Those that need a server are ignored unless asked for, as `.ci/run` does.

mod servers;

use servers::{PASSWORD, Server};
use tindra::prelude::*;

use crate::processes::*;
use crate::support::*;

/// Names and values that are easy to get wrong.
fn awkward(session: &Session) -> DataFrame {
    let texts = [Some("it's \"a\"\\\t\n\r%😀"), Some(""), None, Some("\\N")];
    let columns = session.from_columns([
        ("select", column([Some(i64::MIN), Some(0), None, Some(i64::MAX)])),
        ("a \"b`.c", column(texts.map(|text| text.map(String::from)))),
        ("Größe", column([Some(1e300), Some(-0.1), None, Some(2e-300)])),
        ("flag", column([Some(true), Some(false), None, Some(true)])),
        (
            "price",
            column(
                [Some("1234567890123456789012345678.0123456789"), Some("-0.0000000001"), None, Some("10")]
                    .map(|text| text.map(String::from)),
            ),
        ),
        (
            "at",
            column(
                [
                    Some("2024-03-31T02:30:00.000001+02:00"),
                    Some("1971-01-01T00:00:00Z"),
                    None,
                    Some("2037-12-31T23:59:59-08:00"),
                ]
                .map(|text| text.map(String::from)),
            ),
        ),
    ]);
    let time =
        |zone: Option<&str>| DataType::Timestamp(tindra::arrow::datatypes::TimeUnit::Microsecond, zone.map(Into::into));
    let casts = [
        ("price", col("price").cast(DataType::Decimal128(38, 10))),
        ("at", col("at").cast(time(Some("UTC")))),
        ("local", col("at").cast(time(None))),
        ("day", col("at").cast(DataType::Date32)),
        ("bytes", col("a \"b`.c").cast(DataType::Binary)),
    ];
    casts.into_iter().fold(columns.unwrap(), |frame, (name, value)| frame.with_column(name, value).unwrap())
}

fn load(path: String) -> DataFrame {
    session().read().load(path).unwrap()
}

fn round_trip(server: &Server) {
    let (ours, path) = (awkward(&session()), server.table("\"Odd.\"\"name\""));
    let zoned = DataType::Timestamp(tindra::arrow::datatypes::TimeUnit::Microsecond, Some("America/New_York".into()));
    ours.with_column("at", col("at").cast(zoned)).unwrap().write().save(&path).unwrap();
    let theirs = load(path.clone());
    assert_eq!(rows(&theirs), rows(&ours));
    let text = || col("a \"b`.c");
    let conditions = [
        text().eq("it's \"a\"\\\t\n\r%😀"),
        text().eq("\\N") | text().eq("'; DROP TABLE x; --"),
        text().gt("A"),
        text().is_null(),
        col("select").gt_eq(0) & !col("flag"),
        col("flag") | col("Größe").eq(-0.1),
        expr("price = 10 OR price < 0"),
        expr("`at` > '2024-03-31T00:30:00Z'"),
        expr("local <= '2024-03-31 00:30:00.000001' AND day <> '1971-01-01'"),
        col("select").is_in([0, 1, 2, 3, i64::MAX]),
    ];
    for condition in conditions {
        let expected = lines(&ours.filter(condition.clone()).unwrap());
        assert!(!expected.is_empty(), "{condition}");
        assert_eq!(lines(&theirs.filter(condition.clone()).unwrap()), expected, "{condition}");
    }
    assert_eq!((theirs.count().unwrap(), theirs.take(2).unwrap().num_rows()), (4, 2));
    assert!(!theirs.explain().unwrap().contains("s3cr"));
}

fn modes(server: &Server) {
    let (session, path) = (session(), server.table("items"));
    let write = |query: &str, mode| session.sql(query).unwrap().write().mode(mode);
    server.execute("CREATE TABLE items (id INTEGER PRIMARY KEY, kind VARCHAR(5) DEFAULT 'plain')").unwrap();
    assert_fails(write("SELECT 1 AS id", SaveMode::Error).save(&path), ["items", "exists"]);
    write("SELECT 1 AS id", SaveMode::Ignore).save(&path).unwrap();
    write("SELECT 2 AS id", SaveMode::Append).save(&path).unwrap();
    assert_fails(write("SELECT 2.5D AS id", SaveMode::Append).save(&path), ["id", "2.5"]);
    assert_fails(write("SELECT 3 AS idd", SaveMode::Append).save(&path), ["no column \"idd\""]);
    assert_fails(
        write("SELECT value % 20000 + 10 AS id FROM range(20001)", SaveMode::Overwrite).save(&path),
        ["items"],
    );
    assert_eq!(lines(&load(path.clone())), ["2|plain"]);
    load(path.clone()).with_column("id", col("id") + 1).unwrap().write().mode(SaveMode::Overwrite).save(&path).unwrap();
    assert_eq!(lines(&load(path.clone())), ["3|plain"]);
    load(path.clone())
        .select(["kind"])
        .unwrap()
        .write()
        .mode(SaveMode::Overwrite)
        .overwrite_schema(true)
        .save(&path)
        .unwrap();
    assert_eq!(lines(&load(path.clone())), ["plain"]);
    assert_fails(
        write("SELECT named_struct('a', 1) AS s", SaveMode::Error).save(server.table("s")),
        ["\"s\"", "no type"],
    );

    server.execute("CREATE TABLE parent (id INTEGER PRIMARY KEY); CREATE TABLE child (id INTEGER, FOREIGN KEY (id) REFERENCES parent (id) ON DELETE CASCADE)").unwrap();
    assert_fails(write("SELECT 1 AS id", SaveMode::Overwrite).save(server.table("parent")), ["foreign key"]);
    assert_fails(session.read().load(server.table("absent")), ["absent"]);
    assert_fails(session.read().load(&server.url), ["names no table"]);
}

fn queries_and_partitions(server: &Server) {
    let session = session();
    let all = session
        .range(30_000)
        .unwrap()
        .select_expr(["id", "if(id % 100 = 0, NULL, id % 977 - 400) AS k", "id / 7 AS x"])
        .unwrap();
    all.write().save(server.table("numbers")).unwrap();
    let with = |options, path: &str| session.read().options(options).load(path);
    for (name, count) in [("id", 3), ("k", 7), ("x", 4)] {
        let parts = with(ReadOptions::default().partition_column(name).num_partitions(count), &server.table("numbers"))
            .unwrap();
        assert_eq!(lines(&parts), lines(&all), "{name}");
    }
    let [train, test] = load(server.table("numbers")).random_split([0.5, 0.5], 1).unwrap();
    let taken = lines(&train);
    server.execute("DELETE FROM numbers WHERE id < 5000").unwrap();
    assert_eq!(lines(&train.union(&test).unwrap()), lines(&all));
    assert_eq!(lines(&train), taken);

    let query =
        ReadOptions::default().query("SELECT count(*) AS n, max(x) AS most FROM numbers WHERE id < 5007 -- why;");
    assert_eq!(lines(&with(query, &server.url).unwrap()), [format!("7|{:?}", 5006.0 / 7.0)]);
    assert_fails(with(ReadOptions::default().query("SELEC 1"), &server.url), ["syntax"]);
    assert_fails(with(ReadOptions::default().num_partitions(2), &server.table("numbers")), ["partition_column"]);
}

/// The writer is killed once a connection of the server's own client can tell that it is at work.
fn killed_write(server: &Server, is_writing: impl Fn() -> bool) {
    let path = server.table("kept");
    frame([("id", column([1i64]))]).write().save(&path).unwrap();
    for flags in ["--mode append", "--mode overwrite", "--mode overwrite --overwrite-schema"] {
        let mut writer = Process::start(
            tindra(&format!("sql {flags} --out {path}")).arg("SELECT value AS id FROM range(100000000000)"),
        );
        eventually("the write is under way", &is_writing);
        writer.child.kill().and_then(|()| writer.child.wait()).unwrap();
        assert_eq!(lines(&load(path.clone())), ["1"], "{flags}");
        eventually("the server has noticed", || !is_writing());
    }
}

fn keeps_fractions_of_seconds(server: &Server) {
    server.execute("CREATE TABLE coarse (seen TIMESTAMP(0) NULL)").unwrap();
    let write = |time: &str| {
        session()
            .sql(&format!("SELECT TIMESTAMP '2024-01-01 {time}' AS seen"))?
            .write()
            .mode(SaveMode::Append)
            .save(server.table("coarse"))
    };
    write("10:00:00").unwrap();
    assert_fails(write("10:00:00.7"), ["seen", "0 digits"]);
}

fn keeps_the_password(server: &Server) {
    let scheme = server.url.split(':').next().unwrap();
    let wrong = [
        server.table("kept").replace("s3cr%40t", "s3cr-wrong"),
        server.table("absent"),
        format!("{}?nonsense=s3cr#kept", server.url),
        format!("{scheme}://owner:x#s3cr@127.0.0.1:1/shop#kept"),
        format!("{scheme}://owner:x/s3cr?a=s3cr@127.0.0.1:1/shop#kept"),
        format!("{scheme}://owner:s3cr@127.0.0.1:{}/shop?serverSelectionTimeoutMS=100#kept", free_port()),
    ];
    for line in [format!("sql x --table {}?password=s3cr#t", server.url), format!("sql x {}", server.url)] {
        assert!(!output(&mut tindra(&line)).unwrap_err().to_string().contains("s3cr"));
    }
    for url in wrong {
        let message = session().read().load(&url).unwrap_err().to_string();
        assert!(message.contains(scheme) && !message.contains("s3cr"), "{message}");
    }
}

fn suite(server: &Server, is_writing: impl Fn() -> bool) {
    round_trip(server);
    modes(server);
    queries_and_partitions(server);
    killed_write(server, is_writing);
}

#[test]
#[ignore = "needs Python"]
fn sqlite() {
    let server = Server::sqlite();
    suite(&server, || {
        server.folder.path("shop.db-journal").metadata().is_ok_and(|journal| journal.len() > 0)
            && server.folder.path("shop.db").metadata().unwrap().len() > 4 << 20
    });
    server
        .execute("CREATE TABLE loose (n INTEGER, any, flag BOOLEAN); INSERT INTO loose VALUES ('', 1, 1), (2, 2.5, 7)")
        .unwrap();
    let loose = load(server.table("loose"));
    assert_eq!(lines(&loose.drop(["flag"]).unwrap()), ["2|2.5", "null|1.0"]);
    assert_eq!(loose.filter("n IS NULL").unwrap().count().unwrap(), 1);
    assert_fails(loose.collect(), ["\"flag\" has 7", "query"]);
    assert_fails(frame([("x", column([f64::NAN]))]).write().save(server.table("nan")), ["NaN"]);
}

#[test]
fn sqlite_needs_no_server() {
    let server = Server::sqlite();
    assert_fails(session().read().load(server.table("t")), ["shop.db", "no such file"]);
    round_trip(&server);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgres() {
    let server = Server::postgres();
    suite(&server, || {
        server.execute("SELECT count(*) FROM pg_stat_progress_copy WHERE tuples_processed > 0").unwrap().trim() != "0"
    });
    keeps_the_password(&server);
    keeps_fractions_of_seconds(&server);
    let query = |query: &str| session().read().options(ReadOptions::default().query(query)).load(&server.url).unwrap();
    let others = query(
        "SELECT 1 / 3.0 AS a, '{1,NULL}'::int[] AS b, '{\"k\": 1}'::jsonb AS c, 12e9::numeric(12,0) AS d, 'NaN'::real AS e",
    );
    assert_eq!(lines(&others), ["0.333333333333333333|[1, null]|{\"k\": 1}|12000000000|NaN"]);
    assert_fails(query("SELECT 'infinity'::date AS day").collect(), ["\"day\"", "infinity"]);
    let lists = session().sql("SELECT array(1.5D, NULL) AS v, array('a,\"b\\\\', 'NULL', '') AS w").unwrap();
    lists.write().save(server.table("lists")).unwrap();
    assert_eq!(lines(&load(server.table("lists"))), lines(&lists));
    // The server would divide by zero if it were not told the filter and the columns.
    server.execute("CREATE VIEW risky AS SELECT n, 1 / n AS inverse FROM generate_series(0, 1) AS n").unwrap();
    assert_eq!(lines(&load(server.table("public.risky")).filter("n > 0").unwrap()), ["1|1"]);
    assert_eq!(lines(&load(server.table("risky")).select(["n"]).unwrap()), ["0", "1"]);

    let root = server.folder.path("ca.pem").display().to_string();
    let secured = |host: &str, settings: &str| {
        session().read().load(format!("{}?{settings}#kept", server.url.replace("127.0.0.1", host)))
    };
    assert!(secured("localhost", &format!("sslmode=verify-full&sslrootcert={root}")).is_ok());
    assert!(secured("127.0.0.1", &format!("sslmode=verify-ca&sslrootcert={root}")).is_ok());
    assert_fails(secured("127.0.0.1", &format!("sslmode=verify-full&sslrootcert={root}")), ["certificate"]);
    assert_fails(secured("localhost", "sslmode=verify-ca"), ["certificate"]);
    assert_eq!(lines(&query("SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()")), ["true"]);

    penguins(&session()).write().save(server.table("penguins")).unwrap();
    let (model, data) = (server.folder.path("model"), server.table("penguins").replace(":s3cr%40t", ""));
    let mut fit = tindra(&format!("fit models/penguin-mass.toml --data {data} --out {}", model.display()));
    output(fit.env("PGPASSWORD", PASSWORD).current_dir(repository())).unwrap();
    assert!(!String::from_utf8_lossy(&std::fs::read(model).unwrap()).contains("s3cr"));
}

#[test]
#[ignore = "needs MariaDB"]
fn mariadb() {
    let server = Server::mariadb();
    let writing = "SELECT count(*) FROM information_schema.innodb_trx WHERE trx_rows_modified > 1";
    // That table is refreshed only if it has not been read for a tenth of a second.
    suite(&server, || server.execute(&format!("DO sleep(0.1); {writing}")).unwrap().trim() != "0");
    keeps_the_password(&server);
    keeps_fractions_of_seconds(&server);
    let columns = "u BIGINT UNSIGNED, b BIT(1), t TIME, y YEAR, f FLOAT, e ENUM('x'), s VARCHAR(2), d DECIMAL(5,2)";
    server.execute(&format!("CREATE TABLE kinds ({columns}); INSERT INTO kinds VALUES (~0, 1, '25:00', 2024, 1.2345678, 'x', 'Ab', -123.45)")).unwrap();
    let kinds = load(server.table("kinds"));
    assert_eq!(lines(&kinds), ["18446744073709551615|true|25:00:00|2024|1.2345678|x|Ab|-123.45"]);
    assert_eq!(kinds.filter("s = 'ab'").unwrap().count().unwrap(), 0);
    let append = |name, value| frame([(name, value)]).write().mode(SaveMode::Append);
    assert_fails(append("s", texts(["long"])).save(server.table("kinds")), ["too long"]);
    server.execute("CREATE TABLE old (n INT) ENGINE MyISAM").unwrap();
    assert_fails(append("n", column([1])).save(server.table("old")), ["no transactions"]);
    assert_fails(session().read().load(format!("{}?ssl-mode=REQUIRED#kinds", server.url)), ["mysql://"]);
}

#[test]
#[ignore = "needs MongoDB, and Python with pymongo"]
fn mongodb() {
    let mut server = Server::mongodb();
    let late = r#"{"_id": 3, "n": 2.5, "mixed": "two", "price": {"$numberDecimal": "-0.125"}, "a.b": true, "x": {"$numberDouble": "NaN"}}"#;
    let first = r#"{"_id": 1, "n": 1, "mixed": 1, "price": {"$numberDecimal": "12345678901234567890.10"}, "x": 1.0,
        "at": {"$date": "2024-01-02T03:04:05.678Z"}, "tags": ["a", null], "owner": {"id": {"$oid": "65a000000000000000000001"}}}"#;
    let empty = String::from_iter((4..2000).map(|id| format!(r#"{{"_id": {id}}},"#)));
    server.execute(&format!(r#"{{"insert": "orders", "documents": [{first}, {empty} {late}]}}"#)).unwrap();
    let orders = load(server.table("orders"));
    let expected = [
        "1|1.0|1|12345678901234567890.100|1.0|2024-01-02T03:04:05.678Z|[a, null]|{id: 65a000000000000000000001}|null",
        "3|2.5|two|-0.125|NaN|null|null|null|true",
    ];
    assert_eq!(lines(&orders.filter("_id < 4").unwrap()), expected);
    let copy = orders.cache();
    for condition in [
        "x > 5",
        "n >= 1",
        "mixed = '1'",
        "tags IS NOT NULL",
        "`a.b`",
        "`at` > '2024-01-01' OR _id = 7",
        "price IS NULL",
    ] {
        let expected = lines(&copy.filter(condition).unwrap());
        assert!(!expected.is_empty() && lines(&orders.filter(condition).unwrap()) == expected, "{condition}");
    }
    let query =
        |query: &str| session().read().options(ReadOptions::default().query(query)).load(server.table("orders"));
    assert_eq!(
        lines(&query(r#"[{"$match": {"at": {"$gt": {"$date": "2024-01-01T00:00:00Z"}}}}, {"$count": "n"}]"#).unwrap()),
        ["1"]
    );
    let mut first = tindra(&format!(
        r#"sql --table o={} --table p=data/penguins.csv --option o.query=[{{"$limit":1}}]"#,
        server.table("orders")
    ));
    assert!(output(first.arg("SELECT count(*) FROM o, p").current_dir(repository())).unwrap().contains("344"));
    assert_fails(query(r#"[{"$out": "copy"}]"#), ["may not write"]);
    server.execute(r#"{"insert": "orders", "documents": [{"_id": 2, "n": "many"}]}"#).unwrap();
    assert_fails(orders.collect(), ["\"n\"", "another type"]);
    assert_fails(copy.write().save(server.table("copy")), ["only be read"]);
    server.url = server.url.replace("://", "://owner:s3cr%40t@");
    keeps_the_password(&server);
}
