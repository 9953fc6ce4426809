//! Rehearsals of the example desk's traces, on its stand-in model.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::stand_in_server::StandInServer;
use crate::support::{Output, Scratch, assert_has, lines};

const FOLD: &str = "--change fold:refunds --how inline";
const FOLDER: &str = "single-loop/rehearsal/fold-refunds-inline";
const RULE: &str = "Never refund a ride that is over 30 days old.";
/// Only the changed side's prompt says this.
const FOLDED: &str = "You now do the work of refunds";

struct Desk {
    scratch: Scratch,
    server: StandInServer,
}

impl Desk {
    fn new() -> Self {
        Desk {
            scratch: Scratch::copy_of("bike-desk"),
            server: StandInServer::start(),
        }
    }

    fn rehearse(&self, arguments: &str) -> Output {
        let url = &self.server.url;
        self.scratch.run(&format!(
            "rehearse --api openai --base-url {url} {arguments}"
        ))
    }

    /// Writes the files of both sides, and sends nothing.
    fn rebuild(&self) -> String {
        self.rehearse(FOLD).expect(2).err
    }

    fn edit(&self, file: &str, old: &str, new: &str) {
        let text = self.scratch.read(file);
        assert_has(&text, &[old]);
        self.scratch.write(file, text.replace(old, new));
    }

    fn lose_the_rule(&self) {
        self.rebuild();
        self.edit(&format!("{FOLDER}/prompts/desk.md"), RULE, "");
    }

    fn git(&self, arguments: &str) -> String {
        let mut command = Command::new("git");
        command
            .args(arguments.split(' '))
            .current_dir(self.scratch.path(""));
        Output::of(&mut command).expect(0).out
    }

    fn stored_runs(&self) -> usize {
        let files = std::fs::read_dir(self.scratch.path("single-loop/rehearsal/runs")).unwrap();
        let texts = files.map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap());
        texts.map(|text| text.lines().count()).sum()
    }
}

#[test]
fn a_harmless_fold_holds_and_is_evidence_in_the_plan_but_no_trial() {
    let desk = Desk::new();
    assert_has(
        &desk.scratch.ok("agree verdicts"),
        &["onefold rehearse --api"],
    );
    let step = desk.scratch.json("plan")["step"].clone();

    let command = format!("{FOLD} --cases 40 --yes --price-in 3 --price-out 15");
    let report = desk.rehearse(&format!("{command} --json")).expect(0).json();
    assert_eq!(report["verdict"], "holds");
    assert!(report["fidelity"].as_f64() >= Some(0.95), "{report:#}");
    assert!(report["after"]["model_calls"].as_f64() < report["before"]["model_calls"].as_f64());
    assert_eq!(report["differences"], json!([]));
    // The desk adds the rider to most calls, which no model is offered.
    assert_eq!(report["misses"], 0);

    desk.server.take_prompts();
    let printed = desk.rehearse(&command).expect(0).out;
    assert_has(
        &printed,
        &["**It holds.**", "drop of 10 points", "| Dollars | $0.0"],
    );
    assert!(desk.server.take_prompts().is_empty());
    let record = desk.scratch.read("single-loop/decisions.jsonl");
    assert_eq!(record.matches(r#""kind":"rehearse""#).count(), 1);

    let plan = desk.scratch.json("plan --html plan.html");
    assert_eq!(plan["step"], step);
    assert_eq!(plan["kept"], json!([]));
    let calls = |key: &str| plan["rehearsals"][0][key]["model_calls"].as_f64().unwrap();
    assert!(calls("rehearsed") < 0.0 && calls("forecast") < 0.0);
    let figures = format!("{}% ({}%)", calls("rehearsed"), calls("forecast"));
    for file in ["single-loop/PLAN.md", "plan.html"] {
        assert_has(
            &desk.scratch.read(file),
            &["Rehearsals", "fold:refunds (inline)", &figures],
        );
    }
    assert!(!desk.scratch.ok("plan").contains("onefold rehearse"));
    desk.scratch.refused("decide fold:refunds keep");
    desk.scratch.refused("decide v1 keep");
}

#[test]
fn a_fold_that_lost_a_rule_is_worse_and_its_case_can_be_shown() {
    let desk = Desk::new();
    desk.lose_the_rule();
    let report = desk
        .rehearse(&format!("{FOLD} --yes --json"))
        .expect(1)
        .json();
    assert_eq!(report["verdict"], "worse");
    assert_eq!(report["agents"], json!(["refunds"]));
    assert_eq!(report["after"]["is_edited"], true);
    assert_eq!(report["stale_folders"], json!([]));
    let worst = &report["differences"][0];
    assert_eq!(
        [&worst["cause"], &worst["agent"], &worst["tool"]],
        ["extra-write", "refunds", "issue_refund"]
    );
    let printed = desk.rehearse(&format!("{FOLD} --yes")).expect(1).out;
    assert_has(
        &printed,
        &["**It is worse**, in the work of refunds", "`issue_refund`"],
    );

    std::fs::remove_file(desk.scratch.path("traces.jsonl.zst")).unwrap();
    let case = worst["cases"][0].as_str().unwrap();
    let shown = desk.scratch.ok(&format!("show {case}"));
    let (unchanged, changed) = shown
        .split_once("Changed (fold-refunds-inline), run 1")
        .unwrap();
    assert_has(
        unchanged,
        &[
            "As recorded\n├─ The user says",
            "Unchanged (baseline), run 1",
            "older than 30 days",
        ],
    );
    assert!(!unchanged.contains("tool issue_refund"), "{shown}");
    assert_has(changed, &["tool issue_refund"]);
    assert_eq!(
        desk.scratch.json(&format!("show {case}"))["sides"][0]["name"],
        "baseline"
    );
    assert_has(
        &desk.scratch.refused("show nowhere/1"),
        &["has no such case"],
    );
}

#[test]
fn nothing_is_sent_without_consent() {
    let desk = Desk::new();
    let host = desk.server.url.split('/').nth(2).unwrap();
    assert_has(
        &desk.rebuild(),
        &[host, "customer conversations", "tokens", "Add --yes"],
    );
    assert!(desk.server.take_prompts().is_empty());
}

#[test]
fn a_stopped_rehearsal_resumes_and_the_unchanged_side_is_paid_for_once() {
    let desk = Desk::new();
    let command = format!("{FOLD} --cases 30 --yes --json --max-tokens 60000");
    let first = desk.rehearse(&command).expect(3);
    assert_eq!(first.json()["verdict"], "incomplete");
    assert_has(&first.err, &["--max-tokens", "The same command resumes"]);
    let mut tries = (0..20).map(|_| desk.rehearse(&command));
    let last = tries.find(|output| output.code != 3).unwrap().expect(0);
    assert_eq!(last.json()["cases"], 30);

    let whole = Desk::new();
    whole
        .rehearse(&format!("{FOLD} --cases 30 --yes"))
        .expect(0);
    assert_eq!(desk.stored_runs(), whole.stored_runs());
    assert_eq!(
        desk.server.take_prompts().len(),
        whole.server.take_prompts().len()
    );

    let other = "--change fold:membership --how inline --cases 30 --yes";
    desk.rehearse(other).expect(0);
    let mut prompts = desk.server.take_prompts();
    prompts.retain(|prompt| prompt.starts_with("You run the help desk"));
    assert!(!prompts.is_empty());
    assert!(
        prompts
            .iter()
            .all(|prompt| prompt.contains("You now do the work of membership"))
    );
}

#[test]
fn a_run_that_times_out_on_the_changed_side_alone_leaves_no_holds() {
    // So narrow a margin takes reruns, and the changed side's last request is in one.
    let command = format!("{FOLD} --cases 40 --margin 0.05 --yes --json");
    let whole = Desk::new();
    whole.rehearse(&command).expect(0);
    assert!(whole.stored_runs() > 80);
    let prompts = whole.server.take_prompts();
    let requests = prompts.iter().filter(|own| own.contains(FOLDED)).count();

    let desk = Desk::new();
    desk.server.stall_after(requests - 1, FOLDED);
    let stopped = desk.rehearse(&format!("{command} --timeout 5")).expect(3);
    assert_eq!(stopped.json()["verdict"], "incomplete");
    assert_has(&stopped.err, &["ran out of time", "--timeout"]);
    desk.rehearse(&command).expect(0);
}

#[test]
fn a_few_cases_do_not_hold_however_often_they_agree() {
    let output = Desk::new().rehearse(&format!("{FOLD} --cases 8 --yes --json"));
    let report = output.expect(1).json();
    assert_eq!(report["unplayed_agents"], json!([]));
    assert_eq!(report["verdict"], "unclear");
}

#[test]
fn a_change_to_an_agent_whose_turns_were_not_played_does_not_hold() {
    let output = Desk::new().rehearse(&format!("{FOLD} --cases 1 --margin 0.9 --yes --json"));
    let report = output.expect(1).json();
    assert_eq!(report["verdict"], "unclear");
    assert_eq!(report["unplayed_agents"], json!(["refunds"]));
}

#[test]
fn no_customers_text_is_in_the_report_or_in_what_git_would_take() {
    let desk = Desk::new();
    desk.git("init -q");
    desk.git("add .");
    desk.scratch.ok("plan");
    desk.lose_the_rule();
    let mut public = desk
        .rehearse(&format!("{FOLD} --cases 40 --yes --json"))
        .out;
    assert_has(&public, &["fidelity"]);
    desk.scratch.ok("plan --html plan.html");
    let untracked = desk.git("ls-files --others --exclude-standard");
    assert_has(&untracked, &["decisions.jsonl"]);
    assert!(!untracked.contains("rehearsal"), "{untracked}");
    public.extend(untracked.lines().map(|file| desk.scratch.read(file)));

    let private = desk.scratch.read("single-loop/rehearsal/latest.json");
    for words in ["my money back", "R-10", "The charge for"] {
        assert!(
            private.contains(words) && !public.contains(words),
            "{words}"
        );
    }
    let folder = desk.scratch.path("single-loop/rehearsal").metadata();
    assert_eq!(folder.unwrap().permissions().mode() & 0o077, 0);
}

#[test]
fn an_edited_side_is_called_stale_once_the_unchanged_one_moves_on() {
    let desk = Desk::new();
    desk.scratch.ok("plan");
    desk.lose_the_rule();
    assert!(!desk.rebuild().contains("out of date"));
    desk.edit(
        "single-loop/rehearsal/baseline/prompts/desk.md",
        "Keep replies short",
        "Be brief",
    );
    let output = desk.rehearse(&format!("{FOLD} --cases 10 --yes"));
    for text in [&output.out, &output.err] {
        assert_has(text, &["fold-refunds-inline` is out of date"]);
    }
    assert_eq!(desk.scratch.json("plan")["rehearsals"], json!([]));
    assert!(
        !desk
            .scratch
            .read(&format!("{FOLDER}/prompts/desk.md"))
            .contains(RULE)
    );
}

#[test]
fn a_secret_among_the_flags_is_refused_and_reaches_no_file() {
    let desk = Desk::new();
    let url = &desk.server.url;
    for flags in [
        url.replace("//", "//me:hunter2@"),
        format!("{url}?key=hunter2"),
        format!("{url} --key-env hunter2"),
    ] {
        let command = format!("rehearse {FOLD} --yes --api openai --base-url {flags}");
        let message = desk.scratch.refused(&command);
        assert!(
            message.contains("environment variable") && !message.contains("hunter2"),
            "{message}"
        );
        assert!(!desk.scratch.path("single-loop/rehearsal").exists());
    }
}

#[test]
fn a_rebuilt_system_can_be_talked_to() {
    let desk = Desk::new();
    desk.rebuild();
    desk.scratch
        .write("said.txt", "What is wrong with B-702?\n");
    let said = std::fs::File::open(desk.scratch.path("said.txt")).unwrap();
    let chat = Output::of(desk.scratch.command(&format!("chat {FOLDER}")).stdin(said));
    assert_has(&chat.expect(0).out, &["Diagnosis of B-702"]);
}

fn drop_prompts(value: &mut Value) {
    match value {
        Value::Array(items) => {
            items.retain(|item| item["key"] != "gen_ai.system_instructions");
            items.iter_mut().for_each(drop_prompts);
        }
        Value::Object(fields) => fields.values_mut().for_each(drop_prompts),
        _ => {}
    }
}

#[test]
fn traces_without_prompts_are_refused_with_the_way_out() {
    let desk = Desk::new();
    let packed = std::fs::File::open(desk.scratch.path("traces.jsonl.zst")).unwrap();
    let text = String::from_utf8(zstd::decode_all(packed).unwrap()).unwrap();
    let mut rows = Vec::from_iter(text.lines().map(|line| line.parse::<Value>().unwrap()));
    rows.iter_mut().for_each(drop_prompts);
    desk.scratch.write("bare.jsonl", lines(rows));
    let message = desk
        .rehearse(&format!("bare.jsonl {FOLD} --yes"))
        .expect(2)
        .err;
    assert_has(
        &message,
        &["no whole prompt", "docs/traces.md", "prompt = "],
    );
    assert!(desk.server.take_prompts().is_empty());
}
