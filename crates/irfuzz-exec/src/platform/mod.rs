//! The architectures whose code can be run. One more is one row of `table.rs`.

mod row;
mod table;

use irfuzz_ir::{Architecture, Attribute, Module, Op};

pub use self::row::{Abi, Mapping, Platform, RunnerKind, System, SystemCalls, WASM_CALLS};
use self::table::PLATFORMS;

/// What the program's entry point is called.
pub const START: &str = "irfuzz_start";
pub const SYSTEM_CALL: &str = "irfuzz_system";

/// The routines that Windows has for touching each page of a large frame. Linux needs no such thing, but those of
/// 32-bit code also move the stack pointer.
const STACK_PROBES: [(&str, &[&str], &str); 3] = [
    ("x86_64", &["__chkstk", "___chkstk_ms"], "ret"),
    ("aarch64", &["__chkstk"], "ret"),
    ("i686", &["_chkstk", "_alloca"], "negl %eax; leal 4(%esp,%eax), %eax; xchgl %eax, %esp; jmp *(%eax)"),
];

/// Whether a platform is known for a normal triple. Its emulator may be missing.
pub fn can_run(triple: &str) -> bool {
    Platform::of(triple).is_some()
}

pub fn names() -> String {
    PLATFORMS.iter().filter(|it| it.abi.system == System::Elf).map(|it| it.name).collect::<Vec<_>>().join(", ")
}

impl System {
    /// The system of a triple, unless it has another object format or pointers of an unusual kind.
    fn of(triple: &str) -> Option<Self> {
        let has = |starts: &[&str]| triple.split('-').any(|part| starts.iter().any(|start| part.starts_with(start)));
        let is_elf = |part: &str| {
            ["unknown", "none", "pc", "ibm", "linux", "elf", "gnu", "gnuabi64", "musl"].contains(&part)
                || part.contains("eabi")
                || part.starts_with("android")
                || part.starts_with("wasi")
        };
        match () {
            _ if has(&["arm64e", "macho", "coff"]) => None,
            _ if has(&["darwin", "macos", "ios"]) => Some(Self::Darwin),
            _ if has(&["windows", "win32", "mingw"]) => Some(Self::Windows),
            // The vendor does not matter, where there surely is one.
            _ => triple
                .split('-')
                .skip(if triple.matches('-').count() > 2 { 2 } else { 1 })
                .all(is_elf)
                .then_some(Self::Elf),
        }
    }
}

impl Platform {
    pub fn of(triple: &str) -> Option<&'static Self> {
        let wanted = (Architecture::of(triple)?.name, System::of(triple)?);
        PLATFORMS.iter().find(|it| (it.name, it.abi.system) == wanted)
    }

    /// The triple with which LLVM puts the same code in an object that can be linked here.
    pub fn linkable_triple(&self, triple: &str) -> String {
        if self.abi.system == System::Elf || triple.ends_with("-elf") { triple.into() } else { format!("{triple}-elf") }
    }

    pub fn is_win64(&self) -> bool {
        (self.name, self.abi.system) == ("x86_64", System::Windows)
    }

    /// An emulator with no CPU of the M profile runs most of that profile's code on one of the A profile.
    pub fn cpus_for(&self, triple: &str) -> impl Iterator<Item = &'static str> + use<> {
        let written = triple.split('-').next().unwrap_or_default();
        let is_m_profile =
            self.name == "arm" && written.contains('v') && (written.ends_with('m') || written.contains("m."));
        is_m_profile.then_some("cortex-m55").into_iter().chain(self.cpus.iter().copied())
    }

    pub fn is_x86(&self) -> bool {
        matches!(self.name, "x86_64" | "i686")
    }

    pub fn is_riscv(&self) -> bool {
        self.name.starts_with("riscv")
    }

    pub fn add_start(&self, module: &mut Module, main: &str) {
        add_function(module, START, &self.start.replace("MAIN", main));
        let probes = STACK_PROBES.iter().filter(|(name, ..)| (*name, System::Windows) == (self.name, self.abi.system));
        for (_, names, body) in probes {
            names.iter().for_each(|name| add_function(module, name, body));
        }
    }

    pub fn add_system_call(&self, module: &mut Module) {
        add_function(module, SYSTEM_CALL, self.system);
        if self.is_win64() {
            use_system_v(module);
        }
    }
}

/// Has the driver call Linux, and be called by it, in the way of Linux.
fn use_system_v(driver: &mut Module) {
    let convention = Some(Attribute::from("x86_64_sysvcc"));
    for function in &mut driver.functions {
        if [SYSTEM_CALL, "irfuzz.illegal"].contains(&function.name.as_str()) {
            function.convention.clone_from(&convention);
        }
        for (_, id) in function.positions().collect::<Vec<_>>() {
            let is_system_call = function[id].callee().is_some_and(|name| name.as_str() == SYSTEM_CALL);
            if let (Op::Call(call), true) = (&mut function[id].op, is_system_call) {
                call.convention.clone_from(&convention);
            }
        }
    }
}

/// WebAssembly has no bodies for these, since irfuzz calls the driver and is called by it.
pub fn add_function(module: &mut Module, name: &str, body: &str) {
    if body.is_empty() {
        return;
    }
    module.add_assembly(&format!(".text; .p2align 2; .globl {name}; .type {name}, STT_FUNC"));
    module.add_assembly(&format!("{name}: {body}"));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_fits_an_elf_object_with_the_usual_pointers_can_be_run() {
        let name = |triple| Platform::of(triple).map(|it| it.name);
        assert_eq!(name("thumbv7-unknown-linux-gnueabihf"), Some("arm"));
        assert_eq!(name("powerpc64le"), Some("ppc64le"));
        assert_eq!(name("arm64-apple-macosx14.0"), Some("aarch64"));
        assert_eq!(["aarch64-arm-none-eabi", "x86_64-pc-win32"].map(name), [Some("aarch64"), Some("x86_64")]);
        for triple in
            ["arm64e-apple-macosx", "thumbv7-pc-windows-msvc", "x86_64-unknown-linux-gnux32", "ppcle", "nvptx64"]
        {
            assert_eq!(name(triple), None, "{triple}");
        }
    }
}
