//! An agent as an actor. It stands between a model's tool calls and its session's files.

use std::collections::HashMap;
use std::time::Duration;

use actix::prelude::*;
use fileward::messages::{CallTool, Fork, Operation, ProposeTool};
use fileward::tools::{self, Proposed, Reply};
use fileward::{CancellationToken, Fileward, Proposal};
use serde::Serialize;
use serde_json::Value;

/// The tools that can replace or delete whole files.
const NEED_APPROVAL: [&str; 3] = ["write", "apply_patch", "undo"];
/// How long a tool call may wait for its file.
const PATIENCE: Duration = Duration::from_secs(10);

pub struct Agent {
    files: Addr<Fileward>,
    /// Cancels the calls that are under way.
    stop: CancellationToken,
    /// The changes that wait for a person, by number.
    waiting: HashMap<u64, Proposal>,
    last_number: u64,
}

impl Actor for Agent {
    type Context = Context<Self>;
}

impl Agent {
    /// Starts an agent on the main thread, as a worker's thread ends when a handler panics.
    pub fn spawn(session: &Fileward, main: &ArbiterHandle) -> Addr<Self> {
        let (files, (stop, waiting, last_number)) = (session.address(), Default::default());
        Self::start_in_arbiter(main, move |_| Self { files, stop, waiting, last_number })
    }
}

/// A model's tool call, by name and arguments.
#[derive(Message)]
#[rtype(result = "Result<Outcome, MailboxError>")]
pub struct UseTool(pub String, pub Value);

#[derive(Serialize)]
#[serde(untagged)]
pub enum Outcome {
    Answered { text: String, is_error: bool },
    NeedsApproval { approval: u64, diff: String },
}

impl From<Reply> for Outcome {
    fn from(reply: Reply) -> Self {
        Self::Answered { text: reply.text, is_error: reply.is_error }
    }
}

impl Handler<UseTool> for Agent {
    type Result = ResponseActFuture<Self, Result<Outcome, MailboxError>>;

    fn handle(&mut self, UseTool(name, arguments): UseTool, _: &mut Context<Self>) -> Self::Result {
        if !NEED_APPROVAL.contains(&&*name) {
            let call =
                CallTool(name, arguments).with_cancellation(&self.stop).with_timeout(PATIENCE);
            return Box::pin(
                self.files.send(call).into_actor(self).map(|reply, _, _| Ok(reply?.into())),
            );
        }
        let call =
            ProposeTool(name, arguments).with_cancellation(&self.stop).with_timeout(PATIENCE);
        Box::pin(self.files.send(call).into_actor(self).map(|proposed, agent, _| match proposed? {
            Proposed::Answered(reply) => Ok(reply.into()),
            Proposed::Change(proposal) => {
                let (approval, diff) = (agent.last_number + 1, proposal.diff());
                agent.last_number = approval;
                agent.waiting.insert(approval, proposal);
                Ok(Outcome::NeedsApproval { approval, diff })
            }
        }))
    }
}

/// A person's answer to a change that waits. The result is `None` if none has that number.
#[derive(Message)]
#[rtype(result = "Option<Outcome>")]
pub struct Decide {
    pub approval: u64,
    pub approves: bool,
}

impl Handler<Decide> for Agent {
    type Result = ResponseFuture<Option<Outcome>>;

    fn handle(&mut self, decision: Decide, _: &mut Context<Self>) -> Self::Result {
        let commit = self
            .waiting
            .remove(&decision.approval)
            .map(|proposal| decision.approves.then(|| tools::commit(proposal)));
        Box::pin(async {
            Some(match commit? {
                Some(reply) => reply.await.into(),
                None => Outcome::Answered {
                    text: "The user declined this change.".into(),
                    is_error: true,
                },
            })
        })
    }
}

/// Gives up all calls that have not begun, and the changes that wait.
#[derive(Message)]
#[rtype(result = "()")]
pub struct Stop;

impl Handler<Stop> for Agent {
    type Result = ();

    fn handle(&mut self, _: Stop, _: &mut Context<Self>) {
        std::mem::take(&mut self.stop).cancel();
        self.waiting.clear();
    }
}

/// Asks for the session of a sub-agent, which need not read again what this agent has read.
#[derive(Message)]
#[rtype(result = "Result<fileward::Result<Fileward>, MailboxError>")]
pub struct Delegate(pub String);

impl Handler<Delegate> for Agent {
    type Result = ResponseFuture<Result<fileward::Result<Fileward>, MailboxError>>;

    fn handle(&mut self, Delegate(name): Delegate, _: &mut Context<Self>) -> Self::Result {
        Box::pin(self.files.send(Fork(name)))
    }
}
