//! Finds the newest QEMU for an architecture, and asks it which CPUs it takes.

use std::{collections::BTreeMap, os::unix::process::CommandExt, path::PathBuf, process::Command, sync::Mutex};

use crate::{Error, Result};

/// The first version that has `-one-insn-per-tb` in place of `-singlestep`.
const RENAMED_STEPPING: [u32; 2] = [8, 1];

/// What each emulator has said of each value of `-cpu`.
static COMPLAINTS: Mutex<BTreeMap<(PathBuf, String), Vec<u8>>> = Mutex::new(BTreeMap::new());

pub struct Emulator {
    pub path: PathBuf,
    /// The major and the minor one. They are zero if it does not tell.
    pub version: [u32; 2],
}

impl Emulator {
    /// Of those with the newest version, the first on the path is taken.
    pub fn find(architecture: &str) -> Result<Self> {
        // Debian has the first two, and conda-forge the third.
        let names = ["qemu-ARCH", "qemu-ARCH-static", "qemu-execve-ARCH"].map(|it| it.replace("ARCH", architecture));
        let mut found = Vec::new();
        for path in names.iter().flat_map(which::which_all).flatten() {
            let banner = Command::new(&path).arg("--version").process_group(0).output()?.stdout;
            found.push(Self { path, version: version_in(&String::from_utf8_lossy(&banner)) });
        }
        found.into_iter().rev().max_by_key(|it| it.version).ok_or_else(|| Error::NoEmulator(names[0].clone()))
    }

    /// Whether it has nothing against a CPU's properties. `VLEN` and `VBYTES` may stand in them.
    pub fn takes_cpu(&self, cpu: &str) -> Result<bool> {
        let model = cpu.split(',').next().unwrap_or_default();
        Ok(self.complaint(&with_vscale(cpu, 2))? == self.complaint(model)?)
    }

    /// QEMU makes its CPU before it finds that the program is none.
    fn complaint(&self, cpu: &str) -> Result<Vec<u8>> {
        let key = (self.path.clone(), cpu.to_owned());
        let mut complaints = COMPLAINTS.lock().expect("no thread panics with it");
        if !complaints.contains_key(&key) {
            let output = Command::new(&self.path).args(["-cpu", cpu, "/dev/null"]).process_group(0).output()?;
            complaints.insert(key.clone(), output.stderr);
        }
        Ok(complaints[&key].clone())
    }

    /// Makes it translate one instruction at a time, which leaves its optimiser nothing to do.
    pub fn stepping_option(&self) -> &'static str {
        if self.version < RENAMED_STEPPING { "-singlestep" } else { "-one-insn-per-tb" }
    }
}

/// Fills in the lengths of vector registers in a value of `-cpu`.
pub fn with_vscale(cpu: &str, vscale: u32) -> String {
    cpu.replace("VLEN", &(64 * vscale).to_string()).replace("VBYTES", &(16 * vscale).to_string())
}

fn version_in(banner: &str) -> [u32; 2] {
    let mut numbers = banner.split_once("version ").map_or("", |(_, rest)| rest).split('.');
    [(); 2].map(|()| numbers.next().and_then(|it| it.parse().ok()).unwrap_or(0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_version_is_read_from_the_banner() {
        assert_eq!(version_in("qemu-s390x version 7.2.22 (Debian 1:7.2+dfsg-7)"), [7, 2]);
        assert_eq!(version_in("usage: qemu"), [0, 0]);
    }
}
