//! What has to work on every file system.

use std::os::unix::process::CommandExt;
use std::process::Command;

use fileward_tests::{Holder, Run, sh};

use crate::volume::Volume;
use crate::{listing, patch, race};

macro_rules! on {
    ($($volume:ident),*) => {$(
        mod $volume {
            on!(@ $volume: edits_patches_and_undo_work, two_mounts_lose_no_edit, locks_reach_the_other_mount);
        }
    )*};
    (@ $volume:ident: $($test:ident),*) => {$(
        #[test]
        fn $test() {
            if let Some(volume) = super::Volume::$volume() {
                super::$test(&volume);
            }
        }
    )*};
}

on!(given, exfat, forced_user);

fn edits_patches_and_undo_work(volume: &Volume) {
    let root = volume.root(&[("a", "1\n"), ("b", "1\n"), ("c", "1\n")]);
    for path in ["a", "b", "c"] {
        root.run(&["--session", "ann", "read", path]).exits(0);
    }
    let edit = root.run(&["--session", "ann", "edit", "a", "--old", "1", "--new", "2"]);
    assert_eq!(edit.exits(0).stderr, "");
    let body = "*** Update File: a\n@@\n-2\n+3\n*** Update File: b\n*** Move to: d/b\n@@\n-1\n+4\n\
                *** Delete File: c\n*** Add File: e\n+5";
    assert_eq!(patch(&root, body).exits(0).stderr, "");
    assert_eq!([listing(&root), sh(&root, "cat a d/b e")], ["a d/b e", "3\n4\n5\n"]);
    root.run(&["--session", "ann", "undo"]).exits(0);
    assert_eq!([listing(&root), sh(&root, "cat a b c")], ["a b c", "2\n1\n1\n"]);
}

fn two_mounts_lose_no_edit(volume: &Volume) {
    let root = volume.root(&[("f", "<end>\n")]);
    let count = if std::env::var_os("FILEWARD_STRESS").is_some() { 500 } else { 50 };
    race(&root, &[(root.path(), "f"), (&volume.elsewhere(root.path()), "f")], count);
    assert_eq!(listing(&root), "f");
}

fn locks_reach_the_other_mount(volume: &Volume) {
    let root = volume.root(&[("f", "a")]);
    let edit = |wait| {
        let mut command = root.command(&["--wait", wait, "edit", "f", "--old", "a", "--new", "b"]);
        Run::from(command.current_dir(volume.elsewhere(root.path())).output().unwrap())
    };
    let holder = Holder::of(&root, "f");
    edit("200ms").exits(1).says("busy");
    sh(&root, &format!("kill -9 {}", holder.pid()));
    edit("30s").exits(0);
    assert_eq!(root.run(&["read", "f"]).stdout, "b");
}

/// Unlike root, this user may not set the mode even of a file that it has just made.
#[test]
fn a_user_who_owns_nothing_can_edit_and_patch() {
    for volume in [Volume::exfat(), Volume::forced_user()].into_iter().flatten() {
        let root = volume.root(&[("a", "1\n"), ("b", "1\n"), ("c", "1\n")]);
        let programs = tempfile::tempdir().unwrap();
        let binary = programs.path().join("fileward");
        let (built, folder) = (fileward_tests::binary(), programs.path().display());
        sh(&root, &format!("chmod 755 {folder} && cp {} {folder}/fileward", built.display()));
        let script = r"set -e; $0 edit a --old 1 --new 2
            printf '*** Begin Patch\n*** Update File: a\n@@\n-2\n+3\n*** Update File: b\n*** Move to: d\n@@\n-1\n+4\n*** Delete File: c\n*** End Patch' | $0 patch";
        let mut shell = Command::new("sh");
        shell.args(["-c", script]).arg(binary).current_dir(root.path()).uid(2).gid(2);
        Run::from(shell.env("HOME", root.path()).output().unwrap()).exits(0);
        assert_eq!([listing(&root), sh(&root, "cat a d")], ["a d", "3\n4\n"]);
    }
}
