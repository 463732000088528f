//! Standard input and output, driven by the event loop.
//!
//! tokio's own handles pass every read and write to another thread, which costs more than a small
//! edit. MCP clients give a server pipes, or sockets if they run on Node.js, and the event loop can
//! poll both directly.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::fs::{FileType, OFlags, fcntl_getfl, fcntl_setfl, fstat};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::UnixStream;
use tokio::net::unix::pipe;

pub type Input = Box<dyn AsyncRead + Send + Unpin>;
pub type Output = Box<dyn AsyncWrite + Send + Unpin>;

/// Restores the streams' blocking modes when it is dropped, because a shell may share the streams
/// with its next command.
pub struct Modes {
    input: OFlags,
    output: OFlags,
}

impl Drop for Modes {
    fn drop(&mut self) {
        let _ = fcntl_setfl(io::stdin(), self.input);
        let _ = fcntl_setfl(io::stdout(), self.output);
    }
}

pub fn open() -> io::Result<(Input, Output, Modes)> {
    let modes = Modes { input: fcntl_getfl(io::stdin())?, output: fcntl_getfl(io::stdout())? };
    let input: Input = match duplicate(io::stdin().as_fd())? {
        (FileType::Fifo, fd) => Box::new(pipe::Receiver::from_owned_fd(fd)?),
        (FileType::Socket, fd) => Box::new(socket(fd)?),
        _ => Box::new(tokio::io::stdin()),
    };
    let output: Output = match duplicate(io::stdout().as_fd())? {
        (FileType::Fifo, fd) => Box::new(pipe::Sender::from_owned_fd(fd)?),
        (FileType::Socket, fd) => Box::new(socket(fd)?),
        _ => Box::new(tokio::io::stdout()),
    };
    Ok((input, output, modes))
}

/// Standard input as a file, which can tell its size.
pub fn input_file() -> io::Result<std::fs::File> {
    Ok(io::stdin().as_fd().try_clone_to_owned()?.into())
}

fn duplicate(fd: BorrowedFd<'_>) -> io::Result<(FileType, OwnedFd)> {
    Ok((FileType::from_raw_mode(fstat(fd)?.st_mode), fd.try_clone_to_owned()?))
}

fn socket(fd: OwnedFd) -> io::Result<UnixStream> {
    let socket = std::os::unix::net::UnixStream::from(fd);
    socket.set_nonblocking(true)?;
    UnixStream::from_std(socket)
}
