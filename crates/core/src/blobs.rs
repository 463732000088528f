//! Fetches texts from git, where the store has only their blob ids.

use crate::engine::Engine;
use crate::git::{Entry, Git};
use crate::hash::{Content, Hash};
use crate::store::Blob;
use crate::text::with_line_ends;

/// How far back a path's history is searched for a blob that its deltas start from.
const MAX_ROWS: usize = 64;

impl Engine {
    /// Returns the text with this hash, from git or by applying the deltas of `path` to a git blob.
    pub(crate) fn recall_from_git(&self, path: &[u8], hash: Hash) -> Option<Content> {
        let store = self.history()?;
        self.fetch(hash).or_else(|| {
            let rows = store.rows(path, MAX_ROWS).ok()?;
            let earlier = rows.iter().skip_while(|row| row.after.map(|it| it.hash) != Some(hash));
            let start = earlier.filter_map(|row| row.before).find_map(|it| self.fetch(it.hash))?;
            store.text(path, hash, Some(&start), 0..u64::MAX).ok()?
        })
    }

    /// Fetches one blob. The small blobs recorded near it are cached too, so that a large undo
    /// starts few git processes.
    fn fetch(&self, hash: Hash) -> Option<Content> {
        let mut blobs = self.history()?.blobs_around(hash).ok().filter(|it| !it.is_empty())?;
        if let Some(held) = self.texts.get(hash) {
            return Some(held);
        }
        let share = self.texts.largest() / blobs.len();
        blobs.retain(|it| it.hash == hash || it.size <= share);
        let git = Git::of(&self.disk)?;
        let texts = checked_out(&git, &blobs).or_else(|| {
            // git may have dropped one of the others.
            blobs.retain(|it| it.hash == hash);
            checked_out(&git, &blobs)
        })?;
        let mut wanted = None;
        for (blob, text) in blobs.iter().zip(texts) {
            // With `autocrlf`, the file may have had other line endings than a checkout gives.
            let text = Content::new(text);
            let converted = |crlf| Content::checked(with_line_ends(&text.bytes, crlf), blob.hash);
            let found = Some(text.clone()).filter(|it| it.hash == blob.hash);
            let Some(found) = found.or_else(|| converted(false)).or_else(|| converted(true)) else {
                continue;
            };
            self.texts.put(&found, false);
            wanted = wanted.or((blob.hash == hash).then_some(found));
        }
        wanted
    }
}

fn checked_out(git: &Git, blobs: &[Blob]) -> Option<Vec<Vec<u8>>> {
    let entries: Vec<_> =
        blobs.iter().map(|it| Entry { mode: it.mode, blob: it.id.clone() }).collect();
    let files: Vec<_> = blobs.iter().map(|it| &it.name[..]).zip(&entries).collect();
    git.checked_out(&files).ok()
}
