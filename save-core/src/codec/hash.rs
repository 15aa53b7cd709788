//! A hash of each value in a block, worked out a column at a time.
//!
//! It depends on the value alone: not on its neighbours, which decide the shape, nor on the
//! order of fields, sets and maps, nor on the platform. The same hash of one untyped value serves
//! wherever values are compared without regard to that order.

use twox_hash::XxHash3_64;

use super::budget::Account;
use super::decode::next_sparse_field;
use super::list::{Run, values_of};
use super::{Columns, Kind, List, Node, Reader, Value, varint};
use crate::Result;

/// Where in its parent a value lies. Parts are added up, so each place mixes in its own way.
#[derive(Clone, Copy)]
pub struct Salt(u64, u64);

const INNER: Salt = Salt::numbered(1 << 32);
const KEY: Salt = Salt::numbered(2 << 32);

impl Salt {
    /// The place with this name.
    pub fn named(name: &str) -> Self {
        Self::numbered(XxHash3_64::oneshot(name.as_bytes()))
    }

    /// The place at this position.
    pub const fn numbered(number: u64) -> Self {
        let first = scramble(number);
        Self(first, scramble(first) | 1)
    }

    /// What a value with this hash adds to its parent.
    #[inline]
    pub fn mix(self, hash: u64) -> u64 {
        let product = u128::from(hash ^ self.0) * u128::from(self.1);
        product as u64 ^ (product >> 64) as u64
    }

    /// Mixes the bits of a leaf as this salt would mix the leaf's hash.
    fn of_kind(self, kind: Kind) -> Self {
        // Whether a `u64` is a handle is only found by probing, and changes nothing here.
        let kind = if kind == Kind::Ref { Kind::U64 } else { kind };
        Self(self.0 ^ (kind as u64).wrapping_mul(GOLDEN), self.1)
    }
}

/// Sequences that are longer than this on average are hashed a chunk at a time.
const BULK_ELEMENTS: usize = 1024;

const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;

/// One step of SplitMix64: every bit of the input reaches every bit of the output.
#[inline]
pub const fn scramble(bits: u64) -> u64 {
    let bits = bits.wrapping_add(GOLDEN);
    let bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ bits >> 31
}

/// The bits of a number, `bool` or `char`. Processors disagree on the bits of a NaN.
#[inline(always)]
fn leaf(kind: Kind, bytes: &[u8]) -> u64 {
    let mut word = [0; 8];
    let Some(low) = word.get_mut(..bytes.len()) else { return XxHash3_64::oneshot(bytes) };
    low.copy_from_slice(bytes);
    match (kind, u64::from_le_bytes(word)) {
        (Kind::F32, bits) if f32::from_bits(bits as u32).is_nan() => u64::MAX,
        (Kind::F64, bits) if f64::from_bits(bits).is_nan() => u64::MAX,
        (_, bits) => bits,
    }
}

/// The hash of a collection whose entries have been mixed.
#[inline]
fn collection(kind: Kind, entries: impl Iterator<Item = u64>) -> u64 {
    match kind {
        Kind::Set | Kind::Map => sum(entries.map(scramble)),
        _ => entries.fold(0, followed_by),
    }
}

/// The hash of a sequence with one more entry.
#[inline]
fn followed_by(hash: u64, entry: u64) -> u64 {
    KEY.mix(hash).wrapping_add(entry)
}

/// The sum of hashes, which their order does not change.
#[inline]
pub fn sum(hashes: impl IntoIterator<Item = u64>) -> u64 {
    hashes.into_iter().fold(0, u64::wrapping_add)
}

/// The hash of each value, mixed with `salt`.
///
/// # Errors
///
/// If the columns are corrupt, or it takes more memory than the limits of their file leave.
pub fn of_each(columns: &Columns, salt: Salt) -> Result<Vec<u64>> {
    let mut hashes = vec![0; columns.len];
    add(&columns.root, salt, &mut hashes, Leaves::AsState, &columns.account).map(|()| hashes)
}

fn mixed(node: &Node, salt: Salt, leaves: Leaves<'_>, account: &Account) -> Result<Vec<u64>> {
    let len = node.len();
    account.meter().allocate::<u64>(len)?;
    let mut hashes = vec![0; len];
    add(node, salt, &mut hashes, leaves, account).map(|()| hashes)
}

#[inline(always)]
fn add_each(out: &mut [u64], salt: Salt, hashes: impl IntoIterator<Item = u64>) {
    for (sum, hash) in out.iter_mut().zip(hashes) {
        *sum = sum.wrapping_add(salt.mix(hash));
    }
}

#[inline(always)]
fn add_leaves<const WIDTH: usize>(out: &mut [u64], salt: Salt, kind: Kind, data: &[u8]) {
    add_each(out, salt, data.as_chunks::<WIDTH>().0.iter().map(|bytes| leaf(kind, bytes)));
}

/// Adds the mixed hash of each of the node's values to its place in `out`.
///
/// The encoder and the unpacker both make sure that children have as many values as
/// their parent's stream says.
fn add(
    node: &Node,
    salt: Salt,
    out: &mut [u64],
    leaves: Leaves<'_>,
    account: &Account,
) -> Result<()> {
    let kind = node.kind;
    let children = &node.children[..];
    let mut data = &node.data[..];
    let own = salt.of_kind(if kind == Kind::Sparse { Kind::Struct } else { kind });
    let mut number = move || varint::take(&mut data).unwrap_or(0);
    let each_child = |salt: &dyn Fn(&Node) -> Salt| -> Result<Vec<_>> {
        children
            .iter()
            .map(|child| Ok(mixed(child, salt(child), leaves, account)?.into_iter()))
            .collect()
    };
    let by_name = |child: &Node| Salt::named(&child.name);
    // A hash for each element of a tile map would take many times the map.
    let is_bulk = kind == Kind::Seq && children[0].len() / BULK_ELEMENTS > out.len();
    match (kind, kind.width()) {
        _ if is_bulk || matches!(kind, Kind::Rows | Kind::Levels) => {
            let reader = Reader::new(node)?;
            for sum in out {
                let value = reader.payload(&mut account.meter())?;
                *sum = sum.wrapping_add(leaves.of_payload(value.as_ref(), salt));
            }
        }
        (_, Some(width)) if leaves.is_exact() && (kind.is_number() || kind == Kind::Ref) => {
            // Tiles come in runs, and comparing two is far quicker than hashing one.
            let mut last = None;
            let value = |bytes: &[u8]| {
                let bits = bytes.iter().fold(0, |bits: u128, &byte| bits << 8 | u128::from(byte));
                last.take_if(|(before, _)| *before != bits);
                last.get_or_insert_with(|| (bits, leaves.of_bytes(kind, bytes))).1
            };
            add_each(out, own, node.data.chunks(width).map(value));
        }
        (Kind::Tuple | Kind::Struct, _) => {
            let mut sums = vec![0; out.len()];
            for (position, child) in (0..).zip(children) {
                let salt =
                    if kind == Kind::Tuple { Salt::numbered(position) } else { by_name(child) };
                add(child, salt, &mut sums, leaves, account)?;
            }
            add_each(out, own, sums);
        }
        (Kind::Sparse, _) => {
            let mut fields = each_child(&by_name)?;
            let value = || {
                let mut next = 0;
                sum(std::iter::from_fn(|| {
                    next = next_sparse_field(next, number())? + 1;
                    fields[next - 1].next()
                }))
            };
            add_each(out, own, std::iter::repeat_with(value));
        }
        (Kind::Enum, _) => {
            let mut payloads = each_child(&by_name)?;
            add_each(out, own, std::iter::from_fn(|| payloads[number()].next()));
        }
        (Kind::Union, _) => {
            let mut choices = each_child(&|_| salt)?;
            for sum in out {
                *sum = sum.wrapping_add(choices[number()].next().unwrap_or(0));
            }
        }
        (Kind::Option, _) => {
            let mut inner = mixed(&children[0], INNER, leaves, account)?.into_iter();
            let value = |&tag: &u8| if tag == 0 { 0 } else { inner.next().unwrap_or(0) };
            add_each(out, own, node.data.iter().map(value));
        }
        (Kind::Str | Kind::Bytes, _) => {
            let mut text = &children[0].data[..];
            let value = || text.split_off(..number()).map(XxHash3_64::oneshot);
            add_each(out, own, std::iter::from_fn(value));
        }
        (Kind::Seq | Kind::Set | Kind::Map | Kind::OrderedMap, _) => {
            let mut entries = mixed(&children[children.len() - 1], INNER, leaves, account)?;
            if let [keys, _] = children {
                add(keys, KEY, &mut entries, leaves, account)?;
            }
            let mut entries = &entries[..];
            let value = || Some(collection(kind, entries.split_off(..number())?.iter().copied()));
            add_each(out, own, std::iter::from_fn(value));
        }
        (Kind::F32, _) => add_leaves::<4>(out, own, Kind::F32, &node.data),
        (Kind::F64, _) => add_leaves::<8>(out, own, Kind::F64, &node.data),
        (_, Some(1)) => add_leaves::<1>(out, own, Kind::U8, &node.data),
        (_, Some(2)) => add_leaves::<2>(out, own, Kind::U16, &node.data),
        (_, Some(4)) => add_leaves::<4>(out, own, Kind::U32, &node.data),
        (_, Some(8)) => add_leaves::<8>(out, own, Kind::U64, &node.data),
        (_, Some(16)) => add_leaves::<16>(out, own, Kind::U128, &node.data),
        _ => add_each(out, own, std::iter::repeat(0)),
    }
    Ok(())
}

/// A hash that is equal for two values just if they differ at most in the order of fields, sets
/// and unordered maps. `identify` says which references count as equal.
pub(crate) fn fingerprint(value: &Value, identify: &dyn Fn(u64) -> u64) -> u64 {
    Leaves::Exact(identify).of_value(value, INNER)
}

/// How numbers and references count in the hash of an untyped value.
#[derive(Clone, Copy)]
enum Leaves<'a> {
    /// As the state hash counts them: all NaNs are equal, and a reference is a `u64`.
    AsState,
    /// A number by all its bits, and a reference by what the function makes of its bits.
    Exact(&'a dyn Fn(u64) -> u64),
}

impl Leaves<'_> {
    fn is_exact(self) -> bool {
        matches!(self, Self::Exact(_))
    }

    /// The hash of a number or a reference.
    #[inline]
    fn of_bytes(self, kind: Kind, bytes: &[u8]) -> u64 {
        match self {
            Self::AsState => leaf(kind, bytes),
            Self::Exact(identify) if kind == Kind::Ref => scramble(identify(leaf(kind, bytes))),
            Self::Exact(_) => XxHash3_64::oneshot(bytes),
        }
    }

    fn of_sequence(self, items: &List) -> u64 {
        let after = |hash, values: &[Value]| {
            values.iter().map(|it| self.of_value(it, INNER)).fold(hash, followed_by)
        };
        let mut hash = 0;
        for run in items.runs() {
            hash = match run {
                Run::Values(values) => after(hash, values),
                Run::Columns(columns) => {
                    match mixed(&columns.root, INNER, self, &Account::default()) {
                        Ok(entries) => entries.into_iter().fold(hash, followed_by),
                        // A list inside could not be packed, which `values_of` gets round.
                        Err(_) => after(hash, &values_of(&columns)),
                    }
                }
            };
        }
        hash
    }

    /// `None` is the payload of a variant that has none.
    fn of_payload(self, payload: Option<&Value>, salt: Salt) -> u64 {
        match payload {
            Some(value) => self.of_value(value, salt),
            None => salt.of_kind(Kind::Bare).mix(0),
        }
    }

    fn of_value(self, value: &Value, salt: Salt) -> u64 {
        let kind = value.kind();
        let hash = match value {
            Value::Unit | Value::Option(None) => 0,
            Value::Bool(value) => u64::from(*value),
            Value::Number(number) => number.with_bytes(|bytes| self.of_bytes(kind, bytes)),
            Value::Char(value) => u64::from(*value),
            Value::Str(text) => XxHash3_64::oneshot(text.as_bytes()),
            Value::Bytes(bytes) => XxHash3_64::oneshot(bytes),
            Value::Ref(bits) => self.of_bytes(kind, &bits.to_le_bytes()),
            Value::Option(Some(inner)) => self.of_value(inner, INNER),
            Value::Seq(items) => self.of_sequence(items),
            Value::Set(items) => {
                collection(kind, items.iter().map(|item| self.of_value(item, INNER)))
            }
            Value::Map(pairs) | Value::OrderedMap(pairs) => {
                collection(kind, pairs.iter().map(|(key, value)| self.of_entry(key, value)))
            }
            Value::Tuple(items) => {
                let items = items.to_slice();
                sum((0..).zip(&*items).map(|(at, item)| self.of_value(item, Salt::numbered(at))))
            }
            Value::Struct(fields) => {
                sum(fields.iter().map(|(name, field)| self.of_value(field, Salt::named(name))))
            }
            Value::Variant(name, payload) => self.of_payload(payload.as_deref(), Salt::named(name)),
        };
        salt.of_kind(kind).mix(hash)
    }

    fn of_entry(self, key: &Value, value: &Value) -> u64 {
        self.of_value(key, KEY).wrapping_add(self.of_value(value, INNER))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use fastrand::Rng;

    use super::*;

    /// Few different leaves, so that values often differ in their structure alone.
    fn random(rng: &mut Rng, depth: u32) -> Value {
        let name = |rng: &mut Rng| ["a", "b", "c"][rng.usize(..3)].into();
        let some = |rng: &mut Rng| -> Vec<Value> {
            (0..rng.u32(..3)).map(|_| random(rng, depth - 1)).collect()
        };
        let maybe = |rng: &mut Rng| some(rng).pop().map(Box::new);
        match rng.u32(..if depth == 0 { 9 } else { 17 }) {
            0 => Value::Unit,
            1 => Value::Bool(rng.bool()),
            2 => Value::Number(rng.u16(..2).into()),
            3 => Value::Number(rng.i128(-1..1).into()),
            4 => Value::Number(f32::from(rng.u8(..2)).into()),
            5 => Value::Char(rng.char('a'..'c')),
            6 => Value::Str("a".repeat(rng.usize(..3))),
            7 => Value::Bytes(vec![b'a'; rng.usize(..3)]),
            8 => Value::Ref(rng.u64(..2)),
            9 => Value::Option(maybe(rng)),
            10 => Value::Seq(some(rng).into()),
            11 => Value::Set(maybe(rng).into_iter().map(|item| *item).collect()),
            12 => Value::Tuple(some(rng).into()),
            13 => Value::Map(some(rng).into_iter().zip(some(rng)).take(1).collect()),
            14 => Value::OrderedMap(some(rng).into_iter().zip(some(rng)).collect()),
            15 => Value::Struct(["a", "b"].map(Into::into).into_iter().zip(some(rng)).collect()),
            _ => Value::Variant(name(rng), maybe(rng)),
        }
    }

    #[test]
    fn a_hash_follows_from_the_value_whatever_the_shape() {
        let mut rng = Rng::with_seed(1);
        let mut seen = HashMap::new();
        let mut rows = false;
        for len in [1, 2, 5, 50, 20_000] {
            let values: Vec<Value> = (0..len).map(|_| random(&mut rng, 12)).collect();
            let columns = Columns::from_values(&values).unwrap();
            rows |= columns.shape().any(&|node| node.kind == Kind::Rows);
            for (value, hash) in values.into_iter().zip(of_each(&columns, KEY).unwrap()) {
                assert_eq!(hash, Leaves::AsState.of_value(&value, KEY), "{value:?}");
                assert_eq!(seen.entry(hash).or_insert_with(|| value.clone()), &value);
            }
        }
        assert!(rows && seen.len() > 2000);
    }

    #[test]
    fn a_fingerprint_tells_apart_just_the_values_that_are_not_the_same() {
        let mut rng = Rng::with_seed(2);
        let nan = |bits: u32| Value::Number(f32::from_bits(0x7fc0_0000 | bits).into());
        let mut values: Vec<Value> = (0..400).map(|_| random(&mut rng, 3)).collect();
        values.extend([nan(0), nan(1), Value::Ref(7), Value::Number(7u64.into())]);
        values.extend([Value::Set(vec![nan(0), nan(1)]), Value::Set(vec![nan(1), nan(0)])]);
        let prints: Vec<u64> = values.iter().map(|it| fingerprint(it, &|bits| bits)).collect();
        for (a, print_a) in values.iter().zip(&prints) {
            for (b, print_b) in values.iter().zip(&prints) {
                assert_eq!(print_a == print_b, a.is_same(b), "{a:?} and {b:?}");
            }
        }
        assert_eq!(prints[404], prints[405]);
    }
}
