//! Where the store lives, how it gets there, and that git never notices fileward.

use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::Duration;

use fileward::{HistoryRequest, NamedSessions, UndoRequest};
use fileward_tests::{Run, skip};

use super::*;

fn at(root: &Root, folder: &str) -> Fileward {
    let builder = Fileward::builder(root.path().join(folder)).sync(false);
    builder.named_sessions(NamedSessions::Shared).build().unwrap()
}

/// The paths of each change, newest first.
async fn changed(ward: &Fileward) -> Vec<String> {
    let changes = ward.history(HistoryRequest::new().limit(usize::MAX)).await.unwrap().changes;
    changes.iter().map(|change| change.paths.join(" ")).collect()
}

/// Puts the released store of format 1, with its five changes, into `folder`.
fn put_released_store(root: &Root, folder: &str) {
    let fixture = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/format-1");
    sh(
        root,
        &format!("mkdir -p {folder}/.fileward && cp '{fixture}/state/store.db' {folder}/.fileward"),
    );
    sh(root, &format!("cp '{fixture}/notes.txt' {folder}"));
}

#[tokio::test]
async fn each_work_tree_has_its_store_in_its_git_folder_out_of_any_calls_reach() {
    let root = repository(&[("f", "f")]);
    sh(&root, "git worktree add -q linked && git clone -q . ../origin");
    sh(&root, "git -c protocol.file.allow=always submodule -q add ../origin fileward");
    sh(&root, "git init -q --separate-git-dir elsewhere apart && git branch fileward");
    let places = [
        (".", ".git"),
        ("linked", ".git/worktrees/linked"),
        ("fileward", ".git/modules/fileward"),
        ("apart", "elsewhere"),
    ];
    for (tree, git_folder) in places {
        let ward = at(&root, tree);
        ward.append("new", "x").await.unwrap();
        sh(&root, &format!("test ! -e {tree}/.fileward && test -s {git_folder}/fileward/store.db"));
        assert_eq!(sh(&root, &format!("find {git_folder}/fileward -perm /077")), "");
        assert_eq!(changed(&ward).await, ["new"]);
        let store = format!("{git_folder}/fileward/store.db");
        assert_eq!(code(at(&root, ".").read(&store).await), "outside_root");
    }
    for namesake in [".git/refs/heads/fileward", ".git/modules/fileward/HEAD", "fileward/f"] {
        at(&root, ".").read(namesake).await.unwrap();
    }
}

#[tokio::test]
async fn the_roots_of_a_work_tree_share_a_store_and_see_only_their_own_paths() {
    let root = repository(&[("a/f", "1\n"), ("b/f", "secret\n"), ("b/g", "g\n")]);
    let [top, a] = [".", "a"].map(|folder| at(&root, folder));
    let ann = reader(&top, "ann", &["a/f", "b/f", "b/g"]).await;
    let inner = a.session("ann").unwrap().edit(edit("f", "1", "2")).await.unwrap();
    let both = "*** Update File: a/f\n-2\n+3\n*** Update File: b/g\n*** Move to: a/g\n-g\n+G";
    let both = ann.apply_patch(patch(both)).await.unwrap();
    let outer = ann.edit(edit("b/f", "secret", "other")).await.unwrap();

    assert_eq!(changed(&top).await, ["b/f", "a/f b/g a/g", "a/f"]);
    assert_eq!(changed(&a).await, ["f g", "f"]);
    let diffs = a.history(HistoryRequest::new().diffs(true)).await.unwrap().changes;
    let diff = diffs[0].diff.as_ref().unwrap();
    assert!(diff.contains("+G\n") && !diff.contains("-g\n"), "{diff}");
    root.write("b/f", "changed\n");
    assert!(a.session("ann").unwrap().status().await.unwrap().changed.is_empty());

    let undo = |change: Option<u64>| UndoRequest::new().change(change.unwrap());
    assert_eq!(code(a.undo(undo(outer.change)).await), "invalid_request");
    assert_eq!(code(a.undo(undo(both.change)).await), "outside_root");
    top.undo(undo(both.change)).await.unwrap();
    top.undo(undo(inner.change)).await.unwrap();
    assert_eq!(root.read("a/f"), "1\n");
}

#[tokio::test]
async fn the_released_stores_of_two_roots_are_merged_even_if_their_ids_clash() {
    let root = repository(&[]);
    for folder in ["a", "b"] {
        put_released_store(&root, folder);
        let history = at(&root, folder).history(HistoryRequest::new()).await.unwrap().changes;
        assert_eq!((history.len(), history[0].undoes), (5, Some(history[1].id)));
        sh(&root, &format!("test ! -e {folder}/.fileward/store.db"));
    }
    let all = changed(&at(&root, ".")).await;
    assert_eq!((all.len(), &all[8..]), (10, &["b/notes.txt".into(), "a/notes.txt".into()][..]));
}

#[tokio::test]
async fn a_store_that_was_copied_but_not_yet_removed_is_not_copied_twice() {
    let (root, server) = open(&[]);
    server.append("f", "1").await.unwrap();
    sh(&root, "cp -a .fileward ../left && git init -q");
    server.append("g", "1").await.unwrap();
    assert_eq!(root.run(&["history"]).exits(0).stdout.lines().count(), 2);
    // The server follows its store.
    server.append("h", "1").await.unwrap();
    sh(&root, "test ! -e .fileward/store.db && cp -a ../left/. .fileward");
    assert_eq!(changed(&at(&root, ".")).await, ["h", "g", "f"]);
}

#[test]
fn processes_that_start_at_once_or_are_killed_move_a_released_store_whole() {
    for round in 0..20 {
        let root = repository(&[]);
        put_released_store(&root, ".");
        let start = || {
            root.command(&["history"])
                .stdout(Stdio::piped())
                .stderr(Stdio::piped())
                .spawn()
                .unwrap()
        };
        let (mut killed, others) = (start(), [(); 3].map(|()| start()));
        std::thread::sleep(Duration::from_millis(round * 3));
        killed.kill().unwrap();
        killed.wait().unwrap();
        for other in others {
            let run = Run::from(other.wait_with_output().unwrap()).exits(0);
            assert_eq!(run.stdout.lines().count(), 5, "{run:?}");
        }
        sh(&root, "test ! -e .fileward/store.db");
    }
}

#[tokio::test]
async fn a_damaged_released_store_does_not_cost_the_shared_one() {
    let root = repository(&[("a/f", "")]);
    at(&root, ".").append("a/f", "1").await.unwrap();
    sh(&root, "mkdir a/.fileward && yes | head -c 9000 > a/.fileward/store.db");
    let a = at(&root, "a");
    assert!(a.append("f", "2").await.unwrap().notices[0].contains("a/.fileward/damaged.db"));
    assert_eq!(changed(&a).await, ["f", "f"]);
}

#[tokio::test]
async fn git_stages_no_hidden_sibling_in_any_repository_under_the_root() {
    let root = repository(&[(".gitignore", ".env\ninner\n"), (".env", "KEY=1\n")]);
    sh(&root, "git worktree add -q ../linked && printf mine > .git/info/exclude");
    sh(&root, "git init -q --template= inner && echo .env | tee inner/.env > inner/.gitignore");
    root.write("../linked/.env", "KEY=1\n");
    for (ward, tree) in [("../linked", "../linked"), (".", "."), (".", "inner")] {
        let (release, call) = block(&at(&root, ward), &format!("{tree}/.env"));
        let script = format!("cd {tree} && ls .fileward-*.tmp >&2 && git add -A && git ls-files");
        assert_eq!(sh(&root, &script), ".gitignore\n");
        drop(release);
        call.await.unwrap();
    }
    assert_eq!(sh(&root, "grep -cx 'mine\\|.fileward/' .git/info/exclude"), "2\n");
}

fn as_user(root: &Root, script: &str) -> Run {
    let mut command = Command::new("sh");
    command.args(["-c", script]).current_dir(root.path()).env("HOME", root.path());
    command.env_remove("FILEWARD_SESSION").env_remove("XDG_CONFIG_HOME");
    command.uid(2).gid(2).output().unwrap().into()
}

#[tokio::test]
async fn another_users_folders_do_not_break_git() {
    if !rustix::process::geteuid().is_root() {
        return skip("root");
    }
    let root = repository(&[("f", "1\n")]);
    sh(&root, "echo 2 > f && echo 3 > g && chmod 755 .. && chown -R 2:2 .");
    let ann = reader(&at(&root, "."), "ann", &["f"]).await;
    ann.apply_patch(patch("*** Add File: h\n+h\n*** Add File: i\n+i")).await.unwrap();
    sh(&root, "test -d .fileward && test -d .git/fileward");
    let run = as_user(&root, "git stash -q -u && git status --short").exits(0);
    assert_eq!([run.stdout, run.stderr], ["", ""]);
}

#[test]
fn a_git_folder_that_cannot_be_written_does_not_split_the_history() {
    if !rustix::process::geteuid().is_root() {
        return skip("root");
    }
    let root = repository(&[("f", "f\n")]);
    std::fs::copy(fileward_tests::binary(), root.path().join("../fileward")).unwrap();
    sh(&root, "chmod 755 .. && chown -R 2:2 .");
    as_user(&root, "echo g | ../fileward --session ann write g && chmod -R a-w .git").exits(0);
    as_user(&root, "echo h | ../fileward --session ann write h").exits(0).says(".git/fileward");
    let undo =
        "chmod -R u+w .git && test ! -e .fileward/store.db && ../fileward --session ann undo";
    as_user(&root, undo).exits(1).says("may be missing from the history");
}

/// FUSE stands in for a network mount too: neither is known to share memory between its users.
#[tokio::test]
async fn a_mount_with_a_made_up_owner_shares_the_store_without_shared_memory() {
    let root = repository(&[("f", "")]);
    let local = at(&root, ".");
    local.append("f", "local").await.unwrap();
    local.shutdown().await;
    let mount = "mkdir ../mount && bindfs --force-user=2 . ../mount";
    let mounted = Command::new("sh").args(["-c", mount]).current_dir(root.path()).output();
    if !mounted.unwrap().status.success() {
        return skip("bindfs, and the right to mount with it");
    }
    let mut command = root.command(&["edit", "f", "--old=local", "--new=mounted"]);
    let run = command.current_dir(root.path().join("../mount")).output();
    sh(&root, "umount ../mount || fusermount -u ../mount");
    assert_eq!(Run::from(run.unwrap()).exits(0).stderr, "");
    let local = at(&root, ".");
    local.append("f", " and local").await.unwrap();
    assert_eq!(changed(&local).await.len(), 3);
    sh(&root, "test ! -e .git/fileward/store.db-wal && test ! -e .git/fileward-0");
}
