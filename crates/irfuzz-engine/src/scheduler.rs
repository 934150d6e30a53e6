//! Shares out time by weight. The sources, the stages, the queues of findings and the targets all take turns by it.
//!
//! Each account has a *virtual time*: the time that it has had, divided by its weight at each moment. The account with
//! the least goes next. Where the weights are shares of the whole time, an account is due until its virtual time has
//! caught up with that.

use std::{collections::BTreeMap, time::Duration};

pub struct Scheduler<Account>(BTreeMap<Account, f64>);

impl<Account> Default for Scheduler<Account> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<Account: Copy + Ord> Scheduler<Account> {
    pub fn charge(&mut self, account: Account, time: Duration, weight: f64) {
        *self.0.entry(account).or_default() += time.as_secs_f64() / weight;
    }

    fn virtual_time(&self, account: Account) -> f64 {
        self.0.get(&account).copied().unwrap_or_default()
    }

    /// The account that should go next is the first. Equal ones keep their order.
    pub fn in_order(&self, accounts: impl IntoIterator<Item = Account>) -> Vec<Account> {
        let mut accounts = Vec::from_iter(accounts);
        accounts.sort_by(|&a, &b| self.virtual_time(a).total_cmp(&self.virtual_time(b)));
        accounts
    }

    /// Whether an account has had no more than its share of the time that has elapsed.
    pub fn is_due(&self, account: Account, elapsed: Duration) -> bool {
        self.virtual_time(account) <= elapsed.as_secs_f64()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[test]
    fn turns_follow_the_weights() {
        let mut scheduler = Scheduler::default();
        let mut turns = [0; 3];
        for _ in 0..70 {
            let next = scheduler.in_order(0..3)[0];
            scheduler.charge(next, SECOND, [1.0, 2.0, 4.0][next]);
            turns[next] += 1;
        }
        assert_eq!(turns, [10, 20, 40]);
    }

    #[test]
    fn an_account_is_due_until_it_has_had_its_share() {
        let mut scheduler = Scheduler::default();
        scheduler.charge((), SECOND, 0.25);
        assert_eq!([3, 4].map(|seconds| scheduler.is_due((), seconds * SECOND)), [false, true]);
    }
}
