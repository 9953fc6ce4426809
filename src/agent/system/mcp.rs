//! Tools from an MCP server on standard input and output. All the loop's async code is in this file.

use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use rmcp::model::{CallToolRequestParams, ProtocolVersion};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt, RunningService};
use rmcp::transport::TokioChildProcess;
use rmcp::{RoleClient, ServiceError};
use serde_json::json;
use tokio::io::AsyncReadExt;
use tokio::process::ChildStderr;
use tokio::runtime::Runtime;
use tokio::time::timeout;

use super::mcp_result::text_of;
use super::toolbox::{Offer, Scope, ToolError, Toolbox};
use crate::process::{GLANCE, Group, Log, Program, ending};
use crate::recording::ToolDefinition;

const TIME_TO_STOP: Duration = Duration::from_secs(2);

/// A running MCP server, which stops when this is dropped.
pub struct Server {
    client: RunningService<RoleClient, ()>,
    offers: Vec<Offer>,
    instructions: Option<String>,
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
    /// Starts a server, without the variables in `secrets`. `limit` is for each of its answers.
    pub fn start(program: &Program, secrets: &[String], limit: Duration) -> Result<Self> {
        let mut command = program.command()?;
        for name in secrets {
            command.env_remove(name);
        }
        let log = Log::default();
        let started = runtime()?.block_on(async {
            let connecting = Server::connect(program, command, log.clone(), limit);
            timeout(limit, connecting)
                .await
                .context("it did not answer")?
        });
        started.map_err(|error| {
            // Its last words may still be on their way.
            std::thread::sleep(GLANCE);
            anyhow!("{error:#}\n{}", ending(&log.text(), 15))
        })
    }

    async fn connect(
        program: &Program,
        command: Command,
        log: Log,
        limit: Duration,
    ) -> Result<Self> {
        let (child, stderr) = TokioChildProcess::builder(tokio::process::Command::from(command))
            .stderr(Stdio::piped())
            .spawn()
            .with_context(|| program.cannot_start())?;
        let group = child.id().map(Group::led_by);
        if let Some(stderr) = stderr {
            tokio::spawn(copy_to_log(stderr, log));
        }
        let either_era = ClientLifecycleMode::Auto {
            preferred_versions: vec![ProtocolVersion::LATEST],
            legacy_version: None,
        };
        let client = ().serve_with_lifecycle(child, either_era).await?;
        let tools = client.list_all_tools().await?;
        let about = client.peer_info();
        Ok(Server {
            client,
            instructions: about.and_then(|about| about.instructions.clone()),
            offers: tools.into_iter().map(offer).collect(),
            limit,
            _group: group,
        })
    }
}

async fn copy_to_log(mut stderr: ChildStderr, log: Log) {
    let mut bytes = [0; 4096];
    while let Ok(count @ 1..) = stderr.read(&mut bytes).await {
        log.add(&bytes[..count]);
    }
}

/// A server's tool, which may write unless the server's own hint says that it does not.
fn offer(tool: rmcp::model::Tool) -> Offer {
    let only_reads = tool.annotations.and_then(|hints| hints.read_only_hint);
    Offer {
        definition: ToolDefinition {
            name: tool.name.into(),
            description: tool.description.unwrap_or_default().into(),
            parameters: json!(*tool.input_schema),
        },
        may_write: only_reads != Some(true),
    }
}

impl Toolbox for Server {
    fn offers(&self) -> &[Offer] {
        &self.offers
    }

    fn instructions(&self) -> Option<&str> {
        let instructions = self.instructions.as_deref().map(str::trim);
        instructions.filter(|text| !text.is_empty())
    }

    /// A call is never sent twice, as it may write.
    fn call(&self, tool: &str, scope: &Scope) -> Result<String, ToolError> {
        let arguments = scope.arguments.as_object().cloned().unwrap_or_default();
        let request = CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments);
        let calling = async { timeout(self.limit, self.client.peer().call_tool(request)).await };
        let in_time = runtime().map_err(ToolError::Broken)?.block_on(calling);
        let result = match in_time.context("it did not answer in time") {
            Ok(Ok(result)) => json!(result),
            Ok(Err(ServiceError::McpError(refusal))) => {
                return Err(ToolError::Failed(refusal.message.into()));
            }
            Ok(Err(error)) => return Err(ToolError::Broken(error.into())),
            Err(late) => return Err(ToolError::Broken(late)),
        };
        if result["isError"] == true {
            Err(ToolError::Failed(text_of(&result)))
        } else {
            Ok(text_of(&result))
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Ok(runtime) = runtime() {
            _ = runtime.block_on(self.client.close_with_timeout(TIME_TO_STOP));
        }
    }
}
