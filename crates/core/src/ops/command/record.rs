//! Writes what a command did to the history, and updates its session's stamps to match.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use super::Runner;
use super::gap::{FileState, load};
use super::likeness::{self, Lines};
use super::scan::Name;
use crate::api::Result;
use crate::engine::Engine;
use crate::fs::{Intent, Key};
use crate::git::{Git, Head};
use crate::hash::{Content, Hash};
use crate::mode;
use crate::ops::authorship::{Overwritten, hit_authors};
use crate::ops::news::removed_names;
use crate::stamp::{Stamp, now};
use crate::store::{
    ChangeRecord, Credit, Entries, FileRecord, PathRow, Records, Side, StampRecord, Summary, Text,
};
use crate::text::{self, Span, delta};

/// How much text is held in memory so that files can be compared with each other.
const HELD_BYTES: usize = 8 << 20;

/// What a command did to one path.
pub(super) struct Gap {
    pub name: Name,
    /// The path as the history stores it.
    pub path: Vec<u8>,
    pub before: Option<FileState>,
    pub after: Option<FileState>,
    pub credit: Credit,
    /// The command names the file, but git may have made some of the change.
    pub has_git_part: bool,
    pub has_author: bool,
    /// Whether the file had no uncommitted work before the command.
    pub was_clean: bool,
}

/// Decides which of a command's changes a file goes into. Most commands have only one change.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Group {
    /// Whether the file is new, and took the place of a folder or lies in a folder that took the
    /// place of a file. One transaction cannot reverse that, so such files are undone before the
    /// rest.
    pub is_in_the_way: bool,
    pub has_author: bool,
}

/// A file's record, before moves are found.
struct Part {
    name: Name,
    record: FileRecord,
    group: Group,
    has_git_part: bool,
    /// What the store needs to give the old text back.
    old_text: Option<Text>,
}

/// Whose lost work in a file the session is told about. Each variant includes those before it.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Concern {
    OtherSessions,
    /// Also work that no session is known to have done, such as a person's.
    Others,
    /// Also the session's own work, because git may have wiped it out.
    Everyone,
}

/// The facts about a command that its notices are made from.
#[derive(Default)]
pub(super) struct Remarks {
    /// For each author, the stored paths in which the command removed or replaced uncommitted work.
    pub hit: BTreeMap<Option<Arc<str>>, BTreeSet<Vec<u8>>>,
    /// The stored paths that are unclaimed because git may have had a part in them.
    pub with_git_part: BTreeSet<Vec<u8>>,
    /// By reason, the files whose changes are not recorded.
    pub skipped: BTreeMap<&'static str, BTreeSet<Name>>,
}

/// The changes of a command, which are collected file by file and then saved.
pub(super) struct Draft<'a> {
    engine: &'a Engine,
    store: &'a dyn Records,
    /// The repository, with HEAD as it was before the command.
    git: Option<(&'a Git, Option<&'a Head>)>,
    session: Option<&'a str>,
    parts: Vec<Part>,
    /// How many bytes the history will need for the parts so far.
    size: usize,
    /// The files that may have had uncommitted work, each with whose losses to report.
    overwritten: Vec<(Overwritten, Concern)>,
    /// The texts that are searched for removed names and for moves with an edit, by index in
    /// `parts`.
    compared: BTreeMap<usize, ([Content; 2], Vec<Span>)>,
    /// The bytes in `compared` and in `overwritten`.
    held: [usize; 2],
    remarks: Remarks,
}

/// What was saved to the history.
pub(super) struct Saved {
    /// The changes with their ids, and without their texts.
    pub changes: Vec<(Group, ChangeRecord)>,
    pub stamps: Vec<(Key, Option<Stamp>)>,
    pub remarks: Remarks,
}

fn bytes(state: &Option<FileState>) -> &[u8] {
    state.as_ref().map_or(&[], |it| &it.content.bytes)
}

impl<'a> Draft<'a> {
    pub fn new(
        engine: &'a Engine,
        store: &'a dyn Records,
        git: Option<(&'a Git, Option<&'a Head>)>,
        session: Option<&'a str>,
    ) -> Self {
        let (parts, size, overwritten, compared, held, remarks) = Default::default();
        Self { engine, store, git, session, parts, size, overwritten, compared, held, remarks }
    }

    pub fn skip(&mut self, name: &Name, reason: &'static str) {
        self.remarks.skipped.entry(reason).or_default().insert(name.clone());
    }

    /// Adds a changed file. `rows` are its latest rows in the history.
    pub fn add(&mut self, gap: Gap, rows: &[PathRow]) {
        self.note_work(&gap, rows);
        let Gap { name, path, before, after, credit, has_author, has_git_part, .. } = gap;
        let kinds = [&before, &after].map(|it| it.as_ref().map(|it| mode::is_link(it.mode)));
        // The history has a link that replaces a file as a removal and a creation.
        let steps = if kinds[0] == kinds[1] {
            vec![(before, after)]
        } else {
            vec![(before, None), (None, after)]
        };
        for (before, after) in steps.into_iter().filter(|it| it.0.is_some() || it.1.is_some()) {
            let [old, new] = [&before, &after].map(|it| it.as_ref().map(FileState::side));
            let mut record = FileRecord {
                path: path.clone(),
                before: old,
                after: new,
                credit,
                ..FileRecord::default()
            };
            let (old, new) = (bytes(&before), bytes(&after));
            let spans = text::spans(old, new);
            record.summary = Summary::new(text::touched_lines(old, new, &spans, None), Vec::new());
            let mut old_text = before.as_ref().and_then(|it| it.blob.clone()).map(Text::InGit);
            let mut size = 0;
            if let (Some(before), None) = (&before, &old_text) {
                size += old.len();
                let keep = if after.is_none() { Text::Removed } else { Text::BeforeCommand };
                old_text = Some(keep(before.content.clone()));
            }
            // A new file may turn out to be a moved one, so its text is taken later.
            if before.is_some() && after.is_some() {
                size = record.delta.insert(delta::encode(old, new, &spans, &[])).len();
            }
            if !self.engine.keeps(self.size + size) {
                self.skip(&name, "the change is too large for the history");
                break;
            }
            self.size += size;
            if credit != Credit::Git && self.held[0] + old.len() + new.len() <= HELD_BYTES {
                self.held[0] += old.len() + new.len();
                let texts = [before, after]
                    .map(|it| it.map_or_else(|| Content::new(Vec::new()), |it| it.content));
                self.compared.insert(self.parts.len(), (texts, spans));
            }
            let group = Group { is_in_the_way: false, has_author };
            self.parts.push(Part { name: name.clone(), record, group, has_git_part, old_text });
        }
    }

    fn concern(&self, credit: Credit, has_git_part: bool, is_removed: bool) -> Concern {
        if credit == Credit::Git || has_git_part {
            Concern::Everyone
        // Outside git all work is uncommitted, and an unclaimed edit may be the person's own. So
        // only other sessions' losses are reported in those cases.
        } else if self.git.is_some() && (credit == Credit::Own || is_removed) {
            Concern::Others
        } else {
            Concern::OtherSessions
        }
    }

    /// Remembers a file in which the command may have destroyed work that its session should be
    /// told about.
    fn note_work(&mut self, gap: &Gap, rows: &[PathRow]) {
        let concern = self.concern(gap.credit, gap.has_git_part, gap.after.is_none());
        let is_others = |row: &PathRow| {
            row.by.is_some() && row.by.as_deref() != self.session && !row.is_committed
        };
        let may_be_hit = match concern {
            Concern::OtherSessions => gap.before.is_some() && rows.iter().any(is_others),
            Concern::Others => gap.before.is_some(),
            Concern::Everyone => true,
        };
        if !gap.was_clean && may_be_hit {
            let sides = [&gap.before, &gap.after]
                .map(|it| it.as_ref().map(|it| (it.content.clone(), it.mode)));
            self.overwritten.push((Overwritten { path: gap.path.clone(), sides }, concern));
            self.held[1] += bytes(&gap.before).len() + bytes(&gap.after).len();
        }
        if self.held[1] > HELD_BYTES {
            self.find_hit_work();
        }
    }

    fn find_hit_work(&mut self) {
        let (files, concerns): (Vec<_>, Vec<_>) = self.overwritten.drain(..).unzip();
        self.held[1] = 0;
        // A failure is ignored, because recording the old bytes matters more than naming their
        // authors.
        let authors = hit_authors(self.engine, self.git, &files).unwrap_or_default();
        for ((file, concern), authors) in files.iter().zip(concerns).zip(authors) {
            for by in authors {
                let needed = match by.as_deref() {
                    None => Concern::Others,
                    name if name == self.session => Concern::Everyone,
                    Some(_) => Concern::OtherSessions,
                };
                if concern >= needed {
                    self.remarks.hit.entry(by).or_default().insert(file.path.clone());
                }
            }
        }
    }

    fn find_obstacles(&mut self) {
        let removed = self.parts.iter().filter(|it| it.record.after.is_none());
        let removed: HashSet<_> = removed.map(|it| it.name.path().to_owned()).collect();
        let folders: HashSet<_> = removed.iter().flat_map(|it| it.ancestors().skip(1)).collect();
        for part in self.parts.iter_mut().filter(|it| it.record.before.is_none()) {
            let path = part.name.path();
            part.group.is_in_the_way =
                folders.contains(path) || path.ancestors().skip(1).any(|it| removed.contains(it));
        }
    }

    /// Joins each created file with a removed one that had the same bytes.
    fn find_moves(&mut self) {
        let likeness = |part: &Part, side: Side| {
            (side.hash, mode::is_link(side.mode), part.group, part.record.credit == Credit::Git)
        };
        let mut removed = HashMap::<_, Vec<usize>>::new();
        for (index, part) in self.parts.iter().enumerate().rev() {
            if let (Some(side), None) = (part.record.before, part.record.after) {
                removed.entry(likeness(part, side)).or_default().push(index);
            }
        }
        for index in 0..self.parts.len() {
            let part = &self.parts[index];
            // A move never replaces a file.
            if index > 0 && self.parts[index - 1].name == part.name {
                continue;
            }
            let (None, Some(side)) = (part.record.before, part.record.after) else { continue };
            let Some(sources) = removed.get_mut(&likeness(part, side)) else { continue };
            let is_namesake = |it: &usize| {
                self.parts[*it].name.path().file_name() == part.name.path().file_name()
            };
            // All empty files have the same bytes, so those are paired only if their names match.
            let any = sources.len().checked_sub(1).filter(|_| side.hash != Hash::of(b""));
            let Some(at) = sources.iter().rposition(is_namesake).or(any) else { continue };
            self.join(sources.remove(at), index);
        }
    }

    /// Joins each created file that is left with a removed one that had most of its lines.
    fn find_edited_moves(&mut self) {
        let (mut removed, mut created) = (Vec::new(), Vec::new());
        for &index in self.compared.keys() {
            let Part { record, name, .. } = &self.parts[index];
            let replaces = index > 0 && self.parts[index - 1].name == *name;
            match (record.before, record.after) {
                (Some(side), None) if !mode::is_link(side.mode) => removed.push(index),
                (None, Some(side)) if !mode::is_link(side.mode) && !replaces => created.push(index),
                _ => {}
            }
        }
        if removed.is_empty() || created.is_empty() {
            return;
        }
        let text = |index: &usize, side: usize| &self.compared[index].0[side].bytes[..];
        let lines = removed.iter().map(|it| (*it, Lines::of(text(it, 0))));
        let lines: HashMap<_, _> =
            lines.chain(created.iter().map(|it| (*it, Lines::of(text(it, 1))))).collect();
        let file_name = |index: usize| self.parts[index].name.path().file_name();
        let mut by_name = HashMap::<_, Vec<usize>>::new();
        removed.iter().for_each(|it| by_name.entry(file_name(*it)).or_default().push(*it));
        // Files with the same name are compared first, so that a moved folder is found before the
        // work limit is reached.
        let namesakes = created.iter().flat_map(|&to| {
            by_name.get(&file_name(to)).into_iter().flatten().map(move |&from| [from, to])
        });
        let any = created.iter().flat_map(|&to| removed.iter().map(move |&from| [from, to]));
        let pairs = likeness::pairs(namesakes.chain(any), |[from, to]| {
            (self.parts[from].group == self.parts[to].group).then(|| [&lines[&from], &lines[&to]])
        });
        pairs.into_iter().for_each(|[from, to]| self.join_edited(from, to));
        self.find_hit_work();
    }

    /// Like [`Self::join`], but for two texts that differ.
    fn join_edited(&mut self, from: usize, to: usize) {
        let (old, new) = (self.compared[&from].0[0].clone(), self.compared[&to].0[1].clone());
        let spans = text::spans(&old.bytes, &new.bytes);
        let delta = delta::encode(&old.bytes, &new.bytes, &spans, &[]);
        if !self.engine.keeps(self.size + delta.len()) {
            return;
        }
        self.size += delta.len();
        let Part { record: source, has_git_part, .. } = &self.parts[from];
        // The removal seemed to destroy all work in the file. Now that it is a move, only what the
        // edit changed is lost.
        if self.remarks.hit.values().any(|paths| paths.contains(&source.path)) {
            let sides = [(&old, source.before), (&new, self.parts[to].record.after)]
                .map(|(content, side)| Some((content.clone(), side?.mode)));
            let concern = self.concern(source.credit, *has_git_part, true);
            self.overwritten.push((Overwritten { path: source.path.clone(), sides }, concern));
        }
        self.join(from, to);
        let lines = text::touched_lines(&old.bytes, &new.bytes, &spans, None);
        let record = &mut self.parts[to].record;
        (record.delta, record.summary) = (Some(delta), Summary::new(lines, Vec::new()));
        self.compared.remove(&from);
        self.compared.insert(to, ([old, new], spans));
    }

    /// Turns the removal `from` and the creation `to` into one move.
    fn join(&mut self, from: usize, to: usize) {
        let source = std::mem::take(&mut self.parts[from].record);
        if source.credit != Credit::Git {
            self.remarks.hit.retain(|_, paths| {
                paths.remove(&source.path);
                !paths.is_empty()
            });
        }
        self.parts[to].has_git_part |= self.parts[from].has_git_part;
        let Part { record, has_git_part, .. } = &mut self.parts[to];
        record.credit = match source.credit {
            Credit::Git => Credit::Git,
            _ if *has_git_part => Credit::Unclaimed,
            Credit::Own => Credit::Own,
            Credit::Unclaimed => record.credit,
        };
        (record.source, record.before, record.summary) =
            (Some(source.path), source.before, Summary::default());
    }

    /// Gives the created and the moved files their deltas.
    fn take_new_texts(&mut self) {
        for Part { name, record, .. } in
            self.parts.iter_mut().filter(|it| it.record.delta.is_none())
        {
            let Some(side) = record.after else { continue };
            let on_disk = load(self.engine, name).ok().flatten().map(|it| it.content);
            let Some(new) = self.engine.recall(&record.path, side.hash, on_disk.as_ref()) else {
                continue;
            };
            let old = if record.source.is_some() { &new.bytes[..] } else { &[] };
            let size = new.bytes.len() - old.len();
            // If the text does not fit, it can be left out: undoing a creation does not need it.
            if self.engine.keeps(self.size + size) {
                self.size += size;
                record.delta =
                    Some(delta::encode(old, &new.bytes, &text::spans(old, &new.bytes), &[]));
            }
        }
    }

    fn find_removed_names(&mut self) {
        let texts: Vec<_> = self
            .compared
            .values()
            .map(|([old, new], spans)| ([&old.bytes[..], &new.bytes[..]], &spans[..]))
            .collect();
        for (index, names) in self.compared.keys().zip(removed_names(&texts)) {
            self.parts[*index].record.summary.removed = names;
        }
    }

    pub fn save(mut self, runner: Option<&Runner>) -> Result<Saved> {
        self.find_hit_work();
        self.find_obstacles();
        self.find_moves();
        self.find_edited_moves();
        self.find_removed_names();
        self.take_new_texts();
        let (mut entries, mut changes) = (Entries::default(), BTreeMap::<_, ChangeRecord>::new());
        for part in self.parts {
            entries.texts.extend(part.old_text);
            if part.has_git_part && part.record.credit == Credit::Unclaimed {
                self.remarks.with_git_part.insert(part.record.path.clone());
            }
            if part.record.before.is_some() || part.record.after.is_some() {
                changes.entry(part.group).or_default().files.push(part.record);
            }
        }
        let mut stamps = Vec::new();
        for (_, own) in changes.iter_mut().filter(|(group, _)| group.has_author) {
            let Some(runner @ Runner { caller, terms, .. }) = runner else { break };
            (own.by, own.run, own.note) =
                (caller.name().map(String::from), caller.run.id, terms.note.clone());
            for (key, stamp) in moved_stamps(self.engine, self.store, runner, &own.files)? {
                let path = self.engine.stored_path(&key);
                caller.told(self.engine).set_read(&path, stamp.as_ref().map(|it| it.at));
                entries.stamps.extend(caller.lasting_name().map(|session| StampRecord {
                    session: session.into(),
                    run: caller.run.id,
                    path,
                    stamp: stamp.clone(),
                    time: now(),
                }));
                stamps.push((key, stamp));
            }
        }
        let groups: Vec<_> = changes.keys().copied().collect();
        entries.changes = changes.into_values().collect();
        let (entries, mut ids) = (Arc::new(entries), Vec::new());
        if !entries.changes.is_empty() {
            let saved = self.store.save(&entries, false);
            self.engine.feed.publish(&entries.changes, saved.is_ok());
            ids = saved?;
        }
        let changes = entries
            .changes
            .iter()
            .zip(ids)
            .map(|(it, id)| ChangeRecord { id, ..it.without_text() });
        Ok(Saved {
            changes: groups.into_iter().zip(changes).collect(),
            stamps,
            remarks: self.remarks,
        })
    }
}

/// Updates the session's fresh stamps of the files that its command changed. The session can still
/// edit those files, but must read them again before replacing them, because it has not seen what
/// the command wrote.
fn moved_stamps(
    engine: &Engine,
    store: &dyn Records,
    runner: &Runner,
    files: &[FileRecord],
) -> Result<Vec<(Key, Option<Stamp>)>> {
    let held: HashMap<_, _> = runner.stamps.iter().map(|(key, it)| (key.path(), it.hash)).collect();
    let key = |path: &[u8]| {
        let resolved = engine.disk.roots.resolve(&engine.absolute_path(path), Intent::ChangeEntry);
        resolved.ok().map(|it| it.0)
    };
    let mut stamps = Vec::new();
    for file in files.iter().filter(|it| it.credit == Credit::Own) {
        let (Some(before), from) = (file.before, file.source.as_ref().unwrap_or(&file.path)) else {
            continue;
        };
        let stored =
            runner.caller.lasting_name().map(|it| store.stamp(it, from)).transpose()?.flatten();
        let known =
            [stored.map(|it| it.stamp.hash), held.get(&*engine.absolute_path(from)).copied()];
        if known.contains(&Some(before.hash)) {
            stamps.extend(file.source.as_deref().and_then(key).map(|key| (key, None)));
            stamps.extend(
                key(&file.path).map(|key| (key, file.after.map(|it| Stamp::new(it.hash, false)))),
            );
        }
    }
    Ok(stamps)
}
