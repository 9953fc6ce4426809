//! The text of each file that a fold, a merge or an as-tool change needs.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use minijinja::context;
use minijinja::value::Serde;
use serde::Serialize;
use serde_json::{Value, json};

use super::contract;
use super::material::Material;
use crate::audit::Audit;
use crate::audit::profile::{PLACEHOLDER, Prompt};
use crate::audit::wording::sounds_like_a_write;
use crate::change::{Change, How, MergedAgent, Verdict};
use crate::config::Config;
use crate::jsonl;
use crate::prompt::{self, Note};
use crate::recording::ToolDefinition;
use crate::render::Templates;
use crate::words::{did_you_mean, list, slug};

/// A file that is not written yet.
pub struct Draft {
    /// Its path in the change's folder.
    pub path: String,
    pub text: String,
}

/// The drafts for a change, with its checklist last.
pub struct Drafts {
    pub files: Vec<Draft>,
    /// Whether they were made from text in the traces.
    pub is_traced: bool,
}

/// A tool that a change moves, as the templates see it.
#[derive(Serialize)]
struct MovedTool<'a> {
    #[serde(flatten)]
    definition: &'a ToolDefinition,
    agent: &'a str,
    writes: bool,
    /// Whether `writes` is a guess from its name.
    is_guessed: bool,
    bans: Vec<Note>,
}

/// The drafts of one change, as far as they are made.
struct Drafter<'a> {
    audit: &'a Audit,
    config: &'a Config,
    templates: Templates,
    /// The agents that the change is about.
    members: Vec<&'a str>,
    specialists: Vec<&'a str>,
    /// What is known of the members and the routers.
    materials: BTreeMap<&'a str, Material>,
    drafts: Vec<Draft>,
    notes: Vec<Note>,
}

/// Drafts every file that a change needs.
pub fn drafts(change: &Change, how: Option<How>, audit: &Audit, config: &Config) -> Result<Drafts> {
    let specialists = audit.agents.iter().filter(|agent| !agent.is_entry);
    let specialists: Vec<_> = specialists.map(|agent| agent.name.as_str()).collect();
    let members = change.members(|name| specialists.contains(&name));
    let members: Vec<_> = members.iter().map(String::as_str).collect();
    if let Some(unknown) = members.iter().find(|name| !specialists.contains(name)) {
        let hint = did_you_mean(unknown, &specialists);
        bail!("the audit has no specialist `{unknown}`. {hint}");
    }
    let mut materials = BTreeMap::new();
    for agent in &audit.agents {
        let name = agent.name.as_str();
        if agent.is_entry {
            materials.insert(name, Material::of_router(agent, audit, config)?);
        } else if members.contains(&name) {
            materials.insert(name, Material::of_specialist(agent, audit, config)?);
        }
    }
    let mut drafter = Drafter {
        audit,
        config,
        templates: Templates::new(&config.templates)?,
        members,
        specialists,
        materials,
        drafts: Vec::new(),
        notes: Vec::new(),
    };
    let kind = match change {
        Change::Fold(_) => {
            drafter.fold(how.unwrap_or(How::Skill))?;
            Verdict::Fold
        }
        Change::Merge(_) => {
            drafter.merge()?;
            Verdict::Merge
        }
        Change::AsTool(agent) => {
            drafter.as_tool(agent)?;
            Verdict::AsTool
        }
        Change::Other(text) => {
            bail!("`{text}` is no fold, merge or as-tool change, so there is nothing to draft")
        }
    };
    drafter.checklist(change, kind, how)?;
    Ok(Drafts {
        is_traced: drafter.is_traced(),
        files: drafter.drafts,
    })
}

fn pretty(value: &Value) -> String {
    format!("{value:#}\n")
}

impl<'a> Drafter<'a> {
    fn member_materials(&self) -> impl Iterator<Item = &Material> {
        self.members.iter().map(|name| &self.materials[name])
    }

    fn is_traced(&self) -> bool {
        self.materials.values().any(|material| material.is_traced)
    }

    fn add(&mut self, path: &str, text: String) {
        let path = path.into();
        self.drafts.push(Draft { path, text });
    }

    fn fill(&mut self, path: &str, template: &str, data: &impl Serialize) -> Result<()> {
        let text = self
            .templates
            .render(&format!("scaffold/{template}"), data)?;
        self.add(path, text);
        Ok(())
    }

    /// Notes what the change means for each router's prompt.
    fn note_routers(&mut self, notes_on: impl Fn(&Prompt, &[&str], &[&str]) -> Vec<Note>) {
        for router in &self.audit.entry_agents {
            if let Some(material) = self.materials.get(router.as_str()) {
                let notes = notes_on(&material.prompt, &self.members, &self.specialists);
                self.notes.extend(notes);
            }
        }
    }

    /// Each member's prompt as it reads among the others.
    fn procedures(&mut self) -> Vec<String> {
        let mut texts = Vec::new();
        for name in &self.members {
            let own = &self.materials[name].prompt;
            let edited = prompt::procedure(own, name, &self.members, &self.specialists);
            texts.push(edited.text);
            self.notes.extend(edited.notes);
        }
        texts
    }

    fn purpose(&self) -> String {
        let descriptions: Vec<_> = self
            .member_materials()
            .map(|material| material.description.as_str())
            .collect();
        prompt::purpose(&descriptions, &self.members)
    }

    /// The members' tools, each once.
    fn tools(&self) -> Vec<MovedTool<'_>> {
        let mut tools = BTreeMap::new();
        for agent in &self.members {
            let material = &self.materials[agent];
            for definition in &material.tools {
                let name = &definition.name;
                let writes = match &self.config.writes {
                    Some(listed) => listed.contains(name),
                    None => sounds_like_a_write(name),
                };
                let tool = tools.entry(name).or_insert(MovedTool {
                    definition,
                    agent,
                    writes,
                    is_guessed: self.config.writes.is_none(),
                    bans: Vec::new(),
                });
                tool.bans.extend(prompt::bans_on(name, &material.prompt));
            }
        }
        tools.into_values().collect()
    }

    /// The text to append to the main prompt, with a part for each member.
    fn inline(&mut self) -> Result<()> {
        let mut body = String::new();
        let procedures = self.procedures();
        for (name, procedure) in self.members.iter().zip(&procedures) {
            if prompt::is_procedure(procedure) {
                body = prompt::inlined(&body, name, procedure);
            }
        }
        if !body.is_empty() {
            let data = context! { body, agents => Serde(&self.members) };
            self.fill("prompt.md", "prompt.md", &data)?;
            self.note_routers(|router, _, _| prompt::varying_lines(router));
        }
        Ok(())
    }

    fn skill(&mut self) -> Result<()> {
        let body = prompt::joined(&self.procedures());
        if prompt::is_procedure(&body) {
            let name = slug(&self.members.join(" "));
            let header = contract::skill_header(&name, &self.purpose(), &list(&self.members, 8));
            let path = format!("skills/{name}/SKILL.md");
            self.fill(&path, "SKILL.md", &context! { header, body })?;
            self.fill("load_skill.py", "load_skill.py", &())?;
        }
        Ok(())
    }

    fn fold(&mut self, how: How) -> Result<()> {
        match how {
            How::Inline => self.inline()?,
            How::Skill => self.skill()?,
        }
        let mut pages = Vec::new();
        for tool in self.tools() {
            pages.push(Draft {
                path: format!("tools/{}.md", contract::tool_name(&tool.definition.name)),
                text: self.templates.render("scaffold/tool.md", &json!(tool))?,
            });
        }
        self.drafts.extend(pages);
        self.note_routers(|router, members, all| {
            prompt::without_agents(router, members, all).notes
        });
        Ok(())
    }

    fn merge(&mut self) -> Result<()> {
        let procedures = self.procedures();
        let body = prompt::merged(&self.members, &procedures);
        let data = context! { body, agents => Serde(&self.members) };
        self.fill("prompt.md", "prompt.md", &data)?;
        let definitions = self
            .tools()
            .iter()
            .map(|tool| json!(tool.definition))
            .collect();
        self.add("tools.json", pretty(&definitions));
        self.note_routers(prompt::notes_on_merge);
        Ok(())
    }

    fn as_tool(&mut self, agent: &MergedAgent) -> Result<()> {
        let mut inputs: Vec<_> = self
            .member_materials()
            .flat_map(|material| material.inputs.clone())
            .collect();
        inputs.sort_by(|a, b| a.name.cmp(&b.name));
        inputs.dedup_by(|a, b| a.name == b.name);

        let mut schema = contract::response_schema();
        schema["$schema"] = json!("https://json-schema.org/draft/2020-12/schema");
        let data = context! { schema => pretty(&schema) };
        self.fill("response.schema.json", "response.schema.json", &data)?;

        let mut description = self.purpose();
        if description.is_empty() {
            description = format!("Asks {agent}, and returns one structured result.");
        }
        let tool = json!({
            "name": contract::tool_name(&agent.to_string()),
            "description": description,
            "input_schema": contract::input_schema(&inputs),
            "strict": true,
        });
        self.fill(
            "tool.json",
            "tool.json",
            &context! { tool => pretty(&tool) },
        )?;

        let tasks = contract::draft_tasks(agent, &inputs);
        self.add("tasks.jsonl", jsonl::to_text(tasks)?);
        let why = "it should name the tool and its inputs";
        self.note_routers(|router, members, all| prompt::lines_about(router, members, all, why));
        Ok(())
    }

    fn checklist(&mut self, change: &Change, kind: Verdict, how: Option<How>) -> Result<()> {
        let is_member = |name: &String| self.members.contains(&name.as_str());
        let mut lookups = Vec::new();
        for pair in &self.audit.pairs {
            if is_member(&pair.first) && is_member(&pair.then) {
                lookups.extend(pair.values.first());
            }
        }
        let mut findings: Vec<_> = self.audit.findings.iter().collect();
        findings.retain(|finding| finding.agents.iter().any(is_member));
        let mut unseen_prompts = Vec::new();
        let mut further_lines = 0;
        for (name, material) in &self.materials {
            if material.prompt.lines.is_empty() {
                unseen_prompts.push(name.to_string());
            }
            further_lines += material.prompt.further_lines.len();
        }
        let files: Vec<_> = self.drafts.iter().map(|draft| draft.path.clone()).collect();
        let data = context! {
            change => change.to_string(),
            kind => kind.to_string(),
            how => Serde(how),
            agents => Serde(&self.members),
            files,
            notes => Serde(&self.notes),
            tools => Serde(self.tools()),
            lookups => Serde(lookups),
            findings => Serde(findings),
            unseen_prompts,
            further_lines,
            is_traced => self.is_traced(),
            placeholder => PLACEHOLDER,
        };
        self.fill("CHECKLIST.md", "CHECKLIST.md", &data)
    }
}
