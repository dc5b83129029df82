//! Finds the files under the given paths, and opens runs from them with a progress bar.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Cursor, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::thread;

use indicatif::{ProgressBar, ProgressStyle};
use stepscope::export::printable;
use stepscope::import::{Clocks, Excerpt, Loading, Refusal, files_to_relay};
use stepscope::model::Run;
use stepscope::source::relay::Sender;
use stepscope::source::{self, CaptureFile, Catalogue, Input, ReadSeek, RunFiles};
use walkdir::WalkDir;

use crate::{Failure, output};

/// As much as the main thread has.
const STACK_BYTES: usize = 8 << 20;
const PIECE_BYTES: usize = 256 << 10;
const PIECES_AHEAD: usize = 8;

pub struct Files {
    pub inputs: Vec<Input>,
    catalogue: Catalogue,
    found: Vec<Found>,
    /// It draws only if standard error is a terminal.
    bar: ProgressBar,
}

/// A file's path and size, and whether it was named by itself.
type Found = (PathBuf, u64, bool);

impl Files {
    pub fn survey(paths: &[PathBuf]) -> Result<Files, Failure> {
        let style = ProgressStyle::with_template("{msg:.40!} {wide_bar} {bytes}/{total_bytes}");
        let bar = ProgressBar::no_length().with_style(style.unwrap_or(ProgressStyle::default_bar()));
        let (mut all, mut seen) = (Vec::new(), HashSet::new());
        for path in paths {
            let found = find(path).into_iter();
            // A file that is named twice, or linked to, is still one file.
            let found = found.filter(|(file, _)| seen.insert(fs::canonicalize(file).unwrap_or(file.clone())));
            all.extend(found.map(|(file, size)| (file.clone(), size, file == *path)));
        }
        let inputs = inputs(&all, &bar);
        bar.set_length(inputs.iter().map(|input| input.size).sum());
        bar.set_message("Looking for captures");
        let catalogue = source::survey(&inputs);
        bar.finish_and_clear();
        if catalogue.runs.is_empty() {
            return Err(Failure::Input(catalogue.refusal()));
        }
        Ok(Files { inputs, catalogue, found: all, bar })
    }

    /// All runs, or the one that `wanted` names.
    pub fn runs(&self, wanted: Option<&str>) -> Result<Vec<&RunFiles>, Failure> {
        let runs = || self.catalogue.runs.iter();
        let Some(wanted) = wanted else { return Ok(runs().collect()) };
        let exact = runs().find(|run| run.name == wanted);
        let chosen: Vec<&RunFiles> = match exact {
            Some(run) => vec![run],
            None => runs().filter(|run| run.name.contains(wanted)).collect(),
        };
        match chosen.len() {
            1 => Ok(chosen),
            0 => Err(self.choose_a_run(&format!("No run is called {wanted}."))),
            count => Err(self.choose_a_run(&format!("{count} runs have {wanted} in their names."))),
        }
    }

    pub fn choose_a_run(&self, why: &str) -> Failure {
        let names: String =
            self.catalogue.runs.iter().map(|run| format!("\n  {}", printable(&run.name))).collect();
        Failure::Usage(format!("{why} Choose one with --run:{names}"))
    }

    pub fn load(&self, run: &RunFiles, clocks: Clocks) -> Result<Run, String> {
        self.finish(run, Loading::new(&self.catalogue, run, clocks))
    }

    pub fn outline(&self, run: &RunFiles) -> Result<Run, String> {
        self.finish(run, Loading::outline(&self.catalogue, run))
    }

    /// None if the outline does not tell where the excerpt lies.
    pub fn load_excerpt(
        &self,
        run: &RunFiles,
        clocks: Clocks,
        excerpt: &Excerpt,
        outline: Option<&Run>,
    ) -> Option<Result<Run, String>> {
        let loading = Loading::of_excerpt(&self.catalogue, run, clocks, excerpt, outline).ok()?;
        Some(self.finish(run, loading))
    }

    fn finish(&self, run: &RunFiles, mut loading: Loading) -> Result<Run, String> {
        self.bar.reset();
        self.bar.set_length(run.size());
        self.bar.set_message(printable(source::file_name(&run.name)).into_owned());
        match &files_to_relay(run)[..] {
            [file] if run.files.len() == 1 && cores() > 1 => self.relay(file, &mut loading),
            _ => self.read_side_by_side(&mut loading),
        }
        let result = loading.finish(&self.inputs);
        self.bar.finish_and_clear();
        result.map_err(|refusal| match refusal {
            Refusal::Unusable(why) => why,
            Refusal::TooMuch(why) => {
                format!("{why} `stepscope export` cuts out the part that --steps, --from and --to or --host choose.")
            }
        })
    }

    /// Another thread reads and unpacks the file, while this one parses it.
    fn relay(&self, file: &CaptureFile, loading: &mut Loading) {
        let (found, bar, (queue, pieces)) = (&self.found, &self.bar, mpsc::sync_channel(PIECES_AHEAD));
        let unpack = move || {
            let (mut sender, mut is_done) = (Sender::open(&inputs(found, bar), file), false);
            while !is_done {
                let mut bytes = Vec::with_capacity(PIECE_BYTES);
                let slip = sender.send(PIECE_BYTES, |_, part| bytes.extend_from_slice(part));
                is_done = slip.is_last;
                is_done |= queue.send((slip, bytes)).is_err();
            }
        };
        thread::scope(|threads| {
            // With no thread to be had, the load reads the file itself.
            thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(threads, unpack).ok();
            for (slip, bytes) in pieces {
                loading.feed(&self.inputs, slip, Box::new(Cursor::new(bytes)));
                if loading.is_too_large() {
                    break;
                }
            }
        });
    }

    fn read_side_by_side(&self, loading: &mut Loading) {
        let (errands, next, (sender, deliveries)) =
            (loading.errands(), AtomicUsize::new(0), mpsc::sync_channel(1));
        let (found, bar, next, errands) = (&self.found, &self.bar, &next, &errands);
        let readers = errands.len().min(cores());
        thread::scope(|threads| {
            // With one reader, or no threads to be had, the load reads the files itself.
            for _ in (0..readers).filter(|_| readers > 1) {
                let sender = sender.clone();
                let read = move || {
                    let inputs = inputs(found, bar);
                    let mut own = std::iter::from_fn(|| errands.get(next.fetch_add(1, Ordering::Relaxed)));
                    own.all(|errand| sender.send(errand.run(&inputs)).is_ok())
                };
                thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(threads, read).ok();
            }
            drop(sender);
            for delivery in deliveries {
                loading.deliver(&self.inputs, delivery);
                if loading.is_too_large() {
                    break;
                }
            }
        });
    }
}

fn cores() -> usize {
    thread::available_parallelism().map_or(1, usize::from)
}

/// The files at or under a path, with their sizes. A path that cannot be read is returned as a
/// file, so that it fails, and is reported, like any other.
fn find(path: &Path) -> Vec<(PathBuf, u64)> {
    if !path.is_dir() {
        return vec![(path.into(), fs::metadata(path).map_or(0, |metadata| metadata.len()))];
    }
    let file = |entry: walkdir::Result<walkdir::DirEntry>| match entry {
        Ok(entry) => entry
            .file_type()
            .is_file()
            .then(|| (entry.path().into(), entry.metadata().map_or(0, |m| m.len()))),
        Err(error) => {
            output::tell("warning", &format!("Passed over: {error}"));
            None
        }
    };
    WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter().filter_map(file).collect()
}

fn inputs(found: &[Found], bar: &ProgressBar) -> Vec<Input> {
    found.iter().map(|(file, size, is_picked)| input(file, *size, *is_picked, bar)).collect()
}

pub fn input(file: &Path, size: u64, is_picked: bool, bar: &ProgressBar) -> Input {
    let path = file.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
    let (file, bar): (Rc<Path>, _) = (file.into(), bar.clone());
    let open = move || -> io::Result<Box<dyn ReadSeek>> {
        // A file is opened once to be told apart and once to be read, which a pipe does not allow.
        if !fs::metadata(&file)?.is_file() {
            return Err(io::Error::other("it is a pipe or a device; save it as a file first"));
        }
        Ok(Box::new(Counted { file: File::open(&file)?, bar: bar.clone() }))
    };
    Input { path: path.trim_start_matches("./").into(), size, is_picked, open: Box::new(open) }
}

/// Moves the bar by the bytes read, wherever in the file they are.
struct Counted {
    file: File,
    bar: ProgressBar,
}

impl Read for Counted {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        self.file.read(out).inspect(|read| self.bar.inc(*read as u64))
    }
}

impl Seek for Counted {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.file.seek(to)
    }
}
