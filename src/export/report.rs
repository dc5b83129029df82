//! Writes a report: the viewer's page with a capture inside it. `source::report` has the format.

use std::io::{self, BufWriter, Write};

use base64::engine::general_purpose::STANDARD as BASE64;
use base64::write::EncoderWriter;
use flate2::Compression;
use flate2::write::GzEncoder;
use serde::{Deserialize, Serialize};

use super::trace;
use crate::model::pace::Pace;
use crate::model::{HostId, LogClock, OrderedSet, Picos, Run, Scope, Span, units};
use crate::source::report::{FILE_TAG, Listed, MANIFEST_TAG, Manifest, SIGNATURE, VERSION};
use crate::source::{self, CaptureFile, Fault, Input, file_name};

/// Compressed. A browser holds all of a page as text, and no text can reach 512 MiB.
pub const LARGEST: usize = 200 << 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PackedFile {
    pub listed: Listed,
    pub gzip: Vec<u8>,
}

/// Keeps count of all files together.
#[derive(Default)]
struct Packer {
    files: Vec<PackedFile>,
    current: Vec<u8>,
    size: usize,
}

impl Write for Packer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.size = self.size.saturating_add(bytes.len());
        if self.size > LARGEST || self.current.try_reserve(bytes.len()).is_err() {
            return Err(io::ErrorKind::OutOfMemory.into());
        }
        self.current.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Packer {
    fn encoder(&mut self) -> GzEncoder<&mut Packer> {
        GzEncoder::new(self, Compression::new(4))
    }

    fn close(&mut self, path: String, is_picked: bool) {
        let listed = Listed { path, is_picked, is_compared: false };
        self.files.push(PackedFile { listed, gzip: std::mem::take(&mut self.current) });
    }
}

fn too_large(_: io::Error) -> String {
    let largest = units::bytes(LARGEST as u64);
    format!("The capture takes over {largest} compressed, which is too much for a report. Narrow the scope.")
}

/// The files themselves, out of their archives, and nothing that lies beside them.
pub fn pack_files(inputs: &[Input], files: &[CaptureFile]) -> Result<Vec<PackedFile>, String> {
    let (mut packer, mut result) = (Packer::default(), Ok(()));
    let unread = source::read_files(inputs, files, |file, mut stream| {
        let mut encoder = packer.encoder();
        let copied = io::copy(&mut stream, &mut encoder).and_then(|_| encoder.try_finish());
        drop(encoder);
        // The copy of a damaged file must not pass for whole. These are gzip's checksum and length.
        let checksum = packer.current.len().saturating_sub(8);
        match stream.fault() {
            Some(Fault::Cut) => packer.current.truncate(checksum),
            Some(Fault::Damaged(_) | Fault::Swollen) => {
                packer.current.iter_mut().skip(checksum).take(1).for_each(|byte| *byte = !*byte)
            }
            None => {}
        }
        packer.close(file.path.clone(), file.is_picked);
        result = std::mem::replace(&mut result, Ok(())).and(copied);
    });
    result.map_err(too_large)?;
    if let Some((file, cause)) = unread.first() {
        return Err(format!("{} could not be read again: {cause}.", file.path));
    }
    for note in files.iter().filter_map(CaptureFile::start_note).collect::<OrderedSet<_>>() {
        packer.encoder().try_finish().map_err(too_large)?;
        packer.close(note, false);
    }
    Ok(packer.files)
}

/// A range with the whole of its steps, and the ops that launched its device work. Without them its
/// figures would not be the same again.
async fn widened(run: &Run, scope: &Scope) -> Scope {
    let Some(asked) = scope.range else { return scope.clone() };
    let spans = run.steps.iter().flat_map(|step| &step.spans).filter(|span| scope.has_host(span.host));
    let spans = spans.filter(|span| span.whole.clip(asked).is_some());
    let (mut range, mut pace) =
        (spans.fold(asked, |range, span| range.hull(span.whole).hull(span.marked)), Pace::default());
    for track in scope.by_track(run).iter().filter(|track| track.is_device) {
        let launched =
            |slice| run.slices.cause[slice].get().map_or(Picos::MAX, |launch| run.slices.start[launch]);
        track.visit(&mut pace, |slice, _| range.start = range.start.min(launched(slice))).await;
    }
    Scope { range: Some(range), ..scope.clone() }
}

/// The scope's export, with a file for each host.
pub async fn pack_scope(run: &Run, scope: &Scope, clock: LogClock) -> Result<Vec<PackedFile>, String> {
    let scope = &widened(run, scope).await;
    let hosts = (0..run.hosts.len() as HostId)
        .filter(|&host| scope.has_host(host) && scope.span_on(run, host).is_some());
    let (hosts, mut packer): (Vec<HostId>, _) = (hosts.collect(), Packer::default());
    if hosts.is_empty() || run.slice_count() == 0 {
        return Err("The scope has no events to put into a report. Save the whole capture.".into());
    }
    let are_ranked = hosts.iter().all(|&host| run.hosts[host as usize].rank.is_some());
    for &id in &hosts {
        let (host, own) = (&run.hosts[id as usize], Scope { hosts: vec![id], ..scope.clone() });
        let rank = if are_ranked { host.rank } else { (hosts.len() > 1).then_some(id) };
        let mut out = BufWriter::new(packer.encoder());
        trace::write_as_rank(run, &own, clock, rank, &mut out).await.map_err(too_large)?;
        out.into_inner()
            .map_err(io::IntoInnerError::into_error)
            .and_then(GzEncoder::finish)
            .map_err(too_large)?;
        packer.close(format!("Part of {}/{}.json", file_name(&run.name), host.name.replace('/', "-")), false);
    }
    Ok(packer.files)
}

/// Where the scope's range lies once its export is opened, whose time counts from its first slice.
pub async fn range_in_export(run: &Run, scope: &Scope) -> Option<Span> {
    let (range, mut origin, mut pace) = (scope.range?.clip(run.extent)?, Picos::MAX, Pace::default());
    for track in widened(run, scope).await.by_track(run) {
        track.visit(&mut pace, |slice, _| origin = origin.min(run.slices.start[slice])).await;
    }
    Some(range.shifted(origin.saturating_neg()))
}

/// `page` is the viewer as it was built, and `view` a route.
pub fn write(page: &str, view: &str, files: &[PackedFile], out: &mut dyn Write) -> io::Result<()> {
    let parts = page.find("<html").zip(page.rfind("</body>")).and_then(|(start, end)| page.get(start..end));
    let viewer = parts.filter(|viewer| !viewer.contains(MANIFEST_TAG));
    let viewer = viewer.ok_or_else(|| io::Error::other("the page is not Stepscope's index.html"))?;
    let viewer = viewer.trim_end();
    let manifest = Manifest {
        version: VERSION,
        view: view.into(),
        files: files.iter().map(|file| file.listed.clone()).collect(),
    };
    let manifest = serde_json::to_string(&manifest)?.replace('<', "\\u003c");
    writeln!(out, "{SIGNATURE}\n{viewer}\n{MANIFEST_TAG}{manifest}</script>")?;
    for file in files {
        out.write_all(FILE_TAG.as_bytes())?;
        let mut encoder = EncoderWriter::new(&mut *out, &BASE64);
        encoder.write_all(&file.gzip)?;
        encoder.finish()?.write_all(b"</script>\n")?;
    }
    out.write_all(b"</body></html>\n")
}
