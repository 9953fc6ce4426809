//! Systems that are built in memory, on tools that the test provides.

use std::time::Duration;

use onefold::agent::Stop;
use onefold::agent::system::{
    AgentDeclaration, Api, Contents, Declaration, Offer, Prepared, Reach, Scope, System,
    ToolDeclaration, ToolError, Toolbox, Toolboxes,
};
use onefold::process::Program;
use onefold::recording::ToolDefinition;
use serde_json::{Map, Value, json};

use crate::support::assert_has;

const SCRIPT: &str = r#"
otherwise = "No idea."
facts.bike = { pattern = 'B-\d+', ask = "Which bike?" }
steps.lock = { topic = "theft", needs = ["bike"], gives = "Locked {bike}" }
jobs = [{ when = "stolen", steps = ["lock"] }]
"#;

/// It locks any bike but B-0, on which it breaks.
struct Locks([Offer; 1]);

impl Toolbox for Locks {
    fn offers(&self) -> &[Offer] {
        &self.0
    }

    fn call(&self, _: &str, scope: &Scope) -> Result<String, ToolError> {
        let rider = &scope.arguments["rider"];
        match scope.arguments["bike"].as_str().unwrap() {
            "B-0" => Err(ToolError::Broken(anyhow::anyhow!("it is on fire"))),
            bike => Ok(format!(
                "Locked {bike} for {rider}, after {}",
                scope.writes.len()
            )),
        }
    }
}

fn locks() -> Toolboxes<'static> {
    let offer = Offer {
        definition: ToolDefinition {
            name: "lock".into(),
            description: "Locks a bike.".into(),
            parameters: json!({"properties": {"bike": {}, "rider": {}}, "required": ["rider"]}),
        },
        may_write: true,
    };
    let mut toolboxes = Toolboxes::new();
    toolboxes.insert("locks".into(), Box::new(Locks([offer])));
    toolboxes
}

fn desk_that_hands_off() -> (Declaration, Contents) {
    let desk = AgentDeclaration {
        agents: vec!["claims".into()],
        ..AgentDeclaration::default()
    };
    let claims = AgentDeclaration {
        description: "Handles theft.".into(),
        reach: Reach::Handoff,
        tools: vec!["locks.*".into()],
        ..AgentDeclaration::default()
    };
    let lock = ToolDeclaration {
        bind: [("rider".into(), "user".into())].into(),
        ..ToolDeclaration::default()
    };
    let mut declaration = Declaration::new("desk", Api::StandIn);
    declaration.agents = [("desk".into(), desk), ("claims".into(), claims)].into();
    declaration.tools.insert("lock".into(), lock);
    let contents = Contents {
        prompts: ["desk", "claims"]
            .map(|name| (name.into(), "Help.".into()))
            .into(),
        script: Some(SCRIPT.into()),
        ..Contents::default()
    };
    (declaration, contents)
}

#[test]
fn a_toolboxs_tools_are_bound_and_gated_and_the_stand_in_reads_a_handoffs_context() {
    let (declaration, contents) = desk_that_hands_off();
    let system = System::new(declaration, contents).unwrap();
    let prepared = Prepared::new(system, &[], Program::default(), Vec::new()).unwrap();
    let context = Map::from_iter([("user".into(), json!(7))]);
    let approver = |_: &str, arguments: &Value, source: Option<&str>| {
        source == Some("locks") && arguments["bike"] != "B-3"
    };
    let session = prepared.session_on(locks(), &context, &approver).unwrap();
    let mut conversation = session.conversation(Duration::from_secs(600)).unwrap();
    let turns = [
        ("I ride B-1.", "No idea."),
        // Only the handoff's context tells the specialist which bike it is.
        ("It was stolen.", "Locked B-1 for 7, after 0"),
        ("B-2 was stolen too.", "Locked B-2 for 7, after 1"),
        (
            "B-3 was stolen.",
            "Sorry: this write was not approved, and nothing was changed",
        ),
        (
            "B-0 was stolen.",
            "Sorry: the server of lock broke: it is on fire",
        ),
        ("B-4 was stolen.", "Sorry: not run, as a server has broken"),
    ];
    for (text, answer) in turns {
        assert_eq!(conversation.send(text).stop, Stop::Answered(answer.into()));
    }
    assert_has(session.breakdown.get().unwrap(), &["on fire"]);
}

#[test]
fn a_system_in_memory_is_checked_as_one_in_files_is() {
    let (declaration, mut contents) = desk_that_hands_off();
    contents.prompts.remove("claims");
    let error = System::new(declaration, contents).err().unwrap();
    assert_has(&format!("{error:#}"), &["[agents.claims]", "no prompt"]);
}
