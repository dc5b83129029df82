//! Takes a run's files in a fixed order, whoever reads them, since links name events by their place in it.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::assemble::Assembly;
use super::{Unusable, parcel, read};
use crate::model::{Code, Health, Map, Run};
use crate::source::{self, CaptureFile, Catalogue, Input, PassedOver, RunFiles};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Clocks {
    /// Hosts are moved so that their collectives end together.
    #[default]
    Aligned,
    AsRecorded,
}

pub struct Loading {
    run: RunFiles,
    notes: Health,
    clocks: Clocks,
    assembly: Assembly,
    unread: VecDeque<CaptureFile>,
    failures: Vec<String>,
    /// By input, those that came before their turn.
    early: Map<u32, Vec<u8>>,
    awaited: Vec<u32>,
}

/// Reads one run, with no help.
pub fn load(inputs: &[Input], catalogue: &Catalogue, run: &RunFiles) -> Result<Run, String> {
    Loading::new(catalogue, run, Clocks::Aligned).finish(inputs)
}

impl Loading {
    pub fn new(catalogue: &Catalogue, run: &RunFiles, clocks: Clocks) -> Loading {
        let mut notes = catalogue.notes_on(run);
        note_passed_over(&mut notes, &catalogue.passed_over);
        let (unread, awaited) = (
            run.in_reading_order().into(),
            parcel::files_to_share(run).iter().map(CaptureFile::input).collect(),
        );
        Loading {
            run: run.clone(),
            notes,
            clocks,
            assembly: Assembly::default(),
            unread,
            failures: Vec::new(),
            early: Map::default(),
            awaited,
        }
    }

    /// Takes what `parcel::pack` made of one of the `parcel::files_to_share`.
    pub fn take(&mut self, inputs: &[Input], input: u32, parcel: Vec<u8>) {
        self.early.insert(input, parcel);
        self.advance(inputs);
    }

    fn advance(&mut self, inputs: &[Input]) {
        while let Some(input) = self.unread.front().map(CaptureFile::input) {
            let parcel = self.early.remove(&input);
            if parcel.is_none() && self.awaited.contains(&input) {
                return;
            }
            let count = self.unread.iter().take_while(|file| file.input() == input).count();
            let files: Vec<CaptureFile> = self.unread.drain(..count).collect();
            if let Some(capture) = parcel.and_then(|parcel| parcel::unpack(&parcel)) {
                self.add(&files[0], Ok(capture));
                continue;
            }
            for (file, cause) in
                source::read_files(inputs, &files, |file, mut stream| self.add(file, read(file, &mut stream)))
            {
                self.failures.push(format!("{} could not be read: {cause}. Choose it again.", file.path));
            }
        }
    }

    fn add(&mut self, file: &CaptureFile, capture: Result<super::Capture, Unusable>) {
        let result = capture.and_then(|capture| self.assembly.add(capture, file));
        self.failures.extend(result.err().map(|why| format!("{} {why}", file.path).trim_end().to_owned()));
    }

    /// Reads whatever has not come. It fails only if no file is usable, with a line for each.
    pub fn finish(mut self, inputs: &[Input]) -> Result<Run, String> {
        self.awaited.clear();
        self.advance(inputs);
        let mut failures = self.failures;
        if failures.len() == self.run.files.len() {
            return Err(failures.join("\n"));
        }
        let mut run = self.assembly.finish(&self.run.name, self.clocks);
        if !self.run.has_only_graphs()
            && run.slices.start.is_empty()
            && run.counters.is_empty()
            && run.allocators.is_empty()
            && run.stated.is_empty()
            && run.metrics.gauges.is_empty()
            && run.programs.is_empty()
        {
            failures.push(format!(
                "{} holds only empty summaries or timelines. Open the *.xplane.pb that they were made from, or all of the job's folder.",
                run.name
            ));
            return Err(failures.join("\n"));
        }
        failures.into_iter().for_each(|failure| run.health.note(Code::UnusableFile, 1, failure));
        run.health.extend(self.notes);
        Ok(run)
    }
}

fn note_passed_over(health: &mut Health, passed_over: &[PassedOver]) {
    let (problems, others): (Vec<_>, Vec<_>) = passed_over.iter().partition(|file| file.is_problem);
    for failure in problems.into_iter().map(PassedOver::explain) {
        health.note(Code::UnusableFile, 1, failure);
    }
    if !others.is_empty() {
        const MOST_NAMED: usize = 10;
        let names: Vec<&str> =
            others.iter().take(MOST_NAMED).map(|file| source::file_name(&file.path)).collect();
        let rest = if others.len() > MOST_NAMED { " and others" } else { "" };
        health.note(Code::PassedOver, others.len() as u64, format!("They are {}{rest}.", names.join(", ")));
    }
}
