//! What the traced app is built with: its language, its framework and its model vendor's API.
//!
//! Only the sampled spans are asked. Each may give a clue, and the answer with the most clues wins.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::container::Format;
use super::container::span::Span;
use super::source::value::node::Node;
use crate::pattern::pattern;

/// What an app is built with. `None` is unknown, or none of those that are listed here.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stack {
    pub language: Option<Language>,
    pub framework: Option<Framework>,
    pub api: Option<ModelApi>,
}

/// The language of an app.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Language {
    Python,
    /// Traces cannot tell it from JavaScript.
    TypeScript,
}

/// The library that runs an app's agents.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Framework {
    OpenaiAgents,
    /// It includes LangChain, whose agents run on it.
    Langgraph,
    PydanticAi,
    VercelAi,
    Mastra,
    GoogleAdk,
}

/// The API through which an app calls its models, which decides how a tool is described.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ModelApi {
    OpenaiChat,
    OpenaiResponses,
    Anthropic,
    Gemini,
    Bedrock,
}

impl Framework {
    /// Its name in a sentence.
    pub fn title(self) -> &'static str {
        match self {
            Framework::OpenaiAgents => "the OpenAI Agents SDK",
            Framework::Langgraph => "LangGraph",
            Framework::PydanticAi => "Pydantic AI",
            Framework::VercelAi => "the Vercel AI SDK",
            Framework::Mastra => "Mastra",
            Framework::GoogleAdk => "Google ADK",
        }
    }

    /// Its language, if it exists in one alone.
    pub fn only_language(self) -> Option<Language> {
        match self {
            Framework::PydanticAi => Some(Language::Python),
            Framework::VercelAi | Framework::Mastra => Some(Language::TypeScript),
            Framework::OpenaiAgents | Framework::Langgraph | Framework::GoogleAdk => None,
        }
    }
}

impl ModelApi {
    /// Its name in a sentence.
    pub fn title(self) -> &'static str {
        match self {
            ModelApi::OpenaiChat => "OpenAI's Chat Completions API",
            ModelApi::OpenaiResponses => "OpenAI's Responses API",
            ModelApi::Anthropic => "Anthropic's Messages API",
            ModelApi::Gemini => "the Gemini API",
            ModelApi::Bedrock => "Bedrock's Converse API",
        }
    }
}

/// How many spans gave each answer.
#[derive(Default)]
pub(super) struct Clues {
    /// `None` counts the spans that name a language which is not listed.
    languages: BTreeMap<Option<Language>, u64>,
    frameworks: BTreeMap<Framework, u64>,
    apis: BTreeMap<ModelApi, u64>,
}

impl Clues {
    pub fn note(&mut self, span: &Span) {
        if let Some(name) = language_name(span) {
            *self.languages.entry(language_called(name)).or_default() += 1;
        }
        if let Some(framework) = framework(span) {
            *self.frameworks.entry(framework).or_default() += 1;
        }
        if let Some(api) = api(span) {
            *self.apis.entry(api).or_default() += 1;
        }
    }

    pub fn add(&mut self, other: Clues) {
        add_counts(&mut self.languages, other.languages);
        add_counts(&mut self.frameworks, other.frameworks);
        add_counts(&mut self.apis, other.apis);
    }

    /// The stack that the clues point to, in files of these formats.
    pub fn stack(&self, mut formats: impl Iterator<Item = Format>) -> Stack {
        let of_format = formats.find_map(|format| match format {
            Format::OpenaiAgents => Some(Framework::OpenaiAgents),
            Format::Mastra => Some(Framework::Mastra),
            _ => None,
        });
        let framework = of_format.or(commonest(&self.frameworks));
        let language = match commonest(&self.languages) {
            Some(named) => named,
            None => framework.and_then(Framework::only_language),
        };
        Stack {
            language,
            framework,
            api: commonest(&self.apis),
        }
    }
}

fn add_counts<T: Ord>(counts: &mut BTreeMap<T, u64>, more: BTreeMap<T, u64>) {
    for (answer, count) in more {
        *counts.entry(answer).or_default() += count;
    }
}

fn commonest<T: Copy>(counts: &BTreeMap<T, u64>) -> Option<T> {
    let (answer, _) = counts.iter().max_by_key(|(_, count)| **count)?;
    Some(*answer)
}

/// The value of a key among a span's attributes, or in its row or resource.
fn field<'a>(span: &Span<'a>, key: &str) -> Option<Node<'a>> {
    let around = span.surroundings.into_iter().flatten();
    let mut fields = span.attributes.iter().chain(around);
    let (_, value) = fields.find(|(own, value)| *own == key && !value.is_null())?;
    Some(*value)
}

/// A value in a span's metadata, where Langfuse keeps the resource and the scope, and LangChain its own notes.
fn in_metadata<'a>(span: &Span<'a>, key: &str) -> Option<Node<'a>> {
    field(span, "metadata")?.find(key)
}

/// The name of the library that made a span, wherever its format puts that.
fn scope_name<'a>(span: &Span<'a>) -> &'a str {
    let described = field(span, "scope").or_else(|| in_metadata(span, "scope"));
    let name = field(span, "otel.scope.name")
        .or_else(|| field(span, "ScopeName"))
        .or(described.map(|scope| scope.get("name")));
    name.map_or(span.scope, Node::text)
}

fn language_name<'a>(span: &Span<'a>) -> Option<&'a str> {
    const KEY: &str = "telemetry.sdk.language";
    let in_langfuse = || in_metadata(span, "resourceAttributes")?.find(KEY);
    if let Some(language) = field(span, KEY).or_else(in_langfuse) {
        return Some(language.text());
    }
    if field(span, "span_data").is_some() {
        // The OpenAI Agents SDK writes a time as its language does: with Z, or with +00:00.
        let is_javascript = field(span, "started_at")?.text().ends_with('Z');
        return Some(if is_javascript { "nodejs" } else { "python" });
    }
    let langsmith_sdk = field(span, "extra")?.get("runtime").get("sdk");
    langsmith_sdk.text().strip_prefix("langsmith-")
}

fn language_called(name: &str) -> Option<Language> {
    match name {
        "python" | "py" => Some(Language::Python),
        "nodejs" | "webjs" | "js" => Some(Language::TypeScript),
        _ => None,
    }
}

/// How a framework shows in a span.
struct Marks {
    framework: Framework,
    /// Parts of the name of the library that made the span.
    in_scope: &'static [&'static str],
    /// The starts of attributes' keys.
    keys: &'static [&'static str],
}

/// Mastra stands before the Vercel AI SDK, which it is built on.
const MARKS: [Marks; 6] = [
    Marks {
        framework: Framework::Mastra,
        in_scope: &["mastra"],
        keys: &["mastra."],
    },
    Marks {
        framework: Framework::OpenaiAgents,
        in_scope: &["openai_agents", "openai-agents"],
        keys: &["openai_agents."],
    },
    Marks {
        framework: Framework::Langgraph,
        in_scope: &["langchain", "langgraph"],
        keys: &[
            "langgraph.",
            "metadata.langgraph_",
            "langsmith.metadata.langgraph_",
        ],
    },
    Marks {
        framework: Framework::PydanticAi,
        in_scope: &["pydantic-ai", "pydantic_ai"],
        keys: &["pydantic_ai."],
    },
    Marks {
        framework: Framework::GoogleAdk,
        in_scope: &["gcp.vertex.agent", "google_adk"],
        keys: &["gcp.vertex.agent."],
    },
    Marks {
        framework: Framework::VercelAi,
        in_scope: &["ai-sdk"],
        keys: &["ai.operationId", "ai.settings.", "ai.telemetry."],
    },
];

fn framework(span: &Span) -> Option<Framework> {
    let scope = scope_name(span);
    for marks in &MARKS {
        let is_marked = |key: &str| marks.keys.iter().any(|start| key.starts_with(start));
        if marks.in_scope.iter().any(|part| scope.contains(part))
            || span.attributes.iter().any(|(key, _)| is_marked(key))
        {
            return Some(marks.framework);
        }
    }
    // The Vercel AI SDK calls its tracer `ai` up to version 6, and `gen_ai` since.
    if matches!(scope, "ai" | "gen_ai") {
        return Some(Framework::VercelAi);
    }
    in_metadata(span, "langgraph_node").map(|_| Framework::Langgraph)
}

const PROVIDER_KEYS: [&str; 6] = [
    "gen_ai.provider.name",
    "gen_ai.system",
    "llm.provider",
    "llm.system",
    "ai.model.provider",
    "provider",
];

fn api(span: &Span) -> Option<ModelApi> {
    if let Some(data) = field(span, "span_data") {
        return match data.get("type").text() {
            "response" => Some(ModelApi::OpenaiResponses),
            "generation" => Some(ModelApi::OpenaiChat),
            _ => None,
        };
    }
    let of_langchain = field(span, "metadata").map(|metadata| metadata.get("ls_provider"));
    let providers = PROVIDER_KEYS.iter().filter_map(|key| field(span, key));
    let mut providers = providers.chain(of_langchain);
    match providers.find_map(|provider| api_of_provider(provider.name())) {
        Some(ModelApi::OpenaiChat) => openai_api(span),
        api => api,
    }
}

fn api_of_provider(name: &str) -> Option<ModelApi> {
    let name = name.to_ascii_lowercase();
    let has = |part: &str| name.contains(part);
    if has("bedrock") {
        Some(ModelApi::Bedrock)
    } else if has("anthropic") {
        Some(ModelApi::Anthropic)
    } else if name.ends_with(".responses") {
        Some(ModelApi::OpenaiResponses)
    } else if has("openai") {
        Some(ModelApi::OpenaiChat)
    } else if has("gemini") || has("google") || has("vertex_ai") || has("vertexai") {
        Some(ModelApi::Gemini)
    } else {
        None
    }
}

/// Which of OpenAI's two APIs a span called, by its reply's id. Some spans name the provider and call no model.
fn openai_api(span: &Span) -> Option<ModelApi> {
    let response_id = pattern!(r"\bresp_[0-9a-f]{16}");
    let mut replies = ["gen_ai.response.id", "ai.response.id", "output.value"]
        .iter()
        .filter_map(|key| field(span, key)?.undecoded());
    if replies.any(|reply| response_id.is_match(reply)) {
        return Some(ModelApi::OpenaiResponses);
    }
    let is_not_a_model_call = field(span, "openinference.span.kind")
        .is_some_and(|kind| !kind.text().eq_ignore_ascii_case("llm"));
    (!is_not_a_model_call).then_some(ModelApi::OpenaiChat)
}
