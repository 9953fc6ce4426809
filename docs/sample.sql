-- Picks one conversation in {one_in}, whole, from the table that the Collector's ClickHouse exporter writes.
-- It takes the traces that start from {since} and before {until}. docs/traces.md shows how to run it.
WITH
    -- A span names its conversation under the first of these keys that it has. Add yours if it is not here.
    arrayFirst(id -> id != '', [
        SpanAttributes['langfuse.session.id'],
        SpanAttributes['session.id'],
        SpanAttributes['pydantic_ai.root_conversation_id'],
        SpanAttributes['gen_ai.conversation.id'],
        SpanAttributes['ai.telemetry.metadata.sessionId'],
        SpanAttributes['ai.settings.context.sessionId']
    ]) AS conversation,
    -- Reading a little past both ends keeps whole the traces that cross them.
    Timestamp >= {since:DateTime('UTC')} - INTERVAL 1 HOUR
        AND Timestamp < {until:DateTime('UTC')} + INTERVAL 1 HOUR AS is_near
SELECT
    toUnixTimestamp64Nano(Timestamp) AS start_time_unix_nano,
    TraceId, SpanId, ParentSpanId, SpanName, Duration, StatusCode, StatusMessage,
    ResourceAttributes, SpanAttributes, `Events.Name`, `Events.Attributes`
FROM otel_traces
WHERE is_near AND TraceId GLOBAL IN (
    SELECT TraceId
    FROM otel_traces
    WHERE is_near
    GROUP BY TraceId
    HAVING min(Timestamp) >= {since:DateTime('UTC')} AND min(Timestamp) < {until:DateTime('UTC')}
        -- Nested agents often have ids of their own, so the root's or else the earliest decides.
        -- A trace with none is a conversation by itself.
        AND cityHash64(argMin(
            if(conversation = '', TraceId, conversation),
            (conversation = '', ParentSpanId != '', Timestamp)
        )) % {one_in:UInt32} = 0
)
FORMAT JSONEachRow
