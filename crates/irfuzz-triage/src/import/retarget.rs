//! Moves a seed to the target being fuzzed, unless something in it belongs to another one.

use irfuzz_ir::{Architecture, DataLayout, Function, Inst, Literal, Module, Op, Type};
use irfuzz_llvm::Backend;

use super::Refusal;

const CPU_ATTRIBUTES: [&str; 3] = [r#""target-cpu""#, r#""target-features""#, r#""tune-cpu""#];

/// What becomes of the CPU and the features that a seed's functions ask for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SeedCpu {
    /// The seed's CPU and features are kept, unless the seed is for another architecture.
    Keep,
    Remove,
}

fn family(triple: &str) -> &str {
    Architecture::of(triple).map_or_else(|| triple.split('-').next().unwrap_or_default(), |it| it.family)
}

pub fn retarget(mut module: Module, backend: &Backend, cpu: SeedCpu) -> Result<Module, Refusal> {
    let ours = family(&backend.triple);
    let layout = DataLayout::new(&backend.data_layout);
    // Most of LLVM's own tests name no triple, so they get the benefit of the doubt.
    let is_foreign = !module.triple.is_empty() && family(&module.triple) != ours;
    if is_foreign && module.entities.iter().any(|entity| entity.name.is_none()) {
        return Err(Refusal::Foreign(format!("it has assembly for {}", module.triple)));
    }
    for function in module.definitions() {
        if let Some(obstacle) = function.insts().find_map(|inst| obstacle(inst, ours, is_foreign, &layout)) {
            return Err(Refusal::Foreign(format!("{} {obstacle}", function.name)));
        }
    }
    if is_foreign || cpu == SeedCpu::Remove {
        module.functions.iter_mut().for_each(forget_cpu);
    }
    if is_foreign {
        // They name such things as the other target's ABI.
        module.entities.retain(|entity| entity.name.as_deref() != Some("!llvm.module.flags"));
    }
    module.set_debug_info(false);
    (module.triple, module.data_layout) = (backend.triple.as_str().into(), layout);
    Ok(module)
}

fn obstacle(inst: &Inst, ours: &str, is_foreign: bool, layout: &DataLayout) -> Option<String> {
    let owner = inst.callee().and_then(|callee| callee.as_str().strip_prefix("llvm.")?.split('.').next());
    let is_assembly = |literal: &Literal| matches!(literal, Literal::Other(text) if text.starts_with("asm "));
    match &inst.op {
        // AMD's two backends share some intrinsics.
        Op::Call(_) if matches!((owner, ours), (Some("r600"), "amdgcn") | (Some("amdgcn"), "r600")) => None,
        Op::Call(_) if owner.is_some_and(|prefix| prefix != ours && Architecture::is_family(prefix)) => {
            Some(format!("calls {}", inst.callee()?))
        }
        Op::Call(_) if is_foreign && is_assembly(inst.operands[0].as_constant()?.literal()) => {
            Some("has inline assembly".into())
        }
        Op::Alloca { .. } if is_foreign && inst.ty != Type::pointer(layout.stack_space) => {
            Some("has its stack in another address space".into())
        }
        _ => None,
    }
}

fn forget_cpu(function: &mut Function) {
    function.attributes.remove(&CPU_ATTRIBUTES);
    for (_, id) in function.positions().collect::<Vec<_>>() {
        if let Op::Call(call) = &mut function[id].op {
            call.attributes.remove(&CPU_ATTRIBUTES);
        }
    }
}
