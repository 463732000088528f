//! What the store keeps of a file, and what it gives up first.

use std::time::Duration;

use fileward::{HistoryRequest, NamedSessions, OnStale, ReadRequest, UndoRequest, WriteRequest};

use super::*;

fn is_stored(root: &Root, text: &str) -> bool {
    !sh(root, &format!("grep -rla {text} .git/fileward .fileward; true")).is_empty()
}

fn small_store(root: &Root) -> Fileward {
    let mut limits = Limits::default();
    limits.store_bytes = 1 << 20;
    builder(root).limits(limits).named_sessions(NamedSessions::Shared).build().unwrap()
}

#[tokio::test]
async fn of_an_ignored_file_only_the_changed_lines_are_stored() {
    let root = repository(&[(".gitignore", ".env\n")]);
    root.write(".env", "A=swordfish\nPORT=80\nB=hunter2\nC=1\n");
    let ward = builder(&root).named_sessions(NamedSessions::Shared).build().unwrap();
    let ann = reader(&ward, "ann", &[".env"]).await;
    ann.edit(edit(".env", "80", "81")).await.unwrap();
    root.write(".env", "A=swordfish\nPORT=81\nB=hunter2\nC=2\n");
    ann.edit(edit(".env", "81", "82").on_stale(OnStale::Merge)).await.unwrap();
    ann.read(".env").await.unwrap();
    ann.write(WriteRequest::new(".env", "A=swordfish\nPORT=83\nB=hunter2\nC=2\n")).await.unwrap();
    ward.shutdown().await;

    assert!(root.run(&["history", "--diff"]).exits(0).stdout.contains("-PORT=82\n+PORT=83\n"));
    root.run(&["--session=ann", "undo"]).exits(0);
    assert!(root.read(".env").contains("PORT=82"));
    assert!(!is_stored(&root, "swordfish") && !is_stored(&root, "hunter2"));
    sh(&root, "test ! -e .fileward");
}

#[tokio::test]
async fn a_file_is_ignored_exactly_when_git_says_so() {
    let root = repository(&[]);
    let ann = builder(&root).build().unwrap().session("ann").unwrap();
    ann.append("warm", "x").await.unwrap();
    root.write(".gitignore", "*.key\n!open.key\n/top\nbuild/\n!build/kept\ndocs/**/x\n");
    root.write("sub/.gitignore", "!sub.key\n/local\n");
    sh(&root, "echo private >> .git/info/exclude");
    let paths = "a.key open.key top sub/top build/kept sub/build sub/sub.key sub/a.key sub/local \
        local sub/private docs/a/b/x docs/y";
    for (index, path) in paths.split(' ').enumerate() {
        let text = format!("text-{index}-end");
        root.write(path, &text);
        ann.read(path).await.unwrap();
        let git_keeps = sh(&root, &format!("git check-ignore {path}; true")).is_empty();
        assert_eq!(is_stored(&root, &text), git_keeps, "{path}");
    }
}

#[tokio::test]
async fn what_is_pruned_is_wiped() {
    let filler = "# setting\n".repeat(2000);
    let root = Root::with(&[("f", &format!("{filler}KEY=hunter2\n{filler}"))]);
    let ward = limited(&root, |limits| limits.store_age = Duration::ZERO);
    reader(&ward, "ann", &["f"]).await;
    assert!(is_stored(&root, "hunter2"));
    ward.append("g", "x").await.unwrap();
    assert!(!is_stored(&root, "hunter2"));
}

#[tokio::test]
async fn polling_a_log_pushes_out_no_change_and_no_stamp() {
    let root = Root::with(&[("notes", NINE), ("app", "80")]);
    let ward = small_store(&root);
    let (ann, bob) = (reader(&ward, "ann", &["notes", "app"]).await, ward.session("bob").unwrap());
    ann.remove("notes").await.unwrap();
    ann.edit(edit("app", "80", "81")).await.unwrap();
    for n in 0..60 {
        root.write("log", "GET /index\n".repeat(10_000 + n));
        bob.read(ReadRequest::new("log").offset(10_000).limit(20)).await.unwrap();
    }
    ann.write(WriteRequest::new("app", "82")).await.unwrap();
    for _ in 0..3 {
        ann.undo(UndoRequest::new()).await.unwrap();
    }
    assert_eq!([root.read("notes"), root.read("app")], [NINE, "80"]);
}

#[tokio::test]
async fn a_deleted_file_outlasts_later_changes_but_does_not_pass_for_the_newest() {
    let root = Root::with(&[("notes", NINE)]);
    let ward = small_store(&root);
    let ann = reader(&ward, "ann", &["notes"]).await;
    let deletion = ann.remove("notes").await.unwrap().change.unwrap();
    ann.write(WriteRequest::new("newer", "x")).await.unwrap();
    for n in 0..100 {
        ward.write(WriteRequest::new(format!("f{n}"), "x".repeat(30_000))).await.unwrap();
    }
    assert_eq!(ward.history(HistoryRequest::new().by("ann")).await.unwrap().changes.len(), 1);
    assert_eq!(code(ann.undo(UndoRequest::new()).await), "invalid_request");
    ward.shutdown().await;
    small_store(&root).undo(UndoRequest::new().change(deletion)).await.unwrap();
    assert_eq!(root.read("notes"), NINE);
}

#[tokio::test]
async fn deleted_files_alone_do_not_outgrow_the_store() {
    let root = Root::with(&[]);
    let ward = small_store(&root);
    for n in 0..60 {
        root.write("f", format!("{n}\n").repeat(20_000));
        reader(&ward, "ann", &["f"]).await.remove("f").await.unwrap();
    }
    ward.shutdown().await;
    assert!(root.path().join(".fileward/store.db").metadata().unwrap().len() <= 1 << 20);
    root.run(&["--session=ann", "undo"]).exits(0);
}
