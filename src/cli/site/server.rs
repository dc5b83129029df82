//! Serves a site over HTTP. A request's path is only looked up in the listing, and is never used as a path on
//! disk.

use std::io::{self, BufWriter, Write};
use std::net::{SocketAddr, TcpListener};
use std::sync::{Arc, Mutex, PoisonError};

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::{ConnectInfo, State};
use axum::http::header::{self, HeaderMap, HeaderName};
use axum::http::{Method, StatusCode, Uri};
use axum::response::{IntoResponse, Redirect, Response};
use percent_encoding::percent_decode_str;
use tokio::io::AsyncReadExt;
use tokio_util::io::{ReaderStream, SyncIoBridge};

use protocol::site::{CAPTURES, INDEX};

use super::guard::AccessGuard;
use super::listing::{Listing, SiteFile};
use crate::find::{Links, Root};
use crate::{output, sharing};

const CHUNK_BYTES: usize = 1 << 20;
const COMMON_HEADERS: [(HeaderName, &str); 4] = [
    (header::CACHE_CONTROL, "no-store"),
    (header::REFERRER_POLICY, "no-referrer"),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
];

pub struct Site {
    pub roots: Vec<Root>,
    pub links: Links,
    pub page: Bytes,
    pub guard: AccessGuard,
    pub listing: Mutex<Arc<Listing>>,
}

/// Prints which files are served, unless the list is the same as in `before`.
pub fn print_summary(listing: &Listing, before: Option<&Listing>) {
    let summary = |listing: &Listing| listing.summary("These files are served:", sharing::HOW_TO_INCLUDE);
    let text = summary(listing);
    if text != before.map(summary).unwrap_or_default() {
        output::note(&text);
    }
}

/// Serves until the process ends, and returns only on an error.
pub fn run(listener: TcpListener, site: Site) -> io::Result<()> {
    listener.set_nonblocking(true)?;
    let router = Router::new()
        .fallback(respond)
        .with_state(Arc::new(site))
        .into_make_service_with_connect_info::<SocketAddr>();
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(8).build()?;
    runtime.block_on(async { axum::serve(tokio::net::TcpListener::from_std(listener)?, router).await })
}

async fn respond(
    State(site): State<Arc<Site>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
) -> Response {
    let response = tokio::task::spawn_blocking(move || site.respond(peer, &method, &uri, &headers)).await;
    (COMMON_HEADERS, response.unwrap_or_else(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response()))
        .into_response()
}

impl Site {
    fn respond(&self, peer: SocketAddr, method: &Method, uri: &Uri, headers: &HeaderMap) -> Response {
        if !self.guard.allows_peer(peer) {
            return (
                StatusCode::FORBIDDEN,
                "Only the user who ran stepscope open may see this. To share it, use stepscope serve.",
            )
                .into_response();
        }
        let mut hosts = headers.get_all(header::HOST).iter().peekable();
        if hosts.peek().is_none()
            || !hosts.all(|host| host.to_str().is_ok_and(|host| self.guard.allows_host(host)))
        {
            let message = "This host name is not allowed. Use the address that Stepscope printed, or start it with --allow_host NAME.";
            return (StatusCode::FORBIDDEN, message).into_response();
        }
        let Some(path) = self.guard.strip_token(uri.path()) else {
            return (StatusCode::FORBIDDEN, "Use the whole address that Stepscope printed, with its token.")
                .into_response();
        };
        if ![Method::GET, Method::HEAD].contains(method) {
            return (
                StatusCode::METHOD_NOT_ALLOWED,
                [(header::ALLOW, "GET, HEAD")],
                "The site is read-only.",
            )
                .into_response();
        }
        let path = percent_decode_str(path).decode_utf8_lossy();
        let found = match path.strip_prefix('/') {
            None if path.is_empty() => {
                Some(Redirect::temporary(&format!(".{}/", uri.path())).into_response())
            }
            None => None,
            Some("" | "index.html") => Some(
                ([(header::CONTENT_TYPE, "text/html; charset=utf-8")], self.page.clone()).into_response(),
            ),
            Some(INDEX) => self.index(),
            Some(path) => path
                .split_once('/')
                .filter(|(top, _)| *top == CAPTURES)
                .and_then(|(_, path)| self.capture(path).ok()),
        };
        found.unwrap_or_else(|| (StatusCode::NOT_FOUND, "The site has no such capture.").into_response())
    }

    /// The index is rebuilt for each request, so that a reload shows new captures.
    fn index(&self) -> Option<Response> {
        let listing = Arc::new(Listing::of(&self.roots, self.links, None));
        let json = serde_json::to_vec(&listing.index).ok()?;
        let mut latest = self.listing.lock().unwrap_or_else(PoisonError::into_inner);
        print_summary(&listing, Some(&latest));
        *latest = listing;
        Some(([(header::CONTENT_TYPE, "application/json")], json).into_response())
    }

    fn capture(&self, path: &str) -> io::Result<Response> {
        let listing = Arc::clone(&self.listing.lock().unwrap_or_else(PoisonError::into_inner));
        // This content type keeps the browser from running a capture as a page of this origin.
        let content_type = [(header::CONTENT_TYPE, "application/octet-stream")];
        let listed = listing.files.get(path).ok_or(io::ErrorKind::NotFound)?;
        let SiteFile::Capture(shared, found) = listed else { return Ok(content_type.into_response()) };
        let file = found.open()?;
        if !shared.is_shared_verbatim() {
            return Ok((content_type, compressed_body(listed.clone())).into_response());
        }
        // The profiler may still be appending to the file, so only its current length is sent.
        let length = file.metadata()?.len();
        let chunks = ReaderStream::with_capacity(tokio::fs::File::from_std(file).take(length), CHUNK_BYTES);
        Ok((content_type, [(header::CONTENT_LENGTH, length)], Body::from_stream(chunks)).into_response())
    }
}

/// Compresses the file on its own thread, at the rate at which the browser reads it.
fn compressed_body(file: SiteFile) -> Body {
    let (reader, writer) = tokio::io::duplex(CHUNK_BYTES);
    let mut out = BufWriter::new(SyncIoBridge::new(writer));
    // After an error the gzip stream ends early, which the page reports as a truncated file.
    std::thread::spawn(move || file.write(&mut out).and_then(|()| out.flush()));
    Body::from_stream(ReaderStream::with_capacity(reader, CHUNK_BYTES))
}
