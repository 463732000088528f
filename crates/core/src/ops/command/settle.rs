//! Finds what changed during a command, and decides for each file whose change that is.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::time::{Duration, Instant};

use super::gap::{FileState, Observed, are_same};
use super::parties::{Party, Tie};
use super::record::{Draft, Gap};
use super::register::{Closed, Open, Register};
use super::scan::{Name, Scan};
use super::snapshot::{Seen, status_of};
use super::sweep::Sweep;
use super::{Ended, Runner, report};
use crate::api::{Error, Result};
use crate::engine::Engine;
use crate::git::{Differences, Entry, Git, Head, Movement, SizeListing, Sizes};
use crate::hash::{Content, Hash};
use crate::mode;
use crate::stamp::now;
use crate::store::{Blob, Credit, Filter, Records};
use crate::text::{merge::merge, with_line_ends};

/// How many clean files' texts are fetched from git and held in memory at once.
const FILES_AT_ONCE: usize = 256;
/// The total time to wait for files that are in use. It is long enough for a commit to finish, but
/// not meant to outlast a caller's lock.
const PATIENCE: Duration = Duration::from_millis(500);
/// How many times the files are gone through, if other changes to them keep being recorded
/// meanwhile.
const TRIES: usize = 3;
const NOT_KEPT: &str = "its earlier bytes were too large to keep, or could not be read";
const CONVERTED: &str = "git had its earlier bytes only in a converted form, so mixed line endings \
                         or what a filter removes will not come back";

/// What a file held before the command.
#[derive(Clone)]
enum Base {
    Seen(Seen),
    InGit(Entry),
}

/// A clean file's text from git, with the clues to which line endings the file had on disk.
struct Checkout {
    text: Vec<u8>,
    /// The file's size, if the index has it.
    size: Option<u32>,
    /// The hash that the history last had for the file.
    recorded: Option<Hash>,
}

impl Checkout {
    fn new(
        text: Option<Vec<u8>>,
        sizes: &Sizes,
        (path, base): (Option<&[u8]>, &Base),
        observed: &Observed,
    ) -> Option<Self> {
        let Base::InGit(entry) = base else { return None };
        let size = sizes.get(path?).filter(|it| it.0 == *entry).map(|it| it.1);
        let last = observed.rows[..observed.first_new].last().and_then(|row| row.after);
        Some(Self { text: text?, size, recorded: last.map(|it| it.hash) })
    }

    /// Returns the bytes that the file had, by trying each kind of line ending against its size, or
    /// against its hash if the size is not known.
    fn original(&self) -> Option<Vec<u8>> {
        let fits = |text: &Vec<u8>| match self.size {
            // The index keeps only the low 32 bits of the size.
            Some(size) => text.len() as u32 == size,
            None => self.recorded.is_some_and(|hash| hash == Hash::of(text)),
        };
        let converted = [true, false].into_iter().map(|crlf| with_line_ends(&self.text, crlf));
        std::iter::once(self.text.clone()).chain(converted).find(fits)
    }
}

struct Settling<'a> {
    engine: &'a Engine,
    store: &'a dyn Records,
    register: &'a Register<'a>,
    git: Option<&'a Git>,
    own: Party<'a>,
    rivals: Vec<Party<'a>>,
    /// The changes of the commands that began before this one and ended during it.
    settled: Vec<u64>,
    /// The files that differ from HEAD now. They are looked up only if git may have changed some.
    unclean: Option<HashSet<Vec<u8>>>,
    /// The files that git changed because HEAD moved, except those whose bases include that change
    /// already.
    carried: Differences,
    /// What else git may have changed, for this command or for another.
    sweep: Sweep,
}

/// Records what changed during `command`. If there is no runner, the command has expired and its
/// change gets no author.
pub(super) fn settle(
    engine: &Engine,
    register: &Register,
    command: &Open,
    runner: Option<&Runner>,
) -> Result<Ended> {
    let store = engine.history().ok_or_else(|| Error::invalid("The history is turned off."))?;
    let snapshot = register.snapshot(command)?;
    let git = Git::of(&engine.disk).filter(|_| snapshot.position.is_some());
    let head = snapshot.position.as_ref().and_then(|it| it.head.clone());
    let head = head.map(|id| Head { id, time: command.started });
    let scan = Scan::of(&command.roots, git.as_ref().zip(Some(&*register.index(command))))?;
    let moved = git.as_ref().zip(snapshot.position.as_ref());
    let movement = moved.map(|(git, from)| git.movement(from, &scan.position)).unwrap_or_default();

    let mut others = register.commands()?;
    others.retain(|it| it.name != command.name);
    let closed = register.closed_since(command.started);
    let rival_ran_git =
        closed.iter().any(|it| it.ran_git) || others.iter().any(|it| it.reach.runs_git);
    let mut own = Party::new(engine, store, command, snapshot)?;
    own.hides_git = movement != Movement::None && !command.reach.runs_git && !rival_ran_git;
    own.read.extend(runner.iter().flat_map(|it| it.stamps).map(|(key, _)| Name::of(key.path())));
    let earlier = closed.iter().filter(|it| it.started < command.started);
    let settled = earlier.flat_map(|it| it.changes.clone()).collect();
    let mut settling = Settling {
        engine,
        store,
        register,
        git: git.as_ref(),
        own,
        rivals: Vec::new(),
        settled,
        unclean: None,
        carried: Differences::new(),
        sweep: command.reach.sweep.clone(),
    };

    let mut seen = store.newest_change()?;
    let recorded = settling.recorded_after(command.newest)?;
    let mut files = settling.candidates(&scan, &recorded)?;
    if !files.is_empty() {
        let party = |it| Party::new(engine, store, it, register.snapshot(it).ok()?).ok();
        settling.rivals = others.iter().filter_map(party).collect();
        if settling.own.runs_git() || rival_ran_git {
            settling.leave_out_checkouts(&mut files, &recorded)?;
        }
        // Count git only in commands that began later. In an earlier one it has most likely
        // finished, and if not, `find_traces_of_git` may still notice it.
        let sweeps = others.iter().map(|it| (it.started, &it.reach.sweep));
        let sweeps = sweeps.chain(closed.iter().map(|it| (it.started, &it.sweep)));
        sweeps.filter(|it| it.0 > command.started).for_each(|it| settling.sweep.add(it.1));
        settling.find_traces_of_git(&files, &scan);
        if movement == Movement::Checkout {
            settling.start_from_head(&mut files, &scan, &recorded);
        }
    }
    let mut tries = 1;
    let mut draft = loop {
        let draft = settling.draft(&files, (runner.is_some(), head.as_ref()))?;
        // Start again if one of the files was changed meanwhile, because a file's rows must be in
        // the order of its changes.
        let since = std::mem::replace(&mut seen, store.newest_change()?);
        if tries == TRIES
            || !settling.recorded_after(since)?.iter().any(|it| files.contains_key(it))
        {
            break draft;
        }
        tries += 1;
    };
    let is_foreign = |it: &&Name| {
        git.as_ref().is_some_and(|git| it.in_git(git).is_some() && git.name_of(it.path()).is_none())
    };
    for name in command.reach.paths.iter().filter(is_foreign).filter(|it| it.path().exists()) {
        draft.skip(name, "it is in another repository");
    }

    let saved = draft.save(runner)?;
    let changes = saved.changes.iter().map(|(_, change)| change.id).collect();
    let closed = Closed {
        started: command.started,
        ended: now(),
        ran_git: settling.own.runs_git(),
        sweep: command.reach.sweep.clone(),
        changes,
    };
    // A failure is ignored. The change has been recorded, and a retry would record it twice.
    let _ = register.close(closed, &others);
    // Report a move of HEAD only if this command may have made it, since other sessions' commits
    // move HEAD too.
    let has_moved_head = (settling.own.runs_git() || command.reach.commits)
        && git.is_some()
        && head.as_ref().map(|it| &it.id) != scan.position.head.as_ref();
    Ok(runner.map(|it| report::report(engine, it, saved, has_moved_head)).unwrap_or_default())
}

impl<'a> Settling<'a> {
    /// The paths of the changes after the one with this id.
    fn recorded_after(&self, id: u64) -> Result<BTreeSet<Name>> {
        let changes =
            self.store.changes(&Filter { after: id, limit: usize::MAX, ..Filter::default() })?;
        let files = changes.into_iter().flat_map(|it| it.files);
        let paths = files.flat_map(|it| it.source.into_iter().chain([it.path]));
        Ok(paths.map(|it| Name::of(&self.engine.absolute_path(&it))).collect())
    }

    /// The files that may have changed.
    fn candidates(&self, scan: &Scan, recorded: &BTreeSet<Name>) -> Result<BTreeMap<Name, Base>> {
        let (before, mut files) = (&self.own.snapshot, BTreeMap::new());
        for (name, seen) in &before.files {
            let status = status_of(name);
            let is_same = seen.holds_for(status.as_ref()) && !recorded.contains(name);
            if !is_same && (status.is_none() || !name.is_within(&scan.hidden)) {
                files.insert(name.clone(), Base::Seen(*seen));
            }
        }
        for (name, entry) in scan.dirty.iter().filter(|it| !before.files.contains_key(it.0)) {
            if entry.is_some() || !name.is_within(&before.hidden) {
                files.insert(
                    name.clone(),
                    entry.clone().map_or(Base::Seen(Seen::Missing), Base::InGit),
                );
            }
        }
        // Also check the files that fileward changed meanwhile. The command may have reverted such
        // a change, and then git sees no difference.
        let is_unlisted = |name: &&Name| {
            let is_nested =
                |git: &Git| name.in_git(git).is_some() && git.name_of(name.path()).is_none();
            !before.files.contains_key(*name)
                && !scan.dirty.contains_key(*name)
                && self.own.watches(name)
                && !name.is_within(&scan.hidden)
                && !self.git.is_some_and(is_nested)
        };
        let unlisted: Vec<_> = recorded.iter().filter(is_unlisted).collect();
        for (name, base) in unlisted.iter().zip(self.indexed(self.own.command, &unlisted)?) {
            if matches!(base, Base::InGit(_)) || !self.engine.disk.ignores(name.path(), false) {
                files.insert((*name).clone(), base);
            }
        }
        Ok(files)
    }

    /// What the index had of these files before `command`.
    fn indexed(&self, command: &Open, names: &[&Name]) -> Result<Vec<Base>> {
        let in_git = |name: &'_ Name| self.git.and_then(|git| name.in_git(git)).map(Vec::from);
        let paths: Vec<_> = names.iter().filter_map(|name| name.in_git(self.git?)).collect();
        let git = self.git.filter(|_| !paths.is_empty());
        let entries =
            git.map(|git| git.indexed(&self.register.index(command), &paths)).transpose()?;
        let entry = |name| entries.as_ref()?.get(&in_git(name)?).cloned();
        Ok(names
            .iter()
            .map(|name| entry(name).map_or(Base::Seen(Seen::Missing), Base::InGit))
            .collect())
    }

    fn is_clean(&self, name: &Name) -> bool {
        let path = self.git.and_then(|git| name.in_git(git));
        self.unclean.as_ref().zip(path).is_some_and(|(unclean, path)| !unclean.contains(path))
    }

    /// Drops the files that git only switched from one commit to another, because they held
    /// nobody's work.
    fn leave_out_checkouts(
        &mut self,
        files: &mut BTreeMap<Name, Base>,
        recorded: &BTreeSet<Name>,
    ) -> Result<()> {
        let Some(git) = self.git else { return Ok(()) };
        let paths: Vec<_> = files.keys().filter_map(|name| name.in_git(git)).collect();
        let status = git.status(None, &paths)?;
        self.unclean = Some(status.dirty.into_iter().chain(status.staged).map(|it| it.0).collect());
        files.retain(|name, _| {
            let stayed_clean = self.own.snapshot.was_clean(name)
                && self.is_clean(name)
                && !recorded.contains(name);
            !stayed_clean
                || self.own.command.reach.runs_git && self.own.tie(name, &[], true) == Tie::Named
        });
        Ok(())
    }

    /// Looks in the repository for signs that git changed `files`, whichever command ran it.
    fn find_traces_of_git(&mut self, files: &BTreeMap<Name, Base>, scan: &Scan) {
        let Some((git, from)) = self.git.zip(self.own.snapshot.position.as_ref()) else { return };
        let (to, paths) = (&scan.position, files.keys().filter_map(|name| name.in_git(git)));
        let carried = match files.is_empty() {
            true => Some(Differences::new()),
            false => git.carried(from, to, &Vec::from_iter(paths)),
        };
        self.sweep.all |= carried.is_none()
            || to.stash_count() < from.stash_count()
            || to.is_halfway && !from.is_halfway;
        self.sweep.unclean |= to.stash_count() > from.stash_count()
            || self.own.hides_git && git.movement(from, to) == Movement::Other;
        self.carried = carried.unwrap_or_default();
    }

    /// Whether git may have brought in or wiped out some of the lines that differ from the base.
    fn has_git_part(&self, name: &Name, was_clean: bool) -> bool {
        self.sweep.covers(name, was_clean)
            || self.in_git(name).is_some_and(|path| self.carried.contains_key(path))
    }

    /// Whether the file's only change is what the move of HEAD brought, with all its uncommitted
    /// lines kept.
    fn is_only_carried(&self, name: &Name, sides: [&Option<FileState>; 2]) -> bool {
        let check = || {
            let (path, [before, now]) =
                (self.in_git(name)?, [sides[0].as_ref()?, sides[1].as_ref()?]);
            let [Some(old), Some(new)] = self.carried.get(path)? else { return None };
            let mode = if old.mode == new.mode { mode::for_git(before.mode) } else { new.mode };
            if mode != mode::for_git(now.mode) || self.own.snapshot.was_clean(name) {
                return None;
            }
            let heads = self.git?.checked_out(&[(path, old), (path, new)]).ok()?;
            let merged = merge(&heads[0], &heads[1], &[], &before.content.bytes, None).ok()?;
            Some(merged.bytes == now.content.bytes[..])
        };
        check().unwrap_or(false)
    }

    /// After a checkout, compares clean files with the new HEAD instead of the old one. Only what
    /// they have beyond the new HEAD is the command's work.
    fn start_from_head(
        &mut self,
        files: &mut BTreeMap<Name, Base>,
        scan: &Scan,
        recorded: &BTreeSet<Name>,
    ) {
        for (name, base) in files {
            if let Some(entry) = scan.staged.get(name)
                && self.own.snapshot.was_clean(name)
                && !recorded.contains(name)
            {
                *base = entry.clone().map_or(Base::Seen(Seen::Missing), Base::InGit);
                self.carried.remove(self.in_git(name).unwrap_or_default());
            }
        }
    }

    fn draft(
        &self,
        files: &BTreeMap<Name, Base>,
        (has_author, head): (bool, Option<&'a Head>),
    ) -> Result<Draft<'a>> {
        let (engine, command) = (self.engine, self.own.command);
        let mut draft = Draft::new(
            engine,
            self.store,
            self.git.map(|git| (git, head)),
            command.session.as_deref(),
        );
        let mut patience = PATIENCE;
        let files = Vec::from_iter(files);
        // git lists the sizes while it checks out the first texts.
        let (mut listing, mut sizes) = (self.list_sizes(command, &files)?, Sizes::new());
        for chunk in files.chunks(FILES_AT_ONCE) {
            let texts = self.checked_out(chunk);
            if let Some(listing) = listing.take() {
                sizes = listing.finish()?;
            }
            for (&(name, base), text) in chunk.iter().zip(texts?) {
                let path =
                    crate::sys::path_bytes(&engine.disk.roots.relative(name.path())).to_vec();
                let deadline = Instant::now() + patience;
                let observed = match Observed::of(
                    engine,
                    self.store,
                    name,
                    (&path, command.newest),
                    deadline,
                )? {
                    Ok(observed) => observed,
                    Err(reason) => {
                        patience = deadline.saturating_duration_since(Instant::now());
                        draft.skip(name, reason);
                        continue;
                    }
                };
                let text = Checkout::new(text, &sizes, (self.in_git(name), base), &observed);
                let size = text.as_ref().and_then(|it| it.size);
                let Some(base) = self.state((name, &path), base, text, &observed.now)? else {
                    let left = observed.new_rows().last().map(|row| row.after);
                    if left != Some(observed.now.as_ref().map(FileState::side)) {
                        draft.skip(name, NOT_KEPT);
                    }
                    continue;
                };
                let (before, is_mixed) = observed.expected(
                    engine,
                    base.clone(),
                    command.session.as_deref(),
                    &self.settled,
                );
                if is_mixed {
                    draft
                        .skip(name, "a later change built on it, so at least a part has no author");
                }
                if !are_same(&before, &observed.now)
                    && !self.is_only_carried(name, [&before, &observed.now])
                {
                    let was_clean =
                        self.own.snapshot.was_clean(name) && observed.new_rows().is_empty();
                    let tie = self.own.tie(name, &observed.rows, self.is_clean(name));
                    let is_shared = tie == Tie::Named && self.has_git_part(name, was_clean);
                    let credit = match is_shared {
                        true if self.is_clean(name) => Credit::Git,
                        true => Credit::Unclaimed,
                        false => tie.credit(),
                    };
                    let gap = Gap {
                        name: name.clone(),
                        path,
                        before,
                        after: observed.now.clone(),
                        credit,
                        has_git_part: is_shared,
                        has_author,
                        was_clean,
                    };
                    if let Some(gap) = self.contest(gap, tie, &observed, &base)? {
                        let kept = base.as_ref().map(|it| it.content.bytes.len() as u32);
                        if size.is_some() && size != kept {
                            draft.skip(name, CONVERTED);
                        }
                        draft.add(gap, &observed.rows);
                    }
                }
            }
        }
        Ok(draft)
    }

    fn in_git<'n>(&self, name: &'n Name) -> Option<&'n [u8]> {
        name.in_git(self.git?)
    }

    /// Asks for the sizes that the clean ones among `files` had before `command`.
    fn list_sizes(&self, command: &Open, files: &[(&Name, &Base)]) -> Result<Option<SizeListing>> {
        let clean = files.iter().filter(|it| matches!(it.1, Base::InGit(_)));
        let paths: Vec<_> = clean.filter_map(|it| self.in_git(it.0)).collect();
        let git = self.git.filter(|_| !paths.is_empty());
        git.map(|git| git.list_sizes(&self.register.index(command), &paths)).transpose()
    }

    /// For each file, the text of its blob if it has one.
    fn checked_out(&self, files: &[(&Name, &Base)]) -> Result<Vec<Option<Vec<u8>>>> {
        let entries = files.iter().map(|(name, base)| match base {
            Base::InGit(entry) => Some((name.in_git(self.git?)?, entry)),
            Base::Seen(_) => None,
        });
        let wanted: Vec<_> = entries.clone().flatten().collect();
        let texts = self.git.map(|git| git.checked_out(&wanted)).transpose()?;
        let mut texts = texts.into_iter().flatten();
        Ok(entries.map(|entry| entry.and_then(|_| texts.next())).collect())
    }

    /// Loads the text and mode that `base` refers to. The outer `None` means that the text is not
    /// available, and the inner one that the file was missing.
    fn state(
        &self,
        (name, path): (&Name, &[u8]),
        base: &Base,
        text: Option<Checkout>,
        now: &Option<FileState>,
    ) -> Result<Option<Option<FileState>>> {
        Ok(match (base, text.zip(self.git)) {
            (Base::Seen(Seen::Missing), _) => Some(None),
            (Base::Seen(Seen::Kept { hash, mode, .. }), _) => {
                let content = self.engine.recall(path, *hash, now.as_ref().map(|it| &it.content));
                content.map(|content| Some(FileState { content, mode: *mode, blob: None }))
            }
            (Base::InGit(entry), Some((checkout, git))) => {
                let (file, like) = (name.in_git(git).unwrap_or_default(), now.as_ref());
                let (original, text) = (checkout.original(), checkout.text);
                // If nothing tells the old line endings, assume that the command kept them.
                let guessed = like
                    .filter(|_| original.is_none())
                    .map(|it| git.with_endings_of((file, entry), &text, &it.content.bytes));
                let content =
                    Content::new(original.or(guessed.transpose()?.flatten()).unwrap_or(text));
                // git tracks only the execute bit, so assume that the other permissions did not
                // change.
                let same_kind =
                    like.filter(|it| !mode::is_link(it.mode) && !mode::is_link(entry.mode));
                let mode =
                    same_kind.map_or(entry.mode, |it| match mode::for_git(it.mode) == entry.mode {
                        true => it.mode,
                        false => mode::with_executable(it.mode, mode::is_executable(entry.mode)),
                    });
                let (hash, size) = (content.hash, content.bytes.len());
                // Refer to a blob only if it was committed, because git may soon drop one that was
                // only staged.
                let blob = (!self.own.snapshot.staged.contains(name)).then(|| Blob {
                    hash,
                    id: entry.blob.clone(),
                    mode: entry.mode,
                    name: file.into(),
                    size,
                });
                Some(Some(FileState { content, mode, blob }))
            }
            _ => None,
        })
    }

    /// Compares this command's tie to the file with those of the other open commands, and returns
    /// the part of `gap` that this command should record.
    fn contest(
        &self,
        mut gap: Gap,
        tie: Tie,
        observed: &Observed,
        base: &Option<FileState>,
    ) -> Result<Option<Gap>> {
        let (name, own) = (&gap.name.clone(), &self.own);
        for rival in self.rivals.iter().filter(|it| it.watches(name)) {
            let theirs = rival.tie(name, &observed.rows, self.is_clean(name));
            if theirs < tie || theirs == tie && rival.command.session == own.command.session {
                continue;
            }
            let heads = [own, rival].map(|it| it.snapshot.position.as_ref().map(|it| &it.head));
            let found = match rival.snapshot.files.get(name) {
                None if heads[0] == heads[1]
                    && own.snapshot.was_clean(name)
                    && rival.snapshot.was_clean(name) =>
                {
                    Some(base.clone())
                }
                Some(seen) => {
                    self.state((name, &gap.path), &Base::Seen(*seen), None, &gap.after)?
                }
                None => {
                    let base = self.indexed(rival.command, &[name])?.remove(0);
                    let listing = self.list_sizes(rival.command, &[(name, &base)])?;
                    let sizes = listing.map(SizeListing::finish).transpose()?.unwrap_or_default();
                    let text = self.checked_out(&[(name, &base)])?.remove(0);
                    let text = Checkout::new(text, &sizes, (self.in_git(name), &base), observed);
                    self.state((name, &gap.path), &base, text, &gap.after)?
                }
            };
            let is_later = rival.command.started > own.command.started;
            match found {
                // The file has not changed since the other command began, so that command has no
                // claim.
                Some(found) if are_same(&found, &gap.after) => {}
                Some(found)
                    if theirs > tie
                        && (!is_later
                            || are_same(&found, base)
                            || are_same(&found, &gap.before)) =>
                {
                    return Ok(None);
                }
                // Record the part from before the other command began, because its end will not
                // know about that part.
                Some(found) if theirs > tie && observed.new_rows().is_empty() => gap.after = found,
                _ => gap.has_author = false,
            }
        }
        Ok(Some(gap))
    }
}
