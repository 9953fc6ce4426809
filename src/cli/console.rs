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

/// On standard error.
pub fn note(line: &str) {
    let text = escape::terminal_lines(line);
    let wrapping = width_of(io::stderr()).map(|width| {
        textwrap::Options::new(width)
            .break_words(false)
            .word_splitter(textwrap::WordSplitter::NoHyphenation)
    });
    _ = writeln!(
        io::stderr(),
        "{}",
        wrapping.map_or(text.clone(), |options| textwrap::fill(&text, options))
    );
}

pub fn warn(warnings: &[String]) {
    warnings
        .iter()
        .for_each(|warning| note(&format!("warning: {}", escape::terminal(warning))));
}

pub fn json(data: &impl Serialize) -> Result<()> {
    print(&(serde_json::to_string_pretty(data)? + "\n"))
}

/// Tables on a terminal, Markdown in a pipe.
pub fn report(config: &Config, template: &str, data: &impl Serialize) -> Result<()> {
    print(&laid_out(
        Templates::new(&config.templates)?.render(template, data)?,
        io::stdout(),
    ))
}

/// As `report`, on standard error.
pub fn aside(config: &Config, template: &str, data: &impl Serialize) -> Result<()> {
    _ = writeln!(
        io::stderr(),
        "{}",
        laid_out(
            Templates::new(&config.templates)?.render(template, data)?,
            io::stderr()
        )
    );
    Ok(())
}

/// `None` for a pipe or a file.
fn width_of(stream: impl IsTerminal + AsFd) -> Option<usize> {
    stream.is_terminal().then(|| {
        terminal_size::terminal_size_of(stream)
            .map_or(80, |(width, _)| usize::from(width.0).clamp(40, WIDEST))
    })
}

fn laid_out(markdown: String, stream: impl IsTerminal + AsFd) -> String {
    let Some(width) = width_of(stream) else {
        return markdown;
    };
    let styled = std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
        && std::env::var_os("TERM").is_none_or(|term| term != "dumb");
    for_terminal(&markdown, Screen { width, styled })
}

/// `None` at the end of the input.
pub fn ask(prompt: &str) -> Result<Option<String>> {
    _ = write!(io::stderr(), "{} ", escape::terminal(prompt));
    Ok(io::stdin()
        .lines()
        .next()
        .transpose()
        .context("cannot read the answer")?
        .map(|line| line.trim().to_owned()))
}

pub fn agrees(question: &str) -> Result<bool> {
    Ok(ask(&format!("{question} [y/N]"))?
        .is_some_and(|answer| ["y", "yes"].contains(&&*answer.to_lowercase())))
}

pub fn save(path: &std::path::Path, text: &str) -> Result<()> {
    crate::files::write(path, text).inspect(|()| note(&format!("Wrote {}.", path.display())))
}
