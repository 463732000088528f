//! The commands on files, as a script uses them.

use std::fs;
use std::io::Write;
use std::process::Stdio;

use fileward_tests::{Root, Run};
use serde_json::json;

const PATCH: &str = "*** Begin Patch\n*** Update File: f\n@@\n-a\n+é\n*** End Patch\n";

/// Runs a command line that needs no quoting.
fn run(root: &Root, line: &str) -> Run {
    root.run(&line.split(' ').collect::<Vec<_>>())
}

#[test]
fn read_prints_the_text_and_nothing_else() {
    let root = Root::with(&[("f", "\u{feff}a\r\n\x1b[2Jb\r\nc")]);
    let whole = run(&root, "read f").exits(0);
    assert_eq!((&*whole.stdout, &*whole.stderr), ("a\n\x1b[2Jb\nc", ""));
    let page = run(&root, "read f --offset 3 --limit 1 --json").exits(0).json();
    assert_eq!((&page["content"], &page["complete"]), (&json!("c"), &json!(false)));
}

#[test]
fn read_is_not_capped() {
    let text = "a line of text\n".repeat(10_000);
    assert_eq!(run(&Root::with(&[("f", &text)]), "read f").stdout, text);
}

#[test]
fn edit_takes_pairs_that_may_look_like_options() {
    let root = Root::with(&[("f", "--json -x\n")]);
    let edit = run(&root, "edit f --old --json --new --all --old -x --new --").exits(0);
    assert!(edit.stdout.contains("+--all --\n"), "{edit:?}");
    run(&root, "edit f --old - --new + --all").exits(0);
    assert_eq!(root.read("f"), "++all ++\n");
}

#[test]
fn edits_may_match_the_original() {
    let root = Root::with(&[("f", "a b\n")]);
    run(&root, "edit f --old a --new b --old b --new a").exits(1).says("(ambiguous)");
    run(&root, "edit f --old a --new b --old b --new a --against original").exits(0);
    assert_eq!(root.read("f"), "b a\n");
}

#[test]
fn a_request_may_be_in_opencodes_spelling() {
    let root = Root::with(&[("config.ts", "debug: false\ntimeout = 30\ntimeout = 30\n")]);
    let request = r#"{"filePath": "config.ts", "edits": [
        {"oldString": "debug: false", "newString": "debug: true"},
        {"oldString": "timeout = 30", "newString": "timeout = 60", "replaceAll": true}]}"#;
    root.pipe(request, &["edit", "--request", "-", "--dry-run"]).exits(0);
    root.pipe(request, &["edit", "--request", "-"]).exits(0);
    assert_eq!(root.read("config.ts"), "debug: true\ntimeout = 60\ntimeout = 60\n");

    let named =
        r#"{"path": "config.ts", "old_string": "true", "new_string": "x", "session": "ann"}"#;
    root.pipe(named, &["edit", "--request", "-"]).exits(1).says("(not_read)");
    root.pipe("{\n,", &["edit", "--request", "-"]).exits(1).says("line 2");
}

#[test]
fn request_and_patch_files_may_come_from_windows() {
    let request = "{\"path\": \"f\",\n\"old_string\": \"a\", \"new_string\": \"é\"}\n";
    for (command, text) in [("edit --request in", request), ("patch in", PATCH)] {
        let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let utf16 = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [marked.into_bytes(), utf16] {
            let root = Root::with(&[("f", "a\nb\n")]);
            root.write("in", bytes);
            run(&root, command).exits(0);
            assert_eq!(root.read("f"), "é\nb\n");
        }
    }
}

#[test]
fn input_that_is_not_text_or_not_there_is_refused() {
    let root = Root::with(&[]);
    root.pipe(b"caf\xe9", &["write", "f"]).exits(1).says("not UTF-8");
    root.pipe(b"caf\xe9", &["patch"]).exits(1).says("not UTF-8");
    run(&root, "patch missing.txt").exits(1).says("missing.txt");
    assert!(!root.path().join("f").exists());
}

#[test]
fn endless_input_is_refused() {
    let root = Root::with(&[]);
    let mut command = root.command(&["write", "f", "--max-request-size", "10KB"]);
    let child = command.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    while child.stdin.as_ref().unwrap().write_all(&[b'x'; 4096]).is_ok() {}
    Run::from(child.wait_with_output().unwrap()).exits(1).says("(too_large)").says("10000 bytes");
}

#[test]
fn write_over_a_file_needs_a_version_or_force() {
    let root = Root::with(&[]);
    root.pipe("1\r\n", &["write", "d/f"]).exits(0);
    root.pipe("2\n", &["write", "d/f"]).exits(1).says("(not_read)");
    let read = run(&root, "read d/f --json").json();
    let with_version = ["write", "d/f", "--if-version", read["version"].as_str().unwrap()];
    root.pipe("2\n", &with_version).exits(0);
    root.pipe("3\n", &with_version).exits(3);
    assert_eq!(root.read("d/f"), "2\r\n");
    root.pipe("4\n", &["write", "d/f", "--force", "--verbatim"]).exits(0);
    assert_eq!(root.read("d/f"), "4\n");
}

#[test]
fn a_named_encoding_is_used() {
    let root = Root::with(&[]);
    root.write("f", b"caf\xe9\n");
    assert_eq!(run(&root, "read f --encoding latin1").stdout, "café\n");
    run(&root, "edit f --old café --new thé --encoding latin1").exits(0);
    assert_eq!(fs::read(root.path().join("f")).unwrap(), b"th\xe9\n");
    root.pipe("ü\n", &["write", "f", "--force", "--encoding", "latin1"]).exits(0);
    assert_eq!(fs::read(root.path().join("f")).unwrap(), b"\xfc\n");
}

#[test]
fn a_patch_may_rest_on_versions() {
    let root = Root::with(&[("f", "a\n")]);
    let version = format!("f={}", run(&root, "read f --json").json()["version"].as_str().unwrap());
    let dry = root.pipe(PATCH, &["patch", "--dry-run", "--if-version", &version]).exits(0);
    assert!(dry.stdout.contains("+é\n") && root.read("f") == "a\n");
    root.write("f", "a\nb\n");
    root.pipe(PATCH, &["patch", "--if-version", &version]).exits(3);
}

#[test]
fn sessions_carry_over_from_command_to_command() {
    let root = Root::with(&[("f", "a\nb\n")]);
    run(&root, "--session ann edit f --old a --new A").exits(1).says("(not_read)");
    run(&root, "--session ann read f").exits(0);
    run(&root, "read f --session bob").exits(0);
    run(&root, "edit f --old b --new B --session bob").exits(0);
    assert_eq!(run(&root, "--session ann status").stdout, "f\tbob\n");

    let stale = "--session ann edit f --old a --new A";
    let error = run(&root, &format!("{stale} --json")).exits(3).json()["error"].take();
    assert_eq!((&error["code"], &error["by"]), (&json!("stale"), &json!("bob")));
    run(&root, stale).exits(3).says("+B").says("bob").says(error["version"].as_str().unwrap());
    run(&root, &format!("{stale} --on-stale merge")).exits(0).says("+B");
    assert_eq!(root.read("f"), "A\nB\n");

    run(&root, "--session bob undo --dry-run").exits(0);
    run(&root, "--session bob undo").exits(0);
    assert_eq!(root.read("f"), "A\nb\n");
}

#[test]
fn the_option_wins_over_the_environment() {
    let root = Root::with(&[]);
    for (variable, options, by) in [
        ("ann", &["write", "1"][..], json!("ann")),
        ("ann", &["--session=bob", "write", "2"], json!("bob")),
        ("ann", &["write", "3", "--session=bob"], json!("bob")),
        ("", &["write", "4"], json!(null)),
    ] {
        let mut write = root.command(options);
        Run::from(write.env("FILEWARD_SESSION", variable).output().unwrap()).exits(0);
        assert_eq!(run(&root, "history --json").json()["changes"][0]["by"], by);
    }
}

#[test]
fn history_filters_and_undo_takes_an_id() {
    let root = Root::with(&[("f", "a\n"), ("g", "g\n")]);
    let first = run(&root, "--no-read-check --session ann edit f --old a --new b --json").json();
    run(&root, "edit g --old g --new h").exits(0);
    let listed = |options: &str| run(&root, &format!("history {options}")).exits(0).stdout;
    assert_eq!(listed("--limit 5").lines().count(), 2);
    assert!(listed("--limit 1").ends_with("  -  g\n"));
    assert!(listed("--by ann").ends_with("  ann  f\n"));
    assert!(listed("f --diff").ends_with("-a\n+b\n"));

    run(&root, &format!("undo {}", first["change"])).exits(0);
    assert_eq!(root.read("f"), "a\n");
    assert!(listed("--by ann").ends_with("(undone)\n"));
    let unrecorded = run(&root, "edit g --old h --new i --no-history --json").exits(0).json();
    assert!(unrecorded["change"].is_null());
}

#[test]
fn paths_start_here_and_the_root_is_the_work_tree() {
    let root = Root::with(&[("d/f", "a\n"), ("../other/g", "g\n"), ("../third/h", "h\n")]);
    let read = root.command(&["read", "f", "--json"]).current_dir(root.path().join("d")).output();
    assert_eq!(Run::from(read.unwrap()).exits(0).json()["path"], "d/f");

    run(&root, "read ../other/g").exits(1).says("(outside_root)");
    for path in ["d/f", "../other/g", "../third/h"] {
        let read =
            run(&root, &format!("--root . --root ../other read {path} --root ../third --json"));
        assert_eq!(read.exits(0).json()["path"], path);
    }
    run(&root, "--root nowhere read f").exits(1).says("nowhere");
}

#[test]
fn limits_have_flags() {
    let root = Root::with(&[("f", "a b c d e f\n")]);
    run(&root, "read f --max-file-size 5").exits(1).says("(too_large)");
    run(&root, "edit f --old a --new A --old b --new B --max-edits 1").exits(1).says("(too_large)");
    run(&root, "read f --wait soon").exits(2).says("--wait");
}

#[test]
fn usage_errors_exit_2_and_are_json_on_request() {
    let root = Root::with(&[("f", "a\n")]);
    for (line, named) in [
        ("edit f --old a", "--new"),
        ("edit f --old a --new b --old c", "2 --old and 1 --new"),
        ("edit f --request r", "--request"),
        ("write f --force --if-version v", "--force"),
        ("read f --offset 0", "--offset"),
        ("lock f", "COMMAND"),
        ("frobnicate", "frobnicate"),
    ] {
        assert_eq!(run(&root, line).exits(2).says(named).stdout, "");
        let error = run(&root, &format!("--json {line}")).exits(2).json()["error"].take();
        assert_eq!(error["code"], "invalid_request");
        assert!(error["message"].as_str().unwrap().contains(named), "{error}");
    }
}

#[test]
fn a_closed_pipe_is_quiet() {
    let root = Root::with(&[("f", "a\n")]);
    for arguments in
        [&["read", "f"][..], &["edit", "f", "--old=a", "--new=b"], &["--help"], &["man"]]
    {
        let (_, nobody_reads) = std::io::pipe().unwrap();
        let run = Run::from(root.command(arguments).stdout(nobody_reads).output().unwrap());
        assert_eq!(run.exits(0).stderr, "");
    }
    assert_eq!(root.read("f"), "b\n");
}

#[test]
#[cfg(target_os = "linux")]
fn output_that_cannot_be_written_is_a_failure() {
    let root = Root::with(&[("f", "a\n")]);
    let full = fs::File::options().write(true).open("/dev/full").unwrap();
    let read = root.command(&["read", "f", "--json"]).stdout(full).output();
    Run::from(read.unwrap()).exits(1).says("No space left");
}

#[test]
fn help_completions_and_the_man_page_know_the_options() {
    let root = Root::with(&[]);
    assert!(run(&root, "--help").exits(0).stdout.contains("Examples:"));
    for line in ["edit --help", "completions bash", "completions zsh", "completions fish", "man"] {
        let text = run(&root, line).exits(0).stdout.replace("\\-", "-");
        assert!(text.contains("if-version") && text.contains("root"), "{line}");
    }
}

#[test]
fn history_lists_fifty_changes_unless_it_is_told_otherwise() {
    let root = Root::with(&[]);
    for n in 0..52 {
        root.pipe(n.to_string(), &["--no-sync", "write", "f", "--force"]).exits(0);
    }
    let listed = |arguments| root.run(arguments).exits(0).stdout.lines().count();
    assert_eq!([listed(&["history"]), listed(&["history", "--limit=60"])], [50, 52]);
}

#[test]
fn a_policy_holds_on_both_sides_of_the_command() {
    let root =
        Root::with(&[(".env", "KEY=1\n"), ("key.pem", "k\n"), ("src/a", "a\n"), ("b", "b\n")]);
    for path in [".env", "key.pem"] {
        let arguments = ["--deny-read", ".env", "read", path, "--deny-read", "*.pem"];
        root.run(&arguments).exits(1).says("permission_denied");
    }
    root.run(&["--allow-change", "src/", "edit", "src/a", "--old", "a", "--new", "A"]).exits(0);
    root.run(&["--allow-change", "src/", "edit", "b", "--old", "b", "--new", "B"]).exits(1);
    root.run(&["--deny-change", "b", "lock", "b", "--", "rm", "b"]).exits(1).says("policy");
    root.run(&["--allow-read", "src", "read", "b"]).exits(1).says("only src");
    root.run(&["--deny-read", "[", "read", "b"]).exits(1).says("invalid_request");
    assert_eq!([root.read("src/a"), root.read("b")], ["A\n", "b\n"]);
}

#[test]
fn every_change_takes_a_note() {
    let root = Root::with(&[("f", "a\n")]);
    root.run(&["edit", "f", "--old", "a", "--new", "b", "--note", "one"]).exits(0);
    root.pipe("g\n", &["write", "g", "--note", "two\n lines"]).exits(0);
    root.pipe("--- a/g\n+++ b/g\n@@ -1 +1 @@\n-g\n+G\n", &["patch", "--note", "three"]).exits(0);
    root.run(&["lock", "g", "--note", "four", "--", "rm", "g"]).exits(0);
    root.pipe("", &["write", "h", "--note", &"x".repeat(501)]).exits(1).says("--note");
    let history = root.run(&["history", "--json"]).json();
    let notes: Vec<_> =
        history["changes"].as_array().unwrap().iter().map(|it| &it["note"]).collect();
    assert_eq!(notes, ["four", "three", "two lines", "one"]);
    assert!(root.run(&["history", "f"]).stdout.ends_with("f  \"one\"\n"));
}

#[test]
fn the_log_names_each_calls_file() {
    let root = Root::with(&[("notes.txt", "a\n")]);
    let mut command = root.command(&["--session", "ann", "read", "notes.txt"]);
    let log =
        fileward_tests::Run::from(command.env("FILEWARD_LOG", "debug").output().unwrap()).stderr;
    let is_call = |line: &&str| line.contains(r#"call{operation="read" session="ann""#);
    assert!(log.lines().find(is_call).is_some_and(|line| line.contains("notes.txt")), "{log}");
}

#[test]
fn advice_names_flags_that_work() {
    let root = Root::with(&[("f", "a\nb\nb\n")]);
    let numbered = root.run(&["--session=ann", "read", "f", "--line-numbers", "--limit=2"]);
    assert_eq!(numbered.exits(0).stdout, "1\ta\n2\tb\n");
    root.run(&["edit", "f", "--old=b", "--new=c"]).exits(1).says("--line").says("--all");
    root.pipe("x", &["write", "f"]).exits(1).says("--if-version").says("--force");
    root.run(&["read", "f", "--offset=9"]).exits(1).says("--offset is 9");

    root.write("f", "a\nb\nb\nc\n");
    let patch = "*** Begin Patch\n*** Update File: f\n@@\n-a\n+A\n*** End Patch";
    let stale = root.pipe(patch, &["--session=ann", "patch"]).exits(3);
    let flag = stale.stderr.split_whitespace().find(|word| word.starts_with("--if-version"));
    root.pipe(patch, &["--session=ann", "patch", flag.unwrap()]).exits(0);
}

#[test]
fn a_task_is_listed_and_undone_by_ids_time_or_note() {
    let root = Root::with(&[]);
    let write = |path: &str, note: &str| {
        let arguments = ["--session", "ann", "--json", "write", path, "--note", note];
        root.pipe("text\n", &arguments).exits(0).json()["change"].clone()
    };
    let ids =
        [("a", "x"), ("b", "x"), ("c", "y"), ("d", "x"), ("e", "x")].map(|it| write(it.0, it.1));
    let count = |line: &str| run(&root, line).exits(0).json()["changes"].as_array().unwrap().len();
    assert_eq!(count(&format!("history --json --since {}", ids[2])), 2);
    assert_eq!(count(&format!("history --json --change {}", ids[2])), 1);
    assert_eq!(count("history --json --since yesterday"), 5);
    run(&root, "history --since soon").exits(2).says("a duration such as 30m");
    run(&root, "undo --since 1h").exits(1).says("`fileward undo ID ID`");
    run(&root, "--session ann undo --since 1h --include a").exits(1).says("--include only adds");

    let left = || fileward_tests::sh(&root, "echo *");
    run(&root, &format!("undo {} {}", ids[0], ids[3])).exits(0);
    assert_eq!(left(), "b c e\n");
    run(&root, "--session ann undo --note y").exits(0);
    assert_eq!(left(), "b e\n");
    run(&root, "--session ann undo --since 1h").exits(0);
    assert_eq!(left(), "*\n");
}

#[test]
fn a_task_takes_back_its_commands_and_leaves_what_they_did_not_name() {
    let root =
        Root::with(&[("f", "a=1\nb=2\n"), ("other", "x=1\n"), ("d/e/g", "g\n"), ("wip", "old\n")]);
    let sh = |script: &str| fileward_tests::sh(&root, script);
    root.write("format", "sed -i 's/=/ = /' f other\n");
    sh("ln -s g d/e/link && chmod +x d/e/g && git init -q && git add -A");
    sh("git -c user.name=t -c user.email=t@t commit -qm first && echo new > wip");
    let ann = |line: &str| run(&root, &format!("--session ann {line}")).exits(0);
    ann("read f");
    ann("edit f --old b=2 --new b=3 --note three");
    ann("run -- sh format");
    ann("undo --note three");
    assert_eq!(root.read("f"), "a = 1\nb=2\n");

    ann("run -- mv f d/f");
    ann("run -- rm -r d");
    ann("run -- git checkout -q wip");
    ann("undo --since 1h").says("not taken back: other.");
    assert_eq!([sh("git status --short"), root.read("wip")], [" M other\n M wip\n", "new\n"]);
    ann("undo --since 1h --include other");
    assert_eq!(sh("git status --short"), " M wip\n");
    assert_eq!(ann("diff").stdout, "");
}
