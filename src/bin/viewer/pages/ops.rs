//! The Ops and Kernels pages.

use leptos::prelude::*;
use stepscope::query::TableName;

use crate::open_run::OpenRun;
use crate::route::{Link, Page};
use crate::widgets::table::DataTable;

#[component]
pub fn Ops() -> impl IntoView {
    view! { <div class="page"><DataTable name=TableName::Ops title="Ops" is_routed=true when_empty=no_ops /></div> }
}

pub fn no_ops() -> impl IntoView {
    view! {
        <p>"No op ran in this scope. If that is so for the whole run, record host activity: "
            <code>"ProfilerActivity.CPU"</code> " in PyTorch, " <code>"host_tracer_level=2"</code> " in TensorFlow and JAX."</p>
    }
}

#[component]
pub fn Kernels() -> impl IntoView {
    let has_device = expect_context::<OpenRun>().info.read_value().has_device;
    let when_empty = move || {
        match has_device {
        true => view! {
            <p>"No GPU kernel ran in this scope. The work of a TPU or another accelerator is in "
                <Link to=|route| route.on(Page::Ops)>"Ops"</Link> "; " <Link to=|route| route.on(Page::Health)>"Health"</Link>
                " says if GPU data is missing."</p>
        }
        .into_any(),
        false => view! {
            <p>"This capture has no GPU activity; its time is in " <Link to=|route| route.on(Page::Ops)>"Ops"</Link> "."</p>
            <p>"To record kernels, add " <code>"ProfilerActivity.CUDA"</code> " to PyTorch's activities. TensorFlow and JAX \
                record them by themselves if they can load CUPTI."</p>
        }
        .into_any(),
    }
    };
    view! { <div class="page"><DataTable name=TableName::Kernels title="GPU kernels" is_routed=true when_empty /></div> }
}
