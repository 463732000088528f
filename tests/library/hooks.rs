//! Hooks, which accept, rewrite or refuse a change before its commit.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use fileward::{
    BytesRequest, CancellationToken, HistoryRequest, ProposedFile, Transaction, UndoRequest,
    Verdict, WriteRequest,
};
use tokio::sync::{Notify, mpsc::unbounded_channel};

use super::*;

async fn shout(file: ProposedFile) -> Verdict {
    tokio::time::sleep(Duration::from_millis(1)).await;
    file.new_text()
        .filter(|_| !file.verbatim)
        .map_or(Verdict::Accept, |text| Verdict::Rewrite(text.to_uppercase()))
}

async fn no_bangs(file: ProposedFile) -> Verdict {
    match file.new_bytes().unwrap_or(b"!").contains(&b'!') {
        true => Verdict::Refuse("it is too loud".into()),
        false => Verdict::Accept,
    }
}

#[tokio::test]
async fn the_reply_shows_what_a_hook_has_made_of_a_change() {
    let (root, ward) = open(&[("f", "\u{feff}A\r\nB\r\n")]);
    let seen = Arc::new(Mutex::new(Vec::new()));
    let log = seen.clone();
    let ward = ward.with_hook(shout).with_hook(move |file| {
        log.lock().unwrap().push((file.old_text(), file.new_text(), file.session, file.path));
        async { Verdict::Accept }
    });
    let ann = reader(&ward, "ann", &["f"]).await;
    let shown = ann.edit(edit("f", "A", "x").dry_run(true)).await.unwrap();
    let done = ann.edit(edit("f", "A", "x")).await.unwrap();
    assert!(
        done.diff.contains("X\r\n")
            && done.diff == shown.diff
            && done.notices[0].contains("rewritten")
    );
    let some = |text: &str| Some(text.to_owned());
    assert_eq!(seen.lock().unwrap()[1], (some("A\nB\n"), some("X\nB\n"), some("ann"), "f".into()));

    // A proposal has been through the hooks, so its commit does not meet them again.
    let proposal = ann.propose(WriteRequest::new("f", "y\n")).await.unwrap();
    assert_eq!(proposal.files()[0].new_text(), some("Y\n"));
    proposal.commit().await.unwrap();
    assert_eq!((root.read("f"), seen.lock().unwrap().len()), ("\u{feff}Y\r\n".into(), 3));
    root.write("g", "quiet\n");
    ward.remove("g").await.unwrap();
    for path in ["f", "g"] {
        let newest = ward.history(HistoryRequest::new().path(path)).await.unwrap().changes[0].id;
        ann.undo(UndoRequest::new().change(newest)).await.unwrap();
    }
    assert_eq!([root.read("f"), root.read("g")], ["\u{feff}X\r\nB\r\n", "quiet\n"]);
}

#[tokio::test]
async fn no_kind_of_change_gets_past_a_refusal() {
    let (root, ward) = open(&[("f", "a\n"), ("loud", "!\n"), ("was", "!\n")]);
    let quieted = ward.edit(edit("was", "!", ".")).await.unwrap().change.unwrap();
    let guarded = ward.with_hook(no_bangs);
    let refusal = guarded.edit(edit("f", "a", "!").verbatim(true)).await.unwrap_err();
    assert!(refusal.code() == "rejected" && refusal.to_string().contains("too loud"));
    let codes = [
        code(guarded.append("f", "!").await),
        code(guarded.update("f", |_| Ok(b"!".into())).await),
        code(guarded.write_bytes(BytesRequest::new("new/f", "!")).await),
        code(guarded.copy("loud", "copy").await),
        code(guarded.rename("loud", "moved").await),
        code(guarded.remove("f").await),
        code(guarded.undo(UndoRequest::new().change(quieted)).await),
        code(guarded.transact(Transaction::new().append("f", "b\n").create("g", "!")).await),
        code(guarded.with_lock(["f"], |turn| turn.ward().append("f", "!")).await),
        code(guarded.with_hook(|_| async { panic!("oops") }).propose(edit("f", "a", "!")).await),
    ];
    assert_eq!(codes, ["rejected"; 10]);
    assert_eq!(code(ward.with_hook(|_| async { panic!("oops") }).append("f", "b").await), "io");
    assert_eq!([listing(&root), root.read("f"), root.read("was")], ["f loud was", "a\n", ".\n"]);
}

#[tokio::test]
async fn calls_keep_their_order_around_a_slow_hook() {
    let (root, ward) = open(&[]);
    let hooked = ward.with_hook(|_| async {
        tokio::time::sleep(Duration::from_millis(2)).await;
        Verdict::Accept
    });
    let (release, _) = block(&ward, "f");
    let append = |n: usize| if n % 3 == 1 { &hooked } else { &ward }.append("f", format!("{n} "));
    let calls: Vec<_> = (0..30).map(append).collect();
    drop(release);
    futures_util::future::try_join_all(calls).await.unwrap();
    assert_eq!(root.read("f"), (0..30).map(|n| format!("{n} ")).collect::<String>());
}

#[tokio::test]
async fn a_hook_sees_the_change_again_if_another_process_came_between() {
    let root = Root::with(&[("f", "a\n")]);
    let ward = limited(&root, |limits| limits.wait = Duration::ZERO);
    let (path, runs) = (root.path().join("f"), Arc::new(AtomicUsize::new(0)));
    let count = runs.clone();
    let ward = ward.with_hook(move |file| {
        if count.fetch_add(1, SeqCst) == 0 {
            std::fs::write(&path, "a\ntheirs\n").unwrap();
        }
        shout(file)
    });
    ward.edit(edit("f", "a\n", "mine\n")).await.unwrap();
    assert_eq!((root.read("f"), runs.load(SeqCst)), ("MINE\nTHEIRS\n".into(), 2));
}

#[tokio::test]
async fn a_hook_that_does_not_answer_holds_up_only_its_file_and_not_for_ever() {
    let root = Root::with(&[]);
    let ((started, mut starts), token) = (unbounded_channel(), CancellationToken::new());
    let hang = move |_| {
        started.send(()).unwrap();
        async {
            Notify::new().notified().await;
            Verdict::Accept
        }
    };
    let ward = builder(&root).build().unwrap();
    let call = ward.with_hook(hang.clone()).with_cancellation(&token).append("f", "x");
    starts.recv().await;
    ward.append("g", "x").await.unwrap();
    token.cancel();
    assert_eq!(code(call.await), "cancelled");

    let ward = limited(&root, |limits| limits.hook_time = Duration::from_millis(20));
    assert_eq!(code(ward.with_hook(hang).append("f", "x").await), "timed_out");
    assert_eq!(listing(&root), "g");
}
