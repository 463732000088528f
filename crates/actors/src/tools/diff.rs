//! Shortens diffs to fit a reply, keeping the changed parts for as long as possible. A shortened
//! diff can be read but no longer applied.

use super::cap::Size;

/// Lines past this many are dropped before anything else is tried.
const MAX_LINES: usize = 200_000;
/// How many bytes of a long line are kept on each side of its change.
const MARGIN: usize = 60;
const GAP: &str = "[…]";

/// Makes all `diffs` fit into `room` together, and returns whether any had to be shortened.
pub(super) fn fit_all(mut diffs: Vec<&mut String>, mut room: Size) -> bool {
    let mut left = room;
    if diffs.iter().all(|diff| left.holds(diff) && left.take(Size::of(diff))) {
        return false;
    }
    // Short diffs take their share first, and leave what they do not need to the long ones.
    diffs.sort_by_key(|diff| diff.len());
    let count = diffs.len();
    for (index, diff) in diffs.into_iter().enumerate() {
        let share = room.share(count - index);
        if !share.holds(diff) {
            *diff = shortened(diff, share);
        }
        room = room.minus(Size::of(diff));
    }
    true
}

/// Drops more and more until the diff fits: first the unchanged ends of long lines, then the
/// context, then the tail of each run of removed or added lines, and last the end of the diff.
fn shortened(diff: &str, room: Size) -> String {
    let lines: Vec<&str> =
        diff.lines().take(MAX_LINES).filter(|it| !it.starts_with('\\')).collect();
    let runs: Vec<_> = lines.chunk_by(|a, b| marker(a) == marker(b)).collect();
    let mut text = String::new();
    let first = [(true, MAX_LINES, room.bytes / 3), (false, MAX_LINES, room.bytes / 8)];
    let later = [800, 400, 100, 25, 5].map(|run_len| (false, run_len, 4 * MARGIN));
    for (has_context, run_len, width) in first.into_iter().chain(later) {
        text.clear();
        for (index, run) in runs.iter().enumerate() {
            let other = match marker(run[0]) {
                Some(b' ') if !has_context => continue,
                Some(b'-') => runs.get(index + 1).filter(|it| marker(it[0]) == Some(b'+')),
                Some(b'+') => runs[..index].last().filter(|it| marker(it[0]) == Some(b'-')),
                _ => None,
            };
            let width = if marker(run[0]) == Some(b' ') { 0 } else { width };
            for at in 0..run.len().min(run_len) {
                if text.len() <= room.bytes {
                    text += &narrowed(run, at, other.copied().unwrap_or_default(), width);
                    text.push('\n');
                }
            }
            if run.len() > run_len && text.len() <= room.bytes {
                text += &format!("{GAP}\n");
            }
        }
        if room.holds(&text) {
            return text;
        }
    }
    let start = room.start_of(&text);
    start[..start.rfind('\n').map_or(0, |end| end + 1)].into()
}

fn marker(line: &str) -> Option<u8> {
    line.bytes().next()
}

/// Shortens line `at` of `run`. It keeps a margin of the text that the line shares with its
/// counterpart in `other`, and about `width` bytes of the text that differs.
fn narrowed(run: &[&str], at: usize, other: &[&str], width: usize) -> String {
    let width = width.max(4 * MARGIN);
    let Some((marker, line)) = run[at].split_at_checked(1).filter(|_| run[at].len() > 4 * MARGIN)
    else {
        return run[at].into();
    };
    let is_same = |(a, b): &(u8, u8)| a == b;
    let before = other.get(at).map_or("", |it| &it[1..]);
    let same_start = line.bytes().zip(before.bytes()).take_while(is_same).count();
    let after = other.iter().nth_back(run.len() - 1 - at).map_or("", |it| &it[1..]);
    let ends = line.bytes().skip(same_start).rev().zip(after.bytes().rev());
    let same_end = ends.take_while(is_same).count();
    let start = line.floor_char_boundary(same_start.saturating_sub(MARGIN));
    let end = line.ceil_char_boundary(line.len() - same_end.saturating_sub(MARGIN));
    let (kept, gap) = (&line[start..end], |is_cut| if is_cut { GAP } else { "" });
    let (head, tail) = match kept.len() > width {
        true => (
            &kept[..kept.floor_char_boundary(width / 2)],
            &kept[kept.ceil_char_boundary(kept.len() - width / 2)..],
        ),
        false => (kept, ""),
    };
    [marker, gap(start > 0), head, gap(!tail.is_empty()), tail, gap(end < line.len())].concat()
}
