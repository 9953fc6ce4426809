//! The only sentences that an edit may remove: a bare route, and a bare name.
//!
//! Each pattern spans a whole sentence, and has room for no word of the author's own but a name. So a sentence with a
//! condition, a number, a limit or a topic matches none, and nor does one in another language.

use crate::audit::wording::{Line, Name};
use crate::pattern::pattern;
use crate::words::one_line;

/// The sentence without its emphasis and full stop, and with `@` for each of `agents`.
pub fn shape(sentence: &str, agents: &[&str], names: &[Name]) -> String {
    let mut shape = String::new();
    let mut copied = 0;
    let own_text = |text: &str| text.replace('@', " at ");
    for mention in Line::new(sentence).mentions(names) {
        if agents.contains(&mention.agent) {
            shape += &own_text(&sentence[copied..mention.bytes.0]);
            shape.push('@');
            copied = mention.bytes.1;
        }
    }
    shape += &own_text(&sentence[copied..]);
    let shape = one_line(&shape.replace(['*', '`'], "").replace('’', "'"));
    let agent = pattern!(
        r"(?ix) (?:\b(?:the|an?|our)\ )? (?:\b(?:ask|transfer_to)_)? @
          (?<role>[\ _]?(?:agent|specialist|subagent|team|expert|assistant|bot|clerk)\b)?"
    );
    let shape = agent.replace_all(&shape, |found: &regex::Captures| {
        // "Use the refunds" and "You are the admin" may not mean an agent at all.
        let has_article = found[0]
            .split('@')
            .next()
            .is_some_and(|lead| lead.contains(' '));
        if has_article && found.name("role").is_none() {
            found[0].to_owned()
        } else {
            "@".to_owned()
        }
    });
    shape.trim().trim_end_matches(['.', '!']).to_owned()
}

/// Whether it does nothing but send work to some of `agents`, or say which of them comes first.
pub fn is_route(sentence: &str, agents: &[&str], names: &[Name]) -> bool {
    pattern!(
        r"(?ix) ^(?:always\ )? (?:
            (?:ask|call|consult|use)\ @
            (?: (?:\ before|\ (?:only\ )?after|(?:\ first)?,?\ then)\ (?:(?:ask|call|consult)(?:ing)?\ )?@ )?
          | (?:send|route|transfer|hand|pass|forward|delegate)
            (?:\ (?:it|the\ (?:user|customer|request|conversation)))? (?:\ (?:off|over|back))? \ to\ @
        )$"
    )
    .is_match(&shape(sentence, agents, names))
}

/// Whether it does nothing but forbid a router to answer anything at all.
pub fn is_ban_on_answering(sentence: &str) -> bool {
    pattern!(
        r"(?ix) ^(?:you\ (?:must\ |should\ )?)? (?:
            (?:never|do\ not|don't|not)\ (?:answer|handle)
            \ (?:anything|(?:a\ |any\ )?(?:question|request)s?)\ (?:yourself|directly|on\ your\ own)
          | only\ (?:route|delegate)(?:\ requests)?
          | your\ only\ job\ is\ to\ (?:route|delegate)(?:\ requests)?
          | always\ (?:route|delegate)\ (?:every\ request|all\ requests)
        )$"
    )
    .is_match(&shape(sentence, &[], &[]))
}

/// Whether it does nothing but send work to whichever specialist fits.
pub fn is_route_to_anyone(sentence: &str) -> bool {
    pattern!(
        r"(?ix) ^(?:always\ )? (?:send|route|transfer|hand|pass|forward|delegate)
          (?:\ (?:it|the\ (?:user|customer|request|conversation)))? (?:\ (?:off|over))?
          \ to\ (?:an?|the\ (?:right|best|relevant|appropriate))\ (?:specialist|subagent)$"
    )
    .is_match(&shape(sentence, &[], &[]))
}

/// Whether it does nothing but say what the agent `own` is called.
pub fn is_name(sentence: &str, own: &str) -> bool {
    pattern!(
        r"(?x) ^(?:
            (?i:you\ are|you're)\ (?:\p{Lu}\p{Ll}+,\ )?@
          | (?i:your\ name\ is|introduce\ yourself\ as)\ (?:\p{Lu}\p{Ll}+|@)
        )$"
    )
    .is_match(&shape(sentence, &[own], &[Name::new(own)]))
}
