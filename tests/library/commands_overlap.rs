//! Shell commands beside other changes and other commands, and those that never end.

use std::time::Duration;

use fileward::{CommandRequest, HistoryRequest};

use super::commands::{authors, begin, files, run, undo};
use super::commits::{change, commit, team, work};
use super::*;

async fn end(ward: &Fileward, id: String) -> String {
    files(&ward.end_command(id).await.unwrap())
}

/// The authors of all changes, the newest first.
async fn history(ward: &Fileward) -> String {
    let changes = ward.history(HistoryRequest::new()).await.unwrap().changes;
    changes.iter().map(|it| it.by.as_deref().unwrap_or("-")).collect::<Vec<_>>().join(" ")
}

#[tokio::test]
async fn changes_through_fileward_meanwhile_keep_their_authors() {
    let root = repository(&[("f", NINE), ("g", "g\n")]);
    let [ann, bob] = team(&root);
    let id = begin(&ann, "fmt .").await;
    change(&bob, "g", "g", "G").await;
    change(&bob, "f", "line 1", "bob 1").await;
    sh(&root, "sed -i 's/line 3/ann 3/' f");
    change(&bob, "f", "line 5", "bob 5").await;
    sh(&root, "sed -i 's/line 7/ann 7/' f");
    let result = ann.end_command(id).await.unwrap();
    assert_eq!((&*files(&result), result.notices.len()), ("Update f Own", 0));
    assert_eq!(authors(&ann, "f").await, "bob - ann - bob - ann - -");
    assert_eq!(work(&ann).await, "-line 3 +ann 3 -line 7 +ann 7");
    undo(&ann, result.change).await;
    assert_eq!(commit(&root, &bob).await, "-line 1 +bob 1 -line 5 +bob 5 -g +G");
    assert_eq!(sh(&root, "git status --porcelain"), "");
}

#[tokio::test]
async fn lines_that_another_has_changed_again_stay_theirs() {
    let root = repository(&[("f", NINE)]);
    let [ann, bob] = team(&root);
    let id = begin(&ann, "fmt f").await;
    sh(&root, "sed -i 's/line 3/ann 3/; s/line 7/ann 7/' f");
    change(&bob, "f", "ann 3", "bob 3").await;
    let notices = ann.end_command(id).await.unwrap().notices;
    assert!(notices[0].contains("f: a later change built on it"), "{notices:?}");
    assert_eq!(authors(&ann, "f").await, "- - bob - - - ann - -");
}

#[tokio::test]
async fn a_change_that_came_and_was_wiped_during_the_command_comes_back() {
    let root = repository(&[("f", "a\n")]);
    let [ann, bob] = team(&root);
    let id = begin(&ann, "git checkout .").await;
    change(&bob, "f", "a", "bob").await;
    sh(&root, "git checkout .");
    let result = ann.end_command(id).await.unwrap();
    assert_eq!(result.hit[0].by.as_deref(), Some("bob"));
    undo(&ann, result.change).await;
    assert_eq!(root.read("f"), "bob\n");
}

#[tokio::test]
async fn anothers_commit_meanwhile_is_not_taken_for_a_checkout() {
    let root = repository(&[("f", "a\n"), ("g", "g\n")]);
    let [ann, bob] = team(&root);
    ann.read("f").await.unwrap();
    let id = begin(&ann, "fmt").await;
    change(&bob, "g", "g", "G").await;
    commit(&root, &bob).await;
    root.write("f", "A\n");
    assert_eq!(end(&ann, id).await, "Update f Own");
}

#[tokio::test]
async fn a_locked_file_is_left_to_the_locks_holder() {
    let root = repository(&[("f", "a\n")]);
    let [ann, bob] = team(&root);
    let id = begin(&ann, "fmt .").await;
    let lock = bob.lock(["f"]).await.unwrap();
    root.write("f", "bob\n");
    assert_eq!(end(&ann, id).await, "");
    lock.release().await.unwrap();
    assert_eq!(history(&ann).await, "bob");
}

#[tokio::test]
async fn the_stronger_tie_wins_and_an_equal_one_leaves_no_author() {
    for first in [0, 1] {
        let root = repository(&["both", "named", "none", "read"].map(|it| (it, "a\n")));
        // Each has an instance of its own, as two processes would.
        let team = [0, 1].map(|index| team(&root)[index].clone());
        team[1].read("named").await.unwrap();
        team[1].read("read").await.unwrap();
        let ids = [begin(&team[0], "fmt named both").await, begin(&team[1], "fmt both").await];
        sh(&root, "sed -i s/a/b/ *");
        let mut results = Vec::new();
        for index in [first, 1 - first] {
            results.push(team[index].end_command(&ids[index]).await.unwrap());
        }
        assert!(files(&results[0]).contains("both Unknown") && results[1].unknown_change.is_none());
        for (path, by) in [("both", "-"), ("named", "ann"), ("none", "-"), ("read", "bob")] {
            assert_eq!(authors(&team[0], path).await, by, "{path}");
        }
        for change in [results[0].change, results[0].unknown_change, results[1].change] {
            undo(&team[0], change).await;
        }
        assert_eq!(sh(&root, "git status --porcelain"), "");
    }
}

#[tokio::test]
async fn what_came_before_a_rival_began_is_not_contested_or_lost() {
    let root = repository(&["early", "split", "twice"].map(|it| (it, "a\n")));
    let [ann, bob] = team(&root);
    let first = begin(&ann, "fmt twice").await;
    sh(&root, "sed -i s/a/b/ *");
    let second = begin(&bob, "fmt early split").await;
    sh(&root, "sed -i s/b/c/ split twice");
    let first = ann.end_command(first).await.unwrap();
    assert_eq!(files(&first), "Update early Unclaimed, Update split Unclaimed, Update twice Own");
    let second = bob.end_command(second).await.unwrap();
    assert_eq!((&*files(&second), second.notices.len()), ("Update split Own", 1));
    assert!(second.notices[0].contains("work of no known session in split"), "{second:?}");
    undo(&bob, second.change).await;
    undo(&ann, first.change).await;
    assert_eq!(sh(&root, "git status --porcelain"), "");
}

#[tokio::test]
async fn what_git_does_is_not_put_on_a_command_that_names_everything() {
    let root = repository(&[("f", "a\n"), ("g", "g\n")]);
    sh(&root, "git checkout -qb side; echo side > g; git commit -qam side; git checkout -q -");
    let [ann, bob] = team(&root);
    change(&bob, "f", "a", "bob").await;
    let tests = begin(&bob, "pytest .").await;
    assert_eq!(files(&run(&root, &ann, "git reset --hard side").await), "Update f Git");
    assert_eq!(end(&bob, tests).await, "");
}

#[tokio::test(flavor = "multi_thread")]
async fn commands_that_end_together_record_each_difference_once() {
    let root = repository(&[("f", "a\n")]);
    let mut commands = Vec::new();
    for index in 0..6 {
        let session = builder(&root).build().unwrap().session(&format!("s{index}")).unwrap();
        commands.push((begin(&session, "fmt").await, session));
    }
    root.write("f", "b\n");
    for end in commands.iter().map(|(id, session)| session.end_command(id)).collect::<Vec<_>>() {
        end.await.unwrap();
    }
    assert_eq!(history(&commands[0].1).await, "-");
}

#[tokio::test]
async fn a_command_whose_end_is_not_reported_expires_with_no_author() {
    for lifetime in [Some(Duration::ZERO), None] {
        let root = repository(&[]);
        root.write("f", "a\n");
        let ([ann, _], [later, bob]) = (team(&root), team(&root));
        ann.begin_command(CommandRequest::new("rm f").id("x").lifetime(lifetime)).await.unwrap();
        sh(&root, "rm f");
        if lifetime.is_none() {
            run(&root, &bob, "true").await;
            assert_eq!(history(&bob).await, "");
        }
        ann.shutdown().await;
        drop(ann);
        assert_eq!(files(&run(&root, &bob, "true").await), "");
        assert_eq!(history(&bob).await, "-");
        assert_eq!(code(later.end_command("x").await), "invalid_request");
        undo(&bob, Some(bob.history(HistoryRequest::new()).await.unwrap().changes[0].id)).await;
        assert_eq!(root.read("f"), "a\n");
    }
}

#[tokio::test]
async fn an_id_belongs_to_its_session_and_ends_once() {
    let root = repository(&[]);
    let [ann, bob] = team(&root);
    for path in ["first", "second"] {
        ann.begin_command(CommandRequest::new("touch .").id("../x")).await.unwrap();
        root.write(path, "");
    }
    assert_eq!(code(bob.end_command("../x").await), "invalid_request");
    assert_eq!(end(&team(&root)[0], "../x".into()).await, "Add second Own");
    assert_eq!(code(ann.end_command("../x").await), "invalid_request");
    assert_eq!(history(&ann).await, "ann -");
    assert_eq!(sh(&root, "ls .git/fileward/commands"), "last\nlock\n");
}
