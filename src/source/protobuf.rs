//! Protobuf fields from a slice, without a schema and without allocating.

/// A field's number, and its value as a varint or as bytes.
#[inline(always)]
pub fn field<'a>(bytes: &mut &'a [u8]) -> Option<(u64, u64, &'a [u8])> {
    let tag = varint(bytes)?;
    let length = match tag & 7 {
        0 => return Some((tag >> 3, varint(bytes)?, &[])),
        1 => 8,
        2 => usize::try_from(varint(bytes)?).ok()?,
        5 => 4,
        _ => return None,
    };
    Some((tag >> 3, 0, bytes.split_off(..length)?))
}

#[inline(always)]
pub fn varint(bytes: &mut &[u8]) -> Option<u64> {
    let (mut value, mut shift) = (0, 0);
    while shift < 64 {
        let byte = *bytes.split_off_first()?;
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(value);
        }
        shift += 7;
    }
    None
}

/// A tag and a length take at most this many bytes together.
pub const MAX_HEADER_BYTES: usize = 20;

/// The number of the length-delimited field that `head` begins with, and the field's size with its header.
pub fn length_delimited(head: &[u8]) -> Option<(u64, u64)> {
    let mut rest = head;
    let tag = varint(&mut rest).filter(|tag| tag & 7 == 2)?;
    let length = varint(&mut rest)?;
    Some((tag >> 3, length.saturating_add((head.len() - rest.len()) as u64)))
}

/// A message's fields as far as they are whole, each with its bytes if it has a length.
pub fn fields(mut bytes: &[u8]) -> impl Iterator<Item = (u64, Option<&[u8]>)> {
    std::iter::from_fn(move || {
        let has_length = bytes.first()? & 7 == 2;
        field(&mut bytes).map(|(number, _, value)| (number, has_length.then_some(value)))
    })
}

/// The start of a message's first field, if that has this number and a length. Its end may be missing.
pub fn enter(mut bytes: &[u8], number: u64) -> Option<&[u8]> {
    (varint(&mut bytes)? == number << 3 | 2).then_some(())?;
    varint(&mut bytes).map(|length| &bytes[..bytes.len().min(usize::try_from(length).unwrap_or(usize::MAX))])
}
