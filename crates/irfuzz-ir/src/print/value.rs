//! Prints types and constants.

use std::fmt::{self, Display, Formatter, Write};

use super::{Shown, list};
use crate::{AddressSpace, Constant, FloatKind, Literal, Scalar, Symbol, Syntax, Type, float_text};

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
fn enclosed(f: &mut Formatter, ty: &Type, members: impl IntoIterator<Item = impl Display>) -> fmt::Result {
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

/// With its type, in the default syntax.
impl Display for Constant {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        self.typed(Syntax::default()).fmt(f)
    }
}

impl Constant {
    fn typed(&self, syntax: Syntax) -> impl Display {
        Shown(move |f: &mut Formatter| write!(f, "{} {}", self.ty(), Untyped(self, syntax)))
    }

    pub(super) fn untyped(&self, syntax: Syntax) -> impl Display {
        Untyped(self, syntax)
    }
}

struct Untyped<'a>(&'a Constant, Syntax);

impl Display for Untyped<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let ty = self.0.ty();
        let syntax = self.1;
        match (self.0.literal(), ty) {
            (Literal::Int(value), &Type::BOOL) => write!(f, "{}", value.bit(0)),
            (Literal::Int(value), _) => value.fmt(f),
            (Literal::Float(bits), Type::Scalar(Scalar::Float(kind))) => float_text::print(f, *kind, *bits, syntax),
            (Literal::Float(_), _) => Err(fmt::Error),
            (Literal::Zero, Type::Scalar(Scalar::Pointer(_))) => f.write_str("null"),
            (Literal::Zero, _) => f.write_str("zeroinitializer"),
            (Literal::Poison, _) => f.write_str("poison"),
            (Literal::Undef, _) => f.write_str("undef"),
            (Literal::Elements(lanes), Type::Vector(..)) if syntax.splats && is_splat(lanes) => {
                write!(f, "splat ({})", lanes[0].typed(syntax))
            }
            (Literal::Elements(elements), _) => {
                // The parser keeps a splat inside an aggregate as text.
                let syntax = Syntax { splats: false, ..syntax };
                enclosed(f, ty, elements.iter().map(|element| element.typed(syntax)))
            }
            (Literal::Splat(element), _) if syntax.splats => write!(f, "splat ({})", element.typed(syntax)),
            (Literal::Splat(element), _) => write!(
                f,
                "shufflevector ({ty} insertelement ({ty} poison, {}, i64 0), {ty} poison, {} zeroinitializer)",
                element.typed(syntax),
                ty.with_scalar(Scalar::Int(32))
            ),
            (Literal::Address(symbol), _) => symbol.fmt(f),
            (Literal::Other(text), _) => f.write_str(text),
        }
    }
}

/// LLVM writes only equal numbers as a splat.
fn is_splat(lanes: &[Constant]) -> bool {
    lanes.first().is_some_and(|first| {
        matches!(first.literal(), Literal::Int(_) | Literal::Float(_)) && lanes.iter().all(|lane| lane == first)
    })
}

/// An intrinsic's full name. Only scalars and vectors can be overloads here.
pub(crate) fn mangle(name: &str, overloads: &[Type]) -> Option<Symbol> {
    let mut text = name.to_owned();
    for ty in overloads {
        text.push('.');
        if let Type::Other(spelling) = ty {
            text += &mangle_target_type(spelling)?;
            continue;
        }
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

/// `target("name", <vscale x 8 x i8>, 2)` gives `tname_nxv8i8_2t`.
fn mangle_target_type(spelling: &str) -> Option<String> {
    let parameters =
        spelling.strip_prefix("target(")?.strip_suffix(')')?.replace("<vscale x ", "nxv").replace('<', "v");
    Some(format!("t{}t", parameters.replace(", ", "_").replace(" x ", "").replace(['"', '>'], "")))
}
