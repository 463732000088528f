//! Detects moves with an edit, by pairing removed and created files that have most of their lines
//! in common.

use std::cmp::{Ordering, Reverse};
use std::collections::HashSet;

use crate::hash::Hash;

/// The most lines that are compared in total. Files that are not reached stay a removal and a
/// creation.
const MAX_WORK: usize = 4 << 20;
/// What a pair costs besides its lines, so that many small files are bounded too.
const PAIR_WORK: usize = 4;

/// A text's lines, in no order and without their indentation.
pub(super) struct Lines {
    /// The hash and the length of each line that is not blank, sorted.
    lines: Vec<(u64, usize)>,
    size: usize,
}

impl Lines {
    pub fn of(text: &[u8]) -> Self {
        let lines = text.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii);
        let mut lines: Vec<_> =
            lines.filter(|it| !it.is_empty()).map(|it| (Hash::of(it).short(), it.len())).collect();
        lines.sort_unstable();
        Self { size: lines.iter().map(|it| it.1).sum(), lines }
    }

    /// How many thousandths of the larger text are in both.
    fn share(&self, other: &Self) -> u64 {
        let (mut ours, mut theirs, mut common) = (0, 0, 0);
        while let Some((one, other)) = self.lines.get(ours).zip(other.lines.get(theirs)) {
            let order = one.cmp(other);
            common += if order == Ordering::Equal { one.1 as u64 } else { 0 };
            ours += usize::from(order.is_le());
            theirs += usize::from(order.is_ge());
        }
        common * 1000 / self.size.max(other.size).max(1) as u64
    }
}

/// Returns the candidates that are more than half alike, best first, and uses each file at most
/// once. A candidate is the ids of a removed and a created file, and `lines` looks up their texts.
pub(super) fn pairs<'a>(
    candidates: impl Iterator<Item = [usize; 2]>,
    lines: impl Fn([usize; 2]) -> Option<[&'a Lines; 2]>,
) -> Vec<[usize; 2]> {
    let (mut alike, mut work) = (Vec::new(), 0);
    for pair in candidates {
        work += PAIR_WORK;
        if work > MAX_WORK {
            break;
        }
        let Some([old, new]) = lines(pair) else { continue };
        if old.size.min(new.size) * 2 > old.size.max(new.size) {
            work += old.lines.len() + new.lines.len();
            alike.extend(Some((old.share(new), pair)).filter(|it| it.0 > 500));
        }
    }
    alike.sort_by_key(|it| Reverse(it.0));
    let mut taken = HashSet::new();
    let is_free = |pair: &[usize; 2]| {
        pair.iter().all(|it| !taken.contains(it)) && pair.iter().all(|it| taken.insert(*it))
    };
    alike.into_iter().map(|it| it.1).filter(is_free).collect()
}
