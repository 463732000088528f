//! Replaces old text by new text.
//!
//! `round` finds edits in one text. `progress` makes the edits of a call one round after another,
//! and `group` makes many of them at little more than the cost of one.

mod group;
mod progress;
mod round;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::candidates::{Candidates, Prepare};
use super::document::{Document, Edited, Options};
use super::refusal::Subject;
use super::{Refusal, extent, keep, placeholder};
use progress::Progress;
use round::{Prepared, Settings};

/// One replacement of text.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Edit {
    /// Text to replace, copied from the file. Must occur once. Empty creates the file.
    pub old_string: String,
    /// Text to put in its place, taken literally.
    pub new_string: String,
    /// Replace every occurrence.
    #[serde(default)]
    pub replace_all: bool,
    /// If the text occurs several times: a line, from 1, of the occurrence that is meant.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<usize>,
}

impl Edit {
    /// Replaces the only occurrence of `old`.
    pub fn new(old: impl Into<String>, new: impl Into<String>) -> Edit {
        Edit { old_string: old.into(), new_string: new.into(), replace_all: false, line: None }
    }

    /// Replaces every occurrence of `old`.
    pub fn all(old: impl Into<String>, new: impl Into<String>) -> Edit {
        Edit { replace_all: true, ..Edit::new(old, new) }
    }

    /// Among several occurrences, picks the one that covers `line`, counted from 1.
    #[must_use]
    pub fn line(self, line: usize) -> Edit {
        Edit { line: Some(line), ..self }
    }
}

/// Which text the edits of one call are matched in.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Against {
    /// Each edit sees the outcome of the one before.
    #[default]
    Previous,
    /// All edits see the file as it was, and may not overlap.
    Original,
}

/// Applies all of `edits` to a file's bytes, or none. A missing file is passed as empty.
pub fn edit(
    old: &[u8],
    edits: &[Edit],
    against: Against,
    options: Options,
) -> Result<Edited, Refusal> {
    let numbered: Vec<_> = (1..).zip(edits).collect();
    edit_where(old, &numbered, against, options, &|_, _| true)
}

/// An edit with its number in the call.
pub(super) type Numbered<'a> = (usize, &'a Edit);

/// Says whether the edit with this number replaces the match that starts at this position. It may
/// look at the position only with [`Against::Original`].
pub(super) type Filter<'a> = &'a dyn Fn(usize, usize) -> bool;

/// Like [`edit`], but makes only some edits of a call, and replaces only the matches that `filter`
/// accepts.
pub(super) fn edit_where(
    old: &[u8],
    edits: &[Numbered],
    against: Against,
    options: Options,
    filter: Filter,
) -> Result<Edited, Refusal> {
    edit_with(old, edits, against, options, filter, Candidates::if_worthwhile)
}

pub(super) fn edit_with(
    old: &[u8],
    edits: &[Numbered],
    against: Against,
    options: Options,
    filter: Filter,
    prepare: Prepare,
) -> Result<Edited, Refusal> {
    // With `verbatim`, an edit that spells out a CR means the line endings as it gives them.
    let spells_cr =
        |(_, it): &Numbered| it.old_string.contains('\r') || it.new_string.contains('\r');
    let exact_endings = options.verbatim && edits.iter().any(spells_cr);
    let open = if exact_endings { Document::open_keeping_cr } else { Document::open };
    let document = open(old, options.encoding)?;
    if edits.is_empty() {
        return Err(Refusal::Invalid("`edits` is empty. Give at least one edit.".into()));
    }
    let prepared = edits.iter().map(|&(number, edit)| Prepared {
        subject: Subject::Edit(number),
        edit,
        old: document.as_lf(&edit.old_string),
    });
    let (prepared, before) = (Vec::from_iter(prepared), document.text());
    let candidates = prepare(before, &Vec::from_iter(prepared.iter().map(|it| &*it.old)));
    let settings =
        Settings { document: &document, verbatim: options.verbatim, exact_endings, filter };
    let mut progress = Progress::new(settings, candidates, document.max_text_len(options.max_len));
    match against {
        Against::Previous => progress.edit_in_turn(&prepared)?,
        Against::Original => progress.edit_at_once(&prepared)?,
    }
    let (changed, mut notices, given_lines) = progress.finish();
    if !options.verbatim {
        placeholder::refuse(before, &changed.text, &changed.spans)?;
        if (!notices.is_empty() || edits.iter().any(spells_cr)) && changed.text == before {
            notices.push(keep::NOTICE.into());
        }
    }
    let replaced = changed.replaced.as_deref().unwrap_or(&[]);
    let extents = extent::around(before, &changed.text, replaced).collect();
    let edited = document.store(changed, options.max_len)?;
    Ok(Edited { extents, given_lines, ..edited.with_notices(notices) })
}
