//! Splits a shell's command line into simple commands and their words. Nothing is expanded.

use std::iter::Peekable;
use std::str::Chars;

/// Inside more parentheses than this, a quoted `$(` is treated as text. This bounds the recursion.
const MAX_DEPTH: usize = 32;

/// A program with its arguments.
#[derive(Debug, Default, PartialEq)]
pub(super) struct SimpleCommand {
    pub words: Vec<String>,
    /// The files after a `>`.
    pub outputs: Vec<String>,
    /// The text of its here-documents.
    pub input: String,
    /// How many parentheses enclose the command. A `cd` inside them ends at the closing one.
    pub depth: usize,
    /// Whether the command is cut short by a backtick, whose output adds more words to it.
    pub has_substitution: bool,
}

impl SimpleCommand {
    /// Whether the command's output goes to a file.
    pub fn is_redirected(&self) -> bool {
        self.outputs.iter().any(|it| !["/dev/null", "1", "2"].contains(&it.as_str()))
    }
}

/// What the next word is for.
#[derive(Default, PartialEq)]
enum Role {
    #[default]
    Argument,
    Output,
    Delimiter,
}

#[derive(Default)]
struct Splitter {
    done: Vec<SimpleCommand>,
    current: SimpleCommand,
    /// The commands inside the current one's quotes.
    inner: Vec<SimpleCommand>,
    word: Option<String>,
    role: Role,
    depth: usize,
    /// The here-documents that start on the next line, each with the index of its command.
    documents: Vec<(usize, String)>,
}

pub(super) fn split(line: &str) -> Vec<SimpleCommand> {
    let (mut splitter, mut rest) = (Splitter::default(), line.chars().peekable());
    while let Some(next) = rest.next() {
        splitter.take(next, &mut rest);
    }
    splitter.end_command();
    splitter.done
}

impl Splitter {
    fn take(&mut self, next: char, rest: &mut Peekable<Chars>) {
        match next {
            '\'' => self.word.get_or_insert_default().extend(rest.take_while(|it| *it != '\'')),
            '"' => {
                self.word.get_or_insert_default();
                while let Some(next) = rest.next().filter(|it| *it != '"') {
                    if next == '$' && self.depth < MAX_DEPTH && rest.next_if_eq(&'(').is_some() {
                        self.substitution(rest);
                    }
                    self.word.get_or_insert_default().push(
                        rest.next_if(|it| next == '\\' && "\"\\$`".contains(*it)).unwrap_or(next),
                    );
                }
            }
            '\\' if rest.next_if_eq(&'\n').is_some() => {}
            '\\' => self.word.get_or_insert_default().extend(rest.next()),
            '#' if self.word.is_none() => while rest.next_if(|it| *it != '\n').is_some() {},
            ' ' | '\t' => self.end_word(),
            '>' => {
                self.word.take_if(|it| it == "1" || it == "2");
                self.end_word();
                rest.next_if(|it| "&|".contains(*it));
                self.role = Role::Output;
            }
            '<' => {
                self.end_word();
                if rest.next_if_eq(&'<').is_some() && rest.next_if_eq(&'<').is_none() {
                    rest.next_if_eq(&'-');
                    self.role = Role::Delimiter;
                }
            }
            ';' | '&' | '|' | '(' | ')' | '`' => {
                self.current.has_substitution = next == '`';
                self.end_command();
                self.depth =
                    (self.depth + usize::from(next == '(')).saturating_sub((next == ')').into());
            }
            '\n' => {
                self.end_command();
                self.read_documents(rest);
            }
            _ => self.word.get_or_insert_default().push(next),
        }
    }

    /// Reads the commands of a `$(...)` inside double quotes. Quoting starts afresh in there.
    fn substitution(&mut self, rest: &mut Peekable<Chars>) {
        let mut inner = Self { depth: self.depth + 1, ..Self::default() };
        while let Some(next) = (inner.depth > self.depth).then(|| rest.next()).flatten() {
            inner.take(next, rest);
        }
        self.inner.append(&mut inner.done);
    }

    fn end_word(&mut self) {
        let Some(word) = self.word.take() else { return };
        match std::mem::take(&mut self.role) {
            Role::Argument => self.current.words.push(word),
            Role::Output => self.current.outputs.push(word),
            Role::Delimiter => self.documents.push((self.done.len(), word)),
        }
    }

    fn end_command(&mut self) {
        self.end_word();
        self.done.push(SimpleCommand { depth: self.depth, ..std::mem::take(&mut self.current) });
        self.done.append(&mut self.inner);
    }

    fn read_documents(&mut self, rest: &mut Peekable<Chars>) {
        for (index, delimiter) in self.documents.drain(..) {
            while rest.peek().is_some() {
                let line: String = rest.take_while(|it| *it != '\n').collect();
                if line.trim() == delimiter {
                    break;
                }
                self.done[index].input.extend([&line, "\n"]);
            }
        }
    }
}
