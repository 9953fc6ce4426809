//! Builds a system's agents and tools, afresh for each conversation.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde_json::{Map, Value, json};

use super::declaration::{AgentDeclaration, Api, Reach, ToolDeclaration};
use super::definition::System;
use super::mcp::Server;
use super::recorded::{RECORDING, RecordedTools};
use super::routes;
use super::slots::fill_slots;
use super::stubs::Stubs;
use super::toolbox::{Offer, Scope, ToolError, Toolbox, Toolboxes};
use crate::agent::blueprint::Blueprint;
use crate::agent::conversation::Conversation;
use crate::agent::model::Model;
use crate::agent::tool::{Agent, Tool};
use crate::agent::typed::typed_instructions;
use crate::process::Program;
use crate::words::{STAND_IN_MODEL, did_you_mean};

/// Says whether a write may be made, given the tool, its arguments, and the name of its toolbox
/// unless it is a stub.
pub type Approver<'a> = &'a (dyn Fn(&str, &Value, Option<&str>) -> bool + Sync);

/// What all conversations with a system share.
pub struct Prepared {
    system: System,
    model: Arc<dyn Model>,
    stubs: Stubs,
    recorded: RecordedTools,
    /// The folder and the environment of its servers.
    launch: Program,
    /// The tools that onefold.toml says write, which outranks a server's hint.
    writing_tools: Vec<String>,
}

/// One conversation's toolboxes and state.
pub struct Session<'a> {
    prepared: &'a Prepared,
    model: Arc<dyn Model>,
    context: &'a Map<String, Value>,
    approver: Approver<'a>,
    toolboxes: Toolboxes<'a>,
    /// The writes so far, as a [`Scope`] shows them.
    writes: Mutex<Vec<Value>>,
    /// How a toolbox broke, after which what the conversation did is unknown.
    pub breakdown: OnceLock<String>,
}

/// A tool, and where it comes from.
#[derive(Clone, Copy)]
struct Found<'s> {
    offer: &'s Offer,
    toolbox: &'s dyn Toolbox,
    /// The name of its toolbox. A stub has none.
    source: Option<&'s str>,
}

impl<'s> Found<'s> {
    fn name(&self) -> &'s str {
        &self.offer.definition.name
    }

    fn all_in(toolbox: &'s dyn Toolbox, source: Option<&'s str>) -> impl Iterator<Item = Self> {
        toolbox.offers().iter().map(move |offer| Found {
            offer,
            toolbox,
            source,
        })
    }
}

/// Takes the skills that `hidden` names out of a system. `*` names all.
fn hide_skills(system: &mut System, hidden: &[String]) -> Result<()> {
    let skills = system.contents.skills.values().flatten();
    let mut known: Vec<_> = skills.map(|skill| skill.name.as_str()).collect();
    known.push("*");
    if let Some(unknown) = hidden.iter().find(|name| !known.contains(&name.as_str())) {
        let hint = did_you_mean(unknown, &known);
        bail!("`hide_skills` names {unknown}, which is no skill. {hint}");
    }
    for skills in system.contents.skills.values_mut() {
        skills.retain(|skill| !hidden.iter().any(|name| name == "*" || *name == skill.name));
    }
    Ok(())
}

impl Prepared {
    pub fn new(
        mut system: System,
        hidden_skills: &[String],
        launch: Program,
        writing_tools: Vec<String>,
    ) -> Result<Self> {
        hide_skills(&mut system, hidden_skills)?;
        let script = system.contents.script.as_deref();
        Ok(Prepared {
            model: system.declaration.model.connect(script)?,
            stubs: Stubs::new(&system.declaration, &system.contents)?,
            recorded: RecordedTools::new(&system.declaration, &system.contents)?,
            system,
            launch,
            writing_tools,
        })
    }

    pub fn system(&self) -> &System {
        &self.system
    }

    pub fn recorded(&self) -> &RecordedTools {
        &self.recorded
    }

    /// Starts the system's MCP servers, and a session on them.
    pub fn session<'a>(
        &'a self,
        context: &'a Map<String, Value>,
        approver: Approver<'a>,
        limit: Duration,
    ) -> Result<Session<'a>> {
        let declaration = &self.system.declaration;
        let mut servers = Toolboxes::new();
        servers.insert(RECORDING.into(), Box::new(&self.recorded));
        for (name, server) in &declaration.servers {
            let program = Program {
                words: server.command.clone(),
                ..self.launch.clone()
            };
            let server = Server::start(&program, &declaration.model.secret_variables(), limit)
                .with_context(|| format!("the MCP server {name}"))?;
            servers.insert(name.clone(), Box::new(server));
        }
        self.session_on(servers, context, approver)
    }

    /// Starts a session whose tools, stubs aside, come from `toolboxes`. No server is started.
    pub fn session_on<'a>(
        &'a self,
        toolboxes: Toolboxes<'a>,
        context: &'a Map<String, Value>,
        approver: Approver<'a>,
    ) -> Result<Session<'a>> {
        let own_model = self.model.for_conversation();
        let session = Session {
            prepared: self,
            model: own_model.unwrap_or_else(|| Arc::clone(&self.model)),
            context,
            approver,
            toolboxes,
            writes: Mutex::default(),
            breakdown: OnceLock::new(),
        };
        for (name, settings) in &self.system.declaration.tools {
            if !settings.is_stub() {
                session.check_settings(name, settings)?;
            }
        }
        Ok(session)
    }
}

impl Session<'_> {
    pub fn conversation(&self, limit: Duration) -> Result<Conversation<'_>> {
        let declaration = &self.prepared.system.declaration;
        let mut built = BTreeMap::new();
        let main = self.agent(&declaration.main, &mut built)?;
        let mut peers = Vec::new();
        for name in declaration
            .agents
            .keys()
            .filter(|name| declaration.is_peer(name))
        {
            peers.push(self.agent(name, &mut built)?);
        }
        Ok(Conversation::new(main, limit).with_peers(peers.into_iter(), declaration.returns))
    }

    /// Refuses a misspelt name, which would leave the real tool without its preconditions, or the
    /// model free to pick an account.
    fn check_settings(&self, name: &str, settings: &ToolDeclaration) -> Result<()> {
        let mut inputs = Vec::new();
        for found in self.find(name)? {
            if let Some(properties) = found.offer.definition.parameters["properties"].as_object() {
                inputs.extend(properties.keys().map(String::as_str));
            }
        }
        for bound in settings.bind.keys() {
            if !inputs.contains(&bound.as_str()) {
                let hint = did_you_mean(bound, &inputs);
                bail!("[tools.{name}] binds `{bound}`, which that tool does not take. {hint}");
            }
        }
        Ok(())
    }

    /// Builds an agent and those that it reaches, each once.
    fn agent<'s>(
        &'s self,
        name: &'s str,
        built: &mut BTreeMap<&'s str, Arc<Agent<'s>>>,
    ) -> Result<Arc<Agent<'s>>> {
        if let Some(agent) = built.get(name) {
            return Ok(Arc::clone(agent));
        }
        let System {
            declaration,
            contents,
            ..
        } = &self.prepared.system;
        let own = &declaration.agents[name];
        let model_name = match own.model.as_ref().or(declaration.model.name.as_ref()) {
            Some(model_name) if declaration.model.api != Api::StandIn => model_name,
            _ => STAND_IN_MODEL,
        };
        let model = Arc::clone(&self.model);
        let filled = |text: &str| fill_slots(text, declaration, self.context);
        let unfilled = &contents.prompts[name];
        let prompt = filled(unfilled);
        let mut blueprint = Blueprint::new(name, &prompt, model, model_name);
        blueprint.skills = contents.skills[name].clone();
        for skill in &mut blueprint.skills {
            skill.body = filled(&skill.body);
        }
        blueprint.verifier = own.verifier.clone();
        blueprint.limits = declaration.limits;
        blueprint.tools = self.own_tools(own)?;
        blueprint.prompt += &self.instructions_for(&blueprint.tools);
        let routes = routes::tools(own, declaration, |callee| self.agent(callee, built))?;
        blueprint.tools.extend(routes);
        match own.reach {
            Reach::Tool => blueprint.prompt += &format!("\n\n{}", typed_instructions()),
            Reach::Handoff if declaration.shared_history => {}
            Reach::Handoff => blueprint.tools.push(Tool::hand_back(&declaration.main)),
            Reach::Delegate => {}
        }
        blueprint.gate = Some(Arc::new(|tool, arguments| {
            // Like a stub, a recorded answer changes nothing.
            let source = self.named(tool).and_then(|found| found.source);
            let source = source.filter(|source| *source != RECORDING);
            (self.approver)(tool, arguments, source)
        }));
        let agent = blueprint.build()?;
        // Other conversations share a prompt only up to its first slot.
        let shared = if prompt == *unfilled {
            &agent.system
        } else {
            unfilled
        };
        self.model.warm_cache(&agent.offered, shared);
        built.insert(name, Arc::clone(&agent));
        Ok(agent)
    }

    /// An agent's tools, apart from those that reach other agents.
    fn own_tools(&self, agent: &AgentDeclaration) -> Result<Vec<Tool<'_>>> {
        let mut tools: Vec<Tool> = Vec::new();
        for (names, is_deferred) in [(&agent.tools, false), (&agent.deferred, true)] {
            for name in names {
                for found in self.find(name)? {
                    let mut tool = self.tool(found);
                    tool.is_deferred = is_deferred;
                    // `server.*` and a name of its own may both give it. The later one holds.
                    tools.retain(|earlier| earlier.definition != tool.definition);
                    tools.push(tool);
                }
            }
        }
        Ok(tools)
    }

    /// The instructions of each toolbox that offers one of these tools, to follow a prompt.
    fn instructions_for(&self, tools: &[Tool]) -> String {
        let is_held = |offer: &Offer| tools.iter().any(|tool| tool.name == offer.definition.name);
        let mut text = String::new();
        for (name, toolbox) in &self.toolboxes {
            if let Some(instructions) = toolbox.instructions()
                && toolbox.offers().iter().any(is_held)
            {
                text += &format!("\n\nThe server {name} says this of its tools:\n{instructions}");
            }
        }
        text
    }

    fn stubs(&self) -> impl Iterator<Item = Found<'_>> {
        Found::all_in(&self.prepared.stubs, None)
    }

    /// Every tool of every toolbox.
    fn served(&self) -> impl Iterator<Item = Found<'_>> {
        self.toolboxes
            .iter()
            .flat_map(|(name, toolbox)| Found::all_in(toolbox.as_ref(), Some(name)))
    }

    /// The tool of this name. A stub takes the place of any other.
    fn named(&self, name: &str) -> Option<Found<'_>> {
        self.stubs()
            .chain(self.served())
            .find(|found| found.name() == name)
    }

    /// The tool that `wanted` names, or with `NAME.*` all those of a toolbox.
    fn find(&self, wanted: &str) -> Result<Vec<Found<'_>>> {
        let mut all = Vec::from_iter(self.named(wanted));
        if let Some(source) = wanted.strip_suffix(".*") {
            let in_toolbox = self.served().filter(|found| found.source == Some(source));
            all.extend(in_toolbox.filter_map(|found| self.named(found.name())));
        }
        if all.is_empty() {
            let known = self.served().chain(self.stubs());
            let known: Vec<_> = known.map(|found| found.name()).collect();
            bail!(
                "there is no tool `{wanted}`. {}",
                did_you_mean(wanted, &known)
            );
        }
        for found in all.iter().filter(|found| found.source.is_some()) {
            let name = found.name();
            if self.served().filter(|other| other.name() == name).count() > 1 {
                bail!(
                    "two servers have a tool `{name}`, so nobody could tell which one ran. \
                     Name the other tools one by one, or give it a stub"
                );
            }
        }
        Ok(all)
    }

    /// A toolbox's tool under the system's settings for it.
    fn tool<'s>(&'s self, found: Found<'s>) -> Tool<'s> {
        static NO_SETTINGS: LazyLock<ToolDeclaration> = LazyLock::new(ToolDeclaration::default);
        let name = found.name();
        let Offer {
            definition,
            may_write,
        } = found.offer;
        let declared = &self.prepared.system.declaration.tools;
        let settings = declared.get(name).unwrap_or(&NO_SETTINGS);
        let writes = self.prepared.writing_tools.contains(&definition.name)
            || settings.writes.unwrap_or(*may_write);
        let description = settings
            .description
            .as_ref()
            .unwrap_or(&definition.description);
        let parameters = settings.without_bound(definition.parameters.clone());
        let run = move |arguments: &Value| {
            let result = self.call(found, arguments)?;
            if writes {
                self.writes().push(json!({"name": name, "args": arguments}));
            }
            Ok(result)
        };
        let mut tool = Tool::reading(name, description, parameters, run);
        tool.writes = writes;
        tool.is_answer = settings.answers;
        tool.prepare = Some(Box::new(move |given| {
            let arguments = settings.complete(given.clone(), self.context)?;
            self.in_scope(&arguments, |scope| self.prepared.stubs.check(name, scope))?;
            Ok(arguments)
        }));
        tool
    }

    fn call(&self, found: Found, arguments: &Value) -> Result<String, String> {
        if found.source.is_some() && self.breakdown.get().is_some() {
            return Err("not run, as a server has broken".into());
        }
        let name = found.name();
        match self.in_scope(arguments, |scope| found.toolbox.call(name, scope)) {
            Ok(result) => Ok(result),
            Err(ToolError::Failed(reason)) => Err(reason),
            Err(ToolError::Broken(error)) => {
                let message = format!("the server of {name} broke: {error:#}");
                Err(self.breakdown.get_or_init(|| message).clone())
            }
        }
    }

    fn in_scope<T>(&self, arguments: &Value, work: impl FnOnce(&Scope) -> T) -> T {
        // A copy, so that calls which run together do not wait for the lock.
        let writes = self.writes().clone();
        work(&Scope {
            arguments,
            context: self.context,
            writes: &writes,
        })
    }

    fn writes(&self) -> MutexGuard<'_, Vec<Value>> {
        self.writes.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
