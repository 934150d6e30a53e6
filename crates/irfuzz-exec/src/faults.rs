//! The instructions that QEMU is known to run wrongly. Code that has one is not blamed on LLVM.

const TABLE: &str = include_str!("faults.txt");

#[derive(Default)]
pub struct Faults(Vec<&'static str>);

impl Faults {
    /// `banner` is what `--version` prints. One with no version in it counts as the oldest.
    pub fn of(emulator: &str, banner: &str) -> Self {
        let major =
            banner.split_once("version ").and_then(|(_, rest)| rest.split('.').next()?.parse().ok()).unwrap_or(0u32);
        let rows = TABLE.lines().filter(|line| !line.starts_with('#')).filter_map(|line| {
            let mut words = line.split_whitespace();
            let architecture = words.next()?;
            let mended = words.next()?.parse().unwrap_or(u32::MAX);
            (emulator.starts_with(architecture) && major < mended).then_some(words)
        });
        Self(rows.flatten().collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn first_in<'a>(&self, assembly: &'a str) -> Option<&'a str> {
        let is_listed = |mnemonic: &&str| {
            self.0.iter().any(|it| it.strip_suffix('*').map_or(it == mnemonic, |start| mnemonic.starts_with(start)))
        };
        let is_within =
            |part: &&str| part.contains('=') && assembly.lines().any(|line| line.replace(' ', "").contains(part));
        let mut first_words = assembly.lines().filter_map(|line| line.split_whitespace().next());
        first_words.find(is_listed).or_else(|| self.0.iter().copied().find(is_within))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fault_counts_only_for_its_architecture_and_versions() {
        let found =
            |emulator, banner| Faults::of(emulator, banner).first_in("f:\n\tmdebr\t%f0, %f2\n\txvcvspsxws 34, 34\n");
        assert_eq!(found("s390x", "qemu-s390x version 7.2.22 (Debian)"), Some("mdebr"));
        assert_eq!(found("ppc64le", "qemu-ppc64le version 7.2.22"), Some("xvcvspsxws"));
        assert_eq!(found("s390x", "qemu-s390x version 10.0.2"), None);
        let hexagon = Faults::of("hexagon", "");
        assert_eq!(
            ["-", "+"].map(|sign| hexagon.first_in(&format!("r2 {sign}= sfmpy(r0,r1)")).is_some()),
            [true, false]
        );
    }
}
