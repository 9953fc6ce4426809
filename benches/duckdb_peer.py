"""Volume and pairs in DuckDB, for the benchmark: duckdb_peer.py calls|parquet|csv|otlp FILE.

Each query is told the file's exact shape and reads only the fields that it needs.
`duckdb_peer.py convert FILE` writes a calls file again, as FILE.parquet and FILE.csv.
"""

import sys

import duckdb

CALLS = """
SELECT * FROM read_ndjson(?, columns = {
    trace_id: 'VARCHAR', ts: 'TIMESTAMP', agent: 'VARCHAR', duration_ms: 'INTEGER', input_tokens: 'INTEGER'})
"""

OTLP = """
WITH span AS MATERIALIZED (
    SELECT traceId, spanId, parentSpanId, startTimeUnixNano, endTimeUnixNano,
        [a.value.stringValue FOR a IN attributes IF a.key = 'gen_ai.agent.name'][1] AS agent,
        [a.value.intValue FOR a IN attributes IF a.key = 'gen_ai.usage.input_tokens'][1] AS tokens
    FROM (SELECT unnest(resourceSpans[1].scopeSpans[1].spans, max_depth := 2) FROM read_ndjson(?, columns = {
        resourceSpans: 'STRUCT(scopeSpans STRUCT(spans STRUCT(traceId TEXT, spanId TEXT, parentSpanId TEXT,
            startTimeUnixNano BIGINT, endTimeUnixNano BIGINT,
            attributes STRUCT(key TEXT, value STRUCT(stringValue TEXT, intValue INTEGER))[])[])[])[]'})))
SELECT run.traceId AS trace_id, run.startTimeUnixNano AS ts, run.agent,
    (run.endTimeUnixNano - run.startTimeUnixNano) / 1e6 AS duration_ms, sum(child.tokens) AS input_tokens
FROM span run LEFT JOIN span child ON (child.traceId, child.parentSpanId) = (run.traceId, run.spanId)
WHERE run.agent IS NOT NULL AND run.parentSpanId <> '' GROUP BY ALL
"""

TABLE = "SELECT trace_id, ts, agent, duration_ms, input_tokens FROM read_{}(?)"

SOURCES = {"calls": CALLS, "otlp": OTLP, "parquet": TABLE.format("parquet"), "csv": TABLE.format("csv")}

VOLUME = "SELECT agent, count(*), median(duration_ms), median(input_tokens) FROM call GROUP BY ALL"

PAIRS = """
SELECT agent, next, count(DISTINCT trace_id)
FROM (SELECT trace_id, agent, lead(agent) OVER (PARTITION BY trace_id ORDER BY ts) AS next FROM call)
WHERE agent <> next GROUP BY ALL
"""


def convert(path: str) -> None:
    calls = duckdb.read_json(path)
    calls.write_parquet(f"{path}.parquet")
    calls.write_csv(f"{path}.csv")


def count(kind: str, path: str) -> None:
    database = duckdb.connect(config={"preserve_insertion_order": False})
    database.execute(f"CREATE TABLE call AS {SOURCES[kind]}", [path])
    volume, pairs = (database.execute(query).fetchall() for query in (VOLUME, PAIRS))
    if not volume or not pairs:
        sys.exit(2)
    print(volume, pairs)


if __name__ == "__main__":
    if sys.argv[1] == "convert":
        convert(sys.argv[2])
    else:
        count(*sys.argv[1:])
