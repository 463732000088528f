//! `fileward init`: what it writes, keeps, takes out again and reports.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use fileward_tests::{Root, Run, binary, sh};
use serde_json::{Value, json};

const HOSTS: [&str; 5] = ["claude", "codex", "gemini", "opencode", "pi"];
const CLAUDE: &str = ".claude/settings.json";
const CODEX: &str = ".codex/hooks.json";
const GEMINI: &str = ".gemini/settings.json";
const OPENCODE: &str = ".opencode/plugins/fileward.ts";
const PI: &str = ".pi/extensions/fileward.ts";

/// A project beside a home folder, whose `bin` is all of PATH.
struct Machine {
    root: Root,
    home: PathBuf,
}

impl Machine {
    fn with(hosts: &[&str], files: &[(&str, &str)]) -> Self {
        let root = Root::with(files);
        let machine = Self { home: root.path().with_file_name("home"), root };
        machine.program("bin/fileward", &format!("exec '{}' \"$@\"", binary().display()));
        hosts.iter().for_each(|host| machine.program(&format!("bin/{host}"), ""));
        machine
    }

    fn at_home(&self, path: &str, content: impl ToString) {
        self.root.write(&format!("../home/{path}"), content.to_string());
    }

    /// Another process writes it, since a file that is open while a test forks cannot be run.
    fn program(&self, path: &str, script: &str) {
        self.at_home("script", format!("#!/bin/sh\n{script}\n"));
        sh(
            &self.root,
            &format!(
                "cd ../home && mkdir -p $(dirname {path}) && install script {path} && rm script"
            ),
        );
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.root.command(&[&["init"], arguments].concat());
        command.env_clear().env("HOME", &self.home).env("PATH", self.home.join("bin"));
        command
    }

    fn init(&self, arguments: &[&str]) -> Run {
        self.command(arguments).output().unwrap().into()
    }

    /// The codes of what `--check` finds, which must agree with its exit status.
    #[track_caller]
    fn problems(&self, host: &str) -> Vec<String> {
        let run = self.init(&["--check", "--json", host]);
        let report = run.json()["hosts"][0].take();
        let codes = report["problems"].as_array().unwrap().iter().map(|it| &it["code"]);
        let codes: Vec<_> = codes.map(|code| code.as_str().unwrap().to_owned()).collect();
        assert_eq!(report["guarded"], codes.is_empty());
        run.exits(i32::from(!codes.is_empty()));
        codes
    }

    fn settings(&self, path: &str) -> Value {
        serde_json::from_str(self.root.read(path).trim_start_matches('\u{feff}')).unwrap()
    }

    /// Everything in the project but git's folder.
    fn entries(&self) -> Vec<String> {
        let entries = walkdir::WalkDir::new(self.root.path()).min_depth(1).sort_by_file_name();
        let entries = entries.into_iter().filter_entry(|it| it.file_name() != ".git").flatten();
        entries
            .map(|it| it.path().strip_prefix(self.root.path()).unwrap().display().to_string())
            .collect()
    }

    fn folder(&self) -> &str {
        self.root.path().to_str().unwrap()
    }
}

fn of_each_host(run: &Run, field: &str) -> Value {
    run.json()["hosts"].as_array().unwrap().iter().map(|host| host[field].clone()).collect()
}

#[test]
fn sets_up_the_installed_hosts_once_and_leaves_no_trace_after_removal() {
    let machine = Machine::with(&["claude", "pi"], &[("src/a.txt", "a\n")]);
    machine.program(".nvm/versions/node/v22.19.0/bin/gemini", "");
    machine.program(".opencode/bin/opencode", "");
    machine.at_home("bin/codex", "not a program");

    let mut command = machine.command(&[]);
    let run =
        Run::from(command.current_dir(machine.root.path().join("src")).output().unwrap()).exits(0);
    for file in [CLAUDE, GEMINI, OPENCODE, PI] {
        assert!(run.stdout.contains(&format!("created {file}")), "{run:#?}");
    }
    assert!(
        run.stdout.contains("Trust this project when `pi` asks") && run.stdout.contains("Restart")
    );

    let again = machine.init(&["--json"]).exits(0);
    assert_eq!(
        of_each_host(&again, "action"),
        json!(["unchanged", null, "unchanged", "unchanged", "unchanged"])
    );
    assert_eq!(of_each_host(&again, "installed"), json!([true, false, true, true, true]));

    // Removal also covers a host that is not installed.
    machine.init(&["codex"]).exits(0);
    let removal = machine.init(&["--remove", "--json"]).exits(0);
    assert_eq!(of_each_host(&removal, "action"), Value::from(["deleted"; 5].to_vec()));
    assert_eq!(machine.entries(), ["src", "src/a.txt"]);
    assert!(machine.init(&["--remove"]).exits(0).stdout.contains("nothing to remove"));
}

#[test]
fn says_so_when_no_host_is_installed() {
    let machine = Machine::with(&[], &[]);
    machine.init(&[]).exits(1).says("fileward init claude");
    assert_eq!(machine.init(&["--json"]).exits(1).json()["error"]["code"], "not_found");
    assert_eq!(machine.init(&["--check"]).exits(0).stdout.matches("not installed").count(), 5);
    machine.init(&["cursor"]).exits(2);
    machine.init(&["--check", "--remove"]).exits(2);
    assert!(machine.entries().is_empty());
}

#[test]
fn refuses_the_home_folder() {
    let machine = Machine::with(&HOSTS, &[]);
    symlink(&machine.home, machine.root.path().join("link")).unwrap();
    machine.init(&["--root", "link"]).exits(1).says("home folder");
    assert_eq!(fs::read_dir(&machine.home).unwrap().count(), 1);
}

#[test]
fn hooks_outlast_the_wait_and_only_warn_when_fileward_is_missing_or_old() {
    let machine = Machine::with(&HOSTS, &[]);
    machine.init(&[]).exits(0);
    let events =
        [(CLAUDE, "PreToolUse", 1), (CODEX, "PreToolUse", 1), (GEMINI, "BeforeTool", 1000)];
    for ((file, event, per_second), host) in events.into_iter().zip(HOSTS) {
        let handler = machine.settings(file)["hooks"][event][0]["hooks"][0].take();
        assert!(handler["timeout"].as_u64().unwrap() > 30 * per_second);
        let hook = || {
            let mut shell = Command::new("/bin/sh");
            shell.args(["-c", handler["command"].as_str().unwrap()]);
            Run::from(shell.env("PATH", machine.home.join("bin")).output().unwrap())
        };
        machine.program("bin/fileward", r#"echo "$@"; exit 2"#);
        assert_eq!(hook().exits(1).stdout, format!("hook {host} --pid {}\n", std::process::id()));
        fs::remove_file(machine.home.join("bin/fileward")).unwrap();
        hook().exits(1);
    }
}

#[test]
fn keeps_every_byte_of_the_settings_and_restores_them() {
    let own = r#"{"matcher": "Bash", "hooks": [{"type": "command", "command": "./lint é"}]}"#;
    let texts = [
        "{\n  \"z\": 1.50,\n  \"a\": \"\\u00e9 // no comment\"\n}\n".into(),
        "\u{feff}{\r\n\t\"a\": [1,2]\r\n}".into(),
        "{\r  \"a\": 1\r}\r".into(),
        "{\"a\":1}".into(),
        "{ \"a\": 1 /* é */ }\n\n".into(),
        "// head\n{\n    // why\n    \"a\": 1 // last, }  \n\n    /* end */  \n\n}\n// foot".into(),
        "{\r\n  \"a\": 1 // last\r\n}\r\n".into(),
        "{\r\n  \"a\": 1 // mixed\n}\r\n".into(),
        "{\n  // nothing yet\n}\n".into(),
        "// nothing yet\n{}\n".into(),
        "{\n  \"hooks\": {\n    // none\n  }\n}\n".into(),
        "{ \"a\": 1\n, \"b\": 2 }\n".into(),
        format!("{{\"hooks\":{{\"BeforeTool\":[{own}]}}}}"),
        format!(
            "{{\n  \"hooks\": {{\n    \"enabled\": true,\n    \"BeforeTool\": [{own}]\n  }}\n}}\n"
        ),
        format!(
            "{{\n  \"hooks\": {{\n    \"BeforeTool\": [\n      {own} // mine\n    ]\n  }},\n  \"b\": 2\n}}\n"
        ),
    ];
    for text in texts {
        let machine = Machine::with(&["gemini"], &[(GEMINI, &text)]);
        machine.init(&[]).exits(0);
        let added = machine.root.read(GEMINI);
        assert_eq!(added.matches("fileward hook gemini").count(), 4, "{added}");
        let mut rest = added.chars();
        assert!(text.chars().all(|old| rest.any(|new| new == old)), "{text:?} became {added:?}");
        let bare_newlines = |text: &str| text.replace("\r\n", "").matches('\n').count();
        assert!(!text.contains('\r') || bare_newlines(&added) == bare_newlines(&text), "{added:?}");

        machine.init(&[]).exits(0);
        assert_eq!(machine.root.read(GEMINI), added);
        machine.init(&["--remove"]).exits(0);
        assert_eq!(machine.root.read(GEMINI), text);
    }
}

#[test]
fn follows_the_indentation_of_the_file() {
    let machine = Machine::with(&["claude"], &[(CLAUDE, "{\n\t\"model\": \"opus\"\n}\n")]);
    machine.init(&[]).exits(0);
    let text = machine.root.read(CLAUDE);
    let start = "{\n\t\"model\": \"opus\",\n\t\"hooks\": {\n\t\t\"PreToolUse\": [\n\t\t\t{\n\t\t\t\t\"matcher\"";
    assert!(text.starts_with(start) && text.ends_with("\n\t\t\t}\n\t\t]\n\t}\n}\n"), "{text}");
}

#[test]
fn updates_its_own_entries_and_spares_the_users() {
    let handler = |command| json!({"type": "command", "command": command});
    let (old, lint) = (handler("fileward hook claude"), handler("./lint"));
    let chained = json!({"hooks": [handler("fileward hook claude && ./log")]});
    let settings = json!({"hooks": {
        "Notification": [{"hooks": [old]}],
        "PreToolUse": [{"matcher": "Edit", "hooks": [old]}, {"hooks": [lint]}, {"hooks": [old]}],
        "Stop": [{"hooks": [old, lint]}, chained],
    }});
    let machine = Machine::with(&["claude"], &[(CLAUDE, &format!("{settings:#}"))]);
    assert_eq!(machine.problems("claude"), ["outdated"]);

    machine.init(&[]).exits(0);
    let hooks = machine.settings(CLAUDE)["hooks"].take();
    assert_eq!(hooks["PreToolUse"][0]["matcher"], "Edit|Write|MultiEdit|NotebookEdit|Bash");
    assert_eq!(hooks["PreToolUse"].as_array().unwrap()[1..], [json!({"hooks": [lint]})]);
    assert_eq!(hooks.get("Notification"), None);

    machine.init(&["--remove"]).exits(0);
    let left = json!({"PreToolUse": [{"hooks": [lint]}], "Stop": [{"hooks": [lint]}, chained]});
    assert_eq!(machine.settings(CLAUDE), json!({"hooks": left}));
}

#[test]
fn removal_keeps_what_the_user_added_since() {
    let machine = Machine::with(&["gemini"], &[]);
    machine.init(&[]).exits(0);
    let text = machine.root.read(GEMINI).replace("\"AfterAgent\"", "// mine\n    \"AfterAgent\"");
    machine.root.write(GEMINI, text.replace("\n  }\n}", "\n  },\n  \"b\": 2\n}"));
    machine.init(&["--remove"]).exits(0);
    assert_eq!(machine.root.read(GEMINI), "{\n  \"hooks\": {\n    // mine\n  },\n  \"b\": 2\n}\n");
}

#[test]
fn a_plugin_is_one_file_and_replaces_only_its_own() {
    let machine = Machine::with(&["opencode", "pi"], &[(PI, "// my own\n")]);
    machine.init(&[]).exits(1).says(PI).says("not written by `fileward init`");
    let plugin = machine.root.read(OPENCODE);
    assert!(!plugin.contains("from \"./") && plugin.contains("node:child_process"));
    assert_eq!(plugin.matches("\nexport ").count(), 1);

    machine.root.write(OPENCODE, plugin.replace('\n', "\r\n"));
    assert!(machine.problems("opencode").is_empty());
    machine.root.write(OPENCODE, format!("{}\n// older\n", plugin.lines().next().unwrap()));
    assert_eq!(machine.problems("opencode"), ["outdated"]);
    machine.init(&["opencode"]).exits(0);
    assert_eq!(machine.root.read(OPENCODE), plugin);

    machine.root.write(".opencode/opencode.json", "{}");
    machine.init(&["--remove"]).exits(0);
    assert_eq!(
        machine.entries(),
        [".opencode", ".opencode/opencode.json", ".pi", ".pi/extensions", PI]
    );
    assert_eq!(machine.root.read(PI), "// my own\n");
}

#[test]
fn leaves_a_malformed_file_alone_and_goes_on_with_the_others() {
    let cases: [(&[u8], &str); 11] = [
        (b"{\n  \"a\": 1,\n  \"b\": \n", "line 4: this is not valid JSON"),
        (b"{\n  \"a\": 1,\n}", "line 3: this is not valid JSON (trailing comma)"),
        (b"{\n<<<<<<< HEAD\n}", "line 2: this is not valid JSON"),
        (b"{\n  'a': 1}", "line 2: this is not valid JSON"),
        (b"\n[]", "line 2: the file must be an object"),
        (b"{\n\"hooks\": null}", "line 2: `hooks` must be an object"),
        (b"{\"hooks\": {\n\n\"Stop\": {}}}", "line 3: `Stop` must be a list"),
        (b"{\"hooks\": {\n\"Stop\": [{\"command\": \"x\"}]}}", "line 2: each entry of `Stop`"),
        (b"{\"hooks\": {},\n\"hooks\": {}}", "line 2: `hooks` is there twice"),
        (b"{\n\"a\": \"caf\xe9\"}", "line 2: this is not UTF-8"),
        (b"\xff\xfe{\0}\0", "line 1: this is not UTF-8"),
    ];
    for (bytes, message) in cases {
        let machine = Machine::with(&["claude", "codex"], &[]);
        machine.root.write(CLAUDE, bytes);
        machine.init(&[]).exits(1).says(&format!("{CLAUDE}, {message}"));
        assert!(machine.settings(CODEX)["hooks"]["PreToolUse"].is_array());
        let check = machine.init(&["--check", "--json"]).exits(1).json();
        assert_eq!(
            (&check["error"]["path"], &check["hosts"][0]["guarded"]),
            (&json!(CLAUDE), &json!(false))
        );
        machine.init(&["--remove"]);
        assert_eq!(fs::read(machine.root.path().join(CLAUDE)).unwrap(), bytes);
    }

    let machine = Machine::with(&HOSTS, &[(".claude/settings.json/a", ""), (".codex", "")]);
    machine.init(&[]).exits(1).says(CLAUDE).says(CODEX);
    assert!(machine.settings(GEMINI)["hooks"].is_object());
}

#[test]
fn keeps_modes_and_links_and_stays_in_the_project() {
    let machine =
        Machine::with(&HOSTS, &[("shared.json", "{}\n"), (CODEX, "{\"description\": \"\"}")]);
    machine.at_home(".gemini/settings.json", "{}");
    sh(
        &machine.root,
        "chmod 600 .codex/hooks.json; mkdir .claude ../home/.pi; ln -s ../home/.pi ../home/.gemini .",
    );
    symlink("../shared.json", machine.root.path().join(CLAUDE)).unwrap();

    machine.init(&[]).exits(1).says(GEMINI).says(PI).says("lead outside the project");
    assert_eq!(fs::read_to_string(machine.home.join(GEMINI)).unwrap(), "{}");
    assert_eq!(fs::read_dir(machine.home.join(".pi")).unwrap().count(), 0);
    assert!(machine.settings("shared.json")["hooks"].is_object());
    let mode = fs::metadata(machine.root.path().join(CODEX)).unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o600);

    machine.init(&["--remove", "claude"]).exits(0);
    assert!(machine.root.path().join(CLAUDE).is_symlink());
    assert_eq!(machine.root.read("shared.json"), "{}\n");
}

#[test]
fn several_at_once_add_the_hooks_once_and_lose_no_other_change() {
    let machine = Machine::with(&HOSTS, &[(CLAUDE, "{\n  \"n\": 0\n}\n")]);
    let start = |_| machine.command(&[]).stdout(Stdio::null()).spawn().unwrap();
    let inits: Vec<_> = (0..4).map(start).collect();
    for n in 0..10 {
        let [old, new] = [n, n + 1].map(|n| format!("\"n\": {n}"));
        machine
            .root
            .run(&["--no-read-check", "edit", CLAUDE, "--old", &old, "--new", &new])
            .exits(0);
    }
    inits.into_iter().for_each(|mut init| assert!(init.wait().unwrap().success()));
    assert_eq!(machine.settings(CLAUDE)["n"], 10);
    assert_eq!(machine.root.read(CLAUDE).matches("fileward hook").count(), 6);
}

#[test]
fn check_tries_the_fileward_on_the_path() {
    let machine = Machine::with(&["opencode"], &[]);
    assert_eq!(machine.problems("opencode"), ["not_set_up"]);
    assert!(machine.entries().is_empty());
    machine.init(&[]).exits(0);
    assert!(machine.init(&["--check"]).exits(0).stdout.contains("OpenCode     guarded"));
    assert_eq!(machine.problems("claude"), ["not_set_up"]);
    Run::from(machine.command(&["--check"]).env("OPENCODE_PURE", "1").output().unwrap()).exits(1);

    for script in ["exit 2", "echo hello", "echo {}"] {
        machine.program("bin/fileward", script);
        assert_eq!(machine.problems("opencode"), ["no_answer"]);
    }
    fs::remove_file(machine.home.join("bin/fileward")).unwrap();
    assert_eq!(machine.problems("opencode"), ["not_on_path"]);
    assert!(machine.init(&[]).exits(0).stdout.contains("`fileward` is not on PATH"));
}

#[test]
fn says_when_a_host_cannot_read_its_own_settings() {
    let (comment, bom) = ("{\n// why\n}", "\u{feff}{}");
    let cases = [
        ("claude", CLAUDE, comment, Some("the comment in line 2")),
        ("claude", CLAUDE, bom, None),
        ("codex", CODEX, comment, Some("the comment in line 2")),
        ("codex", CODEX, bom, Some("byte order mark")),
        ("codex", CODEX, r#"{"version": 1}"#, Some("the key \"version\"")),
        ("gemini", GEMINI, comment, None),
        ("gemini", GEMINI, bom, Some("byte order mark")),
    ];
    for (host, file, text, cause) in cases {
        let machine = Machine::with(&[host], &[(file, text)]);
        let run = machine.init(&[]).exits(0);
        assert!(run.stdout.contains(cause.unwrap_or("updated")), "{run:#?}");
        assert_eq!(machine.problems(host).contains(&"unreadable".into()), cause.is_some());
    }
}

#[test]
fn check_knows_when_claude_has_hooks_turned_off() {
    let machine = Machine::with(&["claude"], &[(CLAUDE, r#"{"disableAllHooks": false}"#)]);
    machine.init(&[]).exits(0);
    assert!(machine.problems("claude").is_empty());
    machine.at_home(CLAUDE, json!({"disableAllHooks": true}));
    assert_eq!(machine.problems("claude"), ["disabled"]);
    machine.root.write(".claude/settings.local.json", r#"{"disableAllHooks": false}"#);
    assert!(machine.problems("claude").is_empty());
}

#[test]
fn check_reads_the_trust_of_gemini() {
    let machine = Machine::with(&["gemini"], &[]);
    machine.init(&[]).exits(0);
    assert_eq!(machine.problems("gemini"), ["not_trusted"]);
    let sibling = machine.root.path().with_file_name("a").display().to_string();
    machine.at_home(".gemini/trustedFolders.json", json!({&sibling: "TRUST_PARENT"}));
    assert!(machine.problems("gemini").is_empty());
    let rules = json!({&sibling: "TRUST_PARENT", machine.folder(): "DO_NOT_TRUST"});
    machine.at_home(".gemini/trustedFolders.json", rules);
    assert_eq!(machine.problems("gemini"), ["not_trusted"]);
    for hooks in [json!({"enabled": false}), json!({"disabled": ["fileward"]})] {
        let security = json!({"folderTrust": {"enabled": false}});
        machine.at_home(GEMINI, json!({"security": security, "hooksConfig": hooks}));
        assert_eq!(machine.problems("gemini"), ["disabled"]);
    }
}

#[test]
fn check_reads_the_trust_of_pi() {
    let machine = Machine::with(&["pi"], &[]);
    machine.init(&[]).exits(0);
    assert_eq!(machine.problems("pi"), ["not_trusted"]);
    machine.at_home(".pi/agent/settings.json", json!({"defaultProjectTrust": "always"}));
    assert!(machine.problems("pi").is_empty());
    machine.at_home(".pi/agent/trust.json", json!({"/": false}));
    assert_eq!(machine.problems("pi"), ["not_trusted"]);
    machine.at_home(".pi/agent/trust.json", json!({"/": false, machine.folder(): true}));
    machine.root.write(".pi/settings.json", r#"{"extensions": ["-extensions/fileward.ts"]}"#);
    assert_eq!(machine.problems("pi"), ["disabled"]);
}

/// The hashes are those that Codex 0.177.4 lists for these hooks.
fn trusted_by_codex(root: &Path) -> String {
    let hooks = [
        ("pre_tool_use", "9596acf4533ebeb22a84c087cea2cbce1af687d82e5d574e50688e6f784f5c75"),
        ("post_tool_use", "618f7c55ab4ac61f488e34f1487f4fa3607caf0c15fd136f736b84e7bb89b25c"),
        ("session_end", "fec3f54ac1909eb7df006641b8b6ba694364a5066edc8045690b2a6154c8c6b2"),
        ("subagent_stop", "65b22b07fcac201997cc1914e058de16323be97164a1b37b4fbe61ee9de11b83"),
        ("stop", "f1c963d6e5a1a4a7c96853adfbd0a2ae403e05ad9f563ded94f2b539b15fea67"),
    ];
    let root = root.display();
    let states = hooks.map(|(event, hash)| {
        format!("[hooks.state.\"{root}/{CODEX}:{event}:0:0\"]\ntrusted_hash = \"sha256:{hash}\"\n")
    });
    format!("[projects.\"{root}\"]\ntrust_level = \"trusted\"\n{}", states.concat())
}

#[test]
fn check_reads_the_trust_of_codex() {
    let machine = Machine::with(&["codex"], &[]);
    machine.init(&[]).exits(0);
    assert_eq!(machine.problems("codex"), ["not_trusted", "not_trusted"]);
    let trusted = trusted_by_codex(machine.root.path());
    machine.at_home(".codex/config.toml", &trusted);
    assert!(machine.problems("codex").is_empty());
    for (config, problem) in [
        (trusted.replacen("sha256:", "sha256:0", 1), "not_trusted"),
        (format!("{trusted}enabled = false"), "disabled"),
        (format!("{trusted}[features]\nhooks = false"), "disabled"),
    ] {
        machine.at_home(".codex/config.toml", config);
        assert_eq!(machine.problems("codex"), [problem]);
    }
}

#[test]
fn codex_in_a_linked_worktree_needs_the_main_one_set_up() {
    let machine = Machine::with(&["codex"], &[]);
    machine.at_home(".codex/config.toml", trusted_by_codex(machine.root.path()));
    sh(
        &machine.root,
        "git init -q && git -c user.name=a -c user.email=a@b commit -q --allow-empty -m a && git worktree add -q ../linked",
    );
    assert!(machine.init(&["--root", "../linked"]).exits(0).stdout.contains("linked worktree"));
    machine.init(&["--root", "../linked", "--check"]).exits(1);
    machine.init(&[]).exits(0);
    machine.init(&["--root", "../linked", "--check"]).exits(0);
}
