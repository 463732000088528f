//! One session's work in a shared tree: `diff`, `commit`, `blame` and `overview`, against real git.

use std::time::Duration;

use fileward::{
    BytesRequest, CommitRequest, DiffRequest, Policy, Transaction, UndoRequest, WriteRequest,
};

use super::*;

pub fn team(root: &Root) -> [Fileward; 2] {
    let ward = builder(root).read_check(false).build().unwrap();
    ["ann", "bob"].map(|name| ward.session(name).unwrap())
}

pub async fn change(ward: &Fileward, path: &str, old: &str, new: &str) -> u64 {
    // A read makes the stamp fresh again.
    let _ = ward.read(path).await;
    ward.edit(edit(path, old, new)).await.unwrap().change.unwrap()
}

/// The changed lines of a patch, on one line.
fn lines_of(patch: &str) -> String {
    let is_change = |line: &&str| {
        line.starts_with(['+', '-']) && !line.starts_with("+++") && !line.starts_with("---")
    };
    patch.lines().filter(is_change).collect::<Vec<_>>().join(" ")
}

async fn patch_of(ward: &Fileward) -> String {
    ward.diff(DiffRequest::new()).await.unwrap().files.iter().map(|it| &*it.diff).collect()
}

pub async fn work(ward: &Fileward) -> String {
    lines_of(&patch_of(ward).await)
}

/// Commits, checks that this is what `diff` showed, and gives the changed lines.
pub async fn commit(root: &Root, ward: &Fileward) -> String {
    std::fs::write(root.path().join("../patch"), patch_of(ward).await).unwrap();
    let expected = sh(
        root,
        "export GIT_INDEX_FILE=../scratch; git read-tree HEAD && git apply --cached ../patch && git write-tree",
    );
    let made = ward.commit(CommitRequest::new("work")).await.unwrap();
    assert_eq!(sh(root, "git rev-parse HEAD HEAD^{tree}"), format!("{}\n{expected}", made.commit));
    lines_of(&sh(root, "git show --format="))
}

fn hook(root: &Root, name: &str, script: &str) {
    root.write(&format!(".git/hooks/{name}"), format!("#!/bin/sh\n{script}\n"));
    sh(root, "chmod +x .git/hooks/*");
}

#[tokio::test]
async fn neighbouring_lines_go_into_separate_commits() {
    let root = repository(&[("f", NINE), ("g", "g\n")]);
    let [ann, bob] = team(&root);
    change(&ann, "f", "line 4", "ann 4").await;
    change(&bob, "f", "line 5", "bob 5").await;
    change(&ann, "f", "line 6\n", "").await;
    change(&bob, "f", "ann 4\n", "ann 4\nbob\n").await;
    sh(&root, "sed -i 's/line 3/mine/' f && echo staged >> g && git add g && echo unstaged >> g");
    let tree = root.read("f");

    assert_eq!(commit(&root, &ann).await, "-line 4 +ann 4 -line 6");
    assert_eq!([work(&ann).await, work(&bob).await], ["", "-line 5 +bob +bob 5"]);
    change(&ann, "f", "line 9", "ann 9").await;
    assert_eq!(commit(&root, &bob).await, "-line 5 +bob +bob 5");
    assert_eq!(commit(&root, &ann).await, "-line 9 +ann 9");
    assert_eq!(root.read("f"), tree.replace("line 9", "ann 9"));
    assert_eq!(lines_of(&sh(&root, "git diff --cached")), "+staged");
    assert_eq!(lines_of(&sh(&root, "git diff")), "-line 3 +mine +unstaged");
    assert_eq!(code(ann.commit(CommitRequest::new("again")).await), "invalid_request");
}

#[tokio::test]
async fn functions_that_look_alike_stay_whole() {
    let test = |name: &str| format!("#[test]\nfn {name}() {{\n    check();\n}}\n\n");
    for first in [0, 1] {
        let root = repository(&[("f", &(test("a") + &test("z")))]);
        let team = team(&root);
        for (index, (name, before)) in
            [("ann", "z"), ("bob", "ann"), ("ann2", "bob"), ("bob2", "z")].iter().enumerate()
        {
            change(&team[index % 2], "f", &test(before), &(test(name) + &test(before))).await;
        }
        commit(&root, &team[first]).await;
        let order = [["a", "ann2", "ann", "z"], ["a", "bob", "bob2", "z"]][first];
        assert_eq!(sh(&root, "git show HEAD:f"), order.map(test).concat());
        commit(&root, &team[1 - first]).await;
        assert_eq!(sh(&root, "git status --porcelain"), "");
    }
}

#[tokio::test]
async fn what_is_staged_in_the_same_file_stays_staged() {
    for (staging, left) in [
        ("git add f", "-line 1 +mine -line 8 +bob 8"),
        (
            "git show HEAD:f | sed 's/line 1/mine/' | git hash-object -w --stdin | xargs -I{} git update-index --cacheinfo 100644,{},f",
            "-line 1 +mine",
        ),
    ] {
        let root = repository(&[("f", NINE)]);
        let [ann, bob] = team(&root);
        change(&ann, "f", "line 2", "ann 2").await;
        change(&bob, "f", "line 8", "bob 8").await;
        sh(&root, &format!("sed -i 's/line 1/mine/' f && {staging}"));
        assert_eq!(commit(&root, &ann).await, "-line 2 +ann 2");
        assert_eq!(lines_of(&sh(&root, "git diff --cached")), left);
    }
}

#[tokio::test]
async fn files_are_added_removed_moved_and_made_executable() {
    let root = repository(&[
        ("gone", "g\n"),
        ("from", NINE),
        ("run", "r\n"),
        ("a", "a\n"),
        ("b", "b\n"),
        (".gitignore", "*.log\n"),
    ]);
    let [ann, bob] = team(&root);
    change(&bob, "from", "line 1", "bob 1").await;
    let steps = Transaction::new()
        .remove("gone")
        .rename("from", "d/to")
        .create("new file", "n")
        .create("x.log", "l\n");
    ann.transact(steps.rename("a", "c").rename("b", "a").rename("c", "b")).await.unwrap();
    ann.apply_patch(PatchRequest::new(
        "diff --git a/run b/run\nold mode 100644\nnew mode 100755\n",
    ))
    .await
    .unwrap();
    change(&bob, "d/to", "line 2", "bob 2").await;
    change(&ann, "d/to", "line 9", "ann 9").await;
    assert_eq!(commit(&root, &bob).await, "-line 1 -line 2 +bob 1 +bob 2");
    assert_eq!(sh(&root, "git show --format= --name-only"), "from\n");

    change(&bob, "d/to", "line 5", "bob 5").await;
    ann.write_bytes(BytesRequest::new("image", b"\0\x01")).await.unwrap();
    ann.commit(CommitRequest::new("all")).await.unwrap();
    let names = sh(&root, "git show --format= --name-status --no-renames").replace('\t', " ");
    assert_eq!(names, "M a\nM b\nA d/to\nD from\nD gone\nA image\nA new file\nM run\n");
    assert_eq!(sh(&root, "git status --porcelain"), " M d/to\n");
    assert_eq!(commit(&root, &bob).await, "-line 5 +bob 5");
    assert_eq!([work(&ann).await, sh(&root, "git status --porcelain")], ["", ""]);
}

#[tokio::test]
async fn work_that_builds_on_anothers_is_a_conflict_until_that_is_committed() {
    for (path, old, new) in [
        ("f", "bob 2", "ann 2"),
        ("f", "bob 2\n", "bob 2\nann\n"),
        ("new", "n\n", "n\nann\n"),
        ("f", "bob 1\nbob 2\nbob 3\n", ""),
    ] {
        let root = repository(&[("f", NINE), ("g", "g\n")]);
        let [ann, bob] = team(&root);
        let theirs = [
            change(&bob, "f", "line 2\n", "bob 1\nbob 2\nbob 3\n").await,
            change(&bob, "new", "", "n\n").await,
        ];
        change(&ann, path, old, new).await;
        change(&ann, "g", "g", "G").await;
        let conflict = ann.commit(CommitRequest::new("early")).await.unwrap_err();
        assert_eq!(
            (conflict.code(), conflict.detail().by.as_deref()),
            ("conflict", Some("bob")),
            "{new}"
        );
        assert!(conflict.to_string().contains(&theirs[usize::from(path == "new")].to_string()));
        ann.commit(CommitRequest::new("apart").path("g")).await.unwrap();
        assert_eq!(commit(&root, &bob).await, "-line 2 +bob 1 +bob 2 +bob 3 +n");
        commit(&root, &ann).await;
        assert_eq!(sh(&root, "git status --porcelain"), "");
    }
}

#[tokio::test]
async fn a_persons_touch_leaves_no_hole_in_a_sessions_work() {
    let root = repository(&[("f", NINE)]);
    let [ann, _] = team(&root);
    change(&ann, "f", "line 5\n", "line 5\na\nb\nc\nd\n").await;
    sh(&root, "sed -i 's/^b/B/; /^d/d' f");
    assert_eq!(commit(&root, &ann).await, "+a +b +c");
    assert_eq!(lines_of(&sh(&root, "git diff")), "-b +B");
    change(&ann, "f", "B", "ann").await;
    assert!(
        ann.diff(DiffRequest::new()).await.unwrap_err().to_string().contains("outside fileward")
    );
}

#[tokio::test]
async fn it_keeps_working_whatever_git_does_meanwhile() {
    let theirs = "git worktree add -q -b other ../other && cd ../other && sed -i 's/line 9/theirs/' f && git commit -qam theirs && cd ../root && git worktree remove ../other";
    let mine = "-line 2 +ann 2 -line 4";
    for (script, expected) in [
        ("git commit -qam all", ""),
        ("git checkout -q .", ""),
        ("git commit -qam all && git checkout -q other", ""),
        ("git commit -qam all && git reset -q HEAD~", mine),
        ("git stash -q && git stash pop -q", mine),
        ("git rebase -q --autostash other", mine),
        ("git checkout -q -m other", mine),
        ("git checkout -q -b third", mine),
    ] {
        let root = repository(&[("f", NINE)]);
        let [ann, bob] = team(&root);
        change(&ann, "f", "line 2", "ann 2").await;
        change(&ann, "f", "line 4\n", "").await;
        sh(&root, theirs);
        sh(&root, script);
        change(&bob, "f", "line 6", "bob 6").await;
        assert_eq!(work(&ann).await, expected, "{script}");
        assert_eq!(commit(&root, &bob).await, "-line 6 +bob 6", "{script}");
        assert_eq!(work(&ann).await, expected, "{script}");
    }
}

#[tokio::test]
async fn stashed_work_is_its_authors_again_when_it_comes_back() {
    let root = repository(&[("f", NINE)]);
    let [ann, bob] = team(&root);
    change(&ann, "f", "line 2\nline 3\n", "ann 2\n").await;
    sh(&root, "git stash -q");
    change(&bob, "f", "line 8", "bob 8").await;
    assert_eq!(work(&ann).await, "");
    commit(&root, &bob).await;
    sh(&root, "git stash pop -q");
    assert_eq!(commit(&root, &ann).await, "-line 2 -line 3 +ann 2");
}

#[tokio::test]
async fn an_undo_is_work_only_where_its_change_was_committed() {
    for committer in ["nobody", "ann", "git"] {
        let root = repository(&[("f", NINE)]);
        let [ann, bob] = team(&root);
        let changes =
            [change(&ann, "f", "line 2", "ann 2").await, change(&ann, "f", "line 7\n", "").await];
        match committer {
            "ann" => drop(commit(&root, &ann).await),
            "git" => drop(sh(&root, "git commit -qam all")),
            _ => {}
        }
        for change in changes {
            bob.undo(UndoRequest::new().change(change)).await.unwrap();
        }
        let expected = if committer == "nobody" { "" } else { "-ann 2 +line 2 +line 7" };
        assert_eq!([work(&ann).await, work(&bob).await], ["", expected], "{committer}");
    }
}

#[tokio::test]
async fn files_as_people_save_them_keep_their_bytes() {
    let utf16 = |text: &str| {
        format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()
    };
    type Form<'a> = &'a dyn Fn(&str) -> Vec<u8>;
    let forms: [Form; 5] = [
        &|text| text.replace('\n', "\r\n").into(),
        &|text| text.replace('\n', "\r").into(),
        &|text| format!("\u{feff}{text}").into(),
        &|text| text.trim_end().into(),
        &|text| utf16(&text.trim_end().replace('\n', "\r\n")),
    ];
    for form in forms {
        let root = repository(&[]);
        root.write("é f", form("a\nb\n"));
        sh(&root, "git add -A && git commit -qm second");
        let [ann, bob] = team(&root);
        change(&bob, "é f", "a\nb", "bob\na\nB").await;
        change(&ann, "é f", "bob\na\nB", "ann\nbob\na\nB\nend").await;
        ann.commit(CommitRequest::new("ann")).await.unwrap();
        sh(&root, "git show 'HEAD:é f' > ../blob");
        assert_eq!(std::fs::read(root.path().join("../blob")).unwrap(), form("ann\na\nb\nend\n"));
        assert_eq!(bob.blame("é f").await.unwrap().lines[3].by.as_deref(), Some("bob"));
    }
}

#[tokio::test]
async fn filters_and_autocrlf_work_as_in_git() {
    let rot13 = "git config filter.rot.clean 'tr a-z n-za-m' && git config filter.rot.smudge 'tr a-z n-za-m' && echo 'f filter=rot' > .git/info/attributes";
    for (setting, on_disk, stored) in [
        ("git config core.autocrlf true && git add f", "a\r\nb\r\n", "ann\nb\n"),
        ("git config core.autocrlf true && git add f", "a\nb\n", "ann\nb\n"),
        ("git config core.autocrlf input && git add f", "a\r\nb\r\n", "ann\nb\n"),
        ("git add f && git config core.autocrlf true", "a\r\nb\r\n", "ann\r\nb\r\n"),
        (&format!("{rot13} && git add f"), "a\nb\n", "naa\no\n"),
    ] {
        let root = repository(&[]);
        root.write("f", on_disk);
        sh(&root, &format!("{setting} && git commit -qm second"));
        let [ann, bob] = team(&root);
        change(&ann, "f", "a", "ann").await;
        change(&bob, "f", "b", "bob").await;
        assert_eq!(patch_of(&ann).await.contains('\r'), stored.contains('\r'), "{setting}");
        ann.commit(CommitRequest::new("ann")).await.unwrap();
        assert_eq!(sh(&root, "git cat-file blob HEAD:f"), stored, "{setting}");
        bob.commit(CommitRequest::new("bob")).await.unwrap();
        assert_eq!(sh(&root, "git status --porcelain"), "", "{setting}");
    }
}

#[tokio::test]
async fn hooks_and_signing_see_only_the_commit() {
    let root = repository(&[("f", NINE), ("own", "o\n"), ("staged", "s\n")]);
    let [ann, bob] = team(&root);
    change(&ann, "f", "line 1", "ann 1").await;
    change(&ann, "own", "o", "own").await;
    change(&bob, "f", "line 2", "bob 2").await;
    root.write(
        "../sign",
        "#!/bin/sh\ncat > /dev/null; printf '\\n[GNUPG:] SIG_CREATED \\n' >&2; echo signed\n",
    );
    sh(
        &root,
        "echo more >> staged && git add staged && chmod +x ../sign && git config gpg.program \"$PWD/../sign\" && git config commit.gpgsign true",
    );
    let message = "$(touch ../hacked) `x`\n\n# not a comment";
    let before = sh(&root, "git rev-parse HEAD; git status --porcelain");
    for (script, said) in
        [("echo no lint >&2; exit 1", "no lint"), ("git add f", "not this session's")]
    {
        hook(&root, "pre-commit", script);
        let refusal = ann.commit(CommitRequest::new(message)).await.unwrap_err();
        assert!(refusal.code() == "rejected" && refusal.to_string().contains(said), "{refusal}");
        assert_eq!(sh(&root, "git rev-parse HEAD; git status --porcelain"), before);
    }

    hook(&root, "pre-commit", "git diff --cached > ../seen; echo formatted >> own; git add own");
    hook(&root, "commit-msg", "echo Reviewed >> \"$1\"");
    ann.commit(CommitRequest::new(message)).await.unwrap();
    assert_eq!(lines_of(&root.read("../seen")), "-line 1 +ann 1 -o +own");
    assert_eq!(sh(&root, "git log -1 --format=%B").trim_end(), format!("{message}\nReviewed"));
    assert!(sh(&root, "git cat-file commit HEAD").contains("gpgsig signed"));
    assert_eq!(sh(&root, "git status --porcelain"), " M f\nM  staged\n");
}

#[tokio::test]
async fn sessions_commit_at_the_same_moment() {
    let root = repository(&[("f", NINE)]);
    let mut commits = Vec::new();
    for n in 1..=8 {
        let agent = builder(&root).build().unwrap().session(&format!("agent {n}")).unwrap();
        change(&agent, "f", &format!("line {n}"), &format!("new {n}")).await;
        commits.push(move || agent.commit(CommitRequest::new(format!("{n}"))));
    }
    futures_util::future::try_join_all(commits.iter().map(|commit| commit())).await.unwrap();
    for line in sh(&root, "git log -8 --format='%H %s'").lines() {
        let (id, n) = line.split_once(' ').unwrap();
        assert_eq!(
            lines_of(&sh(&root, &format!("git show --format= {id}"))),
            format!("-line {n} +new {n}")
        );
    }
    assert_eq!(sh(&root, "git status --porcelain"), "");
}

#[tokio::test]
async fn a_plain_commit_that_lands_just_before_is_not_taken_back() {
    let root = repository(&[("f", "f\n"), ("g", "g\n")]);
    let [ann, _] = team(&root);
    change(&ann, "f", "f", "ann").await;
    // The filter runs while the commit is being prepared. It stands for the end of a `git commit`.
    let land = "test -e ../next && git update-ref HEAD $(cat ../next) && rm ../next; cat";
    sh(
        &root,
        "echo mine > g && git add g && git commit-tree -p HEAD -m mine $(git write-tree) > ../next",
    );
    sh(
        &root,
        &format!(
            "git config filter.land.smudge '{land}' && echo 'f filter=land' > .git/info/attributes"
        ),
    );
    ann.commit(CommitRequest::new("ann")).await.unwrap();
    assert_eq!(
        sh(&root, "git log --format=%s; git show HEAD:g HEAD:f; git status --porcelain"),
        "ann\nmine\nfirst\nmine\nann\n"
    );
}

#[tokio::test]
async fn it_refuses_where_git_is_busy_or_the_history_is_short() {
    let root = repository(&[("f", NINE), ("g", "g\n")]);
    let [ann, _] = team(&root);
    change(&ann, "f", "line 1", "ann 1").await;
    sh(&root, "git rev-parse HEAD > .git/MERGE_HEAD");
    assert!(
        ann.commit(CommitRequest::new("x"))
            .await
            .unwrap_err()
            .to_string()
            .contains("middle of a merge")
    );
    sh(&root, "rm .git/MERGE_HEAD && touch .git/index.lock");
    let hasty = limited(&root, |limits| limits.wait = Duration::ZERO).session("ann").unwrap();
    assert_eq!(code(hasty.commit(CommitRequest::new("x")).await), "busy");
    sh(&root, "rm .git/index.lock");
    let confined = ann.with_policy(&Policy::new().deny_change("f")).unwrap();
    assert_eq!(code(confined.commit(CommitRequest::new("x")).await), "permission_denied");
    assert_eq!(work(&ann.with_policy(&Policy::new().deny_read("f")).unwrap()).await, "");

    limited(&root, |limits| limits.store_age = Duration::ZERO).append("other", "x").await.unwrap();
    change(&ann, "g", "g", "G").await;
    assert!(ann.diff(DiffRequest::new()).await.unwrap_err().to_string().contains("no longer has"));
    ann.commit(CommitRequest::new("g").path("g")).await.unwrap();
    sh(&root, "git commit -qam rest");
    assert_eq!(work(&ann).await, "");
}

#[tokio::test]
async fn the_first_commit_a_subfolder_and_a_long_history() {
    let root = Root::with(&[("d/theirs", "t\n")]);
    sh(&root, "git init -q && git config user.name t && git config user.email t@t");
    let ward =
        Fileward::builder(root.path().join("d")).sync(false).read_check(false).build().unwrap();
    let [ann, bob] = ["ann", "bob"].map(|name| ward.session(name).unwrap());
    ann.write(WriteRequest::new("f", "a\nb\n")).await.unwrap();
    assert_eq!(ann.commit(CommitRequest::new("first")).await.unwrap().files[0].path, "f");
    change(&ann, "f", "a", "ann").await;
    futures_util::future::try_join_all((0..300).map(|n| bob.append("f", format!("{n}\n"))))
        .await
        .unwrap();
    assert_eq!(commit(&root, &ann).await, "-a +ann");
    assert_eq!(commit(&root, &bob).await.split(' ').count(), 300);
    assert_eq!(sh(&root, "git status --porcelain"), "?? d/theirs\n");
}

#[tokio::test]
async fn outside_git_the_diff_is_the_sessions_net_change() {
    let root = Root::with(&[("f", NINE)]);
    let [ann, bob] = team(&root);
    change(&ann, "f", "line 1", "draft").await;
    change(&bob, "f", "line 2", "bob 2").await;
    change(&ann, "f", "draft", "ann 1").await;
    change(&ann, "scratch", "", "s\n").await;
    ann.remove("scratch").await.unwrap();
    let patch = patch_of(&ann).await;
    assert!(lines_of(&patch) == "-line 1 +ann 1" && patch.contains(" bob 2\n"), "{patch}");
    assert_eq!(code(ann.commit(CommitRequest::new("x")).await), "invalid_request");
}

#[tokio::test]
async fn blame_and_the_overview_say_who_wrote_what() {
    let root = repository(&[("f", "a\nb\nc\nd\n"), ("g", "g\n")]);
    let [ann, bob] = team(&root);
    let first = change(&ann, "f", "a", "ann").await;
    let wipe = change(&bob, "f", "ann\n", "").await;
    bob.undo(UndoRequest::new().change(wipe)).await.unwrap();
    sh(&root, "sed -i s/^d/mine/ f && echo new > untracked");
    bob.rename("f", "moved").await.unwrap();
    let last = change(&bob.with_note("tidy").unwrap(), "moved", "c\n", "bob\nbob\n").await;

    let blame = ann.blame("moved").await.unwrap().lines;
    let lines: Vec<_> = blame.iter().map(|it| (&*it.text, it.by.as_deref(), it.change)).collect();
    let (by_ann, by_bob) = (("ann", Some("ann"), Some(first)), ("bob", Some("bob"), Some(last)));
    assert_eq!(lines, [by_ann, ("b", None, None), by_bob, by_bob, ("mine", None, None)]);
    assert_eq!(ann.blame("g").await.unwrap().lines[0].by, None);
    assert_eq!(code(ann.blame("f").await), "not_found");

    let overview = ann.overview().await.unwrap();
    let sessions = overview.sessions.iter().map(|it| {
        (
            &*it.session,
            it.note.as_deref(),
            &*it.files[0].path,
            it.files[0].added,
            it.files[0].removed,
        )
    });
    assert_eq!(
        Vec::from_iter(sessions),
        [("bob", Some("tidy"), "moved", 2, 1), ("ann", None, "moved", 1, 1)]
    );
    assert_eq!(overview.unattributed, ["moved", "untracked"]);
}

#[tokio::test]
async fn a_name_that_only_anothers_uncommitted_work_defines_gets_a_notice() {
    let lib = "def old_name():\n    pass\n\n\ndef other():\n    pass\n";
    let root = repository(&[("lib.py", lib), ("app.py", "start()\n")]);
    let [ann, bob] = team(&root);
    change(&ann, "lib.py", "old_name", "new_name").await;
    change(&bob, "app.py", "start()", "start()\nnew_name()\nother()").await;
    let notices = async || bob.diff(DiffRequest::new()).await.unwrap().notices;
    assert_eq!(
        notices().await,
        [
            "The name `new_name`, which you use at app.py:2, is defined in lib.py only by uncommitted \
          work of ann. Your commit needs that one too."
        ]
    );
    commit(&root, &ann).await;
    assert_eq!(notices().await, [""; 0]);
}

#[tokio::test]
async fn what_an_undo_brings_back_uncommitted_is_not_the_undoers() {
    let root = repository(&[("f", NINE), ("g", "g\n")]);
    let [ann, bob] = team(&root);
    sh(&root, "echo private > notes && echo person >> g");
    change(&ann, "f", "line 2\n", "line 2\nann\n").await;
    let removals = [
        change(&bob, "f", "ann\n", "").await,
        change(&bob, "g", "person\n", "").await,
        bob.remove("notes").await.unwrap().change.unwrap(),
    ];
    change(&bob, "other", "", "bob\n").await;
    assert_eq!(commit(&root, &bob).await, "+bob");
    for removal in removals {
        bob.undo(UndoRequest::new().change(removal)).await.unwrap();
    }
    assert_eq!([work(&ann).await, work(&bob).await], ["+ann", ""]);
}

#[tokio::test]
async fn committed_work_is_finished_unless_its_commit_is_reset() {
    let again = "git revert --no-edit HEAD && sed -i 's/line 2/ann 2/' f && rm g";
    let another = "echo other > g && git add g && git commit -qm other && rm g";
    for (script, expected) in
        [(again, ""), (another, ""), ("git reset -q HEAD~", "-line 2 +ann 2 -g")]
    {
        let root = repository(&[("f", NINE), ("g", "g\n")]);
        let [ann, _] = team(&root);
        change(&ann, "f", "line 2", "ann 2").await;
        ann.remove("g").await.unwrap();
        commit(&root, &ann).await;
        sh(&root, script);
        assert_eq!(work(&ann).await, expected, "{script}");
    }
}

#[tokio::test]
async fn a_stash_outlasts_its_authors_other_commits() {
    let root = repository(&[("f", NINE), ("g", "g\n")]);
    let [ann, bob] = team(&root);
    change(&ann, "f", "line 2", "ann 2").await;
    sh(&root, "git stash -q");
    change(&bob, "f", "line 8", "bob 8").await;
    commit(&root, &bob).await;
    change(&ann, "g", "g", "G").await;
    commit(&root, &ann).await;
    sh(&root, "git stash pop -q");
    assert_eq!(work(&ann).await, "-line 2 +ann 2");
}

#[tokio::test]
async fn a_staged_removal_does_not_take_the_commit_back() {
    let root = repository(&[("f", NINE)]);
    let [ann, _] = team(&root);
    sh(&root, "git rm -q --cached f");
    change(&ann, "f", "line 2", "ann 2").await;
    commit(&root, &ann).await;
    assert_eq!(sh(&root, "git status --porcelain"), "");
}

#[tokio::test]
async fn a_staged_draft_that_was_taken_back_leaves_no_hole_in_the_index() {
    for by_undo in [false, true] {
        let root = repository(&[("f", NINE)]);
        let [ann, _] = team(&root);
        change(&ann, "f", "line 2", "draft").await;
        sh(&root, "git add f");
        match by_undo {
            true => drop(ann.undo(UndoRequest::new()).await.unwrap()),
            false => drop(change(&ann, "f", "draft", "line 2").await),
        }
        change(&ann, "f", "line 8", "ann 8").await;
        assert_eq!(commit(&root, &ann).await, "-line 8 +ann 8");
        assert_eq!(sh(&root, "git status --porcelain"), "");
    }
}

#[tokio::test]
async fn a_removal_beside_a_persons_is_finished_once_it_is_committed() {
    let root = repository(&[("f", NINE)]);
    let [ann, _] = team(&root);
    sh(&root, "sed -i '/line [56]/d' f");
    change(&ann, "f", "line 4\n", "").await;
    assert_eq!(commit(&root, &ann).await, "-line 4");
    assert_eq!(work(&ann).await, "");
}
