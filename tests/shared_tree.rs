//! Eight sessions and a person edit and commit at random in one work tree, with real git.
//!
//! Files are lists of functions, whose names and bodies say who wrote them, and whose other lines
//! are all alike. `FILEWARD_TREE_SEEDS=0..200` runs more seeds.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use fastrand::Rng;
use fileward::{CommitRequest, DiffRequest, EditRequest, Fileward, WriteRequest};
use fileward_tests::{Root, sh};
use futures_util::future::join_all;

const SESSIONS: usize = 8;
const PERSON: usize = SESSIONS;
const STEPS: usize = 90;

/// A function's name and body. Each is unique, and starts with its author's number.
type Function = [String; 2];
type Tree = BTreeMap<String, Vec<Function>>;

fn render(functions: &[Function]) -> String {
    functions
        .iter()
        .map(|[name, body]| format!("#[test]\nfn {name}() {{\n    {body};\n}}\n\n"))
        .collect()
}

/// Panics unless the text is whole functions.
fn parse(text: &str) -> Vec<Function> {
    let words =
        text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|it| it.contains('_'));
    let words: Vec<_> = words.map(String::from).collect();
    let functions: Vec<Function> =
        words.chunks(2).filter_map(|it| it.to_vec().try_into().ok()).collect();
    assert_eq!(render(&functions), text, "a function was torn");
    functions
}

fn words(tree: &Tree) -> BTreeSet<String> {
    tree.values().flatten().flatten().cloned().collect()
}

fn author(word: &str) -> usize {
    word[1..].split('_').next().unwrap().parse().unwrap()
}

#[derive(Debug, Default)]
struct Counts {
    commits: usize,
    /// Those that left others' lines uncommitted in the same file.
    shared: usize,
    at_once: usize,
    conflicts: usize,
    by_person: usize,
}

struct Team {
    root: Root,
    sessions: Vec<Fileward>,
    rng: Rng,
    /// What the working tree must hold.
    tree: Tree,
    removers: HashMap<String, usize>,
    /// Who may meet a conflict: they have changed or split something that was not committed.
    builders: BTreeSet<usize>,
    made: usize,
}

impl Team {
    fn new(seed: u64) -> Self {
        let root = Root::with(&[]);
        let sessions = (0..SESSIONS).map(|n| {
            let ward = Fileward::builder(root.path()).sync(false).build().unwrap();
            ward.session(&n.to_string()).unwrap()
        });
        let (sessions, (tree, removers, builders, made)) = (sessions.collect(), Default::default());
        let mut team =
            Self { root, sessions, rng: Rng::with_seed(seed), tree, removers, builders, made };
        for path in ["a", "b", "c"] {
            let functions: Vec<_> = (0..14).map(|_| team.function(PERSON)).collect();
            team.root.write(path, render(&functions));
            team.tree.insert(path.into(), functions);
        }
        sh(
            &team.root,
            "git init -q && git config user.name t && git config user.email t@t && git add -A && git commit -qm first",
        );
        team
    }

    fn word(&mut self, who: usize) -> String {
        self.made += 1;
        format!("w{who}_{}", self.made)
    }

    fn function(&mut self, who: usize) -> Function {
        [self.word(who), self.word(who)]
    }

    /// The files of a commit, or with `""` of the index.
    fn in_git(&self, revision: &str) -> Tree {
        let list = if revision.is_empty() {
            "ls-files".into()
        } else {
            format!("ls-tree -r --name-only {revision}")
        };
        let all = sh(
            &self.root,
            &format!("for f in $(git {list}); do echo \"=$f\"; git show {revision}:$f; done"),
        );
        all.split('=')
            .filter_map(|it| it.split_once('\n'))
            .map(|(path, text)| (path.into(), parse(text)))
            .collect()
    }

    async fn change(&mut self, who: usize) {
        let path = self.rng.choice(self.tree.keys()).unwrap().clone();
        let (old, head) = (self.tree[&path].clone(), words(&self.in_git("HEAD")));
        let (mut new, at, fresh) = (old.clone(), self.rng.usize(..old.len()), self.function(who));
        let is_foreign = |word: &String| !head.contains(word) && author(word) != who;
        let mut builds = !self.in_git("HEAD").contains_key(&path);
        let removed = match self.rng.usize(..20) {
            0 if who != PERSON => {
                let path = format!("n{}", self.made);
                self.sessions[who]
                    .write(WriteRequest::new(&path, render(std::slice::from_ref(&fresh))))
                    .await
                    .unwrap();
                self.tree.insert(path, vec![fresh]);
                return;
            }
            1 if who != PERSON => {
                let to = format!("m{}", self.made);
                self.sessions[who].rename(&path, &to).await.unwrap();
                println!("{who} moves {path} to {to}");
                self.tree.remove(&path);
                self.tree.insert(to, old);
                self.builders.extend(builds.then_some(who));
                return;
            }
            2..6 if old.len() > 1 => new.remove(at).to_vec(),
            6..12 => vec![std::mem::replace(&mut new[at][1], fresh[1].clone())],
            _ => {
                builds |= at > 0 && is_foreign(&old[at - 1][0]) && is_foreign(&old[at][0]);
                new.insert(at, fresh);
                Vec::new()
            }
        };
        // A function whose body is another's work is that work's place too.
        builds |= !removed.is_empty() && old[at].iter().any(is_foreign);
        println!("{who} changes {path}: {:?} to {:?}", old[at], new.get(at));
        self.builders.extend(builds.then_some(who));
        self.removers.extend(removed.into_iter().map(|word| (word, who)));
        if who == PERSON {
            self.root.write(&path, render(&new));
        } else {
            self.sessions[who].read(&path).await.unwrap();
            let around = |functions: &[Function]| {
                render(&functions[at..at + functions.len() + 1 - old.len()])
            };
            let edit = self.sessions[who]
                .edit(EditRequest::new(&path).replace(around(&old), around(&new)));
            edit.await.unwrap();
        }
        self.tree.insert(path, new);
    }

    /// Has these sessions commit at the same moment, and checks each commit.
    async fn commit(&mut self, committers: BTreeSet<usize>, counts: &mut Counts) {
        let (mut staged, head) = (self.in_git(""), words(&self.in_git("HEAD")));
        let index = words(&staged);
        // After a move, the index may have an older copy under the old path.
        staged.retain(|path, _| !self.tree.contains_key(path));
        let moved = words(&staged);
        let commits =
            committers.iter().map(|who| self.sessions[*who].commit(CommitRequest::new("work")));
        println!("{committers:?} commit");
        let (mut expected, mut removed, mut made) = (index, BTreeSet::new(), 0);
        for (who, outcome) in committers.iter().zip(join_all(commits).await) {
            let commit = match outcome {
                Ok(done) => done.commit,
                Err(error) if error.code() == "conflict" => {
                    assert!(self.builders.contains(who), "{who} has built on nobody: {error}");
                    counts.conflicts += 1;
                    continue;
                }
                Err(error) => {
                    assert!(error.to_string().contains("no uncommitted work"), "{error}");
                    self.check_all_in(*who, &self.in_git("HEAD"));
                    continue;
                }
            };
            let (before, after) =
                (words(&self.in_git(&format!("{commit}^"))), self.in_git(&commit));
            for word in words(&after).difference(&before) {
                assert_eq!(author(word), *who, "{word} was added");
                expected.insert(word.clone());
            }
            for word in before.difference(&words(&after)) {
                assert_eq!(self.removers.get(word), Some(who), "{word} was removed");
                removed.insert(word.clone());
            }
            self.check_all_in(*who, &after);
            assert_eq!(self.sessions[*who].diff(DiffRequest::new()).await.unwrap().files, []);
            let changed = sh(&self.root, &format!("git show --format= --name-only {commit}"));
            counts.shared +=
                usize::from(changed.lines().any(|path| after.get(path) != self.tree.get(path)));
            made += 1;
        }
        // The index has gained the commits. Of what was staged, it has lost only the committers' own drafts,
        // and it lacks a committed line only if a later change of that is staged.
        let (index, expected) = (words(&self.in_git("")), &expected - &removed);
        let is_draft = |word: &String| {
            let is_own = !head.contains(word) && committers.contains(&author(word));
            self.removers.contains_key(word) && (is_own || moved.contains(word))
        };
        assert!(
            index.is_subset(&expected) && expected.difference(&index).all(is_draft),
            "{:?}",
            Vec::from_iter(index.symmetric_difference(&expected))
        );
        (counts.commits, counts.at_once) =
            (counts.commits + made, counts.at_once + usize::from(made > 1));
    }

    /// Checks that a commit has all that `who` has done.
    fn check_all_in(&self, who: usize, committed: &Tree) {
        let committed = words(committed);
        for word in words(&self.tree).iter().filter(|word| author(word) == who) {
            assert!(committed.contains(word), "{word} is missing");
        }
        for word in committed.iter().filter(|word| self.removers.get(*word) == Some(&who)) {
            assert!(self.builders.contains(&who), "{word} is still there");
        }
    }

    fn check_working_tree(&self) {
        let on_disk = sh(&self.root, "ls")
            .lines()
            .map(|path| (path.to_owned(), parse(&self.root.read(path))))
            .collect();
        assert_eq!(self.tree, on_disk);
    }
}

#[tokio::test]
async fn every_commit_holds_one_sessions_lines_and_nothing_is_lost() {
    let seeds = std::env::var("FILEWARD_TREE_SEEDS").unwrap_or("0..3".into());
    let (first, end) = seeds.split_once("..").unwrap();
    let mut counts = Counts::default();
    for seed in first.parse().unwrap()..end.parse().unwrap() {
        println!("FILEWARD_TREE_SEEDS={seed}..{}", seed + 1);
        let mut team = Team::new(seed);
        for _ in 0..STEPS {
            let who = team.rng.usize(..=PERSON);
            match team.rng.usize(..20) {
                ..13 => team.change(who).await,
                13 => {
                    let path = team.rng.choice(team.tree.keys()).unwrap();
                    println!("the person stages {path}");
                    sh(&team.root, &format!("git add {path}"));
                }
                14 if team.rng.bool() => {
                    sh(&team.root, "git add -A && git commit -q --allow-empty -m all");
                    println!("the person commits all");
                    team.builders.clear();
                    counts.by_person += 1;
                }
                _ => {
                    let committers =
                        (0..team.rng.usize(1..4)).map(|_| team.rng.usize(..SESSIONS)).collect();
                    team.commit(committers, &mut counts).await;
                    team.check_working_tree();
                }
            }
        }
    }
    println!("{counts:?}");
    let Counts { commits, shared, at_once, conflicts, by_person } = counts;
    assert!(
        [shared, at_once, conflicts, by_person].iter().all(|count| *count > 0)
            && commits > conflicts
    );
}
