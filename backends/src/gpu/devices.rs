//! The GPUs of a case, and which of them the calls go to.

use std::cell::Cell;
use std::ops::Deref;

use graphcts_interp::case::{Case, Devices};

use super::api::Api;
use super::raw::{Error, Result};
use super::{auxiliary, first_error};

/// A runtime, opened once for each GPU that a case has needed. It stands for the current one, which
/// is GPU 0 except within [`Gpus::on`].
pub(super) struct Gpus<A> {
    opened: Vec<A>,
    /// Whether the user wants no other than the first to be opened.
    is_alone: bool,
    current: Cell<usize>,
    /// How many the current case uses, and what it has on each.
    count: u32,
    pub devices: Devices,
    /// The peer access that is enabled now.
    peers: Vec<(u32, u32)>,
}

impl<A> Deref for Gpus<A> {
    type Target = A;

    fn deref(&self) -> &A {
        &self.opened[self.current.get()]
    }
}

impl<A: Api> Gpus<A> {
    pub fn new(first: A, is_alone: bool) -> Self {
        let is_hardware = first.info().hardware;
        let mut gpus = Self {
            opened: vec![first],
            is_alone,
            current: Cell::new(0),
            count: 1,
            devices: Devices::default(),
            peers: Vec::new(),
        };
        // Workers on the software device are forked from here, and each would have to open them
        // again. A real GPU is left alone until a case needs it.
        while !is_hardware && gpus.open_next().is_ok() {}
        gpus
    }

    fn open_next(&mut self) -> Result<()> {
        let number = self.opened.len() as u32;
        let opened = if self.is_alone { Ok(None) } else { self.open_other(number) };
        self.attach_thread()?;
        let remedy = match opened {
            Ok(Some(other)) => {
                self.opened.push(other);
                return Ok(());
            }
            Ok(None) if self.is_alone => "leave out `--device`".to_owned(),
            Ok(None) if self.info().hardware => "use a machine that shows more".to_owned(),
            Ok(None) => "pass `--soft-gpus 2`".to_owned(),
            Err(error) => format!("see why GPU {number} did not open: {error}"),
        };
        Err(Error::MissingOnMachine(format!("to test cases with {} GPUs, {remedy}", number + 1)))
    }

    /// Readies the GPUs of `case`, and gives them its peer access.
    pub fn begin(&mut self, case: &Case) -> Result<()> {
        let count = case.device_count();
        while self.opened.len() < count as usize {
            self.open_next()?;
        }
        self.count = count;
        self.devices.clone_from(&case.devices);
        for number in 1..count as usize {
            auxiliary(self.opened[number].attach_thread())?;
            let prepared = self.opened[number].prepare(case);
            auxiliary(self.attach_thread()).and(prepared)?;
        }
        self.opened[0].prepare(case)?;
        for &(from, to) in &case.devices.peers {
            self.on(from, |api| api.enable_peer_access(&self.opened[to as usize]))?;
            self.peers.push((from, to));
        }
        Ok(())
    }

    /// Whether the case has left memory open to a GPU that should not reach it in the next.
    pub fn keeps_peer_access(&self) -> bool {
        // HIP never takes a mapping back. Only on the software device is a new worker cheap.
        !self.peers.is_empty() && !self.info().hardware
    }

    pub fn end(&mut self) -> Result<()> {
        let disable = |(from, to): (u32, u32)| {
            self.on(from, |api| api.disable_peer_access(&self.opened[to as usize]))
        };
        let disabled = first_error(self.peers.iter().copied().map(disable));
        self.peers.clear();
        self.count = 1;
        disabled
    }

    /// Makes `device` the current GPU of the calling thread.
    pub fn select(&self, device: u32) -> Result<()> {
        if device >= self.count {
            return Err(Error::Ours(format!("the case has no GPU {device}")));
        }
        match self.current.replace(device as usize) == device as usize {
            true => Ok(()),
            false => auxiliary(self.attach_thread()),
        }
    }

    /// Does some `work` with `device` as the current GPU.
    pub fn on<T>(&self, device: u32, work: impl FnOnce(&A) -> Result<T>) -> Result<T> {
        let before = self.current.get() as u32;
        let result = self.select(device).and_then(|()| work(self));
        self.select(before).and(result)
    }

    /// The numbers of the GPUs of the case.
    pub fn numbers(&self) -> std::ops::Range<u32> {
        0..self.count
    }

    pub fn sync_all(&self) -> Result<()> {
        first_error(self.numbers().map(|device| self.on(device, A::sync_device)))
    }
}
