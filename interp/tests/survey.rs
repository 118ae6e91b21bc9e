//! The rules of update on graphs of which only a sketch is known.

use graphcts_interp::rules::Rule;
use graphcts_interp::survey::{Sketch, Survey};

/// Two nodes with ids from `first` on. The second has these dependencies.
fn pair_of_nodes(first: usize, after: &[usize]) -> [Sketch; 2] {
    let node = |id, after: &[usize]| Sketch { id, after: after.to_vec(), inner: Vec::new() };
    [node(first, &[]), node(first + 1, after)]
}

#[test]
fn sketches_pair_from_their_sinks() {
    let (survey, chain) = (Survey::new().unwrap(), pair_of_nodes(10, &[0]));
    // An edge that does not point back is left out.
    let paired = survey.pair(&chain, &pair_of_nodes(20, &[0, 1, 2]));
    assert_eq!((paired.pairs, paired.fault), (vec![(11, 21), (10, 20)], None));
    let paired = survey.pair(&chain, &pair_of_nodes(20, &[]));
    assert_eq!(paired.fault, Some((Rule::UpdateSinkCount, Some(20), None)));
}
