//! Shuffle masks of the kinds that targets have instructions for.

use irfuzz_ir::{Constant, Function, Inst, Lanes, Literal, Scalar, Type};

use crate::random::{Random, table_row};

/// What a mask's formula works from.
pub struct MaskLane {
    /// The lane of the result.
    i: u32,
    /// How many lanes each of the two inputs has.
    n: u32,
    /// A lane number, the same for the whole mask.
    k: u32,
    /// A power of two, the same for the whole mask.
    group: u32,
    /// A number that differs from lane to lane.
    noise: u32,
}

pub struct Mask {
    name: &'static str,
    weight: u32,
    /// The lane of the two inputs to take, modulo their total.
    source: fn(MaskLane) -> u32,
}
table_row!(Mask, Mask);

const fn mask(name: &'static str, weight: u32, source: fn(MaskLane) -> u32) -> Mask {
    Mask { name, weight, source }
}

pub const MASKS: &[Mask] = &[
    mask("splat", 5, |l| l.k),
    mask("splat first", 3, |_| 0),
    mask("reverse", 2, |l| l.n - 1 - l.i % l.n),
    mask("reverse groups", 2, |l| l.i ^ (l.group - 1)),
    mask("zip", 4, |l| l.i / 2 + l.i % 2 * l.n + l.k % 2 * (l.n / 2)),
    mask("zip groups", 2, |l| l.i / l.group * l.group + l.i % l.group / 2 + l.i % 2 * l.n + l.k % 2 * (l.group / 2)),
    mask("unzip", 4, |l| 2 * l.i + l.k % 2),
    mask("transpose", 2, |l| (l.i & !1) + l.i % 2 * l.n + l.k % 2),
    mask("duplicate", 1, |l| (l.i & !1) + l.k % 2),
    mask("rotate", 3, |l| (l.i + l.k) % l.n),
    mask("slide", 3, |l| l.i + l.k),
    mask("part", 4, |l| l.i + l.k % 2 * (l.n / 2)),
    mask("blend", 3, |l| l.i + l.noise % 2 * l.n),
    mask("insert", 2, |l| if l.i == l.k { l.n } else { l.i }),
    mask("spread", 2, |l| if l.i % l.group == 0 { l.i / l.group } else { l.n }),
    mask("within groups", 2, |l| l.i / l.group * l.group + l.noise % l.group),
    mask("permute", 2, |l| l.noise % l.n),
    mask("random", 3, |l| l.noise),
];

/// A mask with `result` lanes, for two inputs with `input` lanes each.
pub fn any(random: &mut Random, input: Lanes, result: Lanes) -> Constant {
    let ty = Type::Vector(result, Scalar::Int(32));
    let Some(mask) = (!input.scalable).then(|| random.choose(MASKS)).flatten() else {
        // A scalable shuffle can only splat the first lane.
        return Constant::zero(&ty);
    };
    let n = input.count;
    let holes = random.one_of([0, 0, 0, 25]);
    let k = random.between(0..=n - 1);
    let group = random.one_of([2, 4, 8]);
    let lane = |i| match (mask.source)(MaskLane { i, n, k, group, noise: random.bits() as u16 as u32 }) {
        _ if random.percent(holes) => Constant::poison(&Type::I32),
        source => Constant::int(&Type::I32, source % (2 * n)),
    };
    Constant::new(ty, Literal::Elements((0..result.count).map(lane).collect()))
}

/// A mask for other numbers of lanes, made by a formula that also gives the mask of `shuffle`, if there is one.
pub fn resembling(random: &mut Random, function: &Function, shuffle: &Inst, input: Lanes, result: Lanes) -> Constant {
    let mut found = || {
        let old = function.type_of(&shuffle.operands[0]).lanes().filter(|_| !input.scalable && !result.scalable)?.count;
        let Literal::Elements(lanes) = shuffle.operands[2].as_constant()?.literal() else { return None };
        let source =
            |mask: &Mask, i, n, k, group| (mask.source)(MaskLane { i, n, k: k % n, group, noise: 0 }) % (2 * n);
        let formulas =
            MASKS.iter().flat_map(|mask| (0..old.min(4)).flat_map(move |k| [2, 4, 8].map(|group| (mask, k, group))));
        let (mask, k, group) = random.pick(formulas.filter(|&(mask, k, group)| {
            lanes
                .iter()
                .zip(0..)
                .all(|(lane, i)| lane.as_int().is_none_or(|it| *it == source(mask, i, old, k, group).into()))
        }))?;
        Some(of((0..result.count).map(|i| source(mask, i, input.count, k, group))))
    };
    found().unwrap_or_else(|| any(random, input, result))
}

/// A mask that takes the given lanes.
pub fn of(lanes: impl Iterator<Item = u32>) -> Constant {
    let lanes: Vec<_> = lanes.map(|lane| Constant::int(&Type::I32, lane)).collect();
    Constant::new(Type::Vector(Lanes::fixed(lanes.len() as u32), Scalar::Int(32)), Literal::Elements(lanes))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn masks_are_what_their_names_say() {
        let lanes = |name| {
            let mask = MASKS.iter().find(|mask| mask.name == name).unwrap();
            [0, 1, 2, 3].map(|i| (mask.source)(MaskLane { i, n: 4, k: 1, group: 2, noise: 0 }))
        };
        assert_eq!(lanes("splat"), [1, 1, 1, 1]);
        assert_eq!(lanes("reverse"), [3, 2, 1, 0]);
        assert_eq!(lanes("zip"), [2, 6, 3, 7]);
        assert_eq!(lanes("unzip"), [1, 3, 5, 7]);
        assert_eq!(lanes("transpose"), [1, 5, 3, 7]);
        assert_eq!(lanes("rotate"), [1, 2, 3, 0]);
    }
}
