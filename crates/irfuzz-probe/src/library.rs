//! A shared library loaded into this process for the rest of its life.

use std::{error::Error as _, ffi::c_void, path::Path, ptr};

use libloading::os::unix::{self, RTLD_LOCAL, RTLD_NOW};

use crate::{Error, Image};

pub struct Library {
    handle: &'static unix::Library,
    image: Image,
    base: usize,
}

impl Library {
    /// # Safety
    /// The library's initialisers run, so it must be one that the caller trusts.
    pub unsafe fn load(path: &Path) -> Result<Self, Error> {
        let image = Image::open(path)?;
        let failed = |cause: String| Error::Load { path: path.into(), cause };
        // SAFETY: the caller trusts the initialisers, and the library is never unloaded.
        let handle = unsafe { unix::Library::open(Some(path), RTLD_NOW | RTLD_LOCAL) }
            .map_err(|error| failed(error.source().map_or_else(|| error.to_string(), ToString::to_string)))?
            .into_raw();
        let mut link_map: *const usize = ptr::null();
        // SAFETY: `handle` is open. The first field of a `link_map` is the load address.
        let base = unsafe {
            if libc::dlinfo(handle, libc::RTLD_DI_LINKMAP, (&raw mut link_map).cast()) != 0 {
                return Err(failed("the loader does not tell its address".into()));
            }
            *link_map
        };
        // SAFETY: `handle` came from `into_raw` above.
        let handle = Box::leak(Box::new(unsafe { unix::Library::from_raw(handle) }));
        Ok(Self { handle, image, base })
    }

    pub fn image(&self) -> &Image {
        &self.image
    }

    /// The address of an exported symbol.
    pub fn export(&self, name: &str) -> Option<*const c_void> {
        // SAFETY: the symbol is only taken as an address.
        unsafe { self.handle.get::<*const c_void>(name) }.ok().map(|symbol| *symbol)
    }

    /// What to add to an address in the image.
    pub fn base(&self) -> usize {
        self.base
    }
}
