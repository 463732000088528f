//! The MCP server as a process: order, lifecycle, and lines that are wrong.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::Stdio;

use fileward_tests::{Client, Holder, Root, Run, body, error_code, terminate};
use rustix::fs::{OFlags, fcntl_getfl};
use serde_json::{Value, json};

fn serve(root: &Root) -> Client {
    Client::connect(root.command(&["--no-sync", "mcp"]))
}

/// A server whose connection has read `f`.
fn serve_with_f(content: &str) -> (Root, Client) {
    let root = Root::with(&[("f", content)]);
    let mut client = serve(&root);
    assert_eq!(error_code(&client.call("read", json!({"path": "f"}))), None);
    (root, client)
}

fn replace(old: &str, new: &str) -> Value {
    json!({"path": "f", "old_string": old, "new_string": new})
}

/// Returns once the server has taken in everything that was sent before.
fn ping(client: &mut Client) {
    let id = client.request("ping", json!({}));
    assert_eq!(client.result(id), json!({}));
}

fn stateless(mut params: Value) -> Value {
    params["_meta"] = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    params
}

fn stateless_write(path: &str) -> String {
    let params = stateless(json!({"name": "write", "arguments": {"path": path, "content": "x"}}));
    json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}).to_string()
}

#[test]
fn the_tools_are_listed_with_schemas_and_hints() {
    let root = Root::with(&[]);
    let mut client = serve(&root);
    let id = client.request("tools/list", json!({}));
    let result = client.result(id);
    let tools = result["tools"].as_array().unwrap();
    let with_hint = |hint: &str| -> Vec<&Value> {
        tools.iter().filter(|tool| tool["annotations"][hint] == true).map(|t| &t["name"]).collect()
    };
    assert_eq!(with_hint("readOnlyHint"), ["read", "status", "history"]);
    assert_eq!(with_hint("destructiveHint"), ["edit", "write", "apply_patch", "undo"]);
    assert!(tools.iter().all(|tool| tool["outputSchema"]["type"] == "object"));
    client.close();
}

#[test]
fn by_default_the_tool_list_is_small_and_replies_are_only_text() {
    let root = Root::with(&[]);
    let mut client = Client::greet(root.command(&["mcp"]), "2025-06-18");
    let id = client.request("tools/list", json!({}));
    let list = client.response(id);
    assert!(list.to_string().len() <= 7_000, "{} bytes", list.to_string().len());
    for tool in list["result"]["tools"].as_array().unwrap() {
        let meta = json!({"anthropic/alwaysLoad": true, "anthropic/maxResultSizeChars": 30_000});
        assert_eq!((&tool["_meta"], tool.get("outputSchema")), (&meta, None));
    }
    let written = client.call("write", json!({"path": "f", "content": "a\n", "session": "ann"}));
    let text = written["content"][0]["text"].as_str().unwrap();
    assert!(text.starts_with("Done (change ") && text.ends_with("). f: added\n"), "{text}");
    let refused = client.call("read", json!({"path": "missing"}));
    assert_eq!(refused["isError"], true);
    assert_eq!([written.get("structuredContent"), refused.get("structuredContent")], [None; 2]);
}

#[test]
fn pi_gets_no_reply_that_it_would_cut() {
    let root = Root::with(&[("f", &format!("{}\n", "x".repeat(99)).repeat(1_000))]);
    let mut client = Client::spawn(root.command(&["mcp"]));
    let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {},
        "clientInfo": {"name": "pi", "version": "1"}});
    let id = client.request("initialize", hello);
    client.response(id);
    client.notify("notifications/initialized", json!({}));
    let page = client.call("read", json!({"path": "f", "session": "ann"})).to_string();
    assert!((16_000..20_000).contains(&page.len()), "{}", page.len());
}

#[test]
fn the_cap_holds_for_the_whole_message_and_for_each_copy() {
    let root = Root::with(&[("f", &"\"\u{1}\\\n".repeat(9_000)), ("g", &"\n".repeat(9_000))]);
    for (option, cap) in [("30KB", 30_000), ("5KB", 5_000), ("1KB", 1_000)] {
        let command = || root.command(&["mcp", "--max-reply-size", option]);
        let (mut plain, mut both) = (Client::spawn(command()), Client::connect(command()));
        let dry_run = json!({"path": "new", "content": root.read("f"), "dry_run": true});
        for (tool, arguments) in [
            ("read", json!({"path": "f"})),
            ("read", json!({"path": "f", "line_numbers": true})),
            ("read", json!({"path": "g"})),
            ("read", json!({"path": "\u{1}".repeat(4_000)})),
            ("read", json!({"path": "f", "limit": "\u{1}".repeat(40_000)})),
            ("write", dry_run),
        ] {
            let call = stateless(json!({"name": tool, "arguments": arguments}));
            let id = plain.request("tools/call", call);
            let (response, copies) = (plain.response(id), both.call(tool, arguments));
            let text = &response["result"]["content"][0]["text"];
            assert!(response.to_string().len() <= cap, "{cap}: {response}");
            assert!(text.as_str().unwrap().lines().count() <= 1_900);
            assert!(copies["structuredContent"].to_string().len() <= cap, "{cap}: {copies}");
            assert_eq!(&copies["content"][0]["text"], text);
        }
    }
}

#[test]
fn each_thread_of_a_client_has_a_lasting_session() {
    let root = Root::with(&[("f", "a\n")]);
    let start = || Client::spawn(root.command(&["mcp", "--structured"]));
    let call = |client: &mut Client, thread: &str, tool: &str, arguments: Value| {
        let mut params = stateless(json!({"name": tool, "arguments": arguments}));
        params["_meta"]["threadId"] = format!("019a0000-0000-7000-8000-00000000000{thread}").into();
        let id = client.request("tools/call", params);
        client.result(id)
    };
    let mut client = start();
    call(&mut client, "1", "read", json!({"path": "f"}));
    assert_eq!(error_code(&call(&mut client, "2", "edit", replace("a", "b"))), Some("not_read"));
    call(&mut client, "1", "write", json!({"path": "f", "content": "b\n", "session": ""}));
    call(&mut client, "1", "write", json!({"path": "g", "content": "g\n", "session": "ann"}));
    client.close();

    let mut client = start();
    assert_eq!(error_code(&call(&mut client, "1", "edit", replace("b", "c"))), None);
    let history = call(&mut client, "2", "history", json!({}));
    let by = |index: usize| body(&history)["changes"][index]["by"].as_str().unwrap();
    assert_eq!((by(0), by(1), by(0).len()), (by(2), "ann", "thread-0123456789".len()));
}

#[test]
fn without_a_root_paths_start_where_the_server_does() {
    let root = Root::with(&[("f", "top\n"), ("sub/f", "below\n")]);
    fileward_tests::sh(&root, "git init -q");
    let mut command = root.command(&["mcp"]);
    command.current_dir(root.path().join("sub"));
    let mut client = Client::connect(command);
    for (path, content) in [("f", "below\n"), ("../f", "top\n")] {
        let read = client.call("read", json!({"path": path}));
        assert_eq!([&body(&read)["path"], &body(&read)["content"]], [path, content]);
    }
    client.call("edit", replace("below", "changed"));
    assert_eq!(body(&client.call("history", json!({})))["changes"][0]["paths"], json!(["f"]));
    root.run(&["edit", "f", "--old=top", "--new=other"]).exits(0);
    let news = client.call("read", json!({"path": "f"}));
    assert!(body(&news)["notices"][0].as_str().unwrap().starts_with("../f was changed"), "{news}");
    assert_eq!(body(&client.call("status", json!({})))["changed"], json!([{"path": "../f"}]));

    let identity = "-c user.name=t -c user.email=t@example.com";
    let script = format!("git {identity} commit -qm x --allow-empty && git worktree add -q linked");
    fileward_tests::sh(&root, &script);
    let absolute = json!(root.path().join("sub/f"));
    assert_eq!(body(&client.call("read", json!({"path": absolute})))["path"], absolute);
}

#[test]
fn a_batch_applies_in_order_and_is_answered_as_one_list() {
    let root = Root::with(&[("f", "<0>\n"), ("held", "a\n")]);
    let command = || root.command(&["--no-sync", "--no-read-check", "mcp"]);
    let mut client = Client::greet(command(), "2025-03-26");
    let call = |id: u64, arguments: Value| {
        let params = json!({"name": "edit", "arguments": arguments});
        json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params})
    };
    let step = |n: u64| call(100 + n, replace(&format!("<{n}>"), &format!("<{}>,]", n + 1)));
    let mut batch: Vec<Value> = (0..200).map(step).collect();
    let notification = json!({"jsonrpc": "2.0", "method": "notifications/unheard_of"});
    let waiting = call(7, json!({"path": "held", "old_string": "a", "new_string": "b"}));
    batch.extend([notification.clone(), json!(1), waiting.clone(), waiting]);

    let holder = Holder::of(&root, "held");
    client.send(format!("{}\n{}\n", json!([notification]), json!(batch)));
    client.notify("notifications/cancelled", json!({"requestId": 7}));
    let answers = client.response(Value::Null);
    let count = |pointer, value: Value| {
        answers.as_array().unwrap().iter().filter(|it| it.pointer(pointer) == Some(&value)).count()
    };
    assert_eq!(count("/result/isError", json!(false)), 200);
    assert_eq!((count("/error/code", json!(-32600)), count("/jsonrpc", json!("2.0"))), (2, 202));
    drop(holder);
    client.send("[]\n");
    assert_eq!(client.response(Value::Null)["error"]["code"], -32600);
    client.close();
    assert!(root.read("f").starts_with("<200>") && root.read("held") == "a\n");

    let mut later = Client::greet(command(), "2025-06-18");
    later.send(format!("{}\n", json!([step(200)])));
    assert_eq!(later.response(Value::Null)["error"]["code"], -32600);
}

#[test]
fn calls_in_flight_apply_in_the_order_of_arrival() {
    let (root, mut client) = serve_with_f("<0>\n");
    let mut ids = Vec::new();
    for n in 0..1_000 {
        ids.push(client.start("edit", replace(&format!("<{n}>"), &format!("<{}>", n + 1))));
        // A request that rmcp itself refuses must neither block the next nor let it overtake.
        client.request("tools/call", json!({"no": "name"}));
    }
    for id in ids {
        assert_eq!(error_code(&client.result(id)), None);
    }
    assert_eq!(root.read("f"), "<1000>\n");
}

#[test]
fn a_waiting_call_does_not_hold_up_other_files() {
    let (root, mut client) = serve_with_f("a\n");
    let holder = Holder::of(&root, "f");
    let waiting = client.start("edit", replace("a", "b"));
    assert_eq!(error_code(&client.call("write", json!({"path": "g", "content": "g"}))), None);
    assert_eq!(root.read("f"), "a\n");
    drop(holder);
    assert_eq!(error_code(&client.result(waiting)), None);
}

#[test]
fn a_cancelled_call_that_was_waiting_never_applies_and_is_not_answered() {
    let (root, mut client) = serve_with_f("a\n");
    let holder = Holder::of(&root, "f");
    let cancelled = client.start("edit", replace("a", "b"));
    client.notify("notifications/cancelled", json!({"requestId": cancelled}));
    client.notify("notifications/cancelled", json!({"requestId": "unknown"}));
    ping(&mut client);
    drop(holder);
    assert_eq!(body(&client.call("read", json!({"path": "f"})))["content"], "a\n");
    client.close();
}

#[test]
fn work_accepted_before_the_input_ends_is_answered_however_long_it_takes() {
    let root = Root::with(&[("f", "a\n")]);
    // The call outlasts the five seconds that rmcp alone would give it, and ends in `busy`.
    let mut client = Client::connect(root.command(&["--no-read-check", "--wait=6s", "mcp"]));
    let _holder = Holder::of(&root, "f");
    let slow = client.start("edit", replace("a", "b"));
    let quick = client.start("write", json!({"path": "g", "content": "g"}));
    client.end_input();
    assert_eq!(error_code(&client.result(quick)), None);
    assert_eq!(error_code(&client.result(slow)), Some("busy"));
    client.close();
}

#[test]
fn a_signal_lets_accepted_work_finish() {
    let (root, mut client) = serve_with_f("a\n");
    let holder = Holder::of(&root, "f");
    client.start("edit", replace("a", "b"));
    ping(&mut client);
    terminate(client.pid());
    drop(holder);
    assert!(client.wait().0.success());
    assert_eq!(root.read("f"), "b\n");
}

#[test]
fn a_bad_line_is_answered_and_the_next_one_works() {
    let (root, mut client) = serve_with_f("a\n");
    let call = |arguments: &[u8]| {
        let start = br#"{"method":"tools/call","params":{"name":"write","arguments":"#;
        [start, arguments, br#"},"jsonrpc":"2.0","id":"x"}"#].concat()
    };
    let deep = "[".repeat(100_000) + &"]".repeat(100_000);
    for (line, id, code) in [
        (b"not json".to_vec(), Value::Null, -32700),
        (br#"{"jsonrpc":"2.0","id":"#.to_vec(), Value::Null, -32700),
        (b"[]".to_vec(), Value::Null, -32600),
        (b"7".to_vec(), Value::Null, -32600),
        (br#"{"id":"x","method":"ping"}"#.to_vec(), json!("x"), -32600),
        (br#"{"jsonrpc":"2.0","id":"x","method":"nope"}"#.to_vec(), json!("x"), -32601),
        (call(b"7"), json!("x"), -32602),
        (call(b"{\"path\":\"f\",\"content\":\"\xff\"}"), json!("x"), -32700),
        (call(deep.as_bytes()), json!("x"), -32700),
    ] {
        client.send([&line[..], b"\n"].concat());
        assert_eq!(client.response(id)["error"]["code"], code, "{:.80}", line.escape_ascii());
    }
    client.send([&call(br#"{"path":"f","content":"half an emoji \ud83d"}"#)[..], b"\n"].concat());
    let refusal = client.response("x")["result"].take();
    assert_eq!(error_code(&refusal), Some("invalid_request"));
    assert!(body(&refusal)["message"].as_str().unwrap().contains("surrogate"));
    let unknown = client.start("delete", json!({}));
    assert_eq!(client.response(unknown)["error"]["code"], -32602);

    client.send("\r\n\n{\"jsonrpc\":\"2.0\",\"id\":99,\"result\":{}}\r\n");
    client.notify("notifications/unheard_of", json!({}));
    assert_eq!(error_code(&client.call("edit", replace("a", "b"))), None);
    client.close();
    assert_eq!(root.read("f"), "b\n");
}

#[test]
#[cfg(target_os = "linux")]
fn a_line_past_the_limit_is_refused_without_being_held() {
    let root = Root::with(&[]);
    let mut client = Client::connect(root.command(&["--max-request-size=100KB", "mcp"]));
    let peak_kib = |client: &Client| -> usize {
        let status = std::fs::read_to_string(format!("/proc/{}/status", client.pid())).unwrap();
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
        peak.trim_end_matches("kB").trim().parse().unwrap()
    };
    let before = peak_kib(&client);
    client.send(r#"{"method":"tools/call","params":{"name":"write","arguments":{"content":""#);
    client.send(r#"}} \"id\":1, \\"#.repeat(2 << 20));
    client.send("\",\"path\":\"f\"}},\"jsonrpc\":\"2.0\",\"id\":77}\n");
    assert_eq!(error_code(&client.result(77)), Some("too_large"));
    assert!(peak_kib(&client) < before + (8 << 10), "the line of 30 MiB was held");
    assert_eq!(error_code(&client.call("write", json!({"path": "f", "content": "x"}))), None);
}

#[test]
fn a_stateless_change_needs_a_session_or_a_version() {
    let root = Root::with(&[("f", "a\n")]);
    let mut client = Client::spawn(root.command(&["mcp", "--structured"]));
    let id = client.request("server/discover", stateless(json!({})));
    assert!(client.result(id)["supportedVersions"].to_string().contains("2026-07-28"));
    let mut call = |tool: &str, mut arguments: Value, extra: (&str, Value)| {
        arguments[extra.0] = extra.1;
        let id =
            client.request("tools/call", stateless(json!({"name": tool, "arguments": arguments})));
        client.result(id)
    };
    let (nobody, ann) = (("session", Value::Null), ("session", json!("ann")));

    let read = call("read", json!({"path": "f"}), nobody.clone());
    assert_eq!(error_code(&call("edit", replace("a", "b"), nobody)), Some("not_read"));
    let version = ("version", body(&read)["version"].clone());
    assert_eq!(error_code(&call("edit", replace("a", "b"), version)), None);
    call("read", json!({"path": "f"}), ann.clone());
    assert_eq!(error_code(&call("edit", replace("b", "c"), ann)), None);
    assert_eq!(root.read("f"), "c\n");
}

#[test]
fn unnamed_calls_are_labelled_by_the_client_or_the_option() {
    let root = Root::with(&[]);
    for (options, label) in [(&["mcp"][..], "tests"), (&["mcp", "--session", "left"], "left")] {
        let mut client = Client::connect(root.command(options));
        client.call("write", json!({"path": label, "content": "x"}));
        let history = client.call("history", json!({"path": label}));
        let by = body(&history)["changes"][0]["by"].as_str().unwrap();
        assert!(by.starts_with(label) && by != label, "{by}");
    }
}

#[test]
fn an_agent_runs_a_formatter_under_its_own_name_while_its_server_runs() {
    let root = Root::with(&[("f", "a  b\n"), ("g", "g\n")]);
    let mut client = serve(&root);
    let mut call = |tool, mut arguments: Value| {
        arguments["session"] = "ann".into();
        error_code(&client.call(tool, arguments)).map(String::from)
    };
    call("read", json!({"path": "f"}));
    root.run(&["--session=ann", "lock", "f", "--", "sed", "-i", "s/  / /", "f"]).exits(0);
    root.run(&["--session=ann", "read", "g"]).exits(0);
    // The model has seen neither the formatter's work nor what the command printed.
    for (path, old) in [("f", "a b"), ("g", "g")] {
        assert_eq!(call("write", json!({"path": path, "content": ""})).unwrap(), "partial_read");
        assert_eq!(call("edit", json!({"path": path, "old_string": old, "new_string": "x"})), None);
    }
    assert_eq!([root.read("f"), root.read("g")], ["x\n"; 2]);

    let second = serve(&root).call("read", json!({"path": "f", "session": "ann"}));
    assert_eq!(error_code(&second), Some("busy"));
}

#[test]
fn it_serves_a_socket_and_leaves_it_blocking() {
    let root = Root::with(&[]);
    let (mut ours, theirs) = UnixStream::pair().unwrap();
    let end = || OwnedFd::from(theirs.try_clone().unwrap());
    let mut server = root.command(&["mcp"]).stdin(end()).stdout(end()).spawn().unwrap();
    writeln!(ours, "{}", stateless_write("f")).unwrap();
    let reply = BufReader::new(&ours).lines().next().unwrap().unwrap();
    assert!(reply.contains(r#""isError":false"#), "{reply}");
    drop(ours);
    assert!(server.wait().unwrap().success());
    assert!(!fcntl_getfl(&theirs).unwrap().contains(OFlags::NONBLOCK));
}

#[test]
fn it_serves_files_and_logs_only_to_standard_error() {
    let root = Root::with(&[("in", &stateless_write("f"))]);
    let mut server = root.command(&["mcp"]);
    server.stdin(File::open(root.path().join("in")).unwrap()).env("FILEWARD_LOG", "debug");
    server.stdout(File::create(root.path().join("out")).unwrap());
    Run::from(server.output().unwrap()).exits(0).says("DEBUG");
    let reply: Value = serde_json::from_str(&root.read("out")).unwrap();
    assert_eq!(reply["result"]["isError"], false);
}

#[test]
fn it_ends_quietly_when_the_client_stops_reading() {
    let root = Root::with(&[]);
    let (_, nobody_reads) = std::io::pipe().unwrap();
    let mut server = root.command(&["mcp"]);
    server.stdin(Stdio::piped()).stdout(nobody_reads).stderr(Stdio::piped());
    let mut server = server.spawn().unwrap();
    let mut input = server.stdin.take().unwrap();
    writeln!(input, "{}", stateless_write("f")).unwrap();
    assert_eq!(Run::from(server.wait_with_output().unwrap()).exits(0).stderr, "");
    assert_eq!(root.read("f"), "x");
}

#[test]
fn the_home_folder_is_no_default_root() {
    let root = Root::with(&[]);
    let run =
        |arguments| Run::from(root.command(arguments).env("HOME", root.path()).output().unwrap());
    run(&["mcp"]).exits(2).says("--root");
    run(&["mcp", "--root", "."]).exits(0);
}

#[test]
fn a_session_name_costs_no_descriptor() {
    let root = Root::with(&[("f", "a\n")]);
    let mut server = std::process::Command::new("sh");
    server
        .args(["-c", r#"ulimit -n 64; exec "$0" mcp --root . "$@""#])
        .arg(fileward_tests::binary())
        .current_dir(root.path());
    let mut client = Client::connect(server);
    for n in 0..100 {
        let read = client.call("read", json!({"path": "f", "session": format!("agent {n}")}));
        assert_eq!((error_code(&read), &body(&read)["notices"]), (None, &json!([])));
    }
    let second = serve(&root).call("read", json!({"path": "f", "session": "agent 99"}));
    assert_eq!(error_code(&second), Some("busy"));
}

#[test]
fn a_request_of_very_many_small_values_is_refused_before_it_is_parsed() {
    let (_root, mut client) = serve_with_f("a\n");
    let wide = Value::from(vec![json!({"a": 0}); 100_000]);
    let refused = client.call("edit", json!({"path": "f", "edits": wide}));
    assert_eq!(error_code(&refused), Some("too_large"));
    assert!(body(&refused)["message"].as_str().unwrap().contains("values"));
    // Inside a string they are only text.
    let written = client.call("write", json!({"path": "g", "content": wide.to_string()}));
    assert_eq!(error_code(&written), None);
}

#[test]
fn the_policy_holds_for_every_session() {
    let root = Root::with(&[(".env", "KEY=1\n")]);
    let mut client = Client::connect(root.command(&["mcp", "--deny-read", ".env"]));
    for arguments in [json!({"path": ".env"}), json!({"path": ".env", "session": "ann"})] {
        assert_eq!(error_code(&client.call("read", arguments)), Some("permission_denied"));
    }
    client.close();
}
