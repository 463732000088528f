//! Starts the child process of `lock` and `run`, and waits for it.

use std::ffi::OsString;
use std::io;

use fileward::{Error, Fileward, Result};
use tokio::process::Command;

use crate::args::{NO_HISTORY_VARIABLE, Options, SESSION_VARIABLE};
use crate::output::Output;
use crate::sys::signals::{self, Signals};

/// The exit statuses that shells use for a command that cannot be started, and for one that does
/// not exist.
const CANNOT_RUN: u8 = 126;
const NOT_FOUND: u8 = 127;

/// Builds the child's command. The session is passed on in the environment, so that fileward
/// commands inside the child act for the same agent.
pub fn prepare(words: &[OsString], options: &Options, ward: &Fileward) -> Result<Command> {
    let Some((program, arguments)) = words.split_first() else {
        return Err(Error::invalid("Give a command after `--`."));
    };
    let mut command = Command::new(program);
    command.args(arguments).env(SESSION_VARIABLE, ward.session_name().unwrap_or_default());
    if options.no_history {
        command.env(NO_HISTORY_VARIABLE, "true");
    }
    Ok(command)
}

/// Runs the command to its end, and returns its exit status.
pub async fn run(command: &mut Command, signals: Signals, output: Output) -> Result<u8> {
    match command.spawn() {
        Ok(child) => Ok(signals::wait_for(child, signals).await?),
        Err(cause) => {
            let program = command.as_std().get_program().display();
            output.error(&io::Error::other(format!("Cannot run {program}: {cause}.")).into());
            Ok(if cause.kind() == io::ErrorKind::NotFound { NOT_FOUND } else { CANNOT_RUN })
        }
    }
}
