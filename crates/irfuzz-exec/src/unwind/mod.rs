//! Unwinds a program's stack from outside it, by the tables that LLVM wrote. So no target needs a C++ library.

mod call_sites;
mod registers;

use gimli::{
    BaseAddresses, CfaRule, EhFrame, Endianity, FrameDescriptionEntry, Pointer, Register, RegisterRule, RunTimeEndian,
    UnwindContext, UnwindSection, UnwindTableRow, Vendor,
};
use irfuzz_ir::Module;
use object::{Object, ObjectSection};

use self::{
    call_sites::{Action, Bytes, action_at},
    registers::{Bank, JUNK_PLACE, PLACE, RegisterFile},
};
use crate::{platform::add_function, process::GuestProcess, stop::Stop};

/// As in `throw.ll`.
const SAVED_BYTES: usize = 2048;
/// Fills the registers that a call may change. A real unwinder leaves anything in them.
const JUNK: u8 = 0xd7;
/// No run of the interpreter goes this deep.
const MOST_FRAMES: usize = 100;
/// Programs lie below this. An AArch64 return address may be signed in the bits above.
const ADDRESS_MASK: u64 = u32::MAX as u64;

pub struct StackUnwinder {
    file: &'static RegisterFile,
    banks: Vec<&'static Bank>,
}

/// The registers of one frame, as they lie in `@irfuzz.registers`.
#[derive(Clone)]
struct Registers<'a> {
    unwinder: &'a StackUnwinder,
    bytes: Vec<u8>,
    endian: RunTimeEndian,
}

impl From<gimli::Error> for Stop {
    fn from(error: gimli::Error) -> Self {
        match error {
            gimli::Error::UnknownPointerEncoding(_)
            | gimli::Error::UnknownAugmentation
            | gimli::Error::UnknownCallFrameInstruction(_) => Self::CannotUnwind(error.to_string()),
            gimli::Error::NoUnwindInfoForAddress => {
                Self::Trapped("an exception in a frame with no unwind table".into())
            }
            _ => Self::Trapped(format!("an exception that meets a malformed table: {error}")),
        }
    }
}

impl StackUnwinder {
    /// The unwinders that a platform may have, the one with the most registers first.
    pub fn candidates(platform: &str) -> impl Iterator<Item = Self> {
        RegisterFile::of(platform).into_iter().flat_map(|file| {
            let with = move |count| Self { file, banks: file.general.iter().chain(&file.optional[..count]).collect() };
            (0..=file.optional.len()).rev().map(with)
        })
    }

    /// What a program needs in order to throw.
    pub fn module(&self) -> Module {
        let mut module = irfuzz_ir::parse(include_str!("throw.ll")).expect("it is valid");
        let [save, restore] = self.file.routines(&self.banks);
        add_function(&mut module, "irfuzz_save", &save);
        add_function(&mut module, "irfuzz_restore", &restore);
        module
    }

    /// Changes the registers that a program has saved at an address into those of the landing pad. That address also
    /// stands for the exception.
    pub fn find_pad(&self, process: &mut GuestProcess, program: &[u8], saved: u64) -> Result<(), Stop> {
        let file = object::File::parse(program).map_err(|error| Stop::CannotUnwind(error.to_string()))?;
        let endian = if file.is_little_endian() { RunTimeEndian::Little } else { RunTimeEndian::Big };
        let pointer_size = if file.is_64() { 8 } else { 4 };
        let section = file.section_by_name(".eh_frame").ok_or(gimli::Error::NoUnwindInfoForAddress)?;
        let bases = BaseAddresses::default().set_eh_frame(section.address());
        let mut tables = EhFrame::new(section.data().unwrap_or_default(), endian);
        tables.set_address_size(pointer_size);
        tables.set_vendor(Vendor::AArch64);
        let from = |address: u64| {
            let rest = |it: object::Section<'_, '_>| {
                let start = usize::try_from(address.checked_sub(it.address())?).ok()?;
                Some(it.file_range()?.0 as usize + start).filter(|_| (start as u64) < it.size())
            };
            Bytes::new(file.sections().find_map(rest).map_or(&[], |start| &program[start..]), endian)
        };

        let mut registers = Registers { unwinder: self, bytes: process.peek(&[(saved, SAVED_BYTES)])?, endian };
        let mut context = UnwindContext::new();
        for _ in 0..MOST_FRAMES {
            let call = (registers.get(self.file.return_address)? & ADDRESS_MASK).saturating_sub(1);
            let entry: FrameDescriptionEntry<_> = tables.fde_for_address(&bases, call, EhFrame::cie_from_offset)?;
            let row = entry.unwind_info_for_address(&tables, &bases, &mut context, call)?;
            let action = match entry.lsda() {
                Some(Pointer::Direct(table)) => action_at(from(table), call - entry.initial_address(), pointer_size)?,
                _ => Action::Pass,
            };
            match action {
                Action::Pass => registers = registers.of_caller(row, process)?,
                Action::Terminate => return Err(Stop::Trapped("an exception from a call that its table omits".into())),
                Action::Land(pad, selector) => {
                    let stack_pointer = registers.get(self.file.stack_pointer)?;
                    registers.set(self.file.stack_pointer, stack_pointer + row.saved_args_size())?;
                    registers.set(self.file.return_address, entry.initial_address() + pad)?;
                    registers.set(self.file.selector, selector as u64)?;
                    self.file.exception.into_iter().try_for_each(|register| registers.set(register, saved))?;
                    registers.bytes[JUNK_PLACE..].fill(JUNK);
                    process.poke(saved, &registers.bytes);
                    return Ok(());
                }
            }
        }
        Err(Stop::Trapped("an exception that unwinds for ever".into()))
    }
}

impl Registers<'_> {
    fn place(&self, number: u16) -> Result<std::ops::Range<usize>, Stop> {
        let bank = self.unwinder.banks.iter().find(|bank| bank.has(number));
        let bank = bank.ok_or_else(|| Stop::CannotUnwind(format!("a table that names the register {number}")))?;
        let start = usize::from(number) * PLACE;
        Ok(start..start + bank.bytes)
    }

    fn get(&self, number: u16) -> Result<u64, Stop> {
        let bytes = &self.bytes[self.place(number)?];
        Ok(self.endian.clone().read_uint(bytes))
    }

    fn set(&mut self, number: u16, value: u64) -> Result<(), Stop> {
        let place = self.place(number)?;
        let mut bytes = value.to_le_bytes()[..place.len()].to_vec();
        if self.endian.is_big_endian() {
            bytes.reverse();
        }
        self.bytes[place].copy_from_slice(&bytes);
        Ok(())
    }

    fn of_caller(&self, row: &UnwindTableRow<usize>, process: &mut GuestProcess) -> Result<Self, Stop> {
        let unknown_rule = || Stop::CannotUnwind("a table with a DWARF expression".into());
        let &CfaRule::RegisterAndOffset { register, offset } = row.cfa() else { return Err(unknown_rule()) };
        let frame = self.get(register.0)?.wrapping_add_signed(offset);
        let RegisterFile { stack_pointer, bias, .. } = *self.unwinder.file;
        let mut caller = self.clone();
        caller.set(stack_pointer, frame.wrapping_sub(bias))?;
        for &(Register(number), ref rule) in row.registers() {
            match *rule {
                // AArch64 notes in this way whether the return address is signed.
                RegisterRule::Undefined | RegisterRule::SameValue | RegisterRule::Constant(_) => {}
                RegisterRule::Register(other) => caller.set(number, self.get(other.0)?)?,
                RegisterRule::Offset(offset) => {
                    let place = self.place(number)?;
                    let saved = process.peek(&[(frame.wrapping_add_signed(offset), place.len())])?;
                    caller.bytes[place].copy_from_slice(&saved);
                }
                _ => return Err(unknown_rule()),
            }
        }
        Ok(caller)
    }
}
