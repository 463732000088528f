//! Catches the signals that ask a process to end, for commands that must finish something first.

use std::future::poll_fn;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::task::Poll;

use rustix::process::{Pid, Signal, getpgrp, getpid, kill_process};
use rustix::termios::tcgetpgrp;
use tokio::process::Child;
use tokio::signal::unix::{self, SignalKind};

/// Once this exists, `SIGINT`, `SIGTERM` and `SIGHUP` no longer end the process by themselves.
pub struct Signals(Vec<(Signal, unix::Signal)>);

impl Signals {
    pub fn catch() -> io::Result<Self> {
        // Under `nohup`, the process and its children are meant to miss a hang-up.
        let wanted = [Signal::INT, Signal::TERM]
            .into_iter()
            .chain(Some(Signal::HUP).filter(|it| !is_ignored(*it)));
        let caught =
            wanted.map(|signal| Ok((signal, unix::signal(SignalKind::from_raw(signal.as_raw()))?)));
        caught.collect::<io::Result<_>>().map(Self)
    }

    pub async fn next(&mut self) -> Signal {
        poll_fn(|context| {
            let came = self.0.iter_mut().find_map(|(signal, stream)| {
                stream.poll_recv(context).is_ready().then_some(*signal)
            });
            came.map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }

    /// Runs `work` to its end, and returns its outcome with any signal that arrived meanwhile. The
    /// first signal calls `hurry`. A second one ends the process at once.
    pub async fn outlast<T>(
        &mut self,
        mut work: impl Future<Output = T> + Unpin,
        hurry: impl FnOnce(),
    ) -> (T, Option<Signal>) {
        let first = tokio::select! {
            biased;
            signal = self.next() => signal,
            outcome = &mut work => return (outcome, None),
        };
        hurry();
        tokio::select! {
            outcome = work => (outcome, Some(first)),
            second = self.next() => self.end_process(second),
        }
    }

    /// Lets the signals end the process again. They cannot be caught a second time.
    #[allow(unsafe_code, reason = "tokio never takes its handlers back")]
    pub fn restore(&self) {
        for (signal, _) in &self.0 {
            // SAFETY: the default action runs no code of this process.
            unsafe { libc::signal(signal.as_raw(), libc::SIG_DFL) };
        }
    }

    /// Kills the process with `signal`. A shell stops its script only if a command died of the
    /// signal, and not if it merely exited.
    pub fn end_process(&self, signal: Signal) -> ! {
        self.restore();
        let _ = kill_process(getpid(), signal);
        std::process::exit(exit_status(signal.as_raw()).into())
    }
}

#[allow(unsafe_code, reason = "neither tokio nor rustix can ask for a signal's action")]
fn is_ignored(signal: Signal) -> bool {
    // SAFETY: all zeros are a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal.as_raw(), std::ptr::null(), &raw mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}

/// The exit status by which shells report that `signal` ended a process.
pub fn exit_status(signal: i32) -> u8 {
    128u8.saturating_add(signal as u8)
}

/// Waits for a child, and forwards signals to it so that this process ends after it. Returns the
/// child's exit status as a shell would report it.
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

/// Whether the child has received `signal` already, as Ctrl-C reaches every process in the
/// terminal's foreground. It must not be sent twice, because many programs skip their clean-up on a
/// second Ctrl-C.
fn child_got_it_too(signal: Signal) -> bool {
    signal == Signal::INT
        && std::fs::File::open("/dev/tty").is_ok_and(|tty| tcgetpgrp(tty) == Ok(getpgrp()))
}
