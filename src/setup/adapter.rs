//! The adapter to write: its language, its framework's recipe, and the agent that it imports.

use std::path::Path;

use anyhow::{Result, bail};
use serde::Serialize;

use crate::pattern::pattern;
use crate::trace::{Framework, Language};

/// An adapter with one framework's tracing and history filled in.
pub struct Recipe {
    pub framework: Framework,
    language: Language,
    template: &'static str,
    /// What it imports beside the framework.
    packages: &'static str,
}

const RECIPES: [Recipe; 7] = [
    Recipe {
        framework: Framework::OpenaiAgents,
        language: Language::Python,
        template: "init/recipes/openai-agents.py",
        packages: "openinference-instrumentation-openai-agents",
    },
    Recipe {
        framework: Framework::Langgraph,
        language: Language::Python,
        template: "init/recipes/langgraph.py",
        packages: "openinference-instrumentation-langchain",
    },
    Recipe {
        framework: Framework::PydanticAi,
        language: Language::Python,
        template: "init/recipes/pydantic-ai.py",
        packages: "",
    },
    Recipe {
        framework: Framework::OpenaiAgents,
        language: Language::TypeScript,
        template: "init/recipes/openai-agents.mjs",
        packages: "@opentelemetry/sdk-node @arizeai/openinference-instrumentation-openai-agents",
    },
    Recipe {
        framework: Framework::Langgraph,
        language: Language::TypeScript,
        template: "init/recipes/langgraph.mjs",
        packages: "@opentelemetry/sdk-node @arizeai/openinference-instrumentation-langchain",
    },
    Recipe {
        framework: Framework::VercelAi,
        language: Language::TypeScript,
        template: "init/recipes/vercel-ai.mjs",
        packages: "@opentelemetry/sdk-node @ai-sdk/otel",
    },
    Recipe {
        framework: Framework::Mastra,
        language: Language::TypeScript,
        template: "init/recipes/mastra.mjs",
        // Mastra's exporter accepts no later one.
        packages: "@mastra/observability @mastra/otel-exporter \
                   @opentelemetry/exporter-trace-otlp-proto@0.223",
    },
];

impl Recipe {
    /// The command that installs what the adapter imports.
    pub fn install_command(&self) -> String {
        let installer = match self.language {
            Language::Python => {
                "pip install opentelemetry-sdk opentelemetry-exporter-otlp-proto-http"
            }
            Language::TypeScript => "npm install --save-dev",
        };
        format!("{installer} {}", self.packages).trim_end().into()
    }
}

/// The adapter for one app.
pub struct Adapter {
    pub language: Language,
    /// Without one, the user writes the function that calls the app.
    pub recipe: Option<&'static Recipe>,
}

impl Adapter {
    /// Where the language is unknown, the framework or else the project's folder decides it.
    pub fn choose(language: Option<Language>, framework: Option<Framework>, root: &Path) -> Self {
        let of_framework = framework.and_then(Framework::only_language);
        let language = language
            .or(of_framework)
            .unwrap_or_else(|| language_in(root));
        let fits = |own: &&Recipe| own.language == language && Some(own.framework) == framework;
        Adapter {
            language,
            recipe: RECIPES.iter().find(fits),
        }
    }

    pub fn file(&self) -> &'static str {
        match self.language {
            Language::Python => "adapter.py",
            Language::TypeScript => "adapter.mjs",
        }
    }

    pub fn template(&self) -> String {
        match self.recipe {
            Some(recipe) => recipe.template.into(),
            None => format!("init/{}", self.file()),
        }
    }

    /// The command that starts it, with the project's own Python if it has one.
    pub fn command(&self, root: &Path) -> [&'static str; 2] {
        let mut pythons = [".venv/bin/python", "venv/bin/python"].into_iter();
        let interpreter = match self.language {
            Language::Python => pythons
                .find(|path| root.join(path).exists())
                .unwrap_or("python3"),
            Language::TypeScript => "node",
        };
        [interpreter, self.file()]
    }
}

fn language_in(root: &Path) -> Language {
    let has = |file: &str| root.join(file).exists();
    if has("package.json") && !has("pyproject.toml") && !has("requirements.txt") {
        Language::TypeScript
    } else {
        Language::Python
    }
}

/// Where a recipe imports the agent from that gets the user's first message.
#[derive(Debug, PartialEq, Serialize)]
pub struct EntryAgent {
    module: String,
    name: String,
}

impl EntryAgent {
    /// What stands in the adapter until the user names their own.
    pub fn placeholder(language: Language) -> Self {
        let module = match language {
            Language::Python => "your_app",
            Language::TypeScript => "./your-app.ts",
        };
        EntryAgent {
            module: module.into(),
            name: "your_agent".into(),
        }
    }

    /// Reads `MODULE:NAME`. Both become code, so they may hold only what a path and a name do.
    pub fn parse(text: &str, language: Language) -> Result<Self> {
        let (module, name) = text.rsplit_once(':').unwrap_or_default();
        let module = module.trim_start_matches("./");
        let is_name = pattern!(r"^[^\W\d]\w*$").is_match(name);
        let module = match language {
            Language::Python => {
                let dotted = module.trim_end_matches(".py").replace('/', ".");
                if !is_name || !pattern!(r"^[^\W\d]\w*(\.[^\W\d]\w*)*$").is_match(&dotted) {
                    bail!(
                        "--agent {text} names no Python module and variable. \
                         Write it as in `--agent app.agents:triage`"
                    );
                }
                dotted
            }
            Language::TypeScript => {
                if !is_name || !pattern!(r"^[\w.@()-][\w.@() /-]*\.[cm]?[jt]sx?$").is_match(module)
                {
                    bail!(
                        "--agent {text} names no TypeScript or JavaScript file and export. \
                         Write it as in `--agent src/agents.ts:triage`"
                    );
                }
                format!("./{module}")
            }
        };
        Ok(EntryAgent {
            module,
            name: name.into(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_agent_is_named_by_its_module_or_its_file() {
        let module = |text, language| EntryAgent::parse(text, language).ok().map(|own| own.module);
        for text in [
            "app.desk:triage",
            "app/desk.py:triage",
            "./app/desk.py:triage",
        ] {
            assert_eq!(module(text, Language::Python).unwrap(), "app.desk");
        }
        for text in ["src/desk.ts:triage", "./src/desk.ts:default"] {
            assert_eq!(module(text, Language::TypeScript).unwrap(), "./src/desk.ts");
        }
        for text in [
            "triage",
            "desk.ts:",
            ":triage",
            "a\"b.ts:c",
            "/a.ts:b",
            "a.ts:b()",
        ] {
            assert_eq!(module(text, Language::Python), None, "{text}");
            assert_eq!(module(text, Language::TypeScript), None, "{text}");
        }
    }
}
