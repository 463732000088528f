//! A session's life: the order of its calls, its newest change, and its expiry.

use std::time::Duration;

use fileward::{HistoryRequest, NamedSessions, Transaction, UndoRequest, WriteRequest};

use super::*;

fn server(root: &Root) -> Builder {
    builder(root).named_sessions(NamedSessions::Exclusive)
}

#[tokio::test]
async fn history_waits_for_the_sessions_queued_edits() {
    let (_root, ward) = open(&[("f", "")]);
    let ann = ward.session("ann").unwrap();
    let (release, _blocked) = block(&ward, "f");
    let (_queued, history) = (ann.append("f", "x"), ann.history(HistoryRequest::new()));
    // This one has passed the pool that the other would have used.
    assert!(ward.history(HistoryRequest::new()).await.unwrap().changes.is_empty());
    drop(release);
    assert_eq!(history.await.unwrap().changes.len(), 1);
}

#[tokio::test]
async fn undo_still_waits_for_earlier_calls_after_a_refused_status() {
    let root = Root::with(&[("f", "")]);
    let ward = limited(&root, |limits| limits.pending_calls = 4);
    let ann = ward.session("ann").unwrap();
    ann.append("kept", "x").await.unwrap();
    let ((release, _blocked), (free, filler)) = (block(&ward, "f"), block(&ward, "kept"));
    let (_mistake, read) = (ann.append("f", "mistake"), ward.read("kept"));
    assert_eq!(code(ann.status().await), "overloaded");
    drop(free);
    assert!(filler.await.is_ok() && read.await.is_ok());

    let undo = ann.undo(UndoRequest::new());
    ward.history(HistoryRequest::new()).await.unwrap();
    drop(release);
    undo.await.unwrap();
    assert_eq!([root.read("f"), root.read("kept")], ["", "x"]);
}

#[tokio::test]
async fn a_later_call_does_not_become_the_change_that_undo_takes_back() {
    let (root, ward) = open(&[("f", ""), ("g", "")]);
    let ann = ward.session("ann").unwrap();
    let lock = ward.lock(["f"]).await.unwrap();
    let earlier = (ann.append("g", "mistake"), ann.read("f"));
    let (undo, later) = (ann.undo(UndoRequest::new()), ann.append("g", "kept"));
    // It would be behind the later call, had that joined the queue.
    assert_eq!(ward.read("g").await.unwrap().content, "mistake");
    drop((lock, earlier));
    assert!(undo.await.is_ok() && later.await.is_ok());
    assert_eq!(root.read("g"), "kept");
}

#[tokio::test]
async fn an_idle_session_leaves_memory_gives_up_its_name_and_comes_back_whole() {
    let root = Root::with(&[("f", "a\n")]);
    let ward = server(&root).session_idle_time(Duration::from_millis(20)).build().unwrap();
    let ann = reader(&ward, "ann", &["f"]).await;
    ann.edit(edit("f", "a", "b")).await.unwrap();
    let expired = async {
        while ward.counters().sessions > 0 {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), expired).await.unwrap();

    let other = server(&root).build().unwrap();
    other.session("ann").unwrap().status().await.unwrap();
    other.shutdown().await;
    ann.undo(UndoRequest::new()).await.unwrap();
    ann.write(WriteRequest::new("f", "c\n")).await.unwrap();
}

#[tokio::test]
async fn a_server_at_its_limit_closes_the_longest_idle_session_but_none_that_is_in_use() {
    let root = Root::with(&[("f", "a\n"), ("g", "")]);
    let mut limits = Limits::default();
    limits.sessions = 2;
    let ward = server(&root).limits(limits).build().unwrap();
    let first = reader(&ward, "first", &["f"]).await;
    for n in 0..20 {
        reader(&ward, &format!("agent {n}"), &["f"]).await;
    }
    first.write(WriteRequest::new("f", "b\n")).await.unwrap();
    assert_eq!(ward.counters().sessions, 2);

    let _in_use = (block(&first, "f"), block(&ward.session("second").unwrap(), "g"));
    assert_eq!(code(ward.session("third")), "overloaded");
}

#[tokio::test]
async fn undo_has_no_default_after_a_change_that_a_held_store_could_not_record() {
    for storage in [NamedSessions::InMemory, NamedSessions::Exclusive, NamedSessions::Shared] {
        let root = Root::with(&[("f", "")]);
        let mut limits = Limits::default();
        limits.wait = Duration::from_millis(500);
        let builder = builder(&root).limits(limits).named_sessions(storage);
        let start = || builder.clone().build().unwrap().session("ann").unwrap();
        let mut ann = start();
        ann.append("f", "kept\n\n").await.unwrap();

        let stopped = rusqlite::Connection::open(root.path().join(".fileward/store.db")).unwrap();
        stopped.execute_batch("BEGIN IMMEDIATE").unwrap();
        assert!(ann.append("f", "mistake\n").await.unwrap().notices[0].contains("no record"));
        drop(stopped);

        if storage == NamedSessions::Shared {
            ann = start();
        }
        let refusal = ann.undo(UndoRequest::new()).await.unwrap_err().to_string();
        assert!(refusal.contains("may be missing from the history"), "{refusal}");
        ann.append("f", "again\n").await.unwrap();
        ann.undo(UndoRequest::new()).await.unwrap();
        assert_eq!(root.read("f"), "kept\n\nmistake\n");
        // Behind that one is the gap again.
        assert_eq!(code(ann.undo(UndoRequest::new()).await), "invalid_request");
    }
}

#[tokio::test]
async fn a_slow_read_does_not_replace_a_newer_stamp_of_its_session() {
    let root = Root::with(&[("f", "a\nb\n")]);
    let command = || builder(&root).named_sessions(NamedSessions::Shared).build().unwrap();
    let (slow, quick) =
        (command().session("ann").unwrap(), reader(&command(), "ann", &["f"]).await);

    // A dry run in the read's batch holds it up between its load and its record.
    let ((resume, paused), (pause, reached)) = (mpsc::channel::<()>(), mpsc::channel());
    let (release, _blocked) = block(&slow, "f");
    let read = slow.read("f");
    let _pause = slow.transact(Transaction::new().dry_run(true).update("f", move |_| {
        let _ = (pause.send(()), paused.recv());
        Ok(Vec::new())
    }));
    drop(release);
    reached.recv().unwrap();
    quick.edit(edit("f", "a", "A")).await.unwrap();
    drop(resume);
    assert_eq!(read.await.unwrap().content, "a\nb\n");
    command().session("ann").unwrap().edit(edit("f", "b", "B")).await.unwrap();
}
