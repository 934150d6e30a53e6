//! The latest outputs of a process that several workers share, so that an input is compiled once for all of them.

use std::collections::VecDeque;

use crate::Emit;

/// A batch of inputs is seldom linked into more modules than this.
const MOST_KEPT: usize = 32;

#[derive(Default)]
pub struct Outputs(VecDeque<Output>);

struct Output {
    input: blake3::Hash,
    emit: Emit,
    bytes: Vec<u8>,
    /// The numbers of the workers that have had it.
    takers: Vec<usize>,
}

impl Outputs {
    /// A worker gets each output once. When it asks again, it wants to see whether LLVM does the same again.
    pub fn take(&mut self, input: &[u8], emit: Emit, taker: usize) -> Option<Vec<u8>> {
        let input = blake3::hash(input);
        let output = self.0.iter_mut().find(|it| (it.input, it.emit) == (input, emit))?;
        let is_first = !output.takers.contains(&taker);
        output.takers.push(taker);
        is_first.then(|| output.bytes.clone())
    }

    pub fn keep(&mut self, input: &[u8], emit: Emit, taker: usize, bytes: &[u8]) {
        // The output of a compilation that is reassembled is its assembly.
        let emit = if emit == Emit::Reassembled { Emit::Assembly } else { emit };
        self.0.push_front(Output { input: blake3::hash(input), emit, bytes: bytes.into(), takers: vec![taker] });
        self.0.truncate(MOST_KEPT);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_other_worker_gets_an_output_once() {
        let mut outputs = Outputs::default();
        outputs.keep(b"input", Emit::Reassembled, 0, b"text");
        assert_eq!(outputs.take(b"input", Emit::Reassembled, 1), None);
        assert_eq!(outputs.take(b"other", Emit::Assembly, 1), None);
        let taken = [0, 1, 1, 2].map(|taker| outputs.take(b"input", Emit::Assembly, taker).is_some());
        assert_eq!(taken, [false, true, false, true]);
    }
}
