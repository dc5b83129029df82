//! Puts each moment of a step down to one kind of work, over all threads and devices of a host.

use crate::model::pace::Pace;
use crate::model::{HostId, Intervals, Picos, Role, Run, Scope, Span};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    DeviceCompute,
    DeviceToDevice,
    Collectives,
    HostCompute,
    Launch,
    Input,
    Output,
    Compilation,
    Other,
}

pub type Parts = [Picos; Part::ALL.len()];

/// A moment goes to the first of these that is active. So input and communication count only where
/// no computation hides them, and the host only where the device waits.
const PRECEDENCE: [Part; 8] = {
    use Part::*;
    [DeviceCompute, Output, DeviceToDevice, Input, Collectives, Compilation, Launch, HostCompute]
};

impl Part {
    pub const ALL: [Part; 9] = {
        use Part::*;
        [DeviceCompute, DeviceToDevice, Collectives, HostCompute, Launch, Input, Output, Compilation, Other]
    };

    /// The key, title and explanation of its column.
    pub fn naming(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Part::DeviceCompute => ("device_compute_us", "Device compute", "A device was computing."),
            Part::DeviceToDevice => (
                "device_to_device_us",
                "Device copies",
                "Memory was copied or filled on a device, and none computed.",
            ),
            Part::Collectives => {
                ("collectives_us", "Collectives", "Communication that no device compute hid.")
            }
            Part::HostCompute => ("host_compute_us", "Host compute", "Only the host was at work."),
            Part::Launch => {
                ("launch_us", "Launch", "The host was in a launch or driver call, and no device worked.")
            }
            Part::Input => {
                ("input_us", "Input", "Waiting for a batch, or copying it in, while no device computed.")
            }
            Part::Output => ("output_us", "Output", "Copying to the host while no device computed."),
            Part::Compilation => {
                ("compilation_us", "Compilation", "Tracing or compiling while no device worked.")
            }
            Part::Other => ("other_us", "Other", "No recorded work: usually Python between ops, or a wait."),
        }
    }

    fn of(role: Role, is_device: bool) -> Option<Part> {
        Some(match role {
            Role::Kernel => Part::DeviceCompute,
            Role::Op if is_device => Part::DeviceCompute,
            Role::Collective | Role::CollectiveKernel => Part::Collectives,
            Role::Copy => Part::DeviceToDevice,
            Role::CopyToHost => Part::Output,
            Role::CopyToDevice | Role::InputWait => Part::Input,
            _ if is_device => return None,
            Role::Compile => Part::Compilation,
            Role::Launch | Role::DeviceCall => Part::Launch,
            Role::Op | Role::Optimizer | Role::Program | Role::Runtime | Role::Annotation => {
                Part::HostCompute
            }
            Role::Step
            | Role::Layer
            | Role::Python
            | Role::Sync
            | Role::InputStage
            | Role::Mirror
            | Role::Instant => {
                return None;
            }
        })
    }
}

/// The parts of each of a host's `spans`. They add up to the span.
pub async fn parts(run: &Run, host: HostId, spans: &[Span], pace: &mut Pace) -> Vec<Parts> {
    let Some(range) = spans.iter().copied().reduce(Span::hull) else { return Vec::new() };
    let mut by_part: [Vec<Intervals>; Part::ALL.len()] = Default::default();
    for track in (Scope { hosts: vec![host], range: Some(range), ..Scope::default() }).by_track(run) {
        let mut active: [Intervals; Part::ALL.len()] = Default::default();
        let add = |slice, span| {
            // A range around the whole loop says nothing about any one step.
            let is_around_steps =
                || run.role(slice) == Role::Annotation && run.slices.step[slice].get().is_none();
            if let Some(part) = Part::of(run.role(slice), track.is_device).filter(|_| !is_around_steps()) {
                active[part as usize].push(span);
            }
        };
        track.visit(pace, add).await;
        by_part.iter_mut().zip(active).for_each(|(sets, set)| sets.extend((!set.is_empty()).then_some(set)));
    }

    let mut parts = vec![Parts::default(); spans.len()];
    let mut claimed = Intervals::default();
    for part in PRECEDENCE {
        claimed = claimed.union(&Intervals::union_of(std::mem::take(&mut by_part[part as usize])));
        for (parts, &span) in parts.iter_mut().zip(spans) {
            parts[part as usize] = claimed.length_within(span) - parts.iter().sum::<Picos>();
        }
        pace.worked(claimed.count() + spans.len()).await;
    }
    for (parts, span) in parts.iter_mut().zip(spans) {
        parts[Part::Other as usize] = span.length() - parts.iter().sum::<Picos>();
    }
    parts
}
