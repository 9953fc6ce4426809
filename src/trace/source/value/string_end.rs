//! Finds the end of a JSON string that is full of escaped quotes, as JSON inside a string is.

const BLOCK: usize = 32;
/// A block is read with this many bytes before it.
const BEHIND: usize = 4;

/// The index of the quote that closes the string whose inside begins at `start`.
#[inline]
pub fn closing_quote(text: &[u8], start: usize) -> Option<usize> {
    let mut from = start;
    while let Some(window) = from
        .checked_sub(BEHIND)
        .and_then(|at| text[at..].first_chunk())
        && !may_close(window)
    {
        from += BLOCK;
    }
    let is_bare = |quote: &usize| {
        let before = text[start..*quote].iter().rev();
        before
            .take_while(|byte| **byte == b'\\')
            .count()
            .is_multiple_of(2)
    };
    let quotes = memchr::memchr_iter(b'"', &text[from..]);
    quotes.map(|at| from + at).find(is_bare)
}

/// Whether a block has a quote that does not follow just one or three backslashes. It has no branch, so that the
/// compiler tests the whole block at once.
#[inline]
fn may_close(window: &[u8; BEHIND + BLOCK]) -> bool {
    let mut found = false;
    for at in BEHIND..BEHIND + BLOCK {
        let backslash = |back: usize| window[at - back] == b'\\';
        let after_one = backslash(1) & !backslash(2);
        let after_three = backslash(1) & backslash(2) & backslash(3) & !backslash(4);
        found |= (window[at] == b'"') & !(after_one | after_three);
    }
    found
}
