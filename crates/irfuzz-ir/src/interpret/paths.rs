//! Follows every path that a branch on an open value, such as a frozen poison, may take. What the paths leave behind is
//! merged, so a run allows whatever one of them does.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Byte, Lane, Nondeterministic, Object, Result, RunState, Value, linear_form::LinearForm, require, state::Exception,
};
use crate::{Function, Scalar};

/// A `select` forks a path only this early, so that the paths of a loop do not multiply.
const MOST_FORKS_FOR_SELECT: usize = 2;

impl RunState<'_> {
    pub(super) fn run_paths(&mut self, function: &Function, arguments: &[Value]) -> Result<Value> {
        let mut result = self.enter(function, arguments.into(), &[])?;
        let has_thrown = self.is_unwinding();
        let mut earlier = Vec::new();
        while self.choices.advance() {
            earlier.push(Vec::from_iter(self.objects.iter_mut().map(|it| std::mem::take(&mut it.written))));
            self.exception = Exception::None;
            let other = self.enter(function, arguments.into(), &[])?;
            require(self.is_unwinding() == has_thrown, "an exception depends on a value that LLVM leaves open")?;
            result = result.zip(&other, &mut |a, b| Lane::one_of([a.clone(), b.clone()]));
        }
        for written in earlier {
            for (number, object) in self.objects.iter_mut().enumerate().filter(|(_, it)| it.kind.is_visible()) {
                merge(object, written.get(number).unwrap_or(&BTreeMap::new()));
            }
        }
        Ok(result)
    }

    /// Whether a branch is taken on this path.
    pub(super) fn decide(&mut self, condition: &Lane) -> Result<bool> {
        let condition = self.on_this_path(1, condition.clone());
        match condition.is_true() {
            Err(_) if !condition.is_nondeterministic() => {
                let holds = self.choices.choose(2)? == 0;
                let zero = condition.form().map(|form| form.plus(-1, &LinearForm::constant(holds)).wrapped(1));
                self.choices.zeros.extend(zero);
                Ok(holds)
            }
            known => Ok(known?),
        }
    }

    /// The condition of a `select`, decided as a branch's is if there is room for another path.
    pub(super) fn decide_select(&mut self, condition: &Lane) -> Result<Lane> {
        if condition.is_fixed_symbol() && self.choices.passed < MOST_FORKS_FOR_SELECT {
            return self.decide(condition).map(Lane::number);
        }
        Ok(condition.clone())
    }

    /// What the branches so far say of a value.
    pub(super) fn refine(&self, value: Value) -> Value {
        match value.scalar() {
            Scalar::Int(width) if !self.choices.zeros.is_empty() && !value.lanes().is_empty() => {
                value.map(&mut |_, lane| self.on_this_path(width, lane))
            }
            _ => value,
        }
    }

    fn on_this_path(&self, width: u32, lane: Lane) -> Lane {
        let Lane::Symbolic(symbolic) = &lane else { return lane };
        let assume = |form| self.choices.zeros.iter().fold(form, |form: LinearForm, zero| form.assuming(zero, width));
        Lane::symbolic(symbolic.known.clone(), symbolic.form.clone().map(assume))
    }
}

/// Lets each byte of the object also be what another path has left there.
fn merge(object: &mut Object, written: &BTreeMap<i64, Byte>) {
    let offsets: BTreeSet<_> = object.written.keys().chain(written.keys()).copied().collect();
    for offset in offsets {
        let theirs = written.get(&offset).copied().or_else(|| object.before(offset));
        let either = object.after(offset).zip(theirs).map(|(ours, theirs)| ours.join(theirs));
        object.written.insert(offset, either.unwrap_or(Byte::Vague(Nondeterministic::Unspecified)));
    }
}
