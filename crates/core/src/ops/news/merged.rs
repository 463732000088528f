//! The notices that a merge adds: others' lines near the caller's own, and changes that the history
//! lacks.

use std::ops::Range;

use super::list::{List, places};
use crate::hash::{Content, Hash};
use crate::ops::explain::{Explain, MAX_CHANGES};
use crate::ops::findings::{Merge, Nearby};
use crate::stamp::{Stamp, now};
use crate::text::{self, Extent, changed_lines, extent};
use crate::told::Told;

/// Others' changes within this many lines of the caller's own come with their diff.
const NEAR: usize = 10;
/// The most bytes of such diffs for one file.
const MAX_BYTES: usize = 1500;

/// A notice that says where the file differs from `base`, the text that the caller has `seen`, and
/// who changed it.
pub(in crate::ops) fn all_changes(explain: &Explain, seen: &Stamp, base: &Content) -> String {
    let entry = &explain.context.work.files[explain.file];
    let changed = entry
        .now
        .as_ref()
        .and_then(|it| changed_lines(&base.bytes, &it.content.bytes, explain.encoding));
    let lines: Vec<_> = changed.into_iter().flatten().map(|it| it.new).collect();
    let lines = if lines.is_empty() { String::new() } else { format!(" ({})", places(&lines)) };
    let by = explain.authors((Some(seen.origin()), seen.at)).phrase(", by ");
    format!("{} was changed since you read it{by}{lines}. Your change was merged.", entry.shown)
}

impl Merge {
    /// Inspects a file just before the caller's change is applied to it. That change alters the
    /// lines `own`, and leaves bytes whose hash is `left`.
    pub(in crate::ops) fn new(
        explain: &Explain,
        (seen, base): (&Stamp, &Content),
        own: &[Extent],
        left: Hash,
    ) -> Option<Self> {
        let (context, entry) = (explain.context, &explain.context.work.files[explain.file]);
        let (found, caller) = (&entry.now.as_ref()?.content, context.caller);
        let (last, shown) = caller
            .name()
            .map(|_| caller.told(context.engine).of_file(&entry.path))
            .unwrap_or_default();
        let as_now = |lines: &Range<usize>| extent::follow(own, lines);
        let mut merge = Self {
            path: entry.path.clone(),
            left: (left, now()),
            summary: None,
            unrecorded: Vec::new(),
            nearby: Vec::new(),
        };

        let is_near = |other: &Extent| {
            let first = own.partition_point(|it| it.old.end + NEAR <= other.new.start);
            own.get(first).is_some_and(|it| it.old.start < other.new.end + NEAR)
        };
        let mut hunks = text::hunks(&base.bytes, &found.bytes, explain.encoding, is_near);
        hunks.retain(|(_, text)| !shown.contains(&digest(text, true)));
        let authors = explain.authors_of(
            hunks.iter().map(|(it, _)| it.new.clone()).collect(),
            (Some(seen.origin()), seen.at),
            1,
        );
        for ((extent, text), authors) in hunks.iter().zip(authors) {
            // Leave out the session's own lines, which can differ from its view if a formatter has
            // rewritten them.
            let by = authors.other_than(caller.name());
            let (lines, hunk) =
                (as_now(&extent.new), if by.is_empty() { String::new() } else { text.clone() });
            merge.nearby.push(Nearby { digest: digest(text, true), by, lines, hunk });
        }

        // Without a stamp of the session's own, there is no telling what the caller was told
        // before, so summarise everything.
        if caller.name().is_none() || seen.at == 0 {
            merge.summary = Some(all_changes(explain, seen, base));
            return Some(merge);
        }
        let (last, since) =
            last.filter(|(_, time)| *time > seen.at).unwrap_or((seen.origin(), seen.at));
        let changes = context.changes_since(explain.file, (Some(last), since), MAX_CHANGES, false);
        let reached = changes
            .iter()
            .try_fold(Some(found.hash), |hash, it| (it.after == hash).then_some(it.before));
        if last != found.hash && reached != Some(Some(last)) {
            let earlier = context.recall(explain.file, last).unwrap_or_else(|| base.clone());
            // Keep only lines that also differ from the base. That leaves out the session's own
            // changes since then, whether or not they were recorded.
            let unseen = changed_lines(&base.bytes, &found.bytes, explain.encoding)?;
            let is_unseen = |run: &Extent| {
                let first = unseen.partition_point(|it| it.new.end < run.new.start);
                unseen[first..].iter().take(2).any(|it| extent::touches(&it.new, &run.new))
            };
            let hunks = text::hunks(&earlier.bytes, &found.bytes, explain.encoding, is_unseen);
            let authors = explain.authors_of(
                hunks.iter().map(|(it, _)| it.new.clone()).collect(),
                (Some(last), since),
                1,
            );
            let unrecorded =
                hunks.iter().zip(authors).filter(|(_, authors)| !authors.are_recorded());
            merge.unrecorded = unrecorded
                .map(|((it, text), _)| (digest(text, false) ^ since, as_now(&it.new)))
                .collect();
        }
        Some(merge)
    }

    /// Adds this merge to `list`, and returns the diff of the nearby lines that the session has not
    /// been shown yet.
    pub(super) fn tell(&self, told: &mut Told, list: &mut List) -> Option<String> {
        let file = told.merged_into(&self.path, self.left);
        // Calls in one batch find the same changes, so report them only the first time.
        let unrecorded = self.unrecorded.first().is_some_and(|(digest, _)| file.show(*digest));
        if unrecorded {
            list.add_unrecorded(
                &self.path,
                self.unrecorded.iter().flat_map(|(_, it)| it.clone()).collect(),
            );
        }
        list.note_merged(&self.path);

        let (mut diff, mut unshown) = (String::new(), Vec::new());
        for Nearby { by, lines, hunk, .. } in
            self.nearby.iter().filter(|it| file.show(it.digest) && !it.by.is_empty())
        {
            let room = hunk.floor_char_boundary(MAX_BYTES.saturating_sub(diff.len()));
            if let Some(end) = hunk[..room].rfind('\n') {
                diff += &format!("@@ {}, by {by}\n{}", places(lines), &hunk[..=end]);
            }
            unshown.extend(lines.iter().filter(|_| room < hunk.len()).cloned());
        }
        if !unshown.is_empty() {
            diff += &format!("Read {} to see the rest.\n", places(&unshown));
        }
        let shown = list.roots.shown_stored(&self.path);
        let diff = (!diff.is_empty()).then(|| {
            format!("Near your change in {shown}, someone else has changed this:\n{diff}")
        });
        self.summary
            .iter()
            .cloned()
            .chain(diff)
            .reduce(|summary, diff| format!("{summary}\n{diff}"))
    }
}

fn digest(hunk: &str, with_diff: bool) -> u64 {
    Hash::of(hunk.as_bytes()).short() ^ u64::from(with_diff)
}
