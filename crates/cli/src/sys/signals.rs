//! The signals that ask a process to end, for commands that have something to finish first.

use std::io;
use std::os::unix::process::ExitStatusExt;

use rustix::process::{Pid, Signal, getpgrp, kill_process};
use rustix::termios::tcgetpgrp;
use tokio::process::Child;
use tokio::signal::unix::{self, SignalKind};

/// Once this exists, `SIGINT` and `SIGTERM` no longer end the process by themselves.
pub struct Signals {
    interrupt: unix::Signal,
    terminate: unix::Signal,
}

impl Signals {
    pub fn catch() -> io::Result<Self> {
        Ok(Self {
            interrupt: unix::signal(SignalKind::interrupt())?,
            terminate: unix::signal(SignalKind::terminate())?,
        })
    }

    pub async fn next(&mut self) -> Signal {
        tokio::select! {
            _ = self.interrupt.recv() => Signal::INT,
            _ = self.terminate.recv() => Signal::TERM,
        }
    }
}

/// The exit status by which shells report that `signal` ended a process.
pub fn exit_status(signal: i32) -> u8 {
    128u8.saturating_add(signal as u8)
}

/// Waits for a child and passes the signals on to it, so that this process outlasts it. Gives its
/// exit status as a shell would.
pub async fn wait_for(mut child: Child, mut signals: Signals) -> io::Result<u8> {
    loop {
        tokio::select! {
            status = child.wait() => {
                let status = status?;
                let code = status.code().map(|code| code as u8);
                return Ok(code.or(status.signal().map(exit_status)).unwrap_or(1));
            }
            signal = signals.next() => {
                let pid = child.id().and_then(|id| Pid::from_raw(id as i32));
                if let Some(pid) = pid && !child_got_it_too(signal) {
                    // A child that cannot be signalled is simply waited for.
                    let _ = kill_process(pid, signal);
                }
            }
        }
    }
}

/// Ctrl-C reaches every process in the terminal's foreground, and many programs take a second one
/// as the order to skip their clean-up.
fn child_got_it_too(signal: Signal) -> bool {
    signal == Signal::INT
        && std::fs::File::open("/dev/tty").is_ok_and(|tty| tcgetpgrp(tty) == Ok(getpgrp()))
}
