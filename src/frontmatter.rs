//! Markdown files that open with YAML: subagent definitions and skills.

use serde_json::Value;

use crate::yaml;

/// A Markdown file, split into its header and its body.
pub struct Frontmatter {
    header: String,
    /// `None` if the header is not YAML.
    yaml: Option<Value>,
    pub body: String,
}

impl Frontmatter {
    /// Splits a file. It gives `None` for one without a header.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.replace("\r\n", "\n");
        let (header, body) = text.trim_start().strip_prefix("---")?.split_once("\n---")?;
        Some(Frontmatter {
            header: header.into(),
            yaml: yaml::parse(header).ok(),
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
            && let Some(items) = yaml[key].as_array()
        {
            let names = items.iter().filter_map(Value::as_str);
            return names.map(String::from).collect();
        }
        let Some(names) = self.text(key) else {
            return Vec::new();
        };
        names.split(',').map(|name| name.trim().into()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_header_that_would_exhaust_the_memory_is_read_line_by_line() {
        let deep = format!("a:\n{}x", "- ".repeat(20_000));
        let doubling = |level| format!("a{level}: &a{level} [*a{0}, *a{0}]\n", level - 1);
        let wide = format!("a0: &a0 x\n{}", String::from_iter((1..40).map(doubling)));
        for rest in [deep, wide] {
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
