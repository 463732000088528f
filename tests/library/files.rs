//! A changed file stays the same file, and no path leaves the roots.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::sync::Mutex;

use fileward::WriteRequest;
use fileward_core::test_hooks::{Probe, Step};
use rustix::fs::{XattrFlags, getxattr, setxattr};

use super::*;

fn attribute(root: &Root, path: &str, name: &str) -> Option<Vec<u8>> {
    let mut value = [0; 256];
    getxattr(root.path().join(path), name, &mut value).ok().map(|length| value[..length].to_vec())
}

/// An ACL in the kernel's format that lets `user` read.
fn acl(user: u32) -> Vec<u8> {
    let entries = [
        (1u16, 6u16, u32::MAX),
        (2, 4, user),
        (4, 0, u32::MAX),
        (16, 4, u32::MAX),
        (32, 0, u32::MAX),
    ];
    let entry = |(tag, bits, id): (u16, u16, u32)| {
        [&tag.to_le_bytes()[..], &bits.to_le_bytes(), &id.to_le_bytes()].concat()
    };
    [2u32.to_le_bytes().to_vec(), entries.map(entry).concat()].concat()
}

#[tokio::test]
async fn an_acl_is_kept_and_none_is_inherited() {
    const ACCESS: &str = "system.posix_acl_access";
    let (root, ward) = open(&[("with", "a"), ("without", "a")]);
    if setxattr(root.path().join("with"), ACCESS, &acl(1234), XattrFlags::empty()).is_err() {
        return fileward_tests::skip("POSIX ACLs");
    }
    setxattr(root.path(), "system.posix_acl_default", &acl(4321), XattrFlags::empty()).unwrap();
    for path in ["with", "without", "new"] {
        ward.append(path, "b").await.unwrap();
    }
    ward.transact(fileward::Transaction::new().append("with", "c").append("without", "c"))
        .await
        .unwrap();
    assert_eq!(
        ["with", "without", "new"].map(|path| attribute(&root, path, ACCESS)),
        [Some(acl(1234)), None, Some(acl(4321))]
    );
}

#[tokio::test]
async fn modes_stay_and_a_new_file_gets_the_usual_one() {
    let (root, ward) = open(&[("script", "a"), ("secret", "a"), ("usual", "")]);
    sh(&root, "chmod 4755 script && chmod 600 secret");
    for path in ["script", "secret", "new"] {
        ward.append(path, "b").await.unwrap();
    }
    ward.apply_patch(patch(
        "*** Update File: script\n*** Move to: moved\n@@\n-ab\n+c\n*** Add File: added\n+x",
    ))
    .await
    .unwrap();
    let usual = sh(&root, "stat -c %a usual");
    assert_eq!(
        sh(&root, "stat -c %a moved secret new added"),
        format!("4755\n600\n{usual}{usual}")
    );
}

#[tokio::test]
async fn hard_links_stay_linked_and_exclude_each_other() {
    let (root, ward) = open(&[("a/f", "")]);
    sh(&root, "ln a/f g");
    let calls: Vec<_> = (0..100).map(|n| ward.append(["a/f", "g"][n % 2], "x")).collect();
    for call in calls {
        call.await.unwrap();
    }
    ward.rename("g", "h").await.unwrap();
    let both = fileward::Transaction::new().append("a/f", "1").append("h", "2");
    assert_eq!(code(ward.transact(both).await), "invalid_request");
    assert_eq!(root.read("h"), "x".repeat(100));
    sh(&root, "test a/f -ef h && test $(stat -c %h h) = 2");
}

#[tokio::test]
async fn names_of_any_length_and_any_bytes_work() {
    let (root, ward) = open(&[]);
    let (long, raw) = ("n".repeat(255), OsStr::from_bytes(b"caf\xe9\n'\"; --"));
    ward.append(&long, "x").await.unwrap();
    let change = ward.rename(&long, raw).await.unwrap().change.unwrap();
    assert!(root.path().join(raw).exists());
    ward.undo(fileward::UndoRequest::new().change(change)).await.unwrap();
    assert_eq!(listing(&root), long);
    assert_eq!(code(ward.append("n".repeat(256), "x").await), "io");
}

#[tokio::test]
async fn bad_paths_are_refused_and_leave_nothing() {
    let (root, ward) = open(&[("f", "a")]);
    sh(&root, "mkdir ../root2 && ln -s loop loop && ln -s .git g");
    let cases = [
        ("../root2/f", "outside_root"),
        ("new/../../f", "outside_root"),
        ("/dev/null", "outside_root"),
        ("g/config", "outside_root"),
        ("sub/.git", "outside_root"),
        ("sub/.fileward/store.db", "outside_root"),
        (".fileward-0123456789abcdef.tmp", "outside_root"),
        ("f/below", "not_found"),
        ("new/", "not_a_file"),
        (".", "not_a_file"),
        ("loop", "io"),
        ("", "invalid_request"),
        ("a\0b", "invalid_request"),
    ];
    for (path, expected) in cases {
        assert_eq!(code(ward.write(WriteRequest::new(path, "x")).await), expected, "{path}");
    }
    assert_eq!(
        code(ward.write(WriteRequest::new("new/deep/f", "é").encoding("shift_jis")).await),
        "encoding"
    );
    assert_eq!(listing(&root), "f g loop");
    ward.append(".fileward-notes.md", "mine").await.unwrap();
}

#[tokio::test]
async fn a_second_root_is_reached_and_shown_from_the_first() {
    let root = Root::with(&[("f", "a")]);
    sh(&root, "mkdir ../other");
    let ward = builder(&root).root(root.path().join("../other")).build().unwrap();
    assert_eq!(ward.rename("f", "../other/g").await.unwrap().files[0].path, "../other/g");
    assert_eq!(root.read("../other/g"), "a");
}

#[tokio::test]
async fn a_folder_swapped_for_a_link_after_the_check_leads_nowhere() {
    let (root, ward) = open(&[("d/f", "a")]);
    sh(&root, "mkdir ../out && echo secret > ../out/f");
    let (release, _) = block(&ward, "d/f");
    let (write, read) = (ward.append("d/f", "x"), ward.read("d/f"));
    sh(&root, "mv d moved && ln -s ../out d");
    drop(release);
    assert_eq!((code(write.await), code(read.await)), ("outside_root", "outside_root"));
    assert_eq!(sh(&root, "ls -A ../out && cat ../out/f"), "f\nsecret\n");
}

/// Runs a script just before the first sync of a file with content.
struct Intruder(Mutex<Option<std::process::Command>>);

impl Probe for Intruder {
    fn before(&self, step: Step, on: std::os::fd::BorrowedFd<'_>) -> std::io::Result<()> {
        if step == Step::Sync
            && rustix::fs::FileType::from_raw_mode(rustix::fs::fstat(on)?.st_mode).is_file()
        {
            self.0.lock().unwrap().take().map(|mut script| script.status()).transpose()?;
        }
        Ok(())
    }
}

#[tokio::test]
async fn a_program_that_takes_no_lock_is_caught_before_the_rename() {
    let scripts = ["touch -r f ../t; echo b > f; touch -r ../t f", "echo b > t; mv t f"];
    let bodies = [
        "*** Update File: f\n@@\n-a\n+A",
        "*** Add File: d/n\n+n\n*** Update File: f\n@@\n-a\n+A",
        "*** Add File: f\n+A",
    ];
    for (script, body) in scripts.into_iter().flat_map(|script| bodies.map(|body| (script, body))) {
        let creates = body.starts_with("*** Add File: f");
        let root = Root::with(if creates { &[] } else { &[("f", "a\n")] });
        let mut command = std::process::Command::new("sh");
        command.args(["-c", &format!("exec 2>/dev/null; {script}")]).current_dir(root.path());
        let ward = Fileward::builder(root.path())
            .probe(std::sync::Arc::new(Intruder(Mutex::new(Some(command)))))
            .build()
            .unwrap();
        let ann = reader(&ward, "ann", if creates { &[] } else { &["f"] }).await;
        assert_eq!(
            code(ann.apply_patch(patch(body)).await),
            if creates { "exists" } else { "stale" }
        );
        assert_eq!([root.read("f"), listing(&root)], ["b\n", "f"]);
    }
}
