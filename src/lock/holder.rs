//! Who asks for a hold.

#[derive(Clone, Debug, Default)]
pub struct Holder {
    /// Tells those who wait what they wait for.
    pub label: String,
    pub owner: LockOwner,
}

/// Whose a hold is: a lone statement's, or a transaction's, which is known by a number in its own process.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum LockOwner {
    #[default]
    Alone,
    /// It passes the holds that its transaction keeps.
    Statement {
        transaction: u64,
        /// Its transaction keeps some table, so it also passes all that wait, who may be waiting for that.
        goes_first: bool,
    },
    /// The transaction keeps it until it ends. It takes over from the hold of a statement.
    Transaction(u64),
    /// A transaction keeps it, and only the shared document says so. Its number means nothing here.
    ForeignTransaction,
}

impl Holder {
    /// `name` is the transaction's id, and whose it is.
    pub fn transaction(number: u64, name: &str) -> Self {
        Self { label: format!("the transaction {name}"), owner: LockOwner::Transaction(number) }
    }
}

impl<T: Into<String>> From<T> for Holder {
    fn from(label: T) -> Self {
        Self { label: label.into(), owner: LockOwner::Alone }
    }
}

impl LockOwner {
    pub(super) fn is_transaction(self) -> bool {
        matches!(self, Self::Transaction(_) | Self::ForeignTransaction)
    }

    /// Whether a hold that is not granted yet need not wait for `other`.
    pub(super) fn passes(self, other: Self, other_is_granted: bool) -> bool {
        match (self, other) {
            (
                Self::Statement { transaction: own, .. } | Self::Transaction(own),
                Self::Transaction(theirs),
            )
            | (Self::Transaction(own), Self::Statement { transaction: theirs, .. })
                if own == theirs =>
            {
                true
            }
            (Self::Statement { goes_first: true, .. } | Self::Transaction(_), _) => !other_is_granted,
            _ => false,
        }
    }
}
