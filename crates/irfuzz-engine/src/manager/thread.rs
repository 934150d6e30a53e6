//! The thread of one job. A campaign's workers end with the thread that started them, so it cannot move to another.

use std::{
    panic::{self, AssertUnwindSafe},
    sync::{Arc, mpsc::Receiver},
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow};
use irfuzz_llvm::Llvm;

use crate::{
    Shared,
    campaign::{self, Campaign, Turn},
    job::{Activity, FuzzJob},
};

/// A turn that begins with a replay of the corpus lasts at least this many times as long as that took.
const REPLAY_FACTOR: u32 = 4;

pub enum Order {
    Work(Turn),
    /// End the workers.
    Sleep,
    /// Free the campaign's memory too.
    Unload,
}

#[derive(Clone, Copy, Default)]
pub struct TurnResult {
    pub time: Duration,
    pub runs: u64,
    /// As [`Campaign::recent_gain`].
    pub recent_gain: f64,
    /// As [`Campaign::focus_size`].
    pub focus_size: usize,
}

pub fn serve(
    llvm: &Llvm,
    shared: &Arc<Shared>,
    job: &Arc<FuzzJob>,
    orders: &Receiver<Order>,
    send: impl Fn(Result<TurnResult>),
) {
    let mut campaign = None;
    for order in orders {
        match order {
            Order::Work(turn) => {
                let result = panic::catch_unwind(AssertUnwindSafe(|| work(llvm, shared, job, &mut campaign, turn)));
                job.status().activity = Activity::Waiting;
                send(result.unwrap_or_else(|_| Err(anyhow!("irfuzz has a bug, which it met on {}", job.target))));
            }
            Order::Sleep => campaign.iter_mut().for_each(Campaign::sleep),
            Order::Unload => campaign.take().into_iter().for_each(Campaign::unload),
        }
    }
    campaign.into_iter().for_each(Campaign::unload);
}

fn work(
    llvm: &Llvm,
    shared: &Arc<Shared>,
    job: &Arc<FuzzJob>,
    slot: &mut Option<Campaign>,
    mut turn: Turn,
) -> Result<TurnResult> {
    let started = Instant::now();
    let mut campaign = match slot.take() {
        Some(campaign) => campaign,
        None => {
            let Some((campaign, replay_time)) = campaign::load(llvm, shared, job)? else {
                return Ok(TurnResult::default());
            };
            turn.time = turn.time.max(REPLAY_FACTOR * replay_time);
            campaign
        }
    };
    let runs = campaign.fuzz(turn)?;
    let campaign = slot.insert(campaign);
    Ok(TurnResult {
        time: started.elapsed(),
        runs,
        recent_gain: campaign.recent_gain(),
        focus_size: campaign.focus_size(),
    })
}
