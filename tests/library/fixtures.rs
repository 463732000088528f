//! What each released format stored must open, whole.
//!
//! A fixture is a root, with its `.fileward/` named `state/` so that git takes it. Never make one
//! again: add another.

use std::time::Duration;

use fileward::{HistoryRequest, NamedSessions, OnStale, ReadRequest, UndoRequest, WriteRequest};

use super::*;

const OUTSIDE_GIT: &str = "mv state .fileward";
const TO_BE_MOVED: &str = "mv state .fileward && git init -q";

/// `script` puts the state where it belongs.
fn restore(fixture: &str, script: &str) -> (Root, Fileward) {
    let root = Root::with(&[]);
    let fixture = format!("{}/fixtures/{fixture}/.", env!("CARGO_MANIFEST_DIR"));
    let copied = std::process::Command::new("cp").arg("-R").arg(fixture).arg(root.path()).status();
    assert!(copied.unwrap().success());
    sh(&root, script);
    let mut limits = Limits::default();
    limits.store_age = Duration::MAX;
    let ward = builder(&root).limits(limits).named_sessions(NamedSessions::Shared).build().unwrap();
    (root, ward)
}

#[tokio::test]
async fn each_format_opens_in_each_place() {
    for script in [OUTSIDE_GIT, TO_BE_MOVED] {
        format_1(script).await;
        format_2(script).await;
        format_3(script).await;
    }
    format_2("git init -q && mv state .git/fileward").await;
}

/// Ann edited `notes.txt`, Bob merged an edit into it, and Cy read half of it. Ann applied a patch,
/// and undid a write. Then a patch of `left.txt` and `right.txt` was killed between the two.
async fn format_1(script: &str) {
    let (root, ward) = restore("format-1", script);
    let [ann, bob, cy] = ["ann", "bob", "cy"].map(|name| ward.session(name).unwrap());

    assert_eq!(root.read("left.txt"), "LEFT\n");
    ward.read("right.txt").await.unwrap();
    assert_eq!([root.read("left.txt"), root.read("right.txt")], ["left\n", "right\n"]);

    let changes = ward.history(HistoryRequest::new().diffs(true)).await.unwrap().changes;
    let summary: Vec<_> = changes
        .iter()
        .map(|change| (change.by.as_deref().unwrap(), change.paths.len(), change.undone))
        .collect();
    assert_eq!(
        summary,
        [
            ("ann", 1, false),
            ("ann", 1, true),
            ("ann", 4, false),
            ("bob", 1, false),
            ("ann", 1, false)
        ]
    );
    assert!(changes[4].diff.as_ref().unwrap().contains("-one\r\n+ONE\r\n"));

    assert_eq!(ann.status().await.unwrap().changed[0].by.as_deref(), Some("bob"));
    cy.read(ReadRequest::new("notes.txt").offset(3)).await.unwrap();
    cy.write(WriteRequest::new("notes.txt", "").dry_run(true)).await.unwrap();
    bob.edit(edit("notes.txt", "THREE", "3").on_stale(OnStale::Merge)).await.unwrap();
    for _ in 0..2 {
        ann.undo(UndoRequest::new()).await.unwrap();
    }
    assert_eq!(
        [root.read("notes.txt"), root.read("gone.txt")],
        ["one\r\ntwo\r\n3\r\nfour\r\n", "gone\n"]
    );
    assert_eq!(listing(&root), "from.txt gone.txt left.txt notes.txt right.txt");
}

/// Ann edited `notes.txt` and deleted `gone.txt`. Bob edited `notes.txt` through a server. Cy edited
/// `a.txt`, changed it again under a lock, and was killed there.
async fn format_2(script: &str) {
    let (root, ward) = restore("format-2", script);
    let [ann, bob, cy] = ["ann", "bob", "cy"].map(|name| ward.session(name).unwrap());
    let changes = ward.history(HistoryRequest::new()).await.unwrap().changes;
    let authors: Vec<_> = changes.iter().map(|change| change.by.as_deref().unwrap()).collect();
    assert_eq!(authors, ["cy", "bob", "ann", "ann"]);

    assert_eq!(ann.status().await.unwrap().changed[0].by.as_deref(), Some("bob"));
    bob.edit(edit("notes.txt", "THREE", "3")).await.unwrap();
    for _ in 0..2 {
        ann.undo(UndoRequest::new()).await.unwrap();
    }
    let refusal = cy.undo(UndoRequest::new()).await.unwrap_err().to_string();
    assert!(refusal.contains("may be missing from the history"), "{refusal}");
    ward.append("a.txt", "d\n").await.unwrap();
    let texts = ["notes.txt", "gone.txt", "a.txt"].map(|path| root.read(path));
    assert_eq!(texts, ["one\r\ntwo\r\n3\r\n", "gone\n", "c\nd\n"]);
    assert_eq!(listing(&root), "a.txt gone.txt notes.txt");
}

/// Ann and Bob edited `notes.txt`. Bob ran `sed` on `shell.txt`, and undid a task of two writes.
async fn format_3(script: &str) {
    let (root, ward) = restore("format-3", script);
    let changes = ward.history(HistoryRequest::new()).await.unwrap().changes;
    let notes: Vec<_> =
        changes.iter().map(|it| (it.note.as_deref().unwrap_or_default(), it.undone)).collect();
    let drafts = ("drafts", true);
    assert_eq!(
        notes,
        [("", false), drafts, drafts, ("shell", false), ("", false), ("capitals", false)]
    );
    for (name, note) in [("ann", "capitals"), ("bob", "shell")] {
        ward.session(name).unwrap().undo(UndoRequest::new().note(note)).await.unwrap();
    }
    let texts = ["notes.txt", "shell.txt"].map(|path| root.read(path));
    assert_eq!(texts, ["one\r\ntwo\r\nTHREE\r\n", "old\n"]);
}
