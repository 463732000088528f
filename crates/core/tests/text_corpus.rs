//! Random edits of real source files, in every form that a file may be stored in.

mod text_support;

use fileward_core::text::{self, Against, Edit, Options, Refusal};
use text_support::{Form, check_change, real_sources};

#[test]
fn real_files_take_random_edits_with_exact_results() {
    let mut rng = fastrand::Rng::with_seed(3);
    let mut applied = 0;
    for source in real_sources(300) {
        let mut piece = |text: &str, min_len: usize| {
            let start = text.floor_char_boundary(rng.usize(..text.len() - 1));
            let end = text.ceil_char_boundary(start + rng.usize(min_len..200));
            text[start..end].to_owned()
        };
        let (mut expected, mut edits) = (Some(source.clone()), Vec::new());
        for _ in 0..3 {
            let Some(text) = &expected else { break };
            let (old, new) = (piece(text, 1), piece(&source, 0) + "é");
            let is_unique = text.find(&old) == text.rfind(&old);
            expected = is_unique.then(|| text.replacen(&old, &new, 1));
            edits.push(Edit::new(old, new));
        }
        for form in Form::ALL {
            let file = form.store(&source);
            match (text::edit(&file, &edits, Against::Previous, Options::default()), &expected) {
                (Ok(edited), Some(expected)) => {
                    assert!(edited.bytes == form.store(expected), "{form:?} {edits:?}");
                    check_change(&file, &edited.bytes, &edited.spans, None);
                    applied += 1;
                }
                (Err(Refusal::Ambiguous { edit, .. }), None) => assert_eq!(edit, edits.len()),
                (result, _) => panic!("{form:?} {edits:?}: {:?}", result.err()),
            }
        }
    }
    assert!(applied > 500, "only {applied} calls had unique old texts");
}
