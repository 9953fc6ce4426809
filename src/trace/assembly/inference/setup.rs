//! What a model call was set up with: the sentences of its system prompt, and the names of its tools.

use xxhash_rust::xxh3::xxh3_64;

/// A longer prompt keeps this many sentences, those with the lowest hashes, so that like prompts keep like sentences.
const MOST_SENTENCES: usize = 128;

/// The hash of a sentence in the high bits, and a quarter of its length in the lowest byte.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Sentence(u32);

/// A prompt and a tool set, as hashes. Both lists are sorted, and hold nothing twice.
#[derive(Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Setup {
    pub sentences: Vec<Sentence>,
    pub tools: Vec<u64>,
}

impl Sentence {
    /// Digits are left out, since dates, times and ids vary where nothing else does.
    fn of(text: &str, scratch: &mut Vec<u8>) -> Self {
        scratch.clear();
        scratch.extend(text.bytes().filter(|byte| !byte.is_ascii_digit()));
        let length = (scratch.len() / 4).clamp(1, 255) as u32;
        Sentence(xxh3_64(scratch) as u32 & !0xff | length)
    }

    fn weight(self) -> u32 {
        self.0 & 0xff
    }
}

impl Setup {
    pub fn of<'a>(prompt: &str, tools: impl Iterator<Item = &'a str>) -> Self {
        let mut scratch = Vec::new();
        let texts = prompt.lines().flat_map(|line| line.split(". "));
        let mut sentences: Vec<_> = texts
            .map(|text| text.trim().trim_end_matches('.'))
            .filter(|text| !text.is_empty())
            .map(|text| Sentence::of(text, &mut scratch))
            .collect();
        sentences.sort_unstable();
        sentences.dedup();
        sentences.truncate(MOST_SENTENCES);
        sentences.shrink_to_fit();
        let mut tools: Vec<_> = tools.map(|name| xxh3_64(name.as_bytes())).collect();
        tools.sort_unstable();
        tools.dedup();
        Setup { sentences, tools }
    }

    pub fn is_empty(&self) -> bool {
        self.sentences.is_empty() && self.tools.is_empty()
    }

    pub fn has(&self, sentence: &Sentence) -> bool {
        self.sentences.binary_search(sentence).is_ok()
    }

    /// Whether at least half of the two prompts' text is the same.
    pub fn has_prompt_like(&self, other: &Setup) -> bool {
        is_half_shared(&self.sentences, &other.sentences, |own| own.weight())
    }

    /// Whether at least half of the two tool sets is the same.
    pub fn has_tools_like(&self, other: &Setup) -> bool {
        is_half_shared(&self.tools, &other.tools, |_| 1)
    }
}

/// Jaccard's measure, weighted. Two empty lists are the same.
fn is_half_shared<T: Ord>(a: &[T], b: &[T], weight: impl Fn(&T) -> u32) -> bool {
    let in_both = a.iter().filter(|item| b.binary_search(item).is_ok());
    let shared: u32 = in_both.map(&weight).sum();
    let either = a.iter().chain(b).map(&weight).sum::<u32>() - shared;
    shared * 2 >= either
}
