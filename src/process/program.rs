//! A command that the user configured, and the ways to run it.

use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

use super::child::{Child, Heard, Output};
use super::log::{Log, ending};
use super::watchdog::{MARK, MARK_VARIABLE};

/// A command's words, with the folder and the further variables that it runs with.
#[derive(Clone, Default)]
pub struct Program {
    pub words: Vec<String>,
    pub folder: PathBuf,
    pub env: Vec<(String, String)>,
}

/// A program that ended well. What it left running lives until this is dropped.
pub struct Finished {
    /// The end of its standard output.
    pub output: String,
    _child: Child,
}

impl Program {
    /// The command, set to run in a process group of its own for a `Group` to watch.
    pub fn command(&self) -> Result<Command> {
        let Some((program, arguments)) = self.words.split_first() else {
            bail!("the command is empty")
        };
        let folder = std::path::absolute(self.folder.join("."))?;
        let executable = if program.contains('/') {
            folder.join(program)
        } else {
            program.into()
        };
        let mut command = Command::new(executable);
        command
            .args(arguments)
            .current_dir(&folder)
            .env("PWD", folder)
            .envs(self.env.iter().cloned())
            .env(MARK_VARIABLE, &*MARK)
            .process_group(0);
        Ok(command)
    }

    /// The message for a program that could not be started.
    pub fn cannot_start(&self) -> String {
        let program = self.words.first().map_or("", String::as_str);
        let advice = if program.contains(' ') {
            "Give each word apart, as in [\"python3\", \"app.py\"]"
        } else {
            "Check its name and that it is executable"
        };
        format!("cannot start `{program}`. {advice}")
    }

    /// Starts it. Its standard error always goes to the log.
    pub fn start(&self, output: Output) -> Result<Child> {
        let process = self
            .command()?
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .with_context(|| self.cannot_start())?;
        Ok(Child::new(process, output)?)
    }

    /// Runs it to a successful end. Ctrl-C does not stop it.
    pub fn run(&self, input: String, limit: Duration) -> Result<Finished> {
        let mut child = self.start(Output::Heard)?;
        let started = Instant::now();
        let output = Log::default();
        child.send(input);
        child.close_input();
        let how = loop {
            match child.listen() {
                Heard::Exited(status) if status.success() => {
                    return Ok(Finished {
                        output: output.text(),
                        _child: child,
                    });
                }
                Heard::Exited(status) => break format!("failed ({status})"),
                Heard::Line(line) => output.add(&line),
                Heard::Nothing => {}
            }
            if started.elapsed() > limit {
                break format!("took over {} s", limit.as_secs_f64());
            }
        };
        let command = self.words.join(" ");
        let printed = ending(&(output.text() + &child.log.text()), 15);
        if printed.is_empty() {
            bail!("`{command}` {how}");
        }
        bail!("`{command}` {how}:\n{printed}")
    }
}
