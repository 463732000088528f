//! Recognises a comment such as `// ... rest of code unchanged ...`, which a model writes in the
//! place of code that it means to keep.

use std::sync::LazyLock;

use foldhash::{HashMap, HashSet};

use super::compare::Comparer;
use super::refusal::excerpt;
use super::{Refusal, Span, lines, span};

/// A longer comment says more than that something was left out.
const MAX_LEN: usize = 100;

/// Words that refer to the code which was left out.
const POINTERS: &str = "rest remaining remainder existing previous other original same";
/// Words that say that the code was left out, or stays as it is.
const OMISSIONS: &str = "unchanged omitted elided truncated snip snipped unmodified brevity";
/// Words for the kind of code that was left out.
const SUBJECTS: &str = "code file function functions method methods class classes implementation \
    implementations content contents imports logic lines tests body module config configuration \
    fields properties members definitions cases routes styles setup component script document";
const FILLERS: &str = "the of a is are as for and here goes go remains remain stays stay keep kept \
    left before above below all your this in to be continues follows";

#[derive(Clone, Copy)]
enum Word {
    Pointer,
    Omission,
    Subject,
    Filler,
}

static WORDS: LazyLock<HashMap<&str, Word>> = LazyLock::new(|| {
    let lists = [
        (POINTERS, Word::Pointer),
        (OMISSIONS, Word::Omission),
        (SUBJECTS, Word::Subject),
        (FILLERS, Word::Filler),
    ];
    lists.into_iter().flat_map(|(list, kind)| list.split(' ').map(move |it| (it, kind))).collect()
});

/// Refuses a change that removes code while it adds a placeholder.
pub fn refuse(old: &[u8], new: &[u8], spans: &[Span]) -> Result<(), Refusal> {
    let regions = || span::whole_lines(old, new, spans);
    if old.is_empty() || !regions().any(|it| lines::split(&new[it.new]).any(is_placeholder)) {
        return Ok(());
    }
    let changes = Comparer::new(old, new).within(regions());
    let code = |text| lines::split(text).filter(|line| is_code(line)).count();
    let lost = changes.iter().map(|change| code(&old[change.old.clone()])).sum::<usize>()
        > changes.iter().map(|change| code(&new[change.new.clone()])).sum();
    // A comment that the file already had is no placeholder, even if it was moved or spaced
    // differently.
    let unspaced =
        |line: &[u8]| Vec::from_iter(line.iter().copied().filter(|it| !it.is_ascii_whitespace()));
    let removed_lines = changes.iter().flat_map(|change| lines::split(&old[change.old.clone()]));
    let known: HashSet<_> =
        removed_lines.filter(|line| is_placeholder(line)).map(unspaced).collect();
    for change in &changes {
        let (removed, added) = change.of(old, new);
        let is_new = |line: &&[u8]| is_placeholder(line) && !known.contains(&unspaced(line));
        if let Some(line) = lines::split(added).find(is_new).filter(|_| lost || code(removed) > 2) {
            return Err(Refusal::Invalid(format!(
                "The new text has `{}` in place of lines that it removes, so those would be \
                 lost. Write them out, or replace only the lines that change. If the comment \
                 is really meant, set `verbatim`.",
                excerpt(line.trim_ascii())
            )));
        }
    }
    Ok(())
}

fn is_code(line: &[u8]) -> bool {
    !lines::is_blank(line) && !starts_comment(line.trim_ascii()) && !is_placeholder(line)
}

fn starts_comment(text: &[u8]) -> bool {
    let openers: [&[u8]; 9] = [b"//", b"#", b"/*", b"{/*", b"<!--", b"-- ", b";", b"% ", b"(*"];
    openers.iter().any(|opener| text.starts_with(opener))
}

fn is_placeholder(line: &[u8]) -> bool {
    let line = line.trim_ascii();
    let Some(line) = str::from_utf8(line).ok().filter(|_| line.len() <= 2 * MAX_LEN) else {
        return false;
    };
    if starts_comment(line.as_bytes()) {
        let text = line.trim_matches(|it| "/#*{}<!->;%()[] ".contains(it));
        // The examples in documentation leave things out with bare dots.
        let is_doc = line.starts_with("///") || line.starts_with("//!");
        return (matches!(text, "..." | "…") && !is_doc) || says_omitted(text);
    }
    if line.starts_with(['.', '…', '[', '('])
        || line.starts_with("<...")
        || line.starts_with("* ...")
    {
        let text = line.trim_matches(|it| "[]()<>* ".contains(it));
        return has_ellipsis(text) && text.contains(' ') && says_omitted(text);
    }
    // A comment beside code counts only if it has dots, so most lines need no closer look.
    if !line.contains("...") && !line.contains('…') {
        return false;
    }
    let inline = line.split_once("/*").and_then(|(_, rest)| rest.split_once("*/"));
    let trailing = || [" // ", " # "].iter().find_map(|opener| line.split_once(opener));
    let comment = inline.map(|(text, _)| text).or_else(|| Some(trailing()?.1));
    comment.is_some_and(|text| has_ellipsis(text.trim()) && says_omitted(text.trim()))
}

fn has_ellipsis(text: &str) -> bool {
    ["...", "…"].iter().any(|dots| text.starts_with(dots) || text.ends_with(dots))
}

/// Whether the words of a comment say nothing but that code is left out.
fn says_omitted(text: &str) -> bool {
    if text.len() > MAX_LEN {
        return false;
    }
    let text = &text.to_ascii_lowercase();
    let (mut pointer, mut omission, mut subject, mut others) = (false, false, false, 0);
    let words = text.split(|it: char| !it.is_alphanumeric() && it != '_');
    for word in words.filter(|word| !word.is_empty()) {
        match WORDS.get(word) {
            Some(Word::Pointer) => pointer = true,
            Some(Word::Omission) => omission = true,
            Some(Word::Subject) => subject = true,
            Some(Word::Filler) => {}
            None => others += 1,
        }
        if others > 3 {
            return false;
        }
    }
    if has_ellipsis(text) {
        return omission || (pointer && (subject || others <= 1));
    }
    // Without dots the test is stricter, because "Other methods" is a heading and "the rest of the
    // buffer" is a real remark.
    let stays =
        ["rest of", "the same", "as before", "code here"].iter().any(|it| text.contains(it));
    others == 0 && subject && (omission || (pointer && stays))
}

#[cfg(test)]
mod tests {
    use super::is_placeholder;

    #[test]
    fn placeholders_are_told_from_real_comments() {
        for line in [
            "# ... rest of code unchanged ...",
            "    // ... existing code ...",
            "// Rest of the file remains the same",
            "/* previous implementation unchanged */",
            "<!-- … other sections … -->",
            "{/* ... rest of the component ... */}",
            "fn f() { /* ... unchanged ... */ }",
            "... (rest of methods) ...",
            "[... 40 lines omitted ...]",
            "-- remaining code omitted for brevity",
            "// ...",
            "pass  # ... rest of code unchanged ...",
            "impl A { // ... existing methods ...",
            "<... rest of the file omitted ...>",
        ] {
            assert!(is_placeholder(line.as_bytes()), "{line}");
        }
        for line in [
            "...",
            "...rest,",
            "[...other]",
            "# Other methods",
            "// The rest of the buffer is unchanged.",
            "// Wait for the other thread to finish its work...",
            "print('rest of code unchanged')",
            "# Loading...",
            "f(x) // and so on...",
        ] {
            assert!(!is_placeholder(line.as_bytes()), "{line}");
        }
    }
}
