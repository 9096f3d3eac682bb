//! How a statement fails, and Spark's message cut down to what a person needs.

use super::legacy_errors;
use super::reason::{Reason, reasons};
use crate::error::SqlState;
use std::io;

const MAX_MESSAGE: usize = 600;
/// What Spark's own server and Kyuubi put before an error.
const PREFIXES: [&str; 2] = ["Error running query: ", "Error operating ExecuteStatement: "];

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// Spark ended the statement with an error.
    #[error("{}", .0.message)]
    Refused(Refusal),
    /// Cancelled or past its deadline. Its tasks may still write for a moment.
    #[error("The statement was stopped before it finished.")]
    Stopped,
    /// Nobody knows whether the statement ran, or still runs.
    #[error("The connection to Spark failed: {0}.")]
    Lost(String),
    /// Like [`Self::Lost`], for a file system that the proxy reaches itself.
    #[error("The connection to the storage failed: {0}.")]
    Unanswered(String),
    /// A recovery has stopped this attempt's moves. As after [`Self::Lost`], some of them may have taken effect.
    #[error("Another proxy is rewriting the table: its recovery has taken over the commit.")]
    Overtaken,
    /// [`super::Bounds::may_start`] said no, so the statement was not sent, or its result cannot be trusted.
    #[error("The statement was no longer allowed to run.")]
    Barred,
}

#[derive(Clone, Debug)]
pub struct Refusal {
    pub sql_state: Option<SqlState>,
    reasons: Vec<Reason>,
    /// For the log: Spark's name for the error, such as `TABLE_OR_VIEW_NOT_FOUND`, or empty.
    class: String,
    /// For the log: the Java class of its innermost cause, such as `MetaException`, or empty.
    exception: String,
    /// May quote the statement or the data, so it is for the client and not for the log.
    pub message: String,
}

impl Error {
    /// Parses Spark's error once, so that callers ask for a [`Reason`] instead of reading its text.
    pub fn refused(sql_state: Option<&str>, full_message: &str) -> Self {
        let cause = root_cause(full_message);
        let stated = cause.split_once("SQLSTATE: ").and_then(|(_, rest)| rest.get(..5));
        let message = shorten(cause);
        let is_syntax =
            full_message.lines().next().is_some_and(|line| line.contains("parser.ParseException"));
        let (class, usual_state) = legacy_errors::classify(&message).unzip();
        let usual_state = usual_state.or_else(|| legacy_errors::state_of(leading_class(&message)?));
        let given_state = stated.or(sql_state).filter(|state| state.len() == 5);
        let sql_state =
            given_state.or(usual_state).map(SqlState::parse).or(is_syntax.then_some(SqlState::SyntaxError));
        let class = class.or(leading_class(&message)).unwrap_or_default();
        let exception = innermost_exception(full_message).unwrap_or_default();
        let mut reasons = reasons(class, sql_state.as_ref(), exception, &message);
        reasons.extend(is_syntax.then_some(Reason::Syntax));
        Self::Refused(Refusal {
            sql_state,
            reasons,
            class: class.into(),
            exception: exception.into(),
            message,
        })
    }

    pub fn unexpected(what: &str) -> Self {
        let message = format!("Spark answered one of the proxy's queries with {what}.");
        let mut error = Self::refused(Some(SqlState::Internal.as_str()), &message);
        if let Self::Refused(refusal) = &mut error {
            refusal.reasons.push(Reason::Unexpected);
        }
        error
    }

    /// The proxy has failed to do `what` on a file system that it reaches itself.
    pub fn of_files(what: &str, error: &io::Error) -> Self {
        let reason = match error.kind() {
            io::ErrorKind::NotConnected | io::ErrorKind::TimedOut => {
                return Self::Unanswered(error.to_string());
            }
            io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem => Some(Reason::Denied),
            io::ErrorKind::QuotaExceeded => Some(Reason::OverQuota),
            _ => None,
        };
        Self::Refused(Refusal {
            sql_state: Some(SqlState::IoError),
            reasons: Vec::from_iter(reason),
            class: format!("{:?}", error.kind()),
            exception: String::new(),
            message: format!("The proxy could not {what}: {error}."),
        })
    }

    pub fn is(&self, reason: Reason) -> bool {
        matches!(self, Self::Refused(refusal) if refusal.reasons.contains(&reason))
    }

    pub fn is_not_found(&self) -> bool {
        self.is(Reason::TableNotFound) || self.is(Reason::SchemaNotFound)
    }

    /// Whether Spark or its authorizer turned the statement down before it began to run.
    pub fn precedes_execution(&self) -> bool {
        self.is(Reason::DeniedByAuthorizer) || self.is(Reason::Analysis)
    }

    /// Whether Spark would not answer, as opposed to giving an answer that makes no sense.
    pub fn is_declined(&self) -> bool {
        self.is_refusal() && !self.is(Reason::Unexpected)
    }

    pub fn is_refusal(&self) -> bool {
        matches!(self, Self::Refused(_))
    }

    /// What may go into a log: nothing from the statement or the data.
    pub fn for_log(&self) -> String {
        match self {
            Self::Refused(Refusal { class, sql_state, exception, .. }) => {
                let known = [class.as_str(), sql_state.as_ref().map_or("", SqlState::as_str), exception];
                let known: Vec<_> = known.into_iter().filter(|part| !part.is_empty()).collect();
                format!("Spark refused a statement: {}", known.join(" "))
            }
            Self::Unanswered(_) => "The connection to the storage failed.".into(),
            other => other.to_string(),
        }
    }
}

/// A failed job wraps its cause in errors about tasks, which say nothing of the statement.
fn root_cause(full: &str) -> &str {
    let without_trace = |text| str::split(text, "\n\tat ").next().unwrap_or_default();
    let mut causes = full.split("\nCaused by: ").map(without_trace);
    let outermost = causes.next().unwrap_or_default();
    let is_wrapper = |text: &&str| text.contains("TASK_WRITE_FAILED") || text.contains("Job aborted");
    let cause =
        Some(outermost).filter(|text| !is_wrapper(text)).or_else(|| causes.find(|text| !is_wrapper(text)));
    cause.unwrap_or_else(|| outermost.rsplit("): ").next().unwrap_or(outermost))
}

/// Hive's client names the metastore's own error only inside its message, as in `MetaException(message:...)`.
fn innermost_exception(full: &str) -> Option<&str> {
    let cause = full.rsplit("\nCaused by: ").next()?.lines().next()?;
    let mut words = cause.split(|c: char| !c.is_ascii_alphanumeric());
    words.rfind(|word| word.ends_with("Exception") && word.len() < 60)
}

/// Drops the class names before the message, and the positions, plans and SQL after it, which refer to the proxy's SQL
/// and not the client's.
fn shorten(cause: &str) -> String {
    let mut text = cause.trim_start();
    while let Some(rest) = strip_prefix(text) {
        text = rest.trim_start();
    }
    let ends =
        [" SQLSTATE: ", "; line ", ";\n", "(line ", "\n== SQL", "\n\n", "\nSearch path: ", ": Project ["];
    let end = ends.iter().filter_map(|end| text.find(end)).min().unwrap_or(text.len());
    let mut message: String = text[..end].trim_end().chars().take(MAX_MESSAGE).collect();
    if message.is_empty() {
        message = "Spark gave no reason".into();
    }
    if !message.ends_with(['.', '?']) {
        message.push('.');
    }
    message.replace('\n', " ")
}

fn strip_prefix(text: &str) -> Option<&str> {
    fn after_exception(text: &str) -> Option<&str> {
        let (name, rest) = text.split_once(": ")?;
        (name.contains('.') && !name.contains(char::is_whitespace) && name.ends_with("Exception"))
            .then_some(rest)
    }
    let after_class = leading_class(text).map(|class| text[class.len() + 2..].trim_start());
    let rest = PREFIXES.iter().find_map(|prefix| text.strip_prefix(prefix));
    rest.or_else(|| after_exception(text)).or_else(|| after_exception(after_class?))
}

fn leading_class(text: &str) -> Option<&str> {
    let (class, _) = text.strip_prefix('[')?.split_once(']')?;
    class.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || "_.".contains(c)).then_some(class)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(message: &str) -> Refusal {
        let Error::Refused(refusal) = Error::refused(None, message) else { unreachable!() };
        refusal
    }

    #[test]
    fn an_analysis_error_loses_its_position_plan_and_trace() {
        let refusal = refusal(
            "org.apache.hive.service.cli.HiveSQLException: Error running query: [UNRESOLVED_COLUMN.X] \
             org.apache.spark.sql.AnalysisException: [UNRESOLVED_COLUMN.X] No `a`. SQLSTATE: 42703; line 1 pos 7;\n\
             'Project [__sdp_old0]\n\tat org.apache.X",
        );
        assert_eq!(refusal.message, "[UNRESOLVED_COLUMN.X] No `a`.");
        assert_eq!(
            (refusal.class.as_str(), refusal.sql_state),
            ("UNRESOLVED_COLUMN.X", Some(SqlState::UndefinedColumn))
        );
    }

    #[test]
    fn kyuubis_and_old_sparks_errors_are_told_apart_like_the_others() {
        let kyuubi = "org.apache.kyuubi.KyuubiSQLException: org.apache.kyuubi.KyuubiSQLException: Error operating \
                      ExecuteStatement: org.apache.spark.sql.AnalysisException: [TABLE_OR_VIEW_NOT_FOUND] No `t`.";
        let old =
            "Error running query: org.apache.spark.sql.AnalysisException: Table or view not found: t; line 1";
        assert!([kyuubi, old].iter().all(|message| Error::refused(None, message).is_not_found()));
        assert!(
            !Error::refused(None, "java.lang.RuntimeException: It says Table not found: t").is_not_found()
        );
    }

    #[test]
    fn the_log_gets_the_kind_of_the_innermost_cause_and_none_of_its_text() {
        let message =
            "Error running query: a.SparkException: No.\n\tat a.B\nCaused by: MetaException(message:secret)";
        assert_eq!(Error::refused(None, message).for_log(), "Spark refused a statement: MetaException");
    }

    #[test]
    fn a_refusal_has_each_reason_that_its_class_its_state_or_its_words_give() {
        let reasons = |message| refusal(message).reasons;
        assert_eq!(
            reasons("[UNRESOLVED_COLUMN.X] No. SQLSTATE: 42703"),
            [Reason::UnresolvedColumn, Reason::Analysis, Reason::Query]
        );
        assert_eq!(reasons("Permission denied: user=a"), [Reason::Denied]);
        assert_eq!(
            reasons("Permission denied: user [a] does not have [select]"),
            [Reason::Denied, Reason::DeniedByAuthorizer]
        );
        assert_eq!(reasons("[DIVIDE_BY_ZERO] No. SQLSTATE: 22012"), []);
        assert_eq!(refusal("No. SQLSTATE: 22012").sql_state.unwrap().as_str(), "22012");
    }

    #[test]
    fn a_failed_job_gives_its_cause() {
        let refusal = refusal(
            "Error running query: org.apache.spark.SparkException: Job aborted due to stage failure: Lost task \
             (executor driver): org.apache.spark.SparkException: [TASK_WRITE_FAILED] Task failed.\n\tat a.B\n\
             Caused by: java.lang.RuntimeException: boom\n\tat a.C",
        );
        assert_eq!(refusal.message, "boom.");
    }
}
