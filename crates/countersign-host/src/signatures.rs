//! SSH signatures by `ssh-keygen -Y`, as git makes them, so that agents and hardware keys work too.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::Path;
use std::process::{Command, Output, Stdio};

use camino::Utf8Path;
use countersign_engine::host::Signatures;

/// Keeps the signature of a commit, or of anything else, from passing for a bundle's.
const NAMESPACE: &str = "countersign";

pub(crate) struct SshKeygen;

impl Signatures for SshKeygen {
    fn sign(&self, key: &Utf8Path, message: &str) -> io::Result<String> {
        let folder = tempfile::tempdir()?;
        let file = folder.path().join("message");
        fs::write(&file, message)?;
        let mut sign = ssh_keygen("sign");
        // It may have to ask for a passphrase.
        sign.args(["-n", NAMESPACE, "-f", key.as_str()]).arg(&file).stdin(Stdio::inherit());
        let output = finish(sign)?;
        if !output.status.success() {
            return Err(io::Error::other(complaint(&output)));
        }
        fs::read_to_string(file.with_extension("sig"))
    }

    fn signer(
        &self,
        allowed_signers: &str,
        message: &str,
        signature: &str,
    ) -> io::Result<Result<String, String>> {
        let folder = tempfile::tempdir()?;
        let at = |name: &str| folder.path().join(name);
        // With CRLF, `ssh-keygen` would take the CR for a part of the key.
        let lines: String = allowed_signers.lines().flat_map(|line| [line, "\n"]).collect();
        fs::write(at("signers"), lines)?;
        fs::write(at("message"), message)?;
        fs::write(at("signature"), signature)?;

        let found = finish(about_signature("find-principals", folder.path()))?;
        let mut why_not = "its key is not among the allowed signers".to_owned();
        for name in String::from_utf8_lossy(&found.stdout).lines() {
            let mut verify = about_signature("verify", folder.path());
            verify.args(["-n", NAMESPACE, "-I", name]).stdin(File::open(at("message"))?);
            let output = finish(verify)?;
            if output.status.success() {
                return Ok(Ok(name.to_owned()));
            }
            why_not = complaint(&output);
        }
        Ok(Err(why_not))
    }
}

fn ssh_keygen(operation: &str) -> Command {
    let mut command = Command::new("ssh-keygen");
    command.args(["-Y", operation]);
    command
}

fn about_signature(operation: &str, folder: &Path) -> Command {
    let mut command = ssh_keygen(operation);
    command.args(["-f", "signers", "-s", "signature"]).current_dir(folder);
    command
}

fn finish(mut command: Command) -> io::Result<Output> {
    command.output().map_err(|error| match error.kind() {
        ErrorKind::NotFound => {
            io::Error::other("`ssh-keygen` is not on the PATH. Install OpenSSH 8.2 or later")
        }
        _ => error,
    })
}

fn complaint(output: &Output) -> String {
    let said = String::from_utf8_lossy(&output.stderr);
    format!("`ssh-keygen` says {:?}", said.lines().collect::<Vec<_>>().join(" "))
}
