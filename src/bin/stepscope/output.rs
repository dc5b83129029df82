//! Standard output and standard error, neither of which may let a capture's text steer a terminal.

use std::fs::{self, File};
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};

use stepscope::export::printable;

use crate::Failure;

pub fn tell(level: &str, message: &str) {
    let lines: Vec<_> = message.split('\n').map(printable).collect();
    // With standard error closed there is no one to tell.
    writeln!(io::stderr(), "{level}: {}", lines.join("\n")).ok();
}

/// A pipe or a file gets the text unchanged.
pub fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    if io::stdout().is_terminal() {
        let mut bytes = Vec::new();
        write(&mut bytes)?;
        String::from_utf8_lossy(&bytes)
            .split_terminator('\n')
            .try_for_each(|line| writeln!(out, "{}", printable(line)))?;
    } else {
        write(&mut out)?;
    }
    out.flush()
}

/// A file that is there stays as it was unless all of the new one has been written.
pub fn save(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let fill = |path: &Path| {
        let mut out = BufWriter::new(File::create(path)?);
        write(&mut out)?;
        out.flush()
    };
    let mut partial = path.as_os_str().to_owned();
    partial.push(format!(".{}.partial", std::process::id()));
    let result = match path.symlink_metadata() {
        // A rename would replace the link, pipe or device itself.
        Ok(existing) if !existing.is_file() => fill(path),
        _ => fill(partial.as_ref())
            .and_then(|()| fs::rename(&partial, path))
            .inspect_err(|_| drop(fs::remove_file(&partial))),
    };
    result.map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", path.display())))
}

pub fn spare_inputs(inputs: &[PathBuf], output: &Path) -> Result<(), Failure> {
    let is_output =
        |input: &&PathBuf| input.canonicalize().is_ok_and(|a| output.canonicalize().is_ok_and(|b| a == b));
    inputs.iter().find(is_output).map_or(Ok(()), |input| {
        Err(Failure::Usage(format!(
            "The result would replace its input {}. Choose another name.",
            input.display()
        )))
    })
}

pub fn print_json(value: &impl serde::Serialize) -> io::Result<()> {
    print(|out| {
        serde_json::to_writer_pretty(&mut *out, value)?;
        writeln!(out)
    })
}
