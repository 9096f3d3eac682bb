//! Who asks for a hold.

#[derive(Clone, Debug, Default)]
pub struct Holder {
    /// Shown to the statements that wait for this hold.
    pub label: String,
    pub owner: LockOwner,
}

/// Who owns a hold: a statement on its own, or a transaction. A transaction's number is valid only in its process.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum LockOwner {
    #[default]
    Alone,
    /// A statement in a transaction. It does not wait for the holds that its transaction keeps.
    Statement {
        transaction: u64,
        /// Set if the transaction already keeps a table. The statement then overtakes all waiting holds, because they
        /// may be waiting for that table.
        goes_first: bool,
    },
    /// A hold that the transaction keeps until it ends. It takes over from the hold of a statement.
    Transaction(u64),
    /// A transaction's hold as read from the shared document, which does not store the transaction's number.
    ForeignTransaction,
}

impl Holder {
    /// `name` gives the transaction's id and its user.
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
