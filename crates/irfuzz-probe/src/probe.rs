//! Ties breakpoints, watched tables and their logs together behind a safe interface.

use std::cell::OnceCell;

use crate::{
    Entry, Error, Stretch, breakpoints::Breakpoints, library::Placement, log::Log, marks::Marks, rearming::Rearming,
    tables::Tables,
};

/// What a run reached.
#[derive(Clone, Debug, Default)]
pub struct Hits {
    /// Positions of basic blocks in address order, below [`Probe::block_count`].
    pub blocks: Vec<u32>,
    pub entries: Vec<Entry>,
    pub stretches: Vec<Stretch>,
    sites: Vec<u32>,
}

/// The instrumentation of one library. The library must run on only one thread at a time.
pub struct Probe {
    pub(crate) placement: Placement,
    pub(crate) breakpoints: Breakpoints,
    pub(crate) tables: Tables,
    pub(crate) marks: Marks,
    pub(crate) entered: Log,
    pub(crate) sites: Log,
    pub(crate) rearming: OnceCell<Rearming>,
}

impl Probe {
    pub fn block_count(&self) -> u32 {
        self.breakpoints.count()
    }

    /// The address of each block in the image.
    pub fn block_starts(&self) -> &[u32] {
        self.breakpoints.starts()
    }

    pub fn arm_all_blocks(&self) {
        self.arm_blocks(0..self.block_count());
    }

    pub fn arm_blocks(&self, blocks: impl IntoIterator<Item = u32>) {
        blocks.into_iter().filter(|&block| block < self.block_count()).for_each(|block| self.breakpoints.arm(block));
    }

    /// Has each stretch report these blocks, even if an earlier one has entered them. Only the first call counts.
    pub fn rearm_at_marks(&self, mut blocks: Vec<u32>) -> Result<(), Error> {
        blocks.retain(|&block| block < self.block_count());
        let _ = self.rearming.set(Rearming::new(blocks)?);
        Ok(())
    }

    /// Names the next subject of the coming run.
    pub fn add_subject(&self, address: usize) {
        self.marks.add_subject(address);
    }

    /// Grows with each mark that the run reaches, in any process.
    pub fn progress(&self) -> usize {
        self.marks.progress()
    }

    /// Makes this process read other bytes at the start of a table.
    pub fn overwrite_table(&self, table: usize, bytes: &[u8]) {
        self.tables.overwrite(table, bytes);
    }

    /// Makes a function of the library jump to `hook` in this process, which gets its first argument.
    ///
    /// # Safety
    /// `function` must be the start of one, with 12 bytes or more, that is not running.
    pub unsafe fn divert(&self, function: *const std::ffi::c_void, hook: extern "C" fn(usize) -> !) {
        let jump = [&[0x48, 0xb8][..], &(hook as usize).to_le_bytes(), &[0xff, 0xe0]].concat();
        // SAFETY: by the caller's promise, and `attach` made the code writable. These are `mov rax, hook; jmp rax`.
        unsafe { function.cast_mut().cast::<u8>().copy_from(jump.as_ptr(), jump.len()) };
    }

    /// Empties the logs that this process shares with its children. The library must not be running in any of them.
    pub fn take(&self) -> Hits {
        Hits {
            stretches: self.marks.take(self.entered.len(), self.tables.log.len()),
            blocks: self.entered.take(),
            entries: self.tables.log.take().into_iter().map(|logged| self.tables.entry(logged)).collect(),
            sites: self.sites.take(),
        }
    }

    /// Treats a child's blocks as if this process had entered them, so that later children inherit the result.
    pub fn commit(&self, hits: &Hits) {
        hits.blocks.iter().for_each(|&block| self.breakpoints.disarm(block));
        for &offset in &hits.sites {
            let site = self.placement.address(offset as usize);
            if !self.breakpoints.starting_at(site).is_some_and(|block| self.breakpoints.is_armed(block)) {
                // SAFETY: only `read_table` logs sites, and the test above rules out a breakpoint.
                unsafe { self.tables.stub_for(site, &self.breakpoints) };
            }
        }
    }

    /// Handles a breakpoint at `address`, and says where to resume if it is ours. Runs in a signal handler.
    pub(crate) fn enter_block(&self, address: usize) -> Option<usize> {
        let block = self.breakpoints.starting_at(address).filter(|&block| self.breakpoints.is_armed(block))?;
        self.breakpoints.disarm(block);
        self.entered.push(block);
        Some(address)
    }

    /// Like `enter_block`, for a mark. Runs in a signal handler.
    pub(crate) fn pass_mark(&self, address: usize, argument: usize) -> Option<usize> {
        let moved = self.marks.resumption(address)?;
        self.tables.forget_since(self.marks.note(argument, self.entered.len(), self.tables.log.len()));
        self.rearming.get().inspect(|rearming| rearming.arm(&self.breakpoints));
        Some(moved)
    }

    /// Handles a fault, and says where to resume if it was a read of a table. Runs in a signal handler.
    ///
    /// # Safety
    /// `site` must be the instruction that faulted on `accessed`.
    pub(crate) unsafe fn read_table(&self, site: usize, accessed: usize) -> Option<usize> {
        if !self.tables.is_alias(accessed) {
            return None;
        }
        if let Some(offset) = self.placement.in_image(site).filter(|_| !self.tables.has_stub(site)) {
            self.sites.push(offset);
        }
        // SAFETY: the instruction has just run, so it holds no breakpoint.
        unsafe { self.tables.stub_for(site, &self.breakpoints) }
    }
}
