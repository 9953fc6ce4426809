//! How a file that is meant for git names a trace, whose id may be a customer's address or number.

use super::assembly::record::hash_id;
use crate::pattern::pattern;

const PREFIX: &str = "ref-";
/// A reference is this many of the first hex digits of the id's hash.
const DIGITS: usize = 10;

/// The id itself if it is plainly generated, and otherwise a reference that `onefold show` resolves.
pub fn citation(id: &str, hash: u64) -> String {
    if id.is_empty() || is_generated(id) {
        return id.into();
    }
    format!("{PREFIX}{:0DIGITS$x}", start_of(hash))
}

/// The [`citation`] of a span's trace id.
pub fn citation_of(trace: &str) -> String {
    citation(trace, hash_id(trace))
}

/// A citation that stands for an id, read back.
#[derive(Clone, Copy)]
pub(super) struct Reference(u64);

impl Reference {
    pub fn parse(text: &str) -> Option<Self> {
        let digits = text.strip_prefix(PREFIX)?;
        if digits.len() != DIGITS {
            return None;
        }
        u64::from_str_radix(digits, 16).ok().map(Reference)
    }

    pub fn stands_for(self, hash: u64) -> bool {
        self.0 == start_of(hash)
    }
}

fn start_of(hash: u64) -> u64 {
    hash >> (64 - 4 * DIGITS)
}

/// Whether it is a UUID or hex, bare or after a prefix that tracers use. In doubt it is not.
fn is_generated(id: &str) -> bool {
    let prefix = pattern!(r"^(?:0x|(?:trace|tr|run|conv|thread|session|sess|req|resp)[-_])");
    let rest = &id[prefix.find(id).map_or(0, |found| found.end())..];
    let uuid = pattern!(r"^[[:xdigit:]]{8}(?:-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}$");
    if uuid.is_match(rest) || pattern!(r"^[[:xdigit:]]{32}$").is_match(rest) {
        return true;
    }
    // A card number is 16 hex digits too, and so is an IBAN with its two letters.
    let letters = rest.bytes().filter(u8::is_ascii_alphabetic).count();
    letters > 2 && pattern!(r"^[0-9a-f]{16,64}$").is_match(rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plainly_generated_id_is_cited_as_it_is() {
        for id in [
            "4bf92f3577b34da6a3ce929d0e0e4736",
            "trace_4bf92f3577b34da6a3ce929d0e0e4736",
            "0xa3ce929d0e0e4736",
            "123e4567-e89b-12d3-a456-426614174000",
        ] {
            assert_eq!(citation(id, 7), id);
        }
        let hash = 0x0012_3456_789a_bcde;
        for id in [
            "jane@example.com",
            "Jane Doe",
            "+441632960123",
            "4111111111111111",
            "be68539007547034",
            "session_JaneDoe1971Cardiology",
            "jane-4bf92f3577b34da6a3ce929d0e0e4736",
        ] {
            assert_eq!(citation(id, hash), "ref-0012345678");
        }
        assert!(Reference::parse("ref-0012345678").is_some_and(|own| own.stands_for(hash)));
    }
}
