//! Reads SageMaker's system metrics: an object for each sample, normally one on each line.

use model::{Code, Map, units};
use source::Stream;

use super::scan::{Cursor, Scan, ScanError, Value};
use crate::capture::{Capture, Sampling};
use crate::error::ImportError;
use crate::readings::{self, Readings, SeriesName};
use crate::timestamps::{SECOND_NANOS, scaled_decimal};
use crate::whole_file::read_whole;

pub const FORMAT: &str = "SageMaker system metrics";

/// The text of a series' latest sample, around its value and its time. A node writes its series in the same order each
/// time, and comparing a sample with the expected text is several times faster than scanning it.
#[derive(Default)]
struct Pattern<'a> {
    texts: [&'a [u8]; 3],
    is_value_first: bool,
    /// The series whose sample followed.
    next: usize,
}

impl<'a> Pattern<'a> {
    fn of(text: &'a [u8], sample: &Sample<'a>) -> Option<Pattern<'a>> {
        let range = |value: Value| {
            let start = (value.bytes().as_ptr() as usize).checked_sub(text.as_ptr() as usize)?;
            Some(start..start + value.bytes().len())
        };
        let (value, time) = (range(sample.value)?, range(sample.time)?);
        let is_value_first = value.start < time.start;
        let (first, second) = if is_value_first { (value, time) } else { (time, value) };
        let texts = [text.get(..first.start)?, text.get(first.end..second.start)?, text.get(second.end..)?];
        Some(Pattern { texts, is_value_first, next: 0 })
    }

    /// Returns the value, the time and the sample's length.
    fn read(&self, text: &'a [u8]) -> Option<(f64, &'a [u8], usize)> {
        let number = |text: &'a [u8]| {
            text.split_at_checked(text.iter().position(|byte| !matches!(byte, b'0'..=b'9' | b'.'))?)
        };
        let (first, rest) = number(text.strip_prefix(self.texts[0])?)?;
        let (second, rest) = number(rest.strip_prefix(self.texts[1])?)?;
        let length = text.len() - rest.strip_prefix(self.texts[2])?.len();
        let (value, time) = if self.is_value_first { (first, second) } else { (second, first) };
        Some((
            str::from_utf8(value).ok()?.parse().ok().filter(|value: &f64| value.is_finite())?,
            time,
            length,
        ))
    }
}

#[derive(Default)]
struct Sample<'a> {
    kind: Value<'a>,
    name: Value<'a>,
    dimension: Value<'a>,
    node: Value<'a>,
    value: Value<'a>,
    time: Value<'a>,
}

pub fn read(stream: &mut Stream) -> Result<Capture, ImportError> {
    let bytes = read_whole(stream)?;
    let mut capture = Capture { format: FORMAT, sampling: Sampling::Job, ..Capture::default() };
    let (mut indices, mut latest_time) = (Map::<[&[u8]; 4], usize>::default(), (&[][..], None));
    let (mut readings, mut at) = (Readings::default(), 0);
    let (mut patterns, mut previous) = (Vec::<Pattern>::new(), 0);
    // Samples that were taken together share a timestamp, which is parsed once.
    let mut parse_time = |text| {
        if latest_time.0 != text {
            latest_time = (text, scaled_decimal(text, SECOND_NANOS));
        }
        latest_time.1
    };
    // Brackets and commas are skipped too, in case the samples were put into an array.
    while let Some(skipped) = bytes[at..].iter().position(|byte| !b" \t\r\n,[]".contains(byte)) {
        let start = at + skipped;
        if let Some(series) = patterns.get(previous).map(|pattern| pattern.next)
            && let Some((value, time, length)) = patterns[series].read(&bytes[start..])
            && let Some(time) = parse_time(time)
        {
            readings.series[series].push((time, value));
            (at, previous) = (start + length, series);
            continue;
        }
        let mut sample = Sample::default();
        let line = || {
            format!("line {}", units::count(1 + memchr::memchr_iter(b'\n', &bytes[..start]).count() as u64))
        };
        let mut cursor = Cursor::new(&bytes[start..], true);
        let result = sample.read(&mut cursor);
        let (Ok(()), Some(time)) = (result, parse_time(sample.time.bytes())) else {
            let next = memchr::memchr(b'{', &bytes[start + 1..]).map(|next| start + 1 + next);
            match (next, result) {
                (None, Err(ScanError::Incomplete)) => {
                    let detail = format!("Its last sample, on {}, is partial and was left out.", line());
                    capture.health.note(Code::Truncated, 1, detail);
                }
                _ => capture.health.count(Code::SkippedLines, line),
            }
            at = next.unwrap_or(bytes.len());
            continue;
        };
        at = start + cursor.at;
        match sample.value.parse().filter(|value: &f64| value.is_finite()) {
            Some(value) => {
                let key = [sample.kind, sample.name, sample.dimension, sample.node].map(Value::bytes);
                let place = *indices.entry(key).or_insert_with(|| readings.series_index(sample.series()));
                readings.series[place].push((time, value));
                patterns.resize_with(readings.series.len(), Pattern::default);
                patterns[place] = Pattern {
                    next: patterns[place].next,
                    ..Pattern::of(&bytes[start..at], &sample).unwrap_or_default()
                };
                patterns[std::mem::replace(&mut previous, place)].next = place;
            }
            None if sample.value == Value::Null => capture.health.count(Code::MissingReadings, line),
            None => capture.health.count(Code::UnreadableValue, line),
        }
    }
    capture.zero = readings.rebase_times(&mut capture.health);
    capture.readings = readings;
    Ok(capture)
}

impl<'a> Sample<'a> {
    fn read(&mut self, cursor: &mut Cursor<'a>) -> Scan<()> {
        cursor.object(|cursor, key| {
            // An object here is the next sample, which follows a truncated one.
            let value =
                if cursor.peek()? == b'{' { Err(ScanError::Malformed) } else { cursor.strict_value() }?;
            match key {
                b"Type" => self.kind = value,
                b"Name" => self.name = value,
                b"Dimension" => self.dimension = value,
                b"NodeId" => self.node = value,
                b"Value" => self.value = value,
                b"Timestamp" => self.time = value,
                _ => {}
            }
            Ok(())
        })
    }

    /// For a core or a GPU, `Dimension` names the metric. For everything else, `Name` does.
    fn series(&self) -> SeriesName {
        let [kind, name, dimension] = [self.kind, self.name, self.dimension].map(Value::text);
        let is_core_or_gpu = matches!(kind.as_str(), "cpu" | "gpu") || name.is_empty();
        let (metric, member) =
            if is_core_or_gpu && !dimension.is_empty() { (dimension, name) } else { (name, dimension) };
        let metric = readings::metric(if metric.is_empty() { &kind } else { &metric }, "", false);
        SeriesName { node: self.node.text(), metric, member }
    }
}
