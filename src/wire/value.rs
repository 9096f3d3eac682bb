//! Thrift values as a tree. The few TCLIService structs that we use are read and built by field id.

use bytes::Bytes;
use thrift::TConfiguration;
use thrift::protocol::{
    TBinaryInputProtocol, TBinaryOutputProtocol, TFieldIdentifier, TInputProtocol, TListIdentifier,
    TMessageIdentifier, TMessageType, TOutputProtocol, TType,
};

use super::Error;

/// Of one struct. It bounds the search for a repeated one.
const MAX_FIELDS: usize = 256;

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Bool(bool),
    I16(i16),
    I32(i32),
    I64(i64),
    Double(f64),
    Bytes(Vec<u8>),
    Struct(Vec<(i16, Value)>),
    List(TType, Vec<Value>),
}

impl Value {
    pub fn text(text: &str) -> Self {
        Self::Bytes(text.into())
    }

    pub fn fields<const N: usize>(fields: [(i16, Self); N]) -> Self {
        Self::Struct(fields.into())
    }

    /// Follows field ids down through structs.
    pub fn at(&self, path: &[i16]) -> Option<&Self> {
        path.iter().try_fold(self, |value, id| match value {
            Self::Struct(fields) => fields.iter().find(|(field, _)| field == id).map(|(_, value)| value),
            _ => None,
        })
    }

    /// The one field of a union.
    pub fn variant(&self) -> Option<&Self> {
        let Self::Struct(fields) = self else { return None };
        fields.first().map(|(_, value)| value)
    }

    pub fn integer(&self) -> Option<i64> {
        match *self {
            Self::I16(n) => Some(n.into()),
            Self::I32(n) => Some(n.into()),
            Self::I64(n) => Some(n),
            _ => None,
        }
    }

    pub fn bytes(&self) -> Option<&[u8]> {
        if let Self::Bytes(bytes) = self { Some(bytes) } else { None }
    }

    pub fn str(&self) -> Option<&str> {
        std::str::from_utf8(self.bytes()?).ok()
    }

    pub fn items(&self) -> &[Self] {
        if let Self::List(_, items) = self { items } else { &[] }
    }

    pub fn kind(&self) -> TType {
        match self {
            Self::Bool(_) => TType::Bool,
            Self::I16(_) => TType::I16,
            Self::I32(_) => TType::I32,
            Self::I64(_) => TType::I64,
            Self::Double(_) => TType::Double,
            Self::Bytes(_) => TType::String,
            Self::Struct(_) => TType::Struct,
            Self::List(..) => TType::List,
        }
    }
}

/// Reads a whole message that a [`super::scan::Scanner`] has walked, so its lengths and depth are true.
pub struct Decoder<'a> {
    input: TBinaryInputProtocol<&'a [u8]>,
    /// A value takes many times its size on the wire, so their number is bounded too.
    values_left: usize,
    keeps_lists: bool,
}

impl<'a> Decoder<'a> {
    pub fn new(message: &'a [u8], max_values: usize, keeps_lists: bool) -> Self {
        let input = TBinaryInputProtocol::with_config(message, true, TConfiguration::no_limits());
        Self { input, values_left: max_values, keeps_lists }
    }

    pub fn header(&mut self) -> Result<TMessageIdentifier, Error> {
        Ok(self.input.read_message_begin()?)
    }

    pub fn body(&mut self) -> Result<Value, Error> {
        self.value(TType::Struct)?.ok_or(Error::Malformed("no body"))
    }

    /// `None` for a value that we have no use for.
    fn value(&mut self, kind: TType) -> Result<Option<Value>, Error> {
        self.values_left = self.values_left.checked_sub(1).ok_or(Error::Malformed("too many values"))?;
        Ok(Some(match kind {
            TType::Bool => Value::Bool(self.input.read_byte()? == 1),
            TType::I08 => Value::I16(self.input.read_i8()?.into()),
            TType::I16 => Value::I16(self.input.read_i16()?),
            TType::I32 => Value::I32(self.input.read_i32()?),
            TType::I64 => Value::I64(self.input.read_i64()?),
            TType::Double => Value::Double(self.input.read_double()?),
            TType::String => Value::Bytes(self.input.read_bytes()?),
            TType::Struct => {
                let (mut fields, mut passed_over) = (Vec::new(), Vec::new());
                while let TFieldIdentifier { field_type, id: Some(id), .. } = self.input.read_field_begin()?
                    && field_type != TType::Stop
                {
                    // Which of the two Spark would act on depends on their types.
                    if fields.iter().any(|(known, _)| *known == id) || passed_over.contains(&id) {
                        return Err(Error::Malformed("a field that comes twice"));
                    } else if fields.len() + passed_over.len() == MAX_FIELDS {
                        return Err(Error::Malformed("too many fields"));
                    }
                    match self.value(field_type)? {
                        Some(value) => fields.push((id, value)),
                        None => passed_over.push(id),
                    }
                }
                Value::Struct(fields)
            }
            TType::List if self.keeps_lists => {
                let (list, mut items) = (self.input.read_list_begin()?, Vec::new());
                for _ in 0..list.size {
                    items.extend(self.value(list.element_type)?);
                }
                Value::List(list.element_type, items)
            }
            other => return Ok(self.input.skip(other).map(|()| None)?),
        }))
    }
}

impl From<thrift::Error> for Error {
    fn from(_: thrift::Error) -> Self {
        Self::Malformed("a message that Thrift cannot read")
    }
}

pub fn encode(method: &str, kind: TMessageType, sequence: i32, body: &Value) -> Bytes {
    let mut buffer = Vec::new();
    let mut output = TBinaryOutputProtocol::with_config(&mut buffer, true, TConfiguration::no_limits());
    let header = TMessageIdentifier::new(method, kind, sequence);
    // Writing to memory does not fail.
    let _ = output.write_message_begin(&header).and_then(|()| write(&mut output, body));
    buffer.into()
}

fn write(output: &mut impl TOutputProtocol, value: &Value) -> thrift::Result<()> {
    match value {
        Value::Bool(value) => output.write_bool(*value),
        Value::I16(value) => output.write_i16(*value),
        Value::I32(value) => output.write_i32(*value),
        Value::I64(value) => output.write_i64(*value),
        Value::Double(value) => output.write_double(*value),
        Value::Bytes(value) => output.write_bytes(value),
        Value::Struct(fields) => {
            for (id, field) in fields {
                output.write_field_begin(&TFieldIdentifier {
                    name: None,
                    field_type: field.kind(),
                    id: Some(*id),
                })?;
                write(output, field)?;
            }
            output.write_field_stop()
        }
        Value::List(kind, items) => {
            output.write_list_begin(&TListIdentifier::new(*kind, items.len() as i32))?;
            items.iter().try_for_each(|item| write(output, item))
        }
    }
}
