//! The checks on each access to memory: races, lifetimes and uninitialised bytes.

use std::ops::Range;

use super::memory::{Cell, Kind};
use super::{Device, TaskId};
use crate::op::{Access, Region};
use crate::rules::Rule;
use crate::{Name, Undefined, limits};

/// What a separate range counts as, in bytes of traffic.
const STEP_COST: u64 = 64;
/// What a link that is followed in search of an order counts as.
const LINK_COST: u64 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Use {
    Read,
    Write,
    Modify,
    /// Allocating and freeing, which leave the bytes undefined.
    Map,
    Unmap,
}

/// Memory as the running `task` sees it.
pub(super) struct Running<'a> {
    device: &'a mut Device,
    task: TaskId,
}

impl<'a> Running<'a> {
    pub fn new(device: &'a mut Device, task: TaskId) -> Self {
        Self { device, task }
    }

    pub fn map(&mut self, buffer: &Name) -> Result<(), Undefined> {
        self.whole(buffer, Use::Map)
    }

    pub fn unmap(&mut self, buffer: &Name) -> Result<(), Undefined> {
        self.whole(buffer, Use::Unmap)
    }

    pub fn condition(&mut self, handle: &Name) -> Result<u32, Undefined> {
        let cell = self.handle_cell(handle)?;
        Ok((&*self.access(cell, 0..4, Use::Read)?).try_into().map_or(0, u32::from_le_bytes))
    }

    pub fn set_numbered_condition(&mut self, number: u32, value: u32) -> Result<(), Undefined> {
        let cell = self.numbered_cell(number)?;
        self.access(cell, 0..4, Use::Write)?.copy_from_slice(&value.to_le_bytes());
        Ok(())
    }

    pub fn read_semaphore(&mut self, name: &Name) -> Result<(), Undefined> {
        let cell = self.semaphore_cell(name);
        self.access(cell, 0..1, Use::Read).map(drop)
    }

    pub fn write_semaphore(&mut self, name: &Name) -> Result<(), Undefined> {
        let cell = self.semaphore_cell(name);
        self.access(cell, 0..1, Use::Write).map(drop)
    }

    fn semaphore_cell(&mut self, name: &Name) -> usize {
        let memory = &mut self.device.memory;
        memory.semaphores.get(name).copied().unwrap_or_else(|| {
            let cell = memory.add(Cell::new(name.clone(), Kind::Semaphore, 1, true));
            memory.semaphores.insert(name.clone(), cell);
            cell
        })
    }

    fn handle_cell(&mut self, handle: &Name) -> Result<usize, Undefined> {
        let number = self.device.handle_numbers.get(handle).copied().unwrap_or(0);
        let cell = self.numbered_cell(number)?;
        self.device.memory.cells[cell].name = handle.clone();
        Ok(cell)
    }

    fn numbered_cell(&mut self, number: u32) -> Result<usize, Undefined> {
        let Device { tasks, launches, memory, .. } = &mut *self.device;
        let launch = tasks[self.task as usize].origin.launch.map(|index| launches[index as usize]);
        let Some(launch) = launch.filter(|launch| (1..=launch.handle_count).contains(&number))
        else {
            let message = "a conditional handle is used outside the graph that it belongs to";
            return Err(Undefined::ill_formed(message));
        };
        let key = (launch.exec, number);
        Ok(memory.handles.get(&key).copied().unwrap_or_else(|| {
            let cell = memory.add(Cell::new(number.to_string().into(), Kind::Handle, 4, false));
            memory.handles.insert(key, cell);
            cell
        }))
    }

    fn whole(&mut self, buffer: &Name, usage: Use) -> Result<(), Undefined> {
        let (cell, _) = self.device.memory.locate(&Region::new(buffer.clone(), 0, 0))?;
        let size = self.device.memory.cells[cell].bytes.len() as u32;
        self.access(cell, 0..size, usage)?;
        self.device.memory.cells[cell].mapped = usage == Use::Map;
        Ok(())
    }

    fn region(&mut self, region: &Region, usage: Use) -> Result<&mut [u8], Undefined> {
        let (cell, range) = self.device.memory.locate(region)?;
        self.access(cell, range, usage)
    }

    fn access(
        &mut self,
        cell: usize,
        range: Range<u32>,
        usage: Use,
    ) -> Result<&mut [u8], Undefined> {
        self.device.cost.traffic += range.len() as u64 + STEP_COST;
        if self.device.cost.traffic + self.device.order.effort * LINK_COST > limits::TRAFFIC_BYTES {
            return Err(Undefined::too_large("bytes of memory traffic", limits::TRAFFIC_BYTES));
        }
        let mut uninitialised = None;
        if self.device.is_checking() && !range.is_empty() {
            uninitialised = self.record(cell, range.clone(), usage)?;
        }
        let who = || self.device.describe(self.task);
        let target = &self.device.memory.cells[cell];
        if !target.mapped && usage != Use::Map {
            let message = format!("{} uses `{}` while it is not allocated", who(), target.name);
            return Err(Undefined::new(Rule::MemoryLifetime, message)
                .help("order it after the alloc node and before the free node"));
        }
        if let Some(range) = uninitialised {
            let message = format!("{} reads {} before any write", who(), target.describe(&range));
            return Err(Undefined::new(Rule::MemoryUninitialised, message));
        }
        Ok(&mut self.device.memory.cells[cell].bytes[range.start as usize..range.end as usize])
    }

    /// Checks an access against the earlier ones and notes it. Returns undefined bytes that it read.
    fn record(
        &mut self,
        cell: usize,
        range: Range<u32>,
        usage: Use,
    ) -> Result<Option<Range<u32>>, Undefined> {
        let Device { memory, order, cost, .. } = &mut *self.device;
        let shadow = &mut memory.cells[cell].shadow;
        let segments = shadow.len();
        let (mut race, mut uninitialised) = (None, None);
        for (&start, segment) in shadow.within(range.clone()) {
            let readers = if usage == Use::Read { &[][..] } else { &segment.readers };
            cost.traffic += STEP_COST * (1 + readers.len() as u64);
            let writer = segment.writer.map(|writer| (writer, true));
            let mut earlier = writer.into_iter().chain(readers.iter().map(|&task| (task, false)));
            if let Some((other, wrote)) =
                earlier.find(|&(task, _)| !order.precedes(task, self.task))
            {
                race = Some(Race { cell, range: start..segment.end, other, wrote, usage });
                break;
            }
            if matches!(usage, Use::Read | Use::Modify) && !segment.defined {
                uninitialised.get_or_insert(start..segment.end);
            }
            if usage == Use::Read && segment.readers.last() != Some(&self.task) {
                segment.readers.push(self.task);
            }
        }
        if let Some(race) = race {
            return Err(self.explain(&race));
        }
        if usage != Use::Read {
            shadow.overwrite(range, self.task, matches!(usage, Use::Write | Use::Modify));
        }
        memory.splits = memory.splits + shadow.len() - segments;
        if memory.splits > limits::RANGES {
            return Err(Undefined::too_large("separate ranges of bytes", limits::RANGES));
        }
        Ok(uninitialised)
    }

    fn explain(&self, race: &Race) -> Undefined {
        let device = &*self.device;
        let (this, other) = (device.describe(self.task), device.describe(race.other));
        let cell = &device.memory.cells[race.cell];
        let does = match race.usage {
            Use::Read => "reads",
            Use::Write | Use::Modify => "writes",
            Use::Map => "allocates",
            Use::Unmap => "frees",
        };
        let (other_does, other_doing) =
            if race.wrote { ("writes", "writing") } else { ("reads", "reading") };
        let both_write = race.wrote && race.usage != Use::Read;
        let rule = if both_write { Rule::RaceWriteWrite } else { Rule::RaceWriteRead };
        let (bytes, them) =
            (cell.describe(&race.range), if cell.kind == Kind::Buffer { "them" } else { "it" });
        let message =
            format!("{this} {does} {bytes} while {other} may still be {other_doing} {them}");

        let mut undefined = Undefined::new(rule, message);
        let enqueued = |task: TaskId| device.tasks[task as usize].origin.step;
        let one_launch = enqueued(self.task) == enqueued(race.other);
        for (task, name, verb) in [(race.other, &other, other_does), (self.task, &this, does)] {
            undefined = undefined.label(device.site(task), format!("{name} {verb} here"));
            if !one_launch && enqueued(task) != device.site(task) {
                undefined = undefined.label(enqueued(task), format!("{name} is launched here"));
            }
        }
        undefined.help(if one_launch {
            format!("order them with an edge from {other} to {this}, or between the nodes that hold them")
        } else {
            "order them with a sync, an event or a common stream".to_owned()
        })
    }
}

/// An access of the running task that conflicts with one of `other`.
struct Race {
    cell: usize,
    range: Range<u32>,
    usage: Use,
    other: TaskId,
    wrote: bool,
}

impl Access for Running<'_> {
    fn read(&mut self, region: &Region) -> Result<&[u8], Undefined> {
        self.region(region, Use::Read).map(|bytes| &*bytes)
    }

    fn modify(&mut self, region: &Region) -> Result<&mut [u8], Undefined> {
        self.region(region, Use::Modify)
    }

    fn store(&mut self, region: &Region, bytes: &[u8]) -> Result<(), Undefined> {
        self.region(region, Use::Write).map(|target| target.copy_from_slice(bytes))
    }

    fn set_condition(&mut self, handle: &Name, value: u32) -> Result<(), Undefined> {
        self.device.count_round()?;
        let cell = self.handle_cell(handle)?;
        self.access(cell, 0..4, Use::Write)?.copy_from_slice(&value.to_le_bytes());
        Ok(())
    }
}
