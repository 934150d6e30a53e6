//! Makes the machine that runs a program the one that it was compiled for, and says where the two differ.

mod emulation;
mod features;
mod instructions;
mod riscv;
mod vscale;
mod x86;

pub use self::{
    emulation::Emulation,
    features::{Cpu, Cpus},
    instructions::InstructionJudge,
    vscale::VscaleBounds,
};
