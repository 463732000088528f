//! The threads and descriptors that instances cost their process.
#![cfg(target_os = "linux")]

use std::fs;
use std::path::Path;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use fileward::{
    Builder, Fileward, HistoryRequest, NamedSessions, Pending, Transaction, WriteResult,
};
use fileward_tests::Root;
use futures_util::future::join_all;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// Only so that a broken test ends.
const PATIENCE: Duration = Duration::from_secs(60);
const NEVER: Duration = Duration::from_secs(3600);

/// Runs `test` with the process to itself, under a limit of 1,024 descriptors.
fn alone(test: impl Future<Output = ()>) {
    static PROCESS: Mutex<()> = Mutex::new(());
    let _process = PROCESS.lock();
    let limit = Rlimit { current: Some(1024), ..getrlimit(Resource::Nofile) };
    setrlimit(Resource::Nofile, limit).unwrap();
    until("earlier tests' threads end", || threads() == 0);
    tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap().block_on(test);
}

fn until(what: &str, has_happened: impl Fn() -> bool) {
    let start = Instant::now();
    while !has_happened() {
        assert!(start.elapsed() < PATIENCE, "never: {what}");
        std::thread::sleep(Duration::from_millis(2));
    }
}

fn threads() -> usize {
    /// The kernel lists a thread for a moment after it was joined, with this flag.
    const EXITING: u64 = 4;
    let tasks: Vec<_> = fs::read_dir("/proc/self/task").unwrap().flatten().collect();
    let stats = tasks.iter().filter_map(|task| fs::read_to_string(task.path().join("stat")).ok());
    let flags = |stat: &str| stat.split(' ').nth(8).unwrap().parse::<u64>().unwrap();
    stats.filter(|stat| stat.contains("(fileward-") && flags(stat) & EXITING == 0).count()
}

fn descriptors_in(folder: &Path) -> usize {
    let open = fs::read_dir("/proc/self/fd").unwrap().flatten();
    open.filter(|fd| fs::read_link(fd.path()).is_ok_and(|path| path.starts_with(folder))).count()
}

fn builder(root: impl AsRef<Path>) -> Builder {
    Fileward::builder(root).sync(false)
}

fn open() -> (Root, Fileward) {
    let root = Root::with(&[]);
    let ward = builder(root.path()).build().unwrap();
    (root, ward)
}

/// Stands for a disk that hangs until it is told to go on.
#[derive(Default)]
struct Stall {
    is_over: AtomicBool,
    entered: AtomicUsize,
}

impl Stall {
    /// Makes 100 calls that hang, and waits until `total` are on a thread.
    fn occupy(self: &Arc<Self>, ward: &Fileward, total: usize) -> Vec<Pending<WriteResult>> {
        let call = |n| {
            let stall = self.clone();
            ward.update(format!("f{n}"), move |_| {
                stall.entered.fetch_add(1, SeqCst);
                until("the stall ends", || stall.is_over.load(SeqCst));
                Ok(b"x".to_vec())
            })
        };
        let calls = (0..100).map(call).collect();
        until("the calls queue up", || ward.counters().batches == 100);
        until("the calls start", || self.entered.load(SeqCst) >= total);
        calls
    }
}

async fn all_succeed(calls: impl IntoIterator<Item = Pending<WriteResult>>) {
    for answer in join_all(calls).await {
        assert_eq!(answer.unwrap().notices, [""; 0]);
    }
}

#[test]
fn a_thousand_roots_share_24_threads_and_1024_descriptors() {
    alone(async {
        let is_over = Arc::new(AtomicBool::new(false));
        let watcher = std::thread::spawn({
            let is_over = is_over.clone();
            let pause = || std::thread::sleep(Duration::from_millis(1));
            let counts = std::iter::repeat_with(threads).inspect(move |_| pause());
            move || counts.take_while(|_| !is_over.load(SeqCst)).max()
        });
        let roots: Vec<_> = (0..1000).map(|_| Root::with(&[])).collect();
        let build = |root: &Root| builder(root.path()).idle_time(NEVER).build().unwrap();
        let wards: Vec<_> = roots.iter().map(build).collect();
        // These start threads of their own. The second append replaces a file, for the closer.
        let large = || (0..64).fold(Transaction::new(), |all, n| all.append(format!("t{n}"), "x"));
        let transactions: Vec<_> = wards[..20].iter().map(|ward| ward.transact(large())).collect();
        for _ in 0..2 {
            all_succeed(wards.iter().map(|ward| ward.append("f", "x"))).await;
        }
        for answer in join_all(transactions).await {
            assert_eq!(answer.unwrap().notices, [""; 0]);
        }
        let histories = join_all(wards.iter().map(|it| it.history(HistoryRequest::default())));
        for (n, history) in histories.await.into_iter().enumerate() {
            assert_eq!(history.unwrap().changes.len(), 2 + usize::from(n < 20));
        }
        join_all(wards.iter().map(Fileward::shutdown)).await;
        assert_eq!(threads(), 0);
        is_over.store(true, SeqCst);
        let most = watcher.join().unwrap().unwrap();
        assert!((2..=24).contains(&most), "{most} threads");
    });
}

#[test]
fn three_stuck_roots_do_not_starve_a_fourth() {
    alone(async {
        let (roots, stall) = ([(); 4].map(|()| open()), Arc::new(Stall::default()));
        let calls = [0, 1, 2].map(|n| stall.occupy(&roots[n].1, 16 + n));
        let healthy = (0..50).map(|n| roots[3].1.append(format!("f{n}"), "x"));
        tokio::time::timeout(PATIENCE, all_succeed(healthy)).await.unwrap();
        assert_eq!(stall.entered.load(SeqCst), 18);
        stall.is_over.store(true, SeqCst);
        all_succeed(calls.into_iter().flatten()).await;
    });
}

#[test]
fn io_threads_is_the_most_that_one_instance_uses() {
    for count in [2, 32] {
        alone(async {
            let (root, stall) = (Root::with(&[]), Arc::new(Stall::default()));
            let ward = builder(root.path()).io_threads(count).build().unwrap();
            let calls = stall.occupy(&ward, count);
            assert_eq!(threads(), count + 1);
            stall.is_over.store(true, SeqCst);
            all_succeed(calls).await;
        });
    }
}

#[test]
fn idle_threads_end_and_start_again() {
    alone(async {
        let ((_root, ward), stall) = (open(), Arc::new(Stall::default()));
        let calls = stall.occupy(&ward, 16);
        stall.is_over.store(true, SeqCst);
        all_succeed(calls).await;
        until("only the actors' thread is left", || threads() == 1);
        all_succeed([ward.append("f0", "y")]).await;
    });
}

#[test]
fn an_idle_root_holds_no_descriptor() {
    alone(async {
        let root = Root::with(&[]);
        let build = |time| builder(root.path()).idle_time(time).build().unwrap();
        let ward = build(Duration::from_millis(20));
        let is_closed = || descriptors_in(root.path()) == 0;
        all_succeed([ward.append("f", "x")]).await;
        until("the store closes", is_closed);
        // This opens the store with no file actor.
        assert_eq!(ward.history(HistoryRequest::default()).await.unwrap().changes.len(), 1);
        until("the store closes again", is_closed);
    });
}

#[test]
fn closing_a_shared_store_keeps_the_other_instances_lock() {
    use std::os::unix::fs::MetadataExt;
    alone(async {
        let root = Root::with(&[]);
        let [stays, goes] =
            [(); 2].map(|()| builder(root.path()).idle_time(NEVER).build().unwrap());
        all_succeed([stays.append("f", "x"), goes.append("g", "x")]).await;
        goes.shutdown().await;
        let files = walkdir::WalkDir::new(root.path()).into_iter().flatten();
        let database = files.filter(|it| it.file_name() == "store.db").last().unwrap();
        let inode = format!(":{} ", database.path().metadata().unwrap().ino());
        let open = fs::read_dir("/proc/self/fdinfo").unwrap().flatten();
        let mut infos = open.filter_map(|fd| fs::read_to_string(fd.path()).ok());
        assert!(infos.any(|info| info.contains("POSIX") && info.contains(&inode)));
        assert_eq!(stays.history(HistoryRequest::default()).await.unwrap().changes.len(), 2);
    });
}

#[test]
fn the_last_shutdown_leaves_no_thread_though_handles_live_on() {
    alone(async {
        let mut handles = Vec::new();
        for round in 0..20 {
            let ((_first_root, first), (root, last)) = (open(), open());
            all_succeed([first.append("f", "x"), last.append("f", "x")]).await;
            first.shutdown().await;
            all_succeed([last.session("ann").unwrap().append("f", "y")]).await;
            match round % 2 {
                0 => last.shutdown().await,
                _ => last.shutdown_within(NEVER).await.unwrap(),
            }
            assert_eq!((threads(), descriptors_in(root.path())), (0, 0));
            handles.extend([first, last]);
        }
    });
}

#[test]
fn dropping_the_handles_ends_the_threads_after_the_calls() {
    alone(async {
        let root = Root::with(&[]);
        let ward = builder(root.path()).named_sessions(NamedSessions::Exclusive).build().unwrap();
        (0..100).for_each(|_| drop(ward.session("ann").unwrap().append("f", "x")));
        drop(ward);
        until("the threads end", || threads() == 0);
        assert_eq!((root.read("f").len(), descriptors_in(root.path())), (100, 0));
    });
}

#[test]
fn after_a_missed_deadline_the_threads_end_with_the_last_call() {
    alone(async {
        let ((root, ward), stall) = (open(), Arc::new(Stall::default()));
        let calls = stall.occupy(&ward, 16);
        assert_eq!(ward.shutdown_within(Duration::ZERO).await.unwrap_err().code(), "busy");
        stall.is_over.store(true, SeqCst);
        let answers = join_all(calls).await;
        assert_eq!(answers.iter().flatten().count(), 16);
        until("the threads end", || threads() == 0);
        for (n, answer) in answers.iter().enumerate() {
            assert_eq!(root.path().join(format!("f{n}")).exists(), answer.is_ok());
        }
        assert_eq!(descriptors_in(root.path()), 0);
    });
}
