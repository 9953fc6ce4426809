//! Markdown files that open with YAML: subagent definitions and skills.

use yaml_rust2::{Yaml, YamlLoader};

pub struct Frontmatter {
    header: String,
    yaml: Yaml,
    pub body: String,
}

impl Frontmatter {
    /// `None` for a file without a header.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.replace("\r\n", "\n");
        let (header, body) = text.trim_start().strip_prefix("---")?.split_once("\n---")?;
        // Aliases can expand without bound, and no header needs them.
        let is_plain =
            header.len() < 64 << 10 && !header.contains(": &") && !header.contains("- &");
        let yaml = is_plain
            .then(|| YamlLoader::load_from_str(header).ok()?.pop())
            .flatten()
            .unwrap_or(Yaml::BadValue);
        Some(Frontmatter {
            header: header.into(),
            yaml,
            body: body.trim().into(),
        })
    }

    /// People leave colons in descriptions unquoted, which is not YAML. Such a header is read line by line.
    pub fn text(&self, key: &str) -> Option<String> {
        let on_its_line = || {
            self.header
                .lines()
                .find_map(|line| line.strip_prefix(key)?.strip_prefix(':'))
        };
        let value = if self.yaml.is_badvalue() {
            on_its_line()
        } else {
            self.yaml[key].as_str()
        };
        value
            .map(|value| value.trim().to_owned())
            .filter(|value| !value.is_empty())
    }

    /// A YAML list, or names with commas between them.
    pub fn list(&self, key: &str) -> Vec<String> {
        match self.yaml[key].as_vec() {
            Some(items) => items
                .iter()
                .filter_map(Yaml::as_str)
                .map(String::from)
                .collect(),
            None => self
                .text(key)
                .iter()
                .flat_map(|names| names.split(','))
                .map(|name| name.trim().to_owned())
                .collect(),
        }
    }
}
