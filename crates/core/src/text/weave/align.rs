//! Finds a revision's tokens among all that its file has had.
//!
//! Tokens that are unique on both sides settle most of it. Between those, equal lines such as `}`
//! leave a choice, and the cheapest one is taken.

use foldhash::HashMap;
use similar::{Algorithm, DiffOp};

use super::tokens::Token;

/// The cost of a token that is not found at all.
pub(super) const MISSING: u32 = 8;
/// The cost of taking only one of two neighbours that came and went together.
const SPLIT: u32 = 3;
/// The largest table for one stretch. Past it, a plain diff chooses.
const MAX_CELLS: usize = 2 << 20;

/// One of the tokens to choose from.
pub(super) struct Choice<'a> {
    pub token: &'a Token<'a>,
    /// The cost of leaving it out, and of taking it.
    pub costs: [u32; 2],
    /// Whether it came and went together with the one before.
    pub is_tied: bool,
}

/// For each of `wanted`, the index of its choice. The indexes grow.
pub(super) fn align(choices: &[Choice], wanted: &[Token]) -> Vec<Option<usize>> {
    let mut ids: HashMap<&Token, usize> = HashMap::default();
    let mut id = |token| {
        let next = ids.len();
        *ids.entry(token).or_insert(next)
    };
    let sides: [Vec<_>; 2] =
        [choices.iter().map(|it| id(it.token)).collect(), wanted.iter().map(id).collect()];
    let mut counts = vec![[0, 0]; ids.len()];
    (0..2).for_each(|side| sides[side].iter().for_each(|id| counts[*id][side] += 1));
    let unique = sides
        .each_ref()
        .map(|ids| Vec::from_iter((0..ids.len()).filter(|at| counts[ids[*at]] == [1, 1])));
    let [left, right] =
        [0, 1].map(|side| Vec::from_iter(unique[side].iter().map(|at| sides[side][*at])));
    let anchors = equal_pairs(&left, &right).map(|(a, b)| (unique[0][a], unique[1][b]));

    let (mut found, mut from) = (vec![None; wanted.len()], (0, 0));
    for (choice, token) in anchors.chain([(choices.len(), wanted.len())]) {
        let (among, tokens) = (&sides[0][from.0..choice], &sides[1][from.1..token]);
        let pairs = match (among.len() + 1) * (tokens.len() + 1) {
            _ if tokens.is_empty() => Vec::new(),
            cells if cells > MAX_CELLS || among == tokens => equal_pairs(among, tokens).collect(),
            _ => cheapest(&choices[from.0..choices.len().min(choice + 1)], among, tokens),
        };
        pairs.into_iter().for_each(|(a, b)| found[from.1 + b] = Some(from.0 + a));
        found.get_mut(token).into_iter().for_each(|it| *it = Some(choice));
        from = (choice + 1, token + 1);
    }
    found
}

fn equal_pairs(a: &[usize], b: &[usize]) -> impl Iterator<Item = (usize, usize)> + use<> {
    let ops = similar::capture_diff_slices(Algorithm::Myers, a, b).into_iter();
    ops.filter(|op| matches!(op, DiffOp::Equal { .. }))
        .flat_map(|op| op.old_range().zip(op.new_range()))
}

/// The cheapest pairs between two anchors. `choices` ends with the second anchor, if there is one.
fn cheapest(choices: &[Choice], among: &[usize], tokens: &[usize]) -> Vec<(usize, usize)> {
    // The cost of the rest from each pair of places, by whether the choice before was taken.
    let width = tokens.len() + 1;
    let mut rest = vec![[0u32; 2]; (among.len() + 1) * width];
    let split = |a: usize, before: usize, taken: usize| {
        SPLIT * u32::from(before != taken && choices.get(a).is_some_and(|it| it.is_tied))
    };
    let moves = |rest: &[[u32; 2]], a: usize, b: usize, before: usize| {
        let pass = |taken: usize| {
            choices[a].costs[taken]
                + split(a, before, taken)
                + rest[(a + 1) * width + b + taken][taken]
        };
        let take = (a < among.len() && among.get(a) == tokens.get(b))
            .then(|| (pass(1), (a + 1, b + 1, 1)));
        let leave = (a < among.len()).then(|| (pass(0), (a + 1, b, 0)));
        let miss = (b < tokens.len())
            .then(|| (MISSING + rest[a * width + b + 1][before], (a, b + 1, before)));
        [take, leave, miss].into_iter().flatten().min_by_key(|(cost, _)| *cost)
    };
    for (a, b) in (0..=among.len()).rev().flat_map(|a| (0..width).rev().map(move |b| (a, b))) {
        rest[a * width + b] =
            [0, 1].map(|before| moves(&rest, a, b, before).map_or(split(a, before, 1), |it| it.0));
    }
    let (mut pairs, mut at) = (Vec::new(), (0, 0, 1));
    while let Some((_, next)) = moves(&rest, at.0, at.1, at.2) {
        pairs.extend((next.0 > at.0 && next.1 > at.1).then_some((at.0, at.1)));
        at = next;
    }
    pairs
}
