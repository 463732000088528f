//! Says where a merge or an undo collided, and who made those lines.

use std::ops::Range;

use super::sheet::Sheet;
use crate::hash::{Content, Hash};
use crate::store::Transition;
use crate::text::merge::Conflict;
use crate::text::{Encoding, delta, extent};

/// How many bytes of earlier texts are rebuilt to find the authors.
const MAX_WORK: usize = 256 << 20;

/// What changed some lines.
#[derive(Clone, PartialEq)]
enum Maker {
    /// A change has no id until its batch is stored.
    Change {
        id: Option<u64>,
        by: Option<String>,
    },
    Outside,
}

/// A conflict in words.
pub(super) struct Report {
    /// A line for each collision.
    pub list: String,
    /// The sessions that made the colliding lines, if they alone did.
    pub by: Option<String>,
    pub diff: Option<String>,
    pub lines: Vec<u64>,
}

impl Sheet<'_> {
    /// Describes a conflict with what happened since the file held `origin`, at the time `since`.
    pub fn report(
        &self,
        slot: usize,
        conflict: &Conflict,
        (origin, since): (Hash, u64),
        encoding: Option<Encoding>,
    ) -> Report {
        let places = conflict.collisions.iter().map(|it| it.lines.clone()).collect();
        let makers = self.makers(slot, places, (origin, since), encoding);
        let mut list = String::new();
        for (collision, makers) in conflict.collisions.iter().zip(&makers) {
            let Range { start, end } = collision.lines;
            let place = match end - start {
                0 => format!("before line {start}"),
                1 => format!("line {start}"),
                _ => format!("lines {start}-{}", end - 1),
            };
            let makers: Vec<_> = makers.iter().map(Maker::phrase).collect();
            let by = if makers.is_empty() { "" } else { ", changed by " };
            list += &format!("\n- {place}{by}{}: {}.", makers.join(" and "), collision.cause);
        }
        let mut names = Vec::new();
        let all_named = makers.iter().all(|makers| !makers.is_empty())
            && makers.iter().flatten().all(|maker| match maker {
                Maker::Change { by: Some(name), .. } => {
                    names.extend((!names.contains(&&**name)).then_some(&**name));
                    true
                }
                _ => false,
            });
        let shown = &self.slots[slot].shown;
        Report {
            list,
            by: all_named.then(|| names.join(", ")),
            diff: (!conflict.hunks.is_empty())
                .then(|| format!("--- a/{shown}\n+++ b/{shown}\n{}", conflict.hunks)),
            lines: conflict.collisions.iter().map(|it| it.lines.start as u64).collect(),
        }
    }

    /// Follows each of `places` back through the file's changes, and notes those that touch it.
    fn makers(
        &self,
        slot: usize,
        mut places: Vec<Range<usize>>,
        (origin, since): (Hash, u64),
        encoding: Option<Encoding>,
    ) -> Vec<Vec<Maker>> {
        const LISTED: usize = 3;
        let mut makers = vec![Vec::new(); places.len()];
        let Some(mut text) = self.slots[slot].now.as_ref().map(|node| node.content.clone()) else {
            return makers;
        };
        let mut steps = Vec::new();
        let most = MAX_WORK / text.bytes.len().max(1 << 16);
        self.transitions(slot, since, true, |step| {
            let reached = step.before == Some(origin);
            steps.push(step);
            !reached && steps.len() < most
        });
        let mut traced = vec![false; places.len()];
        let mut step_back = |text: &mut Content, earlier: Option<Content>, maker: Maker| {
            let earlier = earlier?;
            let changes = extent::changed_lines(&earlier.bytes, &text.bytes, encoding)?;
            for (index, place) in places.iter_mut().enumerate() {
                let first = changes.partition_point(|change| change.new.end < place.start);
                let is_touched =
                    changes[first..].iter().take(2).any(|it| extent::touches(&it.new, place));
                *place = extent::trace_back(&changes, place);
                if is_touched && !traced[index] {
                    makers[index].push(maker.clone());
                    traced[index] = place.start == place.end || makers[index].len() == LISTED;
                }
            }
            *text = earlier;
            Some(())
        };
        let walk = || {
            let is_whole = steps.len() < most;
            for Transition { id, by, before, after, delta } in steps {
                if after != Some(text.hash) {
                    step_back(&mut text, self.recall(slot, after?), Maker::Outside)?;
                }
                let undone = delta.and_then(|delta| delta::backward(&delta, &text.bytes));
                let earlier = Content { bytes: undone?.into(), hash: before? };
                step_back(&mut text, Some(earlier), Maker::Change { id, by })?;
            }
            (is_whole && text.hash != origin).then_some(())?;
            step_back(&mut text, self.recall(slot, origin), Maker::Outside)
        };
        // Where the history ends early, the lines have the makers that were found until then.
        let _ = walk();
        makers
    }
}

impl Maker {
    fn phrase(&self) -> String {
        match self {
            Self::Outside => "something outside fileward's history".into(),
            Self::Change { id, by } => {
                let id = id.map_or(String::new(), |id| format!(" in change {id}"));
                format!("{}{id}", by.as_deref().unwrap_or("a call with no session"))
            }
        }
    }
}
