//! Loads a run in a new worker. The open run and the compared run have one `RunLoader` each.
//!
//! A load is a future that owns its worker. Cancelling drops the future, which terminates the worker and aborts
//! any download, so a cancelled load can neither finish nor fail later.

use std::rc::Rc;
use std::time::Duration;

use futures_channel::oneshot;
use futures_util::future::{AbortHandle, abortable};
use leptos::prelude::*;
use leptos::task::spawn_local;

use model::{LogClock, Scope};
use protocol::load::{Clocks, LoadError};
use protocol::load_filter::LoadFilter;
use protocol::messages::{ToPage, ToWorker};
use protocol::requests::{GetActivity, GetFindings, GetRows};
use protocol::run_index::RunFiles;
use protocol::run_info::RunInfo;
use protocol::tables::{TableName, TableView};

use crate::loaded_run::{LoadTarget, LoadedRun};
use crate::opened_files::{FileSelection, OpenedFiles};
use crate::samples::SAMPLES;
use crate::site::RemoteFiles;
use crate::worker_client::{Crash, WorkerClient, WorkerKind};
use crate::worker_pool;

/// A script gives its file sooner than this, and the warm-up would only compete with its load.
const WARM_UP_DELAY: Duration = Duration::from_millis(400);

type StartedWorker = Result<Rc<WorkerClient>, String>;

/// The stage that a load has reached, as the progress dialog shows it.
#[derive(Clone)]
pub struct LoadStage {
    pub title: String,
    total_bytes: u64,
    /// The run that is being read. It is `None` until the runs in the files are known.
    pub target: Option<LoadTarget>,
}

/// Why a load failed. Each variant holds a message for the user.
pub enum LoadFailure {
    /// The run has no usable file, but another run in the same files may load.
    Unusable(String),
    /// The run may load with a load filter, or with a different one.
    NeedsFilter(String, LoadTarget),
    Other(String),
}

#[derive(Clone, Copy)]
pub struct RunLoader {
    /// This is `None` while nothing is loading.
    pub stage: RwSignal<Option<LoadStage>, LocalStorage>,
    pub bytes_read: RwSignal<u64>,
    pub total_bytes: RwSignal<u64>,
    task: StoredValue<Option<AbortHandle>>,
    /// The worker may still be starting when a load takes it.
    spare_worker: StoredValue<Option<oneshot::Receiver<StartedWorker>>, LocalStorage>,
    last_run_id: StoredValue<u32>,
}

impl LoadStage {
    pub fn titled(title: String) -> LoadStage {
        LoadStage { title, total_bytes: 0, target: None }
    }

    pub fn discovering(selection: &FileSelection) -> LoadStage {
        let sizes = selection.handles.iter().map(|file| web_sys::Blob::from(file).size() as u64);
        LoadStage { title: "Looking for captures".into(), total_bytes: sizes.sum(), target: None }
    }

    pub fn reading(target: &LoadTarget) -> LoadStage {
        let (run, filter) = (target.run(), &target.load_filter);
        let filtered_bytes = filter.files_of(run).map_or(0, |files| files.size());
        // A filter by steps or time needs a first pass over all files.
        let first_pass_bytes = if filter.needs_outline() { run.size() } else { 0 };
        LoadStage {
            title: format!("Reading {}", run.name),
            total_bytes: filtered_bytes + first_pass_bytes,
            target: Some(target.clone()),
        }
    }
}

impl LoadFailure {
    pub fn into_message(self) -> String {
        match self {
            LoadFailure::Unusable(message)
            | LoadFailure::NeedsFilter(message, _)
            | LoadFailure::Other(message) => message,
        }
    }
}

impl RunLoader {
    pub fn new() -> RunLoader {
        RunLoader {
            stage: RwSignal::new_local(None),
            bytes_read: RwSignal::new(0),
            total_bytes: RwSignal::new(0),
            task: StoredValue::new(None),
            spare_worker: StoredValue::new_local(None),
            last_run_id: StoredValue::new(0),
        }
    }

    /// Starts a worker ahead of time, so that the first load does not wait for it. Any load cancels the warm-up.
    pub fn prestart_worker(self) {
        let (warm_up, handle) = abortable(self.warm_up());
        self.task.set_value(Some(handle));
        let (sender, receiver) = oneshot::channel();
        self.spare_worker.set_value(Some(receiver));
        spawn_local(async move {
            _ = sender.send(WorkerClient::start(WorkerKind::Run).await);
            set_timeout(|| spawn_local(async { _ = warm_up.await }), WARM_UP_DELAY);
        });
    }

    /// A browser compiles each wasm function when it is first called, which is most of the time that a small capture
    /// takes to open. All workers share the compiled code, so another one opens a sample while the user chooses a file.
    async fn warm_up(self) -> Option<()> {
        let worker = WorkerClient::start(WorkerKind::Run).await.ok()?;
        let files = self.discover(&worker, SAMPLES[0].selection()?).await.ok()?;
        let options = (Clocks::Aligned, LoadFilter::default());
        import(&worker, &files.selection, files.run_index.runs.first()?, options, drop).await.ok()?.ok()?;
        worker.request(GetActivity { hosts: Vec::new() }).await?;
        worker.request(GetFindings { scope: Scope::default(), clock: LogClock::default() }).await?;
        for name in [
            TableName::Overview,
            TableName::Waterfall,
            TableName::Steps,
            TableName::StepParts,
            TableName::Devices,
            TableName::Ops,
        ] {
            worker.request(GetRows { view: TableView::new(name, Scope::default()), rows: 0..1 }).await?;
        }
        Some(())
    }

    /// Cancels the current load and runs another. `on_done` is not called if that is cancelled in turn.
    pub fn spawn<T>(
        self,
        stage: LoadStage,
        load: impl Future<Output = Result<T, LoadFailure>> + 'static,
        on_done: impl FnOnce(Result<T, LoadFailure>) + 'static,
    ) {
        self.cancel();
        self.show(stage);
        let (load, handle) = abortable(load);
        self.task.set_value(Some(handle));
        spawn_local(async move {
            if let Ok(result) = load.await {
                self.stage.set(None);
                on_done(result);
            }
        });
    }

    pub fn cancel(self) {
        if let Some(task) = self.task.try_update_value(Option::take).flatten() {
            task.abort();
        }
        self.stage.set(None);
    }

    pub fn show(self, stage: LoadStage) {
        self.bytes_read.set(0);
        self.total_bytes.set(stage.total_bytes);
        self.stage.set(Some(stage));
    }

    pub async fn download(self, remote: RemoteFiles) -> Result<FileSelection, LoadFailure> {
        let on_progress = move |bytes, total| {
            self.bytes_read.set(bytes);
            self.total_bytes.set(total);
        };
        let selection = remote.download(on_progress).await.map_err(LoadFailure::Other)?;
        self.show(LoadStage::discovering(&selection));
        Ok(selection)
    }

    pub async fn start_worker(self) -> Result<Rc<WorkerClient>, LoadFailure> {
        let started = match self.spare_worker.try_update_value(Option::take).flatten() {
            Some(spare) => spare.await.unwrap_or_else(|cancelled| Err(cancelled.to_string())),
            None => WorkerClient::start(WorkerKind::Run).await,
        };
        started.map_err(|cause| {
            LoadFailure::Other(format!(
                "The browser would not start a worker ({cause}). Try Chrome or Firefox."
            ))
        })
    }

    /// Finds the runs in the selected files.
    pub async fn discover(
        self,
        worker: &WorkerClient,
        selection: FileSelection,
    ) -> Result<OpenedFiles, LoadFailure> {
        let send = || worker.send(&ToWorker::Discover(selection.files.clone()), &selection.handles);
        let reply = worker.reply(send, move |message| match message {
            ToPage::Discovered(run_index) => Some(run_index),
            ToPage::Progress(bytes) => {
                self.advance(bytes);
                None
            }
            _ => None,
        });
        match reply.await {
            Ok(run_index) => Ok(OpenedFiles::new(selection, run_index)),
            Err(crash) => {
                let name = selection.files.first().map_or("", |file| &file.path);
                Err(LoadFailure::Other(format!("{name} could not be opened: {crash}")))
            }
        }
    }

    pub async fn load(
        self,
        worker: &Rc<WorkerClient>,
        target: LoadTarget,
        clocks: Clocks,
    ) -> Result<LoadedRun, LoadFailure> {
        self.show(LoadStage::reading(&target));
        let LoadTarget { opened_files, index, load_filter } = target.clone();
        let (name, options) = (target.run().name.clone(), (clocks, load_filter.clone()));
        match import(worker, &opened_files.selection, target.run(), options, move |bytes| self.advance(bytes))
            .await
        {
            Ok(Ok(info)) => {
                self.last_run_id.update_value(|id| *id += 1);
                let (id, info) = (self.last_run_id.get_value(), RunInfo { name, ..info });
                Ok(LoadedRun {
                    id,
                    worker: Rc::clone(worker),
                    info,
                    opened_files,
                    index,
                    clocks,
                    load_filter,
                })
            }
            Ok(Err(LoadError::Unusable(message))) => Err(LoadFailure::Unusable(message)),
            Ok(Err(LoadError::TooLarge(message))) => Err(LoadFailure::NeedsFilter(message, target)),
            Err(crash) => {
                let message = format!("{name} could not be opened: {crash}");
                Err(match crash {
                    Crash::OutOfMemory => LoadFailure::NeedsFilter(message, target),
                    Crash::Error(_) => LoadFailure::Other(message),
                })
            }
        }
    }

    /// The run's worker and the pool count their bytes separately, so the larger count is shown.
    fn advance(self, bytes: u64) {
        self.bytes_read.update(|read| *read = bytes.max(*read));
    }
}

/// Imports a run into a worker, and waits for the result.
pub async fn import(
    worker: &Rc<WorkerClient>,
    selection: &FileSelection,
    run: &RunFiles,
    options: (Clocks, LoadFilter),
    on_progress: impl Fn(u64) + Copy + 'static,
) -> Result<Result<RunInfo, LoadError>, Crash> {
    let send = || worker_pool::load(worker, selection, run, options, on_progress);
    let pick = move |message| match message {
        ToPage::Loaded(result) => Some(result.map(|info| *info)),
        ToPage::Progress(bytes) => {
            on_progress(bytes);
            None
        }
        _ => None,
    };
    worker.reply(send, pick).await
}
