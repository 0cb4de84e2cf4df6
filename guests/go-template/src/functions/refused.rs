//! Sprig's functions that reach outside or give a new value each time. A template may name one in a
//! branch that does not run, and calling it is an error that tells what to use in its place.

use super::function::{Function, MANY, carries};
use crate::result::Result;
use crate::value::Value;

pub const ALL: &[Function] = &[
    carries("env expandenv", 0..=MANY, |_| {
        refuse("it reads the environment", "pass the value as a variable")
    }),
    carries("getHostByName", 0..=MANY, |_| {
        refuse(
            "it asks the network",
            "use Terraform's `dns` provider, or pass the address as a variable",
        )
    }),
    carries("now ago", 0..=MANY, |_| Err(needs_clock("it"))),
    carries(
        "randAlpha randAlphaNum randAscii randNumeric randBytes randInt shuffle uuidv4",
        0..=MANY,
        |_| {
            refuse(
                RANDOM,
                "use Terraform's `random` provider, or pass the value as a variable",
            )
        },
    ),
    carries("bcrypt htpasswd", 0..=MANY, |_| {
        refuse(
            RANDOM,
            "use the `bcrypt_hash` of Terraform's `random_password`, or pass the hash as a variable",
        )
    }),
    carries("encryptAES", 0..=MANY, |_| {
        refuse(
            RANDOM,
            "encrypt the text once, and pass the result as a variable",
        )
    }),
    carries(
        "genPrivateKey genCA genCAWithKey genSelfSignedCert genSelfSignedCertWithKey \
         genSignedCert genSignedCertWithKey",
        0..=MANY,
        |_| {
            refuse(
                RANDOM,
                "use Terraform's `tls` provider, or pass the result as a variable",
            )
        },
    ),
];

const RANDOM: &str = "it gives a new value each time, so no two plans would agree";

/// Returns the error message for a call in which `subject` would use the current time.
pub(super) fn needs_clock(subject: &str) -> String {
    format!(
        "not supported, since {subject} needs the current time, so no two plans would agree; \
         use Terraform's `timestamp()` or `time` provider, or pass the time as a variable"
    )
}

fn refuse(reason: &str, way_on: &str) -> Result<Value> {
    Err(format!("not supported, since {reason}; {way_on}"))
}
