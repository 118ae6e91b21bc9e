//! Memory, and the checks on each access: races, lifetimes and uninitialised bytes.
//!
//! Conditional handles and semaphores race like memory, so each is a small cell beside the buffers.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::shadow::Shadow;
use super::{Device, TaskId};
use crate::case::{Buffer, Space};
use crate::op::{Access, Region};
use crate::prediction::{BufferSight, Writer};
use crate::rules::Rule;
use crate::{Name, Undefined, limits};

/// What a separate range counts as, in bytes of traffic.
const STEP_COST: u64 = 64;
/// What a link that is followed in search of an order counts as.
const LINK_COST: u64 = 16;

#[derive(Debug)]
struct Cell {
    name: Name,
    kind: Kind,
    bytes: Vec<u8>,
    /// False for a graph allocation that is not allocated.
    mapped: bool,
    shadow: Shadow,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Buffer,
    Handle,
    Semaphore,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Use {
    Read,
    Write,
    Modify,
    /// Allocating and freeing, which leave the bytes undefined.
    Map,
    Unmap,
}

#[derive(Debug)]
pub(super) struct Memory {
    /// The buffers of the case come first, in its order.
    cells: Vec<Cell>,
    buffers: FxHashMap<Name, usize>,
    /// By executable graph and number.
    handles: FxHashMap<(usize, u32), usize>,
    semaphores: FxHashMap<Name, usize>,
    /// The segments that accesses have added to all shadows, which take far more room than bytes.
    splits: usize,
}

impl Cell {
    fn new(name: Name, kind: Kind, size: u32, defined: bool) -> Self {
        let (bytes, shadow) = (vec![0; size as usize], Shadow::new(size, defined));
        Self { name, kind, bytes, mapped: true, shadow }
    }

    fn describe(&self, range: &Range<u32>) -> String {
        match self.kind {
            Kind::Buffer => format!("bytes {}..{} of `{}`", range.start, range.end, self.name),
            Kind::Handle => format!("the handle `{}`", self.name),
            Kind::Semaphore => format!("the semaphore `{}`", self.name),
        }
    }
}

impl Memory {
    pub fn new(buffers: &[Buffer]) -> Self {
        let cell = |buffer: &Buffer| {
            let exists = buffer.space != Space::Graph;
            let mut cell = Cell::new(buffer.name.clone(), Kind::Buffer, buffer.size, exists);
            if exists {
                buffer.initialise(&mut cell.bytes);
            }
            cell.mapped = exists;
            cell
        };
        Self {
            cells: buffers.iter().map(cell).collect(),
            buffers: buffers.iter().map(|buffer| buffer.name.clone()).zip(0..).collect(),
            handles: FxHashMap::default(),
            semaphores: FxHashMap::default(),
            splits: 0,
        }
    }

    /// The cell and the bytes of `region`.
    fn locate(&self, region: &Region) -> Result<(usize, Range<u32>), Undefined> {
        let unknown = || Undefined::unknown("buffer", &region.buffer, []);
        let cell = *self.buffers.get(&region.buffer).ok_or_else(unknown)?;
        let size = self.cells[cell].bytes.len() as u32;
        if region.end() > size.into() {
            return Err(region.past_the_end(size));
        }
        Ok((cell, region.offset..region.offset + region.size))
    }

    /// The bytes of `region`, without an access.
    pub fn peek(&self, region: &Region) -> Result<&[u8], Undefined> {
        let (cell, range) = self.locate(region)?;
        Ok(&self.cells[cell].bytes[range.start as usize..range.end as usize])
    }

    /// The task that last wrote a byte.
    pub fn writer(&self, buffer: &Name, offset: u32) -> Option<TaskId> {
        self.cells[*self.buffers.get(buffer)?].shadow.at(offset)?.writer
    }

    fn add(&mut self, cell: Cell) -> usize {
        self.cells.push(cell);
        self.cells.len() - 1
    }
}

impl Device {
    /// The position of a buffer in the case.
    pub fn buffer_index(&self, name: &Name) -> Option<usize> {
        self.memory.buffers.get(name).copied()
    }

    /// What the host may see now in the buffer at this position.
    pub fn buffer_sight(&self, index: usize) -> BufferSight {
        let cell = &self.memory.cells[index];
        let unknown = cell.shadow.segments().filter(|(_, segment)| {
            !segment.defined || segment.writer.is_some_and(|writer| !self.is_settled(writer))
        });
        BufferSight {
            name: cell.name.clone(),
            bytes: cell.bytes.clone(),
            ignored: unknown.map(|(range, _)| range).collect(),
        }
    }

    /// Who last wrote a byte.
    pub fn last_writer(&self, buffer: &Name, offset: u32) -> Option<Writer> {
        let task = self.memory.writer(buffer, offset)?;
        let enqueued = self.tasks[task as usize].origin.step;
        Some(Writer { description: self.describe(task), step: self.site(task), enqueued })
    }

    /// Counts one round of a loop, or one condition that a kernel sets, against their limit.
    pub(super) fn count_round(&mut self) -> Result<(), Undefined> {
        self.conditions_set += 1;
        if self.conditions_set > 2 * limits::LOOP_ROUNDS {
            let help = "every loop needs a kernel that clears its handle, such as `fn=loop`";
            return Err(Undefined::too_large("loop rounds", limits::LOOP_ROUNDS).help(help));
        }
        Ok(())
    }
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
