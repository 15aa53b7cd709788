//! Writing a [`Value`].

use super::Context;
use super::copy::Copier;
use super::grow::Label;
use super::place::MAX_TUPLE;
use crate::Result;
use crate::codec::budget::Meter;
use crate::codec::list::Run;
use crate::codec::{Kind, List, Node, Reader, Value};

pub(super) fn put(node: &mut Node, context: &mut Context, value: &Value) -> Result<()> {
    let (kind, arity) = match value {
        Value::Tuple(items) if items.len() > MAX_TUPLE => (Kind::Seq, 0),
        Value::Tuple(items) => (Kind::Tuple, items.len()),
        _ => (value.kind(), 0),
    };
    let node = if node.kind == kind && kind != Kind::Tuple {
        node
    } else {
        node.admit(kind, arity, context)?
    };
    match value {
        Value::Unit => node.count += 1,
        Value::Bool(value) => node.data.push((*value).into()),
        Value::Number(number) => number.with_bytes(|bytes| node.data.extend_from_slice(bytes)),
        Value::Char(value) => node.data.extend_from_slice(&u32::from(*value).to_le_bytes()),
        Value::Ref(bits) => node.data.extend_from_slice(&bits.to_le_bytes()),
        Value::Str(text) => node.push_text(text.as_bytes()),
        Value::Bytes(bytes) => node.push_text(bytes),
        Value::Option(inner) => {
            node.data.push(inner.is_some().into());
            if let Some(inner) = inner {
                put(node.inside(0), context, inner)?;
            }
            node.close(context);
        }
        Value::Tuple(items) if kind == Kind::Tuple => {
            node.count += 1;
            put_elements(node, context, items, true)?;
            node.close(context);
        }
        Value::Seq(items) | Value::Tuple(items) => {
            put_elements(node, context, items, false)?;
            node.close_collection(items.len(), context);
        }
        Value::Set(items) => {
            items.iter().try_for_each(|item| put(node.inside(0), context, item))?;
            node.close_collection(items.len(), context);
        }
        Value::Map(pairs) | Value::OrderedMap(pairs) => {
            for (key, value) in pairs {
                put(node.inside(0), context, key)?;
                put(node.inside(1), context, value)?;
            }
            node.close_collection(pairs.len(), context);
        }
        Value::Struct(fields) => {
            let mut next = node.begin_fields();
            for (name, value) in fields {
                let field;
                (field, next) = node.field(next, Label::Borrowed(name), context)?;
                put(field, context, value)?;
            }
            if next != node.children.len() {
                node.end_fields(next, context);
            }
        }
        Value::Variant(name, payload) => {
            let position = node.variant(Label::Borrowed(name), context)?;
            match payload {
                Some(payload) => put(node.inside(position), context, payload)?,
                None => node.inside(position).admit(Kind::Bare, 0, context)?.count += 1,
            }
            node.close(context);
        }
    }
    Ok(())
}

/// Writes the elements of `list` inside `node`: each to a place of its own, or all to the first.
fn put_elements(
    node: &mut Node,
    context: &mut Context,
    list: &List,
    has_places: bool,
) -> Result<()> {
    let mut position = 0;
    for run in list.runs() {
        match run {
            Run::Values(values) => {
                for value in values {
                    put(node.inside(position), context, value)?;
                    position += usize::from(has_places);
                }
            }
            Run::Columns(columns) => {
                let reader = Reader::new(&columns.root)?;
                let mut copier = Copier { context, meter: &mut Meter::default() };
                if has_places {
                    for _ in 0..columns.len {
                        copier.one(node.inside(position), &reader)?;
                        position += 1;
                    }
                } else {
                    copier.many(node.inside(0), &reader, columns.len)?;
                }
            }
        }
    }
    Ok(())
}
