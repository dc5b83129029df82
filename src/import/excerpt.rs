//! A part of a run, for one that is too large to load whole.
//!
//! Step markers and the run's first moment can lie anywhere in its files. So these are read twice:
//! for an outline, which holds little else, and then for the events between two times.

use serde::{Deserialize, Serialize};

use super::draft::{Stamp, Wanted};
use crate::model::{HostId, Map, Picos, Run, Span, StepBasis, StepRange, units};
use crate::source::{CaptureFile, Format, RunFiles};

/// Files that are this large in all hold millions of events, and a part is worth reading them twice.
pub const LARGE_RUN_BYTES: u64 = 64 << 20;

/// The default is the whole run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Excerpt {
    /// Ranks by number, or hosts by the names of their files. Empty for all.
    pub hosts: Vec<String>,
    pub steps: Option<StepRange>,
    /// From the start of the whole run, by each host's own clock.
    pub range: Option<Span>,
}

impl Excerpt {
    pub fn needs_outline(&self) -> bool {
        self.steps.is_some() || self.range.is_some()
    }

    /// From what a user typed. Each can be empty.
    pub fn parse(steps: &str, from: &str, to: &str, hosts: &str) -> Result<Excerpt, String> {
        let given = |text: &str| Some(text.trim().to_owned()).filter(|text| !text.is_empty());
        let moment = |text: &str| {
            let parse =
                |text: String| units::parse_duration(&text).ok_or("Give a time with its unit, such as 1.5s.");
            given(text).map(parse).transpose()
        };
        let (from, to) = (moment(from)?, moment(to)?);
        let range = from.or(to).map(|_| Span::new(from.unwrap_or(Picos::MIN), to.unwrap_or(Picos::MAX)));
        if range.is_some_and(|range| range.end < range.start) {
            return Err("The range ends before it starts.".into());
        }
        let steps = given(steps)
            .map(|steps| steps.parse().map_err(|why| format!("For steps, {why}.")))
            .transpose()?;
        Ok(Excerpt { hosts: hosts.split(',').filter_map(given).collect(), steps, range })
    }

    /// The files of its hosts, and those that go with every host. Fails if one of those has none.
    pub fn files_of(&self, run: &RunFiles) -> Result<RunFiles, String> {
        let is_of = |file: &CaptureFile, host: &String| match file.rank {
            Some(rank) => host.trim_start_matches("rank").trim().parse() == Ok(rank),
            None => file.host == *host,
        };
        if let Some(host) = self.hosts.iter().find(|host| !run.files.iter().any(|file| is_of(file, host))) {
            return Err(format!("{} has no rank or host {host}.", run.name));
        }
        let is_wanted = |file: &&CaptureFile| {
            self.hosts.is_empty()
                || matches!(file.format, Format::MetricLog | Format::Program)
                || self.hosts.iter().any(|host| is_of(file, host))
        };
        Ok(RunFiles { files: run.files.iter().filter(is_wanted).cloned().collect(), ..run.clone() })
    }

    /// By the path of each file.
    pub(super) fn windows(&self, outline: &Run) -> Result<Map<String, Wanted>, String> {
        let hosts: Vec<Option<Span>> =
            (0..outline.hosts.len() as HostId).map(|host| self.window(outline, host)).collect();
        let numbers = outline.step_numbers();
        match (self.steps, numbers.iter().min().zip(numbers.iter().max())) {
            (Some(_), _) if outline.step_basis != StepBasis::Marked => {
                return Err(format!("{} marks no steps. Choose a range of time.", outline.name));
            }
            (Some(steps), Some((first, last))) if !numbers.iter().any(|&number| steps.contains(number)) => {
                return Err(format!(
                    "{} has no step {steps}: its steps are {first} to {last}.",
                    outline.name
                ));
            }
            _ => {}
        }
        let wanted = outline.sources.iter().filter_map(|source| {
            let window = hosts[source.host as usize].unwrap_or(Span::new(Picos::MIN, Picos::MIN));
            let written = |time: Picos| {
                Stamp::from_picos(source.written_zero + i128::from(time) - i128::from(source.offset))
            };
            Some((source.path.clone(), Wanted::Between(written(window.start)?, written(window.end)?)))
        });
        Ok(wanted.collect())
    }

    /// A device lags behind its host, so it runs on to just before the end of the next step.
    fn window(&self, outline: &Run, host: HostId) -> Option<Span> {
        let range = self.range.unwrap_or(Span::ALL);
        let Some(wanted) = self.steps else { return Some(range) };
        let steps =
            || outline.steps.iter().filter_map(|step| Some((step.number, step.on_host(host)?.marked)));
        let own = steps()
            .filter(|(number, _)| wanted.contains(*number))
            .map(|(_, span)| span)
            .reduce(Span::hull)?;
        let next = steps().map(|(_, span)| span.end).filter(|&end| end > own.end).min();
        Span::new(own.start, next.map_or(Picos::MAX, |end| end - 1)).clip(range)
    }

    pub fn describe(&self) -> String {
        let moment = |time: Picos, open: &str| {
            if time.unsigned_abs() >= Picos::MAX as u64 { open.into() } else { units::duration(time) }
        };
        let parts = [
            self.steps.map(|steps| format!("steps {steps}")),
            self.range.map(|range| {
                format!("{} to {}", moment(range.start, "the start"), moment(range.end, "the end"))
            }),
            (!self.hosts.is_empty()).then(|| format!("the ranks or hosts {}", self.hosts.join(", "))),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(", of ")
    }
}
