//! Changes that are worked out at one time and made at another.

use super::change::{Knows, Plan};
use super::{Expected, Model, Transition};
use crate::call::{File, ProposalId, Request, Who};
use crate::text::Text;

#[derive(Clone)]
pub struct Proposal {
    pub by: Who,
    plan: Plan,
    /// What each of its files held, also one that it moves to.
    found: Vec<(File, Option<Text>)>,
}

impl Proposal {
    pub fn is_undo(&self) -> bool {
        self.plan.undoes.is_some()
    }
}

impl Model {
    /// It answers as a dry run does.
    pub fn propose(&mut self, by: Who, id: ProposalId, request: &Request) -> Expected {
        let plan = match request {
            Request::Change { parts, .. } => self.plan_change(by, parts)?,
            Request::Undo { change, .. } => self.plan_undo(by, *change)?,
            _ => unreachable!("only changes are proposed"),
        };
        let files = plan.effects.iter().map(|it| &it.transition).flat_map(Transition::files);
        let found = files.map(|file| (file, self.text(file).cloned())).collect();
        self.proposals.insert(id, Proposal { by, plan: plan.clone(), found });
        Ok(self.land(by, plan, true))
    }

    pub fn commit(&mut self, Proposal { by, mut plan, found }: Proposal) -> Expected {
        if found.iter().any(|(file, text)| self.text(file) != text.as_ref()) {
            return Err(vec!["stale".into()]);
        }
        if plan.undoes.is_some_and(|index| self.history[index].undone) {
            return Err(vec!["invalid_request".into()]);
        }
        // A session's own change moves a fresh stamp along, also one from after the proposal.
        for effect in &mut plan.effects {
            let source = effect.transition.before.as_ref();
            if let Some(stamp) = source.and_then(|(file, _)| self.fresh_stamp(by, file)) {
                let knew_all = matches!(effect.knows, Knows::Current { whole: true });
                effect.knows = Knows::Current { whole: stamp.whole || knew_all };
            }
        }
        Ok(self.land(by, plan, false))
    }
}
