//! One module for each page.

mod details;
mod health;
mod ops;
mod overview;
mod timeline;

use leptos::prelude::*;

use crate::route::Page;

pub fn show(page: Page) -> AnyView {
    match page {
        Page::Overview => view! { <overview::Overview /> }.into_any(),
        Page::Timeline => view! { <timeline::TimelinePage /> }.into_any(),
        Page::Ops => view! { <ops::Ops /> }.into_any(),
        Page::Kernels => view! { <ops::Kernels /> }.into_any(),
        Page::Health => view! { <health::Health /> }.into_any(),
    }
}
