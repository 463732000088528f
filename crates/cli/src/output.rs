//! Prints everything that the command outputs. A pipe gets the exact text. On a terminal, control
//! characters are escaped, so that a file's content cannot send commands to it.

use std::borrow::Cow;
use std::fmt::Write as _;
use std::io::{self, IsTerminal, Write};

use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};
use fileward::{Effect, Error, Result};
use serde::Serialize;
use serde_json::json;

use crate::advice;

/// Sends results to standard output, and notices and errors to standard error.
#[derive(Clone, Copy)]
pub struct Output {
    json: bool,
    terminal: bool,
}

impl Output {
    pub fn new(json: bool) -> Self {
        Self { json, terminal: io::stdout().is_terminal() }
    }

    /// Prints `result` as JSON under `--json`, and otherwise calls `plain` to print it.
    pub fn result<T: Serialize>(
        self,
        result: &T,
        plain: impl FnOnce(&T) -> Result<()>,
    ) -> Result<()> {
        if !self.json {
            return plain(result);
        }
        self.text(&(serde_json::to_string(result).map_err(io::Error::from)? + "\n"))
    }

    pub fn error(self, error: &Error) {
        let mut error = error.clone();
        error.detail_mut().message = advice::reworded(&error.detail().message);
        let printed = self.json && self.result(&json!({ "error": error }), |_| Ok(())).is_ok();
        if !printed {
            let (retry, diff) = (advice::retry(error.detail()), error.detail().diff.as_deref());
            self.note(&format!("error ({}): {error}\n{retry}{}", error.code(), diff.unwrap_or("")));
        }
    }

    pub fn text(self, text: &str) -> Result<()> {
        print(&visible(text, self.terminal))
    }

    /// Prints one entry of a list. On a terminal, line breaks in it are escaped, so that a file
    /// name cannot pose as another entry.
    pub fn line(self, line: &str, style: Style) -> Result<()> {
        self.columns(&[(line, style)])
    }

    /// Prints one line from parts that each have a style. Empty parts are left out, and the others
    /// are separated by two spaces.
    pub fn columns(self, parts: &[(&str, Style)]) -> Result<()> {
        let colour = self.colour();
        let parts = parts.iter().filter(|(text, _)| !text.is_empty()).map(|(text, style)| {
            let (text, style) =
                (visible(text, self.terminal), if colour { *style } else { Style::new() });
            let text = if self.terminal { text.replace('\n', "\\n").into() } else { text };
            format!("{style}{text}{style:#}")
        });
        print(&(parts.collect::<Vec<_>>().join("  ") + "\n"))
    }

    pub fn is_terminal(self) -> bool {
        self.terminal
    }

    pub fn diff(self, diff: &str) -> Result<()> {
        if !self.colour() {
            return self.text(diff);
        }
        let mut coloured = String::new();
        for line in visible(diff, self.terminal).split_terminator('\n') {
            let style = diff_style(line);
            let _ = writeln!(coloured, "{style}{line}{style:#}");
        }
        print(&coloured)
    }

    /// Writes to standard error. A failure is ignored, because there is nowhere left to report it.
    pub fn note(self, note: &str) {
        let note = visible(note.trim_end_matches('\n'), io::stderr().is_terminal());
        let _ = io::stderr().write_all(format!("{note}\n").as_bytes());
    }

    /// Writes a note only if standard error is a terminal, because scripts do not want it.
    pub fn hint(self, hint: &str) {
        if io::stderr().is_terminal() {
            self.note(hint);
        }
    }

    /// Whether to use colour, going by `NO_COLOR`, `CLICOLOR_FORCE` and `TERM`.
    fn colour(self) -> bool {
        AutoStream::choice(&io::stdout()) != ColorChoice::Never
    }
}

fn print(text: &str) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
            let message = format!("The command ran, but its result cannot be printed: {cause}.");
            Err(Error::from(io::Error::other(message)).with_effect(Effect::Applied))
        }
        // A broken pipe only means that a reader such as `head` has seen all that it wants.
        _ => Ok(()),
    }
}

/// Escapes control characters for a terminal. It uses JSON's escapes, so that printed JSON stays
/// valid.
fn visible(text: &str, terminal: bool) -> Cow<'_, str> {
    let is_unsafe = |c: char| c.is_control() && c != '\n' && c != '\t';
    if !terminal || !text.contains(is_unsafe) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\r' => escaped.push_str("\\r"),
            _ if is_unsafe(c) => escaped.push_str(&format!("\\u{:04x}", u32::from(c))),
            _ => escaped.push(c),
        }
    }
    escaped.into()
}

fn diff_style(line: &str) -> Style {
    match line.as_bytes() {
        _ if line.starts_with("--- ") || line.starts_with("+++ ") => Style::new().bold(),
        [b'+', ..] => AnsiColor::Green.on_default(),
        [b'-', ..] => AnsiColor::Red.on_default(),
        [b'@', ..] => AnsiColor::Cyan.on_default(),
        [b' ' | b'\\', ..] => Style::new(),
        _ => Style::new().bold(),
    }
}
