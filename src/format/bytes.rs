//! Takes values off the front of some bytes. Each function gives `None` where they end too soon.

/// Seven bits to a byte, the lowest first, as Thrift, Protocol Buffers and Avro have it.
pub(super) fn varint(bytes: &mut &[u8]) -> Option<u64> {
    let mut number = 0;
    for shift in (0..u64::BITS).step_by(7) {
        let byte = bytes.split_off_first()?;
        number |= u64::from(byte & 0x7F) << shift;
        if byte & 0x80 == 0 {
            return Some(number);
        }
    }
    None
}

/// A [`varint`] in zigzag encoding: the lowest bit is the sign.
pub(super) fn signed_varint(bytes: &mut &[u8]) -> Option<i64> {
    varint(bytes).map(|number| (number >> 1).cast_signed() ^ -(number & 1).cast_signed())
}

pub(super) fn take<'b>(bytes: &mut &'b [u8], count: u64) -> Option<&'b [u8]> {
    bytes.split_off(..usize::try_from(count).ok()?)
}

/// Takes a [`varint`], and then as many bytes as it gives.
pub(super) fn with_length<'b>(bytes: &mut &'b [u8]) -> Option<&'b [u8]> {
    let length = varint(bytes)?;
    take(bytes, length)
}
