//! Runs one scenario against the real actors.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use fileward::{Fileward, HistoryRequest};
use tempfile::TempDir;

use crate::call::{Deed, FILES, File, Outside, Part, Path, Request, Setup, Step, Who, Work};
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
        Run { verdict, steps: driver.steps, tally: driver.judge.tally, events: driver.judge.events }
    })
}

type Handles = BTreeMap<Who, Fileward>;

fn open(setup: Setup, with_faults: bool, tree: &Tree, faults: &Arc<Faults>) -> Handles {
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
    let first = builder.clone().build().unwrap();
    let second = if setup.two_instances { builder.build().unwrap() } else { first.clone() };
    let handle = |who, ward: &Fileward| match who {
        Who::Named(name) => ward.session(name).unwrap(),
        Who::Connection(label) => ward.connection(label),
        Who::Anonymous => ward.clone(),
        Who::Stateless => ward.stateless(),
    };
    CALLERS
        .map(|who| (who, handle(who, if setup.is_second(who) { &second } else { &first })))
        .into()
}

struct Driver {
    setup: Setup,
    with_faults: bool,
    tree: Tree,
    faults: Arc<Faults>,
    handles: Handles,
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
        let faults = Arc::default();
        Self {
            setup: scenario.setup,
            with_faults: scenario.with_faults,
            handles: open(scenario.setup, scenario.with_faults, &tree, &faults),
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
        self.judge.whole_history(&self.history(scenario.steps.len()).await?)?;
        self.shut_down().await;
        let left = self.tree.hidden_siblings();
        ensure!(scenario.with_faults || left.is_empty(), "left behind: {left:?}");
        Ok(())
    }

    async fn take(&mut self, step: Step) -> Verdict {
        match step {
            Step::Start { who, work, dropped } => {
                let joins_late = work.waits_for_its_session();
                // Calls to two instances have no order, so either they race as a pair, or they wait.
                if self
                    .wave
                    .last()
                    .is_some_and(|last| self.setup.is_second(last.who) != self.setup.is_second(who))
                {
                    let is_pair = self.wave.len() == 1 && self.unanswered.len() == 1;
                    if is_pair && !dropped && !joins_late {
                        self.start(who, work, false);
                        return self.settle().await;
                    }
                    self.settle().await?;
                }
                self.start(who, work, dropped);
                if joins_late {
                    self.await_call(VecDeque::pop_back).await;
                }
            }
            Step::AwaitOldest => self.await_call(VecDeque::pop_front).await,
            Step::Settle => self.settle().await?,
            Step::Outside(outside) => self.change_from_outside(outside).await?,
            Step::Faults { after, count } => {
                self.settle().await?;
                // A fault while the store is opened would cost the history, which is not modelled.
                self.handles[&Who::Stateless]
                    .history(HistoryRequest::new().limit(1))
                    .await
                    .unwrap();
                if !self.judge.model.history.is_empty() {
                    self.faults.arm(after, count);
                    self.generator.expect_faults(count);
                }
            }
            Step::CloseSession(who) => {
                self.settle().await?;
                self.handles[&who].close_session();
                self.judge.model.close_session(who);
                self.resume();
            }
            Step::Restart => {
                self.shut_down().await;
                self.handles = open(self.setup, self.with_faults, &self.tree, &self.faults);
                self.settle().await?;
                CALLERS.into_iter().for_each(|who| self.judge.model.close_session(who));
                self.resume();
                self.generator.forget_versions();
            }
        }
        Ok(())
    }

    async fn shut_down(&self) {
        for who in [Who::Anonymous, Who::Stateless] {
            self.handles[&who].shutdown().await;
        }
    }

    fn start(&mut self, who: Who, work: Work, dropped: bool) {
        let answer = match &work {
            Work::Call(request) => perform::call(&self.handles[&who], request),
            Work::Apply(shown) => perform::call(&self.handles[&who], &shown.for_real()),
            Work::Turn(turn) => perform::turn(&self.handles[&who], &self.tree, turn.clone()),
        };
        self.track(who, work, (!dropped).then_some(answer));
    }

    fn track(&mut self, who: Who, work: Work, answer: Option<Answer>) {
        self.unanswered.extend(answer.map(|answer| (self.wave.len(), answer)));
        self.wave.push(Observed { who, work, answer: None, on_disk: Vec::new() });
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
        self.wave[index].answer = Some(answer);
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
            for file in FILES {
                let read = Request::Read(Path { prefix: "", file });
                self.start(
                    if in_second { Who::Stateless } else { Who::Anonymous },
                    Work::Call(read),
                    false,
                );
            }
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
        self.generator.resume(&self.judge.model, std::mem::take(&mut self.judge.given));
    }

    async fn change_from_outside(&mut self, outside: Outside) -> Verdict {
        self.settle().await?;
        let Outside { file, text, during_update } = outside.clone();
        self.judge.model.write_from_outside(file, text.clone());
        let Some(line) = during_update else {
            self.tree.write(file, text.as_ref());
            self.resume();
            return Ok(());
        };
        let ward = &self.handles[&Who::Anonymous];
        let answer = perform::update_overtaken(ward, &self.tree, &outside, line);
        let part =
            Part { path: Path { prefix: "", file }, deed: Deed::Update(line), version: None };
        let update = Request::Change { parts: vec![part], dry_run: false };
        self.track(Who::Anonymous, Work::Call(update), Some(answer));
        self.settle().await
    }

    async fn history(&self, limit: usize) -> Result<Vec<fileward::Change>, Stop> {
        let listed = self.handles[&Who::Anonymous].history(HistoryRequest::new().limit(limit));
        listed.await.map(|it| it.changes).map_err(|error| Stop::Mismatch(error.to_string()))
    }
}
