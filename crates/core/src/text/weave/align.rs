//! Matches the tokens of a revision with those in the weave.
//!
//! Tokens that are unique on both sides are matched first, and serve as anchors. Between two
//! anchors, equal lines such as `}` can be matched in several ways. Each way has a cost, and
//! dynamic programming finds the cheapest.

use foldhash::HashMap;
use similar::{Algorithm, DiffOp};

use super::tokens::{Kind, Token, edge_cost};

/// The cost of a token that is not found at all.
const MISSING: u32 = 8;
/// The cost of matching only one of two neighbours that were added together and removed together.
const SPLIT: u32 = 3;
/// The largest table of costs between two anchors. If more cells are needed, a plain diff is used
/// instead.
const MAX_CELLS: usize = 1 << 20;
/// The costs above are multiplied by this, so that an `edge_cost` only breaks ties.
const WEIGHT: u32 = 256;

/// One of the tokens to choose from.
pub(super) struct Choice<'a> {
    pub token: &'a Token<'a>,
    /// The cost of leaving it out, and of taking it.
    pub costs: [u32; 2],
    /// Tokens that were added together and removed together have the same group.
    pub group: Option<(usize, Option<usize>)>,
}

/// For each of `wanted`, the index of the choice that it matches. The indexes are in increasing
/// order.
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

    // A common line such as `}` should share the fate of the distinctive lines in its group. So
    // this notes for each group whether the revision lacks some of its lines, and whether it has
    // some unique ones.
    let mut signs = HashMap::<_, [bool; 2]>::default();
    for (choice, id) in choices.iter().zip(&sides[0]) {
        if let Some(group) = choice.group.filter(|_| choice.token.kind == Kind::Line) {
            let [against, in_favour] = signs.entry(group).or_default();
            *against |= counts[*id][1] == 0;
            *in_favour |= counts[*id] == [1, 1];
        }
    }
    let edge = |above, below| edge_cost(above, below) as u32;
    let weights = Vec::from_iter((0..=choices.len()).map(|at| {
        let (above, choice) = (choices.get(at.wrapping_sub(1)), choices.get(at));
        let group = choice.and_then(|it| it.group);
        let [leave, take] = choice.map_or([0; 2], |it| it.costs);
        let [is_absent, is_there] = [[true, false], [false, true]]
            .map(|sign| u32::from(group.is_some_and(|it| signs.get(&it) == Some(&sign))));
        let is_tied = group.is_some() && above.is_some_and(|it| it.group == group);
        Weights {
            costs: [leave + MISSING * is_there, take + 2 * MISSING * is_absent]
                .map(|it| it * WEIGHT),
            switch: edge(above.map(|it| it.token), choice.map(|it| it.token))
                + SPLIT * WEIGHT * u32::from(is_tied),
        }
    }));
    let edges = Vec::from_iter(
        (0..=wanted.len()).map(|at| edge(wanted.get(at.wrapping_sub(1)), wanted.get(at))),
    );

    let (mut found, mut from) = (vec![None; wanted.len()], (0, 0));
    for (choice, token) in anchors.chain([(choices.len(), wanted.len())]) {
        let (among, tokens) = (&sides[0][from.0..choice], &sides[1][from.1..token]);
        let pairs = match (among.len() + 1) * (tokens.len() + 1) {
            _ if tokens.is_empty() => Vec::new(),
            cells if cells > MAX_CELLS || among == tokens => equal_pairs(among, tokens).collect(),
            _ => cheapest(&weights[from.0..=choice], &edges[from.1..=token], among, tokens),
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

/// The weighted costs of one choice.
struct Weights {
    /// The cost of leaving it out, and the cost of taking it.
    costs: [u32; 2],
    /// The cost of taking it when the choice before was left out, or the reverse.
    switch: u32,
}

/// The cheapest pairs between two anchors. `weights` and `edges` end with the second anchor's.
fn cheapest(
    weights: &[Weights],
    edges: &[u32],
    among: &[usize],
    tokens: &[usize],
) -> Vec<(usize, usize)> {
    /// The two bits of a state: the previous choice was left out, and the previous token was not
    /// found.
    const LEFT: usize = 1;
    const MISSED: usize = 2;
    // For each pair of positions and each state, the cost of matching all that follows.
    let width = tokens.len() + 1;
    let mut rest = vec![[0u32; 4]; (among.len() + 1) * width];
    let switch = |a: usize, b: usize, changed: usize| {
        weights[a].switch * u32::from(changed & LEFT != 0)
            + edges[b] * u32::from(changed & MISSED != 0)
    };
    let moves = |rest: &[[u32; 4]], (a, b, state): (usize, usize, usize)| {
        let go = |cost: u32, to: (usize, usize, usize)| {
            (cost + switch(a, b, state ^ to.2) + rest[to.0 * width + to.1][to.2], to)
        };
        let take = (a < among.len() && among.get(a) == tokens.get(b))
            .then(|| go(weights[a].costs[1], (a + 1, b + 1, 0)));
        let leave = (a < among.len()).then(|| go(weights[a].costs[0], (a + 1, b, state | LEFT)));
        let miss = (b < tokens.len()).then(|| go(MISSING * WEIGHT, (a, b + 1, state | MISSED)));
        [take, leave, miss].into_iter().flatten().min_by_key(|(cost, _)| *cost)
    };
    for (a, b) in (0..=among.len()).rev().flat_map(|a| (0..width).rev().map(move |b| (a, b))) {
        rest[a * width + b] = [0, 1, 2, 3]
            .map(|state| moves(&rest, (a, b, state)).map_or(switch(a, b, state), |it| it.0));
    }
    let (mut pairs, mut at) = (Vec::new(), (0, 0, 0));
    while let Some((_, next)) = moves(&rest, at) {
        pairs.extend((next.0 > at.0 && next.1 > at.1).then_some((at.0, at.1)));
        at = next;
    }
    pairs
}
