//! The page. It never holds a run's events: it asks the worker for rows and pixels.

mod browser;
mod client;
mod compared;
mod intake;
mod keys;
mod open_run;
mod pages;
mod readers;
mod report;
mod route;
mod session;
mod shell;
mod site;
mod theme;
mod widgets;
mod workbench;

fn main() {
    std::panic::set_hook(Box::new(|panic| browser::show_fatal_error(&panic.to_string())));
    leptos::mount::mount_to_body(shell::App);
}
