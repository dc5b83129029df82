//! `bound`: what limits a run that has no problem.

use crate::analysis::{Side, steps};
use crate::diagnosis::case::{Case, Claim};
use crate::diagnosis::finding::{Advice, Kind, Severity};
use crate::diagnosis::place;
use crate::model::{OrderedMap, Part, Total, units};

const ON_DEVICE: Advice = Advice::general(
    "To go faster, do less arithmetic: lower precision, fused kernels or a smaller model. Or use a faster device.",
);
const ON_HOST: Advice =
    Advice::general("To go faster, use an accelerator or more threads, or do less arithmetic.");
const ELSEWHERE: Advice = Advice::general(
    "No one cause is large enough to be a problem. The timeline shows how the rest is spread.",
);

pub async fn check(case: &mut Case<'_>) -> Option<()> {
    (!case.has_problem() && !case.has_found(Kind::Inconclusive)).then_some(())?;
    let steps = steps::table(case.run, &case.scope).await;
    let sum = |key| steps.times(key).sum::<Total>();
    let part = Part::ALL.into_iter().max_by_key(|part| sum(part.naming().0))?;
    let share = units::percent(sum(part.naming().0), sum("duration_us")).unwrap_or(0.0);
    let mut types = OrderedMap::<&str, Total>::default();
    for op in case.ops.iter().filter(|op| op.side == case.side && op.computes) {
        *types.entry(if op.kind.is_empty() { op.name } else { op.kind }).or_default() += op.time;
    }
    let computes = part == if case.side == Side::Device { Part::DeviceCompute } else { Part::HostCompute };
    let all: Total = types.values().sum();
    let leader =
        types.into_iter().max_by_key(|(_, time)| *time).filter(|_| computes).and_then(|(name, time)| {
            Some(format!(
                "; {} has {:.0}% of the ops' time",
                place::shortened(name),
                units::percent(time, all)?
            ))
        });
    let subject = if part == Part::Other { "unrecorded work".into() } else { part.naming().1.to_lowercase() };
    let summary = format!(
        "The {} step is bound by {subject}, which takes {share:.0}% of it{}.",
        units::duration(case.step_time),
        leader.unwrap_or_default()
    );
    let (advice, evidence) = match (computes, case.side) {
        (false, _) => (ELSEWHERE, super::one_step(case)),
        (true, side) => (
            if side == Side::Device { ON_DEVICE } else { ON_HOST },
            case.evidence("ops").with("table", "op-types"),
        ),
    };
    case.state(Claim::new(Kind::Bound, Severity::Note, subject, summary, advice).shown_by(evidence));
    Some(())
}
