//! Markdown files that open with YAML: subagent definitions and skills.

use yaml_rust2::parser::Parser;
use yaml_rust2::{Event, Yaml, YamlLoader};

/// A Markdown file, split into its header and its body.
pub struct Frontmatter {
    header: String,
    /// `None` if the header is not YAML.
    yaml: Option<Yaml>,
    pub body: String,
}

impl Frontmatter {
    /// Splits a file. It gives `None` for one without a header.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.replace("\r\n", "\n");
        let (header, body) = text.trim_start().strip_prefix("---")?.split_once("\n---")?;
        Some(Frontmatter {
            header: header.into(),
            yaml: load(header),
            body: body.trim().into(),
        })
    }

    /// The text under a key.
    ///
    /// People leave colons in descriptions unquoted, which is not YAML. Such a header is read line by line.
    pub fn text(&self, key: &str) -> Option<String> {
        let value = match &self.yaml {
            Some(yaml) => yaml[key].as_str()?,
            None => {
                let mut lines = self.header.lines();
                lines.find_map(|line| line.strip_prefix(key)?.strip_prefix(':'))?
            }
        };
        let value = value.trim();
        (!value.is_empty()).then(|| value.to_owned())
    }

    /// The items under a key: a YAML list, or names with commas between them.
    pub fn list(&self, key: &str) -> Vec<String> {
        if let Some(yaml) = &self.yaml
            && let Some(items) = yaml[key].as_vec()
        {
            let names = items.iter().filter_map(Yaml::as_str);
            return names.map(String::from).collect();
        }
        let Some(names) = self.text(key) else {
            return Vec::new();
        };
        names.split(',').map(|name| name.trim().into()).collect()
    }
}

fn load(header: &str) -> Option<Yaml> {
    const LARGEST_HEADER: usize = 64 << 10;
    if header.len() >= LARGEST_HEADER || !is_safe_to_load(header) {
        return None;
    }
    let document = YamlLoader::load_from_str(header).ok()?.pop()?;
    (!document.is_badvalue()).then_some(document)
}

/// Whether the header is YAML that takes no more memory than its size suggests.
///
/// The loader copies a node for each anchor and each alias, and recurses for each level.
fn is_safe_to_load(header: &str) -> bool {
    const DEEPEST: usize = 32;
    const NO_ANCHOR: usize = 0;
    let mut parser = Parser::new_from_str(header);
    let mut depth = 0;
    while let Ok((event, _)) = parser.next_token() {
        match event {
            Event::StreamEnd => return true,
            Event::Alias(_) => return false,
            Event::SequenceStart(anchor, _) | Event::MappingStart(anchor, _) => {
                depth += 1;
                if anchor != NO_ANCHOR || depth > DEEPEST {
                    return false;
                }
            }
            Event::SequenceEnd | Event::MappingEnd => depth -= 1,
            _ => {}
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn aliases_are_never_expanded_however_they_are_written() {
        let deep = format!("a:\n{}x", "- ".repeat(20_000));
        for rest in [
            "a: [&a [x, x], &b [*a, *a], [*b, *b]]",
            "a: {b:\t&b x, c: *b}",
            "a:\n  &a\n  - x\nb: *a",
            "a: !!seq &a [x]\nb: *a",
            &deep,
        ] {
            let file = Frontmatter::parse(&format!("---\nname: n\n{rest}\n---\nBody")).unwrap();
            assert!(file.yaml.is_none(), "{rest}");
            assert_eq!(file.text("name").unwrap(), "n");
        }
    }

    #[test]
    fn text_that_looks_like_an_anchor_is_read_as_yaml() {
        let file = Frontmatter::parse("---\nabout: \"Q: &A *b\"\ntools: [a, b]\n---\n").unwrap();
        assert_eq!(file.text("about").unwrap(), "Q: &A *b");
        assert_eq!(file.list("tools"), ["a", "b"]);
    }
}
