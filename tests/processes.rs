//! Real processes on the same files: racing, killed, and run by different users.
//!
//! `FILEWARD_STRESS=1` runs the racing and killing tests at full length.

use std::collections::HashSet;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use fileward_tests::{Holder, Root, Run, sh};
use serde_json::{Value, json};

fn scaled(usual: usize, full: usize) -> usize {
    if std::env::var_os("FILEWARD_STRESS").is_some() { full } else { usual }
}

/// An MCP server that is expected to be killed.
struct Victim {
    process: Child,
    output: BufReader<ChildStdout>,
}

impl Victim {
    fn start(root: &Root, folder: &str) -> Self {
        let mut command = root.command(&["--root", folder, "--no-read-check", "mcp"]);
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut victim = Self { output: BufReader::new(process.stdout.take().unwrap()), process };
        let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}});
        victim.send(json!({"id": "hello", "method": "initialize", "params": hello}));
        victim.done().unwrap();
        victim.send(json!({"method": "notifications/initialized"}));
        victim
    }

    fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.process.stdin.as_mut().unwrap().write_all(format!("{message}\n").as_bytes()).unwrap();
    }

    fn call(&mut self, id: usize, tool: &str, arguments: Value) {
        self.send(json!({"id": id, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}));
    }

    /// The id of the next answer, which must be a success. `None` once the server is dead.
    fn done(&mut self) -> Option<Value> {
        let mut line = String::new();
        self.output.read_line(&mut line).unwrap();
        let answer: Value = serde_json::from_str(&line).ok()?;
        assert!(answer["result"].is_object() && answer["result"]["isError"] != true, "{answer}");
        Some(answer["id"].clone())
    }

    /// `time` is what a call has just taken, so that kills fall all over one on any machine.
    fn kill_within(&mut self, time: Duration, random: &mut fastrand::Rng) {
        std::thread::sleep(time.mul_f32(random.f32()));
        self.process.kill().unwrap();
    }
}

impl Drop for Victim {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// Eight servers on two roots add lines to one file. Gives how many were killed.
fn race(kill_one_in: Option<u32>, setup: &str) -> usize {
    let root = Root::with(&[("d/f", "<end>\n")]);
    sh(&root, setup);
    let agent = |agent: usize| {
        let (folder, path) = if agent.is_multiple_of(2) { (".", "d/f") } else { ("d", "f") };
        // Only a process on the journal's root could recover a write in place.
        let (folder, path) =
            if setup.contains("ln") { (".", ["d/f", "alias"][agent % 2]) } else { (folder, path) };
        let (mut random, mut server) =
            (fastrand::Rng::with_seed(agent as u64), Victim::start(&root, folder));
        let (mut done, mut kills, mut took) = (Vec::new(), 0, Duration::ZERO);
        for n in 0..scaled(50, 1000) {
            let (line, start) = (format!("{agent}-{n}"), Instant::now());
            server.call(n, "edit", json!({"path": path, "edits": [{"old_string": "<end>", "new_string": format!("{line}\n<end>")}]}));
            let killed = kill_one_in.is_some_and(|odds| random.u32(..odds) == 0);
            if killed {
                server.kill_within(took, &mut random);
            }
            match server.done() {
                Some(_) => done.push(line),
                None => assert!(killed),
            }
            if killed {
                (server, kills) = (Victim::start(&root, folder), kills + 1);
            } else {
                took = start.elapsed();
            }
        }
        (done, kills)
    };
    let (done, kills): (Vec<_>, Vec<_>) = std::thread::scope(|scope| {
        let agents: Vec<_> = (0..8).map(|n| scope.spawn(move || agent(n))).collect();
        agents.into_iter().map(|agent| agent.join().unwrap()).unzip()
    });

    root.run(&["edit", "d/f", "--old", "<end>\n", "--new", ""]).exits(0);
    let (text, done, kills) = (root.read("d/f"), done.concat(), kills.iter().sum());
    let lines: HashSet<_> = text.lines().collect();
    assert_eq!(lines.len(), text.lines().count(), "a line was added twice");
    assert_eq!(
        done.iter().filter(|line| !lines.contains(line.as_str())).count(),
        0,
        "edits were lost"
    );
    assert_eq!(sh(&root, "ls -A d | grep -v '^.fileward$'"), "f\n");
    println!("{} edits reported done and none lost, with {kills} kills", done.len());
    kills
}

#[test]
fn eight_processes_lose_no_edit() {
    assert_eq!(race(None, "true"), 0);
}

#[test]
fn eight_processes_lose_no_edit_while_they_are_killed() {
    assert!(race(Some(10), "true") > 0);
}

#[test]
fn nor_do_they_through_two_names_of_one_file() {
    assert!(race(Some(10), "ln d/f alias") > 0);
}

#[test]
fn kills_in_a_stream_of_patches_leave_no_torn_file_and_no_half_patch() {
    const PATHS: [&str; 3] = ["a", "d/b", "d/e/c"];
    let filler = "filler\n".repeat(2000);
    let root = Root::with(&PATHS.map(|path| (path, "")));
    PATHS.iter().for_each(|path| root.write(path, format!("0\n{filler}")));
    let counters = || {
        PATHS.map(|path| {
            root.read(path)
                .strip_suffix(&filler)
                .and_then(|n| n.trim().parse::<usize>().ok())
                .expect("a torn file")
        })
    };
    let (mut random, mut halves, mut kills) = (fastrand::Rng::with_seed(1), 0, 0usize);
    // On a busy machine it takes more kills for one to fall between two renames.
    while kills < scaled(40, 1000) || halves == 0 && kills < 1000 {
        kills += 1;
        let (start, mut server) = (counters()[0], Victim::start(&root, "."));
        for n in start..start + 20 {
            let sections = PATHS
                .map(|path| format!("*** Update File: {path}\n@@\n-{n}\n+{}\n", n + 1))
                .concat();
            server.call(
                n + 1,
                "apply_patch",
                json!({"patch": format!("*** Begin Patch\n{sections}*** End Patch")}),
            );
        }
        let (sent, first) = (Instant::now(), server.done());
        // The renames are a small part of a patch's time, so every other kill is aimed at them.
        let aims = kills.is_multiple_of(2);
        let seen = counters()[0];
        while aims && seen < start + 20 && root.read("a").starts_with(&format!("{seen}\n")) {}
        server.kill_within(if aims { Duration::ZERO } else { sent.elapsed() }, &mut random);
        let reported = first
            .into_iter()
            .chain(std::iter::from_fn(|| server.done()))
            .filter_map(|id| id.as_u64())
            .max();
        drop(server);
        let left = counters();
        root.run(&["read", PATHS[kills % 3]]).exits(0);
        let [a, b, c] = counters();
        assert!(
            a == b && b == c && Some(a as u64) >= reported,
            "{a} {b} {c} after {reported:?} was reported"
        );
        halves += usize::from(left != [a, b, c]);
    }
    println!("{kills} kills, of which {halves} left a patch for the next call to take back");
}

#[test]
fn a_killed_holder_blocks_nobody() {
    let root = Root::with(&[("f", "a")]);
    let holder = Holder::of(&root, "f");
    sh(&root, &format!("kill -9 {}", holder.pid()));
    root.run(&["edit", "f", "--old", "a", "--new", "b"]).exits(0);
    assert_eq!(sh(&root, "ls -A"), ".fileward\n.git\nf\n");
}

/// Whether this shell command fails, in which case the test says what it lacks.
fn skips_without(need: &str, probe: &str) -> bool {
    let skips = !Command::new("sh").args(["-c", probe]).status().unwrap().success();
    if skips {
        fileward_tests::skip(need);
    }
    skips
}

fn skips_without_root() -> bool {
    skips_without("root", "test $(id -u) = 0")
}

#[test]
fn other_users_keep_owners_and_are_kept_out_by_a_holder() {
    if skips_without_root() {
        return;
    }
    let root = Root::with(&[("theirs", "a"), ("closed/own", "a"), ("private", "a")]);
    std::fs::copy(fileward_tests::binary(), root.path().join("../fileward")).unwrap();
    sh(
        &root,
        "chmod 755 .. && chmod 777 . && chown 1:1 theirs && chmod 666 theirs && chown 2:2 closed/own",
    );
    let edit = |path, old, new| {
        let mut command = Command::new(root.path().join("../fileward"));
        command.args(["--wait", "200ms", "edit", path, "--old", old, "--new", new]);
        Run::from(command.current_dir(root.path()).uid(2).gid(2).output().unwrap())
    };
    // Root's store is in the way of this user's.
    root.run(&["edit", "theirs", "--old", "a", "--new", "b"]).exits(0);
    assert_eq!(edit("theirs", "b", "c").exits(0).stderr, "");
    edit("closed/own", "a", "c").exits(0);
    edit("private", "a", "c").exits(1).says("Permission denied");
    for path in ["theirs", "closed/own"] {
        let _holder = Holder::of(&root, path);
        edit(path, "c", "d").exits(1).says("busy");
    }
    assert_eq!(
        sh(&root, "cat theirs closed/own private; stat -c %u theirs closed/own"),
        "cca1\n2\n"
    );
    assert_eq!(
        sh(&root, "git init -q; git status --porcelain -uall"),
        "?? closed/own\n?? private\n?? theirs\n"
    );
}

#[test]
fn a_user_is_not_stuck_in_a_sticky_folder_or_on_a_read_only_store() {
    if skips_without_root() {
        return;
    }
    let root = Root::with(&[("theirs", "a"), ("own", "0")]);
    std::fs::copy(fileward_tests::binary(), root.path().join("../fileward")).unwrap();
    sh(&root, "chmod 755 .. && chmod 1777 . && chmod 666 theirs && chown 2:2 own");
    let script = r"set -e; ln own alias; chmod 6755 own
        printf '*** Begin Patch\n*** Delete File: theirs\n*** End Patch' | ../fileward patch || echo refused
        ../fileward read theirs; ../fileward edit own --old 0 --new 1 >/dev/null
        stat -c %a own; rm alias; ../fileward --session ann read own; chmod 400 .fileward/store.db*
        for n in 1 2; do ../fileward --session ann edit own --old $n --new $((n + 1)) >/dev/null; done";
    let output =
        Command::new("sh").args(["-c", script]).current_dir(root.path()).uid(2).gid(2).output();
    assert_eq!(Run::from(output.unwrap()).exits(0).says("readonly").stdout, "refused\na6755\n1");
    assert_eq!([root.read("own"), sh(&root, "ls -A")], ["3", ".fileward\n.git\nown\ntheirs\n"]);
}

#[test]
fn root_stores_nothing_where_another_user_can_read_it() {
    if skips_without_root() {
        return;
    }
    let root = Root::with(&[("f", "secret")]);
    sh(&root, "chmod 600 f && mkdir -m 700 .fileward && chown 2:2 . .fileward");
    root.run(&["--session", "ann", "read", "f"]).exits(0);
    assert_eq!(sh(&root, "ls -A .fileward; stat -c %u:%a .fileward-0"), "0:700\n");
}

#[test]
fn a_bind_mounted_file_is_written_in_place_and_a_full_disk_changes_nothing() {
    let root = Root::with(&[("f", ""), ("../real", "a"), ("small/.keep", "")]);
    if skips_without("to mount", "unshare -m true") {
        return;
    }
    root.write("../script", r#"set -e
        mount --bind ../real f && "$1" edit f --old a --new b >/dev/null
        mount -t tmpfs -o size=64k none small && echo old > small/f
        big=$(seq 30000)
        ! echo "$big" | "$1" write small/f --force 2>&1
        ! printf '*** Begin Patch\n*** Delete File: small/f\n*** Add File: small/d/n\n%s\n*** End Patch' "$(echo "$big" | sed s/^/+/)" | "$1" patch 2>&1
        ls -A small; cat small/f"#);
    let output =
        sh(&root, &format!("unshare -m sh ../script {}", fileward_tests::binary().display()));
    assert!(
        output.matches("No space left").count() == 2 && output.ends_with("\nf\nold\n"),
        "{output}"
    );
    assert_eq!(root.read("../real"), "b");
}

/// Starts an edit of `path`, and returns once it is listed as a waiter.
fn waiting_edit(root: &Root, path: &str) -> Child {
    let mut command = root.command(&["edit", path, "--old", "a", "--new", "b"]);
    let waiter = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let start = Instant::now();
    while sh(root, "find . -name '.fileward-*.wait' -size +0c").is_empty() {
        assert!(start.elapsed() < Duration::from_secs(20), "the edit did not wait");
    }
    waiter
}

#[test]
fn a_waiter_leaves_no_list_in_a_folder_that_was_replaced() {
    let root = Root::with(&[("d/f", "a"), ("new/f", "a")]);
    let holder = Holder::of(&root, "d/f");
    let mut waiter = waiting_edit(&root, "d/f");
    // The edit must not look while there is no folder.
    sh(&root, &format!("kill -STOP {0}; mv d old; mv new d; kill -CONT {0}", waiter.id()));
    drop(holder);
    assert!(waiter.wait().unwrap().success());
    assert_eq!(sh(&root, "find . -name '.fileward-*'"), "");
}

#[test]
fn a_lock_removes_the_list_of_a_killed_waiter() {
    let root = Root::with(&[("f", "a")]);
    let holder = Holder::of(&root, "f");
    let mut waiter = waiting_edit(&root, "f");
    waiter.kill().unwrap();
    waiter.wait().unwrap();
    // Until it has been silent for a while, it counts as alive.
    std::thread::sleep(Duration::from_millis(100));
    drop(holder);
    assert_eq!(sh(&root, "find . -name '.fileward-*.wait'"), "");
}

#[test]
fn a_waiter_does_not_keep_the_folder_that_a_lock_made() {
    let root = Root::with(&[]);
    // A waiter that looks just as the lock ends still has a sibling in the folder.
    let is_removed = |attempt| {
        let path = format!("{attempt}/d/f");
        let holder = Holder::of(&root, &path);
        let mut waiter = waiting_edit(&root, &path);
        drop(holder);
        assert_eq!(waiter.wait().unwrap().code(), Some(1));
        !root.path().join(format!("{attempt}")).exists()
    };
    assert!((0..5).any(is_removed));
}

#[test]
fn undo_stays_unsure_after_the_note_of_an_unrecorded_change_has_expired() {
    let root = Root::with(&[("older", "a"), ("newer", "a")]);
    root.pipe("b", &["--session", "ann", "write", "older", "--force"]).exits(0);
    let script = "printf b > newer; kill -KILL $PPID";
    root.run(&["--session", "ann", "lock", "newer", "--", "sh", "-c", script]);
    std::thread::sleep(Duration::from_millis(20));
    for _ in 0..2 {
        root.run(&["--session", "ann", "--history-age", "10ms", "undo"]).exits(1);
    }
    assert_eq!([root.read("older"), root.read("newer")], ["b", "b"]);
}

#[test]
fn the_history_of_a_read_only_store_of_format_1_can_be_listed() {
    if skips_without_root() {
        return;
    }
    let root = Root::with(&[]);
    std::fs::copy(fileward_tests::binary(), root.path().join("../fileward")).unwrap();
    let state = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/format-1/state");
    sh(&root, &format!("cp -R '{state}' .fileward && chown -R 2:2 . && chmod 755 .."));
    let script = "chmod 400 .fileward/store.db* && ../fileward history";
    let output =
        Command::new("sh").args(["-c", script]).current_dir(root.path()).uid(2).gid(2).output();
    assert_eq!(Run::from(output.unwrap()).exits(0).stdout.lines().count(), 5);
}

#[test]
fn locks_inside_a_lock_exclude_each_other_through_two_names_of_one_file() {
    let root = Root::with(&[("a", "0")]);
    sh(&root, "ln a b");
    let script = r#"for name in a b; do
        "$0" lock $name -- sh -c 'n=$(cat $0); sleep 0.2; printf $((n + 1)) > $0' $name &
    done
    wait
    "$0" lock a b -- "$0" edit b --old 2 --new two"#;
    let binary = fileward_tests::binary();
    root.run(&["lock", "a", "b", "--", "sh", "-c", script, binary.to_str().unwrap()]).exits(0);
    assert_eq!([root.read("a"), sh(&root, "find . -name '.fileward-*'")], ["two", ""]);
}

#[test]
fn undo_never_takes_an_older_change_for_one_that_has_no_entry() {
    let fileward = fileward_tests::binary();
    let edit = ["--session=bob", "--no-read-check", "edit", "f", "--old=f", "--new=F"];
    let ways: [&dyn Fn(&Root); 3] = [
        &|root| drop(root.run(&[&["--no-history"], &edit[..]].concat()).exits(0)),
        &|root| {
            drop(
                root.run(&[&["lock", "f", "--", fileward.to_str().unwrap()], &edit[..]].concat())
                    .exits(0),
            )
        },
        // A server is killed after its commit, while it waits for the store.
        &|root| {
            let store = rusqlite::Connection::open(root.path().join(".fileward/store.db")).unwrap();
            store.execute_batch("BEGIN IMMEDIATE").unwrap();
            let mut server =
                fileward_tests::Client::connect(root.command(&["--no-read-check", "mcp"]));
            let edit = serde_json::json!({"session": "bob", "path": "f", "old_string": "f", "new_string": "F"});
            server.start("edit", edit);
            sh(root, "for try in $(seq 6000); do grep -q F f && exit; sleep 0.01; done; false");
        },
    ];
    for change_without_entry in ways {
        let root = Root::with(&[("f", "f\n")]);
        root.pipe("kept\n", &["--session=bob", "write", "g"]).exits(0);
        change_without_entry(&root);
        root.run(&["--session=bob", "undo"]).exits(1).says("may be missing from the history");

        root.pipe("new\n", &["--session=bob", "write", "h"]).exits(0);
        root.run(&["--session=bob", "undo"]).exits(0);
        assert_eq!(sh(&root, "cat f g; ls"), "F\nkept\nf\ng\n");
    }
}
