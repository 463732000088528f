//! Finds in one pass where each of many old texts may be, so that a call with many edits or hunks
//! does not search the whole file for each of them.
//!
//! The *skeleton* of a text is what remains without the bytes that some matching tier may ignore or
//! rewrite: whitespace, quotes, dashes and all that is not ASCII. A match in any tier has the same
//! skeleton as its old text. So a search for skeletons misses no match, and the usual search then
//! has to look only at the lines around the places that it found.

use std::ops::Range;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use foldhash::HashMap;

use super::condensed::{self, Condensed};
use super::document::Document;
use super::search::{self, Found, Shape};
use super::{Span, lines};

/// With fewer old texts, or in a smaller file, it is faster to search for each text on its own.
const MIN_TEXTS: usize = 48;
const MIN_FILE_LEN: usize = 1 << 20;
/// A key is the part of an old text's skeleton that is searched for. A shorter one is too common.
const MIN_KEY_LEN: usize = 4;
const MAX_KEY_LEN: usize = 96;
/// An old text whose key occurs more often than this is searched for in the whole file.
const MAX_POSITIONS: usize = 256;
const CHUNK_LEN: usize = 16 << 10;

/// What each byte becomes in a skeleton, or 0 if it is left out. Some bytes share a value, because
/// the automaton is half as large with fewer than 64 values.
const SKELETON: [u8; 256] = {
    let (mut table, mut byte) = ([0; 256], b'!');
    while byte <= b'~' {
        // Unicode has a second, equivalent form of `K`, of `;` and of the backtick.
        if !matches!(byte, b'\'' | b'"' | b'-' | b'K' | b';' | b'`') {
            table[byte as usize] = 1 + byte % 61;
        }
        byte += 1;
    }
    table
};

/// Where the old texts of a call may be in one text. The default value knows nothing, and so has
/// every search look at the whole text.
#[derive(Default)]
pub(super) struct Candidates {
    automaton: Option<AhoCorasick>,
    /// For each key, its pattern number in the automaton.
    patterns: HashMap<Vec<u8>, usize>,
    /// For each pattern, the sorted positions of its last byte. `None` if there are too many.
    positions: Vec<Option<Vec<usize>>>,
}

/// Prepares the search for some old texts. Tests use this to force or to forbid [`Candidates`].
pub(super) type Prepare = fn(&[u8], &[&[u8]]) -> Candidates;

impl Candidates {
    /// Searches `text` for all of `olds`, if that is likely to save time.
    pub fn if_worthwhile(text: &[u8], olds: &[&[u8]]) -> Self {
        match olds.len() >= MIN_TEXTS && text.len() >= MIN_FILE_LEN {
            true => Self::new(text, olds),
            false => Self::default(),
        }
    }

    pub fn new(text: &[u8], olds: &[&[u8]]) -> Self {
        let mut keys: Vec<_> = olds.iter().filter_map(|old| key(old)).collect();
        keys.sort_unstable();
        keys.dedup();
        // A DFA searches faster, but it takes 256 bytes for each byte of the keys.
        let kind = match keys.iter().map(Vec::len).sum::<usize>() <= text.len() / 512 {
            true => AhoCorasickKind::DFA,
            false => AhoCorasickKind::ContiguousNFA,
        };
        let build = || AhoCorasick::builder().kind(Some(kind)).build(&keys).ok();
        let mut candidates = Candidates {
            automaton: (!keys.is_empty()).then(build).flatten(),
            positions: vec![Some(Vec::new()); keys.len()],
            patterns: keys.into_iter().zip(0..).collect(),
        };
        candidates.scan(text, std::iter::once(0..text.len()));
        candidates
    }

    /// A position inside each place where `old` may match, or `None` if it may be anywhere.
    pub fn positions(&self, old: &[u8]) -> Option<&[usize]> {
        self.automaton.as_ref()?;
        self.positions[*self.patterns.get(&key(old)?)?].as_deref()
    }

    /// The lines of `text[scope]` in which `old` may match. `scope` holds whole lines.
    pub fn condense<'t>(&self, text: &'t [u8], scope: Range<usize>, old: &[u8]) -> Condensed<'t> {
        let source = &text[scope.clone()];
        let regions = self.positions(old).and_then(|positions| {
            let inside = positions.iter().filter(|at| scope.contains(at));
            let height = lines::newlines(old) + 1;
            condensed::regions(source, inside.map(|at| at - scope.start), (height, 0))
        });
        regions.map_or_else(|| Condensed::whole(source), |regions| Condensed::of(source, regions))
    }

    /// Gives the same answer as [`search::find`] in `text[scope]`.
    pub fn find<'a>(
        &self,
        document: &Document,
        (text, scope): (&[u8], Range<usize>),
        old: &'a [u8],
        shape: Shape,
        wanted: usize,
    ) -> Option<Found<'a>> {
        let condensed = self.condense(text, scope.clone(), old);
        // A search gives up sooner in a shorter text, so the whole text has the last word.
        if !condensed.is_whole()
            && let Ok(found) = search::try_find(document, condensed.text(), old, shape, wanted)
        {
            let mut found = found?;
            found.all = found.list_all(condensed.text());
            for place in found.first.iter_mut().chain(found.all.iter_mut().flatten()) {
                *place = condensed.to_source(place);
            }
            return Some(found);
        }
        search::find(document, &text[scope], old, shape, wanted)
    }

    /// Follows a change that has led to `text`, by searching only around its `spans`.
    pub fn update(&mut self, text: &[u8], spans: &[Span]) {
        if self.automaton.is_none() {
            return;
        }
        for positions in self.positions.iter_mut().flatten() {
            positions.retain_mut(|at| {
                match spans[..spans.partition_point(|span| span.old.start <= *at)].last() {
                    Some(span) if *at < span.old.end => return false,
                    Some(span) => *at = span.new.end + (*at - span.old.end),
                    None => {}
                }
                true
            });
        }
        let mut regions: Vec<Range<usize>> = Vec::new();
        for (index, span) in spans.iter().enumerate() {
            let floor = regions.last().map_or(0, |last| last.end);
            let ceiling = spans.get(index + 1).map_or(text.len(), |next| next.new.start);
            let start = span.new.start - key_reach(text[floor..span.new.start].iter().rev());
            let end = span.new.end + key_reach(text[span.new.end..ceiling].iter());
            match regions.last_mut() {
                Some(last) if last.end == start => last.end = end,
                _ => regions.push(start..end),
            }
        }
        self.scan(text, regions.into_iter());
    }

    /// Adds the positions of all keys that lie within one of the `regions`.
    fn scan(&mut self, text: &[u8], regions: impl Iterator<Item = Range<usize>>) {
        let Some(automaton) = &self.automaton else { return };
        // In text that repeats itself, many keys can end at every byte.
        let mut allowed_matches = text.len() / 4;
        let mut skeleton = vec![0; MAX_KEY_LEN + CHUNK_LEN];
        let mut sources = vec![0; MAX_KEY_LEN + CHUNK_LEN];
        for region in regions {
            let mut carried = 0;
            for start in region.clone().step_by(CHUNK_LEN) {
                let mut len = carried;
                for (at, byte) in (start..).zip(&text[start..region.end.min(start + CHUNK_LEN)]) {
                    // Every byte is written, because a branch here would often be mispredicted.
                    let value = SKELETON[usize::from(*byte)];
                    (skeleton[len], sources[len]) = (value, at);
                    len += usize::from(value != 0);
                }
                let matches = automaton.find_overlapping_iter(&skeleton[..len]);
                for found in matches.filter(|found| found.end() > carried) {
                    if allowed_matches == 0 {
                        self.automaton = None;
                        return;
                    }
                    allowed_matches -= 1;
                    add(&mut self.positions[found.pattern()], sources[found.end() - 1]);
                }
                // A key may start in this chunk and end in the next.
                carried = len.min(MAX_KEY_LEN);
                skeleton.copy_within(len - carried..len, 0);
            }
        }
    }
}

fn add(positions: &mut Option<Vec<usize>>, at: usize) {
    if let Some(known) = positions
        && let Err(index) = known.binary_search(&at)
    {
        known.insert(index, at);
        positions.take_if(|known| known.len() > MAX_POSITIONS);
    }
}

/// A part of the skeleton that every match of `old` has, if there is one that is long enough.
fn key(old: &[u8]) -> Option<Vec<u8>> {
    // The file may have a letter and the accent after it as one character, which is not ASCII.
    let unsure = usize::from(!old.is_ascii());
    let keys = old.split(|byte| !byte.is_ascii()).map(|piece| {
        let sure = &piece[..piece.len().saturating_sub(unsure)];
        let values = sure.iter().map(|byte| SKELETON[usize::from(*byte)]);
        values.filter(|value| *value != 0).take(MAX_KEY_LEN).collect::<Vec<_>>()
    });
    // A NUL could match the separator in a condensed text.
    keys.max_by_key(Vec::len).filter(|key| key.len() >= MIN_KEY_LEN && !old.contains(&0))
}

/// How many of `bytes` the longest key can cover.
fn key_reach<'a>(bytes: impl Iterator<Item = &'a u8>) -> usize {
    let mut kept = 0;
    let reached = bytes.take_while(|byte| {
        kept += usize::from(SKELETON[usize::from(**byte)] != 0);
        kept <= MAX_KEY_LEN
    });
    reached.count()
}
