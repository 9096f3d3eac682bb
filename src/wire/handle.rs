//! Handles of sessions and operations. They are credentials, so they never print.

use std::fmt;

use ring::digest::{SHA256, digest};
use uuid::Uuid;

use super::tcli;

/// Two handles are equal only if their secrets are too.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Handle {
    pub(super) guid: [u8; 16],
    pub(super) secret: [u8; 16],
}

impl Handle {
    pub fn random() -> Self {
        Self { guid: Uuid::new_v4().into_bytes(), secret: Uuid::new_v4().into_bytes() }
    }

    /// A short id that tells this handle from the server's other handles, and reveals nothing of the handle.
    pub fn fingerprint(&self) -> String {
        hex::encode(&digest(&SHA256, &self.guid).as_ref()[..6])
    }

    /// Like Spark, ignores the bytes of the guid and the secret past the sixteenth.
    pub(super) fn from_wire(id: &Option<tcli::HandleIdentifier>) -> Option<Self> {
        let tcli::HandleIdentifier { guid, secret } = id.as_ref()?;
        Some(Self { guid: *guid.as_ref()?.first_chunk()?, secret: *secret.as_ref()?.first_chunk()? })
    }

    fn to_wire(self) -> tcli::HandleIdentifier {
        tcli::HandleIdentifier { guid: Some(self.guid.into()), secret: Some(self.secret.into()) }
    }

    pub(super) fn to_session(self) -> tcli::SessionHandle {
        tcli::SessionHandle { id: Some(self.to_wire()) }
    }
}

impl fmt::Debug for Handle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Handle(..)")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OperationHandle {
    pub id: Handle,
    /// The operation's type, as Spark numbers it.
    kind: i32,
}

impl OperationHandle {
    pub fn for_statement(id: Handle) -> Self {
        Self { id, kind: 0 }
    }

    pub(super) fn from_wire(handle: &tcli::OperationHandle) -> Option<Self> {
        Some(Self { id: Handle::from_wire(&handle.id)?, kind: handle.operation_type? })
    }

    pub(super) fn to_wire(self, modified_rows: Option<u64>) -> tcli::OperationHandle {
        tcli::OperationHandle {
            id: Some(self.id.to_wire()),
            operation_type: Some(self.kind),
            has_result_set: Some(true),
            modified_row_count: modified_rows.map(|rows| (rows as f64).into()),
        }
    }
}
