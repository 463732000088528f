//! Two spellings of one name.

use std::os::fd::BorrowedFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};

use fileward::{EditRequest, Fileward, Transaction};
use fileward_core::test_hooks::{Probe, Step};
use fileward_tests::{Holder, Root, sh};

use crate::volume::Volume;
use crate::{listing, patch, race};

fn open(root: &Root) -> Fileward {
    Fileward::builder(root.path()).sync(false).build().unwrap()
}

#[tokio::test]
async fn spellings_share_a_queue_and_the_file_keeps_its_name() {
    let Some(volume) = Volume::folding() else { return };
    let root = volume.root(&[("Src/Café.txt", "0")]);
    let shouted = root.path().with_file_name("ROOT").join("src/café.txt");
    let mut paths = vec!["src/café.txt", "SRC/CAFÉ.TXT", shouted.to_str().unwrap()];
    paths.extend(Some("Src/Cafe\u{301}.txt").filter(|path| root.path().join(path).exists()));
    let ward = open(&root);
    let edit = |n: usize| {
        ward.edit(
            EditRequest::new(paths[n % paths.len()]).replace(n.to_string(), (n + 1).to_string()),
        )
    };
    for call in (0..100).map(edit).collect::<Vec<_>>() {
        assert_eq!(call.await.unwrap().path, "Src/Café.txt");
    }
    assert_eq!([listing(&root), root.read("Src/Café.txt")], ["Src/Café.txt", "100"]);
}

#[tokio::test]
async fn a_call_waits_for_the_creation_of_its_file_under_another_spelling() {
    let Some(volume) = Volume::folding() else { return };
    let root = volume.root(&[]);
    let ward = open(&root);
    for n in 0..20 {
        let created = ward.append(format!("New{n}"), "a");
        let edited = ward.edit(EditRequest::new(format!("NEW{n}")).replace("a", "b"));
        assert_eq!(created.await.unwrap().path, edited.await.unwrap().path);
    }
    let both = ward.transact(Transaction::new().create("One", "1").create("ONE", "2"));
    assert_eq!(both.await.unwrap_err().code(), "invalid_request");
}

#[test]
fn processes_lose_no_edit_through_different_spellings() {
    let Some(volume) = Volume::folding() else { return };
    let root = volume.root(&[("Notes", "<end>\n")]);
    race(&root, &["notes", "NOTES", "Notes"].map(|path| (root.path(), path)), 40);
    assert_eq!(listing(&root), "Notes");
}

#[test]
fn a_lock_holds_every_spelling_even_of_a_missing_file() {
    let Some(volume) = Volume::folding() else { return };
    let root = volume.root(&[("Old", "a")]);
    for (held, other) in [("Old", "OLD"), ("New", "NEW")] {
        let _holder = Holder::of(&root, held);
        root.pipe("b", &["--wait", "200ms", "write", other, "--force"]).exits(1).says("busy");
    }
}

#[test]
fn a_change_of_case_is_a_move_that_can_be_undone() {
    let Some(volume) = Volume::folding() else { return };
    for (old, new) in [("readme", "README"), ("README", "readme")] {
        let bodies = [
            format!("*** Update File: {old}\n*** Move to: {new}\n@@\n-1\n+2"),
            format!("*** Delete File: {old}\n*** Add File: {new}\n+2"),
        ];
        for body in bodies {
            let root = volume.root(&[(old, "1\n")]);
            root.run(&["--session", "ann", "read", "ReadMe"]).exits(0);
            patch(&root, &body).exits(0);
            assert_eq!([listing(&root), root.read(new)], [new, "2\n"]);
            root.run(&["--session", "ann", "undo"]).exits(0);
            assert_eq!([listing(&root), root.read(old)], [old, "1\n"]);
        }
    }
}

/// Lets so many changes to names through and then fails every call, which leaves what a kill would.
struct DiesAfter(AtomicIsize);

impl Probe for DiesAfter {
    fn before(&self, step: Step, _: BorrowedFd<'_>) -> std::io::Result<()> {
        let cost = isize::from(matches!(step, Step::Create | Step::Rename | Step::Remove));
        if self.0.fetch_sub(cost, Relaxed) < cost {
            Err(std::io::Error::other("dead"))
        } else {
            Ok(())
        }
    }
}

#[tokio::test]
async fn an_interrupted_change_of_case_is_taken_back() {
    let Some(volume) = Volume::folding() else { return };
    for steps in 0.. {
        let root = volume.root(&[("readme", "1")]);
        let probe = Arc::new(DiesAfter(AtomicIsize::new(steps)));
        let dying = Fileward::builder(root.path()).sync(false).probe(probe).build().unwrap();
        let edit = EditRequest::new("README").replace("1", "2");
        let moved = dying.transact(Transaction::new().rename("readme", "README").edit(edit)).await;
        assert!(moved.is_ok() || steps < 50, "{moved:?}");
        dying.shutdown().await;
        let notices = open(&root).append("ReadMe", "").await.unwrap().notices.concat();
        assert!(!notices.contains("changed since"), "{steps}: {notices}");
        let expected = if moved.is_ok() { ["README", "2"] } else { ["readme", "1"] };
        assert_eq!([listing(&root), root.read("readme")], expected, "{steps}");
        if moved.is_ok() {
            break;
        }
    }
}

#[tokio::test]
async fn a_move_does_not_replace_another_file_under_another_spelling() {
    let Some(volume) = Volume::folding() else { return };
    let root = volume.root(&[("a", "1"), ("b", "2")]);
    let ward = open(&root);
    assert_eq!(ward.rename("a", "B").await.unwrap_err().code(), "exists");
    ward.rename("a", "A").await.unwrap();
    assert_eq!([listing(&root), sh(&root, "cat A b")], ["A b", "12"]);
}

#[test]
fn private_names_are_private_in_every_spelling() {
    let Some(volume) = Volume::folding() else { return };
    let root = volume.root(&[]);
    root.pipe("x", &["write", ".FILEWARD-0123456789abcdef.TURN"]).exits(1).says("outside_root");
}

#[tokio::test]
async fn spellings_are_separate_files_where_nothing_is_folded() {
    let root = Root::with(&[("name", "1"), ("NAME", "2")]);
    if listing(&root) != "NAME name" || cfg!(target_os = "macos") {
        return fileward_tests::skip("a temporary folder that folds no names");
    }
    let (ward, _holder) = (open(&root), Holder::of(&root, "name"));
    ward.append("NAME", "3").await.unwrap();
    ward.append("Name", "4").await.unwrap();
    assert_eq!(sh(&root, "cat name NAME Name"), "1234");
}

#[tokio::test]
async fn a_patch_that_the_first_release_left_half_applied_is_taken_back() {
    let Some(volume) = Volume::folding() else { return };
    let marker =
        |name: &str| format!(".fileward-{}.txn", &blake3::hash(name.as_bytes()).to_hex()[..16]);
    for steps in 0..50 {
        let root = volume.root(&[("A", "1"), ("B", "1")]);
        let probe = Arc::new(DiesAfter(AtomicIsize::new(steps)));
        let dying = Fileward::builder(root.path()).sync(false).probe(probe).build().unwrap();
        let _ = dying.transact(Transaction::new().append("A", "2").append("B", "2")).await;
        dying.shutdown().await;
        if [root.read("A"), root.read("B")] == ["12", "1"] {
            sh(
                &root,
                &format!(
                    "mv {} {} && mv {} {}",
                    marker("a"),
                    marker("A"),
                    marker("b"),
                    marker("B")
                ),
            );
            open(&root).read("B").await.unwrap();
            return assert_eq!([root.read("A"), listing(&root)], ["1", "A B"]);
        }
    }
    panic!("no fault fell between the two files");
}
