//! `stepscope export`.

use std::io::{self, BufWriter, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use stepscope::export::trace;
use stepscope::model::pace::finish;

use crate::arguments::ExportArguments;
use crate::files::Files;
use crate::{Failure, output};

pub fn run(arguments: &ExportArguments) -> Result<(), Failure> {
    arguments.output.iter().try_for_each(|file| output::spare_inputs(&arguments.paths, file))?;
    let run = arguments.scope.load_scope(&Files::survey(&arguments.paths)?)?;
    arguments.scope.tell_clocks(&run);
    let scope = arguments.scope.scope(&run)?;
    let write = |out: &mut dyn Write| finish(trace::write(&run, &scope, arguments.scope.clock(), out));
    Ok(match &arguments.output {
        None => output::print(write),
        Some(path) if path.extension().is_some_and(|ending| ending == "gz") => output::save(path, |file| {
            let mut out = BufWriter::new(GzEncoder::new(file, Compression::fast()));
            write(&mut out)?;
            out.into_inner().map_err(io::IntoInnerError::into_error)?.try_finish()
        }),
        Some(path) => output::save(path, write),
    }?)
}
