//! Moves a seed to the target being fuzzed, unless something in it belongs to another one.

use irfuzz_ir::{DataLayout, Function, Inst, Literal, Module, Op, Type};
use irfuzz_llvm::Backend;

const CPU_ATTRIBUTES: [&str; 3] = [r#""target-cpu""#, r#""target-features""#, r#""tune-cpu""#];

/// The prefix of each backend's intrinsics, and what the names of its architectures start with.
const FAMILIES: &[(&str, &[&str])] = &[
    ("aarch64", &["aarch64", "arm64"]),
    ("amdgcn", &["amdgcn"]),
    ("arm", &["arm", "thumb"]),
    ("bpf", &["bpf"]),
    ("dx", &["dxil"]),
    ("hexagon", &["hexagon"]),
    ("loongarch", &["loongarch"]),
    ("mips", &["mips"]),
    ("nvvm", &["nvptx"]),
    ("ppc", &["ppc", "powerpc"]),
    ("r600", &["r600"]),
    ("riscv", &["riscv"]),
    ("s390", &["s390", "systemz"]),
    ("spv", &["spirv"]),
    ("ve", &["ve"]),
    ("wasm", &["wasm"]),
    ("x86", &["x86", "amd64", "i386", "i486", "i586", "i686"]),
    ("xcore", &["xcore"]),
];

fn family(triple: &str) -> &str {
    let architecture = triple.split('-').next().unwrap_or_default();
    let known = FAMILIES.iter().find(|(_, names)| names.iter().any(|name| architecture.starts_with(name)));
    known.map_or(architecture, |(prefix, _)| prefix)
}

/// Gives the reason if the module cannot be moved. The CPU that its functions ask for is kept only on request, and
/// never for another architecture.
pub fn retarget(mut module: Module, backend: &Backend, keep_cpu: bool) -> Result<Module, String> {
    let (ours, layout) = (family(&backend.triple), DataLayout::new(&backend.data_layout));
    // Most of LLVM's own tests name no triple, so they get the benefit of the doubt.
    let is_foreign = !module.triple.is_empty() && family(&module.triple) != ours;
    if is_foreign && module.entities.iter().any(|entity| entity.name.is_none()) {
        return Err(format!("it has assembly for {}", module.triple));
    }
    for function in module.definitions() {
        if let Some(obstacle) = function.insts().find_map(|inst| obstacle(inst, ours, is_foreign, &layout)) {
            return Err(format!("{} {obstacle}", function.name));
        }
    }
    if is_foreign || !keep_cpu {
        module.functions.iter_mut().for_each(forget_cpu);
    }
    if is_foreign {
        // They name such things as the other target's ABI.
        module.entities.retain(|entity| entity.name.as_deref() != Some("!llvm.module.flags"));
    }
    (module.triple, module.data_layout) = (backend.triple.as_str().into(), layout);
    Ok(module)
}

fn obstacle(inst: &Inst, ours: &str, is_foreign: bool, layout: &DataLayout) -> Option<String> {
    let owner = inst.callee().and_then(|callee| callee.as_str().strip_prefix("llvm.")?.split('.').next());
    let is_assembly = |literal: &Literal| matches!(literal, Literal::Other(text) if text.starts_with("asm "));
    match &inst.op {
        // AMD's two backends share some intrinsics.
        Op::Call(_) if matches!((owner, ours), (Some("r600"), "amdgcn") | (Some("amdgcn"), "r600")) => None,
        Op::Call(_) if FAMILIES.iter().any(|(prefix, _)| owner == Some(prefix) && *prefix != ours) => {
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
