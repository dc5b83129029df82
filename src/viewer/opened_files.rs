//! The files that the page was given, and the runs in them.

use std::collections::HashSet;

use js_sys::{Array, Uint8Array};
use wasm_bindgen::prelude::*;
use web_sys::File;

use protocol::messages::ChosenFile;
use protocol::paths::file_name;
use protocol::run_index::{RunIndex, SenderNotes};

use crate::run_name::RunCandidate;

#[derive(Clone, Default)]
pub struct FileSelection {
    pub files: Vec<ChosenFile>,
    pub handles: Array,
    pub origin: Origin,
}

#[derive(Clone, Default, PartialEq)]
pub enum Origin {
    #[default]
    User,
    /// The URL names the files with `?open=`.
    Url,
    /// The files were downloaded for this run of a site.
    Site(SenderNotes),
    Report(Vec<SenderNotes>),
}

/// The selected files, and the runs that were found in them.
#[derive(Clone)]
pub struct OpenedFiles {
    pub selection: FileSelection,
    pub run_index: RunIndex,
}

impl FromIterator<(File, ChosenFile)> for FileSelection {
    /// Files from different folders can have the same name. Duplicates are numbered, as Chromium does with
    /// dropped files.
    fn from_iter<I: IntoIterator<Item = (File, ChosenFile)>>(files: I) -> FileSelection {
        let (mut selection, mut used_paths) = (FileSelection::default(), HashSet::new());
        for (handle, file) in files {
            let extension = file_name(&file.path).rfind('.').map_or(0, |at| file_name(&file.path).len() - at);
            let (stem, extension) = file.path.split_at(file.path.len() - extension);
            let mut paths = [file.path.clone()]
                .into_iter()
                .chain((1..).map(|count| format!("{stem} ({count}){extension}")));
            let path = paths.find(|path| used_paths.insert(path.clone())).unwrap_or_default();
            selection.handles.push(&handle);
            selection.files.push(ChosenFile { path, ..file });
        }
        selection
    }
}

impl FileSelection {
    /// Returns the site's name for the run that these files were downloaded for.
    pub fn site_run_name(&self) -> Option<&String> {
        if let Origin::Site(sender_notes) = &self.origin { Some(&sender_notes.name) } else { None }
    }

    /// Returns the selection with one more file, which replaces any file of the same name.
    pub fn with(&self, name: &str, bytes: &[u8]) -> Option<FileSelection> {
        let new = File::new_with_u8_array_sequence(&Array::of1(&Uint8Array::from(bytes)), name).ok()?;
        let old = self.handles.iter().zip(&self.files).filter(|(_, file)| file.path != name);
        let old = old.map(|(handle, file)| (handle.unchecked_into(), file.clone()));
        Some(old.chain([(new, ChosenFile::new(name.into(), true))]).collect())
    }
}

impl OpenedFiles {
    /// The sender of a site or a report could see neighbouring files that were not sent, so the sender's
    /// runs, names and notes take precedence.
    pub fn new(selection: FileSelection, mut run_index: RunIndex) -> OpenedFiles {
        let sender_notes = match &selection.origin {
            Origin::Site(sender_notes) => std::slice::from_ref(sender_notes),
            Origin::Report(sender_notes) => sender_notes,
            Origin::User | Origin::Url => &[],
        };
        run_index.add_sender_notes(sender_notes);
        run_index.use_sender_names(sender_notes);
        match (selection.site_run_name(), &mut run_index.runs[..]) {
            (Some(name), [run]) => run.name.clone_from(name),
            (Some(name), runs) if runs.iter().any(|run| run.name == *name) => {
                run_index.runs.retain(|run| run.name == *name)
            }
            _ => {}
        }
        OpenedFiles { selection, run_index }
    }

    pub fn candidates(&self) -> Vec<RunCandidate> {
        self.run_index.runs.iter().map(RunCandidate::of).collect()
    }
}
