//! The hunks of a unified diff.

use std::io::Write;

use crate::text::compare::Comparer;
use crate::text::{Span, lines, span};

const CONTEXT: usize = 3;

/// Appends the hunks from `old` to `new`. Only the lines that `spans` touch are compared.
pub(super) fn write(out: &mut Vec<u8>, old: &[u8], new: &[u8], spans: &[Span]) {
    let changes = Comparer::new(old, new).within(span::whole_lines(old, new, spans));
    let share_context =
        |a: &Span, b: &Span| lines::forward(old, a.old.end, 2 * CONTEXT) >= b.old.start;
    // The end of the hunk before, and how many lines each side has up to there.
    let (mut done, mut old_line, mut new_line) = (0, 0, 0);
    for hunk in changes.chunk_by(share_context) {
        let (first, last) = (&hunk[0], &hunk[hunk.len() - 1]);
        let start = lines::back(old, first.old.start, CONTEXT);
        let end = lines::forward(old, last.old.end, CONTEXT);
        let new_start = first.new.start - (first.old.start - start);
        let new_end = last.new.end + (end - last.old.end);
        let skipped = lines::newlines(&old[done..start]);
        let mut header = |marker: &str, line: &mut usize, text: &[u8]| {
            let count = lines::count(text);
            *line += skipped;
            let _ = match count {
                0 => write!(out, "{marker}{line},0"),
                1 => write!(out, "{marker}{}", *line + 1),
                _ => write!(out, "{marker}{},{count}", *line + 1),
            };
            *line += count;
        };
        header("@@ -", &mut old_line, &old[start..end]);
        header(" +", &mut new_line, &new[new_start..new_end]);
        out.extend_from_slice(b" @@\n");

        done = start;
        for change in hunk {
            let (removed, added) = change.of(old, new);
            write_lines(out, b' ', &old[done..change.old.start]);
            write_lines(out, b'-', removed);
            write_lines(out, b'+', added);
            done = change.old.end;
        }
        write_lines(out, b' ', &old[done..end]);
        done = end;
    }
}

fn write_lines(out: &mut Vec<u8>, marker: u8, text: &[u8]) {
    for line in lines::split(text) {
        out.push(marker);
        out.extend_from_slice(line);
    }
    if !lines::is_boundary(text, text.len()) {
        out.extend_from_slice(b"\n\\ No newline at end of file\n");
    }
}
