//! Trunk's post-build hook: folds its output into one `index.html` that starts from `file://`,
//! where module scripts, `fetch` and workers by URL are all refused.

use std::error::Error;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use flate2::Compression;
use flate2::write::GzEncoder;
use sha2::{Digest, Sha256};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const SAMPLES: &str = "tests/fixtures/samples";

fn main() -> Result<()> {
    let folder =
        |name| std::env::var_os(name).map(PathBuf::from).ok_or("this is Trunk's hook: run scripts/build");
    let (staging, source) = (folder("TRUNK_STAGING_DIR")?, folder("TRUNK_SOURCE_DIR")?);
    let page = page(&staging, &source)?;
    for entry in fs::read_dir(&staging)? {
        let path = entry?.path();
        if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) }?;
    }
    Ok(fs::write(staging.join("index.html"), page)?)
}

fn page(staging: &Path, source: &Path) -> Result<String> {
    let style: String =
        sorted_files(&source.join("style"))?.iter().map(|sheet| text(sheet)).collect::<Result<_>>()?;
    // Run as a script of its own, the glue would ask for the page's URL, and a srcdoc frame has none.
    let glue = format!(
        "function loadGlue() {{\n{}\nreturn wasm_bindgen;\n}}\n",
        unindented(&text(&staging.join("viewer.js"))?)
    );
    let script = glue + &text(&source.join("src/viewer/host.js"))?;
    if script.contains("</script") || script.contains("<!--") || style.contains("</style") {
        return Err("a script or style sheet holds text that would end its element".into());
    }
    let start = text(&source.join("src/worker/start.js"))?;
    let worker_script = |name: &str| gzip((text(&staging.join(name))? + &start).as_bytes());
    let blocks = [
        ("viewer-wasm", gzip(&module(&staging.join("viewer_bg.wasm"))?)?),
        ("worker-wasm", gzip(&module(&staging.join("worker_bg.wasm"))?)?),
        ("worker-script", worker_script("worker.js")?),
        ("graph-worker-wasm", gzip(&module(&staging.join("graph-worker_bg.wasm"))?)?),
        ("graph-worker-script", worker_script("graph-worker.js")?),
    ];
    let mut blocks = Vec::from(blocks.map(|(id, bytes)| (id.to_owned(), bytes)));
    for file in sorted_files(&source.join(SAMPLES))? {
        if let Some(stem) =
            file.file_prefix().filter(|_| file.extension().is_some_and(|end| end == "zst" || end == "zip"))
        {
            blocks.push((format!("sample-{}", stem.display()), fs::read(&file)?));
        }
    }
    let block = |(id, bytes): &(String, Vec<u8>)| {
        format!("<script type=\"application/octet-stream\" id=\"{id}\">{}</script>\n", BASE64.encode(bytes))
    };
    let policy = format!(
        "default-src 'none'; script-src '{}' 'wasm-unsafe-eval'; style-src '{}'; worker-src blob:; \
         img-src data:; connect-src 'self'; base-uri 'none'; form-action 'none'",
        digest(&script),
        digest(&style),
    );

    let template = text(&source.join("index.html"))?;
    let lines = template.lines().filter(|line| !line.contains("data-trunk") && !line.contains("<!-- Trunk"));
    let fill = |line: &str| match line.trim() {
        "<!-- pack: policy -->" => {
            format!("<meta http-equiv=\"Content-Security-Policy\" content=\"{policy}\" />\n")
        }
        "<!-- pack: style -->" => format!("<style>{style}</style>\n"),
        "<!-- pack: scripts -->" => {
            format!("{}<script>{script}</script>\n", blocks.iter().map(block).collect::<String>())
        }
        _ => format!("{line}\n"),
    };
    Ok(lines.map(fill).collect())
}

fn sorted_files(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files: Vec<PathBuf> =
        fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<_>>()?;
    files.sort();
    Ok(files)
}

/// Reads a file with LF line ends, since a browser normalizes them before it checks the policy's hashes.
fn text(path: &Path) -> Result<String> {
    Ok(fs::read_to_string(path)
        .map_err(|error| format!("{}: {error}", path.display()))?
        .replace("\r\n", "\n"))
}

/// The glue is not compressed, and much of it is indentation.
fn unindented(script: &str) -> String {
    script.lines().map(str::trim_start).collect::<Vec<_>>().join("\n")
}

/// Reads a wasm module without its custom sections. They hold function names, which only a profiler needs.
fn module(path: &Path) -> Result<Vec<u8>> {
    let bytes = fs::read(path)?;
    let keeps_names = std::env::var_os("STEPSCOPE_KEEP_NAMES").is_some();
    let (header, mut rest) = bytes.split_at_checked(8).ok_or("the wasm module is empty")?;
    let mut kept = header.to_vec();
    while let Some((&id, mut body)) = rest.split_first() {
        let length = leb128::read::unsigned(&mut body)? as usize;
        let section =
            rest.split_off(..rest.len() - body.len() + length).ok_or("the wasm module is truncated")?;
        if id != 0 || keeps_names {
            kept.extend_from_slice(section);
        }
    }
    Ok(kept)
}

fn gzip(bytes: &[u8]) -> Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::best());
    encoder.write_all(bytes)?;
    Ok(encoder.finish()?)
}

fn digest(text: &str) -> String {
    format!("sha256-{}", BASE64.encode(Sha256::digest(text)))
}
