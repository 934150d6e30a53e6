//! Finds the newest QEMU for an architecture.

use std::{os::unix::process::CommandExt, path::PathBuf, process::Command};

use crate::{Error, Result};

/// The first version that has `-one-insn-per-tb` in place of `-singlestep`.
const RENAMED_STEPPING: [u32; 2] = [8, 1];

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

    /// Makes it translate one instruction at a time, which leaves its optimiser nothing to do.
    pub fn stepping_option(&self) -> &'static str {
        if self.version < RENAMED_STEPPING { "-singlestep" } else { "-one-insn-per-tb" }
    }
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
