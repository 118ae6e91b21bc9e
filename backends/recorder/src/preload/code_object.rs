//! Reading the signatures of kernels from an AMD GPU code object, since HIP has no call for them.
//!
//! They are in an ELF note, as MessagePack.

use super::driver::Signature;

const PT_NOTE: u64 = 4;
const NT_AMDGPU_METADATA: u64 = 32;
const MOST_DEPTH: usize = 16;

/// As much of MessagePack as the metadata needs. A map is a list of keys and values in turn.
enum Value<'a> {
    Number(u64),
    Text(&'a [u8]),
    List(Vec<Value<'a>>),
}

impl<'a> Value<'a> {
    fn take(bytes: &mut &'a [u8], depth: usize) -> Option<Self> {
        let number = |bytes: &mut &[u8], size: usize| {
            Some(bytes.split_off(..size)?.iter().fold(0, |sum, &it| sum << 8 | u64::from(it)))
        };
        let text =
            |size: u64, bytes: &mut &'a [u8]| bytes.split_off(..size as usize).map(Self::Text);
        let list = |count: u64, bytes: &mut &'a [u8]| {
            let depth = depth.checked_sub(1)?;
            (0..count).map(|_| Self::take(bytes, depth)).collect::<Option<_>>().map(Self::List)
        };
        match *bytes.split_off_first()? {
            tag @ (0..=0x7f | 0xc0 | 0xc2 | 0xc3 | 0xe0..) => Some(Self::Number(tag.into())),
            tag @ 0x80..=0x8f => list(2 * u64::from(tag & 15), bytes),
            tag @ 0x90..=0x9f => list((tag & 15).into(), bytes),
            tag @ 0xa0..=0xbf => text((tag & 31).into(), bytes),
            tag @ 0xcc..=0xd3 => number(bytes, 1 << (tag & 3)).map(Self::Number),
            tag @ 0xd9..=0xdb => text(number(bytes, 1 << (tag - 0xd9))?, bytes),
            tag @ 0xdc..=0xdd => list(number(bytes, 2 << (tag & 1))?, bytes),
            tag @ 0xde..=0xdf => list(2 * number(bytes, 2 << (tag & 1))?, bytes),
            _ => None,
        }
    }

    fn items(&self) -> &[Self] {
        if let Self::List(items) = self { items } else { &[] }
    }

    fn get(&self, key: &str) -> Option<&Self> {
        let mut pairs = self.items().as_chunks().0.iter();
        pairs
            .find(|[it, _]| matches!(it, Self::Text(it) if *it == key.as_bytes()))
            .map(|[_, it]| it)
    }

    fn number(&self, key: &str) -> Option<u64> {
        if let Self::Number(number) = self.get(key)? { Some(*number) } else { None }
    }

    fn text(&self, key: &str) -> Option<&'a str> {
        if let Self::Text(text) = self.get(key)? { str::from_utf8(text).ok() } else { None }
    }
}

fn field(bytes: &[u8], at: usize, size: usize) -> Option<u64> {
    Some(bytes.get(at..)?.get(..size)?.iter().rev().fold(0, |sum, &it| sum << 8 | u64::from(it)))
}

fn signature(kernel: &Value) -> Option<Signature> {
    let all = kernel.get(".args").map_or(&[][..], Value::items).iter();
    let own = all.filter(|it| !it.text(".value_kind").is_some_and(|it| it.starts_with("hidden_")));
    let range = |it: &Value| {
        let offset = it.number(".offset")?;
        Some(offset..offset.checked_add(it.number(".size")?)?)
    };
    let parameters = own.map(range).collect::<Option<_>>()?;
    Some(Signature { name: kernel.text(".name")?.to_owned(), parameters })
}

/// The kernels of the ELF file from which `read` gives a number of bytes at an offset.
pub fn kernels(read: impl Fn(u64, u64) -> Option<Vec<u8>>) -> Option<Vec<Signature>> {
    let header = read(0, 64).filter(|it| it.starts_with(b"\x7fELF"))?;
    let segments = read(field(&header, 32, 8)?, 56 * field(&header, 56, 2)?)?;
    let mut kernels = Vec::new();
    for segment in segments.chunks(56).filter(|it| field(it, 0, 4) == Some(PT_NOTE)) {
        let notes = read(field(segment, 8, 8)?, field(segment, 32, 8)?)?;
        let mut rest = &notes[..];
        while let [Some(name), Some(size), Some(kind)] = [0, 4, 8].map(|at| field(rest, at, 4)) {
            rest.split_off(..12 + name.next_multiple_of(4) as usize)?;
            let mut contents = rest.split_off(..size.next_multiple_of(4) as usize)?;
            if kind == NT_AMDGPU_METADATA {
                let metadata = Value::take(&mut contents, MOST_DEPTH)?;
                kernels
                    .extend(metadata.get("amdhsa.kernels")?.items().iter().filter_map(signature));
            }
        }
    }
    Some(kernels)
}
