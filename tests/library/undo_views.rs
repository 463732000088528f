//! What a session knows after its undo in a file that another has changed too.

use fileward::{OnStale, UndoRequest, WriteRequest};

use super::*;

async fn two_readers(text: &str) -> (Root, Fileward, Fileward) {
    let root = Root::with(&[("f", text)]);
    let ward = builder(&root).on_stale(OnStale::Merge).build().unwrap();
    (root, reader(&ward, "ann", &["f"]).await, reader(&ward, "bob", &["f"]).await)
}

#[tokio::test]
async fn only_the_others_change_is_unseen_after_an_undo() {
    for (is_task, is_bob_first) in [(false, false), (false, true), (true, false), (true, true)] {
        let (root, ann, bob) = two_readers(NINE).await;
        let bobs = async || bob.edit(edit("f", "line 9", "bob")).await.unwrap();
        if is_bob_first {
            bobs().await;
        }
        ann.edit(edit("f", "line 1", "one").note("task")).await.unwrap();
        if !is_bob_first {
            bobs().await;
        }
        let mut request = UndoRequest::new();
        if is_task {
            ann.edit(edit("f", "line 4", "four").note("task")).await.unwrap();
            request = request.note("task");
        }
        assert!(!ann.undo(request).await.unwrap().differs);

        let shown = ann.edit(edit("f", "line 1", "x").dry_run(true)).await.unwrap();
        assert!(!shown.notices.concat().contains("not in what you read"), "{:?}", shown.notices);
        assert_eq!(code(ann.write(WriteRequest::new("f", "")).await), "conflict");
        let text = NINE.replace("line 2", "two");
        ann.write(WriteRequest::new("f", &*text)).await.unwrap();
        assert_eq!(root.read("f"), text.replace("line 9", "bob"));
    }
}

#[tokio::test]
async fn an_undone_replace_all_leaves_anothers_match_unseen() {
    let text = format!("cat\n{NINE}");
    let (root, ann, bob) = two_readers(&text).await;
    bob.edit(edit("f", "line 8", "a cat")).await.unwrap();
    ann.edit(EditRequest::new("f").replace_all("cat", "dog")).await.unwrap();
    assert!(root.read("f").contains("a dog"));
    ann.undo(UndoRequest::new()).await.unwrap();
    let text = text.replace("line 1", "one");
    ann.write(WriteRequest::new("f", &*text)).await.unwrap();
    assert_eq!(root.read("f"), text.replace("line 8", "a cat"));
}

#[tokio::test]
async fn restored_text_that_the_session_never_saw_is_shown_or_not_counted() {
    for (length, is_stale) in [(10, true), (10_000, true), (10, false), (10_000, false)] {
        let line = format!("{}\n", "x".repeat(length));
        let (root, ann, bob) = two_readers(&format!("first\n{line}{NINE}")).await;
        let removal = bob.edit(edit("f", &line, "")).await.unwrap().change.unwrap();
        ann.read("f").await.unwrap();
        if is_stale {
            bob.edit(edit("f", "line 9", "bob")).await.unwrap();
        }
        let undone = ann.undo(UndoRequest::new().changes([removal])).await.unwrap();
        assert_eq!(undone.differs, length == 10);
        let written = ann.write(WriteRequest::new("f", format!("first\n{NINE}"))).await;
        assert_eq!(written.err().map(|it| it.code()), (length > 10).then_some("partial_read"));
        assert_eq!(root.read("f").contains(&line), length > 10);
    }
}
