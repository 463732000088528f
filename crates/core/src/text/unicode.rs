//! Characters with their combining marks, which canonical equivalence treats as one unit.

use unicode_normalization::char::is_combining_mark;

/// Whether `character` belongs to the one before it: a mark, or a Hangul vowel or final.
fn continues(character: char) -> bool {
    !character.is_ascii()
        && (is_combining_mark(character) || ('\u{1160}'..='\u{11FF}').contains(&character))
}

/// Whether `text` starts in the middle of a cluster.
pub(super) fn starts_inside_cluster(text: &[u8]) -> bool {
    let first = text[..text.len().min(4)].utf8_chunks().next();
    first.and_then(|chunk| chunk.valid().chars().next()).is_some_and(continues)
}

/// Each character of `text` together with its marks. Equivalent texts have equally many.
pub(super) fn clusters(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let next = text.char_indices().skip(1).find(|(_, character)| !continues(*character));
        let cluster;
        (cluster, text) = text.split_at(next.map_or(text.len(), |(at, _)| at));
        (!cluster.is_empty()).then_some(cluster)
    })
}
