//! What a format must provide in order to be discovered, grouped into runs, loaded and shared.
//!
//! To add a format, make a folder with an `Importer` in it, and add that to the list in `registry.rs`.

use std::io::{self, Write};
use std::ops::Range;
use std::pin::Pin;

use model::{ArgumentFormat, Run};
use protocol::file_properties::{FileKind, JobPlace, WithholdReason};
use source::chunk_stream::PollRead;
use source::{RandomAccess, Stream};

use crate::capture::Capture;
use crate::error::ImportError;
use crate::naming::NumberedName;
use crate::probe::Probe;
use crate::read_options::ReadOptions;

pub struct Importer {
    /// The name identifies the importer in a `CaptureFile` and to the fuzzer. It is never stored.
    pub name: &'static str,
    pub detect: fn(&mut Probe) -> Detection,
    pub read: Reader,
    /// The format's name for one record ("event", "plane"), for the error about a truncated file.
    pub record: &'static str,
    pub kind: FileKind,
    /// Whether a file with nothing in it is normal, because the profiler saw nothing of that kind.
    pub may_be_empty: bool,

    pub grouping: Grouping,
    /// Extracts what grouping needs from the start of a file that `detect` has accepted.
    pub read_head: fn(&mut Probe) -> FileHead,
    /// The format's usual file extensions, outermost first. They are removed from a file's name to find its
    /// host, and play no part in detection.
    pub extensions: &'static [&'static str],
    /// Finds the host in a file's name, once the extensions are gone.
    pub host_in_stem: fn(&str) -> &str,
    pub id_source: IdSource,
    /// It is set if profilers convert this format into others, which they save beside it.
    pub original: Option<Original>,

    /// Decides from a file's first bytes whether it may hold private data, and so leaves the machine only if
    /// the user names it.
    pub withhold_reason: fn(head: &[u8]) -> Option<WithholdReason>,
    /// It is set if only a part of each file may leave the machine.
    pub shared_part: Option<SharedPart>,

    /// It is set if a web worker can send this format's captures to another.
    pub transfer: Option<Transfer>,
    /// It is set if the parser can pause while another worker unpacks the next chunk.
    pub read_chunks: Option<ReadChunks>,
}

pub struct SharedPart {
    /// The description completes "only ...".
    pub description: &'static str,
    pub copy: fn(&mut Stream, with_graph: bool, &mut dyn Write) -> io::Result<()>,
}

pub type ReadChunks = for<'a> fn(&'a mut dyn PollRead, ReadOptions) -> CaptureFuture<'a>;
pub type CaptureFuture<'a> = Pin<Box<dyn Future<Output = Result<Capture, ImportError>> + 'a>>;

impl Importer {
    /// Makes an importer of events whose files are each a run, and are withheld from sharing unless named.
    /// A format overrides the fields in which it differs.
    pub const fn new(name: &'static str, detect: fn(&mut Probe) -> Detection, read: Reader) -> Importer {
        Importer {
            name,
            detect,
            read,
            record: "event",
            kind: FileKind::Other,
            may_be_empty: false,
            grouping: Grouping::ByProcess,
            read_head: |_| FileHead::default(),
            extensions: &[],
            host_in_stem: |stem| stem,
            id_source: IdSource::HeadAndHost,
            original: None,
            withhold_reason: |_| Some(WithholdReason::Uncertain),
            shared_part: None,
            transfer: None,
            read_chunks: None,
        }
    }
}

pub enum Detection {
    No,
    Yes,
    /// The file may have this format. It is read only if the user picked it, and no other importer is asked.
    Unsure,
    /// The file has this format, but such files need not hold a capture, so it was searched for one.
    Searched(SearchResult),
}

impl From<bool> for Detection {
    fn from(has_format: bool) -> Detection {
        if has_format { Detection::Yes } else { Detection::No }
    }
}

pub struct SearchResult {
    pub has_capture: bool,
    /// The importer of a graph that the file holds too.
    pub graph: Option<&'static Importer>,
    /// What to tell the user if the file holds neither. It completes "it is ...".
    pub description: &'static str,
    pub advice: &'static str,
}

#[derive(Clone, Copy)]
pub enum Reader {
    /// Reads a capture, which assembly joins with the run's others. A format that needs reads by offset
    /// passes the stream to `RandomAccess::new`.
    Capture(fn(&mut Stream, &ReadRequest) -> Result<Capture, ImportError>),
    /// Reads a run that is assembled already.
    Run(fn(&mut Stream) -> Result<Run, ImportError>),
}

pub struct ReadRequest<'a> {
    pub path: &'a str,
    pub options: ReadOptions,
    /// The process that wrote the file, if it is a timeline of a SageMaker job.
    pub worker: Option<&'a str>,
}

/// How a format's files are grouped into runs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Grouping {
    /// Each process writes a file. Files form a run by the ranks, process ids and start times in their heads,
    /// and a file with none of those is a run by itself.
    ByProcess,
    /// Each host writes a file, and names it after itself. The files of a profiling session form a run.
    ByHost,
    /// The file describes a host, and joins the `ByHost` run in its folder.
    WithHost,
    /// The file joins the run in its folder, if there is exactly one.
    WithOnlyRun,
    /// The file joins the first run in its folder.
    WithFirstRun,
    /// The file joins all runs near it, or all runs if the user picked it.
    WithNearbyRuns,
    /// The file is a complete run, which no other file joins.
    Standalone,
    /// The file is offered with every run, and belongs to none.
    Graph,
    /// The file belongs to the graph in its folder, or in the folder above.
    GraphVariables,
}

/// What the name and the first bytes of a file say about the job that wrote it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct FileHead {
    /// It overrides the importer's grouping for this file.
    pub grouping: Option<Grouping>,
    /// It overrides the host in the file's name.
    pub host: Option<String>,
    pub rank: Option<u32>,
    pub world_size: Option<u32>,
    /// The id of the process that ran the ops.
    pub process: Option<String>,
    pub start_seconds: Option<f64>,
    /// A hash of the head, which is equal for copies of one file.
    pub fingerprint: u64,
    pub derivation: Option<Derivation>,
    /// Whether profilers only ever export this file from a capture, so that it is redundant beside any.
    pub is_export: bool,
    /// It is set if the file is certain to belong to a SageMaker job.
    pub job: Option<JobPlace>,
    pub recording: Option<Recording>,
    /// It is set if only the name gives the rank. Files whose names differ in nothing else are one run.
    pub numbered: Option<NumberedName>,
}

/// One run of a profiler that records whole processes from outside, and knows nothing of their job.
#[derive(Clone, Debug, PartialEq)]
pub struct Recording {
    pub unix_nanos: Option<Range<i64>>,
    /// Whether this file is the one to read, if the recording is there in several formats.
    pub is_preferred: bool,
}

/// Which `Original` in its folder a file was converted from, if one is there.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Derivation {
    /// The file is named after the host of its original.
    FromSameHost,
    FromAnyHost,
}

/// A format from which profilers derive other files. Those are read only if the original is damaged.
pub struct Original {
    /// Says why a derived file is skipped. It completes "it is ...".
    pub skip_reason: &'static str,
    /// Checks with a few reads that an uncompressed file is not truncated. It returns false if in doubt.
    pub is_complete: fn(&mut RandomAccess) -> bool,
}

/// What a file's `FileId` is a hash of. Links store the id, so an importer never changes its choice.
#[derive(Clone, Copy)]
pub enum IdSource {
    Head,
    /// This suits formats in which all hosts' files can begin alike, such as with the same compiled program.
    HeadAndHost,
    /// This suits formats whose content is rewritten when it is shared.
    FileName,
}

/// The parts of a `Capture` that are not serialized, which the receiving worker restores.
pub struct Transfer {
    /// The formats that the importer's captures can have.
    pub formats: &'static [&'static str],
    pub argument_format: fn() -> Box<dyn ArgumentFormat>,
}
