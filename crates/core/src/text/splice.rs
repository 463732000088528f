//! Building a new text from an old one and replacements in it.

use std::ops::Range;
use std::slice;

use super::encoding::MAX_BOM_LEN;
use super::endings::{Endings, to_lf};
use super::span::{self, Span};
use super::{Refusal, compare, lines};

/// The most replacements that are listed in full. This is above the default limit on a call's
/// edits, so it is a `replace_all` that exceeds it. The change is then described only by its spans.
const MAX_REPLACED: usize = 1 << 14;

/// A changed text, and where it differs from the one it was made from.
pub(super) struct Spliced {
    pub text: Vec<u8>,
    pub spans: Vec<Span>,
    /// The whole ranges that were replaced, including bytes that came out the same. This is `None`
    /// if there are too many.
    pub replaced: Option<Vec<Span>>,
}

impl Spliced {
    pub fn between(old: &[u8], text: Vec<u8>) -> Spliced {
        Spliced { spans: compare::spans(old, &text), text, replaced: None }
    }

    /// A copy of `old`, to be changed in place.
    pub fn unchanged(old: &[u8]) -> Spliced {
        Spliced { text: old.to_vec(), spans: Vec::new(), replaced: Some(Vec::new()) }
    }

    /// Adds the spans of a further change. The caller makes that change to `text`.
    pub fn record(&mut self, spans: &[Span], replaced: Option<&[Span]>) {
        self.spans = span::compose(&self.spans, spans);
        let both = self.replaced.as_ref().zip(replaced);
        self.replaced = both.map(|(first, second)| span::compose(first, second));
    }

    /// Makes one more replacement in place, which saves copying the whole text. Returns its span.
    pub fn replace(
        &mut self,
        range: Range<usize>,
        new: &[u8],
        max_len: usize,
    ) -> Result<Span, Refusal> {
        Refusal::check_size(self.text.len() - range.len() + new.len(), max_len)?;
        let mut span = Span { old: range.clone(), new: 0..new.len() }.trimmed(&self.text, new);
        span.new = range.start + span.new.start..range.start + span.new.end;
        let replaced = in_place(&mut self.text, &[(range, new)]);
        self.record(slice::from_ref(&span), Some(&replaced));
        Ok(span)
    }
}

/// Makes sorted and disjoint replacements, moving no byte twice. Returns where they were and are.
pub(super) fn in_place(text: &mut Vec<u8>, replacements: &[(Range<usize>, &[u8])]) -> Vec<Span> {
    let mut spans: Vec<Span> = Vec::with_capacity(replacements.len());
    for (old, new) in replacements {
        let start = span::map(spans.last().cloned(), old.start);
        spans.push(Span { old: old.clone(), new: start..start + new.len() });
    }
    let (old_len, new_len) = (text.len(), span::map(spans.last().cloned(), text.len()));
    text.reserve_exact(new_len.saturating_sub(old_len));
    text.resize(old_len.max(new_len), 0);
    // Each is the unchanged bytes after a replacement, and where they have to go.
    let moves = spans.iter().enumerate().map(|(index, span)| {
        let end = spans.get(index + 1).map_or(old_len, |next| next.old.start);
        (span.old.end..end, span.new.end)
    });
    // In this order, no move overwrites bytes that have yet to be moved.
    let leftwards = moves.clone().filter(|(from, to)| *to < from.start);
    let rightwards = moves.rev().filter(|(from, to)| *to > from.start);
    leftwards.chain(rightwards).for_each(|(from, to)| text.copy_within(from, to));
    for (span, (_, new)) in spans.iter().zip(replacements) {
        text[span.new.clone()].copy_from_slice(new);
    }
    text.truncate(new_len);
    spans
}

/// Receives replacements: a range of the old text and its new bytes, sorted and disjoint.
pub(super) type Sink<'a> = &'a mut dyn FnMut(Range<usize>, &[u8]);

/// Applies what `replacements` passes to its sink.
///
/// `replacements` is called twice, and the first call only measures the result. That way a result
/// that is too large is refused before it is allocated, any other is allocated once, and the
/// replacements need not be stored.
pub(super) fn splice(
    old: &[u8],
    max_len: usize,
    replacements: impl Fn(Sink) -> Result<(), Refusal>,
) -> Result<Spliced, Refusal> {
    let mut len = old.len();
    replacements(&mut |range, new| len = (len - range.len()).saturating_add(new.len()))?;
    Refusal::check_size(len, max_len)?;

    // The spare room lets a BOM be put in front without a second allocation.
    let mut text = Vec::with_capacity(len + MAX_BOM_LEN);
    let (mut spans, mut replaced) = (Vec::new(), Some(Vec::new()));
    let mut copied = 0;
    replacements(&mut |range, new| {
        text.extend_from_slice(&old[copied..range.start]);
        text.extend_from_slice(new);
        copied = range.end;
        let span = Span { old: range, new: text.len() - new.len()..text.len() };
        span::push(&mut spans, span.trimmed(old, &text));
        replaced.take_if(|replaced| replaced.len() == MAX_REPLACED);
        replaced.iter_mut().for_each(|replaced| replaced.push(span.clone()));
    })?;
    text.extend_from_slice(&old[copied..]);
    Ok(Spliced { text, spans, replaced })
}

/// How [`LineChanges`] end their lines.
#[derive(Clone, Copy)]
pub(super) struct LineEnds {
    /// New lines keep the endings that they come with, instead of taking the file's.
    pub as_given: bool,
    /// The last line of the result has an ending.
    pub final_newline: bool,
    /// The last new line ends in a lone CR, and has no newline.
    pub final_cr: bool,
}

/// Replacements of whole lines by whole lines.
#[derive(Default)]
pub(super) struct LineChanges(Vec<(Range<usize>, Vec<u8>)>);

impl LineChanges {
    /// Adds a replacement that lies after all earlier ones.
    pub fn push(&mut self, range: Range<usize>, new: &[u8]) {
        match self.0.last_mut() {
            Some((last, lines)) if last.end == range.start => {
                last.end = range.end;
                lines.extend_from_slice(new);
            }
            _ => self.0.push((range, new.to_vec())),
        }
    }

    pub fn apply(mut self, old: &[u8], ends: LineEnds, max_len: usize) -> Result<Spliced, Refusal> {
        self.push(old.len()..old.len(), b"");
        if let Some((range, new)) = self.0.last_mut() {
            if !lines::is_boundary(old, range.start) {
                new.insert(0, b'\n');
            }
            match ends.final_newline {
                true => {}
                false if new.is_empty() => range.start = lines::body(&old[..range.start]).len(),
                false => new.truncate(lines::body(new).len()),
            }
            new.extend(ends.final_cr.then_some(b'\r'));
        }
        splice(old, max_len, |sink| {
            let mut endings = Endings::of(old);
            for (range, new) in &self.0 {
                match ends.as_given {
                    true => sink(range.clone(), new),
                    false => sink(range.clone(), &endings.adapt(range.clone(), &to_lf(new))),
                }
            }
            Ok(())
        })
    }
}
