//! Values into stored bytes and back, and the hash that names bytes.

use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

/// The value as CBOR, which keeps every float exactly and names its fields.
pub fn encode(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = Vec::new();
    ciborium::into_writer(value, &mut bytes).expect("writing to memory cannot fail");
    bytes
}

/// The inverse of [`encode`].
pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, String> {
    ciborium::from_reader(bytes).map_err(|error| match error {
        ciborium::de::Error::Semantic(_, message) => message,
        other => format!("it is cut or damaged ({other})"),
    })
}

/// SHA-256 in lower-case hexadecimal.
pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// A text file's characters: UTF-8, or UTF-16 where a byte-order mark says so.
pub fn text(bytes: &[u8]) -> std::borrow::Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// Implements serde for a type that derives it under `#[serde(remote = "Self")]`. A value that fails the type's
/// `is_sound` is refused as it is read, with this message.
macro_rules! checked {
    ($type:ty, $damaged:literal) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                Self::serialize(self, to)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                Some(Self::deserialize(from)?).filter(Self::is_sound).ok_or_else(|| serde::de::Error::custom($damaged))
            }
        }
    };
}
pub(crate) use checked;
