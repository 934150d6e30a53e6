//! What a result depends on besides the IR: the data layout, and a few traits of the processor.

use std::ops::Range;

use super::{Lane, Result, Value, unsupported, versions::NEWEST};
use crate::{AddressSpace, DataLayout, Scalar, Type};

/// Walking a larger struct could take for ever, since named ones share their parts.
const MOST_LEAVES: u64 = 1 << 20;

#[derive(Clone, Debug)]
pub struct Machine {
    /// The version of LLVM whose language reference holds.
    pub major: u32,
    pub layout: DataLayout,
    pub vscale: u32,
    /// Without them, as in ARM's NEON, nothing is concluded from an operation that meets a denormal number.
    pub has_denormals: bool,
    /// Without that, as on the x87, nothing is concluded from an inexact result of fewer than 80 bits.
    pub rounds_each_step: bool,
    /// Whether a signalling NaN keeps its bits when it is only moved. The x87 quiets it, and MIPS may take it for quiet.
    pub keeps_signalling_nans: bool,
    /// The memory in which made-up objects lie. Without it, no address is known as a number.
    pub arena: Option<Range<u64>>,
    /// Without one, variable arguments are unsupported.
    pub argument_list: Option<ArgumentList>,
    /// Whether an exception can be thrown.
    pub unwinds: bool,
}

/// How a target's `va_list` is made.
#[derive(Clone, Copy, Debug)]
pub struct ArgumentList {
    pub size: u64,
    /// Where Clang expands `va_arg` itself, LLVM's instruction does not follow the ABI.
    pub has_va_arg: bool,
}

impl Machine {
    pub fn new(layout: DataLayout) -> Self {
        Self {
            major: NEWEST,
            keeps_signalling_nans: false,
            arena: None,
            layout,
            vscale: 1,
            has_denormals: true,
            rounds_each_step: true,
            argument_list: None,
            unwinds: false,
        }
    }

    pub fn bits(&self, scalar: Scalar) -> u32 {
        scalar.bits().unwrap_or_else(|| self.pointer_bits())
    }

    pub(super) fn pointer_bits(&self) -> u32 {
        self.layout.pointer_bits(AddressSpace(0))
    }

    pub fn lane_count(&self, ty: &Type) -> usize {
        ty.lanes().map_or(1, |lanes| lanes.count as usize * if lanes.scalable { self.vscale as usize } else { 1 })
    }

    /// The bytes that a store writes.
    pub fn size(&self, ty: &Type) -> u64 {
        match ty {
            Type::Scalar(scalar) | Type::Vector(_, scalar) => {
                (u64::from(self.bits(*scalar)) * self.lane_count(ty) as u64).div_ceil(8)
            }
            Type::Array(length, element) => self.stride(element).saturating_mul(*length),
            Type::Struct(body) => round_up(self.offset(ty, body.fields.len() as u64), self.align(ty)),
            Type::Void | Type::Other(_) => 0,
        }
    }

    /// The distance between the elements of an array.
    pub fn stride(&self, ty: &Type) -> u64 {
        let fixed = ty.lanes().filter(|lanes| lanes.scalable).zip(ty.scalar());
        match fixed.map(|(lanes, scalar)| Type::Vector(crate::Lanes::fixed(lanes.count), scalar)) {
            Some(fixed) => self.stride(&fixed) * u64::from(self.vscale),
            None => round_up(self.size(ty), self.align(ty)),
        }
    }

    pub fn align(&self, ty: &Type) -> u64 {
        let layout = &self.layout;
        match ty {
            Type::Scalar(Scalar::Int(bits)) => layout.int_align((*bits).into()),
            Type::Scalar(Scalar::Float(kind)) => layout.align('f', kind.bits().into()),
            Type::Scalar(pointer) => u64::from(self.bits(*pointer) / 8).max(1),
            Type::Vector(lanes, scalar) => layout.align('v', u64::from(self.bits(*scalar)) * u64::from(lanes.count)),
            Type::Array(_, element) => self.align(element),
            Type::Struct(body) if !body.packed => {
                body.fields.iter().map(|field| self.align(field)).fold(layout.align('a', 0), u64::max)
            }
            _ => 1,
        }
    }

    /// Where a member of an aggregate starts. After the last one, it is where that ends.
    pub(super) fn offset(&self, ty: &Type, index: u64) -> u64 {
        let Type::Struct(body) = ty else { return ty.member(0).map_or(0, |it| self.stride(it).saturating_mul(index)) };
        let aligned = |offset, field| if body.packed { offset } else { round_up(offset, self.align(field)) };
        let before = body.fields.iter().take(index as usize);
        let end = before.fold(0, |offset, field| aligned(offset, field).saturating_add(self.stride(field)));
        ty.member(index).map_or(end, |field| aligned(end, field))
    }

    /// Checks that the type has a place in memory.
    pub(super) fn check_size(&self, ty: &Type) -> Result<()> {
        match ty {
            Type::Scalar(_) | Type::Vector(..) => Ok(()),
            Type::Array(_, element) => self.check_size(element),
            _ if ty.leaves().is_some_and(|leaves| leaves <= MOST_LEAVES) => Ok(()),
            _ => unsupported(format!("memory of the type {ty}")),
        }
    }

    /// The fuel that a value takes, if the interpreter has values of that type.
    pub(super) fn weigh(&self, ty: &Type) -> Result<u64> {
        match ty {
            _ if ty.is_pointer() && ty.scalar() != Type::PTR.scalar() => unsupported("other address spaces than 0"),
            Type::Scalar(scalar) | Type::Vector(_, scalar) => {
                Ok((self.lane_count(ty) as u64).saturating_mul(1 + u64::from(self.bits(*scalar) / 512).pow(2)))
            }
            Type::Array(length, element) => Ok(self.weigh(element)?.saturating_mul(*length).max(1)),
            Type::Struct(body) if ty.leaves().map_or(ty.depth() == 1, |leaves| leaves <= MOST_LEAVES) => {
                body.fields.iter().try_fold(1, |sum: u64, field| Ok(sum.saturating_add(self.weigh(field)?)))
            }
            _ if *ty == Type::Void || *ty == Type::metadata() => Ok(1),
            _ => unsupported(format!("values of the type {ty}")),
        }
    }

    /// A value with this in every lane.
    pub fn fill(&self, ty: &Type, lane: &Lane) -> Value {
        match ty.scalar() {
            Some(scalar) => Value::Lanes(scalar, vec![lane.clone(); self.lane_count(ty)]),
            None => Value::Members(members(ty).map(|member| self.fill(member, lane)).collect()),
        }
    }
}

pub(super) fn members(ty: &Type) -> impl Iterator<Item = &Type> {
    (0..ty.member_count()).filter_map(|index| ty.member(index))
}

fn round_up(size: u64, align: u64) -> u64 {
    size.checked_next_multiple_of(align).unwrap_or(u64::MAX)
}
