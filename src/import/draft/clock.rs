//! From a file's own timestamps, which may count from 1970, to offsets that fit `Picos`.

use super::{Draft, LONGEST_DURATION};
use crate::model::{Code, Counter, DAY, EventNumber, MICROSECOND, MaybeIndex, Picos};

/// With the longest duration on top, this much either side of the middle still fits `Picos`.
const FURTHEST_MICROS: i64 = 45 * DAY / MICROSECOND;
/// If everything else starts later than this, a start of 0 is no real time.
const HOUR_MICROS: i64 = 3_600_000_000;
const MEDIAN_SAMPLES: u32 = 1001;

/// A time as a file writes it, without loss.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Stamp {
    pub micros: i64,
    /// Below a million.
    pub picos: u32,
}

impl Stamp {
    pub fn from_picos(picos: i128) -> Option<Stamp> {
        let micros = i64::try_from(picos.div_euclid(MICROSECOND.into())).ok()?;
        Some(Stamp { micros, picos: picos.rem_euclid(MICROSECOND.into()) as u32 })
    }

    pub fn plus(self, picos: Picos) -> Option<Stamp> {
        let picos = picos.checked_add(self.picos.into())?;
        let micros = self.micros.checked_add(picos.div_euclid(MICROSECOND))?;
        Some(Stamp { micros, picos: picos.rem_euclid(MICROSECOND) as u32 })
    }

    /// The stamp as a duration, if it is a plausible one.
    pub fn as_duration(self) -> Option<Picos> {
        let picos = self.micros.checked_mul(MICROSECOND)?.checked_add(self.picos.into())?;
        (0..=LONGEST_DURATION).contains(&picos).then_some(picos)
    }
}

#[derive(Clone, Copy)]
pub struct Clock {
    zero_micros: i64,
}

impl Clock {
    pub fn offset(self, stamp: Stamp) -> Option<Picos> {
        let micros = stamp.micros.checked_sub(self.zero_micros)?;
        (micros.checked_abs()? <= FURTHEST_MICROS).then(|| micros * MICROSECOND + Picos::from(stamp.picos))
    }
}

impl Draft {
    /// Turns starts into offsets from the median start, so that a wild timestamp costs only its own
    /// event. `base` is added to the file's times to get Unix picoseconds.
    pub fn settle(&mut self, base: i128) -> Clock {
        let events = &self.capture.events;
        let stride = (events.start.len() / MEDIAN_SAMPLES).max(1) as usize;
        let mut starts: Vec<i64> = self.timed().step_by(stride).map(|event| events.start[event]).collect();
        starts.sort_unstable();
        let first_sample = self.series.values().flatten().next().map_or(0, |(time, _)| time.micros);
        let clock = Clock { zero_micros: starts.get(starts.len() / 2).copied().unwrap_or(first_sample) };
        self.set_aside_untimed(clock);

        for (event, picos) in (0..).zip(std::mem::take(&mut self.fractions).drain()) {
            let events = &mut self.capture.events;
            let offset = clock.offset(Stamp { micros: events.start[event], picos });
            events.start[event] = offset.unwrap_or(0);
            if offset.is_none() && events.track[event].get().is_some() {
                events.track[event] = MaybeIndex::NONE;
                self.count(Code::BadTimestamp, event);
            }
        }
        for ((process, name), stamped) in std::mem::take(&mut self.series) {
            let mut samples = Vec::with_capacity(stamped.len());
            for (time, value) in stamped {
                match clock.offset(time) {
                    Some(time) => samples.push((time, value)),
                    None => self.capture.health.count(Code::BadTimestamp, || format!("the counter {name}")),
                }
            }
            self.counters.push(Counter { process, name, samples });
        }
        self.capture.zero = base + i128::from(clock.zero_micros) * i128::from(MICROSECOND);
        clock
    }

    fn timed(&self) -> impl Iterator<Item = EventNumber> {
        let events = &self.capture.events;
        events.numbers().filter(|&event| {
            events.track[event].get().is_some() && (events.start[event], events.duration[event]) != (0, 0)
        })
    }

    fn set_aside_untimed(&mut self, clock: Clock) {
        let untimed = std::mem::take(&mut self.untimed);
        if untimed.is_empty() {
            return;
        }
        let starts = self.timed().map(|event| self.capture.events.start[event]);
        let first_start = starts.filter(|&micros| clock.offset(Stamp { micros, picos: 0 }).is_some()).min();
        if first_start.is_some_and(|micros| micros > HOUR_MICROS) {
            for event in untimed {
                self.capture.events.track[event] = MaybeIndex::NONE;
                self.count(Code::ZeroTimestamp, event);
            }
        }
    }
}
