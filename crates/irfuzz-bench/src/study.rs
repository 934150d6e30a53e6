//! The questions that a benchmark can ask, and what the paper answered.

use irfuzz_engine::plan::paper::{self, PaperRow};
use irfuzz_llvm::Target;

use super::Fuzzer::{self, *};

#[derive(Clone, Copy, PartialEq, Eq, strum::Display, strum::EnumMessage, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Study {
    /// irfuzz against the paper's own figures (Table III)
    Paper,
    /// Against other fuzzers (V-A)
    Baselines,
    /// Against generated C (V-B, Table IV)
    EndToEnd,
    /// What each mechanism adds (V-C)
    Ablation,
    /// Where the time goes
    Speed,
}

/// The paper's Table IV: the percent of the table that Csmith read at -O2 and -O3, GrayC at best, and IRFuzzer.
const TABLE_IV: [(&str, [f64; 4]); 3] =
    [("aarch64", [5.2, 5.4, 6.9, 8.9]), ("arm", [4.5, 4.5, 4.5, 5.4]), ("x86_64", [3.5, 3.5, 4.2, 5.9])];

impl Study {
    pub fn title(self) -> &'static str {
        match self {
            Self::Paper => "Against the paper",
            Self::Baselines => "Against other fuzzers",
            Self::EndToEnd => "Against generated C",
            Self::Ablation => "What each mechanism adds",
            Self::Speed => "Speed",
        }
    }

    pub fn targets(self) -> Vec<&'static str> {
        match self {
            Self::Paper | Self::Baselines | Self::Ablation => vec!["paper"],
            Self::EndToEnd | Self::Speed => TABLE_IV.map(|(target, _)| target).into(),
        }
    }

    pub fn fuzzers(self) -> &'static [Fuzzer] {
        match self {
            Self::Paper | Self::Speed => &[Irfuzz],
            Self::Baselines => &[Irfuzz, Fuzzmutate, LlvmStress, Afl, CsmithO2, CsmithO3],
            Self::EndToEnd => &[Irfuzz, CsmithO2, CsmithO3],
            Self::Ablation => &[Irfuzz, Entries, Branches, NoFeedback, PaperOperations],
        }
    }

    /// The percent that the paper gives for this fuzzer's counterpart.
    pub fn published(self, target: &Target, fuzzer: Fuzzer) -> Option<f64> {
        if self == Self::EndToEnd {
            let [o2, o3, _, irfuzzer] = table_iv(target)?;
            return [(CsmithO2, o2), (CsmithO3, o3), (Irfuzz, irfuzzer)]
                .iter()
                .find(|it| it.0 == fuzzer)
                .map(|it| it.1);
        }
        let PaperRow { afl, fuzzmutate, bare, irfuzzer, .. } = paper::row_of(target)?;
        let figures = [(Afl, afl), (Fuzzmutate, fuzzmutate), (Branches, bare), (Irfuzz, irfuzzer)];
        figures.iter().find(|it| it.0 == fuzzer).map(|it| it.1)
    }

    /// GrayC needs LLVM 12 and is not packaged, so there is only the paper's figure.
    pub fn grayc(self, target: &Target) -> Option<f64> {
        table_iv(target).filter(|_| self == Self::EndToEnd).map(|[_, _, grayc, _]| grayc)
    }
}

fn table_iv(target: &Target) -> Option<[f64; 4]> {
    TABLE_IV.iter().find(|(name, _)| *name == target.to_string()).map(|(_, figures)| *figures)
}
