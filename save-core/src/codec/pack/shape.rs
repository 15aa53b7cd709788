//! A shape as bytes: each node and then its children.

use std::borrow::Cow;

use crate::codec::encode::{MAX_LEVELS, MAX_NODES, MAX_SHAPE_DEPTH};
use crate::codec::varint::{self, take_array};
use crate::codec::{Kind, Node, corrupt};
use crate::{Error, ErrorKind, Result};

/// The shape alone, without its values.
pub(super) fn outline(node: &Node) -> Node {
    let children = node.children.iter().map(outline).collect();
    Node {
        kind: node.kind,
        name: node.name.clone(),
        names: node.names.clone(),
        children,
        ..Node::default()
    }
}

pub(super) fn write(node: &Node, out: &mut Vec<u8>) {
    let write_name = |name: &str, out: &mut Vec<u8>| {
        varint::push(out, name.len());
        out.extend_from_slice(name.as_bytes());
    };
    out.push(node.kind as u8);
    if node.kind == Kind::Rows {
        varint::push(out, node.names.len());
        for name in &node.names {
            write_name(name, out);
        }
    } else if node.kind.arity().is_none() {
        varint::push(out, node.children.len());
    }
    for child in &node.children {
        if node.kind.names_children() {
            write_name(&child.name, out);
        }
        write(child, out);
    }
}

pub(super) fn read(bytes: &mut &[u8]) -> Result<Node> {
    let mut root = Node::default();
    read_node(&mut root, bytes, 0, &mut { MAX_NODES }).map(|()| root)
}

fn read_node(node: &mut Node, bytes: &mut &[u8], depth: usize, budget: &mut usize) -> Result<()> {
    if depth > MAX_SHAPE_DEPTH {
        return Err(Error::new(ErrorKind::Limit, "a shape nests too deeply"));
    }
    let name = |bytes: &mut &[u8]| varint::take_str(bytes).map(|name| Cow::Owned(name.to_owned()));
    let kind = Kind::from_code(take_array::<1>(bytes)?[0])
        .ok_or_else(|| corrupt("a shape has an unknown kind"))?;
    let len = match kind.arity() {
        Some(arity) if kind != Kind::Rows => arity,
        _ => varint::take(bytes)?,
    };
    *budget = budget
        .checked_sub(len)
        .ok_or_else(|| Error::new(ErrorKind::Limit, "a shape has too many columns"))?;

    node.kind = kind;
    if kind == Kind::Rows {
        node.names = (0..len).map(|_| name(bytes)).collect::<Result<_>>()?;
        return Ok(());
    }
    node.children.reserve_exact(len);
    for at in 0..len {
        let name = if kind.names_children() { name(bytes)? } else { Cow::default() };
        node.children.push(Node { name, ..Node::default() });
        let child = &mut node.children[at];
        read_node(child, bytes, depth + 1, budget)?;
        let fits = match kind {
            Kind::Str | Kind::Bytes => child.kind == Kind::U8,
            _ if child.kind == Kind::Levels => false,
            Kind::Union => child.kind != Kind::Union,
            Kind::Levels => len <= MAX_LEVELS,
            _ => true,
        };
        if !fits {
            return Err(corrupt("a shape contradicts itself"));
        }
    }
    Ok(())
}
