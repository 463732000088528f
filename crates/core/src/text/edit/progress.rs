//! What the edits of a call have made of a text so far.

use super::group::Group;
use super::round::{Located, Prepared, Round, Settings};
use crate::text::candidates::Candidates;
use crate::text::document::GivenLine;
use crate::text::splice::{Spliced, splice};
use crate::text::{Refusal, Span, lines, span};

pub(super) struct Progress<'a> {
    settings: Settings<'a>,
    max_len: usize,
    /// Where the edits may be in the text as it is by now.
    candidates: Candidates,
    /// Absent until the first edit is made.
    changed: Option<Spliced>,
    notices: Vec<String>,
    /// Each with the position of its match in the document. `finish` turns those into lines.
    given_lines: Vec<(usize, GivenLine)>,
}

impl<'a> Progress<'a> {
    pub fn new(settings: Settings<'a>, candidates: Candidates, max_len: usize) -> Self {
        let (changed, notices, given_lines) = Default::default();
        Progress { settings, max_len, candidates, changed, notices, given_lines }
    }

    /// Matches all `edits` in the document, and makes them together.
    pub fn edit_at_once(&mut self, edits: &[Prepared]) -> Result<(), Refusal> {
        let round = self.round();
        let located = edits.iter().map(|edit| round.locate(edit, edit.line()));
        let located = located.collect::<Result<Vec<_>, _>>()?;
        let changed = splice(round.text, self.max_len, |sink| round.replace(&located, sink))?;
        edits.iter().zip(&located).for_each(|(edit, located)| self.note(edit, located));
        self.changed = Some(changed);
        Ok(())
    }

    /// Matches each of `edits` in the outcome of the one before.
    pub fn edit_in_turn(&mut self, mut edits: &[Prepared]) -> Result<(), Refusal> {
        while let [first, rest @ ..] = edits {
            // An edit that no group can make is made alone, which also gives the right refusal.
            edits = match self.edit_as_group(edits) {
                0 => self.edit_alone(first).map(|()| rest)?,
                made => &edits[made..],
            };
        }
        Ok(())
    }

    /// The changed text, the notices, and the line numbers that came with the edits.
    pub fn finish(mut self) -> (Spliced, Vec<String>, Vec<GivenLine>) {
        let original = self.settings.document.text();
        // In the order of the text, one pass counts the lines for all edits.
        let mut in_order: Vec<_> = self.given_lines.iter_mut().collect();
        in_order.sort_by_key(|(at, _)| *at);
        let (mut counted, mut line) = (0, 1);
        for (at, given) in in_order {
            line += lines::newlines(&original[counted..*at]);
            (counted, given.found_at) = (*at, line);
        }
        let changed = self.changed.unwrap_or_else(|| Spliced::unchanged(original));
        (changed, self.notices, self.given_lines.into_iter().map(|(_, given)| given).collect())
    }

    fn round(&self) -> Round<'_> {
        Round {
            settings: self.settings,
            text: self.changed.as_ref().map_or(self.settings.document.text(), |it| &it.text),
            earlier: self.changed.as_ref().map(|it| &it.spans[..]),
            candidates: &self.candidates,
        }
    }

    fn edit_alone(&mut self, edit: &Prepared) -> Result<(), Refusal> {
        let located = [self.round().locate(edit, edit.line())?];
        self.note(edit, &located[0]);
        let round = self.round();
        if self.changed.is_some() && !edit.edit.replace_all {
            let mut only = None;
            round.replace(&located, &mut |range, new| only = Some((range, new.to_vec())))?;
            if let Some((changed, (range, new))) = self.changed.as_mut().zip(only) {
                let span = changed.replace(range, &new, self.max_len)?;
                self.candidates.update(&changed.text, &[span]);
            }
            return Ok(());
        }
        let next = splice(round.text, self.max_len, |sink| round.replace(&located, sink))?;
        self.candidates.update(&next.text, &next.spans);
        match &mut self.changed {
            Some(changed) => {
                changed.record(&next.spans, next.replaced.as_deref());
                changed.text = next.text;
            }
            None => self.changed = Some(next),
        }
        Ok(())
    }

    /// Makes as many of the first `edits` as one group can, and says how many those were.
    fn edit_as_group(&mut self, edits: &[Prepared]) -> usize {
        let Some(mut group) = Group::gather(&self.round(), edits, self.max_len) else { return 0 };
        let (settings, mut made) = (self.settings, 0);
        for edit in &edits[..group.len] {
            let Some(step) = group.edit(settings, edit) else { break };
            self.note(edit, &step.located);
            let changed =
                self.changed.get_or_insert_with(|| Spliced::unchanged(settings.document.text()));
            changed.record(&step.spans, Some(&step.replaced));
            made += 1;
        }
        if let Some(changed) = self.changed.as_mut().filter(|_| made > 0) {
            let spans = group.write_back(&mut changed.text);
            self.candidates.update(&changed.text, &spans);
        }
        made
    }

    /// Notes what the caller and a merge need to know of a match, before it is replaced.
    fn note(&mut self, edit: &Prepared, located: &Located) {
        self.notices.extend(located.notice());
        if let Some((number, found)) = edit.line().zip(located.found.as_ref()) {
            let earlier = self.changed.iter().flat_map(|it| &it.spans);
            let at = span::map(earlier.map(Span::reversed), found.first[0].start);
            let old = edit.old.to_vec();
            let given = GivenLine { number, found_at: 0, decided: located.by_line, old };
            self.given_lines.push((at, given));
        }
    }
}
