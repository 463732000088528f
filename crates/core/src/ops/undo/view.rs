//! Updates what a session knows of a file after its undo, if others have changed that file too.

use crate::hash::Content;
use crate::ops::context::Context;
use crate::ops::file_outcome::{FileOutcome, bytes};
use crate::ops::outcome::Outcome;
use crate::rules::freshness::Knowledge;
use crate::store::{ChangeRecord, Credit, FileRecord};
use crate::text::{delta, merge};

/// An undo with a larger diff may not fit a reply, so what it restores does not count as shown.
const MAX_SHOWN_BYTES: usize = 4096;

/// Where the caller's stamp is stale, applies the undo of `changes` to the text that the caller saw
/// too. It also makes sure that restored text is either shown or counts as unseen.
pub(super) fn follow(context: &mut Context, outcome: &mut Outcome, changes: &[ChangeRecord]) {
    let is_known = changes.iter().all(|change| is_own_edit(context, change));
    let restores = |file: &FileOutcome| file.spans.iter().any(|span| !span.new.is_empty());
    // A fresh stamp follows the undo, also where that brings back what someone else had removed.
    let is_foreign = |change: &ChangeRecord| {
        change.by.as_deref() != context.caller.name()
            || change.files.iter().any(|file| file.credit != Credit::Own)
    };
    let is_followed =
        |file: &&FileOutcome| matches!(file.knowledge, Knowledge::Followed { whole: true });
    let mut restores_unseen =
        changes.iter().any(is_foreign) && outcome.files.iter().filter(is_followed).any(restores);
    for file in outcome.files.iter_mut().filter(|it| matches!(it.knowledge, Knowledge::Unchanged)) {
        if let Some(knowledge) = carried_over(context, file) {
            file.knowledge = knowledge;
            restores_unseen |= !is_known && restores(file);
        }
    }
    if !restores_unseen {
        return;
    }
    // A later `write` may erase only text that the session has seen. So show the restored text if
    // it fits, and otherwise require a new read.
    let size: usize = outcome.files.iter().map(|it| it.describe(context, true).diff.len()).sum();
    if size <= MAX_SHOWN_BYTES.min(context.engine.limits().reply_bytes / 8) {
        outcome.differs = true;
        return;
    }
    for file in &mut outcome.files {
        file.rested_on_whole = false;
        match &mut file.knowledge {
            Knowledge::Undone { seen, .. } => seen.whole = false,
            Knowledge::Followed { whole } => *whole = false,
            _ => {}
        }
    }
}

/// Whether the caller itself spelled out the text that the change replaced. It may never have seen
/// what a command or an undo replaced.
fn is_own_edit(context: &Context, change: &ChangeRecord) -> bool {
    let is_edit =
        |it: &FileRecord| it.delta.as_ref().is_some_and(|it| !delta::matched(it).is_empty());
    change.by.as_deref() == context.caller.name()
        && change.run == context.caller.run.id
        && change.targets.changes.is_empty()
        && change.files.iter().all(|file| file.before.is_none() || is_edit(file))
}

fn carried_over(context: &mut Context, file: &FileOutcome) -> Option<Knowledge> {
    let from = file.change.from.filter(|_| file.after.is_some() && !file.spans.is_empty())?;
    let seen = context.stamp(from)?;
    let base = context.recall(from, seen.hash)?;
    let sides = [bytes(&file.before), bytes(&file.after)];
    let view = Content::new(merge::carry_over(sides, &file.change.matched, &base.bytes)?);
    (view.hash != base.hash).then_some(Knowledge::Undone { seen, base, view })
}
