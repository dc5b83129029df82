//! The captures that are built into the page, one for each question of the guide.

use wasm_bindgen::prelude::*;
use web_sys::File;

use protocol::messages::ChosenFile;

use crate::opened_files::FileSelection;

#[wasm_bindgen(js_namespace = stepscopeHost)]
extern "C" {
    #[wasm_bindgen(js_name = embeddedFile)]
    fn embedded_file(id: &str, name: &str) -> Option<File>;
}

#[derive(Clone, Copy)]
pub struct Sample {
    pub title: &'static str,
    /// Each file's name in `tests/fixtures/samples`, without its extensions, and the name of its run.
    files: &'static [(&'static str, &'static str)],
    /// The view that it opens in, or an empty string for the usual one.
    pub route: &'static str,
}

pub const SAMPLES: [Sample; 6] = [
    Sample { title: "Slow data loader", files: &[("loader", "Sample - a slow data loader")], route: "" },
    Sample { title: "Slow op", files: &[("kernels", "Sample - a slow op")], route: "" },
    Sample { title: "Out of memory", files: &[("memory", "Sample - out of memory")], route: "" },
    Sample { title: "Hang", files: &[("hang", "Sample - a hang")], route: "" },
    Sample {
        title: "Token generation",
        files: &[("server", "Sample - token generation")],
        route: "#/inference",
    },
    Sample {
        title: "Before and after",
        files: &[("loader", "Sample-before"), ("fixed-loader", "Sample-after")],
        route: "#/compare?run=Sample-before&with=Sample-after",
    },
];

impl Sample {
    pub fn selection(self) -> Option<FileSelection> {
        let file = |&(stem, name): &(&str, &str)| {
            Some((embedded_file(&format!("sample-{stem}"), name)?, ChosenFile::new(name.into(), true)))
        };
        self.files.iter().map(file).collect()
    }
}
