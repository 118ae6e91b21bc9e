//! Who last wrote each byte of a buffer, and who has read it since.

use std::collections::BTreeMap;
use std::ops::Range;

use smallvec::SmallVec;

use super::TaskId;

/// Neighbouring bytes with one history.
#[derive(Clone, Debug)]
pub(super) struct Segment {
    pub end: u32,
    pub writer: Option<TaskId>,
    pub readers: SmallVec<[TaskId; 2]>,
    /// False from an alloc until the first write.
    pub defined: bool,
}

/// The segments of a buffer, by their first byte. Together they cover it.
#[derive(Debug)]
pub(super) struct Shadow(BTreeMap<u32, Segment>);

impl Shadow {
    pub fn new(size: u32, defined: bool) -> Self {
        let whole = Segment { end: size, writer: None, readers: SmallVec::new(), defined };
        Self(BTreeMap::from([(0, whole)]))
    }

    /// The segments that make up `range`, split where it begins and ends.
    pub fn within(&mut self, range: Range<u32>) -> impl Iterator<Item = (&u32, &mut Segment)> {
        // Most accesses repeat the range of an earlier one, such as that of the last launch.
        if self.0.get(&range.start).is_none_or(|segment| segment.end != range.end) {
            self.split(range.start);
            self.split(range.end);
        }
        self.0.range_mut(range)
    }

    /// Makes one segment of `range`, which [`Self::within`] has split off, written by `writer`.
    pub fn overwrite(&mut self, range: Range<u32>, writer: TaskId, defined: bool) {
        let (start, end) = (range.start, range.end);
        let written = Segment { end, writer: Some(writer), readers: SmallVec::new(), defined };
        let mut next = self.0.insert(start, written).map(|replaced| replaced.end);
        while let Some(covered) = next.filter(|&offset| offset < end) {
            next = self.0.remove(&covered).map(|removed| removed.end);
        }
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn at(&self, offset: u32) -> Option<&Segment> {
        self.0.range(..=offset).next_back().map(|(_, segment)| segment)
    }

    pub fn segments(&self) -> impl Iterator<Item = (Range<u32>, &Segment)> {
        self.0.iter().map(|(&start, segment)| (start..segment.end, segment))
    }

    fn split(&mut self, offset: u32) {
        let Some((_, segment)) = self.0.range_mut(..offset).next_back() else { return };
        if segment.end > offset {
            let upper = segment.clone();
            segment.end = offset;
            self.0.insert(offset, upper);
        }
    }
}
