//! Runs a model's tool call in two steps, so that a person can approve the change in between.

use futures_util::FutureExt;
use futures_util::future::{Either, ready};
use serde_json::Value;

use super::registry::{Started, start};
use super::reply::{Reply, Writer};
use crate::{Fileward, Proposal};

/// What became of a tool call that needs approval to change files.
#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "it is matched at once, and not stored")]
pub enum Proposed {
    /// The call would change files. To approve it, pass the proposal to [`commit`].
    Change(Proposal),
    /// There is nothing to approve: the call only reads, was refused, is a dry run, or changes
    /// nothing.
    Answered(Reply),
}

/// Works like [`call`](super::call), but only [proposes](Fileward::propose) a change instead of
/// making it.
pub fn propose(
    ward: &Fileward,
    name: &str,
    arguments: Value,
) -> impl Future<Output = Proposed> + Send + 'static + use<> {
    let (ward, request, is_of_one_file) = match start(ward, name, arguments) {
        Ok(Started::Change { ward, request, is_of_one_file }) => (ward, request, is_of_one_file),
        Ok(Started::Answer(reply)) => return Either::Left(reply.map(Proposed::Answered)),
        Err(error) => {
            let reply = Writer::to(ward).error(error);
            return Either::Left(ready(reply).boxed().map(Proposed::Answered));
        }
    };
    let (writer, proposal) = (Writer::to(&ward), ward.propose(request));
    Either::Right(async move {
        let mut proposal = match proposal.await {
            Ok(proposal) => proposal,
            Err(error) => {
                return Proposed::Answered(writer.change(Err(error), is_of_one_file, true));
            }
        };
        proposal.is_of_one_file = is_of_one_file;
        match proposal.change.is_dry_run() {
            true => {
                Proposed::Answered(writer.change(Ok(proposal.change.preview), is_of_one_file, true))
            }
            false if proposal.files().is_empty() => Proposed::Answered(commit(proposal).await),
            false => Proposed::Change(proposal),
        }
    })
}

/// [Commits](Proposal::commit) a proposal, and gives the reply to the tool call that it came from.
pub fn commit(proposal: Proposal) -> impl Future<Output = Reply> + Send + 'static {
    let (is_of_one_file, dry_run) = (proposal.is_of_one_file, proposal.change.is_dry_run());
    let writer = Writer::to(&proposal.ward);
    proposal.commit().map(move |outcome| writer.change(outcome, is_of_one_file, dry_run))
}
