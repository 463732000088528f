//! Drives the real actors with random calls, many in flight at once, and checks each reply, each
//! file and the history against a sequential model of the interface. Every other scenario has two
//! instances on one root. Where their calls race, one of the two orders has to explain the outcome.
//! Some scenarios have a hook that accepts everything, and some send their calls as actix messages.
//! The model knows of neither, so they must make no difference.
//!
//! `generate` makes the steps of `call` from a seed. `driver` takes them, with `perform`,
//! `client`, `tree` and `faults`. `judge` compares what happened with the `model`. A failure prints
//! its seed, and the steps that `shrink` has left of it.
//!
//! `FILEWARD_SIM_SEEDS` chooses the scenarios, which make about 500 calls each:
//!
//! ```text
//! FILEWARD_SIM_SEEDS=0..10000 cargo test --release -p fileward-tests --test simulation -- --nocapture
//! ```

mod call;
mod client;
mod driver;
mod faults;
mod generate;
mod judge;
mod model;
mod perform;
mod shrink;
mod text;
mod tree;

use std::ops::Range;
use std::sync::Mutex;
use std::thread;

use crate::driver::Run;
use crate::generate::Scenario;
use crate::judge::{Stop, Tally};

const USUAL_SEEDS: Range<u64> = 0..24;

/// A run that never sees one of these has stopped testing something.
const OUTCOMES: &[&str] = &[
    "read",
    "changed",
    "merged",
    "status",
    "turn",
    "proposed",
    "forked",
    "cancelled",
    "timed_out",
    "dropped",
    "hit by a fault",
    "not_read",
    "partial_read",
    "stale",
    "conflict",
    "no_match",
    "not_found",
    "exists",
    "invalid_request",
    "io",
];

/// The same for situations.
const EVENTS: &[&str] = &[
    "dry run: applied a creation",
    "dry run: applied a deletion",
    "dry run: applied a merge",
    "dry run: applied a move",
    "dry run: applied an update",
    "dry run: stale",
    "fork: between calls in flight",
    "fork: partial read, exclusive",
    "fork: partial read, in memory",
    "fork: partial read, shared",
    "passed the hook",
    "proposal: committed a merge",
    "proposal: committed an undo",
    "proposal: committed one file",
    "proposal: committed several files",
    "proposal: stale",
    "proposal: turned down",
    "sent as a message",
    "stopped: behind a default undo",
    "stopped: behind a lock",
    "stopped: behind another instance",
    "stopped: cancelled before the call",
    "stopped: cancelled in flight",
    "stopped: timed out in flight",
    "stopped: too late",
];

/// What the threads of a run share.
#[derive(Default)]
struct Progress {
    seeds_left: Range<u64>,
    tally: Tally,
    events: Tally,
    undecided: u64,
    failure: Option<(u64, Run)>,
}

#[test]
fn fileward_behaves_as_the_model_says() {
    let seeds = std::env::var("FILEWARD_SIM_SEEDS").map_or(USUAL_SEEDS, |range| {
        let (first, end) = range.split_once("..").expect("FIRST..END");
        first.parse().unwrap()..end.parse().unwrap()
    });
    let progress = Mutex::new(Progress { seeds_left: seeds.clone(), ..Progress::default() });
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| run_until_failure(&progress));
        }
    });

    let Progress { tally, events, undecided, failure, .. } = progress.into_inner().unwrap();
    let calls: u64 = tally.values().sum();
    println!("{calls} calls checked, {undecided} scenarios ended undecided: {tally:#?}");
    println!("Situations: {events:#?}");
    if let Some((seed, run)) = failure {
        panic!("{}", report(seed, run));
    }
    // An undecided scenario ends early, so many of them would hide what the rest should check.
    let allowed = 2 + (seeds.end - seeds.start) / 10;
    assert!(undecided <= allowed, "{undecided} scenarios ended undecided, and {allowed} may");
    let unseen: Vec<_> = OUTCOMES.iter().filter(|it| !tally.contains_key(*it)).collect();
    assert!(seeds != USUAL_SEEDS || unseen.is_empty(), "no call ended in {unseen:?}");
    let unseen: Vec<_> = EVENTS.iter().filter(|it| !events.contains_key(*it)).collect();
    assert!(seeds != USUAL_SEEDS || unseen.is_empty(), "these never happened: {unseen:?}");
}

fn run_until_failure(progress: &Mutex<Progress>) {
    let next_seed = || progress.lock().unwrap().seeds_left.next();
    while let Some(seed) = next_seed() {
        let run = driver::run(&Scenario::new(seed));
        let mut progress = progress.lock().unwrap();
        for (outcome, count) in &run.tally {
            *progress.tally.entry(outcome).or_default() += count;
        }
        for (event, count) in &run.events {
            *progress.events.entry(event).or_default() += count;
        }
        match run.verdict {
            Ok(()) => {}
            Err(Stop::Undecided) => progress.undecided += 1,
            Err(Stop::Mismatch(_)) => {
                (progress.failure, progress.seeds_left) = (Some((seed, run)), 0..0);
            }
        }
    }
}

fn report(seed: u64, run: Run) -> String {
    if let Err(Stop::Mismatch(mismatch)) = &run.verdict {
        // Shrinking can take minutes.
        println!("Shrinking seed {seed}, which fails at:\n{mismatch}");
    }
    let scenario = Scenario::new(seed);
    let (setup, length) = (scenario.setup, run.steps.len());
    let Run { verdict: Err(Stop::Mismatch(mismatch)), steps, .. } = shrink::shrink(scenario, run)
    else {
        unreachable!("shrinking keeps a failure");
    };
    let steps: String = steps.iter().map(|step| format!("  {step:?}\n")).collect();
    format!(
        "FILEWARD_SIM_SEEDS={seed}..{} fails, with {setup:?}\n\
         shrunk from {length} steps:\n{steps}{mismatch}",
        seed + 1
    )
}
