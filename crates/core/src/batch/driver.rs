//! Takes a batch through its steps, and decides what follows each try.

use std::collections::VecDeque;
use std::fs::File;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::acquire::{Acquired, Locks};
use super::answer::{Committed, Settled};
use super::backoff::Backoff;
use super::call::{Answer, Call, panicked};
use super::join::Queue;
use super::record;
use crate::api::{Detail, Effect, Error, ProposedFile, Result};
use crate::caller::Caller;
use crate::commit::{Attempt, FileLocks};
use crate::engine::Engine;
use crate::fs::{Failure, Intent, Key, Reason};
use crate::ops::{Access, Context, Findings, Stamps, Work};
use crate::rules::working_set::FileId;
use crate::stamp::{Stamp, now};

/// Once its results and records hold this much text, a batch commits and leaves the rest of its
/// calls for the next commit.
const MAX_BYTES: usize = 4 << 20;
/// How often the waiter that is next in line tries the lock, and for how long. A commit is usually
/// over within that time, whereas giving up the thread costs at least a millisecond.
const POLL: (Duration, Duration) = (Duration::from_micros(60), Duration::from_millis(2));

/// Where a batch stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// Its first calls have not been tried.
    Ready,
    /// A commit has failed, so each call now runs alone, and only those at fault fail.
    Isolating,
    /// The batch's only call waits for the hooks to review [`Batch::proposed`].
    Reviewing,
    /// It has to try again, for this reason.
    Waiting(Reason),
    /// All its calls have left.
    Done,
}

/// What one step of a batch achieved.
pub struct Progress<T> {
    /// The stamps to give the sessions, before any of the answers.
    pub stamps: Vec<(Arc<Caller>, Key, Option<Stamp>)>,
    /// The answers of the calls that have ended.
    pub answers: Vec<Answer>,
    /// Calls with a path that leads elsewhere by now, so that they belong in other queues.
    pub moved: Vec<Call<T>>,
    /// A replaced file. Closing it frees its blocks, which the answers need not wait for.
    pub replaced: Option<File>,
    /// The total time that the calls which ran had waited.
    pub waiting: Duration,
    /// How long the commit and its record took.
    pub committing: Duration,
}

impl<T: Tag> Progress<T> {
    /// Gives the call back, unless it was stopped, its paths have moved, or it is not allowed.
    pub(super) fn confirm(
        &mut self,
        engine: &Engine,
        mut call: Call<T>,
        has_waited: bool,
    ) -> Option<Call<T>> {
        match call.tag.stopped().map_or_else(|| call.confirm(engine, has_waited), Err) {
            Ok(true) => return Some(call),
            Ok(false) => self.moved.push(call),
            Err(error) => self.answers.push(call.refuse(error)),
        }
        None
    }
}

/// What a batch asks about its calls, by their tags.
pub trait Tag {
    /// Returns the call's error if it was cancelled or has timed out, and so must not start.
    fn stopped(&self) -> Option<Error>;
}

/// Calls on the same files, in their order.
pub struct Batch<T> {
    keys: Vec<Key>,
    pub(super) calls: VecDeque<Call<T>>,
    pub(super) state: State,
    stamps: Stamps,
    pub(super) locks: Locks,
    attempt: Attempt,
    backoff: Backoff,
}

/// A call that has run, and waits for the commit.
struct Evaluated {
    /// Whether the call succeeded and may have changed files.
    writes: bool,
    /// The index of the change that it recorded.
    change: Option<usize>,
    findings: Option<Findings>,
}

/// The error for a call on `keys` whose wait has run out.
pub fn busy(engine: &Engine, keys: &[Key], reason: Reason) -> Error {
    let names: Vec<_> = keys.iter().take(10).map(|key| engine.disk.roots.shown(key)).collect();
    let mut detail = Detail::new(format!(
        "{} was busy for the whole wait limit of {:?}: {reason}. Nothing was changed. Try again later.",
        names.join(" or "),
        engine.limits().wait
    ));
    detail.path = names.into_iter().next().filter(|_| keys.len() == 1);
    Error::Busy(detail)
}

impl<T: Tag> Batch<T> {
    /// A batch of `calls`, which all have the same files.
    pub fn new(calls: Vec<Call<T>>) -> Self {
        let keys = calls.first().map(Call::keys).unwrap_or_default();
        let (stamps, locks, attempt, backoff) = Default::default();
        Self { keys, calls: calls.into(), state: State::Ready, stamps, locks, attempt, backoff }
    }

    /// The files, sorted.
    pub fn keys(&self) -> &[Key] {
        &self.keys
    }

    /// Where it stands after the last step.
    pub fn state(&self) -> State {
        self.state
    }

    /// Tells the batch a session's stamps, in the order of [`Self::keys`]. A stamp that the batch
    /// has set itself is newer, and stays.
    pub fn give_stamps(&mut self, caller: &Caller, stamps: Vec<Option<Stamp>>) {
        let held = stamps.into_iter().enumerate().filter(|(_, stamp)| stamp.is_some());
        for (index, stamp) in held {
            self.stamps.entry((caller.id, FileId(index))).or_insert(stamp);
        }
    }

    /// The files of the change that waits for the hooks. Give them back with [`Self::reviewed`].
    pub fn proposed(&mut self) -> Vec<ProposedFile> {
        let staged = self.calls.front_mut().and_then(|call| call.staged.as_mut());
        staged.map(|staged| std::mem::take(&mut staged.files)).unwrap_or_default()
    }

    /// The call that waits for the hooks.
    pub fn under_review(&self) -> Option<&T> {
        self.calls.front().map(|call| &call.tag).filter(|_| self.state == State::Reviewing)
    }

    /// Takes the files as the hooks have left them. If the hooks refused, returns the call's
    /// answer.
    pub fn reviewed(&mut self, files: Result<Vec<ProposedFile>>) -> Option<Answer> {
        match files {
            Ok(files) => self.calls.front_mut()?.staged.as_mut()?.files = files,
            Err(error) => {
                self.state = State::Done;
                return self.calls.pop_front().map(|call| call.refuse(error));
            }
        }
        None
    }

    /// Makes at most one commit, which calls from `queue` may join. If the commit has to wait,
    /// calls that are `overdue` are answered `busy`.
    pub fn step(
        &mut self,
        engine: &Engine,
        queue: &mut dyn Queue<T>,
        overdue: impl Fn(&T) -> bool,
    ) -> Progress<T> {
        let (stamps, answers, moved, replaced, waiting, committing) = Default::default();
        let mut progress = Progress { stamps, answers, moved, replaced, waiting, committing };
        let next = catch_unwind(AssertUnwindSafe(|| {
            self.confirm(engine, &mut progress);
            self.try_until_waiting(engine, queue, &mut progress)
        }));
        self.state = next.unwrap_or_else(|panic| {
            self.refuse(&mut progress, &panicked(&*panic).with_effect(Effect::Unknown), |_| true);
            State::Done
        });
        if let State::Waiting(reason) = self.state {
            // A read may have waited only for a lock that the changes in its batch need.
            let has_changes = self.calls.iter().any(|call| overdue(&call.tag) && call.takes_lock());
            let gives_up = |call: &Call<T>| overdue(&call.tag) && call.takes_lock() == has_changes;
            if self.calls.iter().any(gives_up) {
                self.refuse(&mut progress, &busy(engine, &self.keys, reason), gives_up);
            }
        }
        if self.calls.is_empty() {
            (self.state, self.locks, self.attempt) =
                (State::Done, Locks::default(), Attempt::default());
        }
        progress
    }

    /// Answers all calls with `error` instead of taking a step. Does nothing and returns `None`
    /// unless `meant` is true for every call.
    pub fn give_up(&mut self, error: &Error, meant: impl Fn(&T) -> bool) -> Option<Progress<T>> {
        self.calls.iter().all(|call| meant(&call.tag)).then(|| {
            let answers = self.calls.drain(..).map(|call| call.refuse(error.clone())).collect();
            (self.state, self.locks, self.attempt) =
                (State::Done, Locks::default(), Attempt::default());
            let (stamps, moved, replaced, waiting, committing) = Default::default();
            Progress { stamps, answers, moved, replaced, waiting, committing }
        })
    }

    /// Answers with `error` the calls for which `meant` is true. The batch's locks are released,
    /// because the remaining calls may need none and would then wait for them.
    fn refuse(
        &mut self,
        progress: &mut Progress<T>,
        error: &Error,
        meant: impl Fn(&Call<T>) -> bool,
    ) {
        let (refused, others) = self.calls.drain(..).partition(meant);
        (self.calls, self.locks) = (others, Locks::default());
        progress.answers.extend(refused.into_iter().map(|call| call.refuse(error.clone())));
    }

    /// Takes out the calls that may not run here, and prepares the attempt for the others.
    fn confirm(&mut self, engine: &Engine, progress: &mut Progress<T>) {
        let (has_waited, count) =
            (matches!(self.state, State::Waiting(_) | State::Reviewing), self.calls.len());
        for call in std::mem::take(&mut self.calls) {
            self.calls.extend(progress.confirm(engine, call, has_waited));
        }
        if !has_waited {
            self.calls.iter_mut().for_each(|call| call.task.before_locking(engine, &call.paths));
        }
        self.attempt.lease = self.calls.front().and_then(|call| call.task.lease());
        let depth = self.attempt.depth();
        self.attempt.token = self
            .calls
            .front()
            .and_then(|call| call.token.as_ref()?.still_held(&engine.disk, self.keys.first()?));
        if self.calls.len() < count || self.attempt.depth() != depth {
            self.locks = Locks::default();
        }
    }

    fn try_until_waiting(
        &mut self,
        engine: &Engine,
        queue: &mut dyn Queue<T>,
        progress: &mut Progress<T>,
    ) -> State {
        if self.backoff.is_pausing() && self.calls.iter().any(Call::takes_lock) {
            return State::Waiting(Reason::Changed);
        }
        let start = Instant::now();
        while !self.calls.is_empty() {
            let is_staging = self.calls[0].is_unstaged();
            if is_staging {
                // Staging reads, and a read would wait for the markers of the call's earlier try.
                self.locks = Locks::default();
            }
            let outcome = self.try_once(engine, queue, progress);
            progress.replaced = self.locks.release_single();
            match outcome {
                Err(Failure::Retry(reason)) => {
                    // A batch that has some of its locks is no longer in line for the first one.
                    match self.locks.several.as_ref().is_some_and(FileLocks::has_any) {
                        true => self.attempt.waiter = Default::default(),
                        false => self.attempt.waiter.start(),
                    }
                    let is_next_now =
                        reason == Reason::InUse && self.state != State::Waiting(reason);
                    if !is_next_now || start.elapsed() > POLL.1 {
                        return State::Waiting(reason);
                    }
                    std::thread::sleep(POLL.0);
                    continue;
                }
                Err(Failure::Fatal(_)) if self.count() > 1 => self.state = State::Isolating,
                Err(Failure::Fatal(error)) => {
                    let notices = std::mem::take(&mut self.attempt.notices);
                    progress.answers.extend(
                        self.calls.pop_front().map(|it| it.task.finish(Some(error), notices, None)),
                    );
                }
                Ok(committed) => {
                    self.locks = Locks::default();
                    progress
                        .answers
                        .extend(committed.into_iter().flat_map(|it| it.answers(engine)));
                }
            }
            self.locks = Locks::default();
            if is_staging && !self.calls.is_empty() {
                return State::Reviewing;
            }
            break;
        }
        if self.state == State::Isolating { State::Isolating } else { State::Ready }
    }

    /// How many of the first calls run together.
    fn count(&self) -> usize {
        if self.state == State::Isolating { 1 } else { self.calls.len() }
    }

    /// Runs the first calls together. If it fails, none of them has had any effect.
    fn try_once(
        &mut self,
        engine: &Engine,
        queue: &mut dyn Queue<T>,
        progress: &mut Progress<T>,
    ) -> Result<Option<Committed<T>>, Failure> {
        let started = now();
        let access = self
            .calls
            .iter()
            .take(self.count())
            .map(|call| if call.is_unstaged() { Access::Read } else { call.task.access() })
            .max()
            .unwrap_or(Access::Read);
        let acquired = match access {
            Access::Held => Acquired::Loaded(self.calls[0].task.load(engine, &mut self.attempt)?),
            _ => self.locks.acquire(engine, &self.keys, access, &mut self.attempt)?,
        };
        self.attempt.waiter = Default::default();
        let mut work = acquired.into_work(engine, &self.keys, &self.stamps);

        let acquired_at = Instant::now();
        let mut evaluated = self.evaluate(engine, 0, &mut work)?;
        if evaluated.is_empty() {
            return Ok(None);
        }
        let first_count = evaluated.len();
        while work.size <= MAX_BYTES && self.grow(engine, (&work, access), queue, progress) {
            evaluated.extend(self.evaluate(engine, evaluated.len(), &mut work)?);
        }
        if evaluated.len() > first_count {
            self.confirm_growth(engine, &work)?;
        }
        let authors = self.calls.iter().zip(&evaluated).filter(|(_, it)| it.change.is_some());
        let mut authors: Vec<_> = authors.map(|(call, _)| &call.caller).collect();
        authors.dedup_by_key(|caller| caller.id);

        let writes = evaluated.iter().any(|call| call.writes);
        let commit_start = Instant::now();
        let kept = record::keep_removed(engine, &mut work);
        let rewrites = if writes { kept.map(|()| work.files.rewrites())? } else { Vec::new() };
        let _announced = record::announce(engine, &work, if writes { &authors } else { &[] });
        let committed =
            self.backoff.watch(|| self.locks.commit(engine, &rewrites, &mut self.attempt))?;

        // The lock is still held, so whoever sees the new bytes finds their history too.
        let time = if access <= Access::Read { started } else { now() };
        let saved = record::save(engine, &mut work, &authors, time);
        progress.committing += if writes { commit_start.elapsed() } else { Duration::ZERO };
        let fault = saved.as_ref().err().or(work.store_fault.as_ref());
        let notice = fault.map(|fault| {
            format!("The history and lasting sessions have no record of this call. {fault}")
        });
        let notice = notice.or_else(|| engine.store_notice());
        for (id, (caller, stamp)) in work.stamps {
            caller.told(engine).set_read(&work.files[id.1].path, stamp.as_ref().map(|it| it.at));
            self.stamps.insert(id, stamp.clone());
            progress.stamps.push((caller, self.keys[id.1.0].clone(), stamp));
        }
        let (ids, mut calls) = (saved.unwrap_or_default(), Vec::new());
        for (call, Evaluated { writes, change, findings }) in
            self.calls.drain(..evaluated.len()).zip(evaluated)
        {
            progress.waiting += acquired_at.saturating_duration_since(call.made);
            let notices = self.attempt.notices.drain(..).chain(notice.clone()).collect();
            let error = committed.not_durable.clone().filter(|_| writes);
            let change = change.and_then(|index| ids.as_ref()?.get(index).copied());
            calls.push(Settled { call, error, notices, change, findings });
        }
        Ok(Some(Committed { calls, started, has_saved: ids.is_some() }))
    }

    /// Runs the calls from index `first` on the files in memory, until there is enough for one
    /// commit. A call that is only staged is left out of the result.
    fn evaluate(
        &mut self,
        engine: &Engine,
        first: usize,
        work: &mut Work,
    ) -> Result<Vec<Evaluated>, Failure> {
        let (keys, count, mut evaluated) = (&self.keys, self.count(), Vec::new());
        for call in self.calls.range_mut(first..count) {
            let ids: Vec<_> = call
                .paths
                .iter()
                .map(|path| FileId(keys.partition_point(|key| *key < path.key)))
                .collect();
            // A path that was followed to its end has become a link, so it has to be resolved
            // again.
            let mut followed =
                call.paths.iter().zip(&ids).filter(|(path, _)| path.intent != Intent::ChangeEntry);
            if followed
                .any(|(_, id)| work.files[*id].loaded.as_ref().is_some_and(|file| file.is_link()))
            {
                return Err(Reason::Changed.into());
            }
            // Another process has changed the files while the hooks ran, so they have to run again.
            if call.staged.take_if(|staged| !staged.is_current(keys, &work.files)).is_some() {
                return Err(Reason::Changed.into());
            }
            let is_unstaged = call.is_unstaged();
            let (recorded, known, attempt, locks) =
                (work.entries.changes.len(), &self.stamps, &self.attempt, &mut self.locks.several);
            let mut context = Context {
                engine,
                caller: &call.caller,
                terms: &call.terms,
                findings: Findings::default(),
                paths: &call.paths,
                ids: &ids,
                keys,
                work,
                known,
                attempt,
                locks,
            };
            if is_unstaged {
                call.staged = Some(call.task.stage(&mut context)?.into());
                break;
            }
            let stopped = call.tag.stopped();
            let is_heard = stopped.is_none();
            let (is_ok, size) = match stopped {
                None => call.task.run(&mut context, call.staged.as_deref()),
                Some(error) => {
                    call.task.skip(error);
                    (false, 0)
                }
            };
            let writes =
                is_ok && (Access::Rewrite..=Access::Restructure).contains(&call.task.access());
            evaluated.push(Evaluated {
                findings: is_heard.then_some(context.findings),
                writes,
                change: Some(recorded).filter(|it| *it < work.entries.changes.len()),
            });
            work.size += size;
            if work.size > MAX_BYTES {
                break;
            }
        }
        Ok(evaluated)
    }
}
