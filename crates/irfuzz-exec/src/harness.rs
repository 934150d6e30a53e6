//! A harness calls a function with what it loads from a frame, and stores the result there.

use irfuzz_ir::{
    Attribute, Constant, Function, Inst, Module, Op, Symbol, Type,
    interpret::{Machine, THROW},
};

use crate::{builder::FunctionBuilder, frame::HarnessFrame};

/// Only its name matters, since irfuzz does the unwinding.
const PERSONALITY: &str = "__gxx_personality_v0";

/// A harness that catches an exception stores this in its frame's spare bytes.
pub const CAUGHT: u8 = 1;

/// The attributes that may change how a function's arguments are passed.
const OF_THE_CPU: [&str; 5] = [
    r#""target-cpu""#,
    r#""target-features""#,
    r#""min-legal-vector-width""#,
    r#""prefer-vector-width""#,
    r#""use-soft-float""#,
];

pub fn cpu_attributes(function: &Function) -> impl Iterator<Item = &Attribute> {
    function.attributes.iter().filter(|it| OF_THE_CPU.contains(&it.name()))
}

/// Whether a call passes a vector of more than 256 bits that only one of the two functions asks to keep whole. X86 then
/// gives it other registers on each side. Clang asks for that on both.
pub fn splits_vectors_unalike(module: &Module) -> bool {
    let may_split = |function: &Function| {
        let width = |it: &Attribute| {
            it.as_str().strip_prefix(r#""min-legal-vector-width"=""#)?.trim_end_matches('"').parse().ok()
        };
        function.attributes.iter().find_map(width).is_some_and(|bits: u32| bits <= 256)
    };
    let is_wide = |ty: &Type| ty.is_vector() && ty.bits().is_some_and(|bits| bits > 256);
    let passes_wide = |it: &Function| {
        is_wide(&it.return_type) || it.params.iter().any(|param| is_wide(it.type_of(&param.value.into())))
    };
    module.definitions().any(|caller| {
        let mut callees = caller.insts().filter_map(|inst| module.function(inst.callee()?));
        callees.any(|it| it.is_definition() && passes_wide(it) && may_split(it) != may_split(caller))
    })
}

/// The name of a function's harness. It has no character that means something to a linker, as `@` does.
pub fn harness_name(function: &Symbol) -> Symbol {
    let plain = |byte: u8| match byte {
        b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z' | b'_' | b'.' => char::from(byte).into(),
        _ => format!("${byte:02x}"),
    };
    format!("run.{}", function.as_str().bytes().map(plain).collect::<String>()).as_str().into()
}

/// The harness becomes the last of the module's functions. It takes the address of the function's [`HarnessFrame`].
pub fn add_harness(module: &mut Module, function: &Function, name: Symbol, machine: &Machine) {
    let catches = may_throw(module, function);
    add(module, function, name, machine, HarnessKind { catches, is_indirect: false });
}

/// A module with nothing but a harness, which calls any function of this signature through a pointer in its frame.
pub fn indirect_harness(owner: &Module, function: &Function, machine: &Machine) -> Module {
    let mut module = Module { data_layout: machine.layout.clone(), ..Module::default() };
    add(
        &mut module,
        function,
        "run".into(),
        machine,
        HarnessKind { catches: may_throw(owner, function), is_indirect: true },
    );
    module
}

struct HarnessKind {
    catches: bool,
    is_indirect: bool,
}

fn may_throw(module: &Module, function: &Function) -> bool {
    module.function(&THROW.into()).is_some() && !function.attributes.has("nounwind")
}

fn add(module: &mut Module, function: &Function, name: Symbol, machine: &Machine, kind: HarnessKind) {
    let frame = HarnessFrame::of(function, machine);
    let mut builder = FunctionBuilder::new(name, Type::Void);
    cpu_attributes(function).for_each(|it| builder.0.attributes.push(it.clone()));
    let memory = builder.param(&Type::PTR);
    let slots = function.argument_types().zip(&frame.arguments);
    let arguments = slots.map(|(ty, slots)| builder.gather(ty, slots, &memory)).collect();
    let pointer = kind.is_indirect.then(|| {
        let place = builder.displace(&memory, frame.callee());
        builder.load(&Type::PTR, place, 8)
    });
    let result = if kind.catches {
        let flag = builder.displace(&memory, frame.spare);
        let (result, pad) = builder.invoke(function, arguments);
        let exception = Type::tuple(vec![Type::PTR, Type::I32]);
        builder.0.append(pad, Inst::new(Op::LandingPad("catch ptr null".into()), exception, Vec::new()));
        let caught = vec![Constant::int(&Type::I8, CAUGHT).into(), flag];
        builder.0.append(pad, Inst::new(Op::Store(Default::default()), Type::Void, caught));
        builder.0.append(pad, Inst::terminator(Op::Ret, Vec::new(), Vec::new()));
        builder.0.add_clause(Attribute::clause("personality", declare_personality(module)));
        result
    } else {
        builder.call(function, arguments)
    };
    if let Some((call, pointer)) = result.as_value().zip(pointer) {
        builder.0[call].operands[0] = pointer;
    }
    builder.scatter(&result, &frame.result, &memory);
    module.functions.push(builder.finish(result));
}

/// A new declaration goes first, so that the harnesses stay last.
fn declare_personality(module: &mut Module) -> Constant {
    let mut personality = Function::new(PERSONALITY.into(), Type::I32, Default::default());
    personality.variadic = true;
    let address = personality.address();
    if module.function(&personality.name).is_none() {
        module.functions.insert(0, personality);
    }
    address
}

/// Lets a module link and run with no C library, and gives each of its variables an address that can be looked up.
pub fn make_freestanding(module: &mut Module) {
    const UNLINKABLE: [&str; 6] =
        ["private", "available_externally", "extern_weak", "dllimport", "thread_local", "common"];
    for global in module.globals.iter_mut().filter(|global| !global.name.is_reserved()) {
        global.linkage.remove(&UNLINKABLE);
        if global.initialiser.is_none() {
            (global.initialiser, global.constant) = (Some(Constant::zero(&global.ty)), false);
        }
    }
    for function in &mut module.functions {
        function.linkage.remove(&UNLINKABLE);
        function.attributes.remove(&["ssp", "sspstrong", "sspreq", "safestack", "shadowcallstack", r#""split-stack""#]);
    }
}
