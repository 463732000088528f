//! Compares what fileward answered, wrote and recorded with what the model says.

mod shown;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use fileward::{Action, Error, FileResult, NamedSessions, Result};
use fileward_core::test_hooks::Step;

use crate::call::{
    DryRun, Ending, FILES, File, Inner, Meaning, ProposalId, Request, Setup, Turn, Version, Who,
    Work,
};
use crate::client::Brake;
use crate::faults::CAUSE;
use crate::model::{Change, Done, Expected, Model, Transition};
use crate::perform::Reply;
use crate::text::{Text, render};
use crate::tree::Tree;

/// Why a scenario ends early.
pub enum Stop {
    Mismatch(String),
    /// See [`Model::undecided`].
    Undecided,
}

pub type Verdict = Result<(), Stop>;

/// How many calls had each outcome.
pub type Tally = BTreeMap<&'static str, u64>;

macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err(Stop::Mismatch(format!($($message)+)));
        }
    };
}
pub(crate) use ensure;

/// A call that has ended.
pub struct Observed {
    pub who: Who,
    pub work: Work,
    /// `None` if its future was dropped.
    pub answer: Option<Result<Reply>>,
    /// What the files that it changed held just after the answer.
    pub on_disk: Vec<(File, Option<String>)>,
    pub brake: Option<Brake>,
    /// The code that it has to end in, as it was stopped before it could run.
    pub must_stop: Option<&'static str>,
    /// The code that it may end in, as it was stopped before its answer came.
    pub may_stop: Option<&'static str>,
}

impl Observed {
    pub fn new(who: Who, work: Work, brake: Option<Brake>) -> Self {
        let must_stop = brake.as_ref().and_then(Brake::must_stop);
        Self { who, work, answer: None, on_disk: Vec::new(), brake, must_stop, may_stop: None }
    }

    /// For a turn, that of the turn itself.
    pub fn error_code(&self) -> Option<&'static str> {
        match self.answer.as_ref()? {
            Err(error) | Ok(Reply::Turn(Err(error), _)) => Some(error.code()),
            Ok(_) => None,
        }
    }
}

/// What replies gave out for later calls to pass back.
#[derive(Clone, Default)]
pub struct Given {
    pub versions: Vec<(File, Version)>,
    pub dry_runs: Vec<DryRun>,
}

#[derive(Clone)]
pub struct Judge {
    pub model: Model,
    pub tally: Tally,
    /// How often each situation came about that the test is meant to reach.
    pub events: Tally,
    /// Since this was last emptied.
    pub given: Given,
    meanings: HashMap<String, Meaning>,
    proposed_diffs: HashMap<ProposalId, String>,
    named_sessions: NamedSessions,
    /// The failed system calls that no refusal has been put down to. Each fails at most one call.
    spare_faults: usize,
    any_fault: bool,
    /// A fault has ever kept a file from being removed, which may be a note of an unrecorded change.
    may_have_note: bool,
    /// Whose call is being judged.
    caller: Who,
    /// That call's [`Observed::may_stop`], which holds for the calls inside a turn too.
    may_stop: Option<&'static str>,
}

impl Judge {
    pub fn new(setup: Setup) -> Self {
        Self {
            model: Model::new(setup),
            tally: Tally::new(),
            events: Tally::new(),
            given: Given::default(),
            meanings: HashMap::new(),
            proposed_diffs: HashMap::new(),
            named_sessions: setup.named_sessions,
            spare_faults: 0,
            any_fault: false,
            may_have_note: false,
            caller: Who::Anonymous,
            may_stop: None,
        }
    }

    /// Judges calls that were in flight together, in the order that they were made. `listed` is
    /// the newest part of the history, and has at least their changes.
    pub fn wave(
        &mut self,
        calls: &[Observed],
        mut listed: Vec<fileward::Change>,
        faults: &[Step],
    ) -> Verdict {
        (self.spare_faults, self.any_fault) = (faults.len(), !faults.is_empty());
        self.may_have_note |= faults.contains(&Step::Remove);
        let newest_known = self.model.history.iter().filter_map(|change| change.id).max();
        listed.retain(|change| Some(change.id) > newest_known);
        let mut sightings = Vec::new();
        for call in calls {
            (self.caller, self.may_stop) = (call.who, call.may_stop);
            self.call(call, &mut listed).map_err(|stop| match stop {
                Stop::Mismatch(what) => Stop::Mismatch(format!(
                    "{:?} {:?}\n{what}\nanswer: {:?}\nfailed system calls: {faults:?}",
                    call.who, call.work, call.answer
                )),
                undecided => undecided,
            })?;
            sightings.extend(call.on_disk.iter().map(|it| (call, it, self.model.age(it.0))));
        }
        ensure!(listed.is_empty(), "no call made these changes: {listed:?}, with {faults:?}");

        // A patch that a fault takes back is visible for a moment.
        for (call, (file, seen), age) in sightings.into_iter().filter(|_| faults.is_empty()) {
            let mut later = self.model.texts_since(file, age);
            ensure!(
                later.any(|text| text.map(|text| render(text)) == *seen),
                "{:?} was answered while {file} held {seen:?}, which is without its change",
                call.work
            );
        }
        Ok(())
    }

    pub fn files(&self, tree: &Tree) -> Verdict {
        for file in FILES {
            let (found, expected) = (tree.read(file), self.model.text(file).map(|it| render(it)));
            ensure!(found == expected, "{file} holds {found:?} and should hold {expected:?}");
        }
        Ok(())
    }

    pub fn whole_history(&self, listed: &[fileward::Change]) -> Verdict {
        let found: BTreeSet<_> = listed.iter().map(|it| (Some(it.id), it.undone)).collect();
        let expected = self.model.history.iter().map(|it| (it.id, it.undone)).collect();
        let differing: Vec<_> = found.symmetric_difference(&expected).collect();
        ensure!(differing.is_empty(), "the history differs in (id, undone): {differing:?}");
        Ok(())
    }

    fn call(&mut self, call: &Observed, listed: &mut Vec<fileward::Change>) -> Verdict {
        let (answer, recorded) = (call.answer.as_ref(), self.model.history.len());
        if let Some(code) = call.must_stop {
            ensure!(call.error_code() == Some(code), "expected {code}: it could not have run");
        } else if let Some(code) = call.may_stop {
            self.note(match code {
                _ if call.error_code() != Some(code) => "stopped: too late",
                "cancelled" => "stopped: cancelled in flight",
                _ => "stopped: timed out in flight",
            });
        }
        match &call.work {
            Work::Turn(turn) => self.turn(call.who, turn, answer)?,
            _ if self.is_hit(answer.and_then(|it| it.as_ref().err()))? => {}
            Work::Call(request) => {
                let expected = self.model.call(call.who, request);
                self.answer(expected, answer)?;
                if let (Request::Change { parts, dry_run: true }, Some(Ok(Reply::Files(shown)))) =
                    (request, answer)
                {
                    self.remember_dry_run(parts, shown);
                }
            }
            Work::Apply(shown) => self.apply(shown, answer)?,
            Work::Propose(id, request) => self.propose(*id, request, answer)?,
            Work::Commit { id, .. } => self.commit(*id, answer)?,
            Work::Fork(child) => {
                let expected = self.model.fork(call.who, *child);
                self.answer(expected, answer)?;
            }
        }
        let id = match self.model.history.get(recorded) {
            Some(change) => Some(self.take_entry(change, listed)?),
            None => None,
        };
        if let Some(change) = self.model.history.get_mut(recorded) {
            change.id = id;
        }
        if let Some(Ok(Reply::Files(result))) = answer {
            ensure!(result.change == id, "expected the change id {id:?}");
        }
        Ok(())
    }

    /// Whether the call was stopped, or a fault failed it. It must then have had no effect.
    fn is_hit(&mut self, error: Option<&Error>) -> Result<bool, Stop> {
        if let Some(code) = self.may_stop.filter(|code| error.map(Error::code) == Some(code)) {
            self.count(code);
            return Ok(true);
        }
        let hit = matches!(error, Some(Error::Io(detail)) if detail.message.contains(CAUSE));
        if hit {
            ensure!(self.spare_faults > 0, "more calls failed than system calls");
            self.spare_faults -= 1;
            self.count("hit by a fault");
        }
        let is_unsure =
            error.is_some_and(|it| it.to_string().contains("may be missing from the history"));
        Ok(hit || (is_unsure && self.may_have_note))
    }

    fn turn(&mut self, who: Who, turn: &Turn, answer: Option<&Result<Reply>>) -> Verdict {
        let mut answers = [].iter();
        if let Some(Ok(Reply::Turn(ended, inner))) = answer {
            if self.is_hit(ended.as_ref().err())? {
                ensure!(inner.is_empty(), "a turn that was refused has run");
                return Ok(());
            }
            let expected = match turn.ending {
                Ending::Return => None,
                Ending::Fail => Some("invalid_request"),
                Ending::Panic => Some("io"),
            };
            ensure!(ended.as_ref().err().map(Error::code) == expected, "expected {expected:?}");
            answers = inner.iter();
        }
        self.count("turn");
        self.model.begin_turn(who, turn);
        for inner in &turn.inner {
            let answer = if matches!(inner, Inner::Call(_)) { answers.next() } else { None };
            if !self.is_hit(answer.and_then(|it| it.as_ref().err()))?
                && let Some(expected) = self.model.inside_turn(who, inner)
            {
                self.answer(expected, answer)?;
            }
        }
        self.model.end_turn();
        Ok(())
    }

    fn answer(&mut self, expected: Expected, answer: Option<&Result<Reply>>) -> Verdict {
        if self.model.undecided {
            return Err(Stop::Undecided);
        }
        self.count(match answer {
            None => "dropped",
            Some(Err(error)) => error.code(),
            Some(Ok(Reply::Files(result))) if is_merged(&result.notices) => "merged",
            Some(Ok(Reply::Files(_))) => "changed",
            Some(Ok(Reply::Status(_))) => "status",
            Some(Ok(Reply::Proposed(_))) => "proposed",
            Some(Ok(Reply::Forked(_))) => "forked",
            Some(Ok(_)) => "read",
        });
        ensure!(answer.is_none_or(|it| self.fits(&expected, it)), "expected: {expected:?}");
        Ok(())
    }

    fn fits(&mut self, expected: &Expected, answer: &Result<Reply>) -> bool {
        match (expected, answer) {
            (Ok(Done::Read { page, complete, file, version }), Ok(Reply::Read(read))) => {
                (&*read.path, &read.content, read.complete) == (*file, &render(page), *complete)
                    && read.total_lines == version.text.len() as u64
                    && self.learn(file, Some(&read.version), version)
            }
            (Ok(Done::Changed(files)), Ok(Reply::Files(result))) => {
                files.len() == result.files.len()
                    && files.iter().all(|(transition, version)| {
                        let found = result.files.iter().find(|it| describes(it, transition));
                        found.is_some_and(|found| match version {
                            Some(version) => {
                                // A dry run's version is of the file where it still is.
                                let mut files = transition.files();
                                let file = if version.shown_on.is_some() {
                                    files.next()
                                } else {
                                    files.last()
                                };
                                file.is_some_and(|it| {
                                    self.learn(it, found.version.as_ref(), version)
                                })
                            }
                            None => found.version.is_none(),
                        })
                    })
            }
            (Ok(Done::Changed(files)), Ok(Reply::Proposed(proposed))) => {
                shown::shows(&proposed.files, files.iter().map(|file| &file.0))
            }
            (Ok(Done::Forked { child, has_partial }), Ok(Reply::Forked(name))) => {
                if *has_partial {
                    self.note(match self.named_sessions {
                        NamedSessions::Exclusive => "fork: partial read, exclusive",
                        NamedSessions::Shared => "fork: partial read, shared",
                        _ => "fork: partial read, in memory",
                    });
                }
                name.as_deref() == child.label()
            }
            (Ok(Done::Changed(_)), Err(Error::NotDurable(_))) => self.any_fault,
            (Ok(Done::Status(files)), Ok(Reply::Status(status))) => {
                files.len() == status.changed.len()
                    && files.iter().zip(&status.changed).all(|(expected, found)| {
                        let mut named = found.by.iter().flat_map(|by| by.split(", "));
                        found.path == expected.file
                            && named.all(|name| expected.suspects.contains(label(name)))
                            && (found.by.is_some() || !expected.must_name_some)
                    })
            }
            (Err(refusals), Err(error)) => refusals.iter().any(|refusal| {
                let detail = error.detail();
                // A caller that is shown only a part of the other change may not replace the file.
                let diff = detail.diff.as_deref().unwrap_or("");
                let shows_all = refusal.unseen.iter().all(|line| diff.contains(&render(&[*line])));
                let offer = refusal.offer.clone().filter(|it| shows_all || it.1.refused.is_none());
                let offer =
                    offer.filter(|_| !refusal.may_offer_nothing || detail.version.is_some());
                refusal.code == error.code()
                    && offer.map_or(detail.version.is_none(), |(file, mut offer)| {
                        offer.whole &= shows_all;
                        detail.path.as_deref() == Some(file)
                            // A write that is repeated has been shown its diff before.
                            && (detail.diff.is_some() || offer.refused.is_some())
                            && self.learn(file, detail.version.as_ref(), &offer)
                    })
            }),
            _ => false,
        }
    }

    /// Notes what a version stands for. False if it is missing, or has stood for something else.
    fn learn(&mut self, file: File, token: Option<&String>, meaning: &Meaning) -> bool {
        // Of two orders of a race, at times only the hashes in a version tell the true one.
        let hash = |text: &Text| blake3::hash(render(text).as_bytes()).to_hex()[..16].to_owned();
        let has_hashes = |token: &&String| match &meaning.shown_on {
            None => token.starts_with(&hash(&meaning.text)),
            Some(None) => true,
            Some(Some(now)) => {
                token.starts_with(&hash(&meaning.text)) && token.ends_with(&hash(now))
            }
        };
        let Some(token) = token.filter(has_hashes) else { return false };
        self.given.versions.push((
            file,
            Version {
                token: token.clone(),
                meaning: meaning.clone(),
                given_to: self.caller,
                is_under_destination: false,
            },
        ));
        self.meanings.entry(token.clone()).or_insert_with(|| meaning.clone()) == meaning
    }

    /// The id of a change, which must be the oldest unclaimed entry on any of its files.
    fn take_entry(&self, change: &Change, listed: &mut Vec<fileward::Change>) -> Result<u64, Stop> {
        let files: BTreeSet<_> = change.transitions.iter().flat_map(Transition::files).collect();
        let oldest = listed.iter().rposition(|it| it.paths.iter().any(|it| files.contains(&**it)));
        let entry = oldest.map(|at| listed.remove(at));
        let undoes = change.undoes.and_then(|index| self.model.history[index].id);
        let is_right = |entry: &&fileward::Change| {
            entry.paths.iter().map(String::as_str).collect::<BTreeSet<_>>() == files
                && (entry.by.as_deref().map(label), entry.undoes) == (change.by.label(), undoes)
        };
        let mismatch = || Stop::Mismatch(format!("the history has {entry:?} for {change:?}"));
        entry.as_ref().filter(is_right).map(|entry| entry.id).ok_or_else(mismatch)
    }

    fn count(&mut self, outcome: &'static str) {
        *self.tally.entry(outcome).or_default() += 1;
    }

    pub fn note(&mut self, event: &'static str) {
        *self.events.entry(event).or_default() += 1;
    }
}

fn is_merged(notices: &[String]) -> bool {
    notices.iter().any(|it| it.contains("merged"))
}

/// A session's name without the suffix that a connection gets.
fn label(name: &str) -> &str {
    name.split_once('-').map_or(name, |(label, _)| label)
}

fn describes(result: &FileResult, Transition { before, after, .. }: &Transition) -> bool {
    let expected = match (before, after) {
        (Some((from, _)), Some((to, _))) if from != to => (*to, Action::Move, Some(*from)),
        (Some(_), Some((file, _))) => (*file, Action::Update, None),
        (None, Some((file, _))) => (*file, Action::Add, None),
        (Some((file, _)), None) => (*file, Action::Delete, None),
        (None, None) => return false,
    };
    // The old lines and the added ones are the new lines and the removed ones.
    let [old, new] = [(before, "+"), (after, "-")].map(|(side, mark)| {
        let text = side.as_ref().map(|side| render(&side.1)).unwrap_or_default();
        let marked = result.diff.lines().filter_map(|line| line.strip_prefix(mark));
        let all = text.lines().chain(marked.filter(|line| line.starts_with("line")));
        let mut lines: Vec<_> = all.map(String::from).collect();
        lines.sort_unstable();
        lines
    });
    (&*result.path, result.action, result.from.as_deref()) == expected && old == new
}
