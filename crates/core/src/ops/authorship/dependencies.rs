//! Warns where a session's lines use a name that only another's uncommitted work defines. Such a
//! commit is clean as text, but does not build.

use std::collections::BTreeMap;

use super::diff::Work;
use crate::api::Result;
use crate::ops::news::is_code;
use crate::rules::authors::NO_SESSION;
use crate::stamp::ago;
use crate::text::names::{self, Name};
use crate::text::{self, Span, delta};

/// At most this many names are checked.
const MAX_NAMES: usize = 16;
/// At most this much of a file's changed text is searched for them.
const MAX_BYTES: usize = 256 << 10;

impl Work<'_> {
    /// Returns a notice for each such name.
    pub(super) fn dependencies(&self) -> Result<Vec<String>> {
        let survey = &self.survey;
        if survey.git.is_none() {
            return Ok(Vec::new());
        }
        let users = self.parts.iter().filter_map(|part| {
            let old = part.file.head.as_ref().map_or(&[][..], |it| &it.0.content.bytes);
            let new = part.new.as_ref().filter(|it| is_code(&it.path))?;
            Some((
                new,
                text::changed_sides(old, &new.bytes, &text::spans(old, &new.bytes), MAX_BYTES),
            ))
        });
        let users: Vec<_> = users.collect();
        if users.is_empty() {
            return Ok(Vec::new());
        }

        // Maps each defining file and name to the author of the definition and the place of its use.
        let mut found = BTreeMap::new();
        let since = ago(survey.engine.limits().store_age);
        for (by, home, delta) in survey.store.latest_deltas(Some(self.session), false, since)? {
            let Some([old, new]) = is_code(&home).then(|| delta::sides(&delta)).flatten() else {
                continue;
            };
            let defined =
                names::added(&new, &[Span { old: 0..0, new: 0..new.len() }]).collect::<Vec<_>>();
            for name in defined.into_iter().flat_map(str::from_utf8) {
                let place = users.iter().find_map(|(file, [removed, added])| {
                    let name = names::adds_use(removed, added, name)
                        .then(|| Name { text: name.into(), is_local: false })?;
                    Some((&file.path[..], names::first_use(&file.bytes, &name)?))
                });
                let is_new = |_: &_| found.len() < MAX_NAMES && !names::defines(&old, name);
                if let Some(place) = place.filter(is_new) {
                    found.entry((home.clone(), name.to_owned())).or_insert((by.clone(), place));
                }
            }
        }

        let homes = survey.differing(survey.lineages(found.keys().map(|it| it.0.clone()))?)?;
        let notices = found.into_iter().filter_map(|((home, name), (by, (path, line)))| {
            let file = homes.iter().find(|it| it.lineage.paths().contains(&&home[..]))?;
            let committed = file.work.on_head(self.session);
            let is_missing = committed.is_none_or(|it| !names::defines(&it.bytes, &name))
                && names::defines(&file.now.as_ref()?.0.content.bytes, &name);
            let [here, there] =
                [path, &file.lineage.path].map(|it| survey.engine.disk.roots.shown_stored(it));
            let by = by.as_deref().unwrap_or(NO_SESSION);
            is_missing.then(|| format!(
                "The name `{name}`, which you use at {here}:{line}, is defined in {there} only by \
                 uncommitted work of {by}. Your commit needs that one too."
            ))
        });
        Ok(notices.collect())
    }
}
