//! The history, and taking a change back.

use super::change::{Effect, Knows, Plan};
use super::{Model, Refusal, Transition};
use crate::call::{File, Who};
use crate::text::{self, Matched, Text};

#[derive(Clone, Debug)]
pub struct Change {
    /// Fileward chooses it. Changes to different files that are in flight together get their
    /// ids in any order.
    pub id: Option<u64>,
    pub by: Who,
    pub transitions: Vec<Transition>,
    /// An index into the history.
    pub undoes: Option<usize>,
    pub undone: bool,
    /// It was made by an earlier life of its session.
    pub(super) only_by_id: bool,
}

impl Model {
    pub(super) fn record(&mut self, by: Who, all: Vec<Transition>, undoes: Option<usize>) {
        let transitions: Vec<_> = all.into_iter().filter(|it| it.before != it.after).collect();
        if transitions.is_empty() {
            return;
        }
        let change = Change { id: None, by, transitions, undoes, undone: false, only_by_id: false };
        self.history.push(change);
        // Undoing an undo puts its change back in force, and so on down the line.
        let (mut target, mut undone) = (undoes, true);
        while let Some(index) = target {
            self.history[index].undone = undone;
            (target, undone) = (self.history[index].undoes, !undone);
        }
    }

    pub(super) fn plan_undo(&mut self, who: Who, id: Option<u64>) -> Result<Plan, Vec<Refusal>> {
        let is_meant = |change: &Change| match id {
            Some(_) => change.id == id,
            None => {
                who.is_named() && change.by == who && change.undoes.is_none() && !change.only_by_id
            }
        };
        let candidates = self.history.iter().enumerate();
        let (index, change) = candidates
            .filter(|(_, change)| !change.undone && is_meant(change))
            .max_by_key(|(_, change)| change.id.unwrap_or(u64::MAX))
            .ok_or_else(|| vec!["invalid_request".into()])?;
        let transitions = change.transitions.clone();
        let effects: Option<_> = transitions.into_iter().map(|it| self.reverse(who, it)).collect();
        let effects = effects.ok_or_else(|| vec!["conflict".into()])?;
        Ok(Plan { effects, undoes: Some(index) })
    }

    /// A stale stamp takes the undo too, as far as it has the lines.
    fn view_after_undo(
        &mut self,
        who: Who,
        file: File,
        [now, restored]: [&Text; 2],
        named: &Text,
    ) -> Knows {
        let Some(stamp) = self.stamp(who, file).filter(|_| now != restored) else {
            return Knows::NothingNew;
        };
        let view = self.merge(now, restored, &stamp.text, Matched::Perhaps(named)).or_else(|| {
            let part =
                text::without_unseen(now, restored, &stamp.text).filter(|it| it != restored)?;
            self.merge(now, &part, &stamp.text, Matched::These(&[]))
        });
        let view = view.filter(|text| *text != stamp.text);
        view.map_or(Knows::NothingNew, |text| Knows::View { text, whole: stamp.whole })
    }

    /// `None` for a conflict.
    fn reverse(
        &mut self,
        who: Who,
        Transition { before, after, named }: Transition,
    ) -> Option<Effect> {
        let place = after.as_ref().map(|after| after.0);
        let now = match place {
            Some(file) => Some((file, self.text(file)?.clone())),
            None => None,
        };
        let restored = match (before, &after, &now) {
            (Some((home, _)), ..) if Some(home) != place && self.text(home).is_some() => {
                return None;
            }
            (Some((home, original)), Some((_, changed)), Some((_, now))) => {
                Some((home, self.merge(changed, &original, now, Matched::Perhaps(&named))?))
            }
            (None, ..) if now != after => return None,
            (before, ..) => before,
        };
        let whole = place.and_then(|file| self.fresh_stamp(who, file)).map(|stamp| stamp.whole);
        let knows = match (whole, &now, &restored) {
            (Some(whole), ..) => Knows::Current { whole },
            (None, Some((file, now)), Some((_, restored))) => {
                self.view_after_undo(who, file, [now, restored], &named)
            }
            _ => Knows::NothingNew,
        };
        Some(Effect {
            rests_on: now.clone().map(|now| now.1),
            rests_on_whole: whole == Some(true) && who.is_named(),
            transition: Transition { before: now, after: restored, named },
            knows,
            whole_version: whole == Some(true) && who.is_named(),
        })
    }
}
