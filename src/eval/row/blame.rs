//! Whose doing an attempt without a grade was.

use super::ErrorRow;
use crate::pattern::pattern;

/// Runtimes print a line or two after the error that ended them.
const LAST_LINES: usize = 4;

impl ErrorRow {
    /// Whether a check hung on a call that was not reported, or could not be read.
    pub fn is_unseen(&self) -> bool {
        self.class == "unseen"
    }

    /// Whether the app itself ended the attempt. It did, unless something shows another cause.
    pub fn is_apps_doing(&self) -> bool {
        let message = self.error.to_string();
        let is_outside_the_app =
            pattern!(r"(?i)^(?:setup|grader|judge|interrupted|stale|skipped|cancell?ed)");
        if is_outside_the_app.is_match(&self.class)
            || shows_an_outage(&self.class)
            || shows_an_outage(&message)
        {
            return false;
        }
        if self.class == "model" {
            // A request that the server refuses as too long or malformed is the system's own.
            return pattern!(r"(?i)\b(?:400|413|422)\b|too long|context.(?:length|window|size)")
                .is_match(&message);
        }
        !ends_in_an_outage(&self.log)
    }
}

/// Whether the last error in a log is an outage. One that the app got over excuses no later crash.
fn ends_in_an_outage(log: &str) -> bool {
    // The frames of a stack are indented, and their line numbers are no statuses.
    let lines = log.lines().rev();
    let unindented = lines.filter(|line| line.starts_with(|c: char| !c.is_whitespace()));
    for line in unindented.take(LAST_LINES) {
        if shows_an_outage(line) {
            return true;
        }
        if pattern!(r"(?i)error|exception|panic|fatal|fault|killed|abort|\b200\b").is_match(line) {
            return false;
        }
    }
    false
}

fn shows_an_outage(text: &str) -> bool {
    pattern!(
        r#"(?ix) (?:status|code|http(?:/[\d.]+)?|error|answered|returned|responded)
                 [\s:=_("'\\]{0,5} (?:429|50[0234]|52\d)\b
        | ^(?:429|50[0234]|52\d)$
        | \brate[\s_-]?limit(?:ed|s|[\s_]?(?:error|exceeded|exception|reached))?\b(?:[^'"]|"?$)
        | too[\s_]?many[\s_]?requests | overloaded | throttlingexception | resource[\s_]?exhausted
        | insufficient_quota | credit\ balance | service[\s_]?unavailable | bad[\s_]?gateway
        | gateway[\s_]?time-?out | internal[\s_]?server[\s_]?error | apitimeouterror
        | connect(?:ion)?[\s_]?(?:error|reset|refused|aborted) | econn(?:reset|refused) | eai_again"#
    )
    .is_match(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_apps_doing((class, message, log): (&str, &str, &str)) -> bool {
        let error = ErrorRow {
            class: class.into(),
            error: message.into(),
            log: log.into(),
            ..ErrorRow::default()
        };
        error.is_apps_doing()
    }

    #[test]
    fn an_outage_is_told_from_a_crash() {
        let ended = "the app ended (exit status: 1) before a reply";
        for outage in [
            ("model", "the server answered 429: slow down", ""),
            ("model", "the key was refused", ""),
            ("rate_limited", "", ""),
            ("error", "Error code: 529", ""),
            ("setup", "", ""),
            ("grader", "", ""),
            (
                "crash",
                ended,
                "Traceback\n  File x\nopenai.RateLimitError: wait",
            ),
            (
                "crash",
                ended,
                "Error: read ECONNRESET\n    at f\n}\n\nNode.js v22",
            ),
            (
                "timeout",
                "",
                "POST /v1/messages \"HTTP/1.1 503\"\nRetrying in 8 s",
            ),
        ] {
            assert!(!is_apps_doing(outage), "{outage:?}");
        }
        for crash in [
            ("crash", ended, ""),
            ("timeout", "500 s passed without a reply", ""),
            (
                "model",
                "the server answered 400: the prompt is too long",
                "",
            ),
            (
                "crash",
                ended,
                "  File \"a.py\", line 429\nKeyError: 'rate_limit'",
            ),
            (
                "crash",
                ended,
                "HTTP 429, retrying\nTypeError: no order 503",
            ),
        ] {
            assert!(is_apps_doing(crash), "{crash:?}");
        }
    }
}
