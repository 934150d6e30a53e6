//! Gives vectors fewer lanes, and numbers more ordinary types. Each change is made throughout the module.
//!
//! An intrinsic keeps its old name, which LLVM's parser corrects.

use irfuzz_ir::{AddressSpace, Constant, FloatKind, Function, Lanes, Literal, Module, Op, Operand, Scalar, Type};

use super::{Changes, positions};
use crate::{masks, retyping::recast};

#[derive(Clone, Copy, PartialEq)]
pub enum Change {
    Lanes(Lanes, Option<Lanes>),
    Element(Scalar, Scalar),
}

/// The most ordinary first.
const INTEGERS: [Scalar; 5] = [Scalar::Int(32), Scalar::Int(64), Scalar::Int(8), Scalar::Int(16), Scalar::Int(128)];
const FLOATS: [Scalar; 3] =
    [Scalar::Float(FloatKind::Float), Scalar::Float(FloatKind::Double), Scalar::Float(FloatKind::Half)];

/// The elements of the same kind that are more ordinary than this one.
fn plainer(scalar: Scalar) -> impl Iterator<Item = Scalar> {
    let all: &[Scalar] = match scalar {
        Scalar::Int(_) => &INTEGERS,
        Scalar::Float(_) => &FLOATS,
        Scalar::Pointer(_) => &[Scalar::Pointer(AddressSpace(0))],
    };
    all.iter().copied().take_while(move |&other| other != scalar)
}

/// The distinct types of the values that are used.
fn types_in(module: &Module) -> Vec<&Type> {
    fn of(function: &Function) -> impl Iterator<Item = &Type> {
        function
            .insts()
            .flat_map(move |inst| inst.operands.iter().map(move |it| function.type_of(it)).chain([&inst.ty]))
    }
    let mut seen = rustc_hash::FxHashSet::default();
    module.definitions().flat_map(of).filter(|ty| ty.scalar().is_some() && seen.insert(*ty)).collect()
}

/// Falls as types get plainer.
pub fn oddness(module: &Module) -> usize {
    let of_lanes = |lanes: Lanes| lanes.count as usize + usize::from(lanes.scalable);
    types_in(module)
        .into_iter()
        .map(|ty| ty.lanes().map_or(0, of_lanes) + ty.scalar().map_or(0, |it| plainer(it).count()))
        .sum()
}

pub fn simplify(module: &mut Module, changes: &mut Changes) {
    let mut possible = Vec::new();
    for ty in types_in(module) {
        let of_elements =
            ty.scalar().into_iter().flat_map(|old| plainer(old).map(move |new| Change::Element(old, new)));
        let of_lanes = ty.lanes().into_iter().flat_map(|old| {
            let fewer = [2, 4, old.count / 2].into_iter().filter(move |count| (2..old.count).contains(count));
            let all = [None, Some(Lanes::fixed(old.count))]
                .into_iter()
                .chain(fewer.map(move |count| Some(old.with_count(count))));
            all.filter(move |new| *new != Some(old)).map(move |new| Change::Lanes(old, new))
        });
        for change in of_lanes.chain(of_elements) {
            if !possible.contains(&change) {
                possible.push(change);
            }
        }
    }
    // The reducer starts from the last.
    if let Some(change) = possible.into_iter().rev().find(|_| changes.takes_next()) {
        module.functions.iter_mut().for_each(|function| change.apply(function));
    }
}

impl Change {
    pub fn of(self, ty: &Type) -> Type {
        match (self, ty) {
            (Self::Lanes(old, new), Type::Vector(lanes, scalar)) if *lanes == old => scalar.spread(new),
            (Self::Element(old, new), _) if ty.scalar() == Some(old) => ty.with_scalar(new),
            (_, Type::Struct(body)) if body.name.is_none() && !body.packed => {
                Type::tuple(body.fields.iter().map(|it| self.of(it)).collect())
            }
            _ => ty.clone(),
        }
    }

    pub fn apply(self, function: &mut Function) {
        function.return_type = self.of(&function.return_type);
        let params = function.params.iter().map(|param| param.value);
        for id in params.chain(positions(function).into_iter().map(|(_, id)| id)).collect::<Vec<_>>() {
            let inst = &mut function[id];
            inst.ty = self.of(&inst.ty);
            for operand in &mut inst.operands {
                if let Operand::Constant(old) = operand {
                    *old = self.constant(old);
                }
            }
            let inputs = Some(&function[id])
                .filter(|inst| inst.op == Op::ShuffleVector)
                .and_then(|inst| function.type_of(&inst.operands[0]).lanes());
            if let Some(inputs) = inputs
                && let Some(Literal::Elements(lanes)) = function[id].operands[2].as_constant().map(Constant::literal)
                && lanes.iter().filter_map(Constant::as_int).any(|lane| *lane >= (2 * inputs.count).into())
            {
                let lanes: Vec<_> =
                    lanes.iter().map(|lane| lane.as_int().and_then(|it| u32::try_from(it).ok()).unwrap_or(0)).collect();
                function[id].operands[2] = masks::of(lanes.into_iter().map(|lane| lane % (2 * inputs.count))).into();
            }
        }
    }

    fn constant(self, old: &Constant) -> Constant {
        let ty = self.of(old.ty());
        match (old.literal(), ty.lanes(), ty.scalar()) {
            _ if ty == *old.ty() => old.clone(),
            (Literal::Elements(elements), Some(lanes), Some(_)) if !lanes.scalable => {
                let elements = elements.iter().cycle().take(lanes.count as usize).map(|it| self.constant(it));
                Constant::new(ty, Literal::Elements(elements.collect()))
            }
            _ => recast(old, &ty).unwrap_or_else(|| Constant::zero(&ty)),
        }
    }
}
