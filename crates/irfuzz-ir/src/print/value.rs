//! Prints types and constants.

use std::fmt::{self, Display, Formatter, Write};

use super::list;
use crate::{AddressSpace, Constant, FloatKind, Literal, Scalar, Symbol, Type};

impl Display for Symbol {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "@{}", self.as_str())
    }
}

impl Display for Scalar {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Self::Int(bits) => write!(f, "i{bits}"),
            Self::Float(kind) => kind.fmt(f),
            Self::Pointer(space) => write!(f, "ptr{}", space.unless(AddressSpace(0))),
        }
    }
}

impl Display for Type {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Self::Void => f.write_str("void"),
            Self::Scalar(scalar) => scalar.fmt(f),
            Self::Vector(lanes, scalar) if lanes.scalable => write!(f, "<vscale x {} x {scalar}>", lanes.count),
            Self::Vector(lanes, scalar) => write!(f, "<{} x {scalar}>", lanes.count),
            Self::Array(length, element) => write!(f, "[{length} x {element}]"),
            Self::Struct(body) => match &body.name {
                Some(name) => f.write_str(name),
                None => enclosed(f, self, &body.fields),
            },
            Self::Other(text) => f.write_str(text),
        }
    }
}

/// Prints members between the brackets of an aggregate or vector type.
fn enclosed(f: &mut Formatter, ty: &Type, members: &[impl Display]) -> fmt::Result {
    let (open, close) = match ty {
        Type::Struct(body) if body.packed => ("<{ ", " }>"),
        Type::Struct(_) => ("{ ", " }"),
        Type::Array(..) => ("[", "]"),
        _ => ("<", ">"),
    };
    f.write_str(open)?;
    list(f, members, |f, member| member.fmt(f))?;
    f.write_str(close)
}

/// With its type.
impl Display for Constant {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "{} {}", self.ty(), self.untyped())
    }
}

impl Constant {
    pub(super) fn untyped(&self) -> impl Display {
        Untyped(self)
    }
}

struct Untyped<'a>(&'a Constant);

impl Display for Untyped<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let ty = self.0.ty();
        match (self.0.literal(), ty) {
            (Literal::Int(value), &Type::BOOL) => write!(f, "{}", value.bit(0)),
            (Literal::Int(value), _) => value.fmt(f),
            (Literal::Float(bits), Type::Scalar(Scalar::Float(kind))) => float(f, *kind, *bits),
            (Literal::Float(_), _) => Err(fmt::Error),
            (Literal::Zero, Type::Scalar(Scalar::Pointer(_))) => f.write_str("null"),
            (Literal::Zero, _) => f.write_str("zeroinitializer"),
            (Literal::Poison, _) => f.write_str("poison"),
            (Literal::Undef, _) => f.write_str("undef"),
            (Literal::Elements(elements), _) => enclosed(f, ty, elements),
            // LLVM 16 has no `splat (…)`.
            (Literal::Splat(element), _) => write!(
                f,
                "shufflevector ({ty} insertelement ({ty} poison, {element}, i64 0), {ty} poison, {} zeroinitializer)",
                ty.with_scalar(Scalar::Int(32))
            ),
            (Literal::Address(symbol), _) => symbol.fmt(f),
            (Literal::Other(text), _) => f.write_str(text),
        }
    }
}

fn float(f: &mut Formatter, kind: FloatKind, bits: u128) -> fmt::Result {
    let (low, high) = (bits as u64, (bits >> 64) as u64);
    match kind {
        FloatKind::Half => write!(f, "0xH{bits:04X}"),
        FloatKind::BFloat => write!(f, "0xR{bits:04X}"),
        FloatKind::Float => double(f, widen(bits as u32)),
        FloatKind::Double => double(f, low),
        FloatKind::X86Fp80 => write!(f, "0xK{bits:020X}"),
        FloatKind::Fp128 => write!(f, "0xL{low:016X}{high:016X}"),
        FloatKind::PpcFp128 => write!(f, "0xM{low:016X}{high:016X}"),
    }
}

/// Short decimals are exact and easier to read. Everything else is printed as bits.
fn double(f: &mut Formatter, bits: u64) -> fmt::Result {
    let value = f64::from_bits(bits);
    if value.abs() < 1e9 && (value * 16.0).fract() == 0.0 { write!(f, "{value:?}") } else { write!(f, "0x{bits:016X}") }
}

/// LLVM writes a `float` as the `double` of the same value. The processor's conversion would quieten a NaN.
fn widen(bits: u32) -> u64 {
    let value = f32::from_bits(bits);
    if value.is_nan() {
        u64::from(bits >> 31) << 63 | 0x7ff << 52 | u64::from(bits & 0x7f_ffff) << 29
    } else {
        f64::from(value).to_bits()
    }
}

/// An intrinsic's full name. Only scalars and vectors can be overloads here.
pub(crate) fn mangle(name: &str, overloads: &[Type]) -> Option<Symbol> {
    let mut text = name.to_owned();
    for ty in overloads {
        text.push('.');
        if let Some(lanes) = ty.lanes() {
            write!(text, "{}v{}", if lanes.scalable { "nx" } else { "" }, lanes.count).ok()?;
        }
        match ty.scalar()? {
            Scalar::Int(bits) => write!(text, "i{bits}"),
            Scalar::Pointer(space) => write!(text, "p{}", space.0),
            Scalar::Float(FloatKind::BFloat) => write!(text, "bf16"),
            Scalar::Float(FloatKind::PpcFp128) => write!(text, "ppcf128"),
            Scalar::Float(kind) => write!(text, "f{}", kind.bits()),
        }
        .ok()?;
    }
    Some(text.as_str().into())
}
