//! The other run of a comparison, in a worker of its own.

use std::rc::Rc;

use leptos::prelude::*;
use leptos::task::spawn_local;
use stepscope::import::{Clocks, Excerpt};
use stepscope::query::protocol::{ToPage, ToWorker};
use stepscope::source::RunFiles;

use crate::client::{Client, Module, News};
use crate::intake::Chosen;
use crate::session::{Loaded, Session, Shelf, explain_death};
use crate::site::Remote;

#[derive(Clone, Copy)]
pub struct Compared {
    pub loaded: RwSignal<Option<Loaded>, LocalStorage>,
    pub is_loading: RwSignal<bool>,
    loader: StoredValue<Option<Rc<Client>>, LocalStorage>,
    attempt: StoredValue<u32>,
    session: Session,
}

impl Compared {
    pub fn new(session: Session) -> Compared {
        let (loaded, loader) = (RwSignal::new_local(None), StoredValue::new_local(None));
        Compared { loaded, is_loading: RwSignal::new(false), loader, attempt: StoredValue::new(0), session }
    }

    /// Loads the last of their runs, as the page does.
    pub fn open(self, chosen: Chosen) {
        self.with_new_worker(move |client| {
            client.send(&ToWorker::Survey(chosen.files.clone()), &chosen.handles);
            client.on_news(move |news| match news {
                News::Message(ToPage::Surveyed(catalogue)) => {
                    let catalogue = chosen.narrow(catalogue);
                    let runs = &catalogue.runs;
                    match runs.iter().rposition(RunFiles::has_trace).or(runs.len().checked_sub(1)) {
                        Some(index) => {
                            self.switch(Rc::new(Shelf { chosen: chosen.clone(), catalogue }), index)
                        }
                        None => self.fail(catalogue.refusal()),
                    }
                }
                other => self.follow(other),
            });
        });
    }

    pub fn download(self, remote: Remote) {
        self.cancel();
        self.is_loading.set(true);
        let attempt = self.attempt.get_value();
        let is_wanted = move || self.attempt.get_value() == attempt;
        spawn_local(async move {
            match remote.download(move |_, _| is_wanted()).await {
                _ if !is_wanted() => {}
                Ok(chosen) => self.open(chosen),
                Err(why) => self.fail(why),
            }
        });
    }

    pub fn switch(self, shelf: Rc<Shelf>, index: usize) {
        self.with_new_worker(move |client| {
            let (clocks, excerpt) = (Clocks::Aligned, Excerpt::default());
            crate::readers::load(client, &shelf, index, (clocks, excerpt.clone()), drop);
            client.on_news(move |news| match (news, self.loader.get_value()) {
                (News::Message(ToPage::Loaded(Ok(info))), Some(client)) => {
                    self.cancel();
                    let (id, shelf) = (self.attempt.get_value(), Rc::clone(&shelf));
                    self.loaded.set(Some(Loaded {
                        id,
                        client,
                        info,
                        shelf,
                        index,
                        clocks,
                        excerpt: excerpt.clone(),
                    }));
                }
                (News::Message(ToPage::Loaded(Err(why))), _) => self.fail(why.to_string()),
                (other, _) => self.follow(other),
            });
        });
    }

    pub fn cancel(self) {
        self.attempt.update_value(|attempt| *attempt += 1);
        self.loader.set_value(None);
        self.is_loading.set(false);
    }

    pub fn close(self) {
        self.cancel();
        self.loaded.set(None);
    }

    fn with_new_worker(self, start: impl FnOnce(&Rc<Client>) + 'static) {
        self.cancel();
        self.is_loading.set(true);
        let attempt = self.attempt.get_value();
        spawn_local(async move {
            match Client::start(Module::Worker).await {
                _ if self.attempt.get_value() != attempt => {}
                Ok(client) => {
                    self.loader.set_value(Some(Rc::clone(&client)));
                    start(&client);
                }
                Err(cause) => self.follow(News::Died(Some(cause))),
            }
        });
    }

    fn follow(self, news: News) {
        if let News::Died(cause) = news {
            self.close();
            self.session.fail(format!("The other run cannot be compared: {}", explain_death(cause)));
        }
    }

    fn fail(self, why: String) {
        self.cancel();
        self.session.fail(why);
    }
}
