//! What the next call makes of a half-applied transaction.

use std::os::fd::BorrowedFd;
use std::path::PathBuf;
use std::sync::Arc;

use fileward::Fileward;
use fileward_core::test_hooks::{Probe, Step};
use fileward_tests::Root;

use crate::scenario::{self, PATCH, tree};

/// Fails everything once this file has its new text, much as if the process had died.
struct DiesAfter(PathBuf);

impl Probe for DiesAfter {
    fn before(&self, _: Step, _: BorrowedFd<'_>) -> std::io::Result<()> {
        if std::fs::read_to_string(&self.0)?.contains("new") {
            Err(std::io::Error::other("dead"))
        } else {
            Ok(())
        }
    }
}

/// A root whose transaction stopped right after it changed `path`.
pub async fn interrupted(path: &str) -> Root {
    let root = scenario::root();
    let error =
        PATCH.run(&root, Some(Arc::new(DiesAfter(root.path().join(path))))).await.unwrap_err();
    assert!(error.to_string().contains("half") && root.read("a").contains("new"), "{error}");
    root
}

fn journal(root: &Root) -> PathBuf {
    let entries = root.path().join(".fileward/journal").read_dir().unwrap();
    entries.map(|it| it.unwrap().path()).find(|it| it.extension().is_some()).unwrap()
}

#[tokio::test]
async fn the_next_call_leaves_no_trace_even_by_another_name_or_in_a_moved_tree() {
    for path in ["gone", "d/alias"] {
        let (root, moved) = (interrupted("linked").await, Root::with(&[]));
        std::fs::remove_dir_all(moved.path()).unwrap();
        std::fs::rename(root.path(), moved.path()).unwrap();
        let read = scenario::open(&moved, None).read(path).await.unwrap();
        assert!(read.notices[0].contains("taken back in a, d/b, "), "{read:?}");
        assert_eq!(tree(&moved), PATCH.old_and_new().await.0);
    }
}

#[tokio::test]
async fn a_file_changed_after_the_crash_stays_and_its_old_bytes_are_kept() {
    for (path, old) in [("a", "a old\n"), ("linked", "an old text\n")] {
        let root = interrupted("linked").await;
        root.write(path, "someone's later work");
        let read = scenario::open(&root, None).read("d/b").await.unwrap();
        assert_eq!([read.content, root.read(path)], ["b old\n", "someone's later work"]);
        let kept = read.notices[0].split_once("are kept in ").unwrap().1.trim_end_matches('.');
        assert_eq!(root.read(kept), old);
    }
}

#[tokio::test]
async fn a_process_that_cannot_reach_the_journal_refuses_and_names_it() {
    let root = interrupted("d/b").await;
    let error = Fileward::open(root.path().join("d")).unwrap().append("b", "x").await.unwrap_err();
    assert!(
        error.code() == "io" && error.to_string().contains(journal(&root).to_str().unwrap()),
        "{error}"
    );
    let above = Fileward::open(root.path().parent().unwrap()).unwrap();
    assert_eq!(above.read("root/d/b").await.unwrap().content, "b old\n");
}

#[tokio::test]
async fn a_damaged_newer_or_escaping_journal_is_refused_by_name() {
    for (from, to, cause) in [
        ("\"old\":", "\"odd\":", "damaged"),
        ("\"format\":1", "\"format\":2", "format 2"),
        ("\"gone\"", "\"../x\"", "outside"),
    ] {
        let root = interrupted("a").await;
        let mut bytes = std::fs::read(journal(&root)).unwrap();
        let at = bytes.windows(from.len()).position(|window| window == from.as_bytes()).unwrap();
        bytes[at..at + to.len()].copy_from_slice(to.as_bytes());
        std::fs::write(journal(&root), bytes).unwrap();
        let before = tree(&root);
        let error = scenario::open(&root, None).read("a").await.unwrap_err();
        assert!(error.code() == "io" && error.to_string().contains(cause), "{error}");
        assert_eq!(tree(&root), before);
    }
}

#[tokio::test]
async fn files_are_usable_again_when_the_journal_was_thrown_away() {
    let root = interrupted("a").await;
    std::fs::remove_dir_all(root.path().join(".fileward")).unwrap();
    scenario::open(&root, None).append("d/b", "x").await.unwrap();
    assert_eq!(root.read("d/b"), "b old\nx");
}
