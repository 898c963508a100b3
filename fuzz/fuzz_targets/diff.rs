//! A path and three versions of its file, with `~` between them.

#![no_main]

use countersign_diff::{
    ChangedPath, FileDiff, FileState, MIN_PAGE_BYTES, ObjectFormat, merge3, pages,
};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let parts: Vec<&[u8]> = input.splitn(4, |byte| *byte == b'~').collect();
    let [path, base, ours, theirs] = parts[..] else { return };
    let path = String::from_utf8_lossy(path);

    let (old, new) = (FileState::file(base), FileState::file(ours));
    let diff = FileDiff::new(&*path, old.clone(), new.clone());
    assert_eq!(diff.patch(ObjectFormat::Sha1).unwrap().is_empty(), base == ours);
    assert_eq!(diff.readable().stat, diff.stat());

    let file = ChangedPath::new(&path, diff.status(), false);
    for page in pages([file], MIN_PAGE_BYTES, |_| (old.clone(), new.clone())) {
        assert!(page.text.len() <= MIN_PAGE_BYTES);
        assert!(!page.text.contains(|c: char| c.is_control() && c != '\n' && c != '\t'));
    }
    assert_eq!(merge3(base, ours, theirs).ok(), merge3(base, theirs, ours).ok());
});
