//! The completion scripts and the man page, which are generated from the command line's definition.

use std::io;

use clap::CommandFactory;
use clap_complete::Shell;

use super::{Cli, definition};

pub fn completions(shell: Shell) -> String {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut definition(), "fileward", &mut script);
    String::from_utf8_lossy(&script).into_owned()
}

/// Renders one man page with the global options, and then a section for each command.
pub fn man_page() -> io::Result<String> {
    let mut page = Vec::new();
    let definition = definition();
    clap_mangen::Man::new(definition.clone()).render(&mut page)?;
    for command in Cli::command().get_subcommands() {
        let name = command.get_name();
        let man = clap_mangen::Man::new(command.clone().bin_name(format!("fileward {name}")));
        let mut section = Vec::new();
        man.render_synopsis_section(&mut section)?;
        man.render_options_section(&mut section)?;
        let section = String::from_utf8_lossy(&section)
            .replace(".SH SYNOPSIS", &format!(".SH \"FILEWARD {}\"", name.to_uppercase()))
            .replace(".SH OPTIONS\n", "");
        page.extend(section.into_bytes());
    }
    Ok(String::from_utf8_lossy(&page).into_owned())
}
