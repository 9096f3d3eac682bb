//! What new files need in order to be like the old files, and what will differ even so.

use super::column_layout::ColumnLayout;
use super::loss::{Loss, Risk, some_of};
use crate::table::Location;

#[derive(Debug, Default)]
pub struct FileProperties {
    /// The session settings under which a write gives files like the old files.
    pub settings: Vec<Setting>,
    /// Messages that say how the new files will differ. They may name columns, but never quote a row's value.
    pub changes: Vec<String>,
    /// The further changes if the table's own definition writes the files, and no [`Writer`].
    pub changes_without_writer: Vec<String>,
    pub losses: Vec<Loss>,
    pub risks: Vec<Risk>,
    /// The table's names for the columns that every file marks as required.
    pub required: Vec<String>,
    /// The new files get the hybrid calendar.
    pub is_hybrid: bool,
    /// Set if the files name, order or type their columns otherwise than the table would.
    pub column_layout: Option<ColumnLayout>,
    /// The text files that start with a byte-order mark.
    pub files_with_bom: Vec<Location>,
    /// A file that is encrypted, as the table's own definition will encrypt the new ones.
    pub encrypted_file: Option<Location>,
    /// A footer could not be read, so its file may have other properties than these.
    pub has_unread_footer: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Setting {
    pub key: &'static str,
    pub value: String,
    /// The value is Spark's default, so it needs setting only if the session has changed it.
    pub is_default: bool,
}

impl FileProperties {
    /// Notes that the new files lack these metadata `keys`, which the old files have in their `part`.
    pub(super) fn drop_metadata<'k>(&mut self, part: &str, keys: impl Iterator<Item = &'k String>) {
        let keys = Vec::from_iter(keys.cloned());
        if !keys.is_empty() {
            self.change(format!("the new files lack the {part}'s metadata {}", some_of(&keys)));
        }
    }

    pub(super) fn setting(&self, key: &str) -> Option<&str> {
        self.settings.iter().find(|setting| setting.key == key).map(|setting| setting.value.as_str())
    }

    pub(super) fn set(&mut self, key: &'static str, value: &str, default: Option<&str>) {
        self.settings.retain(|setting| setting.key != key);
        self.settings.push(Setting { key, value: value.into(), is_default: default == Some(value) });
    }

    /// For new files that are added beside the old files. Nothing is replaced, so nothing is lost or changed.
    pub fn for_neighbours(self) -> Self {
        let Self { settings, column_layout, is_hybrid, encrypted_file, .. } = self;
        Self { settings, column_layout, is_hybrid, encrypted_file, ..Self::default() }
    }

    pub fn change(&mut self, text: impl Into<String>) {
        let text = text.into();
        if !self.changes.contains(&text) {
            self.changes.push(text);
        }
    }

    /// The first of `values`, which all new files get. Notes a change if the values differ, and calls them `what`.
    pub(super) fn first_of<T: PartialEq>(
        &mut self,
        what: &str,
        values: impl IntoIterator<Item = T>,
    ) -> Option<T> {
        let mut values = values.into_iter();
        let first = values.next()?;
        if values.any(|other| other != first) {
            self.change(format!(
                "the rewritten files have different {what}, and the new ones all follow one of them"
            ));
        }
        Some(first)
    }
}
