use serde_json::json;

use super::*;
use crate::agent::system::{Returns, fill_slots};
use crate::forecast::Weighted;
use crate::recording::{Turn, Via};
use crate::rehearsal::calls::Matcher;
use crate::rehearsal::cases::Cases;
use crate::rehearsal::samples::{MAIN, call, conversation, rebuilt, turn};
use crate::words::one_line;

/// Rules that come twice, with lines about one customer in any of the gaps.
fn prompt_for(customer: usize, random: &mut fastrand::Rng) -> String {
    let mut prompt = String::new();
    for rule in [
        "Be brief.",
        "Never guess. Ask first.",
        "Be brief.",
        "- Check the order.",
    ] {
        for line in 0..random.usize(0..3) {
            let end = random.choice(["\n", "\n\n", " "]).unwrap();
            prompt += &format!("The caller is secret{customer}x{line}0 of Leeds.{end}");
        }
        prompt += &format!("\n{rule}\n");
    }
    prompt
}

#[test]
fn a_prompt_is_filled_from_its_own_conversation_alone() {
    for seed in 0..100 {
        let mut random = fastrand::Rng::with_seed(seed);
        let prompts =
            Vec::from_iter((0..random.usize(1..6)).map(|own| prompt_for(own, &mut random)));
        let all = Vec::from_iter(
            prompts
                .iter()
                .map(|prompt| conversation(prompt, vec![turn("Hi.", vec![], "Hello.")])),
        );
        let rebuilt = rebuilt(&all);
        let filled = |values| {
            fill_slots(
                &rebuilt.templates[0].text,
                rebuilt.system.declaration(),
                &values,
            )
        };
        for (prompt, recording) in prompts.iter().zip(&all) {
            let own = filled(rebuilt.slot_values(recording, 0));
            assert_eq!(one_line(own.trim()), one_line(prompt.trim()), "seed {seed}");
        }
        let empty = filled(Map::new());
        assert!(
            empty.contains("Never guess.") && !empty.contains("secret"),
            "seed {seed}"
        );
    }
}

/// A turn in which each agent comes after the one before it.
fn chain(later: &[(&str, Via)]) -> Turn {
    let mut turn = turn("Hi.", vec![], "Hello.");
    for (before, (agent, via)) in later.iter().enumerate() {
        turn.runs.push(Run {
            agent: Some(agent.to_string()),
            via: *via,
            caller: (*via != Via::Sequence).then_some(before),
            ..Run::default()
        });
    }
    turn
}

fn played(all: &[Recording], system: &System) -> Vec<usize> {
    let sample = Vec::from_iter(all.iter().map(|recording| Weighted {
        recording,
        weight: 1.0,
    }));
    let cases = Cases::choose(&sample, MAIN, Matcher(system.declaration()), 10);
    cases.chosen.iter().map(|case| case.conversation).collect()
}

#[test]
fn a_supervisor_speaks_last() {
    let returning = [("maths", Via::Handoff), (MAIN, Via::Sequence)];
    let all = [&returning[..], &returning, &returning[..1]]
        .map(|later| conversation("Help.", vec![chain(later)]));
    let system = rebuilt(&all).system;
    assert_eq!(system.declaration().returns, Some(Returns::Answer));
    assert_eq!(played(&all, &system), [0, 1]);
}

#[test]
fn the_rarest_route_of_a_circle_is_left_out_with_its_turns() {
    let usual = [("orders", Via::Tool), ("billing", Via::Tool)];
    let rare = [("billing", Via::Tool), ("orders", Via::Tool)];
    let all = [usual, usual, rare].map(|later| conversation("Help.", vec![chain(&later)]));
    assert_eq!(played(&all, &rebuilt(&all).system), [0, 1]);
}

#[test]
fn a_tool_is_guessed_to_write_unless_its_name_reads() {
    let calls = ["report_battery", "get_ride"].map(|tool| call(tool, json!({}), "done"));
    let all = [conversation(
        "Help.",
        vec![turn("Hi.", calls.into(), "Hello.")],
    )];
    assert_eq!(rebuilt(&all).guessed_writes.unwrap(), ["report_battery"]);
}
