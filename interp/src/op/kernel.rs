//! Kernel nodes.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Access, Placement, Region, World, check_delay, check_opaque_operand};
use crate::checks::{Checks, Stop};
use crate::kernels::{self, OddArguments};
use crate::rules::Rule;
use crate::{Name, Undefined, limits};

keywords! {
    /// One of the suite's kernels. [`crate::kernels`] defines their arithmetic.
    #[derive(Default)]
    #[non_exhaustive]
    pub enum Function {
        /// Takes no arguments and touches nothing.
        #[default]
        Nop = "nop",
        /// Folds `src`, `dst` and `salt` into `dst`.
        Mix = "mix",
        /// Like `mix`, with arguments of 1, 2, 4 and 8 bytes.
        MixOdd = "mix-odd",
        /// Like `mix`, with one argument of 2 KiB.
        MixLarge = "mix-large",
        /// Adds `salt`, and the word at `src` if there is one, to the word at `dst`.
        Add = "add",
        /// Writes its launch shape and `salt` to `dst`.
        Shape = "shape",
        /// Sets the conditional `handle` to `salt`.
        SetCondition = "set-condition",
        /// Counts in the word at `dst`, and clears `handle` in round number `salt`.
        Loop = "loop",
        /// Like `mix`, with several sources, which it reads as if they lay one after the other.
        MixMany = "mix-many",
    }
}

impl Function {
    /// Whether it is `mix` or one of its twins.
    #[doc(hidden)]
    pub fn mixes(self) -> bool {
        matches!(self, Self::Mix | Self::MixOdd | Self::MixLarge | Self::MixMany)
    }

    /// Whether it takes `dst`.
    #[doc(hidden)]
    pub fn writes(self) -> bool {
        !matches!(self, Self::Nop | Self::SetCondition)
    }

    /// Whether it takes `src` and a delay.
    #[doc(hidden)]
    pub fn reads(self) -> bool {
        self.mixes() || self == Self::Add
    }

    /// Whether it takes a conditional handle.
    #[doc(hidden)]
    pub fn steers(self) -> bool {
        matches!(self, Self::SetCondition | Self::Loop)
    }

    /// The most dynamic shared memory that it may have without opting in to more.
    #[doc(hidden)]
    pub fn usual_shared_limit(self) -> u32 {
        MAX_SHARED_BYTES - if self.mixes() { MIX_SHARED_BYTES } else { 0 }
    }

    /// The size of its operands, unless they can have any.
    #[doc(hidden)]
    pub fn operand_size(self) -> Option<u32> {
        match self {
            Self::Add | Self::Loop => Some(4),
            Self::Shape => Some(kernels::SHAPE_BYTES as u32),
            _ => None,
        }
    }
}

keywords! {
    /// How arguments are handed to the runtime.
    #[derive(Default)]
    pub enum Arguments {
        /// An array with one pointer for each.
        #[default]
        Pointers = "pointers",
        /// One buffer, in `extra`.
        Packed = "packed",
    }
}

/// The size of a grid, block or cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Dim3(pub [u32; 3]);

impl Dim3 {
    /// One in each dimension.
    pub const ONE: Self = Self::line(1);

    /// A size with one dimension.
    pub const fn line(x: u32) -> Self {
        Self([x, 1, 1])
    }

    /// The product of the three sides.
    pub fn volume(self) -> u64 {
        self.0.iter().fold(1, |product, &side| product.saturating_mul(side.into()))
    }

    fn fits(self, limit: [u32; 3]) -> bool {
        self.0.iter().zip(limit).all(|(side, limit)| (1..=limit).contains(side))
    }

    fn divides(self, grid: Self) -> bool {
        self.0.iter().zip(grid.0).all(|(&side, grid)| side != 0 && grid % side == 0)
    }
}

impl fmt::Display for Dim3 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {}", self.0[0], self.0[1], self.0[2])
    }
}

/// The attributes of a kernel node. Setters leave them alone.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Attributes {
    /// Whether all blocks must be resident at once.
    pub cooperative: bool,
    /// Lower numbers are more urgent.
    pub priority: Option<i32>,
    /// The blocks in each cluster.
    pub cluster: Option<Dim3>,
    /// Whether it may start before the kernel ahead of it has ended. Only a stream takes this one.
    pub programmatic: bool,
}

impl Attributes {
    /// The attributes that are set by these three arguments, and no others.
    #[doc(hidden)]
    pub fn new(cooperative: bool, priority: Option<i32>, cluster: Option<Dim3>) -> Self {
        Self { cooperative, priority, cluster, programmatic: false }
    }

    /// These, with the ones that `other` sets.
    #[doc(hidden)]
    pub fn and(self, other: Self) -> Self {
        Self {
            cooperative: self.cooperative || other.cooperative,
            priority: other.priority.or(self.priority),
            cluster: other.cluster.or(self.cluster),
            programmatic: self.programmatic || other.programmatic,
        }
    }
}

/// The parameters of a kernel node.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Kernel {
    /// The kernel to run.
    pub function: Function,
    /// The bytes that it writes, if it takes them.
    pub dst: Option<Region>,
    /// The bytes that it only reads.
    pub src: Option<Region>,
    /// The sources after `src`, which only [`Function::MixMany`] takes.
    pub more_sources: Vec<Region>,
    /// The conditional handle that it sets.
    pub handle: Option<Name>,
    /// Its scalar argument: see each [`Function`].
    pub salt: u32,
    /// The microseconds between reading and writing.
    pub delay_us: u32,
    /// The blocks of the launch.
    pub grid: Dim3,
    /// The threads of each block.
    pub block: Dim3,
    /// Bytes of dynamic shared memory.
    pub shared: u32,
    /// How its arguments are passed.
    pub arguments: Arguments,
    /// What is set by separate calls once the node exists.
    pub attributes: Attributes,
    /// The GPU that runs it.
    pub device: u32,
}

impl Default for Kernel {
    fn default() -> Self {
        Self {
            function: Function::Nop,
            dst: None,
            src: None,
            more_sources: Vec::new(),
            handle: None,
            salt: 0,
            delay_us: 0,
            grid: Dim3::ONE,
            block: Dim3::line(64),
            shared: 0,
            arguments: Arguments::Pointers,
            attributes: Attributes::default(),
            device: 0,
        }
    }
}

const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65_535, 65_535];
const MAX_BLOCK: [u32; 3] = [1024, 1024, 64];
const MAX_BLOCK_THREADS: u64 = 1024;
const MAX_SHARED_BYTES: u32 = 48 << 10;
const MAX_CLUSTER_BLOCKS: u64 = 8;
/// No device keeps this many blocks resident at once.
const MAX_COOPERATIVE_BLOCKS: u64 = 1 << 16;
/// What the `mix` kernels declare for themselves.
const MIX_SHARED_BYTES: u32 = 8;

impl Kernel {
    /// All the bytes that it only reads.
    pub fn sources(&self) -> impl Iterator<Item = &Region> {
        self.src.iter().chain(&self.more_sources)
    }

    /// Its destination and its sources.
    #[doc(hidden)]
    pub fn operands(&self) -> impl Iterator<Item = &Region> {
        self.dst.iter().chain(self.sources())
    }

    #[doc(hidden)]
    pub fn operands_mut(&mut self) -> impl Iterator<Item = &mut Region> {
        self.src.iter_mut().chain(&mut self.more_sources).chain(&mut self.dst)
    }

    pub(super) fn check(&self, world: &impl World, checks: &mut Checks) -> Result<(), Stop> {
        self.check_arguments(world)?;
        for region in self.operands() {
            world.check_reach(self.device, &region.buffer, checks)?;
        }
        let block_fits = self.block.fits(MAX_BLOCK) && self.block.volume() <= MAX_BLOCK_THREADS;
        checks.require(Rule::KernelLaunchShape, self.grid.fits(MAX_GRID) && block_fits)?;
        if self.grid.volume().saturating_mul(self.block.volume()) > limits::THREADS {
            return Err(Undefined::too_large("threads in one kernel", limits::THREADS).into());
        }
        let usual = self.function.usual_shared_limit();
        let limit = world.shared_limit(self.function).unwrap_or(usual);
        checks.require(Rule::KernelSharedLimit, self.shared <= limit)?;
        if self.shared > usual {
            checks.allow(Rule::KernelSharedOptIn)?;
        }
        if self.arguments == Arguments::Packed {
            checks.allow(Rule::KernelPackedArguments)?;
        }
        self.check_attributes(checks)
    }

    pub(crate) fn check_attributes(&self, checks: &mut Checks) -> Result<(), Stop> {
        if self.attributes != Attributes::default() {
            checks.allow(Rule::KernelAttributes)?;
        }
        if self.attributes.cooperative {
            let is_packed = self.arguments == Arguments::Packed && self.function != Function::Nop;
            checks.require(Rule::KernelCooperativeArguments, !is_packed)?;
            let resident = self.grid.volume() <= MAX_COOPERATIVE_BLOCKS;
            checks.require(Rule::KernelCooperativeSize, resident)?;
        }
        if let Some(cluster) = self.attributes.cluster {
            let fits = cluster.divides(self.grid) && cluster.volume() <= MAX_CLUSTER_BLOCKS;
            checks.require(Rule::KernelClusterShape, fits)?;
        }
        Ok(())
    }

    fn check_arguments(&self, world: &impl World) -> Result<(), Stop> {
        let function = self.function;
        let sized = |region: &Region| function.operand_size().is_none_or(|n| n == region.size);
        let matches_signature = self.dst.is_some() == function.writes()
            && self.handle.is_some() == function.steers()
            && (function.reads() || (self.src.is_none() && self.delay_us == 0))
            && (self.more_sources.is_empty()
                || function == Function::MixMany && self.src.is_some())
            && self.more_sources.len() < kernels::MOST_SOURCES
            && self.operands().all(sized);
        if !matches_signature {
            let message = format!("these are not the arguments of `{function}`");
            return Err(Undefined::ill_formed(message).into());
        }
        check_delay(self.delay_us)?;
        if let Some(handle) = &self.handle {
            world.handle_number(handle)?;
        }
        for region in self.operands() {
            if !check_opaque_operand(region, world)?.is_reachable_from_device() {
                let message = format!("a kernel cannot reach the pageable `{}`", region.buffer);
                return Err(Undefined::ill_formed(message).help("use `space=pinned`").into());
            }
        }
        Ok(())
    }

    pub(super) fn check_update(
        &self,
        old: &Self,
        place: Placement,
        checks: &mut Checks,
    ) -> Result<(), Stop> {
        checks.require(Rule::UpdateKernelDevice, old.device == self.device)?;
        let (was, now) = (old.attributes, self.attributes);
        checks.require(Rule::UpdateKernelCooperative, was.cooperative == now.cooperative)?;
        if place.uses_node_priority {
            let same = was.priority.unwrap_or(0) == now.priority.unwrap_or(0);
            checks.require(Rule::UpdateKernelPriority, same)?;
        }
        if was.cluster != now.cluster {
            checks.allow(Rule::UpdateKernelCluster)?;
        }
        if self != old {
            checks.allow(Rule::UpdateKernelParameters)?;
        }
        Ok(())
    }

    pub(super) fn run(&self, memory: &mut impl Access) -> Result<(), Undefined> {
        let salt = self.salt;
        match (self.function, &self.dst, &self.handle) {
            (Function::Mix | Function::MixMany, Some(dst), _) => {
                mix(memory, salt, self.sources(), dst)
            }
            (Function::MixOdd, Some(dst), _) => {
                mix(memory, OddArguments::new(salt).fold(), self.src.as_ref(), dst)
            }
            (Function::MixLarge, Some(dst), _) => {
                let salt = kernels::fold_words(&kernels::large_words(salt));
                mix(memory, salt, self.src.as_ref(), dst)
            }
            (Function::Add, Some(dst), _) => {
                let src = self.src.as_ref().map_or(Ok(0), |src| read_word(memory, src))?;
                let sum = kernels::add(read_word(memory, dst)?, src, salt);
                memory.store(dst, &sum.to_le_bytes())
            }
            (Function::Shape, Some(dst), _) => {
                let cluster = self.attributes.cluster.map_or(1, Dim3::volume) as u32;
                let shape = kernels::shape(self.grid.0, self.block.0, self.shared, cluster, salt);
                memory.store(dst, &shape)
            }
            (Function::SetCondition, _, Some(handle)) => memory.set_condition(handle, salt),
            (Function::Loop, Some(dst), Some(handle)) => {
                let round = kernels::next_round(read_word(memory, dst)?, salt);
                memory.store(dst, &round.to_le_bytes())?;
                memory.set_condition(handle, (round < salt).into())
            }
            _ => Ok(()),
        }
    }
}

fn read_word(memory: &mut impl Access, region: &Region) -> Result<u32, Undefined> {
    Ok(memory.read(region)?.try_into().map_or(0, u32::from_le_bytes))
}

/// The body of the `mix` kernels, which host nodes share.
pub(super) fn mix<'a>(
    memory: &mut impl Access,
    salt: u32,
    sources: impl IntoIterator<Item = &'a Region>,
    dst: &Region,
) -> Result<(), Undefined> {
    let mut src = Vec::new();
    for source in sources {
        src.extend_from_slice(memory.read(source)?);
    }
    let bytes = memory.modify(dst)?;
    kernels::mix_write(kernels::mix_read(salt, &src, bytes), bytes);
    Ok(())
}
