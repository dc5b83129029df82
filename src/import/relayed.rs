//! A trace that the run's owner parses while another worker reads and unpacks it.

use std::io::Read;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use super::capture::Capture;
use super::draft::Demand;
use super::{Unusable, json, judge, parcel};
use crate::source::relay::{Receiver, Slip, Supply};
use crate::source::{CaptureFile, RunFiles};

/// Less is read before another worker has started.
const LEAST_FILE: u64 = 4 << 20;

/// In the order in which they are needed. None where whole files keep the cores busy.
pub fn files_to_relay(run: &RunFiles) -> Vec<CaptureFile> {
    let is_worth = |file: &CaptureFile| parcel::can_travel(file) && file.size >= LEAST_FILE;
    let files = if parcel::files_to_share(run).is_empty() { run.in_reading_order() } else { Vec::new() };
    files.into_iter().filter(is_worth).collect()
}

pub(super) struct Relayed {
    receiver: Receiver,
    reading: Pin<Box<dyn Future<Output = Result<Capture, Unusable>>>>,
}

impl Relayed {
    pub fn new(file: CaptureFile, demand: Demand) -> Relayed {
        let receiver = Receiver::default();
        let mut supply = receiver.clone();
        let reading = async move {
            let contents = json::read(&mut supply, None, demand).await.map(|capture| (capture, "event"));
            judge(&file, contents, supply.fault(), demand)
        };
        Relayed { receiver, reading: Box::pin(reading) }
    }

    /// Ready after the last piece, or sooner if the file is too large.
    pub fn feed(&mut self, slip: Slip, bytes: Box<dyn Read>) -> Poll<Result<Capture, Unusable>> {
        self.receiver.receive(slip, bytes);
        self.reading.as_mut().poll(&mut Context::from_waker(Waker::noop()))
    }
}
