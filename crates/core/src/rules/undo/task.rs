//! The rules for undoing several changes at once: which files of which changes are taken back, and
//! where later moves have put those files.
//!
//! A row is the record of one file in one change. The targets of an undo are the changes that it
//! takes back.

use std::collections::{HashMap, HashSet};

use crate::api::Result;
use crate::store::{ChangeRecord, Credit, FileRecord, Target, Targets};

/// What an undo takes back.
#[derive(Default)]
pub(crate) struct Selection {
    /// The changes, newest first. Each lists only the files to take back.
    pub changes: Vec<ChangeRecord>,
    /// A longer list that also has the undos which cancel out and their targets, if those share
    /// files with `changes`. A change made between such a pair may depend on it, and then every
    /// step has to be reversed in turn.
    pub retraced: Option<Vec<ChangeRecord>>,
    pub targets: Targets,
    /// The targets that are not undone at present. The others are first restored by this undo, and
    /// then taken back.
    pub in_force: Vec<Target>,
    /// The paths that stay as they are, because nothing ties their change to its session.
    pub left: Vec<Vec<u8>>,
    /// The changes that were asked for, but are undone already.
    pub undone: Vec<u64>,
}

/// Chooses what to take back among the changes in `range`, which are listed newest first.
/// `is_claimed` says whether the caller asked for an unclaimed file too. `targets_of` looks up what
/// a change outside the range took back.
pub(crate) fn select(
    range: Vec<ChangeRecord>,
    by_age: bool,
    mut is_claimed: impl FnMut(&FileRecord) -> bool,
    targets_of: impl Fn(u64) -> Result<Targets>,
) -> Result<Selection> {
    let places: HashMap<_, _> = range.iter().enumerate().map(|(at, it)| (it.id, at)).collect();
    let mut are_undone: Vec<Vec<_>> =
        range.iter().map(|it| it.files.iter().map(|file| file.undone).collect()).collect();
    let (mut selection, mut cancelled) = (Selection::default(), HashSet::new());
    let mut passed = HashSet::new();
    selection.targets.by_age = by_age;
    for (at, change) in range.iter().enumerate() {
        let (is_undo, targets) = (change.targets.newest().is_some(), &change.targets.changes);
        if !are_undone[at].contains(&false) {
            selection.undone.extend(Some(change.id).filter(|id| !cancelled.contains(id)));
            continue;
        }
        // A range given as a duration moves on with the clock. Repeating such an undo must not take
        // back the previous one, which would restore its changes.
        let is_repeated = by_age && change.targets.by_age;
        if is_repeated || is_undo && targets.iter().all(|it| places.contains_key(&it.change)) {
            passed.extend((!is_repeated).then_some(change.id));
            cancelled.extend(targets.iter().map(|it| it.change));
            continue;
        }
        let mut files = Vec::new();
        for (file, _) in change.files.iter().zip(&are_undone[at]).filter(|(_, undone)| !**undone) {
            // An undo has no unclaimed files, because the session asked for everything that it did.
            match is_undo || file.credit != Credit::Unclaimed || is_claimed(file) {
                true => files.push(file.clone()),
                false => selection.left.push(file.path.clone()),
            }
        }
        if files.is_empty() {
            continue;
        }
        let mut target = Target::whole(change.id);
        if files.len() < change.files.len() {
            target.rows = files.iter().map(|file| file.row - change.id).collect();
        }
        Targets::cascade(std::slice::from_ref(&target), |target, undone| {
            let Some(&at) = places.get(&target.change) else { return targets_of(target.change) };
            let rows = range[at].files.iter().zip(&mut are_undone[at]);
            rows.filter(|(file, _)| target.covers(file.row)).for_each(|(_, it)| *it = undone);
            Ok(range[at].targets.clone())
        })?;
        selection.in_force.extend(files.iter().all(|it| !it.undone).then(|| target.clone()));
        selection.targets.changes.push(target);
        selection.changes.push(ChangeRecord { files, ..change.without_text() });
    }
    selection.retraced = retrace(&range, &selection.changes, &passed);
    selection.left.sort();
    selection.left.dedup();
    Ok(selection)
}

/// Extends the `chosen` changes of `range` with the undos that were `passed` over and with the
/// targets of undos. Returns `None` if none of those touches the chosen files.
fn retrace(
    range: &[ChangeRecord],
    chosen: &[ChangeRecord],
    passed: &HashSet<u64>,
) -> Option<Vec<ChangeRecord>> {
    fn paths(file: &FileRecord) -> impl Iterator<Item = &Vec<u8>> {
        file.source.iter().chain([&file.path])
    }
    let chosen = chosen.iter().flat_map(|change| &change.files);
    let mut shared: HashSet<_> = chosen.clone().flat_map(paths).collect();
    let chosen: HashSet<_> = chosen.map(|file| file.row).collect();
    let (mut taken, mut steps) = (HashMap::<u64, Vec<&Target>>::new(), Vec::new());
    for change in range {
        let targets = taken.remove(&change.id).unwrap_or_default();
        let is_step = |file: &&FileRecord| {
            passed.contains(&change.id)
                || chosen.contains(&file.row)
                || targets.iter().any(|target| target.covers(file.row))
        };
        let files: Vec<_> = change.files.iter().filter(is_step).collect();
        for target in change.targets.changes.iter().filter(|_| !files.is_empty()) {
            taken.entry(target.change).or_default().push(target);
        }
        steps.push((change, files));
    }
    let files = steps.iter().flat_map(|(_, files)| files);
    let (moves, mut count) = (Vec::from_iter(files.clone().filter(|it| it.source.is_some())), 0);
    while std::mem::replace(&mut count, shared.len()) < shared.len() {
        for file in &moves {
            if paths(file).any(|path| shared.contains(path)) {
                shared.extend(paths(file));
            }
        }
    }
    let is_shared = |file: &&FileRecord| shared.contains(&file.path);
    let step = |(change, files): &(&ChangeRecord, Vec<&FileRecord>)| {
        let files: Vec<_> = files.iter().copied().filter(is_shared).cloned().collect();
        let (id, by) = (change.id, change.by.clone());
        (!files.is_empty()).then(|| ChangeRecord { id, by, files, ..ChangeRecord::default() })
    };
    (files.copied().filter(is_shared).count() > chosen.len())
        .then(|| steps.iter().filter_map(step).collect())
}

/// Finds the edited files that later `moves`, which are not being undone, have taken elsewhere. The
/// result maps an edit's row to the path that its file has when that edit is taken back. Both lists
/// are newest first.
pub(crate) fn relocated(changes: &[ChangeRecord], moves: &[ChangeRecord]) -> HashMap<u64, Vec<u8>> {
    let taken: HashSet<_> = changes.iter().flat_map(|it| &it.files).map(|it| it.row).collect();
    let (mut moves, mut places) = (moves.iter().peekable(), HashMap::<&[u8], &[u8]>::new());
    let mut relocated = HashMap::new();
    for change in changes {
        while let Some(later) = moves.next_if(|it| it.id > change.id) {
            // Files may trade places, so all old paths are removed before any new one is added.
            let staying = later.files.iter().filter(|file| !taken.contains(&file.row));
            let moved = staying.filter_map(|file| {
                Some((file.source.as_deref()?, places.remove(&file.path[..]).unwrap_or(&file.path)))
            });
            let moved: Vec<_> = moved.collect();
            places.extend(moved);
        }
        for file in &change.files {
            if file.source.is_none() && file.before.is_some() && file.after.is_some() {
                relocated.extend(places.get(&file.path[..]).map(|it| (file.row, it.to_vec())));
            } else {
                places.remove(&file.source.as_ref().unwrap_or(&file.path)[..]);
            }
        }
    }
    relocated
}

#[cfg(all(test, feature = "sqlite"))]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::engine::{Engine, Options};
    use crate::store::{Entries, Filter};

    #[test]
    fn unclaimed_files_stay_in_force_and_can_be_taken_back_later() {
        let folder = tempfile::tempdir().unwrap();
        let engine =
            Engine::new(Options { roots: vec![folder.path().into()], ..Options::default() });
        let engine = engine.unwrap();
        let store = engine.history().unwrap();
        let save = |files: &[(&str, Credit)], targets| {
            let file = |&(path, credit): &(&str, _)| FileRecord {
                path: path.into(),
                credit,
                ..Default::default()
            };
            let files = files.iter().map(file).collect();
            let changes = vec![ChangeRecord { files, targets, ..ChangeRecord::default() }];
            store.save(&Arc::new(Entries { changes, ..Entries::default() }), false).unwrap()[0]
        };
        let list =
            |undoable| store.changes(&Filter { undoable, limit: 9, ..Filter::default() }).unwrap();
        let choose =
            |is_claimed| select(list(false), false, |_| is_claimed, |_| unreachable!()).unwrap();
        let undone = || Vec::from_iter(list(false).pop().unwrap().files.iter().map(|it| it.undone));

        save(
            &[("a", Credit::Own), ("b", Credit::Unclaimed), ("c", Credit::Git)],
            Targets::default(),
        );
        let task = choose(false);
        assert_eq!((task.changes[0].files.len(), &task.left[..]), (2, &[b"b".to_vec()][..]));
        let first = save(&[("a", Credit::Own)], task.targets);
        assert_eq!(undone(), [true, false, true]);
        assert!(choose(false).changes.is_empty() && list(true).is_empty());
        save(&[("b", Credit::Unclaimed)], choose(true).targets);
        assert_eq!(undone(), [true; 3]);
        save(&[("a", Credit::Own)], Targets { changes: vec![Target::whole(first)], by_age: false });
        assert_eq!(undone(), [false, true, false]);
    }
}
