//! Works out a site's index, and so which files may leave the machine.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use indicatif::ProgressBar;
use same_file::Handle;
use stepscope::source::site::{Index, ListedFile, ListedRun, VERSION};
use stepscope::source::{self, CaptureFile, Catalogue, GraphFiles, Input};
use walkdir::{DirEntry, WalkDir};

use crate::files;

/// Graphs go with every run, to be coloured by its times, while they take no more than this in all.
const MOST_GRAPHS_WITH_A_RUN: u64 = 32 << 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Links {
    StayInside,
    LeadAnywhere,
}

#[derive(Default)]
pub struct Listing {
    pub index: Index,
    /// Where each listed file really is, by its path in the index.
    pub places: BTreeMap<String, PathBuf>,
    pub warnings: Vec<String>,
    /// Why there is no run.
    pub refusal: Option<String>,
}

#[derive(Default)]
struct Found {
    inputs: Vec<Input>,
    places: Vec<PathBuf>,
    seen: HashSet<PathBuf>,
    top_names: HashSet<String>,
    warnings: Vec<String>,
}

impl Listing {
    /// Paths start with a root's own name, as they do when it is chosen in the page.
    pub fn of(roots: &[PathBuf], links: Links, left_out: Option<&Path>) -> Listing {
        let mut found = Found::default();
        for root in roots {
            if let Err(error) = found.add(root, links, left_out) {
                found.warnings.push(format!("{}: {error}", root.display()));
            }
        }
        let catalogue = source::survey(&found.inputs);
        let mut listing = Listing::default();
        for (name, inputs) in inputs_of_runs(&catalogue, &found.inputs) {
            let files = inputs.iter().map(|&at| (&found.inputs[at], &found.places[at]));
            listing.places.extend(files.clone().map(|(input, place)| (input.path.clone(), place.clone())));
            let listed = |input: &Input| ListedFile {
                path: input.path.clone(),
                size_bytes: input.size,
                is_picked: input.is_picked,
            };
            listing.index.runs.push(ListedRun {
                name,
                modified_unix_s: files.clone().filter_map(|(_, place)| modified(place)).max(),
                files: files.map(|(input, _)| listed(input)).collect(),
            });
        }
        listing.index.version = VERSION;
        listing.refusal = catalogue.runs.is_empty().then(|| catalogue.refusal());
        let problems =
            catalogue.passed_over.iter().filter(|file| file.is_problem && listing.refusal.is_none());
        listing.warnings = found.warnings.into_iter().chain(problems.map(|file| file.explain())).collect();
        listing
    }

    /// Fails if a link has since been put anywhere in the file's path.
    pub fn open(&self, path: &str) -> io::Result<File> {
        let place = self.places.get(path).filter(|place| place.is_file()).ok_or(io::ErrorKind::NotFound)?;
        let file = File::open(place)?;
        let is_same = place.canonicalize()? == *place
            && Handle::from_path(place)? == Handle::from_file(file.try_clone()?)?;
        if is_same { Ok(file) } else { Err(io::ErrorKind::NotFound.into()) }
    }
}

impl Found {
    fn add(&mut self, root: &Path, links: Links, left_out: Option<&Path>) -> io::Result<()> {
        let real_root = root.canonicalize()?;
        let own_name =
            root.file_name().or(real_root.file_name()).map_or("root".into(), |name| name.to_string_lossy());
        let mut names =
            (1..).map(|count| if count == 1 { own_name.to_string() } else { format!("{count}-{own_name}") });
        let top = names.find(|name| self.top_names.insert(name.to_lowercase())).unwrap_or_default();
        let mut outside = Vec::new();
        let is_wanted = |entry: &DirEntry| {
            let Ok(place) = entry.path().canonicalize() else { return false };
            let may_be_read = links == Links::LeadAnywhere || place.starts_with(&real_root);
            outside.extend((!may_be_read).then(|| entry.path().to_owned()));
            may_be_read && left_out.is_none_or(|folder| !place.starts_with(folder))
        };
        for entry in
            WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_wanted)
        {
            let result = entry.map_err(io::Error::from).and_then(|entry| {
                let parts =
                    entry.path().strip_prefix(root).into_iter().flatten().map(|part| part.to_string_lossy());
                let path = parts.fold(top.clone(), |path, part| format!("{path}/{part}"));
                let place = entry.path().canonicalize()?;
                let is_inside = links == Links::LeadAnywhere || place.starts_with(&real_root);
                if is_inside && entry.file_type().is_file() && self.seen.insert(place.clone()) {
                    let input = files::input(
                        &place,
                        fs::metadata(&place)?.len(),
                        entry.depth() == 0,
                        &ProgressBar::hidden(),
                    );
                    self.inputs.push(Input { path, ..input });
                    self.places.push(place);
                }
                Ok(())
            });
            self.warnings.extend(result.err().map(|error| format!("Passed over: {error}")));
        }
        let warning = |link: &PathBuf| {
            format!(
                "{} leads outside {}, and is left out. Name it by itself to take it in.",
                link.display(),
                root.display()
            )
        };
        self.warnings.extend(outside.iter().map(warning));
        Ok(())
    }
}

/// Each run's name, and the inputs that the page needs to find that run again. A graph is listed as a run.
fn inputs_of_runs(catalogue: &Catalogue, inputs: &[Input]) -> Vec<(String, BTreeSet<usize>)> {
    let input = |file: &CaptureFile| file.input() as usize;
    let of_graph =
        |files: &GraphFiles| files.variables.iter().chain([&files.graph]).map(input).collect::<BTreeSet<_>>();
    let mut graphs: BTreeSet<usize> = catalogue.graphs.iter().flat_map(of_graph).collect();
    if graphs.iter().map(|&at| inputs[at].size).sum::<u64>() > MOST_GRAPHS_WITH_A_RUN {
        graphs.clear();
    }
    let empty: Vec<usize> = (0..inputs.len()).filter(|&at| inputs[at].size == 0).collect();
    let runs = catalogue.runs.iter().filter(|run| !run.has_only_graphs()).map(|run| {
        let notes = empty.iter().filter(|&&at| run.files.iter().any(|file| file.needs_note(&inputs[at])));
        (run.name.clone(), run.files.iter().map(input).chain(notes.chain(&graphs).copied()).collect())
    });
    let mut runs: Vec<(String, BTreeSet<usize>)> = runs.collect();
    for files in &catalogue.graphs {
        // An archive's graph would bring the archive's runs, which have it already.
        let own = of_graph(files);
        let is_with_a_run = catalogue
            .runs
            .iter()
            .flat_map(|run| &run.files)
            .any(|file| file.format != source::Format::Graph && own.contains(&input(file)));
        runs.extend((!is_with_a_run).then(|| (files.graph.path.clone(), own)));
    }
    runs
}

fn modified(file: &Path) -> Option<u64> {
    Some(fs::metadata(file).ok()?.modified().ok()?.duration_since(UNIX_EPOCH).ok()?.as_secs())
}
