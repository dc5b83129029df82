//! `stepscope report`.

use std::path::PathBuf;

use clap::Args;
use stepscope::export::report::{self, PackedFile};
use stepscope::import::Clocks;
use stepscope::model::pace::finish;
use stepscope::model::{Picos, units};
use stepscope::source::CaptureFile;

use crate::arguments::ScopeArguments;
use crate::files::Files;
use crate::page::Viewer;
use crate::{Failure, output};

const MOST_NAMED: usize = 8;

#[derive(Args)]
pub struct Arguments {
    /// Files, folders or archives
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The file to write
    #[arg(short, long, value_name = "FILE.html")]
    output: PathBuf,
    #[command(flatten)]
    viewer: Viewer,
    #[command(flatten)]
    scope: ScopeArguments,
}

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    output::spare_inputs(&arguments.paths, &arguments.output)?;
    let page = arguments.viewer.page()?;
    let (files, flags) = (Files::survey(&arguments.paths)?, &arguments.scope);
    let is_whole =
        flags.host.is_empty() && flags.steps.is_none() && flags.from.is_none() && flags.to.is_none();
    let mut view = Vec::new();
    let time = |time: Picos| format!("{}us", units::exact_micros(time.into()));
    let packed = if is_whole {
        view.extend(flags.metrics_zone.map(|zone| format!("zone={}", units::zone(zone).replace('+', "%2B"))));
        view.extend(flags.metrics_offset.map(|offset| format!("offset={}", time(offset))));
        view.extend(flags.own_clocks.then(|| "clocks=own".into()));
        whole(&files, flags)?
    } else {
        let run = flags.load(&files)?;
        view.extend(flags.steps.map(|steps| format!("steps={steps}")));
        let scope = flags.scope(&run)?;
        let range = finish(report::range_in_export(&run, &scope));
        view.extend(range.map(|range| format!("from={}&to={}", time(range.start), time(range.end))));
        finish(report::pack_scope(&run, &scope, flags.clock())).map_err(Failure::Input)?
    };
    let view = format!("#/overview?{}", view.join("&"));
    output::tell("note", &contents(&packed, is_whole));
    Ok(output::save(&arguments.output, |out| report::write(&page, view.trim_end_matches('?'), &packed, out))?)
}

/// All runs, unless one is named.
fn whole(files: &Files, flags: &ScopeArguments) -> Result<Vec<PackedFile>, Failure> {
    let runs = files.runs(flags.run.as_deref())?;
    let failures: Vec<String> = runs.iter().map_while(|run| files.load(run, Clocks::Aligned).err()).collect();
    if failures.len() == runs.len() {
        return Err(Failure::Input(failures.join("\n")));
    }
    // A log of metrics can belong to several runs.
    let mut seen = std::collections::HashSet::new();
    let all: Vec<CaptureFile> =
        runs.iter().flat_map(|run| &run.files).filter(|file| seen.insert(&file.path)).cloned().collect();
    report::pack_files(&files.inputs, &all).map_err(Failure::Input)
}

fn contents(files: &[PackedFile], is_whole: bool) -> String {
    let names: String = files
        .iter()
        .take(MOST_NAMED)
        .map(|file| format!("\n  {}", file.listed.path.replace('\n', " ")))
        .collect();
    format!(
        "The report holds the viewer and {} in {} ({} compressed), with every name, path and argument in them:{names}{}",
        if is_whole { "the whole capture" } else { "the scope's events" },
        units::counted(files.len(), "file"),
        units::bytes(files.iter().map(|file| file.gzip.len() as u64).sum()),
        if files.len() > MOST_NAMED { "\n  …" } else { "" },
    )
}
