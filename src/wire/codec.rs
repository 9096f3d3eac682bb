//! Turns whole messages into the generated structs and back, with the checks that Thrift's reader lacks.

use bytes::Bytes;
use thrift::TConfiguration;
use thrift::protocol::{
    TBinaryInputProtocol, TBinaryOutputProtocol, TFieldIdentifier, TInputProtocol, TListIdentifier,
    TMapIdentifier, TMessageIdentifier, TOutputProtocol, TSerializable, TSetIdentifier, TStructIdentifier,
    TType,
};

use super::Error;
use super::scan::MAX_DEPTH;

/// The field of a call's body that holds the request.
pub const REQUEST_FIELD: i16 = 1;
/// The field of a reply's body that holds the response.
pub const RESPONSE_FIELD: i16 = 0;

/// The most fields in one struct. It bounds the search for a repeated field.
const MAX_FIELDS: usize = 256;

/// Thrift's binary reader over one message. It refuses a repeated field, and allocates only in
/// proportion to the message's length and to `max_values`.
pub struct Decoder<'a> {
    input: TBinaryInputProtocol<&'a [u8]>,
    length: usize,
    /// A field or list item takes many times its size on the wire, so their number is bounded too.
    values_left: usize,
    /// For each open struct, outermost first: a `None`, and then the ids of the fields read so far.
    field_ids: Vec<Option<i16>>,
}

impl<'a> Decoder<'a> {
    pub fn new(message: &'a [u8], max_values: usize) -> Self {
        // This bounds a declared length, which Thrift allocates before it reads.
        let limits = TConfiguration::builder()
            .max_message_size(None)
            .max_frame_size(None)
            .max_container_size(None)
            .max_string_size(Some(message.len()))
            .max_recursion_depth(Some(MAX_DEPTH));
        Self {
            input: TBinaryInputProtocol::with_config(message, true, limits.build().unwrap_or_default()),
            length: message.len(),
            values_left: max_values,
            field_ids: Vec::new(),
        }
    }

    /// How many bytes have been read.
    pub fn position(&self) -> usize {
        self.length - self.input.transport.len()
    }

    /// Reads a message's body, and returns the struct in its field `id`.
    pub fn body<T: TSerializable>(&mut self, id: i16) -> Result<Option<T>, Error> {
        let mut value = None;
        self.read_struct_begin()?;
        while let Some((field, kind)) = self.next_field()? {
            if (field, kind) == (id, TType::Struct) {
                value = Some(T::read_from_in_protocol(self)?);
            } else {
                self.skip(kind)?;
            }
        }
        self.read_struct_end()?;
        Ok(value)
    }

    /// The id and type of the open struct's next field, or `None` at its end.
    pub fn next_field(&mut self) -> thrift::Result<Option<(i16, TType)>> {
        let field = self.read_field_begin()?;
        Ok(field.id.filter(|_| field.field_type != TType::Stop).map(|id| (id, field.field_type)))
    }

    fn count_values(&mut self, count: usize) -> thrift::Result<()> {
        self.values_left = self.values_left.checked_sub(count).ok_or_else(|| malformed("too many values"))?;
        Ok(())
    }
}

macro_rules! unchanged {
    ($($method:ident -> $value:ty),* $(,)?) => {$(
        fn $method(&mut self) -> thrift::Result<$value> {
            self.input.$method()
        }
    )*};
}

impl TInputProtocol for Decoder<'_> {
    fn read_struct_begin(&mut self) -> thrift::Result<Option<TStructIdentifier>> {
        // One allocation is then enough for a usual call.
        self.field_ids.reserve(32_usize.saturating_sub(self.field_ids.len()));
        self.field_ids.push(None);
        self.input.read_struct_begin()
    }

    fn read_struct_end(&mut self) -> thrift::Result<()> {
        while let Some(Some(_)) = self.field_ids.pop() {}
        self.input.read_struct_end()
    }

    fn read_field_begin(&mut self) -> thrift::Result<TFieldIdentifier> {
        let field = self.input.read_field_begin()?;
        if field.field_type != TType::Stop {
            let earlier = self.field_ids.rsplit(Option::is_none).next().unwrap_or_default();
            // If a field came twice, their types would decide which value Spark acts on.
            if earlier.contains(&field.id) {
                return Err(malformed("a field that comes twice"));
            } else if earlier.len() == MAX_FIELDS {
                return Err(malformed("too many fields"));
            }
            self.field_ids.push(field.id);
            self.count_values(1)?;
        }
        Ok(field)
    }

    /// The generated code allocates for the declared number of items.
    fn read_list_begin(&mut self) -> thrift::Result<TListIdentifier> {
        let list = self.input.read_list_begin()?;
        self.count_values(list.size.try_into().unwrap_or(usize::MAX))?;
        Ok(list)
    }

    /// Java takes only 1 for true, where Thrift's Rust reader takes all but 0.
    fn read_bool(&mut self) -> thrift::Result<bool> {
        Ok(self.input.read_byte()? == 1)
    }

    /// A skipped struct is checked like any other. A skipped container takes no memory, so it may
    /// have any number of items.
    fn skip(&mut self, kind: TType) -> thrift::Result<()> {
        if kind != TType::Struct {
            return self.input.skip(kind);
        }
        self.read_struct_begin()?;
        while let Some((_, kind)) = self.next_field()? {
            self.skip(kind)?;
        }
        self.read_struct_end()
    }

    unchanged! {
        read_message_begin -> TMessageIdentifier,
        read_message_end -> (),
        read_field_end -> (),
        read_byte -> u8,
        read_i8 -> i8,
        read_i16 -> i16,
        read_i32 -> i32,
        read_i64 -> i64,
        read_double -> f64,
        read_uuid -> uuid::Uuid,
        read_bytes -> Vec<u8>,
        read_string -> String,
        read_list_end -> (),
        read_set_begin -> TSetIdentifier,
        read_set_end -> (),
        read_map_begin -> TMapIdentifier,
        read_map_end -> (),
    }
}

/// Begins a list for the generated code. Items of another type are skipped, which leaves it empty.
pub fn read_list_of(input: &mut dyn TInputProtocol, item: TType) -> thrift::Result<TListIdentifier> {
    let list = input.read_list_begin()?;
    if list.element_type == item {
        return Ok(list);
    }
    (0..list.size).try_for_each(|_| input.skip(list.element_type))?;
    Ok(TListIdentifier::new(item, 0))
}

fn malformed(reason: &'static str) -> thrift::Error {
    thrift::Error::User(Box::new(Error::Malformed(reason)))
}

impl From<thrift::Error> for Error {
    fn from(error: thrift::Error) -> Self {
        if let thrift::Error::User(own) = error
            && let Ok(own) = own.downcast()
        {
            return *own;
        }
        Self::Malformed("a message that Thrift cannot read")
    }
}

/// A message whose body is what `write_body` writes.
pub fn encode_with(
    header: &TMessageIdentifier,
    write_body: impl FnOnce(&mut dyn TOutputProtocol) -> thrift::Result<()>,
) -> Bytes {
    let mut buffer = Vec::new();
    let mut output = TBinaryOutputProtocol::with_config(&mut buffer, true, TConfiguration::no_limits());
    // Writing to memory does not fail.
    let _ = output.write_message_begin(header).and_then(|()| write_body(&mut output));
    buffer.into()
}

/// A message whose body has `value` in its field `id`.
pub fn encode(header: &TMessageIdentifier, id: i16, value: &impl TSerializable) -> Bytes {
    encode_with(header, |output| {
        output.write_field_begin(&TFieldIdentifier {
            name: None,
            field_type: TType::Struct,
            id: Some(id),
        })?;
        value.write_to_out_protocol(output)?;
        output.write_field_stop()
    })
}
