//! The page before anything is open.

use leptos::prelude::*;

use super::Brand;
use crate::intake;
use crate::session::Session;

const RECIPES: [(&str, &str); 3] = [
    (
        "PyTorch",
        "with torch.profiler.profile(schedule=torch.profiler.schedule(wait=1, warmup=2, active=5, repeat=1),\n        \
         on_trace_ready=torch.profiler.tensorboard_trace_handler(\"logs\")) as profiler:\n    \
         for batch in loader: train_step(batch); profiler.step()",
    ),
    (
        "JAX",
        "with jax.profiler.trace(\"logs\"):\n    for n in range(5):\n        \
         with jax.profiler.StepTraceAnnotation(\"train\", step_num=n): jax.block_until_ready(train_step(next(batches)))",
    ),
    (
        "TensorFlow",
        "with tf.profiler.experimental.Profile(\"logs\"):\n    for n in range(5):\n        \
         with tf.profiler.experimental.Trace(\"train\", step_num=n, _r=1): train_step(next(batches))",
    ),
];

#[component]
pub fn Start() -> impl IntoView {
    let session: Session = expect_context();
    view! {
        <main class="start">
            <h1><Brand /></h1>
            <p>"See where a training step's time goes. Your capture is read in this browser and never leaves it."</p>
            <section class="drop-zone">
                <h2>"Drop a capture or a log folder here"</h2>
                <p>"TensorFlow, JAX, PyTorch and SageMaker captures, Chrome traces, nvidia-smi logs and TensorFlow graphs; also as gzip, zstd, zip or tar"</p>
                <div>
                    <button class="primary" on:click=|_| intake::pick_files()>"Open files"</button>
                    <button on:click=|_| intake::pick_folder()>"Open folder"</button>
                    <button on:click=move |_| intake::open_sample(session)>"Try a sample"</button>
                </div>
            </section>
            <h2>"No capture yet? Record a few steps, then open the folder " <code>"logs"</code></h2>
            <Recipes />
        </main>
    }
}

#[component]
pub fn Recipes() -> impl IntoView {
    let recipe = |(framework, code)| view! { <dt>{framework}</dt><dd><pre tabindex="0">{code}</pre></dd> };
    view! { <dl class="recipes">{RECIPES.map(recipe)}</dl> }
}
