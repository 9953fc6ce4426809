//! The stand-in's cache, which finds the longest start that a request shares with an earlier one.

use std::collections::BTreeSet;
use std::ops::Bound::{Excluded, Unbounded};

use super::interface::TOKEN_BYTES;
use super::script::Caching;

/// The requests that were seen, each as one text.
#[derive(Default)]
pub struct PrefixCache(BTreeSet<String>);

impl PrefixCache {
    pub fn add(&mut self, request: String) {
        self.0.insert(request);
    }

    /// The tokens of a request that are read from the cache.
    pub fn read(&self, request: &str, caching: &Caching) -> u64 {
        let block_bytes = usize::from(caching.block_tokens.get()) * TOKEN_BYTES;
        // In sorted order, no text shares a longer start with it than one of its two neighbours does.
        let before = self.0.range::<str, _>((Unbounded, Excluded(request)));
        let after = self.0.range::<str, _>((Excluded(request), Unbounded));
        let nearest = before.rev().take(1).chain(after.take(1));
        let blocks = nearest
            .chain(self.0.get(request))
            .map(|earlier| shared_blocks(earlier, request, block_bytes))
            .max();
        let tokens = (blocks.unwrap_or(0) * block_bytes / TOKEN_BYTES) as u64;
        if tokens < caching.least_tokens {
            return 0;
        }
        tokens
    }
}

fn shared_blocks(a: &str, b: &str, block_bytes: usize) -> usize {
    let [a, b] = [a, b].map(|text| text.as_bytes().chunks_exact(block_bytes));
    a.zip(b).take_while(|(a, b)| a == b).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_reads_the_longest_shared_start_in_whole_blocks_from_the_minimum() {
        let caching: Caching = toml::from_str("least_tokens = 4\nblock_tokens = 2").unwrap();
        let mut random = fastrand::Rng::with_seed(7);
        let mut cache = PrefixCache::default();
        let mut earlier = vec![String::new()];
        let mut hits = 0;
        for _ in 0..200 {
            let model = &earlier[random.usize(..earlier.len())];
            let mut request = model[..random.usize(..=model.len())].to_owned();
            request.extend((0..random.usize(..30)).map(|_| random.char('a'..='c')));

            let shared = |other: &String| {
                let pairs = other.bytes().zip(request.bytes());
                pairs.take_while(|(a, b)| a == b).count() as u64
            };
            let tokens = earlier.iter().map(shared).max().unwrap() / 8 * 2;
            let expected = if tokens < 4 { 0 } else { tokens };
            assert_eq!(cache.read(&request, &caching), expected, "{request}");
            hits += usize::from(expected > 0);
            cache.add(request.clone());
            earlier.push(request);
        }
        assert!((20..180).contains(&hits), "{hits}");
    }
}
