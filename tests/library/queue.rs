//! Order, batches, limits and reaping.

use std::time::Duration;

use fileward::{Error, WriteRequest};

use super::*;

#[tokio::test]
async fn a_thousand_calls_apply_in_order_though_polled_in_reverse() {
    let (root, ward) = open(&[("f", "<0>\n")]);
    let ann = reader(&ward, "ann", &["f"]).await;
    let calls: Vec<_> = (0..1000)
        .map(|n| ann.clone().edit(edit("f", &format!("<{n}>"), &format!("<{}>", n + 1))))
        .collect();
    for call in calls.into_iter().rev() {
        call.await.unwrap();
    }
    assert_eq!(root.read("f"), "<1000>\n");
}

#[tokio::test]
async fn every_spelling_of_a_path_shares_one_queue() {
    let (root, ward) = open(&[("d/keep", "")]);
    sh(&root, "ln -s d/new/f dangling && ln -s d folder");
    let absolute = root.path().join("d/new/f").display().to_string();
    let spellings = ["d/new/f", "dangling", "folder/new/f", "./d/../d/new/f", &absolute];
    let calls: Vec<_> = (0..100).map(|n| ward.append(spellings[n % 5], format!("{n}\n"))).collect();
    for call in calls {
        assert_eq!(call.await.unwrap().path, "d/new/f");
    }
    assert_eq!(root.read("d/new/f"), (0..100).map(|n| format!("{n}\n")).collect::<String>());
    assert_eq!(ward.counters().spawned_actors, 1);
}

#[tokio::test]
async fn a_path_is_confirmed_in_its_turn() {
    let (root, ward) = open(&[("f", "f\n"), ("g", "g\n")]);
    sh(&root, "ln -s f link");
    let (release, _) = block(&ward, "f");
    let call = ward.append("link", "more\n");
    sh(&root, "ln -sf g link");
    drop(release);
    assert_eq!(call.await.unwrap().path, "g");
    assert_eq!([root.read("f"), root.read("g")], ["f\n", "g\nmore\n"]);
}

#[tokio::test]
async fn a_blocked_file_does_not_hold_up_another() {
    let (root, ward) = open(&[("f", "f"), ("g", "g")]);
    let (release, blocked) = block(&ward, "f");
    ward.edit(edit("g", "g", "G")).await.unwrap();
    assert_eq!((root.read("g"), ward.counters().pending_calls), ("G".into(), 1));
    drop(release);
    blocked.await.unwrap();
}

/// Makes `calls` while a batch that appends "1" to `d/f` is running, and then lets it go on.
async fn during_a_change<T>(ward: &Fileward, calls: impl FnOnce() -> T) -> T {
    let ((release, released), (start, started)) = (mpsc::channel::<()>(), mpsc::channel());
    let first = ward.update("d/f", move |bytes| {
        let _ = (start.send(()), released.recv());
        Ok([bytes.unwrap_or_default(), b"1"].concat())
    });
    started.recv().unwrap();
    let calls = calls();
    // They have reached the queue once a later call is through.
    assert_eq!(code(ward.read("other").await), "not_found");
    drop(release);
    first.await.unwrap();
    calls
}

#[tokio::test]
async fn calls_that_arrive_before_the_commit_join_it_with_their_own_stamps() {
    let (root, ward) = open(&[("d/f", "a\nb\nc\n")]);
    let (ann, bob) = (reader(&ward, "ann", &["d/f"]).await, ward.session("bob").unwrap());
    let before = ward.counters().batches;
    let merged = |old, new| edit("d/f", old, new).on_stale(fileward::OnStale::Merge);
    let calls = || (ann.edit(merged("a", "A")), bob.edit(merged("b", "B")), bob.read("d/f"));
    let (edited, unread, read) = during_a_change(&ward, calls).await;
    edited.await.unwrap();
    assert_eq!(code(unread.await), "not_read");
    assert_eq!(read.await.unwrap().content, "A\nb\nc\n1");
    assert_eq!(root.read("d/f"), "A\nb\nc\n1");
    // The other batch is the read of `other`.
    assert_eq!(ward.counters().batches - before, 2);
    bob.check_fresh("d/f").await.unwrap();
}

#[tokio::test]
async fn a_call_that_joins_a_batch_sees_what_was_written_before_it_was_made() {
    let (root, ward) = open(&[("d/f", "old")]);
    // The edit takes back the batch's change, so that there is nothing to commit.
    let calls = || {
        root.write("d/f", "new");
        (ward.edit(edit("d/f", "1", "")), ward.read("d/f"))
    };
    assert_eq!(during_a_change(&ward, calls).await.1.await.unwrap().content, "new");

    let call = || {
        sh(&root, "mv d moved && mkdir d && printf other > d/f");
        ward.append("d/f", "2")
    };
    during_a_change(&ward, call).await.await.unwrap();
    assert_eq!([root.read("d/f"), root.read("moved/f")], ["other12", "new"]);
}

#[tokio::test]
async fn what_waited_is_one_batch_in_which_failures_and_panics_stay_alone() {
    let (root, ward) = open(&[("f", "a b")]);
    let (release, _) = block(&ward, "f");
    let first = ward.edit(edit("f", "a", "A"));
    let failing = ward.edit(edit("f", "b", "x").replace("missing", "y"));
    let panicking = ward.update("f", |_| panic!("on purpose"));
    let last = ward.edit(edit("f", "b", "B"));
    // The supervisor has routed all four once a later call is through.
    assert_eq!(code(ward.read("other").await), "not_found");
    drop(release);
    assert!(first.await.is_ok() && last.await.is_ok());
    assert_eq!(code(failing.await), "no_match");
    assert!(panicking.await.unwrap_err().to_string().contains("on purpose"));
    assert_eq!(root.read("f"), "A B");
    assert_eq!((ward.counters().batches, ward.counters().refusals), (3, 3));
}

#[tokio::test]
async fn two_appends_need_no_session_and_no_read() {
    let (root, ward) = open(&[("log", "0\n")]);
    let (first, second) = tokio::join!(ward.append("log", "1\n"), ward.append("log", "2\n"));
    assert!(first.is_ok() && second.unwrap().diff.contains("+2\n"));
    assert_eq!(root.read("log"), "0\n1\n2\n");
}

#[tokio::test]
async fn dropped_futures_still_land_and_shutdown_waits_for_them() {
    let (root, ward) = open(&[]);
    for _ in 0..300 {
        drop(ward.append("f", "x"));
        drop(ward.transact(fileward::Transaction::new().append("f", "y").append("g", "y")));
    }
    let shutdown = ward.shutdown();
    assert_eq!(code(ward.append("f", "late").await), "invalid_request");
    shutdown.await;
    assert_eq!([root.read("f"), root.read("g")], ["xy".repeat(300), "y".repeat(300)]);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn calls_that_race_with_reaping_are_neither_lost_nor_reordered() {
    let root = Root::with(&[]);
    let ward = builder(&root).idle_time(Duration::ZERO).max_idle_actors(0).build().unwrap();
    let agent = |name: usize| {
        let ward = ward.clone();
        tokio::spawn(async move {
            // One call is always on its way while the one before finishes.
            let mut earlier = None;
            for n in 0..300 {
                let call = ward.append(format!("f{name}"), format!("{n}\n"));
                if let Some(earlier) = earlier.replace(call) {
                    earlier.await.unwrap();
                }
                if n % 5 == 4 {
                    earlier.take().unwrap().await.unwrap();
                }
            }
        })
    };
    for (name, agent) in (0..4).map(agent).collect::<Vec<_>>().into_iter().enumerate() {
        agent.await.unwrap();
        assert_eq!(
            root.read(&format!("f{name}")),
            (0..300).map(|n| format!("{n}\n")).collect::<String>()
        );
    }
    assert!(ward.counters().reaped_actors > 0);
}

#[test]
fn no_actor_is_left_after_ten_thousand_files_go_idle() {
    actix::System::new().block_on(async {
        let root = Root::with(&[]);
        let ward = builder(&root)
            .own_thread(false)
            .idle_time(Duration::from_secs(3600))
            .max_idle_actors(100)
            .build()
            .unwrap();
        let calls: Vec<_> = (0..10_000).map(|n| ward.read(format!("f{n}"))).collect();
        for call in calls {
            assert_eq!(code(call.await), "not_found");
        }
        while ward.counters().live_actors > 100 {
            tokio::task::yield_now().await;
        }
        tokio::time::pause();
        tokio::time::sleep(Duration::from_secs(1800)).await;
        assert_eq!(ward.counters().live_actors, 100);
        // A last batch may have reported back only after the clock had jumped.
        for _ in 0..2 {
            tokio::time::sleep(Duration::from_secs(3601)).await;
        }
        let counters = ward.counters();
        assert_eq!((counters.live_actors, counters.reaped_actors), (0, 10_000));
    });
}

#[tokio::test]
async fn past_the_admission_limit_a_call_is_overloaded_at_once() {
    let root = Root::with(&[]);
    let ward = limited(&root, |limits| (limits.pending_calls, limits.pending_bytes) = (3, 10));
    let (release, _) = block(&ward, "f");
    let first = ward.append("f", "123456");
    assert_eq!(code(ward.append("g", "123456").await), "overloaded");
    let second = ward.append("f", "7");
    assert_eq!(code(ward.read("g").await), "overloaded");
    drop(release);
    assert!(first.await.is_ok() && second.await.is_ok());
    ward.append("f", "8").await.unwrap();
    assert_eq!(root.read("f"), "12345678");
}

#[tokio::test]
async fn requests_and_files_past_a_limit_are_too_large() {
    let root = Root::with(&[("big", &"x".repeat(101)), ("f", "a")]);
    let ward = limited(&root, |limits| {
        (limits.file_bytes, limits.request_bytes, limits.edits_per_call) = (100, 200, 2)
    });
    assert_eq!(code(ward.read("big").await), "too_large");
    assert_eq!(code(ward.append("f", "x".repeat(100)).await), "too_large");
    assert_eq!(code(ward.write(WriteRequest::new("g", "x".repeat(201))).await), "too_large");
    assert_eq!(
        code(ward.edit(edit("f", "a", "b").replace("b", "c").replace("c", "d")).await),
        "too_large"
    );
    assert_eq!(listing(&root), "big f");
}

#[tokio::test]
async fn a_call_that_gets_no_turn_is_busy_and_never_runs() {
    let root = Root::with(&[("f", "a")]);
    let ward = limited(&root, |limits| limits.wait = Duration::from_millis(20));
    let (release, blocked) = block(&ward, "f");
    assert_eq!(code(ward.append("f", "b").await), "busy");
    assert_eq!(code(ward.rename("f", "g").await), "busy");
    let other_process = limited(&root, |limits| limits.wait = Duration::from_millis(20));
    assert_eq!(code(other_process.append("f", "b").await), "busy");
    drop(release);
    blocked.await.unwrap();
    ward.shutdown().await;
    assert_eq!((root.read("f"), listing(&root)), ("a".into(), "f".into()));
}

#[tokio::test]
async fn an_error_survives_json() {
    let (root, ward) = open(&[("f", "a\n")]);
    let ann = reader(&ward, "ann", &["f"]).await;
    root.write("f", "b\n");
    let error = ann.edit(edit("f", "a", "A")).await.unwrap_err();
    let json = serde_json::to_value(&error).unwrap();
    assert_eq!((&json["code"], &json["path"]), (&"stale".into(), &"f".into()));
    assert_eq!(serde_json::from_value::<Error>(json).unwrap(), error);
}

#[tokio::test]
async fn a_batch_answers_its_first_calls_before_their_results_pile_up() {
    let text = format!("{}\n", "x".repeat(999)).repeat(1000);
    for is_stale in [false, true] {
        let (root, ward) = open(&[("f", &text)]);
        let ann = reader(&ward, "ann", &["f"]).await;
        root.write("f", text.replace('x', "y"));
        let ((release, _blocked), (resume, paused)) = (block(&ward, "f"), mpsc::channel::<()>());
        // Each holds a megabyte or more, as a diff or as content.
        let edits: Vec<_> =
            (0..8).filter(|_| is_stale).map(|_| ann.edit(edit("f", "x", "z"))).collect();
        let reads: Vec<_> = (0..8).filter(|_| !is_stale).map(|_| ann.read("f")).collect();
        let _last = ward.update("f", move |_| paused.recv().or(Ok(())).map(|()| Vec::new()));
        drop(release);
        let first = async {
            match edits.into_iter().next() {
                Some(edit) => assert_eq!(code(edit.await), "stale"),
                None => drop(reads.into_iter().next().unwrap().await.unwrap()),
            }
        };
        tokio::time::timeout(std::time::Duration::from_secs(30), first).await.unwrap();
        drop(resume);
    }
}

#[tokio::test]
async fn the_counters_have_the_time_spent_waiting_and_committing() {
    let (_root, ward) = open(&[("f", "")]);
    ward.read("f").await.unwrap();
    let after_read = ward.counters();
    assert!(after_read.committing.is_zero() && !after_read.waiting.is_zero());
    ward.append("f", "x").await.unwrap();
    assert!(!ward.counters().committing.is_zero() && ward.counters().waiting > after_read.waiting);
}
