//! Choices that are made for a whole case once it has its steps, since they change none of its results.

use graphcts_interp::Keyword;
use graphcts_interp::case::{Action, Form, MAIN_STREAM, Route, StateCall, StreamKind, Thread};

use super::builder::Builder;
use super::features::Feature;

impl Builder {
    fn captures(&self) -> bool {
        self.case.actions().any(|action| action.capture_begun().is_some())
    }

    fn has_stream_of(&self, kind: StreamKind) -> bool {
        self.case.stream_kinds.values().any(|&it| it == kind)
    }

    /// Default and blocking streams only add order, unless there is a capture.
    pub fn choose_stream_kinds(&mut self) {
        if !self.case.stream_kinds.is_empty()
            || self.captures()
            || !self.maybe(Feature::DefaultStreams, 40)
        {
            return;
        }
        let mut kinds = [StreamKind::Legacy, StreamKind::PerThread, StreamKind::Blocking];
        if self.dice.percent(50) {
            self.dice.shuffle(&mut kinds);
        }
        let streams = [MAIN_STREAM].into_iter().chain(self.case.streams.clone());
        self.case.stream_kinds.extend(streams.zip(kinds));
    }

    /// Any thread may make a call, unless there is a capture or a stream of the main thread's own.
    pub fn hand_steps_to_other_thread(&mut self) {
        let wants_one = self.has(Feature::Threads) && (self.is_focused || self.dice.percent(15));
        if !wants_one || self.captures() || self.has_stream_of(StreamKind::PerThread) {
            return;
        }
        // Between the steps that build one graph, a route could not capture it.
        let steps = self.case.actions().enumerate().filter(|(_, action)| action.block().is_none());
        let places: Vec<usize> = steps.map(|(position, _)| position).collect();
        let mut ends = [(); 2].map(|()| self.dice.pick(&places).copied().unwrap_or(0));
        ends.sort_unstable();
        let back = if ends[0] == ends[1] { self.case.steps.len() } else { ends[1] };
        for (position, thread) in [(back, Thread::Main), (ends[0], Thread::Other)] {
            self.case.steps.insert(position, Action::State(StateCall::Thread(thread)).into());
        }
    }

    pub fn choose_forms(&mut self) {
        if !self.has(Feature::Forms) {
            return;
        }
        // A batch of copies is refused under capture and on the legacy stream.
        let takes_batches = !self.captures()
            && self.case.route != Route::Capture
            && !self.has_stream_of(StreamKind::Legacy);
        for &form in Form::ALL {
            let chance = match form {
                Form::BatchCopies if !takes_batches => 0,
                Form::HostFunctions | Form::PerThreadCalls | Form::ViaGetter => 50,
                _ => 25,
            };
            self.case.forms.0.extend(self.dice.percent(chance).then_some(form));
        }
    }
}
