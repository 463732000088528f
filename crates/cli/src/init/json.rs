//! Edits JSON that may have comments, and leaves every other byte as it is.
//!
//! Removing an item is the exact inverse of appending it. The parser's own editing cannot promise
//! that, because it spreads an object that is on one line over several.

use jsonc_parser::ast::Value;
use jsonc_parser::common::{Range, Ranged};
use jsonc_parser::{CollectOptions, CommentCollectionStrategy, ParseOptions, parse_to_ast};
use serde::Serialize;
use serde_json::ser::{PrettyFormatter, Serializer};

use super::Fault;

/// A parsed text. Each edit returns a new text, which has to be parsed again.
pub struct Document<'a> {
    pub root: Value<'a>,
    text: &'a str,
    /// The text with its comments and BOM replaced by spaces, so that offsets are the same in both.
    bare: String,
}

impl<'a> Document<'a> {
    pub fn parse(text: &'a str) -> Result<Self, Fault> {
        let collect =
            CollectOptions { comments: CommentCollectionStrategy::Separate, tokens: false };
        let parsed = parse_to_ast(text, &collect, &ParseOptions::default()).map_err(|error| {
            Fault::Malformed { line: error.line_display(), cause: not_json(error.kind()) }
        })?;
        let mut bare = text.strip_prefix('\u{feff}').map_or(text.into(), |it| format!("   {it}"));
        for comment in parsed.comments.iter().flat_map(|all| all.values()).flat_map(|it| it.iter())
        {
            let span = comment.start()..comment.end();
            let blank = text[span.clone()].bytes().map(|it| if it == b'\n' { '\n' } else { ' ' });
            bare.replace_range(span, &blank.collect::<String>());
        }
        // `jsonc_parser` also accepts things that no host does, such as trailing commas, so check
        // again with a strict parser.
        if let Err(error) = serde_json::from_str::<serde_json::Value>(&bare) {
            let cause = error.to_string();
            let cause = cause.rsplit_once(" at line ").map_or(&*cause, |(cause, _)| cause);
            return Err(Fault::Malformed { line: error.line(), cause: not_json(cause) });
        }
        let root = parsed.value.ok_or_else(|| Fault::malformed(b"", not_json("no value")))?;
        Ok(Self { root, text, bare })
    }

    pub fn value(&self, node: Range) -> serde_json::Value {
        serde_json::from_str(&self.bare[node.start..node.end]).unwrap_or_default()
    }

    pub fn fault(&self, node: Range, cause: String) -> Fault {
        Fault::malformed(&self.text.as_bytes()[..node.start], cause)
    }

    /// Whether `outer` has a comment that is not inside `inner`.
    pub fn has_comment_around(&self, inner: Range, outer: Range) -> bool {
        self.has_comment(outer.start, inner.start) || self.has_comment(inner.end, outer.end)
    }

    /// Adds a last element to an array, or with `name` a last property to an object.
    pub fn append(&self, container: Range, name: Option<&str>, item: &impl Serialize) -> String {
        let close = container.end - 1;
        let last_end = self.bare[..close].trim_end().len();
        let is_empty = last_end == container.start + 1;
        // Insert after any comments, and after the trailing spaces on their line.
        let content_end = self.text[..close].trim_end().len();
        let line_end = self.text[content_end..close].find(['\r', '\n']).map(|it| content_end + it);
        let at = line_end.unwrap_or(content_end);

        let comma = if is_empty { "" } else { "," };
        let new = if self.is_one_line(if is_empty { self.root.range() } else { container }) {
            let name = name.map_or(String::new(), |name| format!("\"{name}\":"));
            name + &compact(item)
        } else {
            let outer = self.indent_at(container.start);
            let indent = match is_empty {
                true => format!("{outer}{}", self.indent_unit()),
                false => self.inner_indent(container).unwrap_or(outer).into(),
            };
            let (newline, item) = (self.newline(), self.pretty(item, &indent));
            let name = name.map_or(String::new(), |name| format!("\"{name}\": "));
            let after = if line_end.is_none() && is_empty { [newline, outer] } else { ["", ""] };
            format!("{newline}{indent}{name}{item}{}", after.concat())
        };
        [&self.text[..last_end], comma, &self.text[last_end..at], &new, &self.text[at..]].concat()
    }

    pub fn replace(&self, node: Range, item: &impl Serialize) -> String {
        let new = match self.is_one_line(node) {
            true => compact(item),
            false => self.pretty(item, self.indent_at(node.start)),
        };
        [&self.text[..node.start], &new, &self.text[node.end..]].concat()
    }

    /// Removes an element or a property, with its comma and the line break before it.
    pub fn remove(&self, node: Range) -> String {
        let next = self.bare.len() - self.bare[node.end..].trim_start().len();
        let previous = self.bare[..node.start].trim_end().len() - 1;
        let comma = [next, previous].into_iter().find(|&at| self.bare[at..].starts_with(','));
        if comma.is_none() && !self.has_comment_around(node, Range::new(previous, next)) {
            return [&self.text[..=previous], &self.text[next..]].concat();
        }

        let before = self.text[..node.start].trim_end_matches([' ', '\t']);
        let ends_line = self.text[node.end..].trim_start_matches([',', ' ', '\t']);
        // Without its line break, a comment before the node would swallow what follows it.
        let start =
            match ends_line.starts_with(['\r', '\n']) || !self.has_comment(previous, node.start) {
                true => before.strip_suffix(self.newline()).map_or(node.start, str::len),
                false => node.start,
            };
        let is_kept = |at| !(start..node.end).contains(&at) && Some(at) != comma;
        self.text.char_indices().filter(|(at, _)| is_kept(*at)).map(|(_, it)| it).collect()
    }

    fn has_comment(&self, start: usize, end: usize) -> bool {
        self.text[start..end].trim_start_matches('\u{feff}').trim() != self.bare[start..end].trim()
    }

    /// Whether the node has content, all on one line.
    fn is_one_line(&self, node: Range) -> bool {
        let inside = &self.text[node.start + 1..node.end - 1];
        !inside.contains(['\r', '\n']) && !inside.trim().is_empty()
    }

    fn pretty(&self, item: &impl Serialize, indent: &str) -> String {
        let mut bytes = Vec::new();
        let formatter = PrettyFormatter::with_indent(self.indent_unit().as_bytes());
        item.serialize(&mut Serializer::with_formatter(&mut bytes, formatter))
            .expect("hooks are plain data");
        String::from_utf8_lossy(&bytes).replace('\n', &[self.newline(), indent].concat())
    }

    fn newline(&self) -> &'static str {
        ["\r\n", "\n", "\r"].into_iter().find(|it| self.text.contains(it)).unwrap_or("\n")
    }

    fn indent_unit(&self) -> &str {
        self.inner_indent(self.root.range()).filter(|it| !it.is_empty()).unwrap_or("  ")
    }

    /// The indentation of the line on which a container's first item starts.
    fn inner_indent(&self, container: Range) -> Option<&str> {
        let inside = &self.bare[container.start + 1..container.end - 1];
        Some(self.indent_at(container.start + 1 + inside.find(|it: char| !it.is_whitespace())?))
    }

    fn indent_at(&self, at: usize) -> &str {
        let line = self.text[..at].rsplit(['\r', '\n']).next().unwrap_or("");
        &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
    }
}

fn compact(item: &impl Serialize) -> String {
    serde_json::to_string(item).expect("hooks are plain data")
}

fn not_json(cause: impl std::fmt::Display) -> String {
    format!("this is not valid JSON ({cause})")
}
