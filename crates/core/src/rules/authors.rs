//! Works out from a file's recorded changes who made the difference between two of its states.

use std::ops::Range;

use crate::hash::{Content, Hash};
use crate::store::{ChangeRecord, PathRow, Transition};
use crate::text::{Encoding, changed_lines, delta, extent};

/// How a message names the author of a change that had no session.
pub(crate) const NO_SESSION: &str = "a call with no session";

const MAX_NAMES: usize = 16;

#[derive(Clone, PartialEq)]
enum Author {
    /// A call through fileward. `change` is `None` if the id is not needed, or if the change's
    /// batch has not been stored yet.
    Call { session: Option<String>, change: Option<u64> },
    /// A change that the history does not account for.
    Outside,
}

/// A list of authors, the latest first.
#[derive(Clone, Default)]
pub(crate) struct Authors(Vec<Author>);

impl Authors {
    /// Finds who took a file from `origin` to `now`. `changes` are the recorded changes, the latest
    /// first. The caller's `own` session is named only if nobody else had a part.
    pub fn between(
        origin: Option<Hash>,
        mut now: Option<Hash>,
        changes: &[Transition],
        own: Option<&str>,
    ) -> Self {
        let (mut authors, mut has_gap) = (Self::default(), changes.is_empty());
        for change in changes {
            has_gap |= std::mem::replace(&mut now, change.before) != change.after;
            if own.is_none() || change.by.as_deref() != own {
                authors.add(Author::Call { session: change.by.clone(), change: None });
            }
        }
        match has_gap || now != origin {
            true if !authors.0.is_empty() => authors.0.push(Author::Outside),
            false if authors.0.is_empty() => {
                authors.add(Author::Call { session: own.map(String::from), change: None })
            }
            _ => {}
        }
        authors
    }

    /// Finds, for each range of lines in `places`, the last `depth` changes that touched it between
    /// `origin` and `text`. `recall` looks up a text by its hash, which is needed to step over a
    /// change that was made outside fileward.
    pub fn of_lines(
        mut places: Vec<Range<usize>>,
        (mut text, origin): (Content, Option<Hash>),
        changes: Vec<Transition>,
        (encoding, depth): (Option<Encoding>, usize),
        recall: impl Fn(Hash) -> Option<Content>,
    ) -> Vec<Self> {
        let mut authors = vec![Self::default(); places.len()];
        let mut step_back = |text: &mut Content, earlier: Content, author: Author| {
            let changed = changed_lines(&earlier.bytes, &text.bytes, encoding)?;
            for (place, authors) in places.iter_mut().zip(&mut authors) {
                let first = changed.partition_point(|change| change.new.end < place.start);
                let is_touched =
                    changed[first..].iter().take(2).any(|it| extent::touches(&it.new, place));
                // Lines that a change has added have no earlier author.
                let is_traced =
                    authors.0.len() == depth || (place.start == place.end && !authors.0.is_empty());
                authors.0.extend((is_touched && !is_traced).then(|| author.clone()));
                *place = extent::trace_back(&changed, place);
            }
            *text = earlier;
            // The rest of the history can add nothing once each place is traced to its start.
            let mut traced = places.iter().zip(&authors);
            traced
                .any(|(place, it)| it.0.len() < depth && (it.0.is_empty() || !place.is_empty()))
                .then_some(())
        };
        let walk = || {
            for Transition { id, by, before, after, delta } in changes {
                if after != Some(text.hash) {
                    step_back(&mut text, recall(after?)?, Author::Outside)?;
                }
                let earlier = Content::known(delta::backward(&delta?, &text.bytes)?, before?);
                step_back(&mut text, earlier, Author::Call { session: by, change: id })?;
            }
            let origin = recall(origin.filter(|origin| *origin != text.hash)?)?;
            step_back(&mut text, origin, Author::Outside)
        };
        // If the history ends early, the lines keep the authors that were found up to that point.
        let _ = walk();
        authors
    }

    /// The authors of these rows of the history.
    pub fn of_rows<'a>(rows: impl Iterator<Item = &'a PathRow>) -> Self {
        let mut authors = Self::default();
        for row in rows {
            let session = row.by.as_deref().map(String::from);
            authors.add(Author::Call { session, change: Some(row.change) });
        }
        authors
    }

    /// The authors of these changes.
    pub fn of_changes<'a>(changes: impl Iterator<Item = &'a ChangeRecord>) -> Self {
        let mut authors = Self::default();
        for change in changes {
            authors.add(Author::Call { session: change.by.clone(), change: Some(change.id) });
        }
        authors
    }

    /// Joins these lists, naming each author once and without change ids.
    pub fn all(lists: &[Self]) -> Self {
        let mut all = Self::default();
        for author in lists.iter().flat_map(|list| &list.0) {
            all.add(match author {
                Author::Call { session, .. } => {
                    Author::Call { session: session.clone(), change: None }
                }
                Author::Outside => Author::Outside,
            });
        }
        all
    }

    /// Whether recorded changes account for the whole difference.
    pub fn are_recorded(&self) -> bool {
        !self.0.is_empty() && !self.0.contains(&Author::Outside)
    }

    /// The authors in words, leaving out the session `own`.
    pub fn other_than(&self, own: Option<&str>) -> String {
        let mut others = Self::all(std::slice::from_ref(self));
        others.0.extend(self.0.is_empty().then_some(Author::Outside));
        others.0.retain(|it| {
            own.is_none()
                || !matches!(it, Author::Call { session, .. } if session.as_deref() == own)
        });
        others.phrase("")
    }

    fn add(&mut self, author: Author) {
        if !self.0.contains(&author) && self.0.len() < MAX_NAMES {
            self.0.push(author);
        }
    }

    /// The names of the sessions in these lists, or `None` unless named sessions made the whole
    /// difference.
    pub fn sessions(lists: &[Self]) -> Option<String> {
        let mut names = Vec::new();
        for author in lists.iter().flat_map(|list| &list.0) {
            let Author::Call { session: Some(name), .. } = author else { return None };
            names.extend((!names.contains(&&**name)).then_some(&**name));
        }
        lists.iter().all(|list| !list.0.is_empty()).then(|| names.join(", "))
    }

    /// `lead` followed by the authors' names, or an empty string if the authors are not known.
    pub fn phrase(&self, lead: &str) -> String {
        // `Outside` may be in the list twice, before and after a recorded change, but is named
        // once.
        let once = self.0.iter().enumerate().filter(|(at, it)| !self.0[..*at].contains(it));
        let words = once.map(|(_, author)| match author {
            Author::Outside => "something outside fileward's history".into(),
            Author::Call { session, change } => {
                let change = change.map_or(String::new(), |id| format!(" in change {id}"));
                format!("{}{change}", session.as_deref().unwrap_or(NO_SESSION))
            }
        });
        [if self.0.is_empty() { "" } else { lead }, &words.collect::<Vec<_>>().join(" and ")]
            .concat()
    }
}
