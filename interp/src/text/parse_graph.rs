//! Reading `graph` blocks, which stand for the calls that build a graph.

use super::fields::Fields;
use super::fields::take;
use super::parse::{Body, Reader};
use super::parse_op::NODE_WORDS;
use super::{Result, SyntaxError};
use crate::case::{Action, Dependency, Edge, EdgeData};
use crate::op::Op;
use crate::{Name, Path};

const EDIT_WORDS: [&str; 8] = [
    "handle",
    "user-object",
    "release-object",
    "remove-node",
    "add-edge",
    "add-edges",
    "remove-edge",
    "remove-edges",
];

impl<'a> Reader<'a> {
    /// Reads a block that creates a graph, or edits one that exists.
    pub fn graph(&mut self, mut line: Fields<'a>) -> Result<()> {
        let name: Name = line.argument("a name")?;
        if self.body_names.contains(&name) && !self.bodies.contains_key(&name) {
            self.waiting_blocks.entry(name).or_default().push(line);
            return Ok(());
        }
        let lines: Vec<Fields> = line.block().collect();
        let mut graph = self.path(&name);
        if !self.graphs.contains(&graph[0]) {
            self.new_graph(&name);
            graph = Path::root(name.clone());
            self.push(Action::CreateGraph { graph: name.clone() }, &line, Vec::new())?;
        }
        self.graph_lines(&name, &graph, &line, lines)
    }

    pub fn new_graph(&mut self, name: &Name) {
        self.note_name(name);
        self.graphs.insert(name.clone());
    }

    fn graph_lines(
        &mut self,
        name: &Name,
        graph: &Path,
        line: &Fields,
        lines: Vec<Fields>,
    ) -> Result<()> {
        line.finish()?;
        if let Some(body) = self.bodies.get_mut(name) {
            body.has_block = true;
        }
        lines.into_iter().try_for_each(|line| self.graph_line(graph, line))
    }

    fn graph_line(&mut self, graph: &Path, mut line: Fields) -> Result<()> {
        let mut children: Vec<Fields> = line.block().collect();
        let graph = graph.clone();
        let action = match line.word() {
            "handle" => {
                let handle = line.argument("a name")?;
                Action::CreateHandle { graph, handle, default: line.get("default")? }
            }
            "user-object" => Action::Retain { graph, object: line.argument("a name")? },
            "release-object" => {
                Action::ReleaseObject { graph, object: line.argument("a user object")? }
            }
            "remove-node" => Action::RemoveNode { graph, node: line.argument("a node")? },
            "add-edge" => Action::AddEdges { graph, edges: vec![self.edge(&mut line)?] },
            "remove-edge" => Action::RemoveEdges { graph, edges: vec![self.edge(&mut line)?] },
            "add-edges" => Action::AddEdges { graph, edges: self.edges(&mut children)? },
            "remove-edges" => Action::RemoveEdges { graph, edges: self.edges(&mut children)? },
            word if NODE_WORDS.contains(&word) => {
                let node = line.argument("a name")?;
                let listed = self.list(&line.or("after", String::new())?);
                let mut after: Vec<Dependency> = listed.into_iter().map(Dependency::on).collect();
                for mut child in take(&mut children, &["after"]) {
                    after.push(self.dependency(&mut child)?);
                    child.finish()?;
                }
                let op = self.op(&mut line, &mut children, true)?;
                self.declare_node(&graph, &node, &op, &line)?;
                Action::AddNode { graph, node, op: op.into(), after, flaw: line.get("flaw")? }
            }
            _ => {
                return Err(
                    line.unknown_word("in a graph", NODE_WORDS.into_iter().chain(EDIT_WORDS))
                );
            }
        };
        self.push(action, &line, children)
    }

    /// Notes the name of a new node, and those of its bodies.
    pub fn declare_node(
        &mut self,
        graph: &Path,
        node: &Name,
        op: &Op,
        line: &Fields,
    ) -> Result<()> {
        self.note_name(node);
        let Op::Conditional(conditional) = op else { return Ok(()) };
        for name in &conditional.bodies {
            let path = graph.join(node.clone()).join(name.clone());
            if path.len() > 2 * crate::limits::NESTING + 1 {
                return Err(
                    line.error(format!("bodies are more than {} deep", crate::limits::NESTING))
                );
            }
            let body = Body { path, declared_at: line.span(), has_block: false };
            if self.graphs.contains(name) || self.bodies.insert(name.clone(), body).is_some() {
                let help = "a body belongs to one node: write another block under a new name";
                return Err(line
                    .error(format!("`{name}` is already in use"))
                    .help(help.to_owned()));
            }
            self.note_name(name);
            for block in self.waiting_blocks.remove(name).into_iter().flatten() {
                self.ready_blocks.insert(block.span().start, (name.clone(), block));
            }
        }
        Ok(())
    }

    fn dependency(&self, line: &mut Fields) -> Result<Dependency> {
        Ok(Dependency {
            node: line.argument("the node that the edge starts at")?,
            foreign: line.get::<Name>("graph")?.map(|graph| self.path(&graph)),
            data: EdgeData {
                from_port: line.or("from-port", 0)?,
                to_port: line.or("to-port", 0)?,
                kind: line.or("type", 0)?,
                reserved: line.or("reserved", 0)?,
            },
        })
    }

    fn edge(&self, line: &mut Fields) -> Result<Edge> {
        Ok(Edge { from: self.dependency(line)?, to: line.argument("the node that it leads to")? })
    }

    fn edges(&self, children: &mut Vec<Fields>) -> Result<Vec<Edge>> {
        let read =
            |mut line: Fields| self.edge(&mut line).and_then(|edge| line.finish().map(|()| edge));
        take(children, &["edge"]).into_iter().map(read).collect()
    }

    /// Looks ahead for conditional nodes. Mistakes in them are reported when they are read.
    pub fn find_body_names(&mut self, statement: &mut Fields) {
        let mut lines: Vec<Fields> = statement.block().collect();
        for line in lines.iter_mut().chain([statement]) {
            let names = self.body_list(line).unwrap_or_default();
            self.body_names.extend(names);
        }
    }

    /// Reads the blocks of bodies whose conditional nodes now exist.
    pub fn read_ready_blocks(&mut self) -> Result<()> {
        while self.capturing.is_empty()
            && let Some((_, (name, mut line))) = self.ready_blocks.pop_first()
        {
            let lines = line.block().collect();
            self.graph_lines(&name, &self.path(&name), &line, lines)?;
        }
        Ok(())
    }

    pub fn check_bodies(&self) -> Result<()> {
        let waiting = self.waiting_blocks.iter().map(|(name, lines)| (name, &lines[0]));
        let unread = waiting.chain(self.ready_blocks.values().map(|(name, line)| (name, line)));
        if let Some((name, line)) = unread.min_by_key(|(_, line)| line.span().start) {
            return Err(
                line.error(format!("the conditional node of the body `{name}` is never made"))
            );
        }
        let unwritten = self.bodies.iter().filter(|(_, body)| !body.has_block);
        match unwritten.min_by_key(|(name, body)| (body.declared_at.start, *name)) {
            Some((name, body)) => {
                let message = format!("the body `{name}` has no `graph` block");
                let help = format!("write `graph {name} {{}}` if it is meant to be empty");
                Err(SyntaxError::new(body.declared_at.clone(), message).help(help))
            }
            None => Ok(()),
        }
    }
}
