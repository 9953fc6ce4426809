//! A migration from the audit on: check-ins, `try`, decisions and PLAN.md.

mod gate;
mod privacy;
mod teammates;
mod trying;

use serde_json::json;

use crate::support::app::{config, project};
use crate::support::containers::otlp;
use crate::support::shop::{CANARY, FAULTY};
use crate::support::{Scratch, assert_has, fixture, lines};

/// GONE names the agents that are folded, BROKEN a task that fails, and EXTRA agents that every task reaches.
/// A fold changes the order that is refunded, unless ORDER is set.
const APP: &str = r#"model desk
via() { case " $GONE " in *" $1 "*) ;; *) model $1 ;; esac; }
case $line in
  *parcel*) if [ -n "$MERGED" ]; then via $MERGED; else via orders; via shipping; fi ;;
  *refund*) via returns; write Zanzibar-${ORDER-$GONE} | sed "s/\"$GONE\"/\"desk\"/" ;;
  *device*) via logs ;;
esac
for extra in $EXTRA; do model $extra; done
case $line in *"${BROKEN:-no task}"*) reply sorry $$ ;; *) reply fine Zanzibar $$ ;; esac"#;

fn shop(topics: &[&str], variants: &str) -> Scratch {
    let task = |topic: &&str| json!({"id": topic, "turns": [format!("{CANARY} asks: {topic}")], "checks": {"answer_includes": [format!("fine {CANARY}")]}});
    let scratch = project(APP, topics.iter().map(task).collect());
    scratch.write("traces.jsonl", otlp(&FAULTY.spans()));
    let variants = variants.replace("COMMAND", "command = ['sh', 'app.sh']");
    scratch.write(
        "onefold.toml",
        format!("traces = ['traces.jsonl']\n{}{variants}", config("")),
    );
    scratch
}

const TOPICS: [&str; 3] = ["parcel", "refund", "device"];
const FOLD: &str = "[variants.v1]\nCOMMAND\nchange = 'fold:returns'\nenv = { GONE = 'returns' }\n";

#[track_caller]
fn check_in(scratch: &Scratch, arguments: &str, parts: &[&str]) {
    let report = scratch.ok(arguments);
    let check_in = &report[report.rfind("\n# ").unwrap_or(0)..];
    assert_has(check_in, parts);
    assert!(
        check_in.lines().filter(|line| !line.is_empty()).count() <= 17
            && check_in.matches("?**").count() == 1,
        "{check_in}"
    );
    let plan = scratch.read("single-loop/PLAN.md");
    let lines: Vec<_> = plan
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with("<!--"))
        .chain(["#"])
        .collect();
    let level = |line: &str| line.len() - line.trim_start_matches('#').len();
    assert!(
        lines
            .windows(2)
            .all(|two| level(two[1]) == 0 || level(two[1]) > level(two[0]) || level(two[0]) == 0),
        "an empty heading in:\n{plan}"
    );
}

#[test]
fn a_migration_goes_from_the_audit_through_a_kept_and_a_reverted_change() {
    let scratch = shop(&TOPICS, "");
    check_in(
        &scratch,
        "plan",
        &["Merge: orders and shipping", "onefold agree verdicts"],
    );
    check_in(
        &scratch,
        "agree verdicts --who reviewer --why reviewed",
        &["onefold run baseline --reps 2"],
    );
    check_in(
        &scratch,
        "run baseline --reps 2 --yes",
        &["6 of 6", "100% of traffic", "onefold agree baseline"],
    );
    check_in(
        &scratch,
        "agree baseline",
        &[
            "Left to do: fold:returns, as-tool:logs and merge:orders+shipping.",
            "onefold scaffold fold:returns",
            "onefold try fold:returns",
        ],
    );
    ["orders", "returns", "logs"]
        .iter()
        .for_each(|agent| _ = scratch.ok(&format!("scaffold {agent}")));

    let add = |variant: &str| {
        scratch.write(
            "onefold.toml",
            scratch.read("onefold.toml")
                + &variant.replace("COMMAND", "command = ['sh', 'app.sh']"),
        )
    };
    add("[variants.v1]\nCOMMAND\nchange = 'merge:orders+shipping'\nenv = { MERGED = 'parcels' }\n");
    assert_has(
        &scratch.refused("try v1"),
        &["6 conversations", "| Model calls | 14 |", "--yes"],
    );
    check_in(
        &scratch,
        "try v1 --yes",
        &[
            "against baseline: holds",
            "2.3 to 2 model calls, no clear change (-76% to +47%)",
            "onefold decide v1 keep",
        ],
    );
    check_in(
        &scratch,
        "decide v1 keep",
        &["Left to do: fold:returns and as-tool:logs."],
    );

    add(
        "[variants.v2]\nCOMMAND\nchange = 'fold:returns'\nenv = { MERGED = 'parcels', GONE = 'returns', BROKEN = 'refund' }\n",
    );
    check_in(
        &scratch,
        "try v2 --yes",
        &[
            "against v1: worse",
            "unexpected write: refund in refund",
            "the original baseline",
        ],
    );
    assert_has(&scratch.refused("decide v2 keep"), &["--why"]);
    check_in(
        &scratch,
        "decide v2 revert --why broken",
        &["onefold try as-tool:returns"],
    );
    assert_has(&scratch.refused("try v2 --yes"), &["keeps its number"]);

    let plan = scratch.read("single-loop/PLAN.md");
    assert_has(
        &plan,
        &[
            "agreed by reviewer on 20",
            "```mermaid",
            "kept in v1",
            "reverted in v2",
            "**Decision: revert**",
            "refund(…)",
            "| Actual |",
        ],
    );
    scratch.commit_all();
    for file in scratch.git("ls-files single-loop").lines() {
        assert!(
            !scratch.read(file).contains(CANARY) && !file.contains("/runs/"),
            "{file}"
        );
    }
    scratch.ok("plan");
    assert_eq!(scratch.read("single-loop/PLAN.md"), plan);

    // A teammate's clone has neither the traces nor the runs.
    scratch.git("clean -fdxq");
    std::fs::remove_file(scratch.path("traces.jsonl")).unwrap();
    check_in(
        &scratch,
        "plan",
        &["are gone", "onefold try as-tool:returns"],
    );
    assert_has(
        &scratch.read("single-loop/PLAN.md"),
        &[
            "| returns | fold |",
            "It passes 6 of 6",
            "Against v1: worse",
        ],
    );
}

#[test]
fn peoples_text_survives_and_new_traces_show_as_a_difference() {
    let scratch = shop(&TOPICS, "");
    scratch.write("single-loop/PLAN.md", "# Our plan\r\n\r\nAsk legal.");
    scratch.write("single-loop/inventory.tsv", "agent\nby hand\n");
    assert_has(&scratch.run("plan").expect(0).err, &["inventory.edited-"]);
    assert_has(
        &scratch.read("single-loop/inventory.tsv"),
        &[
            "agent\towner\tprompt\ttools\tinvoked_by",
            "\nreturns\tunknown\tunknown\tissue_refund\tdesk\t",
        ],
    );
    scratch.write(
        "single-loop/PLAN.md",
        scratch
            .read("single-loop/PLAN.md")
            .replace("## Status", "## Status, as I see it"),
    );
    assert_has(
        &scratch.run("agree verdicts").expect(0).err,
        &["`status` block", "--force"],
    );
    assert!(
        scratch
            .read("single-loop/PLAN.md")
            .starts_with("# Our plan\r\n\r\nAsk legal.\r\n")
    );
    assert_has(&scratch.read("single-loop/PLAN.md"), &["as I see it"]);
    let copy = scratch.run("plan --force").expect(0).err;
    assert_has(
        &scratch.read(
            copy.trim()
                .rsplit(' ')
                .next()
                .unwrap()
                .trim_end_matches('.'),
        ),
        &["as I see it"],
    );

    scratch.write(
        "onefold.toml",
        scratch.read("onefold.toml") + "[agents.returns]\nexternal = true",
    );
    check_in(
        &scratch,
        "plan",
        &[
            "returns was fold, and is now keep",
            "onefold agree verdicts",
        ],
    );
    assert!(
        !scratch
            .run("agree verdicts")
            .expect(0)
            .err
            .contains("edited")
    );
    assert_has(
        &scratch.read("single-loop/PLAN.md"),
        &["## Left as it is", "onefold.toml says that"],
    );
}

#[test]
fn another_runners_results_can_be_decided_on() {
    let scratch = Scratch::new();
    for variant in ["baseline", "v1"] {
        let row = |rep| json!({"case_id": "a", "rep": rep, "grade": {"ok": 1}});
        scratch.write(
            &format!("single-loop/runs/{variant}/results.jsonl"),
            lines((0..24).map(row)),
        );
    }
    check_in(&scratch, "plan", &["v1 against baseline: holds"]);
    check_in(&scratch, "decide v1 keep", &["No traces are set"]);
}

#[test]
fn what_version_1_stored_opens_whole() {
    let scratch = Scratch::with(
        "single-loop/decisions.jsonl",
        std::fs::read(fixture("stored/decisions-1.jsonl")).unwrap(),
    );
    let plan = scratch.json("plan");
    assert_eq!(
        json!([
            plan["agreed"]["who"],
            plan["kept"],
            plan["changes"][1]["decision"],
            plan["evals"]["tasks"]
        ]),
        json!(["test", ["v1"], "revert", 3])
    );
    scratch.write("single-loop/decisions.jsonl", "{\"version\": 3}\n");
    assert_has(&scratch.refused("plan"), &["line 1", "newer onefold"]);
}

#[test]
fn sides_that_were_graded_differently_are_no_ground_for_keeping_and_a_suggestion_can_be_declined() {
    let scratch = shop(&TOPICS, &FOLD.replace("GONE", "BROKEN = 'refund', GONE"));
    scratch.ok("try v1 --yes");
    let tasks = scratch.read("tasks.jsonl");
    scratch.write("tasks.jsonl", tasks.replace("fine Zanzibar", "."));
    assert_has(
        &scratch.ok("run v1 --regrade"),
        &["incomplete", "different checks"],
    );
    scratch.refused("decide v1 keep");
    scratch.write("tasks.jsonl", tasks);
    scratch.ok("run v1 --regrade");
    assert_has(&scratch.ok("decide v1 revert"), &["as-tool:returns"]);
    scratch.write(
        "onefold.toml",
        scratch.read("onefold.toml") + "[agents.returns]\nverdict = 'keep'\nreason = 'it stays'",
    );
    assert!(!scratch.ok("agree verdicts").contains("as-tool:returns"));
}

#[test]
fn a_customers_name_as_a_key_of_a_map_is_not_reported() {
    let mut recorder = crate::support::spans::Recorder::default();
    for (number, letter) in ('a'..='z').enumerate() {
        let parcel = format!("TRK-90{number}");
        recorder.routed("", |desk| {
            desk.specialist(
                "orders",
                json!({}),
                json!({format!("{CANARY}{letter}"): parcel}),
                50,
            );
            desk.specialist("shipping", json!({"parcel": parcel}), json!({}), 50);
        });
    }
    assert!(
        !Scratch::with("in", otlp(&recorder.spans))
            .json("audit in")
            .to_string()
            .contains(CANARY)
    );
}

#[test]
fn on_a_scale_to_five_a_grade_of_one_is_no_pass() {
    let row = |task, rep, grade| json!({"prompt_id": task, "rep": rep, "grade": {"stars": grade}});
    let rows = [
        row("swings", 0, 5),
        row("swings", 1, 1),
        row("poor", 0, 1),
        row("poor", 1, 1),
    ];
    let scratch = Scratch::with("single-loop/runs/baseline/results.jsonl", lines(rows));
    scratch.ok("plan");
    assert_has(
        &scratch.read("single-loop/PLAN.md"),
        &[
            "passes 1 of 4 runs",
            "the repeats of swings disagree",
            "Never passed: poor",
        ],
    );
}
