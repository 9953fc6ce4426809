use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use clap::{Args, ValueEnum};
use minijinja::context;
use minijinja::value::Serde;

use super::traces::TraceFlags;
use super::{Status, console};
use crate::config::{Config, FILE_NAME};
use crate::files;
use crate::render::Templates;
use crate::setup::{Adapter, EntryAgent, Recipe, TracedApp};
use crate::trace::{Framework, Language};

/// Write onefold.toml and an adapter for your app, from what its traces show
#[derive(Args)]
#[command(after_help = "Example:\n  onefold init --traces exports/ --agent app.agents:triage")]
pub struct Arguments {
    /// Where the production traces are
    #[arg(long, value_name = "PATH")]
    traces: Option<PathBuf>,
    /// The agent that gets the user's first message, such as app.agents:triage or src/agents.ts:triage
    #[arg(long, value_name = "MODULE:NAME")]
    agent: Option<String>,
    /// Write an adapter in this language [default: as the traces show]
    #[arg(long, value_name = "LANGUAGE")]
    adapter: Option<LanguageName>,
    /// Write an adapter for this framework [default: as the traces show]
    #[arg(long)]
    framework: Option<FrameworkName>,
    /// Also install a skill that lets a coding agent drive the migration
    #[arg(long)]
    skill: bool,
    /// Where the tasks are; a file with one draft is written if there is none
    #[arg(long, value_name = "FILE", default_value = "evals/golden.jsonl")]
    tasks: PathBuf,
}

#[derive(Clone, Copy, ValueEnum)]
enum LanguageName {
    Python,
    Node,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum FrameworkName {
    OpenaiAgents,
    Langgraph,
    PydanticAi,
    VercelAi,
    Mastra,
    Other,
}

impl LanguageName {
    fn language(self) -> Language {
        match self {
            LanguageName::Python => Language::Python,
            LanguageName::Node => Language::TypeScript,
        }
    }
}

impl FrameworkName {
    fn framework(self) -> Option<Framework> {
        match self {
            FrameworkName::OpenaiAgents => Some(Framework::OpenaiAgents),
            FrameworkName::Langgraph => Some(Framework::Langgraph),
            FrameworkName::PydanticAi => Some(Framework::PydanticAi),
            FrameworkName::VercelAi => Some(Framework::VercelAi),
            FrameworkName::Mastra => Some(Framework::Mastra),
            FrameworkName::Other => None,
        }
    }
}

impl Arguments {
    fn asks_for_an_adapter(&self) -> bool {
        self.adapter.is_some() || self.framework.is_some() || self.agent.is_some()
    }

    /// The adapter that the flags ask for, or else the one that fits the traces.
    fn adapter(&self, app: Option<&TracedApp>, root: &Path) -> Result<Adapter> {
        let traced = app.map(|app| app.stack).unwrap_or_default();
        let named = self.framework.and_then(FrameworkName::framework);
        let framework = self.framework.map_or(traced.framework, |_| named);
        let language = self.adapter.map(LanguageName::language);
        let language = language
            .or(named.and_then(Framework::only_language))
            .or(traced.language);
        let adapter = Adapter::choose(language, framework, root);
        if let (Some(named), None) = (named, adapter.recipe) {
            let title = named.title();
            bail!(
                "{title} does not exist in the language that --adapter names. Leave one of the two flags out"
            );
        }
        Ok(adapter)
    }
}

pub fn run(arguments: Arguments, config: &Config) -> Result<Status> {
    let is_new_project = !config.root.join(FILE_NAME).exists();
    let app = traced_app(&arguments, config);
    let adapter = arguments.adapter(app.as_ref(), &config.root)?;
    let wants_adapter = arguments.asks_for_an_adapter() || is_new_project && app.is_some();
    let agent = match &arguments.agent {
        Some(text) => EntryAgent::parse(text, adapter.language)?,
        None => EntryAgent::placeholder(adapter.language),
    };

    let mut wanted = vec![(PathBuf::from(FILE_NAME), "init/onefold.toml".to_owned())];
    if is_new_project {
        wanted.push((arguments.tasks.clone(), "init/tasks.jsonl".into()));
    }
    let is_new_adapter = wants_adapter && !config.root.join(adapter.file()).exists();
    if wants_adapter {
        wanted.push((adapter.file().into(), adapter.template()));
    }
    if arguments.skill {
        let path = ".claude/skills/onefold/SKILL.md";
        wanted.push((path.into(), "init/SKILL.md".into()));
    }
    let framework = app.as_ref().and_then(|app| app.stack.framework);
    let data = context! {
        command => adapter.command(&config.root),
        traces => arguments.traces.as_deref().map(Path::to_string_lossy),
        tasks => arguments.tasks.to_string_lossy(),
        app => Serde(&app),
        framework => framework.map(Framework::title),
        agent => Serde(&agent),
        is_agent_named => arguments.agent.is_some(),
        is_new_project,
        new_adapter => is_new_adapter.then(|| adapter.file()),
        recipe => adapter.recipe.map(|recipe| recipe.framework.title()),
        install => adapter.recipe.map(Recipe::install_command),
    };
    let templates = Templates::new(&config.templates)?;
    for (path, template) in wanted {
        let path = config.root.join(path);
        let is_new = files::create(&path, templates.render(&template, &data)?)?;
        let verb = if is_new { "Wrote" } else { "Kept your" };
        console::note(&format!("{verb} {}", path.display()));
    }
    console::report(config, "init.md", &data)?;
    Ok(Status::Done)
}

/// What the traces show, if there are any. A project may be set up before they are exported, so a fault only warns.
fn traced_app(arguments: &Arguments, config: &Config) -> Option<TracedApp> {
    let paths = match &arguments.traces {
        Some(path) => vec![config.root.join(path)],
        None if arguments.asks_for_an_adapter() => config.traces.clone(),
        None => Vec::new(),
    };
    if paths.is_empty() {
        return None;
    }
    let traffic = TraceFlags::default().read(&paths, config);
    match traffic.and_then(|traffic| TracedApp::of(&traffic, config)) {
        Ok(app) => Some(app),
        Err(error) => {
            let note = format!("The app is unknown, as its traces cannot be read: {error:#}");
            console::note(&note);
            None
        }
    }
}
