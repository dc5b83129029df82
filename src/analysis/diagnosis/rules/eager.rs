//! `eager-execution`: the time goes to Python overhead between many small ops, and not to the ops.

use model::{JobFact, Picos, units};
use protocol::finding::{FindingKind, Severity};
use protocol::options::Side;
use protocol::snippets::Snippet;

use crate::activity::ActivityKind;
use crate::diagnosis::advice::{Advice, GENERATE, JAX, PYTORCH, TENSORFLOW, When};
use crate::diagnosis::builder::FindingBuilder;
use crate::diagnosis::context::RuleContext;
use crate::diagnosis::culprit;
use crate::diagnosis::gaps::short_gaps;
use crate::diagnosis::statistics::mean;
use crate::diagnosis::thresholds::Thresholds;

/// Eager code with ops of a reasonable size loses only a few percent between them.
const THRESHOLDS: Thresholds = Thresholds { note: 0.20, problem: 0.33 };
/// The overhead of fewer calls per step than this cannot be what makes the step slow.
const MIN_CALLS: usize = 50;
/// At least this fraction of the op calls must be eager.
const MIN_EAGER_FRACTION: f64 = 0.8;

const ADVICE: Advice = Advice {
    general: "Compile the step into one graph, or give each op more work with larger batches.",
    specific: &[
        (&[PYTORCH, When::Has(JobFact::Generates)], GENERATE, None),
        (
            &[TENSORFLOW],
            "Trace the step into a graph. With Keras, leave `run_eagerly` off.",
            Some(Snippet::TensorFlowFunction),
        ),
        (
            &[PYTORCH],
            "Compile the model, or give each op more work with larger batches.",
            Some(Snippet::TorchCompile),
        ),
        (&[JAX], "Compile the whole step.", Some(Snippet::JaxJit)),
    ],
};

pub async fn check(context: &mut RuleContext<'_>) -> Option<FindingBuilder> {
    // The compiler runs ops eagerly while it traces, and the job is compiled already.
    if context.is_without_first_calls && !context.activity[ActivityKind::Compiling].is_empty() {
        return None;
    }
    let cpu_ops = || context.ops.data.iter().filter(|op| op.side == Side::Host);
    let eager_ops = cpu_ops().filter(|op| context.run.labels.attributes(op.label).op_metrics.is_eager);
    let eager_calls: f64 = eager_ops.map(|op| op.calls as f64).sum();
    let all_calls: f64 = cpu_ops().map(|op| op.calls as f64).sum();
    if eager_calls == 0.0 || eager_calls < MIN_EAGER_FRACTION * all_calls {
        return None;
    }
    let in_ops = context.activity.any_of(&[ActivityKind::HostOp, ActivityKind::Sync]);
    let gaps = short_gaps(context, &context.idle.without(&in_ops));
    // There is one gap for each top-level op.
    let calls_per_step = gaps.count() / context.steps.len().max(1);
    if calls_per_step < MIN_CALLS {
        return None;
    }
    let severity = context.severity(&context.by_step(&gaps), THRESHOLDS)?;
    // On a device, overhead that is only worth a note is left to `launch-bound`.
    if severity == Severity::Note && context.side == Side::Device {
        return None;
    }
    let (costs, culprit) = (context.claim_idle(&gaps), culprit::of(context, &gaps).await);
    let summary = format!(
        "{} are dispatched eagerly, and the overhead of {} per op adds up to {}{}.",
        units::counted(calls_per_step, "op"),
        units::duration(mean(&costs) / calls_per_step as Picos),
        context.describe_cost(&costs),
        culprit.clause(context.run)
    );
    let subject = culprit.name(context.run).filter(|_| culprit.is_specific).unwrap_or("eager ops".into());
    let finding = FindingBuilder::new(FindingKind::EagerExecution, severity, subject, summary, ADVICE);
    Some(
        finding.with_costs(costs).caused_by(culprit.innermost).with_evidence(context.typical_step_evidence()),
    )
}
