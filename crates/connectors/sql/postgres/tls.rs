//! `sslmode` and `sslrootcert`, with the meanings that libpq gives them.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::verify_server_cert_signed_by_trust_anchor;
use rustls::crypto::{WebPkiSupportedAlgorithms, aws_lc_rs, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tindra_model::{Error, Result};
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::address::take_parameter;
use crate::driver::failure;

/// Checks that the server holds its certificate's key, and who signed that if there are roots, but not its name.
#[derive(Debug)]
struct AnyName(Option<RootCertStore>, WebPkiSupportedAlgorithms);

type Verdict<T> = Result<T, rustls::Error>;

impl ServerCertVerifier for AnyName {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        now: UnixTime,
    ) -> Verdict<ServerCertVerified> {
        if let Some(roots) = &self.0 {
            verify_server_cert_signed_by_trust_anchor(
                &ParsedCertificate::try_from(certificate)?,
                roots,
                intermediates,
                now,
                self.1.all,
            )?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        by: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Verdict<HandshakeSignatureValid> {
        verify_tls12_signature(message, by, signed, &self.1)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        by: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Verdict<HandshakeSignatureValid> {
        verify_tls13_signature(message, by, signed, &self.1)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.1.supported_schemes()
    }
}

/// Those of a file, or else the system's.
fn roots(file: Option<&str>) -> Result<RootCertStore> {
    let certificates = match file.filter(|&file| file != "system") {
        Some(file) => CertificateDer::pem_file_iter(file)
            .and_then(Iterator::collect)
            .map_err(|cause| Error::file(file.as_ref(), cause))?,
        None => rustls_native_certs::load_native_certs().certs,
    };
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(certificates);
    Ok(roots)
}

/// Takes the two parameters out of a URL.
pub fn settings(url: &mut String) -> Result<(SslMode, MakeRustlsConnect)> {
    let given = |url: &mut String, name, variable| take_parameter(url, name).or_else(|| std::env::var(variable).ok());
    let (mode, file) = (given(url, "sslmode", "PGSSLMODE"), given(url, "sslrootcert", "PGSSLROOTCERT"));
    let mode = mode.as_deref().unwrap_or(if file.as_deref() == Some("system") { "verify-full" } else { "prefer" });
    let use_of_tls = match mode {
        "disable" => SslMode::Disable,
        "allow" | "prefer" => SslMode::Prefer,
        "require" | "verify-ca" | "verify-full" => SslMode::Require,
        _ => return Err(Error::parameter("sslmode must be disable, prefer, require, verify-ca or verify-full")),
    };
    let provider = Arc::new(aws_lc_rs::default_provider());
    let builder =
        ClientConfig::builder_with_provider(provider.clone()).with_safe_default_protocol_versions().map_err(failure)?;
    let roots = (mode.starts_with("verify") || file.is_some()).then(|| roots(file.as_deref())).transpose()?;
    let builder = match roots {
        Some(roots) if mode == "verify-full" => builder.with_root_certificates(roots),
        roots => builder
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(AnyName(roots, provider.signature_verification_algorithms))),
    };
    Ok((use_of_tls, MakeRustlsConnect::new(builder.with_no_client_auth())))
}
