//! Drafts of the files that a change needs, filled from the audit's evidence.

pub mod contract;
pub use crate::prompt;

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Result, bail};
use minijinja::context;
use minijinja::value::Serde;
use prompt::Note;
use serde::Serialize;
use serde_json::{Value, json};

use crate::audit::profile::{Profile, Prompt};
use crate::audit::wording::{Line, Name, sentences, sounds_like_a_write};
use crate::audit::{AgentReport, Audit};
use crate::change::{Change, Verdict};
use crate::config::Config;
use crate::recording::ToolDefinition;
use crate::render::Templates;
use crate::words::{did_you_mean, list, slug};
use crate::{files, jsonl};

/// Each file, and whether it is new. One that exists is never overwritten.
pub type Written = Vec<(PathBuf, bool)>;

#[derive(Serialize)]
struct ToolSpec<'a> {
    #[serde(flatten)]
    definition: &'a ToolDefinition,
    agent: &'a str,
    writes: bool,
    is_guessed: bool,
    bans: Vec<Note>,
}

struct Drafter<'a> {
    audit: &'a Audit,
    config: &'a Config,
    templates: Templates,
    /// The agents of the change.
    names: Vec<&'a str>,
    specialists: Vec<&'a str>,
    profiles: BTreeMap<&'a str, Profile>,
    files: Vec<(String, String)>,
    notes: Vec<Note>,
}

pub fn scaffold(change: &Change, audit: &Audit, config: &Config) -> Result<Written> {
    let specialists: Vec<_> = audit
        .agents
        .iter()
        .filter(|agent| !agent.is_entry)
        .map(|agent| &*agent.name)
        .collect();
    let members = change.members(|name| specialists.contains(&name));
    let names: Vec<_> = members.iter().map(String::as_str).collect();
    if let Some(unknown) = names.iter().find(|name| !specialists.contains(name)) {
        bail!(
            "the audit has no specialist `{unknown}`. {}",
            did_you_mean(unknown, &specialists)
        );
    }
    let involved = audit
        .agents
        .iter()
        .filter(|agent| agent.is_entry || names.contains(&&*agent.name));
    let profiles = involved
        .map(|agent| Ok((&*agent.name, profile_of(agent, audit, config)?)))
        .collect::<Result<_>>()?;
    let templates = Templates::new(&config.templates)?;
    let mut drafter = Drafter {
        audit,
        config,
        templates,
        names,
        specialists,
        profiles,
        files: Vec::new(),
        notes: Vec::new(),
    };
    match change {
        Change::Fold(_) => drafter.fold()?,
        Change::Merge(_) => drafter.merge()?,
        Change::AsTool(name) => drafter.as_tool(&name.to_string())?,
        Change::Other(text) => {
            bail!("`{text}` is no fold, merge or as-tool change, so there is nothing to draft")
        }
    }
    drafter.checklist(change)?;
    let folder = config.own("scaffold").join(slug(&change.to_string()));
    drafter
        .files
        .into_iter()
        .map(|(name, text)| create(folder.join(name), text))
        .collect()
}

pub fn ownership(audit: &Audit, config: &Config) -> Result<Written> {
    let owned = |agent: &AgentReport| json!({"name": agent.name, "verdict": agent.verdict, "owner": config.agent(&agent.name).owner});
    let data = json!({"agents": audit.agents.iter().map(owned).collect::<Vec<_>>()});
    Ok(vec![create(
        config.own("OWNERSHIP.md"),
        Templates::new(&config.templates)?.render("scaffold/OWNERSHIP.md", &data)?,
    )?])
}

fn create(path: PathBuf, text: String) -> Result<(PathBuf, bool)> {
    files::create(&path, text).map(|is_new| (path, is_new))
}

/// A recorded audit has no profiles, so the prompt's file and the tools' names stand in for one.
fn profile_of(agent: &AgentReport, audit: &Audit, config: &Config) -> Result<Profile> {
    let mut profile = audit.profiles.get(&agent.name).cloned().unwrap_or_default();
    if let Some(path) = config.agent(&agent.name).prompt {
        profile.prompt = Prompt::read(&path, config)?;
    }
    let unlisted: Vec<_> = agent
        .tools
        .iter()
        .filter(|name| profile.tools.iter().all(|tool| tool.name != **name))
        .collect();
    profile
        .tools
        .extend(unlisted.into_iter().map(|name| ToolDefinition {
            name: name.clone(),
            ..ToolDefinition::default()
        }));
    Ok(profile)
}

/// Whether what is left of a prompt tells how to do anything.
fn is_procedure(text: &str) -> bool {
    text.lines()
        .filter(|line| !line.starts_with('#'))
        .flat_map(str::split_whitespace)
        .count()
        >= 12
}

fn pretty(value: &Value) -> String {
    format!("{value:#}\n")
}

impl<'a> Drafter<'a> {
    fn members(&self) -> impl Iterator<Item = (&'a str, &Profile)> {
        self.names.iter().map(|name| (*name, &self.profiles[name]))
    }

    fn routers(&self) -> impl Iterator<Item = &Prompt> {
        self.audit
            .entry_agents
            .iter()
            .filter_map(|name| Some(&self.profiles.get(&**name)?.prompt))
    }

    fn fill(&mut self, name: &str, template: &str, data: &impl Serialize) -> Result<()> {
        self.files.push((
            name.into(),
            self.templates
                .render(&format!("scaffold/{template}"), data)?,
        ));
        Ok(())
    }

    fn procedures(&mut self) -> Vec<String> {
        let edit = |(name, profile): (&str, &Profile)| {
            prompt::procedure(&profile.prompt, name, &self.names, &self.specialists)
        };
        let (texts, notes): (Vec<_>, Vec<_>) = self
            .members()
            .map(edit)
            .map(|edited| (edited.text, edited.notes))
            .unzip();
        self.notes.extend(notes.concat());
        texts
    }

    /// What their callers are told, less "ask this agent".
    fn description(&self) -> String {
        let names: Vec<_> = self.names.iter().map(|name| Name::new(name)).collect();
        let says_what = |text: &&str| {
            !text.is_empty()
                && (text.split(' ').count() > 5
                    || Line::new(text)
                        .mentions(&names)
                        .iter()
                        .all(|named| !named.is_sure))
        };
        let own: Vec<_> = self
            .members()
            .flat_map(|(_, profile)| sentences(profile.description.trim()))
            .map(str::trim)
            .filter(says_what)
            .collect();
        own.join(" ")
    }

    /// Each once, whichever members wrap it.
    fn tools(&self) -> Vec<ToolSpec<'_>> {
        let mut specs = BTreeMap::new();
        for (agent, profile, definition) in self
            .members()
            .flat_map(|(name, profile)| profile.tools.iter().map(move |tool| (name, profile, tool)))
        {
            let listed = self
                .config
                .writes
                .as_ref()
                .map(|writes| writes.contains(&definition.name));
            let writes = listed.unwrap_or_else(|| sounds_like_a_write(&definition.name));
            let spec = specs.entry(&definition.name).or_insert(ToolSpec {
                definition,
                agent,
                writes,
                is_guessed: listed.is_none(),
                bans: Vec::new(),
            });
            spec.bans
                .extend(prompt::bans_on(&definition.name, &profile.prompt));
        }
        specs.into_values().collect()
    }

    fn fold(&mut self) -> Result<()> {
        let (name, body) = (
            slug(&self.names.join(" ")),
            prompt::joined(&self.procedures()),
        );
        if is_procedure(&body) {
            let header = contract::skill_header(&name, &self.description(), &list(&self.names, 8));
            self.fill(
                &format!("skills/{name}/SKILL.md"),
                "SKILL.md",
                &context! { header, body },
            )?;
            self.fill("load_skill.py", "load_skill.py", &())?;
        }
        let specs: Vec<_> = self
            .tools()
            .iter()
            .map(|spec| (contract::tool_name(&spec.definition.name), json!(spec)))
            .collect();
        specs
            .iter()
            .try_for_each(|(name, spec)| self.fill(&format!("tools/{name}.md"), "tool.md", spec))?;
        let notes: Vec<_> = self
            .routers()
            .flat_map(|router| prompt::without_agents(router, &self.names, &self.specialists).notes)
            .collect();
        self.notes.extend(notes);
        Ok(())
    }

    fn merge(&mut self) -> Result<()> {
        let procedures = self.procedures();
        let body = prompt::merged(&self.names, &procedures);
        self.fill(
            "prompt.md",
            "prompt.md",
            &context! { body, agents => Serde(&self.names) },
        )?;
        self.files.push((
            "tools.json".into(),
            pretty(
                &self
                    .tools()
                    .iter()
                    .map(|spec| json!(spec.definition))
                    .collect(),
            ),
        ));
        let notes_on = |router: &Prompt| {
            let mut notes = prompt::without_orders(router, &self.names, &self.specialists).notes;
            let renamed = prompt::lines_about(
                router,
                &self.names,
                &self.specialists,
                "it needs the merged agent's name",
            );
            notes.extend(
                renamed
                    .into_iter()
                    .filter(|note| notes.iter().all(|removed| removed.text != note.text))
                    .collect::<Vec<_>>(),
            );
            notes
        };
        let notes: Vec<_> = self.routers().flat_map(notes_on).collect();
        self.notes.extend(notes);
        Ok(())
    }

    fn as_tool(&mut self, name: &str) -> Result<()> {
        let mut inputs: Vec<_> = self
            .members()
            .flat_map(|(_, profile)| profile.inputs.clone())
            .collect();
        inputs.sort_by(|a, b| a.name.cmp(&b.name));
        inputs.dedup_by(|a, b| a.name == b.name);
        let mut schema = contract::response_schema();
        schema["$schema"] = json!("https://json-schema.org/draft/2020-12/schema");
        let description = Some(self.description())
            .filter(|text| !text.is_empty())
            .unwrap_or(format!("Asks {name}, and returns one structured result."));
        let tool = json!({"name": contract::tool_name(name), "description": description, "input_schema": contract::input_schema(&inputs), "strict": true});
        self.fill(
            "response.schema.json",
            "response.schema.json",
            &context! { schema => pretty(&schema) },
        )?;
        self.fill(
            "tool.json",
            "tool.json",
            &context! { tool => pretty(&tool) },
        )?;
        self.files.push((
            "tasks.jsonl".into(),
            jsonl::to_text(contract::draft_tasks(name, &inputs))?,
        ));
        let why = "it should name the tool and its inputs";
        let notes: Vec<_> = self
            .routers()
            .flat_map(|router| prompt::lines_about(router, &self.names, &self.specialists, why))
            .collect();
        self.notes.extend(notes);
        Ok(())
    }

    fn checklist(&mut self, change: &Change) -> Result<()> {
        let is_member = |name: &String| self.names.contains(&&**name);
        let pairs = self
            .audit
            .pairs
            .iter()
            .filter(|pair| is_member(&pair.first) && is_member(&pair.then));
        let kind = match change {
            Change::Merge(_) => Verdict::Merge,
            Change::AsTool(_) => Verdict::AsTool,
            _ => Verdict::Fold,
        };
        let data = context! {
            change => change.to_string(),
            kind => kind.to_string(),
            agents => Serde(&self.names),
            files => self.files.iter().map(|(name, _)| name.clone()).collect::<Vec<_>>(),
            notes => Serde(&self.notes),
            tools => Serde(self.tools()),
            lookups => Serde(pairs.filter_map(|pair| pair.values.first()).collect::<Vec<_>>()),
            findings => Serde(self.audit.findings.iter().filter(|finding| finding.agents.iter().any(is_member)).collect::<Vec<_>>()),
            unseen_prompts => self.profiles.iter().filter(|(_, profile)| profile.prompt.lines.is_empty()).map(|(name, _)| name.to_string()).collect::<Vec<_>>(),
            lines_left_out => self.profiles.values().map(|profile| profile.prompt.lines_left_out).sum::<usize>(),
        };
        self.fill("CHECKLIST.md", "CHECKLIST.md", &data)
    }
}
