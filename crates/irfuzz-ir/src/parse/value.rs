//! Reads types and constants.

use std::sync::Arc;

use num_bigint::BigInt;

use super::{Parser, Result, TokenKind, stable_name};
use crate::{AddressSpace, Constant, FloatKind, Lanes, Literal, Scalar, Struct, Symbol, Type, float_text};

/// LLVM's own limit.
const WIDEST_INT: u32 = 1 << 23;
/// Longer numbers and wider splats stay text, since working with them would take far longer than reading them.
const MOST_DIGITS: usize = 1000;
const MOST_SPLAT_LANES: u32 = 1024;

const OTHER_TYPES: [&str; 6] = ["label", "metadata", "token", "x86_mmx", "x86_amx", "target"];

/// The words that start a constant with operands in brackets.
const EXPRESSIONS: &[&str] = &[
    "add",
    "addrspacecast",
    "and",
    "ashr",
    "bitcast",
    "blockaddress",
    "extractelement",
    "fcmp",
    "fpext",
    "fptosi",
    "fptoui",
    "fptrunc",
    "getelementptr",
    "icmp",
    "insertelement",
    "inttoptr",
    "lshr",
    "mul",
    "or",
    "ptrauth",
    "ptrtoaddr",
    "ptrtoint",
    "select",
    "sext",
    "shl",
    "shufflevector",
    "sitofp",
    "splat",
    "sub",
    "trunc",
    "uitofp",
    "xor",
    "zext",
];
const OTHER_CONSTANTS: &[&str] =
    &["true", "false", "null", "none", "undef", "poison", "zeroinitializer", "asm", "dso_local_equivalent", "no_cfi"];

fn int_width(word: &str) -> Option<u32> {
    word.strip_prefix('i')?.parse().ok().filter(|bits| (1..=WIDEST_INT).contains(bits))
}

/// A byte type, such as `b8`, is one too.
fn is_other_type(word: &str) -> bool {
    OTHER_TYPES.contains(&word) || word.strip_prefix('b').is_some_and(|bits| bits.parse::<u32>().is_ok())
}

pub(super) fn symbol(written: &str) -> Symbol {
    stable_name(written)[1..].into()
}

impl Parser<'_> {
    pub(super) fn at_type(&self) -> bool {
        let text = self.token.text;
        self.token.kind == TokenKind::Local
            || matches!(text, "<" | "[" | "{" | "void" | "ptr")
            || is_other_type(text)
            || int_width(text).is_some()
            || text.parse::<FloatKind>().is_ok()
    }

    pub(super) fn at_constant_word(&self) -> bool {
        OTHER_CONSTANTS.contains(&self.token.text) || EXPRESSIONS.contains(&self.token.text)
    }

    pub(super) fn ty(&mut self) -> Result<Type> {
        if let Some(scalar) = self.scalar()? {
            return Ok(scalar.into());
        }
        let ty = self.nested(|parser| match parser.token.text {
            "void" => parser.expect("void").map(|()| Type::Void),
            "<" if parser.second().text != "{" => parser.vector(),
            "<" | "{" => parser.struct_body(None),
            "[" => {
                parser.next();
                let length = parser.expect_as("a length")?;
                parser.expect("x")?;
                let element = parser.ty()?;
                parser.expect("]").map(|()| Type::array(length, element))
            }
            word if is_other_type(word) => Ok(Type::Other(
                parser.capture(|parser| if parser.next().text == "target" { parser.skip_group() } else { Ok(()) })?,
            )),
            _ if parser.token.kind == TokenKind::Local => parser.named_type(),
            _ => parser.expected("a type"),
        })?;
        self.check_depth(ty.depth()).map(|()| ty)
    }

    fn scalar(&mut self) -> Result<Option<Scalar>> {
        Ok(if let Some(bits) = int_width(self.token.text) {
            self.next();
            Some(Scalar::Int(bits))
        } else if self.eat("ptr") {
            Some(Scalar::Pointer(self.address_space()?.unwrap_or_default()))
        } else {
            self.eat_as().map(Scalar::Float)
        })
    }

    pub(super) fn address_space(&mut self) -> Result<Option<AddressSpace>> {
        if !self.eat("addrspace") {
            return Ok(None);
        }
        self.expect("(")?;
        let space = AddressSpace(self.expect_as("an address space")?);
        self.expect(")").map(|()| Some(space))
    }

    /// A vector of a target's own type stays text.
    fn vector(&mut self) -> Result<Type> {
        let start = self.next().start;
        let scalable = self.eat("vscale") && self.eat("x");
        let count = self.expect_as::<std::num::NonZeroU32>("a number of lanes")?.get();
        self.expect("x")?;
        match self.scalar()? {
            Some(scalar) => self.expect(">").map(|()| Type::Vector(Lanes { count, scalable }, scalar)),
            None => {
                self.seek(start);
                self.capture(Self::skip_group).map(Type::Other)
            }
        }
    }

    fn struct_body(&mut self, name: Option<&str>) -> Result<Type> {
        let packed = self.eat("<");
        self.expect("{")?;
        let fields = self.list("}", Self::ty)?;
        if packed {
            self.expect(">")?;
        }
        Ok(Type::Struct(Arc::new(Struct::new(name.map(stable_name), packed, fields))))
    }

    fn named_type(&mut self) -> Result<Type> {
        let name = self.token.text;
        if !self.named_types.contains_key(name) {
            let Some(&definition) = self.type_definitions.get(name) else { return self.expected("a type") };
            let here = (self.tokens.clone(), self.token);
            // A type that holds itself has no size. It is opaque from the inside.
            self.named_types.insert(name, Type::Other(stable_name(name)));
            self.seek(definition);
            if !self.at("opaque") {
                let body = self.struct_body(Some(name))?;
                self.named_types.insert(name, body);
            }
            (self.tokens, self.token) = here;
        }
        self.next();
        Ok(self.named_types[name].clone())
    }

    pub(super) fn typed_constant(&mut self) -> Result<Constant> {
        let ty = self.ty()?;
        self.constant(ty)
    }

    pub(super) fn constant(&mut self, ty: Type) -> Result<Constant> {
        if let Some(constant) = self.simple_constant(&ty) {
            self.next();
            return Ok(constant);
        }
        let elements = |parser: &mut Self, close| parser.nested(|parser| parser.list(close, Self::typed_constant));
        let literal = match (self.token.text, &ty) {
            ("<", Type::Vector(..)) => self.expect("<").and_then(|()| elements(self, ">")).map(Literal::Elements)?,
            ("[", Type::Array(..)) => self.expect("[").and_then(|()| elements(self, "]")).map(Literal::Elements)?,
            ("<" | "{", Type::Struct(_)) => {
                let packed = self.eat("<");
                self.expect("{")?;
                let fields = elements(self, "}")?;
                if packed {
                    self.expect(">")?;
                }
                Literal::Elements(fields)
            }
            ("splat" | "shufflevector", Type::Vector(..)) if self.depth == 0 => return self.splat(ty),
            _ => Literal::Other(self.capture(Self::skip_constant)?),
        };
        Ok(Constant::new(ty, literal))
    }

    /// A constant of one token.
    fn simple_constant(&self, ty: &Type) -> Option<Constant> {
        let text = self.token.text;
        Some(match (self.token.kind, text, ty) {
            (TokenKind::Global, ..) => Constant::new(ty.clone(), Literal::Address(symbol(text))),
            (_, "poison", _) => Constant::poison(ty),
            (_, "undef", _) => Constant::new(ty.clone(), Literal::Undef),
            (_, "null" | "zeroinitializer", _) => Constant::zero(ty),
            (_, "true" | "false", &Type::BOOL) => Constant::int(ty, text == "true"),
            (TokenKind::Number, _, Type::Scalar(Scalar::Int(_))) if text.len() <= MOST_DIGITS => {
                Constant::int(ty, text.parse::<BigInt>().ok()?)
            }
            (TokenKind::Number, _, &Type::Scalar(Scalar::Float(kind))) if text.len() <= MOST_DIGITS => {
                Constant::float(kind, float_text::parse(text, kind)?)
            }
            _ => return None,
        })
    }

    /// Reads `splat (…)`, or the shuffle that stands for it in LLVM 16. Any other shuffle stays text.
    fn splat(&mut self, ty: Type) -> Result<Constant> {
        let start = self.token.start;
        let element = self.nested(|parser| {
            let long_form = parser.next().text == "shufflevector";
            parser.expect("(")?;
            if long_form && !(parser.ty()? == ty && parser.eat("insertelement") && parser.eat("(")) {
                return Ok(None);
            }
            if long_form {
                parser.typed_constant()?;
                parser.expect(",")?;
            }
            let element = parser.typed_constant()?;
            let is_zero = |constant: Constant| constant == Constant::zero(constant.ty());
            let mut next = |before: &[&str]| {
                before.iter().try_for_each(|text| parser.expect(text))?;
                parser.typed_constant()
            };
            if long_form && !(is_zero(next(&[","])?) && next(&[")", ","]).is_ok() && is_zero(next(&[","])?)) {
                return Ok(None);
            }
            parser.expect(")").map(|()| Some(element))
        })?;
        match element.filter(|_| ty.lanes().is_some_and(|lanes| lanes.scalable || lanes.count <= MOST_SPLAT_LANES)) {
            Some(element) => Ok(element.splat(&ty)),
            None => {
                self.seek(start);
                Ok(Constant::new(ty, Literal::Other(self.capture(Self::skip_constant)?)))
            }
        }
    }

    /// Goes over a constant that we do not model.
    fn skip_constant(&mut self) -> Result<()> {
        match (self.token.kind, self.token.text) {
            (_, "asm") => {
                while self.token.kind == TokenKind::Word {
                    self.next();
                }
                self.expect_kind(TokenKind::String, "assembly")?;
                self.expect(",")?;
                self.expect_kind(TokenKind::String, "constraints").map(drop)
            }
            (_, "dso_local_equivalent" | "no_cfi" | "!") => self.skip_group().and_then(|()| self.skip_group()),
            (TokenKind::Word, word) if EXPRESSIONS.contains(&word) => {
                while self.token.kind == TokenKind::Word {
                    if self.next().text == "inrange" {
                        self.skip_group()?;
                    }
                }
                self.skip_group()
            }
            // A vector of a type that stays text.
            (_, "<") if self.second().text.starts_with('b') => self.skip_group(),
            // A value wrapped as metadata.
            _ if self.at_type() => self.nested(Self::typed_constant).map(drop),
            // A specialised node, such as `!DIExpression()`.
            (TokenKind::Metadata, _) if self.second().text == "(" => self.skip_group().and_then(|()| self.skip_group()),
            (TokenKind::Metadata | TokenKind::String | TokenKind::Number, _) | (_, "none") => self.skip_group(),
            _ => self.expected("a constant"),
        }
    }
}
