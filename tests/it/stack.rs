//! An app's language, framework and model API, from its traces.

use std::path::Path;

use onefold::audit::Study;
use onefold::trace::{self, Framework, Language, ModelApi, ReadOptions, Stack};

fn stack_of(fixture: &str) -> Stack {
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures");
    let path = fixtures.join(format!("{fixture}.jsonl.gz"));
    let traffic = trace::read(&[path], &ReadOptions::default(), &|_, _| {}).unwrap();
    Study::of(&traffic).unwrap().stack()
}

#[test]
fn real_exports_tell_their_language_framework_and_api() {
    use {Framework::*, Language::*, ModelApi::*};
    for (fixture, language, framework, api) in [
        (
            "traces/openai-agents-native",
            Python,
            OpenaiAgents,
            Some(OpenaiResponses),
        ),
        (
            "traces/pydantic-ai-otlp",
            Python,
            PydanticAi,
            Some(OpenaiChat),
        ),
        (
            "traces/google-adk-otlp",
            Python,
            GoogleAdk,
            Some(OpenaiChat),
        ),
        (
            "containers/openai-agents-js",
            TypeScript,
            OpenaiAgents,
            Some(OpenaiChat),
        ),
        ("containers/mastra", TypeScript, Mastra, None),
        ("containers/mastra-otlp", TypeScript, Mastra, None),
    ] {
        let expected = Stack {
            language: Some(language),
            framework: Some(framework),
            api,
        };
        assert_eq!(stack_of(fixture), expected, "{fixture}");
    }
}

#[test]
fn a_proxys_log_names_no_language_and_no_framework() {
    let stack = stack_of("containers/litellm");
    assert_eq!((stack.language, stack.framework), (None, None));
}
