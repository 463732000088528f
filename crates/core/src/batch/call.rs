//! A call as a batch sees it: a prepared operation of any kind, its caller, and its reply function.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Instant;

use crate::api::{Detail, Error, Result};
use crate::caller::Caller;
use crate::commit::{Attempt, LockToken};
use crate::engine::Engine;
use crate::fs::{Failure, Key, Loaded};
use crate::ops::{Access, CallPath, Context, Operation, Output, Prepared, Staged};
use crate::terms::Terms;

/// Hands a finished call's result to its caller.
pub type Answer = Box<dyn FnOnce() + Send>;

/// Who makes a call, and how.
pub struct Sender {
    /// The session, or the lack of one.
    pub caller: Arc<Caller>,
    /// The lock that the call is made in.
    pub token: Option<Arc<LockToken>>,
    /// The policy, note and hooks of the call's handle.
    pub terms: Arc<Terms>,
}

/// One call, ready for its files' queues. `T` is what those queues need to know about it.
pub struct Call<T> {
    /// The queues' own data about the call, which the core only carries along.
    pub tag: T,
    pub(super) caller: Arc<Caller>,
    /// The lock that the call was made in.
    pub(super) token: Option<Arc<LockToken>>,
    pub(super) terms: Arc<Terms>,
    pub(super) made: Instant,
    /// The staged change, once it has been worked out for the hooks.
    pub(super) staged: Option<Box<Staged>>,
    pub(super) paths: Vec<CallPath>,
    also_queued: Vec<Key>,
    pub(super) task: Box<dyn Task>,
}

/// An operation with its types erased, so that one batch can hold all kinds.
pub(super) trait Task: Send {
    fn access(&self) -> Access;
    fn lease(&self) -> Option<u64>;
    fn before_locking(&mut self, engine: &Engine, paths: &[CallPath]);
    fn load(
        &mut self,
        engine: &Engine,
        attempt: &mut Attempt,
    ) -> Result<Vec<Option<Loaded>>, Failure>;
    fn tells_news(&self) -> bool;
    fn needs_review(&self) -> bool;
    fn stage(&mut self, context: &mut Context) -> Result<Staged>;
    /// Keeps a refusal as the result, without running.
    fn skip(&mut self, error: Error);
    /// Keeps the result, and says whether it is a success and how much text it holds.
    fn run(&mut self, context: &mut Context, staged: Option<&Staged>) -> (bool, usize);
    /// Ends the operation with the result that was kept, or with `error` in its place.
    fn finish(
        self: Box<Self>,
        error: Option<Error>,
        notices: Vec<String>,
        change: Option<u64>,
    ) -> Answer;
}

struct Typed<O: Operation, F> {
    operation: O,
    result: Option<Result<O::Output>>,
    reply: F,
}

impl<O: Operation, F: FnOnce(Result<O::Output>) + Send + 'static> Task for Typed<O, F> {
    fn access(&self) -> Access {
        self.operation.access()
    }

    fn lease(&self) -> Option<u64> {
        self.operation.lease()
    }

    fn before_locking(&mut self, engine: &Engine, paths: &[CallPath]) {
        self.operation.before_locking(engine, paths);
    }

    fn load(
        &mut self,
        engine: &Engine,
        attempt: &mut Attempt,
    ) -> Result<Vec<Option<Loaded>>, Failure> {
        self.operation.load(engine, attempt)
    }

    fn tells_news(&self) -> bool {
        // A conflict shows only what collides, so the news waits for the next reply.
        O::Output::TELLS_NEWS && !matches!(self.result, Some(Err(Error::Conflict(_))))
    }

    fn needs_review(&self) -> bool {
        self.operation.needs_review()
    }

    fn stage(&mut self, context: &mut Context) -> Result<Staged> {
        catch_unwind(AssertUnwindSafe(|| self.operation.stage(context)))
            .unwrap_or_else(|panic| Err(panicked(&*panic)))
    }

    fn skip(&mut self, error: Error) {
        self.result = Some(Err(error));
    }

    fn run(&mut self, context: &mut Context, staged: Option<&Staged>) -> (bool, usize) {
        let result = catch_unwind(AssertUnwindSafe(|| match staged {
            Some(staged) => self.operation.run_staged(context, staged),
            None => self.operation.run(context),
        }));
        match self.result.insert(result.unwrap_or_else(|panic| Err(panicked(&*panic)))) {
            Ok(output) => (true, output.size()),
            Err(error) => (false, error.detail().diff.as_ref().map_or(0, String::len)),
        }
    }

    fn finish(
        self: Box<Self>,
        error: Option<Error>,
        notices: Vec<String>,
        change: Option<u64>,
    ) -> Answer {
        let Self { result, reply, .. } = *self;
        let mut result =
            error.map(Err).or(result).expect("a call that has not run ends with an error");
        match &mut result {
            Ok(output) => output.complete(notices, change),
            Err(error) => {
                notices.iter().for_each(|notice| error.detail_mut().message.extend(["\n", notice]))
            }
        }
        Box::new(move || reply(result))
    }
}

/// The error for a job that panicked with this payload.
pub fn panicked(payload: &(dyn Any + Send)) -> Error {
    let text =
        payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref().copied());
    Error::Io(Detail::new(format!("The call's job panicked: {}.", text.unwrap_or("no message"))))
}

impl<T> Call<T> {
    /// A call whose result goes to `reply`.
    pub fn new<O: Operation>(
        Prepared { operation, paths, also_queued, .. }: Prepared<O>,
        Sender { caller, token, terms }: Sender,
        tag: T,
        reply: impl FnOnce(Result<O::Output>) + Send + 'static,
    ) -> Self {
        Self {
            tag,
            caller,
            token,
            terms,
            made: Instant::now(),
            staged: None,
            paths,
            also_queued,
            task: Box::new(Typed { operation, result: None, reply }),
        }
    }

    /// The sorted keys of the queues that the call has to wait in. A lock's release has none,
    /// because the lock is already at the front of its queues.
    pub fn queues(&self) -> Vec<Key> {
        let keys = self.paths.iter().flat_map(|path| path.key.queues()).chain(&self.also_queued);
        sorted(keys.filter(|_| self.task.access() != Access::Held))
    }

    /// The absolute path of its first file.
    pub fn path(&self) -> Option<&std::path::Path> {
        self.paths.first().map(|path| path.key.path())
    }

    /// The files that it locks and loads, sorted.
    pub fn keys(&self) -> Vec<Key> {
        sorted(self.paths.iter().map(|path| &path.key))
    }

    /// Whether hooks have to see the call's change. Such a call needs a batch of its own.
    pub fn has_review(&self) -> bool {
        self.terms.has_hooks && self.task.needs_review()
    }

    /// Whether the call's change has yet to be staged for the hooks.
    pub(super) fn is_unstaged(&self) -> bool {
        self.has_review() && self.staged.is_none()
    }

    /// Whether it needs its files locked, as all but reads do.
    pub(super) fn takes_lock(&self) -> bool {
        self.task.access() > Access::Read
    }

    /// Ends the call with an error.
    pub fn refuse(self, error: Error) -> Answer {
        self.task.finish(Some(error), Vec::new(), None)
    }

    /// Resolves the call's paths again, and returns whether they still lead to the same files.
    /// Unless `all` is set, direct paths are skipped, because opening them confirms them.
    pub(super) fn confirm(&mut self, engine: &Engine, all: bool) -> Result<bool> {
        if self.task.access() == Access::Held {
            return Ok(true);
        }
        self.caller.claim(engine)?;
        let mut is_same = true;
        for path in &mut self.paths {
            if all || !path.direct {
                let (key, direct) = engine.disk.roots.resolve(&path.spelled, path.intent)?;
                is_same &= key == path.key;
                (path.key, path.direct) = (key, direct);
            }
            let spelled = (!path.direct).then_some(&*path.spelled);
            self.terms.permissions.check(&engine.disk.roots, spelled, &path.key, path.intent)?;
            self.token.iter().try_for_each(|token| token.admit(&engine.disk, &path.key))?;
        }
        Ok(is_same)
    }
}

fn sorted<'a>(keys: impl Iterator<Item = &'a Key>) -> Vec<Key> {
    let mut keys: Vec<_> = keys.cloned().collect();
    keys.sort_unstable();
    keys.dedup();
    keys
}
