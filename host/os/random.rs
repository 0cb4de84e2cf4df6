//! Random names.

use super::disk;
use crate::Error;
use crate::report::Result;

/// 128 random bits, in hexadecimal.
pub(crate) fn random_hex() -> Result<String> {
    let mut random = [0; 16];
    getrandom::fill(&mut random).map_err(|cause| Error::system("get random bytes", cause))?;
    Ok(disk::hex(&random))
}
