//! `fileward lock`: runs a child process while the files are locked.

use std::io;

use fileward::{Error, Fileward, Result, TURN_VARIABLE};
use tokio::process::Command;

use crate::args::{Lock, NO_HISTORY_VARIABLE, Options, SESSION_VARIABLE};
use crate::output::Output;
use crate::sys::signals::{self, Signals};

/// What shells report for a command that cannot be started, and for one that does not exist.
const CANNOT_RUN: u8 = 126;
const NOT_FOUND: u8 = 127;

/// Returns the command's exit status.
pub async fn run(lock: Lock, options: &Options, ward: &Fileward, output: Output) -> Result<u8> {
    let Some((program, arguments)) = lock.command.split_first() else {
        return Err(Error::invalid("Give a command after `--`."));
    };
    let mut command = Command::new(program);
    command.args(arguments).env(SESSION_VARIABLE, ward.session_name().unwrap_or_default());
    if options.no_history {
        command.env(NO_HISTORY_VARIABLE, "true");
    }

    let ward = ward.with_note(&lock.note.text.unwrap_or_default())?;
    let mut signals = Signals::catch()?;
    let (held, signal) = signals.outlast(ward.lock(lock.paths), || ward.stop_waiting()).await;
    if let Some(signal) = signal {
        if let Ok(held) = held {
            let _ = held.release().await;
        }
        signals.end_process(signal);
    }
    let held = held?;
    held.notices().iter().for_each(|notice| output.note(notice));
    let status = match command.env(TURN_VARIABLE, held.token()).spawn() {
        Ok(child) => signals::wait_for(child, signals).await?,
        Err(cause) => {
            output.error(
                &io::Error::other(format!("Cannot run {}: {cause}.", program.display())).into(),
            );
            if cause.kind() == io::ErrorKind::NotFound { NOT_FOUND } else { CANNOT_RUN }
        }
    };
    match held.release().await {
        Ok(released) => released.notices.iter().for_each(|notice| output.note(notice)),
        Err(error) => output.note(&error.to_string()),
    }
    Ok(status)
}
