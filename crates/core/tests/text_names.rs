//! The lexical rules behind the notice about names.

use fileward_core::text::names::{Name, added, adds_use, defines, first_use, removed};
use fileward_core::text::spans;
use proptest::prelude::*;

fn lost(old: &str, new: &str) -> Vec<Name> {
    let (old, new) = (old.as_bytes(), new.as_bytes());
    removed(old, new, &spans(old, new))
}

fn name(text: &str, is_local: bool) -> Name {
    Name { text: text.into(), is_local }
}

/// Checks what a rename of `thing` removes from each text, with both line endings.
fn check_renames(texts: &[&str], expected: &[Name]) {
    for text in texts {
        for old in [format!("{text}\n"), format!("{text}\n").replace('\n', "\r\n")] {
            assert_eq!(lost(&old, &old.replace("thing", "other")), expected, "{old}");
        }
    }
}

#[test]
fn definitions_are_found_by_shape() {
    let texts = [
        "async def thing(a):",
        "\u{feff}def thing():",
        "class A\n  def self.thing\n  end",
        "class A\n  attr_reader :thing",
        "pub(crate) const unsafe fn thing<'a>(a: &'a str) {",
        "class A\n  alias thing old",
        "macro_rules! thing {",
        "func (s *Server) thing(a int) error {",
        "type thing struct {",
        "export default function* thing() {",
        "export const thing = () => 1;",
        "A.prototype.thing = function () {",
        "class A {\n  async thing(\n    a,\n  ) {",
        "class A {\n  @Override public Map<K, V[]> thing(int a) throws E {",
        "#define thing(a) a",
        "static const struct node *thing(void);",
        "int\nthing(int a)\n{",
        "typedef int (*thing)(void);",
        "typedef struct {\n  int a;\n} thing;",
        "void Outer::thing() const {",
        "thing() {",
        "thing = 1",
        "thing: int = 1",
    ];
    check_renames(&texts, &[name("thing", false)]);
}

#[test]
fn fields_and_variants_are_found_by_their_block() {
    let texts = [
        "struct A {\n    // Why.\n\n    thing: u8,",
        "type A struct {\n\tfirst int\n\tthing func(a int)",
        "const (\n\tthing Kind = iota",
        "enum a\n{\n  first,\n  thing",
        "interface A {\n  thing?: string",
        "class A:\n    thing: int",
        "class A:\n    def __init__(self):\n        self.thing = 1",
    ];
    check_renames(&texts, &[name("thing", false)]);
}

#[test]
fn what_a_function_defines_is_local() {
    let texts = [
        "def f():\n    thing = 1",
        "def f():\n    def thing():",
        "fn f() {\n    let mut thing = 1;",
        "func f() {\n\tthing := 1",
        "int f() {\n  char *thing = 0;",
    ];
    check_renames(&texts, &[name("thing", true)]);
}

#[test]
fn uses_comments_and_prose_define_nothing() {
    let texts = [
        "thing(1)",
        "return thing(1);",
        "thing == 1",
        "call(\n    thing=1,\n)",
        "call(\n    thing,\n)",
        "thing(1) { |a| a }",
        "impl thing for A {",
        "struct thing *a;",
        "from a import thing",
        "export type {\n  thing,",
        "import {\n  type thing,",
        "// fn thing() {",
        "# def thing():",
        "type thing is what this sentence is about",
        "Under any thing (or not), it holds",
        "\"thing\": 1,",
        "def thing(): \0",
    ];
    check_renames(&texts, &[]);
}

#[test]
fn a_name_that_is_still_there_is_not_removed() {
    let old = "def thing(a):\n    pass\n\nrest = 1\n";
    assert_eq!(lost(old, &old.replace("(a)", "(a, b)")), []);
    assert_eq!(lost(old, "rest = 1\n\ndef thing(a):\n    pass\n"), []);
    assert_eq!(lost(old, "from moved import thing\n\nrest = 1\n"), []);
    assert_eq!(lost(&format!("{old}def thing(): pass\n"), old), []);
    assert_eq!(lost(old, ""), [name("thing", false), name("rest", false)]);
}

#[test]
fn a_local_does_not_stand_in_for_a_field() {
    let old = "struct A {\n    size: u8,\n}\nfn f() {\n    let size = 1;\n}\n";
    let new = old.replace("size:", "length:");
    assert_eq!(lost(old, &new), [name("size", false)]);
    assert!(defines(old.as_bytes(), "size") && !defines(new.as_bytes(), "size"));
    assert_eq!(
        first_use(b"fn g(size: u8) {\n    size;\n    a.size;\n}\n", &name("size", false)),
        Some(3)
    );
}

#[test]
fn short_names_count_unless_they_are_locals_or_small_letters_for_variables() {
    assert_eq!(lost("def ld():\n    id = 1\nx = 2\n", ""), [name("ld", false)]);
    let go = "type H struct {\n\tT int\n\tmu Mutex\n\tx int\n}\nfunc f() {}\n";
    assert_eq!(lost(go, ""), ["H", "T", "mu", "f"].map(|it| name(it, false)));
}

#[test]
fn a_type_may_follow_the_name() {
    let texts = [
        "const thing int8 = 1",
        "const thing time.Duration = 1",
        "const int thing = 1;",
        "var thing io.Writer = os.Stdout",
        "thing: Var[A] = Var(\"a\")",
        "static thing: Lock<A> = Lock::new();",
    ];
    check_renames(&texts, &[name("thing", false)]);
    check_renames(&["thing: a == b", "thing: a => f(a)", "const thing a = 1;"], &[]);
}

#[test]
fn each_name_of_a_list_is_defined() {
    let texts = [
        "thing, a = f()",
        "a, thing = f()",
        "var a, thing int",
        "int a, *thing;",
        "int a = f(1, 2), thing;",
        "let a = 1, thing = 2",
        "class A\n  attr_accessor :a, :b, :thing",
        "type A struct {\n\ta, thing int",
        "enum A {\n  B, thing,",
    ];
    check_renames(&texts, &[name("thing", false)]);
    check_renames(&["func f() {\n\ta, thing := g()"], &[name("thing", true)]);
    let uses = [
        "a = b, thing",
        "a = f(b, thing=1)",
        "let a: Map<K, thing, V> = b;",
        "int a[] = { b, thing, c };",
        "class A\n  alias_method :a, :thing",
        "void f(int a,\n    int thing, int b);",
    ];
    check_renames(&uses, &[]);
}

#[test]
fn an_assignment_is_a_use_where_variables_are_declared() {
    for text in ["func f() {\n\tthing = 1\n", "if (a)\n\tthing = 1;\n"] {
        assert_eq!(first_use(text.as_bytes(), &name("thing", false)), Some(2), "{text}");
    }
    assert_eq!(first_use(b"def f():\n    thing = 1\n", &name("thing", false)), None);
}

#[test]
fn a_call_without_brackets_and_a_loop_macro_define_nothing() {
    check_renames(&["puts thing(1)", "get thing(1) do"], &[]);
    check_renames(&["int thing(void)\n{", "void thing()\n  throws E {"], &[name("thing", false)]);
    assert_eq!(lost("LIST_FOREACH(a, b) {\n}\n", ""), []);
}

#[test]
fn functions_that_javascript_hands_out_are_not_local() {
    let texts = ["a.b.thing = function () {", "function f() {\n  function thing() {"];
    check_renames(&texts, &[name("thing", false)]);
}

#[test]
fn a_member_may_be_named_like_a_keyword() {
    let old = "class A {\n  type?: string\n  delete(key) {\n  }\n}\n";
    assert_eq!(lost(old, "class A {\n}\n"), [name("type", false), name("delete", false)]);
}

#[test]
fn a_private_member_is_not_a_comment() {
    check_renames(&["class A {\n  #thing = false"], &[name("thing", false)]);
    check_renames(&["#thing = 1", "class A:\n    #thing = 1"], &[]);
}

#[test]
fn a_local_hides_a_name_only_in_its_scope() {
    for (text, line) in [
        ("def f(thing):\n    thing()\ndef g():\n    thing()\n", Some(4)),
        ("fn f() {\n    let thing = 1;\n    thing;\n}\nconst A: u8 = thing();\n", Some(5)),
        ("it 'a' do\n  thing = 1\nend\nthing(2)\n", Some(4)),
        ("def f():\n    if a:\n        thing = 1\n    return thing\n", None),
        ("function f(thing, {\n  a\n}) {\n  thing()\n}\n", None),
        ("const thing = require('a')\nfunction f() {\n}\nthing()\n", None),
    ] {
        assert_eq!(first_use(text.as_bytes(), &name("thing", false)), line, "{text}");
    }
}

#[test]
fn a_module_outlives_one_of_its_files() {
    let old = "module Rack\n  class Logger\n  end\nend\n";
    assert_eq!(lost(old, ""), [name("Logger", false)]);
    assert_eq!(lost(old, &old.replace("Rack", "Shelf")), [name("Rack", false)]);
}

#[test]
fn names_need_not_be_ascii() {
    assert_eq!(lost("def größe():\n", "def große():\n"), [name("größe", false)]);
    assert_eq!(
        first_use("größer()\nägröße()\ngröße()\n".as_bytes(), &name("größe", false)),
        Some(3)
    );
}

#[test]
fn huge_and_minified_changes_are_bounded() {
    let many: String = (0..10_000).map(|n| format!("def name_{n}(): pass\n")).collect();
    assert_eq!(lost(&many, "").len(), 64);
    let minified = "function thing(){};".repeat(100);
    assert_eq!(lost(&minified, ""), []);
    assert_eq!(first_use(minified.as_bytes(), &name("thing", false)), None);
}

#[test]
fn a_use_is_a_whole_word_in_code() {
    for line in [
        "thing()",
        "a.thing",
        "f(&'a thing, &'a b)",
        "f\"{thing}\"",
        "echo \"$thing\"",
        "`${thing}`",
        "*thing = 1;",
        "/* a */ thing",
    ] {
        assert!(adds_use(b"", line.as_bytes(), "thing"), "{line}");
    }
    for line in [
        "things()",
        "a_thing",
        "a() // thing",
        "a() # thing",
        " * thing",
        "'a thing'",
        "\"\\\" thing\"",
        "``thing``",
        "see the thing that follows here",
    ] {
        assert!(!adds_use(b"", line.as_bytes(), "thing"), "{line}");
    }
}

#[test]
fn a_changed_use_is_not_a_new_one() {
    assert!(!adds_use(b"thing(1)\n", b"thing(2)\n", "thing"));
    assert!(adds_use(b"thing(1)\n", b"thing(thing(2))\n", "thing"));
}

#[test]
fn the_first_use_is_of_a_name_from_elsewhere() {
    assert_eq!(first_use(b"# thing\r\n\r\nthing()\r\n", &name("thing", false)), Some(3));
    assert_eq!(first_use(b"from a import thing\n", &name("thing", false)), Some(1));
    assert_eq!(first_use(b"thing()\ndef thing(): pass\n", &name("thing", false)), None);
    assert_eq!(first_use(b"for thing in all:\n    thing()\n", &name("thing", false)), None);
}

#[test]
fn a_local_is_not_used_by_a_field_or_a_named_argument() {
    let text = b"a.thing\nf(thing=1)\nf(thing == 1)\n";
    assert_eq!(first_use(text, &name("thing", true)), Some(3));
}

#[test]
fn added_names_are_those_that_other_files_can_reach() {
    let (old, new) = (b"first = 1\n", b"first = 1\ndef thing():\n    inner = 1\n");
    let names: Vec<_> = added(new, &spans(old, new)).collect();
    assert!(names.contains(&&b"thing"[..]) && !names.contains(&&b"inner"[..]));
}

proptest! {
    #[test]
    fn a_removed_name_was_there_and_is_not_defined(
        [old, new] in prop::array::uniform2(r#"(def |pub|enum |abc|xyz|é|[ \n\n(){}<>:=,;.*@#/\\"'`]){0,40}"#)
    ) {
        for name in lost(&old, &new) {
            prop_assert!(old.contains(&name.text) && !defines(new.as_bytes(), &name.text));
            prop_assert!(first_use(new.as_bytes(), &name).is_none_or(|line| line <= new.lines().count()));
        }
    }
}
