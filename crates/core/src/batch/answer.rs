//! Answers the calls of a commit once its locks are released, and adds the notices about others'
//! changes that each session has not had yet.

use super::call::{Answer, Call};
use crate::api::Error;
use crate::engine::Engine;
use crate::ops::Findings;
use crate::ops::news::{self, Telling};

/// A call whose outcome is settled.
pub(super) struct Settled<T> {
    pub call: Call<T>,
    /// An error that replaces the call's result.
    pub error: Option<Error>,
    pub notices: Vec<String>,
    pub change: Option<u64>,
    /// `None` if its caller has given up, and so will not read the answer.
    pub findings: Option<Findings>,
}

/// The calls of one commit.
pub(super) struct Committed<T> {
    pub calls: Vec<Settled<T>>,
    /// When their files were loaded.
    pub started: u64,
    pub has_saved: bool,
}

impl<T> Committed<T> {
    pub fn answers(mut self, engine: &Engine) -> impl Iterator<Item = Answer> {
        let (started, has_saved) = (self.started, self.has_saved);
        for Settled { call, notices, findings, .. } in &mut self.calls {
            notices.iter().for_each(|notice| tracing::warn!(notice));
            if let Some(findings) = findings.take().filter(|_| call.task.tells_news()) {
                let reply = Telling {
                    engine,
                    caller: &call.caller,
                    terms: &call.terms,
                    started,
                    has_saved,
                };
                notices.extend(news::tell(&reply, findings));
            }
        }
        news::remember(engine, self.calls.iter().map(|it| &it.call.caller));
        self.calls.into_iter().map(|it| it.call.task.finish(it.error, it.notices, it.change))
    }
}
