//! The commands that the docs show, the help, and the map of modules.

use std::process::Command;

use onefold::render::{Screen, for_terminal};

use crate::support::{Output, Scratch, assert_has, fixture};

fn page(name: &str) -> String {
    std::fs::read_to_string(format!("{}/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// Runs each `$` line of the page's console blocks in turn. Every line shown below one must be in its output.
fn follow(name: &str) {
    let (scratch, text) = (Scratch::new(), page(name));
    std::os::unix::fs::symlink(fixture(""), scratch.path("fixtures")).unwrap();
    let (mut folder, mut output, mut commands) = (scratch.path(""), String::new(), 0);
    for line in text
        .split("```console\n")
        .skip(1)
        .flat_map(|block| block.split("```").next().unwrap().lines())
    {
        let Some(typed) = line.strip_prefix("$ ") else {
            assert_has(&output, &[line.trim_end_matches("...").trim()]);
            continue;
        };
        if let Some(next) = typed.strip_prefix("cd ") {
            folder.push(next);
            continue;
        }
        let script = format!(
            "onefold() {{ '{}' \"$@\"; }}; {typed}",
            env!("CARGO_BIN_EXE_onefold")
        );
        let printed = Output::of(
            Command::new("sh")
                .args(["-c", &script])
                .current_dir(&folder),
        )
        .expect(0);
        output = for_terminal(
            &printed.out,
            Screen {
                width: 80,
                styled: false,
            },
        );
        assert!(
            output
                .lines()
                .filter(|line| line.contains('─'))
                .all(|rule| rule.chars().count() <= 80),
            "{output}"
        );
        (output, commands) = (output + &printed.out, commands + 1);
    }
    assert!(commands > 1);
}

#[test]
fn the_readme_shows_real_output() {
    follow("README.md");
}

#[test]
fn the_guide_can_be_followed() {
    follow("docs/guide.md");
}

#[test]
fn every_command_has_an_example_in_its_help() {
    let scratch = Scratch::new();
    let help = scratch.ok("--help");
    let listed = help
        .split("Commands:\n")
        .nth(1)
        .unwrap()
        .lines()
        .take_while(|line| !line.is_empty());
    let commands: Vec<_> = listed
        .filter_map(|line| line.strip_prefix("  ")?.split(' ').next())
        .filter(|name| !["", "help"].contains(name))
        .collect();
    assert_eq!(commands.len(), 19);
    commands.iter().for_each(|name| {
        assert_has(
            &scratch.ok(&format!("{name} --help")),
            &["Example", &format!("  onefold {name}")],
        )
    });
    assert_has(&scratch.ok("completions fish"), &["accept-gap"]);
}

#[test]
fn imports_point_down_the_map_of_modules() {
    let map = page("docs/architecture.md");
    let cells = map
        .lines()
        .filter_map(|line| line.strip_prefix("| `")?.split("` |").next());
    let modules: Vec<_> = cells.flat_map(|cell| cell.split("`, `")).collect();
    let (source, import) = (
        concat!(env!("CARGO_MANIFEST_DIR"), "/src"),
        regex::Regex::new(r"crate::(\w+|\{[^}]*\})").unwrap(),
    );
    for file in walkdir::WalkDir::new(source)
        .into_iter()
        .flatten()
        .filter(|entry| entry.path().is_file())
    {
        let top = file
            .path()
            .strip_prefix(source)
            .unwrap()
            .iter()
            .next()
            .unwrap()
            .to_str()
            .unwrap()
            .trim_end_matches(".rs");
        let Some(own) = modules.iter().position(|module| *module == top) else {
            assert!(["lib", "main"].contains(&top), "{top} is not on the map");
            continue;
        };
        for found in import.captures_iter(&std::fs::read_to_string(file.path()).unwrap()) {
            let above = found[1]
                .split([' ', ',', '{', '}'])
                .find(|name| modules[..own].contains(name));
            assert_eq!(above, None, "{} imports upwards", file.path().display());
        }
    }
}

/// The file that a `use` path leads to, from the module at `own`.
fn file_of(path: &str, own: &[String], modules: &[Vec<String>]) -> Option<usize> {
    let mut names = path.split("::").peekable();
    let mut target = match names.next_if_eq(&"crate") {
        Some(_) => Vec::new(),
        None => own.to_vec(),
    };
    for name in names {
        match name {
            "self" => {}
            "super" => _ = target.pop(),
            _ => target.push(name.into()),
        }
    }
    let longest = (1..=target.len()).rev();
    longest
        .filter_map(|length| {
            modules
                .iter()
                .position(|module| *module == target[..length])
        })
        .next()
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/src");
    let entries = walkdir::WalkDir::new(source).into_iter().flatten();
    let files: Vec<_> = entries
        .map(|entry| entry.path().to_owned())
        .filter(|path| path.is_file())
        .collect();
    let module_of = |file: &std::path::PathBuf| {
        let path = file.strip_prefix(source).unwrap().with_extension("");
        let names = path.iter().map(|name| name.to_str().unwrap().to_owned());
        names.filter(|name| name != "mod").collect()
    };
    let modules: Vec<Vec<String>> = files.iter().map(module_of).collect();
    // A `mod.rs` may pass on its files' items, so only plain `use` lines count.
    let import = regex::Regex::new(r"(?m)^use ([\w:]+)(?:\{([^;]*)\})?").unwrap();
    let mut graph = petgraph::graphmap::DiGraphMap::<usize, ()>::new();
    for (own, file) in files.iter().enumerate() {
        for found in import.captures_iter(&std::fs::read_to_string(file).unwrap()) {
            for item in found.get(2).map_or("", |items| items.as_str()).split(',') {
                let path = format!("{}{}", &found[1], item.trim());
                match file_of(&path, &modules[own], &modules) {
                    Some(other) if other != own => _ = graph.add_edge(own, other, ()),
                    _ => {}
                }
            }
        }
    }
    assert!(graph.edge_count() > files.len());
    let circles: Vec<Vec<_>> = petgraph::algo::tarjan_scc(&graph)
        .into_iter()
        .filter(|group| group.len() > 1)
        .map(|group| {
            group
                .into_iter()
                .map(|file| modules[file].join("/"))
                .collect()
        })
        .collect();
    assert!(circles.is_empty(), "{circles:?}");
}
