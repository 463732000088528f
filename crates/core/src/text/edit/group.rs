//! Makes a run of edits, each in the outcome of the one before, in a condensed copy of a large text.
//!
//! An edit can match in two kinds of place: where its old text may have been when the group began,
//! and where an earlier edit of the group has changed something. The copy has the lines around the
//! first kind from the start. It also has those around the second kind, because an edit too close to
//! the lines that are left out ends the group. So each edit finds just what it would find in the
//! whole text, and the whole text is moved only once for the group.

use super::round::{Located, Prepared, Round, Settings};
use crate::text::candidates::Candidates;
use crate::text::condensed::{self, Condensed, Margin};
use crate::text::indent::NEIGHBOURHOOD;
use crate::text::splice::{self, splice};
use crate::text::{Span, lines};

const MAX_EDITS: usize = 256;

pub(super) struct Group {
    /// How many edits it has the lines for.
    pub len: usize,
    condensed: Condensed<'static>,
    /// What must surround each replacement: the lines of the tallest old text, and the bytes from
    /// which a loose match learns the file's indentation.
    margin: Margin,
    /// The longest that the condensed text may get before the whole text is too large.
    max_len: usize,
}

/// One edit that a group has made, with positions in the whole text.
pub(super) struct Step<'e> {
    pub located: Located<'e>,
    pub spans: Vec<Span>,
    pub replaced: Vec<Span>,
}

impl Group {
    /// Copies the lines for the first few of `edits`, unless fewer than two can be made that way.
    pub fn gather(round: &Round, edits: &[Prepared], max_len: usize) -> Option<Group> {
        round.candidates.positions(&edits.first()?.old)?;
        let edits = &edits[..edits.len().min(MAX_EDITS)];
        let height = edits.iter().map(|edit| lines::newlines(&edit.old) + 1).max()?;
        // A match reaches up to `height` lines from its position, and needs its margin beyond that.
        let around = (2 * height + 2, NEIGHBOURHOOD + NEIGHBOURHOOD / 2);
        // Each edit goes over the copy and each group over the whole text. This balances the two.
        let target_len = round.text.len().saturating_mul(1024).isqrt();
        let (mut regions, mut size, mut len) = (Vec::new(), 0, 0);
        for edit in edits {
            // Line numbers mean nothing in the copy, so they cannot choose among matches there.
            let positions = round.candidates.positions(&edit.old);
            let positions = positions.filter(|it| it.len() <= 1 || edit.line().is_none());
            let own =
                positions.and_then(|it| condensed::regions(round.text, it.iter().copied(), around));
            let Some(own) = own.filter(|_| size < target_len || len < 2) else { break };
            size += own.iter().map(|region| region.len()).sum::<usize>();
            regions.extend(own);
            len += 1;
        }
        let condensed = (len >= 2).then(|| Condensed::of(round.text, regions))?;
        let max_len =
            max_len.saturating_add(condensed.text().len()).checked_sub(round.text.len())?;
        Some(Group { len, condensed, margin: (height, NEIGHBOURHOOD), max_len })
    }

    /// Makes an edit in the copy. It changes nothing and gives `None` if the edit is refused there,
    /// or is too close to lines that are left out.
    pub fn edit<'e>(&mut self, settings: Settings, edit: &'e Prepared) -> Option<Step<'e>> {
        let (text, candidates) = (self.condensed.text(), &Candidates::default());
        let round = Round { settings, text, earlier: None, candidates };
        let located = [round.locate(edit, None).ok()?];
        let next = splice(text, self.max_len, |sink| round.replace(&located, sink)).ok()?;
        let replaced = next.replaced?;
        if !replaced.iter().all(|span| self.condensed.has_margin(&span.old, self.margin)) {
            return None;
        }
        let [mut located] = located;
        for place in located.found.iter_mut().flat_map(|found| &mut found.first) {
            *place = self.condensed.to_source(place);
        }
        let [spans, replaced] =
            [&next.spans, &replaced].map(|spans| self.condensed.spans_in_source(spans));
        self.condensed.change(next.text, &next.spans);
        Some(Step { located, spans, replaced })
    }

    /// Puts the copied lines back into the whole text, and says where they were and are.
    pub fn write_back(self, text: &mut Vec<u8>) -> Vec<Span> {
        splice::in_place(text, &self.condensed.replacements())
    }
}
