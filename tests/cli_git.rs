//! Diffs that pass between git and fileward, and paths in repositories with several worktrees.

use std::fs;

use fileward_tests::{Client, Root, error_code, sh};
use serde_json::json;

const GIT: &str = "export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1; git() {
    command git -c user.name=t -c user.email=t@example.com \"$@\"; }; set -e\n";

/// Every kind of change that a diff can carry, made in the current folder.
const CHANGES: &str = r#"
    sed -i 's/^5$/five/; s/^18$/&\n18.5/' lines
    printf 'a\r\nB\r\n' > crlf; printf 'a\nb\n' > converted; printf 'a\rB\r' > cr
    printf '\357\273\277A\nb\n' > bom; printf 'a\n' > unended; printf 'a\nb' > ended
    printf 'a\r\nb' > 'new "é" file'; : > empty; printf x > tool; chmod +x tool script
    rm gone; mv old 'new name'; echo 31 >> 'new name'
"#;

/// A repository with one commit of the files that [`CHANGES`] works on, in `folder`.
fn repository(folder: &str) -> Root {
    let root = Root::with(&[]);
    let files = r"seq 20 > lines; seq 30 > old; echo g > gone; echo s > script; printf a > unended
        printf 'a\r\nb\r\n' | tee crlf > converted; printf 'a\rb\r' > cr; printf 'a\nb\n' > ended
        printf '\357\273\277a\nb\n' > bom";
    git(
        &root,
        &format!(
            "git init -q; mkdir -p {folder}; cd {folder}; {files}; git add .; git commit -qm one"
        ),
    );
    root
}

fn git(root: &Root, script: &str) -> String {
    sh(root, &[GIT, script].concat())
}

/// Lists the work tree with its modes and hashes, and then puts it back as it was committed.
fn take_tree(root: &Root) -> String {
    git(root, "git add -A; git ls-files --stage; git reset -q --hard")
}

#[test]
fn diffs_pass_between_git_and_fileward_wherever_the_root_is() {
    for (folder, root_option, current) in
        [(".", ".", "."), ("sub", ".", "sub"), ("sub", "..", "sub")]
    {
        let root = repository(folder);
        let show = "git add -A; git diff --cached -M > ../by-git; git commit -qm two
            git format-patch -1 -U0 --stdout > ../by-mail; git reset -q HEAD~";
        git(&root, &format!("(cd {folder}; {CHANGES}); {show}"));
        let expected = take_tree(&root);
        let saved = |name: &str| root.path().with_file_name(name).display().to_string();
        let apply = |name: &str| {
            let mut command = root.command(&["--root", root_option, "patch", &saved(name)]);
            let output = command.current_dir(root.path().join(current)).output().unwrap();
            let printed = fileward_tests::Run::from(output).exits(0).stdout;
            assert_eq!(take_tree(&root), expected, "{name} in {current}");
            printed
        };
        apply("by-mail");
        fs::write(saved("by-fileward"), apply("by-git")).unwrap();
        apply("by-fileward");
        for place in [".", current] {
            git(&root, &format!("cd {place}; git apply {} 2>&1", saved("by-fileward")));
            assert_eq!(take_tree(&root), expected, "git apply in {place}");
        }
    }
}

#[test]
fn a_server_with_no_root_takes_no_relative_path_while_there_are_other_worktrees() {
    let root = repository(".");
    let read = |arguments: &[&str], path: String| {
        let mut client = Client::connect(root.command(arguments));
        error_code(&client.call("read", json!({"path": path}))).map(String::from)
    };
    git(&root, "git worktree add -q ../other");
    assert_eq!(read(&["mcp"], "lines".into()).as_deref(), Some("invalid_request"));
    assert_eq!(read(&["mcp"], root.path().join("lines").display().to_string()), None);
    assert_eq!(read(&["mcp", "--root", "."], "lines".into()), None);
    git(&root, "rm -r ../other");
    assert_eq!(read(&["mcp"], "lines".into()), None);
}
