//! A dry run's version makes the change that was shown, or none.

use fileward::{FilesResult, OnStale, Transaction, WriteRequest};

use super::*;

fn merging(files: &[(&str, &str)]) -> (Root, Fileward) {
    let root = Root::with(files);
    let ward = builder(&root).on_stale(OnStale::Merge).build().unwrap();
    (root, ward)
}

#[tokio::test]
async fn a_replace_all_does_no_more_than_was_shown() {
    let (root, ward) = merging(&[("f", "cat\n1\n2\n3\n")]);
    let ann = reader(&ward, "ann", &["f"]).await;
    let request = EditRequest::new("f").replace_all("cat", "dog");
    ward.append("f", "category\n").await.unwrap();
    let shown = ann.edit(request.clone().dry_run(true)).await.unwrap();
    assert_eq!(ann.edit(request.version(shown.version)).await.unwrap().diff, shown.diff);
    assert_eq!(root.read("f"), "dog\n1\n2\n3\ncategory\n");

    ann.read("f").await.unwrap();
    let request = EditRequest::new("f").replace_all("dog", "hen");
    let shown = ann.edit(request.clone().dry_run(true)).await.unwrap();
    ward.append("f", "dog\n").await.unwrap();
    assert_eq!(code(ann.edit(request.version(shown.version)).await), "stale");
    assert!(!root.read("f").contains("hen"));
}

#[tokio::test]
async fn a_merged_write_lands_as_it_was_shown() {
    let (root, ward) = merging(&[("f", NINE)]);
    let ann = reader(&ward, "ann", &["f"]).await;
    ward.append("f", "line 10\n").await.unwrap();
    let request = WriteRequest::new("f", NINE.replace("line 1\n", "one\n"));
    let shown = ann.write(request.clone().dry_run(true)).await.unwrap();
    let request = request.version(shown.version).on_stale(OnStale::Reject);
    assert_eq!(ward.stateless().write(request).await.unwrap().diff, shown.diff);
    assert!(root.read("f").starts_with("one\n") && root.read("f").ends_with("line 10\n"));
}

#[tokio::test]
async fn a_creation_needs_the_file_to_be_missing_still() {
    let (root, ward) = merging(&[]);
    let request = WriteRequest::new("f", "mine\n");
    let version = ward.write(request.clone().dry_run(true)).await.unwrap().version;
    ward.write(request.clone().version(&version)).await.unwrap();
    root.write("f", "");
    assert_eq!(code(ward.write(request.version(version)).await), "stale");
    assert_eq!(root.read("f"), "");
}

#[tokio::test]
async fn each_file_of_a_patch_has_a_version() {
    let body = "*** Delete File: gone\n*** Add File: new\n+n\n*** Update File: from\n*** Move to: to\n@@\n-a\n+b";
    let diffs =
        |result: &FilesResult| result.files.iter().map(|it| it.diff.clone()).collect::<Vec<_>>();
    for script in ["", "echo >> gone", "echo >> from"] {
        let (root, ward) = merging(&[("gone", "g\n"), ("from", "a\n")]);
        let shown = ward.apply_patch(patch(body).dry_run(true)).await.unwrap();
        let pin = |patch: PatchRequest, file: &fileward::FileResult| {
            patch.version(&file.path, file.version.clone().unwrap())
        };
        sh(&root, script);
        match ward.stateless().apply_patch(shown.files.iter().fold(patch(body), pin)).await {
            Ok(done) if script.is_empty() => assert_eq!(diffs(&done), diffs(&shown)),
            outcome => assert_eq!((code(outcome), &*listing(&root)), ("stale", "from gone")),
        }
    }
}

#[tokio::test]
async fn a_path_may_be_used_again_and_a_copy_rests_on_its_original() {
    let shapes: [fn() -> Transaction; 4] = [
        || Transaction::new().remove("c").rename("a", "c"),
        || Transaction::new().rename("c", "b").create("c", "new"),
        || Transaction::new().rename("c", "b").rename("a", "c"),
        || Transaction::new().copy("a", "b").copy("c", "d"),
    ];
    for (index, (steps, is_changed)) in
        shapes.iter().flat_map(|it| [(it, false), (it, true)]).enumerate()
    {
        let (root, ward) = merging(&[("a", "a\n"), ("c", "c\n")]);
        let shown = ward.transact(steps().dry_run(true)).await.unwrap();
        let pinned = shown
            .files
            .iter()
            .fold(steps(), |steps, file| steps.version(&file.path, file.version.clone().unwrap()));
        sh(&root, if is_changed { "echo | tee -a a c" } else { "" });
        assert_eq!(
            ward.transact(pinned).await.err().map(|it| it.code()),
            is_changed.then_some("stale"),
            "{index}"
        );
    }
}
