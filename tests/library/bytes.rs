//! Binary files, and copies.

use std::os::unix::fs::PermissionsExt;

use fileward::{BytesRequest, OnStale, ReadRequest, Transaction, UndoRequest, WriteRequest};

use super::*;

const IMAGE: &[u8] = b"\x89PNG\r\n\x1a\n\0\xff";

#[tokio::test]
async fn bytes_meet_the_same_freshness_check() {
    let root = Root::with(&[("text", NINE)]);
    root.write("f", IMAGE);
    let ward = builder(&root).on_stale(OnStale::Merge).build().unwrap();
    let [ann, bob] = ["ann", "bob"].map(|name| ward.session(name).unwrap());
    assert_eq!(code(ann.write_bytes(BytesRequest::new("f", b"\0ann")).await), "not_read");
    assert_eq!(ann.read_bytes("f").await.unwrap().bytes, IMAGE);
    let version = bob.read_bytes("f").await.unwrap().version;
    bob.write_bytes(BytesRequest::new("f", b"\0bob")).await.unwrap();
    let stale = ann.write_bytes(BytesRequest::new("f", b"\0ann")).await.unwrap_err();
    assert_eq!((stale.code(), stale.detail().by.as_deref()), ("stale", Some("bob")));
    assert_eq!(
        code(ward.write_bytes(BytesRequest::new("f", b"\0").version(version)).await),
        "stale"
    );
    bob.undo(UndoRequest::new()).await.unwrap();
    assert_eq!(std::fs::read(root.path().join("f")).unwrap(), IMAGE);

    ann.read_bytes("text").await.unwrap();
    ward.append("text", "more\n").await.unwrap();
    assert_eq!(code(ann.write_bytes(BytesRequest::new("text", "a\r\n")).await), "stale");
    ann.write_bytes(BytesRequest::new("text", "a\r\n").force(true)).await.unwrap();
    assert_eq!(root.read("text"), "a\r\n");
    assert_eq!(code(ann.read_bytes("missing").await), "not_found");
}

#[tokio::test]
async fn a_copy_has_the_bytes_and_permissions_and_overwrites_nothing() {
    let (root, ward) = open(&[("taken", "t")]);
    root.write("f", IMAGE);
    sh(&root, "chmod 4500 f && ln -s f link && ln f ../outside && mkdir folder");
    let change = ward.copy("link", "new/copy").await.unwrap().change.unwrap();
    let copy = root.path().join("new/copy");
    assert_eq!(std::fs::read(&copy).unwrap(), IMAGE);
    assert_eq!(copy.symlink_metadata().unwrap().permissions().mode(), 0o100_500);

    let refused = [("f", "taken"), ("f", "f"), ("f", "link"), ("missing", "g"), ("folder", "g")];
    let mut codes = Vec::new();
    for (from, to) in refused {
        codes.push(code(ward.copy(from, to).await));
    }
    assert_eq!(codes, ["exists", "exists", "exists", "not_found", "not_a_file"]);
    sh(&root, "chmod u+w new/copy");
    ward.undo(UndoRequest::new().change(change)).await.unwrap();
    assert_eq!(listing(&root), "f folder link new taken");
}

#[tokio::test]
async fn a_session_knows_a_copy_as_well_as_the_original() {
    let (root, ward) = open(&[("whole", NINE), ("part", NINE), ("unread", NINE)]);
    let ann = reader(&ward, "ann", &["whole"]).await;
    ann.read(ReadRequest::new("part").limit(1)).await.unwrap();
    let mut codes = Vec::new();
    for path in ["whole", "part", "unread"] {
        ann.copy(path, format!("{path}2")).await.unwrap();
        codes.push(
            ann.write(WriteRequest::new(format!("{path}2"), "")).await.err().map(|it| it.code()),
        );
    }
    assert_eq!(codes, [None, Some("partial_read"), Some("not_read")]);

    let steps = Transaction::new().append("whole", "more\n").copy("whole", "backup");
    ann.transact(steps.edit(edit("whole", "more", "less"))).await.unwrap();
    assert!(root.read("backup").ends_with("more\n") && root.read("whole").ends_with("less\n"));
}

#[tokio::test]
async fn a_copy_in_the_place_of_a_removed_file_is_still_a_copy() {
    let (root, ward) = open(&[("private", "p\n"), ("f", "f\n")]);
    sh(&root, "chmod 600 private");
    let ann = reader(&ward, "ann", &["f"]).await;
    let change =
        ann.transact(Transaction::new().remove("f").copy("private", "f")).await.unwrap().change;
    assert_eq!(root.path().join("f").metadata().unwrap().permissions().mode(), 0o100_600);
    assert_eq!(code(ann.write(WriteRequest::new("f", "")).await), "not_read");
    ann.undo(UndoRequest::new().change(change.unwrap())).await.unwrap();
    assert_eq!(root.read("f"), "f\n");
}
