//! Change events. That an event does not come is shown by a later one that comes in its place.

use std::time::Duration;

use actix::{Actor, ActorContext, AsyncContext, Context, Handler, WrapFuture};
use fileward::messages::Watch;
use fileward::{Event, Events, Fileward, NamedSessions, Policy, Store, WatchRequest};
use fileward_tests::{Root, sh};
use futures_util::StreamExt;
use serde_json::json;
use tokio::sync::{mpsc, oneshot};

use crate::{builder, code, edit, limited, open, reader};

/// The limit only turns a hang into a failure.
pub async fn soon<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(30), future).await.expect("it never came")
}

fn short(event: &Event) -> String {
    match event {
        Event::Change { by, paths, .. } => {
            format!("{} {}", by.as_deref().unwrap_or("-"), paths.join(" "))
        }
        Event::Outside { paths, .. } => format!("outside {}", paths.join(" ")),
        _ => "missed".into(),
    }
}

pub async fn next(events: &mut Events) -> String {
    short(&soon(events.next()).await.unwrap())
}

async fn rest(ward: &Fileward, events: Events) -> Vec<String> {
    soon(ward.shutdown()).await;
    soon(events.map(|event| short(&event)).collect()).await
}

async fn watch(ward: &Fileward) -> Events {
    ward.watch(WatchRequest::new()).await.unwrap()
}

async fn touch(ward: &Fileward, path: &str) -> Option<u64> {
    ward.append(path, "x\n").await.unwrap().change
}

fn in_another_process(root: &Root, path: &str) {
    root.pipe("x\n", &["--no-sync", "--session=far", "write", path]).exits(0);
}

#[tokio::test]
async fn an_event_says_who_changed_what_and_why() {
    let (_root, ward) = open(&[("a", "old\n")]);
    touch(&ward, "earlier").await;
    let mut events = ward.address().send(Watch(WatchRequest::new())).await.unwrap().unwrap();
    let ann = reader(&ward, "ann", &["a"]).await.with_note("renew it").unwrap();
    assert_eq!(code(ann.edit(edit("a", "absent", "new")).await), "no_match");
    let id = ann.edit(edit("a", "old", "new")).await.unwrap().change.unwrap();

    let event = soon(events.next()).await.unwrap();
    let json = serde_json::to_value(&event).unwrap();
    let time = json["time"].as_str().unwrap();
    assert_eq!(
        json,
        json!({"event": "change", "id": id, "time": time, "by": "ann", "note": "renew it", "paths": ["a"]})
    );
    assert_eq!(event.to_string(), format!("{id}  {time}  ann  a  \"renew it\""));

    let lock = ann.lock(["a", "b"]).await.unwrap();
    touch(lock.ward(), "a").await;
    touch(lock.ward(), "b").await;
    lock.release().await.unwrap();
    assert_eq!(rest(&ward, events).await, ["ann a b"]);
    assert_eq!(code(ward.watch(WatchRequest::new()).await), "invalid_request");
}

#[tokio::test]
async fn changes_of_two_instances_at_once_come_once_each_and_in_order() {
    let (root, ward) = open(&[]);
    let other = builder(&root).build().unwrap();
    let events = watch(&ward).await;
    let calls = (0..400).map(|n| [&ward, &other][n % 2].append(format!("f{}", n % 7), "x\n"));
    let results = futures_util::future::try_join_all(calls).await.unwrap();
    let mut ids: Vec<_> = results.iter().map(|result| result.change).collect();
    ids.sort();
    ward.shutdown().await;
    assert_eq!(events.map(|event| event.id()).collect::<Vec<_>>().await, ids);
}

#[tokio::test]
async fn other_processes_are_followed_to_wherever_the_store_goes() {
    let (root, ward) = open(&[]);
    let mut events = watch(&ward).await;
    in_another_process(&root, "first");
    assert_eq!(next(&mut events).await, "far first");
    sh(&root, "git init -q");
    in_another_process(&root, "moved");
    assert_eq!(next(&mut events).await, "far moved");
    sh(&root, "rm -r .git/fileward");
    in_another_process(&root, "anew");
    assert_eq!([next(&mut events).await, next(&mut events).await], ["missed", "far anew"]);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn watching_does_not_keep_the_store_open() {
    let root = Root::with(&[]);
    let ward = builder(&root).idle_time(Duration::from_millis(500)).build().unwrap();
    let mut events = watch(&ward).await;
    in_another_process(&root, "a");
    assert_eq!(next(&mut events).await, "far a");
    let is_open = || {
        let links = std::fs::read_dir("/proc/self/fd").unwrap().flatten();
        links.filter_map(|it| it.path().read_link().ok()).any(|it| it.starts_with(root.path()))
    };
    let closes = async || {
        while is_open() {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    };
    soon(closes()).await;
    touch(&ward, "b").await;
    soon(closes()).await;
}

#[tokio::test]
async fn a_subscriber_goes_on_after_an_id_or_learns_that_it_cannot() {
    let (root, ward) = open(&[]);
    let first = touch(&ward, "a").await.unwrap();
    touch(&ward, "b").await;
    let mut all = ward.watch(WatchRequest::new().after(0)).await.unwrap();
    let events = ward.watch(WatchRequest::new().after(first)).await.unwrap();
    touch(&ward, "c").await;
    assert_eq!(next(&mut all).await, "- a");
    assert_eq!(rest(&ward, events).await, ["- b", "- c"]);

    let ward = limited(&root, |limits| limits.store_age = Duration::ZERO);
    touch(&ward, "d").await;
    let events = ward.watch(WatchRequest::new().after(first)).await.unwrap();
    assert_eq!(rest(&ward, events).await, ["missed", "- d"]);
}

#[tokio::test]
async fn a_slow_subscriber_holds_up_nobody_and_learns_what_it_missed() {
    let (_root, ward) = open(&[]);
    let slow = ward.watch(WatchRequest::new().buffer(2)).await.unwrap();
    let mut fast = watch(&ward).await;
    for name in ["a", "b", "c", "d", "e"] {
        touch(&ward, name).await;
        assert_eq!(next(&mut fast).await, format!("- {name}"));
    }
    assert_eq!(rest(&ward, slow).await, ["missed", "- d", "- e"]);
}

/// It handles nothing after its first event until the gate opens, and stops at the file `stop`.
struct Listener(mpsc::UnboundedSender<String>, Option<oneshot::Receiver<()>>);

impl Actor for Listener {
    type Context = Context<Self>;
}

impl Handler<Event> for Listener {
    type Result = ();

    fn handle(&mut self, event: Event, context: &mut Context<Self>) {
        self.0.send(short(&event)).unwrap();
        if let Some(gate) = self.1.take() {
            context.wait(async { gate.await.unwrap() }.into_actor(self));
        }
        if event.paths() == ["stop"] {
            context.stop();
        }
    }
}

#[test]
fn a_slow_actor_gets_its_events_in_order_with_one_gap() {
    actix::System::new().block_on(async {
        let (_root, ward) = open(&[]);
        let ((sender, mut heard), (open, gate)) = (mpsc::unbounded_channel(), oneshot::channel());
        let events = ward.watch(WatchRequest::new().buffer(2)).await.unwrap();
        events.send_to(Listener(sender, Some(gate)).start().recipient());
        let mut witness = watch(&ward).await;
        for n in 0..40 {
            touch(&ward, &n.to_string()).await;
            next(&mut witness).await;
            if n == 0 {
                assert_eq!(soon(heard.recv()).await.unwrap(), "- 0");
            }
        }
        soon(ward.shutdown()).await;
        open.send(()).unwrap();
        let mut all = Vec::new();
        while soon(heard.recv_many(&mut all, 100)).await > 0 {}
        assert_eq!(all, ["- 1", "missed", "- 38", "- 39"]);
    });
}

#[test]
fn a_subscription_keeps_the_instance_until_its_actor_stops() {
    actix::System::new().block_on(async {
        let (root, (alive, ended)) = (Root::with(&[]), oneshot::channel::<()>());
        let holds_on = move |_: &_, text: &str| Ok(text.repeat(usize::from(!alive.is_closed())));
        let ward = builder(&root).transform(holds_on).build().unwrap();
        let (sender, mut heard) = mpsc::unbounded_channel();
        watch(&ward).await.send_to(Listener(sender, None).start().recipient());
        drop(ward);
        in_another_process(&root, "stop");
        assert_eq!(soon(heard.recv()).await.unwrap(), "far stop");
        assert!(soon(ended).await.is_err());
    });
}

#[tokio::test]
async fn it_narrows_to_what_a_session_has_read() {
    let (_root, ward) = open(&[("a", ""), ("b", ""), ("c", "")]);
    let only_read = WatchRequest::new().only_read(true);
    assert_eq!(code(ward.watch(only_read.clone()).await), "invalid_request");
    let ann = reader(&ward, "ann", &["a"]).await;
    let mut events = ann.watch(only_read).await.unwrap();
    touch(&ward, "b").await;
    let lock = ward.lock(["a", "b"]).await.unwrap();
    touch(lock.ward(), "a").await;
    touch(lock.ward(), "b").await;
    lock.release().await.unwrap();
    assert_eq!(next(&mut events).await, "- a");

    ann.read("b").await.unwrap();
    ann.read("c").await.unwrap();
    ward.rename("b", "moved").await.unwrap();
    ann.remove("c").await.unwrap();
    assert_eq!([next(&mut events).await, next(&mut events).await], ["- b moved", "ann c"]);

    ann.close_session();
    touch(&ward, "a").await;
    assert_eq!(ward.counters().sessions, 0);
    assert_eq!(rest(&ward, events).await, [""; 0]);
}

#[tokio::test]
async fn reads_by_another_process_of_the_session_count() {
    let root = Root::with(&[("a", ""), ("b", "")]);
    let ward = builder(&root).named_sessions(NamedSessions::Shared).build().unwrap();
    let only_read = WatchRequest::new().only_read(true);
    let events = ward.session("ann").unwrap().watch(only_read).await.unwrap();
    root.run(&["--session=ann", "read", "b"]).exits(0);
    touch(&ward, "a").await;
    touch(&ward, "b").await;
    assert_eq!(rest(&ward, events).await, ["- b"]);
}

#[tokio::test]
async fn the_policy_and_the_roots_hide_paths() {
    let root = crate::repository(&[("in/a", "")]);
    let whole = builder(&root).build().unwrap();
    let part = Fileward::open(root.path().join("in")).unwrap();
    let events = watch(&part.with_policy(&Policy::new().deny_read(".env")).unwrap()).await;
    touch(&whole, "elsewhere").await;
    touch(&whole, "in/.env").await;
    whole.rename("in/.env", "in/shown").await.unwrap();
    whole.rename("in/a", "out").await.unwrap();
    assert_eq!(rest(&part, events).await, ["- shown", "- a"]);
}

#[tokio::test]
async fn changes_that_the_history_lacks_come_with_no_id() {
    for store in [Store::None, Store::SessionsOnly, Store::History] {
        let root = Root::with(&[]);
        let ward = builder(&root).store(store).build().unwrap();
        let events = watch(&ward).await;
        // No store can be made now.
        root.write(".fileward", "");
        assert_eq!(touch(&ward.session("ann").unwrap(), "a").await, None);
        ward.shutdown().await;
        let changes: Vec<_> = events.collect::<Vec<_>>().await;
        let changes: Vec<_> = changes.iter().filter(|it| short(it) != "missed").collect();
        assert_eq!(
            changes.iter().map(|it| (it.id(), short(it))).collect::<Vec<_>>(),
            [(None, "ann a".into())]
        );
    }
}
