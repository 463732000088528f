//! Events for what other programs write.

use std::collections::BTreeSet;

use fileward::{Event, Events, Fileward, Policy, Store, WatchRequest};
use fileward_tests::{Holder, Root, sh};
use futures_util::StreamExt;

use crate::events::{next, soon};
use crate::{builder, open, reader, repository};

async fn watch(ward: &Fileward) -> Events {
    ward.watch(WatchRequest::new().outside(true)).await.unwrap()
}

/// The outside writes so far. Writes to `mark` show when they are in: a new folder takes one round
/// more than a file, and so does a path that has to be judged again.
async fn written(root: &Root, events: &mut Events) -> String {
    let mut paths = BTreeSet::new();
    for round in 0..3 {
        root.write("mark", round.to_string());
        while !paths.remove("mark") {
            match soon(events.next()).await.unwrap() {
                Event::Outside { paths: more, .. } => paths.extend(more),
                other => assert!(matches!(other, Event::Change { .. }), "{other}"),
            }
        }
    }
    Vec::from_iter(paths).join(" ")
}

#[tokio::test]
async fn writes_moves_and_removals_are_reported_also_in_new_folders() {
    let (root, ward) = open(&[("a", "a"), ("b", ""), ("old/c", "")]);
    let (mut events, mut plain) =
        (watch(&ward).await, ward.watch(WatchRequest::new()).await.unwrap());
    sh(&root, "echo x >> a; rm b; mkdir -p new/deep; echo x > new/deep/d; cat old/c");
    assert_eq!(written(&root, &mut events).await, "a b new/deep/d");
    sh(&root, "mv new newer; rm -r old");
    assert_eq!(written(&root, &mut events).await, "new newer/deep/d old/c");
    sh(&root, "echo y > newer/deep/d");
    assert_eq!(written(&root, &mut events).await, "newer/deep/d");
    ward.append("a", "x").await.unwrap();
    assert_eq!(next(&mut plain).await, "- a");
}

#[tokio::test]
async fn what_git_ignores_is_left_out_until_the_rules_change() {
    let root = repository(&[(".gitignore", "target/\n*.log\n"), ("target/x/a", "")]);
    let ward = builder(&root).build().unwrap();
    let mut events = watch(&ward).await;
    sh(&root, "echo x | tee target/x/a b.log c; git add c; git commit -qm c");
    assert_eq!(written(&root, &mut events).await, "c");
    #[cfg(target_os = "linux")]
    {
        use std::os::unix::fs::MetadataExt;
        let watches = sh(&root, &format!("cat /proc/{}/fdinfo/* || true", std::process::id()));
        let inode = |folder| root.path().join(folder).metadata().unwrap().ino();
        let is_watched = |folder| watches.contains(&format!(" ino:{:x} ", inode(folder)));
        assert_eq!(
            [".", "target", "target/x", ".git"].map(is_watched),
            [true, false, false, false]
        );
    }
    root.write(".gitignore", "");
    assert_eq!(written(&root, &mut events).await, ".gitignore");
    root.write("target/x/a", "y");
    assert_eq!(written(&root, &mut events).await, "target/x/a");
}

#[tokio::test]
async fn changes_by_fileward_are_never_outside_writes() {
    for store in [Store::History, Store::None] {
        let (root, other) = open(&[("a", ""), ("b", ""), ("same", "same\n")]);
        let ward = builder(&root).store(store).build().unwrap();
        let other = if store == Store::History { other } else { ward.clone() };
        let mut events = watch(&ward).await;
        for n in 0..300 {
            [&ward, &other][n % 2].append(format!("in/{}/f", n % 40), "x\n").await.unwrap();
        }
        other.rename("a", "moved/a").await.unwrap();
        reader(&other, "ann", &["b"]).await.remove("b").await.unwrap();
        let lock = other.lock(["same", "moved/a"]).await.unwrap();
        sh(&root, "echo same > same; echo x > moved/a");
        lock.release().await.unwrap();
        assert_eq!(written(&root, &mut events).await, "");
        root.write("moved/a", "outside");
        assert_eq!(written(&root, &mut events).await, "moved/a");
    }
}

#[tokio::test]
async fn a_lock_from_before_the_subscription_covers_its_writes() {
    let (root, ward) = open(&[("a", "")]);
    let holder = Holder::of(&root, "a");
    let mut events = watch(&ward).await;
    root.write("a", "under the lock");
    assert_eq!(written(&root, &mut events).await, "");
    drop(holder);
    assert_eq!(next(&mut events).await, "- a");
    assert_eq!(written(&root, &mut events).await, "");
}

#[tokio::test]
async fn the_marker_of_a_killed_holder_hides_nothing() {
    let (root, ward) = open(&[("a", "")]);
    let mut events = watch(&ward).await;
    root.run(&["lock", "a", "--", "sh", "-c", "kill -9 $PPID"]);
    assert_ne!(sh(&root, "find . -name '*.turn'"), "");
    root.write("a", "x");
    assert_eq!(written(&root, &mut events).await, "a");
}

#[tokio::test]
async fn they_are_narrowed_and_hidden_like_changes() {
    let (root, ward) = open(&[("mark", ""), ("in/a", ""), ("b", ""), (".env", "")]);
    let ann = reader(&ward, "ann", &["mark", "in/a", ".env"]).await;
    let ann = ann.with_policy(&Policy::new().deny_read(".env")).unwrap();
    let mut events = ann.watch(WatchRequest::new().outside(true).only_read(true)).await.unwrap();
    // Another instance on the same folders takes no watch with it.
    let other = builder(&root).build().unwrap();
    let _others = watch(&other).await;
    other.shutdown().await;
    sh(&root, "echo x | tee b .env; mv in away");
    assert_eq!(written(&root, &mut events).await, "in");
}
