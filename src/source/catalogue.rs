//! Lists the runs in a set of inputs, and the files that are no part of any.

use serde::{Deserialize, Serialize};

use super::event_log::{self, is_event_log};
use super::foreign::{self, Foreign};
use super::grouping::{self, Candidate};
use super::metric_log::{self, Layout, Timing};
use super::sagemaker::{self, StartNote};
use super::sniff::{Content, HEAD_BYTES, is_benchmark_log};
use super::trace_head::{TraceHead, value_of};
use super::walk::{Address, Entry, Visitor, is_side_file, walk};
use super::{Fault, Format, GraphFormat, Input, JobPlace, Stream, file_name, folder};
use crate::model::{Arrange, Code, Health, units};

/// How many unusable files a refusal names.
const MOST_NAMED: usize = 8;
/// A larger table that was not picked is more likely a data set than a log.
const LARGEST_FOUND_TABLE: u64 = 64 << 20;
/// Where an event file is not read through, its graph is looked for this far. Writers put it first.
const RECORDS_BEFORE_GRAPH: usize = 8;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Catalogue {
    /// Sorted by name.
    pub runs: Vec<RunFiles>,
    /// They go with every run. With no capture, they are the files of one that is empty.
    pub graphs: Vec<GraphFiles>,
    /// The problems first.
    pub passed_over: Vec<PassedOver>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GraphFiles {
    pub graph: CaptureFile,
    /// Those of a saved model.
    pub variables: Vec<CaptureFile>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunFiles {
    pub name: String,
    pub files: Vec<CaptureFile>,
}

impl RunFiles {
    pub fn has_only_graphs(&self) -> bool {
        self.files.iter().all(|file| file.format == Format::Graph)
    }

    /// Such a run is opened in preference to a snapshot, an event file or summaries that lie near it.
    pub fn has_trace(&self) -> bool {
        self.files.iter().any(CaptureFile::is_trace)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CaptureFile {
    pub path: String,
    pub size: u64,
    pub format: Format,
    /// What to call the file's host if the file itself does not say.
    pub host: String,
    /// As far as its first bytes tell.
    pub rank: Option<u32>,
    /// For a file of a SageMaker job.
    pub job: Option<JobPlace>,
    /// Picked by itself, not found in a folder or an archive.
    pub(crate) is_picked: bool,
    pub(super) address: Address,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PassedOver {
    pub path: String,
    pub size: u64,
    /// Completes "it is ...".
    pub what: String,
    pub advice: String,
    /// The user picked it, or it looks as if it were meant to be a capture.
    pub is_problem: bool,
}

pub fn survey(inputs: &[Input]) -> Catalogue {
    let mut survey = Survey::default();
    let numbered = || (0..).zip(inputs).filter(|(_, input)| !is_side_file(&input.path));
    for (index, input) in numbered() {
        (survey.is_picked, survey.opens_archives) = (input.is_picked, input.is_picked);
        walk(input, index, &mut survey);
    }
    // An archive beside captures is more likely a data set than another capture, and an event file
    // would have to be read through to tell whether it holds one.
    let (archives, logs) =
        (std::mem::take(&mut survey.closed_archives), std::mem::take(&mut survey.closed_logs));
    let has_no_capture = survey.candidates.iter().all(|candidate| candidate.file.format == Format::MetricLog);
    (survey.is_picked, survey.opens_archives) = (false, has_no_capture);
    for (index, input) in numbered().filter(|(index, _)| archives.contains(index)) {
        if survey.opens_archives {
            walk(input, index, &mut survey);
        } else {
            let entry =
                Entry { address: vec![index], path: input.path.clone(), size: input.size, was_picked: false };
            survey.pass_over(&entry, "an archive".into(), "If it holds captures, open it by itself.", false);
        }
    }
    for (index, input) in
        numbered().filter(|(index, _)| survey.opens_archives && logs.contains(index)).collect::<Vec<_>>()
    {
        survey.passed_over.retain(|file| file.path != input.path);
        walk(input, index, &mut survey);
    }
    let (mut runs, repeats) = grouping::group(std::mem::take(&mut survey.candidates), &survey.start_notes);
    for (file, what) in repeats {
        let entry = Entry { address: file.address, path: file.path, size: file.size, was_picked: false };
        survey.pass_over(&entry, what.into(), "", false);
    }
    let graphs = survey.take_graphs();
    if let Some(first) = graphs.first().filter(|_| runs.is_empty()) {
        let name =
            if graphs.len() == 1 { first.graph.path.clone() } else { units::counted(graphs.len(), "graph") };
        runs.push(RunFiles { name, files: graphs.iter().map(|files| files.graph.clone()).collect() });
    }
    survey.passed_over.arrange_by(|a, b| (b.is_problem, &a.path).cmp(&(a.is_problem, &b.path)));
    Catalogue { runs, graphs, passed_over: survey.passed_over }
}

impl Catalogue {
    /// What lies in the folders of a run's ranks, and is no part of it.
    pub fn notes_on(&self, run: &RunFiles) -> Health {
        let traces = |run: &RunFiles| {
            run.files
                .iter()
                .filter(|file| file.format == Format::TraceEvents && file.job.is_none())
                .map(|file| file.path.clone())
                .collect::<Vec<_>>()
        };
        let (own, mut notes) = (traces(run), Health::default());
        let is_beside = |path: &String| own.iter().any(|own| folder(own) == folder(path));
        for file in self
            .passed_over
            .iter()
            .filter(|file| file.what == grouping::COPY_OF_A_RANK && is_beside(&file.path))
        {
            notes.note(Code::RepeatedRank, 1, format!("It is {}.", file.path));
        }
        for other in self.runs.iter().filter(|other| other.name != run.name) {
            let theirs = traces(other);
            if own.len().max(theirs.len()) > 1 && theirs.iter().any(is_beside) {
                notes.note(Code::UnrelatedRuns, 1, format!("{} is a run by itself.", other.name));
            }
        }
        notes
    }

    /// Why there is nothing to open.
    pub fn refusal(&self) -> String {
        let problems = self.passed_over.iter().filter(|file| file.is_problem).count();
        let named = if problems > 0 { problems } else { self.passed_over.len() }.min(MOST_NAMED);
        let mut lines: Vec<String> = self.passed_over[..named].iter().map(PassedOver::explain).collect();
        if problems == 0 {
            let files = units::counted(self.passed_over.len(), "file");
            lines.insert(0, format!("No capture was found among {files}. {}", foreign::GENERAL_ADVICE));
        }
        if self.passed_over.len() > named {
            lines.push(format!(
                "{} passed over.",
                units::counted(self.passed_over.len() - named, "other file")
            ));
        }
        lines.join("\n")
    }
}

impl RunFiles {
    pub fn in_reading_order(&self) -> Vec<CaptureFile> {
        let mut files = self.files.clone();
        files.arrange_by(|a, b| a.address.cmp(&b.address));
        files
    }

    /// About how many bytes opening the run reads.
    pub fn size(&self) -> u64 {
        self.files.iter().fold(0, |sum, file| sum.saturating_add(file.size))
    }
}

impl CaptureFile {
    pub fn is_trace(&self) -> bool {
        matches!(self.format, Format::XPlane | Format::TraceEvents)
    }

    pub fn is_in_archive(&self) -> bool {
        self.address.len() > 1
    }

    /// The place among the inputs of the file, or of the archive that holds it.
    pub fn input(&self) -> u32 {
        self.address.first().copied().unwrap_or(0)
    }
}

impl PassedOver {
    pub fn explain(&self) -> String {
        let advice =
            if self.is_problem || self.advice != foreign::GENERAL_ADVICE { &self.advice } else { "" };
        format!("{} is {}. {advice}", self.path.replace('\n', " "), self.what).trim_end().into()
    }
}

#[derive(Default)]
struct Survey {
    is_picked: bool,
    opens_archives: bool,
    candidates: Vec<Candidate>,
    closed_archives: Vec<u32>,
    closed_logs: Vec<u32>,
    start_notes: Vec<StartNote>,
    graphs: Vec<CaptureFile>,
    variables: Vec<CaptureFile>,
    passed_over: Vec<PassedOver>,
}

impl Survey {
    fn add(&mut self, entry: &Entry, format: Format, head: TraceHead) {
        self.candidates.push(Candidate { file: self.describe(entry, format, &head), head });
    }

    fn add_graph(&mut self, entry: &Entry) {
        if self.graphs.iter().all(|known| known.address != entry.address) {
            self.graphs.push(self.describe(entry, Format::Graph, &TraceHead::default()));
        }
    }

    fn add_event_log(&mut self, entry: &Entry, stream: &mut Stream) {
        let contents =
            event_log::contents(stream, if self.opens_archives { usize::MAX } else { RECORDS_BEFORE_GRAPH });
        if contents.has_graph {
            self.add_graph(entry);
        }
        let (what, advice) = match self.opens_archives {
            true if contents.has_step_stats => {
                return self.add(entry, Format::EventLog, TraceHead::default());
            }
            true => (
                "a TensorBoard event file with no step stats or graph",
                "Open the whole log folder: its captures are in plugins/profile.",
            ),
            false => ("a TensorBoard event file", "If it holds TensorFlow 1 step stats, open it by itself."),
        };
        self.closed_logs.extend(entry.address.first());
        if !contents.has_graph {
            self.pass_over(entry, what.into(), advice, false);
        }
    }

    /// Variables lie in a folder beside their model, or next to it if they were picked one by one.
    fn take_graphs(&mut self) -> Vec<GraphFiles> {
        let belong = |part: &CaptureFile, graph: &CaptureFile| {
            file_name(&graph.path).starts_with("saved_model")
                && [folder(&part.path), folder(folder(&part.path))].contains(&folder(&graph.path))
        };
        let with_variables = |graph: CaptureFile| GraphFiles {
            variables: self.variables.extract_if(.., |part| belong(part, &graph)).collect(),
            graph,
        };
        let mut graphs: Vec<GraphFiles> =
            std::mem::take(&mut self.graphs).into_iter().map(with_variables).collect();
        graphs.arrange_by(|a, b| a.graph.path.cmp(&b.graph.path));
        for CaptureFile { address, path, size, is_picked, .. } in std::mem::take(&mut self.variables) {
            self.pass_over(
                &Entry { address, path, size, was_picked: false },
                "a part of a checkpoint".into(),
                "Open the folder that holds its saved_model.pb.",
                is_picked,
            );
        }
        graphs
    }

    fn describe(&self, entry: &Entry, format: Format, head: &TraceHead) -> CaptureFile {
        let (path, address) = (entry.path.clone(), entry.address.clone());
        let host = head.node.as_deref().unwrap_or(grouping::worker_name(file_name(&path))).into();
        let is_picked = entry.was_picked || (self.is_picked && address.len() == 1);
        CaptureFile { path, size: entry.size, format, host, rank: head.rank, job: None, is_picked, address }
    }

    fn pass_over(&mut self, entry: &Entry, what: String, advice: &str, is_problem: bool) {
        let (path, size) = (entry.path.clone(), entry.size);
        self.passed_over.push(PassedOver { path, size, what, advice: advice.into(), is_problem });
    }
}

impl Visitor for Survey {
    fn wants(&self, _: &[u32]) -> bool {
        true
    }

    fn opens_archives(&self) -> bool {
        self.opens_archives
    }

    fn is_done(&self) -> bool {
        false
    }

    fn file(&mut self, entry: &Entry, content: Content, mut stream: Stream) {
        let is_picked = entry.was_picked || (self.is_picked && entry.address.len() == 1);
        let format = match content {
            // Raw weights have no mark of their own, and could look like anything.
            _ if ["variables.index", "variables.data-"]
                .iter()
                .any(|name| file_name(&entry.path).starts_with(name)) =>
            {
                return self.variables.push(self.describe(entry, Format::Graph, &TraceHead::default()));
            }
            Content::Capture(format) => format,
            Content::Doubtful if is_picked => Format::TraceEvents,
            Content::Other if is_event_log(stream.peek(0)) => return self.add_event_log(entry, &mut stream),
            Content::Other if GraphFormat::of(stream.peek(0)).is_some() => return self.add_graph(entry),
            Content::Other if is_benchmark_log(&mut stream) => Format::BenchmarkLog,
            Content::Other if is_metric_log(&mut stream, entry, is_picked) => Format::MetricLog,
            Content::Other if StartNote::named(&entry.path).is_some() => {
                return self.start_notes.extend(StartNote::named(&entry.path));
            }
            // A worker leaves its next file open, with nothing in it yet.
            Content::Other
                if sagemaker::timeline_worker(&entry.path).is_some()
                    && stream.peek(0).trim_ascii().len() <= 1 =>
            {
                return self.pass_over(entry, "a timeline with no event yet".into(), "", false);
            }
            Content::Zip | Content::Tar | Content::Report if !self.opens_archives => {
                return self.closed_archives.extend(entry.address.first());
            }
            _ => {
                if let Some(fault) = stream.fault().filter(|_| stream.peek(512).len() < 512) {
                    return self.fault(entry, fault);
                }
                let Foreign { what, advice, looks_like_capture, is_by_product } =
                    foreign::identify(file_name(&entry.path), stream.peek(0));
                return self.pass_over(
                    entry,
                    what.into(),
                    advice,
                    looks_like_capture || (is_picked && !is_by_product),
                );
            }
        };
        let head = match format {
            Format::TraceEvents => TraceHead::read(stream.peek(HEAD_BYTES)),
            Format::SystemSamples => TraceHead {
                node: value_of(stream.peek(0), "NodeId").map(String::from),
                ..TraceHead::default()
            },
            _ => TraceHead::default(),
        };
        self.add(entry, format, head);
    }

    fn fault(&mut self, entry: &Entry, fault: Fault) {
        let what = match fault {
            Fault::Cut => "cut short, so part or all of it cannot be read".into(),
            Fault::Swollen => {
                format!("over {} times as large unpacked, which no capture is", super::LARGEST_RATIO)
            }
            Fault::Damaged(cause) => format!("unreadable, in part or whole ({cause})"),
        };
        self.pass_over(entry, what, "Check that it may be read, or copy it again.", true);
    }
}

/// A table that was only found in a folder must be `nvidia-smi`'s, or tell the time of day.
fn is_metric_log(stream: &mut Stream, entry: &Entry, is_picked: bool) -> bool {
    let is_text = !stream.peek(0).contains(&0)
        && !matches!(stream.peek(0).trim_ascii_start().first(), Some(b'<' | b'{') | None);
    let Some(layout) = is_text.then(|| Layout::of(stream.peek(metric_log::HEAD_BYTES))).flatten() else {
        return false;
    };
    let tells_the_time = || {
        let mut rows = metric_log::rows(stream.peek(0), layout.delimiter);
        !matches!(layout.timing, Timing::Elapsed(..))
            && rows.any(|row| layout.moment(&row).is_some_and(|time| time.clock.is_some()))
    };
    match is_picked {
        _ if layout.is_of_gpus => true,
        true => layout.timing != Timing::None,
        false => layout.delimiter != b' ' && entry.size <= LARGEST_FOUND_TABLE && { tells_the_time }(),
    }
}
