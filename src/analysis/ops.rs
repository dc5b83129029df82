//! Time by op: where the op itself ran, and on the device work that it launched.

use std::cmp::Reverse;

use super::self_time::{Call, CallStack};
use crate::model::pace::Pace;
use crate::model::{Map, OpId, Role, RowTarget, Run, Scope, SliceId, Span, Table, TextId, Total};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Key {
    Op(OpId),
    /// Device work that belongs to no op stands under its own name, so that none is left out.
    Unclaimed(TextId, Role),
}

#[derive(Clone, Copy, Default)]
struct Times {
    calls: u64,
    total: Total,
    own: Total,
}

#[derive(Default)]
struct Sums {
    host: Times,
    device: Times,
}

struct Row<'run> {
    name: &'run str,
    kind: &'run str,
    program: &'run str,
    sums: Sums,
}

impl Row<'_> {
    fn is_on_host(&self) -> bool {
        self.sums.host.calls > 0
    }

    fn own_side(&self) -> Times {
        if self.is_on_host() { self.sums.host } else { self.sums.device }
    }
}

pub async fn table<'run>(run: &'run Run, scope: &Scope) -> Table<'run> {
    let (mut sums, mut pace) = (Map::<Key, Sums>::default(), Pace::default());
    for track in scope.by_track(run) {
        let mut stack = CallStack::new(&run.slices);
        let visit = |slice, span: Span| {
            let label = run.label(slice);
            // Calls into the driver are no ops, but their time is not the op's own either.
            let is_device_call =
                matches!(label.role, Role::Launch | Role::DeviceCall | Role::Sync) && !track.is_device;
            if track.is_device && (label.role.is_kernel() || label.role.is_copy()) {
                add_launched(run, &mut sums, slice, span.length().into());
            } else if label.op.is_some() && label.role != Role::Mirror || is_device_call {
                stack.enter(slice, span, label.op, |call| add_call(&mut sums, call, track.is_device));
            }
        };
        track.visit(&mut pace, visit).await;
        stack.finish(|call| add_call(&mut sums, call, track.is_device));
    }

    let row = |(key, sums)| match key {
        Key::Op(op) => {
            let (op, texts) = (run.labels[op], &run.labels);
            Row { name: &texts[op.name], kind: &texts[op.kind], program: &texts[op.program], sums }
        }
        Key::Unclaimed(name, role) => Row { name: &run.labels[name], kind: role.name(), program: "", sums },
    };
    let mut rows: Vec<Row> = sums.into_iter().map(row).collect();
    rows.sort_unstable_by_key(|row| {
        (Reverse((row.sums.device.own, row.sums.host.own)), row.name, row.kind, row.program)
    });
    columns(rows, run.processes.iter().any(|process| process.is_device))
}

fn add_call(sums: &mut Map<Key, Sums>, call: Call<Option<OpId>>, is_device: bool) {
    let Some(op) = call.key else { return };
    let sums = sums.entry(Key::Op(op)).or_default();
    let times = if is_device { &mut sums.device } else { &mut sums.host };
    times.own += Total::from(call.own);
    // An op that only passes on to itself, as dispatchers do, is one call.
    match call.only_child.filter(|(child, _)| *child == call.key) {
        Some((_, counted)) => times.total += Total::from(call.total - counted),
        None => (times.calls, times.total) = (times.calls + 1, times.total + Total::from(call.total)),
    }
}

/// A kernel is the own time of the op that it names, or else of the innermost op around its
/// launch, and part of the total of each op around that.
fn add_launched(run: &Run, sums: &mut Map<Key, Sums>, slice: SliceId, time: Total) {
    let label = run.label(slice);
    let launch = run.slices.cause[slice].get().filter(|_| label.op.is_none());
    let around = launch.into_iter().flat_map(|launch| run.slices.lineage(launch));
    let mut ops = label.op.into_iter().chain(around.filter_map(|slice| run.label(slice).op));
    let innermost = ops.next();
    let own = &mut sums
        .entry(innermost.map_or(Key::Unclaimed(label.name, label.role), Key::Op))
        .or_default()
        .device;
    *own = Times { calls: own.calls + 1, total: own.total + time, own: own.own + time };
    let mut inner = innermost;
    for op in ops {
        if inner.replace(op) != Some(op) {
            sums.entry(Key::Op(op)).or_default().device.total += time;
        }
    }
}

fn columns(rows: Vec<Row>, has_device: bool) -> Table {
    let host_time: Total = rows.iter().map(|row| row.sums.host.own).sum();
    let device_time: Total = rows.iter().map(|row| row.sums.device.own).sum();
    let on_device = move |time: Total| has_device.then_some(time);
    let side = |row: &Row| if row.is_on_host() { "host" } else { "device" };
    let side_help = "Where the calls, total, self and mean time were measured. An op with no call on the host, \
        such as a compiled one, is measured on the device.";
    let self_help = "The total without the ops, driver calls and waits inside it.";
    Table::of(rows)
        .text(("name", "Op", "The op, or device work that belongs to no op."), |row| row.name)
        .text(("type", "Type", "The kind of op, where its name does not say."), |row| row.kind)
        .text(("program", "Program", "The compiled program that the op is part of."), |row| row.program)
        .text(("side", "Side", side_help), side)
        .count(("calls", "Calls", "How often it ran."), |row| row.own_side().calls)
        .time(("total_us", "Total", "Its time on its own side, with the ops inside it."), |row| {
            row.own_side().total
        })
        .time(("self_us", "Self", self_help), |row| row.own_side().own)
        .maybe_time(("mean_us", "Mean", "The total divided by the calls."), |row| {
            row.own_side().total.checked_div(row.own_side().calls.into())
        })
        .share(("host_percent", "Host share", "Its share of all ops' self time on the host."), move |row| {
            row.is_on_host().then_some((row.sums.host.own, host_time))
        })
        .maybe_time(
            ("device_total_us", "Device total", "Device work of the op and the ops inside it."),
            move |row| on_device(row.sums.device.total),
        )
        .maybe_time(("device_self_us", "Device self", "Device work of the op itself."), move |row| {
            on_device(row.sums.device.own)
        })
        .maybe_time(("device_mean_us", "Device mean", "The device total divided by the calls."), move |row| {
            on_device(row.sums.device.total)?.checked_div(row.own_side().calls.into())
        })
        .share(("device_percent", "Device share", "Its share of all device work."), move |row| {
            Some((row.sums.device.own, device_time))
        })
        .leading_to(|row| RowTarget::Name(row.name.into()))
        .build()
}
