//! The finished prompt, skills and tool list of an agent that takes over the work of folded ones.

use serde::Serialize;

use super::material::has_text;
use super::tool_list::ToolList;
use super::tool_spec;
use super::work::{Part, Step, Work};
use crate::audit::profile::Prompt;
use crate::audit::wording::Line;
use crate::change::{How, Verdict};
use crate::prompt::{self, Note};
use crate::words::list;

/// An agent as it is once the changes are made.
#[derive(Default, Serialize)]
pub struct Heir<'a> {
    pub name: &'a str,
    /// The agents that it takes over from, without those of kept folds.
    pub folded: Vec<&'a str>,
    /// Its whole prompt, or only what to append where its own was never seen.
    pub prompt: String,
    pub is_prompt_whole: bool,
    pub skills: Vec<Skill<'a>>,
    pub list: ToolList<'a>,
    /// Whether its prompt had the preamble on handoffs, and it still has routes.
    pub needs_preamble: bool,
    pub notes: Vec<Note>,
    /// Whether any of this is text from the traces.
    pub is_traced: bool,
}

/// The procedure of one folded agent, to be loaded on demand.
#[derive(Serialize)]
pub struct Skill<'a> {
    pub agent: &'a str,
    pub body: String,
}

impl<'a> Heir<'a> {
    pub fn of(name: &'a str, work: &Work<'a>) -> Self {
        let parts = work.parts_of(name);
        let own = work.material(name);
        let new_parts = parts.iter().filter(|part| !part.step.is_kept);
        let mut heir = Heir {
            name,
            folded: new_parts.map(|part| part.agent).collect(),
            is_prompt_whole: own.is_prompt_seen(),
            is_traced: own.is_prompt_traced(),
            ..Heir::default()
        };
        heir.write_prompt(&parts, work);
        heir.list = ToolList::of(name, &parts, !heir.skills.is_empty(), work);
        heir.needs_preamble = own.prompt.had_preamble && work.has_specialists_left();
        let is_alone = !work.has_specialists_left() && work.audit.entry_agents.len() == 1;
        if is_alone && own.has_tool_list {
            heir.prompt = prompt::saying_nobody_is_left(&heir.prompt);
        }
        let is_traced = |tool| has_text(tool) && *tool != tool_spec::load_skill();
        heir.is_traced |= heir.list.tools.iter().any(is_traced);
        heir
    }

    fn write_prompt(&mut self, parts: &[Part<'_, 'a>], work: &Work<'a>) {
        let own = work.material(self.name);
        // A named file has the kept changes in it already.
        let is_due = |step: &Step| !step.is_kept || own.is_prompt_traced();
        let parts = Vec::from_iter(parts.iter().filter(|part| is_due(part.step)));
        let folded = Vec::from_iter(parts.iter().map(|part| part.agent));
        if self.is_prompt_whole {
            self.prompt = own.prompt.text().trim().into();
            if !folded.is_empty() {
                let edited = prompt::after_fold(&own.prompt, &folded, &work.specialists);
                self.prompt = edited.text;
                self.notes = edited.notes;
            }
            for step in work.steps.iter().filter(|step| is_due(step)) {
                self.rename_merged(step, work);
            }
        }
        for part in parts {
            let procedure = self.procedure_of(part, &folded, work);
            let names_a_part =
                |agent: &&str| *agent != part.agent && Line::new(&procedure).may_name(agent);
            if folded.iter().any(names_a_part) {
                self.prompt = prompt::saying_who_works(&self.prompt, &folded);
            }
            if !prompt::is_procedure(&procedure) || prompt::has_part_for(&self.prompt, part.agent) {
                continue;
            }
            match part.step.how {
                How::Inline => self.prompt = prompt::inlined(&self.prompt, part.agent, &procedure),
                How::Skill if part.step.is_kept => {}
                How::Skill => self.skills.push(Skill {
                    agent: part.agent,
                    body: procedure,
                }),
            }
        }
    }

    fn rename_merged(&mut self, step: &Step, work: &Work) {
        if step.kind != Verdict::Merge || step.members.iter().any(|agent| work.is_folded(agent)) {
            return;
        }
        let so_far = Prompt::of("the drafted prompt".into(), &self.prompt);
        let name = tool_spec::merged_name(step);
        let edited = prompt::after_merge(&so_far, &step.members, &name, &work.specialists);
        self.prompt = edited.text;
        // An order between the two may have stayed for the sake of a rule.
        let without_new_name = self.prompt.replace(&name, "");
        let is_still_named = |agent: &&str| Line::new(&without_new_name).may_name(agent);
        if step.members.iter().any(is_still_named) {
            let old_names = list(&step.members, step.members.len());
            self.prompt += &format!("\n\n{name} now does the work of {old_names}.");
        }
        if !step.is_kept {
            self.notes.extend(edited.notes);
        }
    }

    /// A folded agent's prompt as it reads in this one's loop.
    fn procedure_of(&mut self, part: &Part, folded: &[&str], work: &Work) -> String {
        let material = work.material(part.agent);
        let (own, mut notes) =
            prompt::without_shared(&material.prompt, &work.material(self.name).prompt);
        let joins = [folded, &[self.name]].concat();
        let edited = prompt::procedure(&own, part.agent, &joins, &[self.name], &work.everyone());
        self.is_traced |= material.is_prompt_traced();
        if !part.step.is_kept {
            notes.extend(edited.notes);
            self.notes.extend(notes);
        }
        edited.text
    }
}
