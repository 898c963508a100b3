//! TLS, with the three levels of trust that `sslmode` chooses among.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use countersign_store::StoreError;
use postgres::config::SslMode;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme, SupportedProtocolVersion,
};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::settings::{Settings, refuse};

/// What is checked of the server's certificate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Verify {
    Nothing,
    Issuer,
    IssuerAndName,
}

pub(crate) struct Tls {
    pub(crate) mode: SslMode,
    pub(crate) connector: MakeRustlsConnect,
}

impl Tls {
    /// `is_local` says that every server is on this machine.
    pub(crate) fn new(settings: &Settings, is_local: bool) -> Result<Self, StoreError> {
        let Policy { mode, verify, roots } = Policy::new(settings, is_local)?;
        let trusted = match roots {
            _ if verify == Verify::Nothing => Vec::new(),
            Some(path) => read_certificates("sslrootcert", &path)?,
            None => rustls_native_certs::load_native_certs().certs,
        };
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(trusted.iter().cloned());
        #[allow(
            deprecated,
            reason = "ring has no post-quantum key exchange, but is a far lighter build"
        )]
        let provider = Arc::new(crypto::ring::default_provider());
        let algorithms = provider.signature_verification_algorithms;
        let builder = ClientConfig::builder_with_provider(provider)
            .with_protocol_versions(&versions(settings)?)
            .map_err(|error| StoreError::io("set up TLS", std::io::Error::other(error)))?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(Verifier {
                verify,
                trusted,
                roots,
                algorithms,
            }));
        let mut config = match own_certificate(settings, mode)? {
            Some((chain, key)) => builder
                .with_client_auth_cert(chain, key)
                .map_err(|error| refuse(format!("sslcert and sslkey cannot be used: {error}")))?,
            None => builder.with_no_client_auth(),
        };
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        config.enable_sni = settings.choice("sslsni", &["0", "1"])? != Some("0");
        Ok(Self { mode, connector: MakeRustlsConnect::new(config) })
    }
}

/// What `sslmode` and `sslrootcert` ask for.
struct Policy {
    mode: SslMode,
    verify: Verify,
    /// The file of trusted authorities. Without one, they are the system's.
    roots: Option<PathBuf>,
}

impl Policy {
    fn new(settings: &Settings, is_local: bool) -> Result<Self, StoreError> {
        let modes = ["disable", "allow", "prefer", "require", "verify-ca", "verify-full"];
        let named_roots = settings.get("sslrootcert");
        let default = if is_local && named_roots.is_none() { "prefer" } else { "verify-full" };
        let mode = settings.choice("sslmode", &modes)?.unwrap_or(default);
        let roots = match (named_roots, mode) {
            // libpq's default file is for other servers than a local one that may have no TLS at all.
            (Some("system"), _) | (None, "allow" | "prefer") => None,
            _ => settings.file("sslrootcert", ".postgresql/root.crt"),
        };
        // As in libpq, having an authority turns on the check of the issuer in the weaker modes too.
        let implied = if roots.is_some() { Verify::Issuer } else { Verify::Nothing };
        let (mode, verify) = match mode {
            "disable" => (SslMode::Disable, Verify::Nothing),
            "verify-full" => (SslMode::Require, Verify::IssuerAndName),
            // Anyone can get a certificate from a public authority, so only its name means anything.
            _ if named_roots == Some("system") => {
                return Err(refuse("sslrootcert=system needs sslmode=verify-full"));
            }
            "verify-ca" if roots.is_none() => {
                return Err(refuse("sslmode=verify-ca needs sslrootcert=FILE"));
            }
            "allow" | "prefer" => (SslMode::Prefer, implied),
            _ => (SslMode::Require, implied),
        };
        let revoked = settings.file("sslcrl", ".postgresql/root.crl");
        if verify != Verify::Nothing && (revoked.is_some() || settings.get("sslcrldir").is_some()) {
            return Err(refuse(
                "revocation lists (sslcrl, sslcrldir, ~/.postgresql/root.crl) are not supported; \
                 connect through a local proxy that checks them",
            ));
        }
        Ok(Self { mode, verify, roots })
    }
}

fn versions(settings: &Settings) -> Result<Vec<&'static SupportedProtocolVersion>, StoreError> {
    // These sort as the versions do.
    let names = ["TLSv1", "TLSv1.1", "TLSv1.2", "TLSv1.3"];
    let least = settings.choice("ssl_min_protocol_version", &names)?.unwrap_or("TLSv1.2");
    let most = settings.choice("ssl_max_protocol_version", &names)?.unwrap_or("TLSv1.3");
    let mut versions = Vec::new();
    for (name, version) in
        [("TLSv1.3", &rustls::version::TLS13), ("TLSv1.2", &rustls::version::TLS12)]
    {
        if (least..=most).contains(&name) {
            versions.push(version);
        }
    }
    if versions.is_empty() {
        return Err(refuse("the range of protocol versions must include TLS 1.2 or 1.3"));
    }
    Ok(versions)
}

/// The certificate and key with which this client says who it is, if it has them.
fn own_certificate(
    settings: &Settings,
    mode: SslMode,
) -> Result<Option<(Vec<CertificateDer<'static>>, PrivateKeyDer<'static>)>, StoreError> {
    // The driver does not say whether the server asked for it, so `require` cannot be enforced.
    let is_wanted = settings.choice("sslcertmode", &["disable", "allow"])? != Some("disable");
    let Some(certificate) = settings.file("sslcert", ".postgresql/postgresql.crt") else {
        return Ok(None);
    };
    if !is_wanted || mode == SslMode::Disable {
        return Ok(None);
    }
    let Some(path) = settings.file("sslkey", ".postgresql/postgresql.key") else {
        return Err(refuse(format!("the certificate {certificate:?} needs sslkey=FILE")));
    };
    #[cfg(unix)]
    if let Ok(found) = path.metadata() {
        use std::os::unix::fs::MetadataExt;
        // As in libpq, a key that belongs to root may be read by its group.
        let forbidden = if found.uid() == 0 { 0o037 } else { 0o077 };
        if found.mode() & forbidden != 0 {
            return Err(refuse(format!(
                "others have access to the sslkey {path:?}; run `chmod 600` on it"
            )));
        }
    }
    let key = PrivateKeyDer::from_pem_file(&path).map_err(|error| {
        refuse(format!("the sslkey {path:?} must be a PEM key without a passphrase: {error}"))
    })?;
    Ok(Some((read_certificates("sslcert", &certificate)?, key)))
}

fn read_certificates(name: &str, path: &Path) -> Result<Vec<CertificateDer<'static>>, StoreError> {
    match CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
        Ok(certificates) if !certificates.is_empty() => Ok(certificates),
        Ok(_) => Err(refuse(format!("its {name} {path:?} holds no PEM certificate"))),
        Err(error) => Err(refuse(format!("its {name} {path:?} cannot be read: {error}"))),
    }
}

#[derive(Debug)]
struct Verifier {
    verify: Verify,
    trusted: Vec<CertificateDer<'static>>,
    roots: RootCertStore,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if self.verify != Verify::Nothing {
            let parsed = ParsedCertificate::try_from(certificate)?;
            // `openssl req -x509` marks a self-signed certificate as an authority, which no chain
            // may end in. One that is itself listed as trusted needs no chain.
            if !self.trusted.contains(certificate) {
                let (roots, all) = (&self.roots, self.algorithms.all);
                verify_server_cert_signed_by_trust_anchor(&parsed, roots, intermediates, now, all)?;
            }
            if self.verify == Verify::IssuerAndName {
                verify_server_name(&parsed, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

#[cfg(test)]
mod tests {
    use super::{Policy, Settings, Verify};

    #[test]
    fn another_machine_is_verified_unless_a_setting_says_otherwise() {
        for (parameters, is_local, verify) in [
            ("", true, Verify::Nothing),
            ("sslrootcert=ca.pem", true, Verify::IssuerAndName),
            ("", false, Verify::IssuerAndName),
            ("sslmode=require", false, Verify::Nothing),
            ("sslmode=require&sslrootcert=ca.pem", false, Verify::Issuer),
        ] {
            let settings =
                Settings::gather(&format!("postgres://?{parameters}"), &|_| None).unwrap();
            assert_eq!(Policy::new(&settings, is_local).unwrap().verify, verify, "{parameters}");
        }
    }
}
