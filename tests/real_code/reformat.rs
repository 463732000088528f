//! What a formatter might do to a function. Ann's lines are left as they are.

use fastrand::Rng;

use crate::model::{Language, Line, Part, Piece, indent};

/// `style` chooses the rules, so that several functions can get the same ones.
pub fn reformat(style: u64, language: Language, piece: &mut Piece, may_widen_gap: bool) {
    let mut rng = Rng::with_seed(style);
    let (quotes, comments) = (rng.bool() && language == Language::Python, rng.bool());
    let mark = language.comment();
    for line in piece.lines.iter_mut().filter(|line| line.only.is_none()) {
        if quotes {
            line.text = line.text.replace('\'', "\"");
        }
        if comments {
            line.text = line.text.replacen(&format!("{mark} "), mark, 1);
        }
    }
    if rng.bool() && piece.signature().only.is_none() {
        rewrap_signature(&mut piece.lines);
    }
    match rng.u8(0..5) {
        0 => piece.lines.retain(|line| line.only.is_some() || !line.is_blank()),
        1 => add_empty_line(&mut rng, &mut piece.lines),
        2 if may_widen_gap => piece.gap += 1,
        _ => {}
    }
}

/// Joins a signature of several lines, or gives each parameter a line.
fn rewrap_signature(lines: &mut Vec<Line>) {
    let is_signature = |line: &Line| line.part == Part::Signature;
    let first = lines.iter().position(is_signature).unwrap();
    let last = lines.iter().rposition(is_signature).unwrap();
    let (text, depth) = (&lines[first].text, indent(&lines[first].text));
    let texts = if first < last {
        let parts: Vec<_> = lines[first..=last].iter().map(|line| line.text.trim()).collect();
        vec![depth.to_owned() + &parts.join(" ").replace("( ", "(").replace(", )", ")")]
    } else if let Some(open) = text.rfind('(')
        && let Some((parameters, end)) = text[open + 1..].split_once(')')
        && !parameters.is_empty()
    {
        let parameters = parameters.split(", ").map(|it| format!("{depth}    {it},"));
        let start = text[..=open].to_owned();
        [start].into_iter().chain(parameters).chain([format!("{depth}){end}")]).collect()
    } else {
        return;
    };
    lines.splice(first..=last, texts.into_iter().map(|text| Line::new(text, Part::Signature)));
}

fn add_empty_line(rng: &mut Rng, lines: &mut Vec<Line>) {
    // Right beside a line of Ann's, nothing would say which of the two comes first.
    let is_clear = |line: &Line| line.part == Part::Body && line.only.is_none() && !line.is_blank();
    let places = (1..lines.len()).filter(|at| is_clear(&lines[at - 1]) && is_clear(&lines[*at]));
    if let Some(at) = rng.choice(places.collect::<Vec<_>>()) {
        lines.insert(at, Line::new("", Part::Body));
    }
}
