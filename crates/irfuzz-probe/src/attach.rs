//! Instruments a loaded library.

use std::{cell::OnceCell, ops::Range};

use serde::{Deserialize, Serialize};

use crate::{
    ElfSymbol, Error, Image, Library, Probe, Reads,
    breakpoints::{Breakpoints, INT3},
    log::Log,
    marks::Marks,
    memory, signals,
    sweep::{RelativeReference, Sweep, sweep},
    tables::{Tables, decode},
};

/// Far more than the few hundred instructions that read a table.
const MOST_SITES: usize = 1 << 16;

/// Where a probe goes in a library. Finding that out disassembles all of the library, so it is worth saving.
#[derive(Serialize, Deserialize)]
pub struct ProbePlan {
    blocks: Vec<u32>,
    tables: Vec<Range<usize>>,
    references: Vec<RelativeReference>,
    /// The starts of the functions at which a new stretch begins.
    marks: Vec<usize>,
}

impl ProbePlan {
    /// `tables` are constant objects of the library, whose reads are watched.
    ///
    /// `is_user` tells by its name whether a function may take a table's address. The same address in any other function
    /// is the end of the object before the table, and must be left alone.
    ///
    /// `marks` are the functions at which a new [`Stretch`](crate::Stretch) begins. Their second argument is its subject.
    pub fn new(image: &Image, tables: &[ElfSymbol], is_user: fn(&str) -> bool, marks: &[&str]) -> Self {
        let tables = Vec::from_iter(tables.iter().map(|table| table.range.clone()));
        let start = tables.iter().map(|table| table.start).min().unwrap_or_default();
        let end = tables.iter().map(|table| table.end).max().unwrap_or_default();
        let Sweep { blocks, references } = sweep(image, |RelativeReference { target, .. }, function| {
            (start..end).contains(target) && tables.iter().any(|it| it.contains(target)) && is_user(function)
        });
        let marks = image.functions_named(|name| marks.contains(&name)).iter().map(|it| it.range.start).collect();
        Self { blocks, tables, references, marks }
    }
}

impl Probe {
    /// Starts to watch tables. Blocks are not armed yet.
    ///
    /// # Safety
    /// This rewrites the library's code. None of it may be running, and from now on it may run on only one thread at a
    /// time. The plan must be for this library, which must never write to its tables.
    pub unsafe fn attach(library: &Library, plan: ProbePlan, reads: Reads) -> Result<&'static Self, Error> {
        if signals::is_installed() {
            return Err(Error::AlreadyAttached);
        }
        for segment in library.image().segments().ranges() {
            let start = library.address(segment.start);
            memory::unprotect(start..start + segment.len())?;
            // SAFETY: it has just been made readable, and the library runs on one thread. This only saves time.
            let _ = unsafe { memory::move_to_huge_pages(start..start + segment.len()) };
        }
        let ProbePlan { blocks, tables, references, marks } = plan;
        // SAFETY: the sweep found these references in this library, which is now writable and stays loaded.
        let tables = unsafe { Tables::watch(library, &tables, &references, reads)? };
        let mut places = Vec::new();
        for address in marks.into_iter().map(|start| library.address(start)) {
            // Two names may stand for one function.
            if places.iter().any(|&(marked, _)| marked == address) {
                continue;
            }
            // SAFETY: a function starts with an instruction.
            if let Some(moved) = tables.place(&[unsafe { decode(address) }]) {
                // Its block is then never armed, since a breakpoint would replace a breakpoint.
                // SAFETY: it is writable, and `pass_mark` goes on at the moved instruction.
                unsafe { (address as *mut u8).write(INT3) };
                places.push((address, moved));
            }
        }
        let probe = Box::leak(Box::new(Self {
            placement: library.placement.clone(),
            entered: Log::with_capacity(blocks.len())?,
            sites: Log::with_capacity(MOST_SITES)?,
            // SAFETY: the sweep found these instructions in this library, which is now writable and stays loaded.
            breakpoints: unsafe { Breakpoints::new(library.placement.clone(), blocks) },
            tables,
            marks: Marks::new(places)?,
            rearming: OnceCell::new(),
        }));
        signals::install(probe)?;
        Ok(probe)
    }
}
