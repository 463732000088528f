//! Reading a page from a stream.

mod text_support;

use fileward_core::text::{Encoding, Page, PageRequest, Pager, Refusal};
use proptest::prelude::*;
use proptest::sample::select;
use text_support::{Form, seeded};

const WHOLE: PageRequest =
    PageRequest { offset: 1, column: 1, limit: None, max_bytes: None, encoding: None };

fn read_in_chunks(file: &[u8], request: PageRequest, chunk_len: usize) -> Result<Page, Refusal> {
    let mut pager = Pager::new(request);
    file.chunks(chunk_len).for_each(|chunk| pager.feed(chunk));
    pager.finish()
}

fn read(file: impl AsRef<[u8]>, request: PageRequest) -> Result<Page, Refusal> {
    read_in_chunks(file.as_ref(), request, usize::MAX)
}

#[test]
fn a_page_has_the_lines_asked_for() {
    let page = read("1\r\n2\r\n3\n4", PageRequest { offset: 2, limit: Some(2), ..WHOLE }).unwrap();
    assert_eq!((&*page.content, page.seen, page.total_lines), ("2\n3\n", 2..4, 4));
}

#[test]
fn an_offset_must_be_in_the_file() {
    assert_eq!(read("", WHOLE).unwrap().seen, 1..1);
    for offset in [0, 2, u64::MAX] {
        assert!(matches!(read("a\n", PageRequest { offset, ..WHOLE }), Err(Refusal::Invalid(_))));
    }
}

#[test]
fn only_a_line_that_alone_passes_the_cap_is_cut() {
    let capped = PageRequest { max_bytes: Some(5), ..WHOLE };
    let first = read("a\néééé\n", capped).unwrap();
    assert_eq!((&*first.content, first.cut), ("a\n", false));
    let second = read("a\néééé\n", PageRequest { offset: 2, ..capped }).unwrap();
    assert_eq!((&*second.content, second.cut, second.seen), ("éé", true, 2..2));
}

#[test]
fn a_column_must_be_in_its_line() {
    let at = |column| read("aé\nb\n", PageRequest { column, ..WHOLE }).map(|page| page.content);
    assert_eq!([at(2).unwrap(), at(3).unwrap()], ["é\nb\n", "\nb\n"]);
    assert!(matches!(at(4), Err(Refusal::Invalid(_))));
}

#[test]
fn a_nul_anywhere_makes_a_file_binary() {
    let file = "a\n".repeat(100_000) + "\0";
    assert!(matches!(read(file, PageRequest { limit: Some(1), ..WHOLE }), Err(Refusal::Binary)));
}

#[test]
fn another_encoding_is_read_with_a_notice_or_by_name() {
    let guessless = read(b"\xFC\n", WHOLE).unwrap();
    assert_eq!(guessless.content, "\u{FFFD}\n");
    assert!(guessless.notices[0].contains("not valid UTF-8"));
    let named = read(b"\xFC\n", PageRequest { encoding: Encoding::for_label("latin1"), ..WHOLE });
    assert_eq!(named.map(|page| (page.content, page.notices)).unwrap(), ("ü\n".into(), vec![]));
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_chunking_gives_the_page_that_the_lines_call_for(
        words in prop::collection::vec(select(&["a", "bc", "\n", "\n", "é", "😀", "\rx"][..]), 1..40),
        form in select(&Form::ALL[..]), chunk_len in 1..40usize, first: prop::sample::Index,
        limit in prop::option::of(0..6u64), max_bytes in prop::option::of(0..24usize),
    ) {
        let text = words.concat();
        let as_read = if text.contains('\n') { text.clone() } else { text.replace('\r', "\n") };
        let lines: Vec<_> = as_read.split_inclusive('\n').collect();
        let skipped = first.index(lines.len());
        let asked = &lines[skipped..][..(limit.unwrap_or(99) as usize).min(lines.len() - skipped)];
        let cap = max_bytes.unwrap_or(usize::MAX);
        let fitting = (0..=asked.len()).rfind(|&n| asked[..n].concat().len() <= cap).unwrap();
        let cut = fitting == 0 && !asked.is_empty();

        let offset = skipped as u64 + 1;
        let request = PageRequest { offset, limit, max_bytes, ..WHOLE };
        let page = read_in_chunks(&form.store(&text), request, chunk_len).unwrap();
        let expected = match cut {
            true => asked[0][..asked[0].floor_char_boundary(cap)].to_owned(),
            false => asked[..fitting].concat(),
        };
        prop_assert_eq!(page.content, expected);
        prop_assert_eq!(page.seen, offset..offset + fitting as u64);
        prop_assert_eq!((page.cut, page.total_lines), (cut, lines.len() as u64));
    }

    #[test]
    fn pages_and_pieces_fit_their_room_and_add_up_to_the_text(
        words in prop::collection::vec(select(&["a", "\"", "\n", "é", "😀", "\u{1}", "bcdefg"][..]), 1..40),
        form in select(&Form::ALL[..]), chunk_len in 1..40usize, room in 12..40usize, is_numbered: bool,
    ) {
        let (text, mut seen) = (words.concat(), String::new());
        let mut request = PageRequest { max_bytes: Some(room), ..WHOLE };
        loop {
            let mut page = read_in_chunks(&form.store(&text), request, chunk_len).unwrap();
            page.fit(room, is_numbered);
            let shown = if is_numbered { page.numbered() } else { page.content.clone() };
            prop_assert!(serde_json::to_string(&shown).unwrap().len() <= room + 2);
            seen += &page.content;
            request.offset = page.seen.end;
            request.column = if page.cut { request.column + page.content.chars().count() as u64 } else { 1 };
            if request.offset > page.total_lines {
                break;
            }
        }
        prop_assert_eq!(seen, text);
    }

    #[test]
    fn chunking_does_not_change_how_broken_bytes_read(
        file in prop::collection::vec(select(&b"a\r\n\xEF\xBB\xBF\xFF\xFE\xD8\xC3"[..]), 0..20),
        chunk_len in 1..5usize, max_bytes in prop::option::of(0..12usize),
    ) {
        let request = PageRequest { max_bytes, ..WHOLE };
        prop_assert_eq!(read_in_chunks(&file, request, chunk_len).ok(), read(&file, request).ok());
    }
}
