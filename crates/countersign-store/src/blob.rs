//! Content-addressed bytes that a record names.

use std::fmt;

use sha2::{Digest, Sha256};

/// Bytes that are too large for a journal line, named by their SHA-256.
#[derive(Clone, PartialEq, Eq)]
pub struct Blob {
    id: String,
    bytes: Vec<u8>,
}

impl Blob {
    /// Names `bytes` by their digest.
    pub fn new(bytes: Vec<u8>) -> Self {
        Self { id: sha256_hex(&bytes), bytes }
    }

    /// The SHA-256 of the bytes, in lowercase hex.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The content.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The content, without a copy.
    pub fn into_bytes(self) -> Vec<u8> {
        self.bytes
    }
}

impl fmt::Debug for Blob {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Blob({}, {} bytes)", self.id, self.bytes.len())
    }
}

pub(crate) fn sha256_hex(bytes: &[u8]) -> String {
    to_hex(&Sha256::digest(bytes).into())
}

pub(crate) fn to_hex(digest: &[u8; 32]) -> String {
    String::from_utf8_lossy(&hex_digits(digest)).into_owned()
}

pub(crate) fn hex_digits(digest: &[u8; 32]) -> [u8; 64] {
    let mut digits = [0; 64];
    hex::encode_to_slice(digest, &mut digits).expect("32 bytes are 64 hex digits");
    digits
}
