//! Inline assembly, which is the callee of a call.

use crate::{AddressSpace, Attributes, Constant, Inst, Literal, Type};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct InlineAsm {
    /// `sideeffect`, `alignstack` and the like.
    pub keywords: Attributes,
    /// With LLVM's escapes.
    pub template: String,
    /// Outputs, then inputs, then labels, then clobbers.
    pub constraints: Vec<String>,
}

impl InlineAsm {
    pub fn callee(&self, program_space: AddressSpace) -> Constant {
        let text = format!("asm{} \"{}\", \"{}\"", self.keywords, self.template, self.constraints.join(","));
        Constant::new(Type::pointer(program_space), Literal::Other(text.into()))
    }
}

impl Inst {
    /// The assembly that this instruction calls.
    pub fn inline_asm(&self) -> Option<InlineAsm> {
        let Literal::Other(text) = self.as_call().and(self.operands.first())?.as_constant()?.literal() else {
            return None;
        };
        let [keywords, template, _, constraints, _] = Vec::from_iter(text.strip_prefix("asm ")?.split('"'))[..] else {
            return None;
        };
        Some(InlineAsm {
            keywords: keywords.split_whitespace().collect(),
            template: template.into(),
            constraints: constraints.split_terminator(',').map(String::from).collect(),
        })
    }
}
