//! The memory in which a run's made-up objects lie. Its address is fixed, so that the interpreter knows theirs.

use std::ops::Range;

use irfuzz_ir::{Constant, Flags, Function, Literal, Module, Op, Operand, Type, interpret::Machine};

use crate::{
    builder::FunctionBuilder,
    platform::{Mapping, Platform, SYSTEM_CALL},
};

/// The function that maps the arena. `driver.ll` calls it.
pub const MAP_ARENA: &str = "irfuzz.map_arena";

const SIZE: u64 = 16 << 20;
/// Each half of an address has bits set. The wide one fits an address space of 39 bits.
const WIDE_START: u64 = 0x2b_9d40_0000;
const NARROW_START: u64 = 0x2b9d_0000;
/// In WebAssembly it lies between the stack and the variables, since a gap would cost memory.
pub const OF_WEBASSEMBLY: Range<u64> = 8 << 20..(8 << 20) + SIZE;

const READ_AND_WRITE: u64 = 3;
const PRIVATE_AND_FIXED: u64 = 0x12;

pub fn range(platform: &Platform, pointer_bits: u32) -> Range<u64> {
    match (platform.calls.mapping, pointer_bits) {
        (None, _) => OF_WEBASSEMBLY,
        (_, 64) => WIDE_START..WIDE_START + SIZE,
        _ => NARROW_START..NARROW_START + SIZE,
    }
}

/// Defines [`MAP_ARENA`], in place of any declaration. The module still needs the platform's system call.
pub fn add_mapping(module: &mut Module, platform: &Platform, machine: &Machine) {
    let mut builder = FunctionBuilder::new(MAP_ARENA.into(), Type::Void);
    let arena = machine.arena.clone().expect("a runtime's machine has one");
    let start = Operand::from(pointer_to(arena.start));
    if let Some(Mapping { number, anonymous, is_indirect }) = platform.calls.mapping {
        let [size, access, flags, number] =
            [SIZE, READ_AND_WRITE, PRIVATE_AND_FIXED | anonymous, number].map(|it| pointer_to(it).into());
        let mut arguments = vec![start.clone(), size, access, flags];
        if is_indirect {
            let list = builder.list_of(&arguments);
            arguments = vec![list; arguments.len()];
        }
        arguments.push(number);
        builder.call(&declare_system_call(module), arguments);
    }
    // A failure then shows at once, and not as a crash of some function.
    let first = builder.load(&Type::I8, start, 1);
    builder.0[first.as_value().expect("it is a load")].flags.insert(Flags::VOLATILE);
    module.functions.retain(|function| function.name.as_str() != MAP_ARENA);
    module.functions.push(builder.finish(first));
}

fn declare_system_call(module: &mut Module) -> Function {
    let mut declaration = Function::new(SYSTEM_CALL.into(), Type::PTR, Default::default());
    (0..5).for_each(|_| _ = declaration.add_param(Type::PTR, Default::default()));
    if module.function(&declaration.name).is_none() {
        module.functions.push(declaration.clone());
    }
    declaration
}

pub fn pointer_to(address: u64) -> Constant {
    Constant::new(Type::PTR, Literal::Other(format!("inttoptr (i64 {address} to ptr)").into()))
}

impl FunctionBuilder {
    /// The six arguments of `mmap` on the stack, in words of 64 bits. The file and the offset are zero.
    fn list_of(&mut self, arguments: &[Operand]) -> Operand {
        let list =
            self.add(Op::Alloca { allocated: Type::array(6, Type::PTR), align: Some(8) }, &Type::PTR, Vec::new());
        let zero = Operand::from(Constant::zero(&Type::PTR));
        for (offset, argument) in (0..).step_by(8).zip(arguments.iter().chain([&zero, &zero])) {
            let place = self.displace(&list, offset);
            self.store(argument.clone(), place, 8);
        }
        list
    }
}
