//! Derives a session name for each agent of a host, and finds that name again when the agent runs
//! fileward from its shell.

use std::env;

use fileward::{Error, Fileward, Result};

use crate::args::SESSION_VARIABLE;
use crate::host::Host;
use crate::sys::process;

/// The session name of an agent, such as `claude-3fa2c1`, or `claude-3fa2c1-09be` for a sub-agent.
pub fn of(host: Host, session: &str, agent: Option<&str>) -> String {
    let digits = |id: &str, count| blake3::hash(id.as_bytes()).to_hex()[..count].to_owned();
    let name = format!("{}-{}", host.command(), digits(session, 6));
    match agent.filter(|it| *it != session) {
        Some(agent) => format!("{name}-{}", digits(agent, 4)),
        None => name,
    }
}

pub fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|it| !it.is_empty())
}

/// The session of the agent whose shell this process runs in, if `init` has set up its host.
///
/// A host that was started from another host's shell has the environment variables of both. In that
/// case the most recently begun command belongs to the inner host, so that one is chosen.
pub fn of_this_shell(ward: &Fileward) -> Result<Option<String>> {
    let from_variables = |host, session, agent: Option<&str>| {
        Some(of(host, &variable(session)?, agent.and_then(variable).as_deref()))
    };
    let claude = from_variables(Host::Claude, "CLAUDE_CODE_SESSION_ID", None);
    let named = [
        from_variables(Host::Codex, "CODEX_SESSION_ID", Some("CODEX_THREAD_ID")),
        from_variables(Host::Pi, "PI_SESSION_ID", None),
        claude.clone(),
    ];
    let is_gemini = variable("GEMINI_CLI").is_some();
    if !is_gemini && named.iter().all(Option::is_none) {
        return Ok(None);
    }

    // Gemini CLI gives its shell no id, and Claude Code gives a sub-agent's shell its parent's.
    let ancestors = if is_gemini { process::ancestors() } else { Vec::new() };
    let is_above = |session: &str| {
        let host = ward.presence(session).and_then(|it| it.process);
        session.starts_with(Host::Gemini.command())
            && host.is_some_and(|it| ancestors.contains(&it))
    };
    let is_of_claude = |session: &str| claude.as_ref().is_some_and(|it| session.starts_with(it));
    let mut commands = ward.commands_under_way();
    commands.retain(|(session, _)| {
        named.iter().flatten().any(|it| it == session) || is_of_claude(session) || is_above(session)
    });
    let session = match commands.first() {
        Some((session, _)) if is_of_claude(session) => {
            commands.retain(|it| is_of_claude(&it.0));
            Some(caller(&commands, &Vec::from_iter(env::args().skip(1)))?)
        }
        Some((session, _)) => Some(session.clone()),
        // No command is open, so this process was left running in the background by an earlier one.
        None => named.into_iter().flatten().find(|it| ward.presence(it).is_some()),
    };
    // `FILEWARD_SESSION` wins, unless the host itself was started with that value. All of the
    // host's agents would then inherit it and share one session.
    let given = variable(SESSION_VARIABLE);
    Ok(session.filter(|it| {
        given.is_none() || ward.presence(it).is_some_and(|it| it.inherited_name == given)
    }))
}

/// Picks the session that has called fileward with `arguments`. `commands` holds the session and
/// the command line of each open command.
fn caller(commands: &[(String, String)], arguments: &[String]) -> Result<String> {
    let only = |fits: &dyn Fn(&str) -> bool| {
        let mut sessions = commands.iter().filter(|it| fits(&it.1)).map(|it| &it.0);
        let first = sessions.next()?;
        sessions.all(|it| it == first).then(|| first.clone())
    };
    let names_us = |line: &str| line.contains("fileward");
    only(&|_| true)
        .or_else(|| only(&names_us))
        .or_else(|| only(&|line| names_us(line) && arguments.iter().all(|it| line.contains(it))))
        .ok_or_else(|| {
            Error::invalid(
                "Several agents of this host are running commands, and it is not clear which of \
                 them this is. Run the command again in a moment, or pass --session.",
            )
        })
}
