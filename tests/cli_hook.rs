//! `fileward hook`, with the test in the place of the hosts. `tests/hosts` has the real ones.

use std::cell::Cell;
use std::process::Stdio;

use fileward_tests::{Root, Run, sh};
use serde_json::{Value, json};

const TEXT: &str = "one\ntwo\nthree\nfour\nfive\nsix\nseven\n";

fn repository() -> Root {
    let root = Root::with(&[("f", TEXT), ("sub/g", "g\n")]);
    sh(&root, "git init -q && git config user.name t && git config user.email t@t");
    sh(&root, "git add . && git commit -qm first");
    root
}

/// An agent of a host with hooks. It says what Claude Code or Codex would.
struct Agent<'a> {
    root: &'a Root,
    host: &'static str,
    ids: Value,
    calls: Cell<u32>,
}

/// A tool call between its two hooks.
struct Call<'a>(&'a Agent<'a>, Value);

impl<'a> Agent<'a> {
    fn new(root: &'a Root, host: &'static str, id: &str) -> Self {
        Self { root, host, ids: json!({ "session_id": id }), calls: Cell::new(0) }
    }

    fn event(&self, name: &str, mut payload: Value) -> Value {
        (payload["hook_event_name"], payload["cwd"]) = (name.into(), json!(self.root.path()));
        payload.as_object_mut().unwrap().extend(self.ids.as_object().unwrap().clone());
        self.root.pipe(payload.to_string(), &["hook", self.host, "--pid", ""]).exits(0).json()
    }

    /// The call, or the reason why it is refused.
    fn begin(&'a self, tool: &str, input: Value) -> Result<Call<'a>, String> {
        let id = self.calls.replace(self.calls.get() + 1).to_string();
        let payload = json!({ "tool_name": tool, "tool_input": input, "tool_use_id": id });
        let answer = self.event("PreToolUse", payload.clone());
        match answer["hookSpecificOutput"]["permissionDecisionReason"].as_str() {
            Some(reason) => Err(reason.into()),
            // Anything more could skip the host's permission check.
            None if answer == json!({}) => Ok(Call(self, payload)),
            None => panic!("{answer}"),
        }
    }

    fn saw(&self, path: &str, first_line: u64, text: &str) -> String {
        let response = json!({ "file": { "content": text, "startLine": first_line } });
        let input = json!({ "file_path": path });
        Call(self, json!({ "tool_name": "Read", "tool_input": input, "tool_response": response }))
            .end()
    }

    fn read(&self, path: &str) -> String {
        self.saw(path, 1, &self.root.read(path))
    }

    fn begin_edit(&'a self, path: &str, old: &str, new: &str) -> Result<Call<'a>, String> {
        self.begin("Edit", json!({ "file_path": path, "old_string": old, "new_string": new }))
    }

    fn edit(&'a self, path: &str, old: &str, new: &str) -> Result<String, String> {
        let call = self.begin_edit(path, old, new)?;
        self.root.write(path, self.root.read(path).replacen(old, new, 1));
        Ok(call.end())
    }

    fn begin_write(&'a self, path: &str, content: &str) -> Result<Call<'a>, String> {
        self.begin("Write", json!({ "file_path": path, "content": content }))
    }

    fn write(&'a self, path: &str, content: &str) -> Result<String, String> {
        let call = self.begin_write(path, content)?;
        self.root.write(path, content);
        Ok(call.end())
    }

    /// `script` does what the host would.
    fn patch(&'a self, body: &str, script: &str) -> Result<String, String> {
        let patch = format!("*** Begin Patch\n{body}\n*** End Patch\n");
        let call = self.begin("apply_patch", json!({ "command": patch }))?;
        sh(self.root, script);
        Ok(call.end())
    }

    fn begin_shell(&'a self, line: &str) -> Result<Call<'a>, String> {
        self.begin("Bash", json!({ "command": line }))
    }

    fn shell(&'a self, line: &str) -> Result<String, String> {
        let mut call = self.begin_shell(line)?;
        let output = sh(self.root, line);
        call.1["tool_response"] =
            if self.host == "codex" { output.into() } else { json!({ "stdout": output }) };
        Ok(call.end())
    }

    /// Runs fileward as the agent's shell would.
    fn run(&self, arguments: &[&str]) -> Run {
        let id = self.ids["session_id"].as_str().unwrap();
        self.root.command(arguments).env("CLAUDE_CODE_SESSION_ID", id).output().unwrap().into()
    }
}

impl Call<'_> {
    /// What the model is told.
    fn end(self) -> String {
        let answer = self.0.event("PostToolUse", self.1);
        assert_eq!(answer["systemMessage"], Value::Null);
        answer["hookSpecificOutput"]["additionalContext"].as_str().unwrap_or_default().into()
    }
}

fn pair(root: &Root) -> [Agent<'_>; 2] {
    ["ann", "bob"].map(|id| Agent::new(root, "claude", id))
}

/// The oldest first.
fn authors(root: &Root) -> Vec<String> {
    let history = root.run(&["history", "--json"]).json();
    let changes = history["changes"].as_array().unwrap().iter().rev();
    changes.map(|it| it["by"].as_str().unwrap_or("-").into()).collect()
}

/// The lines that a session's uncommitted work adds and removes.
fn work(root: &Root, session: &str) -> String {
    let diff = root.run(&["--session", session, "diff"]).exits(0).stdout;
    let is_change = |it: &&str| it.starts_with(['+', '-']) && !it[1..].starts_with(['+', '-']);
    diff.lines().filter(is_change).collect::<Vec<_>>().join(" ")
}

fn leftovers(root: &Root) -> String {
    sh(root, "find . -name '.fileward-*' -o -path '*/leases/*' -o -name '*.open'")
}

/// Does what the passing of time would.
fn end_leases(root: &Root) {
    sh(root, "rm .fileward-*.turn");
}

#[test]
fn edits_need_no_read_and_are_recorded_under_short_names() {
    let root = repository();
    let [ann, mut helper] = [(); 2].map(|()| Agent::new(&root, "claude", "ann"));
    helper.ids["agent_id"] = "helper".into();
    assert_eq!(ann.edit("f", "one", "ONE").unwrap(), "");
    helper.edit("f", "seven", "SEVEN").unwrap();
    assert!(ann.write("new/deep/h", "h\n").unwrap().contains("f was changed by"));

    let names = authors(&root);
    assert!(names[0].starts_with("claude-") && names[0].len() == 13, "{names:?}");
    assert!(names[1].starts_with(&names[0]) && names[1].len() == 18, "{names:?}");
    assert_eq!([work(&root, &names[0]), work(&root, &names[1])], ["-one +ONE +h", "-seven +SEVEN"]);
    assert_eq!(leftovers(&root), "");
}

#[test]
fn a_write_needs_all_of_the_file_as_it_is() {
    let root = repository();
    let [ann, bob] = pair(&root);
    assert!(ann.write("f", "mine\n").unwrap_err().contains("not_read"));
    // A line that the host has cut, and a file that changed before the hook ran.
    for shown in [TEXT.replace("four", "fo... [truncated]"), TEXT.replace("seven\n", "")] {
        ann.saw("f", 1, &shown);
        assert!(ann.write("f", "mine\n").unwrap_err().contains("partial_read"));
    }
    ann.saw("f", 7, "seven");
    bob.edit("f", "two", "TWO").unwrap();
    let refusal = ann.write("f", "mine\n").unwrap_err();
    assert!(refusal.contains("+TWO") && refusal.contains(&authors(&root)[0]), "{refusal}");
    assert!(!refusal.contains("version"), "{refusal}");

    ann.read("f");
    ann.write("f", "mine\n").unwrap();
    ann.write("f", "mine again\n").unwrap();
}

#[test]
fn an_edit_of_lines_that_another_has_changed_is_refused() {
    let root = repository();
    let [ann, bob] = pair(&root);
    ann.read("f");
    bob.edit("f", "two", "two, says Bob").unwrap();
    assert!(ann.edit("f", "two\nthree", "2\n3").unwrap_err().contains("conflict"));
    assert!(ann.edit("f", "seven", "7").unwrap().contains("f was changed by claude-"));
}

#[test]
fn only_a_host_that_has_read_the_file_may_match_loosely_or_hear_its_lines() {
    let root = Root::with(&[(".env", "TOKEN=secret value\n")]);
    let ann = Agent::new(&root, "claude", "ann");
    ann.begin_shell("cat .env").unwrap().end();
    let refusal = ann.begin_edit(".env", "TOKEN=some value", "x").err().unwrap();
    assert!(refusal.contains("no_match") && !refusal.contains("secret"), "{refusal}");

    ann.read(".env");
    let call = ann.begin_edit(".env", "TOKEN=some value", "x").unwrap();
    root.write(".env", "x\n");
    call.end();
    assert_eq!(work(&root, &authors(&root)[0]), "-TOKEN=secret value +x");
}

#[test]
fn a_lease_keeps_other_sessions_off_until_it_ends_by_itself() {
    let root = repository();
    let [ann, _] = pair(&root);
    let _turned_down = ann.begin_edit("f", "one", "ONE").unwrap();
    let edit = ["--no-read-check", "edit", "f", "--old=two", "--new=TWO"];
    root.run(&[&["--wait=50ms"], &edit[..]].concat()).exits(1).says("busy");
    root.run(&edit).exits(0);
    assert_eq!(authors(&root), ["-"]);
}

#[test]
fn the_end_of_a_turn_clears_away_what_was_turned_down() {
    let root = repository();
    let [ann, _] = pair(&root);
    let _calls = [ann.begin_write("new/deep/h", "h\n"), ann.begin_shell("rm f")];
    assert_eq!(ann.event("Stop", json!({})), json!({}));
    assert_eq!(leftovers(&root), "");
    assert!(!root.path().join("new").exists());
}

#[test]
fn what_a_late_write_erases_comes_back() {
    for (line, kept) in [("seven", "ONE two three four five six BOB"), ("one", "BOB two")] {
        let root = repository();
        let [ann, bob] = pair(&root);
        ann.read("f");
        let mine = TEXT.replace("one", "ONE");
        let call = ann.begin_write("f", &mine).unwrap();
        end_leases(&root);
        bob.edit("f", line, "BOB").unwrap();
        root.write("f", &mine);
        let told = call.end();

        assert!(root.read("f").replace('\n', " ").starts_with(kept), "{}", root.read("f"));
        assert!(told.contains(if line == "one" { "TAKEN BACK" } else { "both changes" }), "{told}");
        assert_eq!(work(&root, &authors(&root)[0]), format!("-{line} +BOB"));
        assert_eq!(authors(&root).len(), if line == "one" { 1 } else { 2 });
    }
}

#[test]
fn a_late_edit_is_recorded_without_the_change_that_came_first() {
    let root = repository();
    let [ann, bob] = pair(&root);
    let call = ann.begin_edit("f", "one", "ONE").unwrap();
    end_leases(&root);
    bob.edit("f", "seven", "SEVEN").unwrap();
    root.write("f", root.read("f").replace("one", "ONE"));
    call.end();
    assert_eq!(work(&root, &authors(&root)[1]), "-one +ONE");
}

#[test]
fn a_failed_tool_is_not_given_what_a_person_saved_meanwhile() {
    let root = repository();
    let [ann, _] = pair(&root);
    let call = ann.begin_edit("f", "one", "ONE").unwrap();
    root.write("f", "a person's\n");
    ann.event("PostToolUseFailure", call.1);
    assert_eq!((authors(&root).len(), &*leftovers(&root)), (0, ""));
}

#[test]
fn agents_that_race_lose_nothing() {
    let lines: String = (0..40).map(|line| format!("line {line};\n")).collect();
    let root = Root::with(&[("f", &lines)]);
    std::thread::scope(|scope| {
        for first in 0..4 {
            let root = &root;
            scope.spawn(move || {
                let agent = Agent::new(root, "claude", &first.to_string());
                for line in (first..40).step_by(4) {
                    let (old, new) = (format!("line {line};"), format!("done {line};"));
                    let call = agent.begin_edit("f", &old, &new).unwrap();
                    let text = root.read("f");
                    // A host takes a while between its read and its write.
                    sh(root, "true");
                    root.write("f", text.replace(&old, &new));
                    assert!(!call.end().contains("while your change waited"));
                }
            });
        }
    });
    assert_eq!(root.read("f"), lines.replace("line", "done"));
    assert_eq!(authors(&root).len(), 40);
}

#[test]
fn a_patch_rests_on_its_context_and_replaces_no_file_unseen() {
    let root = repository();
    let ann = Agent::new(&root, "codex", "ann");
    let refused = |body| ann.patch(body, "false").unwrap_err();
    assert!(refused("*** Add File: f\n+mine").contains("exists"));
    assert!(refused("*** Delete File: f").contains("not_read"));
    assert!(refused("*** Update File: f\n@@\n-eight\n+8").contains("no_match"));
    assert!(refused("*** Update File: f\n*** Move to: sub/g\n@@\n-one\n+1").contains("exists"));

    let outside = Root::with(&[]);
    let (body, script) = (
        "*** Update File: f\n*** Move to: e\n@@\n-one\n+1\n*** Delete File: sub/g",
        "sed s/one/1/ f > e && rm f sub/g",
    );
    ann.shell("cat sub/g").unwrap();
    ann.patch(&format!("{body}\n*** Add File: {}/x\n+x", outside.path().display()), script)
        .unwrap();
    assert_eq!(work(&root, &authors(&root)[0]), "-one +1 -g");
    root.run(&["--session", &authors(&root)[0], "undo"]).exits(0);
    assert_eq!(sh(&root, "git status --short"), "");
}

#[test]
fn commands_are_recorded_and_bring_the_news() {
    let root = repository();
    let (ann, bob) = (Agent::new(&root, "codex", "ann"), Agent::new(&root, "claude", "bob"));
    ann.shell("sed -n 1,3p f").unwrap();
    bob.shell("sed -i s/two/TWO/ f").unwrap();
    let name = &authors(&root)[0];
    assert_eq!(ann.shell("true").unwrap(), format!("fileward: f was changed by {name} (line 2)."));
    assert_eq!(ann.shell("true").unwrap(), "");
}

#[test]
fn git_may_not_take_the_work_of_a_live_session() {
    let root = repository();
    let [ann, bob] = pair(&root);
    bob.edit("f", "one", "ONE").unwrap();
    bob.write("sub/new", "new\n").unwrap();
    ann.edit("sub/g", "g", "G").unwrap();
    for (line, advice) in [
        ("git checkout .", "fileward undo"),
        ("cd sub && git restore ../f", "fileward undo"),
        ("git -C sub clean -fd", "fileward undo"),
        ("bash -c 'git stash'", "fileward undo"),
        ("git diff --name-only | xargs git checkout --", "fileward undo"),
        ("git commit -am \"$(cat <<'END'\nA \"quoted\" word\nEND\n)\"", "fileward commit"),
        ("git add sub && git commit -m x", "fileward commit"),
        ("git add -A && git merge --continue", "fileward commit"),
        ("(cd /tmp && ls); git reset --hard", "fileward undo"),
        ("cd sub && cd - && git checkout f", "fileward undo"),
        ("pushd sub; popd; echo \"$(git restore f)\"", "fileward undo"),
        ("cd \"$TOP\" && git checkout f", "git switch"),
    ] {
        let refusal = ann.begin_shell(line).err().expect(line);
        assert!(refusal.contains(advice) && refusal.contains(&authors(&root)[0]), "{refusal}");
    }
    for line in
        ["git -C sub checkout .", "git add f", "git reset -q", "git clean -n", "git stash list"]
    {
        ann.shell(line).expect(line);
    }
    ann.shell("git commit -q --allow-empty -m \"$(cat <<'END'\n1) \"ls -la x\"\nEND\n)\"").unwrap();
    ann.shell("git add f").unwrap();
    assert!(ann.shell("git commit -qm x").is_err());
    bob.event("SessionEnd", json!({}));
    ann.shell("git commit -qm x").unwrap();
}

#[test]
fn what_slips_past_can_be_undone() {
    let root = repository();
    let [ann, bob] = pair(&root);
    root.write("tidy.sh", "git checkout -q .");
    bob.edit("f", "one", "ONE").unwrap();
    let told = ann.shell("sh tidy.sh").unwrap();
    let advice = told.split('`').find_map(|it| it.strip_prefix("fileward ")).expect(&told);
    ann.run(&Vec::from_iter(advice.split(' '))).exits(0);
    assert_eq!(work(&root, &authors(&root)[0]), "-one +ONE");
}

#[test]
fn the_shell_finds_its_session_by_its_open_command() {
    let root = repository();
    let [ann, mut helper] = [(); 2].map(|()| Agent::new(&root, "claude", "ann"));
    helper.ids["agent_id"] = "helper".into();
    // With no hook run, the host's variable means nothing.
    ann.run(&["diff"]).exits(1).says("--session");
    ann.edit("f", "one", "ONE").unwrap();
    helper.edit("f", "seven", "SEVEN").unwrap();

    let _build = ann.begin_shell("make").unwrap();
    let _diff = helper.begin_shell("fileward diff").unwrap();
    assert!(!ann.run(&["diff"]).exits(0).stdout.contains("+ONE"));
    let _commit = ann.begin_shell("fileward commit -m mine").unwrap();
    ann.run(&["commit", "-m", "mine"]).exits(0);
    assert_eq!(sh(&root, "git show HEAD:f"), TEXT.replace("one", "ONE"));
    let _same = ann.begin_shell("fileward diff").unwrap();
    ann.run(&["diff"]).exits(1).says("not clear");
}

#[test]
fn a_plugin_has_fileward_make_the_change() {
    let root = Root::with(&[("f", &TEXT.replace('\n', "\r\n"))]);
    let send = |host, session, event, tool, input: &Value, output: &str| {
        let request = json!({ "event": event, "session": session, "cwd": root.path(), "tool": tool,
            "input": input, "output": output });
        root.pipe(request.to_string(), &["hook", host]).exits(0).json()
    };
    let numbered: String = (1..).zip(TEXT.lines()).map(|(n, it)| format!("{n}: {it}\n")).collect();
    let shown = format!("<path>f</path>\n<content>\n{numbered}\n(End of file)\n</content>");
    send("opencode", "ann", "after", "read", &json!({ "filePath": "f" }), &shown);

    let edit = json!({ "path": "f", "edits": [{ "oldText": "seven", "newText": "SEVEN" }] });
    let preview = send("pi", "bob", "preview", "edit", &edit, "");
    assert!(preview["files"][0]["diff"].as_str().unwrap().contains("+SEVEN"));
    assert!(!root.read("f").contains("SEVEN"));
    send("pi", "bob", "change", "edit", &edit, "");

    let write = json!({ "filePath": "f", "content": TEXT.replace("one", "ONE") });
    let merged = send("opencode", "ann", "change", "write", &write, "");
    assert!(merged["notices"][0].as_str().unwrap().contains("merged"), "{merged}");
    assert_eq!(root.read("f"), "ONE\r\ntwo\r\nthree\r\nfour\r\nfive\r\nsix\r\nSEVEN\r\n");

    let outside = json!({ "path": "../elsewhere", "content": "" });
    assert_eq!(send("pi", "bob", "change", "write", &outside, "")["pass"], true);
}

#[test]
fn what_is_not_understood_or_cannot_be_guarded_goes_ahead() {
    let root = repository();
    let [ann, _] = pair(&root);
    for payload in ["{}", "[]", r#"{"hook_event_name":"preToolUse","tool_name":"Edit"}"#] {
        assert_eq!(root.pipe(payload, &["hook", "claude"]).exits(0).stdout, "{}\n");
    }
    ann.begin("Edit", json!({ "file": 7 })).unwrap();
    ann.begin_write("/outside/the/project", "").unwrap().end();
    // Hosts take the status 2 for a refusal.
    let closed = root.command(&["hook", "claude"]).stdin(Stdio::null()).output().unwrap();
    Run::from(closed).exits(1).says("Cannot read the event of Claude Code");

    let write = json!({ "tool_name": "Write", "tool_input": { "file_path": "f", "content": "" } });
    for damage in ["mkdir -p .git/fileward/store.db", "touch .git/fileward"] {
        sh(&root, &format!("rm -r .git/fileward && {damage}"));
        let answer = ann.event("PreToolUse", write.clone());
        assert!(answer["systemMessage"].as_str().unwrap().contains("not guarding"), "{answer}");
        assert_eq!(answer["hookSpecificOutput"], Value::Null);
    }
}

#[test]
fn a_command_waits_for_the_lease_on_a_file_that_it_names() {
    let root = repository();
    let [ann, _] = pair(&root);
    ann.read("f");
    let mine = TEXT.replace("one", "ONE");
    let call = ann.begin_write("f", &mine).unwrap();
    // The lease ends by itself first, and the command's change is on record when the host writes.
    Agent::new(&root, "claude", "bob").shell("sed -i s/seven/BOB/ f").unwrap();
    root.write("f", &mine);
    assert!(call.end().contains("both changes"));
    assert_eq!(work(&root, &authors(&root)[0]), "-seven +BOB");
    assert_eq!(work(&root, &authors(&root)[1]), "-one +ONE");
}

#[test]
fn a_late_move_takes_another_change_along() {
    let root = repository();
    let (ann, bob) = (Agent::new(&root, "codex", "ann"), Agent::new(&root, "claude", "bob"));
    let patch = "*** Begin Patch\n*** Update File: f\n*** Move to: e\n@@\n-one\n+1\n*** End Patch";
    let call = ann.begin("apply_patch", json!({ "command": patch })).unwrap();
    end_leases(&root);
    bob.edit("f", "seven", "BOB").unwrap();
    sh(&root, "sed s/one/1/ f > e && rm f");
    assert!(!call.end().contains("TAKEN BACK"));
    assert_eq!(sh(&root, "git status --short"), " D f\n?? e\n");
    assert_eq!(work(&root, &authors(&root)[1]), "-one +1");
}

#[test]
fn codex_replaces_a_file_only_after_it_has_printed_all_of_it() {
    let root = repository();
    let ann = Agent::new(&root, "codex", "ann");
    let replace = || ann.patch("*** Delete File: f\n*** Add File: f\n+mine", "echo mine > f");
    ann.shell("head -1 f").unwrap();
    assert!(replace().unwrap_err().contains("`cat`"));
    ann.shell("cat f").unwrap();
    replace().unwrap();
    sh(&root, "rm f");
    ann.patch("*** Add File: f\n+again", "echo again > f").unwrap();
}

#[test]
fn git_may_not_clean_away_anothers_ignored_file() {
    let root = repository();
    let [ann, bob] = pair(&root);
    root.write(".git/info/exclude", ".env\n");
    bob.write("new", "new\n").unwrap();
    ann.shell("git clean -fdX").unwrap();
    bob.write(".env", "KEY=1\n").unwrap();
    assert!(ann.shell("git clean -fdX").unwrap_err().contains(".env"));
}

#[test]
fn the_work_of_a_sub_agent_that_has_ended_is_its_parents() {
    let root = repository();
    let ([ann, bob], mut helper) = (pair(&root), Agent::new(&root, "claude", "ann"));
    helper.ids["agent_id"] = "helper".into();
    ann.edit("f", "one", "ONE").unwrap();
    helper.edit("f", "ONE", "ONE!").unwrap();
    helper.edit("sub/g", "g", "G").unwrap();
    assert!(helper.shell("git commit -am x").unwrap_err().contains("fileward --session claude-"));
    assert!(ann.begin_shell("git checkout sub").is_err());

    helper.event("SubagentStop", json!({}));
    assert!(bob.begin_shell("git checkout sub").is_err());
    ann.begin_shell("git commit -am x").unwrap();
    ann.run(&["commit", "-m", "all of it"]).exits(0);
    assert_eq!(sh(&root, "git status --short"), "");
}

#[test]
fn a_worktree_inside_the_project_is_guarded_in_its_own_history() {
    let root = repository();
    sh(&root, "git worktree add -q w");
    let (ann, bob) = (Agent::new(&root, "claude", "ann"), Agent::new(&root, "codex", "bob"));
    bob.patch("*** Update File: w/f\n@@\n-one\n+1", "sed -i s/one/1/ w/f").unwrap();
    assert!(ann.begin_shell("git -C w reset --hard").is_err());
    ann.event("Stop", json!({}));

    let call = ann.begin_shell("cd w && sed -i s/two/2/ f && cd ..").unwrap();
    sh(&root, "sed -i s/two/2/ w/f");
    call.end();
    assert_eq!(root.run(&["--root=w", "history"]).exits(0).stdout.lines().count(), 2);
    assert_eq!(authors(&root).len(), 0);
}

#[test]
fn outside_git_the_project_is_the_root() {
    let root = Root::with(&[("project/sub/f", TEXT), ("other", "")]);
    // The scratch root has an empty `.git`.
    let request = json!({ "event": "change", "session": "ann", "tool": "write",
        "cwd": root.path().join("project"), "input": { "path": "new", "content": "" } });
    root.pipe(request.to_string(), &["hook", "pi"]).exits(0);
    let mut undo = root.command(&["undo"]);
    undo.current_dir(root.path().join("project/sub")).env("PI_SESSION_ID", "ann");
    Run::from(undo.output().unwrap()).exits(0);
    assert_eq!(
        sh(&root, "ls -A . project | xargs"),
        ".: .git other project project: .fileward sub\n"
    );
}
