//! Proposals: a change that is looked at first, and made later exactly so or not at all.

use fileward::{Action, HistoryRequest, OnStale, Transaction, UndoRequest, WriteRequest};

use super::*;

#[tokio::test]
async fn a_proposal_shows_the_change_and_holds_nothing() {
    let (root, ward) = open(&[("f", "\u{feff}a\r\nb\r\n"), ("g", "g\n")]);
    let ann = reader(&ward, "ann", &["f"]).await;
    let proposal = ann.propose(edit("f", "b", "B").note("shout")).await.unwrap();
    let [file] = proposal.files() else { panic!() };
    assert_eq!(
        (file.session.as_deref(), &*file.path, file.action),
        (Some("ann"), "f", Action::Update)
    );
    assert_eq!([file.old_text().unwrap(), file.new_text().unwrap()], ["a\nb\n", "a\nB\n"]);

    assert_eq!((ward.counters().pending_calls, &*listing(&root)), (0, "f g"));
    root.run(&["lock", "f", "--wait", "0s", "--", "true"]).exits(0);
    assert_eq!(ward.read("f").await.unwrap().content, "a\nb\n");

    let diff = proposal.diff();
    assert_eq!(proposal.commit().await.unwrap().files[0].diff, diff);
    assert_eq!(root.read("f"), "\u{feff}a\r\nB\r\n");
    ann.write(WriteRequest::new("f", "mine\n")).await.unwrap();
    let change = &ward.history(HistoryRequest::new()).await.unwrap().changes[1];
    assert_eq!((change.by.as_deref(), change.note.as_deref()), (Some("ann"), Some("shout")));
}

#[tokio::test]
async fn a_proposal_is_never_merged_with_what_came_after_it() {
    let root = Root::with(&[("f", NINE)]);
    let ward = builder(&root).on_stale(OnStale::Merge).build().unwrap();
    let (ann, bob) = (reader(&ward, "ann", &["f"]).await, reader(&ward, "bob", &["f"]).await);
    let proposal = ann.propose(edit("f", "line 1", "one")).await.unwrap();
    bob.edit(edit("f", "line 9", "nine")).await.unwrap();
    let stale = proposal.commit().await.unwrap_err();
    assert_eq!((stale.code(), stale.detail().by.as_deref()), ("stale", Some("bob")));
    assert!(
        stale.detail().diff.as_ref().unwrap().contains("+nine") && !root.read("f").contains("one")
    );

    // What came before it is merged, and shown.
    let proposal = ann.propose(edit("f", "line 1", "one")).await.unwrap();
    let shown = proposal.files()[0].new_text().unwrap();
    proposal.commit().await.unwrap();
    assert!(root.read("f") == shown && shown.starts_with("one") && shown.ends_with("nine\n"));
    assert_eq!(
        code(ann.write(WriteRequest::new("f", "").on_stale(OnStale::Reject)).await),
        "stale"
    );
}

#[tokio::test]
async fn every_file_of_a_proposal_must_be_as_it_was() {
    let meanwhile = [
        "",
        "echo >> gone",
        "echo > new",
        "echo > to",
        "rm from",
        "chmod +x from",
        "mv d e && ln -s e d",
    ];
    for script in meanwhile {
        let (root, ward) = open(&[("gone", "g\n"), ("from", "f\n"), ("d/f", "a\n")]);
        let steps = Transaction::new().remove("gone").create("new", "n\n").rename("from", "to");
        let proposal = ward.propose(steps.edit(edit("d/f", "a", "b"))).await.unwrap();
        let actions: Vec<_> = proposal.files().iter().map(|file| file.action).collect();
        assert_eq!(actions, [Action::Delete, Action::Add, Action::Move, Action::Update]);
        sh(&root, script);
        let before = listing(&root);
        match proposal.commit().await {
            Ok(done) if script.is_empty() => {
                assert_eq!(listing(&root), "d d/f new to");
                ward.undo(UndoRequest::new().change(done.change.unwrap())).await.unwrap();
                assert_eq!((listing(&root), root.read("gone")), (before, "g\n".into()));
            }
            outcome => {
                assert_eq!(code(outcome), "stale", "{script}");
                assert_eq!((listing(&root), root.read("d/f")), (before, "a\n".into()));
            }
        }
    }
}

#[tokio::test]
async fn an_undo_is_made_once_however_often_it_was_proposed() {
    let (root, ward) = open(&[("f", "a\n")]);
    let ann = reader(&ward, "ann", &["f"]).await;
    ann.edit(edit("f", "a", "b")).await.unwrap();
    let (first, second) = (ann.propose(UndoRequest::new()), ann.propose(UndoRequest::new()));
    let (first, second) = (first.await.unwrap(), second.await.unwrap());
    first.commit().await.unwrap();
    ann.edit(edit("f", "a", "b")).await.unwrap();
    assert!(second.commit().await.unwrap_err().to_string().contains("undone already"));
    assert_eq!(root.read("f"), "b\n");
}

#[tokio::test]
async fn a_proposal_may_rest_on_a_file_from_its_own_batch() {
    let (root, ward) = open(&[]);
    let (release, _) = block(&ward, "f");
    drop((ward.remove("f"), ward.append("f", "a\n")));
    let proposal = ward.propose(edit("f", "a", "b"));
    drop(release);
    proposal.await.unwrap().commit().await.unwrap();
    assert_eq!(root.read("f"), "b\n");
}
