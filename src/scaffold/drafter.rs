//! The text of each file that a fold, a merge or an as-tool change needs.

use anyhow::Result;
use minijinja::context;
use minijinja::value::Serde;
use serde::Serialize;
use serde_json::{Value, json};

use super::checklist::{Checklist, DraftedHeir, DraftedStep};
use super::heir::Heir;
use super::moved_tool::MovedTool;
use super::work::{Step, Work};
use super::{contract, tool_spec};
use crate::audit::profile::{PLACEHOLDER, Prompt};
use crate::change::{MergedAgent, Verdict};
use crate::jsonl;
use crate::prompt::{self, Note};
use crate::recording::ToolDefinition;
use crate::render::Templates;
use crate::trace::{Language, ModelApi};
use crate::words::slug;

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

/// The drafts, as far as they are made.
struct Drafter<'w, 'a> {
    work: &'w Work<'a>,
    templates: Templates,
    drafts: Vec<Draft>,
    checklist: Checklist<'a>,
}

/// Drafts every file that the work needs.
pub fn drafts(work: &Work) -> Result<Drafts> {
    let mut drafter = Drafter {
        work,
        templates: Templates::new(&work.config.templates)?,
        drafts: Vec::new(),
        checklist: Checklist::of(work),
    };
    for (index, name) in work.heirs().into_iter().enumerate() {
        let folder = if index == 0 {
            String::new()
        } else {
            slug(name) + "/"
        };
        drafter.heir(Heir::of(name, work), folder)?;
    }
    for step in work.new_steps() {
        let is_folded = step.members.iter().all(|agent| work.is_folded(agent));
        if step.kind == Verdict::Fold || is_folded {
            continue;
        }
        let folder = if work.is_whole_plan {
            slug(&step.change.to_string()) + "/"
        } else {
            String::new()
        };
        match step.kind {
            Verdict::Merge => drafter.merge(step, &folder)?,
            _ => drafter.as_tool(step, &folder)?,
        }
        drafter
            .checklist
            .steps
            .push(DraftedStep::of(step, folder, work));
    }
    drafter.finish()
}

fn pretty(value: &Value) -> String {
    format!("{value:#}\n")
}

/// The files that load skills in an app of this language.
fn loaders(language: Option<Language>) -> &'static [&'static str] {
    match language {
        Some(Language::Python) => &["load_skill.py"],
        Some(Language::TypeScript) => &["load_skill.ts"],
        None => &["load_skill.py", "load_skill.ts"],
    }
}

impl<'a> Drafter<'_, 'a> {
    fn add(&mut self, path: String, text: String) {
        self.drafts.push(Draft { path, text });
    }

    fn fill(&mut self, path: String, template: &str, data: &impl Serialize) -> Result<()> {
        let text = self
            .templates
            .render(&format!("scaffold/{template}"), data)?;
        self.add(path, text);
        Ok(())
    }

    fn add_tool_list(&mut self, folder: &str, tools: &[ToolDefinition]) {
        let api = self.work.audit.stack.api;
        let specs = tools
            .iter()
            .map(|tool| tool_spec::spec(tool, api))
            .collect();
        self.add(format!("{folder}tools.json"), pretty(&specs));
    }

    /// Notes what a change means for each router's prompt, where no finished one is drafted.
    fn note_routers(&mut self, notes_on: impl Fn(&Prompt) -> Vec<Note>) {
        for router in &self.work.audit.entry_agents {
            let material = self.work.material(router);
            self.checklist.is_traced |= material.is_prompt_traced();
            self.checklist.notes.extend(notes_on(&material.prompt));
        }
    }

    fn heir(&mut self, mut heir: Heir<'a>, folder: String) -> Result<()> {
        let work = self.work;
        let mut prompt_file = None;
        if !heir.prompt.is_empty() {
            let file = if heir.is_prompt_whole {
                "prompt.md"
            } else {
                "addition.md"
            };
            let data = context! { body => heir.prompt.as_str(), agents => Serde(&heir.folded) };
            self.fill(format!("{folder}{file}"), "prompt.md", &data)?;
            prompt_file = Some(file);
        }
        self.add_tool_list(&folder, &heir.list.tools);
        for skill in &heir.skills {
            let name = slug(skill.agent);
            let header = contract::skill_header(&name, &work.purpose(&[skill.agent]), skill.agent);
            let data = context! { header, body => skill.body.as_str() };
            self.fill(format!("{folder}skills/{name}/SKILL.md"), "SKILL.md", &data)?;
        }
        let loaders = if heir.skills.is_empty() {
            &[]
        } else {
            loaders(work.audit.stack.language)
        };
        for loader in loaders {
            self.fill(format!("{folder}{loader}"), loader, &())?;
        }
        let mut pages = Vec::new();
        for tool in MovedTool::of(&heir.folded, work) {
            let name = contract::tool_name(&tool.definition.name);
            self.fill(format!("{folder}tools/{name}.md"), "tool.md", &json!(tool))?;
            pages.push(tool.definition.name.clone());
        }
        self.checklist.is_traced |= heir.is_traced;
        self.checklist.notes.append(&mut heir.notes);
        self.checklist.heirs.push(DraftedHeir {
            heir,
            folder,
            prompt_file,
            loaders,
            pages,
        });
        Ok(())
    }

    fn merge(&mut self, step: &Step, folder: &str) -> Result<()> {
        let work = self.work;
        let members = &step.members;
        let mut procedures = Vec::new();
        let mut tools = Vec::<ToolDefinition>::new();
        for name in members {
            let material = work.material(name);
            let edited = prompt::procedure(&material.prompt, name, members, &[], &work.specialists);
            procedures.push(edited.text);
            self.checklist.notes.extend(edited.notes);
            for tool in &material.tools {
                if tools.iter().all(|known| known.name != tool.name) {
                    tools.push(tool.clone());
                }
            }
        }
        let data =
            context! { body => prompt::merged(members, &procedures), agents => Serde(members) };
        self.fill(format!("{folder}prompt.md"), "prompt.md", &data)?;
        self.add_tool_list(folder, &tools);
        if !work.is_whole_plan {
            self.note_routers(|router| prompt::notes_on_merge(router, members, &work.specialists));
        }
        Ok(())
    }

    fn as_tool(&mut self, step: &Step, folder: &str) -> Result<()> {
        let work = self.work;
        let mut schema = contract::response_schema();
        schema["$schema"] = json!("https://json-schema.org/draft/2020-12/schema");
        let data = context! { schema => pretty(&schema) };
        self.fill(
            format!("{folder}response.schema.json"),
            "response.schema.json",
            &data,
        )?;

        let api = work.audit.stack.api.unwrap_or(ModelApi::Anthropic);
        let tool = tool_spec::strict_spec(&tool_spec::typed_tool(step, work), api);
        self.fill(
            format!("{folder}tool.json"),
            "tool.json",
            &context! { tool => pretty(&tool) },
        )?;

        let agent = MergedAgent::of(step.members.iter().copied());
        let tasks = contract::draft_tasks(&agent, &tool_spec::inputs_of(step, work));
        self.add(format!("{folder}tasks.jsonl"), jsonl::to_text(tasks)?);
        let why = "it should name the tool and its inputs";
        self.note_routers(|router| {
            prompt::lines_about(router, &step.members, &work.specialists, why)
        });
        Ok(())
    }

    fn finish(mut self) -> Result<Drafts> {
        if self
            .drafts
            .iter()
            .any(|draft| draft.text.contains(PLACEHOLDER))
        {
            self.checklist.placeholder = Some(PLACEHOLDER);
        }
        let text = self
            .templates
            .render("scaffold/CHECKLIST.md", &self.checklist)?;
        self.add("CHECKLIST.md".into(), text);
        Ok(Drafts {
            is_traced: self.checklist.is_traced,
            files: self.drafts,
        })
    }
}
