//! Reads the input line by line, and never holds more of a line than the limit.

use std::{io, mem};

use tokio::io::{AsyncBufReadExt, BufReader};

use super::message::Envelope;
use crate::sys::stdio::Input;

/// The capacity of a pipe, so that one read empties it.
const BUFFER_BYTES: usize = 64 << 10;

pub enum Line {
    Whole(Vec<u8>),
    /// The line was over the limit, so only its outer fields were kept.
    TooLong(Envelope),
}

pub struct Lines {
    input: BufReader<Input>,
    limit: usize,
    /// The line so far. It lives here because `next` may be dropped at any `await`.
    partial: Line,
}

impl Lines {
    pub fn new(input: Input, limit: usize) -> Self {
        let input = BufReader::with_capacity(BUFFER_BYTES, input);
        Self { input, limit, partial: Line::Whole(Vec::new()) }
    }

    /// The next line, or `None` at the end of the input. The last line needs no line break.
    pub async fn next(&mut self) -> io::Result<Option<Line>> {
        loop {
            let available = self.input.fill_buf().await?;
            if available.is_empty() && matches!(&self.partial, Line::Whole(line) if line.is_empty())
            {
                return Ok(None);
            }
            let end = memchr::memchr(b'\n', available);
            let part = &available[..end.unwrap_or(available.len())];
            if let Line::Whole(line) = &self.partial
                && line.len() + part.len() > self.limit
            {
                self.partial = Line::TooLong(Envelope::of(line));
            }
            match &mut self.partial {
                Line::Whole(line) => line.extend_from_slice(part),
                Line::TooLong(envelope) => envelope.feed(part),
            }
            let complete = end.is_some() || available.is_empty();
            let used = end.map_or(part.len(), |end| end + 1);
            self.input.consume(used);
            if complete {
                return Ok(Some(mem::replace(&mut self.partial, Line::Whole(Vec::new()))));
            }
        }
    }
}
