//! What a session is told of others' changes.

use std::time::Duration;

use fileward::{
    NamedSessions, OnStale, Policy, ReadRequest, Transaction, UndoRequest, WriteRequest,
};

use super::*;

fn numbered(count: usize) -> String {
    (1..=count).map(|n| format!("line {n}.\n")).collect()
}

fn merging(root: &Root) -> Builder {
    builder(root).on_stale(OnStale::Merge)
}

/// Rewrites line `n` of `path`, and gives the notices.
async fn rewrite(ward: &Fileward, path: &str, n: usize) -> Vec<String> {
    ward.edit(edit(path, &format!("line {n}."), &format!("new {n}."))).await.unwrap().notices
}

const NOTHING: [&str; 0] = [];

#[tokio::test]
async fn each_change_to_a_read_file_is_told_once_also_from_another_process() {
    for kind in [NamedSessions::InMemory, NamedSessions::Exclusive, NamedSessions::Shared] {
        let text = numbered(60);
        let root = Root::with(&["util", "main", "unread", "gone", "moved"].map(|it| (it, &*text)));
        let ward = merging(&root).named_sessions(kind).build().unwrap();
        let ann = reader(&ward, "ann", &["util", "main", "gone", "moved"]).await;
        let bob = reader(&ward, "bob", &["util", "unread", "gone"]).await;
        bob.edit(edit("util", "line 20.\nline 21.", "a\nb").note("tidy")).await.unwrap();
        rewrite(&bob, "unread", 1).await;
        bob.transact(Transaction::new().remove("gone").rename("moved", "there")).await.unwrap();
        root.run(&[
            "--session=cy",
            "--no-read-check",
            "edit",
            "util",
            "--old=line 1.",
            "--new=\n\n",
        ])
        .exits(0);
        assert_eq!(
            rewrite(&ann, "main", 1).await,
            [
                r#"util was changed by bob (lines 22-23, "tidy"), cy (lines 1-3)."#,
                "gone was deleted by bob.",
                "moved was moved to there by bob."
            ],
            "{kind:?}"
        );
        assert_eq!(rewrite(&ann, "main", 2).await, NOTHING);
        assert_eq!(rewrite(&ann, "util", 50).await, NOTHING);

        // A refusal carries news too, and a read that shows a change needs none.
        rewrite(&bob, "util", 40).await;
        assert!(ann.read("missing").await.unwrap_err().to_string().contains("by bob (line 42)"));
        rewrite(&bob, "util", 41).await;
        assert_eq!(ann.read("util").await.unwrap().notices, NOTHING);
    }
}

#[tokio::test]
async fn only_a_nearby_change_comes_with_its_diff_and_only_once() {
    let root = Root::with(&[("f", &numbered(99))]);
    let ward = merging(&root).build().unwrap();
    let (ann, bob) = (reader(&ward, "ann", &["f"]).await, reader(&ward, "bob", &["f"]).await);
    rewrite(&bob, "f", 50).await;
    assert_eq!(
        rewrite(&ann, "f", 39).await,
        ["f was changed by bob (line 50). Your change was merged."]
    );
    let shown = "Near your change in f, someone else has changed this:\n@@ line 50, by bob\n-line 50.\n+new 50.\n";
    assert_eq!(rewrite(&ann, "f", 40).await, [shown]);
    assert_eq!(rewrite(&ann, "f", 49).await, NOTHING);
    // Being told is not having read.
    assert_eq!(
        code(ann.write(WriteRequest::new("f", "").on_stale(OnStale::Reject)).await),
        "stale"
    );
}

#[tokio::test]
async fn a_change_from_outside_is_told_once_when_it_is_merged_with() {
    for store in [fileward::Store::History, fileward::Store::None] {
        let root = Root::with(&[("f", &numbered(99))]);
        let ann = reader(&merging(&root).store(store).build().unwrap(), "ann", &["f"]).await;
        for (theirs, mine) in [(90, 1), (70, 4)] {
            sh(&root, &format!("sed -i {theirs}s/line/LINE/ f"));
            let told = format!(
                "f was changed by something outside fileward (line {theirs}). Your change was merged."
            );
            let (first, second) = (rewrite(&ann, "f", mine), rewrite(&ann, "f", mine + 1));
            let (first, second) = futures_util::future::join(first, second).await;
            assert_eq!([first, second].concat(), [told], "{store:?}");
            assert_eq!(rewrite(&ann, "f", mine + 2).await, NOTHING);
        }
    }
}

#[tokio::test]
async fn a_caller_with_only_a_version_hears_all_that_was_merged() {
    let root = Root::with(&[("f", &numbered(99))]);
    let ward = merging(&root).build().unwrap();
    let version = ward.read("f").await.unwrap().version;
    rewrite(&reader(&ward, "bob", &["f"]).await, "f", 50).await;
    let merged = ward.edit(edit("f", "line 1.", "one").version(version)).await.unwrap();
    assert_eq!(
        merged.notices,
        ["f was changed since you read it, by bob (line 50). Your change was merged."]
    );
}

#[tokio::test]
async fn many_changes_are_summed_up() {
    let paths: Vec<_> = (0..30).map(|n| format!("f{n}")).collect();
    let (root, ward) = open(&[]);
    paths.iter().for_each(|path| root.write(path, numbered(99)));
    let ann = reader(&ward, "ann", &paths.iter().map(|it| &**it).collect::<Vec<_>>()).await;
    for n in 1..=98 {
        let agent = reader(&ward, &format!("agent-{}", n % 12), &["f0"]).await;
        agent.edit(edit("f0", &format!("line {n}."), "x").note(format!("step {n}"))).await.unwrap();
    }
    ward.transact(paths.iter().fold(Transaction::new(), |steps, it| steps.append(it, "x")))
        .await
        .unwrap();
    let told = ann.append("mine", "x").await.unwrap().notices.join("\n");
    assert!(
        told.len() < 1700 && told.contains(", others.") && told.contains("20 more of the files"),
        "{told}"
    );

    futures_util::future::try_join_all((0..3000).map(|_| ward.append("busy", "x"))).await.unwrap();
    assert!(ann.append("mine", "x").await.unwrap().notices[0].contains("`status` lists"));
    assert_eq!(ann.append("mine", "x").await.unwrap().notices, NOTHING);
}

#[tokio::test]
async fn what_was_told_outlasts_the_sessions_memory_and_a_command_does_not_use_it_up() {
    let root = Root::with(&[("f", &numbered(60)), ("g", "")]);
    let server = merging(&root).named_sessions(NamedSessions::Exclusive);
    let ward = server.session_idle_time(Duration::ZERO).build().unwrap();
    let ann = reader(&ward, "ann", &["f"]).await;
    let command = || root.run(&["--session=ann", "read", "g"]).exits(0).stderr;
    command();
    for n in [1, 2] {
        rewrite(&ward, "f", n).await;
        let told = format!("f was changed by a call with no session (line {n}).");
        assert_eq!([command(), command()], [format!("{told}\n"), String::new()]);
        for expected in [vec![told], vec![]] {
            while ward.counters().sessions > 0 {
                tokio::time::sleep(Duration::from_millis(1)).await;
            }
            assert_eq!(ann.read("g").await.unwrap().notices, expected);
        }
    }
}

#[tokio::test]
async fn news_obeys_the_policy_and_goes_with_a_fork() {
    let (_root, ward) = open(&[(".env", "a\n"), ("f", "a\n"), ("g", "")]);
    let ann = reader(&ward, "ann", &[".env", "f"]).await;
    ward.append(".env", "b\n").await.unwrap();
    ward.rename("f", "a/.env").await.unwrap();
    let helper =
        ann.with_policy(&Policy::new().deny_read(".env")).unwrap().fork("helper").await.unwrap();
    assert_eq!(
        helper.read("g").await.unwrap().notices,
        ["f was moved away by a call with no session."]
    );
    assert_eq!(ann.read("g").await.unwrap().notices.len(), 2);
}

#[tokio::test]
async fn a_page_says_what_changed_outside_it() {
    for cache_bytes in [1 << 20, 0] {
        let root = Root::with(&[("f", &numbered(1300))]);
        let ward = limited(&root, |limits| limits.cache_bytes = cache_bytes);
        let (ann, bob) = (reader(&ward, "ann", &["f"]).await, reader(&ward, "bob", &["f"]).await);
        let page =
            async || ann.read(ReadRequest::new("f").limit(5)).await.unwrap().notices.concat();
        rewrite(&bob, "f", 1234).await;
        let told = page().await;
        assert!(told.contains("bob") && told.matches("line 1234").count() == 1, "{told}");
        assert_eq!(page().await, "");
        rewrite(&bob, "f", 2).await;
        // A file that is too large to load is not compared, so its notice comes in any case.
        assert_eq!(page().await.is_empty(), cache_bytes > 0);
    }
}

#[tokio::test]
async fn a_rename_and_a_new_use_meet_in_either_order() {
    let rename = || edit("util.py", "is_number", "is_numeric");
    let call = || edit("main.py", "import util\n", "import util\nutil.is_number(1)\n");
    let names = |result: Result<WriteResult>| {
        Vec::from_iter(result.unwrap().notices.into_iter().filter(|it| it.starts_with("The name")))
    };
    for order in ["rename first", "call first", "rename undone"] {
        let (_root, ward) = open(&UTIL);
        let (ann, bob) =
            (reader(&ward, "ann", &["util.py"]).await, reader(&ward, "bob", &["util.py"]).await);
        if order == "call first" {
            ann.read("main.py").await.unwrap();
            assert_eq!(names(ann.edit(call()).await), NOTHING);
            let told = "The name `is_number`, which you removed, is used at main.py:2, where ann has begun to use it.";
            assert_eq!(names(bob.edit(rename()).await), [told]);
            continue;
        }
        bob.edit(rename()).await.unwrap();
        ann.read("main.py").await.unwrap();
        let mut expected = vec![
            "The name `is_number`, which you use at main.py:2, was removed from util.py by bob.",
        ];
        if order == "rename undone" {
            bob.undo(UndoRequest::new()).await.unwrap();
            expected.clear();
        }
        assert_eq!(names(ann.edit(call()).await), expected);
    }
}

const UTIL: [(&str, &str); 2] =
    [("util.py", "def is_number(x):\n    pass\n"), ("main.py", "import util\n")];

fn call_of(name: &str) -> EditRequest {
    edit("main.py", "import util\n", &format!("import util\nutil.{name}(1)\n"))
}

#[tokio::test]
async fn a_dry_run_has_the_notices_of_the_real_call_and_uses_none_up() {
    let rename = || edit("util.py", "is_number", "is_numeric");
    for last in ["use", "rename", "removal", "undo"] {
        let (_root, ward) = open(&UTIL);
        let ann = reader(&ward, "ann", &["util.py", "main.py"]).await;
        let bob = reader(&ward, "bob", &["util.py", "main.py"]).await;
        if last == "undo" {
            ann.edit(rename()).await.unwrap();
        }
        let others = match last {
            "use" => rename(),
            "undo" => call_of("is_numeric"),
            _ => call_of("is_number"),
        };
        bob.edit(others).await.unwrap();
        assert_eq!(code(ann.edit(edit("absent.py", "a", "").dry_run(true)).await), "not_found");
        let call = async |dry| match last {
            "use" => ann.edit(call_of("is_number").dry_run(dry)).await.unwrap().notices,
            "rename" => ann.edit(rename().dry_run(dry)).await.unwrap().notices,
            "removal" => {
                ann.apply_patch(patch("*** Delete File: util.py").dry_run(dry))
                    .await
                    .unwrap()
                    .notices
            }
            _ => ann.undo(UndoRequest::new().dry_run(dry)).await.unwrap().notices,
        };
        let shown = call(true).await;
        assert!(matches!(&shown[..], [_, names] if names.starts_with("The name")), "{shown:?}");
        assert_eq!(call(false).await, shown, "{last}");
    }
}

#[tokio::test]
async fn a_session_hears_once_that_a_name_which_it_began_to_use_is_gone() {
    for (how, reads) in [("rename", 1), ("rename", 2), ("undo", 2), ("rename and undo", 2)] {
        let (_root, ward) = open(&UTIL);
        let ann = reader(&ward, "ann", &["util.py"]).await;
        let bob = reader(&ward, "bob", &["main.py", "util.py"][..reads]).await;
        let rename = async || ann.edit(edit("util.py", "is_number", "is_numeric")).await.unwrap();
        let name = if how == "undo" { "is_numeric" } else { "is_number" };
        if how == "undo" {
            rename().await;
        }
        bob.edit(call_of(name)).await.unwrap();
        if how != "undo" {
            rename().await;
        }
        if how != "rename" {
            ann.undo(UndoRequest::new()).await.unwrap();
        }
        let mut notices = bob.read("main.py").await.unwrap().notices;
        notices.retain(|it| it.starts_with("The name"));
        let told = format!(
            "The name `{name}`, which you use at main.py:2, was removed from util.py by ann."
        );
        assert_eq!(notices, Vec::from_iter((how != "rename and undo").then_some(told)), "{how}");
        assert_eq!(bob.read("main.py").await.unwrap().notices, NOTHING);
    }
}

#[tokio::test]
async fn an_undo_is_told_as_one_unless_it_leaves_nothing_to_tell() {
    let (_root, ward) = open(&[("f", &numbered(60)), ("g", "")]);
    let (ann, bob) = (reader(&ward, "ann", &["f"]).await, reader(&ward, "bob", &["f"]).await);
    let news = async || ann.read("g").await.unwrap().notices;
    let undo = async |request| bob.undo(request).await.unwrap().change.unwrap();
    let change = async |n: usize, note: &str| {
        bob.edit(edit("f", &format!("line {n}."), "x").note(note)).await.unwrap();
    };
    change(5, "docs").await;
    undo(UndoRequest::new()).await;
    change(6, "task").await;
    change(8, "task").await;
    undo(UndoRequest::new().note("task")).await;
    bob.rename("f", "elsewhere").await.unwrap();
    undo(UndoRequest::new()).await;
    assert_eq!(news().await, NOTHING);

    change(5, "docs").await;
    let undone = undo(UndoRequest::new()).await;
    let redone = undo(UndoRequest::new().changes([undone])).await;
    assert_eq!(news().await, [r#"f was changed by bob (line 5, "docs")."#]);
    undo(UndoRequest::new().changes([redone])).await;
    assert_eq!(news().await, ["f was changed by bob (line 5, an undo)."]);

    change(10, "one").await;
    assert_eq!(news().await.len(), 1);
    undo(UndoRequest::new()).await;
    rewrite(&bob, "f", 20).await;
    change(30, "two").await;
    let told = r#"f was changed by bob (line 10, undo of "one"; line 30, "two"; line 20)."#;
    assert_eq!(news().await, [told]);
}

#[tokio::test]
async fn a_sessions_own_insertion_is_not_among_anothers_lines() {
    let root = Root::with(&[("f", &numbered(9)), ("g", "")]);
    let ward = merging(&root).build().unwrap();
    let (ann, bob) = (reader(&ward, "ann", &["f"]).await, reader(&ward, "bob", &["f"]).await);
    let insert = |text: &str| edit("f", "line 4.\n", &format!("line 4.\n{text}\n"));
    ann.edit(insert("ann")).await.unwrap();
    let told = bob.edit(insert("bob")).await.unwrap().notices;
    assert_eq!(told[0], "f was changed by ann (line 5). Your change was merged.");
    assert!(told[1].ends_with("@@ line 5, by ann\n+ann\n"), "{told:?}");

    let cy = reader(&ward, "cy", &["f"]).await;
    ann.edit(edit("f", "line 1.\nline 2.", "one\ntwo")).await.unwrap();
    bob.read("f").await.unwrap();
    bob.edit(edit("f", "one\n", "one\nbetween\n")).await.unwrap();
    let told = cy.read("g").await.unwrap().notices;
    assert_eq!(told, ["f was changed by ann (lines 1, 3), bob (line 2)."]);
}
