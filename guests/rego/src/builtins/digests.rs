//! Hashes, as lowercase hexadecimal.

use data_encoding::HEXLOWER;
use hmac::digest::KeyInit;
use hmac::{Hmac, Mac};
use md5::Md5;
use sha1::Sha1;
use sha2::{Digest, Sha256, Sha512};

use super::builtin::{Builtin, plain};
use crate::outcome::{OrUndefined, Outcome};
use crate::value::Value;

pub const BUILTINS: &[Builtin] = &[
    plain("crypto.md5", 1, digest::<Md5>),
    plain("crypto.sha1", 1, digest::<Sha1>),
    plain("crypto.sha256", 1, digest::<Sha256>),
    plain("crypto.hmac.md5", 2, keyed::<Hmac<Md5>>),
    plain("crypto.hmac.sha1", 2, keyed::<Hmac<Sha1>>),
    plain("crypto.hmac.sha256", 2, keyed::<Hmac<Sha256>>),
    plain("crypto.hmac.sha512", 2, keyed::<Hmac<Sha512>>),
    plain("crypto.hmac.equal", 2, |it| {
        Ok((it[0].text()? == it[1].text()?).into())
    }),
];

fn digest<D: Digest>(arguments: &[Value]) -> Outcome<Value> {
    Ok(HEXLOWER.encode(&D::digest(arguments[0].text()?)).into())
}

fn keyed<M: Mac + KeyInit>(arguments: &[Value]) -> Outcome<Value> {
    let mac = <M as Mac>::new_from_slice(arguments[1].text()?.as_bytes()).or_undefined()?;
    let mac = mac.chain_update(arguments[0].text()?).finalize();
    Ok(HEXLOWER.encode(&mac.into_bytes()).into())
}
