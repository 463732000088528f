//! `fileward watch`: prints changes as they happen.

use anstyle::Style;
use fileward::{Fileward, Result, WatchRequest};
use futures_util::StreamExt;

use crate::args::Watch;
use crate::output::Output;
use crate::sys::reader;

/// Prints events until the reader goes away. Signals are not caught, because there is nothing to
/// finish first.
pub async fn run(watch: Watch, ward: &Fileward, output: Output) -> Result<()> {
    let mut request = WatchRequest::new().only_read(watch.only_read).outside(watch.outside);
    request.after = watch.after;
    let mut events = ward.watch(request).await?;
    output.hint("Watching for changes. Ctrl-C ends it.");
    let mut reader_left = std::pin::pin!(reader::left());
    loop {
        let event = tokio::select! {
            biased;
            () = &mut reader_left => None,
            event = events.next() => event,
        };
        let Some(event) = event else { return Ok(()) };
        // Escape line breaks even in a pipe, so that a file name cannot pose as another event.
        let line = event.to_string().replace('\n', "\\n");
        // Print on another thread, because a slow reader blocks the write and the actors run on
        // this one.
        let print = move || output.result(&event, |_| output.line(&line, Style::new()));
        tokio::task::spawn_blocking(print).await.map_err(std::io::Error::from)??;
    }
}
