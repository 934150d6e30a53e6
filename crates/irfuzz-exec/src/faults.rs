//! The instructions that QEMU is known to run wrongly. Code that has one is not blamed on LLVM.

const TABLE: &str = include_str!("faults.txt");

#[derive(Default)]
pub struct Faults(Vec<&'static str>);

impl Faults {
    /// Takes QEMU's major version.
    pub fn of(emulator: &str, major: u32) -> Self {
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

    pub fn all_in<'a>(&self, assembly: &'a str) -> Vec<&'a str> {
        let is_listed = |mnemonic: &&str| {
            self.0.iter().any(|it| it.strip_suffix('*').map_or(it == mnemonic, |start| mnemonic.starts_with(start)))
        };
        let is_within =
            |part: &&str| part.contains('=') && assembly.lines().any(|line| line.replace(' ', "").contains(part));
        let first_words = assembly.lines().filter_map(|line| line.split_whitespace().next());
        first_words.filter(is_listed).chain(self.0.iter().copied().filter(is_within)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fault_counts_only_for_its_architecture_and_versions() {
        let found =
            |emulator, major| Faults::of(emulator, major).all_in("f:\n\tmdebr\t%f0, %f2\n\txvcvspsxws 34, 34\n");
        assert_eq!(found("s390x", 7), ["mdebr"]);
        assert_eq!(found("ppc64le", 7), ["xvcvspsxws"]);
        assert!(found("s390x", 10).is_empty());
        let hexagon = Faults::of("hexagon", 0);
        assert_eq!(["-", "+"].map(|sign| hexagon.all_in(&format!("r2 {sign}= sfmpy(r0,r1)")).len()), [1, 0]);
    }
}
