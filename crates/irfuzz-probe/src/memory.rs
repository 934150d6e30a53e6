//! Mappings that last as long as the process, and page protection.

use std::{arch::asm, num::NonZeroUsize, ops::Range, ptr::NonNull};

use nix::sys::mman::{MRemapFlags, MapFlags, MmapAdvise, ProtFlags, madvise, mmap_anonymous, mprotect, mremap, munmap};

use crate::Error;

const PAGE: usize = 4096;
const HUGE_PAGE: usize = 2 << 20;
const EVERY_ACCESS: ProtFlags = ProtFlags::PROT_READ.union(ProtFlags::PROT_WRITE).union(ProtFlags::PROT_EXEC);

/// How far a 32-bit displacement reaches.
const REACH: usize = i32::MAX as usize;

pub fn whole_pages(bytes: usize) -> usize {
    bytes.max(1).next_multiple_of(PAGE)
}

fn map(at: usize, length: usize, protection: ProtFlags, flags: MapFlags) -> nix::Result<usize> {
    let length = NonZeroUsize::new(whole_pages(length)).expect("at least one page");
    // SAFETY: no caller passes `MAP_FIXED`, so no existing mapping is replaced.
    unsafe { mmap_anonymous(NonZeroUsize::new(at), length, protection, flags | MapFlags::MAP_NORESERVE) }
        .map(|address| address.as_ptr() as usize)
}

/// Zeroed memory that forked children share. It costs nothing until it is touched.
pub fn shared(length: usize) -> Result<usize, Error> {
    map(0, length, ProtFlags::PROT_READ | ProtFlags::PROT_WRITE, MapFlags::MAP_SHARED)
        .map_err(Error::system("map shared memory"))
}

/// Zeroed, inaccessible memory within reach of all of a loaded library.
pub fn reserve_near(library: Range<usize>, length: usize) -> Result<usize, Error> {
    let step = whole_pages(length);
    let flags = MapFlags::MAP_PRIVATE | MapFlags::MAP_FIXED_NOREPLACE;
    (1..REACH.saturating_sub(library.len()) / step)
        .find_map(|n| map(library.start.checked_sub(n * step)?, length, ProtFlags::PROT_NONE, flags).ok())
        .ok_or(Error::System { action: "reserve memory near the library", cause: nix::Error::ENOMEM })
}

/// Allows every kind of access to the pages that `range` touches.
pub fn unprotect(range: Range<usize>) -> Result<(), Error> {
    let start = range.start - range.start % PAGE;
    let address = NonNull::new(start as *mut _).expect("nothing is mapped at zero");
    // SAFETY: granting access takes none away from code that uses these pages.
    unsafe { mprotect(address, range.end - start, EVERY_ACCESS) }.map_err(Error::system("make the library writable"))
}

/// Moves the bytes of a range into huge pages at the same addresses, as far as whole ones fit and the kernel has any.
///
/// Breakpoints make a private copy of nearly every page of code. A fork copies the table of those pages, and an exit
/// takes it down, which would be most of the cost of a crash.
///
/// # Safety
/// The range must be readable, and no other thread may write to it.
pub unsafe fn move_to_huge_pages(range: Range<usize>) -> nix::Result<()> {
    let start = range.start.next_multiple_of(HUGE_PAGE);
    let end = range.end - range.end % HUGE_PAGE;
    let Some(length) = end.checked_sub(start).filter(|&length| length > 0) else { return Ok(()) };
    let pointer = |address: usize| NonNull::new(address as *mut _).expect("nothing is mapped at zero");
    let room = map(0, length + HUGE_PAGE, EVERY_ACCESS, MapFlags::MAP_PRIVATE)?;
    let copy = pointer(room.next_multiple_of(HUGE_PAGE));
    // SAFETY: the copy lies within the new mapping. It has the same bytes when it takes the place of the old pages.
    unsafe {
        let moved = madvise(copy, length, MmapAdvise::MADV_HUGEPAGE).and_then(|()| {
            // AddressSanitizer would object to a `memcpy` of the gaps between variables.
            asm!("rep movsb", inout("rdi") copy.as_ptr() => _, inout("rsi") start => _, inout("rcx") length => _);
            mremap(copy, length, length, MRemapFlags::MREMAP_MAYMOVE | MRemapFlags::MREMAP_FIXED, Some(pointer(start)))
        });
        munmap(pointer(room), length + HUGE_PAGE).and(moved.map(drop))
    }
}
