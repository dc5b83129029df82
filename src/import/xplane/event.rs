//! One XEvent, decoded in place. This runs for every event, and prost would allocate for each.

use crate::source::protobuf::field;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value<'a> {
    None,
    Real(f64),
    Unsigned(u64),
    Signed(i64),
    Text(&'a [u8]),
    Blob(usize),
    /// The id of the stat whose name is the text.
    Reference(i64),
}

#[derive(Default)]
pub struct Event {
    pub metadata_id: i64,
    pub offset: i64,
    pub duration: i64,
    /// It sums several events, and has no place in time.
    pub is_total: bool,
}

impl Event {
    /// Gives each stat's id and value to `stat`. None if the bytes are malformed.
    #[inline]
    pub fn decode<'a>(mut bytes: &'a [u8], mut stat: impl FnMut(i64, Value<'a>)) -> Option<Event> {
        let mut event = Event::default();
        while !bytes.is_empty() {
            match field(&mut bytes)? {
                (1, id, _) => event.metadata_id = id as i64,
                (2, offset, _) => event.offset = offset as i64,
                (3, duration, _) => event.duration = duration as i64,
                (4, _, bytes) => decode_stat(bytes).map(|(id, value)| stat(id, value))?,
                (5, ..) => event.is_total = true,
                _ => {}
            }
        }
        Some(event)
    }
}

#[inline(always)]
fn decode_stat(mut bytes: &[u8]) -> Option<(i64, Value<'_>)> {
    let (mut id, mut value) = (0, Value::None);
    while !bytes.is_empty() {
        match field(&mut bytes)? {
            (1, number, _) => id = number as i64,
            (2, _, real) => value = Value::Real(f64::from_le_bytes(real.try_into().ok()?)),
            (3, number, _) => value = Value::Unsigned(number),
            (4, number, _) => value = Value::Signed(number as i64),
            (5, _, text) => value = Value::Text(text),
            (6, _, blob) => value = Value::Blob(blob.len()),
            (7, number, _) => value = Value::Reference(number as i64),
            _ => {}
        }
    }
    Some((id, value))
}
