//! Sprig's functions on passwords and keys that need no randomness.

use aes::Aes256Dec;
use aes::cipher::block_padding::Pkcs7;
use aes::cipher::{BlockDecryptMut, KeyIvInit};
use hmac::{Hmac, Mac};
use sha2::Sha256;

use super::arguments::Arguments;
use super::encoding::from_base64;
use super::function::{Function, reads};
use crate::objects::{Certificate, Object};
use crate::result::Result;
use crate::value::Value;

pub const ALL: &[Function] = &[
    reads("derivePassword", 5..=5, derive_password),
    reads("decryptAES", 2..=2, |a| decrypt(a.bytes(0)?, a.text(1)?)),
    reads("buildCustomCert", 2..=2, |a| {
        let [cert, key] = [from_base64(a.text(0)?)?, from_base64(a.text(1)?)?]
            .map(|pem| String::from_utf8(pem).unwrap_or_default());
        pem_label(&cert).ok_or("the certificate is not in PEM")?;
        match pem_label(&key).and_then(|label| label.strip_suffix("PRIVATE KEY")) {
            Some("" | "RSA " | "EC " | "DSA ") => {
                Ok(Object::Certificate(Certificate { cert, key }).into())
            }
            _ => Err("the key is not an unencrypted private key in PEM".into()),
        }
    }),
];

/// The label of the first PEM block, if that holds one DER sequence. Its fields are not checked.
fn pem_label(pem: &str) -> Option<&str> {
    let (label, rest) = pem.split_once("-----BEGIN ")?.1.split_once("-----")?;
    let (body, _) = rest.split_once(&format!("-----END {label}-----"))?;
    let lines = body.lines().filter(|line| !line.contains(':'));
    let der = from_base64(&String::from_iter(lines).replace([' ', '\t'], "")).ok()?;
    let (length, content) = match der[..] {
        [0x30, length @ ..=0x7f, ref content @ ..] | [0x30, 0x81, length, ref content @ ..] => {
            (length.into(), content)
        }
        [0x30, 0x82, high, low, ref content @ ..] => (u16::from_be_bytes([high, low]), content),
        _ => return None,
    };
    (content.len() >= length.into()).then_some(label)
}

/// AES-256 in CBC mode, where the key is the password, cut or filled with zeros, and the first block
/// is the initialisation vector.
fn decrypt(password: &[u8], base64: &str) -> Result<Value> {
    if base64.is_empty() {
        return Ok("".into());
    }
    let key: [u8; 32] = std::array::from_fn(|at| password.get(at).copied().unwrap_or(0));
    let mut bytes = from_base64(base64)?;
    let plain = bytes
        .split_first_chunk_mut::<16>()
        .and_then(|(vector, blocks)| {
            let cipher = cbc::Decryptor::<Aes256Dec>::new(&key.into(), &(*vector).into());
            cipher.decrypt_padded_mut::<Pkcs7>(blocks).ok()
        });
    Ok(plain
        .ok_or("the password is wrong, or the text is damaged")?
        .to_vec()
        .into())
}

/// Version 3 of the Master Password algorithm.
fn derive_password(a: &Arguments) -> Result<Value> {
    let counter = u32::try_from(a.int(0)?).map_err(|_| "the counter is out of range")?;
    let shapes: Vec<_> = shapes(a.text(1)?)?.split(' ').collect();
    let scoped = |name: &[u8]| {
        let length = (name.len() as u32).to_be_bytes();
        [b"com.lyndir.masterpassword", &length[..], name].concat()
    };

    let mut key = [0; 64];
    let cost = scrypt::Params::new(15, 8, 2, key.len()).expect("the costs are valid");
    scrypt::scrypt(a.bytes(2)?, &scoped(a.bytes(3)?), &cost, &mut key).expect("the key has bytes");
    let seed = <Hmac<Sha256> as Mac>::new(&key.into())
        .chain_update(scoped(a.bytes(4)?))
        .chain_update(counter.to_be_bytes())
        .finalize()
        .into_bytes();

    let shape = shapes[usize::from(seed[0]) % shapes.len()];
    let password = shape.chars().zip(&seed[1..]).map(|(class, &byte)| {
        let choices = characters(class);
        choices[usize::from(byte) % choices.len()]
    });
    Ok(Vec::from_iter(password).into())
}

/// The algorithm's shapes for a kind of password, in which each letter is a class of [`characters`].
fn shapes(kind: &str) -> Result<&'static str> {
    Ok(match kind {
        "maximum" => "anoxxxxxxxxxxxxxxxxx axxxxxxxxxxxxxxxxxno",
        "long" => {
            "CvcvnoCvcvCvcv CvcvCvcvnoCvcv CvcvCvcvCvcvno CvccnoCvcvCvcv CvccCvcvnoCvcv \
             CvccCvcvCvcvno CvcvnoCvccCvcv CvcvCvccnoCvcv CvcvCvccCvcvno CvcvnoCvcvCvcc \
             CvcvCvcvnoCvcc CvcvCvcvCvccno CvccnoCvccCvcv CvccCvccnoCvcv CvccCvccCvcvno \
             CvcvnoCvccCvcc CvcvCvccnoCvcc CvcvCvccCvccno CvccnoCvcvCvcc CvccCvcvnoCvcc \
             CvccCvcvCvccno"
        }
        "medium" => "CvcnoCvc CvcCvcno",
        "short" => "Cvcn",
        "basic" => "aaanaaan aannaaan aaannaaa",
        "pin" => "nnnn",
        _ => return Err("the kind must be maximum, long, medium, short, basic or pin".into()),
    })
}

fn characters(class: char) -> &'static [u8] {
    const ANY: &[u8] = b"AEIOUaeiouBCDFGHJKLMNPQRSTVWXYZbcdfghjklmnpqrstvwxyz0123456789!@#$%^&*()";
    match class {
        'v' => &ANY[5..10],
        'C' => &ANY[10..31],
        'c' => &ANY[31..52],
        'a' => &ANY[..52],
        'n' => &ANY[52..62],
        'o' => b"@&%?,=[]_:-+*$#!'^~;()/.",
        _ => ANY,
    }
}
