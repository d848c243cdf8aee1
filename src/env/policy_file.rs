//! The stored form of a policy: a CBOR header that names its kind and version, then the policy as CBOR.

use serde::{Deserialize, Serialize};

use super::{Blueprint, Policy, Quantization, StoredPolicy};
use crate::codec;

const FORMAT: u32 = 1;

/// How a policy's outputs map to the environment's own action values.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ActionEncoding {
    /// The value of the discrete action with index 0.
    pub first_action: i32,
    /// How continuous actions are rounded.
    pub quantization: Option<Quantization>,
}

impl ActionEncoding {
    fn is_identity(&self) -> bool {
        *self == Self::default()
    }
}

/// What a policy file says that it holds.
#[derive(Serialize, Deserialize)]
pub struct PolicyHeader {
    format: u32,
    /// The registered kind.
    pub kind: String,
    version: u32,
    /// Of the environment that the policy was trained in.
    #[serde(default, skip_serializing_if = "ActionEncoding::is_identity")]
    pub actions: ActionEncoding,
}

/// A policy as a file's bytes.
pub fn save_policy<P: StoredPolicy>(policy: &P) -> Vec<u8> {
    let actions = ActionEncoding::default();
    let header = PolicyHeader { format: FORMAT, kind: P::KIND.into(), version: P::VERSION, actions };
    [codec::encode(&header), codec::encode(policy)].concat()
}

/// Adds the action encoding of `blueprint` to a saved `policy`, so that it can be exported without the environment.
pub fn add_action_encoding(policy: &[u8], blueprint: &dyn Blueprint) -> Result<Vec<u8>, String> {
    let (header, body) = PolicyHeader::read(policy)?;
    let actions =
        ActionEncoding { first_action: blueprint.encoding().first_action, quantization: blueprint.quantization() };
    Ok([&codec::encode(&PolicyHeader { actions, ..header }), body].concat())
}

impl PolicyHeader {
    /// The header of a policy file, and the bytes after it.
    pub fn read(mut bytes: &[u8]) -> Result<(Self, &[u8]), String> {
        let header = ciborium::from_reader(&mut bytes).map_err(|_| "this is not a policy file")?;
        Ok((header, bytes))
    }

    /// The policy that follows this header.
    pub fn load<P: StoredPolicy>(&self, body: &[u8]) -> Result<Box<dyn Policy>, String> {
        Ok(Box::new(self.decode::<P>(body)?))
    }

    /// The same, as its own type.
    pub fn decode<P: StoredPolicy>(&self, body: &[u8]) -> Result<P, String> {
        if self.format > FORMAT || self.version > P::VERSION {
            return Err(format!("this {} policy was stored by a newer version of mynah", self.kind));
        }
        codec::decode(body)
    }
}
