//! Cancellation and timeouts. Each test gets its answer while the obstacle is still there.

use std::time::Duration;

use fileward::{CancellationToken, Effect, HistoryRequest, Transaction, UndoRequest};
use fileward_tests::Holder;

use super::*;

/// A handle whose calls are stopped by `cancel`, or by themselves, and the code that says so.
fn stoppable(ward: &Fileward, by_timeout: bool) -> (Fileward, impl FnOnce(), &'static str) {
    let token = CancellationToken::new();
    let (ward, code) = match by_timeout {
        true => (ward.with_timeout(Duration::from_millis(30)), "timed_out"),
        false => (ward.with_cancellation(&token), "cancelled"),
    };
    (ward, move || token.cancel(), code)
}

/// No call of these tests should get as far as the wait limit.
fn patient(files: &[(&str, &str)]) -> (Root, Fileward) {
    let root = Root::with(files);
    let ward = limited(&root, |limits| limits.wait = Duration::from_secs(3600));
    (root, ward)
}

async fn soon<T>(answer: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(20), answer).await.expect("the call hangs")
}

#[tokio::test]
async fn a_call_leaves_its_queue_and_the_others_stay() {
    for by_timeout in [false, true] {
        let (root, ward) = patient(&[("f", ""), ("g", "")]);
        let (release, _) = block(&ward, "f");
        let (ann, cancel, expected) = stoppable(&ward, by_timeout);
        let (first, one) = (ward.append("f", "1"), ann.append("f", "x"));
        let both = ann.transact(Transaction::new().append("f", "x").append("g", "x"));
        let (lock, last, behind) = (ann.lock(["f"]), ward.append("f", "2"), ward.append("g", "3"));
        ward.read("elsewhere").await.unwrap_err();
        cancel();
        let refusal = soon(one).await.unwrap_err();
        assert_eq!((refusal.code(), refusal.effect()), (expected, Effect::None));
        assert_eq!([code(soon(both).await), code(soon(lock).await)], [expected; 2]);
        soon(behind).await.unwrap();
        drop(release);
        futures_util::future::try_join(first, last).await.unwrap();
        assert_eq!([root.read("f"), root.read("g")], ["12", "3"]);
    }
}

#[tokio::test]
async fn a_call_stops_waiting_for_another_process() {
    for by_timeout in [false, true] {
        let (root, ward) = patient(&[("f", "")]);
        let (holder, (ann, cancel, expected)) =
            (Holder::of(&root, "f"), stoppable(&ward, by_timeout));
        let (call, other) = (ann.append("f", "x"), ward.append("f", "1"));
        ward.read("elsewhere").await.unwrap_err();
        cancel();
        assert_eq!(code(soon(call).await), expected);
        drop(holder);
        other.await.unwrap();
        assert_eq!(root.read("f"), "1");
    }
}

#[tokio::test]
async fn a_call_stops_waiting_for_its_sessions_earlier_ones() {
    for by_timeout in [false, true] {
        let (root, ward) = patient(&[("f", ""), ("g", "")]);
        let ann = ward.session("ann").unwrap();
        ann.append("g", "1").await.unwrap();
        let (release, _) = block(&ann, "f");
        let barrier = ann.undo(UndoRequest::new());
        let (stopped, cancel, expected) = stoppable(&ann, by_timeout);
        let (held_back, undo) = (stopped.append("g", "x"), stopped.undo(UndoRequest::new()));
        let (status, history) = (stopped.status(), stopped.history(HistoryRequest::new()));
        cancel();
        let codes = [
            code(soon(held_back).await),
            code(soon(undo).await),
            code(soon(status).await),
            code(soon(history).await),
        ];
        assert_eq!(codes, [expected; 4]);
        drop(release);
        barrier.await.unwrap();
        assert_eq!(root.read("g"), "");
    }
}

#[tokio::test]
async fn a_call_that_is_cancelled_too_late_says_that_it_applied() {
    let (root, ward) = patient(&[]);
    let token = CancellationToken::new();
    let (ann, (release, _)) = (ward.with_cancellation(&token), block(&ward, "f"));
    let started = ann.update("f", move |_| {
        token.cancel();
        Ok(b"1".into())
    });
    let in_its_batch = ann.append("f", "x");
    ward.read("elsewhere").await.unwrap_err();
    drop(release);
    started.await.unwrap();
    assert_eq!([code(in_its_batch.await), code(ann.append("g", "x").await)], ["cancelled"; 2]);
    assert_eq!([root.read("f"), listing(&root)], ["1", "f"]);
}

#[tokio::test]
async fn what_a_cancelled_holder_did_under_its_lock_is_recorded() {
    let (root, ward) = patient(&[]);
    let token = CancellationToken::new();
    let lock = ward.with_cancellation(&token).lock(["f"]).await.unwrap();
    root.write("f", "x");
    token.cancel();
    assert!(lock.release().await.unwrap().change.is_some());
}
