//! The matching tiers. Each one *folds* text, which means rewriting it so that the differences
//! which the tier ignores are gone.

use std::collections::BTreeSet;
use std::ops::Range;

use unicode_normalization::UnicodeNormalization;

use super::{lines, unicode};

/// How loosely text is matched. Each tier also ignores what the ones before it ignore.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Tier {
    /// The bytes must be the same, except that CRLF equals LF.
    Exact,
    TrailingSpace,
    Typography,
    /// Canonically equivalent text is equal, such as `é` as one character and as two.
    Unicode,
    Indentation,
}

impl Tier {
    pub const ALL: [Tier; 5] =
        [Tier::Exact, Tier::TrailingSpace, Tier::Typography, Tier::Unicode, Tier::Indentation];

    /// How a match in this tier differs from an exact one. In a message it follows the word
    /// "matched".
    pub fn allowance(self) -> Option<&'static str> {
        match self {
            Tier::Exact => None,
            Tier::TrailingSpace => Some("with trailing whitespace ignored"),
            Tier::Typography => Some("with typographic quotes, dashes and spaces read as ASCII"),
            Tier::Unicode => Some("in another Unicode form"),
            Tier::Indentation => Some("with other indentation"),
        }
    }
}

/// If `text` starts with a typographic quote, dash or space, gives the ASCII character that it is
/// read as (its twin) and its length in bytes.
fn ascii_twin(text: &[u8]) -> Option<(u8, usize)> {
    let len = match text.first()? {
        0xC2 => 2,
        0xE2 | 0xE3 => 3,
        _ => return None,
    };
    let twin = match str::from_utf8(text.get(..len)?).ok()?.chars().next()? {
        '\u{2018}'..='\u{201B}' => b'\'',
        '\u{201C}'..='\u{201F}' => b'"',
        '\u{2010}'..='\u{2015}' | '\u{2212}' => b'-',
        '\u{A0}' | '\u{2000}'..='\u{200A}' | '\u{202F}' | '\u{205F}' | '\u{3000}' => b' ',
        _ => return None,
    };
    Some((twin, len))
}

/// Folds `text` so that names which differ only in Unicode form, quote style or letter case become
/// equal.
pub fn loosely(text: &str) -> Vec<u8> {
    let mut folded = Folded::default();
    let folding = Folding { tier: Tier::Unicode, typography: true, decomposes: true };
    folded.push(folding, text.to_lowercase().as_bytes(), 0);
    folded.bytes
}

/// Rewrites text for one tier.
#[derive(Clone, Copy)]
pub(super) struct Folding {
    pub tier: Tier,
    /// Whether typographic characters are read as ASCII. They are not if the encoding is unknown,
    /// since bytes outside ASCII could then mean anything.
    pub typography: bool,
    /// Whether text is put into Unicode's decomposed form, which ASCII old text does not need.
    pub decomposes: bool,
}

impl Folding {
    /// The characters of `text` that are read as ASCII: their place and their twin.
    fn typographic(self, text: &[u8]) -> impl Iterator<Item = (Range<usize>, u8)> {
        let searched = if self.typography { text } else { &[] };
        memchr::memchr3_iter(0xC2, 0xE2, 0xE3, searched).filter_map(|at| {
            let (twin, len) = ascii_twin(&text[at..])?;
            Some((at..at + len, twin))
        })
    }

    /// The ASCII characters that stand for other characters somewhere in `text` once folded.
    pub fn twins_in(self, text: &[u8]) -> BTreeSet<u8> {
        let mut twins = BTreeSet::new();
        twins.extend(self.typographic(text).map(|(_, twin)| twin));
        if self.decomposes {
            // The Kelvin sign, the Greek question mark and the Greek varia decompose to these.
            twins.extend(b"K;`");
        }
        twins
    }

    /// `body` without the trailing whitespace that this tier ignores.
    pub fn trim_end(self, mut body: &[u8]) -> &[u8] {
        let wide_space = |body: &[u8], len: usize| {
            let start = body.len().checked_sub(len)?;
            (self.typography && ascii_twin(&body[start..]) == Some((b' ', len))).then_some(start)
        };
        if self.tier == Tier::Exact {
            return body;
        }
        loop {
            match body {
                [rest @ .., b' ' | b'\t' | b'\r'] => body = rest,
                _ => match wide_space(body, 2).or_else(|| wide_space(body, 3)) {
                    Some(start) => body = &body[..start],
                    None => return body,
                },
            }
        }
    }
}

/// Folded text that can map its positions back to those in its source.
#[derive(Default)]
pub(super) struct Folded {
    pub bytes: Vec<u8>,
    /// Pairs of a folded position and a source position. From one pair to the next, both advance
    /// together.
    marks: Vec<(usize, usize)>,
}

impl Folded {
    /// Folds the lines `source[range]`, and puts an LF before and after them if they lack one,
    /// so that a search for whole lines is a plain search for bytes.
    pub fn fill(&mut self, folding: Folding, source: &[u8], range: Range<usize>) {
        self.bytes.clear();
        self.marks.clear();
        self.bytes.push(b'\n');
        let mut at = range.start;
        self.mark(at);
        for line in lines::split(&source[range]) {
            let body = lines::body(line);
            let kept = folding.trim_end(body);
            let skipped = match folding.tier {
                Tier::Indentation => lines::indentation(kept).len(),
                _ => 0,
            };
            self.skip(at..at + skipped);
            self.push(folding, &kept[skipped..], at + skipped);
            self.skip(at + kept.len()..at + body.len());
            self.bytes.push(b'\n');
            at += line.len();
            if line.len() != body.len() + 1 {
                self.mark(at);
            }
        }
    }

    /// Appends part of a line that starts at `at` in the source.
    pub fn push(&mut self, folding: Folding, text: &[u8], at: usize) {
        if folding.decomposes
            && !text.is_ascii()
            && let Ok(text) = str::from_utf8(text)
        {
            return self.push_decomposed(text, at);
        }
        let mut copied = 0;
        for (place, twin) in folding.typographic(text) {
            self.bytes.extend_from_slice(&text[copied..place.start]);
            self.bytes.push(twin);
            copied = place.end;
            self.mark(at + copied);
        }
        self.bytes.extend_from_slice(&text[copied..]);
    }

    fn push_decomposed(&mut self, text: &str, mut at: usize) {
        for cluster in unicode::clusters(text) {
            let start = self.bytes.len();
            let twin = ascii_twin(cluster.as_bytes());
            self.bytes.extend(twin.map(|(twin, _)| twin));
            for character in cluster[twin.map_or(0, |(_, len)| len)..].nfd() {
                self.bytes.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
            }
            at += cluster.len();
            if self.bytes.len() - start != cluster.len() {
                self.mark(at);
            }
        }
    }

    fn mark(&mut self, source: usize) {
        self.marks.push((self.bytes.len(), source));
    }

    fn skip(&mut self, source: Range<usize>) {
        if !source.is_empty() {
            self.mark(source.start);
            self.mark(source.end);
        }
    }

    /// The source position of folded position `at` (from 1), after any text dropped there.
    pub fn after_dropped(&self, at: usize) -> usize {
        let (folded, source) = self.marks[self.marks.partition_point(|mark| mark.0 <= at) - 1];
        source + (at - folded)
    }

    /// The source position of folded position `at` (from 1), before any text dropped there.
    pub fn before_dropped(&self, at: usize) -> usize {
        match self.marks.get(self.marks.partition_point(|mark| mark.0 < at)) {
            Some(&(folded, source)) if folded == at => source,
            _ => self.after_dropped(at),
        }
    }
}
