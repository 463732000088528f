//! `fileward lock`: runs a child process while the files are locked.

use fileward::{Fileward, Result, TURN_VARIABLE};

use crate::args::{Lock, Options};
use crate::child;
use crate::output::Output;
use crate::sys::signals::Signals;

/// Returns the command's exit status.
pub async fn run(lock: Lock, options: &Options, ward: &Fileward, output: Output) -> Result<u8> {
    let mut command = child::prepare(&lock.command, options, ward)?;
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
    let status = child::run(command.env(TURN_VARIABLE, held.token()), signals, output).await?;
    match held.release().await {
        Ok(released) => released.notices.iter().for_each(|notice| output.note(notice)),
        Err(error) => output.note(&error.to_string()),
    }
    Ok(status)
}
