//! The hunks of a unified diff.

use std::io::Write;

use crate::text::compare::Comparer;
use crate::text::{Span, lines, span};

const CONTEXT: usize = 3;

/// Appends the hunks from `old` to `new`. Only the lines that `spans` touch are compared.
pub(super) fn write(out: &mut Vec<u8>, old: &[u8], new: &[u8], spans: &[Span]) {
    let changes = Comparer::new(old, new).one_by_one(span::whole_lines(old, new, spans));
    let mut changes = changes.peekable();
    // The end of what has been written, and how many lines each side has before this hunk.
    let (mut done, mut old_line, mut new_line) = (0, 0, 0);
    while let Some(mut change) = changes.next() {
        let start = lines::back(old, change.old.start, CONTEXT);
        let new_start = change.new.start - (change.old.start - start);
        let (skipped, header_at) = (lines::newlines(&old[done..start]), out.len());
        done = start;
        loop {
            let (removed, added) = change.of(old, new);
            write_lines(out, b' ', &old[done..change.old.start]);
            write_lines(out, b'-', removed);
            write_lines(out, b'+', added);
            done = change.old.end;
            let shares_context = |it: &Span| lines::forward(old, done, 2 * CONTEXT) >= it.old.start;
            let Some(next) = changes.next_if(shares_context) else { break };
            change = next;
        }
        let end = lines::forward(old, done, CONTEXT);
        let new_end = change.new.end + (end - done);
        write_lines(out, b' ', &old[done..end]);
        done = end;

        // The header counts the hunk's lines, so it is written last and then moved to the front.
        let body_end = out.len();
        let mut write_range = |marker: &str, line: &mut usize, text: &[u8]| {
            let count = lines::count(text);
            *line += skipped;
            let _ = match count {
                0 => write!(out, "{marker}{line},0"),
                1 => write!(out, "{marker}{}", *line + 1),
                _ => write!(out, "{marker}{},{count}", *line + 1),
            };
            *line += count;
        };
        write_range("@@ -", &mut old_line, &old[start..end]);
        write_range(" +", &mut new_line, &new[new_start..new_end]);
        out.extend_from_slice(b" @@\n");
        let header_len = out.len() - body_end;
        out[header_at..].rotate_right(header_len);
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
