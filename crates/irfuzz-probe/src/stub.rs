//! Assembles stubs: instructions moved out of the library, with each read of a table logged and sent to its copy.

use iced_x86::{Instruction, InstructionInfoFactory, MemoryOperand, OpAccess, OpKind, Register, code_asm::*};

/// The bytes below the stack pointer that the interrupted function may be using.
const RED_ZONE: i32 = 128;

/// The absolute addresses that a stub needs.
pub struct Layout {
    /// Where the library believes the tables to be. Nothing there can be read.
    pub alias: usize,
    /// The length of the alias. The readable copy follows it directly.
    pub span: usize,
    /// One byte for each offset, set once a read has started there.
    pub seen: usize,
    /// The [`Log`](crate::log::Log) of newly read offsets.
    pub log: usize,
}

impl Layout {
    /// Code for `address` that does what `instructions` did, and then continues after them.
    pub fn assemble(&self, instructions: &[Instruction], address: usize) -> Result<Vec<u8>, IcedError> {
        let mut code = CodeAssembler::new(64)?;
        for original in instructions {
            let mut instruction = *original;
            instruction.set_ip(0);
            if may_read_table(&instruction) {
                self.watched_read(&mut code, instruction)?;
            } else {
                code.add_instruction(instruction)?;
            }
        }
        code.jmp(instructions.last().expect("a stub replaces something").next_ip())?;
        code.assemble(address as u64)
    }

    /// The same instruction may read a table now and other memory later, so its address is tested each time.
    fn watched_read(&self, code: &mut CodeAssembler, read: Instruction) -> Result<(), IcedError> {
        let mut logged = code.create_label();
        let mut elsewhere = code.create_label();
        let mut done = code.create_label();
        save(code)?;
        code.add_instruction(Instruction::with2(iced_x86::Code::Lea_r64_m, Register::RCX, operand(&read))?)?;
        // These two are much faster than `pushfq`, and `restore` undoes them.
        code.lahf()?;
        code.seto(al)?;

        code.mov(rdx, self.alias as u64)?;
        code.sub(rcx, rdx)?;
        code.cmp(rcx, self.span as i32)?;
        code.jae(elsewhere)?;

        code.mov(rdx, self.seen as u64)?;
        code.cmp(byte_ptr(rdx + rcx), 0)?;
        code.jne(logged)?;
        code.mov(byte_ptr(rdx + rcx), 1)?;
        code.push(rsi)?;
        code.mov(rdx, self.log as u64)?;
        code.mov(esi, dword_ptr(rdx))?;
        code.mov(dword_ptr(rdx + rsi * 4 + 4), ecx)?;
        code.inc(dword_ptr(rdx))?;
        code.pop(rsi)?;

        code.set_label(&mut logged)?;
        restore(code)?;
        let mut from_copy = read;
        from_copy.set_memory_displacement64(read.memory_displacement64().wrapping_add(self.span as u64));
        from_copy.set_memory_displ_size(8);
        code.add_instruction(from_copy)?;
        code.jmp(done)?;

        code.set_label(&mut elsewhere)?;
        restore(code)?;
        code.add_instruction(read)?;
        code.set_label(&mut done)?;
        code.nop()
    }
}

/// Whether the instruction only reads its memory operand, through a pointer that could lead to a table.
pub fn may_read_table(instruction: &Instruction) -> bool {
    let Some(operand) = instruction.op_kinds().position(|kind| kind == OpKind::Memory) else { return false };
    let access = InstructionInfoFactory::new().info(instruction).op_access(operand as u32);
    matches!(access, OpAccess::Read | OpAccess::CondRead)
        && !matches!(instruction.memory_base(), Register::RSP | Register::RIP)
        && !matches!(instruction.memory_segment(), Register::FS | Register::GS)
        && !instruction.is_vsib()
}

fn operand(read: &Instruction) -> MemoryOperand {
    let displacement = read.memory_displacement64() as i64;
    let base = read.memory_base();
    let index = read.memory_index();
    let scale = read.memory_index_scale();
    MemoryOperand::with_base_index_scale_displ_size(base, index, scale, displacement, 8)
}

fn save(code: &mut CodeAssembler) -> Result<(), IcedError> {
    code.lea(rsp, rsp - RED_ZONE)?;
    code.push(rax)?;
    code.push(rcx)?;
    code.push(rdx)
}

fn restore(code: &mut CodeAssembler) -> Result<(), IcedError> {
    // Overflows exactly when `seto` stored a one.
    code.add(al, 0x7f)?;
    code.sahf()?;
    code.pop(rdx)?;
    code.pop(rcx)?;
    code.pop(rax)?;
    code.lea(rsp, rsp + RED_ZONE)
}
