//! Records what a shell command changes. The work has two halves, [`begin`] before the command and
//! [`end`] after it, which different processes may run.
//!
//! | module | job |
//! | --- | --- |
//! | `words`, `reach` | find the files that a command line names, and whether git changes files |
//! | `hazard`, `guard` | refuse a git command that would take others' uncommitted work |
//! | `register` | lists the running commands, as files in the store's folder |
//! | `scan` | finds the files that differ from git's index |
//! | `snapshot` | keeps the texts of those files before the command |
//! | `gap` | finds what happened to a file that no recorded change explains |
//! | `parties` | decides which of several overlapping commands made that change |
//! | `sweep` | tracks the files that git itself may have changed |
//! | `settle` | uses those three on every file that may have changed |
//! | `likeness` | detects files that were moved and edited |
//! | `record` | writes the outcome to the history |
//! | `report` | builds the result and its notices |

mod gap;
mod guard;
mod hazard;
mod likeness;
mod parties;
mod reach;
mod record;
mod register;
mod report;
mod scan;
mod settle;
mod snapshot;
mod sweep;
mod words;

use std::collections::BTreeSet;
use std::path::PathBuf;

use self::reach::Reach;
use self::register::{Open, Register};
use self::scan::Name;
use self::snapshot::Snapshot;
use crate::api::{BegunCommand, CommandRequest, CommandResult, Error, Result};
use crate::caller::Caller;
use crate::commit::Unrecorded;
use crate::engine::Engine;
use crate::fs::Key;
use crate::hash::unique;
use crate::ops::lease;
use crate::stamp::{Stamp, now};
use crate::terms::Terms;

/// Who runs a command.
pub struct Runner<'a> {
    /// The caller, with its session if it has one.
    pub caller: &'a Caller,
    /// The caller's note and policy.
    pub terms: &'a Terms,
    /// The stamps that the session has in memory.
    pub stamps: &'a [(Key, Stamp)],
}

/// The result of a command, and the stamps that its session has to set or clear.
pub type Ended = (CommandResult, Vec<(Key, Option<Stamp>)>);

/// Runs the half before the command. Returns `None` if a half of another command is running, and
/// must then be tried again.
pub fn begin(
    engine: &Engine,
    runner: &Runner,
    request: &CommandRequest,
) -> Result<Option<BegunCommand>> {
    let id = request.id.clone().unwrap_or_else(|| format!("{:016x}", unique()));
    let Some(store) = engine.history() else {
        let notice = "The history is turned off, so what the command changes is not recorded.";
        return Ok(Some(BegunCommand { id, notices: vec![notice.into()], folders: Vec::new() }));
    };
    let start = engine.disk.roots.working_dir();
    let folder = start.join(request.folder.as_deref().unwrap_or(start));
    let folder =
        folder.canonicalize().map_err(|it| Error::system("reach", folder.display(), it))?;
    let reach = Reach::of(&request.line, &folder, &engine.disk.roots);
    if request.guarded {
        // Wait for leases first, because a host that is about to write a file could erase what the
        // command does to it.
        let names = reach.matcher();
        lease::outwait(engine, runner.caller, |path| {
            let name = Name::of(path);
            reach.runs_git || names(&name) && !reach.viewed.contains(&name)
        });
        guard::check(engine, runner, &reach.threats)?;
    }
    let Some(register) = Register::try_open(engine, None)? else { return Ok(None) };
    let name = register::name_of(runner.caller, &id);
    expire(engine, &register, |it| it.name == name)?;
    let folders = paths(&reach.folders);

    let command = Open {
        name,
        session: runner.caller.name().map(String::from),
        line: request.guarded.then(|| request.line.clone()),
        started: now(),
        expires: request
            .lifetime
            .map(|it| now().saturating_add(it.as_micros().try_into().unwrap_or(u64::MAX))),
        // Read this before the files, so that a change made in between counts as one during the
        // command.
        newest: store.newest_change()?,
        roots: engine.disk.roots.all().iter().map(|root| Name::of(root)).collect(),
        reach,
        read: runner.stamps.iter().map(|(key, _)| Name::of(key.path())).collect(),
    };
    let snapshot = Snapshot::take(engine, store, &register, &command);
    let added = snapshot.and_then(|snapshot| register.add(&command, &snapshot));
    if let Some(life) = added.inspect_err(|_| register.remove(&command))? {
        // Note a possibly unrecorded change. If this process is killed, a later undo then does not
        // mistake an older change for the newest.
        let note = runner.caller.lasting_name().map(|name| Unrecorded::note(&engine.disk, name));
        engine.commands.lock().insert(command.name, (life, note));
    }
    Ok(Some(BegunCommand { id, notices: engine.store_notice().into_iter().collect(), folders }))
}

fn paths(names: &BTreeSet<Name>) -> Vec<PathBuf> {
    names.iter().map(|it| it.path().into()).collect()
}

/// Runs the half after the command. Like [`begin`], it returns `None` if it must be tried again.
pub fn end(engine: &Engine, runner: &Runner, id: &str) -> Result<Option<Ended>> {
    if engine.history().is_none() {
        return Ok(Some(Ended::default()));
    }
    let name = register::name_of(runner.caller, id);
    let Some(register) = Register::try_open(engine, Some(&name))? else { return Ok(None) };
    let _life = engine.commands.lock().remove(&name);
    let command = register.command(&name).ok_or_else(|| {
        Error::invalid(format!(
            "This session has no command {id} under way. It has ended or expired already, or the \
             store was removed."
        ))
    })?;
    // If this fails, the command stays open, so that it can be ended again or expire.
    let ended = settle::settle(engine, &register, &command, Some(runner));
    let mut ended = ended.inspect_err(|_| runner.caller.note_unrecorded(engine))?;
    (ended.0.viewed, ended.0.folders) =
        (paths(&command.reach.viewed), paths(&command.reach.folders));
    register.remove(&command);
    // This command has been recorded, so a failure to expire others must not fail it.
    let _ = expire(engine, &register, |_| false);
    Ok(Some(ended))
}

/// Makes the session's guarded commands expire now, because their ends will never be reported. Like
/// [`begin`], it returns `None` if it must be tried again.
pub fn abandon(engine: &Engine, runner: &Runner) -> Result<Option<()>> {
    let is_own = |it: &Open| it.line.is_some() && it.session.as_deref() == runner.caller.name();
    if engine.history().is_none() || !register::peek(engine).iter().any(is_own) {
        return Ok(Some(()));
    }
    Register::try_open(engine, None)?.map(|it| expire(engine, &it, is_own)).transpose()
}

/// The session and the line of each guarded command that is under way, the newest first.
pub fn under_way(engine: &Engine) -> Vec<(String, String)> {
    let mut commands = register::peek(engine);
    commands.retain(|it| it.expires.is_none_or(|time| time > now()));
    commands.sort_by_key(|it| std::cmp::Reverse(it.started));
    commands.into_iter().filter_map(|it| it.session.zip(it.line)).collect()
}

/// Closes the commands that nobody will end, and records their changes with no author.
fn expire(engine: &Engine, register: &Register, is_given_up: impl Fn(&Open) -> bool) -> Result<()> {
    for command in register.commands()? {
        let is_over = is_given_up(&command) || register.has_expired(&command);
        if is_over && command.is_inside(engine) {
            // A command that cannot be recorded must not block all later commands.
            if let Err(error) = settle::settle(engine, register, &command, None) {
                tracing::warn!(%error, "cannot record an expired command");
            }
            register.remove(&command);
            engine.commands.lock().remove(&command.name);
        } else if is_over && command.started < crate::stamp::ago(engine.limits().store_age) {
            register.remove(&command);
        }
    }
    Ok(())
}
