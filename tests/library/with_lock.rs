//! `with_lock`.

use std::os::fd::BorrowedFd;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use fileward::{Error, HistoryRequest, UndoRequest, WriteRequest};
use fileward_core::test_hooks::{Probe, Step};
use tokio::sync::oneshot;

use super::*;

#[tokio::test]
async fn a_custom_tool_writes_the_file_itself_between_two_calls() {
    let (root, ward) = open(&[("f", "")]);
    let path = root.path().join("f");
    let before = ward.append("f", "1");
    let tool = ward.with_lock(["f"], |_| async move {
        let text = tokio::fs::read_to_string(&path).await?;
        tokio::fs::write(&path, format!("{text}2")).await?;
        Ok(text)
    });
    ward.append("f", "3").await.unwrap();
    assert!(before.await.is_ok());
    assert_eq!(
        (tool.await.unwrap(), root.read("f"), listing(&root)),
        ("1".into(), "123".into(), "f".into())
    );
}

#[tokio::test]
async fn calls_from_inside_run_on_held_paths_only() {
    let (root, ward) = open(&[("f", "f"), ("g", "g"), ("h", "h")]);
    let outer = ward.clone();
    let held = ward.with_lock(["f", "g"], |turn| async move {
        outer.append("f", "1").await?;
        let inner = turn.ward().clone();
        tokio::spawn(async move { inner.append("f", "2").await }).await.unwrap()?;
        outer
            .apply_patch(patch("*** Update File: f\n@@\n-f12\n+F\n*** Update File: g\n@@\n-g\n+G"))
            .await?;
        assert_eq!(code(outer.read("h").await), "invalid_request");
        assert_eq!(code(outer.with_lock(["h"], |_| async { Ok(()) }).await), "invalid_request");
        outer.with_lock(["g"], |turn| turn.ward().append("g", "3")).await?;
        drop(outer.append("g", "4"));
        Ok(turn)
    });
    let leaked = held.await.unwrap();
    assert_eq!([root.read("f"), root.read("g")], ["F", "G34"]);
    leaked.ward().append("h", "5").await.unwrap();
}

#[tokio::test]
async fn the_lock_is_one_change_of_the_holder_whose_stamp_stays_fresh_but_not_whole() {
    let (root, ward) = open(&[("f", "a\n"), ("g", "g\n")]);
    let (ann, bob) = (reader(&ward, "ann", &["f"]).await, reader(&ward, "bob", &["f"]).await);
    let folder = root.path().to_owned();
    let tool = ann.with_lock(["f", "g", "new/h"], |turn| async move {
        std::fs::write(folder.join("f"), "b\n")?;
        turn.ward().edit(edit("f", "b", "c")).await?;
        std::fs::write(folder.join("f"), "d\n")?;
        std::fs::write(folder.join("new/h"), "h\n")?;
        Ok(std::fs::remove_file(folder.join("g"))?)
    });
    tool.await.unwrap();
    assert_eq!(bob.check_fresh("f").await.unwrap_err().detail().by.as_deref(), Some("ann"));
    assert_eq!(code(ann.write(WriteRequest::new("f", "e\n")).await), "partial_read");
    let changes = ward.history(HistoryRequest::new()).await.unwrap().changes;
    assert_eq!((changes.len(), changes[0].paths.len()), (1, 3));
    ann.undo(UndoRequest::new()).await.unwrap();
    assert_eq!([root.read("f"), root.read("g"), listing(&root)], ["a\n", "g\n", "f g new"]);
}

#[tokio::test]
async fn an_error_or_a_panic_ends_the_lock() {
    let (root, ward) = open(&[]);
    let failed = ward.with_lock(["d/f"], |_| async { Err::<(), _>(Error::invalid("no")) });
    let panicked =
        ward.with_lock(["d/f"], |_| async { if true { panic!("on purpose") } else { Ok(()) } });
    assert_eq!(failed.await, Err(Error::invalid("no")));
    assert!(panicked.await.unwrap_err().to_string().contains("on purpose"));
    assert_eq!(listing(&root), "");
    ward.append("d/f", "x").await.unwrap();
}

#[tokio::test]
async fn another_instance_is_kept_out_even_after_a_commit_from_inside() {
    let (root, ward) = open(&[("f", "f"), ("linked", "l")]);
    sh(&root, "ln linked alias");
    let other = limited(&root, |limits| limits.wait = Duration::from_millis(20));
    let ((entered, has_entered), (release, released)) =
        (oneshot::channel(), oneshot::channel::<()>());
    let held = ward.with_lock(["f", "linked"], |turn| async move {
        turn.ward().append("f", "1").await?;
        turn.ward().append("linked", "1").await?;
        entered.send(()).unwrap();
        Ok(released.await.is_err())
    });
    has_entered.await.unwrap();
    assert_eq!(code(other.append("f", "2").await), "busy");
    assert_eq!(code(other.read("f").await), "busy");
    assert_eq!(code(other.append("alias", "2").await), "busy");
    assert_eq!(code(other.rename("f", "g").await), "busy");
    drop(release);
    held.await.unwrap();
    assert_eq!(
        [root.read("f"), root.read("alias"), listing(&root)],
        ["f1", "l1", "alias f linked"]
    );
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn holders_and_transactions_in_any_order_never_deadlock_or_lose() {
    let (root, first) = open(&[("a", ""), ("b", "")]);
    let wards = [first, builder(&root).build().unwrap()];
    let mut calls = Vec::new();
    for n in 0..60 {
        let (ward, paths) = (&wards[n % 2], if n % 4 < 2 { ["a", "b"] } else { ["b", "a"] });
        let files = paths.map(|path| root.path().join(path));
        let transaction =
            ward.transact(fileward::Transaction::new().append(paths[0], "x").append(paths[1], "x"));
        let held = ward.with_lock(paths, |_| async move {
            for file in files {
                let text = tokio::fs::read_to_string(&file).await?;
                tokio::fs::write(&file, text + "x").await?;
            }
            Ok(())
        });
        calls.push((transaction, held));
    }
    for (transaction, held) in calls {
        transaction.await.unwrap();
        held.await.unwrap();
    }
    assert_eq!([root.read("a").len(), root.read("b").len()], [120, 120]);
}

/// Fails as many system calls as it is set to.
struct FailNext(AtomicU32);

impl Probe for FailNext {
    fn before(&self, _: Step, _: BorrowedFd<'_>) -> std::io::Result<()> {
        let fails = self.0.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_ok();
        if fails { Err(std::io::Error::other("a fault")) } else { Ok(()) }
    }
}

#[tokio::test]
async fn a_lock_is_recorded_despite_one_failed_load_and_never_as_a_deletion() {
    for (faults, recorded) in [(1, 1), (u32::MAX, 0)] {
        let root = Root::with(&[("f", "a\n")]);
        let probe = Arc::new(FailNext(AtomicU32::new(0)));
        let ward = builder(&root).probe(probe.clone()).build().unwrap();
        let (inside, path) = (probe.clone(), root.path().join("f"));
        let turn = ward.with_lock(["f"], move |_| async move {
            inside.0.store(faults, Relaxed);
            Ok(std::fs::write(path, "b\n")?)
        });
        turn.await.unwrap();
        probe.0.store(0, Relaxed);
        assert_eq!(ward.history(HistoryRequest::new()).await.unwrap().changes.len(), recorded);
    }
}

#[tokio::test]
async fn a_merge_inside_a_lock_leaves_the_holder_its_own_view() {
    let (root, ward) = open(&[("from", "a\nb\nc\n"), ("to", "x\n")]);
    let ann = reader(&ward, "ann", &["from", "to"]).await;
    root.write("from", "a\nb\nC\n");
    let moving = patch("*** Delete File: to\n*** Update File: from\n*** Move to: to\n-a\n+A");
    let turn = ann.with_lock(["from", "to"], |turn| {
        turn.ward().apply_patch(moving.on_stale(fileward::OnStale::Merge))
    });
    turn.await.unwrap();
    assert_eq!(root.read("to"), "A\nb\nC\n");
    assert_eq!(code(ann.check_fresh("to").await), "stale");
}

#[tokio::test]
async fn a_holder_whose_merge_removes_the_others_change_is_fresh_again() {
    let (root, ward) = open(&[("f", "a\nb\n")]);
    let (ann, path) = (reader(&ward, "ann", &["f"]).await, root.path().join("f"));
    root.write("f", "a\nb\nother\n");
    let turn = ann.with_lock(["f"], |turn| async move {
        turn.ward().edit(edit("f", "other\n", "").on_stale(fileward::OnStale::Merge)).await?;
        Ok(std::fs::write(path, "a\nb\nown\n")?)
    });
    turn.await.unwrap();
    ann.check_fresh("f").await.unwrap();
}

#[tokio::test]
async fn a_lock_records_a_file_that_became_a_folder_and_says_what_it_cannot_record() {
    let (root, ward) = open(&[("f", "a\n")]);
    let path = root.path().join("f");
    let swap =
        async move |_| Ok(std::fs::remove_file(&path).and_then(|()| std::fs::create_dir(&path))?);
    ward.with_lock(["f"], swap).await.unwrap();
    assert_eq!(ward.history(HistoryRequest::new()).await.unwrap().changes[0].paths, ["f"]);

    sh(&root, "rm -r .fileward && touch .fileward");
    let turn = ward.with_lock(["g"], async |turn| turn.ward().append("g", "g").await.map(|_| turn));
    assert!(turn.await.unwrap().notices()[0].contains("no record"));
}
