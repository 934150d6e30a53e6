//! Removes attributes, flags, metadata, calling conventions and whatever else only qualifies something.

use irfuzz_ir::{Attributes, CallKind, Flags, Inst, Module, Op};

use super::{Selection, positions};

pub fn remove(module: &mut Module, selection: &mut Selection) {
    for global in &mut module.globals {
        thin([&mut global.linkage, &mut global.clauses, &mut global.attributes], selection);
    }
    for function in &mut module.functions {
        let is_constrained = |inst: &Inst| inst.callee().is_some_and(|it| it.as_str().contains(".constrained."));
        // LLVM's verifier does not check that a function with constrained operations says so, and each of its calls.
        let needed = function.insts().any(is_constrained).then_some("strictfp");
        thin_except(&mut function.attributes, needed, selection);
        let params = function.params.iter_mut().map(|param| &mut param.attributes);
        let own =
            [&mut function.linkage, &mut function.return_attributes, &mut function.clauses, &mut function.metadata];
        thin(own.into_iter().chain(params), selection);
        function.convention.take_if(|_| selection.takes_next());
        function.unnamed_address.take_if(|_| selection.takes_next());
        function.variadic &= !function.is_definition() || !function.variadic || !selection.takes_next();
        positions(function).into_iter().for_each(|(_, id)| of_instruction(&mut function[id], needed, selection));
    }
}

fn thin<'a>(lists: impl IntoIterator<Item = &'a mut Attributes>, selection: &mut Selection) {
    lists.into_iter().for_each(|attributes| thin_except(attributes, None, selection));
}

fn thin_except(attributes: &mut Attributes, needed: Option<&str>, selection: &mut Selection) {
    attributes.retain(|it| Some(it.name()) == needed || !selection.takes_next());
}

fn of_instruction(inst: &mut Inst, needed: Option<&str>, selection: &mut Selection) {
    inst.flags = inst.flags.iter().filter(|_| !selection.takes_next()).collect::<Flags>();
    thin([&mut inst.metadata], selection);
    match &mut inst.op {
        Op::Call(call) => {
            thin_except(&mut call.attributes, needed, selection);
            thin([&mut call.return_attributes].into_iter().chain(&mut call.arguments), selection);
            call.convention.take_if(|_| selection.takes_next());
            if matches!(call.kind, CallKind::Tail | CallKind::MustTail | CallKind::NoTail) && selection.takes_next() {
                call.kind = CallKind::Plain;
            }
        }
        Op::Load(access) | Op::Store(access) => {
            access.scope.take_if(|_| selection.takes_next());
            if access.scope.is_none() {
                access.ordering.take_if(|_| selection.takes_next());
            }
            if access.ordering.is_none() {
                access.align.take_if(|_| selection.takes_next());
            }
        }
        Op::AtomicRmw(_, access) | Op::CmpXchg(access, _) | Op::Fence(access) => {
            _ = access.scope.take_if(|_| selection.takes_next())
        }
        Op::Alloca { align, .. } => _ = align.take_if(|_| selection.takes_next()),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn constrained_operations_keep_strictfp() {
        let text = r#"
            define float @f(float %a) cold strictfp {
              %b = call float @llvm.experimental.constrained.ceil.f32(float %a, metadata !"fpexcept.strict") strictfp
              ret float %b
            }
            declare float @llvm.experimental.constrained.ceil.f32(float, metadata)"#;
        let is_interesting = &mut |it: &super::Module| Some(it.to_string().contains("call "));
        let reduced = crate::reduce(irfuzz_ir::parse(text).unwrap(), is_interesting).to_string();
        assert_eq!((reduced.matches("strictfp").count(), reduced.contains("cold")), (2, false), "{reduced}");
    }
}
