//! Showing the lines most like a text that was not found. They are only shown, never edited.

use std::collections::VecDeque;
use std::fmt::Write;

use super::refusal::{EXCERPT_LEN, Subject, excerpt};
use super::{Refusal, invisible, lines};

const SHOWN_LINES: usize = 12;
/// If the old text is long, the lines shown start this many lines before the first one that
/// differs.
const LEAD_IN: usize = 3;

/// Refuses `old`, which is not in `text`. `problem` is the first sentence of the message.
pub(super) fn no_match(subject: Subject, problem: &str, text: &[u8], old: &[u8]) -> Refusal {
    let mut message = [problem, invisible::escaped_newline(old, text)].concat();
    let mut numbers = Vec::new();
    match most_alike(text, old) {
        None => message.push_str(" The file has nothing similar. Read the file again."),
        Some(start) => {
            let height = lines::count(old);
            let end = lines::forward(text, start, height).min(start + old.len() + EXCERPT_LEN);
            message.push_str(&invisible::characters(old, &text[start..end]));
            message.push_str(" Copy the text exactly as the file has it. The closest lines are:");
            let agreeing = lines::split(&text[start..])
                .zip(lines::split(old))
                .take_while(|(a, b)| a.trim_ascii() == b.trim_ascii());
            let skipped = agreeing.count().saturating_sub(LEAD_IN);
            let skipped = skipped.min(height.saturating_sub(SHOWN_LINES));
            let start = lines::forward(text, start, skipped);
            let mut cut = if lines::is_boundary(text, start) { "" } else { "…" };
            let shown = lines::split(&text[start..]).take(height.min(SHOWN_LINES));
            for (number, line) in (lines::number_at(text, start)..).zip(shown) {
                let _ = write!(message, "\n{number}: {cut}{}", excerpt(lines::body(line)));
                numbers.push(number);
                cut = "";
            }
        }
    }
    Refusal::NoMatch { message, edit: subject.number(), lines: numbers }
}

/// Hashes of the three-byte sequences in `line`. Its start is padded, so that short lines have some
/// too.
fn trigrams(line: &[u8]) -> impl Iterator<Item = usize> {
    line.trim_ascii().iter().scan(0u32, |recent, byte| {
        *recent = (*recent << 8 | u32::from(byte.to_ascii_lowercase())) & 0xFF_FFFF;
        Some((recent.wrapping_mul(0x9E37_79B1) >> 16) as usize)
    })
}

/// The start of the run of lines that shares the most trigrams with `old`, in one pass.
fn most_alike(text: &[u8], old: &[u8]) -> Option<usize> {
    let mut wanted = vec![false; 1 << 16];
    let mut size = 0;
    for trigram in lines::split(old).flat_map(trigrams) {
        wanted[trigram] = true;
        size += 1;
    }
    // A long line is scored in pieces, or it would win by its length alone.
    let pieces = |line| <[u8]>::chunks(line, EXCERPT_LEN);
    let height = lines::split(old).flat_map(pieces).count();

    let mut run = VecDeque::new();
    let (mut hits, mut misses, mut at) = (0, 0, 0);
    let (mut best_score, mut best_start) = (0, None);
    for piece in lines::split(text).flat_map(pieces) {
        let piece_hits = trigrams(piece).filter(|&it| wanted[it]).count();
        let piece_misses = piece.trim_ascii().len() - piece_hits;
        run.push_back((at, piece_hits, piece_misses));
        (hits, misses, at) = (hits + piece_hits, misses + piece_misses, at + piece.len());
        if run.len() > height {
            let (_, left_hits, left_misses) = run.pop_front()?;
            (hits, misses) = (hits - left_hits, misses - left_misses);
        }
        let score = (8 * hits.min(size)).saturating_sub((misses + hits.abs_diff(size)).min(size));
        if score > best_score {
            (best_score, best_start) = (score, run.front().map(|first| first.0));
        }
    }
    best_start.map(|start| lines::char_start(text, start))
}
