//! Undoing several changes as one, and finding them in the history.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use fileward::{
    FilesResult, HistoryRequest, NamedSessions, Policy, Store, UndoRequest, Verdict, WriteRequest,
};

use super::*;

fn since(change: u64) -> UndoRequest {
    UndoRequest::new().since(change)
}

fn noted(note: &str) -> UndoRequest {
    UndoRequest::new().note(note)
}

/// Reads the file, edits it, and gives the id of that change.
async fn change(session: &Fileward, path: &str, old: &str, new: &str) -> u64 {
    session.read(path).await.unwrap();
    session.edit(edit(path, old, new)).await.unwrap().change.unwrap()
}

/// Gives the file this text under a lock, as a formatter would.
async fn format(session: &Fileward, root: &Root, path: &str, text: &str) {
    let lock = session.lock([path]).await.unwrap();
    root.write(path, text);
    lock.release().await.unwrap();
}

/// Ann and Bob, and a change that came before all of theirs.
async fn start(files: &[(&str, &str)]) -> (Root, [Fileward; 2], u64) {
    let (root, ward) = open(files);
    let mark = ward.write(WriteRequest::new("mark", "")).await.unwrap().change.unwrap();
    (root, ["ann", "bob"].map(|name| ward.session(name).unwrap()), mark)
}

async fn undone(ward: &Fileward) -> Vec<bool> {
    let changes = ward.history(HistoryRequest::new().by("ann")).await.unwrap().changes;
    changes.iter().rev().map(|change| change.undone).collect()
}

#[track_caller]
fn refusal(result: Result<FilesResult>, code: &str) -> String {
    let error = result.unwrap_err();
    assert_eq!(error.code(), code, "{error}");
    error.to_string()
}

#[tokio::test]
async fn a_task_goes_through_moves_and_removals_as_one_change_that_can_be_undone() {
    let (root, [ann, bob], mark) = start(&[("f", NINE), ("g", "g\n"), ("x", "x\n")]).await;
    sh(&root, "chmod +x x");
    let first = change(&ann, "f", "line 1", "one").await;
    ann.rename("f", "d/h").await.unwrap();
    change(&bob, "d/h", "line 2", "bob").await;
    change(&ann, "d/h", "one", "ONE").await;
    for path in ["g", "x"] {
        ann.read(path).await.unwrap();
        ann.remove(path).await.unwrap();
    }
    ann.write(WriteRequest::new("g", "another\n")).await.unwrap();
    ann.write(WriteRequest::new("f", "new\n")).await.unwrap();

    let preview = ann.undo(since(mark).dry_run(true)).await.unwrap();
    assert_eq!((preview.files.len(), listing(&root)), (4, "d d/h f g mark".into()));
    let undo = ann.undo(since(mark)).await.unwrap().change.unwrap();
    assert_eq!([root.read("f"), root.read("g")], [NINE.replace("line 2", "bob"), "g\n".into()]);
    assert_eq!(sh(&root, "test -x x && ls d"), "");
    assert_eq!(undone(&ann).await, [[true; 7].as_slice(), &[false]].concat());
    let entry = ann.history(HistoryRequest::new().change(undo)).await.unwrap().changes.remove(0);
    assert_eq!((entry.also_undoes.len(), entry.also_undoes.last()), (6, Some(&first)));
    refusal(ann.undo(since(mark)).await, "invalid_request");

    ann.undo(UndoRequest::new().change(undo)).await.unwrap();
    assert_eq!([listing(&root), root.read("f")], ["d d/h f g mark", "new\n"]);
    assert_eq!(undone(&ann).await, [[false; 7].as_slice(), &[true, false]].concat());
    ann.undo(since(mark)).await.unwrap();
    assert_eq!(root.read("f"), NINE.replace("line 2", "bob"));
}

#[tokio::test]
async fn an_undo_in_the_range_cancels_out_or_is_reversed() {
    let (root, [ann, bob], _) = start(&[("f", NINE)]).await;
    let older = change(&ann, "f", "line 1", "older").await;
    let cancelled = change(&ann, "f", "line 3", "three").await;
    ann.undo(UndoRequest::new().change(cancelled)).await.unwrap();
    change(&bob, "f", "line 3", "bob").await;
    let inside = change(&ann, "f", "line 5", "five").await;
    let both = ann.undo(UndoRequest::new().changes([older, inside])).await.unwrap().change;
    assert_eq!(root.read("f"), NINE.replace("line 3", "bob"));

    let undo = ann.undo(since(older)).await.unwrap().change;
    assert_eq!(root.read("f"), NINE.replace("line 3", "bob").replace("line 1", "older"));
    assert_eq!(undone(&ann).await, [false, true, false, true, true, false]);
    refusal(ann.undo(since(older)).await, "invalid_request");
    ann.undo(UndoRequest::new().change(undo.unwrap())).await.unwrap();
    assert_eq!(undone(&ann).await, [true, true, false, true, false, true, false]);
    let with_undone = UndoRequest::new().changes([both.unwrap(), cancelled]);
    assert!(refusal(ann.undo(with_undone).await, "invalid_request").contains("undone already"));
}

#[tokio::test]
async fn repeating_a_duration_brings_nothing_back_once_it_reaches_less_far() {
    let (root, [ann, _], _) = start(&[("f", NINE)]).await;
    change(&ann, "f", "line 1", "one").await;
    tokio::time::sleep(Duration::from_millis(300)).await;
    let moment = SystemTime::now();
    ann.undo(UndoRequest::new().since(Duration::from_secs(3600))).await.unwrap();
    let only_the_undo = moment.elapsed().unwrap() + Duration::from_millis(150);
    refusal(ann.undo(UndoRequest::new().since(only_the_undo)).await, "invalid_request");
    assert_eq!(root.read("f"), NINE);
}

#[tokio::test]
async fn a_note_chooses_own_changes_and_follows_their_file() {
    let (root, [ann, bob], _) = start(&[("f", NINE)]).await;
    let [sorting, bobs] = [&ann, &bob].map(|it| it.with_note("sort  it").unwrap());
    change(&sorting, "f", "line 1", "one").await;
    change(&bobs, "f", "line 2", "two").await;
    change(&ann, "f", "line 3", "three").await;
    bob.rename("f", "g").await.unwrap();
    change(&sorting, "g", "line 4", "four").await;
    ann.undo(noted("sort it")).await.unwrap();
    assert_eq!(root.read("g"), NINE.replace("line 2", "two").replace("line 3", "three"));
    for request in [noted("sort it"), noted("other"), noted(" "), noted("x").change(1), since(7)] {
        refusal(ann.undo(request).await, "invalid_request");
    }
}

#[tokio::test]
async fn a_dry_run_names_every_later_change_in_the_way() {
    let (root, [ann, bob], mark) = start(&[("f", NINE), ("g", "g\n"), ("h", "h\n")]).await;
    change(&ann, "f", "line 1", "one").await;
    change(&ann, "f", "line 8", "eight").await;
    let mut in_the_way = vec![change(&bob, "f", "one", "ONE").await];
    ann.read("f").await.unwrap();
    let two = edit("f", "line 4", "four").replace("eight", "8th");
    ann.edit(two).await.unwrap();
    in_the_way.push(change(&bob, "f", "four", "FOUR").await);
    ann.rename("f", "moved").await.unwrap();
    let harmless = change(&bob, "moved", "line 6", "six\nmore").await;
    change(&ann, "g", "g", "G").await;
    bob.read("g").await.unwrap();
    in_the_way.extend(bob.remove("g").await.unwrap().change);
    ann.read("h").await.unwrap();
    ann.remove("h").await.unwrap();
    in_the_way.extend(bob.write(WriteRequest::new("h", "bob\n")).await.unwrap().change);
    ann.write(WriteRequest::new("made", "a\n")).await.unwrap();
    in_the_way.push(change(&bob, "made", "a", "b").await);

    let text = root.read("moved");
    for dry_run in [true, false] {
        let error = ann.undo(since(mark).dry_run(dry_run)).await.unwrap_err();
        assert_eq!((error.code(), error.detail().by.as_deref()), ("conflict", Some("bob")));
        let message = error.to_string();
        for id in &in_the_way {
            assert!(message.contains(&format!("bob in change {id}")), "{id}: {message}");
        }
        assert!(message.contains("- line 4, changed by bob"), "{message}");
        assert!(!message.contains(&harmless.to_string()), "{message}");
        assert_eq!(message.matches("\n- ").count(), 2, "{message}");
    }
    assert_eq!([root.read("moved"), listing(&root)], [text, "h made mark moved".into()]);
}

const LOOSE: &str = "def f( a ):\n    x=1\n    y=2\n    return g(x,y)\nz=3\n";

#[tokio::test]
async fn own_later_formatting_gives_way_only_where_it_collides() {
    let (root, [ann, bob], _) = start(&[("f.py", LOOSE)]).await;
    let task = ann.with_note("task").unwrap();
    change(&task, "f.py", "g(x,y)", "g(x,y,a)").await;
    change(&task, "f.py", "    y=2\n", "    y=2\n    w=4\n").await;
    task.write(WriteRequest::new("new.py", "n=1\n")).await.unwrap();
    let formatted = "def f(a):\n    x = 1\n    y = 2\n    w = 4\n    return g(\n        x,\n        y,\n        a,\n    )\n\n\nz = 3\n";
    format(&ann, &root, "f.py", formatted).await;
    format(&ann, &root, "new.py", "n = 1\n").await;
    change(&bob, "f.py", "x = 1", "x = 7").await;
    ann.undo(noted("task")).await.unwrap();
    let text = root.read("f.py");
    assert!(text.starts_with("def f(a):\n    x = 7\n    y = 2\n    return g(x,y)\n"), "{text}");
    assert!(text.ends_with("z = 3\n") && listing(&root) == "f.py mark", "{text}");
}

#[tokio::test]
async fn anothers_formatting_and_an_own_real_edit_stay_in_the_way() {
    for (author, later) in [(1, "x = a+1"), (0, "x=a-1")] {
        let (root, sessions, _) = start(&[("f.py", LOOSE)]).await;
        change(&sessions[0].with_note("task").unwrap(), "f.py", "x=1", "x=a+1").await;
        let id = change(&sessions[author], "f.py", "x=a+1", later).await;
        let message = refusal(sessions[0].undo(noted("task")).await, "conflict");
        assert!(message.contains(&id.to_string()) && root.read("f.py").contains(later));
    }
}

#[tokio::test]
async fn chosen_formatting_stays_under_anothers_edit() {
    let (root, [ann, bob], mark) = start(&[("f.py", LOOSE)]).await;
    change(&ann, "f.py", "y=2", "y=5").await;
    format(&ann, &root, "f.py", "def f(a):\n    x = 1\n    y = 5\n    return g(x, y)\nz = 4\n")
        .await;
    change(&bob, "f.py", "x = 1", "x = 7").await;
    let notices = ann.undo(since(mark)).await.unwrap().notices;
    assert_eq!(root.read("f.py"), LOOSE.replace("x=1", "x = 7"));
    assert!(notices.concat().contains("formatting stays"), "{notices:?}");
}

#[tokio::test]
async fn a_range_that_the_history_has_lost_in_part_is_refused() {
    let root = Root::with(&[("f", NINE)]);
    let open = |age| {
        let ward = limited(&root, |limits| limits.store_age = age);
        ward.session("ann").unwrap().with_note("task").unwrap()
    };
    let before = SystemTime::now();
    change(&open(Duration::from_secs(60)), "f", "line 1", "one").await;
    tokio::time::sleep(Duration::from_millis(20)).await;
    // This one prunes the first.
    change(&open(Duration::from_millis(10)), "f", "line 3", "three").await;
    let ann = open(Duration::from_secs(60));
    let kept = change(&ann, "f", "line 5", "five").await;
    change(&ann, "f", "line 7", "seven").await;
    for request in [noted("task"), UndoRequest::new().since(before)] {
        assert!(refusal(ann.undo(request).await, "invalid_request").contains("may lack"));
    }
    ann.undo(noted("task").since(kept)).await.unwrap();
    assert!(root.read("f").contains("five\nline 6\nline 7\n"));
}

#[tokio::test]
async fn unrecorded_changes_and_an_earlier_servers_are_refused() {
    let root = Root::with(&[("f", NINE)]);
    let open =
        |storage, store| builder(&root).named_sessions(storage).store(store).build().unwrap();
    let command = |store| open(NamedSessions::Shared, store).session("ann").unwrap();
    let first = change(&command(Store::History), "f", "line 1", "one").await;
    command(Store::SessionsOnly).append("f", "unrecorded\n").await.unwrap();
    let ann = command(Store::History);
    let second = change(&ann, "f", "line 3", "three").await;
    change(&ann, "f", "line 5", "five").await;
    assert!(refusal(ann.undo(since(first)).await, "invalid_request").contains("may lack"));
    let server = open(NamedSessions::Exclusive, Store::History);
    let earlier = server.session("ann").unwrap().undo(since(second)).await;
    assert!(refusal(earlier, "invalid_request").contains("earlier use"));
    assert!(refusal(server.undo(since(second)).await, "invalid_request").contains("named session"));
    ann.undo(since(second)).await.unwrap();
    assert!(root.read("f").contains("three\nline 4\nline 5\n"));
}

#[tokio::test]
async fn a_task_waits_for_earlier_calls_and_holds_back_later_ones() {
    let (root, [ann, _], mark) = start(&[("f", "f\n"), ("g", "g\n")]).await;
    let calls = (ann.append("f", "x"), ann.undo(since(mark)), ann.append("g", "kept"));
    calls.1.await.unwrap();
    calls.2.await.unwrap();
    assert_eq!([root.read("f"), root.read("g")], ["f\n", "g\nkept"]);
}

#[tokio::test]
async fn a_task_obeys_policies_and_can_be_proposed() {
    let (root, [ann, _], mark) = start(&[("f", "f\n"), ("g", "g\n")]).await;
    change(&ann, "f", "f", "F").await;
    change(&ann, "g", "g", "G").await;
    for policy in [Policy::new().deny_read("f"), Policy::new().deny_change("f")] {
        refusal(ann.with_policy(&policy).unwrap().undo(since(mark)).await, "permission_denied");
    }
    let (first, second) = (ann.propose(since(mark)).await, ann.propose(since(mark)).await);
    assert_eq!(root.read("g"), "G\n");
    first.unwrap().commit().await.unwrap();
    assert_eq!(
        ([root.read("f"), root.read("g")].concat(), undone(&ann).await),
        ("f\ng\n".into(), vec![true, true, false])
    );
    // The files are as the second proposal found them, but its changes are undone.
    change(&ann, "f", "f", "F").await;
    change(&ann, "g", "g", "G").await;
    refusal(second.unwrap().commit().await, "invalid_request");
}

#[tokio::test]
async fn hooks_see_the_net_result_and_a_lock_allows_only_ids() {
    let (root, [ann, _], mark) = start(&[("f", "0\n")]).await;
    let ids = [change(&ann, "f", "0", "1").await, change(&ann, "f", "1", "2").await];
    let guarded = ann.with_hook(async |file| {
        Verdict::Refuse(format!("{:?}", [file.old_text(), file.new_text()]))
    });
    assert!(
        refusal(guarded.undo(since(mark)).await, "rejected")
            .contains(r#"[Some("2\n"), Some("0\n")]"#)
    );
    let lock = ann.lock(["f"]).await.unwrap();
    let inside = lock.scope(async { ann.undo(since(mark)).await }).await;
    assert!(refusal(inside, "invalid_request").contains("Inside a lock"));
    lock.scope(async { ann.undo(UndoRequest::new().changes(ids)).await }).await.unwrap();
    lock.release().await.unwrap();
    assert_eq!((root.read("f"), undone(&ann).await), ("0\n".into(), vec![true, true, false]));
}

#[tokio::test]
async fn the_history_is_narrowed_by_time_id_author_and_file() {
    let (_root, [ann, bob], mark) = start(&[("f", "f\n"), ("g", "g\n")]).await;
    let both = "*** Add File: a\n+a\n*** Add File: b\n+b";
    let first = ann.apply_patch(patch(both)).await.unwrap().change.unwrap();
    let moment = SystemTime::now();
    // More than are searched one by one.
    let appends: Vec<_> = (0..600).map(|_| bob.append("f", "x\n")).collect();
    for append in appends {
        append.await.unwrap();
    }
    let last = change(&ann, "g", "g", "G").await;
    let list = async |request| ann.history(request).await.unwrap().changes;
    let ids = async |request| list(request).await.iter().map(|it| it.id).collect::<Vec<_>>();
    let all = HistoryRequest::new;
    assert_eq!(ids(all().by("ann")).await, [last, first]);
    assert_eq!(ids(all().by("ann").since(mark)).await, [last, first]);
    assert_eq!(ids(all().by("ann").since(moment)).await, [last]);
    assert_eq!(ids(all().by("bob").since(Duration::from_secs(3600))).await.len(), 600);
    assert_eq!(ids(all().path("b").since(first)).await, [0; 0]);
    assert_eq!(ids(all().change(first).path("g")).await, [0; 0]);
    let diff = list(all().change(first).path("b").diffs(true)).await.remove(0).diff.unwrap();
    assert!(diff.contains("+b\n") && !diff.contains("+a\n"), "{diff}");
}

/// Ann edits the even lines, and moves, removes and creates files. Bob edits the odd lines.
#[tokio::test]
async fn undoing_a_random_task_leaves_exactly_the_others_work() {
    for seed in 0..40 {
        let mut random = fastrand::Rng::with_seed(seed);
        let text = |file| (0..12).map(|line| format!("{file} line {line};\n")).collect::<String>();
        let mut expected: BTreeMap<_, _> = ["a", "b", "c"].map(|it| (it, text(it))).into();
        let files: Vec<_> = expected.iter().map(|(path, text)| (*path, &text[..])).collect();
        let (root, [ann, bob], mark) = start(&files).await;
        // By path, the file that began there, or none for one of Ann's own.
        let mut tree: BTreeMap<_, _> = expected.keys().map(|it| (*it, Some(*it))).collect();
        ann.append("a", "ann's first\n").await.unwrap();
        for step in 0..40 {
            let [path, other] = [(); 2].map(|()| ["a", "b", "c", "d", "e/f"][random.usize(..5)]);
            let _ = ann.read(path).await;
            let Some(&file) = tree.get(path) else {
                ann.write(WriteRequest::new(path, format!("new {step}\n"))).await.unwrap();
                tree.insert(path, None);
                continue;
            };
            let line = random.usize(..6) * 2;
            match (random.usize(..10), file) {
                (0, _) => {
                    ann.remove(path).await.unwrap();
                    tree.remove(path);
                }
                (1 | 2, _) if !tree.contains_key(other) => {
                    ann.rename(path, other).await.unwrap();
                    tree.remove(path);
                    tree.insert(other, file);
                }
                (3..=6, Some(file)) => {
                    let old = format!("{file} line {line};");
                    let new = if random.bool() {
                        format!("{old} {step}")
                    } else {
                        format!("ann {step}\n{old}")
                    };
                    change(&ann, path, &old, &new).await;
                    if random.usize(..5) == 0 {
                        ann.undo(UndoRequest::new()).await.unwrap();
                    }
                }
                (_, Some(file)) => {
                    let old = format!("{file} line {};", line + 1);
                    let new = format!("{old} bob {step}");
                    change(&bob, path, &old, &new).await;
                    expected.entry(file).and_modify(|text| *text = text.replace(&old, &new));
                }
                (_, None) => drop(ann.append(path, format!("{step}\n")).await.unwrap()),
            }
        }
        let snapshot = || sh(&root, "grep -rs '' a b c d e | sort -s -t: -k1,1");
        let before = snapshot();
        let undo = ann.undo(since(mark)).await.unwrap_or_else(|error| panic!("{seed}: {error:#}"));
        assert_eq!(listing(&root).replace(" e ", " "), "a b c mark", "{seed}");
        expected.iter().for_each(|(path, text)| assert_eq!(root.read(path), *text, "{seed}"));
        ann.undo(UndoRequest::new().change(undo.change.unwrap())).await.unwrap();
        assert_eq!(snapshot(), before, "{seed}");
    }
}

#[tokio::test]
async fn a_task_with_random_undos_of_its_own_goes_back_to_its_start() {
    for seed in 50..90 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (root, [ann, _], mark) = start(&[("a", NINE), ("b", "b\n")]).await;
        let mut ids = Vec::from_iter(ann.append("mark", "x").await.unwrap().change);
        for step in 0..25 {
            let [path, other] = [(); 2].map(|()| ["a", "b", "c"][random.usize(..3)]);
            let _ = ann.read(path).await;
            let line = format!("line {}", random.usize(1..10));
            let some = [(); 2].map(|()| ids[random.usize(..ids.len())]);
            // Many of these are refused, which changes nothing.
            let change = match random.usize(..8) {
                0 => ann.remove(path).await.map(|it| it.change),
                1 => ann.rename(path, other).await.map(|it| it.change),
                2 => ann.append(path, format!("{step}\n")).await.map(|it| it.change),
                3 => {
                    ann.edit(edit(path, &line, &format!("{line} {step}"))).await.map(|it| it.change)
                }
                4 => ann.undo(UndoRequest::new()).await.map(|it| it.change),
                5 => ann.undo(UndoRequest::new().change(some[0])).await.map(|it| it.change),
                6 => ann.undo(UndoRequest::new().changes(some)).await.map(|it| it.change),
                _ => ann.undo(since(some[0].max(some[1]))).await.map(|it| it.change),
            };
            ids.extend(change.ok().flatten());
        }
        ann.write(WriteRequest::new("last", "")).await.unwrap();
        ann.undo(since(mark)).await.unwrap_or_else(|error| panic!("{seed}: {error:#}"));
        let state = [listing(&root), root.read("a"), root.read("b"), root.read("mark")];
        assert_eq!(state, ["a b mark", NINE, "b\n", ""], "{seed}");
        refusal(ann.undo(since(mark)).await, "invalid_request");
    }
}
