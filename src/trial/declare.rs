//! Adds a variant to onefold.toml, and keeps the user's comments and layout.

use anyhow::{Context, Result, bail};
use toml_edit::{DocumentMut, Item, Table, Value};

use crate::config::{Config, FILE_NAME, Variant};
use crate::files;

pub fn declare(config: &Config, name: &str, variant: &Variant) -> Result<()> {
    let path = config.root.join(FILE_NAME);
    let text = with_variant(&files::read_text(&path)?, name, variant)
        .with_context(|| format!("cannot add [variants.{name}] to {}", path.display()))?;
    files::write(&path, text)
}

fn with_variant(old: &str, name: &str, variant: &Variant) -> Result<String> {
    let Ok(mut document) = old.parse::<DocumentMut>() else {
        // The library's message quotes the line, which may hold a secret.
        bail!("it is no longer valid TOML. Correct it, and try again");
    };
    let mut table = keys_that_are_set(variant)?;
    if let Some(inline) = document
        .get_mut("variants")
        .and_then(Item::as_inline_table_mut)
    {
        inline.insert(name, table.into_inline_table().into());
    } else {
        // Comments at the end of the file are about what stands above them.
        let comments = document.trailing().as_str().unwrap_or_default();
        table.decor_mut().set_prefix(format!("{comments}\n"));
        table.set_position(Some(isize::MAX));
        document.set_trailing("");
        let mut no_variants = Table::new();
        no_variants.set_implicit(true);
        let variants = document.entry("variants").or_insert(no_variants.into());
        let variants = variants.as_table_mut().context("`variants` is no table")?;
        variants.insert(name, table.into());
    }
    Ok(with_line_ends_of(old, &document.to_string()))
}

fn keys_that_are_set(variant: &Variant) -> Result<Table> {
    let mut table = Table::new();
    for (key, value) in toml::Table::try_from(variant)? {
        let is_empty = match &value {
            toml::Value::Array(items) => items.is_empty(),
            toml::Value::Table(keys) => keys.is_empty(),
            _ => false,
        };
        if !is_empty {
            table.insert(&key, value.to_string().parse::<Value>()?.into());
        }
    }
    Ok(table)
}

/// Undoes the library's change of every line end to a line feed, the last line's included.
fn with_line_ends_of(old: &str, new: &str) -> String {
    let line_end = if old.contains("\r\n") { "\r\n" } else { "\n" };
    let mut text = Vec::from_iter(new.lines()).join(line_end);
    if old.ends_with('\n') {
        text += line_end;
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    fn declared(old: &str) -> String {
        let variant = Variant {
            command: vec!["app".into()],
            ..Variant::default()
        };
        let text = with_variant(old, "v1", &variant).unwrap();
        let config: Config = toml::from_str(&text).unwrap();
        assert_eq!(config.variants["v1"].command, ["app"]);
        assert_eq!(config.variants["baseline"].command, ["old"]);
        text
    }

    #[test]
    fn comments_and_line_ends_survive() {
        let old = "# top\n[variants.baseline]\ncommand = ['old'] # ours\n\n[agents.a]\n# last\n";
        let new = format!("{old}\n[variants.v1]\ncommand = [\"app\"]\n");
        assert_eq!(declared(old), new);
        assert_eq!(
            declared(&old.replace('\n', "\r\n")),
            new.replace('\n', "\r\n")
        );
        let unended = new.trim_end().replace("# last\n", "# last");
        assert_eq!(declared(old.trim_end()), unended);
    }

    #[test]
    fn variants_that_are_written_inline_or_dotted_take_one_more() {
        let inline = declared("variants = { baseline = { command = ['old'] } } # ours\n");
        assert!(inline.starts_with("variants = { baseline = { command = ['old'] }"));
        assert!(inline.ends_with("} # ours\n"));
        let dotted = "variants.baseline.command = ['old']";
        assert!(declared(dotted).starts_with(dotted));
    }
}
