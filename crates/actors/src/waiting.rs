//! The mail that waits in one file's queue. Its actor shares it with the running batch, which takes
//! in the calls that arrive before its commit.

use std::collections::VecDeque;
use std::sync::Arc;

use fileward_core::Stamp;
use futures_util::FutureExt;
use parking_lot::Mutex;

use crate::executor::Job;
use crate::file_actor::Mail;

pub(crate) type SharedWaiting = Arc<Mutex<Waiting>>;

#[derive(Default)]
pub(crate) struct Waiting {
    pub mail: VecDeque<Mail>,
    /// How many more calls the running batch may take.
    pub room: usize,
}

impl Waiting {
    pub fn push(&mut self, mut mail: Mail) {
        // The batch cannot wait for a session's actor, so the stamps are asked for in advance.
        if let Mail::Run(job) = &mut mail {
            let session = job.tag.session.as_ref().filter(|_| self.mail.len() < self.room);
            job.tag.stamps = session.map(|it| it.mailbox.stamps(&job.keys()));
        }
        self.mail.push_back(mail);
    }

    /// Gives the first call to the running batch, if it `fits` and its stamps have come.
    pub fn take_if(&mut self, fits: impl Fn(&Job) -> bool) -> Option<(Job, Vec<Option<Stamp>>)> {
        let room = self.room.checked_sub(1)?;
        let stamps = match self.mail.front_mut()? {
            Mail::Run(job) if fits(job) => match job.tag.session {
                Some(_) => job.tag.stamps.as_mut()?.now_or_never()?.unwrap_or_default(),
                None => Vec::new(),
            },
            _ => return None,
        };
        let Some(Mail::Run(mut job)) = self.mail.pop_front() else { return None };
        (self.room, job.tag.presence, job.tag.stamps) = (room, None, None);
        Some((*job, stamps))
    }
}
