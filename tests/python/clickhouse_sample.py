"""Loads spans into the Collector's table in a real ClickHouse engine, and prints what a query gives.

Arguments: a file of rows, the query's file, and the query's `since`, `until` and `one_in`.
"""

import sys
from pathlib import Path

from chdb.session import Session

TABLE = """
CREATE TABLE otel_traces (
    Timestamp DateTime64(9), TraceId String, SpanId String, ParentSpanId String, TraceState String,
    SpanName LowCardinality(String), SpanKind LowCardinality(String), ServiceName LowCardinality(String),
    ResourceAttributes Map(LowCardinality(String), String), ScopeName String, ScopeVersion String,
    SpanAttributes Map(LowCardinality(String), String), Duration UInt64,
    StatusCode LowCardinality(String), StatusMessage String,
    Events Nested (Timestamp DateTime64(9), Name LowCardinality(String), Attributes Map(LowCardinality(String), String)),
    Links Nested (TraceId String, SpanId String, TraceState String, Attributes Map(LowCardinality(String), String))
) ENGINE = MergeTree PARTITION BY toDate(Timestamp) ORDER BY (ServiceName, SpanName, toDateTime(Timestamp))
"""

rows, query, since, until, one_in = sys.argv[1:]
with Session() as session:
    session.query("CREATE DATABASE otel")
    session.query("USE otel")
    session.query(TABLE)
    session.query("SET date_time_input_format = 'best_effort'")
    session.query(f"INSERT INTO otel_traces FROM INFILE '{rows}' FORMAT JSONEachRow")
    parameters = {"since": since, "until": until, "one_in": one_in}
    result = session.query(Path(query).read_text(), "JSONEachRow", params=parameters)
    sys.stdout.buffer.write(result.bytes())
