//! The half after a host's tool: records what it did, and puts back what it erased.
//!
//! While the lease lasts, the files can only have changed by that tool. If the lease ended first,
//! as while a person was asked for permission, other changes may have come before or after it.

use std::sync::Arc;

use super::Intended;
use super::before::{Before, LeaseName};
use crate::api::{ChangeRequest, FilesResult, Result};
use crate::commit::{Identity, LEASE_MICROS};
use crate::engine::Engine;
use crate::hash::Content;
use crate::ops::call_path::Access;
use crate::ops::context::Context;
use crate::ops::explain::MAX_CHANGES;
use crate::ops::operation::{Operation, Prepared};
use crate::ops::outcome::Outcome;
use crate::rules::freshness::Knowledge;
use crate::rules::working_set::{File, FileChange, FileId, PerFile};
use crate::stamp::now;
use crate::text::{self, merge::merge};

/// Records the change that a host has made since [`BeginChange`](super::BeginChange).
pub struct EndChange {
    intended: Intended,
    name: LeaseName,
    has_several_files: bool,
}

/// A file's text, unless it is missing.
type Text = Option<Arc<Vec<u8>>>;

/// What is known of one file.
struct Texts {
    /// At the start of the lease.
    before: Text,
    /// What the request makes of that.
    expected: Text,
    /// After the last change that others have recorded since, if there is one.
    latest: Option<Text>,
    /// The first of those changes started from another text than `before`.
    has_gap: bool,
    on_disk: Text,
}

/// The session's change to one file.
#[derive(Debug, PartialEq)]
enum Verdict {
    /// From this text to what is on disk.
    Made(Text),
    /// It erased others' changes. It leads from their text to the second, which has both.
    Merged(Text, Text),
    /// It erased others' changes and collides with them, so their text comes back.
    TakenBack(Text),
}

impl EndChange {
    /// `call` and `request` are those of the first half.
    pub fn prepare(
        engine: &Engine,
        session: &str,
        call: &str,
        request: ChangeRequest,
    ) -> Result<Prepared<Self>> {
        let name = LeaseName::new(session, call);
        let end = |intended| Self { intended, name, has_several_files: false };
        let mut prepared = super::prepare(engine, request, end)?;
        prepared.operation.has_several_files = prepared.paths.len() > 1;
        Ok(prepared)
    }

    /// Leaves the working set as it was before the session's change, and gives that change.
    fn outcome(&mut self, context: &mut Context, before: Before) -> Outcome {
        let on_disk = context.work.files.map(|_, entry| entry.now.clone());
        let changes = before.files.map(|id, file| {
            let origin = file.as_ref().map(|it| it.content.hash);
            let changes = context.changes_since(id, (origin, before.started), MAX_CHANGES, false);
            let latest = changes.first().map(|it| it.after.map(|hash| context.recall(id, hash)));
            // A text that the history has lost cannot be put back.
            let latest = latest.map(|it| it.and_then(|it| it.or(text_of(&on_disk[id]))));
            (latest, changes.last().is_some_and(|first| first.before != origin))
        });
        set_files(context, &before.files);
        let planned = self.intended.plan.plan(context).ok();
        context.findings.explained.clear();
        let mut expected = before.files.clone();
        for file in planned.iter().flat_map(|it| &it.files) {
            file.before.iter().for_each(|(id, _)| expected[*id] = None);
        }
        for (id, file) in planned.iter().flat_map(|it| &it.files).flat_map(|it| &it.after) {
            expected[*id] = Some(file.clone());
        }
        let texts = PerFile(Vec::from_iter(changes.iter().map(|(id, (latest, has_gap))| Texts {
            before: bytes(&before.files[id]),
            expected: bytes(&expected[id]),
            latest: latest.clone().map(|it| it.map(|it| it.bytes)),
            has_gap: *has_gap,
            on_disk: bytes(&on_disk[id]),
        })));

        let is_as_planned =
            texts.0.iter().all(|it| it.latest.is_none() && it.on_disk == it.expected);
        let planned = match planned {
            Some(mut outcome) if is_as_planned => {
                for (id, after) in outcome.files.iter_mut().flat_map(|it| &mut it.after) {
                    after.mode = on_disk[*id].as_ref().map_or(after.mode, |it| it.mode);
                }
                outcome.files.retain(|it| !it.is_unchanged());
                return Outcome { notices: Vec::new(), ..outcome };
            }
            planned => planned,
        };
        let is_late = now().saturating_sub(before.started) > LEASE_MICROS;
        let mut outcome = Outcome::default();
        for (id, texts) in texts.iter() {
            let shown = context.work.files[id].shown.clone();
            let (from, to) = match texts.judge(self.intended.is_write, is_late) {
                Verdict::Made(from) => (from, texts.on_disk.clone()),
                Verdict::Merged(from, to) => {
                    outcome.notices.push(format!(
                        "{shown} was changed by someone else while your change waited. It now has \
                         both changes."
                    ));
                    (from, to)
                }
                Verdict::TakenBack(theirs) => {
                    outcome.notices.push(format!(
                        "Your change to {shown} was TAKEN BACK: someone else changed the same lines \
                         while it waited. Read the file, then make your change again."
                    ));
                    (theirs.clone(), theirs)
                }
            };
            // Where only the host's ways made it differ, the session knows as much as was planned.
            let is_own_doing = from == texts.before && !is_late;
            let mut files = planned.iter().flat_map(|it| &it.files).filter(|_| is_own_doing);
            let knowledge = match files.find(|it| it.paths() == (id, None)) {
                Some(file) => file.knowledge.clone(),
                None if from == texts.before => context.fresh_basis(id).knowledge(),
                None => Knowledge::Unchanged,
            };
            let Some(like) = on_disk[id].as_ref().or(before.files[id].as_ref()) else { continue };
            add(context, &mut outcome, (id, like), [from, to], knowledge);
        }
        outcome
    }
}

fn text_of(file: &Option<File>) -> Option<Content> {
    file.as_ref().map(|it| it.content.clone())
}

fn bytes(file: &Option<File>) -> Text {
    text_of(file).map(|it| it.bytes)
}

fn set_files(context: &mut Context, files: &PerFile<Option<File>>) {
    files.iter().for_each(|(id, file)| context.work.files[id].now = file.clone());
}

/// Sets the file `id` to the first text, and adds the change to the second.
fn add(
    context: &mut Context,
    outcome: &mut Outcome,
    (id, like): (FileId, &File),
    [from, to]: [Text; 2],
    knowledge: Knowledge,
) {
    let old = from.clone().map(|it| File { content: Content::new(it), ..like.clone() });
    context.work.files[id].now = old;
    if from != to {
        let change = FileChange {
            from: from.map(|_| id),
            to: to.map(|bytes| (id, bytes)),
            mode: Some(like.mode),
            ..FileChange::default()
        };
        outcome.add(&context.work.files, change, knowledge, false);
    }
}

impl Texts {
    fn judge(&self, is_write: bool, is_late: bool) -> Verdict {
        let Self { before, expected, on_disk, .. } = self;
        // What is on disk, without the change that was asked for.
        let without = || merged(expected, before, on_disk);
        let Some(latest) = &self.latest else {
            // A person may have saved the file while the host waited.
            let may_have_more = is_late && !is_write && on_disk != before && expected != before;
            return Verdict::Made(may_have_more.then(without).flatten().or(before.clone()));
        };
        if on_disk == latest {
            return Verdict::Made(self.has_gap.then(without).flatten().or(latest.clone()));
        }
        let is_from_before = is_write
            || on_disk == expected
            || distance(before, on_disk) < distance(latest, on_disk);
        if !is_from_before || latest == before {
            return Verdict::Made(latest.clone());
        }
        match merged(before, on_disk, latest) {
            Some(both) => Verdict::Merged(latest.clone(), Some(both)),
            None => Verdict::TakenBack(latest.clone()),
        }
    }
}

/// `theirs` with the change from `base` to `ours`, if all three exist and it has a certain place.
fn merged(base: &Text, ours: &Text, theirs: &Text) -> Text {
    Some(merge(base.as_ref()?, ours.as_ref()?, &[], theirs.as_ref()?, None).ok()?.bytes.into())
}

/// How many bytes differ.
fn distance(one: &Text, other: &Text) -> usize {
    let [one, other] = [one, other].map(|it| it.as_ref().map_or(&[][..], |it| it));
    text::spans(one, other).iter().map(|it| it.old.len() + it.new.len()).sum()
}

impl Operation for EndChange {
    type Output = FilesResult;

    fn access(&self) -> Access {
        // A repair may have to remove a file, which only a transaction can.
        if self.has_several_files { Access::Restructure } else { self.intended.plan.access() }
    }

    fn lease(&self) -> Option<u64> {
        Some(self.name.id)
    }

    fn run(&mut self, context: &mut Context) -> Result<FilesResult> {
        let on_disk = context.work.files.map(|_, entry| entry.now.clone());
        let before = self.name.load(context.engine, &context.work.files);
        let outcome = before.map(|it| self.outcome(context, it)).unwrap_or_default();
        let result = outcome.conclude(context, false);
        // The host has done the writing, so only a repair is left to commit.
        for (id, found) in on_disk.iter() {
            let identity = found.as_ref().map_or(Identity::New(None), |it| it.identity);
            context.work.files[id].now = match context.work.files[id].now.take() {
                now if bytes(&now) == bytes(found) => found.clone(),
                now => now.map(|now| File { identity, ..now }),
            };
        }
        Ok(result)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(letters: &str) -> Text {
        Some(Arc::new(letters.chars().flat_map(|it| [it as u8, b'\n']).collect()))
    }

    /// The session was to turn the first line into `A`.
    fn verdict(latest: Option<&str>, has_gap: bool, on_disk: &str) -> Verdict {
        let (before, expected) = (text("abcdefg"), text("Abcdefg"));
        Texts { before, expected, latest: latest.map(text), has_gap, on_disk: text(on_disk) }
            .judge(false, true)
    }

    #[test]
    fn a_late_change_is_told_from_what_came_before_and_after_it() {
        // A person saved the file first.
        assert_eq!(verdict(None, false, "AbcdefG"), Verdict::Made(text("abcdefG")));
        // Another session came first, and the host read the file after that.
        assert_eq!(verdict(Some("abcdefG"), false, "AbcdefG"), Verdict::Made(text("abcdefG")));
        // Another session came between the host's write and the second half.
        assert_eq!(verdict(Some("AbcdefG"), true, "AbcdefG"), Verdict::Made(text("abcdefG")));
        // The host did nothing.
        assert_eq!(verdict(Some("abcdefG"), false, "abcdefG"), Verdict::Made(text("abcdefG")));
    }

    #[test]
    fn what_the_host_erased_comes_back() {
        assert_eq!(
            verdict(Some("abcdefG"), false, "Abcdefg"),
            Verdict::Merged(text("abcdefG"), text("AbcdefG"))
        );
        assert_eq!(verdict(Some("Xbcdefg"), false, "Abcdefg"), Verdict::TakenBack(text("Xbcdefg")));
    }
}
