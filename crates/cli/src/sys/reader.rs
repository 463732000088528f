//! Detects that the reader of standard output has gone, without writing to it.

use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};

const INTERVAL: Duration = Duration::from_millis(250);

/// Waits until the other end of the pipe, socket or terminal is closed. For a file, that is never.
pub async fn left() {
    while !has_left() {
        tokio::time::sleep(INTERVAL).await;
    }
}

fn has_left() -> bool {
    let stdout = std::io::stdout();
    let mut polled = [PollFd::new(&stdout, PollFlags::OUT)];
    poll(&mut polled, Some(&Timespec::default())).is_ok()
        && polled[0].revents().intersects(PollFlags::ERR | PollFlags::HUP)
}
