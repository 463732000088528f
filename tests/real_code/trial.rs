//! Makes a trial from a seed: the texts, the call, and the right answers.

use fastrand::Rng;

use crate::bob::Bob;
use crate::model::{File, Side};
use crate::request::{Request, Tool};
use crate::sources::Sources;
use crate::{ann, bob};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Course {
    /// Both read, Bob changes, and Ann's stale change arrives.
    Merge,
    /// Ann changes, Bob reads and changes, and Ann undoes.
    Undo,
}

pub struct Trial {
    pub seed: u64,
    /// The source file and the target's name.
    pub place: String,
    pub path: String,
    pub course: Course,
    pub tool: Tool,
    pub ann: ann::Change,
    pub bob: Vec<bob::Change>,
    pub bob_bypasses: bool,
    pub request: Request,
    pub original: String,
    /// The original with Ann's change alone.
    pub anns: String,
    /// The file as Bob leaves it.
    pub bobs: String,
    /// Empty if only a refusal is right.
    pub answers: Vec<String>,
}

impl Trial {
    pub fn new(sources: &Sources, seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        // These are drawn once, so that kinds which suit few functions keep their share.
        let alike = rng.u8(0..10) < 6;
        let kinds =
            if rng.u8(0..6) == 0 { &bob::Change::COLLIDING[..] } else { &bob::Change::COMPATIBLE };
        let last = *rng.choice(kinds).unwrap();
        std::iter::repeat_with(|| Self::attempt(sources, seed, &mut rng, alike, last))
            .find_map(|trial| trial)
            .unwrap()
    }

    fn attempt(
        sources: &Sources,
        seed: u64,
        rng: &mut Rng,
        alike: bool,
        last: bob::Change,
    ) -> Option<Self> {
        let tool = [Tool::Edit, Tool::Patch, Tool::Write][(seed % 3) as usize];
        let (course, seen, wanted) = match seed % 2 {
            0 => (Course::Merge, Side::Before, Side::After),
            _ => (Course::Undo, Side::After, Side::Before),
        };
        let (source, at) = sources.pick(rng, alike)?;
        let ann = rng.choice(ann::Change::CHOICES)?;
        let mut file = source.file.clone();
        ann.make(rng, &mut file, at)?;

        let adds_function = ann == ann::Change::AddFunction;
        let mut bob = vec![last];
        // Two changes can take both neighbours from a new function, which leaves it no right place.
        if !adds_function && rng.u8(0..5) == 0 {
            bob.insert(0, rng.choice(bob::Change::COMPATIBLE)?);
        }
        let collides = bob::Change::COLLIDING.contains(&last);
        let (start, target) = match (adds_function, course) {
            (false, _) => (&file, at),
            // A new function does not depend on the one above it, so nothing collides with it.
            (true, Course::Merge) if collides => return None,
            (true, Course::Merge) => (&source.file, at),
            // Once it is there, it is the code that Ann's change was made in.
            (true, Course::Undo) => (&file, at + 1),
        };
        let (target, may_widen_gaps) = (start.pieces[target].id, !adds_function);
        let bobs =
            Bob { rng, file: start.clone(), target, side: seen, may_widen_gaps }.make(&bob)?;
        let answers = match (adds_function, course) {
            _ if collides => Vec::new(),
            (true, Course::Merge) => with_new_function(&bobs, last, &file, at + 1),
            _ => vec![bobs.text(wanted)],
        };

        let path = format!("{seed}.{}", source.path.extension()?.display());
        Some(Trial {
            place: format!("{}, {}", source.path.display(), file.pieces[at].name.as_ref()?),
            bob_bypasses: rng.u8(0..4) == 0,
            request: Request::new(rng, tool, &path, &file, &file.pieces[at]),
            original: file.text(Side::Before),
            anns: file.text(Side::After),
            bobs: bobs.text(seen),
            seed,
            path,
            course,
            tool,
            ann,
            bob,
            answers,
        })
    }
}

/// Bob's file with the function that Ann has added at `at` in hers.
///
/// To add it after one piece is also to add it before the next. So where Bob has parted the two,
/// it may go with either. Where he has swapped them it may also stay between them, as it would if
/// he had come second.
fn with_new_function(bobs: &File, change: bob::Change, anns: &File, at: usize) -> Vec<String> {
    let after = bobs.position(anns.pieces[at - 1].id).map(|it| it + 1);
    let before = bobs.position(anns.pieces[at + 1].id);
    let between = (change == bob::Change::Swap).then_some(at);
    let answer = |place| {
        let mut file = bobs.clone();
        file.insert(place, anns.pieces[at].clone());
        file.text(Side::After)
    };
    [after, before, between].into_iter().flatten().map(answer).collect()
}
