//! After a loose match, gives the new text the file's own bytes wherever it repeats the old text.
//!
//! Suppose the caller wrote `it's` where the file has `it’s`, and meant to change something else.
//! The apostrophe should stay. So repeated lines, and the common start and end of changed lines,
//! are taken from the file. A *cluster* here is a character together with its accents.

use std::ops::Range;
use std::slice;

use foldhash::{HashMap, HashSet};

use super::compare::Comparer;
use super::endings::to_lf;
use super::fold::{Folding, Tier};
use super::span::{common_prefix, common_suffix};
use super::{extent, lines, unicode};

/// How far from its own position a changed line's counterpart is looked for.
const PAIRING_DISTANCE: usize = 8;

/// Says why a change has left the file as it was.
pub(super) const NOTICE: &str = "Where an edit repeats its old text, the file keeps its own quotes, \
    spaces and line endings. Set `verbatim` to store the new text as it is.";

/// The texts involved in one loose match. All but `matched` have LF line endings.
pub(super) struct LooseMatch<'a> {
    pub folding: Folding,
    pub old: &'a [u8],
    pub new: &'a [u8],
    /// `new` with the file's indentation.
    pub indented: &'a [u8],
    /// What the file has in the place of `old`.
    pub matched: &'a [u8],
}

/// A line of the new text, while parts of it are being replaced by the file's.
struct NewLine<'a> {
    indentation: &'a [u8],
    /// The clusters between the indentation and the trailing whitespace, as the caller wrote them.
    given: Vec<&'a str>,
    stored: Vec<&'a str>,
    trailing: &'a [u8],
}

impl<'a> LooseMatch<'a> {
    /// The text to store, with LF endings and as many lines as `new`.
    pub fn keep_repeated(&self) -> Vec<u8> {
        let matched = to_lf(self.matched);
        let [old, new, indented, mut matched] = [self.old, self.new, self.indented, &matched]
            .map(|text| text.split(|byte| *byte == b'\n').collect::<Vec<_>>());
        matched.resize(old.len(), b"");
        let [ended_old, ended_new] = [self.old, self.new].map(|text| [text, b"\n"].concat());
        let changes = Comparer::new(&ended_old, &ended_new).all();

        // A diff does not show that a line was moved or copied, so such lines are looked up by
        // their text.
        let mut own_lines = HashMap::default();
        for (old, own) in old.iter().zip(&matched) {
            own_lines.entry(old.trim_ascii()).or_insert((*old, *own));
        }

        let mut stored: Vec<Vec<u8>> = Vec::with_capacity(new.len());
        let mut next_old = 0;
        for change in extent::in_lines(&ended_old, &ended_new, changes) {
            let [removed, added] = [change.old, change.new].map(|it| it.start - 1..it.end - 1);
            stored.extend(matched[next_old..removed.start].iter().map(|line| line.to_vec()));
            let mut block: Vec<_> =
                added.clone().map(|index| self.new_line(new[index], indented[index])).collect();
            for (index, line) in removed.clone().enumerate() {
                let near = counterparts(index, &old[removed.clone()], &new[added.clone()]);
                self.keep_ends(old[line], matched[line], &mut block[near]);
            }
            for (line, given) in block.iter_mut().zip(&new[added]) {
                let given = given.trim_ascii();
                let was_paired = line.stored != line.given || given.is_empty();
                if let Some((old, own)) = own_lines.get(given).filter(|_| !was_paired) {
                    self.keep_ends(old, own, slice::from_mut(line));
                }
            }
            stored.extend(block.iter().map(|line| {
                [line.indentation, line.stored.concat().as_bytes(), line.trailing].concat()
            }));
            next_old = removed.end;
        }
        stored.extend(matched[next_old..].iter().map(|line| line.to_vec()));

        // The match may end in the middle of a line of the file. Trailing spaces kept from another
        // line would then end up inside that line.
        if let (Some(last), Some(given)) = (stored.last_mut(), new.last())
            && old.last() != Some(given)
        {
            last.truncate(self.folding.trim_end(last).len());
            last.extend_from_slice(self.parts(given).2);
        }
        stored.join(&b'\n')
    }

    /// Splits a line into its indentation (if this tier ignores that), its clusters, and its
    /// trailing whitespace.
    fn parts<'l>(&self, line: &'l [u8]) -> (&'l [u8], Vec<&'l str>, &'l [u8]) {
        let (body, trailing) = line.split_at(self.folding.trim_end(line).len());
        let indented = self.folding.tier == Tier::Indentation;
        let (indentation, core) =
            body.split_at(if indented { lines::indentation(body).len() } else { 0 });
        // The caller's text is UTF-8, and so is whatever matched it.
        (indentation, unicode::clusters(str::from_utf8(core).unwrap_or("")).collect(), trailing)
    }

    fn new_line<'l>(&self, new: &'l [u8], indented: &'l [u8]) -> NewLine<'l> {
        let (_, given, trailing) = self.parts(new);
        NewLine { indentation: self.parts(indented).0, stored: given.clone(), given, trailing }
    }

    /// Puts the file's start and end of one changed line into the new lines that repeat them.
    fn keep_ends<'l>(&self, old: &[u8], matched: &'l [u8], candidates: &mut [NewLine<'l>]) {
        let ((_, old, old_trailing), (_, own, own_trailing)) =
            (self.parts(old), self.parts(matched));
        let common_start =
            |line: &NewLine| old.iter().zip(&line.given).take_while(|(a, b)| a == b).count();
        let common_end = |line: &NewLine| {
            old.iter().rev().zip(line.given.iter().rev()).take_while(|(a, b)| a == b).count()
        };
        // A line that was split has its start in one new line and its end in another.
        let indexes = 0..candidates.len();
        let Some(first) = indexes.clone().rev().max_by_key(|at| common_start(&candidates[*at]))
        else {
            return;
        };
        let last = indexes.max_by_key(|at| (common_end(&candidates[*at]), *at == first));
        let last = last.unwrap_or(first);
        let is_related = common_start(&candidates[last]) + common_end(&candidates[last]) > 0;
        if is_related && candidates[last].trailing == old_trailing {
            candidates[last].trailing = own_trailing;
        }
        if own.len() != old.len() || own == old {
            return;
        }

        let head = common_start(&candidates[first]);
        let room =
            if first == last { old.len().min(candidates[last].given.len()) } else { old.len() };
        let tail = common_end(&candidates[last]).min(room - head);
        let given = &candidates[last].given;
        let inserted = &given[if first == last { head } else { 0 }..given.len() - tail];
        let (pairs, unpaired) = quotes(&own);
        let changed = with_whole_pairs(head..old.len() - tail, &pairs, &old, inserted);
        let (head, tail) = (changed.start, old.len() - changed.end);

        candidates[first].stored[..head].copy_from_slice(&own[..head]);
        let line = &mut candidates[last];
        let end = line.stored.len() - tail;
        line.stored[end..].copy_from_slice(&own[changed.end..]);
        // Apostrophes inside the changed part stay typographic too, because an ASCII one could end
        // a string literal.
        let apostrophes = apostrophes(&old[changed.clone()], &own[changed.clone()]);
        for at in (if first == last { head } else { 0 }) + 1..end.saturating_sub(1) {
            let neighbours = [line.given[at - 1], line.given[at + 1]];
            if line.given[at] == "'" && apostrophes.contains(&neighbours) {
                line.stored[at] = "’";
            }
        }
        // The other quote of this pair is on another line and stays typographic, so this one must
        // too.
        if let Some(lone) = unpaired.filter(|at| first == last && changed.contains(at)) {
            let mut places = (head..end).filter(|at| line.given[*at] == old[lone]);
            if let (Some(only), None) = (places.next(), places.next()) {
                line.stored[only] = own[lone];
            }
        }
    }
}

/// The lines of `new` that may be the changed form of line `index` of `old`.
fn counterparts(index: usize, old: &[&[u8]], new: &[&[u8]]) -> Range<usize> {
    let centre = index * new.len() / old.len();
    let near =
        centre.saturating_sub(PAIRING_DISTANCE)..new.len().min(centre + PAIRING_DISTANCE + 1);
    if old.len() != new.len() {
        return near;
    }
    let likeness = |old: &[u8], new: &[u8]| {
        let (old, new) = (old.trim_ascii(), new.trim_ascii());
        common_prefix(old, new) + common_suffix(old, new)
    };
    // The lines pair up in order, unless one is more like this line than like its own partner.
    let is_free =
        |at: &usize| *at == index || likeness(old[index], new[*at]) > likeness(old[*at], new[*at]);
    let best = near.filter(is_free).max_by_key(|at| (likeness(old[index], new[*at]), *at == index));
    best.map_or(0..0, |at| at..at + 1)
}

/// Finds the apostrophes inside words of `old` that the file has as `’`. Each is identified by the
/// letter before it and the letter after it.
fn apostrophes<'l>(old: &[&'l str], own: &[&str]) -> HashSet<[&'l str; 2]> {
    let is_letter = |cluster: &str| cluster.starts_with(char::is_alphabetic);
    let found = old.windows(3).zip(own.windows(3)).filter(|(old, own)| {
        old[1] == "'" && own[1] == "’" && is_letter(old[0]) && is_letter(old[2])
    });
    found.map(|(old, _)| [old[0], old[2]]).collect()
}

/// The positions of a line's typographic quotes: the pairs, inner ones first, and a double quote
/// that has no partner on the line, if there is one.
fn quotes(line: &[&str]) -> (Vec<(usize, usize)>, Option<usize>) {
    let (mut pairs, mut double, mut single, mut stray) = (Vec::new(), None, None, None);
    for (at, cluster) in line.iter().enumerate() {
        let before_letter =
            line.get(at + 1).is_some_and(|next| next.starts_with(char::is_alphanumeric));
        match (*cluster, double) {
            ("“" | "”" | "„" | "‟", Some(open)) => {
                pairs.push((open, at));
                double = None;
            }
            ("”", None) => stray = Some(at),
            ("“" | "„" | "‟", None) => double = Some(at),
            // Before a letter it is an apostrophe.
            ("’" | "‘", _) if single.is_some() && !before_letter => {
                pairs.extend(single.take().map(|open| (open, at)));
            }
            ("‘" | "‚" | "‛", _) => single = Some(at),
            _ => {}
        }
    }
    (pairs, double.or(stray))
}

/// Widens the changed part of a line so that no pair of quotes ends up half typographic.
fn with_whole_pairs(
    mut changed: Range<usize>,
    pairs: &[(usize, usize)],
    old: &[&str],
    inserted: &[&str],
) -> Range<usize> {
    let inserts = ["\"", "'"].map(|quote| inserted.contains(&quote));
    for &(open, close) in pairs {
        let encloses = open < changed.start && changed.end <= close;
        let is_split = changed.contains(&open) != changed.contains(&close);
        if is_split || (encloses && inserts[usize::from(old[open] == "'")]) {
            changed = changed.start.min(open)..changed.end.max(close + 1);
        }
    }
    changed
}
