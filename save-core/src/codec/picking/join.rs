//! Puts the values of several columns one after the other.

use super::ValueRun;
use crate::Result;
use crate::codec::{Columns, Encoder, Node};

/// See [`Columns::join`].
pub(in crate::codec) fn join(parts: &[ValueRun<'_>]) -> Result<Columns> {
    let len = parts.iter().map(|part| part.len).sum();
    if let [first, others @ ..] = parts
        && first.node.is_regular()
        && others.iter().all(|other| have_one_shape(first.node, other.node))
    {
        return Ok(Columns::new(
            join_streams(&Vec::from_iter(parts.iter().map(|it| it.node))),
            len,
        ));
    }
    let mut encoder = Encoder::untyped();
    for part in parts {
        encoder.push_columns(part.node, part.len)?;
    }
    Ok(encoder.finish())
}

fn have_one_shape(one: &Node, other: &Node) -> bool {
    let mut children = one.children.iter().zip(&other.children);
    (one.kind, one.children.len()) == (other.kind, other.children.len())
        && children.all(|(own, other)| own.name == other.name && have_one_shape(own, other))
}

/// The values of `nodes`, which have one shape.
fn join_streams(nodes: &[&Node]) -> Node {
    let mut joined = Node { kind: nodes[0].kind, ..Node::default() };
    for node in nodes {
        joined.data.extend_from_slice(&node.data);
        joined.count += node.count;
    }
    for (position, child) in nodes[0].children.iter().enumerate() {
        let children = Vec::from_iter(nodes.iter().map(|node| &node.children[position]));
        joined.children.push(Node { name: child.name.clone(), ..join_streams(&children) });
    }
    joined
}
