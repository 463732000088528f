//! `lock`, and the calls that wait for one.

use std::rc::Rc;
use std::time::Duration;

use fileward::{Effect, Error, HistoryRequest, WriteRequest};

use super::*;

fn impatient(root: &Root) -> Fileward {
    limited(root, |limits| limits.wait = Duration::from_millis(50))
}

/// Waits until the root has a hidden file whose name ends so.
async fn sibling(root: &Root, ending: &str) {
    for _ in 0..10_000 {
        if listing(root).split(' ').any(|name| name.ends_with(ending)) {
            return;
        }
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
    panic!("no {ending} in {}", listing(root));
}

#[tokio::test]
async fn it_works_with_the_callers_error_type_in_a_future_that_is_not_send() {
    let (root, ward) = open(&[("f", "41")]);
    let tool = async || -> Result<(), Box<dyn std::error::Error>> {
        let lock = ward.lock(["f"]).await?;
        let count = Rc::new(root.read("f").parse::<u32>()?);
        lock.scope(async { ward.append("f", "0").await }).await?;
        root.write("f", if *count == 41 { "done" } else { "wrong" });
        assert!(lock.release().await?.files[0].diff.contains("-41\n"));
        Ok(())
    };
    tool().await.unwrap();
    assert!(tool().await.unwrap_err().is::<std::num::ParseIntError>());
    // The early return has dropped the lock.
    assert_eq!(ward.read("f").await.unwrap().content, "done");
    assert_eq!(listing(&root), "f");
}

#[tokio::test]
async fn a_lock_that_nobody_waits_for_any_more_is_released() {
    let (root, ward) = open(&[("f", "")]);
    drop(ward.lock(["f"]));
    ward.append("f", "x").await.unwrap();
    ward.shutdown().await;
    assert_eq!(listing(&root), "f");
}

#[tokio::test]
async fn busy_names_its_reason_and_has_no_effect() {
    let root = Root::with(&[("f", "")]);
    let (ward, other) = (impatient(&root), impatient(&root));
    let _lock = ward.lock(["f"]).await.unwrap();
    for (waiter, reason) in
        [(&ward, "a lock in this process"), (&other, "another process held a lock")]
    {
        let error = waiter.append("f", "x").await.unwrap_err();
        assert_eq!((error.code(), error.effect()), ("busy", Effect::None));
        assert!(error.to_string().contains(reason), "{error}");
    }
}

#[tokio::test]
async fn a_closure_that_fails_after_a_change_does_not_claim_to_have_had_no_effect() {
    let (_root, ward) = open(&[("f", "")]);
    for (text, effect) in [("", Effect::None), ("x", Effect::Unknown)] {
        let failed = ward.with_lock(["f"], move |turn| async move {
            turn.ward().append("f", text).await?;
            Err::<(), _>(Error::invalid("No."))
        });
        assert_eq!(failed.await.unwrap_err().effect(), effect);
    }
}

#[tokio::test]
async fn a_patch_that_waited_finds_its_folder_anew() {
    let (root, ward) = open(&[("gen/a", "old\n"), ("z", "old\n")]);
    let lock = builder(&root).build().unwrap().lock(["z"]).await.unwrap();
    let patched = ward
        .apply_patch(patch("*** Update File: gen/a\n-old\n+new\n*** Update File: z\n-old\n+new"));
    sibling(&root, ".txn").await;
    sh(&root, "mv gen ../backup; mkdir gen; echo old > gen/a");
    drop(lock);
    patched.await.unwrap();
    assert_eq!(
        ["gen/a", "z", "../backup/a"].map(|path| root.read(path)),
        ["new\n", "new\n", "old\n"]
    );
}

#[test]
fn a_read_does_not_wait_for_the_marker_of_a_delete_that_gave_up() {
    let root = Root::with(&[("f", "a\n")]);
    let flocked = std::fs::File::open(root.path().join("f")).unwrap();
    flocked.lock().unwrap();
    // On the actors' own thread, both join one batch. Its marker is there while it waits.
    actix::System::new().block_on(async {
        let mut limits = Limits::default();
        limits.wait = Duration::from_millis(50);
        let ward = builder(&root).limits(limits).own_thread(false).build().unwrap();
        let (removed, read) = (ward.remove("f"), ward.read("f"));
        assert_eq!(code(removed.await), "busy");
        assert_eq!(read.await.unwrap().content, "a\n");
    });
}

#[tokio::test]
async fn waiters_cannot_use_up_the_bytes_that_the_holder_needs() {
    let root = Root::with(&[("f", "")]);
    let ward = limited(&root, |limits| limits.pending_bytes = 100);
    let lock = ward.lock(["f"]).await.unwrap();
    let waiter = ward.append("f", "w".repeat(100));
    assert_eq!(code(ward.append("f", "w").await), "overloaded");
    lock.ward().append("f", "h".repeat(100)).await.unwrap();
    drop(lock);
    waiter.await.unwrap();
    assert_eq!(root.read("f"), "h".repeat(100) + &"w".repeat(100));
}

#[tokio::test]
async fn a_file_that_outgrows_the_limit_gets_an_entry_and_a_notice() {
    let root = Root::with(&[]);
    let ann = limited(&root, |limits| limits.file_bytes = 10).session("ann").unwrap();
    ann.write(WriteRequest::new("f", "small\n")).await.unwrap();
    let lock = ann.lock(["f"]).await.unwrap();
    root.write("f", "larger than the limit\n");
    let released = lock.release().await.unwrap();
    assert!(released.notices[0].contains("too large"), "{released:?}");
    let changes = ann.history(HistoryRequest::new()).await.unwrap().changes;
    assert_eq!((changes.len(), Some(changes[0].id)), (2, released.change));
}

#[tokio::test]
async fn other_instances_are_served_in_the_order_that_they_came() {
    // A waiter that gets no processor for a while is passed over. By luck, one try in 720 would pass.
    for _ in 0..5 {
        let (root, ward) = open(&[("f", "")]);
        let (lock, mut waiters) = (ward.lock(["f"]).await.unwrap(), Vec::new());
        for n in 0..6 {
            waiters.push(builder(&root).build().unwrap().append("f", n.to_string()));
            tokio::time::sleep(Duration::from_millis(40)).await;
        }
        drop(lock);
        futures_util::future::try_join_all(waiters).await.unwrap();
        assert_eq!(listing(&root), "f");
        if root.read("f") == "012345" {
            return;
        }
    }
    panic!("the waiters were served in no order");
}

#[tokio::test]
#[cfg(target_os = "linux")]
async fn a_lock_on_many_files_outlives_markers_that_are_removed_or_copied() {
    let root = Root::with(&[]);
    let (ward, other) = (builder(&root).build().unwrap(), impatient(&root));
    let lock = ward.lock((0..300).map(|n| format!("f{n:03}"))).await.unwrap();
    other.append("unlocked", "x").await.unwrap();
    for script in
        ["mkdir ../stash; cp .fileward-* ../stash; rm .fileward-*", "cp ../stash/.fileward-* ."]
    {
        sh(&root, script);
        for path in ["f000", "f299"] {
            assert_eq!(
                [code(other.append(path, "x").await), code(other.lock([path]).await)],
                ["busy"; 2]
            );
        }
    }
    lock.release().await.unwrap();
    other.append("f299", "x").await.unwrap();
}
