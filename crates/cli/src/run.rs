//! `fileward run` runs a child process and records what it changed. With `--before` and `--after`,
//! it only does the recording, around a command that the caller runs.

use fileward::{CommandRequest, CommandResult, Fileward, Result};

use crate::args::{Options, Run};
use crate::child;
use crate::output::Output;
use crate::sys::signals::Signals;

/// Returns the command's exit status.
pub async fn run(run: Run, options: &Options, ward: &Fileward, output: Output) -> Result<u8> {
    let ward = ward.with_note(&run.note.text.unwrap_or_default())?;
    if let Some(id) = run.after {
        output.result(&ward.end_command(id).await?, |result| {
            tell(result, output);
            Ok(())
        })?;
        return Ok(0);
    }
    if let Some(line) = run.before {
        let mut request = CommandRequest::new(line);
        (request.id, request.lifetime) = (run.id, run.expires.or(request.lifetime));
        output.result(&ward.begin_command(request).await?, |begun| {
            begun.notices.iter().for_each(|notice| output.note(notice));
            output.text(&format!("{}\n", begun.id))
        })?;
        return Ok(0);
    }

    let mut command = child::prepare(&run.command, options, &ward)?;
    let mut signals = Signals::catch()?;
    let begun = ward.begin_command(CommandRequest::from_words(&run.command).lifetime(None));
    let (begun, signal) = signals.outlast(begun, || ward.stop_waiting()).await;
    if let Some(signal) = signal {
        if let Ok(begun) = begun {
            let _ = ward.end_command(begun.id).await;
        }
        signals.end_process(signal);
    }
    let begun = begun.map_err(|mut error| {
        error
            .detail_mut()
            .message
            .insert_str(0, "The command was not run, as it could not be recorded. ");
        error
    })?;
    begun.notices.iter().for_each(|notice| output.note(notice));
    let status = child::run(&mut command, signals, output).await?;
    // Report on standard error, because standard output belongs to the command.
    match ward.end_command(begun.id).await {
        Ok(result) if options.json => output.note(&serde_json::json!(result).to_string()),
        Ok(result) => tell(&result, output),
        Err(error) => {
            output.note(&format!("The command ran, but what it changed is not recorded. {error}"))
        }
    }
    Ok(status)
}

fn tell(result: &CommandResult, output: Output) {
    result.notices.iter().for_each(|notice| output.note(notice));
    if let Some(id) = result.change {
        output.hint(&format!("Recorded. `fileward undo {id}` takes it back."));
    } else if result.unknown_change.is_none() {
        output.hint("No change was recorded.");
    }
}
