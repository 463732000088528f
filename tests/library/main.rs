//! The library, used as an embedder uses it.

mod approval;
mod bytes;
mod cancellation;
mod commands;
mod commands_overlap;
mod commits;
mod dry_runs;
mod events;
mod events_outside;
mod files;
mod fixtures;
mod forks;
mod freshness;
mod hard_links;
mod history;
mod hooks;
mod hosts;
mod lock;
mod messages;
mod news;
mod other_writers;
mod policy;
mod queue;
mod retention;
mod sessions;
mod state;
mod store;
mod tasks;
mod transactions;
mod undo_views;
mod with_lock;

use std::fmt::Debug;
use std::sync::mpsc;

use fileward::{
    Builder, EditRequest, Fileward, Limits, PatchRequest, Pending, Result, WriteResult,
};
use fileward_tests::{Root, sh};

const NINE: &str = "line 1\nline 2\nline 3\nline 4\nline 5\nline 6\nline 7\nline 8\nline 9\n";

/// Syncs only slow these tests down: `faults` shows what they are for.
fn builder(root: &Root) -> Builder {
    Fileward::builder(root.path()).sync(false)
}

fn open(files: &[(&str, &str)]) -> (Root, Fileward) {
    let root = Root::with(files);
    let ward = builder(&root).build().unwrap();
    (root, ward)
}

/// A root that git takes for a work tree, with these files committed.
fn repository(files: &[(&str, &str)]) -> Root {
    let root = Root::with(files);
    sh(&root, "git init -q && git config user.name t && git config user.email t@t");
    sh(&root, "git add -A && git commit -q --allow-empty -m first");
    root
}

fn limited(root: &Root, change: impl FnOnce(&mut Limits)) -> Fileward {
    let mut limits = Limits::default();
    change(&mut limits);
    builder(root).limits(limits).build().unwrap()
}

fn edit(path: &str, old: &str, new: &str) -> EditRequest {
    EditRequest::new(path).replace(old, new)
}

fn patch(body: &str) -> PatchRequest {
    PatchRequest::new(format!("*** Begin Patch\n{body}\n*** End Patch\n"))
}

#[track_caller]
fn code<T: Debug>(result: Result<T>) -> &'static str {
    result.unwrap_err().code()
}

/// A session that has read all of `paths`.
async fn reader(ward: &Fileward, name: &str, paths: &[&str]) -> Fileward {
    let session = ward.session(name).unwrap();
    for path in paths {
        session.read(path).await.unwrap();
    }
    session
}

/// Occupies a file's queue, on an I/O thread, until the sender is dropped.
fn block(ward: &Fileward, path: &str) -> (mpsc::Sender<()>, Pending<WriteResult>) {
    let ((release, released), (start, started)) = (mpsc::channel::<()>(), mpsc::channel());
    let call = ward.update(path, move |bytes| {
        let _ = start.send(());
        let _ = released.recv();
        Ok(bytes.unwrap_or_default().to_vec())
    });
    started.recv().unwrap();
    (release, call)
}

/// Everything in the root but git's and fileward's folders, sorted.
fn listing(root: &Root) -> String {
    let names = sh(
        root,
        "find . -mindepth 1 \\( -name .git -o -name .fileward \\) -prune -o -print | LC_ALL=C sort",
    );
    names.lines().map(|name| &name[2..]).collect::<Vec<_>>().join(" ")
}
