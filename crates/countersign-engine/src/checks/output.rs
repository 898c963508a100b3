/// At most about `most` bytes of `text`. Tools print their verdict last, so the tail gets the larger share.
pub(crate) fn head_and_tail(text: &str, most: usize) -> String {
    if text.len() <= most {
        return text.to_owned();
    }
    let head_end = text.floor_char_boundary(most / 4);
    let tail_start = text.ceil_char_boundary(text.len() - most / 4 * 3);
    let left_out = tail_start - head_end;
    format!("{}\n[… {left_out} bytes left out …]\n{}", &text[..head_end], &text[tail_start..])
}
