//! The store: lasting sessions, pruning, damage, and its format.

use std::time::Duration;

use fileward::{HistoryRequest, NamedSessions, OnStale, Store, UndoRequest, WriteRequest};

use super::*;

fn lasting(root: &Root, storage: NamedSessions) -> Fileward {
    builder(root).named_sessions(storage).build().unwrap().session("ann").unwrap()
}

async fn changes(ward: &Fileward) -> usize {
    ward.history(HistoryRequest::new().limit(usize::MAX)).await.unwrap().changes.len()
}

#[tokio::test]
async fn commands_share_a_name_with_each_other_and_with_one_server() {
    let root = Root::with(&[("f", "0\n")]);
    let commands = [(); 2].map(|()| lasting(&root, NamedSessions::Shared));
    commands[0].read("f").await.unwrap();
    for n in 0..4 {
        commands[n % 2].write(WriteRequest::new("f", format!("{}\n", n + 1))).await.unwrap();
    }
    for command in commands {
        command.shutdown().await;
    }

    let server = lasting(&root, NamedSessions::Exclusive);
    assert_eq!(code(server.undo(UndoRequest::new()).await), "invalid_request");
    assert_eq!(code(server.write(WriteRequest::new("f", "x\n")).await), "partial_read");
    server.edit(edit("f", "4", "5")).await.unwrap();
    let other = lasting(&root, NamedSessions::Exclusive);
    assert_eq!(
        [
            code(other.read("f").await),
            code(other.status().await),
            code(other.undo(UndoRequest::new()).await)
        ],
        ["busy"; 3]
    );
    lasting(&root, NamedSessions::Shared).read("f").await.unwrap();
    server.shutdown().await;
    lasting(&root, NamedSessions::Shared).undo(UndoRequest::new()).await.unwrap();
    assert_eq!(root.read("f"), "4\n");
}

#[tokio::test]
async fn it_is_private_and_ignored_by_git() {
    let root = Root::with(&[]);
    let ann = lasting(&root, NamedSessions::Exclusive);
    ann.apply_patch(patch("*** Add File: f\n+f\n*** Add File: g\n+g")).await.unwrap();
    assert_eq!(
        sh(&root, "find .fileward -perm /077; git init -q; git status --porcelain"),
        "?? f\n?? g\n"
    );
}

#[tokio::test]
async fn without_history_no_content_stays_and_without_a_store_nothing_does() {
    let root = Root::with(&[("f", "secret 1\n")]);
    builder(&root).store(Store::None).build().unwrap().append("f", "secret 2\n").await.unwrap();
    sh(&root, "test ! -e .fileward && ln f g");
    let ward = builder(&root)
        .store(Store::SessionsOnly)
        .named_sessions(NamedSessions::Shared)
        .build()
        .unwrap();
    let ann = reader(&ward, "ann", &["f"]).await;
    assert_eq!(ann.edit(edit("f", "secret 1", "secret 3")).await.unwrap().change, None);
    ann.remove("f").await.unwrap();
    sh(&root, "test -s .fileward/store.db && ! grep -rq secret .fileward");
}

#[tokio::test]
async fn a_removed_store_is_made_again_and_reuses_no_id() {
    let (root, ward) = open(&[]);
    let lost = ward.append("f", "1").await.unwrap().change.unwrap();
    sh(&root, "rm -r .fileward");
    let result = ward.append("f", "2").await.unwrap();
    assert!(result.notices.is_empty() && result.change.unwrap() > lost);
    assert_eq!(code(ward.undo(UndoRequest::new().change(lost)).await), "invalid_request");
    assert_eq!(changes(&builder(&root).build().unwrap()).await, 1);
}

#[tokio::test]
async fn with_an_unusable_store_edits_go_on_and_nothing_is_deleted() {
    let ruins = [
        (
            "printf '\\0\\0\\0\\11' | dd of=.fileward/store.db bs=1 seek=60 conv=notrunc; rm -f .fileward/store.db-*",
            "format 9",
        ),
        ("rm -r .fileward; mkdir ../elsewhere; ln -s ../elsewhere .fileward", ".fileward"),
    ];
    for (script, cause) in ruins {
        let (root, first) = open(&[("g", "g")]);
        first.append("f", "a").await.unwrap();
        first.shutdown().await;
        sh(&root, script);
        let ann = lasting(&root, NamedSessions::Shared);
        assert!(ann.read("g").await.unwrap().notices[0].contains(cause));
        let edited = lasting(&root, NamedSessions::Shared).edit(edit("f", "a", "b")).await.unwrap();
        assert!(edited.change.is_none() && edited.notices[0].contains(cause), "{edited:?}");
        assert_eq!(code(ann.remove("g").await), "io");
        assert!(ann.history(HistoryRequest::new()).await.unwrap_err().to_string().contains(cause));
        assert_eq!(
            [root.read("f"), listing(&root), sh(&root, "ls ../elsewhere; true")],
            ["b", "f g", ""]
        );
    }
}

#[tokio::test]
async fn a_damaged_store_is_set_aside_while_a_server_has_it_open() {
    let (root, server) = open(&[("g", "g")]);
    server.append("f", "a").await.unwrap();
    // The log would otherwise stand in for the pages that are overwritten.
    let database = rusqlite::Connection::open(root.path().join(".fileward/store.db")).unwrap();
    database.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)").unwrap();
    sh(&root, "yes | head -c 9000 | dd of=.fileward/store.db conv=notrunc");

    root.run(&["edit", "f", "--old=a", "--new=b"]).exits(0).says("was set aside");
    assert!(server.append("f", "c").await.unwrap().notices.is_empty());
    root.run(&["edit", "f", "--old=c", "--new=d"]).exits(0);
    assert_eq!(changes(&server).await, 3);
    assert_eq!(sh(&root, "head -c 4 .fileward/damaged.db"), "y\ny\n");

    sh(&root, "touch -t 200001010000 .fileward/damaged.db*");
    root.run(&["--history-age=1ms", "edit", "f", "--old=d", "--new=e"]).exits(0);
    sh(&root, "test ! -e .fileward/damaged.db");
}

#[tokio::test]
async fn a_new_store_does_not_meet_the_log_of_one_that_was_removed_by_hand() {
    let (root, server) = open(&[]);
    server.append("f", "a").await.unwrap();
    sh(&root, "rm .fileward/store.db");
    assert_eq!(root.run(&["edit", "f", "--old=a", "--new=b"]).exits(0).stderr, "");
    assert!(server.append("f", "c").await.unwrap().notices.is_empty());
    assert_eq!(changes(&server).await, 2);
}

#[tokio::test]
async fn it_prunes_itself_by_size_and_by_age() {
    const LIMIT: usize = 1 << 20;
    let root = Root::with(&[]);
    let ward = limited(&root, |limits| limits.store_bytes = LIMIT);
    for n in 0..200 {
        ward.write(WriteRequest::new(format!("f{n}"), "x".repeat(20_000))).await.unwrap();
    }
    assert!((1..60).contains(&changes(&ward).await));
    ward.shutdown().await;
    assert!(root.path().join(".fileward/store.db").metadata().unwrap().len() <= LIMIT as u64);

    let forgetful = limited(&root, |limits| limits.store_age = Duration::ZERO);
    forgetful.append("f", "x").await.unwrap();
    assert_eq!(changes(&forgetful).await, 1);
}

#[tokio::test]
async fn a_server_reopens_a_session_whose_last_calls_are_still_in_flight() {
    let root = Root::with(&[("f", "a\n"), ("g", "b\n")]);
    let ann = lasting(&root, NamedSessions::Exclusive);
    let (release, in_flight) = block(&ann, "f");
    ann.close_session();
    ann.read("g").await.unwrap();
    drop(release);
    in_flight.await.unwrap();
    assert_eq!(code(lasting(&root, NamedSessions::Exclusive).read("g").await), "busy");
}

#[tokio::test]
async fn a_session_still_merges_after_a_restart_into_a_file_that_it_moved_in_a_merge() {
    let root = Root::with(&[]);
    let ann = lasting(&root, NamedSessions::Shared);
    ann.write(WriteRequest::new("f", "a\nb\nc\n")).await.unwrap();
    root.write("f", "a\nb\nC\n");
    let moving = patch("*** Update File: f\n*** Move to: g\n-a\n+A");
    ann.apply_patch(moving.on_stale(OnStale::Merge)).await.unwrap();
    ann.shutdown().await;
    let ann = lasting(&root, NamedSessions::Shared);
    ann.edit(edit("g", "b", "B").on_stale(OnStale::Merge)).await.unwrap();
    assert_eq!(root.read("g"), "A\nB\nC\n");
}

#[tokio::test]
async fn an_old_text_is_found_although_a_merge_in_another_file_left_the_same_view() {
    let root = Root::with(&[]);
    let ann = lasting(&root, NamedSessions::Shared);
    let written = ann.write(WriteRequest::new("f", "a\nb\nc\n")).await.unwrap();
    ann.append("f", "more\n").await.unwrap();
    ann.write(WriteRequest::new("g", "a\nb\nc\nd\n")).await.unwrap();
    root.write("g", "A\nb\nc\nd\n");
    ann.edit(edit("g", "d\n", "").on_stale(OnStale::Merge)).await.unwrap();
    ann.shutdown().await;
    let late = edit("f", "a", "A").version(written.version).on_stale(OnStale::Merge);
    lasting(&root, NamedSessions::Shared).edit(late).await.unwrap();
    assert_eq!(root.read("f"), "A\nb\nc\nmore\n");
}

#[tokio::test]
async fn a_stamp_from_a_version_alone_has_its_text_after_a_restart() {
    let root = Root::with(&[("f", "a\n")]);
    let ann = lasting(&root, NamedSessions::Shared);
    let version = ann.stateless().read("f").await.unwrap().version;
    ann.write(WriteRequest::new("f", "a\n").version(version)).await.unwrap();
    ann.shutdown().await;
    root.write("f", "b\n");
    let refusal = lasting(&root, NamedSessions::Shared).check_fresh("f").await.unwrap_err();
    assert!(refusal.detail().diff.as_ref().unwrap().ends_with("-a\n+b\n"));
}
