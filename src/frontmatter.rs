//! Markdown files that open with YAML: subagent definitions and skills.

use yaml_rust2::{Yaml, YamlLoader};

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
    // Aliases can expand without bound, and no header needs them.
    let has_anchor = header.contains(": &") || header.contains("- &");
    if has_anchor || header.len() >= LARGEST_HEADER {
        return None;
    }
    let document = YamlLoader::load_from_str(header).ok()?.pop()?;
    (!document.is_badvalue()).then_some(document)
}
