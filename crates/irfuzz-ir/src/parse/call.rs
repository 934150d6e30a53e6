//! Reads `call`, `invoke` and `callbr`.

use super::{Parser, Result, TokenKind, body::Body, keywords::Prefix};
use crate::{Call, CallKind, Inst, Op, Type};

impl<'a> Parser<'a> {
    pub(super) fn call(&mut self, body: &mut Body<'a>) -> Result<Inst> {
        let kind = match self.next().text {
            "call" => CallKind::Plain,
            "invoke" => CallKind::Invoke,
            "callbr" => CallKind::CallBr,
            "musttail" => self.expect("call").map(|()| CallKind::MustTail)?,
            "notail" => self.expect("call").map(|()| CallKind::NoTail)?,
            _ => self.expect("call").map(|()| CallKind::Tail)?,
        };
        let flags = self.flags();
        let Prefix { convention, return_attributes, .. } = self.prefix()?;
        let mut call = Call { kind, convention, return_attributes, ..Call::default() };
        let space = self.address_space()?.unwrap_or(self.program_space);
        let ty = self.ty()?;
        if self.eat("(") {
            let params = self.list(")", |parser| if parser.eat("...") { Ok(None) } else { parser.ty().map(Some) })?;
            call.fixed_arguments = params.iter().position(Option::is_none);
        }

        let mut operands = vec![self.operand(body, Type::pointer(space))?];
        self.expect("(")?;
        self.list(")", |parser| {
            if !parser.eat("...") {
                let ty = parser.ty()?;
                call.arguments.push(parser.attributes(|parser| parser.at_constant_word() || parser.at_type())?);
                operands.push(parser.operand(body, ty)?);
            }
            Ok(())
        })?;
        if call.fixed_arguments.is_some_and(|fixed| fixed > call.arguments.len()) {
            return self.fail("the call before this point has too few arguments");
        }
        call.attributes = self.function_attributes()?;
        if self.eat("[") {
            call.bundles = self.list("]", |parser| {
                let tag = parser.expect_kind(TokenKind::String, "the tag of an operand bundle")?;
                parser.expect("(")?;
                let count =
                    parser.list(")", |parser| parser.typed_operand(body).map(|value| operands.push(value)))?.len();
                Ok((tag.into(), count))
            })?;
        }

        let mut targets = Vec::new();
        if matches!(kind, CallKind::Invoke | CallKind::CallBr) {
            self.expect("to")?;
            targets.push(self.target_block(body)?);
            if kind == CallKind::Invoke {
                self.expect("unwind")?;
                targets.push(self.target_block(body)?);
            } else {
                self.expect("[")?;
                targets.extend(self.list("]", |parser| parser.target_block(body))?);
            }
        }
        Ok(Inst { targets, flags, ..Inst::new(Op::Call(Box::new(call)), ty, operands) })
    }
}
