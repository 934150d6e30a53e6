//! Shared libraries that are loaded into this process for the rest of its life, and treated as one.

use std::{error::Error as _, ffi::c_void, ops::Range, path::Path, ptr};

use libloading::os::unix::{self, RTLD_GLOBAL, RTLD_NOW};

use crate::{Error, Image};

pub struct Library {
    handles: Vec<&'static unix::Library>,
    image: Image,
    pub(crate) placement: Placement,
}

impl Library {
    /// # Safety
    /// The library's initialisers run, so it must be one that the caller trusts.
    pub unsafe fn load(path: &Path) -> Result<Self, Error> {
        // SAFETY: by the caller's promise.
        unsafe { Self::load_all(&[path]) }
    }

    /// Each file must come after those of the others that it needs.
    ///
    /// # Safety
    /// As for [`load`](Self::load).
    pub unsafe fn load_all(paths: &[impl AsRef<Path>]) -> Result<Self, Error> {
        // The files are mapped last. Their debug information would otherwise push the libraries gigabytes apart.
        // SAFETY: by the caller's promise.
        let loaded = paths.iter().map(|path| unsafe { open(path.as_ref()) });
        let (handles, bases): (Vec<_>, Vec<_>) = loaded.collect::<Result<_, _>>()?;
        let image = Image::open_all(paths)?;
        Ok(Self { handles, placement: Placement(image.file_ranges().zip(bases).collect()), image })
    }

    pub fn image(&self) -> &Image {
        &self.image
    }

    /// The address of an exported symbol.
    pub fn export(&self, name: &str) -> Option<*const c_void> {
        // SAFETY: the symbol is only taken as an address.
        self.handles.iter().find_map(|handle| unsafe { handle.get::<*const c_void>(name) }.ok().map(|symbol| *symbol))
    }

    /// Where an address of the image is in this process.
    pub fn address(&self, in_image: usize) -> usize {
        self.placement.address(in_image)
    }

    /// Where the first file is loaded.
    pub fn base(&self) -> usize {
        self.address(0)
    }
}

/// Gives a library's handle and its load address.
///
/// # Safety
/// The library's initialisers run.
unsafe fn open(path: &Path) -> Result<(&'static unix::Library, usize), Error> {
    let failed = |cause: String| Error::Load { path: path.into(), cause };
    // Its symbols are global, so that all files agree on the address of an inline variable.
    // SAFETY: the caller trusts the initialisers, and the library is never unloaded.
    let handle = unsafe { unix::Library::open(Some(path), RTLD_NOW | RTLD_GLOBAL) }
        .map_err(|error| failed(error.source().map_or_else(|| error.to_string(), ToString::to_string)))?
        .into_raw();
    let mut link_map: *const usize = ptr::null();
    // SAFETY: `handle` is open, and came from `into_raw`. The first field of a `link_map` is the load address.
    unsafe {
        if libc::dlinfo(handle, libc::RTLD_DI_LINKMAP, (&raw mut link_map).cast()) != 0 {
            return Err(failed("the loader does not tell its address".into()));
        }
        Ok((Box::leak(Box::new(unix::Library::from_raw(handle))), *link_map))
    }
}

/// For each file: its addresses in the image, and where it is loaded. Its methods run in signal handlers.
#[derive(Clone, Default)]
pub(crate) struct Placement(Vec<(Range<usize>, usize)>);

impl Placement {
    pub fn address(&self, in_image: usize) -> usize {
        let (range, base) = &self.0[self.0.partition_point(|(range, _)| range.start <= in_image) - 1];
        base + (in_image - range.start)
    }

    /// The address in the image, if it is the library's.
    pub fn in_image(&self, address: usize) -> Option<u32> {
        let (range, base) = self.0.iter().find(|(range, base)| address.wrapping_sub(*base) < range.len())?;
        (range.start + (address - base)).try_into().ok()
    }

    /// From the lowest of the files in this process to the end of the highest.
    pub fn extent(&self) -> Range<usize> {
        let start = self.0.iter().map(|(_, base)| *base).min().unwrap_or(0);
        start..self.0.iter().map(|(range, base)| base + range.len()).max().unwrap_or(0)
    }
}
