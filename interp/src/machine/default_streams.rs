//! The legacy default stream, and the blocking streams that are ordered with it.

use super::Machine;
use crate::case::{Action, Case, Query, StreamKind, Thread};
use crate::checks::Stop;
use crate::device::{Origin, TaskId};
use crate::rules::Rule;
use crate::{Name, Undefined};

/// The legacy stream of a case, and its blocking ones.
pub(super) fn declared(case: &Case) -> Result<(Option<Name>, Vec<Name>), Undefined> {
    let of = |kind| case.stream_kinds.iter().filter(move |it| *it.1 == kind).map(|it| it.0.clone());
    for kind in [StreamKind::Legacy, StreamKind::PerThread] {
        if let Some(second) = of(kind).nth(1) {
            let message = format!("there is one {kind} stream, and `{second}` would be another");
            return Err(Undefined::ill_formed(message));
        }
    }
    let blocking = of(StreamKind::Blocking).chain(of(StreamKind::PerThread));
    Ok((of(StreamKind::Legacy).next(), blocking.collect()))
}

impl Machine {
    /// Makes a `call`, with all that the kind of its stream adds to it.
    pub(super) fn with_default_streams<T>(
        &mut self,
        action: &Action,
        call: impl FnOnce(&mut Self) -> Result<T, Stop>,
    ) -> Result<T, Stop> {
        let has_kinds = self.objects.legacy.is_some() || !self.objects.blocking.is_empty();
        let Some(name) = action.stream().filter(|_| has_kinds) else { return call(self) };
        if let Some(exec) = action.exec() {
            self.objects.exec(exec)?;
        }
        let stream = self.objects.stream(name)?;
        let (kind, tail, is_capturing) = (stream.kind, stream.tail, stream.capturing.is_some());
        if kind == StreamKind::PerThread && self.thread != Thread::Main {
            let message = format!("`{name}` is the default stream of the main thread alone");
            return Err(Undefined::ill_formed(message).into());
        }
        if let (Action::Query(Query::Capture { .. }), StreamKind::Legacy) = (action, kind) {
            let is_free = self.captures_of_blocking_streams()?.is_empty();
            self.checks.require(Rule::CaptureImplicit, is_free)?;
        }
        if let (Action::Enqueue { op, .. }, StreamKind::Legacy) = (action, kind) {
            self.check_batch_copy(name, op)?;
        }
        self.check_legacy_use(name)?;
        let adds_work = match action {
            Action::Enqueue { op, .. } => !op.is_empty_work(),
            Action::Wait { event, .. } => self.objects.event_state(event)?.is_recorded(),
            Action::Launch { .. } | Action::EnqueueBox { .. } | Action::Record { .. } => true,
            _ => false,
        };
        let awaited = if adds_work && !is_capturing { self.awaited_by(kind)? } else { Vec::new() };
        if !awaited.is_empty() {
            self.checks.reach(Rule::StreamLegacy);
            let joined =
                self.objects.device.join(Origin::at(self.step), tail.into_iter().chain(awaited));
            self.objects.stream_mut(name)?.tail = Some(joined);
        }
        let result = call(self);
        if result.is_err() {
            self.objects.stream_mut(name)?.tail = tail;
        }
        result
    }

    /// The work on other streams that new work on a stream of this `kind` waits for.
    fn awaited_by(&mut self, kind: StreamKind) -> Result<Vec<TaskId>, Stop> {
        let objects = &mut self.objects;
        let others = match kind {
            StreamKind::NonBlocking => &[],
            StreamKind::Legacy => &objects.blocking[..],
            StreamKind::Blocking | StreamKind::PerThread => objects.legacy.as_slice(),
        };
        objects.device.budget.edges(others.len())?;
        let tails = others.iter().filter_map(|other| objects.streams.get(other)?.tail);
        Ok(tails.filter(|&tail| !objects.device.is_settled(tail)).collect())
    }

    fn captures_of_blocking_streams(&mut self) -> Result<Vec<usize>, Stop> {
        let objects = &mut self.objects;
        objects.device.budget.edges(objects.blocking.len())?;
        let streams = objects.blocking.iter().filter_map(|name| objects.streams.get(name));
        Ok(streams.filter_map(|stream| Some(stream.capturing.as_ref()?.capture)).collect())
    }

    /// Refuses a call on `stream` if it is the legacy one, and a blocking stream is capturing.
    pub(super) fn check_legacy_use(&mut self, stream: &Name) -> Result<(), Stop> {
        if self.objects.legacy.as_ref() != Some(stream) {
            return Ok(());
        }
        let captures = self.captures_of_blocking_streams()?;
        self.require_or_invalidate(Rule::CaptureImplicit, captures.is_empty(), &captures)
    }
}
