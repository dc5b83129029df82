//! Standard output and standard error, neither of which may let a capture's text steer a terminal.

use std::io::{self, BufWriter, IsTerminal, Write};

use stepscope::export::printable;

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
