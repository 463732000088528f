//! The operations as actix messages.

use std::thread;
use std::time::Duration;

use actix::{Message, Recipient};
use fileward::messages::{Append, CallTool, Commit, Fork, Operation, Propose, Read};
use fileward::{CancellationToken, WriteRequest};
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, try_join_all};
use serde_json::json;

use super::*;

fn append(text: impl ToString) -> Append {
    Append("f".into(), format!("{} ", text.to_string()).into())
}

#[tokio::test]
async fn messages_apply_in_the_order_of_sending_however_they_are_sent_and_polled() {
    let (root, ward) = open(&[]);
    let (address, (release, _)) = (ward.address(), block(&ward, "f"));
    let (recipient, mut answers): (Recipient<Append>, _) =
        (address.clone().recipient(), Vec::new());
    for n in 0..500 {
        match n % 6 {
            0 => answers.push(address.send(append(n))),
            1 => address.do_send(append(n)),
            2 => drop(address.send(append(n))),
            3 => recipient.try_send(append(n)).unwrap(),
            4 => drop(ward.append("f", format!("{n} "))),
            _ => drop(recipient.send(append(n))),
        }
    }
    drop(release);
    assert!(try_join_all(answers.into_iter().rev()).await.unwrap().iter().all(Result::is_ok));
    ward.shutdown().await;
    assert_eq!(root.read("f"), (0..500).map(|n| format!("{n} ")).collect::<String>());
    assert_eq!(code(address.send(append(0)).await.unwrap()), "invalid_request");
}

#[tokio::test]
async fn each_threads_messages_stay_in_order_and_shutdown_loses_none() {
    let (root, ward) = open(&[]);
    let address = ward.address();
    thread::scope(|scope| {
        for sender in 0..4 {
            let address = address.clone();
            scope.spawn(move || {
                (0..300).for_each(|n| address.do_send(append(format!("{sender}:{n}"))))
            });
        }
    });
    ward.shutdown().await;
    for sender in 0..4 {
        let text = root.read("f");
        let own =
            text.split(' ').filter_map(|it| it.strip_prefix(&format!("{sender}:"))?.parse().ok());
        assert_eq!(own.collect::<Vec<u32>>(), Vec::from_iter(0..300));
    }
}

#[tokio::test]
async fn an_address_is_its_handle() {
    let (root, ward) = open(&[("f", "a\n")]);
    let ann = ward.session("ann").unwrap().address();
    let write = || Propose(WriteRequest::new("f", "b\n").into());
    assert_eq!(code(ann.send(write()).await.unwrap()), "not_read");
    assert!(!ann.send(CallTool("read".into(), json!({"path": "f"}))).await.unwrap().is_error);
    let token = CancellationToken::new();
    let helper =
        ann.send(Fork("helper".into()).with_cancellation(&token)).await.unwrap().unwrap().address();

    let proposal = helper.send(write().with_cancellation(&token)).await.unwrap().unwrap();
    token.cancel();
    assert_eq!(
        code(helper.send(Commit(proposal.clone()).with_cancellation(&token)).await.unwrap()),
        "cancelled"
    );
    // A message's token does not stay with the fork or the proposal that it gave.
    helper.send(Commit(proposal)).await.unwrap().unwrap();

    let lock = ward.lock(["f"]).await.unwrap();
    let outside = ann.send(Read("f".into()).with_timeout(Duration::from_millis(1)));
    assert_eq!(code(outside.await.unwrap()), "timed_out");
    lock.scope(async { ann.send(append("inside")).await }).await.unwrap().unwrap();
    assert_eq!(root.read("f"), "b\ninside ");
}

#[tokio::test]
async fn an_embedder_adds_a_message_of_its_own() {
    struct Reverse;
    impl Message for Reverse {
        type Result = Result<WriteResult>;
    }
    impl Operation for Reverse {
        fn call(self, ward: &Fileward) -> BoxFuture<'static, Self::Result> {
            ward.update("f", |bytes| Ok(bytes.unwrap_or_default().iter().rev().copied().collect()))
                .boxed()
        }
    }
    let (root, ward) = open(&[("f", "ab")]);
    ward.address().send(Reverse).await.unwrap().unwrap();
    assert_eq!(root.read("f"), "ba");
}

#[tokio::test]
async fn the_last_address_lets_its_handle_go() {
    let (_root, ward) = open(&[]);
    let address = ward.connection("client").address();
    address.send(append(1)).await.unwrap().unwrap();
    assert_eq!(ward.counters().sessions, 1);
    drop(address);
    assert_eq!(ward.counters().sessions, 0);
}
