//! Watches reads of constant tables.
//!
//! The library's references to each table are pointed at an unreadable alias. A read then faults, which reveals
//! the reading instruction: a *site*. It gets a stub that logs the offset and reads from a copy. Where there is
//! room, the site is overwritten with a jump to its stub, so that it faults only once.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    ops::Range,
    ptr, slice,
};

use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction};

use crate::{
    Error, Library,
    breakpoints::Breakpoints,
    library::Placement,
    log::Log,
    memory,
    stub::{self, Layout},
    sweep::RelativeReference,
};

const STUB_SPACE: usize = 4 << 20;
const LONGEST_INSTRUCTION: usize = 15;
const JUMP: u8 = 0xe9;
const JUMP_LENGTH: usize = 5;
/// How many entries a run may log a second time. Stubs do not test the log for room, so this must be bounded.
const REPEATS: usize = 32 << 20;
/// Room after each table for a wide read that starts on its last byte.
const GAP: usize = 64;

/// How reads of a table are caught. Both ways give the same result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Reads {
    /// A site faults once, and is then patched.
    #[default]
    Patched,
    /// Every read faults. This is slow, and serves to check the patches.
    Faulting,
}

/// A place where a read started.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entry {
    /// A position in the list of tables that the probe was given.
    pub table: usize,
    pub offset: u32,
}

pub struct Tables {
    layout: Layout,
    /// Where each table starts within the alias.
    starts: Vec<usize>,
    /// The library's own code. Sites outside it, such as the C library's `memcpy`, are never patched.
    patchable: Placement,
    pub log: Log,
    stubs: RefCell<BTreeMap<usize, usize>>,
    free_stub_space: Cell<(usize, usize)>,
}

impl Tables {
    /// # Safety
    /// `tables` must be constant data of `library`, `references` its `lea` instructions, and all of it writable.
    pub unsafe fn watch(
        library: &Library,
        tables: &[Range<usize>],
        references: &[RelativeReference],
        reads: Reads,
    ) -> Result<Self, Error> {
        let mut starts = Vec::new();
        let mut used = 0;
        for table in tables {
            starts.push(used);
            used += (table.len() + GAP).next_multiple_of(GAP);
        }
        let span = memory::whole_pages(used);
        let alias = memory::reserve_near(library.placement.extent(), 3 * span + STUB_SPACE)?;
        let copy = alias + span;
        let seen = alias + 2 * span;
        let stubs = alias + 3 * span;
        memory::unprotect(copy..stubs + STUB_SPACE)?;

        for (table, start) in tables.iter().zip(&starts) {
            // SAFETY: the caller vouches for the table, and the copy was sized for it above.
            unsafe { ptr::copy(library.address(table.start) as *const u8, (copy + start) as *mut u8, table.len()) };
        }
        // A compiler may fold a constant offset into a reference, so it need not point at the table's start.
        let aliased = |target: usize| {
            let table = tables.iter().position(|table| table.contains(&target))?;
            Some(alias + starts[table] + target - tables[table].start)
        };
        for reference in references {
            if let Some(address) = aliased(reference.target) {
                let end = library.address(reference.end);
                // SAFETY: these four bytes are the displacement of a `lea`, and the alias is within its reach.
                unsafe { ((end - 4) as *mut i32).write_unaligned(address.wrapping_sub(end) as i32) };
            }
        }
        // A library that lets its symbols be interposed finds its tables through pointers.
        for slot in library.image().offset_table_slots() {
            let slot = library.address(slot) as *mut usize;
            // SAFETY: the loader wrote a pointer there.
            let target = library.placement.in_image(unsafe { slot.read_unaligned() });
            if let Some(address) = target.and_then(|target| aliased(target as usize)) {
                // SAFETY: as above, and the caller made it writable.
                unsafe { slot.write_unaligned(address) };
            }
        }

        let log = Log::with_capacity(span + REPEATS)?;
        Ok(Self {
            layout: Layout { alias, span, seen, log: log.address() },
            starts,
            patchable: if reads == Reads::Patched { library.placement.clone() } else { Placement::default() },
            log,
            stubs: RefCell::default(),
            free_stub_space: Cell::new((stubs, STUB_SPACE)),
        })
    }

    /// Runs in signal handlers.
    pub fn is_alias(&self, address: usize) -> bool {
        address.wrapping_sub(self.layout.alias) < self.layout.span
    }

    /// The entry that a logged offset stands for.
    pub fn entry(&self, logged: u32) -> Entry {
        let table = self.starts.partition_point(|&start| start <= logged as usize) - 1;
        Entry { table, offset: logged - self.starts[table] as u32 }
    }

    /// Makes the entries from a position in the log on count as unread. Runs in signal handlers.
    pub fn forget_since(&self, start: usize) {
        if self.log.len() < REPEATS {
            for logged in self.log.since(start) {
                // SAFETY: stubs log only offsets below `span`, and `seen` is a writable mapping of that many bytes.
                unsafe { ((self.layout.seen + logged as usize) as *mut u8).write(0) };
            }
        }
    }

    /// Changes what this process reads at the start of a table.
    pub fn overwrite(&self, table: usize, bytes: &[u8]) {
        let start = self.starts[table];
        let end = self.starts.get(table + 1).copied().unwrap_or(self.layout.span);
        assert!(bytes.len() <= end - start, "the table is too short");
        // SAFETY: the copy follows the alias, is writable, and has room as shown above.
        unsafe { ptr::copy(bytes.as_ptr(), (self.layout.alias + self.layout.span + start) as *mut u8, bytes.len()) };
    }

    pub fn has_stub(&self, site: usize) -> bool {
        self.stubs.borrow().contains_key(&site)
    }

    /// The address of the site's stub, which is made and patched in if there is none yet.
    ///
    /// Runs in a signal handler and allocates. That is safe because the interrupted code was reading a table, so
    /// it was not inside the allocator.
    ///
    /// # Safety
    /// `site` must be an instruction that has faulted on the alias, and must not hold a breakpoint.
    pub unsafe fn stub_for(&self, site: usize, breakpoints: &Breakpoints) -> Option<usize> {
        if let Some(&stub) = self.stubs.borrow().get(&site) {
            return Some(stub);
        }
        // SAFETY: the caller vouches for `site`.
        let read = Some(unsafe { decode(site) }).filter(stub::may_read_table)?;
        let window = self.patchable.in_image(site).and_then(|_| room_for_jump(read, breakpoints));
        let stub = self.place(window.as_deref().unwrap_or(&[read]))?;
        if window.is_some() {
            // SAFETY: the stub does the work of all five bytes, and nothing jumps into the middle of them.
            unsafe {
                (site as *mut u8).write(JUMP);
                ((site + 1) as *mut i32).write_unaligned(stub.wrapping_sub(site + JUMP_LENGTH) as i32);
            }
        }
        self.stubs.borrow_mut().insert(site, stub);
        Some(stub)
    }

    /// Assembles a stub, and gives its address.
    pub fn place(&self, instructions: &[Instruction]) -> Option<usize> {
        let (address, free) = self.free_stub_space.get();
        let code = self.layout.assemble(instructions, address).ok()?;
        self.free_stub_space.set((address + code.len(), free.checked_sub(code.len())?));
        // SAFETY: the subtraction above shows that the code fits in the unused part of the stub space.
        unsafe { ptr::copy(code.as_ptr(), address as *mut u8, code.len()) };
        Some(address)
    }
}

/// `read` and as many of its successors as a jump would cover, if they can all be moved.
fn room_for_jump(read: Instruction, breakpoints: &Breakpoints) -> Option<Vec<Instruction>> {
    let mut window = vec![read];
    let mut last = read;
    loop {
        // A moved call would leave the stub's address on the stack, where no unwinder could follow it.
        if matches!(last.flow_control(), FlowControl::Call | FlowControl::IndirectCall) {
            return None;
        }
        if last.next_ip() >= read.ip() + JUMP_LENGTH as u64 {
            return Some(window);
        }
        if last.flow_control() != FlowControl::Next || breakpoints.starting_at(last.next_ip() as usize).is_some() {
            return None;
        }
        // SAFETY: control falls through from `last`, so an instruction follows it.
        last = unsafe { decode(last.next_ip() as usize) };
        window.push(last);
    }
}

/// # Safety
/// `address` must be the start of an instruction in this process.
pub unsafe fn decode(address: usize) -> Instruction {
    // SAFETY: the decoder stops at the end of the instruction, and a library's code is followed by its data.
    let code = unsafe { slice::from_raw_parts(address as *const u8, LONGEST_INSTRUCTION) };
    Decoder::with_ip(64, code, address as u64, DecoderOptions::NONE).decode()
}
