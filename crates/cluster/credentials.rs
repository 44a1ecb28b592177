//! Mutual TLS. All of a cluster's processes share one certificate, signed by an authority whose key is thrown away.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose,
};
use tindra_model::{Error, Result, atomic, storage};
use tonic::transport::{Certificate, ClientTlsConfig, Identity, ServerTlsConfig};

use crate::failure;

/// The name in the certificate. It stands for any host, since holding the key is what makes a member.
const NAME: &str = "tindra-cluster";
const FILES: [&str; 3] = ["ca.pem", "cert.pem", "key.pem"];
const VARIABLE: &str = "TINDRA_CREDENTIALS";

pub(crate) const ADVICE: &str =
    "make some with `tindra cluster credentials FOLDER`, and give that folder as --credentials or TINDRA_CREDENTIALS";

#[derive(Clone)]
pub(crate) struct Credentials {
    authority: Certificate,
    identity: Identity,
}

impl Credentials {
    /// Those in the folder, or else in the one that the environment names.
    pub fn find(folder: Option<&Path>) -> Result<Option<Self>> {
        let named = || std::env::var_os(VARIABLE).filter(|folder| !folder.is_empty()).map(PathBuf::from);
        let Some(folder) = folder.map(PathBuf::from).or_else(named) else { return Ok(None) };
        let [authority, certificate, key] = FILES.map(|name| storage::read(&folder.join(name), 1 << 20));
        Ok(Some(Self {
            authority: Certificate::from_pem(authority?),
            identity: Identity::from_pem(certificate?, key?),
        }))
    }

    pub fn client(&self) -> ClientTlsConfig {
        ClientTlsConfig::new().domain_name(NAME).ca_certificate(self.authority.clone()).identity(self.identity.clone())
    }

    pub fn server(&self) -> ServerTlsConfig {
        ServerTlsConfig::new()
            .client_ca_root(self.authority.clone())
            .identity(self.identity.clone())
            .timeout(crate::server::PATIENCE)
    }
}

fn generate() -> Result<[String; 3], rcgen::Error> {
    let mut authority = CertificateParams::default();
    authority.distinguished_name.push(DnType::CommonName, format!("{NAME} authority"));
    (authority.is_ca, authority.key_usages) =
        (IsCa::Ca(BasicConstraints::Constrained(0)), vec![KeyUsagePurpose::KeyCertSign]);
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;
    let (mut member, key) = (CertificateParams::new([NAME.into()])?, KeyPair::generate()?);
    member.distinguished_name.push(DnType::CommonName, NAME);
    member.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth, ExtendedKeyUsagePurpose::ClientAuth];
    Ok([authority.pem(), member.signed_by(&key, &authority)?.pem(), key.serialize_pem()])
}

/// Writes a new folder with the credentials of a new cluster, which only its owner can read. Whoever has them can run
/// anything on the cluster, and read or write any file that its executors can.
pub fn create_credentials(folder: impl AsRef<Path>) -> Result<()> {
    let (folder, texts) =
        (folder.as_ref(), generate().map_err(|cause| failure(format!("cannot make a key: {cause}")))?);
    atomic::create_folder(folder, |draft| {
        let mut options = File::options();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        options.write(true).create_new(true);
        let write = |(name, text): (&str, &String)| options.open(draft.join(name))?.write_all(text.as_bytes());
        FILES.into_iter().zip(&texts).try_for_each(write).map_err(|cause| Error::file(folder, cause))
    })
}
