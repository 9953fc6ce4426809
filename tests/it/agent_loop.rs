//! The bundled loop as a library, on a model that plays back replies.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Barrier, Mutex};
use std::time::Duration;

use onefold::agent::model::{Call, Finish, Message, Model, ModelError, Reply, Request};
use onefold::agent::{Blueprint, Conversation, Skill, Stop, Tool, otlp_line};
use onefold::recording::{Tokens, Via};
use serde_json::{Value, json};

use crate::support::assert_has;

/// Keeps what it was last shown.
#[derive(Default)]
struct Playback {
    replies: Mutex<Vec<Reply>>,
    seen: Mutex<(String, Vec<String>, Vec<Message>)>,
}

impl Model for Playback {
    fn complete(&self, request: &Request) -> Result<Reply, ModelError> {
        *self.seen.lock().unwrap() = (
            request.system.into(),
            request.tools.iter().map(|tool| tool.name.clone()).collect(),
            request.messages.into(),
        );
        self.replies
            .lock()
            .unwrap()
            .pop()
            .ok_or(ModelError::new("no reply is left"))
    }
}

impl Playback {
    /// Each result that it was shown, with `!` before an error.
    fn results(&self) -> Vec<String> {
        let results = self
            .seen
            .lock()
            .unwrap()
            .2
            .clone()
            .into_iter()
            .flat_map(|message| {
                if let Message::Results(results) = message {
                    results
                } else {
                    Vec::new()
                }
            });
        results
            .map(|result| format!("{}{}", if result.is_error { "!" } else { "" }, result.text))
            .collect()
    }

    fn user_messages(&self) -> Vec<String> {
        let mut texts = Vec::new();
        for message in &self.seen.lock().unwrap().2 {
            if let Message::User(text) = message {
                texts.push(text.clone());
            }
        }
        texts
    }
}

fn says(text: &str) -> Reply {
    Reply {
        text: text.into(),
        input_tokens: Some(90),
        output_tokens: Some(10),
        ..Reply::default()
    }
}

fn calls<'a>(calls: impl IntoIterator<Item = (&'a str, Value)>) -> Reply {
    let call = |(id, (name, arguments)): (usize, (&str, Value))| Call {
        id: id.to_string(),
        name: name.into(),
        arguments: Ok(arguments),
    };
    Reply {
        calls: calls.into_iter().enumerate().map(call).collect(),
        ..says("")
    }
}

fn agent<'a>(
    name: &str,
    replies: impl IntoIterator<Item = Reply>,
    tools: Vec<Tool<'a>>,
) -> (Blueprint<'a>, Arc<Playback>) {
    let model = Arc::new(Playback {
        replies: Mutex::new(Vec::from_iter(replies).into_iter().rev().collect()),
        ..Playback::default()
    });
    (
        Blueprint {
            tools,
            gate: Some(Arc::new(|tool, _| tool != "wipe")),
            ..Blueprint::new(name, "Help.", model.clone(), "m")
        },
        model,
    )
}

fn start(mut blueprint: Blueprint) -> Conversation {
    blueprint.limits.tokens = 1_000;
    Conversation::new(blueprint.build().unwrap(), Duration::from_secs(600))
}

fn numbered() -> Value {
    json!({"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]})
}

#[test]
fn eight_reads_run_at_once_then_writes_in_order_and_results_keep_the_order_of_calls() {
    let (log, eight, running) = (Mutex::new(Vec::new()), Barrier::new(8), AtomicUsize::new(0));
    let read = Tool::reading("read", "", numbered(), |arguments| {
        assert!(running.fetch_add(1, SeqCst) < 8);
        if (2..10).contains(&arguments["n"].as_u64().unwrap()) {
            eight.wait();
        }
        running.fetch_sub(1, SeqCst);
        log.lock().unwrap().push("read".to_owned());
        Ok(arguments["n"].to_string())
    });
    let write = Tool::writing("write", "", numbered(), |arguments| {
        log.lock()
            .unwrap()
            .push(format!("write {}", arguments["n"]));
        Ok(arguments["n"].to_string())
    });
    let batch = calls((0..18).map(|n| {
        (
            if (2..15).contains(&n) {
                "read"
            } else {
                "write"
            },
            json!({"n": n}),
        )
    }));
    let (desk, model) = agent("desk", [batch, says("Done.")], vec![read, write]);
    assert_eq!(start(desk).send("Go").stop, Stop::Answered("Done.".into()));
    assert_eq!(
        model.results()[..16],
        (0..16).map(|n| n.to_string()).collect::<Vec<_>>()
    );
    assert!(
        model.results()[16..]
            .iter()
            .all(|result| result.starts_with("!not run: at most 16"))
    );
    assert_eq!(
        log.into_inner().unwrap()[12..],
        ["read", "write 0", "write 1", "write 15"]
    );
}

#[test]
fn each_fault_is_that_calls_own_error_and_no_write_passes_without_its_gate() {
    let wipe = || Tool::writing("wipe", "", numbered(), |_| panic!("it was not approved"));
    let tools = vec![
        Tool::reading("read", "", numbered(), |_| Err("down".into())),
        wipe(),
    ];
    let batch = calls([
        ("nope", json!({})),
        ("read", json!({"n": "x"})),
        ("read", json!({"n": 1})),
        ("wipe", json!({"n": 1})),
    ]);
    let (desk, model) = agent("desk", [batch, says("Sorry.")], tools);
    start(desk).send("Go");
    for (result, start) in model.results().iter().zip([
        "!there is no tool `nope`",
        "!bad arguments: /n",
        "!down",
        "!this write was not approved",
    ]) {
        assert!(result.starts_with(start), "{result}");
    }
    let ungated = Blueprint {
        gate: None,
        ..agent("desk", [], vec![wipe()]).0
    };
    assert_has(
        &ungated.build().err().unwrap().to_string(),
        &["no approval gate"],
    );
}

#[test]
fn every_ending_is_a_named_stop() {
    let stop_of = |replies: Vec<Reply>, turns: u32| {
        let mut desk = agent(
            "desk",
            replies,
            vec![Tool::writing("write", "", json!({}), |_| {
                panic!("a reply that was cut off ran")
            })],
        )
        .0;
        desk.limits.turns = turns;
        start(desk).send("Go").stop
    };
    let looping = || vec![calls([("nope", json!({}))]); 30];
    assert_eq!(
        stop_of(
            vec![Reply {
                finish: Finish::CutOff,
                text: "Half an".into(),
                ..calls([("write", json!({}))])
            }],
            5
        ),
        Stop::CutOff
    );
    assert_eq!(
        stop_of(
            vec![Reply {
                finish: Finish::Refused,
                ..says("No.")
            }],
            5
        ),
        Stop::Refused
    );
    assert_eq!(stop_of(vec![says(" ")], 5), Stop::Empty);
    assert_eq!(
        [stop_of(looping(), 5), stop_of(looping(), 20)],
        [Stop::TurnLimit, Stop::TokenLimit]
    );
    assert_eq!(
        stop_of(
            vec![
                Reply {
                    finish: Finish::Paused,
                    ..says("One, ")
                },
                says("two.")
            ],
            5
        ),
        Stop::Answered("One, two.".into())
    );
}

#[test]
fn a_specialists_tokens_count_and_its_models_failure_ends_the_caller_too() {
    for (replies, stop) in [
        (30, Stop::TokenLimit),
        (1, Stop::ModelFailed(ModelError::new("no reply is left"))),
    ] {
        let helper = agent(
            "helper",
            vec![calls([("nope", json!({}))]); replies],
            vec![],
        )
        .0
        .build()
        .unwrap();
        let desk = agent(
            "desk",
            [
                calls([("ask_helper", json!({"request": "go"}))]),
                says("Made up."),
            ],
            vec![Tool::delegation(helper, "")],
        )
        .0;
        assert_eq!(start(desk).send("Go").stop, stop);
    }
}

#[test]
fn a_verifier_gets_one_correction_and_then_the_answer_is_withheld() {
    for (second_verdict, stop) in [
        ("OK.", Stop::Answered("Four.".into())),
        ("Not OK", Stop::Withheld),
    ] {
        let desk = agent(
            "desk",
            ["Five.", "It is wrong.", "Four.", second_verdict].map(says),
            vec![],
        )
        .0;
        assert_eq!(
            start(Blueprint {
                verifier: Some("Check sums.".into()),
                ..desk
            })
            .send("2+2?")
            .stop,
            stop
        );
    }
}

#[test]
fn a_typed_result_is_checked_and_a_malformed_one_is_passed_on_with_a_caveat() {
    let valid = r#"{"conclusion": "worn", "evidence": [], "actions_taken": [], "confidence": "High", "caveats": []}"#;
    for (reply, expected) in [
        (valid, r#""confidence":"high""#),
        ("It is worn.", r#""confidence":"low","caveats":["This"#),
        ("{}", "!the specialist returned no"),
    ] {
        let helper = agent("helper", [says(reply)], vec![]).0.build().unwrap();
        let (desk, model) = agent(
            "desk",
            [calls([("ask_helper", json!({"n": 1}))]), says("Done.")],
            vec![Tool::typed(helper, "", numbered())],
        );
        start(desk).send("Go");
        assert_has(&model.results()[0], &[expected]);
    }
}

#[test]
fn a_handoff_holds_the_conversation_and_the_main_agent_is_told_what_happened() {
    let replies = [
        says("Who is hurt?"),
        calls([("file", json!({"n": 7}))]),
        says("Filed."),
        Reply {
            text: "Take care.".into(),
            ..calls([("transfer_back_to_desk", json!({"summary": "All done."}))])
        },
    ];
    let (claims, claims_model) = agent(
        "claims",
        replies,
        vec![
            Tool::writing("file", "", numbered(), |_| Ok("ok".into())),
            Tool::hand_back("desk"),
        ],
    );
    let (desk, model) = agent(
        "desk",
        [
            calls([("transfer_to_claims", json!({"request": "a crash"}))]),
            says("In May."),
        ],
        vec![Tool::handoff(claims.build().unwrap(), "")],
    );
    let mut conversation = start(desk);
    let answers =
        ["I crashed", "Nobody", "When is my plan due?"].map(|text| conversation.send(text).stop);
    assert_eq!(
        answers,
        ["Who is hurt?", "Filed.", "Take care.\nIn May."].map(|text| Stop::Answered(text.into()))
    );
    let told = model.user_messages();
    assert_eq!([&told[0], &told[2]], ["I crashed", "When is my plan due?"]);
    assert!(
        told[1].starts_with("Agent `claims` held the conversation, and hands it back:\nAll done.")
    );
    assert_has(&told[1], &["Filed.", "file {\"n\":7}"]);
    assert_eq!(
        claims_model.user_messages()[..2],
        [
            "Agent `desk` hands you this conversation: a crash",
            "I crashed"
        ]
    );

    let turns = &conversation.recording().turns;
    let [desk, claims] = &turns[0].runs[..] else {
        panic!("{turns:?}");
    };
    assert_eq!(desk.hands_to.as_deref(), Some("claims"));
    assert_eq!(desk.tool_steps().next().unwrap().started, [1]);
    assert_eq!((claims.via, claims.caller), (Via::Handoff, Some(0)));
    assert_eq!(turns[2].runs[0].hands_to.as_deref(), Some("desk"));
}

#[test]
fn each_model_call_is_recorded_with_its_own_model_tokens_and_messages() {
    let mut helper = agent("helper", [says("It is worn.")], vec![]).0;
    helper.model_name = "small".into();
    let asks = Reply {
        cached_tokens: Some(50),
        cache_write_tokens: Some(30),
        ..calls([("ask_helper", json!({"request": "Look"}))])
    };
    let tools = vec![Tool::delegation(helper.build().unwrap(), "")];
    let mut conversation = start(agent("desk", [asks, says("Worn."), says("Bye.")], tools).0);
    conversation.send("Hi");
    let line = otlp_line(conversation.recording(), "t", "c");
    assert_has(
        &line,
        &[
            "tool_call_response",
            "gen_ai.tool.call.id",
            "cache_creation",
        ],
    );
    conversation.send("Thanks");

    let recording = conversation.recording();
    let steps: Vec<_> = recording.model_steps().map(|(_, step)| step).collect();
    let models: Vec<_> = steps.iter().flat_map(|step| &step.model).collect();
    assert_eq!(models, ["m", "small", "m", "m"]);
    let tokens = Tokens {
        fresh: Some(10),
        cache_read: Some(50),
        cache_write: Some(30),
        output: Some(10),
    };
    assert_eq!(steps[0].tokens, tokens);

    let history = steps[3].content.history.iter();
    let history: Vec<_> = history.map(|id| &recording.messages[*id]).collect();
    let texts: Vec<_> = history
        .iter()
        .map(|message| message.text.reveal())
        .collect();
    assert_eq!(texts, ["Hi", "", "It is worn.", "Worn.", "Thanks"]);
    assert_eq!(history[1].calls[0].arguments.reveal()["request"], "Look");
    assert_eq!([&history[1].calls[0].id, &history[2].answers], ["0", "0"]);
    assert_eq!(recording.turns[1].reply, Some("Bye.".into()));
}

#[test]
fn skills_and_rare_tools_arrive_as_results_and_the_tool_list_never_changes() {
    let skill = |name: &str| {
        Skill::parse(BTreeMap::from([(
            "SKILL.md".into(),
            format!("---\nname: {name}\ndescription: Use: for money.\n---\nCheck first."),
        )]))
        .unwrap()
    };
    let mut rare = Tool::writing("wipe", "Erases an account.", numbered(), |_| {
        panic!("search is no way round the gate")
    });
    rare.is_deferred = true;
    let replies = [
        calls([
            ("load_skill", json!({"name": "refunds"})),
            ("search_tools", json!({"query": "erase account"})),
        ]),
        calls([("use_tool", json!({"name": "wipe", "arguments": {"n": 1}}))]),
        says("Done."),
    ];
    let (desk, model) = agent("desk", replies, vec![rare]);
    start(Blueprint {
        skills: vec![skill("refunds")],
        ..desk
    })
    .send("Go");
    let (system, tools, _) = model.seen.lock().unwrap().clone();
    assert!(
        system.ends_with("- refunds: Use: for money.")
            && tools == ["load_skill", "search_tools", "use_tool"]
    );
    assert_has(
        &model.results().join("|"),
        &[
            "Check first.|[{\"name\":\"wipe\"",
            "|!this write was not approved",
        ],
    );
    assert!(
        Blueprint {
            skills: vec![skill("refunds"), skill("Refunds")],
            ..agent("desk", [], vec![]).0
        }
        .build()
        .is_err()
    );
}

#[test]
fn no_write_starts_once_the_time_is_up() {
    let slow = Tool::reading("slow", "", json!({}), |_| {
        std::thread::sleep(Duration::from_millis(300));
        Ok(String::new())
    });
    let tools = vec![
        slow,
        Tool::writing("write", "", json!({}), |_| {
            panic!("it ran after the deadline")
        }),
    ];
    let desk = agent(
        "desk",
        [calls([("write", json!({})), ("slow", json!({}))])],
        tools,
    )
    .0;
    assert_eq!(
        Conversation::new(desk.build().unwrap(), Duration::from_millis(200))
            .send("Go")
            .stop,
        Stop::TimeLimit
    );
}
