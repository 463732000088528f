//! Stamps, versions, refusals and merges.

use fileward::{OnStale, ReadRequest, WriteRequest};

use super::*;

#[tokio::test]
async fn an_embedder_stamps_its_own_read_and_asks_whether_it_is_fresh() {
    let (root, ward) = open(&[("f", "a\n")]);
    let ann = ward.session("ann").unwrap();
    assert_eq!(code(ann.check_fresh("f").await), "not_read");
    ann.stamp("f", "a\n").await.unwrap();
    ann.check_fresh("f").await.unwrap();
    root.write("f", "b\n");
    assert!(
        ann.check_fresh("f")
            .await
            .unwrap_err()
            .detail()
            .diff
            .as_ref()
            .unwrap()
            .contains("-a\n+b\n")
    );
    ann.stamp("f", "b\n").await.unwrap();
    ann.write(WriteRequest::new("f", "c\n")).await.unwrap();
}

#[tokio::test]
async fn closing_a_session_frees_its_stamps() {
    let (_root, ward) = open(&[("f", "a\n")]);
    let ann = reader(&ward, "ann", &["f"]).await;
    assert_eq!(ward.counters().sessions, 1);
    let in_flight = ann.edit(edit("f", "a", "b"));
    ann.close_session();
    in_flight.await.unwrap();
    assert_eq!(code(ann.edit(edit("f", "b", "c")).await), "not_read");
}

#[tokio::test]
async fn an_append_moves_only_a_fresh_stamp() {
    let (root, ward) = open(&[("f", "a\n")]);
    let ann = reader(&ward, "ann", &["f"]).await;
    ann.append("f", "b\n").await.unwrap();
    ann.check_fresh("f").await.unwrap();
    root.write("f", "c\n");
    ann.append("f", "d\n").await.unwrap();
    assert_eq!(code(ann.write(WriteRequest::new("f", "e\n")).await), "stale");
}

#[tokio::test]
async fn a_change_from_outside_is_never_blamed_on_a_session() {
    let (root, ward) = open(&[("f", NINE)]);
    let ann = reader(&ward, "ann", &["f"]).await;
    let by = async || ann.check_fresh("f").await.unwrap_err().detail().by.clone();
    reader(&ward, "bob", &["f"]).await.edit(edit("f", "line 1", "one")).await.unwrap();
    reader(&ward, "cy", &["f"]).await.edit(edit("f", "line 2", "two")).await.unwrap();
    assert_eq!(by().await.as_deref(), Some("cy, bob"));
    sh(&root, "echo more >> f");
    assert_eq!(by().await, None);
    reader(&ward, "bob", &["f"]).await.edit(edit("f", "line 3", "three")).await.unwrap();
    assert_eq!(by().await, None);

    // The same step that a session once made, made again by another program.
    let after = root.read("f");
    root.write("f", after.replace("three", "line 3"));
    ann.read("f").await.unwrap();
    root.write("f", after);
    assert_eq!(by().await, None);
}

#[tokio::test]
async fn with_no_diff_there_is_no_version_and_no_merge() {
    let root = Root::with(&[("f", NINE)]);
    let mut limits = Limits::default();
    limits.cache_bytes = 0;
    let ward = builder(&root)
        .limits(limits)
        .store(fileward::Store::None)
        .on_stale(OnStale::Merge)
        .build()
        .unwrap();
    let ann = reader(&ward, "ann", &["f"]).await;
    sh(&root, "echo more >> f");
    let error = ann.edit(edit("f", "line 1", "one")).await.unwrap_err();
    assert_eq!(
        (error.code(), &error.detail().diff, &error.detail().version),
        ("stale", &None, &None)
    );
}

#[tokio::test]
async fn the_store_has_the_texts_that_the_cache_has_lost() {
    let root = Root::with(&[("f", &NINE.replace('\n', "\r\n"))]);
    let ward = limited(&root, |limits| limits.cache_bytes = 0);
    let ann = reader(&ward, "ann", &["f"]).await;
    for n in 1..=4 {
        sh(&root, &format!("sed -i 's/line {}/other/' f", n + 5));
        let request = edit("f", &format!("line {n}"), "mine").on_stale(OnStale::Merge);
        assert!(ann.edit(request).await.unwrap().notices.concat().contains("+other"));
    }
    assert_eq!(
        root.read("f"),
        format!("{}line 5\r\n{}", "mine\r\n".repeat(4), "other\r\n".repeat(4))
    );
}

#[tokio::test]
async fn after_a_merge_a_write_from_the_old_view_erases_nothing() {
    let (root, ward) = open(&[("f", "a\nb\nc\n")]);
    let ann = reader(&ward, "ann", &["f"]).await;
    root.write("f", "a\nb\nC\n");
    let merged = ann.edit(edit("f", "a", "A").on_stale(OnStale::Merge)).await.unwrap();
    let old_view = WriteRequest::new("f", "A\nB\nc\n");
    assert_eq!(code(ann.write(old_view.clone().version(merged.version)).await), "partial_read");
    assert_eq!(code(ann.write(old_view.clone()).await), "stale");
    ann.write(old_view.on_stale(OnStale::Merge)).await.unwrap();
    assert_eq!(root.read("f"), "A\nB\nC\n");
}

#[tokio::test]
async fn a_connection_never_turns_another_agents_read_into_a_whole_version() {
    let (_root, ward) = open(&[("f", NINE)]);
    let shared = ward.connection("client");
    let write = |version: String| {
        shared.write(WriteRequest::new("f", "x\n").version(version).dry_run(true))
    };
    shared.read("f").await.unwrap();
    let page = shared.read(ReadRequest::new("f").limit(4)).await.unwrap();
    assert_eq!(code(write(page.version).await), "partial_read");
    let rest = shared.read(ReadRequest::new("f").offset(page.next_offset.unwrap())).await.unwrap();
    write(rest.version).await.unwrap();
    let edited = shared.edit(edit("f", "line 1", "one")).await.unwrap();
    assert_eq!(code(write(edited.version).await), "partial_read");
}

#[tokio::test]
async fn a_large_file_is_read_in_pages_that_add_up_unless_a_line_was_cut() {
    let text = format!("{}{}\n", "short\n".repeat(2000), "long".repeat(100));
    let root = Root::with(&[("f", &text)]);
    let ann = limited(&root, |limits| limits.cache_bytes = 0).session("ann").unwrap();
    let page =
        |offset, max_bytes| ann.read(ReadRequest::new("f").offset(offset).max_bytes(max_bytes));
    let write = || ann.write(WriteRequest::new("f", "x\n").dry_run(true));
    assert_eq!(page(1, 12_000).await.unwrap().next_offset, Some(2001));
    assert_eq!(page(2001, 100).await.unwrap().next_offset, None);
    assert_eq!(code(write().await), "partial_read");
    assert_eq!(page(2001, 1000).await.unwrap().content.len(), 401);
    write().await.unwrap();
}

#[tokio::test]
async fn callers_without_stamps() {
    let (root, ward) = open(&[("f", "a\n"), ("bin", "\0")]);
    let stateless = ward.stateless();
    assert_eq!(code(stateless.edit(edit("f", "a", "b")).await), "not_read");
    let version = stateless.read("f").await.unwrap().version;
    stateless.edit(edit("f", "a", "b").version(&version)).await.unwrap();
    assert_eq!(code(ward.write(WriteRequest::new("f", "c\n")).await), "not_read");
    assert_eq!(code(ward.write(WriteRequest::new("f", "c\n").version(version)).await), "stale");
    ward.write(WriteRequest::new("f", "c\n").force(true)).await.unwrap();
    let binary = ward.read("bin").await.unwrap_err().detail().version.clone().unwrap();
    ward.write(WriteRequest::new("bin", "text\n").version(binary)).await.unwrap();
    assert_eq!([root.read("f"), root.read("bin")], ["c\n", "text\n"]);
}

#[tokio::test]
async fn a_transform_is_part_of_the_change() {
    let root = Root::with(&[("f", "\u{feff}A\r\nB\r\n")]);
    let shout = |_: &std::path::Path, text: &str| {
        if text.contains('!') { Err("too loud".into()) } else { Ok(text.to_uppercase()) }
    };
    let ann = reader(&builder(&root).transform(shout).build().unwrap(), "ann", &["f"]).await;
    assert!(ann.edit(edit("f", "A", "x\ny")).await.unwrap().diff.contains("+Y\r\n"));
    let refusal = ann.edit(edit("f", "Y", "z!")).await.unwrap_err();
    assert!(refusal.code() == "rejected" && refusal.to_string().contains("too loud"));
    assert_eq!(root.read("f"), "\u{feff}X\r\nY\r\nB\r\n");
    ann.transact(fileward::Transaction::new().create("image", "\0png")).await.unwrap();
    assert_eq!(root.read("image"), "\0png");
    ann.apply_patch(patch("*** Add File: loud\n+a")).await.unwrap();
    ann.apply_patch(patch("*** Add File: exact\n+a").verbatim(true)).await.unwrap();
    assert_eq!([root.read("loud"), root.read("exact")], ["A\n", "a\n"]);
}

#[tokio::test]
async fn status_waits_for_the_sessions_earlier_calls() {
    let (root, ward) = open(&[("f", "f"), ("g", "g"), ("h", "h"), ("i", "i"), ("j", "j")]);
    let ann = reader(&ward, "ann", &["f", "g", "h", "j"]).await;
    sh(&root, "echo >> f && rm g && rm h && mkdir h && ln -sf f j");
    let (release, _) = block(&ward, "i");
    let (read, change) = (ann.read("i"), ward.append("i", "more"));
    let status = ann.status();
    drop(release);
    assert!(read.await.is_ok() && change.await.is_ok());
    let changed: Vec<_> = status.await.unwrap().changed.into_iter().map(|file| file.path).collect();
    assert_eq!(changed, ["f", "g", "h", "i", "j"]);
}

#[tokio::test]
async fn a_refused_write_is_not_merged_when_it_is_repeated_after_another_change() {
    let (root, ward) = open(&[("f", "a\nb\nc\n")]);
    let ann = reader(&ward, "ann", &["f"]).await;
    let write = WriteRequest::new("f", "A\nb\nc\n");
    ward.edit(edit("f", "b", "B")).await.unwrap();
    let offered = ann.write(write.clone()).await.unwrap_err().detail().version.clone().unwrap();
    root.write("f", "a\nB\nC\n");
    assert_eq!(code(ann.write(write.version(offered).on_stale(OnStale::Merge)).await), "stale");
    assert_eq!(root.read("f"), "a\nB\nC\n");
}

#[tokio::test]
async fn a_retry_with_an_offered_version_is_explained_or_merged_in_its_turn() {
    let (root, ward) = open(&[("f", "a\nb\nc\n")]);
    let ann = reader(&ward, "ann", &["f"]).await;
    root.write("f", "a\nB\nc\n");
    let refusal = ann.edit(edit("f", "a", "A")).await.unwrap_err();
    let retry = edit("f", "a", "A").version(refusal.detail().version.clone().unwrap());
    root.write("f", "a\nB\nC\n");
    let diff = ann.edit(retry.clone()).await.unwrap_err().detail().diff.clone();
    assert!(diff.unwrap().ends_with(" B\n-c\n+C\n"));
    ann.edit(retry.on_stale(OnStale::Merge)).await.unwrap();
    assert_eq!(root.read("f"), "A\nB\nC\n");
}
