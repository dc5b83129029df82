//! Says in a sentence or two what a busy device spends its time on.

use model::{Code, KernelClass, REPEATED_LAYER, Role, Total, units};
use protocol::options::Options;

use super::context::RuleContext;
use super::names;
use crate::activity::ActivityKind;
use crate::{AnalysisCache, flop_rates, kernel_classes, layer_classes};

/// A class with less than this percentage of the time is not worth naming.
const MIN_PERCENT: f64 = 5.0;
const MAX_CLASSES: usize = 3;

/// Returns words such as `GEMM 64%, attention 29%`, or `None` if no work has a known class.
pub async fn kernel_classes(context: &RuleContext<'_>) -> Option<String> {
    let work = kernel_classes::device_work(context.run, &context.scope).await.data;
    let mut classes = kernel_classes::group(context.run, &work);
    classes.retain(|(class, _)| *class != KernelClass::Communication);
    let total: Total = classes.iter().map(|(_, calls)| calls.total).sum();
    // The kernels of a graph that was traced as a whole are unknown, and the others would not stand for them.
    if context.run.health.has(Code::WholeGraphs)
        && 2 * total < context.activity[ActivityKind::DeviceCompute].length().into()
    {
        return None;
    }
    let known = classes.iter().filter(|(class, _)| *class != KernelClass::Other);
    let shares =
        known.filter_map(|(class, calls)| Some((class.names().1, units::percent(calls.total, total)?)));
    let words: Vec<String> = shares
        .filter(|(_, percent)| *percent >= MIN_PERCENT)
        .take(MAX_CLASSES)
        .map(|(name, percent)| format!("{name} {percent:.0}%"))
        .collect();
    (!words.is_empty()).then(|| words.join(", "))
}

/// Returns a sentence on the MFU and one on the classes of modules, each after a space, as far as they are known.
pub async fn utilization_and_layers(cache: &AnalysisCache<'_>, context: &RuleContext<'_>) -> String {
    /// With less of the kernels' time in modules, their list would mislead.
    const MIN_COVERED_FRACTION: f64 = 0.5;
    let (run, rates) = (context.run, flop_rates::of(cache, &context.scope).await);
    let when = if context.warm_up.is_empty() { "" } else { " after warm-up" };
    let mut sentences =
        rates.utilization_percent.map_or(String::new(), |percent| format!(" MFU is {percent:.0}%{when}."));
    if run.labels.iter().any(|label| label.role == Role::Layer) {
        let classes = layer_classes::rows(cache, &context.scope, &Options::default()).await;
        let per_step =
            |time: Total| units::duration(context.in_each_step(time).first().copied().unwrap_or(0));
        let words: Vec<String> = classes
            .iter()
            .filter(|class| class.self_time > 0)
            .take(MAX_CLASSES)
            .map(|class| format!("{} {}", names::truncated(class.name), per_step(class.self_time)))
            .collect();
        let in_layers: Total = classes.iter().map(|class| class.self_time).sum();
        if classes.first().is_some_and(|class| class.name != REPEATED_LAYER)
            && !words.is_empty()
            && in_layers as f64 >= MIN_COVERED_FRACTION * context.all_kernel_time(&|_| true) as f64
        {
            sentences += &format!(" The modules with the most self time: {}.", words.join(", "));
        }
    }
    sentences
}
