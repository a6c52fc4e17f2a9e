//! The value of a field, for one row or summed up over several.

use std::borrow::Cow;

use serde::ser::{Serialize, SerializeMap, Serializer};

use crate::arch::occupancy::Occupancy;
use crate::format::model::Status;
use crate::inventory::{Consistency, Parameter};

/// How good or bad something is. Each front has its own colours for these.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Tone {
    #[default]
    Plain,
    /// Zero or unknown.
    Faint,
    Good,
    /// It works, at a price.
    Notice,
    Warning,
    Error,
}

impl From<Status> for Tone {
    fn from(status: Status) -> Self {
        match status {
            Status::Complete => Self::Plain,
            Status::Partial | Status::Unsupported => Self::Warning,
            Status::Malformed => Self::Error,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Value<'a> {
    /// The file does not state it.
    Null,
    Number(u64),
    /// In hundredths.
    Percent(u64),
    Flag(bool),
    Text(Cow<'a, str>),
    /// Our own word for how something fares.
    Judgement(Cow<'static, str>, Tone),
    List(Vec<Cow<'a, str>>),
    Occupancy(Occupancy),
    Parameters(Vec<Parameter<'a>>),
    /// Lists of objects, each as its keys and texts.
    Objects(Vec<Vec<(&'static str, Option<String>)>>),
    /// The least and greatest number of several rows.
    Range(u64, u64),
}

impl Value<'_> {
    /// What comparisons and sorting go by.
    pub fn number(&self) -> Option<u64> {
        match self {
            Self::Number(number) | Self::Percent(number) | Self::Range(_, number) => Some(*number),
            Self::Flag(flag) => Some(u64::from(*flag)),
            Self::Occupancy(occupancy) => Some(occupancy.waves.into()),
            Self::Parameters(parameters) => Some(
                parameters
                    .iter()
                    .filter(|parameter| !parameter.hidden)
                    .count() as u64,
            ),
            Self::Null | Self::Text(_) | Self::Judgement(..) | Self::List(_) | Self::Objects(_) => {
                None
            }
        }
    }

    /// `above_zero` is the tone of its column's numbers.
    pub fn tone(&self, above_zero: Tone) -> Tone {
        match self {
            Self::Null | Self::Number(0) | Self::Range(_, 0) => Tone::Faint,
            Self::Number(_) | Self::Range(..) => above_zero,
            Self::Judgement(_, tone) => *tone,
            _ => Tone::Plain,
        }
    }

    /// Exact and on one line; empty for null.
    pub fn text(&self) -> Cow<'_, str> {
        match self {
            Self::Null => "".into(),
            Self::Objects(objects) => objects.len().to_string().into(),
            Self::Text(text) => text.as_ref().into(),
            Self::Percent(hundredths) => (*hundredths as f64 / 100.0).to_string().into(),
            Self::Judgement(word, _) => word.as_ref().into(),
            Self::Flag(flag) => if *flag { "yes" } else { "no" }.into(),
            Self::List(items) => items
                .join(if items.iter().any(|item| item.contains(' ')) {
                    "; "
                } else {
                    ","
                })
                .into(),
            Self::Range(least, most) if least != most => format!("{least}-{most}").into(),
            Self::Number(number) | Self::Range(number, _) => number.to_string().into(),
            Self::Occupancy(occupancy) => {
                format!("{}/{}", occupancy.waves, occupancy.max_waves).into()
            }
            Self::Parameters(parameters) => {
                let places = parameters.iter().map(|parameter| {
                    format!("{}:{}", known(parameter.offset), known(parameter.size))
                });
                places.collect::<Vec<_>>().join(" ").into()
            }
        }
    }

    pub fn into_owned(self) -> Value<'static> {
        match self {
            Self::Null => Value::Null,
            Self::Objects(objects) => Value::Objects(objects),
            Self::Number(number) => Value::Number(number),
            Self::Percent(hundredths) => Value::Percent(hundredths),
            Self::Flag(flag) => Value::Flag(flag),
            Self::Judgement(word, tone) => Value::Judgement(word, tone),
            Self::Range(least, most) => Value::Range(least, most),
            Self::Occupancy(occupancy) => Value::Occupancy(occupancy),
            Self::List(items) => Value::List(
                items
                    .into_iter()
                    .map(|item| item.into_owned().into())
                    .collect(),
            ),
            Self::Text(_) | Self::Parameters(_) => Value::Text(self.text().into_owned().into()),
        }
    }
}

impl Serialize for Value<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => serializer.serialize_none(),
            Self::Objects(objects) => {
                let maps = objects.iter().map(|pairs| {
                    pairs
                        .iter()
                        .cloned()
                        .collect::<std::collections::BTreeMap<_, _>>()
                });
                serializer.collect_seq(maps)
            }
            Self::Number(number) => number.serialize(serializer),
            Self::Percent(hundredths) => (*hundredths as f64 / 100.0).serialize(serializer),
            Self::Flag(flag) => flag.serialize(serializer),
            Self::Text(text) => text.serialize(serializer),
            Self::Judgement(word, _) => word.serialize(serializer),
            Self::List(items) => items.serialize(serializer),
            Self::Parameters(parameters) => parameters.serialize(serializer),
            Self::Range(least, most) => serializer.collect_map([("min", least), ("max", most)]),
            Self::Occupancy(occupancy) => {
                let mut map = serializer.serialize_map(None)?;
                map.serialize_entry("waves", &occupancy.waves)?;
                map.serialize_entry("max_waves", &occupancy.max_waves)?;
                map.serialize_entry("limited_by", occupancy.limited_by.name())?;
                map.serialize_entry("block", &occupancy.block)?;
                map.end()
            }
        }
    }
}

macro_rules! value_from {
    ($($type:ty => $convert:expr),* $(,)?) => {$(
        impl<'a> From<$type> for Value<'a> {
            fn from(value: $type) -> Self {
                $convert(value)
            }
        }
    )*};
}

value_from! {
    u64 => Self::Number,
    u32 => |number: u32| Self::Number(number.into()),
    usize => |number| Self::Number(number as u64),
    bool => Self::Flag,
    &'a str => |text| Self::Text(Cow::Borrowed(text)),
    &'a String => |text: &'a String| Self::Text(Cow::Borrowed(text)),
    String => |text| Self::Text(Cow::Owned(text)),
    Vec<&'a str> => |items: Vec<&'a str>| Self::List(items.into_iter().map(Cow::Borrowed).collect()),
    Occupancy => Self::Occupancy,
    Status => |status: Status| Self::Judgement(status.name().into(), status.into()),
    Vec<Parameter<'a>> => Self::Parameters,
}

impl<'a, T: Into<Value<'a>>> From<Option<T>> for Value<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

impl From<Consistency> for Value<'_> {
    fn from(consistency: Consistency) -> Self {
        let tone = if consistency == Consistency::Conflict {
            Tone::Error
        } else {
            Tone::Plain
        };
        Self::Judgement(consistency.name().into(), tone)
    }
}

impl From<crate::inventory::Match> for Value<'_> {
    fn from(matched: crate::inventory::Match) -> Self {
        let tone = if matched.is_found() {
            Tone::Plain
        } else {
            Tone::Warning
        };
        Self::Judgement(matched.name().into(), tone)
    }
}

/// A number, or a question mark.
pub(crate) fn known(number: Option<u32>) -> String {
    match number {
        Some(number) => number.to_string(),
        None => "?".to_owned(),
    }
}
