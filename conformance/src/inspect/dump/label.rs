//! The label of a node: its type, and whichever parameters the flags of the dump let it show.

use std::str::FromStr;

use graphcts_interp::Keyword;
use graphcts_interp::case::Space;
use graphcts_interp::op::{ConditionalKind, Dim3, MemoryType, NodeType};

/// A node's type and parameters. What the dump does not show is `None`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Kernel {
        name: String,
        launch: Option<Launch>,
        attributes: Option<Attributes>,
    },
    /// What the source and the destination are, and what the runtime was told that they are.
    Memcpy {
        told: Option<[MemoryType; 2]>,
        spaces: Option<[Space; 2]>,
        bytes: Option<u64>,
        copy: Option<Copy>,
    },
    Memset {
        value: u32,
        bytes: u64,
        rows: Option<Rows>,
    },
    Alloc {
        size: Option<u64>,
        address: Option<u64>,
    },
    Free {
        address: Option<u64>,
    },
    /// The names of its operations.
    Batch(Option<Vec<String>>),
    Semaphores {
        signals: bool,
        count: Option<usize>,
    },
    Conditional {
        kind: ConditionalKind,
        handle: Option<u64>,
    },
    /// A host, child, empty or event node, none of whose parameters matters here.
    Other(NodeType),
    /// A type that is newer than this reader.
    Unknown(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Launch {
    pub grid: Dim3,
    pub block: Dim3,
    pub shared: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Attributes {
    pub cooperative: bool,
    pub priority: i32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Copy {
    /// The source and the destination.
    pub sides: [Side; 2],
    pub extent: [u64; 3],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Side {
    pub address: u64,
    pub pitch: u64,
    pub rows: u64,
    pub position: [u64; 3],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Rows {
    pub address: u64,
    pub pitch: u64,
    pub element: u32,
    pub width: u64,
    pub height: u64,
}

impl Kind {
    pub fn node_type(&self) -> Option<NodeType> {
        Some(match self {
            Self::Kernel { .. } => NodeType::Kernel,
            Self::Memcpy { .. } => NodeType::Memcpy,
            Self::Memset { .. } => NodeType::Memset,
            Self::Alloc { .. } => NodeType::Alloc,
            Self::Free { .. } => NodeType::Free,
            Self::Batch(_) => NodeType::Batch,
            Self::Semaphores { signals: true, .. } => NodeType::SemaphoreSignal,
            Self::Semaphores { signals: false, .. } => NodeType::SemaphoreWait,
            Self::Conditional { .. } => NodeType::Conditional,
            Self::Other(node_type) => *node_type,
            Self::Unknown(_) => return None,
        })
    }

    /// The word for its type.
    pub fn word(&self) -> &str {
        match self {
            Self::Unknown(word) => word,
            known => known.node_type().map_or("", Keyword::as_str),
        }
    }
}

/// The lines of a label and the fields of a record, in order, without their nesting.
pub(super) struct Label {
    cells: Vec<String>,
    is_octagon: bool,
}

impl Label {
    pub fn new(text: &str, shape: &str) -> Self {
        let text = text.replace("\r\n", "\n");
        let (mut cells, mut cell, mut chars) = (Vec::new(), String::new(), text.chars());
        let mut finish = |cell: &mut String| {
            cells.extend(Some(cell.trim()).filter(|text| !text.is_empty()).map(str::to_owned));
            cell.clear();
        };
        while let Some(c) = chars.next() {
            match c {
                '\\' => match chars.next() {
                    Some('n' | 'l' | 'r') => finish(&mut cell),
                    Some('\n') | None => {}
                    Some(escaped) => cell.push(escaped),
                },
                '\n' | '\r' => finish(&mut cell),
                '{' | '}' | '|' if shape == "record" => finish(&mut cell),
                blank if blank.is_whitespace() => cell.push(' '),
                other => cell.push(other),
            }
        }
        finish(&mut cell);
        Self { cells, is_octagon: shape == "octagon" }
    }

    /// The node's place in the order in which CUDA walks the graph, which starts with the sinks.
    pub fn walk_position(&self) -> Option<u64> {
        let text = self.cells.iter().find_map(|cell| cell.split_once("(topoId:"))?.1;
        number(text.trim_end_matches(')'))
    }

    /// The names of the graphs inside the node.
    pub fn graphs(&self) -> impl Iterator<Item = &str> {
        let names = self.cells.iter().filter_map(|cell| cell.strip_prefix("graph_"));
        names.filter(|name| number(name).is_some())
    }

    /// The node's type and parameters, or the part of the label that cannot be read.
    pub fn kind(&self) -> Result<Kind, &'static str> {
        // A record starts with the type, and any other label with the node's number.
        let is_number = |cell: &&String| cell.starts_with(|c: char| c.is_ascii_digit());
        let word = self.cells.iter().find(|cell| !is_number(cell)).map_or("", String::as_str);
        Ok(match word {
            _ if self.is_octagon => self.kernel(self.cells.get(1).map_or("", String::as_str))?,
            "KERNEL" => self.kernel(self.row("ID").get(1).map_or("", String::as_str))?,
            _ if self.cells.iter().any(|cell| cell.ends_with(">>>")) => self.kernel(word)?,
            "MEMCPY" => self.memcpy()?,
            "MEMSET" => self.memset().ok_or("parameters of this memset")?,
            "HOST" => Kind::Other(NodeType::Host),
            "EMPTY" => Kind::Other(NodeType::Empty),
            "EVENT_RECORD" => Kind::Other(NodeType::EventRecord),
            "EVENT_WAIT" => Kind::Other(NodeType::EventWait),
            "MEM_ALLOC" => {
                let column = |key| self.column(&["bytesize", "dptr"], key);
                Kind::Alloc { size: column("bytesize"), address: column("dptr") }
            }
            "MEM_FREE" => Kind::Free { address: self.column(&["dptr"], "dptr") },
            "BATCH_MEM_OP" => Kind::Batch(self.operations()),
            "CONDITIONAL" => {
                let kind = self.row("Conditional Type").first().map(|word| word.to_lowercase());
                let kind = kind.and_then(|word| ConditionalKind::parse(&word));
                let kind = kind.ok_or("type of this conditional node")?;
                Kind::Conditional { kind, handle: self.number("Conditional Handle") }
            }
            _ if word.contains("SEM") && (word.contains("SIGNAL") || word.contains("WAIT")) => {
                let count = self.column(&["ID", "node handle", "numExtSems"], "numExtSems");
                let count = count.map(|count| count as usize);
                Kind::Semaphores { signals: word.contains("SIGNAL"), count }
            }
            _ if self.graphs().next().is_some() => Kind::Other(NodeType::Child),
            "" => return Err("type of this node"),
            _ => Kind::Unknown(word.to_owned()),
        })
    }

    /// The cells after the first one that says `key`.
    fn row(&self, key: &str) -> &[String] {
        let position = self.cells.iter().position(|cell| cell == key);
        position.map_or(&[], |position| &self.cells[position + 1..])
    }

    fn number(&self, key: &str) -> Option<u64> {
        number(self.row(key).first()?)
    }

    /// The number under `key`, in a table whose headings are some of `keys`.
    fn column(&self, keys: &[&str], key: &str) -> Option<u64> {
        let is_key = |cell: &&String| keys.contains(&cell.as_str());
        let position = self.cells.iter().position(|cell| cell == key)?;
        let headings = self.cells[..position].iter().rev().take_while(is_key).count()
            + self.cells[position..].iter().take_while(is_key).count();
        number(self.cells.get(position + headings)?)
    }

    fn kernel(&self, name: &str) -> Result<Kind, &'static str> {
        let shape = self.cells.iter().find_map(|cell| Some(cell.rsplit_once("<<<")?.1));
        let launch = shape.map(|text| launch(text).ok_or("launch shape of this kernel"));
        let priority = self.row("priority").first().and_then(|text| text.parse().ok());
        let attributes = self.number("cooperative").zip(priority);
        Ok(Kind::Kernel {
            name: name.rsplit_once("<<<").map_or(name, |(name, _)| name).to_owned(),
            launch: launch.transpose()?,
            attributes: attributes.map(|(cooperative, priority)| Attributes {
                cooperative: cooperative != 0,
                priority,
            }),
        })
    }

    /// The items in the brackets of a plain label: `(DtoH,64)`.
    fn summary(&self) -> Vec<&str> {
        let text = self.cells.iter().find_map(|cell| cell.strip_prefix('(')?.strip_suffix(')'));
        text.map_or(Vec::new(), |text| text.split(',').collect())
    }

    fn memcpy(&self) -> Result<Kind, &'static str> {
        let unreadable = "shape of this copy";
        if !self.row("MemoryType").is_empty() {
            return self.driver_memcpy().ok_or(unreadable);
        }
        // `DtoH`, or `DtoH (DEVICE to HOST PINNED)`.
        let summary = self.summary();
        let direction = self.row("kind").first().map(String::as_str).or(summary.first().copied());
        let direction = direction.unwrap_or_default();
        let (short, long) = direction.split_once('(').unwrap_or((direction, direction));
        let copy = (!self.row("Extent").is_empty()).then(|| self.copy().ok_or(unreadable));
        Ok(Kind::Memcpy {
            told: both(short, memory_type),
            spaces: both(long, space),
            bytes: summary.get(1).and_then(|text| number(text)),
            copy: copy.transpose()?,
        })
    }

    /// A copy that was made through the driver API, which has a table of ten columns for each side.
    fn driver_memcpy(&self) -> Option<Kind> {
        let values = self.row("dst").get(20..40)?;
        let side = |values: &[String]| {
            let (told, actual) = values[0].split_once('(').unwrap_or((&values[0], &values[0]));
            let numbers: Vec<u64> = values[1..].iter().map(|n| number(n)).collect::<Option<_>>()?;
            let [array, host, device, x, y, z, pitch, rows, _] = numbers[..] else { return None };
            let side = Side { address: array | host | device, pitch, rows, position: [x, y, z] };
            Some((side, memory_type(told), space(actual)))
        };
        let (src, dst) = (side(&values[..10])?, side(&values[10..])?);
        let extent = |index: usize| number(self.row("Depth").get(index)?);
        Some(Kind::Memcpy {
            told: src.1.zip(dst.1).map(Into::into),
            spaces: src.2.zip(dst.2).map(Into::into),
            bytes: None,
            copy: Some(Copy {
                sides: [src.0, dst.0],
                extent: [extent(0)?, extent(1)?, extent(2)?],
            }),
        })
    }

    fn copy(&self) -> Option<Copy> {
        // Eight headings come before the values: pitch, pointer and two sizes for each side.
        let pointers = self.row("dstPtr").get(8..16).unwrap_or_default();
        let side = |first: usize, key| {
            let value = |index: usize| pointers.get(first + index).map_or(Some(0), |t| number(t));
            let (pitch, address, rows) = (value(0)?, value(1)?, value(3)?);
            Some(Side { address, pitch, rows, position: self.triple(key)? })
        };
        Some(Copy {
            sides: [side(0, "srcPos")?, side(4, "dstPos")?],
            extent: self.triple("Extent")?,
        })
    }

    /// The three numbers after `key`, each of which follows its name.
    fn triple(&self, key: &str) -> Option<[u64; 3]> {
        let value = |index: usize| number(self.row(key).get(index)?);
        Some([value(1)?, value(3)?, value(5)?])
    }

    fn memset(&self) -> Option<Kind> {
        if let [value, bytes] = self.summary()[..] {
            let value = value.trim().parse::<i64>().ok()? as u32;
            return Some(Kind::Memset { value, bytes: number(bytes)?, rows: None });
        }
        let headings = [
            "ID",
            "node handle",
            "dptr",
            "pitch",
            "value",
            "elementSize",
            "width",
            "height",
            "depth",
        ];
        let column = |key| self.column(&headings, key);
        let rows = Rows {
            address: column("dptr")?,
            pitch: column("pitch")?,
            element: column("elementSize")?.try_into().ok()?,
            width: column("width")?,
            height: column("height")?,
        };
        let bytes = rows.width.saturating_mul(rows.height).saturating_mul(rows.element.into());
        Some(Kind::Memset { value: column("value")? as u32, bytes, rows: Some(rows) })
    }

    fn operations(&self) -> Option<Vec<String>> {
        let count = self.column(&["ID", "node handle", "count", "flags"], "count")?;
        let starts = ["WRITE_VALUE", "WAIT_VALUE", "BARRIER", "FLUSH_REMOTE"];
        let is_operation = |pair: &&[String]| starts.iter().any(|start| pair[0].starts_with(start));
        // The cell after a barrier says which kind it is.
        let name =
            |pair: &[String]| if pair[0] == "BARRIER" { pair.join(" ") } else { pair[0].clone() };
        let operations: Vec<_> = self.cells.windows(2).filter(is_operation).map(name).collect();
        (operations.len() as u64 == count).then_some(operations)
    }
}

fn number(text: &str) -> Option<u64> {
    match text.trim() {
        "(nil)" => Some(0),
        text => match text.strip_prefix("0x").or_else(|| text.strip_prefix("0X")) {
            Some(digits) => u64::from_str_radix(digits, 16).ok(),
            // A signed word stands for its bits.
            None => {
                text.parse().ok().or_else(|| Some(text.parse::<i32>().ok()?.cast_unsigned().into()))
            }
        },
    }
}

/// Reads CUDA's `{8,12},64,0>>>` or HIP's `(8,12,1),(64,1,1),0>>>`.
fn launch(text: &str) -> Option<Launch> {
    let (grid, text) = dimensions(text.strip_suffix(">>>")?)?;
    let (block, text) = dimensions(text)?;
    // HIP 7.2 prints a third triple before the shared memory.
    let text = dimensions(text).map_or(text, |(_, rest)| rest);
    Some(Launch { grid, block, shared: u32::from_str(text.trim()).ok()? })
}

/// One, two or three numbers, and what follows the comma after them.
fn dimensions(text: &str) -> Option<(Dim3, &str)> {
    let (list, rest) = match text.trim_start().strip_prefix(['{', '(']) {
        Some(text) => text.split_once(['}', ')']).map(|(a, b)| (a, b.trim_start_matches(',')))?,
        None => text.split_once(',')?,
    };
    let mut sides = [1; 3];
    for (index, side) in list.split(',').enumerate() {
        *sides.get_mut(index)? = side.trim().parse().ok()?;
    }
    Some((Dim3(sides), rest))
}

/// Reads both sides of a direction.
fn both<T>(direction: &str, read: fn(&str) -> Option<T>) -> Option<[T; 2]> {
    let (from, to) = direction.split_once("to")?;
    Some([read(from)?, read(to)?])
}

fn memory_type(side: &str) -> Option<MemoryType> {
    match side.trim().chars().next()? {
        'H' => Some(MemoryType::Host),
        'D' => Some(MemoryType::Device),
        'U' => Some(MemoryType::Unified),
        _ => None,
    }
}

fn space(side: &str) -> Option<Space> {
    match memory_type(side)? {
        MemoryType::Host if side.contains("PAGEABLE") => Some(Space::Pageable),
        MemoryType::Host => Some(Space::Pinned),
        MemoryType::Device => Some(Space::Device),
        MemoryType::Unified => None,
    }
}
