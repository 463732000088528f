//! The lines of a patch, without the heredoc, code fence or indentation around it.

use crate::text::Refusal;
use crate::text::refusal::excerpt;

pub(super) struct Reader<'a> {
    /// The lines, without their LF. A CR before the LF is kept.
    lines: Vec<&'a str>,
    /// The index of the next line.
    at: usize,
    /// The folders that each `cd` before the heredoc enters.
    pub folders: Vec<&'a str>,
}

impl<'a> Reader<'a> {
    pub fn new(patch: &'a str) -> Self {
        let lines = patch.strip_prefix('\u{FEFF}').unwrap_or(patch).split('\n').collect();
        let mut reader = Reader { lines, at: 0, folders: Vec::new() };
        reader.trim();
        if let Some(closing) = reader.peek().and_then(closing_line) {
            reader.folders = reader.peek().into_iter().flat_map(entered_folders).collect();
            reader.advance();
            // What may follow is the end of a command, as in `"$(cat <<EOF ... EOF\n)"`.
            let bare = |line: &'a str| line.trim_end_matches(|it| ")\"' \r".contains(it)).trim();
            let last = reader.lines.iter().rposition(|line| !bare(line).is_empty());
            if let Some(last) = last.filter(|last| bare(reader.lines[*last]) == closing) {
                reader.lines.truncate(last);
            }
            reader.trim();
        }
        reader.dedent();
        reader
    }

    /// Drops the blank lines at the start, and the empty ones at the end.
    fn trim(&mut self) {
        while self.lines.pop_if(|line| matches!(*line, "" | "\r")).is_some() {}
        self.skip_blank_lines();
    }

    fn dedent(&mut self) {
        let Some(first) = self.peek() else { return };
        let indentation = &first[..first.len() - first.trim_start().len()];
        let lines = &mut self.lines[self.at..];
        if lines.iter().all(|line| line.starts_with(indentation) || line.trim().is_empty()) {
            lines.iter_mut().for_each(|line| *line = line.strip_prefix(indentation).unwrap_or(""));
        }
    }

    /// The next line, without its ending.
    pub fn peek(&self) -> Option<&'a str> {
        self.ahead(0)
    }

    /// The line `count` lines after the next one, without its ending.
    pub fn ahead(&self, count: usize) -> Option<&'a str> {
        self.lines.get(self.at + count).map(|line| line.strip_suffix('\r').unwrap_or(line))
    }

    /// The lines from the next one on that are not blank.
    pub fn filled(&self) -> impl Iterator<Item = &'a str> {
        (0..).map_while(|count| self.ahead(count)).filter(|line| !line.trim().is_empty())
    }

    /// Whether the next line ends in CRLF.
    pub fn has_cr(&self) -> bool {
        self.lines.get(self.at).is_some_and(|line| line.ends_with('\r'))
    }

    pub fn advance(&mut self) {
        self.at += 1;
    }

    pub fn skip_blank_lines(&mut self) {
        while self.peek().is_some_and(|line| line.trim().is_empty()) {
            self.advance();
        }
    }

    /// Takes the next line if it is `marker`, however it is indented.
    pub fn take_marker(&mut self, marker: &str) -> bool {
        let found = self.peek().is_some_and(|line| line.trim() == marker);
        self.at += usize::from(found);
        found
    }

    /// Takes the next line if it starts with `prefix`, and gives the rest of it.
    pub fn take_after(&mut self, prefix: &str) -> Option<&'a str> {
        let rest = self.peek()?.strip_prefix(prefix)?;
        self.advance();
        Some(rest)
    }

    /// Whether the `---` and `+++` lines that name a file come next, followed by a hunk.
    pub fn is_at_file_names(&self) -> bool {
        let starts = |(count, start)| self.ahead(count).is_some_and(|line| line.starts_with(start));
        ["--- ", "+++ ", "@@"].into_iter().enumerate().all(starts)
    }

    pub fn expected(&self, what: &str) -> Refusal {
        let found = match self.peek() {
            Some(line) => format!("found `{}`", excerpt(line.as_bytes())),
            None => "the patch ends there".to_owned(),
        };
        self.invalid(&format!(
            "is not valid: expected {what}, but {found}. Correct it and send the whole patch again."
        ))
    }

    /// Refuses the patch at the next line. `problem` completes the sentence "Line N of the patch
    /// ...".
    pub fn invalid(&self, problem: &str) -> Refusal {
        Refusal::Invalid(format!("Line {} of the patch {problem}", self.at + 1))
    }
}

/// The line that closes the heredoc or the code fence which `line` opens.
fn closing_line(line: &str) -> Option<&str> {
    let line = line.trim();
    if line.starts_with("```") {
        return Some(line.trim_end_matches(|it| it != '`'));
    }
    let (_, rest) = line.split_once("<<").filter(|_| !line.starts_with(['-', '*']))?;
    let word = rest.trim_start_matches(['-', '\'', '"', '\\', ' ']);
    word.split(['\'', '"', ' ', '|', ')', ';', '&', '>']).next()
}

/// The folders that the commands before a heredoc enter, also inside `bash -c '...'` or `(...)`.
fn entered_folders(line: &str) -> impl Iterator<Item = &str> {
    let commands = line.split("<<").take(1).flat_map(|it| it.split("&&"));
    commands.flat_map(|it| it.split(';')).filter_map(|command| {
        let (before, folder) = command.split_once("cd ")?;
        let starts_command = before.trim().is_empty() || before.ends_with(['\'', '"', '(']);
        starts_command.then(|| folder.trim().trim_matches(['\'', '"']))
    })
}
