//! The instructions and intrinsics whose result depends on their operands alone.

use super::{
    Lane, Machine, Nondeterministic, Result, Value,
    integers::Width,
    require, unsupported,
    value::{POISON, lanewise, poison_if},
    versions::SHUFFLES_GIVE_POISON,
};
use crate::{BinaryOp, CastOp, Flags, FloatKind, Op, Scalar, Type};

/// These intrinsics give their first operand.
const IDENTITIES: [&str; 8] = [
    "expect",
    "expect.with.probability",
    "ssa.copy",
    "launder.invariant.group",
    "strip.invariant.group",
    "threadlocal.address",
    "annotation",
    "ptr.annotation",
];

/// These intrinsics do nothing that a program can see.
const WITHOUT_EFFECT: [&str; 9] = [
    "donothing",
    "sideeffect",
    "prefetch",
    "noalias.scope.decl",
    "fake.use",
    "var.annotation",
    "codeview.annotation",
    "pseudoprobe",
    "eh.unwind.init",
];

/// An intrinsic's name without `llvm.`, `experimental.` and its overloads.
pub fn base_name(name: &str) -> &str {
    let is_overload = |part: &str| {
        let rest = ["nxv", "bf", "ppcf", "v", "i", "f", "p"].iter().find_map(|prefix| part.strip_prefix(prefix));
        rest.is_some_and(|rest| rest.starts_with(|first: char| first.is_ascii_digit()))
    };
    let mut name = name.trim_start_matches("llvm.").trim_start_matches("experimental.");
    while let Some((head, _)) = name.rsplit_once('.').filter(|(_, last)| is_overload(last)) {
        name = head;
    }
    name
}

impl Machine {
    pub(super) fn operate(&self, op: &Op, flags: Flags, operands: &[Value], ty: &Type) -> Result<Value> {
        let first = operands.first().map_or(Scalar::Int(1), Value::scalar);
        let mask = Scalar::Int(1);
        let width = Width(self.bits(first));
        Ok(match (op, operands, first) {
            (Op::FNeg, ..) => self.evaluate("fneg", operands, ty)?,
            (Op::Binary(op), _, Scalar::Float(_)) => self.evaluate(&op.to_string(), operands, ty)?,
            (Op::Binary(op), [a, b], _) => width.binary(*op, flags, a, b)?,
            (Op::Cast(op), [a], _) => self.cast(*op, flags, a, ty),
            (Op::ICmp(predicate), [a, b], _) => lanewise([a, b], mask, |[a, b]| width.compare(*predicate, flags, a, b)),
            (Op::FCmp(predicate), [a, b], Scalar::Float(kind)) => {
                lanewise([a, b], mask, |[a, b]| self.format(kind).compare(*predicate, a, b))
            }
            (Op::Select, [condition, a, b], _) if condition.lanes().len() == 1 => match condition.lane(0).is_true() {
                Ok(holds) => if holds { a } else { b }.clone(),
                Err(_) => a.clone().zip(b, &mut |a, b| condition.lane(0).select(a, b).into()),
            },
            (Op::Select, [condition, a, b], _) => {
                a.clone().map(&mut |index, a| condition.lane(index).select(&a, b.lane(index)).into())
            }
            (Op::ExtractElement, [vector, index], _) => {
                lanewise([index], first, |[index]| Ok(vector.lanes().get(index.index()?).cloned().unwrap_or(POISON)))
            }
            (Op::InsertElement, [vector, new, index], _) => match index.lane(0).index() {
                Ok(index) if index < vector.lanes().len() => {
                    vector.clone().map(&mut |place, old| if place == index { new.lane(0).clone() } else { old })
                }
                index => self.fill(ty, &Lane::Vague(index.err().unwrap_or(Nondeterministic::Poison))),
            },
            (Op::ShuffleVector, [a, b, mask], _) => lanewise([mask], first, |[index]| match index.index() {
                Ok(index) => Ok(a.lanes().iter().chain(b.lanes()).nth(index).cloned().unwrap_or(POISON)),
                Err(_) => Ok(if self.major >= SHUFFLES_GIVE_POISON { POISON } else { width.undef() }),
            }),
            (Op::ExtractValue(path), [whole], _) => member_at(&mut whole.clone(), path)?.clone(),
            (Op::InsertValue(path), [whole, new], _) => {
                let mut whole = whole.clone();
                *member_at(&mut whole, path)? = new.clone();
                whole
            }
            _ => return unsupported("funclets"),
        })
    }

    /// An intrinsic by its [`base_name`], or an instruction by its opcode. A comparison takes its predicate as a word.
    pub fn evaluate(&self, name: &str, operands: &[Value], ty: &Type) -> Result<Value> {
        if let Some(name) = name.strip_prefix("constrained.") {
            return self.constrained(name, operands, ty);
        }
        if let Some(name) = name.strip_prefix("vp.") {
            return self.predicated(name, operands, ty);
        }
        if let ("masked.udiv" | "masked.sdiv" | "masked.urem" | "masked.srem", [a, b, mask]) = (name, operands) {
            return self.divide_enabled(name.trim_start_matches("masked."), [a, b], mask, ty);
        }
        let on_numbers = match operands.first().map(Value::scalar) {
            Some(Scalar::Float(kind @ FloatKind::PpcFp128)) => {
                self.format(kind).evaluate(name, operands, ty).map(|it| Ok(self.on_intervals(name, operands, it)))
            }
            Some(Scalar::Float(kind)) => self.format(kind).evaluate(name, operands, ty).map(Ok),
            Some(Scalar::Int(bits)) => Width(bits).evaluate(name, operands, ty),
            _ => None,
        };
        if let Some(result) = on_numbers
            .or_else(|| self.on_vectors(name, operands, ty))
            .or_else(|| self.convert_float(name, operands, ty).map(Ok))
        {
            return result;
        }
        let (op, operands) = match (name, operands) {
            ("vscale", _) => {
                let fits = Width(ty.scalar_bits().unwrap_or(1)).holds(&self.vscale.into(), false);
                return Ok(self.fill(ty, &poison_if(!fits).map(|()| Lane::number(self.vscale)).into()));
            }
            ("get.rounding", _) => return Ok(self.fill(ty, &Lane::number(1))),
            (_, [value, ..]) if IDENTITIES.contains(&name) => return Ok(value.clone()),
            ("assume", [it]) => return require(it.lane(0).is_true()?, "an assumption is false").map(|()| Value::VOID),
            _ if WITHOUT_EFFECT.contains(&name) || name.starts_with("dbg.") => return Ok(Value::VOID),
            ("icmp", [.., Value::Word(word)]) => (word.parse().ok().map(Op::ICmp), &operands[..operands.len() - 1]),
            ("fcmp" | "fcmps", [.., Value::Word(word)]) => {
                (word.parse().ok().map(Op::FCmp), &operands[..operands.len() - 1])
            }
            // LLVM's verifier lets a `vp` intrinsic have elements of the wrong kind, for which it means nothing.
            (_, [a]) => {
                let suits = |op: &CastOp| op.converts(&ty.with_scalar(a.scalar()), ty);
                (name.parse().ok().filter(suits).map(Op::Cast), operands)
            }
            (_, [a, _]) if matches!(a.scalar(), Scalar::Int(_)) => {
                (name.parse().ok().filter(|op: &BinaryOp| !op.is_float()).map(Op::Binary), operands)
            }
            _ => (None, operands),
        };
        op.map_or_else(|| unsupported(format!("llvm.{name}")), |op| self.operate(&op, Flags::empty(), operands, ty))
    }

    /// Nothing changes the rounding mode or looks at the exceptions, so these are the plain operations.
    fn constrained(&self, name: &str, mut operands: &[Value], ty: &Type) -> Result<Value> {
        while let [rest @ .., Value::Word(word)] = operands
            && word.contains('.')
        {
            let holds = !word.starts_with("round.") || matches!(&**word, "round.dynamic" | "round.tonearest");
            require(holds, "an operation assumes another rounding mode than the default")?;
            operands = rest;
        }
        self.evaluate(name, operands, ty)
    }
}

fn member_at<'a>(whole: &'a mut Value, path: &[u32]) -> Result<&'a mut Value> {
    let member = path.iter().try_fold(whole, |outer, &index| match outer {
        Value::Members(members) => members.get_mut(index as usize),
        _ => None,
    });
    member.map_or_else(|| unsupported("a member that is not there"), Ok)
}
