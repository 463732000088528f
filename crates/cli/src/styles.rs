//! How sessions, ids and times look on a terminal.

use std::time::SystemTime;

use anstyle::{AnsiColor, Style};

pub const ID: Style = AnsiColor::Yellow.on_default();
pub const DIM: Style = Style::new().dimmed();

/// The colour of a session. It comes from the name's hash, so that it is the same in every list.
pub fn of_session(name: Option<&str>) -> Style {
    use AnsiColor::*;
    const COLOURS: [AnsiColor; 8] =
        [Cyan, Magenta, Green, Blue, BrightCyan, BrightMagenta, BrightGreen, BrightBlue];
    let colour = |name: &str| {
        COLOURS[usize::from(blake3::hash(name.as_bytes()).as_bytes()[0]) % COLOURS.len()]
    };
    name.map_or(DIM, |name| colour(name).on_default())
}

/// An RFC 3339 time as its distance from now, such as "5 min ago".
pub fn ago(time: &str) -> String {
    let then = humantime::parse_rfc3339(time).unwrap_or(SystemTime::UNIX_EPOCH);
    match then.elapsed().unwrap_or_default().as_secs() {
        0 => "just now".into(),
        seconds @ ..60 => format!("{seconds} s ago"),
        seconds @ ..3600 => format!("{} min ago", seconds / 60),
        seconds @ ..172_800 => format!("{} h ago", seconds / 3600),
        seconds => format!("{} d ago", seconds / 86_400),
    }
}
