//! The commands `read`, `edit`, `write`, `patch`, `status`, `history` and `undo`. Each turns its
//! arguments into a request, and prints the result.

use anstyle::Style;
use fileward::{
    Change, Edit, EditRequest, Effect, Error, FilesResult, Fileward, HistoryRequest, HistoryResult,
    PatchRequest, Pending, ReadRequest, Result, StatusResult, UndoRequest, WriteRequest,
    WriteResult, tools,
};

use crate::advice;
use crate::args::{self, Operation};
use crate::authorship::show_overview;
use crate::input;
use crate::output::Output;
use crate::styles::{self, DIM, ago};
use crate::sys::signals::Signals;

pub async fn run(operation: Operation, ward: &Fileward, output: Output) -> Result<()> {
    let input_limit = ward.limits().request_bytes;
    match operation {
        Operation::Read { path, offset, column, line_numbers, limit, encoding } => {
            let mut request = ReadRequest::new(path).line_numbers(line_numbers);
            request.column = column;
            (request.offset, request.limit, request.encoding) = (offset, limit, encoding.label);
            output.result(&ward.read(request).await?, |result| {
                output.text(&result.content)?;
                result.notices.iter().for_each(|notice| output.note(&advice::reworded(notice)));
                if let Some(next) = result.next_offset {
                    let total = result.total_lines;
                    output.hint(&format!(
                        "The file has {total} lines: continue with --offset {next}."
                    ));
                }
                Ok(())
            })
        }
        Operation::Edit(edit) => {
            let (ward, request) = edit_request(edit, ward)?;
            run_change(&ward, output, request.dry_run, || ward.edit(request), show_file).await
        }
        Operation::Write { path, force, verbatim, change } => {
            let content = input::content(input_limit)?;
            let mut request = WriteRequest::new(path, content).force(force).verbatim(verbatim);
            (request.version, request.encoding) = (change.if_version, change.encoding.label);
            (request.note, request.dry_run) = (change.note.text, change.dry.dry_run);
            run_change(ward, output, request.dry_run, || ward.write(request), show_file).await
        }
        Operation::Patch { file, if_version, verbatim, note, dry } => {
            let patch = input::document(&file, input_limit)?;
            let mut request = PatchRequest::new(patch).verbatim(verbatim).dry_run(dry.dry_run);
            request.note = note.text;
            request.versions.extend(if_version);
            let outcome =
                run_change(ward, output, dry.dry_run, || ward.apply_patch(request), show_files);
            outcome.await.map_err(advice::for_patch)
        }
        Operation::Undo { changes, since, note, include, dry } => {
            let mut request =
                UndoRequest::new().changes(changes).paths(include).dry_run(dry.dry_run);
            (request.since, request.note) = (since, note);
            run_change(ward, output, dry.dry_run, || ward.undo(request), show_files).await
        }
        Operation::Status if ward.session_name().is_none() => {
            output.result(&ward.overview().await?, |it| show_overview(it, output))
        }
        Operation::Status => show_status(&ward.status().await?, output),
        Operation::History { path, by, since, change, limit, diff } => {
            let mut request = HistoryRequest::new().diffs(diff);
            (request.path, request.by, request.limit) = (path, by, Some(limit));
            (request.since, request.change) = (since, change);
            let result = ward.history(request).await?;
            show_history(&result, output)?;
            if limit > 0 && result.changes.len() == limit {
                output.hint("There may be older changes: raise --limit to see them.");
            }
            Ok(())
        }
    }
}

/// Makes a change and prints its result. A signal that arrives meanwhile ends the process only
/// after the change has been completed or abandoned.
pub async fn run_change<T>(
    ward: &Fileward,
    output: Output,
    dry_run: bool,
    change: impl FnOnce() -> Pending<T>,
    show: fn(bool, &T, Output) -> Result<()>,
) -> Result<()> {
    let mut signals = Signals::catch()?;
    let (outcome, signal) = signals.outlast(change(), || ward.stop_waiting()).await;
    if let Some(signal) = signal {
        match &outcome {
            Ok(_) if !dry_run => output.note("Interrupted, but the whole change was made."),
            Err(error) if error.effect() != Effect::None => output.error(error),
            _ => output.note("Interrupted. Nothing was changed."),
        }
        signals.end_process(signal);
    }
    // Let signals through again, because printing may block on a pager.
    signals.restore();
    show(dry_run, &outcome?, output)
}

fn edit_request(edit: args::Edit, ward: &Fileward) -> Result<(Fileward, EditRequest)> {
    let (ward, mut request) = match &edit.request {
        Some(source) => {
            let json = input::document(source, ward.limits().request_bytes)?;
            let arguments = tools::parse_json(json.as_bytes()).map_err(|cause| {
                Error::invalid(format!("Cannot read {} as JSON: {cause}.", input::name(source)))
            })?;
            tools::parse_edit(arguments)?.on(ward)?
        }
        None => {
            let mut request = EditRequest::new(edit.path.unwrap_or_default());
            let replacement = if edit.all { Edit::all } else { Edit::new };
            let pairs = edit.old.into_iter().zip(edit.new);
            request.edits = pairs.map(|(old, new)| replacement(old, new)).collect();
            request.edits.iter_mut().zip(edit.line).for_each(|(edit, line)| edit.line = Some(line));
            (ward.clone(), request)
        }
    };
    request.against = edit.against.unwrap_or(request.against);
    request.version = edit.change.if_version.or(request.version);
    request.encoding = edit.change.encoding.label.or(request.encoding);
    request.note = edit.change.note.text.or(request.note);
    request.verbatim |= edit.verbatim;
    request.dry_run |= edit.change.dry.dry_run;
    Ok((ward, request))
}

fn show_file(dry_run: bool, result: &WriteResult, output: Output) -> Result<()> {
    output.result(result, |result| {
        output.diff(&result.diff)?;
        conclude(dry_run, &result.notices, result.change, result.diff.is_empty(), output);
        Ok(())
    })
}

fn show_files(dry_run: bool, result: &FilesResult, output: Output) -> Result<()> {
    output.result(result, |result| {
        result.files.iter().try_for_each(|file| output.diff(&file.diff))?;
        let is_unchanged = result.files.iter().all(|file| file.diff.is_empty());
        conclude(dry_run, &result.notices, result.change, is_unchanged, output);
        Ok(())
    })
}

fn conclude(
    dry_run: bool,
    notices: &[String],
    change: Option<u64>,
    is_unchanged: bool,
    output: Output,
) {
    notices.iter().for_each(|notice| output.note(&advice::reworded(notice)));
    match change {
        _ if dry_run => output.hint("Dry run: nothing was changed."),
        Some(id) => output.hint(&format!("Done. `fileward undo {id}` takes it back.")),
        None if is_unchanged => {}
        None => output.hint("Done."),
    }
}

fn show_status(result: &StatusResult, output: Output) -> Result<()> {
    output.result(result, |result| {
        if result.changed.is_empty() {
            output.hint("No file that this session read has changed.");
        }
        result.changed.iter().try_for_each(|file| {
            let by = file.by.as_deref().unwrap_or("-");
            output.line(&format!("{}\t{by}", file.path), Style::new())
        })
    })
}

fn show_history(result: &HistoryResult, output: Output) -> Result<()> {
    output.result(result, |result| {
        if result.changes.is_empty() {
            output.hint("No changes.");
        }
        result.changes.iter().try_for_each(|change| {
            match output.is_terminal() {
                true => show_change(change, output)?,
                false => output.line(&change.to_string(), Style::new())?,
            }
            change.diff.iter().try_for_each(|diff| output.diff(diff))
        })
    })
}

fn show_change(change: &Change, output: Output) -> Result<()> {
    const MAX_PATHS: usize = 5;
    let mut paths = change.paths[..change.paths.len().min(MAX_PATHS)].join(", ");
    if let more @ 1.. = change.paths.len().saturating_sub(MAX_PATHS) {
        paths += &format!(" and {more} more");
    }
    let undoes = change.undoes.map(|id| format!("(undoes {id})"));
    let state: Vec<_> =
        undoes.into_iter().chain(change.undone.then(|| "(undone)".into())).collect();
    output.columns(&[
        (&change.id.to_string(), styles::ID),
        (&format!("{:>10}", ago(&change.time)), DIM),
        (change.by.as_deref().unwrap_or("-"), styles::of_session(change.by.as_deref())),
        (&paths, Style::new()),
        (
            &change.note.as_ref().map_or(String::new(), |note| format!("\"{note}\"")),
            Style::new().italic(),
        ),
        (&state.join(" "), DIM),
    ])
}
