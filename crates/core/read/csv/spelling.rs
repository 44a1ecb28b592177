//! The ways in which a column's cells can be read. A column takes the first that fits all of them.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, NullBufferBuilder, PrimitiveArray, StringArray};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::{
    ArrowPrimitiveType, DataType, Date32Type, Float64Type, Int64Type, TimeUnit, TimestampMicrosecondType,
};
use tindra_model::Result;

use super::dates::Order;
use super::records::{Cell, reveal_quotes};

/// What stands for null in a column that is not text, in any letter case.
const MISSING: [&[u8]; 5] = [b"NA", b"N/A", b"null", b"#N/A", b"\\N"];
/// Every integer of this many digits is a double.
const EXACT_DIGITS: usize = 15;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Spelling {
    Integer,
    /// `1234.5`
    Number,
    /// `1234,5` or `1.234,5`
    DecimalComma,
    /// `1,234.5`
    Grouped,
    Boolean,
    Date,
    DateDayFirst,
    DateMonthFirst,
    Time,
    TimeDayFirst,
    TimeMonthFirst,
    Text,
}

use Spelling::*;

const ALL: [Spelling; 12] = [
    Integer,
    Number,
    DecimalComma,
    Grouped,
    Boolean,
    Date,
    DateDayFirst,
    DateMonthFirst,
    Time,
    TimeDayFirst,
    TimeMonthFirst,
    Text,
];

/// A set of spellings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Spellings(u16);

impl Spellings {
    pub fn matching(keep: impl Fn(Spelling) -> bool) -> Self {
        Self(ALL.into_iter().filter(|&spelling| keep(spelling)).map(|spelling| 1 << spelling as u16).sum())
    }

    pub fn contains(self, spelling: Spelling) -> bool {
        self.0 >> spelling as u16 & 1 == 1
    }

    pub fn first(self) -> Option<Spelling> {
        ALL.get(self.0.trailing_zeros() as usize).copied()
    }

    pub fn remove(&mut self, spelling: Spelling) {
        self.0 &= !(1 << spelling as u16);
    }

    pub fn retain(&mut self, other: Self) {
        self.0 &= other.0;
    }
}

/// How one column's cells are read, beside their spelling.
#[derive(Clone, Copy)]
pub(super) struct Rules<'a> {
    /// Replaces the usual markers of null, and holds for text too.
    pub null_values: &'a [String],
    pub trim_text: bool,
    /// Every cell of the file is in quotes, so empty quotes are how it writes null.
    pub all_quoted: bool,
    /// The user said that these are numbers, so one that looks like an identifier is a number too.
    pub trusted: bool,
}

impl Rules<'_> {
    pub fn is_empty(self, cell: Cell) -> bool {
        if self.all_quoted { cell.bare().is_empty() } else { cell.0.trim_ascii().is_empty() }
    }

    pub fn is_missing(self, bare: &[u8]) -> bool {
        bare.is_empty()
            || self.is_listed(bare)
            || self.null_values.is_empty() && MISSING.iter().any(|marker| marker.eq_ignore_ascii_case(bare))
    }

    #[inline]
    fn is_listed(self, bare: &[u8]) -> bool {
        self.null_values.iter().any(|marker| marker.as_bytes() == bare)
    }
}

impl Spelling {
    pub fn data_type(self) -> DataType {
        match self {
            Integer => DataType::Int64,
            Number | DecimalComma | Grouped => DataType::Float64,
            Boolean => DataType::Boolean,
            Date | DateDayFirst | DateMonthFirst => DataType::Date32,
            Time | TimeDayFirst | TimeMonthFirst => DataType::Timestamp(TimeUnit::Microsecond, None),
            Text => DataType::Utf8,
        }
    }

    /// A later spelling that would give the same cells other values.
    pub fn rival(self) -> Option<Self> {
        match self {
            Number => Some(DecimalComma),
            DecimalComma => Some(Grouped),
            DateDayFirst => Some(DateMonthFirst),
            TimeDayFirst => Some(TimeMonthFirst),
            _ => None,
        }
    }

    /// The column, or the index of the first cell that is not spelled this way.
    pub fn read<'a>(
        self,
        cells: impl ExactSizeIterator<Item = Cell<'a>> + Clone,
        rules: Rules,
    ) -> Result<Result<ArrayRef, usize>> {
        let trusted = rules.trusted;
        Ok(match self {
            Integer => primitives::<Int64Type>(cells, rules, |cell| integer(cell, trusted)),
            Number => primitives::<Float64Type>(cells, rules, |cell| number(cell, trusted)),
            DecimalComma => primitives::<Float64Type>(cells, rules, |cell| regrouped(cell, b',', b'.', trusted)),
            Grouped => primitives::<Float64Type>(cells, rules, |cell| regrouped(cell, b'.', b',', trusted)),
            Boolean => values(cells, rules, boolean)
                .map(|(values, nulls)| Arc::new(BooleanArray::new(values.into(), nulls)) as _),
            Date => primitives::<Date32Type>(cells, rules, |cell| Order::Plain.date(cell)),
            DateDayFirst => primitives::<Date32Type>(cells, rules, |cell| Order::DayFirst.date(cell)),
            DateMonthFirst => primitives::<Date32Type>(cells, rules, |cell| Order::MonthFirst.date(cell)),
            Time => primitives::<TimestampMicrosecondType>(cells, rules, |cell| Order::Plain.timestamp(cell)),
            TimeDayFirst => {
                primitives::<TimestampMicrosecondType>(cells, rules, |cell| Order::DayFirst.timestamp(cell))
            }
            TimeMonthFirst => {
                primitives::<TimestampMicrosecondType>(cells, rules, |cell| Order::MonthFirst.timestamp(cell))
            }
            Text => Ok(texts(cells, rules)?),
        })
    }
}

#[inline]
fn values<'a, T: Default>(
    cells: impl ExactSizeIterator<Item = Cell<'a>>,
    rules: Rules,
    parse: impl Fn(&[u8]) -> Option<T>,
) -> Result<(Vec<T>, Option<NullBuffer>), usize> {
    let (mut values, mut nulls) = (Vec::with_capacity(cells.len()), NullBufferBuilder::new(cells.len()));
    for cell in cells {
        let bare = cell.bare();
        match parse(bare).filter(|_| !rules.is_listed(bare)) {
            Some(value) => values.push(value),
            None if rules.is_missing(bare) => {
                nulls.append_n_non_nulls(values.len() - nulls.len());
                nulls.append_null();
                values.push(T::default());
            }
            None => return Err(values.len()),
        }
    }
    nulls.append_n_non_nulls(values.len() - nulls.len());
    Ok((values, nulls.finish()))
}

fn primitives<'a, T: ArrowPrimitiveType>(
    cells: impl ExactSizeIterator<Item = Cell<'a>>,
    rules: Rules,
    parse: impl Fn(&[u8]) -> Option<T::Native>,
) -> Result<ArrayRef, usize> {
    values(cells, rules, parse).map(|(values, nulls)| Arc::new(PrimitiveArray::<T>::new(values.into(), nulls)) as _)
}

/// An empty cell is null; empty quotes are empty text.
fn texts<'a>(cells: impl ExactSizeIterator<Item = Cell<'a>> + Clone, rules: Rules) -> Result<ArrayRef> {
    let (mut bytes, mut ends, mut nulls) = (
        Vec::with_capacity(cells.clone().map(|cell| cell.0.len()).sum()),
        Vec::with_capacity(cells.len() + 1),
        NullBufferBuilder::new(cells.len()),
    );
    ends.push(0);
    for cell in cells {
        let present = !rules.is_empty(cell) && !rules.is_listed(cell.bare());
        if present {
            cell.push_text(rules.trim_text, &mut bytes);
        }
        nulls.append(present);
        ends.push(bytes.len() as i32);
    }
    reveal_quotes(&mut bytes);
    Ok(Arc::new(StringArray::try_new(OffsetBuffer::new(ends.into()), bytes.into(), nulls.finish())?))
}

#[inline]
fn unsigned(cell: &[u8]) -> &[u8] {
    if matches!(cell, [b'-' | b'+', ..]) { &cell[1..] } else { cell }
}

/// Whether reading the cell as a number would lose something: `007`, or the `+` of a telephone number.
#[inline]
fn is_identifier(cell: &[u8]) -> bool {
    matches!(unsigned(cell), [b'0', b'0'..=b'9', ..])
        || cell.len() > 9 && cell[0] == b'+' && cell[1..].iter().all(u8::is_ascii_digit)
}

#[inline]
fn integer(cell: &[u8], trusted: bool) -> Option<i64> {
    let digits = unsigned(cell);
    if digits.is_empty() || !trusted && is_identifier(cell) {
        return None;
    }
    if digits.len() > 18 {
        return std::str::from_utf8(cell).ok()?.parse().ok();
    }
    let value = digits
        .iter()
        .try_fold(0, |value: i64, byte| byte.is_ascii_digit().then(|| value * 10 + i64::from(byte - b'0')))?;
    Some(if cell[0] == b'-' { -value } else { value })
}

#[inline]
fn number(cell: &[u8], trusted: bool) -> Option<f64> {
    let value: f64 = fast_float2::parse(cell).ok()?;
    let digits = unsigned(cell);
    let loses_digits = || digits.iter().all(u8::is_ascii_digit) && value.abs().to_string().as_bytes() != digits;
    let overflows = || digits[0].is_ascii_digit();
    let lossy =
        is_identifier(cell) || digits.len() > EXACT_DIGITS && loses_digits() || value.is_infinite() && overflows();
    (trusted || !lossy).then_some(value)
}

/// A number with the decimal mark `point`, whose whole part may have `group` before every three digits.
fn regrouped(cell: &[u8], point: u8, group: u8, trusted: bool) -> Option<f64> {
    let whole = unsigned(cell).split(|&byte| byte == point).next()?;
    if whole.contains(&group) {
        let mut groups = whole.split(|&byte| byte == group);
        let leads = matches!(groups.next()?, [b'1'..=b'9'] | [b'1'..=b'9', _] | [b'1'..=b'9', _, _]);
        (leads && groups.all(|digits| digits.len() == 3 && digits.iter().all(u8::is_ascii_digit))).then_some(())?;
    }
    if unsigned(cell)[whole.len()..].contains(&group) {
        return None;
    }
    let (mut plain, mut length) = ([0; 64], 0);
    for &byte in cell.iter().filter(|&&byte| byte != group) {
        *plain.get_mut(length)? = if byte == point { b'.' } else { byte };
        length += 1;
    }
    number(&plain[..length], trusted)
}

fn boolean(cell: &[u8]) -> Option<bool> {
    [false, true].into_iter().find(|&value| cell.eq_ignore_ascii_case(if value { b"true" } else { b"false" }))
}

/// Whether a cell is a finite number in any spelling.
pub(super) fn is_number(cell: &[u8]) -> bool {
    number(cell, true).or_else(|| regrouped(cell, b',', b'.', true)).is_some_and(f64::is_finite)
}
