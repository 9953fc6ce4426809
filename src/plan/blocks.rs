//! Keeps generated blocks up to date inside a file that people write in too.

use crate::files::fingerprint;
use crate::pattern::pattern;

enum Part<'a> {
    Text(&'a str),
    Block {
        name: &'a str,
        whole: &'a str,
        is_edited: bool,
    },
}

pub struct Merged {
    pub text: String,
    /// The blocks in which someone wrote. They are left as they are, unless `force`.
    pub edited: Vec<String>,
}

/// A short fingerprint of a block's text. An editor's line ends and trailing spaces do not change it.
fn seal(body: &str) -> String {
    let lines: Vec<_> = body.trim().lines().map(str::trim_end).collect();
    fingerprint(lines.join("\n"))[..8].into()
}

/// The name and text of each block in a rendered template, which follows a line `<!-- block NAME -->`.
/// Empty blocks are left out.
pub fn split(rendered: &str) -> Vec<(&str, &str)> {
    let mut blocks = Vec::new();
    let mut name = "plan";
    let mut start = 0;
    for marker in pattern!(r"(?m)^<!-- block (\S+) -->$").captures_iter(rendered) {
        let place = marker.get_match();
        blocks.push((name, rendered[start..place.start()].trim()));
        [name] = marker.extract().1;
        start = place.end();
    }
    blocks.push((name, rendered[start..].trim()));
    blocks.retain(|(_, body)| !body.is_empty());
    blocks
}

/// Cuts a file into text and blocks. A marker without its partner is text like any other.
fn parts(file: &str) -> Vec<Part<'_>> {
    let markers = pattern!(r"(?mR)^<!-- onefold:(begin|end) (\S+) (\w*) ?-->[ \t]*$(?:\r?\n)?");
    let mut parts = Vec::new();
    let mut done = 0;
    let mut open = None;
    for marker in markers.captures_iter(file) {
        let place = marker.get_match();
        let (_, [kind, name, sealed]) = marker.extract();
        if kind == "begin" {
            open = Some((place, name, sealed));
        } else if let Some((begin, opened, sealed)) = open.take()
            && opened == name
        {
            parts.push(Part::Text(&file[done..begin.start()]));
            parts.push(Part::Block {
                name,
                whole: &file[begin.start()..place.end()],
                is_edited: seal(&file[begin.end()..place.start()]) != sealed,
            });
            done = place.end();
        }
    }
    parts.push(Part::Text(&file[done..]));
    parts
}

/// A file that is being written, with the line ends of the old one.
struct Writer {
    text: String,
    newline: &'static str,
}

impl Writer {
    fn ends_in_blank_line(&self) -> bool {
        self.text.ends_with(&self.newline.repeat(2))
    }

    fn start_paragraph(&mut self) {
        while !self.text.is_empty() && !self.ends_in_blank_line() {
            self.text += self.newline;
        }
    }

    fn write_block(&mut self, (name, body): (&str, &str)) {
        let begin = format!("<!-- onefold:begin {name} {} -->", seal(body));
        let block = format!("{begin}\n\n{body}\n\n<!-- onefold:end {name} -->\n");
        self.text += &block.replace('\n', self.newline);
    }
}

/// Puts `blocks` into a file, in place of their older versions.
pub fn merge(file: &str, blocks: &[(&str, &str)], force: bool) -> Merged {
    let parts = parts(file);
    let is_in_file = |(wanted, _): &(&str, &str)| {
        parts
            .iter()
            .any(|part| matches!(part, Part::Block { name, .. } if name == wanted))
    };
    let mut out = Writer {
        text: String::new(),
        newline: if file.contains("\r\n") { "\r\n" } else { "\n" },
    };
    let mut edited = Vec::new();
    let mut is_written = vec![false; blocks.len()];
    for part in &parts {
        match *part {
            // A block that went leaves no gap behind.
            Part::Text(text) if text.trim().is_empty() && out.ends_in_blank_line() => {}
            Part::Text(text) => out.text += text,
            Part::Block {
                name,
                whole,
                is_edited,
            } => {
                let index = blocks.iter().position(|(own, _)| *own == name);
                let index = index.filter(|index| !is_written[*index]);
                if let Some(index) = index {
                    // New blocks go in front of this one, after any notes on the one before.
                    let earlier = blocks[..index].iter().rposition(is_in_file);
                    let first_new = earlier.map_or(0, |earlier| earlier + 1);
                    for block in &blocks[first_new..index] {
                        out.start_paragraph();
                        out.write_block(*block);
                        out.text += out.newline;
                    }
                    is_written[first_new..=index].fill(true);
                }
                if is_edited {
                    edited.push(name.into());
                }
                if is_edited && !force {
                    out.text += whole;
                } else if let Some(index) = index {
                    out.write_block(blocks[index]);
                }
            }
        }
    }
    for (block, is_written) in blocks.iter().zip(is_written) {
        if !is_written {
            out.start_paragraph();
            out.write_block(*block);
        }
    }
    Merged {
        text: out.text,
        edited,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whatever_people_write_anywhere_survives_every_render() {
        let mut random = fastrand::Rng::with_seed(11);
        for _ in 0..300 {
            let (mut file, mut notes) = (String::new(), Vec::new());
            for round in 0..6 {
                let body = format!("## Round {round}\n\ntext");
                let blocks: Vec<_> = ["a", "b", "c", "d"]
                    .into_iter()
                    .filter(|_| random.u8(..4) > 0)
                    .map(|name| (name, &*body))
                    .collect();
                file = merge(&file, &blocks, false).text;
                assert_eq!(merge(&file, &blocks, false).text, file);
                assert!(
                    notes.iter().all(|note| file.matches(note).count() == 1),
                    "{notes:?} in {file}"
                );
                assert!(
                    blocks
                        .iter()
                        .all(|(name, _)| file.contains(&format!("onefold:begin {name}")))
                );
                let mut lines: Vec<_> = file.lines().map(String::from).collect();
                notes.push(format!("note {round}."));
                lines.insert(random.usize(..=lines.len()), notes[round].clone());
                lines.retain(|line| !line.starts_with("<!--") || random.u8(..20) > 0);
                file = lines.join(if random.u8(..4) == 0 { "\r\n" } else { "\n" });
            }
        }
    }
}
