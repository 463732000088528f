//! Merges and undoes changes in real source files, where the right answer is known by construction.
//!
//! `sources` finds the files, and `parse` cuts them into the pieces of `model`. In a `trial`, `ann`
//! changes one function with a `request`, and `bob` moves, copies, deletes, renames or reformats
//! code around it. `perform` plays that through the library, and `report` counts the outcomes.
//!
//! Each wrong result is printed with its seed, and with `FILEWARD_REAL_REFUSALS=1` each refusal of
//! a change that could have landed. `FILEWARD_REAL_SEEDS` chooses the trials. A seed means the same
//! trial as long as the versions of Python and of the dependencies stay.
//!
//! ```text
//! FILEWARD_REAL_SEEDS=0..100000 cargo test --release -p fileward-tests --test real_code -- --nocapture
//! ```

mod ann;
mod bob;
mod model;
mod parse;
mod perform;
mod reformat;
mod report;
mod request;
mod sources;
mod trial;

use std::ops::Range;
use std::sync::Mutex;
use std::{env, thread};

use fileward::{Fileward, OnStale};

use crate::perform::{Verdict, perform};
use crate::report::{Tally, describe};
use crate::sources::Sources;
use crate::trial::Trial;

const USUAL_SEEDS: Range<u64> = 0..3000;
const LEAST_PERCENT_LANDED: f64 = 95.0;

#[test]
fn merges_and_undos_land_in_the_right_code_or_are_refused() {
    let seeds = env::var("FILEWARD_REAL_SEEDS").map_or(USUAL_SEEDS, |range| {
        let (first, end) = range.split_once("..").expect("FIRST..END");
        first.parse().unwrap()..end.parse().unwrap()
    });
    let sources = Sources::find();
    let (seeds_left, tally) = (Mutex::new(seeds.clone()), Mutex::default());
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| run(&sources, &seeds_left, &tally));
        }
    });

    let tally = tally.into_inner().unwrap();
    println!("{tally}");
    assert!(tally.wrong() == 0, "{} results are wrong", tally.wrong());
    // The rate of a short run says little.
    if seeds.count() >= USUAL_SEEDS.count() {
        let low = tally.calls_landing_below(LEAST_PERCENT_LANDED);
        assert!(low.is_empty(), "under {LEAST_PERCENT_LANDED}% landed for {low:?}");
    }
}

#[tokio::main(flavor = "current_thread")]
async fn run(sources: &Sources, seeds_left: &Mutex<Range<u64>>, tally: &Mutex<Tally>) {
    let show_refusals = env::var("FILEWARD_REAL_REFUSALS").is_ok_and(|value| value == "1");
    let root = tempfile::tempdir().unwrap();
    let ward = Fileward::builder(&root).on_stale(OnStale::Merge).sync(false).build().unwrap();
    let next_seed = || seeds_left.lock().unwrap().next();
    while let Some(seed) = next_seed() {
        let trial = Trial::new(sources, seed);
        let outcome = perform(&ward, root.path(), &trial).await;
        let could_have_landed = outcome.verdict == Verdict::Refused && !trial.answers.is_empty();
        if outcome.verdict == Verdict::Wrong || show_refusals && could_have_landed {
            println!("{}", describe(&trial, &outcome));
        }
        tally.lock().unwrap().add(&trial, outcome.verdict);
    }
    ward.shutdown().await;
}
