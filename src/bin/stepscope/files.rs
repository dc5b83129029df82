//! Finds the files under the given paths, and opens runs from them with a progress bar.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use indicatif::{ProgressBar, ProgressStyle};
use stepscope::export::printable;
use stepscope::import;
use stepscope::model::Run;
use stepscope::source::{self, Catalogue, Input, ReadSeek, RunFiles};
use walkdir::WalkDir;

use crate::{Failure, output};

pub struct Files {
    pub inputs: Vec<Input>,
    catalogue: Catalogue,
    /// It draws only if standard error is a terminal.
    bar: ProgressBar,
}

impl Files {
    pub fn survey(paths: &[PathBuf]) -> Result<Files, Failure> {
        let style = ProgressStyle::with_template("{msg:.40!} {wide_bar} {bytes}/{total_bytes}");
        let bar = ProgressBar::no_length().with_style(style.unwrap_or(ProgressStyle::default_bar()));
        let (mut inputs, mut seen) = (Vec::new(), HashSet::new());
        for path in paths {
            let found = find(path).into_iter();
            // A file that is named twice, or linked to, is still one file.
            let found = found.filter(|(file, _)| seen.insert(fs::canonicalize(file).unwrap_or(file.clone())));
            inputs.extend(found.map(|(file, size)| input(&file, size, file == *path, &bar)));
        }
        bar.set_length(inputs.iter().map(|input| input.size).sum());
        bar.set_message("Looking for captures");
        let catalogue = source::survey(&inputs);
        bar.finish_and_clear();
        if catalogue.runs.is_empty() {
            return Err(Failure::Input(catalogue.refusal()));
        }
        Ok(Files { inputs, catalogue, bar })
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

    pub fn load(&self, run: &RunFiles) -> Result<Run, String> {
        self.bar.reset();
        self.bar.set_length(run.size());
        self.bar.set_message(printable(source::file_name(&run.name)).into_owned());
        let result = import::load(&self.inputs, run, &self.catalogue.passed_over);
        self.bar.finish_and_clear();
        result
    }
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

fn input(file: &Path, size: u64, is_picked: bool, bar: &ProgressBar) -> Input {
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
