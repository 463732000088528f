//! Carries an edit, a patch or a write over from the text that was read to the file as it is.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::ops::Range;

use memchr::memmem::{self, Finder};

use super::conflict::Failures;
use super::three_way::try_merge;
use super::{Cause, Conflict, replace_all};
use crate::text::candidates::Candidates;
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
    /// The change would be refused even if the file had not changed.
    Refused(Refusal),
    /// The change collides with another one.
    Conflict(Conflict),
    /// The change matches text that was added after the read, so it may not do what its author
    /// intended.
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

/// The state of a call whose edits are made in two texts: the file, and the *view*. The view is
/// what the author read, with the call's edits so far.
struct Rebase<'a> {
    seen: &'a [u8],
    options: Options,
    view: Cow<'a, [u8]>,
    current: &'a [u8],
    /// The change to `current` so far.
    outcome: Option<Edited>,
    notices: Vec<String>,
    /// The collisions so far, as line numbers in `seen`.
    failures: Failures,
}

/// The view and the file, with LF line endings. Each starts with an extra LF, so that a search for
/// whole lines also finds the first line.
struct Texts([Vec<u8>; 2]);

impl Texts {
    /// For each old text, whether it is missing from what was read, and so must come from a notice
    /// or a search. Such a text has to occur in the file exactly, and only once.
    fn only_in_file(&self, olds: &[&[u8]]) -> impl Iterator<Item = bool> {
        let [view, file] = &self.0;
        let (in_view, in_file) = (Candidates::if_worthwhile(view, olds), OnceCell::new());
        olds.iter().map(move |old| {
            let old = endings::to_lf(old);
            let seen = in_view.condense(view, 0..view.len(), &old);
            !old.trim_ascii().is_empty() && memmem::find(seen.text(), &old).is_none() && {
                let in_file = in_file.get_or_init(|| Candidates::if_worthwhile(file, olds));
                let now = in_file.condense(file, 0..file.len(), &old);
                find_only(&Finder::new(&old), now.text()).is_some()
            }
        })
    }

    /// Splits `items` into those whose old text only the file has, and the others.
    fn partition<T: Copy>(&self, items: &[T], olds: &[&[u8]]) -> (Vec<T>, Vec<T>) {
        let (mut for_file, mut seen) = (Vec::new(), Vec::new());
        for (item, is_for_file) in items.iter().zip(self.only_in_file(olds)) {
            if is_for_file { &mut for_file } else { &mut seen }.push(*item);
        }
        (for_file, seen)
    }
}

fn old_texts<'a>(edits: &[Numbered<'a>]) -> Vec<&'a [u8]> {
    edits.iter().map(|(_, edit)| edit.old_string.as_bytes()).collect()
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
            let is_for_file = texts.only_in_file(&old_texts(&edits[..1])).any(|it| it);
            let single = edits.iter().take_while(|it| !is_for_file && !replaces_all(it)).count();
            let plain = match &edits[..single] {
                [] => 0,
                [_, rest @ ..] => {
                    1 + texts.only_in_file(&old_texts(rest)).take_while(|it| !it).count()
                }
            };
            let group;
            (group, edits) = edits.split_at(plain.max(1));
            if plain > 0 {
                self.merge(self.edit(&self.view, group, Against::Previous)?);
            } else if is_for_file {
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
        let (for_file, seen) = texts.partition(edits, &old_texts(edits));
        for (_, edit) in &for_file {
            self.rule_out_loose_match(&texts, &edit.old_string, Shape::Anywhere)?;
        }
        let count = |text, edit: &Edit| memmem::find_iter(text, &edit.old_string).count();
        let has_more = |it: &Numbered| count(&texts.0[1], it.1) > count(&texts.0[0], it.1);
        if seen.iter().all(replaces_all) {
            self.replace_all(&seen)?;
        } else if seen.iter().any(|it| replaces_all(it) && has_more(it)) {
            // The new matches could overlap the other edits, so the caller has to read the file
            // again.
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
        let olds: Vec<_> = hunks.iter().map(|it| ["\n", &it.1.old_text()].concat()).collect();
        let (for_file, seen) =
            texts.partition(hunks, &Vec::from_iter(olds.iter().map(String::as_bytes)));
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

    /// Old text may match exactly in the file and only loosely in the view. If the file still has
    /// those loosely matching lines too, the caller could mean either place, so this notes a
    /// conflict.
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
        // The view starts with an extra LF, so this range includes the LF before its first line.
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
            // An edit that has no match at all is also tried on the view, so that it is refused
            // there.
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

    /// Adds a change of the file to the outcome.
    fn land(&mut self, mut edited: Edited) {
        self.notices.append(&mut edited.notices);
        self.outcome = Some(match self.outcome {
            None => edited,
            Some(_) => Edited::between(self.current, edited.bytes),
        });
    }

    /// Adds a change to text that the caller has not read, and says so in a notice.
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
