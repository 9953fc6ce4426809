//! A project whose app is a shell script.

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{Scratch, lines};

/// The app's script. `turn` runs for each user message, with the message in `$line`.
pub fn script(turn: &str) -> String {
    format!(
        r#"model() {{ echo '{{"type":"model_call","agent":"'$1'","model":"m1","input_tokens":100,"output_tokens":10}}'; }}
write() {{ echo '{{"type":"tool_call","agent":"returns","name":"refund","args":{{"order":"'$1'"}},"writes":true}}'; }}
reply() {{ echo '{{"type":"reply","text":"'"$*"'"}}'; }}
read -r start
echo '{{"type":"ready","source":"'"${{SOURCE:-$0}}"'"}}'
while read -r line; do
{turn}
done
"#
    )
}

pub fn task(id: &str, checks: Value) -> Value {
    json!({"id": id, "turns": [format!("this is {id}")], "checks": checks})
}

/// Tasks `t0`, `t1`, ... that expect "fine".
pub fn plain_tasks(count: usize) -> Vec<Value> {
    (0..count)
        .map(|number| task(&format!("t{number}"), json!({"answer_includes": ["fine"]})))
        .collect()
}

/// The text of onefold.toml. `more` goes into the baseline's table.
pub fn config(more: &str) -> String {
    format!(
        "tasks = 'tasks.jsonl'\nsandboxed = true\n[variants.baseline]\ncommand = ['sh', 'app.sh']\n{more}\n"
    )
}

pub fn project(turn: &str, tasks: Vec<Value>) -> Scratch {
    let scratch = Scratch::with("app.sh", script(turn));
    scratch.write("tasks.jsonl", lines(tasks));
    scratch.write("onefold.toml", config(""));
    scratch
}

#[track_caller]
pub fn wait_until(what: &str, holds: impl Fn() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(
            started.elapsed() < Duration::from_secs(60),
            "it never happened: {what}"
        );
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Whether the process whose id is in this file has ended.
pub fn has_ended(pid_file: &Path) -> bool {
    let pid = std::fs::read_to_string(pid_file).unwrap();
    let pid = pid.trim();
    let state = if Path::new("/proc").exists() {
        std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default()
    } else {
        super::Output::of(Command::new("ps").args(["-o", "stat=", "-p", pid])).out
    };
    state.trim().is_empty() || state.contains(") Z") || state.starts_with('Z')
}

impl Scratch {
    /// The rows of a file under `single-loop/runs/`.
    pub fn rows(&self, file: &str) -> Vec<Value> {
        let text = std::fs::read_to_string(self.path(format!("single-loop/runs/{file}")))
            .unwrap_or_default();
        text.lines()
            .filter_map(|line| serde_json::from_str(line).ok())
            .collect()
    }

    pub fn git(&self, arguments: &str) -> String {
        let mut git = Command::new("git");
        git.args([
            "-c",
            "user.name=test",
            "-c",
            "user.email=test@example.com",
            "-c",
            "commit.gpgsign=false",
        ]);
        super::Output::of(git.args(arguments.split(' ')).current_dir(self.path("")))
            .expect(0)
            .out
    }

    pub fn commit_all(&self) {
        self.git("init -q -b main");
        self.git("add -A");
        self.git("commit -qm all");
    }
}
