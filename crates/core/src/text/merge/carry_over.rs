//! Applies a change that was made to a file to an older text of that file too. After an undo, this
//! updates the text that a session has read.

use memchr::memchr;

use super::merge;
use crate::text::{Extent, Span, span, spans};

/// Applies the change from `before` to `after` to `view`, leaving out changes to lines that `view`
/// lacks. It gives `None` if it is not certain where the change goes.
pub fn carry_over([before, after]: [&[u8]; 2], matched: &[Extent], view: &[u8]) -> Option<Vec<u8>> {
    if let Ok(merged) = merge(before, after, matched, view, None) {
        return Some(merged.bytes);
    }
    // In UTF-16 or binary data, an LF byte need not end a line.
    if memchr(0, before).is_some() {
        return None;
    }
    let runs = |old, new| Vec::from_iter(span::whole_lines(old, new, &spans(old, new)));
    let (unseen, all) = (runs(view, before), runs(before, after));
    let is_seen = |run: &&Span| {
        let next = unseen.partition_point(|it| it.new.end <= run.old.start && it.new != run.old);
        unseen.get(next).is_none_or(|it| it.new.start >= run.old.end && it.new != run.old)
    };
    let seen: Vec<_> = all.iter().filter(is_seen).collect();
    if seen.len() == all.len() {
        return None;
    }
    let (mut part, mut copied) = (Vec::new(), 0);
    for run in seen {
        part.extend_from_slice(&before[copied..run.old.start]);
        part.extend_from_slice(&after[run.new.clone()]);
        copied = run.old.end;
    }
    part.extend_from_slice(&before[copied..]);
    merge(before, &part, &[], view, None).ok().map(|merged| merged.bytes)
}
