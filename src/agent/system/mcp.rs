//! Tools from an MCP server on standard input and output. All async code is in this file.

use std::process::Stdio;
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use rmcp::RoleClient;
use rmcp::model::{CallToolRequestParams, ProtocolVersion};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt, RunningService};
use rmcp::transport::TokioChildProcess;
use serde_json::{Value, json};
use tokio::io::AsyncReadExt;
use tokio::runtime::Runtime;

use crate::process::{Group, Log, Program, ending};
use crate::recording::ToolDefinition;

const TIME_TO_STOP: Duration = Duration::from_secs(2);

pub struct Server {
    client: RunningService<RoleClient, ()>,
    /// Each with whether it may write. Only a server's own hint says that it does not.
    pub tools: Vec<(ToolDefinition, bool)>,
    limit: Duration,
    _group: Option<Group>,
}

fn runtime() -> Result<&'static Runtime> {
    static RUNTIME: LazyLock<std::io::Result<Runtime>> = LazyLock::new(|| {
        tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
    });
    RUNTIME
        .as_ref()
        .map_err(|error| anyhow!("cannot start a thread for MCP: {error}"))
}

impl Server {
    /// It does not get the variables in `secrets`.
    pub fn start(program: &Program, secrets: &[String], limit: Duration) -> Result<Self> {
        let (mut command, log) = (program.command()?, Log::default());
        secrets.iter().for_each(|name| _ = command.env_remove(name));
        let connect = async {
            let child = TokioChildProcess::builder(tokio::process::Command::from(command))
                .stderr(Stdio::piped());
            let (child, stderr) = child.spawn().with_context(|| program.cannot_start())?;
            let (group, log) = (child.id().map(Group::led_by), log.clone());
            tokio::spawn(async move {
                let (mut stderr, mut bytes) = (stderr?, [0; 4096]);
                while let Ok(count @ 1..) = stderr.read(&mut bytes).await {
                    log.add(&bytes[..count]);
                }
                Some(())
            });
            let either_era = ClientLifecycleMode::Auto {
                preferred_versions: vec![ProtocolVersion::LATEST],
                legacy_version: None,
            };
            let client = ().serve_with_lifecycle(child, either_era).await?;
            let tools = client.list_all_tools().await?.into_iter().map(|tool| {
                let only_reads = tool
                    .annotations
                    .as_ref()
                    .and_then(|hints| hints.read_only_hint)
                    == Some(true);
                let description = tool.description.unwrap_or_default().into();
                (
                    ToolDefinition {
                        name: tool.name.into(),
                        description,
                        parameters: json!(*tool.input_schema),
                    },
                    !only_reads,
                )
            });
            anyhow::Ok(Server {
                tools: tools.collect(),
                client,
                limit,
                _group: group,
            })
        };
        let started = runtime()?.block_on(async {
            tokio::time::timeout(limit, connect)
                .await
                .context("it did not answer")?
        });
        started.map_err(|error| {
            std::thread::sleep(crate::process::GLANCE);
            anyhow!("{error:#}\n{}", ending(&log.text(), 15))
        })
    }

    /// It is never sent twice, as it may write. The outer error means that nobody knows what it did.
    pub fn call(&self, name: &str, arguments: &Value) -> Result<Result<String, String>> {
        let request = CallToolRequestParams::new(name.to_owned())
            .with_arguments(arguments.as_object().cloned().unwrap_or_default());
        let called = runtime()?.block_on(async {
            tokio::time::timeout(self.limit, self.client.peer().call_tool(request)).await
        });
        let result = match called.context("it did not answer in time")? {
            Err(rmcp::ServiceError::McpError(refusal)) => return Ok(Err(refusal.message.into())),
            result => json!(result?),
        };
        let parts = result["content"].as_array().into_iter().flatten();
        let texts: Vec<_> = parts
            .map(|part| {
                part["text"]
                    .as_str()
                    .map_or_else(|| format!("[{} content]", part["type"]), String::from)
            })
            .collect();
        let text = result
            .get("structuredContent")
            .filter(|_| texts.is_empty())
            .map_or_else(|| texts.join("\n"), Value::to_string);
        Ok(if result["isError"] == true {
            Err(text)
        } else {
            Ok(text)
        })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = runtime().map(|runtime| runtime.block_on(self.client.close_with_timeout(TIME_TO_STOP)));
    }
}
