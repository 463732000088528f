//! File systems that fold names, make up owners, or are shared between hosts.
//!
//! `FILEWARD_TEST_MOUNTS=A:B` names two mounts of one file system to test, as `vm.sh` does.

mod changes;
mod spellings;
mod volume;

use std::path::Path;

use fileward_tests::{Client, Root, Run, error_code, sh};
use serde_json::json;

fn patch(root: &Root, body: &str) -> Run {
    root.pipe(format!("*** Begin Patch\n{body}\n*** End Patch\n"), &["--session", "ann", "patch"])
}

/// The files as their folders list them, but for git's and fileward's folders.
fn listing(root: &Root) -> String {
    // NFS and FUSE keep a removed file under such a name until its last close has arrived.
    let skipped = "-name .git -o -name .fileward -o -name '.nfs*' -o -name '.fuse_hidden*'";
    let names = sh(root, &format!("find . \\( {skipped} \\) -prune -o -type f -print"));
    let mut names: Vec<_> = names.lines().map(|name| &name[2..]).collect();
    names.sort_unstable();
    names.join(" ")
}

/// Runs a server for each folder and path, which all add `count` lines before the line `<end>`
/// at once. Asserts that the file has them all.
fn race(root: &Root, agents: &[(&Path, &str)], count: usize) {
    let agent = |agent: usize, folder: &Path, path: &str| {
        let mut server = root.command(&["--no-read-check", "mcp"]);
        server.current_dir(folder);
        let mut client = Client::connect(server);
        for n in 0..count {
            let edit = json!({"old_string": "<end>", "new_string": format!("{agent}-{n}\n<end>")});
            let result = client.call("edit", json!({"path": path, "edits": [edit]}));
            assert_eq!(error_code(&result), None, "{result}");
        }
        client.close();
    };
    std::thread::scope(|scope| {
        for (n, (folder, path)) in agents.iter().enumerate() {
            scope.spawn(move || agent(n, folder, path));
        }
    });
    let text = root.run(&["read", agents[0].1]).exits(0).stdout;
    let mut lines: Vec<_> = text.lines().filter(|line| *line != "<end>").collect();
    let turns = lines.chunk_by(|a, b| a[..1] == b[..1]).count();
    assert_eq!(lines.len(), agents.len() * count, "edits were lost or repeated");
    lines.sort_unstable();
    lines.dedup();
    assert_eq!(lines.len(), agents.len() * count, "edits were lost");
    println!("{} edits and none lost, with {turns} changes of author", lines.len());
}
