//! The usual spellings of dates and times.

use std::sync::LazyLock;

use arrow::compute::kernels::cast_utils::{Parser, string_to_datetime};
use arrow::datatypes::Date32Type;
use chrono::format::{Item, Parsed, StrftimeItems, parse_and_remainder};
use chrono::{NaiveDate, NaiveTime, Utc};

/// The order of the parts of a date.
#[derive(Clone, Copy)]
pub(super) enum Order {
    /// A spelling that can be read only one way.
    Plain,
    DayFirst,
    MonthFirst,
}

/// Patterns that have been read, which costs as much as using them.
type Patterns = LazyLock<Vec<Vec<Item<'static>>>>;

fn compile(patterns: &[&'static str]) -> Vec<Vec<Item<'static>>> {
    patterns.iter().map(|pattern| StrftimeItems::new(pattern).collect()).collect()
}

static PLAIN: Patterns =
    LazyLock::new(|| compile(&["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d %B %Y", "%d-%B-%Y", "%B %d, %Y", "%B %d %Y"]));
static DAY_FIRST: Patterns = LazyLock::new(|| compile(&["%d/%m/%Y", "%d.%m.%Y", "%d-%m-%Y"]));
static MONTH_FIRST: Patterns = LazyLock::new(|| compile(&["%m/%d/%Y", "%m-%d-%Y"]));

impl Order {
    fn patterns(self) -> &'static Patterns {
        match self {
            Self::Plain => &PLAIN,
            Self::DayFirst => &DAY_FIRST,
            Self::MonthFirst => &MONTH_FIRST,
        }
    }

    /// The date at the start of `text`, and the rest. The year must have four digits.
    fn split(self, text: &str) -> Option<(NaiveDate, &str)> {
        let parse = |pattern: &Vec<Item>| {
            let mut parsed = Parsed::new();
            let rest = parse_and_remainder(&mut parsed, text, pattern.iter()).ok()?;
            Some((parsed.to_naive_date().ok()?, rest))
        };
        let years = NaiveDate::from_yo_opt(1000, 1)?..;
        self.patterns().iter().filter_map(parse).find(|(date, _)| years.contains(date))
    }

    /// Days since 1970.
    pub fn date(self, cell: &[u8]) -> Option<i32> {
        let text = std::str::from_utf8(cell).ok()?;
        if let (Self::Plain, [b'1'..=b'9', _, _, _, b'-', _, _, b'-', _, _]) = (self, cell) {
            return Date32Type::parse(text);
        }
        let (date, rest) = self.split(text)?;
        rest.is_empty().then(|| date.to_epoch_days())
    }

    /// Microseconds since 1970, in UTC if the cell has a zone. A date alone is its midnight.
    pub fn timestamp(self, cell: &[u8]) -> Option<i64> {
        let text = std::str::from_utf8(cell).ok()?;
        let moment = match string_to_datetime(&Utc, text) {
            Ok(moment) if matches!(self, Self::Plain) => moment,
            _ => {
                let (date, rest) = self.split(text)?;
                let time = |pattern: &&str| NaiveTime::parse_from_str(rest.strip_prefix([' ', 'T'])?, pattern).ok();
                let time = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p"].iter().find_map(time);
                date.and_time(time.or(rest.is_empty().then_some(NaiveTime::MIN))?).and_utc()
            }
        };
        // Finer times stay text, which keeps their digits.
        moment.timestamp_subsec_nanos().is_multiple_of(1000).then(|| moment.timestamp_micros())
    }
}
