//! Merges of random changes to real files, beside `git merge-file`.

mod text_support;

use std::fs;

use fastrand::Rng;
use fileward_core::text::merge::merge;
use text_support::{git, real_sources};

/// A change to some lines: where it starts, how many lines go, and what comes.
type Change = (usize, usize, String);

/// One to three changes near `focus`, which replace, delete, insert or copy lines.
fn random_changes(rng: &mut Rng, lines: &[&str], focus: usize, tag: &str) -> Vec<Change> {
    let mut changes = Vec::new();
    let mut at = focus;
    for _ in 0..rng.usize(1..=3) {
        at += rng.usize(..25);
        let count = rng.usize(1..=4);
        if at + count > lines.len() {
            break;
        }
        let indentation = &lines[at][..lines[at].len() - lines[at].trim_start_matches(' ').len()];
        let fresh = (0..rng.usize(1..=3)).map(|n| format!("{indentation}{tag}({at}, {n});\n"));
        let fresh = fresh.collect();
        let (removed, added) = match rng.usize(..4) {
            0 => (count, fresh),
            1 => (count, String::new()),
            2 => (0, fresh),
            _ => (0, lines[rng.usize(..=lines.len() - count)..][..count].concat()),
        };
        changes.push((at, removed, added));
        at += removed + 1;
    }
    changes
}

/// The text with `changes` made, or `None` if two of them overlap.
fn changed(lines: &[&str], mut changes: Vec<Change>) -> Option<String> {
    changes.sort_by_key(|(at, removed, _)| (*at, *removed));
    let (mut text, mut done) = (String::new(), 0);
    for (at, removed, added) in changes {
        text.extend([lines.get(done..at)?.concat(), added]);
        done = at + removed;
    }
    Some(text + &lines[done..].concat())
}

/// Each case is made from known changes, so where the two mergers differ, the text with both
/// sets of changes made tells which is right.
#[test]
fn merges_of_real_files_agree_with_git() {
    let dir = tempfile::tempdir().unwrap();
    let mut rng = Rng::with_seed(5);
    let (mut equal, mut neither, mut only_here, mut only_git, mut git_misplaced) = (0, 0, 0, 0, 0);
    let mut not_as_made = 0;
    for base in real_sources(200).iter().cycle().take(2000) {
        let lines: Vec<_> = base.split_inclusive('\n').collect();
        let focus = rng.usize(..lines.len() - 30);
        let changes = ["ours", "theirs"].map(|tag| random_changes(&mut rng, &lines, focus, tag));
        // Of two insertions at one place, theirs comes first.
        let as_made =
            changed(&lines, [&changes[1][..], &changes[0]].concat()).map(String::into_bytes);
        let [ours, theirs] = changes.map(|changes| changed(&lines, changes).unwrap());
        for (name, text) in [("base", base), ("ours", &ours), ("theirs", &theirs)] {
            fs::write(dir.path().join(name), text).unwrap();
        }
        let output = git(dir.path(), &["merge-file", "-p", "ours", "base", "theirs"]);
        assert!(matches!(output.status.code(), Some(0..=127)), "git failed");
        let by_git = output.status.success().then_some(output.stdout);
        let here = merge(base.as_bytes(), ours.as_bytes(), &[], theirs.as_bytes(), None);
        let here = here.ok().map(|merged| merged.bytes);
        match (&here, &by_git) {
            (None, None) => neither += 1,
            (None, Some(_)) => only_git += 1,
            (Some(_), None) => only_here += 1,
            _ if here == by_git => equal += 1,
            _ if here == as_made => git_misplaced += 1,
            _ => panic!("unexplained difference, files kept in {:?}", dir.keep()),
        }
        not_as_made += usize::from(here.is_some() && here != by_git && here != as_made);
    }
    println!(
        "equal: {equal}, both conflict: {neither}, only fileward merges: {only_here}, only git \
         merges: {only_git}, differ because git misplaced a change: {git_misplaced}"
    );
    // In one, the texts do not show which of two blank lines was removed. In the other, two
    // insertions at one place both survive in the other order.
    assert!(not_as_made <= 2, "{not_as_made} merges are neither git's nor the changes as made");
    // These changes remove and add the first lines of blocks at random. git takes no notice, while
    // fileward refuses a change whose code has got another header.
    assert!(equal > 1000 && only_git < 300);
}
