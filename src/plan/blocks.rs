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

/// An editor's line ends and trailing spaces are no edit.
fn seal(body: &str) -> String {
    fingerprint(
        body.trim()
            .lines()
            .map(str::trim_end)
            .collect::<Vec<_>>()
            .join("\n"),
    )[..8]
        .into()
}

/// The blocks of a rendered template, each after a line `<!-- block NAME -->`. Empty ones are left out.
pub fn split(rendered: &str) -> Vec<(&str, &str)> {
    let markers: Vec<_> = pattern!(r"(?m)^<!-- block (\S+) -->$")
        .find_iter(rendered)
        .collect();
    let ends = markers
        .iter()
        .skip(1)
        .map(|marker| marker.start())
        .chain([rendered.len()]);
    let blocks = markers.iter().zip(ends).map(|(marker, end)| {
        (
            marker.as_str().split(' ').nth(2).unwrap_or_default(),
            &rendered[marker.end()..end],
        )
    });
    let before = (
        "plan",
        &rendered[..markers
            .first()
            .map_or(rendered.len(), |marker| marker.start())],
    );
    std::iter::once(before)
        .chain(blocks)
        .map(|(name, body)| (name, body.trim()))
        .filter(|(_, body)| !body.is_empty())
        .collect()
}

/// A marker without its partner is text like any other.
fn parts(file: &str) -> Vec<Part<'_>> {
    let (mut parts, mut done, mut open) = (Vec::new(), 0, None);
    for marker in pattern!(r"(?mR)^<!-- onefold:(begin|end) (\S+) (\w*) ?-->[ \t]*$(?:\r?\n)?")
        .captures_iter(file)
    {
        let (place, (_, [kind, name, sealed])) = (marker.get_match(), marker.extract());
        match open.take() {
            _ if kind == "begin" => open = Some((place, name, sealed)),
            Some((begin, own, sealed)) if own == name => {
                let is_edited = seal(&file[begin.end()..place.start()]) != sealed;
                parts.extend([
                    Part::Text(&file[done..begin.start()]),
                    Part::Block {
                        name,
                        whole: &file[begin.start()..place.end()],
                        is_edited,
                    },
                ]);
                done = place.end();
            }
            _ => {}
        }
    }
    parts.push(Part::Text(&file[done..]));
    parts
}

pub fn merge(file: &str, blocks: &[(&str, &str)], force: bool) -> Merged {
    let (parts, newline) = (
        parts(file),
        if file.contains("\r\n") { "\r\n" } else { "\n" },
    );
    let wrapped = |(name, body): &(&str, &str)| {
        format!(
            "<!-- onefold:begin {name} {} -->\n\n{body}\n\n<!-- onefold:end {name} -->\n",
            seal(body)
        )
        .replace('\n', newline)
    };
    let is_there = |wanted: &str| {
        parts
            .iter()
            .any(|part| matches!(part, Part::Block { name, .. } if *name == wanted))
    };
    let (mut merged, mut is_written) = (
        Merged {
            text: String::new(),
            edited: Vec::new(),
        },
        vec![false; blocks.len()],
    );
    let separate = |text: &mut String| {
        while !text.is_empty() && !text.ends_with(&newline.repeat(2)) {
            text.push_str(newline);
        }
    };
    for part in &parts {
        let (name, whole, is_edited) = match *part {
            Part::Block {
                name,
                whole,
                is_edited,
            } => (name, whole, is_edited),
            Part::Text(text) => {
                // A block that went leaves no gap behind.
                merged.text.push_str(
                    if text.trim().is_empty() && merged.text.ends_with(&newline.repeat(2)) {
                        ""
                    } else {
                        text
                    },
                );
                continue;
            }
        };
        let own = blocks
            .iter()
            .position(|(own, _)| *own == name)
            .filter(|index| !is_written[*index]);
        // A new block goes in front of the next one that is there, after any notes on the one before.
        let first_new = own.map(|own| {
            blocks[..own]
                .iter()
                .rposition(|(name, _)| is_there(name))
                .map_or(0, |earlier| earlier + 1)
        });
        for new in first_new
            .zip(own)
            .into_iter()
            .flat_map(|(first, own)| first..own)
        {
            separate(&mut merged.text);
            merged.text.extend([&*wrapped(&blocks[new]), newline]);
            is_written[new] = true;
        }
        merged.edited.extend(is_edited.then(|| name.into()));
        own.inspect(|own| is_written[*own] = true);
        merged.text += &if is_edited && !force {
            whole.into()
        } else {
            own.map(|own| wrapped(&blocks[own])).unwrap_or_default()
        };
    }
    for (block, _) in blocks
        .iter()
        .zip(is_written)
        .filter(|(_, is_written)| !is_written)
    {
        separate(&mut merged.text);
        merged.text += &wrapped(block);
    }
    merged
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
