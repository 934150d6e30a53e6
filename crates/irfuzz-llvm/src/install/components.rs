//! LLVM as one file for each component: archives, or the shared libraries of `BUILD_SHARED_LIBS=ON`.
//!
//! The files themselves say what there is, so this needs no `llvm-config`, and takes any backend by any name.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use super::{FindError, open, prefix_of};

/// The components that we call, besides the backends. `ninja llc` builds all that its LLVM has of them.
const CALLED: [&str; 7] = ["Core", "Analysis", "BitWriter", "CodeGen", "IRReader", "Passes", "Target"];
const BACKEND_PARTS: [&str; 5] = ["Info", "Desc", "CodeGen", "AsmParser", "Disassembler"];
/// `ninja llc` builds neither this nor the backends' disassemblers. Without them no oracle reads machine code.
const DISASSEMBLER: &str = "MCDisassembler";

pub struct Components {
    pub directory: PathBuf,
    extension: &'static str,
    /// Such as `X86CodeGen` for `libLLVMX86CodeGen.a`.
    names: BTreeSet<String>,
}

impl Components {
    /// The component libraries with this extension, if the directory has any.
    pub fn find(directory: &Path, extension: &'static str) -> Option<Self> {
        let name = |entry: fs::DirEntry| {
            let file = entry.file_name().into_string().ok().filter(|_| entry.path().exists())?;
            Some(file.strip_prefix("libLLVM")?.strip_suffix(extension)?.strip_suffix('.')?.to_owned())
        };
        let names: BTreeSet<_> = fs::read_dir(directory).ok()?.flatten().filter_map(name).collect();
        names.contains("Core").then(|| Self { directory: directory.into(), extension, names })
    }

    fn path(&self, name: &str) -> PathBuf {
        self.directory.join(format!("libLLVM{name}.{}", self.extension))
    }

    pub fn core(&self) -> PathBuf {
        self.path("Core")
    }

    pub fn all(&self) -> Vec<PathBuf> {
        self.names.iter().map(|name| self.path(name)).collect()
    }

    /// A backend that was taken out of `LLVM_TARGETS_TO_BUILD` leaves its old files behind, and those do not count.
    fn backends(&self) -> Vec<&str> {
        let list = fs::read_to_string(prefix_of(&self.directory).join("include/llvm/Config/Targets.def")).ok();
        let configured = list.filter(|list| list.contains("\nLLVM_TARGET("));
        let is_configured =
            |name| configured.as_ref().is_none_or(|list| list.contains(&format!("LLVM_TARGET({name})")));
        let named = self.names.iter().filter_map(|name| name.strip_suffix("CodeGen"));
        named.filter(|name| self.names.contains(&format!("{name}Info")) && is_configured(name.to_owned())).collect()
    }

    pub fn has_backend(&self) -> bool {
        !self.backends().is_empty()
    }

    /// The files whose functions we call.
    pub fn roots(&self) -> Vec<PathBuf> {
        let of_backends = self.backends().into_iter().flat_map(|it| BACKEND_PARTS.map(|part| format!("{it}{part}")));
        let names = CALLED.into_iter().chain([DISASSEMBLER]).map(String::from).chain(of_backends);
        names.filter(|name| self.names.contains(name)).map(|name| self.path(&name)).collect()
    }

    pub fn is_newer_than(&self, file: &Path) -> bool {
        let modified = |path: &Path| fs::metadata(path).and_then(|file| file.modified()).ok();
        self.all().iter().any(|component| modified(component) > modified(file))
    }

    /// The shared libraries that we call and those of LLVM's that they need, each after its dependencies.
    pub fn in_load_order(&self) -> Result<Vec<PathBuf>, FindError> {
        let mut seen = BTreeSet::new();
        let mut ordered = Vec::new();
        self.roots().iter().try_for_each(|root| self.visit(root, &mut seen, &mut ordered))?;
        Ok(ordered)
    }

    fn visit(&self, library: &Path, seen: &mut BTreeSet<PathBuf>, ordered: &mut Vec<PathBuf>) -> Result<(), FindError> {
        let file = fs::canonicalize(library).map_err(|cause| FindError::Unreadable { path: library.into(), cause })?;
        if seen.insert(file.clone()) {
            let image = open(std::slice::from_ref(&file))?;
            for name in image.dependencies().into_iter().filter(|name| name.starts_with("libLLVM")) {
                self.visit(&self.directory.join(name), seen, ordered)?;
            }
            ordered.push(file);
        }
        Ok(())
    }
}
