//! The JSON tools: their schemas, arguments and caps.

use fileward::tools::{self, Reply};
use fileward::{Fileward, OnStale};
use fileward_tests::Root;
use serde_json::{Value, json};

const CAP_LINES: usize = 1_900;
const CAP_BYTES: usize = 30_000;

fn open(files: &[(&str, &str)]) -> (Root, Fileward) {
    let root = Root::with(files);
    let ward = Fileward::builder(root.path()).sync(false).build().unwrap();
    (root, ward.session("ann").unwrap())
}

fn capped(reply: Reply) -> Reply {
    let sizes = [&json!(reply.text), &reply.json].map(|copy| copy.to_string().len());
    assert!(sizes.iter().all(|size| *size <= CAP_BYTES), "{sizes:?} bytes");
    assert!(reply.text.lines().count() <= CAP_LINES);
    reply
}

async fn done(ward: &Fileward, tool: &str, arguments: Value) -> Reply {
    let reply = tools::call(ward, tool, arguments).await;
    assert!(!reply.is_error, "{}", reply.text);
    capped(reply)
}

async fn refused(ward: &Fileward, tool: &str, arguments: Value, code: &str) -> Reply {
    let reply = tools::call(ward, tool, arguments).await;
    assert!(reply.is_error && reply.json["error"]["code"] == code, "{}", reply.text);
    capped(reply)
}

fn replace(old: &str, new: &str) -> Value {
    json!({"path": "f", "edits": [{"old_string": old, "new_string": new}]})
}

fn numbered(lines: usize) -> String {
    (1..=lines).map(|n| format!("line {n}\n")).collect()
}

#[test]
fn schemas_are_plain() {
    fn check(schema: &Value) {
        let plain = "type description properties required additionalProperties items enum minimum";
        for keyword in schema.as_object().unwrap().keys() {
            assert!(plain.split(' ').any(|known| known == keyword), "{keyword} in {schema}");
        }
        assert!(schema["type"].is_string(), "{schema}");
        let properties = schema["properties"].as_object().into_iter().flat_map(|all| all.values());
        properties.chain(schema.get("items")).for_each(check);
    }
    for tool in tools::definitions() {
        let tool = json!(tool);
        check(&tool["input_schema"]);
        check(&tool["output_schema"]);
        assert_eq!(tool["input_schema"]["properties"]["session"]["type"], "string");
        assert_eq!(
            tool["output_schema"]["properties"]["error"]["required"],
            json!(["code", "message"])
        );
        assert!(tool["output_schema"]["required"].is_null(), "an error would not fit {tool}");
    }
    let edit = json!(tools::definitions()[1].input_schema);
    assert_eq!(edit["required"], json!(["path", "edits"]));
    assert_eq!(edit["properties"]["against"]["enum"], json!(["previous", "original"]));
}

#[tokio::test]
async fn calls_apply_in_call_order_however_they_are_polled() {
    let (root, ward) = open(&[("f", "<0>\n")]);
    let mut calls = vec![tools::call(&ward, "read", json!({"path": "f"}))];
    for n in 0..200 {
        calls.push(tools::call(&ward, "edit", replace(&format!("<{n}>"), &format!("<{}>", n + 1))));
    }
    for call in calls.into_iter().rev() {
        let reply = call.await;
        assert!(!reply.is_error, "{}", reply.text);
    }
    assert_eq!(root.read("f"), "<200>\n");
}

#[test]
fn other_spellings_mean_the_same_edit() {
    let ours = json!({
        "path": "f", "dry_run": true,
        "edits": [{"old_string": "1", "new_string": "true", "replace_all": true}],
    });
    let spellings = [
        json!({"filePath": "f", "oldString": "1", "newString": "true", "replaceAll": "true", "dryRun": "true"}),
        json!({"file_path": "f", "old_str": "1", "new_str": "true", "replace_all": true, "dry_run": true}),
        json!({"path": "f", "dryRun": true, "edits": {"oldText": "1", "newText": "true", "replaceAll": true}}),
        json!({"path": "f", "dry_run": true, "edits": ours["edits"].to_string(), "version": null, "session": null}),
        json!({"filePath": "f", "dryRun": true, "edits": [{"filePath": "f", "oldString": "1", "newString": "true", "replaceAll": true}]}),
        ours.to_string().into(),
    ];
    for spelling in spellings {
        assert_eq!(tools::parse_edit(spelling).unwrap(), tools::parse_edit(ours.clone()).unwrap());
    }
}

#[tokio::test]
async fn numbers_may_be_quoted_and_a_patch_may_have_other_names() {
    let (root, ward) = open(&[("f", &numbered(5))]);
    let page = done(&ward, "read", json!({"path": "f", "offset": "2", "limit": 1.0})).await;
    assert_eq!(page.json["content"], "line 2\n");
    for name in ["patchText", "input"] {
        let patch = "*** Begin Patch\n*** Add File: n\n+new\n*** End Patch";
        let added = done(&ward, "apply_patch", json!({name: patch})).await;
        assert_eq!(root.read("n"), "new\n");
        done(&ward, "undo", json!({"change": added.json["change"].to_string()})).await;
        assert!(!root.path().join("n").exists());
    }
}

#[tokio::test]
async fn an_error_names_the_argument() {
    let (root, ward) = open(&[("f", "a\n")]);
    done(&ward, "read", json!({"path": "f"})).await;
    let edit = json!({"old_string": "a", "new_string": "b"});
    for (tool, arguments, named) in [
        ("read", json!({}), "`path`"),
        ("read", json!({"path": 7}), "`path`"),
        ("read", json!({"path": "f", "offset": -1}), "`offset`"),
        ("read", json!({"path": "f", "limit": 1.5}), "`limit`"),
        ("read", json!({"path": "f", "session": 1}), "`session`"),
        ("read", json!({"path": "f", "filePath": "g"}), "`filePath`"),
        ("read", json!([]), "JSON object"),
        ("read", json!("{"), "as JSON"),
        ("write", json!({"path": "f", "content": null}), "`content`"),
        ("write", json!({"path": "f", "content": "", "force": true}), "`force`"),
        ("write", json!({"path": "f", "content": "", "dry_run": "yes"}), "`dry_run`"),
        ("write", json!({"path": "f", "content": "", "dry_run": "null"}), "`dry_run`"),
        ("edit", json!({"path": "f"}), "`edits`"),
        ("edit", json!({"path": "f", "edits": "[{"}), "`edits`"),
        ("edit", json!({"path": "f", "edits": [["a", "b"]]}), "`edits[0]`"),
        ("edit", json!({"path": "f", "old_string": "a"}), "`new_string`"),
        ("edit", json!({"path": "f", "edits": [edit, {"old_string": 1}]}), "`edits[1].old_string`"),
        ("edit", json!({"path": "f", "edits": [edit], "replace_all": true}), "`replace_all`"),
        ("edit", json!({"path": "f", "edits": [{"path": "g"}]}), "`edits[0].path`"),
        ("edit", json!({"path": "f", "edits": [edit], "against": "both"}), "`against`"),
        ("undo", json!({"change": "last"}), "`change`"),
        ("status", json!({"path": "f"}), "`path`"),
        ("delete", json!({}), "\"delete\""),
    ] {
        let reply = refused(&ward, tool, arguments, "invalid_request").await;
        assert!(reply.text.contains(named), "{named} is not in: {}", reply.text);
    }
    assert_eq!(root.read("f"), "a\n");
}

#[tokio::test]
async fn a_capped_read_says_how_to_go_on_and_counts_only_what_it_gave() {
    for text in [numbered(4_500), format!("{}\n", "é".repeat(400)).repeat(150)] {
        let (_root, ward) = open(&[("f", &text)]);
        let write = json!({"path": "f", "content": "x\n"});
        let (mut seen, mut offset) = (String::new(), json!(1));
        while !offset.is_null() {
            if !seen.is_empty() {
                refused(&ward, "write", write.clone(), "partial_read").await;
            }
            let page =
                done(&ward, "read", json!({"path": "f", "offset": offset, "limit": 9_999})).await;
            let content = page.json["content"].as_str().unwrap();
            assert!(content.lines().count() <= CAP_LINES && content.len() <= CAP_BYTES);
            assert!(page.text.ends_with(content));
            offset = page.json["next_offset"].clone();
            assert_eq!(page.text.contains(&format!("offset {offset}")), !offset.is_null());
            seen += content;
        }
        assert_eq!(seen, text);
        done(&ward, "write", write).await;
    }
}

#[tokio::test]
async fn a_long_line_is_read_in_pieces_that_add_up() {
    let text = "é\"".repeat(CAP_BYTES) + "\nend";
    let (_root, ward) = open(&[("f", &text)]);
    let write = json!({"path": "f", "content": "x"});
    let read =
        async |column: &Value| done(&ward, "read", json!({"path": "f", "column": column})).await;
    // The first and the last piece are not all of the line.
    read(&json!(2 * CAP_BYTES)).await;
    let (mut seen, mut column) = (String::new(), json!(1));
    while !column.is_null() {
        refused(&ward, "write", write.clone(), "partial_read").await;
        let page = read(&column).await;
        column = page.json["next_column"].clone();
        assert_eq!(page.text.contains(&format!("offset 1 and column {column}")), !column.is_null());
        assert_eq!(page.json["complete"], false);
        seen += page.json["content"].as_str().unwrap();
    }
    assert_eq!(seen, text);
    done(&ward, "write", write).await;
}

#[tokio::test]
async fn the_text_has_a_diff_and_a_version_only_where_the_model_needs_them() {
    let (_root, ann) = open(&[("f", "say “a”\nb\n")]);
    done(&ann, "read", json!({"path": "f"})).await;
    let exact = done(&ann, "edit", replace("b", "c")).await;
    assert_eq!(exact.text, format!("Done (change {}). f: updated\n", exact.json["change"]));
    assert!(exact.json["diff"].as_str().unwrap().contains("+c"));
    assert!(done(&ann, "edit", replace("say \"a\"", "say z")).await.text.contains("+say z"));

    let has_version = |reply: &Reply| reply.text.contains(reply.json["version"].as_str().unwrap());
    let dry_run =
        done(&ann, "write", json!({"path": "f", "content": "d\n", "dry_run": true})).await;
    assert!(has_version(&dry_run) && dry_run.text.contains("+d"));
    for (path, ward) in [("g", ann.stateless()), ("h", ann.connection("client"))] {
        assert!(has_version(&done(&ward, "write", json!({"path": path, "content": "x"})).await));
    }
}

#[tokio::test]
async fn a_stale_patch_is_told_what_it_can_pass() {
    let (root, ward) = open(&[("f", "a\n")]);
    done(&ward, "read", json!({"path": "f"})).await;
    root.write("f", "a\nb\n");
    let patch = "*** Begin Patch\n*** Update File: f\n@@\n-a\n+A\n*** End Patch";
    let stale = refused(&ward, "apply_patch", json!({"patch": patch}), "stale").await;
    assert!(stale.text.contains("retry with the `versions`"), "{}", stale.text);
    let versions = stale.text.lines().find_map(|line| line.strip_prefix("Current versions: "));
    done(&ward, "apply_patch", json!({"patch": patch, "versions": versions})).await;
    assert_eq!(root.read("f"), "A\nb\n");
}

#[tokio::test]
async fn a_cut_diff_keeps_what_changed() {
    let long = "é".repeat(CAP_BYTES);
    for (old, new) in [
        (format!("{long}\n{long}BEFORE{long}"), format!("{long}\n{long}AFTER{long}")),
        (format!("BEFORE\n{}", numbered(5_000)), "AFTER\n".into()),
    ] {
        let (_root, ward) = open(&[]);
        done(&ward, "write", json!({"path": "f", "content": old})).await;
        let text =
            done(&ward, "write", json!({"path": "f", "content": new, "dry_run": true})).await.text;
        assert!(["BEFORE", "AFTER", "cut short"].iter().all(|it| text.contains(it)), "{text}");
    }
}

#[tokio::test]
async fn a_stale_error_offers_a_version_only_with_its_whole_diff() {
    let (root, ward) = open(&[("f", "a\n")]);
    done(&ward, "read", json!({"path": "f"})).await;

    root.write("f", "a\nsmall\n");
    let small = refused(&ward, "edit", replace("a", "b"), "stale").await;
    assert!(small.text.contains("+small"));
    assert!(small.text.contains(small.json["error"]["version"].as_str().unwrap()));

    root.write("f", format!("a\n{}", numbered(3_000)));
    let large = refused(&ward, "edit", replace("a", "b"), "stale").await;
    assert!(large.json["error"]["version"].is_null());
    assert!(large.json["error"]["diff"].as_str().unwrap().lines().count() <= CAP_LINES);
    assert!(large.text.contains("read the file again") && !large.text.contains("retry"));
}

#[tokio::test]
async fn a_long_diff_is_cut_and_the_change_is_whole() {
    for content in [numbered(5_000), "é".repeat(CAP_BYTES)] {
        let (root, ward) = open(&[]);
        let reply = done(&ward, "write", json!({"path": "f", "content": content})).await;
        assert!(reply.json["diff"].as_str().unwrap().lines().count() <= CAP_LINES);
        assert!(reply.json["notices"][0].as_str().unwrap().contains("cut short"));
        assert_eq!(root.read("f"), content);
    }
}

#[tokio::test]
async fn a_merge_notice_is_capped() {
    let root = Root::with(&[("f", "a\nb\n")]);
    let ward = Fileward::builder(root.path()).on_stale(OnStale::Merge).build().unwrap();
    let ward = ward.session("ann").unwrap();
    done(&ward, "read", json!({"path": "f"})).await;
    root.write("f", format!("a\nb\n{}", numbered(20_000)));
    let reply = done(&ward, "edit", replace("a", "A")).await;
    assert!(reply.text.contains("+line 1\n") && reply.text.contains("Read lines 3-20002"));
}

#[tokio::test]
async fn very_many_notices_are_capped() {
    let (_root, ward) = open(&[]);
    let names = (0..200).map(|n| format!("{n:0200}"));
    let patch = |section: fn(String) -> String| {
        let sections: String = names.clone().map(section).collect();
        json!({"patch": format!("*** Begin Patch\n{sections}*** End Patch")})
    };
    done(&ward, "apply_patch", patch(|name| format!("*** Add File: {name}\n+a\n"))).await;
    let same = patch(|name| format!("*** Update File: {name}\n@@\n-a\n+a\n"));
    assert!(done(&ward, "apply_patch", same).await.text.contains("notices are cut short"));
}

#[tokio::test]
async fn an_error_that_quotes_a_huge_argument_is_capped() {
    let (_root, ward) = open(&[]);
    let huge = "x".repeat(10 * CAP_BYTES);
    refused(&ward, "read", json!({"path": "f", "limit": huge}), "invalid_request").await;
}

#[tokio::test]
async fn lists_of_files_and_changes_are_capped() {
    let (root, ward) = open(&[]);
    // Long paths fill a reply with few files.
    let folder = vec!["d".repeat(200); 4].join("/");
    let paths: Vec<String> = (0..100).map(|n| format!("{folder}/{n}")).collect();
    let sections: String = paths.iter().map(|path| format!("*** Add File: {path}\n+a\n")).collect();
    let patch = json!({"patch": format!("*** Begin Patch\n{sections}*** End Patch")});
    let added = done(&ward, "apply_patch", patch).await;
    let unlisted = paths.len() - added.json["files"].as_array().unwrap().len();
    assert!(added.text.contains(&format!("{unlisted} more files")));
    assert!(done(&ward, "history", json!({})).await.text.contains("Only the first paths"));

    for path in &paths {
        assert_eq!(root.read(path), "a\n");
        ward.session("bob").unwrap().append(path, "b\n").await.unwrap();
    }
    let status = done(&ward, "status", json!({})).await;
    let unlisted = paths.len() - status.json["changed"].as_array().unwrap().len();
    assert!(status.json["notices"][0].as_str().unwrap().starts_with(&format!("{unlisted} more")));
    let history = done(&ward, "history", json!({"limit": u64::MAX})).await;
    assert!(history.text.contains("Older changes do not fit"));
}

#[tokio::test]
async fn a_model_cannot_pick_another_identity() {
    let root = Root::with(&[("f", "a\n")]);
    let ward = Fileward::builder(root.path()).sync(false).build().unwrap();
    let [ann, bob] = ["ann", "bob"].map(|name| ward.session(name).unwrap());
    done(&ann, "read", json!({"path": "f"})).await;
    let as_ann = json!({"path": "f", "content": "b\n", "session": "ann"});
    refused(&bob, "write", as_ann.clone(), "invalid_request").await;
    assert_eq!(root.read("f"), "a\n");
    done(&ann, "write", as_ann.clone()).await;
    done(&ward, "write", as_ann.clone()).await;
    done(&ward.connection("client"), "write", as_ann).await;

    assert!(!json!(tools::definitions_for(&bob)).to_string().contains("\"session\""));
    assert!(tools::definitions_for(&bob).iter().all(|it| !it.description.contains("`session`")));
    assert_eq!(tools::definitions_for(&ward), tools::definitions());
}

#[tokio::test]
async fn a_tool_call_can_wait_for_approval() {
    let (root, ann) = open(&[("f", "a\n")]);
    let propose = |tool, arguments| tools::propose(&ann, tool, arguments);
    let answer = async |tool, arguments| match propose(tool, arguments).await {
        tools::Proposed::Answered(reply) => reply,
        change => panic!("{change:?}"),
    };
    assert_eq!(answer("edit", replace("a", "b")).await.json["error"]["code"], "not_read");
    assert_eq!(answer("read", json!({"path": "f"})).await.json["content"], "a\n");
    assert!(answer("bash", json!({})).await.is_error);
    assert!(!answer("write", json!({"path": "f", "content": "a\n"})).await.is_error);
    let dry_run = answer("write", json!({"path": "f", "content": "c\n", "dry_run": true})).await;
    assert!(dry_run.text.contains("+c"));

    let deletion = json!({"patch": "*** Begin Patch\n*** Delete File: f\n*** End Patch"});
    for (tool, arguments, field) in [
        ("edit", replace("a", "b"), "path"),
        ("apply_patch", deletion, "files"),
        ("undo", json!({}), "files"),
    ] {
        let before = std::fs::read(root.path().join("f")).ok();
        let tools::Proposed::Change(proposal) = propose(tool, arguments).await else { panic!() };
        assert_eq!(std::fs::read(root.path().join("f")).ok(), before);
        let reply = tools::commit(proposal).await;
        assert!(reply.json["change"].is_u64() && !reply.json[field].is_null(), "{}", reply.text);
    }
    assert_eq!(root.read("f"), "b\n");
}

#[tokio::test]
async fn history_gives_diffs_within_the_cap_and_undo_takes_ids_in_any_spelling() {
    let (root, ward) = open(&[]);
    let mut ids = Vec::new();
    for n in 0..60 {
        let write = json!({"path": format!("f{n}"), "content": numbered(400), "note": "fill"});
        ids.push(done(&ward, "write", write).await.json["change"].as_u64().unwrap());
    }
    let all = done(&ward, "history", json!({"diff": true, "since": "1h"})).await;
    assert!(all.text.contains("diffs are cut short") && all.text.contains("Older changes"));
    let one = done(&ward, "history", json!({"diff": "true", "change": ids[0]})).await;
    assert_eq!(one.text.lines().filter(|line| line.starts_with('+')).count(), 401);

    for (arguments, files) in [
        (json!({"since": ids[57].to_string()}), 2),
        (json!({"since": ids[56] as f64, "changes": [], "note": ""}), 1),
        (json!({"changes": [ids[0].to_string(), ids[1] as f64]}), 2),
        (json!({"note": "fill"}), 55),
    ] {
        assert_eq!(done(&ward, "undo", arguments).await.text.matches("deleted").count(), files);
    }
    assert!(!root.path().join("f30").exists());
    let unclear = refused(&ward, "undo", json!({"since": "soon"}), "invalid_request").await;
    assert!(unclear.text.contains("`since`") && unclear.text.contains("30m"));
}

#[tokio::test]
async fn an_undo_says_what_it_took_back() {
    let (_root, ward) = open(&[("f", "a\nb\nc\n")]);
    done(&ward, "read", json!({"path": "f"})).await;
    let mut newest = Value::Null;
    for old in ["a", "b", "c"] {
        let mut arguments = replace(old, "x");
        arguments["note"] = "tidy".into();
        newest = done(&ward, "edit", arguments).await.json["change"].clone();
    }
    let shown = done(&ward, "undo", json!({"dry_run": true})).await.text;
    assert!(shown.contains(&format!("Would undo change {newest} (\"tidy\"). f:")), "{shown}");
    let one = (json!({}), format!("change {newest}"));
    for (arguments, what) in [one, (json!({"note": "tidy"}), "2 changes".into())] {
        let Reply { text, json, .. } = done(&ward, "undo", arguments).await;
        let id = &json["change"];
        assert_eq!(text, format!("Done (change {id}). Undid {what} (\"tidy\"). f: updated\n"));
    }
}

#[tokio::test]
async fn status_says_what_clears_it_and_a_page_gives_no_order() {
    let (root, ward) = open(&[("f", &numbered(9))]);
    let page = async || done(&ward, "read", json!({"path": "f", "limit": 2})).await.text;
    assert!(page().await.contains("\nMore lines follow, from offset 3.\n"));
    root.write("f", numbered(10));
    let status = async || done(&ward, "status", json!({})).await.text;
    assert_eq!(status().await, "f: changed\nReading a file clears it from this list.\n");
    page().await;
    assert_eq!(status().await, "No file that this session read has changed.\n");
}

#[tokio::test]
async fn a_replace_all_with_more_matches_than_a_reply_can_show_lands_whole() {
    let text: String = (0..40_000).map(|n| format!("old {n}\n{}", "-\n".repeat(8))).collect();
    let (root, ann) = open(&[("f", &text)]);
    done(&ann, "read", json!({"path": "f"})).await;
    let all = json!({"path": "f", "old_string": "old", "new_string": "newer", "replace_all": true});
    let reply = done(&ann, "edit", all).await;
    assert!(reply.json["diff"].as_str().unwrap().contains("-old 1\n+newer 1\n"));
    assert_eq!(root.read("f"), text.replace("old", "newer"));
    done(&ann, "undo", json!({})).await;
    assert_eq!(root.read("f"), text);
}
