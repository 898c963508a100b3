use std::io;

use camino::Utf8Path;

/// Makes and checks SSH signatures.
pub trait Signatures: Send + Sync + 'static {
    /// The armoured signature of `message` by the key in the file `key`.
    fn sign(&self, key: &Utf8Path, message: &str) -> io::Result<String>;

    /// The name under which `allowed_signers` lists the key that made `signature` of `message`, or
    /// else why the signature does not count.
    fn signer(
        &self,
        allowed_signers: &str,
        message: &str,
        signature: &str,
    ) -> io::Result<Result<String, String>>;
}
