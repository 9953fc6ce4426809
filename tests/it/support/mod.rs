//! A scratch folder, and the real binary run inside it.

pub mod app;
pub mod claude;
pub mod containers;
pub mod desk_traffic;
pub mod model_server;
pub mod plain;
pub mod shoe_desk;
pub mod shop;
pub mod spans;
pub mod stand_in_server;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;

pub struct Scratch(tempfile::TempDir);

pub struct Output {
    pub code: i32,
    pub out: String,
    pub err: String,
}

pub fn fixture(path: &str) -> String {
    format!("{}/fixtures/{path}", env!("CARGO_MANIFEST_DIR"))
}

pub fn lines(rows: impl IntoIterator<Item = Value>) -> String {
    rows.into_iter().map(|row| format!("{row}\n")).collect()
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}

/// The entry of a JSON list that has this `name`.
#[track_caller]
pub fn named<'a>(list: &'a Value, name: &str) -> &'a Value {
    let found = list
        .as_array()
        .unwrap()
        .iter()
        .find(|item| item["name"] == name);
    found.unwrap_or_else(|| panic!("no {name} in {list:#}"))
}

/// One field of each entry of a JSON list.
pub fn column(list: &Value, key: &str) -> Value {
    list.as_array()
        .unwrap()
        .iter()
        .map(|item| item[key].clone())
        .collect()
}

impl Scratch {
    pub fn new() -> Self {
        Scratch(tempfile::tempdir().unwrap())
    }

    pub fn with(name: &str, content: impl AsRef<[u8]>) -> Self {
        let scratch = Scratch::new();
        scratch.write(name, content);
        scratch
    }

    pub fn copy_of(fixture_folder: &str) -> Self {
        let (scratch, source) = (Scratch::new(), fixture(fixture_folder));
        for file in walkdir::WalkDir::new(&source)
            .into_iter()
            .flatten()
            .filter(|entry| entry.path().is_file())
        {
            scratch.write(
                file.path().strip_prefix(&source).unwrap().to_str().unwrap(),
                std::fs::read(file.path()).unwrap(),
            );
        }
        scratch
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    /// Arguments are split at spaces.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_onefold"));
        command
            .args(arguments.split_whitespace())
            .current_dir(self.0.path())
            .stdin(Stdio::null());
        command
    }

    pub fn run(&self, arguments: &str) -> Output {
        Output::of(&mut self.command(arguments))
    }

    #[track_caller]
    pub fn ok(&self, arguments: &str) -> String {
        self.run(arguments).expect(0).out
    }

    #[track_caller]
    pub fn json(&self, arguments: &str) -> Value {
        self.run(&format!("{arguments} --json")).expect(0).json()
    }

    /// The message of a command that must refuse its input.
    #[track_caller]
    pub fn refused(&self, arguments: &str) -> String {
        self.run(arguments).expect(2).err
    }
}

impl Output {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let [out, err] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Output {
            code: output.status.code().unwrap_or(-1),
            out,
            err,
        }
    }

    #[track_caller]
    pub fn expect(self, code: i32) -> Self {
        assert_eq!(
            self.code, code,
            "stdout:\n{}\nstderr:\n{}",
            self.out, self.err
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out)
            .unwrap_or_else(|_| panic!("no JSON in:\n{}\n{}", self.out, self.err))
    }
}

/// For the tests that are ignored by default.
pub fn python() -> String {
    std::env::var("ONEFOLD_PYTHON")
        .expect("ONEFOLD_PYTHON must name a Python with tests/python/requirements.txt")
}
