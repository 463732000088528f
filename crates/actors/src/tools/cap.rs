//! Measures replies against the cap, which limits how much of a model's context one reply takes.

use fileward_core::text::{json_len, json_prefix};

pub(super) const MAX_LINES: usize = 1_900;
/// The room that is reserved for the protocol message around a reply, and for the reply's heading,
/// field names and notice of a cut.
const FRAME: Size = Size { bytes: 560, lines: 8 };

/// The size of a text in a serialised reply, or the room that is left for text.
#[derive(Clone, Copy)]
pub(super) struct Size {
    pub bytes: usize,
    pub lines: usize,
}

impl Size {
    /// The room for the parts of a reply that vary, under a cap of `reply_bytes`.
    pub fn room(reply_bytes: usize) -> Self {
        Self { bytes: reply_bytes, lines: MAX_LINES }.minus(FRAME)
    }

    pub fn of(text: &str) -> Self {
        Self { bytes: json_len(text), lines: text.lines().count() }
    }

    /// The size of an item of a list, which is `text` for the model and `item` in JSON.
    pub fn of_item(text: &str, item: &impl serde::Serialize) -> Self {
        let (size, json) = (Self::of(text), serde_json::to_vec(item).map_or(0, |json| json.len()));
        Self { bytes: size.bytes.max(json) + 2, ..size }
    }

    pub fn minus(self, other: Self) -> Self {
        Self {
            bytes: self.bytes.saturating_sub(other.bytes),
            lines: self.lines.saturating_sub(other.lines),
        }
    }

    /// One of `count` equal shares.
    pub fn share(self, count: usize) -> Self {
        Self { bytes: self.bytes / count, lines: self.lines / count }
    }

    pub fn holds(self, text: &str) -> bool {
        text.len() <= self.bytes && { self }.take(Self::of(text))
    }

    /// Subtracts `size` from this room if it fits, and returns whether it did.
    pub fn take(&mut self, size: Self) -> bool {
        let fits = size.bytes <= self.bytes && size.lines <= self.lines;
        if fits {
            *self = self.minus(size);
        }
        fits
    }

    /// Keeps the leading items that fit, and returns how many others it dropped.
    pub fn take_list<T>(&mut self, items: &mut Vec<T>, size: impl Fn(&T) -> Self) -> usize {
        let kept = items.iter().take_while(|item| self.take(size(item))).count();
        items.drain(kept..).len()
    }

    /// The longest start of `text` that fits.
    pub fn start_of(self, text: &str) -> &str {
        let text = json_prefix(text, self.bytes);
        &text[..text.split_inclusive('\n').take(self.lines).map(str::len).sum()]
    }

    /// Makes `text` fit by leaving out its middle, since a message ends with the next step.
    pub fn shorten(self, text: &mut String) {
        const GAP: &str = " [cut short] ";
        if !self.holds(text) {
            let half = self.minus(Self::of(GAP)).share(2);
            let backwards: String = text.chars().rev().take(half.bytes).collect();
            let end = &text[text.len() - half.start_of(&backwards).len()..];
            *text = [half.start_of(text), GAP, end].concat();
        }
    }
}
