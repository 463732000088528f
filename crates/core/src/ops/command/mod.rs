//! Records what a shell command changes, in two halves that different processes may run.
//!
//! | module | job |
//! | --- | --- |
//! | `words`, `reach` | which files a command line names, and whether it lets git change files |
//! | `hazard`, `guard` | refusing a git command that would take others' uncommitted work |
//! | `register` | the commands that are under way, as files in the store's folder |
//! | `scan` | finding the files that git does not have as they are |
//! | `snapshot` | keeping those before the command |
//! | `gap` | what has happened to one file that no recorded change explains |
//! | `parties` | which of the overlapping commands that belongs to |
//! | `sweep` | the files in which git may have had a part |
//! | `settle` | doing that for every file that may have changed |
//! | `likeness` | which created files are removed ones with an edit |
//! | `record` | making changes of the history from it |
//! | `report` | the result |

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
    /// The session, or the lack of one.
    pub caller: &'a Caller,
    /// Its note and its policy.
    pub terms: &'a Terms,
    /// The stamps that it has in memory.
    pub stamps: &'a [(Key, Stamp)],
}

/// The result of a command, and the stamps that its session has to set or clear.
pub type Ended = (CommandResult, Vec<(Key, Option<Stamp>)>);

/// The half before the command. `None` if another half is running, so that it has to be tried again.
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
        // A host that is about to write a file could erase what the command does to it.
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
        // Read before the files, so that a change in between is among the later ones.
        newest: store.newest_change()?,
        roots: engine.disk.roots.all().iter().map(|root| Name::of(root)).collect(),
        reach,
        read: runner.stamps.iter().map(|(key, _)| Name::of(key.path())).collect(),
    };
    let snapshot = Snapshot::take(engine, store, &register, &command);
    let added = snapshot.and_then(|snapshot| register.add(&command, &snapshot));
    if let Some(life) = added.inspect_err(|_| register.remove(&command))? {
        // If this process is killed, an undo must not take an older change for the newest.
        let note = runner.caller.lasting_name().map(|name| Unrecorded::note(&engine.disk, name));
        engine.commands.lock().insert(command.name, (life, note));
    }
    Ok(Some(BegunCommand { id, notices: engine.store_notice().into_iter().collect(), folders }))
}

fn paths(names: &BTreeSet<Name>) -> Vec<PathBuf> {
    names.iter().map(|it| it.path().into()).collect()
}

/// The half after the command. `None` as for [`begin`].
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
    // After a failure it stays, to be ended again or to expire.
    let ended = settle::settle(engine, &register, &command, Some(runner));
    let mut ended = ended.inspect_err(|_| runner.caller.note_unrecorded(engine))?;
    (ended.0.viewed, ended.0.folders) =
        (paths(&command.reach.viewed), paths(&command.reach.folders));
    register.remove(&command);
    // This command is recorded, whatever becomes of the others.
    let _ = expire(engine, &register, |_| false);
    Ok(Some(ended))
}

/// Lets the session's guarded commands expire now, as their ends will not come. `None` as for
/// [`begin`].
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

/// Records with no author what was changed during the commands that nobody will end.
fn expire(engine: &Engine, register: &Register, is_given_up: impl Fn(&Open) -> bool) -> Result<()> {
    for command in register.commands()? {
        let is_over = is_given_up(&command) || register.has_expired(&command);
        if is_over && command.is_inside(engine) {
            // One that cannot be recorded must not stop all later commands.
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
