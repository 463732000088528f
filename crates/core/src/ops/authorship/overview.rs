//! `overview`: who has uncommitted work, and where.

use std::collections::{BTreeMap, BTreeSet};

use super::survey::Survey;
use crate::api::{FileWork, Overview, Result, SessionWork};
use crate::engine::Engine;
use crate::git::Git;
use crate::ops::history::rfc3339;
use crate::store::Filter;
use crate::sys::path_bytes;
use crate::terms::Terms;

/// Lists everyone's uncommitted work. Outside git, every recorded change counts as uncommitted.
pub fn overview(engine: &Engine, terms: &Terms) -> Result<Overview> {
    let git = Git::of(&engine.disk);
    // `git status` takes longest, so HEAD is read while it runs.
    let listing = git.as_ref().map(Git::list_dirty_paths).transpose()?;
    let head = git.as_ref().map(Git::head).transpose();
    let (dirty, head) = (listing.map(|wait| wait()).transpose()?, head?.flatten());
    let survey = Survey::new(engine, terms, git.as_ref().map(|git| (git, head.as_ref())))?;
    let store = survey.store;
    let stored = |git: &Git, name: &[u8]| {
        path_bytes(&engine.disk.roots.relative(&git.absolute(name))).to_vec()
    };
    let paths: BTreeSet<_> = match git.as_ref().zip(dirty) {
        Some((git, dirty)) => dirty.iter().map(|name| stored(git, name)).collect(),
        None => store.touched(None)?.into_iter().map(|it| it.path).collect(),
    };
    let (recorded, unrecorded): (Vec<_>, _) =
        survey.lineages(paths)?.into_iter().partition(|it| !it.rows.is_empty());
    let shown = |path: &[u8]| String::from_utf8_lossy(path).into_owned();
    let mut unattributed: BTreeSet<_> = unrecorded.iter().map(|it| shown(&it.path)).collect();

    let mut sessions = BTreeMap::<String, (u64, SessionWork)>::new();
    for file in survey.differing(recorded)? {
        for (owner, share) in file.work.shares() {
            let path = shown(&file.lineage.path);
            let Some((owner, row)) = owner.zip(file.trace.row(share.last_step)) else {
                unattributed.insert(path);
                continue;
            };
            let (latest, work) = sessions.entry(owner.into()).or_default();
            work.files.push(FileWork { path, added: share.added, removed: share.removed });
            if row.change > *latest {
                (*latest, work.time) = (row.change, rfc3339(row.time));
            }
        }
    }
    let mut sessions = Vec::from_iter(sessions);
    sessions.sort_by_key(|(_, (latest, _))| u64::MAX - latest);
    let sessions = sessions.into_iter().map(|(session, (latest, work))| {
        let change =
            store.changes(&Filter { id: Some(latest), limit: 1, ..Filter::default() })?.pop();
        Ok(SessionWork { session, note: change.and_then(|it| it.note), ..work })
    });
    Ok(Overview {
        sessions: sessions.collect::<Result<_>>()?,
        unattributed: unattributed.into_iter().collect(),
    })
}
