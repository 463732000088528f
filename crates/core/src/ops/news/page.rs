//! Reports changes outside the lines that a read returns. Such a read refreshes the stamp of the
//! whole file, so the session would otherwise never hear of them.

use std::ops::Range;

use super::list::{List, places};
use super::undos;
use crate::hash::Content;
use crate::ops::explain::Explain;
use crate::rules::authors::Authors;
use crate::stamp::Stamp;
use crate::store::Filter;
use crate::text::changed_lines;

/// For a file that is too large to compare, the most recorded changes that are listed instead.
const MAX_CHANGES: usize = 256;

/// The notice for a read of the lines `page`, in a file that has changed since it was `seen`.
/// `content` is `None` if the file is too large to load.
pub(in crate::ops) fn changes_outside(
    explain: &Explain,
    seen: &Stamp,
    content: Option<&Content>,
    page: Range<usize>,
) -> Option<String> {
    let (context, entry) = (explain.context, &explain.context.work.files[explain.file]);
    let changed = content.and_then(|now| {
        changed_lines(&context.recall(explain.file, seen.hash)?.bytes, &now.bytes, explain.encoding)
    });
    let Some(changed) = changed else {
        let filter = Filter {
            path: Some(&entry.path),
            after: seen.at,
            limit: MAX_CHANGES,
            ..Filter::default()
        };
        let changes = context.engine.history().and_then(|store| store.changes(&filter).ok());
        let mut list = List::new(&context.engine.disk.roots);
        for change in changes.iter().flatten().rev() {
            for file in
                change.files.iter().filter(|file| file.path == entry.path && file.after.is_some())
            {
                list.shift(&entry.path, &file.summary.lines);
                let purpose = undos::purpose(context.engine, change);
                list.add(&entry.path, (change, purpose.as_deref()), file, None);
            }
        }
        let known = list.words().pop().map_or(String::new(), |words| format!(" {words}"));
        return Some(format!(
            "Since your last read, lines outside this page may have changed too.{known}"
        ));
    };
    let parts = changed.into_iter().flat_map(|it| match it.new {
        gap if gap.is_empty() => [Some(gap).filter(|gap| !page.contains(&gap.start)), None],
        Range { start, end } => [start..end.min(page.start), start.max(page.end)..end]
            .map(|it| Some(it).filter(|it| !it.is_empty())),
    });
    let outside: Vec<_> = parts.flatten().collect();
    let by = Authors::all(&explain.authors_of(outside.clone(), (Some(seen.origin()), seen.at), 1))
        .phrase(", by ");
    (!outside.is_empty()).then(|| {
        format!(
            "Since your last read, {} was also changed outside this page, at {}{by}.",
            entry.shown,
            places(&outside)
        )
    })
}
