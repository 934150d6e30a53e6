//! Guesses which operand of a recipe's code each leaf of its pattern stands for.

use irfuzz_ir::{Constant, Function, Literal, Op, Operand, Type, ValueId};
use irfuzz_patterns::Node;
use rustc_hash::{FxHashMap, FxHashSet};

use super::outline::{NodeRole, Socket};
use crate::random::Random;

/// Operands tend to be in the order of the leaves. One of these is drawn for each wiring, as the chance that a leaf gets
/// the first operand that suits it best.
const IN_ORDER_PERCENT: [u32; 4] = [95, 95, 85, 0];
/// Out of order, a leaf may get an operand of a less likely type this often.
const ANY_TYPE_PERCENT: u32 = 40;
/// When some leaves cannot have the type of the node above them, this often it is the first ones.
const ODD_FIRST_PERCENT: u32 = 75;

/// An operand of a recipe that can be replaced: a parameter wherever it is used, or one use of a constant.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Hole {
    Parameter(ValueId),
    Constant(ValueId, usize),
}

#[derive(Default)]
pub struct Wiring<'t> {
    pub plugs: FxHashMap<Hole, &'t Node<'t>>,
    /// The parameters that no leaf stands for.
    pub spare: Vec<ValueId>,
}

impl<'t> Wiring<'t> {
    pub fn guess(source: &Function, root: ValueId, sockets: &[Socket<'t>], random: &mut Random) -> Self {
        let mut holes = Vec::new();
        add_holes(source, root, &mut holes, &mut FxHashSet::default());
        let mut labelled = FxHashMap::default();
        let mut plugs = FxHashMap::default();
        let in_order = if random.is_plain() { IN_ORDER_PERCENT[0] } else { random.one_of(IN_ORDER_PERCENT) };
        let sockets: Vec<_> =
            sockets.iter().filter(|it| it.leaf.role == NodeRole::Variable || it.plug.is_some()).collect();
        for (position, socket) in sockets.iter().enumerate() {
            // If too few operands have the type of the node above, the first leaves have another, as a condition does.
            let is_untyped =
                |it: &Socket| it.leaf.role == NodeRole::Variable && it.leaf.ty.is_none() && it.leaf.label.is_none();
            let demand = sockets[position..].iter().filter(|it| is_untyped(it) && it.context == socket.context).count();
            let supply =
                holes.iter().filter(|(_, it)| it.as_value().is_some() && Some(source.type_of(it)) == socket.context);
            let is_odd = is_untyped(socket) && demand > supply.count() && random.percent(ODD_FIRST_PERCENT);
            let ty = socket
                .leaf
                .ty
                .as_ref()
                .or(socket.context.filter(|_| !is_odd && socket.leaf.role != NodeRole::Number(None)));

            let earlier = socket.leaf.label.and_then(|label| labelled.get(&label).copied());
            let ranks = || holes.iter().map(|(_, it)| rank(socket.leaf.role, ty, it, source.type_of(it))).collect();
            let chosen = earlier.is_none().then(|| choose(ranks(), in_order, random)).flatten();
            let Some(hole) = earlier.or(chosen.map(|at| holes.remove(at).0)) else { continue };
            labelled.extend(socket.leaf.label.map(|label| (label, hole)));
            plugs.extend(socket.plug.map(|node| (hole, node)));
        }
        Self { plugs, spare: holes.into_iter().filter_map(|(_, operand)| operand.as_value()).collect() }
    }
}

/// Adds the holes of an expression, from left to right.
fn add_holes<'f>(
    source: &'f Function,
    id: ValueId,
    holes: &mut Vec<(Hole, &'f Operand)>,
    seen: &mut FxHashSet<ValueId>,
) {
    for (slot, operand) in source[id].operands.iter().enumerate() {
        let hole = match operand {
            Operand::Value(value) if !seen.insert(*value) => continue,
            Operand::Value(value) if source[*value].op == Op::Parameter => Hole::Parameter(*value),
            Operand::Value(value) => {
                add_holes(source, *value, holes, seen);
                continue;
            }
            Operand::Constant(_) if source[id].op == Op::ShuffleVector && slot > 1 => continue,
            Operand::Constant(_) => Hole::Constant(id, slot),
        };
        let is_address = matches!(hole, Hole::Parameter(_)) && source.type_of(operand).is_pointer();
        holes.extend((is_address || source.type_of(operand).bits().is_some()).then_some((hole, operand)));
    }
}

/// The position of a hole, given the rank of each.
fn choose(ranks: Vec<Option<(u8, u8)>>, in_order_percent: u32, random: &mut Random) -> Option<usize> {
    let best = ranks.iter().flatten().max()?;
    if random.percent(in_order_percent) {
        return ranks.iter().position(|rank| *rank == Some(*best));
    }
    let takes_any_type = random.percent(ANY_TYPE_PERCENT);
    let suits = |rank: (u8, u8)| rank == *best || takes_any_type && rank.0 == best.0;
    random.pick((0..ranks.len()).filter(|&at| ranks[at].is_some_and(suits)))
}

/// How well an operand suits a leaf, by its kind and then by its type. There is no rank if it does not suit at all.
fn rank(role: NodeRole, likely: Option<&Type>, operand: &Operand, ty: &Type) -> Option<(u8, u8)> {
    let constant = operand.as_constant();
    let is_undefined = constant.is_some_and(|it| matches!(it.literal(), Literal::Poison | Literal::Undef));
    let of_kind = match (role, constant) {
        (NodeRole::Undefined, _) => is_undefined.then_some(1)?,
        _ if is_undefined => return None,
        // In a table, an address is an integer or has a matcher in C++.
        _ if ty.is_pointer() && role != NodeRole::Fixed && !likely.is_some_and(|it| it.is_scalar() && it.is_int()) => {
            return None;
        }
        (NodeRole::Variable, None) | (NodeRole::Fixed | NodeRole::Condition, _) => 1,
        (NodeRole::Variable, Some(_)) => 0,
        (NodeRole::Number(value), Some(constant)) => {
            1 + u8::from(value.is_some_and(|value| has_value(constant, value)))
        }
        _ => return None,
    };
    let of_type = match likely {
        Some(own) if own == ty => 3,
        // An intrinsic may take a mask as an integer.
        Some(own) if own.bits() == ty.bits() || *own == own.mask() && ty.is_scalar() && ty.is_int() => 2,
        own => u8::from(own.is_some_and(Type::is_vector) == ty.is_vector()),
    };
    Some((of_kind, of_type))
}

fn has_value(constant: &Constant, value: i64) -> bool {
    match constant.literal() {
        Literal::Zero | Literal::Float(0) => value == 0,
        _ => constant.ty().is_int() && *constant == Constant::int(constant.ty(), value),
    }
}
