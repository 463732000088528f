//! Files that have a name outside the roots too.

use fileward::{HardLinks, Transaction, WriteRequest};

use super::*;

fn installed() -> Root {
    let root = Root::with(&[("modules/f", "a\n"), ("g", "g\n")]);
    sh(&root, "chmod 750 modules/f; ln modules/f ../store; ln modules/f alias");
    root
}

fn texts(root: &Root) -> [String; 3] {
    ["modules/f", "alias", "../store"].map(|path| root.read(path))
}

#[tokio::test]
async fn a_change_that_would_reach_outside_is_refused_whole() {
    let root = installed();
    let ward = builder(&root).build().unwrap();
    let both = Transaction::new().edit(edit("g", "g", "G")).append("alias", "b");
    assert_eq!(code(ward.edit(edit("modules/f", "a", "b")).await), "outside_root");
    assert_eq!(code(ward.write(WriteRequest::new("alias", "b").force(true)).await), "outside_root");
    assert_eq!(code(ward.transact(both).await), "outside_root");
    assert_eq!((texts(&root), root.read("g")), (["a\n"; 3].map(String::from), "g\n".into()));

    // These change only the name.
    ward.rename("alias", "moved").await.unwrap();
    ward.remove("moved").await.unwrap();
    assert_eq!(listing(&root), "g modules modules/f");
}

#[tokio::test]
async fn the_user_says_whether_to_keep_the_link_or_to_split_it() {
    for (policy, others) in [(HardLinks::Keep, "b\n"), (HardLinks::Split, "a\n")] {
        let root = installed();
        let ward = builder(&root).hard_links(policy).build().unwrap();
        ward.edit(edit("modules/f", "a", "b")).await.unwrap();
        assert_eq!(texts(&root), ["b\n", others, others]);
        assert_eq!(sh(&root, "find modules -perm 750"), "modules/f\n");
    }
}

#[tokio::test]
async fn names_in_any_root_count_for_as_long_as_they_are_there() {
    let root = Root::with(&[("d/f", "a\n")]);
    sh(&root, "mkdir ../second e; ln d/f ../second/f; ln d/f e/f");
    let ward = builder(&root).root(root.path().join("../second")).root(root.path().join("d"));
    let ward = ward.hard_links(HardLinks::Split).build().unwrap();
    ward.append("d/f", "b\n").await.unwrap();
    assert_eq!(root.read("../second/f"), "a\nb\n");

    sh(&root, "mv e ../outside; ln -s ../outside e");
    ward.append("d/f", "c\n").await.unwrap();
    assert_eq!([root.read("d/f"), root.read("../outside/f")], ["a\nb\nc\n", "a\nb\n"]);
}
