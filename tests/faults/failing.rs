//! Each system call fails in turn.

use std::io;
use std::os::fd::BorrowedFd;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use fileward::Error;
use fileward_core::test_hooks::{Probe, Step};
use rustix::io::Errno;

use crate::scenario::{self, ALL, files, tree};

/// Fails call number `first`, and with `lasting` all later ones too.
pub struct Failing {
    first: usize,
    lasting: bool,
    calls: AtomicUsize,
}

impl Failing {
    pub fn at(first: usize, lasting: bool) -> Arc<Self> {
        Arc::new(Self { first, lasting, calls: AtomicUsize::new(0) })
    }

    pub fn was_reached(&self) -> bool {
        self.calls.load(SeqCst) > self.first
    }
}

impl Probe for Failing {
    fn before(&self, _: Step, _: BorrowedFd<'_>) -> io::Result<()> {
        let number = self.calls.fetch_add(1, SeqCst);
        if number == self.first || self.lasting && number > self.first {
            Err(Errno::NOSPC.into())
        } else {
            Ok(())
        }
    }
}

#[tokio::test]
async fn one_failed_call_leaves_all_new_or_no_trace() {
    for scenario in ALL {
        let (old, new) = scenario.old_and_new().await;
        let mut not_durable = 0;
        for number in 0.. {
            let (root, probe) = (scenario::root(), Failing::at(number, false));
            let outcome = scenario.run(&root, Some(probe.clone())).await;
            let context = format!("{}, call {number}: {outcome:?}", scenario.name);
            match outcome {
                Err(Error::Io(detail)) => {
                    assert!(detail.message.contains("No space left"), "{context}");
                    assert_eq!(tree(&root), old, "{context}");
                }
                Ok(_) | Err(Error::NotDurable(_)) => {
                    not_durable += usize::from(outcome.is_err());
                    assert_eq!(files(&tree(&root)), files(&new), "{context}");
                    scenario.next_call(&root, number).await;
                    assert_eq!(files(&tree(&root)), files(&new), "{context}");
                }
                Err(_) => panic!("{context}"),
            }
            if !probe.was_reached() {
                println!("{}: failed each of {number} calls", scenario.name);
                break;
            }
        }
        assert!(not_durable > 0, "{}", scenario.name);
    }
}

#[tokio::test]
async fn when_taking_back_fails_too_the_next_call_does_it() {
    for scenario in ALL {
        let (old, new) = scenario.old_and_new().await;
        for number in 0.. {
            let (root, probe) = (scenario::root(), Failing::at(number, true));
            let outcome = scenario.run(&root, Some(probe.clone())).await;
            let context = format!("{}, from call {number}: {outcome:?}", scenario.name);
            let expected = match &outcome {
                Err(Error::Io(detail)) => {
                    let names_the_files = detail.message.contains(scenario.paths[0])
                        && detail.message.contains("half");
                    assert!(names_the_files || files(&tree(&root)) == files(&old), "{context}");
                    &old
                }
                _ => &new,
            };
            scenario.next_call(&root, number).await;
            assert_eq!(files(&tree(&root)), files(expected), "{context}");
            if !probe.was_reached() {
                break;
            }
        }
    }
}

/// A disk with no room for a file of more than this many bytes.
struct FullAbove(u64);

impl Probe for FullAbove {
    fn before(&self, step: Step, on: BorrowedFd<'_>) -> io::Result<()> {
        let status = rustix::fs::fstat(on)?;
        let is_file = rustix::fs::FileType::from_raw_mode(status.st_mode).is_file();
        if step == Step::Sync && is_file && status.st_size as u64 > self.0 {
            Err(Errno::NOSPC.into())
        } else {
            Ok(())
        }
    }
}

#[test]
fn after_a_failed_commit_each_call_of_the_batch_runs_alone() {
    // On the host's own thread, all three calls are in the mailbox before the actor starts.
    actix::System::new().block_on(async {
        let root = scenario::root();
        let ward = scenario::open(&root, Some(Arc::new(FullAbove(10))));
        let (first, large, last) =
            (ward.append("f", "1"), ward.append("f", "does not fit"), ward.append("f", "2"));
        assert_eq!(large.await.unwrap_err().code(), "io");
        assert!(first.await.is_ok() && last.await.is_ok());
        assert_eq!((root.read("f"), ward.counters().batches), ("12".into(), 1));
    });
}

#[derive(Default)]
struct Syncs(AtomicUsize);

impl Probe for Syncs {
    fn before(&self, step: Step, _: BorrowedFd<'_>) -> io::Result<()> {
        self.0.fetch_add((step == Step::Sync).into(), SeqCst);
        Ok(())
    }
}

#[tokio::test]
async fn a_change_makes_only_the_syncs_that_it_needs() {
    let (root, syncs) = (scenario::root(), Arc::<Syncs>::default());
    let ward = scenario::open(&root, Some(syncs.clone()));
    let two_files = || fileward::Transaction::new().append("a", "x").append("from", "x");
    for expected in [10, 8] {
        ward.transact(two_files()).await.unwrap();
        assert_eq!(syncs.0.swap(0, SeqCst), expected);
    }
    ward.remove("gone").await.unwrap();
    assert_eq!(syncs.0.swap(0, SeqCst), 1);
}
