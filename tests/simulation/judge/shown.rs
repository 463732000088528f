//! Judges changes that were shown before they were made: by a dry run, or as a proposal.

use fileward::{Action, Error, FilesResult, ProposedFile, Result};

use super::{Judge, Stop, Verdict, ensure, is_merged};
use crate::call::{DryRun, Part, ProposalId, Request, Version};
use crate::model::Transition;
use crate::perform::Reply;
use crate::text::render;

impl Judge {
    pub(super) fn remember_dry_run(&mut self, parts: &[Part], shown: &FilesResult) {
        let with_version = |part: &Part| {
            let file = shown.files.iter().find(|it| it.path == part.destination().file);
            let token = file.and_then(|it| it.version.clone()).expect("a judged reply");
            let version = Version {
                meaning: self.meanings[&token].clone(),
                token,
                given_to: self.caller,
                is_under_destination: part.destination().file != part.path.file,
            };
            Part { version: Some(version), ..part.clone() }
        };
        let parts = parts.iter().map(with_version).collect();
        self.given.dry_runs.push(DryRun { who: self.caller, parts, diff: whole_diff(shown) });
    }

    pub(super) fn apply(&mut self, shown: &DryRun, answer: Option<&Result<Reply>>) -> Verdict {
        let expected = self.model.call(shown.who, &shown.for_real());
        self.answer(expected, answer)?;
        match answer {
            Some(Ok(Reply::Files(result))) => {
                ensure!(whole_diff(result) == shown.diff, "it is not the diff that was shown");
                if is_merged(&result.notices) {
                    self.note("dry run: applied a merge");
                }
                for file in &result.files {
                    self.note(match file.action {
                        Action::Add => "dry run: applied a creation",
                        Action::Delete => "dry run: applied a deletion",
                        Action::Move => "dry run: applied a move",
                        _ => "dry run: applied an update",
                    });
                }
            }
            Some(Err(Error::Stale(_))) => self.note("dry run: stale"),
            _ => {}
        }
        Ok(())
    }

    pub(super) fn propose(
        &mut self,
        id: ProposalId,
        request: &Request,
        answer: Option<&Result<Reply>>,
    ) -> Verdict {
        let expected = self.model.propose(self.caller, id, request);
        self.answer(expected, answer)?;
        match answer {
            Some(Ok(Reply::Proposed(proposed))) => {
                self.proposed_diffs.insert(id, proposed.diff.clone());
            }
            _ => drop(self.model.proposals.remove(&id)),
        }
        Ok(())
    }

    pub(super) fn commit(&mut self, id: ProposalId, answer: Option<&Result<Reply>>) -> Verdict {
        let proposal = self.model.proposals.remove(&id).expect("a judged proposal");
        let is_undo = proposal.is_undo();
        let expected = self.model.commit(proposal);
        self.answer(expected, answer)?;
        match answer {
            Some(Ok(Reply::Files(result))) => {
                let proposed = &self.proposed_diffs[&id];
                ensure!(whole_diff(result) == *proposed, "the proposal was {proposed:?}");
                self.note(match result.files.len() {
                    _ if is_undo => "proposal: committed an undo",
                    _ if is_merged(&result.notices) => "proposal: committed a merge",
                    1 => "proposal: committed one file",
                    _ => "proposal: committed several files",
                });
            }
            Some(Err(Error::Stale(_))) => self.note("proposal: stale"),
            _ => {}
        }
        Ok(())
    }
}

/// Whether a proposal's files are those that change, each with its old and its new text.
pub(super) fn shows<'a>(files: &[ProposedFile], all: impl Iterator<Item = &'a Transition>) -> bool {
    let changed: Vec<_> = all.filter(|it| it.before != it.after).collect();
    let is_shown = |transition: &&Transition| {
        let texts =
            [&transition.before, &transition.after].map(|it| it.as_ref().map(|it| render(&it.1)));
        files.iter().any(|file| {
            transition.files().last() == Some(&file.path)
                && [file.old_text(), file.new_text()] == texts
        })
    };
    changed.len() == files.len() && changed.iter().all(is_shown)
}

fn whole_diff(result: &FilesResult) -> String {
    result.files.iter().map(|file| &*file.diff).collect()
}
