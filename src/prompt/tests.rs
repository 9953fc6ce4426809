//! No edit loses a rule.

use super::specialist::joined;
use super::*;
use crate::audit::profile::Prompt;

const ALL: [&str; 3] = ["refunds", "rides", "desk"];
const BARE: [&str; 10] = [
    "When done, transfer back to the desk",
    "Ask refunds",
    "Transfer the customer to the refunds team",
    "Hand off to `refunds`",
    "Always ask rides before refunds",
    "Never answer a question yourself",
    "You are Penny, the refunds specialist",
    "You are a refunds clerk",
    "Your name is Penny",
    "Introduce yourself as Penny",
];
const RULES: [&str; 12] = [
    "with a limit of 50 euros per ride",
    "about medicine",
    "medical",
    "if the rider is a minor",
    "on Sundays",
    "50",
    "€",
    "never",
    "Only",
    "nur bis fünfzig Euro",
    "только по будням",
    "金额不得超过五十元",
];

/// What each kind of change makes of a prompt.
fn every_edit(text: &str) -> [Edited; 4] {
    let prompt = Prompt::of("prompt.md".into(), text);
    let going = ["refunds", "rides"];
    [
        without_agents(&prompt, &going, &ALL),
        after_merge(&prompt, &going, "both", &ALL),
        procedure(&prompt, "refunds", &["rides", "desk"], &["desk"], &ALL),
        without_persona(&prompt, "refunds"),
    ]
}

#[test]
fn a_bare_route_or_name_goes() {
    for bare in BARE {
        let edits = every_edit(&format!("{bare}. Be brief."));
        assert!(
            edits.iter().any(|edited| edited.text == "Be brief."),
            "{bare}"
        );
    }
}

#[test]
fn a_rule_joined_to_any_route_or_persona_is_never_lost() {
    let mut random = fastrand::Rng::with_seed(12);
    for _ in 0..1_000 {
        let rule = RULES[random.usize(..RULES.len())];
        let mut words: Vec<_> = BARE[random.usize(..BARE.len())].split(' ').collect();
        let joint = ["", ", ", "; ", ": ", "— ", "and ", "\n"][random.usize(..7)];
        let joined = format!("{joint}{rule}");
        words.insert(random.usize(..=words.len()), &joined);
        let marker = ["", "- ", "1. ", "Be brief. "][random.usize(..4)];
        let text = format!("{marker}{}.", words.join(" "));
        for edited in every_edit(&text) {
            assert!(
                edited.text.contains(rule),
                "{text:?} became {:?}",
                edited.text
            );
        }
    }
}

#[test]
fn a_sentence_that_says_more_stays_and_is_listed() {
    for text in [
        "Never answer medical questions yourself.",
        "You are a refunds clerk with a limit of 50 euros per ride.",
        "You are Penny, and you speak only French.",
        "Greet minors by asking for a parent.",
        "Send chargebacks to the refunds agent.",
        "- refunds: sums under fifty euros.",
        "For medical topics:\n\n- Never answer a question yourself.",
        "## Medicine\nNever answer a question yourself.",
        "If it is about a drug, take care. Never answer a question yourself.",
        "Leite Beträge über fünfzig Euro an refunds weiter.",
        "超过五十元请转给refunds处理。",
        "Du bist Penny und erstattest höchstens fünfzig Euro pro Fahrt.",
    ] {
        let [fold, _, procedure, as_tool] = every_edit(text);
        assert_eq!([&fold.text, &procedure.text, &as_tool.text], [text; 3]);
        assert!(fold.notes.len() + procedure.notes.len() > 0, "{text}");
    }
}

#[test]
fn a_merge_keeps_a_line_that_two_prompts_have_and_a_word_that_is_no_agent() {
    let texts = [
        "For refunds:\n- Ask for an id.",
        "For rides:\n- Ask for an id.",
    ];
    assert_eq!(joined(&texts.map(String::from)), texts.join("\n\n"));
    let rule = "Never use refunds older than a year.";
    assert_eq!(every_edit(rule)[1].text, rule);
    assert!(is_procedure("Never give medical advice."));
}

#[test]
fn a_return_to_the_main_agent_goes_and_its_condition_stays() {
    let back = "go back to your general instructions";
    for (text, expected) in [
        (
            "Pay it. When done, return to the Desk Agent.",
            "Pay it.".into(),
        ),
        (
            "Over 50 euros, transfer back to desk.",
            format!("Over 50 euros, {back}."),
        ),
        (
            "Ask for an id; otherwise return to Desk when done.",
            format!("Ask for an id; otherwise {back} when done."),
        ),
        (
            "Go on (to rides if late, else Desk).",
            format!("Go on (to rides if late, else {back})."),
        ),
        (
            "For drugs:\n- Call `transfer_to_desk`.",
            "For drugs:\n- Go back to your general instructions.".into(),
        ),
    ] {
        assert_eq!(every_edit(text)[2].text, expected);
    }
    for text in [
        "Never transfer back to the desk.",
        "Tell them to fetch the key and return to the desk.",
        "Return to the desk with the key.",
    ] {
        assert_eq!(every_edit(text)[2].text, text);
    }
}

#[test]
fn steps_stay_together_and_close_up_unless_one_is_cited() {
    let steps = "1. Ask rides.\n2. Pay it.\n   1. Be quick.\n3. Say so.";
    assert_eq!(
        every_edit(steps)[2].text,
        "1. Pay it.\n   1. Be quick.\n2. Say so."
    );
    assert!(
        every_edit(&format!("{steps} Redo step 2."))[2]
            .text
            .starts_with("2. Pay it.")
    );
    let steps = "1. Look.\nBe sure.\n2. Use {{varies}}.\nBe kind.\n3. Say so.";
    assert!(inlined("Help.", "refunds", steps).ends_with(steps));
    assert!(inlined(steps, "refunds", "Pay it.").ends_with(steps));
}

#[test]
fn a_line_that_the_main_prompt_has_only_for_one_case_stays() {
    let of = |text| Prompt::of(String::new(), text);
    let own = of("Pay it.\nAsk for an id.\n");
    let rest = |heir| without_shared(&own, &of(heir)).0.text();
    assert_eq!(rest("Ask for an id."), "Pay it.\n");
    assert_eq!(rest("For rides:\nAsk for an id."), own.text());
    let limit = of("Pay it.\nYour limit is {{varies}}.\n");
    assert_eq!(
        without_shared(&limit, &of("Your limit is {{varies}}."))
            .0
            .text(),
        limit.text()
    );
}

#[test]
fn a_prompt_that_still_speaks_of_handoffs_is_told_that_nobody_is_left() {
    let folded = |text| after_fold(&Prompt::of(String::new(), text), &ALL, &ALL).text;
    let told = saying_nobody_is_left(&folded("If it is clear, hand off at once."));
    assert!(
        told.starts_with("If it is clear, hand off at once.") && told.contains("No other AI agent")
    );
    let plain = folded("Transfer the money at once.");
    assert_eq!(saying_nobody_is_left(&plain), plain);
}
