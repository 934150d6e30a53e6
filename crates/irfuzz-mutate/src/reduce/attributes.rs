//! Removes attributes, flags, metadata, calling conventions and whatever else only qualifies something.

use irfuzz_ir::{Attributes, CallKind, Flags, Inst, Module, Op};

use super::{Changes, positions};

pub fn remove(module: &mut Module, changes: &mut Changes) {
    for global in &mut module.globals {
        thin([&mut global.linkage, &mut global.clauses, &mut global.attributes], changes);
    }
    for function in &mut module.functions {
        let is_constrained = |inst: &Inst| inst.callee().is_some_and(|it| it.as_str().contains(".constrained."));
        // LLVM's verifier does not check that a function with constrained operations says so, and each of its calls.
        let needed = function.insts().any(is_constrained).then_some("strictfp");
        thin_except(&mut function.attributes, needed, changes);
        let params = function.params.iter_mut().map(|param| &mut param.attributes);
        let own =
            [&mut function.linkage, &mut function.return_attributes, &mut function.clauses, &mut function.metadata];
        thin(own.into_iter().chain(params), changes);
        function.convention.take_if(|_| changes.takes_next());
        function.unnamed_address.take_if(|_| changes.takes_next());
        function.variadic &= !function.is_definition() || !function.variadic || !changes.takes_next();
        positions(function).into_iter().for_each(|(_, id)| of_instruction(&mut function[id], needed, changes));
    }
}

fn thin<'a>(lists: impl IntoIterator<Item = &'a mut Attributes>, changes: &mut Changes) {
    lists.into_iter().for_each(|attributes| thin_except(attributes, None, changes));
}

fn thin_except(attributes: &mut Attributes, needed: Option<&str>, changes: &mut Changes) {
    attributes.retain(|it| Some(it.name()) == needed || !changes.takes_next());
}

fn of_instruction(inst: &mut Inst, needed: Option<&str>, changes: &mut Changes) {
    inst.flags = inst.flags.iter().filter(|_| !changes.takes_next()).collect::<Flags>();
    thin([&mut inst.metadata], changes);
    match &mut inst.op {
        Op::Call(call) => {
            thin_except(&mut call.attributes, needed, changes);
            thin([&mut call.return_attributes].into_iter().chain(&mut call.arguments), changes);
            call.convention.take_if(|_| changes.takes_next());
            if matches!(call.kind, CallKind::Tail | CallKind::MustTail | CallKind::NoTail) && changes.takes_next() {
                call.kind = CallKind::Plain;
            }
        }
        Op::Load(access) | Op::Store(access) => {
            access.scope.take_if(|_| changes.takes_next());
            if access.scope.is_none() {
                access.ordering.take_if(|_| changes.takes_next());
            }
            if access.ordering.is_none() {
                access.align.take_if(|_| changes.takes_next());
            }
        }
        Op::AtomicRmw(_, access) | Op::CmpXchg(access, _) | Op::Fence(access) => {
            _ = access.scope.take_if(|_| changes.takes_next())
        }
        Op::Alloca { align, .. } => _ = align.take_if(|_| changes.takes_next()),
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
        let is_interesting = &mut |it: &super::Module| Some(it.to_string().contains("call float @llvm.experimental"));
        let reduced = crate::reduce(irfuzz_ir::parse(text).unwrap(), is_interesting).to_string();
        assert_eq!((reduced.matches("strictfp").count(), reduced.contains("cold")), (2, false), "{reduced}");
    }
}
