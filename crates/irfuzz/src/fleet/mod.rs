//! Runs campaigns on several targets and cores.
//!
//! Each campaign lives at a *station*, a thread that takes orders. The [`Rota`] says whose turn it is, and the
//! [`Board`] adds up what they all report.

mod board;
mod rota;
mod station;

use std::{
    fs,
    sync::mpsc::{self, Receiver, Sender},
    thread,
    time::Duration,
};

use anyhow::{Result, ensure};
use irfuzz_llvm::WorkerError;

pub use self::board::{Board, Row, State};
use self::{
    rota::Rota,
    station::{Order, Outcome},
};
use crate::{
    campaign::{self, Common},
    progress::Pace,
    view::{self, View},
};

const TICK: Duration = Duration::from_millis(250);
const SAVE_PERIOD: Duration = Duration::from_secs(10);
/// A campaign that waits for its turn keeps its corpus in memory while this process has less than so many bytes for
/// each job. Otherwise it must replay its corpus.
const MEMORY: u64 = 350 << 20;
/// As much as a main thread gets.
const STACK: usize = 8 << 20;

pub fn run(common: &Common, board: &mut Board, jobs: usize, runs: Option<u64>) -> Result<()> {
    let (posts, (report, outcomes)) = (board.posts(), mpsc::channel());
    let result = thread::scope(|scope| {
        let mut stations = Vec::new();
        for (number, post) in posts.iter().enumerate() {
            let ((orders, received), report) = (mpsc::channel(), report.clone());
            let work = move || station::serve(common, post, &received, |outcome| _ = report.send((number, outcome)));
            thread::Builder::new().stack_size(STACK).spawn_scoped(scope, work)?;
            stations.push(orders);
        }
        let rota = Rota::new(posts.len(), jobs, runs);
        Fleet { common, board, rota, stations, outcomes }.direct().inspect_err(|_| common.clock.stop())
    });
    // After an error, as much is saved as can be.
    let examined = result.and_then(|()| campaign::finish_examinations(common));
    examined.and(board.save()).and(common.findings.flush())
}

struct Fleet<'a> {
    common: &'a Common,
    board: &'a mut Board,
    rota: Rota,
    stations: Vec<Sender<Order>>,
    outcomes: Receiver<(usize, Result<Outcome>)>,
}

impl Fleet<'_> {
    fn direct(mut self) -> Result<()> {
        let (mut view, mut saving) = (View::open(), Pace::every(SAVE_PERIOD));
        while self.hand_out_turns() {
            if let Ok((station, outcome)) = self.outcomes.recv_timeout(TICK) {
                self.end_turn(station, outcome)?;
            }
            view.show(self.common, || self.board.rows(|station| self.rota.is_busy(station)));
            if saving.is_due() {
                self.board.save().and(self.common.findings.flush())?;
            }
        }
        Ok(())
    }

    /// Says whether any station is at work.
    fn hand_out_turns(&mut self) -> bool {
        while let Some((station, turn)) = self.rota.next(&self.common.clock) {
            self.order(station, Order::Work(turn));
        }
        while let Some(station) = self.rota.next_to_rest() {
            self.order(station, Order::Rest);
        }
        if resident_bytes() > MEMORY * self.rota.jobs as u64
            && let Some(station) = self.rota.next_to_unload()
        {
            self.order(station, Order::Unload);
        }
        (0..self.stations.len()).any(|station| self.rota.is_busy(station))
    }

    fn order(&self, station: usize, order: Order) {
        self.stations[station].send(order).expect("a station serves until it is dismissed");
    }

    /// A target that LLVM cannot go on with should not cost the others their night.
    fn end_turn(&mut self, station: usize, outcome: Result<Outcome>) -> Result<()> {
        match outcome {
            Err(error) if error.is::<WorkerError>() => {
                ensure!(self.rota.retire(station), error);
                view::note(&format!("warning: giving up {}: {error:#}", self.board.posts()[station].target));
            }
            outcome => self.rota.finish(station, outcome?),
        }
        Ok(())
    }
}

fn resident_bytes() -> u64 {
    let statm = fs::read_to_string("/proc/self/statm").unwrap_or_default();
    statm.split(' ').nth(1).and_then(|pages| pages.parse().ok()).unwrap_or(0) * 4096
}
