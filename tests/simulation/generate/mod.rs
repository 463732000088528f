//! Turns a random number into a step that makes sense at that point of a scenario.
//!
//! A scenario is a list of such numbers, so it stays valid when some are taken out.

mod episodes;

use fastrand::Rng;
use fileward::{NamedSessions, OnStale};

use crate::call::{
    Deed, DryRun, Ending, FILES, File, Inner, Outside, PREFIXES, Part, Path, ProposalId, Request,
    Section, Setup, Step, Stopping, Turn, Version, Who, Work,
};
use crate::judge::Given;
use crate::model::Model;
use crate::text::{Line, Splice, Text};

const STEPS: usize = 500;
/// Longer texts tend to shrink.
const USUAL_LINES: usize = 6;

pub const CALLERS: [Who; 7] = [
    Who::Named("ann"),
    Who::Named("bob"),
    Who::Named("cy"),
    Who::Connection("editor"),
    Who::Connection("shell"),
    Who::Anonymous,
    Who::Stateless,
];

#[derive(Clone)]
pub struct Scenario {
    pub setup: Setup,
    /// Not in every scenario, as after a fault hidden files may stay behind.
    pub with_faults: bool,
    pub steps: Vec<u64>,
}

impl Scenario {
    pub fn new(seed: u64) -> Self {
        use NamedSessions::{Exclusive, InMemory, Shared};
        let mut rng = Rng::with_seed(seed);
        let setup = Setup {
            on_stale: pick(&mut rng, &[OnStale::Reject, OnStale::Merge]),
            named_sessions: pick(&mut rng, &[InMemory, Exclusive, Shared]),
            reap_at_once: rng.u8(..4) > 0,
            own_thread: rng.bool(),
            io_threads: pick(&mut rng, &[1, 2, 4]),
            two_instances: seed % 2 == 1,
            with_hook: seed % 3 == 1,
            by_message: seed % 5 >= 3,
        };
        Self { setup, with_faults: rng.bool(), steps: (0..STEPS).map(|_| rng.u64(..)).collect() }
    }
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

pub struct Generator {
    rng: Rng,
    setup: Setup,
    with_faults: bool,
    /// How things will stand once the calls in flight are done, unless one of them fails.
    forecast: Model,
    versions: Vec<(File, Version)>,
    /// The dry runs of the last wave that have not been applied.
    dry_runs: Vec<DryRun>,
    /// A dry run in flight is expected to succeed.
    awaits_dry_run: bool,
    /// The proposals that are expected to be open, oldest first.
    proposals: Vec<ProposalId>,
    last_proposal: ProposalId,
    /// How many system calls are set to fail.
    faults: u64,
    last_line: Line,
    /// Calls come in runs by one caller, as an agent's do.
    who: Who,
}

impl Generator {
    pub fn new(scenario: &Scenario) -> Self {
        Self {
            rng: Rng::with_seed(0),
            setup: scenario.setup,
            with_faults: scenario.with_faults,
            forecast: Model::new(scenario.setup),
            versions: Vec::new(),
            dry_runs: Vec::new(),
            awaits_dry_run: false,
            proposals: Vec::new(),
            last_proposal: 0,
            faults: 0,
            last_line: 0,
            who: CALLERS[0],
        }
    }

    /// Goes on from a settled state, with the versions that its replies gave out.
    pub fn resume(&mut self, model: &Model, given: Given) {
        self.versions.extend(given.versions);
        if std::mem::take(&mut self.awaits_dry_run) {
            self.dry_runs = given.dry_runs;
        }
        (self.forecast, self.faults) = (model.clone(), 0);
    }

    /// A new process need not hold the texts of these versions any more, which leaves open
    /// whether a call with one is merged.
    pub fn forget_versions(&mut self) {
        self.versions.clear();
        self.dry_runs.clear();
    }

    pub fn step(&mut self, number: u64) -> Step {
        self.rng.seed(number);
        if self.one_in(3) {
            self.who = pick(&mut self.rng, &CALLERS);
        }
        if let Some(step) = self.follow_up() {
            return step;
        }
        match self.rng.u16(..1000) {
            0..120 => Step::AwaitOldest,
            120..135 => Step::Settle,
            135..160 => Step::Outside(self.outside()),
            160..163 => Step::Restart,
            163..168 if self.who.label().is_some() => Step::CloseSession(self.who),
            168..200 if self.with_faults => {
                let count = pick(&mut self.rng, &[1, 1, 2, 20]);
                Step::Faults { after: self.rng.u64(..150), count }
            }
            // After a second fault a patch may be half applied, and the holder would see that.
            200..240 if self.faults <= 1 => {
                let turn = self.turn();
                self.start(Work::Turn(turn))
            }
            240..255 => Step::Cancel,
            255..265 => self.fork(),
            265..275 => self.blockade(),
            275..335 => self.propose(),
            _ => {
                let request = match self.rng.u8(..100) {
                    0..2 => Request::Status,
                    2..7 => self.undo(),
                    _ => self.request(&FILES),
                };
                let succeeds = self.forecast.call(self.who, &request).is_ok();
                self.awaits_dry_run |=
                    succeeds && matches!(request, Request::Change { dry_run: true, .. });
                self.start(Work::Call(request))
            }
        }
    }

    /// Goes on with something that was begun. Soon, as a few more calls mostly make it stale.
    fn follow_up(&mut self) -> Option<Step> {
        if self.awaits_dry_run && self.one_in(2) {
            return Some(Step::Settle);
        }
        if !self.dry_runs.is_empty() && self.one_in(3) {
            let shown = self.dry_runs.pop()?;
            self.who = shown.who;
            let _ = self.forecast.call(self.who, &shown.for_real());
            return Some(self.start(Work::Apply(shown)));
        }
        self.proposals.retain(|id| self.forecast.proposals.contains_key(id));
        if self.proposals.is_empty() || !self.one_in(5) {
            return None;
        }
        let id = self.proposals.pop()?;
        let proposal = self.forecast.proposals.remove(&id)?;
        if self.one_in(8) {
            return Some(Step::TurnDown(id));
        }
        self.who = proposal.by;
        let commit = Work::Commit { id, is_undo: proposal.is_undo() };
        let _ = self.forecast.commit(proposal);
        Some(self.start(commit))
    }

    fn propose(&mut self) -> Step {
        let mut request = match self.rng.u8(..6) {
            0 => self.undo(),
            1..3 => self.change(2),
            _ => self.change(1),
        };
        if let Request::Change { dry_run, .. } | Request::Undo { dry_run, .. } = &mut request {
            *dry_run = false;
        }
        self.last_proposal += 1;
        self.proposals.push(self.last_proposal);
        let _ = self.forecast.propose(self.who, self.last_proposal, &request);
        self.start(Work::Propose(self.last_proposal, request))
    }

    pub fn expect_faults(&mut self, count: u64) {
        self.faults = count;
    }

    fn start(&mut self, work: Work) -> Step {
        let stopping = self.stopping();
        // Only its reply tells whether a fault hit a call, or whether it was stopped.
        let dropped =
            self.faults == 0 && stopping.is_none() && self.one_in(12) && !work.may_be_overtaken();
        Step::Start { who: self.who, work, stopping, dropped }
    }

    fn stopping(&mut self) -> Option<Stopping> {
        Some(match self.rng.u8(..64) {
            0 => Stopping::Before,
            1..3 => Stopping::RightAfter,
            3..7 => Stopping::Later,
            7..10 => Stopping::Timeout { micros: pick(&mut self.rng, &[0, 100, 1000, 10_000]) },
            _ => return None,
        })
    }

    fn one_in(&mut self, count: u8) -> bool {
        self.rng.u8(..count) == 0
    }

    fn line(&mut self) -> Line {
        self.last_line += 1;
        self.last_line
    }

    fn new_text(&mut self) -> Text {
        (0..self.rng.usize(1..=USUAL_LINES)).map(|_| self.line()).collect()
    }

    fn splice(&mut self, text: &[Line]) -> Splice {
        let old = self.rng.choice(text).copied().unwrap_or_else(|| self.line());
        let new = match self.rng.usize(..text.len().max(USUAL_LINES)) {
            0 => vec![old, self.line()],
            1 => vec![self.line(), old],
            2..5 => vec![self.line()],
            _ => Vec::new(),
        };
        Splice { old, new }
    }

    fn altered(&mut self, text: &[Line]) -> Text {
        self.splice(text).apply(text).unwrap_or_else(|_| self.new_text())
    }

    fn path(&mut self, file: File) -> Path {
        Path { prefix: pick(&mut self.rng, &PREFIXES), file }
    }

    fn shuffled(&mut self, files: &[File]) -> Vec<Path> {
        let mut paths: Vec<_> = files.iter().map(|file| self.path(file)).collect();
        self.rng.shuffle(&mut paths);
        paths
    }

    fn request(&mut self, files: &[File]) -> Request {
        let mut paths = self.shuffled(files);
        let path = paths[paths.len() - 1];
        let unread = self.forecast.view(self.who, path.file).is_none();
        let count = match self.rng.u8(..100) {
            0..20 => return Request::Read(path),
            20..30 => {
                let (offset, limit) = (pick(&mut self.rng, &[1, 1, 3, 4]), self.rng.usize(1..8));
                return Request::ReadPage { path, offset, limit };
            }
            30..55 if unread && self.who.label().is_some() => return Request::Read(path),
            30..90 => 1,
            _ => self.rng.usize(2..=3),
        };
        let mut parts = Vec::new();
        while parts.len() < count
            && let Some(path) = paths.pop()
        {
            let as_section = if count == 1 { self.one_in(6) } else { !self.one_in(5) };
            parts.push(self.part(path, as_section, &mut paths));
        }
        parts.sort_by_key(|part| !matches!(part.deed, Deed::Section(_)));
        // Deletions and moves are rare, and their dry runs have versions of their own kind.
        let leaves = parts.iter().any(|part| {
            matches!(
                part.deed,
                Deed::Section(Section::Delete | Section::Update { to: Some(_), .. })
            )
        });
        Request::Change { parts, dry_run: self.one_in(if leaves { 2 } else { 12 }) }
    }

    fn change(&mut self, min_parts: usize) -> Request {
        loop {
            let request = self.request(&FILES);
            if matches!(&request, Request::Change { parts, .. } if parts.len() >= min_parts) {
                return request;
            }
        }
    }

    fn part(&mut self, path: Path, as_section: bool, unused: &mut Vec<Path>) -> Part {
        let now = self.forecast.text(path.file).cloned();
        let version = self.version(path.file);
        let meaning = version.as_ref().map(|version| &version.meaning);
        let believed = (meaning.map(|meaning| meaning.text.clone()))
            .or_else(|| self.forecast.view(self.who, path.file))
            .filter(|_| !self.one_in(10));
        let text = believed.or(now.clone()).unwrap_or_default();
        let deed = match (as_section, self.rng.u8(..20)) {
            (true, roll) if roll == 0 || now.is_none() && roll < 16 => {
                Deed::Section(Section::Add(self.new_text()))
            }
            (true, 1..4) => Deed::Section(Section::Delete),
            (true, roll) => {
                let is_free = |to: &Path| roll == 4 || self.forecast.text(to.file).is_none();
                let to = unused.pop_if(|to| is_free(to));
                let hunk = (to.is_none() || self.rng.bool()).then(|| self.splice(&text));
                Deed::Section(Section::Update { hunk, to })
            }
            (false, roll) if roll == 0 || text.is_empty() && roll < 8 => {
                Deed::Fill(self.new_text())
            }
            (false, 1..10) => {
                Deed::Edit((0..self.rng.usize(1..=2)).map(|_| self.splice(&text)).collect())
            }
            (false, 10..16) => Deed::Write(match meaning.and_then(|it| it.refused.clone()) {
                Some(refused) if self.rng.bool() => refused,
                _ if self.one_in(12) => text,
                _ => self.altered(&text),
            }),
            (false, 16) => Deed::Update(self.line()),
            (false, 17) if self.rng.bool() => Deed::Panic,
            (false, _) => Deed::Append(self.line()),
        };
        let takes_version = matches!(
            deed,
            Deed::Edit(_)
                | Deed::Write(_)
                | Deed::Section(Section::Delete | Section::Update { hunk: Some(_), .. })
        );
        Part { path, deed, version: version.filter(|_| takes_version) }
    }

    /// At times one of the file's latest versions. Callers with no named session need them more.
    fn version(&mut self, file: File) -> Option<Version> {
        let wanted = self.one_in(if self.who.is_named() { 6 } else { 2 });
        // As after a restart, another instance need not hold a version's text.
        let is_own = |version: &Version| {
            self.setup.is_second(version.given_to) == self.setup.is_second(self.who)
        };
        let mut newest_first =
            self.versions.iter().rev().filter(|known| known.0 == file && is_own(&known.1));
        let known = newest_first.nth(pick(&mut self.rng, &[0, 0, 1, 2])).filter(|_| wanted)?;
        Some(known.1.clone())
    }

    fn undo(&mut self) -> Request {
        let mut ids = self.forecast.history.iter().rev().filter_map(|change| change.id);
        let by_id = self.rng.u8(..8) < if self.who.is_named() { 3 } else { 7 };
        let change = ids.nth(self.rng.usize(..4)).filter(|_| by_id);
        Request::Undo { change, dry_run: self.one_in(10) }
    }

    fn turn(&mut self) -> Turn {
        let mut paths = self.shuffled(&FILES);
        paths.truncate(self.rng.usize(1..=3));
        let held: Vec<_> = paths.iter().map(|path| path.file).collect();
        let endings = [Ending::Return, Ending::Return, Ending::Fail, Ending::Panic];
        let mut turn = Turn { paths, inner: Vec::new(), ending: pick(&mut self.rng, &endings) };
        self.forecast.begin_turn(self.who, &turn);
        for _ in 0..self.rng.usize(..6) {
            let inner = match self.rng.u8(..16) {
                0 => Inner::Remove(pick(&mut self.rng, &held)),
                1..5 => Inner::Append(pick(&mut self.rng, &held), self.line()),
                5 => Inner::Call(self.request(&FILES)),
                _ => Inner::Call(self.request(&held)),
            };
            self.forecast.inside_turn(self.who, &inner);
            turn.inner.push(inner);
        }
        self.forecast.end_turn();
        turn
    }

    fn outside(&mut self) -> Outside {
        let file = pick(&mut self.rng, &FILES);
        let now = self.forecast.text(file).cloned();
        let text = match self.rng.u8(..8) {
            0 => None,
            1 => now,
            2 => {
                let age = self.forecast.age(file).saturating_sub(self.rng.usize(1..4));
                self.forecast.texts_since(file, age).next().flatten().cloned()
            }
            _ => Some(self.altered(&now.unwrap_or_default())),
        };
        let during_update = self.one_in(3).then(|| self.line());
        let other = pick(&mut self.rng, &FILES);
        let has_other = during_update.is_some() && other != file;
        let beside = (has_other && self.rng.bool()).then(|| (other, self.line()));
        Outside { file, text, during_update, beside }
    }
}
