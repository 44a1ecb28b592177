//! The types that JSON records need.

use std::fmt;

use arrow::datatypes::{DataType, Field};
use indexmap::IndexMap;
use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};

/// The deepest nesting of lists and objects.
const MAX_DEPTH: usize = 32;
/// The most keys that the objects at one place may have between them.
const MAX_KEYS: usize = 100_000;

/// Kinds of single value, as bits.
mod seen {
    pub const BOOLEAN: u8 = 1;
    pub const INTEGER: u8 = 2;
    /// An integer that a double cannot hold.
    pub const LONG_INTEGER: u8 = 4;
    pub const FRACTION: u8 = 8;
    /// `"NaN"`, `"Infinity"` or `"-Infinity"`.
    pub const SPECIAL: u8 = 16;
    pub const TEXT: u8 = 32;
}

/// The values seen at one place in the records.
#[derive(Default)]
pub(super) enum Shape {
    #[default]
    Null,
    Single(u8),
    List(Box<Shape>),
    Object(IndexMap<String, Shape>),
}

const CLASH: &str = "a key holds lists, objects or single values by turns; give it one of these throughout";

impl Shape {
    /// Makes room for one more record.
    pub fn widen(&mut self, record: &[u8]) -> serde_json::Result<()> {
        let mut parser = serde_json::Deserializer::from_slice(record);
        Widen { shape: self, depth: 0, line: record }.deserialize(&mut parser).and_then(|()| parser.end())
    }

    pub fn has_fractions(&self, key: &str) -> bool {
        matches!(self, Self::Object(keys) if matches!(keys.get(key), Some(Self::Single(kinds)) if kinds & seen::FRACTION != 0))
    }

    pub fn merge(&mut self, other: Self) -> Result<(), &'static str> {
        match (self, other) {
            (_, Self::Null) => {}
            (this @ Self::Null, other) => *this = other,
            (Self::Single(ours), Self::Single(theirs)) => *ours |= theirs,
            (Self::List(ours), Self::List(theirs)) => ours.merge(*theirs)?,
            (Self::Object(ours), Self::Object(theirs)) => {
                theirs.into_iter().try_for_each(|(key, shape)| ours.entry(key).or_default().merge(shape))?;
            }
            _ => return Err(CLASH),
        }
        Ok(())
    }

    fn data_type(&self) -> DataType {
        use seen::*;
        let only = |kinds: u8, allowed: u8| kinds & !allowed == 0;
        match *self {
            Self::Null => DataType::Null,
            Self::Single(BOOLEAN) => DataType::Boolean,
            Self::Single(kinds) if only(kinds, INTEGER | LONG_INTEGER) => DataType::Int64,
            Self::Single(kinds) if only(kinds, INTEGER | FRACTION | SPECIAL) => DataType::Float64,
            Self::Single(_) => DataType::Utf8,
            Self::List(ref item) => DataType::new_list(item.data_type(), true),
            Self::Object(_) => DataType::Struct(self.fields().into()),
        }
    }

    pub fn fields(&self) -> Vec<Field> {
        let Self::Object(keys) = self else { return vec![] };
        keys.iter().map(|(key, shape)| Field::new(key, shape.data_type(), true)).collect()
    }
}

/// Widens a shape by one value.
struct Widen<'a> {
    shape: &'a mut Shape,
    depth: usize,
    line: &'a [u8],
}

impl Widen<'_> {
    fn with<E: de::Error>(self, shape: Shape) -> Result<(), E> {
        self.shape.merge(shape).map_err(E::custom)
    }

    fn enter<E: de::Error>(&mut self, empty: impl FnOnce() -> Shape) -> Result<(), E> {
        if matches!(self.shape, Shape::Null) {
            *self.shape = empty();
        }
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            Err(E::custom(format!("values are nested more than {MAX_DEPTH} deep")))
        } else {
            Ok(())
        }
    }
}

impl<'de> DeserializeSeed<'de> for Widen<'_> {
    type Value = ();

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Widen<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a JSON value")
    }

    fn visit_unit<E: de::Error>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_bool<E: de::Error>(self, _: bool) -> Result<(), E> {
        self.with(Shape::Single(seen::BOOLEAN))
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<(), E> {
        self.with(Shape::Single(if value.unsigned_abs() > 1 << 53 { seen::LONG_INTEGER } else { seen::INTEGER }))
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<(), E> {
        match i64::try_from(value) {
            Ok(value) => self.visit_i64(value),
            Err(_) => self.with(Shape::Single(seen::TEXT)),
        }
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<(), E> {
        // An integer beyond 64 bits arrives as a double. It must stay text to keep its digits.
        let spells_it =
            |word: &[u8]| word.iter().all(u8::is_ascii_digit) && fast_float2::parse(word) == Ok(value.abs());
        let mut words = self.line.split(|&byte| !byte.is_ascii_alphanumeric() && byte != b'.');
        let is_integer = value.abs() >= i64::MAX as f64 && words.any(spells_it);
        self.with(Shape::Single(if is_integer { seen::TEXT } else { seen::FRACTION }))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<(), E> {
        self.with(Shape::Single(if matches!(text, "NaN" | "Infinity" | "-Infinity") {
            seen::SPECIAL
        } else {
            seen::TEXT
        }))
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<(), A::Error> {
        self.enter(|| Shape::List(Box::default()))?;
        let Shape::List(shape) = self.shape else { return Err(de::Error::custom(CLASH)) };
        while items.next_element_seed(Widen { shape, depth: self.depth, line: self.line })?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<(), A::Error> {
        self.enter(|| Shape::Object(IndexMap::new()))?;
        let Shape::Object(keys) = self.shape else { return Err(de::Error::custom(CLASH)) };
        let mut expected = 0;
        while let Some(index) = entries.next_key_seed(FindKey { keys, expected })? {
            entries.next_value_seed(Widen { shape: &mut keys[index], depth: self.depth, line: self.line })?;
            expected = index + 1;
        }
        Ok(())
    }
}

/// Finds or adds a key. Records usually repeat one order of keys, which spares the hash.
struct FindKey<'a> {
    keys: &'a mut IndexMap<String, Shape>,
    expected: usize,
}

impl<'de> DeserializeSeed<'de> for FindKey<'_> {
    type Value = usize;

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<usize, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl Visitor<'_> for FindKey<'_> {
    type Value = usize;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a key")
    }

    fn visit_str<E: de::Error>(self, key: &str) -> Result<usize, E> {
        let guess = self.keys.get_index(self.expected).filter(|(known, _)| *known == key).map(|_| self.expected);
        match guess.or_else(|| self.keys.get_index_of(key)) {
            Some(index) => Ok(index),
            None if self.keys.len() < MAX_KEYS => Ok(self.keys.insert_full(key.into(), Shape::Null).0),
            None => Err(E::custom(format!("the objects have more than {MAX_KEYS} different keys"))),
        }
    }
}
