//! The guide's part on your own app, followed on real frameworks from production's traces to a kept fold.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::assert_has;
use crate::support::shoe_desk::ShoeDesk;

/// One version of the shoe desk.
struct App {
    desk: ShoeDesk,
    /// The command that plays `conversations.json` as production would.
    traffic: [&'static str; 2],
    file: &'static str,
    /// What `init` should say of it.
    stack: &'static str,
    /// The tool by which the front desk reaches `hours`.
    route_to_hours: &'static str,
    /// The code that gives the front desk its routes, and the same without that to `returns`.
    routes: [&'static str; 2],
}

fn commands_of_the_guide() -> Vec<&'static str> {
    let guide = include_str!("../../docs/guide.md");
    let (_, part) = guide.split_once("## On your own app").unwrap();
    let blocks = part.split("```sh\n").skip(1);
    blocks
        .flat_map(|block| block.split("```").next().unwrap().lines())
        .collect()
}

impl App {
    fn export_traces(&self) {
        let conversation = |number: u32| match number % 5 {
            0 => json!(["When do you open?"]),
            1 => json!([format!("My order is A-{number}4."), "Now refund it."]),
            2 => json!([format!("Please refund A-{number}9.")]),
            _ => json!([format!("Please refund A-{number}2.")]),
        };
        let conversations = Value::from_iter((10..70).map(conversation));
        let scratch = &self.desk.scratch;
        scratch.write("conversations.json", conversations.to_string());
        let [program, script] = self.traffic;
        let mut command = Command::new("env");
        let played = self.desk.run_in_production(command.args([program, script]));
        played.expect(0);
        for (number, (_, spans)) in self.desk.take_seen().uploads.iter().enumerate() {
            scratch.write(&format!("exports/{number}.pb"), spans);
        }
    }

    /// Copies the prompt as it is, and gives the front desk the tools that the list names.
    fn apply(&self, scaffolded: &str) {
        let scratch = &self.desk.scratch;
        let draft = |name: &str| {
            let mut paths = scaffolded
                .lines()
                .filter_map(|line| line.strip_prefix("Wrote "));
            scratch.read(paths.find(|path| path.ends_with(name)).unwrap())
        };
        let prompt = draft("/prompt.md");
        // Each framework adds text to every agent's prompt, which a fold must not repeat.
        assert_eq!(prompt.matches("the front desk").count(), 1, "{prompt}");
        assert!(!prompt.contains("Agents SDK"), "{prompt}");
        scratch.write("prompts/front.md", prompt);

        let tools: Vec<Value> = serde_json::from_str(&draft("/tools.json")).unwrap();
        let names = tools.iter().map(|tool| &tool["function"]["name"]);
        let (routes, own): (Vec<_>, Vec<_>) = names.partition(|name| *name == self.route_to_hours);
        assert_eq!(routes.len(), 1, "{tools:?}");
        let [before, after] = self.routes;
        let edited = format!("{}, {after}", json!(own));
        self.desk.edit(self.file, &format!("[], {before}"), &edited);
    }

    fn follow_the_guide(&self) {
        self.export_traces();
        let scratch = &self.desk.scratch;
        scratch.commit_all();
        for typed in commands_of_the_guide() {
            let typed = typed.strip_prefix("onefold ").unwrap();
            let typed = typed.replace("app.agents:triage", &format!("{}:front", self.file));
            let name = typed.split(' ').next().unwrap();
            // These stand for a person's answer, and keep the test short.
            let flags = match name {
                "rehearse" => format!("--yes --cases 30 --base-url {}/v1", self.desk.url),
                "tasks" => "--count 10".into(),
                "run" | "try" => "--yes".into(),
                _ => String::new(),
            };
            let printed = self.desk.onefold(&format!("{typed} {flags}")).expect(0).out;
            println!("$ onefold {typed}\n{printed}");
            match name {
                "init" => {
                    assert_has(&printed, &[self.stack, "change something: refund_order."]);
                    self.desk
                        .edit("onefold.toml", "sandboxed = false", "sandboxed = true");
                }
                "run" => assert_has(&printed, &["20 of 20 runs passed"]),
                "scaffold" => self.apply(&printed),
                "try" => assert_has(&printed, &["against baseline: holds"]),
                _ => {}
            }
        }
        assert_has(&scratch.read("single-loop/decisions.jsonl"), &["\"keep\""]);
        assert!(self.desk.take_seen().uploads.is_empty());

        let calls = |variant: &str| {
            let rows = scratch.rows(&format!("{variant}/results.jsonl"));
            let planned = rows.iter().filter(|row| row["rerun"] != true);
            planned
                .filter_map(|row| row["model_calls"].as_u64())
                .sum::<u64>()
        };
        assert!((1..calls("baseline")).contains(&calls("v1")));
    }
}

#[test]
#[ignore = "it needs Python"]
fn a_python_app_goes_from_its_traces_to_a_kept_fold() {
    let app = App {
        desk: ShoeDesk::in_python(),
        traffic: [".venv/bin/python", "traffic.py"],
        file: "on_openai_agents.py",
        stack: "Python app on the OpenAI Agents SDK",
        route_to_hours: "transfer_to_hours",
        routes: ["handoffs=[returns, hours]", "handoffs=[hours]"],
    };
    app.follow_the_guide();
}

#[test]
#[ignore = "it needs Node.js"]
fn a_typescript_app_goes_from_its_traces_to_a_kept_fold() {
    let app = App {
        desk: ShoeDesk::in_typescript("mastra"),
        traffic: ["node", "traffic.ts"],
        file: "on_mastra.ts",
        stack: "JavaScript app on Mastra",
        route_to_hours: "agent-hours",
        routes: ["{ returns, hours }", "{ hours }"],
    };
    app.follow_the_guide();
}
