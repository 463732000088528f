//! Stores the files of a commit in git, as `git add` would store them.

use super::diff::{Part, Work};
use crate::api::Result;
use crate::git::{Entry, Git, NewBlob};
use crate::mode;
use crate::sys::Status;
use crate::text::has_crlf;
use crate::text::weave::Revision;

/// Stores each revision of a part's file, and returns its path in git with its entry.
pub(super) fn store(
    git: &Git,
    work: &Work,
    files: &[(&Part, Revision)],
) -> Result<Vec<(Vec<u8>, Option<Entry>)>> {
    let name = |(_, new): &(_, Revision)| work.survey.name_of(&new.path).unwrap_or_default();
    let names: Vec<_> = files.iter().map(name).collect();
    let mut entries = store_from_disk(git, files, &names);

    let mut blobs = Vec::new();
    for (((part, new), name), _) in
        files.iter().zip(&names).zip(&entries).filter(|it| it.1.is_none())
    {
        // `git add` leaves the line endings alone in a file that was committed with CRLF.
        let path = (!is_committed_with_crlf(git, part)?).then(|| name.clone());
        blobs.push(NewBlob { path, bytes: &new.bytes, mode: new.mode });
    }
    let missing = entries.iter_mut().filter(|it| it.is_none());
    missing.zip(git.store_blobs(&blobs)?).for_each(|(place, entry)| *place = Some(entry));
    Ok(names.into_iter().zip(entries).collect())
}

/// Stores the revisions that equal their file on disk, because one git process can read any number
/// of those. The others get `None`, and so does a file that has changed since it was read.
fn store_from_disk(
    git: &Git,
    files: &[(&Part, Revision)],
    names: &[Vec<u8>],
) -> Vec<Option<Entry>> {
    let status_if_whole = |index: usize| {
        let (part, new) = &files[index];
        let (now, status) = part.file.now.as_ref()?;
        let needs_quotes = names[index].iter().any(|byte| byte.is_ascii_control() || *byte == b'"');
        let is_plain = !needs_quotes && !mode::is_link(new.mode) && !has_crlf(&new.bytes);
        (is_plain && *new == now.revision()).then_some((index, *status))
    };
    let whole: Vec<_> = (0..files.len()).filter_map(status_if_whole).collect();
    // This fails if a file was removed since it was read. Then all are stored from memory.
    let blobs = git.store_files(&Vec::from_iter(whole.iter().map(|(index, _)| &names[*index][..])));
    let mut entries = vec![None; files.len()];
    for ((index, status), blob) in whole.into_iter().zip(blobs.unwrap_or_default()) {
        if Status::of(&git.absolute(&names[index])).ok() == Some(status) {
            entries[index] = Some(Entry { mode: files[index].1.mode, blob });
        }
    }
    entries
}

/// Whether HEAD's blob itself has CRLF, as opposed to getting it when it is checked out.
fn is_committed_with_crlf(git: &Git, part: &Part) -> Result<bool> {
    let Some((head, Some(entry))) = &part.file.head else { return Ok(false) };
    Ok(has_crlf(&head.content.bytes) && git.blob(entry)? == *head.content.bytes)
}
