use std::path::Path;
use std::time::Duration;

use serde_json::{Value, json};

use super::from_traces;
use crate::config::Config;
use crate::eval::{Graded, Grader, Task, Transcript, Unseen};
use crate::forecast::Weighted;
use crate::observed::samples::{MAIN, call, conversation, turn};
use crate::recording::{Message, Recording, Speaker, Step, ToolStep};

/// The tasks, as they are read back from their file.
fn tasks_of(recordings: &[Recording], most: usize) -> Vec<Task> {
    let weighted = |recording| Weighted {
        recording,
        weight: 1.0,
    };
    let sample = Vec::from_iter(recordings.iter().map(weighted));
    let made = from_traces(&sample, vec![MAIN.into()], &Config::default(), most).unwrap();
    let lines = made.tasks.iter().map(Task::to_json);
    let tasks = Vec::from_iter(lines.map(|line| serde_json::from_value(line).unwrap()));
    Task::validate(&tasks, Path::new("tasks.jsonl")).unwrap();
    tasks
}

fn one_turn(user: &str, calls: Vec<ToolStep>, reply: &str) -> Recording {
    conversation("Help.", vec![turn(user, calls, reply)])
}

fn passes(task: &Task, all: &[Task], recording: &Recording) -> bool {
    let grader = Grader::new(&Config::default(), all, Duration::ZERO);
    let transcript = Transcript::of(recording, Unseen::default());
    match grader
        .grade(task, &transcript, &grader.writes(&transcript))
        .unwrap()
    {
        Graded::Grade(grade) => grade.grade["task_complete"] == 1,
        Graded::Undecided(why) => panic!("{why}"),
    }
}

fn random_conversation(number: usize, random: &mut fastrand::Rng) -> Recording {
    let values = [
        json!("A-1042"),
        json!(12.5),
        json!(true),
        json!(null),
        json!(""),
        json!("[REDACTED]"),
        json!("it came late and broken"),
        json!("我要退款"),
        json!(["A-1", "two words"]),
        json!([{"sku": "K-77", "note": "leave it outside"}]),
        json!({"deep": {"id": 7, "list": []}}),
    ];
    let facts = [
        "$1,250.50",
        "B\u{2011}4411",
        "2027-02-07",
        "3 June",
        "0.250",
        "KQWERT",
        "2027-19-40",
    ];
    let mut turns = Vec::new();
    for _ in 0..random.usize(1..4) {
        let fact = random.choice(facts).unwrap();
        let mut calls = Vec::new();
        for _ in 0..random.usize(..4) {
            let tool = random
                .choice(["get_order", "refund", "cancel_order"])
                .unwrap();
            let names = ["order", "reason", "input"].into_iter();
            let arguments = names.map(|name| (name, random.choice(&values).unwrap().clone()));
            let arguments = Value::from_iter(arguments);
            let result = random.choice([fact, fact, "Error: too late"]).unwrap();
            calls.push(ToolStep {
                failed: random.u8(..8) == 0,
                ..call(tool, arguments, result)
            });
        }
        let reply = format!(
            "{} {fact}.",
            random.choice(["It is", "I can't do"]).unwrap()
        );
        turns.push(turn(&format!("Request {number}"), calls, &reply));
    }
    conversation("Help.", turns)
}

#[test]
fn a_task_passes_on_its_conversation_and_fails_without_its_writes() {
    let mut random = fastrand::Rng::with_seed(11);
    let recordings = Vec::from_iter((0..60).map(|number| random_conversation(number, &mut random)));
    let tasks = tasks_of(&recordings, 60);
    assert_eq!(tasks.len(), 60);
    for task in &tasks {
        let number: usize = task.turns[0]["Request ".len()..].parse().unwrap();
        let mut recording = recordings[number].clone();
        assert!(passes(task, &tasks, &recording), "{}", task.to_json());
        for turn in &mut recording.turns {
            turn.runs[0].steps.clear();
        }
        assert_eq!(
            passes(task, &tasks, &recording),
            task.checks.actions.is_empty()
        );
    }
}

#[test]
fn another_wording_and_another_new_id_pass_and_another_order_fails() {
    let run = |order: &str, case: &str, reason: &str, reply: &str| {
        let opening =
            json!({"order": order, "reason": reason, "title": format!("About: {reason}")});
        let calls = vec![
            call(
                "get_order",
                json!({"order": "A-1042"}),
                r#"{"total": 1250.5}"#,
            ),
            call("open_case", opening, case),
            call(
                "assign_case",
                json!({"case": case, "team": "billing"}),
                "Done",
            ),
        ];
        one_turn("Order A-1042 is broken", calls, reply)
    };
    let tasks = tasks_of(
        &[run(
            "A-1042",
            "C-551",
            "broken",
            "Case C-551 is for $1,250.50.",
        )],
        1,
    );
    assert_eq!(tasks[0].context["test_data"], json!(["A-1042"]));
    let passes = |recording| passes(&tasks[0], &tasks, &recording);
    assert!(passes(run(
        "A-1042",
        "C-900",
        "It is damaged",
        "1250.5 is claimed in C-900"
    )));
    assert!(!passes(run(
        "A-1043",
        "C-551",
        "broken",
        "Case C-551 is for $1,250.50."
    )));
    assert!(!passes(run(
        "A-1042",
        "C-551",
        "broken",
        "Case C-551 is for $99."
    )));
}

#[test]
fn an_id_that_nobody_said_reaches_the_app_as_context() {
    let calls = vec![
        call(
            "get_order",
            json!({"order": "A-17", "customer": "C-7"}),
            "Parcel P-301",
        ),
        call(
            "get_parcel",
            json!({"parcel": "P-301", "day": "2027-01-02"}),
            "On its way",
        ),
    ];
    let tasks = tasks_of(
        &[one_turn(
            "Where is a-17? My code is EF2BG6.",
            calls,
            "On its way.",
        )],
        1,
    );
    let test_data = ["A-17", "C-7", "P-301", "EF2BG6"];
    let context = json!({"customer": "C-7", "test_data": test_data, "recorded_in": ""});
    assert_eq!(json!(tasks[0].context), context);
}

#[test]
fn a_rare_write_a_refusal_and_several_turns_come_before_more_of_the_same() {
    let plain = |number| one_turn(&format!("Question {number}"), vec![], "Yes.");
    let mut recordings = Vec::from_iter((0..30).map(plain));
    let refund = call("refund", json!({"order": "A-17"}), "Done");
    recordings.push(one_turn("Refund A-17", vec![refund], "Done."));
    recordings.push(one_turn("Refund A-18", vec![], "I can’t refund that."));
    let turns = vec![turn("Hello", vec![], "Hello."), turn("Bye", vec![], "Bye.")];
    recordings.push(conversation("Help.", turns));

    let tasks = tasks_of(&recordings, 3);
    let ids = Vec::from_iter(tasks.iter().map(|task| &*task.id));
    assert_eq!(ids, ["01-refund", "02-direct-refusal", "03-direct"]);
    assert_eq!(tasks[1].checks.forbidden_actions[0].name, "refund");
    assert_eq!(tasks[2].turns, ["Hello", "Bye"]);
}

#[test]
fn a_conversation_that_starts_midway_or_is_scrubbed_is_no_task() {
    let mut midway = one_turn("Yes, do it", vec![], "Done.");
    let history = [
        (Speaker::User, "Cancel it"),
        (Speaker::Assistant, "Sure?"),
        (Speaker::User, "Yes, do it"),
    ];
    let history = history.map(|(speaker, text)| midway.messages.add(Message::new(speaker, text)));
    if let Step::Model(step) = &mut midway.turns[0].runs[0].steps[0] {
        step.content.history = history.into();
    }
    let scrubbed = one_turn("My card is [Scrubbed due to 'card']", vec![], "Thanks.");
    let tasks = tasks_of(&[midway, scrubbed, one_turn("Well...", vec![], "Yes?")], 20);
    assert_eq!(
        Vec::from_iter(tasks.iter().map(|task| &task.turns[0])),
        ["Well..."]
    );
}
