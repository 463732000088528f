//! Carries an edit, a patch or a write over from the text that was read to the file as it is.

use std::borrow::Cow;
use std::ops::Range;

use memchr::memmem::{self, Finder};

use super::conflict::Failures;
use super::three_way::try_merge;
use super::{Cause, Conflict, replace_all};
use crate::text::compare::find_only;
use crate::text::document::Document;
use crate::text::edit::{Numbered, edit_where};
use crate::text::patch::{self, Hunk};
use crate::text::search::{self, Shape};
use crate::text::{
    self, Against, Edit, Edited, Options, Refusal, changed_lines, endings, extent, lines,
};

/// A change to a file's text.
#[derive(Clone, Copy)]
pub enum Change<'a> {
    /// Replacements.
    Edits(&'a [Edit], Against),
    /// One file's hunks of a patch.
    Hunks(&'a [Hunk]),
    /// The whole new text.
    Write(&'a str),
}

/// A change that was made in a file which differs from what its author read.
pub struct Rebased {
    /// The change to the file.
    pub edited: Edited,
    /// What the author now takes the file to be: the text that it read, with its own change.
    pub view: Vec<u8>,
}

/// Why a change was not carried over.
#[derive(Debug)]
pub enum Unmerged {
    /// It is wrong whatever happened to the file.
    Refused(Refusal),
    /// It collides with what happened.
    Conflict(Conflict),
    /// It rests on text that came since, and may not mean what its author thinks.
    Unseen,
}

impl From<Refusal> for Unmerged {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl Change<'_> {
    /// Makes the change in a file's bytes.
    pub fn apply(self, bytes: &[u8], options: Options) -> Result<Edited, Refusal> {
        match self {
            Self::Edits(edits, against) => text::edit(bytes, edits, against, options),
            Self::Hunks(hunks) => patch::apply(bytes, hunks, options),
            Self::Write(content) => text::write(bytes, content, options),
        }
    }

    /// Makes the change in `current`, for an author who has `seen` other bytes.
    pub fn rebase(
        self,
        seen: &[u8],
        current: &[u8],
        options: Options,
    ) -> Result<Rebased, Unmerged> {
        let mut rebase = Rebase {
            seen,
            options,
            view: Cow::Borrowed(seen),
            current,
            outcome: None,
            notices: Vec::new(),
            failures: Failures::new(),
        };
        let carried = match self {
            Self::Edits(edits, Against::Previous) => rebase.edits_in_turn(&numbered(edits)),
            Self::Edits(edits, Against::Original) => rebase.edits_at_once(&numbered(edits)),
            Self::Hunks(hunks) => rebase.hunks(&numbered(hunks)),
            Self::Write(_) => {
                self.apply(seen, options).map(|ours| rebase.merge(ours)).map_err(Into::into)
            }
        };
        let Rebase { view, outcome, notices, failures, .. } = rebase;
        match carried {
            Err(Unmerged::Refused(Refusal::NoMatch { .. }))
                if self.apply(current, options).is_ok() =>
            {
                Err(Unmerged::Unseen)
            }
            Err(unmerged) if failures.is_empty() => Err(unmerged),
            _ => match outcome.filter(|_| failures.is_empty()) {
                Some(edited) => {
                    Ok(Rebased { edited: edited.with_notices(notices), view: view.into() })
                }
                None => Err(Unmerged::Conflict(Conflict::new(
                    seen,
                    current,
                    options.encoding,
                    failures,
                ))),
            },
        }
    }
}

fn numbered<T>(items: &[T]) -> Vec<(usize, &T)> {
    (1..).zip(items).collect()
}

/// The two texts of a call, while its edits are made in both.
struct Rebase<'a> {
    seen: &'a [u8],
    options: Options,
    view: Cow<'a, [u8]>,
    current: &'a [u8],
    /// The change to `current` so far.
    outcome: Option<Edited>,
    notices: Vec<String>,
    /// In the lines of `seen`.
    failures: Failures,
}

/// The view and the file with LF ends, each after an LF so that whole lines can be searched for.
struct Texts([Vec<u8>; 2]);

impl Texts {
    /// Whether old text is not from the read, and so must be from a notice or a search. It has to
    /// name one place then, as it is.
    fn is_only_in_file(&self, old: &[u8]) -> bool {
        let ([view, file], old) = (&self.0, endings::to_lf(old));
        !old.trim_ascii().is_empty()
            && memmem::find(view, &old).is_none()
            && find_only(&Finder::new(&old), file).is_some()
    }

    fn is_for_file(&self, (_, edit): &Numbered) -> bool {
        self.is_only_in_file(edit.old_string.as_bytes())
    }
}

fn replaces_all((_, edit): &Numbered) -> bool {
    edit.replace_all && !edit.old_string.is_empty()
}

impl Rebase<'_> {
    fn file(&self) -> &[u8] {
        self.outcome.as_ref().map_or(self.current, |outcome| &outcome.bytes)
    }

    fn documents(&self) -> Result<[Document<'_>; 2], Refusal> {
        let open = |bytes| Document::open(bytes, self.options.encoding);
        Ok([open(&self.view)?, open(self.file())?])
    }

    fn texts(&self) -> Result<Texts, Refusal> {
        Ok(Texts(self.documents()?.map(|it| [b"\n", &*it.lines_with_lf()].concat())))
    }

    fn edit(&self, bytes: &[u8], edits: &[Numbered], against: Against) -> Result<Edited, Refusal> {
        edit_where(bytes, edits, against, self.options, &|_, _| true)
    }

    fn edits_in_turn(&mut self, mut edits: &[Numbered]) -> Result<(), Unmerged> {
        while let Some(first) = edits.first() {
            let texts = self.texts()?;
            let plain =
                edits.iter().take_while(|it| !replaces_all(it) && !texts.is_for_file(it)).count();
            let group;
            (group, edits) = edits.split_at(plain.max(1));
            if plain > 0 {
                self.merge(self.edit(&self.view, group, Against::Previous)?);
            } else if texts.is_for_file(first) {
                self.rule_out_loose_match(&texts, &first.1.old_string, Shape::Anywhere)?;
                self.land_unread(self.edit(self.file(), group, Against::Previous)?);
            } else {
                self.replace_all(group)?;
            }
        }
        Ok(())
    }

    fn edits_at_once(&mut self, edits: &[Numbered]) -> Result<(), Unmerged> {
        let texts = self.texts()?;
        let (for_file, seen): (Vec<Numbered>, Vec<_>) =
            edits.iter().partition(|it| texts.is_for_file(it));
        for (_, edit) in &for_file {
            self.rule_out_loose_match(&texts, &edit.old_string, Shape::Anywhere)?;
        }
        let count = |text, edit: &Edit| memmem::find_iter(text, &edit.old_string).count();
        let has_more = |it: &Numbered| count(&texts.0[1], it.1) > count(&texts.0[0], it.1);
        if seen.iter().all(replaces_all) {
            self.replace_all(&seen)?;
        } else if seen.iter().any(|it| replaces_all(it) && has_more(it)) {
            // The new matches could overlap the other edits, which only a fresh look can rule out.
            return Err(Unmerged::Unseen);
        } else {
            self.merge(self.edit(&self.view, &seen, Against::Original)?);
        }
        if !for_file.is_empty() {
            self.land_unread(self.edit(self.file(), &for_file, Against::Original)?);
        }
        Ok(())
    }

    fn hunks(&mut self, hunks: &[(usize, &Hunk)]) -> Result<(), Unmerged> {
        let texts = self.texts()?;
        let is_for_file =
            |hunk: &Hunk| texts.is_only_in_file(["\n", &hunk.old_text()].concat().as_bytes());
        let (for_file, seen): (Vec<_>, Vec<_>) = hunks.iter().partition(|it| is_for_file(it.1));
        for (_, hunk) in &for_file {
            self.rule_out_loose_match(&texts, &hunk.old_text(), Shape::WholeLines)?;
        }
        if !seen.is_empty() {
            self.merge(patch::apply_numbered(&self.view, &seen, self.options)?);
        }
        if !for_file.is_empty() {
            self.land_unread(patch::apply_numbered(self.file(), &for_file, self.options)?);
        }
        Ok(())
    }

    /// Old text that only the file has exactly may still be meant for lines of the view that it
    /// matches loosely. If those are still there, nothing says which of the two it is.
    fn rule_out_loose_match(
        &mut self,
        texts: &Texts,
        old: &str,
        shape: Shape,
    ) -> Result<(), Refusal> {
        let ([view, file], old) = (&texts.0, endings::to_lf(old.as_bytes()));
        let document = Document::open(&self.view, self.options.encoding)?;
        let Some(found) = search::find(&document, &view[1..], &old, shape, 1) else {
            return Ok(());
        };
        // The view starts with an LF, so these take in the one before the first line.
        let Range { start, end } = found.first[0];
        let rival = lines::start_of(view, start + 1) - 1..lines::end_of(view, end);
        if memmem::find(file, &view[rival.clone()]).is_some() {
            let number = |at: usize| lines::newlines(&view[..at]);
            self.fail(vec![(number(rival.start + 1)..number(rival.end), Cause::Unclear)]);
        }
        Ok(())
    }

    /// Makes edits that each replace every match, all at once.
    fn replace_all(&mut self, edits: &[Numbered]) -> Result<(), Unmerged> {
        if edits.is_empty() {
            return Ok(());
        }
        let [view, file] = self.documents()?;
        let (mut choices, mut seen, mut notices, mut failures) = (vec![], vec![], vec![], vec![]);
        for &(number, edit) in edits {
            let choice = replace_all::choose(edit, &view, &file);
            let choice = choice.map_err(|changed| failures.extend(changed)).unwrap_or_default();
            // One with no match to replace goes to the view too, and is refused there.
            seen.extend((choice.was_seen || choice.starts.is_empty()).then_some((number, edit)));
            notices.extend(choice.notice(number));
            choices.push((number, choice.starts));
        }
        let ours = (!seen.is_empty())
            .then(|| self.edit(&self.view, &seen, Against::Original))
            .transpose()?;
        if failures.is_empty() {
            let is_chosen = |number, start| {
                let starts = &choices[choices.partition_point(|it| it.0 < number)].1;
                starts.binary_search(&start).is_ok()
            };
            self.land(edit_where(self.file(), edits, Against::Original, self.options, &is_chosen)?);
            self.notices.extend(notices);
        }
        self.fail(failures);
        if let Some(ours) = ours {
            self.view = ours.bytes.into();
        }
        Ok(())
    }

    /// Merges a change that was made in the view into the file.
    fn merge(&mut self, ours: Edited) {
        let texts = [&*self.view, &ours.bytes, self.file()];
        match try_merge(texts, &ours.extents, &ours.given_lines, self.options.encoding) {
            Ok(merged) => self.land(Edited { notices: ours.notices, ..merged }),
            Err(failures) => self.fail(failures),
        }
        self.view = ours.bytes.into();
    }

    /// Takes in a change to the file.
    fn land(&mut self, mut edited: Edited) {
        self.notices.append(&mut edited.notices);
        self.outcome = Some(match self.outcome {
            None => edited,
            Some(_) => Edited::between(self.current, edited.bytes),
        });
    }

    /// Takes in a change to text that only the file has.
    fn land_unread(&mut self, edited: Edited) {
        const NOTICE: &str =
            "Some of the old text was not in what you read. It was found in the file as it is now.";
        if !self.notices.iter().any(|notice| notice == NOTICE) {
            self.notices.push(NOTICE.into());
        }
        self.land(edited);
    }

    /// Notes lines of the view that collide. The call goes on, so that it can list them all.
    fn fail(&mut self, failures: Failures) {
        if !failures.is_empty() {
            let own = changed_lines(self.seen, &self.view, self.options.encoding);
            let as_seen = |lines| extent::trace_back(own.as_deref().unwrap_or(&[]), &lines);
            self.failures
                .extend(failures.into_iter().map(|(lines, cause)| (as_seen(lines), cause)));
        }
    }
}
