//! Lets calls that arrive while a batch runs share its commit. The batch never waits for them.
//!
//! Such a call was made after the file was loaded, so its caller may know of a later change by
//! another program. Its result therefore stands only if the commit finds the file unchanged.

use super::call::Call;
use super::driver::{Batch, Progress, State, Tag};
use crate::engine::Engine;
use crate::fs::{Failure, Key, Reason};
use crate::ops::{Access, Work};
use crate::stamp::Stamp;

/// The calls that wait behind a running batch.
pub trait Queue<T> {
    /// Takes the next call if it `fits`, together with its session's stamps.
    fn take_if(&mut self, fits: &dyn Fn(&Call<T>) -> bool)
    -> Option<(Call<T>, Vec<Option<Stamp>>)>;
}

impl<T: Tag> Batch<T> {
    /// Adds the waiting calls that need no more than `access`, and says whether there were any.
    pub(super) fn grow(
        &mut self,
        engine: &Engine,
        (work, access): (&Work, Access),
        queue: &mut dyn Queue<T>,
        progress: &mut Progress<T>,
    ) -> bool {
        let is_plain = |call: &Call<T>| {
            call.token.is_none() && call.task.lease().is_none() && !call.has_review()
        };
        let may_grow = self.state == State::Ready
            && self.locks.single().is_some()
            && self.calls.front().is_some_and(is_plain)
            && work.files.has_changed();
        if !may_grow {
            return false;
        }
        let count = self.calls.len();
        let fits = |it: &Call<T>, keys: &[Key]| {
            is_plain(it) && it.task.access() <= access && it.keys() == keys
        };
        while let Some((call, stamps)) = queue.take_if(&|it| fits(it, self.keys())) {
            let Some(mut call) = progress.confirm(engine, call, false) else { continue };
            call.task.before_locking(engine, &call.paths);
            self.give_stamps(&call.caller, stamps);
            self.calls.push_back(call);
        }
        self.calls.len() > count
    }

    /// Asks for a retry unless the commit will show that the calls which joined saw the real file.
    pub(super) fn confirm_growth(&self, engine: &Engine, work: &Work) -> Result<(), Failure> {
        match self.locks.single() {
            Some(lock) if work.files.has_changed() && engine.disk.is_in_place(&lock.path)? => {
                Ok(())
            }
            _ => Err(Reason::Changed.into()),
        }
    }
}
