//! Reads, and the stamps that they leave.

use super::caller::Kind;
use super::change::refused;
use super::sheet::{Author, Sheet};
use crate::Stamp;
use crate::api::{Error, ReadResult, Result};
use crate::disk::Halt;
use crate::hash::{Content, Hash};
use crate::store::Text;
use crate::text::{PageRequest, Pager, Refusal};
use crate::version::Version;

const SMALL_BYTES: usize = 32 * 1024;

impl Sheet<'_> {
    pub fn read(
        &mut self,
        author: &Author<'_>,
        slot: usize,
        request: &PageRequest,
    ) -> Result<ReadResult> {
        let shown = self.slots[slot].shown.clone();
        let Some((pager, hash, content)) = self.page_through(slot, request)? else {
            if self.stamp(author, slot).is_some() || author.pass.is_some() {
                self.set_stamp(author, slot, None);
            }
            return Err(self.engine.disk.not_found(&self.slots[slot].key));
        };
        let page = match pager.finish() {
            Ok(page) => page,
            // Knowing that a file is binary is all that there is to know before replacing it.
            Err(Refusal::Binary) => {
                self.note_read(author, slot, Stamp::new(hash, true), None);
                let mut error = refused("read", &shown, Refusal::Binary, self.engine);
                error.detail_mut().version = Some(Version::new(hash, true).to_string());
                return Err(error);
            }
            Err(refusal) => return Err(refused("read", &shown, refusal, self.engine)),
        };

        let complete = !page.cut && page.seen.start <= 1 && page.seen.end > page.total_lines;
        let earlier = if complete {
            None
        } else {
            self.stamp(author, slot).filter(|stamp| stamp.hash == hash)
        };
        let stamp = match earlier {
            // On a connection, the whole read may have been another agent's.
            Some(earlier) if earlier.whole && author.caller.kind != Kind::Connection => {
                Stamp::new(hash, true)
            }
            earlier => {
                let pages = earlier.as_ref().map(Stamp::pages).unwrap_or_default();
                Stamp::with_page(hash, pages, page.seen.clone(), page.total_lines)
            }
        };
        let version = Version::new(hash, stamp.whole).to_string();
        self.note_read(author, slot, stamp, content);
        let next = page.seen.end.max(request.offset) + u64::from(page.cut);
        Ok(ReadResult {
            path: shown,
            version,
            content: page.content,
            complete,
            total_lines: page.total_lines,
            next_offset: Some(next).filter(|next| *next <= page.total_lines),
            notices: page.notices,
        })
    }

    /// Feeds the whole file to a pager. `None` if there is no file.
    fn page_through(
        &self,
        slot: usize,
        request: &PageRequest,
    ) -> Result<Option<(Pager, Hash, Option<Content>)>> {
        let slot = &self.slots[slot];
        let Some(opened) = &self.unloaded else {
            return Ok(slot.now.as_ref().map(|node| {
                let mut pager = Pager::new(*request);
                pager.feed(&node.content.bytes);
                (pager, node.content.hash, Some(node.content.clone()))
            }));
        };
        let start = || (Pager::new(*request), blake3::Hasher::new());
        let streamed =
            self.engine.disk.stream(&slot.key, opened, start, |(pager, hasher), chunk| {
                pager.feed(chunk);
                hasher.update(chunk);
            });
        match streamed {
            Ok((pager, hasher)) => Ok(Some((pager, hasher.finalize().into(), None))),
            Err(Halt::Fail(error)) => Err(error),
            Err(Halt::Wait) => Err(Error::not_a_file(&slot.shown, "a link")),
        }
    }

    /// Stamps the file, and holds its text for later diffs and merges.
    pub fn note_read(
        &mut self,
        author: &Author<'_>,
        slot: usize,
        stamp: Stamp,
        content: Option<Content>,
    ) {
        self.set_stamp(author, slot, Some(stamp));
        let Some(content) = content else { return };
        let stored = self.store_as_read(author, slot, content.clone());
        // A small text comes back from the store as fast as it is needed.
        if !stored || content.bytes.len() > SMALL_BYTES {
            self.engine.texts.put(&content, true);
        }
    }

    /// Keeps a text that a named session has seen, and says whether the store takes it.
    pub fn store_as_read(&mut self, author: &Author<'_>, slot: usize, content: Content) -> bool {
        let stores = matches!(author.caller.kind, Kind::Named(_))
            && self.engine.keeps(content.bytes.len() * 2);
        if stores {
            self.entries.texts.push(Text::Read(self.slots[slot].path.clone(), content));
        }
        stores
    }
}
