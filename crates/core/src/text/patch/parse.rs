//! Tells the two formats apart, and reads the `*** Begin Patch` one.

use super::hunk::{ADD, DELETE, END, END_OF_FILE, UPDATE};
use super::reader::Reader;
use super::{Action, Hunk, Patch, Section, unified};
use crate::text::Refusal;

const BEGIN: &str = "*** Begin Patch";
const MOVE: &str = "*** Move to:";
/// Codex names the machine that a patch is for.
const ENVIRONMENT: &str = "*** Environment ID:";

/// Reads a patch. It may have CRLF endings, a BOM, or a shell heredoc around it.
///
/// A malformed patch is [`Refusal::Invalid`], which names the line.
pub fn parse(text: &str) -> Result<Patch, Refusal> {
    let (mut reader, mut patch) = (Reader::new(text), Patch::default());
    if reader.take_marker(BEGIN) {
        read_sections(&mut reader, &mut patch)?;
    } else if unified::is_diff(&reader) {
        unified::read_all(&mut reader, &mut patch)?;
    } else {
        return Err(reader.expected(&format!("`{BEGIN}`, or the header of a unified diff")));
    }
    for folder in reader.folders.iter().rev().filter(|_| !patch.has_git_headers) {
        for section in &mut patch.sections {
            let destination = match &mut section.action {
                Action::Update { move_to, .. } => move_to.as_mut(),
                _ => None,
            };
            for path in destination.into_iter().chain([&mut section.path]) {
                if !path.starts_with(b"/") {
                    *path = [folder.as_bytes(), b"/", path].concat();
                }
            }
        }
    }
    Ok(patch)
}

fn read_sections(reader: &mut Reader, patch: &mut Patch) -> Result<(), Refusal> {
    reader.skip_blank_lines();
    if reader.peek().is_some_and(|line| line.trim().starts_with(ENVIRONMENT)) {
        reader.advance();
    }
    loop {
        reader.skip_blank_lines();
        if !patch.sections.is_empty() && reader.take_marker(END) {
            break;
        } else if unified::is_at_header(reader) {
            unified::read_section(reader, patch)?;
        } else {
            patch.sections.push(section(reader)?);
        }
    }
    reader.skip_blank_lines();
    match reader.peek() {
        None => Ok(()),
        Some(_) => Err(reader.expected(&format!("nothing after `{END}`"))),
    }
}

/// Takes a line that starts with `marker`, and returns the path after it.
fn take_path<'a>(reader: &mut Reader<'a>, marker: &str) -> Result<Option<&'a str>, Refusal> {
    let Some(path) = reader.peek().and_then(|it| it.trim().strip_prefix(marker)) else {
        return Ok(None);
    };
    if path.is_empty() {
        return Err(reader.expected(&format!("a path after `{marker}`")));
    }
    reader.advance();
    Ok(Some(path.trim()))
}

fn section(reader: &mut Reader) -> Result<Section, Refusal> {
    if let Some(path) = take_path(reader, ADD)? {
        if unified::skip_header_of(reader, path)? {
            reader.advance();
        }
        Ok(Section::new(path, Action::Add(added_file(reader)?)))
    } else if let Some(path) = take_path(reader, DELETE)? {
        Ok(Section::new(path, Action::Delete(None)))
    } else if let Some(path) = take_path(reader, UPDATE)? {
        let move_to = take_path(reader, MOVE)?.map(Vec::from);
        unified::skip_header_of(reader, path)?;
        let mut hunks = Vec::new();
        while let Some(hunk) = Hunk::read(reader, false)? {
            hunks.push(hunk);
        }
        let is_marker = |line: &str| line.trim_start().starts_with("***");
        if !reader.peek().is_none_or(is_marker) && !unified::is_at_header(reader) {
            return Err(reader.expected("a line that starts with a space, `-`, `+` or `@@`"));
        } else if hunks.is_empty() && move_to.is_none() {
            return Err(reader.expected(&format!("a hunk or `{MOVE}`")));
        }
        Ok(Section::new(path, Action::Update { hunks, move_to }))
    } else {
        Err(reader.expected(&format!(
            "`{ADD}`, `{UPDATE}` or `{DELETE}` with a path, or `{END}` after the last file"
        )))
    }
}

fn added_file(reader: &mut Reader) -> Result<String, Refusal> {
    let mut content = String::new();
    while let Some(line) = reader.take_after("+") {
        content.extend([line, "\n"]);
    }
    if reader.take_after("\\ ").is_some() {
        content.pop();
    }
    if reader.filled().next().is_some_and(|line| !line.trim_start().starts_with("***")) {
        return Err(reader.expected("`+` before each line of a new file, blank ones too"));
    }
    reader.skip_blank_lines();
    reader.take_marker(END_OF_FILE);
    Ok(content)
}
