//! Where reading stops. Each limit is far above real use, and is listed in `docs/limits.md`.

/// The size of one line, row or span.
pub const RECORD_BYTES: usize = 128 << 20;
/// How many arrays and objects may be open at once. jiter stops at the same depth.
pub const NESTING: usize = 200;
/// How many different agents the traces may name.
pub const AGENTS: usize = 5_000;
/// The length at which a name is cut.
pub const NAME_BYTES: usize = 256;
/// How many spans and calls one command may read.
pub const RECORDS: u64 = 100_000_000;
/// How many times its own size a compressed file may expand to, once it is past `RECORD_BYTES`.
pub const EXPANSION: u64 = 1_000;
/// How much of the compressed files is kept unpacked. The rest is unpacked twice.
pub const UNPACKED_BYTES: u64 = 4 << 30;
/// How many different keys `--where` may have. Each takes one bit.
pub const FILTER_KEYS: usize = 16;

pub fn record_too_large() -> String {
    format!(
        "one record is larger than the limit of {} MB. \
         Export again without content, or with one span per line",
        RECORD_BYTES >> 20
    )
}

pub fn too_deep() -> String {
    format!(
        "JSON is nested more than {NESTING} levels deep, which is the limit. \
         Export the spans as a flat list"
    )
}

pub fn too_many_agents() -> String {
    format!(
        "the traces name more than {AGENTS} different agents, which is the limit. \
         The name probably holds an id: name another column with --agent-key, \
         or join the names with --alias 'worker-*=worker'"
    )
}

pub fn too_many_records() -> String {
    format!(
        "the traces hold more than {RECORDS} spans or calls, which is the limit. \
         Read a shorter period"
    )
}
