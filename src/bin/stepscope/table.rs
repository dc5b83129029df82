//! `stepscope table`.

use stepscope::analysis::{self, At, Options};
use stepscope::export;
use stepscope::model::pace::finish;
use stepscope::model::{Code, HostId, Level, NANOSECOND, Picos, Run, Scope, Span};
use stepscope::query::{Engine, GetRows, Question, RunInfo, TableName, TableView};

use crate::arguments::{Format, Moment, Side, TableArguments};
use crate::files::Files;
use crate::{Failure, output};

pub fn run(arguments: &TableArguments) -> Result<(), Failure> {
    let Some(name) = arguments.name.filter(|_| !arguments.list) else {
        let mut tables = TableName::PUBLIC.iter();
        return Ok(output::print(|out| {
            tables.try_for_each(|(table, what)| writeln!(out, "{:15} {what}", table.name()))
        })?);
    };
    let files = Files::survey(&arguments.paths)?;
    let run = match files.runs(arguments.run.as_deref())?[..] {
        [run] => files.load(run).map_err(Failure::Input)?,
        [run, next, ..] if arguments.run.is_none() && run.has_trace() && !next.has_trace() => {
            output::tell(
                "note",
                &format!("Reading {}, the only run with a trace. --run chooses another.", run.name),
            );
            files.load(run).map_err(Failure::Input)?
        }
        ref runs => return Err(files.choose_a_run(&format!("There are {} runs.", runs.len()))),
    };
    let uses_steps = matches!(
        name,
        TableName::Steps | TableName::StepSpread | TableName::StepParts | TableName::InputSteps
    ) || arguments.steps.is_some();
    for note in run.health.notes() {
        if note.code.level() > Level::Info
            || (uses_steps && matches!(note.code, Code::InferredSteps | Code::NoSteps))
        {
            output::tell("warning", &note.message());
        }
    }
    let view =
        TableView { options: options(arguments, &run)?, ..TableView::new(name, scope(arguments, &run)?) };
    let engine = Engine::new(&run);
    let page = GetRows::answer_in(finish(engine.answer(GetRows { view: view.clone(), rows: 0..0 }.into())))
        .unwrap_or_default();
    page.caveats.iter().for_each(|caveat| output::tell("note", caveat));
    // A person sees such a column left out. A program finds it, with no values.
    if matches!(arguments.format, Format::Text) && page.unfiltered > 1 {
        page.absences
            .iter()
            .for_each(|(titles, reason)| output::tell("note", &format!("Absent: {titles}. {reason}")));
    }
    let format = match arguments.format {
        Format::Text => export::Format::Text,
        Format::Csv => export::Format::Csv,
        Format::Json => export::Format::Json,
    };
    Ok(output::print(|out| finish(engine.export(&view, format, out)))?)
}

fn options(arguments: &TableArguments, run: &Run) -> Result<Options, Failure> {
    let names = RunInfo::of(run).allocators;
    if let Some(name) = arguments.allocator.as_ref().filter(|name| !names.contains(name)) {
        let known = if names.is_empty() {
            "It has none".into()
        } else {
            format!("Its allocators are: {}", names.join(", "))
        };
        return Err(Failure::Usage(format!("The run has no allocator {name}. {known}.")));
    }
    if arguments.at.is_some() && run.allocators.iter().any(|allocator| !allocator.has_times) {
        return Err(Failure::Usage("The snapshot has no times. Give --sample in place of --at.".into()));
    }
    let time = arguments.at.map(|moment| offset(run, moment)).transpose()?;
    Ok(Options {
        side: arguments.side.map(|side| analysis::Side::of(matches!(side, Side::Device))),
        with_idle: arguments.idle,
        allocator: arguments.allocator.clone(),
        at: time.map(At::Time).or(arguments.sample.map(At::Sample)),
    })
}

fn scope(arguments: &TableArguments, run: &Run) -> Result<Scope, Failure> {
    let hosts = arguments.host.iter().map(|name| host(run, name)).collect::<Result<_, _>>()?;
    let from = arguments.from.map(|moment| offset(run, moment)).transpose()?;
    let to = arguments.to.map(|moment| offset(run, moment)).transpose()?;
    let range = from.or(to).map(|_| Span::new(from.unwrap_or(Picos::MIN), to.unwrap_or(Picos::MAX)));
    if range.is_some_and(|range| range.end < range.start) {
        return Err(Failure::Usage("--to is before --from.".into()));
    }
    let numbers = run.step_numbers();
    if let Some(steps) = arguments.steps.filter(|steps| !numbers.iter().any(|&number| steps.contains(number)))
    {
        let known = numbers.iter().min().zip(numbers.iter().max());
        let known =
            known.map_or("it has none".into(), |(first, last)| format!("its steps are {first} to {last}"));
        output::tell("warning", &format!("The run has no step {steps}: {known}."));
    }
    Ok(Scope { hosts, steps: arguments.steps, range, tracks: None })
}

fn host(run: &Run, name: &str) -> Result<HostId, Failure> {
    let rank = name.trim_start_matches("rank").trim().parse().ok();
    let found = run.hosts.iter().position(|host| host.name == name || (rank.is_some() && host.rank == rank));
    found.map(|host| host as HostId).ok_or_else(|| {
        let names: Vec<&str> = run.hosts.iter().map(|host| host.name.as_str()).collect();
        Failure::Usage(format!("The run has no host {name}. Its hosts are: {}.", names.join(", ")))
    })
}

fn offset(run: &Run, moment: Moment) -> Result<Picos, Failure> {
    match (moment, run.origin_unix_nanos) {
        (Moment::Offset(offset), _) => Ok(offset),
        (Moment::UnixNanos(nanos), Some(origin)) => {
            let picos = (nanos - i128::from(origin)) * i128::from(NANOSECOND);
            Ok(picos.clamp(Picos::MIN.into(), Picos::MAX.into()) as Picos)
        }
        (Moment::UnixNanos(_), None) => Err(Failure::Usage(
            "The capture does not say when it was made. Give an offset, such as 1.5s.".into(),
        )),
    }
}
