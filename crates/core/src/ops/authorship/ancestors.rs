//! Asks git about earlier commits, for the few files whose authors depend on those.

use std::collections::HashMap;

use super::survey::{Survey, Surveyed};
use super::trace::State;
use crate::api::Result;
use crate::git::Entry;

/// How many of a file's committed revisions are looked at.
const MAX_REVISIONS: usize = 16;

impl Survey<'_> {
    /// Settles the authors of the lines that HEAD alone leaves in doubt.
    pub(super) fn settle(&self, files: &mut [Surveyed]) -> Result<()> {
        let Some((git, Some(head))) = self.git else { return Ok(()) };
        let since = |file: &Surveyed| {
            let row = file.trace.row(file.work.first_doubt()?).or(file.trace.rows().last());
            row.map(|it| it.time)
        };
        let Some(oldest) = files.iter().filter_map(since).min() else { return Ok(()) };
        let mut doubtful: Vec<_> = files.iter_mut().filter(|it| since(it).is_some()).collect();
        let mut owners = HashMap::<_, (Vec<u8>, Vec<usize>)>::new();
        for (index, file) in doubtful.iter().enumerate() {
            for (path, name) in
                file.lineage.paths().into_iter().filter_map(|it| Some((it, self.name_of(it)?)))
            {
                owners.entry(name).or_insert((path.into(), Vec::new())).1.push(index);
            }
        }
        let changes =
            git.changes_since(&head.id, oldest, &Vec::from_iter(owners.keys().map(|it| &it[..])))?;

        let mut sides = vec![Vec::new(); doubtful.len()];
        for (name, entries) in &changes {
            let Some((path, indexes)) = owners.get(name) else { continue };
            let both = entries
                .each_ref()
                .map(|it| it.as_ref().filter(|it| it.is_file()).map(|it| (&path[..], it)));
            indexes.iter().for_each(|index| sides[*index].extend(both));
        }
        for sides in &mut sides {
            sides.dedup();
            sides.truncate(MAX_REVISIONS);
        }
        let mut states = self
            .checked_out(&Vec::from_iter(sides.iter().flatten().flatten().copied()))?
            .into_iter();
        for (file, sides) in doubtful.iter_mut().zip(sides) {
            let like = file.now.as_ref().map(|it| &it.0);
            let state = |side: Option<(_, &Entry)>| {
                side.and_then(|(_, entry)| Some(self.with_endings_of(states.next()?, entry, like)))
                    .transpose()
            };
            let states = sides.into_iter().map(state).collect::<Result<Vec<_>>>()?;
            file.work
                .settle(&Vec::from_iter(states.iter().map(|it| it.as_ref().map(State::revision))));
        }
        Ok(())
    }
}
