//! Telling whether two dumps show the same graph.

use std::collections::HashMap;

/// A word of a dump, without what differs between two builds of one graph.
#[derive(Debug, PartialEq, Eq, Hash)]
enum Token<'a> {
    Word(&'a str),
    Address,
    /// A graph or a node, numbered by its first appearance.
    Name(usize),
}

/// A value that is equal for dumps that differ only in their addresses and in how nodes are numbered.
pub fn shape(dump: &str) -> impl Eq + std::hash::Hash + std::fmt::Debug {
    let (mut names, mut own_number) = (HashMap::new(), None);
    let words = dump.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let token = |word| match word {
        _ if str::starts_with(word, "0x") => Token::Address,
        _ if word.starts_with("graph_") || word.starts_with("cluster_") => {
            own_number = word.rsplit_once("_node_").map(|(_, number)| number);
            let next = names.len();
            Token::Name(*names.entry(word).or_insert(next))
        }
        // HIP numbers the nodes of all graphs in one series, and repeats the number in the label.
        _ if own_number.take_if(|it| *it == word).is_some() => Token::Address,
        _ => Token::Word(word),
    };
    words.filter(|it| !it.is_empty()).map(token).collect::<Vec<_>>()
}

#[cfg(test)]
mod tests {
    use super::shape;

    #[test]
    fn numbers_and_addresses_do_not_make_another_graph_but_edges_and_sizes_do() {
        let dump = |[a, b]: [u32; 2], size: u32, [from, to]: [u32; 2]| {
            format!(
                "graph_{a}_node_{a} [{a} | 0x{a} | {size}] graph_{a}_node_{b} [{b}] \
                 graph_{a}_node_{from} -> graph_{a}_node_{to}"
            )
        };
        let first = dump([1, 2], 64, [1, 2]);
        let others =
            [(64, [7, 8]), (32, [7, 8]), (64, [8, 7])].map(|(size, edge)| dump([7, 8], size, edge));
        assert_eq!(others.each_ref().map(|it| shape(it) == shape(&first)), [true, false, false]);
    }
}
