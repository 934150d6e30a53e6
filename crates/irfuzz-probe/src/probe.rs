//! Ties breakpoints, watched tables and their logs together behind a safe interface.

use std::ops::Range;

use crate::{
    Entry, Error, Library, Reads, Symbol,
    breakpoints::Breakpoints,
    log::Log,
    memory, signals,
    sweep::{Sweep, sweep},
    tables::Tables,
};

/// Far more than the few hundred instructions that read a table.
const MOST_SITES: usize = 1 << 16;

/// The tables to watch.
pub struct Watch<'a> {
    /// Constant objects of the library.
    pub tables: &'a [Symbol<'a>],
    /// Tells by its name whether a function may take a table's address. The same address in any other function is
    /// the end of the object before the table, and must be left alone.
    pub is_user: fn(&str) -> bool,
    pub reads: Reads,
}

/// What was reached for the first time.
#[derive(Clone, Debug, Default)]
pub struct Hits {
    /// Positions of basic blocks in address order, below [`Probe::block_count`].
    pub blocks: Vec<u32>,
    pub entries: Vec<Entry>,
    /// The address in the library, relative to its start, at which the process got a fatal signal.
    pub crashed_at: Option<usize>,
    sites: Vec<u32>,
}

/// The instrumentation of one library. The library must run on only one thread at a time.
pub struct Probe {
    base: usize,
    breakpoints: Breakpoints,
    tables: Tables,
    entered: Log,
    sites: Log,
    crashes: Log,
}

impl Probe {
    /// Starts to watch tables. Blocks are not armed yet.
    pub fn attach(library: &Library, watch: &Watch) -> Result<&'static Self, Error> {
        if signals::is_installed() {
            return Err(Error::AlreadyAttached);
        }
        let base = library.base();
        for segment in library.image().segments().ranges() {
            memory::unprotect(base + segment.start..base + segment.end)?;
        }
        let Sweep { blocks, references } = sweep(library.image(), watch.is_user);
        let tables: Vec<Range<usize>> = watch.tables.iter().map(|table| table.range.clone()).collect();
        let probe = Box::leak(Box::new(Self {
            base,
            entered: Log::with_capacity(blocks.len())?,
            sites: Log::with_capacity(MOST_SITES)?,
            crashes: Log::with_capacity(1)?,
            // SAFETY: the sweep found these instructions in this library, which is now writable and stays loaded.
            breakpoints: unsafe { Breakpoints::new(base, blocks) },
            // SAFETY: likewise.
            tables: unsafe { Tables::watch(library, &tables, &references, watch.reads)? },
        }));
        signals::install(probe)?;
        Ok(probe)
    }

    pub fn block_count(&self) -> u32 {
        self.breakpoints.count()
    }

    pub fn arm_all_blocks(&self) {
        (0..self.block_count()).for_each(|block| self.breakpoints.arm(block));
    }

    /// Makes this process report the given blocks and entries once more.
    pub fn rearm(&self, blocks: &[u32], entries: &[Entry]) {
        blocks.iter().for_each(|&block| self.breakpoints.arm(block));
        entries.iter().for_each(|&entry| self.tables.set_seen(entry, false));
    }

    /// Empties the logs that this process shares with its children. The library must not be running in any of them.
    pub fn take(&self) -> Hits {
        Hits {
            blocks: self.entered.take(),
            entries: self.tables.log.take().into_iter().map(|logged| self.tables.entry(logged)).collect(),
            crashed_at: self.crashes.take().first().map(|&offset| offset as usize),
            sites: self.sites.take(),
        }
    }

    /// Treats a child's hits as if this process had made them, so that later children inherit the result.
    pub fn commit(&self, hits: &Hits) {
        hits.blocks.iter().for_each(|&block| self.breakpoints.disarm(block));
        hits.entries.iter().for_each(|&entry| self.tables.set_seen(entry, true));
        for &offset in &hits.sites {
            let site = self.base + offset as usize;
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

    /// Handles a fault, and says where to resume if it was a read of a table. Runs in a signal handler.
    ///
    /// # Safety
    /// `site` must be the instruction that faulted on `accessed`.
    pub(crate) unsafe fn read_table(&self, site: usize, accessed: usize) -> Option<usize> {
        if !self.tables.is_alias(accessed) {
            return None;
        }
        if let Some(offset) = self.offset_of(site).filter(|_| !self.tables.has_stub(site)) {
            self.sites.push(offset);
        }
        // SAFETY: the instruction has just run, so it holds no breakpoint.
        unsafe { self.tables.stub_for(site, &self.breakpoints) }
    }

    /// Runs in a signal handler.
    pub(crate) fn record_crash(&self, address: usize) {
        if let Some(offset) = self.offset_of(address) {
            self.crashes.push(offset);
        }
    }

    fn offset_of(&self, address: usize) -> Option<u32> {
        address.checked_sub(self.base)?.try_into().ok()
    }
}
