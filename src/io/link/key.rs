//! A link's key: one PEM file, which both ends hold, with a private key and its self-signed certificate.

use std::{fs::File, path::Path};

use base64::{Engine, engine::general_purpose::STANDARD};
use rcgen::{CertificateParams, DistinguishedName, DnType, KeyPair, date_time_ymd};
use rustls::{
    crypto::ring::sign::any_supported_type,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    sign::CertifiedKey,
};

use hardloop_core::input::{Error, Loader, Result, encoding, read_bounded};

/// The certificate's common name. No public authority may issue it, because it is no host's name.
pub(super) const COMMON_NAME: &str = "hardloop link";

/// The text of a key file that has been checked.
pub(crate) struct Key(String);

impl Key {
    /// A new one, from the system's random numbers.
    pub(crate) fn generate() -> Result<Self> {
        let mut params = CertificateParams::default();
        params.distinguished_name = DistinguishedName::new();
        (params.distinguished_name).push(DnType::CommonName, COMMON_NAME);
        // A board with no clock of its own wakes in 1970.
        params.not_before = date_time_ymd(1970, 1, 1);
        let generated = KeyPair::generate().and_then(|pair| Ok((params.self_signed(&pair)?, pair)));
        let (certificate, pair) =
            generated.map_err(|cause| Error::new(format!("cannot make a key: {cause}")))?;
        Ok(Self(format!(
            "The key of a hardloop link. Whoever has this file can join the link.\n{}{}",
            certificate.pem(),
            pair.serialize_pem()
        )))
    }

    /// Reads it without the loader, whose files go into recordings. No error quotes the file.
    pub(super) fn read(path: &Path) -> Result<Self> {
        let bytes = File::open(path).and_then(read_bounded);
        let bytes = bytes.map_err(|cause| Loader::new().unreadable(path, &cause))?;
        let text = encoding::decode(&bytes, None).0.into_owned();
        check(text.as_bytes()).map_err(|flaw| {
            Error::new(format!("`{}` is not a link's key: {flaw}", path.display()))
                .with_help("`hardloop key FILE` makes one; copy that whole file to the other end")
        })?;
        Ok(Self(text))
    }

    pub(crate) fn text(&self) -> &str {
        &self.0
    }

    pub(super) fn base64(&self) -> String {
        STANDARD.encode(&self.0)
    }
}

/// Zenoh would go on trying to connect with a bad key, and say nothing.
fn check(pem: &[u8]) -> std::result::Result<(), &'static str> {
    let certificates = CertificateDer::pem_slice_iter(pem).collect();
    let (Ok::<Vec<_>, _>(certificates), Ok(private)) =
        (certificates, PrivateKeyDer::from_pem_slice(pem))
    else {
        return Err("it has no private key in PEM, or is cut short");
    };
    let [certificate] = &certificates[..] else {
        return Err("it must have exactly one certificate");
    };
    let name = COMMON_NAME.as_bytes();
    if !certificate.windows(name.len()).any(|bytes| bytes == name) {
        return Err("its certificate is for something else");
    }
    any_supported_type(&private)
        .and_then(|private| CertifiedKey::new(certificates, private).keys_match())
        .map_err(|_| "its private key is not that of its certificate")
}
