//! `read` returns a text file or a page of it, and stamps the file as seen by the session.

use super::call_path::{Access, CallPath};
use super::context::Context;
use super::explain::Explain;
use super::news::changes_outside;
use super::operation::{Operation, Output, Prepared, encoding};
use crate::api::{Error, ReadRequest, ReadResult, Result};
use crate::engine::Engine;
use crate::fs::{Failure, Intent};
use crate::hash::{Content, Hash};
use crate::rules::apply::refused;
use crate::rules::freshness::CallerKind;
use crate::stamp::{Stamp, place};
use crate::text::{PageRequest, Pager, Refusal, json_len};
use crate::version::Version;

/// Reads a file or a page of it.
pub struct Read {
    page: PageRequest,
    line_numbers: bool,
    max_json_bytes: Option<usize>,
    shown: Option<String>,
}

impl Read {
    /// Checks the request and resolves its path.
    pub fn prepare(engine: &Engine, request: ReadRequest) -> Result<Prepared<Self>> {
        let ReadRequest {
            path, offset, column, limit, line_numbers, max_json_bytes, shown, ..
        } = request;
        let limit = shown.as_ref().map(|it| it.lines().count() as u64 + 1).or(limit);
        if limit == Some(0) {
            return Err(Error::invalid("The argument `limit` must be 1 or more."));
        }
        let encoding = encoding(request.encoding.as_deref())?;
        let [offset, column] = [offset, column].map(|it| it.unwrap_or(1).max(1));
        // JSON escapes only make a text longer, so the pager never needs more than this.
        let max_bytes = request.max_bytes.into_iter().chain(max_json_bytes).min();
        let page = PageRequest { offset, column, limit, max_bytes, encoding };
        Ok(Prepared::new(
            Self { page, line_numbers, max_json_bytes, shown },
            vec![CallPath::resolve(engine, path, Intent::Read)?],
        ))
    }

    /// Feeds the whole file to a pager. `None` if there is no file.
    fn page_through(&self, context: &Context) -> Result<Option<(Pager, Hash, Option<Content>)>> {
        let entry = &context.work.files[context.ids[0]];
        let Some(opened) = &context.work.streamed else {
            return Ok(entry.now.as_ref().map(|file| {
                let mut pager = Pager::new(self.page);
                pager.feed(&file.content.bytes);
                (pager, file.content.hash, Some(file.content.clone()))
            }));
        };
        let start = || (Pager::new(self.page), blake3::Hasher::new());
        let streamed = context.engine.disk.stream(
            &context.keys[0],
            opened,
            start,
            |(pager, hasher), chunk| {
                pager.feed(chunk);
                hasher.update(chunk);
            },
        );
        match streamed {
            Ok((pager, hasher)) => Ok(Some((pager, hasher.finalize().into(), None))),
            Err(Failure::Fatal(error)) => Err(error),
            Err(Failure::Retry(_)) => Err(Error::not_a_file(&entry.shown, "a link")),
        }
    }
}

impl Operation for Read {
    type Output = ReadResult;

    fn access(&self) -> Access {
        if self.page.limit.is_some() || self.page.max_bytes.is_some() {
            Access::Pages
        } else {
            Access::Read
        }
    }

    fn run(&mut self, context: &mut Context) -> Result<ReadResult> {
        let (file, max_len) = (context.ids[0], context.engine.limits().file_bytes);
        let shown = context.work.files[file].shown.clone();
        let Some((pager, hash, content)) = self.page_through(context)? else {
            return Err(context.read_nothing(file));
        };
        let mut page = match pager.finish() {
            Ok(page) => page,
            // A binary file cannot be shown, so learning that it is binary counts as a whole read
            // and allows replacing it.
            Err(Refusal::Binary) => {
                context.note_read(file, Stamp::new(hash, true), None);
                let mut error = refused("read", &shown, Refusal::Binary, max_len);
                error.detail_mut().version = Some(Version::new(hash, true).to_string());
                return Err(error);
            }
            Err(refusal) => return Err(refused("read", &shown, refusal, max_len)),
        };

        self.shown.iter().for_each(|shown| page.keep_shown(shown));
        if let Some(room) = self.max_json_bytes {
            page.fit(room.saturating_sub(json_len(&shown)), self.line_numbers);
        }
        let PageRequest { offset, column, .. } = self.page;
        let next_column = page.cut.then(|| column + page.content.chars().count() as u64);
        if let Some(next) = next_column {
            page.notices.push(format!(
                "Line {offset} is too long for one reply: continue with offset {offset} and \
                 column {next}."
            ));
        }

        let complete = !page.cut && (offset, column) == (1, 1) && page.seen.end > page.total_lines;
        let mut notices = std::mem::take(&mut page.notices);
        if let Some(seen) =
            (!complete).then(|| context.stamp(file)).flatten().filter(|it| it.hash != hash)
        {
            let (explain, lines) = (
                Explain { context, file, encoding: self.page.encoding },
                page.seen.start as usize..page.seen.end as usize,
            );
            notices.extend(changes_outside(&explain, &seen, content.as_ref(), lines));
        }
        let earlier =
            if complete { None } else { context.stamp(file).filter(|stamp| stamp.hash == hash) };
        let stamp = match earlier {
            // An earlier whole read still counts, except on a shared connection, where it may have
            // been another agent's.
            Some(earlier) if earlier.whole && context.caller.kind != CallerKind::Connection => {
                Stamp::new(hash, true)
            }
            earlier => {
                let pages = earlier.as_ref().map(Stamp::pages).unwrap_or_default();
                let ends =
                    place(offset, column).zip(place(page.seen.end, next_column.unwrap_or(1)));
                let (start, end) = ends.unwrap_or_default();
                Stamp::with_page(hash, pages, start..end, page.total_lines)
            }
        };
        let version = Version::new(hash, stamp.whole).to_string();
        context.note_read(file, stamp, content);
        let next = page.seen.end.max(self.page.offset) + u64::from(page.cut);
        Ok(ReadResult {
            path: shown,
            version,
            content: if self.line_numbers { page.numbered() } else { page.content },
            complete,
            total_lines: page.total_lines,
            next_offset: Some(next).filter(|next| *next <= page.total_lines),
            next_column,
            notices,
        })
    }
}

impl Output for ReadResult {
    fn complete(&mut self, notices: Vec<String>, _: Option<u64>) {
        self.notices.extend(notices);
    }

    fn size(&self) -> usize {
        self.content.len()
    }
}
