//! Failures as the controller expects them. It copies their text into events and pull requests.

use std::fmt::Write;

use prost::Message;
use tonic::{Code, Status};

use super::version::Version;
use super::wire;
use crate::secret::Secrets;
use crate::{Error, ErrorKind, FindingSeverity};

pub(super) type Reply<T> = Result<T, Status>;

/// The controller keeps no more of a failure's text.
const MAX_CHARACTERS: usize = 20_000;

const LOCKED: &str = "error acquiring the state lock: ";
const LOCK_FIELDS: [&str; 6] = ["ID:", "Path:", "Operation:", "Who:", "Version:", "Created:"];

pub(super) fn unknown(message: impl Into<String>) -> Status {
    Status::unknown(message)
}

/// Masks the secrets in a failure and limits its length. Every failure leaves through here.
pub(super) fn redact(status: &Status, secrets: &Secrets) -> Status {
    let message = format!("{:.MAX_CHARACTERS$}", secrets.clean(status.message()));
    if status.details().is_empty() {
        return Status::new(status.code(), message);
    }

    // A client that finds details takes the message from them.
    let rich = wire::RichStatus::decode(status.details()).unwrap_or_default();
    let rich = wire::RichStatus {
        code: status.code() as i32,
        message: message.clone(),
        ..rich
    };
    Status::with_details(status.code(), message, rich.encode_to_vec().into())
}

/// Puts `context` before a failure's text.
pub(super) fn within(context: &str, status: &Status) -> Status {
    Status::new(status.code(), format!("{context}: {}", status.message()))
}

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        unknown(describe(&error, true))
    }
}

/// Converts the failure of `Init`, `Plan`, `Apply` or `Destroy`, the calls whose reply can tell of
/// a lock.
pub(super) fn command_failure(rpc: &str, version: Version, error: Error) -> Status {
    if version == Version::V0_9 {
        return error.into();
    }

    let printed = error.cli_failure().map_or("", |failure| &failure.printed);
    let (message, lock_id) = match (lock_table(printed), error.kind()) {
        (Some((table, _)), ErrorKind::StateLocked { lock_id: Some(id) }) => (table, id.clone()),
        (Some(table_and_id), _) => table_and_id,
        (None, ErrorKind::StateLocked { .. }) => (describe(&error, true), String::new()),
        (None, _) => return Status::internal(describe(&error, rpc != "Init")),
    };

    let not_ok = "not ok".to_owned();
    let value = if rpc == "Plan" {
        wire::Planned {
            message: not_ok,
            lock_id,
            ..Default::default()
        }
        .encode_to_vec()
    } else {
        wire::Locked {
            message: not_ok,
            lock_id,
        }
        .encode_to_vec()
    };
    let details = vec![wire::Any {
        type_url: format!("type.googleapis.com/runner.{rpc}Reply"),
        value,
    }];
    let rich = wire::RichStatus {
        details,
        ..Default::default()
    }
    .encode_to_vec();
    Status::with_details(Code::Internal, format!("{LOCKED}{message}"), rich.into())
}

fn describe(error: &Error, with_exit: bool) -> String {
    // What may exist outside the state outweighs how the CLI has failed.
    let cli_failure = error
        .cli_failure()
        .filter(|_| !matches!(error.kind(), ErrorKind::MayExist { .. }));
    let mut text = match cli_failure {
        Some(failure) if with_exit => format!("{}\n{}", failure.exit, failure.printed),
        Some(failure) => failure.printed.clone(),
        None => error.to_string(),
    };

    if let ErrorKind::Denied { review } = error.kind() {
        for finding in review
            .findings
            .iter()
            .filter(|finding| finding.severity == FindingSeverity::Deny)
        {
            let address = finding
                .address
                .as_ref()
                .map(|address| format!("{address}: "))
                .unwrap_or_default();
            let _ = write!(text, "\n{}: {address}{}", finding.step, finding.message);
        }
    }

    // After a failure of the CLI, the help of other kinds of error names flags that a runner does
    // not have.
    if let Some(help) = error.help()
        && (cli_failure.is_none() || *error.kind() == ErrorKind::Cli)
    {
        let _ = write!(text, "\nhelp: {help}");
    }
    text
}

/// The CLI's `Lock Info` table, laid out afresh, and the ID in it.
fn lock_table(printed: &str) -> Option<(String, String)> {
    let lines = printed
        .lines()
        .map(str::trim)
        .skip_while(|line| *line != "Lock Info:")
        .skip(1);
    let values = lines
        .zip(LOCK_FIELDS)
        .map(|(line, field)| Some(line.strip_prefix(field)?.trim()));
    let values: [&str; 6] = values.collect::<Option<Vec<_>>>()?.try_into().ok()?;

    let rows = LOCK_FIELDS
        .iter()
        .zip(values)
        .map(|(field, value)| format!("  {field:<11}{value}\n"));
    Some((
        format!("Lock Info:\n{}", rows.collect::<String>()),
        values[0].to_owned(),
    ))
}
