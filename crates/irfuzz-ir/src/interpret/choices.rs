//! Numbers the paths through a function that branches on what LLVM leaves open.

use super::{Result, linear_form::LinearForm, require};

const MOST_PATHS: usize = 16;
const TOO_MANY_PATHS: &str = "it branches too often on values that LLVM leaves open";

#[derive(Default)]
pub(super) struct PathChoices {
    /// For each fork of the present path: the way that it takes, and how many there are.
    forks: Vec<(usize, usize)>,
    /// How many of the forks the path has passed.
    pub passed: usize,
    finished_paths: usize,
    /// Forms of one bit that are zero on this path.
    pub zeros: Vec<LinearForm>,
}

impl PathChoices {
    /// One of this many ways. Other paths take the others.
    pub fn choose(&mut self, ways: usize) -> Result<usize> {
        if ways <= 1 {
            return Ok(0);
        }
        if self.passed == self.forks.len() {
            self.forks.push((0, ways));
            let untried: usize = self.forks.iter().map(|(taken, ways)| ways - taken - 1).sum();
            require(self.finished_paths + untried < MOST_PATHS, TOO_MANY_PATHS)?;
        }
        self.passed += 1;
        Ok(self.forks[self.passed - 1].0)
    }

    /// Starts the next path, if there is one.
    pub fn advance(&mut self) -> bool {
        self.passed = 0;
        self.finished_paths += 1;
        self.zeros.clear();
        while self.forks.pop_if(|(taken, ways)| *taken + 1 == *ways).is_some() {}
        self.forks.last_mut().map(|(taken, _)| *taken += 1).is_some()
    }
}
