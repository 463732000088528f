//! Runs one scenario against the real actors.

mod episodes;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use fileward::{CancellationToken, Fileward, HistoryRequest, Proposal};
use tempfile::TempDir;

use self::episodes::take;
use crate::call::{
    Deed, FILES, File, Outside, Part, Path, ProposalId, Request, Setup, Step, Stopping, Who, Work,
};
use crate::client::{Brake, Client};
use crate::faults::Faults;
use crate::generate::{CALLERS, Generator, Scenario};
use crate::judge::{Judge, Observed, Stop, Tally, Verdict, ensure};
use crate::perform::{self, Answer, Reply};
use crate::tree::Tree;

/// Turns a hang into a failure. A scenario takes a fraction of a second.
const WATCHDOG: Duration = Duration::from_secs(120);

pub struct Run {
    pub verdict: Verdict,
    /// The steps up to the verdict.
    pub steps: Vec<Step>,
    pub tally: Tally,
    pub events: Tally,
}

pub fn run(scenario: &Scenario) -> Run {
    // In memory where possible: syncs would take most of the time, and no power is cut here.
    let scratch = TempDir::new_in("/dev/shm").or_else(|_| TempDir::new()).unwrap();
    actix::System::new().block_on(async {
        let mut driver = Driver::new(scenario, Tree::new(scratch.path()));
        let verdict = tokio::time::timeout(WATCHDOG, driver.play(scenario)).await;
        let verdict = verdict.unwrap_or_else(|_| Err(Stop::Mismatch("a call hangs".into())));
        let reviews = driver.reviews.load(Relaxed);
        driver.judge.events.extend((reviews > 0).then_some(("passed the hook", reviews)));
        Run { verdict, steps: driver.steps, tally: driver.judge.tally, events: driver.judge.events }
    })
}

type Clients = BTreeMap<Who, Client>;

fn open(
    setup: Setup,
    with_faults: bool,
    tree: &Tree,
    faults: &Arc<Faults>,
    reviews: &Arc<AtomicU64>,
) -> Clients {
    let mut builder = Fileward::builder(tree.root())
        .on_stale(setup.on_stale)
        .named_sessions(setup.named_sessions)
        .own_thread(setup.own_thread)
        .io_threads(setup.io_threads)
        .probe(faults.clone());
    if setup.reap_at_once {
        builder = builder.max_idle_actors(0).idle_time(Duration::ZERO);
    }
    if with_faults {
        // The model has no store that fails, and an idle one would be reopened under the faults.
        builder = builder.idle_time(WATCHDOG);
    }
    let build = || {
        let ward = builder.clone().build().unwrap();
        if setup.with_hook { with_accepting_hook(&ward, reviews.clone()) } else { ward }
    };
    let first = build();
    let second = if setup.two_instances { build() } else { first.clone() };
    let handle = |who, ward: &Fileward| match who {
        Who::Named(name) => ward.session(name).unwrap(),
        Who::Connection(label) => ward.connection(label),
        Who::Anonymous => ward.clone(),
        Who::Stateless => ward.stateless(),
    };
    let instance = |who| if setup.is_second(who) { &second } else { &first };
    CALLERS.map(|who| (who, Client::new(handle(who, instance(who)), setup.by_message))).into()
}

fn with_accepting_hook(ward: &Fileward, reviews: Arc<AtomicU64>) -> Fileward {
    ward.with_hook(move |_| {
        reviews.fetch_add(1, Relaxed);
        async {
            tokio::task::yield_now().await;
            fileward::Verdict::Accept
        }
    })
}

struct Driver {
    setup: Setup,
    with_faults: bool,
    tree: Tree,
    faults: Arc<Faults>,
    /// How many files the hook has seen.
    reviews: Arc<AtomicU64>,
    clients: Clients,
    /// The open ones, each with the brake of the handle that made it.
    proposals: BTreeMap<ProposalId, (Proposal, Option<Brake>)>,
    /// The sessions that may have stamps from a connection, whose texts are only in memory.
    heirs: BTreeSet<Who>,
    /// For the next [`Step::Cancel`].
    tokens: Vec<CancellationToken>,
    generator: Generator,
    judge: Judge,
    steps: Vec<Step>,
    /// The calls since the last settling, in the order that they were made.
    wave: Vec<Observed>,
    /// By index into the wave.
    unanswered: VecDeque<(usize, Answer)>,
}

impl Driver {
    fn new(scenario: &Scenario, tree: Tree) -> Self {
        let (faults, reviews) = Default::default();
        Self {
            setup: scenario.setup,
            with_faults: scenario.with_faults,
            clients: open(scenario.setup, scenario.with_faults, &tree, &faults, &reviews),
            proposals: BTreeMap::new(),
            heirs: BTreeSet::new(),
            tokens: Vec::new(),
            reviews,
            tree,
            faults,
            generator: Generator::new(scenario),
            judge: Judge::new(scenario.setup),
            steps: Vec::new(),
            wave: Vec::new(),
            unanswered: VecDeque::new(),
        }
    }

    async fn play(&mut self, scenario: &Scenario) -> Verdict {
        for number in &scenario.steps {
            let step = self.generator.step(*number);
            self.steps.push(step.clone());
            self.take(step).await?;
        }
        self.settle().await?;
        let listed = self.history(self.judge.model.history.len() + 1).await?;
        self.judge.whole_history(&listed)?;
        self.shut_down().await;
        let left = self.tree.hidden_siblings();
        ensure!(scenario.with_faults || left.is_empty(), "left behind: {left:?}");
        Ok(())
    }

    async fn take(&mut self, step: Step) -> Verdict {
        match step {
            Step::Start { who, work, stopping, dropped } => {
                if let Work::Commit { id, .. } = work
                    && !self.has_proposal(id).await
                {
                    return Ok(());
                }
                let joins_late = work.may_be_overtaken();
                // Calls to two instances have no order, so either they race as a pair, or they wait.
                if self
                    .wave
                    .last()
                    .is_some_and(|last| self.setup.is_second(last.who) != self.setup.is_second(who))
                {
                    let is_pair = self.wave.len() == 1 && self.unanswered.len() == 1;
                    if is_pair && !dropped && !joins_late {
                        self.start(who, work, stopping, false);
                        return self.settle().await;
                    }
                    self.settle().await?;
                }
                self.start(who, work, stopping, dropped);
                if joins_late {
                    self.await_call(VecDeque::pop_back).await;
                }
            }
            Step::Cancel => self.cancel(),
            Step::TurnDown(id) => {
                if self.has_proposal(id).await {
                    self.proposals.remove(&id);
                    self.judge.note("proposal: turned down");
                }
            }
            Step::Fork(fork) => self.fork(fork).await?,
            Step::Blockade(blockade) => self.blockade(blockade).await?,
            Step::AwaitOldest => self.await_call(VecDeque::pop_front).await,
            Step::Settle => self.settle().await?,
            Step::Outside(outside) => self.change_from_outside(outside).await?,
            Step::Faults { after, count } => {
                self.settle().await?;
                // A fault while the store is opened would cost the history, which is not modelled.
                self.clients[&Who::Stateless]
                    .ward
                    .history(HistoryRequest::new().limit(1))
                    .await
                    .unwrap();
                if !self.judge.model.history.is_empty() {
                    self.faults.arm(after, count);
                    self.generator.expect_faults(count);
                }
            }
            Step::CloseSession(who) => self.close_session(who).await?,
            Step::Restart => {
                self.shut_down().await;
                self.clients =
                    open(self.setup, self.with_faults, &self.tree, &self.faults, &self.reviews);
                self.settle().await?;
                self.proposals.clear();
                CALLERS.into_iter().for_each(|who| self.judge.model.close_session(who));
                self.resume();
                // Whether a change is merged from a text that may be lost is left open.
                for who in std::mem::take(&mut self.heirs) {
                    self.read_all(who);
                    self.settle().await?;
                }
                self.generator.forget_versions();
            }
        }
        Ok(())
    }

    async fn shut_down(&self) {
        for who in [Who::Anonymous, Who::Stateless] {
            self.clients[&who].ward.shutdown().await;
        }
    }

    async fn close_session(&mut self, who: Who) -> Verdict {
        self.settle().await?;
        self.clients[&who].ward.close_session();
        self.judge.model.close_session(who);
        self.resume();
        Ok(())
    }

    fn start(&mut self, who: Who, work: Work, stopping: Option<Stopping>, dropped: bool) {
        let token = CancellationToken::new();
        let own = stopping.map(|stopping| match stopping {
            Stopping::Timeout { micros } => Brake::Timeout(Duration::from_micros(micros)),
            _ => Brake::Token(token.clone()),
        });
        if matches!(stopping, Some(Stopping::Before)) {
            token.cancel();
        }
        let (proposal, inherited) = match &work {
            Work::Commit { id, .. } => self.proposals.remove(id).unzip(),
            _ => (None, None),
        };
        // A commit is a call of the handle that proposed, so that handle's brake stops it too.
        let inherited = inherited.flatten();
        let own = own.filter(|_| inherited.is_none());
        let client = &self.clients[&who].with_brake(own.clone());
        let call = Observed::new(who, work, own.or(inherited));
        let answer = match &call.work {
            Work::Call(request) => perform::call(client, request),
            Work::Apply(shown) => perform::call(client, &shown.for_real()),
            Work::Propose(_, request) => perform::propose(client, request),
            Work::Commit { .. } => perform::commit(client, proposal.expect("an open proposal")),
            Work::Fork(child) => perform::fork(client, *child),
            Work::Turn(turn) => perform::turn(client, &self.tree, turn.clone()),
        };
        match stopping {
            Some(Stopping::RightAfter) => token.cancel(),
            Some(Stopping::Later) => self.tokens.push(token),
            _ => {}
        }
        if client.is_by_message() && !matches!(call.work, Work::Turn(_)) {
            self.judge.note("sent as a message");
        }
        if call.must_stop == Some("cancelled") {
            self.judge.note("stopped: cancelled before the call");
        }
        let answer = (!dropped || call.brake.is_some()).then_some(answer);
        self.track(call, answer);
    }

    fn track(&mut self, call: Observed, answer: Option<Answer>) {
        self.unanswered.extend(answer.map(|answer| (self.wave.len(), answer)));
        self.wave.push(call);
    }

    fn read_all(&mut self, who: Who) {
        for file in FILES {
            self.start(who, Work::Call(Request::Read(Path { prefix: "", file })), None, false);
        }
    }

    fn cancel(&mut self) {
        self.tokens.drain(..).for_each(|token| token.cancel());
    }

    /// Waits for that call alone, and says whether it gave a proposal that is still open.
    async fn has_proposal(&mut self, id: ProposalId) -> bool {
        let is_meant = |call: &Observed| matches!(call.work, Work::Propose(it, _) if it == id);
        let index = self.wave.iter().position(is_meant);
        self.await_call(|all| take(all, |it| Some(it) == index)).await;
        self.proposals.contains_key(&id)
    }

    async fn await_call<F>(&mut self, choose: F)
    where
        F: FnOnce(&mut VecDeque<(usize, Answer)>) -> Option<(usize, Answer)>,
    {
        let Some((index, answer)) = choose(&mut self.unanswered) else { return };
        let answer = answer.await;
        if let Ok(Reply::Files(result)) = &answer {
            let is_changed = |file: &File| result.files.iter().any(|it| it.path == *file);
            let changed = FILES.into_iter().filter(is_changed);
            self.wave[index].on_disk = changed.map(|file| (file, self.tree.read(file))).collect();
        }
        let call = &mut self.wave[index];
        if let (Work::Propose(id, _), Ok(Reply::Proposed(proposed))) = (&call.work, &answer) {
            let proposal = proposed.proposal.lock().unwrap().take().expect("a new proposal");
            // A message's brake is for that message alone.
            let brake = call.brake.clone().filter(|_| !self.setup.by_message);
            self.proposals.insert(*id, (proposal, brake));
        }
        call.may_stop = call.brake.as_ref().and_then(Brake::may_have_stopped);
        call.answer = Some(answer);
    }

    async fn await_all(&mut self) {
        while !self.unanswered.is_empty() {
            self.await_call(VecDeque::pop_front).await;
        }
    }

    async fn settle(&mut self) -> Verdict {
        self.await_all().await;
        let faults = self.faults.disarm();
        // A read waits for the dropped calls before it, and recovers what a fault has left.
        if !faults.is_empty() || self.wave.iter().any(|call| call.answer.is_none()) {
            let in_second = self.wave.last().is_some_and(|last| self.setup.is_second(last.who));
            self.read_all(if in_second { Who::Stateless } else { Who::Anonymous });
            self.await_all().await;
        }
        let mut wave = std::mem::take(&mut self.wave);
        let listed = self.history(wave.len() + 1).await?;
        let is_race = wave.len() > 1
            && self.setup.is_second(wave[0].who) != self.setup.is_second(wave[1].who);
        let before = is_race.then(|| self.judge.clone());
        let judge = |judge: &mut Judge, wave: &[Observed]| {
            judge.wave(wave, listed.clone(), &faults).and_then(|()| judge.files(&self.tree))
        };
        let mut verdict = judge(&mut self.judge, &wave);
        if let (Some(before), Err(first)) = (before, &verdict) {
            let is_undecided = matches!(first, Stop::Undecided);
            self.judge = before;
            wave.swap(0, 1);
            verdict = judge(&mut self.judge, &wave)
                .map_err(|stop| if is_undecided { Stop::Undecided } else { stop });
            self.judge.note("overtook the other instance");
        }
        self.resume();
        verdict
    }

    fn resume(&mut self) {
        self.judge.model.proposals.retain(|id, _| self.proposals.contains_key(id));
        self.generator.resume(&self.judge.model, std::mem::take(&mut self.judge.given));
    }

    async fn change_from_outside(&mut self, outside: Outside) -> Verdict {
        self.settle().await?;
        let Outside { file, text, during_update, beside } = outside.clone();
        self.judge.model.write_from_outside(file, text.clone());
        let Some(line) = during_update else {
            self.tree.write(file, text.as_ref());
            self.resume();
            return Ok(());
        };
        let ward = &self.clients[&Who::Anonymous].ward;
        let answer = perform::update_overtaken(ward, &self.tree, &outside, line);
        let part = |file, deed| Part { path: Path { prefix: "", file }, deed, version: None };
        let mut parts = vec![part(file, Deed::Update(line))];
        parts.extend(beside.map(|(file, line)| part(file, Deed::Append(line))));
        let update = Request::Change { parts, dry_run: false };
        self.track(Observed::new(Who::Anonymous, Work::Call(update), None), Some(answer));
        self.settle().await
    }

    async fn history(&self, limit: usize) -> Result<Vec<fileward::Change>, Stop> {
        let listed = self.clients[&Who::Anonymous].ward.history(HistoryRequest::new().limit(limit));
        listed.await.map(|it| it.changes).map_err(|error| Stop::Mismatch(error.to_string()))
    }
}
