//! The runtimes that the handle works from, and how an instance ends.

use std::thread;
use std::time::Duration;

use fileward::{Effect, NamedSessions};

use super::*;

#[test]
fn the_handle_and_its_answers_can_cross_threads() {
    fn crosses<T: Send + Sync + 'static>() {}
    crosses::<Fileward>();
    crosses::<Pending<WriteResult>>();
    let (root, ward) = open(&[]);
    let calls: Vec<_> = (0..4)
        .map(|_| ward.clone())
        .map(|ward| thread::spawn(move || ward.append("f", "x")))
        .collect();
    drop(ward);
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    for call in calls {
        runtime.block_on(call.join().unwrap()).unwrap();
    }
    assert_eq!(root.read("f"), "xxxx");
}

#[test]
fn by_choice_the_actors_run_on_the_hosts_thread() {
    actix::System::new().block_on(async {
        let root = Root::with(&[]);
        let ward = builder(&root).own_thread(false).build().unwrap();
        let call = ward.append("f", "x");
        // Nothing else can have spawned the actor while this thread has not yielded.
        assert_eq!(ward.counters().spawned_actors, 0);
        call.await.unwrap();
        assert_eq!((root.read("f"), ward.counters().spawned_actors), ("x".into(), 1));
        ward.shutdown_within(Duration::MAX).await.unwrap();
    });
}

/// An instance built on an arbiter that has since ended, like an actix-web worker. The first call
/// was under way then and the second was queued behind it.
fn outlive_worker(builder: Builder) -> (Fileward, [Pending<WriteResult>; 2]) {
    let start = move || {
        let (_system, worker) = (actix::System::new(), actix::Arbiter::new());
        let (built, ward) = mpsc::channel();
        worker.spawn_fn(move || built.send(builder.build().unwrap()).unwrap());
        let ward: Fileward = ward.recv().unwrap();
        let (_release, under_way) = block(&ward, "f");
        let queued = ward.append("f", "b");
        worker.stop();
        worker.join().unwrap();
        (ward, [under_way, queued])
    };
    thread::spawn(start).join().unwrap()
}

#[tokio::test]
async fn by_default_calls_outlive_the_worker_that_built_the_instance() {
    let root = Root::with(&[("f", "a")]);
    let (ward, calls) = outlive_worker(builder(&root));
    for call in calls.into_iter().chain([ward.append("f", "c")]) {
        call.await.unwrap();
    }
    ward.shutdown_within(Duration::MAX).await.unwrap();
    assert_eq!(root.read("f"), "abc");
}

#[tokio::test]
async fn on_an_arbiter_that_has_ended_calls_and_the_shutdown_fail() {
    let root = Root::with(&[("f", "a")]);
    let (ward, [under_way, queued]) = outlive_worker(builder(&root).own_thread(false));
    under_way.await.unwrap();
    assert_eq!(code(queued.await), "io");
    let ann = ward.session("ann").unwrap();
    assert_eq!(code(ann.append("f", "c").await), "io");
    assert_eq!([code(ann.status().await), code(ann.lock(["f"]).await)], ["io"; 2]);
    assert_eq!(code(ward.shutdown_within(Duration::MAX).await), "io");
    assert_eq!(root.read("f"), "a");
}

#[test]
fn a_system_that_has_stopped_gives_errors_and_no_hang() {
    let root = Root::with(&[]);
    let build = |own| builder(&root).own_thread(own).build().unwrap();
    let [safe, hosted] = actix::System::new().block_on(async { [true, false].map(build) });
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
        safe.append("f", "x").await.unwrap();
        assert_eq!(code(hosted.append("f", "x").await), "io");
        hosted.shutdown().await;
        assert_eq!(code(hosted.shutdown_within(Duration::MAX).await), "io");
    });
}

#[tokio::test]
async fn past_the_deadline_only_what_is_under_way_applies() {
    let (root, ward) = open(&[("f", "a"), ("g", "a")]);
    let lock = ward.lock(["g"]).await.unwrap();
    root.write("g", "locked");
    let (release, under_way) = block(&ward, "f");
    let (queued, behind_lock) = (ward.append("f", "b"), ward.append("g", "b"));
    let moved = ward.rename("f", "h");
    assert_eq!(code(ward.shutdown_within(Duration::from_millis(5)).await), "busy");
    drop(release);
    under_way.await.unwrap();
    assert_eq!(lock.release().await.unwrap().files.len(), 1);
    for error in
        [queued.await.unwrap_err(), behind_lock.await.unwrap_err(), moved.await.unwrap_err()]
    {
        assert_eq!((error.code(), error.effect()), ("cancelled", Effect::None));
    }
    ward.shutdown().await;
    assert_eq!([root.read("f"), root.read("g"), listing(&root)], ["a", "locked", "f g"]);
}

#[test]
fn a_panic_on_the_actors_thread_ends_no_instance() {
    let ((_first, panicking), (root, other)) = (open(&[]), open(&[]));
    // With no runtime here, the closure runs on the actors' thread.
    let call: Pending<()> = panicking.with_lock(["f"], |_| async { panic!("on purpose") });
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
        assert!(call.await.unwrap_err().to_string().contains("on purpose"));
        panicking.append("f", "x").await.unwrap();
        other.append("f", "x").await.unwrap();
    });
    assert_eq!(root.read("f"), "x");
}

#[tokio::test]
async fn a_dropped_instance_frees_its_session_names_at_once() {
    let root = Root::with(&[]);
    let claims = || root.path().join(".fileward/sessions").read_dir().unwrap().count();
    for _ in 0..20 {
        let ward = builder(&root).named_sessions(NamedSessions::Exclusive).build().unwrap();
        ward.session("ann").unwrap().append("f", "x").await.unwrap();
        assert_eq!(claims(), 1);
        drop(ward);
        assert_eq!(claims(), 0);
    }
}
