//! Sites: the page, an index of runs, and their captures; as a folder, or live over HTTP.

mod guard;
mod listing;
pub mod live;
pub mod publish;
mod server;

use std::path::PathBuf;

use clap::Subcommand;

use crate::page::Viewer;
use crate::{Failure, output};
use listing::{Links, Listing};

/// What the TensorBoard tab serves. It comes in the same wheel, so this is not public.
#[derive(Subcommand)]
pub enum Part {
    Page(Viewer),
    Listing { logdirs: Vec<PathBuf> },
}

pub fn print(part: &Part) -> Result<(), Failure> {
    Ok(match part {
        Part::Page(viewer) => {
            let page = viewer.site_page()?;
            output::print(|out| out.write_all(page.as_bytes()))
        }
        Part::Listing { logdirs } => {
            let listing = Listing::of(logdirs, Links::StayInside, None);
            let places = listing.places.iter().filter_map(|(path, place)| Some((path, place.to_str()?)));
            let places: std::collections::BTreeMap<_, _> = places.collect();
            output::print_json(&serde_json::json!({ "index": listing.index, "places": places }))
        }
    }?)
}
