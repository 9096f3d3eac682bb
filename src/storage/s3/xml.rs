//! Reads S3's answers, which are flat XML.

use std::io;

use roxmltree::{Document, Node};

/// Gives `read` the root element of `body`, which must be called `name`.
pub fn read<T>(body: &[u8], name: &str, read: impl FnOnce(Node<'_, '_>) -> io::Result<T>) -> io::Result<T> {
    match std::str::from_utf8(body).ok().and_then(|text| Document::parse(text.trim_start()).ok()) {
        Some(document) if document.root_element().tag_name().name() == name => read(document.root_element()),
        _ => Err(lacks(name)),
    }
}

pub fn all<'a, 'i>(node: Node<'a, 'i>, name: &'a str) -> impl Iterator<Item = Node<'a, 'i>> {
    node.children().filter(move |child| child.tag_name().name() == name)
}

pub fn text<'a>(node: Node<'a, '_>, name: &'a str) -> io::Result<&'a str> {
    all(node, name).next().map(|child| child.text().unwrap_or_default()).ok_or_else(|| lacks(name))
}

pub fn lacks(name: &str) -> io::Error {
    io::Error::other(format!("the bucket's answer has no valid {name}"))
}
