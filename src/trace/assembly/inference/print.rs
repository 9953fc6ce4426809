//! What the first pass keeps of a model call's content: hashes, whose size does not grow with the history's.

use std::sync::Arc;

use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::setup::Setup;
use crate::recording::{Message, Speaker, ToolCall};
use crate::trace::assembly::record::{Name, hash};
use crate::trace::vocabulary::Content;

/// A brief is looked for in this many of a call's longest arguments.
const MOST_BRIEFS: usize = 3;
/// A tool call keeps this many of the arguments that may name an agent.
const MOST_ARGUMENTS: usize = 8;
/// The arguments by which one tool reaches any of several agents, without their underscores.
const AGENT_ARGUMENTS: [&str; 16] = [
    "agent",
    "agentname",
    "agentid",
    "agenttype",
    "toagent",
    "targetagent",
    "nextagent",
    "subagent",
    "subagenttype",
    "specialist",
    "specialistname",
    "expert",
    "assistant",
    "worker",
    "team",
    "department",
];

/// The content of one model call, as hashes. Zero stands for none.
pub struct CallPrint {
    pub setup: Arc<Setup>,
    /// The history up to the last reply in it. Another call left it so, if this one continues that.
    pub continues: Option<Mark>,
    /// The history with this call's own reply.
    pub leaves: Option<Mark>,
    /// The first and the last message in the user's role.
    pub asked: [u64; 2],
    /// Whether such a message came after the last reply.
    pub follows_user: bool,
    /// The text of its reply.
    pub answer: u64,
    /// The tool results that came after the last reply.
    pub results: Box<[ResultPrint]>,
    pub requests: Box<[Request]>,
}

/// A place in a conversation.
#[derive(Clone, Copy)]
pub struct Mark {
    /// Every message so far.
    pub whole: u64,
    /// The user's last message and the last reply, which are all that is left where an app trims its history.
    pub recent: u64,
}

pub struct ResultPrint {
    pub call: u64,
    pub text: u64,
    pub is_error: bool,
}

/// A tool call in a model's reply.
pub struct Request {
    pub id: u64,
    pub tool: Name,
    pub arguments: Box<[Argument]>,
    /// What the first message of a run that it started may be.
    pub briefs: [u64; MOST_BRIEFS + 1],
}

/// An argument whose value may be the name of the agent that a call is for.
pub struct Argument {
    pub key: u64,
    pub value: Name,
    /// Its key speaks of an agent. Otherwise its value is one lower-case word, as many other values are.
    pub is_agent: bool,
}

/// The tool by which a run was reached, and the agent that an argument named.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Route {
    tool: Name,
    agent: Option<Name>,
}

/// Follows a history, and knows the mark of its last reply.
#[derive(Default)]
struct Marker {
    whole: u64,
    last_asked: u64,
    /// The user's last message and the reply so far. Some APIs split one reply into several messages.
    reply: Option<u64>,
    mark: Option<Mark>,
}

impl Marker {
    fn add(&mut self, message: &Message) {
        let text = message.text.reveal().trim();
        match message.speaker {
            Speaker::Assistant => {
                let calls = message
                    .calls
                    .iter()
                    .flat_map(|call| [&*call.id, &*call.name]);
                let mut recent = self.reply.unwrap_or(self.last_asked);
                // An app may leave out of its history what the model said beside its tool calls.
                let said = message.calls.is_empty().then_some(text);
                for part in said
                    .into_iter()
                    .chain(calls)
                    .filter(|part| !part.is_empty())
                {
                    recent = xxh3_64_with_seed(part.as_bytes(), recent);
                }
                self.reply = Some(recent);
                self.mark = Some(Mark {
                    whole: mixed(self.whole, recent),
                    recent,
                });
            }
            speaker => {
                if let Some(recent) = self.reply.take() {
                    self.whole = mixed(self.whole, recent);
                }
                if speaker == Speaker::User {
                    self.last_asked = hash(text);
                }
            }
        }
    }
}

/// One hash of two.
pub fn mixed(first: u64, second: u64) -> u64 {
    xxh3_64_with_seed(&second.to_le_bytes(), first).max(1)
}

/// The hash of a text, which is the same for any spelling of one JSON object.
fn text_hash(text: &str) -> u64 {
    let text = text.trim();
    if text.starts_with('{')
        && let Ok(object) = serde_json::from_str::<Value>(text)
    {
        return hash(&object.to_string());
    }
    hash(text)
}

impl CallPrint {
    /// `None` where neither the request nor the reply was recorded.
    pub fn of(
        content: &Content,
        setup: Arc<Setup>,
        number: &mut impl FnMut(&str) -> Name,
    ) -> Option<Self> {
        if content.system.is_none() && content.history.is_empty() {
            return None;
        }
        let mut marker = Marker::default();
        for message in &content.history {
            marker.add(message);
        }
        let continues = marker.mark;
        let leaves = content.reply.as_ref().and_then(|reply| {
            marker.add(reply);
            marker.mark
        });
        let history = content.history.iter();
        let since_reply = history
            .clone()
            .rev()
            .take_while(|message| message.speaker != Speaker::Assistant);
        let mut asked = history.filter(|message| message.speaker == Speaker::User);
        let first = asked.next();
        let calls = content.reply.iter().flat_map(|reply| &reply.calls);
        let hash_of = |message: &Message| text_hash(message.text.reveal());
        Some(CallPrint {
            setup,
            continues,
            leaves,
            asked: [first, asked.next_back().or(first)]
                .map(|said| said.map_or(0, |own| hash_of(own))),
            follows_user: since_reply.clone().any(|own| own.speaker == Speaker::User),
            answer: content.reply.as_ref().map_or(0, hash_of),
            results: since_reply
                .filter(|message| message.speaker == Speaker::Tool)
                .map(|message| ResultPrint::of(message))
                .collect(),
            requests: calls.map(|call| Request::of(call, number)).collect(),
        })
    }

    /// The result that this call was given for a request of the call before it.
    pub fn result_of(&self, request: &Request) -> Option<&ResultPrint> {
        self.results.iter().find(|result| result.call == request.id)
    }
}

impl ResultPrint {
    fn of(message: &Message) -> Self {
        let text = message.text.reveal();
        ResultPrint {
            call: hash(&message.answers),
            text: text_hash(text),
            is_error: text.starts_with("Error:"),
        }
    }
}

impl Request {
    pub fn route(&self) -> Route {
        let agent = self.arguments.iter().find(|argument| argument.is_agent);
        Route {
            tool: self.tool,
            agent: agent.map(|argument| argument.value),
        }
    }

    fn of(call: &ToolCall, number: &mut impl FnMut(&str) -> Name) -> Self {
        let arguments = call.arguments.reveal();
        let fields = arguments.as_object().into_iter().flatten();
        let mut texts: Vec<_> = fields
            .filter_map(|(key, value)| Some((key.as_str(), value.as_str()?)))
            .collect();
        let possible_names = texts
            .iter()
            .filter_map(|(key, text)| Argument::of(key, text, number))
            .take(MOST_ARGUMENTS)
            .collect();
        texts.sort_by_key(|(_, text)| std::cmp::Reverse(text.len()));
        let mut briefs = [0; MOST_BRIEFS + 1];
        briefs[MOST_BRIEFS] = hash(&arguments.to_string());
        for (brief, (_, text)) in briefs[..MOST_BRIEFS].iter_mut().zip(texts) {
            *brief = text_hash(text);
        }
        Request {
            id: hash(&call.id),
            tool: number(&call.name),
            arguments: possible_names,
            briefs,
        }
    }
}

impl Argument {
    fn of(key: &str, text: &str, number: &mut impl FnMut(&str) -> Name) -> Option<Self> {
        let bare_key = || {
            key.bytes()
                .filter(|byte| *byte != b'_')
                .map(|byte| byte.to_ascii_lowercase())
        };
        let has_agent_key = AGENT_ARGUMENTS
            .iter()
            .any(|known| known.bytes().eq(bare_key()));
        let is_agent = has_agent_key && is_name(text);
        (is_agent || is_word(text)).then(|| Argument {
            key: hash(key),
            value: number(text),
            is_agent,
        })
    }
}

/// Whether it is a few words, and no sentence, address or number that a model copied from a customer.
fn is_name(text: &str) -> bool {
    let is_plain = text
        .chars()
        .all(|c| c.is_alphanumeric() || "_- ".contains(c));
    let digits = text.bytes().filter(u8::is_ascii_digit).count();
    is_plain && (1..=48).contains(&text.len()) && digits <= 2 && text.split(' ').count() <= 4
}

fn is_word(text: &str) -> bool {
    (3..=32).contains(&text.len())
        && text
            .bytes()
            .all(|byte| byte.is_ascii_lowercase() || b"_-".contains(&byte))
}
