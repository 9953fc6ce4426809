//! Standard output and standard error.

use std::io::{self, IsTerminal, Write};
use std::os::fd::AsFd;

use anyhow::{Context, Result};
use serde::Serialize;

use crate::config::Config;
use crate::escape;
use crate::render::{Screen, Templates, for_terminal};

/// Lines longer than this are hard to read, however wide the window.
const WIDEST: usize = 110;

pub fn print(text: &str) -> Result<()> {
    let mut out = io::stdout().lock();
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        // The reader has what it wanted, as with `| head`.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write the report"),
    }
}

/// Prints a line on standard error, wrapped to fit a terminal.
pub fn note(line: &str) {
    let mut text = escape::terminal_lines(line);
    if let Some(width) = width_of(io::stderr()) {
        let options = textwrap::Options::new(width)
            .break_words(false)
            .word_splitter(textwrap::WordSplitter::NoHyphenation);
        text = textwrap::fill(&text, options);
    }
    _ = writeln!(io::stderr(), "{text}");
}

pub fn warn(warnings: &[String]) {
    for warning in warnings {
        note(&format!("warning: {}", escape::terminal(warning)));
    }
}

pub fn json(data: &impl Serialize) -> Result<()> {
    print(&(serde_json::to_string_pretty(data)? + "\n"))
}

/// Prints a template: with tables on a terminal, and as Markdown in a pipe.
pub fn report(config: &Config, template: &str, data: &impl Serialize) -> Result<()> {
    let markdown = Templates::new(&config.templates)?.render(template, data)?;
    print(&laid_out(markdown, io::stdout()))
}

/// Prints as `report` does, on standard error.
pub fn aside(config: &Config, template: &str, data: &impl Serialize) -> Result<()> {
    let markdown = Templates::new(&config.templates)?.render(template, data)?;
    _ = writeln!(io::stderr(), "{}", laid_out(markdown, io::stderr()));
    Ok(())
}

/// The width to write in, or `None` for a pipe or a file.
fn width_of(stream: impl IsTerminal + AsFd) -> Option<usize> {
    if !stream.is_terminal() {
        return None;
    }
    let size = terminal_size::terminal_size_of(stream);
    Some(size.map_or(80, |(width, _)| usize::from(width.0).clamp(40, WIDEST)))
}

fn laid_out(markdown: String, stream: impl IsTerminal + AsFd) -> String {
    let Some(width) = width_of(stream) else {
        return markdown;
    };
    let styled = std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
        && std::env::var_os("TERM").is_none_or(|term| term != "dumb");
    for_terminal(&markdown, Screen { width, styled })
}

/// Asks for a line, which is `None` at the end of the input.
pub fn ask(prompt: &str) -> Result<Option<String>> {
    _ = write!(io::stderr(), "{} ", escape::terminal(prompt));
    let Some(line) = io::stdin().lines().next() else {
        return Ok(None);
    };
    let line = line.context("cannot read the answer")?;
    Ok(Some(line.trim().to_owned()))
}

pub fn agrees(question: &str) -> Result<bool> {
    let answer = ask(&format!("{question} [y/N]"))?.unwrap_or_default();
    Ok(matches!(answer.to_lowercase().as_str(), "y" | "yes"))
}

/// Writes a file, and says so.
pub fn save(path: &std::path::Path, text: &str) -> Result<()> {
    crate::files::write(path, text)?;
    note(&format!("Wrote {}.", path.display()));
    Ok(())
}
