//! A sub-agent's session starts with what its parent has read.

use fileward::{NamedSessions, ReadRequest, WriteRequest};

use super::*;

const KINDS: [NamedSessions; 3] =
    [NamedSessions::InMemory, NamedSessions::Exclusive, NamedSessions::Shared];

fn write(path: &str) -> WriteRequest {
    WriteRequest::new(path, "mine\n")
}

#[tokio::test]
async fn a_fork_has_read_what_its_parent_had_and_no_more() {
    for kind in KINDS {
        let root = Root::with(&[("whole", NINE), ("part", NINE), ("stale", NINE), ("later", NINE)]);
        let ward = builder(&root).named_sessions(kind).build().unwrap();
        let ann = reader(&ward, "ann", &["stale"]).await;
        root.write("stale", "other\n");
        let (release, _) = block(&ward, "whole");
        drop((ann.read("whole"), ann.read(ReadRequest::new("part").limit(4))));
        let (fork, later) = (ann.fork("helper"), ann.read("later"));
        ward.read("later").await.unwrap();
        drop(release);
        let (helper, _) = (fork.await.unwrap(), later.await.unwrap());

        assert_eq!(code(helper.write(write("later")).await), "not_read", "{kind:?}");
        assert_eq!(code(helper.write(write("stale")).await), "stale");
        assert_eq!(code(helper.write(write("part")).await), "partial_read");
        helper.read(ReadRequest::new("part").offset(5)).await.unwrap();
        assert_eq!(code(ann.write(write("part")).await), "partial_read");
        helper.write(write("part")).await.unwrap();
        helper.write(write("whole")).await.unwrap();
        let stale = ann.write(write("whole")).await.unwrap_err();
        assert_eq!(stale.detail().by.as_deref(), Some("helper"));
    }
}

#[tokio::test]
async fn a_fork_needs_a_session_and_a_name_of_its_own() {
    let (_root, ward) = open(&[("f", NINE)]);
    let ann = reader(&ward, "ann", &["f"]).await;
    ward.session("bob").unwrap();
    for refused in [ward.fork("helper"), ann.fork("ann"), ann.fork("bob"), ann.fork("")] {
        assert_eq!(code(refused.await), "invalid_request");
    }
    let shared = ward.connection("client");
    shared.read("f").await.unwrap();
    assert_eq!(code(shared.fork("helper").await.unwrap().write(write("f")).await), "partial_read");
}

#[tokio::test]
async fn a_fork_does_not_inherit_from_an_earlier_user_of_its_name() {
    let root = Root::with(&[("f", NINE), ("g", NINE)]);
    root.run(&["--session", "helper", "read", "f"]).exits(0);
    root.run(&["--session", "ann", "read", "g"]).exits(0);
    for (kind, allows_write) in [(NamedSessions::Shared, true), (NamedSessions::Exclusive, false)] {
        let ward = builder(&root).named_sessions(kind).build().unwrap();
        let helper = ward.session("ann").unwrap().fork("helper").await.unwrap();
        assert_eq!(code(helper.edit(edit("f", "line 1", "x")).await), "not_read");
        assert_eq!(helper.write(write("g").dry_run(true)).await.is_ok(), allows_write);
    }
}
