//! Programs that write to a file while fileward changes it, and take no lock.
#![cfg(target_os = "linux")]

use std::fs::{File, OpenOptions};
use std::io::Write;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use fileward::{OnStale, Transaction};
use fileward_core::test_hooks::{Probe, Step};

use super::*;

struct Hook<F>(Mutex<F>);

impl<F: FnMut(Step, &Path) + Send> Probe for Hook<F> {
    fn before(&self, step: Step, on: BorrowedFd<'_>) -> std::io::Result<()> {
        let on = std::fs::read_link(format!("/proc/self/fd/{}", on.as_raw_fd()))?;
        self.0.lock().unwrap()(step, &on);
        Ok(())
    }
}

/// An instance that syncs, and runs `hook` before each system call.
fn hooked(root: &Root, hook: impl FnMut(Step, &Path) + Send + 'static) -> Builder {
    Fileward::builder(root.path()).probe(Arc::new(Hook(Mutex::new(hook))))
}

fn append(path: impl AsRef<Path>, text: &str) {
    OpenOptions::new().append(true).open(path).unwrap().write_all(text.as_bytes()).unwrap();
}

/// An edit of `f` alone, and one as part of a transaction.
fn changes() -> [Transaction; 2] {
    let alone = || Transaction::new().edit(edit("f", "a", "A"));
    [alone(), alone().append("g", "g")]
}

#[tokio::test]
async fn a_file_that_stays_open_for_writing_is_busy() {
    for (change, again) in changes().into_iter().zip(changes()) {
        let root = Root::with(&[]);
        let mut output = File::create(root.path().join("f")).unwrap();
        output.write_all(b"a\n").unwrap();
        let ward = limited(&root, |limits| limits.wait = Duration::from_millis(20));
        assert_eq!(ward.read("f").await.unwrap().content, "a\n");
        let refusal = ward.transact(change).await.unwrap_err();
        assert!(
            refusal.code() == "busy" && refusal.to_string().contains("open for writing"),
            "{refusal}"
        );

        let waiting = builder(&root).build().unwrap().transact(again);
        output.write_all(b"more\n").unwrap();
        drop(output);
        waiting.await.unwrap();
        assert_eq!(root.read("f"), "A\nmore\n");
    }
}

#[tokio::test]
async fn a_program_that_opens_the_file_after_the_last_look_keeps_it() {
    for change in changes() {
        let root = Root::with(&[("f", "a\n")]);
        let (folder, (opener, openers)) = (root.path().to_owned(), mpsc::channel());
        let mut path = Some(folder.join("f"));
        let hook = move |step, on: &Path| {
            let Some(path) = path.take_if(|_| step == Step::Rename && on == folder) else { return };
            let thread =
                std::thread::spawn(move || std::fs::write(path, "a, rewritten\n").unwrap());
            // Long enough for it to reach `open`. If it has not, it writes to the new file.
            std::thread::sleep(Duration::from_millis(300));
            opener.send(thread).unwrap();
        };
        hooked(&root, hook).build().unwrap().transact(change).await.unwrap();
        openers.recv().unwrap().join().unwrap();
        assert_eq!(root.read("f").to_lowercase(), "a, rewritten\n");
    }
}

#[tokio::test]
async fn an_editor_that_saves_by_a_rename_after_the_last_look_keeps_its_file() {
    let [alone, with_another] = changes();
    for (change, outcome) in [
        (alone, "A\nnew\n"),
        (with_another, "A\nnew\n"),
        (Transaction::new().remove("f"), "a\nnew\n"),
    ] {
        let root = Root::with(&[("f", "a\n"), ("g", ""), ("saved", "a\nnew\n")]);
        let folder = root.path().to_owned();
        let hook = move |step, on: &Path| {
            if step == Step::Rename && on == folder {
                let _ = std::fs::rename(folder.join("saved"), folder.join("f"));
            }
        };
        let ann = reader(&hooked(&root, hook).build().unwrap(), "ann", &["f"]).await;
        let _ = ann.transact(change.on_stale(OnStale::Merge)).await;
        assert_eq!([root.read("f"), listing(&root)], [outcome, "f g"]);
    }
}

#[tokio::test]
async fn what_is_appended_to_the_replaced_file_is_carried_over() {
    for change in changes() {
        let root = Root::with(&[("f", "a\n")]);
        // As for a program that has found the name, and then gets no processor for a while.
        let (found, folder) = (File::open(root.path().join("f")).unwrap(), root.path().to_owned());
        let mut late = Some(PathBuf::from(format!("/proc/self/fd/{}", found.as_raw_fd())));
        let hook = move |step, _: &Path| {
            let is_replaced = || std::fs::read(folder.join("f")).unwrap() == b"A\n";
            if let Some(old) = late.take_if(|_| step == Step::Sync && is_replaced()) {
                append(old, "late\n");
            }
        };
        let result = hooked(&root, hook).build().unwrap().transact(change).await.unwrap();
        assert_eq!(root.read("f"), "A\nlate\n");
        assert!(result.notices[0].contains("just as it was replaced"), "{result:?}");
    }
}

#[tokio::test]
async fn a_file_that_changes_during_every_commit_is_not_copied_again_and_again() {
    let root = Root::with(&[("f", "a\n")]);
    let (copies, path) = (Arc::new(AtomicU32::new(0)), root.path().join("f"));
    let counted = copies.clone();
    let hook = move |step, _: &Path| {
        if step == Step::Sync {
            counted.fetch_add(1, Relaxed);
            append(&path, "line\n");
            std::thread::sleep(Duration::from_millis(2));
        }
    };
    let mut limits = Limits::default();
    limits.wait = Duration::from_secs(1);
    let ward = hooked(&root, hook).limits(limits).build().unwrap();
    assert_eq!(code(ward.edit(edit("f", "a", "A")).await), "busy");
    // A slower machine only makes fewer.
    assert!(copies.load(Relaxed) < 20, "{copies:?}");
}
