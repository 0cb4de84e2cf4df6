//! Checksums, and their detached OpenPGP signatures.

use pgp::composed::{Deserializable, DetachedSignature, SignedPublicKey, SignedPublicSubKey};
use pgp::packet::SignatureType;
use pgp::types::KeyDetails;

use crate::os::disk;

/// Whether the binary `signature` of `content` was made by a key of the armoured block, or by a subkey
/// that is bound to one for signing. Neither may be revoked. As in Terraform, expiry is no bar: releases
/// outlive the keys that signed them.
pub(crate) fn is_signed_by(armoured_key: &str, signature: &[u8], content: &[u8]) -> bool {
    let Ok((keys, _)) = SignedPublicKey::from_string_many(armoured_key) else {
        return false;
    };
    let Ok(signature) = DetachedSignature::from_bytes(signature) else {
        return false;
    };
    keys.map_while(Result::ok)
        .any(|key| is_signer(&key, &signature, content))
}

fn is_signer(key: &SignedPublicKey, signature: &DetachedSignature, content: &[u8]) -> bool {
    let signs = |subkey: &&SignedPublicSubKey| {
        subkey.verify_bindings(&key.primary_key).is_ok()
            && subkey
                .signatures
                .iter()
                .all(|binding| binding.typ() == Some(SignatureType::SubkeyBinding))
            && subkey
                .signatures
                .iter()
                .any(|binding| binding.key_flags().sign())
    };
    key.details.revocation_signatures.is_empty()
        && (signature.verify(&key.primary_key, content).is_ok()
            || key
                .public_subkeys
                .iter()
                .filter(signs)
                .any(|subkey| signature.verify(&subkey.key, content).is_ok()))
}

/// The fingerprint of the primary key, in upper case.
pub(crate) fn fingerprint(armoured_key: &str) -> Option<String> {
    let (key, _) = SignedPublicKey::from_string(armoured_key).ok()?;
    Some(disk::hex(key.fingerprint().as_bytes()).to_uppercase())
}

/// The SHA-256 that a file of checksums has for `name`.
pub(crate) fn listed_sum(sums: &[u8], name: &str) -> Option<String> {
    let sums = String::from_utf8_lossy(sums);
    sums.lines()
        .filter_map(|line| line.trim().split_once(char::is_whitespace))
        .find(|(_, listed)| listed.trim_start() == name)
        .map(|(sum, _)| sum.to_ascii_lowercase())
}
