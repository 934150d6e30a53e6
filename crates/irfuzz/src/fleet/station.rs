//! The thread in which one campaign lives. Neither its modules nor its workers can move to another.

use std::{
    panic::{self, AssertUnwindSafe},
    sync::mpsc::Receiver,
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow};

use crate::campaign::{Campaign, Common, Post, Turn};

/// A turn lasts at least so many times as long as it took to replay the corpus.
const PAYBACK: u32 = 4;

pub enum Order {
    Work(Turn),
    /// End the workers.
    Rest,
    /// Forget the campaign too.
    Unload,
}

/// What came of a turn.
#[derive(Clone, Copy, Default)]
pub struct Outcome {
    pub time: Duration,
    pub runs: u64,
    /// As [`Campaign::promise`].
    pub promise: f64,
}

pub fn serve(common: &Common, post: &Post, orders: &Receiver<Order>, report: impl Fn(Result<Outcome>)) {
    let mut campaign = None;
    for order in orders {
        match order {
            Order::Work(turn) => {
                let outcome = panic::catch_unwind(AssertUnwindSafe(|| work(common, post, &mut campaign, turn)));
                report(outcome.unwrap_or_else(|_| Err(anyhow!("irfuzz has a bug, which it met on {}", post.target))));
            }
            Order::Rest => campaign.iter_mut().for_each(Campaign::rest),
            Order::Unload => {
                campaign = None;
                irfuzz_llvm::release_free_memory();
            }
        }
    }
}

fn work<'a>(common: &'a Common, post: &'a Post, slot: &mut Option<Campaign<'a>>, mut turn: Turn) -> Result<Outcome> {
    let started = Instant::now();
    let mut campaign = match slot.take() {
        Some(campaign) => campaign,
        None => {
            post.bulletin.open().is_loading = true;
            let (mut campaign, replaying) = (Campaign::new(common, post)?, Instant::now());
            if !campaign.resume()? {
                return Ok(Outcome::default());
            }
            turn.time = turn.time.max(PAYBACK * replaying.elapsed());
            common.clock.start();
            if post.rank == 0 && !common.seeds.is_empty() && post.bulletin.open().seeds.is_none() {
                let report = campaign.sow()?;
                post.bulletin.open().seeds = Some(report);
            }
            campaign
        }
    };
    let (runs, promise) = (campaign.fuzz(turn)?, campaign.promise());
    *slot = Some(campaign);
    Ok(Outcome { time: started.elapsed(), runs, promise })
}
