//! Reads one instruction, from its opcode up to its metadata.

use super::{Parser, Result, TokenKind, body::Body};
use crate::{Access, Flags, Funclet, Inst, Op, Operand, Piece, Type, result_type};

impl<'a> Parser<'a> {
    pub(super) fn instruction(&mut self, body: &mut Body<'a>) -> Result<Inst> {
        if matches!(self.token.text, "call" | "tail" | "musttail" | "notail" | "invoke" | "callbr") {
            return self.call(body);
        }
        let opcode = self.expect_kind(TokenKind::Word, "an instruction")?;
        self.eat("atomic");
        let flags = self.flags();
        let inst = match opcode {
            "phi" | "ret" | "br" | "switch" | "indirectbr" | "unreachable" => self.control(opcode, body)?,
            "alloca" | "load" | "store" | "atomicrmw" | "cmpxchg" | "fence" => self.memory(opcode, body)?,
            "landingpad" => self.landing_pad()?,
            "catchswitch" | "catchpad" | "catchret" | "cleanuppad" | "cleanupret" => self.funclet(opcode, body)?,
            _ => self.computation(opcode, body)?,
        };
        Ok(Inst { flags, ..inst })
    }

    pub(super) fn flags(&mut self) -> Flags {
        let mut flags = Flags::empty();
        while self.token.kind == TokenKind::Word
            && let Some(flag) = Flags::from_name(&self.token.text.to_ascii_uppercase())
        {
            flags |= flag;
            self.next();
        }
        flags
    }

    /// Consumes a comma if what follows it passes the test.
    fn comma_before(&mut self, test: impl FnOnce(&Self) -> bool) -> bool {
        let here = (self.tokens.clone(), self.token, self.previous_end);
        let found = self.eat(",") && test(self);
        if !found {
            (self.tokens, self.token, self.previous_end) = here;
        }
        found
    }

    fn operands(&mut self, body: &mut Body<'a>) -> Result<Vec<Operand>> {
        let mut operands = vec![self.typed_operand(body)?];
        while self.comma_before(|parser| parser.at_type() && !parser.at("label")) {
            operands.push(self.typed_operand(body)?);
        }
        Ok(operands)
    }

    /// Two operands whose type is written once.
    fn pair(&mut self, body: &mut Body<'a>) -> Result<Vec<Operand>> {
        let ty = self.ty()?;
        let first = self.operand(body, ty.clone())?;
        self.expect(",")?;
        Ok(vec![first, self.operand(body, ty)?])
    }

    fn inferred(&self, body: &Body, op: Op, operands: Vec<Operand>) -> Result<Inst> {
        let types: Vec<_> = operands.iter().map(|operand| body.function.type_of(operand)).collect();
        match result_type(&op, &types) {
            Some(ty) => Ok(Inst::new(op, ty, operands)),
            None => self.fail("the operands of the instruction before this point do not suit it"),
        }
    }

    fn computation(&mut self, opcode: &str, body: &mut Body<'a>) -> Result<Inst> {
        if let Some((op, separator)) =
            opcode.parse().ok().map(|cast| (Op::Cast(cast), "to")).or((opcode == "va_arg").then_some((Op::VaArg, ",")))
        {
            let from = self.typed_operand(body)?;
            self.expect(separator)?;
            return Ok(Inst::new(op, self.ty()?, vec![from]));
        }
        let (op, operands) = match opcode {
            "icmp" => (Op::ICmp(self.expect_as("a predicate")?), self.pair(body)?),
            "fcmp" => (Op::FCmp(self.expect_as("a predicate")?), self.pair(body)?),
            "fneg" => (Op::FNeg, self.operands(body)?),
            "freeze" => (Op::Freeze, self.operands(body)?),
            "select" => (Op::Select, self.operands(body)?),
            "extractelement" => (Op::ExtractElement, self.operands(body)?),
            "insertelement" => (Op::InsertElement, self.operands(body)?),
            "shufflevector" => (Op::ShuffleVector, self.operands(body)?),
            "resume" => (Op::Resume, self.operands(body)?),
            "getelementptr" => {
                let source = self.ty()?;
                self.expect(",")?;
                (Op::GetElementPtr(source), self.operands(body)?)
            }
            "extractvalue" | "insertvalue" => {
                let operands = self.operands(body)?;
                let mut path = Vec::new();
                while self.comma_before(|parser| parser.token.kind == TokenKind::Number) {
                    path.push(self.expect_as("an index")?);
                }
                (if opcode == "insertvalue" { Op::InsertValue(path) } else { Op::ExtractValue(path) }, operands)
            }
            _ => match opcode.parse() {
                Ok(op) => (Op::Binary(op), self.pair(body)?),
                Err(_) => return self.fail(format!("`{opcode:.40}` is no instruction that irfuzz knows")),
            },
        };
        self.inferred(body, op, operands)
    }

    fn memory(&mut self, opcode: &str, body: &mut Body<'a>) -> Result<Inst> {
        if opcode == "alloca" {
            let allocated = self.ty()?;
            let count = if self.comma_before(Self::at_type) { self.operands(body)? } else { Vec::new() };
            let align = self.align()?;
            self.comma_before(|parser| parser.at("addrspace"));
            let ty = Type::pointer(self.address_space()?.unwrap_or_default());
            return Ok(Inst::new(Op::Alloca { allocated, align }, ty, count));
        }
        let loaded =
            if opcode == "load" { Some(self.ty().and_then(|ty| self.expect(",").map(|()| ty))?) } else { None };
        let update = if opcode == "atomicrmw" { Some(self.expect_as("an atomic operation")?) } else { None };
        let operands = if opcode == "fence" { Vec::new() } else { self.operands(body)? };
        let scope = if self.at("syncscope") { Some(self.attribute()?) } else { None };
        let ordering = self.eat_as();
        let on_failure = if opcode == "cmpxchg" { Some(self.expect_as("an ordering")?) } else { None };
        let access = Access { scope, ordering, align: self.align()? };
        let op = match (loaded, update, on_failure) {
            (Some(ty), ..) => return Ok(Inst::new(Op::Load(access), ty, operands)),
            (_, Some(update), _) => Op::AtomicRmw(update, access),
            (.., Some(on_failure)) => Op::CmpXchg(access, on_failure),
            _ if opcode == "fence" => Op::Fence(access),
            _ => Op::Store(access),
        };
        self.inferred(body, op, operands)
    }

    fn align(&mut self) -> Result<Option<u64>> {
        if !self.comma_before(|parser| parser.at("align")) {
            return Ok(None);
        }
        self.next();
        self.expect_as("an alignment").map(Some)
    }

    fn control(&mut self, opcode: &str, body: &mut Body<'a>) -> Result<Inst> {
        let mut operands = Vec::new();
        let mut targets = Vec::new();
        let op = match opcode {
            "phi" => {
                let ty = self.ty()?;
                while self.eat("[") {
                    operands.push(self.operand(body, ty.clone())?);
                    self.expect(",")?;
                    targets.push(self.block(body)?);
                    self.expect("]")?;
                    self.comma_before(|parser| parser.at("["));
                }
                return Ok(Inst { targets, ..Inst::new(Op::Phi, ty, operands) });
            }
            "unreachable" => Op::Unreachable,
            "ret" if self.eat("void") => Op::Ret,
            "ret" => {
                operands.push(self.typed_operand(body)?);
                Op::Ret
            }
            "br" if self.at("label") => {
                targets.push(self.target_block(body)?);
                Op::Br
            }
            "indirectbr" => {
                operands.push(self.typed_operand(body)?);
                self.expect(",")?;
                self.expect("[")?;
                targets = self.list("]", |parser| parser.target_block(body))?;
                Op::IndirectBr
            }
            _ => {
                let mut arm = |parser: &mut Self, with_value: bool| {
                    if with_value {
                        operands.push(parser.typed_operand(body)?);
                    }
                    parser.expect(",")?;
                    parser.target_block(body).map(|target| targets.push(target))
                };
                arm(self, true)?;
                if opcode == "br" {
                    arm(self, false).map(|()| Op::Br)?
                } else {
                    self.expect("[")?;
                    while !self.eat("]") {
                        arm(self, true)?;
                    }
                    Op::Switch
                }
            }
        };
        Ok(Inst { targets, ..self.inferred(body, op, operands)? })
    }

    fn landing_pad(&mut self) -> Result<Inst> {
        let ty = self.ty()?;
        let clauses = self.capture(|parser| {
            parser.eat("cleanup");
            while parser.eat("catch") || parser.eat("filter") {
                parser.typed_constant()?;
            }
            Ok(())
        })?;
        Ok(Inst::new(Op::LandingPad(clauses), ty, Vec::new()))
    }

    fn funclet(&mut self, opcode: &str, body: &mut Body<'a>) -> Result<Inst> {
        let token = Type::Other("token".into());
        let mut pieces = Vec::new();
        let mut operands = Vec::new();
        let mut targets = Vec::new();
        while !(self.token.first_on_line || self.at(",") && self.second().kind == TokenKind::Metadata) {
            let is_argument = matches!(pieces.last(), Some(Piece::Text(text)) if matches!(&**text, "[" | ","));
            if self.at("label") {
                targets.push(self.target_block(body)?);
                pieces.push(Piece::Target);
            } else if is_argument && self.at_type() {
                let ty = self.ty()?;
                pieces.extend([Piece::Text(ty.to_string().into()), Piece::Operand]);
                operands.push(self.operand(body, ty)?);
            } else if self.token.kind == TokenKind::Local {
                operands.push(self.operand(body, token.clone())?);
                pieces.push(Piece::Operand);
            } else if matches!(
                self.token.text,
                "within" | "none" | "from" | "to" | "unwind" | "caller" | "[" | "]" | ","
            ) {
                pieces.push(Piece::Text(self.next().text.into()));
            } else {
                return self.expected(&format!("the rest of a `{opcode}`"));
            }
        }
        let ty = if opcode.ends_with("ret") { Type::Void } else { token };
        let op = Op::Funclet(Box::new(Funclet { opcode: opcode.into(), pieces }));
        Ok(Inst { targets, ..Inst::new(op, ty, operands) })
    }
}
