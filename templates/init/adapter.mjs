// @ts-check
// Connects your app to `onefold run`. {% block summary %}Fill in `startConversation`{% endblock %}; the rest can stay.
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
{% block conversation %}

/**
 * Sets up one conversation. `context` holds the task's extra keys, such as the customer who is signed in.
 *
 * An app that exports OpenTelemetry spans over OTLP/HTTP only has to flush them in `close`. Any other
 * reports each call as it happens:
 *
 *     report("model_call", { agent: "router", model: "...", input_tokens: 900, output_tokens: 40 });
 *     report("tool_call", { agent: "returns", name: "refund", args: {}, result: {}, writes: true });
 *
 * @param {Record<string, unknown>} context
 * @returns {Promise<Conversation>}
 */
async function startConversation(context) {
  return {
    // Name your app's own entry file, so that onefold can check which copy of it was loaded.
    source: fileURLToPath(import.meta.url),
    async answer(text, traceparent) {
      // If the app is a service, call process.env.ONEFOLD_SERVICE_URL with a `traceparent` header.
      throw new Error(`call your app here with ${JSON.stringify({ context, text, traceparent })}, and return its reply`);
    },
    async close() {},
  };
}
{% endblock %}

/**
 * @typedef {object} Conversation
 * @property {string} source The app's entry file.
 * @property {(text: string, traceparent: string) => Promise<string>} answer
 * @property {() => Promise<void>} close
 */

// Events get the real standard output. Whatever the app prints goes to the log.
const writeEvent = process.stdout.write.bind(process.stdout);
process.stdout.write = process.stderr.write.bind(process.stderr);

/**
 * @param {string} type
 * @param {Record<string, unknown>} fields
 */
function report(type, fields) {
  writeEvent(JSON.stringify({ type, ...fields }) + "\n");
}

let conversation;
try {
  for await (const line of createInterface({ input: process.stdin })) {
    const message = JSON.parse(line);
    if (conversation) {
      report("reply", { text: (await conversation.answer(message.text, message.traceparent)) ?? "" });
    } else {
      conversation = await startConversation(message.context);
      report("ready", { source: conversation.source });
    }
  }
} finally {
  // The spans of a turn that failed may hold a write.
  await conversation?.close();
}
writeEvent("", () => process.exit(0));
