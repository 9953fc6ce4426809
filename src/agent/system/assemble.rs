//! Builds a declared system's agents, afresh for each conversation.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde_json::{Map, Value, json};

use super::System;
use super::declaration::{Api, Reach, ToolDeclaration};
use super::mcp::Server;
use super::stubs::{Scope, Stubs};
use crate::agent::model::Model;
use crate::agent::{Agent, Blueprint, Conversation, Tool, typed_instructions};
use crate::process::Program;
use crate::recording::ToolDefinition;
use crate::words::{STAND_IN_MODEL, did_you_mean};

/// Says whether a write may be made, given the tool, its arguments, and its server unless it is a stub.
pub type Approver<'a> = &'a (dyn Fn(&str, &Value, Option<&str>) -> bool + Sync);

/// What all conversations share.
pub struct Prepared {
    system: System,
    model: Arc<dyn Model>,
    stubs: Stubs,
    /// The folder and the environment of its servers.
    launch: Program,
    /// onefold.toml's word on what writes, which outranks a server's hint.
    writes: Vec<String>,
}

/// One conversation's servers and state.
pub struct Session<'a> {
    prepared: &'a Prepared,
    context: &'a Map<String, Value>,
    approver: Approver<'a>,
    servers: BTreeMap<&'a str, Server>,
    writes: Mutex<Vec<Value>>,
    /// A server broke, so what the conversation did is unknown.
    pub breakdown: OnceLock<String>,
}

impl Prepared {
    /// `hidden` names skills, or is `*` for all.
    pub fn new(
        mut system: System,
        hidden: &[String],
        launch: Program,
        writes: Vec<String>,
    ) -> Result<Self> {
        let known: Vec<_> = system
            .skills
            .values()
            .flatten()
            .map(|skill| &*skill.name)
            .chain(["*"])
            .collect();
        if let Some(unknown) = hidden.iter().find(|name| !known.contains(&name.as_str())) {
            bail!(
                "`hide_skills` names {unknown}, which is no skill. {}",
                did_you_mean(unknown, &known)
            );
        }
        system.skills.values_mut().for_each(|skills| {
            skills.retain(|skill| !hidden.iter().any(|name| name == "*" || *name == skill.name))
        });
        Ok(Prepared {
            model: system.declaration.model.connect(system.script.as_deref())?,
            stubs: Stubs::new(&system)?,
            system,
            launch,
            writes,
        })
    }

    pub fn session<'a>(
        &'a self,
        context: &'a Map<String, Value>,
        approver: Approver<'a>,
        limit: Duration,
    ) -> Result<Session<'a>> {
        let (declaration, mut servers) = (&self.system.declaration, BTreeMap::new());
        for (name, server) in &declaration.servers {
            let program = Program {
                words: server.command.clone(),
                ..self.launch.clone()
            };
            let server = Server::start(&program, &declaration.model.secret_variables(), limit);
            servers.insert(
                &**name,
                server.with_context(|| format!("the MCP server {name}"))?,
            );
        }
        let session = Session {
            prepared: self,
            context,
            approver,
            servers,
            writes: Mutex::default(),
            breakdown: OnceLock::new(),
        };
        // A misspelt name would leave the real tool without its preconditions, or the model free to pick an account.
        for (name, own) in declaration
            .tools
            .iter()
            .filter(|(_, own)| own.result.is_none())
        {
            session.tools(name)?;
            let inputs = session
                .offering(name)
                .filter_map(|(_, tool)| tool.parameters["properties"].as_object())
                .flatten();
            let inputs: Vec<_> = inputs.map(|(input, _)| &**input).collect();
            if let Some(unknown) = own
                .bind
                .keys()
                .find(|bound| !inputs.contains(&bound.as_str()))
            {
                bail!(
                    "[tools.{name}] binds `{unknown}`, which that tool does not take. {}",
                    did_you_mean(unknown, &inputs)
                );
            }
        }
        Ok(session)
    }
}

impl Session<'_> {
    pub fn conversation(&self, limit: Duration) -> Result<Conversation<'_>> {
        let declaration = &self.prepared.system.declaration;
        Ok(Conversation::new(
            self.agent(&declaration.main, &mut BTreeMap::new())?,
            limit,
        ))
    }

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
            prompts,
            skills,
            ..
        } = &self.prepared.system;
        let own = &declaration.agents[name];
        let model = own
            .model
            .as_deref()
            .or(declaration.model.name.as_deref())
            .filter(|_| declaration.model.api != Api::StandIn);
        let mut blueprint = Blueprint::new(
            name,
            &prompts[name],
            Arc::clone(&self.prepared.model),
            model.unwrap_or(STAND_IN_MODEL),
        );
        for (names, is_deferred) in [(&own.tools, false), (&own.deferred, true)] {
            for mut tool in names
                .iter()
                .map(|name| self.tools(name))
                .collect::<Result<Vec<_>>>()?
                .into_iter()
                .flatten()
            {
                tool.is_deferred = is_deferred;
                // `server.*` and a name of its own may both give it. The later one holds.
                blueprint
                    .tools
                    .retain(|earlier| earlier.definition != tool.definition);
                blueprint.tools.push(tool);
            }
        }
        for callee in &own.agents {
            let (agent, about) = (self.agent(callee, built)?, &declaration.agents[callee]);
            blueprint.tools.push(match about.reach {
                Reach::Delegate => Tool::delegation(agent, &about.description),
                Reach::Tool => Tool::typed(agent, &about.description, about.inputs.schema()),
                Reach::Handoff => Tool::handoff(agent, &about.description),
            });
        }
        match own.reach {
            Reach::Tool => blueprint.prompt += &format!("\n\n{}", typed_instructions()),
            Reach::Handoff => blueprint.tools.push(Tool::hand_back(&declaration.main)),
            Reach::Delegate => {}
        }
        let server_of = move |tool: &str| {
            self.offering(tool)
                .next()
                .map(|(server, _)| server)
                .filter(|_| {
                    declaration
                        .tools
                        .get(tool)
                        .is_none_or(|own| own.result.is_none())
                })
        };
        blueprint.gate = Some(Arc::new(move |tool, arguments| {
            (self.approver)(tool, arguments, server_of(tool))
        }));
        (blueprint.skills, blueprint.verifier, blueprint.limits) = (
            skills[name].clone(),
            own.verifier.clone(),
            declaration.limits,
        );
        Ok(Arc::clone(built.entry(name).or_insert(blueprint.build()?)))
    }

    /// The servers that have a tool of this name.
    fn offering(&self, name: &str) -> impl Iterator<Item = (&str, &ToolDefinition)> {
        self.servers.iter().filter_map(move |(own, server)| {
            Some((
                *own,
                &server.tools.iter().find(|(tool, _)| tool.name == name)?.0,
            ))
        })
    }

    /// A stub, a server's tool, or with `server.*` all of a server's.
    fn tools(&self, wanted: &str) -> Result<Vec<Tool<'_>>> {
        let declared = &self.prepared.system.declaration.tools;
        let stub = |name: &str| {
            let own = declared.get(name).filter(|own| own.result.is_some())?;
            let definition = ToolDefinition {
                name: name.into(),
                description: String::new(),
                parameters: own.inputs.schema(),
            };
            Some(self.tool(definition, false, None))
        };
        let served = self
            .servers
            .iter()
            .flat_map(|(name, server)| server.tools.iter().map(move |tool| (*name, server, tool)));
        let chosen = served.clone().filter(|(server, _, (tool, _))| {
            tool.name == wanted || wanted.strip_suffix(".*") == Some(server)
        });
        let tools: Vec<_> = match stub(wanted) {
            Some(stub) => vec![stub],
            None => chosen
                .map(|(_, server, (tool, writes))| {
                    stub(&tool.name)
                        .unwrap_or_else(|| self.tool(tool.clone(), *writes, Some(server)))
                })
                .collect(),
        };
        if let Some(twice) = tools
            .iter()
            .find(|tool| stub(&tool.name).is_none() && self.offering(&tool.name).count() > 1)
        {
            bail!(
                "two servers have a tool `{}`, so nobody could tell which one ran. Name the other tools one by one, or give it a stub",
                twice.name
            );
        } else if tools.is_empty() {
            let stubs = declared
                .iter()
                .filter(|(_, own)| own.result.is_some())
                .map(|(name, _)| &**name);
            bail!(
                "there is no tool `{wanted}`. {}",
                did_you_mean(
                    wanted,
                    &served
                        .map(|(.., (tool, _))| &*tool.name)
                        .chain(stubs)
                        .collect::<Vec<_>>()
                )
            );
        }
        Ok(tools)
    }

    fn tool<'s>(
        &'s self,
        mut definition: ToolDefinition,
        may_write: bool,
        server: Option<&'s Server>,
    ) -> Tool<'s> {
        static PLAIN: std::sync::LazyLock<ToolDeclaration> =
            std::sync::LazyLock::new(ToolDeclaration::default);
        let (name, Prepared { stubs, system, .. }) = (definition.name.clone(), self.prepared);
        let own = system.declaration.tools.get(&name).unwrap_or(&PLAIN);
        let writes = self.prepared.writes.contains(&name) || own.writes.unwrap_or(may_write);
        // The model is not even offered what it may not choose.
        let is_free = |argument: &str| !own.bind.contains_key(argument);
        definition
            .parameters
            .get_mut("properties")
            .and_then(Value::as_object_mut)
            .into_iter()
            .for_each(|all| all.retain(|argument, _| is_free(argument)));
        definition
            .parameters
            .get_mut("required")
            .and_then(Value::as_array_mut)
            .into_iter()
            .for_each(|all| all.retain(|argument| argument.as_str().is_none_or(is_free)));
        let earlier_writes = || self.writes.lock().unwrap_or_else(PoisonError::into_inner);
        let checked = name.clone();
        let prepare = move |given: &Value| {
            let mut arguments = given.clone();
            for (argument, key) in &own.bind {
                arguments[argument] = self
                    .context
                    .get(key)
                    .filter(|value| !value.is_null())
                    .cloned()
                    .ok_or(format!("this session has no {key}, so nobody is signed in"))?;
            }
            for (argument, default) in own
                .inputs
                .0
                .iter()
                .filter_map(|(argument, input)| Some((argument, input.get("default")?)))
            {
                arguments[argument] = arguments.get(argument).unwrap_or(default).clone();
            }
            let writes = earlier_writes().clone();
            stubs
                .check(
                    &checked,
                    &Scope {
                        arguments: &arguments,
                        context: self.context,
                        writes: &writes,
                    },
                )
                .map(|()| arguments)
        };
        let run = move |arguments: &Value| {
            let so_far = earlier_writes().clone();
            let result = match server {
                None => stubs.result(
                    &name,
                    &Scope {
                        arguments,
                        context: self.context,
                        writes: &so_far,
                    },
                ),
                Some(_) if self.breakdown.get().is_some() => {
                    Err("not run, as a server has broken".into())
                }
                Some(server) => server.call(&name, arguments).unwrap_or_else(|error| {
                    Err(self
                        .breakdown
                        .get_or_init(|| format!("the server of {name} broke: {error:#}"))
                        .clone())
                }),
            };
            result.inspect(|_| {
                earlier_writes().extend(writes.then(|| json!({"name": name, "args": arguments})))
            })
        };
        let mut tool = Tool::reading(
            &definition.name,
            own.description.as_ref().unwrap_or(&definition.description),
            definition.parameters,
            run,
        );
        tool.writes = writes;
        tool.prepare = Some(Box::new(prepare));
        tool
    }
}
