//! The page. It never holds a run's events: it asks the worker for rows and pixels.

mod browser;
mod compared_run;
mod embedded_report;
mod file_input;
mod graph_state;
mod loaded_run;
mod navigation;
mod open_run;
mod opened_files;
mod pages;
mod route;
mod router;
mod run_loader;
mod run_name;
mod samples;
mod session;
mod sharing;
mod shell;
mod shortcuts;
mod site;
mod startup;
mod theme;
mod url_hash;
mod view_memory;
mod widgets;
mod worker_client;
mod worker_pool;

#[wasm_bindgen::prelude::wasm_bindgen(start)]
fn start() {
    std::panic::set_hook(Box::new(|panic| browser::show_fatal_error(&panic.to_string())));
    leptos::mount::mount_to_body(shell::App);
}
