//! The numbers of the Python kit's recorded example. Its files are not part of this project:
//! `ONEFOLD_KIT=FOLDER cargo test kit:: -- --ignored`.

use serde_json::{Value, json};

use crate::support::{Scratch, assert_has, column, lines, named};

fn kit() -> Scratch {
    let scratch = Scratch::new();
    std::os::unix::fs::symlink(
        std::env::var("ONEFOLD_KIT").expect("ONEFOLD_KIT"),
        scratch.path("kit"),
    )
    .unwrap();
    scratch
}

fn rounded(number: &Value) -> f64 {
    (number.as_f64().unwrap() * 100.0).round() / 100.0
}

#[test]
#[ignore = "it needs the kit's files"]
fn coupling_and_verdicts() {
    let kit = kit();
    let coupling = kit.json("coupling kit/traces.jsonl");
    assert_eq!([&coupling["traces"], &coupling["calls"]], [200, 322]);
    let pair = json!({"first": "orders", "then": "shipping", "traces": 96, "rarer": "shipping", "rarer_traces": 96, "coupling": 1.0, "share": 0.48});
    assert_eq!(coupling["candidates"], json!([pair]));
    assert_has(
        &kit.json("audit kit/traces.jsonl")["open_questions"][0]["agents"].to_string(),
        &["claims"],
    );
    kit.write("onefold.toml", "agents.claims.external = true");
    let audit = kit.json("audit kit/traces.jsonl");
    let changes = json!([
        "fold:orders+shipping",
        "fold:returns",
        "fold:account",
        "as-tool:diagnostics"
    ]);
    assert_eq!(
        (
            column(&audit["worklist"], "change"),
            &named(&audit["agents"], "claims")["verdict"]
        ),
        (changes, &json!("keep"))
    );
}

#[test]
#[ignore = "it needs the kit's files"]
fn coverage() {
    let kit = kit();
    let report = kit
        .run("coverage kit/traces.jsonl kit/fold baseline --tasks kit/golden.jsonl")
        .expect(1)
        .out;
    assert_has(
        &report,
        &[
            "# 91%",
            "| orders -> shipping -> returns | 6% | failing |",
            "| account -> returns | 3% | missing |",
        ],
    );
    assert_eq!(
        kit.run("coverage kit/traces.jsonl kit/as-tool baseline --json")
            .json()["traffic_covered"],
        0.94
    );
}

#[test]
#[ignore = "it needs the kit's files"]
fn comparisons() {
    let kit = kit();
    let fold = kit.json("compare kit/fold baseline v1");
    let numbers = ["before", "after"].map(|side| {
        ["passed", "runs", "latency_s", "model_calls"].map(|key| rounded(&fold[side][key]))
    });
    assert_eq!(
        numbers,
        [[22.0, 24.0, 27.31, 6.33], [23.0, 24.0, 19.36, 4.83]]
    );
    assert_eq!(
        json!([
            fold["verdict"],
            fold["rerun"],
            fold["worse_tasks"],
            fold["better_tasks"]
        ]),
        json!(["unclear", ["t01"], ["t01"], ["t11"]])
    );
    assert_eq!(
        kit.json("compare kit/as-tool baseline v1")["verdict"],
        "unclear"
    );
}

#[test]
#[ignore = "it needs the kit's files"]
fn the_recorded_reruns_hold_after_one_more_round_without_a_drop() {
    let kit = kit();
    for side in ["baseline", "v1", "baseline-t01-t10", "v1-t01-t10"] {
        let rows = kit.read(&format!("kit/as-tool/{side}/results.jsonl"));
        kit.write(&format!("single-loop/runs/{side}/results.jsonl"), rows);
    }
    let compare = "compare single-loop/runs baseline v1 --also baseline-t01-t10:v1-t01-t10";
    let recorded = kit.json(compare);
    // With 5 passes of 6, t01 may still have halved.
    assert_eq!(recorded["verdict"], "unclear");
    assert_eq!(recorded["rerun"][0], "t01");

    for side in ["baseline", "v1"] {
        let mut rows = kit.rows(&format!("{side}/results.jsonl"));
        for task in recorded["rerun"].as_array().unwrap() {
            let first = rows.iter().find(|row| row["prompt_id"] == *task);
            let mut rerun = first.unwrap().clone();
            rerun["rep"] = json!(100);
            rerun["rerun"] = json!(true);
            rows.push(rerun);
        }
        let path = format!("single-loop/runs/{side}/results.jsonl");
        kit.write(&path, lines(rows));
    }
    assert_eq!(kit.json(compare)["verdict"], "holds");
}

#[test]
#[ignore = "it needs the kit's recorded runs"]
fn a_kept_fold_of_recorded_runs_does_not_block_the_next_change() {
    let kit = std::env::var("ONEFOLD_KIT").unwrap();
    let scratch = Scratch::with(
        "app.sh",
        crate::support::app::script("model router; reply fine"),
    );
    let variants = "[variants.v1]\nchange = 'fold:returns'\n[variants.v2]\ncommand = ['sh', 'app.sh']\nchange = 'fold:account'";
    scratch.write(
        "onefold.toml",
        format!("traces = ['{kit}/traces.jsonl']\ntasks = '{kit}/golden.jsonl'\nsandboxed = true\n{variants}"),
    );
    for variant in ["baseline", "v1"] {
        scratch.write(
            &format!("single-loop/runs/{variant}/results.jsonl"),
            std::fs::read(format!("{kit}/fold/{variant}/results.jsonl")).unwrap(),
        );
    }
    crate::support::assert_has(
        &scratch.ok("plan"),
        &["unclear", "rerun t01 on both sides with your own runner"],
    );
    scratch.ok("decide v1 keep");
    crate::support::assert_has(
        &scratch.ok("try v2 --yes"),
        &["v2 (fold:account) against v1: worse"],
    );
}
