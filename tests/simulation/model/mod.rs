//! What the interface promises, for calls that run one after another. It does no I/O.

mod change;
mod fork;
mod proposal;
mod undo;

use std::collections::{BTreeMap, BTreeSet};

use fileward::NamedSessions;

use self::proposal::Proposal;
pub use self::undo::Change;
use crate::call::{FILES, File, Inner, Meaning, ProposalId, Request, Setup, Turn, Who};
use crate::text::{self, Line, Matched, Text, Unmerged};

/// What a call must answer. When it has several reasons to be refused, any of them will do.
pub type Expected = Result<Done, Vec<Refusal>>;

#[derive(Debug)]
pub enum Done {
    Read {
        page: Text,
        complete: bool,
        file: File,
        version: Meaning,
    },
    /// Each file, with the meaning of its version.
    Changed(Vec<(Transition, Option<Meaning>)>),
    Status(Vec<Changed>),
    Forked {
        child: Who,
        has_partial: bool,
    },
}

#[derive(Debug)]
pub struct Refusal {
    pub code: &'static str,
    /// The version that it offers for a retry.
    pub offer: Option<(File, Box<Meaning>)>,
    /// For a conflict, the lines that its diff has to show for the offer to hold in full.
    pub unseen: Text,
    /// A dry run keeps no text, so there may be no diff from its version, and then no offer.
    pub may_offer_nothing: bool,
}

impl From<&'static str> for Refusal {
    fn from(code: &'static str) -> Self {
        Self { code, offer: None, unseen: Text::new(), may_offer_nothing: false }
    }
}

/// A file that differs from a session's stamp.
#[derive(Debug)]
pub struct Changed {
    pub file: File,
    /// Who may be named as an author.
    pub suspects: BTreeSet<&'static str>,
    pub must_name_some: bool,
}

/// Where a file was and what it held, before and after a change.
#[derive(Clone, Debug)]
pub struct Transition {
    pub before: Option<(File, Text)>,
    pub after: Option<(File, Text)>,
    /// The lines in the old and new text of its edits or hunks.
    pub named: Text,
}

impl Transition {
    pub fn files(&self) -> impl Iterator<Item = File> {
        self.before.iter().chain(&self.after).map(|side| side.0)
    }
}

#[derive(Clone)]
struct Stamp {
    text: Text,
    whole: bool,
    /// The indexes of the lines read so far, while that is not all of them.
    seen: BTreeSet<usize>,
    /// The file's age when it held `text`. After a merge it never did.
    age: Option<usize>,
}

/// What a file held at one time, and the session that made it so.
#[derive(Clone, Default)]
struct State {
    text: Option<Text>,
    by: Option<&'static str>,
}

#[derive(Clone)]
struct HeldTurn {
    holder: Who,
    at_start: BTreeMap<File, Option<Text>>,
    fresh_at_start: BTreeSet<File>,
    /// Files whose latest stamp is from this turn, and was fresh when it was made.
    stamped_inside: BTreeSet<File>,
}

impl HeldTurn {
    /// Whether all that happened to the file since this stamp is the holder's own doing.
    fn follows(&self, file: File, stamp: &Stamp) -> bool {
        self.stamped_inside.contains(file)
            || self.fresh_at_start.contains(file)
                && self.at_start[file].as_ref() == Some(&stamp.text)
    }
}

#[derive(Clone)]
pub struct Model {
    setup: Setup,
    timelines: BTreeMap<File, Vec<State>>,
    stamps: BTreeMap<(Who, File), Stamp>,
    turn: Option<HeldTurn>,
    pub history: Vec<Change>,
    pub proposals: BTreeMap<ProposalId, Proposal>,
    /// Set by a merge whose outcome the interface leaves open. Nothing after it can be judged.
    pub undecided: bool,
}

impl Model {
    pub fn new(setup: Setup) -> Self {
        Self {
            setup,
            timelines: FILES.map(|file| (file, vec![State::default()])).into(),
            stamps: BTreeMap::new(),
            turn: None,
            history: Vec::new(),
            proposals: BTreeMap::new(),
            undecided: false,
        }
    }

    pub fn text(&self, file: File) -> Option<&Text> {
        self.timelines[file][self.age(file)].text.as_ref()
    }

    /// How often the file has been changed.
    pub fn age(&self, file: File) -> usize {
        self.timelines[file].len() - 1
    }

    /// All that the file has held from this age on.
    pub fn texts_since(&self, file: File, age: usize) -> impl Iterator<Item = Option<&Text>> {
        self.timelines[file][age..].iter().map(|state| state.text.as_ref())
    }

    /// The text that a session last saw.
    pub fn view(&self, who: Who, file: File) -> Option<Text> {
        self.stamp(who, file).map(|stamp| stamp.text)
    }

    pub fn call(&mut self, who: Who, request: &Request) -> Expected {
        match request {
            Request::Read(path) => self.read(who, path.file, 1, usize::MAX),
            Request::ReadPage { path, offset, limit } => self.read(who, path.file, *offset, *limit),
            Request::Change { parts, dry_run } => {
                self.plan_change(who, parts).map(|plan| self.land(who, plan, *dry_run))
            }
            Request::Status => self.status(who),
            Request::Undo { change, dry_run } => {
                self.plan_undo(who, *change).map(|plan| self.land(who, plan, *dry_run))
            }
        }
    }

    pub fn write_from_outside(&mut self, file: File, text: Option<Text>) {
        self.put(file, text, None);
    }

    /// The session starts again, with what the store has of it.
    pub fn close_session(&mut self, who: Who) {
        match (who, self.setup.named_sessions) {
            (Who::Named(_), NamedSessions::Shared) => return,
            (Who::Named(_), NamedSessions::Exclusive) => {
                for (_, stamp) in self.stamps.iter_mut().filter(|(key, _)| key.0 == who) {
                    (stamp.whole, stamp.seen) = (false, BTreeSet::new());
                }
            }
            _ => self.stamps.retain(|key, _| key.0 != who),
        }
        for change in self.history.iter_mut().filter(|change| change.by == who) {
            change.only_by_id = true;
        }
    }

    pub fn begin_turn(&mut self, holder: Who, turn: &Turn) {
        let files = || turn.paths.iter().map(|path| path.file);
        self.turn = Some(HeldTurn {
            holder,
            at_start: files().map(|file| (file, self.text(file).cloned())).collect(),
            stamped_inside: BTreeSet::new(),
            fresh_at_start: files()
                .filter(|file| self.fresh_stamp(holder, file).is_some())
                .collect(),
        });
    }

    /// Gives what a call must answer, and nothing for the holder's own I/O.
    pub fn inside_turn(&mut self, holder: Who, inner: &Inner) -> Option<Expected> {
        match inner {
            Inner::Call(request) => return Some(self.call(holder, request)),
            Inner::Append(file, line) => {
                let mut text = self.text(file).cloned().unwrap_or_default();
                text.push(*line);
                self.put(file, Some(text), holder.label());
            }
            Inner::Remove(file) => self.put(file, None, holder.label()),
        }
        None
    }

    pub fn end_turn(&mut self) {
        let HeldTurn { holder, at_start, .. } = self.turn.clone().expect("a held turn");
        let mut transitions = Vec::new();
        for (file, before) in at_start {
            let after = self.text(file).cloned();
            self.set_stamp(holder, file, self.stamp(holder, file));
            let [before, after] = [before, after].map(|text| Some((file, text?)));
            transitions.push(Transition { before, after, named: Text::new() });
        }
        self.turn = None;
        self.record(holder, transitions, None);
    }

    fn read(&mut self, who: Who, file: File, offset: usize, limit: usize) -> Expected {
        self.require_held(file).map_err(|refusal| vec![refusal])?;
        let Some(text) = self.text(file).cloned() else {
            self.set_stamp(who, file, None);
            return Err(vec!["not_found".into()]);
        };
        if offset > text.len().max(1) {
            return Err(vec!["invalid_request".into()]);
        }
        let lines = (0..text.len()).skip(offset - 1).take(limit);
        let page: Text = lines.clone().map(|at| text[at]).collect();
        let mut stamp = self.fresh_stamp(who, file).unwrap_or(self.new_stamp(file, false));
        // On a connection, the whole read may have been another agent's.
        stamp.whole &= who.is_named();
        stamp.seen.extend(lines);
        if stamp.whole || stamp.seen.len() == text.len() {
            stamp = self.new_stamp(file, true);
        }
        stamp.age = Some(self.age(file));
        let complete = page == text;
        let version = Meaning::new(text, stamp.whole);
        self.set_stamp(who, file, Some(stamp));
        Ok(Done::Read { page, complete, file, version })
    }

    fn status(&self, who: Who) -> Expected {
        if who.label().is_none() {
            return Err(vec!["invalid_request".into()]);
        }
        let changed = |file| {
            let stamp = self.stamp(who, file).filter(|it| Some(&it.text) != self.text(file))?;
            let since = &self.timelines[file][stamp.age.map_or(0, |age| age + 1)..];
            Some(Changed {
                file,
                suspects: since.iter().filter_map(|state| state.by).collect(),
                must_name_some: since.iter().all(|state| state.by.is_some()),
            })
        };
        Ok(Done::Status(FILES.into_iter().filter_map(changed).collect()))
    }

    fn require_held(&self, file: File) -> Result<(), Refusal> {
        match &self.turn {
            Some(turn) if !turn.at_start.contains_key(file) => Err("invalid_request".into()),
            _ => Ok(()),
        }
    }

    fn put(&mut self, file: File, text: Option<Text>, by: Option<&'static str>) {
        self.timelines.entry(file).or_default().push(State { text, by });
    }

    fn merge(
        &mut self,
        base: &[Line],
        ours: &[Line],
        theirs: &[Line],
        matched: Matched,
    ) -> Option<Text> {
        let merged = text::merge(base, ours, theirs, matched);
        self.undecided |= matches!(merged, Err(Unmerged::Undecided));
        merged.ok()
    }

    fn stamp(&self, who: Who, file: File) -> Option<Stamp> {
        let stamp = self.stamps.get(&(who, file))?;
        let followed = self.turn.as_ref().is_some_and(|turn| turn.follows(file, stamp));
        match self.text(file) {
            now if followed && now != Some(&stamp.text) => now.map(|_| self.new_stamp(file, false)),
            _ => Some(stamp.clone()),
        }
    }

    fn fresh_stamp(&self, who: Who, file: File) -> Option<Stamp> {
        self.stamp(who, file).filter(|stamp| Some(&stamp.text) == self.text(file))
    }

    /// A stamp of the file as it is now.
    fn new_stamp(&self, file: File, whole: bool) -> Stamp {
        let text = self.text(file).cloned().unwrap_or_default();
        Stamp { text, whole, seen: BTreeSet::new(), age: Some(self.age(file)) }
    }

    fn set_stamp(&mut self, who: Who, file: File, stamp: Option<Stamp>) {
        let Some(stamp) = stamp.filter(|_| who.label().is_some()) else {
            self.stamps.remove(&(who, file));
            return;
        };
        let is_fresh = self.text(file) == Some(&stamp.text);
        match &mut self.turn {
            Some(turn) if is_fresh => drop(turn.stamped_inside.insert(file)),
            Some(turn) => drop(turn.stamped_inside.remove(file)),
            None => {}
        }
        self.stamps.insert((who, file), stamp);
    }
}
