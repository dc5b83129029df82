//! `stepscope publish`.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use clap::Args;
use stepscope::model::units;
use stepscope::source::site::{CAPTURES, INDEX, Index, ListedRun};

use super::listing::{Links, Listing};
use crate::page::Viewer;
use crate::{Failure, output};

const PAGE: &str = "index.html";

#[derive(Args)]
pub struct Arguments {
    /// Folders, files or archives
    #[arg(required = true, value_name = "LOGDIR")]
    paths: Vec<PathBuf>,
    /// The folder to write; the runs that an earlier publish put there stay
    #[arg(short, long, value_name = "SITE")]
    output: PathBuf,
    #[command(flatten)]
    viewer: Viewer,
}

pub fn run(Arguments { paths, output: site, viewer }: &Arguments) -> Result<(), Failure> {
    let (page, earlier, real_site) = (viewer.site_page()?, earlier_runs(site)?, site.canonicalize().ok());
    for path in paths {
        let real =
            path.canonicalize().map_err(|error| Failure::Input(format!("{}: {error}", path.display())))?;
        if real_site.as_ref().is_some_and(|site| real.starts_with(site)) {
            return Err(Failure::Usage(format!(
                "{} is in the site's own folder. Choose another for -o.",
                path.display()
            )));
        }
    }
    let mut listing = Listing::of(paths, Links::StayInside, real_site.as_deref());
    listing.warnings.iter().for_each(|warning| output::tell("warning", warning));
    if let Some(refusal) = listing.refusal.take() {
        return Err(Failure::Input(refusal));
    }
    let mut size = 0;
    for path in listing.places.keys() {
        let mut file = listing.open(path).map_err(|error| Failure::Input(format!("{path}: {error}")))?;
        let copy = site.join(CAPTURES).join(path);
        fs::create_dir_all(copy.parent().unwrap_or(site))?;
        output::save(&copy, |out| io::copy(&mut file, out).map(|copied| size += copied))?;
    }
    let (mut index, files) = (listing.index, listing.places.len());
    let names: Vec<String> = index.runs.iter().map(|run| run.name.clone()).collect();
    let is_there =
        |run: &ListedRun| run.files.iter().all(|file| site.join(CAPTURES).join(&file.path).is_file());
    index.runs.extend(earlier.into_iter().filter(|run| !names.contains(&run.name) && is_there(run)));
    // The index comes after the captures, so that a site in use never lists what it lacks.
    output::save(&site.join(INDEX), |out| Ok(serde_json::to_writer_pretty(out, &index)?))?;
    output::save(&site.join(PAGE), |out| out.write_all(page.as_bytes()))?;

    let kept = match index.runs.len() - names.len() {
        0 => String::new(),
        count => format!(" It also keeps {} from before.", units::counted(count, "run")),
    };
    let (runs, files, size) =
        (units::counted(names.len(), "run"), units::counted(files, "file"), units::bytes(size));
    output::tell(
        "note",
        &format!("{} has {runs}, in {files} of {size}.{kept} Copy it to any static host.", site.display()),
    );
    Ok(())
}

fn earlier_runs(site: &Path) -> Result<Vec<ListedRun>, Failure> {
    let refusal = |file: &str, why: &str| {
        Failure::Input(format!("{} {why}. Choose another folder for -o.", site.join(file).display()))
    };
    match fs::read(site.join(INDEX)) {
        Ok(json) => Ok(Index::parse(&json).map_err(|why| refusal(INDEX, &why))?.runs),
        Err(_) if site.join(PAGE).exists() => {
            Err(refusal(PAGE, "is no site of Stepscope's, and would be replaced"))
        }
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        Err(error) => Err(refusal(INDEX, &format!("cannot be read ({error})"))),
    }
}
