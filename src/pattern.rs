//! Regexes of our own.

/// Compiles a regex the first time that it is needed.
macro_rules! pattern {
    ($source:literal) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| {
            regex::Regex::new($source).expect("a test uses each pattern")
        });
        &*PATTERN
    }};
}

pub(crate) use pattern;
