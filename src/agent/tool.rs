//! An agent and its tools. They share a file because a tool may be another agent.

use std::sync::{Arc, OnceLock};

use serde_json::{Value, json};

use super::limits::Limits;
use super::model::Model;
use crate::recording::{ToolDefinition, ToolKind};
use crate::scaffold::contract::tool_name;
use crate::words::list;

const BRIEF: &str = "The request, with every fact that it needs. It cannot see the conversation.";
const MOST_FAULTS: usize = 5;

/// A function of a call's arguments. An error goes back to the model as that call's error.
pub type Function<'a, T> = Box<dyn Fn(&Value) -> Result<T, String> + Send + Sync + 'a>;
/// Says whether a write may be made, given the tool's name and its arguments.
pub type Gate<'a> = Arc<dyn Fn(&str, &Value) -> bool + Send + Sync + 'a>;

/// An agent that is ready to run. Only a `Blueprint` makes one, so none that can write lacks a gate.
pub struct Agent<'a> {
    pub(super) name: String,
    pub(super) system: String,
    pub(super) model: Arc<dyn Model + 'a>,
    pub(super) model_name: String,
    pub(super) tools: Vec<Tool<'a>>,
    /// The tools that the model is told of, with their schemas in a form that it accepts.
    pub(super) offered: Vec<ToolDefinition>,
    pub(super) gate: Option<Gate<'a>>,
    pub(super) verifier: Option<String>,
    pub(super) limits: Limits,
}

/// Something that an agent can call: a function, or another agent.
pub struct Tool<'a> {
    /// The name as it was given. The definition has it in a form that models accept.
    pub name: String,
    pub definition: ToolDefinition,
    pub writes: bool,
    /// The model finds it by search, so it takes no room until it is needed.
    pub is_deferred: bool,
    /// A call of it is the agent's answer, and nothing is run.
    pub(super) is_answer: bool,
    /// Adds the arguments that the model may not choose, or refuses. It runs before the gate.
    pub prepare: Option<Function<'a, Value>>,
    pub(super) action: Action<'a>,
    validator: OnceLock<Result<jsonschema::Validator, String>>,
}

pub(super) enum Action<'a> {
    Function(Function<'a, String>),
    Delegate(Arc<Agent<'a>>),
    Typed(Arc<Agent<'a>>),
    Handoff(Taker<'a>),
    /// One tool for several agents, of which an argument picks one.
    Choice {
        argument: String,
        options: Vec<(String, Tool<'a>)>,
    },
}

/// Who takes a conversation that is handed off.
#[derive(Clone)]
pub(super) enum Taker<'a> {
    Main,
    /// It starts a history of its own.
    Specialist(Arc<Agent<'a>>),
    /// It goes on in the same history. Peers hand off in circles, so they know each other by name.
    Peer(String),
}

/// The schema of a tool that takes one text.
pub fn text_input(name: &str, description: &str) -> Value {
    let text = json!({"type": "string", "minLength": 1, "description": description});
    json!({"type": "object", "properties": {name: text}, "required": [name]})
}

impl<'a> Tool<'a> {
    fn new(name: &str, description: &str, parameters: Value, action: Action<'a>) -> Self {
        let definition = ToolDefinition {
            name: tool_name(name),
            description: description.into(),
            parameters,
        };
        Tool {
            name: name.into(),
            definition,
            writes: false,
            is_deferred: false,
            is_answer: false,
            prepare: None,
            action,
            validator: OnceLock::new(),
        }
    }

    /// A tool that changes nothing. `parameters` is a JSON Schema.
    pub fn reading(
        name: &str,
        description: &str,
        parameters: Value,
        run: impl Fn(&Value) -> Result<String, String> + Send + Sync + 'a,
    ) -> Self {
        Tool::new(
            name,
            description,
            parameters,
            Action::Function(Box::new(run)),
        )
    }

    /// A tool that changes something, and so runs only if the agent's gate approves.
    pub fn writing(
        name: &str,
        description: &str,
        parameters: Value,
        run: impl Fn(&Value) -> Result<String, String> + Send + Sync + 'a,
    ) -> Self {
        Tool {
            writes: true,
            ..Tool::reading(name, description, parameters, run)
        }
    }

    /// A tool that gives an agent a brief, and returns its answer.
    pub fn delegation(agent: Arc<Agent<'a>>, description: &str) -> Self {
        Tool::new(
            &format!("ask_{}", agent.name),
            description,
            text_input("request", BRIEF),
            Action::Delegate(agent),
        )
    }

    /// A tool that gives an agent typed inputs. The agent's prompt must end with `typed_instructions`.
    pub fn typed(agent: Arc<Agent<'a>>, description: &str, inputs: Value) -> Self {
        Tool::new(
            &format!("ask_{}", agent.name),
            description,
            inputs,
            Action::Typed(agent),
        )
    }

    /// A tool that gives an agent the conversation, until it calls its `hand_back` tool.
    pub fn handoff(agent: Arc<Agent<'a>>, description: &str) -> Self {
        Tool::new(
            &format!("transfer_to_{}", agent.name),
            description,
            text_input("request", BRIEF),
            Action::Handoff(Taker::Specialist(agent)),
        )
    }

    /// A tool that gives the conversation back to the main agent.
    pub fn hand_back(main: &str) -> Self {
        let description = "Gives the conversation back, \
            once your job is done or the user asks for something else.";
        Tool::new(
            &format!("transfer_back_to_{main}"),
            description,
            text_input("summary", "What happened."),
            Action::Handoff(Taker::Main),
        )
    }

    /// A tool that gives the conversation, with its whole history, to one of its peers.
    pub(super) fn handoff_to_peer(peer: &str, description: &str) -> Self {
        Tool::new(
            &format!("transfer_to_{peer}"),
            description,
            json!({"type": "object", "properties": {}}),
            Action::Handoff(Taker::Peer(peer.into())),
        )
    }

    /// A tool that stands for whichever of `options` its `argument` names.
    pub(super) fn choice(
        definition: ToolDefinition,
        argument: &str,
        options: Vec<(String, Tool<'a>)>,
    ) -> Self {
        let argument = argument.into();
        let action = Action::Choice { argument, options };
        Tool::new(
            &definition.name,
            &definition.description,
            definition.parameters,
            action,
        )
    }

    /// The same tool under another name and schema.
    pub(super) fn offered_as(self, name: &str, parameters: Value) -> Self {
        Tool::new(name, &self.definition.description, parameters, self.action)
    }

    /// The tool that a call with these arguments is for: itself, or one of its options.
    pub(super) fn chosen(&self, arguments: &Value) -> Result<&Self, String> {
        let Action::Choice { argument, options } = &self.action else {
            return Ok(self);
        };
        let given = arguments[argument].as_str().unwrap_or_default().trim();
        match options
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(given))
        {
            Some((_, tool)) => Ok(tool),
            None => {
                let names = Vec::from_iter(options.iter().map(|(name, _)| name));
                Err(format!("`{argument}` must be one of {}", list(&names, 40)))
            }
        }
    }

    /// Whether it must wait for the reads, and run alone.
    pub(super) fn may_write(&self) -> bool {
        match &self.action {
            Action::Function(_) => self.writes,
            Action::Delegate(agent) | Action::Typed(agent) => {
                agent.tools.iter().any(Tool::may_write)
            }
            Action::Handoff(_) => true,
            Action::Choice { options, .. } => options.iter().any(|(_, tool)| tool.may_write()),
        }
    }

    /// Says what is wrong with the arguments, if anything is.
    pub(super) fn check(&self, arguments: &Value) -> Result<(), String> {
        let compiled = self.validator.get_or_init(|| {
            jsonschema::validator_for(&self.definition.parameters)
                .map_err(|error| format!("the tool's schema is broken: {error}"))
        });
        let validator = compiled.as_ref().map_err(String::clone)?;
        if !arguments.is_object() {
            return Err("they must be a JSON object".into());
        }
        let mut faults = Vec::new();
        for fault in validator.iter_errors(arguments).take(MOST_FAULTS) {
            let placed = format!("{} {fault}", fault.instance_path());
            faults.push(placed.trim().to_owned());
        }
        if faults.is_empty() {
            Ok(())
        } else {
            Err(faults.join("; "))
        }
    }

    pub(super) fn kind(&self) -> ToolKind {
        match self.action {
            Action::Function(_) => ToolKind::Own,
            Action::Delegate(_) | Action::Typed(_) | Action::Choice { .. } => ToolKind::Delegation,
            Action::Handoff(_) => ToolKind::Handoff,
        }
    }
}
