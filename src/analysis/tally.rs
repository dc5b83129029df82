//! One pass over a scope, which adds up all that the tables of ops and of input are made from.

use std::collections::BTreeMap;

use super::Side;
use super::flops::{Flops, share_in_scope};
use super::self_time::{Call, CallStack};
use crate::model::pace::Pace;
use crate::model::{Intervals, LabelId, Picos, Role, Run, Scope, SliceId, Span, StatedSum, Total};

#[derive(Clone, Copy, Default)]
pub struct Times {
    pub calls: u64,
    pub total: Total,
    pub own: Total,
}

#[derive(Clone, Copy, Default)]
pub struct Sums {
    /// By `Side`.
    pub sides: [Times; 2],
    /// In the launches, driver calls and waits directly inside it.
    pub driver: Total,
    /// Each with the time that it took.
    pub flops: Option<(f64, Total)>,
    pub bytes: Option<(f64, Total)>,
    /// None if it has no kernels.
    pub tensor_core_time: Option<Total>,
    pub suits_tensor_cores: bool,
    /// Its calls, or those of its kernels that name it. One that the scope cuts counts in part.
    pub portions: f64,
}

#[derive(Default)]
pub struct Tally {
    pub sums: Vec<Sums>,
    /// By `Side`: the time between a thread's ops, or between all work of a device.
    pub idle: [Total; 2],
}

fn add_amount(sum: &mut Option<(f64, Total)>, amount: Option<f64>, time: impl Into<Total>) {
    if let Some(amount) = amount {
        let sum = sum.get_or_insert_default();
        *sum = (sum.0 + amount, sum.1 + time.into());
    }
}

impl Times {
    pub fn add(&mut self, calls: u64, total: impl Into<Total>, own: impl Into<Total>) {
        *self = Times {
            calls: self.calls.saturating_add(calls),
            total: self.total + total.into(),
            own: self.own + own.into(),
        };
    }
}

impl Sums {
    pub fn on(&self, side: Side) -> Times {
        self.sides[side as usize]
    }

    pub fn is_on(&self, side: Side) -> bool {
        self.on(side).calls > 0 || self.on(side).total > 0
    }

    pub fn add(&mut self, other: &Sums) {
        self.sides
            .iter_mut()
            .zip(other.sides)
            .for_each(|(own, other)| own.add(other.calls, other.total, other.own));
        self.driver += other.driver;
        self.portions += other.portions;
        for (own, other) in [(&mut self.flops, other.flops), (&mut self.bytes, other.bytes)] {
            add_amount(own, other.map(|(amount, _)| amount), other.unwrap_or_default().1);
        }
        self.add_kernels(other.tensor_core_time, other.suits_tensor_cores);
    }

    fn add_kernels(&mut self, tensor_core_time: Option<Total>, suits: bool) {
        if let Some(time) = tensor_core_time {
            *self.tensor_core_time.get_or_insert(0) += time;
        }
        self.suits_tensor_cores |= suits;
    }
}

/// Calls into the driver are no ops, but their time is not the op's own either.
fn is_driver_call(role: Role) -> bool {
    matches!(role, Role::Launch | Role::DeviceCall | Role::Sync)
}

struct Counter<'a> {
    run: &'a Run,
    flops: &'a Flops,
    row_of: &'a mut dyn FnMut(SliceId) -> usize,
    sums: Vec<Sums>,
    /// The row, total and self time of the call that ended last. An only child ends just before its parent.
    latest: (usize, Picos, Picos),
}

impl Tally {
    /// `row_of` chooses the sums that a slice adds to.
    pub async fn count(
        run: &Run,
        scope: &Scope,
        flops: &Flops,
        row_of: &mut dyn FnMut(SliceId) -> usize,
    ) -> Tally {
        let mut counter = Counter { run, flops, row_of, sums: Vec::new(), latest: (0, 0, 0) };
        let (mut host_idle, mut devices, mut pace) =
            (0, BTreeMap::<u32, Vec<Intervals>>::new(), Pace::default());
        for track in scope.by_track(run) {
            let (mut stack, mut busy, side) =
                (CallStack::new(&run.slices), Intervals::default(), Side::of(track.is_device));
            let visit = |slice, span: Span| {
                let label = run.label(slice);
                if track.is_device && (label.role.is_kernel() || label.role.is_copy()) {
                    counter.add_launched(slice, span);
                    busy.push(span);
                } else if label.op.is_some() && label.role != Role::Mirror {
                    stack.enter(slice, span, slice, |call| counter.add_call(call, side));
                    busy.push(span);
                } else if is_driver_call(label.role) && !track.is_device {
                    stack.enter(slice, span, slice, |call| counter.add_call(call, side));
                }
            };
            track.visit(&mut pace, visit).await;
            stack.finish(|call| counter.add_call(call, side));
            match side {
                Side::Host => host_idle += Total::from(busy.gaps().map(Span::length).sum::<Picos>()),
                Side::Device => devices.entry(run.track(track.id).process).or_default().push(busy),
            }
        }
        let idle =
            |streams| Total::from(Intervals::union_of(streams).gaps().map(Span::length).sum::<Picos>());
        Tally { sums: counter.sums, idle: [host_idle, devices.into_values().map(idle).sum()] }
    }

    /// By label, from a stored list.
    pub fn of_stored(run: &Run, stored: &[StatedSum], scope: &Scope) -> Tally {
        let mut tally = Tally { sums: vec![Sums::default(); run.labels.iter().count()], idle: [0; 2] };
        for sum in stored.iter().filter(|sum| scope.has_host(sum.host)) {
            let sums = &mut tally.sums[sum.label.0 as usize];
            sums.sides[usize::from(sum.is_device)].add(sum.calls, sum.total, sum.own);
            sums.portions += sum.calls as f64;
            add_amount(&mut sums.flops, sum.flops, sum.total);
            add_amount(&mut sums.bytes, sum.bytes, sum.total);
            sums.add_kernels(sum.tensor_core_time.filter(|_| sum.is_device).map(Total::from), false);
        }
        for &(_, is_device, time) in run.stated.idle.iter().filter(|(host, ..)| scope.has_host(*host)) {
            tally.idle[usize::from(is_device)] += time;
        }
        tally
    }

    /// For a tally by label: those that ran.
    pub fn labelled(&self) -> impl Iterator<Item = (LabelId, &Sums)> {
        (0..).map(LabelId).zip(&self.sums).filter(|(_, sums)| Side::BOTH.iter().any(|&side| sums.is_on(side)))
    }
}

impl Counter<'_> {
    fn row(&mut self, slice: SliceId) -> usize {
        let row = (self.row_of)(slice);
        if row >= self.sums.len() {
            self.sums.resize(row + 1, Sums::default());
        }
        row
    }

    fn sums_of(&mut self, slice: SliceId) -> &mut Sums {
        let row = self.row(slice);
        &mut self.sums[row]
    }

    fn add_call(&mut self, Call { key: slice, total, mut own, only_child }: Call<SliceId>, side: Side) {
        let (run, row) = (self.run, self.row(slice));
        let op = run.label(slice).op;
        if op.is_none() {
            let around = run.slices.lineage(slice).find(|&outer| run.label(outer).op.is_some());
            around.into_iter().for_each(|op| self.sums_of(op).driver += Total::from(own));
        } else if let Some(child) = only_child.filter(|&child| run.label(child).op == op) {
            // An op that only passes on to itself, as dispatchers do, is one call.
            let (inner, inner_total, inner_own) = self.latest;
            let times = &mut self.sums[inner].sides[side as usize];
            times.calls -= 1;
            times.add(0, -inner_total, -inner_own);
            own += inner_own;
            self.sums[inner].portions -= share_in_scope(run, child, inner_total);
        }
        self.sums[row].sides[side as usize].add(1, total, own);
        self.sums[row].portions += share_in_scope(run, slice, total);
        self.latest = (row, total, own);
        self.add_work(slice, row, total);
    }

    fn add_work(&mut self, slice: SliceId, row: usize, time: Picos) {
        let (run, sums) = (self.run, &mut self.sums[row]);
        add_amount(&mut sums.flops, self.flops.own(run, slice, time), time);
        let bytes = run.traits(slice).measures.bytes;
        add_amount(&mut sums.bytes, bytes.map(|bytes| bytes as f64 * share_in_scope(run, slice, time)), time);
    }

    /// A kernel is the own time of the op that it names, or else of the innermost op around its
    /// launch, and part of the total of each op around that.
    fn add_launched(&mut self, slice: SliceId, span: Span) {
        let (run, time) = (self.run, span.length());
        let (label, measures, launch) =
            (run.label(slice), &run.traits(slice).measures, run.slices.cause[slice].get());
        let tensor_core_time =
            label.role.is_kernel().then_some(if measures.uses_tensor_cores { time.into() } else { 0 });
        let around =
            launch.filter(|_| label.op.is_none()).into_iter().flat_map(|launch| run.slices.lineage(launch));
        let mut ops = around.filter(|&outer| run.label(outer).op.is_some()).peekable();
        // Of an op that calls itself, the outer call.
        let mut next_op = || {
            let inner = ops.next()?;
            Some(
                std::iter::from_fn(|| ops.next_if(|&outer| run.label(outer).op == run.label(inner).op))
                    .last()
                    .unwrap_or(inner),
            )
        };
        let owner = self.row(next_op().unwrap_or(slice));
        self.sums[owner].sides[Side::Device as usize].add(1, time, time);
        self.sums[owner].add_kernels(tensor_core_time, measures.suits_tensor_cores);
        self.add_work(slice, owner, time);
        if label.op.is_some() {
            self.sums[owner].portions += share_in_scope(run, slice, time);
        }
        while let Some(outer) = next_op() {
            let sums = self.sums_of(outer);
            sums.sides[Side::Device as usize].add(0, time, 0);
            sums.add_kernels(tensor_core_time, measures.suits_tensor_cores);
        }
        let launch = launch.filter(|_| self.flops.are_any && label.role.is_kernel());
        for op in launch.into_iter().flat_map(|launch| Flops::around(run, launch)) {
            let flops = self.flops.through(run, op, span);
            add_amount(&mut self.sums_of(op).flops, flops, time);
        }
    }
}
