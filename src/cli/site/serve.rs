//! `stepscope serve` and `stepscope open` serve a site directly from the captures' folders.

use std::io::ErrorKind;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use clap::Args;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use model::units;

use super::guard::{self, AccessGuard};
use super::listing::{Listing, check_paths, named_roots};
use super::server::{self, Site};
use crate::failure::Failure;
use crate::find::Links;
use crate::page::{Viewer, open_in_browser};
use crate::{output, sharing};

/// The range starts at TensorBoard's port, because users already have SSH tunnels for it.
const DEFAULT_PORTS: std::ops::Range<u16> = 6006..6106;
const LOOPBACK: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);

#[derive(Args)]
#[command(rename_all = "snake_case")]
pub struct ServeArguments {
    /// The folder of captures; may be repeated
    #[arg(long, required_unless_present = "paths", value_name = "DIR")]
    logdir: Vec<PathBuf>,
    /// More paths to serve, such as a table or a model, which are served only if named
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The port; 0 picks any free one [default: the first free one from 6006]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// Listen on all interfaces. Every client needs the token in the printed address
    #[arg(long, alias = "bind-all")]
    bind_all: bool,
    /// Listen on this address
    #[arg(long, value_name = "ADDRESS", conflicts_with = "bind_all", value_parser = parse_address)]
    host: Option<IpAddr>,
    /// Also accept this host name, such as a proxy's; may be repeated
    #[arg(long, alias = "allow-host", value_name = "NAME")]
    allow_host: Vec<String>,
    #[command(flatten)]
    viewer: Viewer,
}

#[derive(Args)]
pub struct OpenArguments {
    /// Files, folders or archives
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    viewer: Viewer,
}

fn parse_address(text: &str) -> Result<IpAddr, &'static str> {
    if text == "localhost" {
        Ok(LOOPBACK)
    } else {
        text.parse().map_err(|_| "give a numeric address, such as 0.0.0.0")
    }
}

pub fn serve(arguments: &ServeArguments) -> Result<(), Failure> {
    let address =
        arguments.host.unwrap_or(if arguments.bind_all { Ipv4Addr::UNSPECIFIED.into() } else { LOOPBACK });
    let hostname = gethostname::gethostname().to_string_lossy().to_lowercase();
    let mut names: Vec<String> = arguments.allow_host.iter().map(|name| name.to_lowercase()).collect();
    if !address.is_loopback() {
        names.extend(hostname.split('.').take(1).map(String::from).chain([hostname.clone()]));
    }
    let guard = AccessGuard { token: guard::new_token()?, allowed_hosts: names, is_token_visible: false };
    let (site, listing) = site(
        &[&arguments.logdir[..], &arguments.paths].concat(),
        Links::InsideOnly,
        &arguments.viewer,
        guard,
    )?;
    let listener = listen(address, arguments.port)?;
    let bound = listener.local_addr()?;
    let authority =
        if address.is_unspecified() { format!("{hostname}:{}", bound.port()) } else { bound.to_string() };
    sharing::check_members(&listing.found, &listing.run_index)?;
    server::print_summary(&listing, None);
    let runs = units::counted(listing.index.runs.len(), "run");
    output::note(&format!("Serving {runs}. New captures appear on reload. Ctrl+C stops it."));
    if address.is_loopback() {
        let tunnel = format!("ssh -L {}:{bound} {hostname}", bound.port());
        output::note(&format!("From another machine, run `{tunnel}` there, and open the same address."));
    }
    output::print(|out| writeln!(out, "{}", url(&authority, &site.guard)))?;
    run(listener, site)
}

/// A page cannot open a local path and a report has a size limit, so `open` serves the capture on loopback.
pub fn open(arguments: &OpenArguments) -> Result<(), Failure> {
    let guard = AccessGuard { token: guard::new_token()?, allowed_hosts: Vec::new(), is_token_visible: true };
    let (site, listing) = site(&arguments.paths, Links::FollowAll, &arguments.viewer, guard)?;
    listing.check_has_runs()?;
    server::print_summary(&listing, None);
    let listener = listen(LOOPBACK, Some(0))?;
    let mut url = url(&listener.local_addr()?.to_string(), &site.guard);
    if let [run] = &listing.index.runs[..] {
        url += &format!("?run={}", utf8_percent_encode(&run.name, NON_ALPHANUMERIC));
    }
    output::note(
        "The browser reads the capture from here. Ctrl+C stops this, and leaves the open page working.",
    );
    output::print(|out| writeln!(out, "{url}"))?;
    open_in_browser(url, "Open the address yourself; from another machine, use stepscope serve.");
    run(listener, site)
}

fn site(
    paths: &[PathBuf],
    links: Links,
    viewer: &Viewer,
    guard: AccessGuard,
) -> Result<(Site, Arc<Listing>), Failure> {
    check_paths(paths)?;
    let roots = named_roots(paths, |_, _| true);
    let (page, listing) = (viewer.site_page()?.into(), Arc::new(Listing::of(&roots, links, None)));
    listing.warnings().iter().for_each(|warning| output::warn(warning));
    Ok((Site { roots, links, page, guard, listing: Mutex::new(Arc::clone(&listing)) }, listing))
}

fn listen(address: IpAddr, port: Option<u16>) -> Result<TcpListener, Failure> {
    let bind = |port| TcpListener::bind(SocketAddr::new(address, port));
    let first_free = DEFAULT_PORTS.filter(|_| port.is_none()).find_map(|port| bind(port).ok());
    first_free.map_or_else(|| bind(port.unwrap_or(0)), Ok).map_err(|error| {
        let advice = if error.kind() == ErrorKind::AddrInUse { " Choose another with --port." } else { "" };
        Failure::Input(format!("Port {} of {address} cannot be used: {error}.{advice}", port.unwrap_or(0)))
    })
}

fn url(authority: &str, guard: &AccessGuard) -> String {
    format!("http://{authority}/{}/", guard.token)
}

fn run(listener: TcpListener, site: Site) -> Result<(), Failure> {
    server::run(listener, site).map_err(|error| Failure::Input(format!("The server stopped: {error}.")))
}
