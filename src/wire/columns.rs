//! The columns of a result that the proxy gives by itself.

use super::tcli;

#[derive(Clone, Debug)]
pub struct Column {
    pub name: &'static str,
    pub values: Values,
}

#[derive(Clone, Debug)]
pub enum Values {
    Integers(Vec<Option<u64>>),
    Texts(Vec<Option<String>>),
    /// Timestamps travel as text.
    Timestamps(Vec<Option<String>>),
    Flags(Vec<bool>),
}

pub(super) fn signed(value: u64) -> i64 {
    value.try_into().unwrap_or(i64::MAX)
}

fn nulls<T>(values: &[Option<T>]) -> Option<Vec<u8>> {
    let byte =
        |eight: &[Option<T>]| eight.iter().rev().fold(0, |bits, value| bits << 1 | u8::from(value.is_none()));
    Some(values.chunks(8).map(byte).collect())
}

impl Column {
    pub fn integers(name: &'static str, values: impl IntoIterator<Item: Into<Option<u64>>>) -> Self {
        Self { name, values: Values::Integers(values.into_iter().map(Into::into).collect()) }
    }

    pub fn texts(name: &'static str, values: impl IntoIterator<Item: Into<Option<String>>>) -> Self {
        Self { name, values: Values::Texts(values.into_iter().map(Into::into).collect()) }
    }

    pub fn emptied(&self) -> Self {
        let values = match self.values {
            Values::Integers(_) => Values::Integers(Vec::new()),
            Values::Texts(_) => Values::Texts(Vec::new()),
            Values::Timestamps(_) => Values::Timestamps(Vec::new()),
            Values::Flags(_) => Values::Flags(Vec::new()),
        };
        Self { name: self.name, values }
    }

    pub(super) fn description(&self, position: i32) -> tcli::ColumnDescription {
        let id = match self.values {
            Values::Integers(_) => tcli::TypeId::BIGINT,
            Values::Texts(_) => tcli::TypeId::STRING,
            Values::Timestamps(_) => tcli::TypeId::TIMESTAMP,
            Values::Flags(_) => tcli::TypeId::BOOLEAN,
        };
        let entries = vec![tcli::TypeEntry { primitive: tcli::PrimitiveType { id } }];
        tcli::ColumnDescription {
            name: self.name.into(),
            type_description: tcli::TypeDescription { entries },
            position,
            comment: String::new(),
        }
    }

    pub(super) fn to_wire(&self) -> tcli::Column {
        match &self.values {
            Values::Integers(values) => tcli::Column::Bigint(tcli::LongColumn {
                values: Some(values.iter().map(|value| value.map_or(0, signed)).collect()),
                nulls: nulls(values),
            }),
            Values::Texts(values) | Values::Timestamps(values) => tcli::Column::Text(tcli::BytesColumn {
                values: Some(values.iter().map(|text| text.clone().unwrap_or_default().into()).collect()),
                nulls: nulls(values),
            }),
            Values::Flags(values) => tcli::Column::Boolean(tcli::BoolColumn {
                values: Some(values.clone()),
                nulls: Some(vec![0; values.len().div_ceil(8)]),
            }),
        }
    }

    pub(super) fn cells(&self) -> Vec<tcli::Cell> {
        let integer = |value: &Option<u64>| tcli::Cell::Bigint(tcli::LongCell { value: value.map(signed) });
        let text =
            |text: &Option<String>| tcli::Cell::Text(tcli::TextCell { value: text.clone().map(Into::into) });
        let flag = |&flag: &bool| tcli::Cell::Boolean(tcli::BoolCell { value: Some(flag) });
        match &self.values {
            Values::Integers(values) => values.iter().map(integer).collect(),
            Values::Texts(values) | Values::Timestamps(values) => values.iter().map(text).collect(),
            Values::Flags(values) => values.iter().map(flag).collect(),
        }
    }
}
