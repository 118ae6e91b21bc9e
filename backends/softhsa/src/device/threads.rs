//! The device's own two threads. One calls signal handlers. The other runs held work when the host
//! goes quiet, since the host may be waiting in a way that we cannot see.

use std::sync::PoisonError;
use std::time::{Duration, Instant};

use super::{Device, Locked, QUIET_PERIOD, device};
use crate::signal::Signal;
use crate::stop::gap;

/// Before 6.3, HIP synchronises by submitting a watched packet and spinning until the handler has
/// run. Once it has been seen to do that, we look for it this often.
const HASTY_PERIOD: Duration = Duration::from_micros(30);

/// For how long after that sight.
const HASTE_LASTS: Duration = Duration::from_millis(20);

pub fn start() {
    spawn("softhsa-handler", || device().call_handlers());
    spawn("softhsa-timer", || device().run_when_quiet());
}

fn spawn(name: &str, body: fn()) {
    if let Err(error) = std::thread::Builder::new().name(name.into()).spawn(body) {
        gap(format!("running without threads ({error})"));
    }
}

impl Device {
    fn call_handlers(&self) {
        loop {
            let woken = self.handler_due.wait_while(self.lock(), |state| {
                state.is_in_handler = !state.due.is_empty();
                !state.is_in_handler
            });
            // The lock is released here, because handlers call back into the device.
            let due = woken.unwrap_or_else(PoisonError::into_inner).due.pop_front();
            if let Some((mut watch, value)) = due
                && (watch.handler)(value)
            {
                self.watch(watch);
            }
        }
    }

    fn run_when_quiet(&self) {
        let mut state = self.lock();
        let (mut quiet_since, mut hasty_until) = (Instant::now(), Instant::now());
        loop {
            let seen = state.activity;
            drop(state);
            let is_hasty = Instant::now() < hasty_until;
            std::thread::sleep(if is_hasty { HASTY_PERIOD } else { QUIET_PERIOD });
            state = self.lock();
            if state.activity == seen {
                let goal = state.last_watched.take().filter(|signal| signal.load() > 0);
                if goal.is_some() {
                    hasty_until = Instant::now() + HASTE_LASTS;
                } else if quiet_since.elapsed() < QUIET_PERIOD {
                    continue;
                }
                state = self.run_until_disturbed(state, goal);
                state.is_timer_parked = goal.is_none() && state.schedule.pending() == 0;
                let woken = self.timer_needed.wait_while(state, |state| state.is_timer_parked);
                state = woken.unwrap_or_else(PoisonError::into_inner);
            }
            quiet_since = Instant::now();
        }
    }

    /// Runs work until the goal is reached, none is left, or another thread takes an interest.
    fn run_until_disturbed<'a>(&self, mut state: Locked<'a>, goal: Option<&Signal>) -> Locked<'a> {
        while state.schedule.pending() > 0 && goal.is_none_or(|signal| signal.load() > 0) {
            if state.is_in_host_function() || !self.step(&mut state, goal) {
                let seen = state.activity;
                state = self.sleep(state, QUIET_PERIOD);
                if state.activity != seen {
                    break;
                }
            }
        }
        state
    }
}
