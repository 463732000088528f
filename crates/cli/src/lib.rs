//! The `fileward` command. To use fileward from Rust, depend on the `fileward` crate instead.
//!
//! - `args` defines the command line, and with it the help, the completions and the man page.
//! - `setup` turns the options into a running instance.
//! - `operations`, `authorship`, `lock` and `watch` are the commands on files.
//! - `run` records a shell command. Both it and `lock` start their command with `child`.
//! - `input` and `output` read and print, and `styles` has the colours for a terminal.
//! - `advice` rewords errors and notices so that they name flags.
//! - `init` sets up a project for each `host`, and `hook` then guards that host's tools.
//! - `mcp` is the server, and `demo` is the demo.
//! - `sys` has everything that differs between operating systems.

mod advice;
mod args;
mod authorship;
mod child;
mod demo;
mod hook;
mod host;
mod init;
mod input;
mod lock;
mod mcp;
mod operations;
mod output;
mod run;
mod setup;
mod styles;
mod sys;
mod watch;

use std::process::ExitCode;

use fileward::{Error, Result};

use args::{Cli, Command};
use output::Output;

const FAILED: u8 = 1;
const USAGE: u8 = 2;
const STALE: u8 = 3;

/// Runs the command that the process's arguments name, and returns its exit status.
pub fn main() -> ExitCode {
    let cli = match Cli::from_process() {
        Ok(cli) => cli,
        Err(error) => return usage(&error).into(),
    };
    let output = Output::new(cli.options.json);
    let status = run(cli, output).unwrap_or_else(|error| {
        output.error(&error);
        match error {
            Error::Stale(_) | Error::Conflict(_) => STALE,
            _ => FAILED,
        }
    });
    status.into()
}

fn run(Cli { options, command }: Cli, output: Output) -> Result<u8> {
    setup::prepare_process()?;
    match command {
        Command::Operation(operation) => {
            block_on(setup::with_ward(&options, async |ward| {
                operations::run(operation, ward, output).await
            }))?;
        }
        Command::Authorship(command) => {
            block_on(setup::with_ward(&options, async |ward| {
                authorship::run(command, ward, output).await
            }))?;
        }
        Command::Lock(lock) => {
            return block_on(setup::with_ward(&options, async |ward| {
                lock::run(lock, &options, ward, output).await
            }));
        }
        Command::Run(run) => {
            return block_on(setup::with_ward(&options, async |ward| {
                run::run(run, &options, ward, output).await
            }));
        }
        Command::Watch(watch) => {
            block_on(setup::with_ward(&options, async |ward| {
                watch::run(watch, ward, output).await
            }))?;
        }
        Command::Hook(hook) => block_on(hook::run(hook, &options))?,
        Command::Mcp { structured } => {
            if let Err(error) = mcp::check_root(&options) {
                return Ok(usage(&error));
            }
            // Standard output belongs to the protocol, whatever `--json` says.
            if let Err(error) = block_on(mcp::serve(&options, structured)) {
                Output::new(false).error(&error);
                return Ok(FAILED);
            }
        }
        Command::Init(init) => return block_on(init::run(init, &options, output)),
        Command::Demo(demo) => return block_on(demo::run(demo, &options, output)),
        Command::Completions { shell } => output.text(&args::completions(shell))?,
        Command::Man => output.text(&args::man_page()?)?,
    }
    Ok(0)
}

/// Runs `work` with the actors on this same thread, which saves two thread wake-ups in every call.
fn block_on<T>(work: impl Future<Output = T>) -> T {
    let system = actix::System::new();
    let outcome = system.block_on(work);
    // Dropping the runtime would wait for a read of standard input that may never end.
    std::mem::forget(system);
    outcome
}

fn usage(error: &clap::Error) -> u8 {
    if !error.use_stderr() {
        // This "error" is the help or the version. A closed pipe is not a failure here.
        let _ = error.print();
        return 0;
    }
    let message = error.to_string();
    if args::asks_for_json() {
        let message = message.trim_start_matches("error: ").trim_end();
        Output::new(true).error(&Error::invalid(message));
    } else {
        Output::new(false).note(&message);
    }
    USAGE
}
