//! Recording what shell commands change, against real git.

use std::time::Duration;

use fileward::{
    CommandRequest, CommandResult, DiffRequest, HistoryRequest, Policy, Store, UndoRequest,
    WriteRequest,
};
use futures_util::StreamExt;

use super::commits::{change, commit, team, work};
use super::*;

pub async fn begin(ward: &Fileward, line: &str) -> String {
    ward.begin_command(CommandRequest::new(line)).await.unwrap().id
}

/// Announces `line`, and runs `script` in its place.
async fn run_as(root: &Root, ward: &Fileward, line: &str, script: &str) -> CommandResult {
    let id = begin(ward, line).await;
    sh(root, script);
    ward.end_command(id).await.unwrap()
}

pub async fn run(root: &Root, ward: &Fileward, script: &str) -> CommandResult {
    run_as(root, ward, script, script).await
}

pub fn files(result: &CommandResult) -> String {
    let files = result.files.iter();
    let words = files.map(|it| format!("{:?} {} {:?}", it.action, it.path, it.attribution));
    words.collect::<Vec<_>>().join(", ")
}

fn hit(result: &CommandResult) -> String {
    let words = result
        .hit
        .iter()
        .map(|it| format!("{}: {}", it.by.as_deref().unwrap_or("-"), it.paths.join(" ")));
    words.collect::<Vec<_>>().join(", ")
}

pub async fn undo(ward: &Fileward, change: Option<u64>) {
    ward.undo(UndoRequest::new().change(change.unwrap())).await.unwrap();
}

/// Every file's name, kind, mode and bytes.
fn tree(root: &Root) -> String {
    sh(
        root,
        "find . \\( -name .git -o -name .fileward \\) -prune -o -type l -printf '%p -> %l\\n' \
         -o -type f -printf '%m ' -exec cksum {} \\; | LC_ALL=C sort | cat -v",
    )
}

pub async fn authors(ward: &Fileward, path: &str) -> String {
    let lines = ward.blame(path).await.unwrap().lines;
    lines.iter().map(|it| it.by.as_deref().unwrap_or("-")).collect::<Vec<_>>().join(" ")
}

fn store_has(root: &Root, text: &str) -> bool {
    !sh(root, &format!("grep -rla {text} .git/fileward .fileward || true")).is_empty()
}

const MIXED: &str = "sed -i 's/line 2/two/' f && mv old new && rm gone && echo made > made";
const MIXED_FILES: [(&str, &str); 3] = [("f", NINE), ("old", "old\n"), ("gone", "gone\n")];

#[tokio::test]
async fn a_command_is_one_change_that_can_be_undone_with_or_without_git() {
    let unborn = Root::with(&MIXED_FILES);
    sh(&unborn, "git init -q");
    let roots = [repository(&MIXED_FILES), Root::with(&MIXED_FILES), unborn];
    for (root, lost) in roots.into_iter().zip(["", "", "-: f gone"]) {
        let ([ann, _], before) = (team(&root), tree(&root));
        let idle = run(&root, &ann, "touch f").await;
        assert_eq!((idle.change, idle.files, idle.notices), Default::default());
        let result = run(&root, &ann.with_note("tidy").unwrap(), MIXED).await;
        assert_eq!(files(&result), "Update f Own, Delete gone Own, Add made Own, Move new Own");
        assert_eq!(result.files[3].from.as_deref(), Some("old"));
        assert_eq!((&*hit(&result), result.notices.len()), (lost, usize::from(!lost.is_empty())));
        let history = ann.history(HistoryRequest::new().diffs(true)).await.unwrap().changes;
        assert_eq!((history.len(), history[0].note.as_deref()), (1, Some("tidy")));
        let diff = history[0].diff.as_ref().unwrap();
        assert!(["+two", "-gone", "+made"].iter().all(|it| diff.contains(it)), "{diff}");
        // Another instance has nothing in memory.
        undo(&team(&root)[0], result.change).await;
        assert_eq!(tree(&root), before);
    }
}

#[tokio::test]
async fn it_is_diffed_committed_and_blamed_as_the_sessions_work() {
    let root = repository(&MIXED_FILES);
    let [ann, bob] = team(&root);
    change(&bob, "f", "line 3", "bob 3").await;
    assert_eq!(hit(&run(&root, &ann, MIXED).await), "");
    assert_eq!(authors(&ann, "f").await, "- ann bob - - - - - -");
    assert_eq!(commit(&root, &ann).await, "-line 2 +two -gone +made");
    assert_eq!(sh(&root, "git status --porcelain"), " M f\n");
    assert_eq!(work(&bob).await, "-line 3 +bob 3");
}

#[tokio::test]
async fn git_mv_rm_and_apply_are_own_work() {
    let root = repository(&MIXED_FILES);
    let [ann, _] = team(&root);
    sh(&root, "sed -i 's/line 2/two/' f && git diff > ../p && git checkout -q f");
    let result = run(&root, &ann, "git mv old new && git rm -q gone && git apply ../p").await;
    assert_eq!(files(&result), "Update f Own, Delete gone Own, Move new Own");
}

#[tokio::test]
async fn a_formatters_files_are_the_sessions_if_it_had_read_or_changed_them() {
    let root = repository(&[("changed", "a\n"), ("other", "a\n"), ("read", "a\n")]);
    let ward = builder(&root).build().unwrap();
    let (ann, bob) =
        (reader(&ward, "ann", &["read"]).await, reader(&ward, "bob", &["other"]).await);
    run(&root, &ann, "echo b >> changed").await;
    let result = run_as(&root, &ann, "fmt", "sed -i s/a/A/ *").await;
    assert_eq!(files(&result), "Update changed Own, Update other Unclaimed, Update read Own");
    assert!(result.notices[0].contains(": other."), "{result:?}");
    assert_eq!(work(&ann).await, "-a +A +b -a +A");
    assert_eq!(ann.diff(DiffRequest::new().path("other")).await.unwrap().files.len(), 1);
    // An earlier command that only happened to change a file is no tie.
    assert_eq!(files(&run_as(&root, &ann, "fmt", "echo >> other").await), "Update other Unclaimed");

    assert_eq!(code(ann.write(WriteRequest::new("read", "x")).await), "partial_read");
    ann.edit(edit("read", "A", "B")).await.unwrap();
    let news = bob.read("changed").await.unwrap().notices.concat();
    assert!(news.contains("other was changed by ann (line"), "{news}");
    assert_eq!(code(bob.edit(edit("other", "A", "B")).await), "stale");
}

#[tokio::test]
async fn one_undo_brings_back_what_git_destroyed() {
    for (line, expected) in [
        ("git checkout .", "-: g, ann: f, bob: f"),
        ("git reset --hard", "-: g staged, ann: f, bob: f"),
        ("git stash -u", "-: g notes staged, ann: f, bob: d/new f"),
        ("git clean -fdx", "-: notes, bob: d/new"),
    ] {
        let root = repository(&[("f", NINE), ("g", "g\n"), (".gitignore", ".env\n")]);
        let [ann, bob] = team(&root);
        change(&ann, "f", "line 2", "ann 2").await;
        change(&bob, "f", "line 8\n", "").await;
        bob.write(WriteRequest::new("d/new", "new\n")).await.unwrap();
        sh(&root, "echo more >> g; echo n > notes; echo s > staged; git add staged");
        let before = tree(&root);
        root.write(".env", "SECRET");
        let result = run(&root, &ann, line).await;
        assert_eq!(hit(&result), expected, "{line}");
        assert!(result.notices[0].contains("of bob in"), "{result:?}");
        assert!(!files(&result).contains("Own") && !store_has(&root, "SECRET"), "{result:?}");
        sh(&root, "rm -f .env; git stash clear; git reset -q; git gc -q --prune=now");
        team(&root)[0].undo(UndoRequest::new().change(result.change.unwrap())).await.unwrap();
        assert_eq!(tree(&root), before, "{line}");
    }
}

#[tokio::test]
async fn removing_anothers_lines_is_told_too() {
    let root = repository(&[("f", NINE), ("g", NINE)]);
    let [ann, bob] = team(&root);
    change(&bob, "f", "line 8", "bob 8").await;
    change(&bob, "g", "line 8", "bob 8").await;
    assert_eq!(hit(&run(&root, &ann, "sed -i /bob/d f; mv g h").await), "bob: f");
}

#[tokio::test]
async fn what_git_brings_in_is_not_the_sessions_work() {
    let root = repository(&[("f", NINE), ("g", NINE)]);
    sh(
        &root,
        "git checkout -qb side; sed -i 's/line 9/side/' g; echo h > h; git add .; git commit -qm side; git checkout -q -",
    );
    let [ann, bob] = team(&root);
    change(&bob, "f", "line 2", "bob 2").await;
    ann.read("f").await.unwrap();
    ann.read("g").await.unwrap();
    assert_eq!(files(&run(&root, &ann, "git stash").await), "Update f Git");
    assert_eq!(files(&run(&root, &ann, "git checkout side").await), "");
    // Only the moved stash or HEAD shows what these scripts do.
    let popped = run_as(&root, &ann, "./restore", "git stash pop").await;
    assert_eq!([files(&popped), hit(&popped)], ["Update f Git", ""]);
    assert_eq!(files(&run_as(&root, &ann, "./back .", "git checkout -").await), "");
    assert_eq!([work(&ann).await, work(&bob).await], ["", "-line 2 +bob 2"]);

    let result = run(&root, &ann, "git pull -q . side && sed -i 's/line 1/ann/' g").await;
    assert_eq!(files(&result), "Update g Own");
    assert_eq!(authors(&ann, "g").await, "ann - - - - - - - -");
    assert_eq!(commit(&root, &ann).await, "-line 1 +ann");
}

#[tokio::test]
async fn a_merge_with_conflicts_is_recorded_and_can_be_worked_on() {
    let root = repository(&[("f", "a\n")]);
    sh(
        &root,
        "git checkout -qb side; echo b > f; git commit -qam b; git checkout -q -; echo c > f; git commit -qam c",
    );
    let [ann, _] = team(&root);
    assert_eq!(files(&run(&root, &ann, "git merge side || true").await), "Update f Git");
    let conflicted = root.read("f");
    let resolved = run(&root, &ann, "echo d > f && git add f").await;
    assert_eq!(files(&resolved), "Update f Own");
    undo(&ann, resolved.change).await;
    assert_eq!(root.read("f"), conflicted);
}

#[tokio::test]
async fn links_modes_binaries_and_odd_names_come_back() {
    for is_committed in [true, false] {
        let root = repository(&[]);
        sh(
            &root,
            r#"printf '\0\1' > bin; ln -s bin link; ln -s bin link2; echo p > plain; echo t > tool
            echo x > exe; chmod +x exe; echo 1 > 'odd
 "one" '; echo 2 > "$(printf 'odd\377')"; echo 3 > 'odd*'; : > empty"#,
        );
        if is_committed {
            sh(&root, "git add . && git commit -qm more");
        }
        let ([ann, _], before) = (team(&root), tree(&root));
        let script = r"printf '\0\2' > bin; ln -sf tool link; rm link2 exe empty; echo l > link2
            ln -sf bin plain; chmod +x tool; sed -i s/^/x/ odd*; mkfifo pipe";
        let result = run(&root, &ann, script).await;
        assert_eq!(result.files.len(), 12, "{}", files(&result));
        undo(&team(&root)[0], result.change).await;
        assert_eq!(tree(&root), before);
    }
}

#[tokio::test]
async fn a_file_and_a_folder_may_trade_places() {
    let root = repository(&[("a", "a\n"), ("b/in", "b\n")]);
    let [ann, _] = team(&root);
    let result = run(&root, &ann, "rm -r a b; mkdir a; echo c > a/in; echo d > b").await;
    assert_eq!(files(&result), "Delete a Own, Add a/in Own, Add b Own, Delete b/in Own");
    assert_eq!(work(&ann).await, "-a +c +d -b");
    assert!(result.notices[0].contains("traded places"), "{result:?}");
    ann.undo(UndoRequest::new()).await.unwrap();
    undo(&ann, result.change).await;
    assert_eq!(sh(&root, "git status --porcelain"), "");
}

#[tokio::test]
async fn files_that_were_hidden_are_not_taken_for_new() {
    let hidden = [(".gitignore", "*.key\nout/\n"), ("a.key", "SECRET"), ("out/b", "SECRET")];
    for root in [repository(&hidden), Root::with(&hidden)] {
        let [ann, _] = team(&root);
        let result = run(&root, &ann, "rm .gitignore").await;
        assert_eq!(files(&result), "Delete .gitignore Own");
        undo(&ann, result.change).await;
        assert_eq!(listing(&root), ".gitignore a.key out out/b");
        root.write("late", "");
        let result =
            run_as(&root, &ann, "setup", "echo late >> .gitignore; echo SECRET > late").await;
        assert_eq!(files(&result), "Update .gitignore Own");
        assert!(!store_has(&root, "SECRET"));
    }
}

#[tokio::test]
async fn another_repository_is_left_out_and_that_is_said() {
    let root = repository(&[]);
    sh(&root, "git init -q sub && echo a > sub/f");
    let [ann, _] = team(&root);
    let result = run(&root, &ann, "echo b > sub/f").await;
    assert!(
        result.change.is_none() && result.notices[0].contains("sub/f: it is in another repository")
    );
    assert_eq!(files(&run(&root, &ann, "rm -rf sub/.git").await), "");
}

#[tokio::test]
async fn roots_below_and_beside_the_work_tree_are_covered() {
    let root = repository(&[("in/f", "a\n"), ("out", "a\n")]);
    root.write("../beside/g", "a\n");
    let ward = Fileward::builder(root.path().join("in")).root(root.path().join("../beside"));
    let ann = ward.sync(false).build().unwrap().session("ann").unwrap();
    let line = "sed -i s/a/b/ in/f out ../beside/g";
    let id = ann.begin_command(CommandRequest::new(line).folder("..")).await.unwrap().id;
    sh(&root, line);
    let result = ann.end_command(id).await.unwrap();
    assert_eq!(files(&result), "Update ../../beside/g Own, Update f Own");
    undo(&ann, result.change).await;
    assert_eq!(sh(&root, "cat in/f out ../beside/g"), "a\nb\na\n");
}

#[tokio::test]
async fn git_init_may_be_the_command() {
    let root = Root::with(&[("f", "a\n")]);
    let [ann, _] = team(&root);
    let result = run(&root, &ann, "git init -q && echo b > f").await;
    undo(&ann, result.change).await;
    assert_eq!(root.read("f"), "a\n");
}

#[tokio::test]
async fn texts_that_git_has_are_not_stored_but_still_lead_to_a_merge() {
    let text = format!("INGIT\n{}{NINE}", "filler\n".repeat(100));
    let root = repository(&[("f", &text), ("gone", "INGIT too\n"), ("moved", "INGIT three\n")]);
    let result =
        run(&root, &team(&root)[0], "sed -i 's/line 8/8/' f; rm gone; mv moved there").await;
    assert!(!store_has(&root, "INGIT"));
    sh(&root, "sed -i 's/line 7/mine/' f");
    undo(&team(&root)[0], result.change).await;
    assert_eq!(
        [root.read("f"), root.read("gone")],
        [&text.replace("line 7", "mine"), "INGIT too\n"]
    );
}

#[tokio::test]
async fn line_endings_come_back_under_autocrlf() {
    let root = repository(&[("lf", "a\nb\n"), ("crlf", "a\nb\n"), ("gone", "c\n")]);
    sh(&root, "git config core.autocrlf true && rm crlf gone && git checkout -q crlf gone");
    let before = tree(&root);
    let result = run(&root, &team(&root)[0], "sed -i s/a/A/ lf crlf; rm gone").await;
    undo(&team(&root)[0], result.change).await;
    assert_eq!(tree(&root), before);
}

#[tokio::test]
async fn line_endings_that_a_checkout_would_not_give_come_back() {
    for (setting, text) in [
        ("echo '* text=auto' > .gitattributes", "a\r\nb\r\n"),
        ("git config core.autocrlf input", "a\r\nb\r\n"),
        ("git config core.autocrlf true", "a\nb\n"),
    ] {
        let root = repository(&[]);
        for path in ["gone", "lf", "crlf", "moved", " odd\n  size: 1", "committed"] {
            root.write(path, text);
        }
        sh(&root, &format!("{setting}; git add . && git commit -qm more"));
        let [ann, _] = team(&root);
        change(&ann, "committed", "a", "ann").await;
        ann.commit(fileward::CommitRequest::new("work")).await.unwrap();
        let before = tree(&root);
        let script = r"rm gone committed ./?odd*; echo x > lf; printf 'x\r\n' > crlf; mv moved to";
        let result = run(&root, &ann, script).await;
        assert!(files(&result).contains("Move to") && result.notices.is_empty(), "{result:?}");
        undo(&team(&root)[0], result.change).await;
        assert_eq!(tree(&root), before, "{setting}");
    }
}

#[tokio::test]
async fn mixed_line_endings_that_git_dropped_are_named() {
    let root = repository(&[]);
    root.write("f", "a\r\nb\n");
    sh(&root, "git config core.autocrlf input; git add . && git commit -qm more");
    let result = run(&root, &team(&root)[0], "rm f").await;
    assert!(result.notices[0].contains("f: git had its earlier bytes only in a"), "{result:?}");
    undo(&team(&root)[0], result.change).await;
    assert_eq!(root.read("f"), "a\nb\n");
}

/// Has a branch `side` that changes the last line of `f`.
fn with_side() -> Root {
    let root = repository(&[("f", NINE), ("g", NINE)]);
    sh(&root, "git checkout -qb side; sed -i 's/line 9/side/' f; git commit -qam side");
    sh(&root, "git checkout -q -");
    root
}

#[tokio::test]
async fn naming_a_file_does_not_claim_what_git_did_to_it() {
    for (setup, git) in [
        ("git stash", "git stash pop"),
        ("git stash", "git checkout -b new && git stash apply"),
        ("true", "git stash"),
        ("true", "git checkout f"),
        ("true", "git restore '*'"),
        ("true", "echo f | xargs git checkout"),
        ("true", "git reset --hard"),
        ("true", "git merge --autostash side"),
        ("git stash", "git checkout side -- f"),
        ("git stash", "git merge --squash side"),
        ("git stash", "git cherry-pick side && git reset HEAD~"),
        ("sed -i 's/line 9/main/' f; git commit -qam main", "git merge side || true"),
    ] {
        let root = with_side();
        let [ann, bob] = team(&root);
        change(&bob, "f", "line 2", "bob 2").await;
        sh(&root, setup);
        let before = tree(&root);
        let result = run(&root, &ann, &format!("{git}; sed -i 's/line 5/ann/' f")).await;
        assert_eq!(files(&result), "Update f Unclaimed", "{git}");
        assert!(result.notices.concat().contains("wiped out lines in f,"), "{git}: {result:?}");
        assert!(!authors(&ann, "f").await.contains("ann"), "{git}");
        ann.undo(UndoRequest::new()).await.unwrap();
        assert_eq!(tree(&root), before, "{git}");
    }
}

#[tokio::test]
async fn git_is_noticed_in_a_script_and_beside_a_command_that_names_everything() {
    let root = with_side();
    let [ann, bob] = team(&root);
    change(&bob, "f", "line 2", "bob 2").await;
    let wiped = run(&root, &ann, "git stash; touch *").await;
    assert_eq!([files(&wiped), hit(&wiped)], ["Update f Git", "bob: f"]);
    let popped = run_as(&root, &ann, "./fix f", "git stash pop; sed -i 's/line 5/ann/' f").await;
    assert_eq!(files(&popped), "Update f Unclaimed");
    assert_eq!(work(&ann).await, "");
}

#[tokio::test]
async fn a_named_file_that_git_left_alone_stays_the_sessions() {
    for (git, path) in [
        ("git checkout -qb new", "g"),
        ("git checkout --quiet side", "g"),
        ("git checkout f", "g"),
        ("git merge side", "g"),
        ("git reset", "g"),
        ("git stash", "f"),
        ("git switch side", "f"),
    ] {
        let root = with_side();
        let [ann, bob] = team(&root);
        change(&bob, "g", "line 2", "bob 2").await;
        run(&root, &ann, &format!("{git}; sed -i 's/line 5/ann/' {path}")).await;
        assert_eq!(work(&ann).await, "-line 5 +ann", "{git}");
    }
}

#[tokio::test]
async fn a_moved_and_edited_file_keeps_its_authors() {
    let root = repository(&[("f", NINE), ("gone", "a\nb\nc\n")]);
    let [ann, bob] = team(&root);
    change(&bob, "f", "line 8", "bob 8").await;
    let before = tree(&root);
    let script =
        r"mv f h; sed -i 's/line 2/ann/' h; head -6 h > a; rm gone; printf 'a\nx\ny\n' > made";
    let result = run(&root, &ann, script).await;
    assert_eq!(files(&result), "Add a Own, Delete gone Own, Move h Own, Add made Own");
    assert_eq!((result.files[2].from.as_deref(), &*hit(&result)), (Some("f"), ""));
    assert_eq!(authors(&ann, "h").await, "- ann - - - - - bob -");
    undo(&team(&root)[0], result.change).await;
    assert_eq!(tree(&root), before);

    let result = run(&root, &ann, "mv f h; sed -i /bob/d h").await;
    assert_eq!([files(&result), hit(&result)], ["Move h Own", "bob: f"]);
}

#[tokio::test]
async fn a_moved_folders_files_are_paired_with_their_namesakes() {
    let root = repository(&[("d/a", NINE), ("d/b", NINE), ("d/c", NINE)]);
    let [ann, _] = team(&root);
    let result = run(&root, &ann, "mv d e; sed -i 's/line 2/ann/' e/*").await;
    let sources: Vec<_> = result.files.iter().filter_map(|it| it.from.as_deref()).collect();
    assert_eq!(sources, ["d/a", "d/b", "d/c"]);
    assert_eq!(commit(&root, &ann).await, ["-line 2 +ann"; 3].join(" "));
}

#[tokio::test]
async fn a_move_of_head_is_told_with_what_was_recorded() {
    let root = with_side();
    let [ann, _] = team(&root);
    change(&ann, "g", "line 2", "ann 2").await;
    for line in ["git merge side", "git commit -am mine"] {
        let notices = run(&root, &ann, line).await.notices.concat();
        assert!(notices.contains("not move it back") && notices.contains("No change"), "{notices}");
    }
    assert_eq!(run(&root, &ann, "git merge side").await.notices, [""; 0]);
    change(&ann, "g", "line 3", "ann 3").await;
    let result = run(&root, &ann, "git reset --hard HEAD~").await;
    let recorded = format!("recorded as change {}.", result.change.unwrap());
    assert!(result.notices.concat().contains(&recorded), "{result:?}");
}

#[tokio::test]
async fn a_conflict_names_each_author_once() {
    let root = repository(&[("f", "a\n")]);
    let [ann, bob] = team(&root);
    let first = change(&ann, "f", "a", "b").await;
    run(&root, &ann, "true").await;
    root.write("f", "c\n");
    change(&bob, "f", "c", "d").await;
    root.write("f", "e\n");
    let message = ann.undo(UndoRequest::new().change(first)).await.unwrap_err().to_string();
    assert!(message.contains("bob in change"), "{message}");
    assert_eq!(message.matches("something outside").count(), 1, "{message}");
}

#[tokio::test]
async fn a_file_whose_uncommitted_lines_all_survive_a_merge_is_not_recorded() {
    for line in ["git merge --autostash side", "git stash && git rebase side && git stash pop"] {
        let root = with_side();
        let [ann, _] = team(&root);
        change(&ann, "f", "line 2", "ann 2").await;
        assert_eq!(run(&root, &ann, line).await.change, None, "{line}");
        assert_eq!(work(&ann).await, "-line 2 +ann 2");
        ann.undo(UndoRequest::new()).await.unwrap();
        assert_eq!(sh(&root, "git status --porcelain"), "");
    }
}

#[tokio::test]
async fn an_undo_names_the_file_or_folder_in_its_way() {
    for (line, path, obstacle) in [
        ("rm g", "g/deep/i", "g has to be a file, but a folder"),
        ("rm -r d", "d", "d has to be a folder, but a file"),
    ] {
        let root = repository(&[("g", "g\n"), ("d/x", "x\n")]);
        let ([ann, _], before) = (team(&root), tree(&root));
        let removal = run(&root, &ann, line).await.change.unwrap();
        let later = ann.write(WriteRequest::new(path, "i\n")).await.unwrap().change;
        for request in
            [UndoRequest::new().since(Duration::from_secs(300)), UndoRequest::new().change(removal)]
        {
            let error = ann.undo(request).await.unwrap_err();
            let (message, by) = (error.to_string(), format!("ann in change {}.", later.unwrap()));
            assert!(matches!(error, fileward::Error::Conflict(_)), "{message}");
            assert!(message.contains(obstacle) && message.contains(&by), "{message}");
        }
        undo(&ann, later).await;
        ann.undo(UndoRequest::new().since(Duration::from_secs(300))).await.unwrap();
        assert_eq!(tree(&root), before);
    }
}

#[tokio::test]
async fn an_empty_folder_stays_if_the_undo_is_not_made() {
    let root = repository(&[("f", "a\n"), ("g", "g\n")]);
    let [ann, _] = team(&root);
    let id = run(&root, &ann, "rm g; mkdir -p g/deep; echo b > f").await.change.unwrap();
    let dry_run = ann.undo(UndoRequest::new().dry_run(true)).await.unwrap_err().to_string();
    assert!(dry_run.contains("g is an empty folder"), "{dry_run}");
    root.write("f", "c\n");
    assert_eq!(code(ann.undo(UndoRequest::new()).await), "conflict");
    assert_eq!(listing(&root), "f g g/deep");
    root.write("f", "b\n");
    undo(&ann, Some(id)).await;
    assert_eq!(root.read("g"), "g\n");
}

#[tokio::test]
async fn removing_a_persons_uncommitted_work_is_told() {
    for (line, expected) in [
        ("rm notes", "-: notes"),
        ("sed -i /person/d f", "-: f"),
        ("mv f h; sed -i /person/d h", "-: f"),
        ("mv notes kept", ""),
        ("sed -i -e /ann/d -e '/line 5/d' f; echo more >> notes; rm g", ""),
    ] {
        let root = repository(&[("f", NINE), ("g", "g\n")]);
        let [ann, _] = team(&root);
        change(&ann, "f", "line 2", "ann 2").await;
        sh(&root, "echo person >> f; echo private > notes");
        let result = run(&root, &ann, line).await;
        assert_eq!(hit(&result), expected, "{line}");
        let is_told = result.notices.concat().contains("work of no known session");
        assert_eq!(is_told, !expected.is_empty(), "{result:?}");
    }
}

#[tokio::test]
async fn a_write_that_keeps_size_and_time_is_seen() {
    let root = repository(&[]);
    root.write("f", "0\n");
    let [ann, _] = team(&root);
    for pause in [0, 60] {
        tokio::time::sleep(Duration::from_millis(pause)).await;
        run(&root, &ann, "true").await;
        sh(&root, "echo 1 > f; touch -d 2020-01-01 f");
        tokio::time::sleep(Duration::from_millis(pause)).await;
        let result = run(&root, &ann, "echo 2 > f; touch -d 2020-01-01 f").await;
        undo(&ann, result.change).await;
        assert_eq!(root.read("f"), "1\n");
    }
    // The earlier status is of no use once the store has lost the text.
    tokio::time::sleep(Duration::from_millis(60)).await;
    run(&root, &ann, "true").await;
    sh(&root, "rm .git/fileward/store.db*");
    undo(&team(&root)[0], run(&root, &team(&root)[0], "rm f").await.change).await;
    assert_eq!(root.read("f"), "1\n");
}

#[tokio::test]
async fn what_is_too_large_is_named_and_the_rest_comes_back() {
    let root = repository(&[]);
    root.write("large", vec![b'x'; 300_000]);
    root.write("small", "s\n");
    let ann = limited(&root, |it| it.store_bytes = 1 << 20).session("ann").unwrap();
    assert_eq!(run(&root, &ann, "true").await.notices, [""; 0]);
    let result = run(&root, &ann, "rm large small").await;
    assert!(result.notices[1].contains("large: its earlier bytes were too large"), "{result:?}");
    undo(&ann, result.change).await;
    assert_eq!(listing(&root), "small");
}

#[tokio::test]
async fn the_result_obeys_the_policy() {
    let root = repository(&[]);
    let [ann, bob] = team(&root);
    for path in ["open", "closed"] {
        bob.write(WriteRequest::new(path, "x\n")).await.unwrap();
    }
    let ann = ann.with_policy(&Policy::new().deny_read("closed")).unwrap();
    let result = run(&root, &ann, "git clean -f").await;
    assert!(hit(&result) == "bob: open" && !format!("{result:?}").contains("closed"), "{result:?}");
    undo(&bob, result.change).await;
    assert_eq!(listing(&root), "closed open");
}

#[tokio::test]
async fn listeners_hear_of_it() {
    let root = repository(&[]);
    let [ann, bob] = team(&root);
    let mut events = bob.watch(fileward::WatchRequest::new()).await.unwrap();
    let id = run(&root, &ann, "echo a > f").await.change.unwrap();
    assert!(format!("{:?}", events.next().await).contains(&id.to_string()));
}

#[tokio::test]
async fn with_no_history_nothing_is_recorded() {
    let root = repository(&[]);
    let ward = builder(&root).store(Store::None).build().unwrap();
    let begun = ward.begin_command(CommandRequest::new("touch f")).await.unwrap();
    assert!(begun.notices[0].contains("not recorded"));
    root.write("f", "");
    assert_eq!(ward.end_command(begun.id).await.unwrap(), CommandResult::default());
    assert!(!root.path().join(".git/fileward").exists());
}
